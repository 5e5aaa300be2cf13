//! `tuple`.

use std::cell::Cell;

use super::singletons::Static;
use crate::{Header, Obj, Object, Result, Trace, Type, Value, Visitor, Vm, class};

/// An immutable sequence.
#[class(name = "tuple", export = "PyTuple_Type", flag = TUPLE, subclassable, sequence, match_self, own_trace,
        item_size = 8)]
pub struct Tuple {
    length: usize,
    /// -1 until it is known.
    hash: Cell<i64>,
}

const _: () = assert!(size_of::<Tuple>() == 32);

/// It is shared between threads, so its hash is filled in already.
static EMPTY: Static<Tuple> =
    Static(Tuple { head: Header::immortal(std::ptr::null()), length: 0, hash: Cell::new(5_740_354_900_026_072_187) });

impl Tuple {
    #[inline(always)]
    pub fn empty() -> &'static Tuple {
        &EMPTY.0
    }

    /// The iterator must run no Python.
    #[inline]
    pub fn new(vm: &Vm, items: impl IntoIterator<Item = Value, IntoIter: ExactSizeIterator>) -> Obj<Tuple> {
        let items = items.into_iter();
        match items.len() {
            0 => Tuple::empty().to_obj(),
            // SAFETY: `fill` writes the items.
            length => unsafe {
                Tuple::fill(vm.alloc_trailing(Tuple::header(), length * size_of::<Value>()), length, items)
            },
        }
    }

    /// As `new`, for items that can fail.
    #[inline]
    pub fn try_new(vm: &Vm, items: impl ExactSizeIterator<Item = Result<Value>>) -> Result<Obj<Tuple>> {
        let mut outcome = Ok(());
        let tuple = Tuple::new(vm, items.map(|item| item.map_err(|error| outcome = Err(error)).unwrap_or_default()));
        outcome.map(|()| tuple)
    }

    pub fn from_slice(vm: &Vm, items: &[Value]) -> Obj<Tuple> {
        Tuple::new(vm, items.iter().cloned())
    }

    /// An instance of `tuple` or a subclass.
    pub fn new_as(vm: &Vm, class: &Type, items: &[Value]) -> Result<Obj<Tuple>> {
        if class.is(Tuple::declared_type()) {
            return Ok(Tuple::from_slice(vm, items));
        }
        // SAFETY: `fill` writes the items.
        unsafe {
            Ok(Tuple::fill(
                vm.alloc_trailing_as(class, Tuple::header(), size_of_val(items))?,
                items.len(),
                items.iter().cloned(),
            ))
        }
    }

    /// It is empty until it is filled, so it is always safe to drop.
    #[inline(always)]
    fn header() -> Tuple {
        Tuple { head: Header::new(), length: 0, hash: Cell::new(-1) }
    }

    #[inline(always)]
    unsafe fn fill(tuple: Obj<Tuple>, room: usize, mut items: impl Iterator<Item = Value>) -> Obj<Tuple> {
        let object = tuple.as_value().word() as *mut Tuple;
        // SAFETY: nothing else refers to the tuple, which has room for this many items.
        unsafe {
            for index in 0..room {
                object.add(1).cast::<Value>().add(index).write(items.next().unwrap_or_default());
            }
            (*object).length = room;
        }
        tuple
    }

    #[inline(always)]
    fn storage(&self) -> *mut [Value] {
        std::ptr::slice_from_raw_parts_mut((self.address() + size_of::<Tuple>()) as *mut Value, self.length)
    }

    #[inline(always)]
    pub fn items(&self) -> &[Value] {
        // SAFETY: the items follow the struct and never change.
        unsafe { &*self.storage() }
    }

    #[inline]
    pub fn hash(&self, vm: &Vm) -> Result<i64> {
        self.hash_with(|items| vm.hash_items(items))
    }

    #[inline(always)]
    pub(crate) fn hash_with<E>(&self, compute: impl FnOnce(&[Value]) -> Result<i64, E>) -> Result<i64, E> {
        if self.hash.get() == -1 {
            self.hash.set(compute(self.items())?);
        }
        Ok(self.hash.get())
    }

    /// Fills in a tuple that had to exist before its items, because they refer to it.
    ///
    /// # Safety
    /// The caller made the tuple, and nothing borrows its items.
    pub unsafe fn replace_item(&self, index: usize, item: Value) {
        // SAFETY: the caller's promise.
        unsafe { (*self.storage())[index] = item };
        self.hash.set(-1);
        self.head.pre_header().inspect(|pre_header| pre_header.set(crate::heap::PreHeader::EXPOSED, false));
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }
}

impl Trace for Tuple {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.items().trace(visitor);
    }
}

impl Drop for Tuple {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the tuple owns its items.
        unsafe { self.storage().drop_in_place() }
    }
}
