//! Weak references. A side table lists them by referent, so objects pay one flag bit and no word.

use std::cell::{Cell, RefCell};
use std::ptr::null;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use smallvec::SmallVec;

use crate::heap::{Deferred, PreHeader};
use crate::{Field, Header, Obj, Object, Result, Type, Value, Vm, class};

#[derive(Default)]
pub(crate) struct WeakTable(RefCell<HashMap<usize, SmallVec<[*const WeakRef; 1]>>>);

/// A reference that does not keep its object alive.
#[class(name = "weakref.ReferenceType", export = "_PyWeakref_RefType", subclassable, gc)]
pub struct WeakRef {
    referent: Cell<*const Header>,
    pub callback: Field<Option<Value>>,
    pub hash: Cell<Option<i64>>,
}

impl WeakRef {
    /// A new reference, even if an equivalent one exists. `class` has this layout.
    pub fn new(vm: &Vm, class: &Type, referent: &Value, callback: Option<Value>) -> Result<Obj<WeakRef>> {
        let Some(header) = referent.header().filter(|header| header.class().allows_weak_references()) else {
            return Err(vm.type_error(format!("cannot create weak reference to '{}' object", referent.type_name())));
        };
        let callback = Field::new(callback);
        let reference = vm.alloc_as(
            class,
            WeakRef { head: Header::new(), referent: Cell::new(null()), callback, hash: Cell::new(None) },
        )?;
        reference.referent.set(header);
        if let Some(offset) = header.class().weak_list_offset() {
            // SAFETY: C set the word aside for this. It only tests it for null, and `None` is not counted.
            unsafe { header.field_at(offset) }.set(Some(Value::none()));
        }
        header.pre_header().inspect(|pre_header| pre_header.set(PreHeader::WEAKLY_REFERENCED, true));
        vm.interpreter.weak_references.0.borrow_mut().entry(referent.word() as usize).or_default().push(&*reference);
        Ok(reference)
    }

    #[inline]
    pub fn get(&self) -> Option<Value> {
        // SAFETY: the pointer is cleared when the referent dies.
        unsafe { self.referent.get().as_ref() }.map(Header::to_value)
    }

    /// Clears the references to an object that C is freeing.
    pub fn clear_all(object: &Header) {
        clear_references(object, |_| true);
    }

    /// The references to an object, oldest first.
    pub fn all_to(vm: &Vm, referent: &Value) -> Vec<Obj<WeakRef>> {
        let mut all = Vec::new();
        WeakRef::find(vm, referent, |reference| {
            all.push(reference.to_obj());
            false
        });
        all
    }

    /// The oldest reference to an object that is of this very class and has no callback.
    #[inline]
    pub fn find_plain(vm: &Vm, class: &Type, referent: &Value) -> Option<Obj<WeakRef>> {
        WeakRef::find(vm, referent, |known| known.class().is(class) && !known.callback.is_set())
    }

    #[inline(always)]
    fn find(vm: &Vm, referent: &Value, mut test: impl FnMut(&WeakRef) -> bool) -> Option<Obj<WeakRef>> {
        let table = vm.interpreter.weak_references.0.borrow();
        // SAFETY: a reference leaves the table when it is dropped.
        let mut references = table.get(&(referent.word() as usize))?.iter().map(|&reference| unsafe { &*reference });
        references.find(|reference| reference.head.count() > 0 && test(reference)).map(Object::to_obj)
    }
}

impl Drop for WeakRef {
    fn drop(&mut self) {
        let referent = self.referent.get() as usize;
        let mut table = Vm::current().interpreter.weak_references.0.borrow_mut();
        let Entry::Occupied(mut entry) = table.entry(referent) else { return };
        let references = entry.get_mut();
        if let Some(position) = references.iter().rposition(|&reference| std::ptr::eq(reference, self)) {
            references.remove(position);
        }
        if references.is_empty() {
            entry.remove();
        }
    }
}

/// Clears the references to a dying object, and queues the callbacks of those that `is_live` picks, newest first.
#[cold]
pub(crate) fn clear_references(object: &Header, is_live: impl Fn(&WeakRef) -> bool) {
    let vm = Vm::current();
    object.pre_header().inspect(|pre_header| pre_header.set(PreHeader::WEAKLY_REFERENCED, false));
    let references = vm.interpreter.weak_references.0.borrow_mut().remove(&(std::ptr::from_ref(object) as usize));
    // SAFETY: a reference leaves the table when it is dropped, and nothing is dropped in this loop.
    for reference in references.iter().flatten().rev().map(|&reference| unsafe { &*reference }) {
        reference.referent.set(null());
        if reference.head.count() > 0
            && is_live(reference)
            && let Some(callback) = reference.callback.take()
        {
            vm.defer(Deferred::Callback { callback, reference: reference.to_value() });
        }
    }
}
