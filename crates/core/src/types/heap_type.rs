//! The storage of classes made at run time. `type.__new__` decides what goes in it.

use std::cell::Cell;
use std::ptr::null;
use std::sync::atomic::Ordering;

use super::builtin::MAX_BUILTIN_TYPES;
use super::{BaseObject, Class, HeapParts, Slot, Special, TypeSpec, flags};
use crate::heap::destroy_extended;
use crate::shape::{MAX_INLINE, Shape};
use crate::watch::Fact;
use crate::{Dict, Field, Header, Member, Obj, Object, Result, Str, Trace, Tuple, Type, Value, Visitor, Vm, name};

/// What a class adds to its base's instances.
pub struct TypeLayout<'a> {
    /// The base with the largest layout.
    pub base: &'a Type,
    /// The names in `__slots__`, mangled. There are none if the base has an item size.
    pub members: &'a [&'static Str],
    pub dict: bool,
    pub weakrefs: bool,
}

fn types_in(tuple: &Tuple) -> impl Iterator<Item = &Type> {
    tuple.items().iter().filter_map(Value::downcast)
}

impl HeapParts {
    pub fn new(name: Obj<Str>, bases: Obj<Tuple>, dict: Obj<Dict>) -> HeapParts {
        HeapParts {
            name: Field::new(name.clone()),
            qualname: Field::new(name),
            bases: Field::new(bases),
            mro: Field::empty(),
            dict,
        }
    }
}

impl Type {
    /// A class whose method resolution order follows `layout.base` alone until `set_mro` is called. It takes `dict`
    /// for its own, and adds the members' descriptors to it.
    pub fn new(
        vm: &Vm,
        metatype: &Type,
        name: Obj<Str>,
        bases: Obj<Tuple>,
        dict: Obj<Dict>,
        layout: &TypeLayout<'_>,
    ) -> Result<Obj<Type>> {
        let base = layout.base.ready();
        assert!(layout.members.is_empty() || base.item_size() == 0);
        let basic_size = base.basic_size() + size_of_val(layout.members);
        let mut type_flags = base.flags() & (flags::INHERITED | flags::HAS_FINALIZER);
        type_flags |= flags::HEAP_TYPE | flags::SUBCLASSABLE | flags::READY | flags::HAVE_GC;
        if layout.dict && !base.has_flag(flags::TYPE) {
            type_flags |= flags::MANAGED_DICT;
        }
        if layout.weakrefs {
            type_flags |= flags::MANAGED_WEAKREFS;
        }
        let mut object = Type::builtin(base.spec);
        object.dealloc = destroy_extended;
        if base.has_flag(flags::FOREIGN) {
            object.dealloc = base.dealloc;
            for field in [Type::DICT_OFFSET, Type::WEAK_LIST_OFFSET] {
                // SAFETY: these are fields of `PyTypeObject`.
                unsafe { object.c_word(field).set(base.c_word(field).get()) };
            }
        }
        object.flags.set(type_flags);
        object.basic_size.set(basic_size);
        object.item_size.set(base.item_size());

        let extra = if metatype.is_heap_type() { 0 } else { metatype.basic_size() - size_of::<Type>() };
        // SAFETY: nothing reads the bytes that C's heap types have after the struct.
        let class = unsafe { vm.alloc_trailing_as(metatype, object, extra) }?;

        class.install_parts(vm, base, base.builtin_base(), HeapParts::new(name, bases, dict.clone()));
        for (position, member) in layout.members.iter().enumerate() {
            let offset = base.basic_size() + position * size_of::<Value>();
            dict.set_str(member, Member::new(vm, &class, member, offset, false).into());
        }
        class.adopt_dict(vm, &dict);
        Ok(class)
    }

    /// Makes a class of a type that C has filled in. Its order is set next, as for `new`.
    ///
    /// # Safety
    /// The type is immortal, its flags and sizes are final, and it has a base. `builtin_base`'s layout begins its own.
    pub unsafe fn adopt(
        class: *mut Type,
        vm: &Vm,
        spec: &'static TypeSpec,
        builtin_base: &'static Type,
        parts: HeapParts,
    ) {
        // SAFETY: the caller's promise; nothing refers to the type as a class yet.
        let (class, base) = unsafe {
            ((*class).spec, (*class).dealloc) = (spec, spec.dealloc);
            (&*class, &*(*class).base.get())
        };
        let dict = parts.dict.clone();
        class.install_parts(vm, base, builtin_base, parts);
        class.adopt_dict(vm, &dict);
    }

    fn install_parts(&self, vm: &Vm, base: &Type, builtin_base: &'static Type, parts: HeapParts) {
        let tables = &vm.interpreter.types;
        let index = tables.free_ids.borrow_mut().pop().unwrap_or_else(|| {
            tables.heap_types.borrow_mut().push(null());
            tables.heap_types.borrow().len() as u32 - 1
        });
        tables.heap_types.borrow_mut()[index as usize] = self;
        let class = Class {
            slots: base.parts().slots.clone(),
            initial_shape: Cell::new(Shape::DICT),
            instance_size: Cell::new(self.basic_size()),
            layout: builtin_base.layout(),
            builtin_base,
            mro: Cell::new([self].into_iter().chain(base.base_chain()).map(std::ptr::from_ref).collect()),
            natives: Vec::new(),
            id: MAX_BUILTIN_TYPES + index,
            heap: Some(parts),
        };
        self.version.set(tables.next_version());
        self.class.store(Box::into_raw(Box::new(class)), Ordering::Release);
        self.base.set(base.to_value().into_word() as *const Type);
        self.link_to_bases(vm, true);
    }

    /// For the C API, which knows more of a special method than that it has to be looked up.
    ///
    /// # Safety
    /// A native slot accepts the class's instances.
    pub unsafe fn set_slot(&self, special: Special, slot: Slot) {
        self.parts().slots[special as usize].set(slot);
    }

    fn link_to_bases(&self, vm: &Vm, linked: bool) {
        let Some(bases) = self.heap_parts().map(|parts| parts.bases.get()) else { return };
        if linked {
            types_in(&bases).for_each(|base| vm.interpreter.watchpoints.fire(vm, base.address(), Fact::Subclasses));
        }
        let mut subclasses = vm.interpreter.types.subclasses.borrow_mut();
        for base in types_in(&bases) {
            let siblings = subclasses.entry(base.id()).or_default();
            if linked {
                siblings.push(self);
            } else if let Some(position) = siblings.iter().rposition(|&sibling| std::ptr::eq(sibling, self)) {
                siblings.remove(position);
            }
        }
    }

    /// `__mro__` of a heap type, once it is set.
    pub fn mro_tuple(&self) -> Option<Obj<Tuple>> {
        self.heap_parts()?.mro.get()
    }

    /// Sets a heap type's method resolution order, and resolves its special methods. Returns false, and changes
    /// nothing, if one of the classes has a layout that this type's instances lack.
    pub fn set_mro(&self, vm: &Vm, mro: Obj<Tuple>) -> bool {
        let Some(parts) = self.heap_parts() else { return false };
        // C answers for the layouts of its own types, and so of the bases that they bring.
        let covers = |class: &Type, other: &Type| {
            class.is(other) || class.has_flag(flags::DEFINED_IN_C) && (class.is(self) || class.is_subtype(other))
        };
        if !types_in(&mro).all(|other| self.base_chain().any(|class| covers(class, other.solid_base()))) {
            return false;
        }
        self.parts().mro.set(types_in(&mro).map(std::ptr::from_ref).collect());
        let collections = flags::SEQUENCE | flags::MAPPING;
        if let Some(kind) = types_in(&mro).skip(1).map(|class| class.flags() & collections).find(|&kind| kind != 0) {
            self.flags.set(self.flags() & !collections | kind);
        }
        let is_new = parts.mro.replace(Some(mro.clone())).is_none();
        if let Some(base) = self.base().filter(|_| is_new) {
            // The base's slots were copied. Only this class's own names can differ, unless it has other ancestors too.
            let mut changed: Vec<Special> = parts
                .dict
                .iter()
                .filter_map(|(name, _)| Special::from_name(name.downcast::<Str>()?.as_ascii()?))
                .collect();
            let inherited = (0..).map_while(|index| base.ancestor(index)).map(|class| class.address());
            if !inherited.eq(types_in(&mro).skip(1).map(Object::address)) {
                let is_agreed = |special: Special| {
                    let slot = base.slot(special);
                    slot != Slot::DYNAMIC && types_in(&mro).all(|class| class.slot(special) == slot)
                };
                changed.extend(Special::ALL.iter().filter(|&&special| !is_agreed(special)));
            }
            self.modified(vm, &changed);
        } else {
            self.modified(vm, Special::ALL);
        }
        if is_new {
            let assigned = |class: &Type| {
                class.heap_parts()?.dict.get_str(name!("__static_attributes__"))?.into_obj::<Tuple>().ok()
            };
            let tuples: Vec<_> = types_in(&mro).filter_map(assigned).collect();
            let names: hashbrown::HashSet<u64> =
                tuples.iter().flat_map(|names| names.items()).map(Value::word).collect();
            self.reserve_attributes(vm, if names.is_empty() { 6 } else { names.len() });
        }
        true
    }

    /// Assigns `__bases__`. The caller has checked that `base` has the old base's layout, and sets the order next.
    pub fn set_bases(&self, vm: &Vm, bases: Obj<Tuple>, base: &Type) {
        let Some(parts) = self.heap_parts() else { return };
        assert!(self.base().is_some_and(|old| old.basic_size() == base.basic_size() && old.layout().is(base.layout())));
        self.link_to_bases(vm, false);
        parts.bases.set(bases);
        // SAFETY: the field held a reference.
        drop(unsafe { Value::from_word(self.base.replace(base.to_value().into_word() as *const Type) as u64) });
        self.link_to_bases(vm, true);
    }

    /// Sets or clears `ABSTRACT`, `SEQUENCE`, `MAPPING`, `IMMUTABLE` or `SUBCLASSABLE` on a heap type.
    pub fn set_flag(&self, vm: &Vm, flag: u64, on: bool) {
        assert!(
            flag & !(flags::ABSTRACT | flags::SEQUENCE | flags::MAPPING | flags::IMMUTABLE | flags::SUBCLASSABLE) == 0
        );
        if self.is_heap_type() && self.has_flag(flag) != on {
            self.flags.set(if on { self.flags() | flag } else { self.flags() & !flag });
            self.modified(vm, &[]);
        }
    }

    /// Gives future instances room for at least this many inline attributes.
    pub(crate) fn reserve_attributes(&self, vm: &Vm, count: usize) {
        let (parts, word) = (self.parts(), size_of::<Value>());
        let size = (self.basic_size() + count.min(MAX_INLINE) * word).next_multiple_of(16);
        if self.flags() & (flags::MANAGED_DICT | flags::FOREIGN) == flags::MANAGED_DICT
            && self.layout().is(BaseObject::declared_type())
            && size > self.instance_size()
        {
            parts.instance_size.set(size);
            parts.initial_shape.set(Shape::empty(((size - self.basic_size()) / word).min(MAX_INLINE)));
            vm.interpreter.watchpoints.fire(vm, self.address(), Fact::Other);
        }
    }
}

impl Header {
    /// Assigns `__class__`. Returns false, and changes nothing, unless the two types lay instances out alike.
    pub fn change_class(&self, vm: &Vm, new: &Type) -> bool {
        let old = self.class();
        let storage = flags::HAVE_GC | flags::MANAGED_DICT | flags::MANAGED_WEAKREFS;
        let is_alike = old.layout().is(new.layout())
            && old.basic_size() == new.basic_size()
            && (old.flags() ^ new.flags()) & storage == 0;
        if !is_alike || self.pre_header().is_none() {
            return false;
        }
        vm.interpreter.watchpoints.note_left(vm, old);
        // SAFETY: the object held a reference to its old type.
        let old = unsafe { Value::from_word(old.address() as u64) };
        self.set_class(new.to_value().into_word() as *const Type);
        drop(old);
        true
    }
}

impl Trace for Type {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        // C fills in a type that it has allocated before it makes that ready.
        let is_ready = !self.class.load(Ordering::Relaxed).is_null();
        let Some(parts) = is_ready.then(|| self.heap_parts()).flatten() else { return };
        parts.bases.trace(visitor);
        parts.mro.trace(visitor);
        parts.dict.trace(visitor);
        // SAFETY: the field holds a reference, which this copy does not drop.
        std::mem::ManuallyDrop::new(unsafe { Value::from_word(self.base.get() as u64) }).trace(visitor);
    }

    fn clear_references(&self) {
        let Some(parts) = self.heap_parts() else { return };
        // Only the chain of bases stays alive. The dict is cleared in its own right.
        self.parts().mro.set(self.base_chain().map(std::ptr::from_ref).collect());
        self.version.set(Vm::current().interpreter.types.next_version());
        // SAFETY: it is a field of `PyTypeObject`, which borrows the tuple.
        unsafe { self.c_word(Type::C_MRO) }.set(0);
        parts.mro.set(None);
    }
}

impl Drop for Type {
    fn drop(&mut self) {
        if self.class.get_mut().is_null() {
            return;
        }
        let vm = Vm::current();
        let (tables, id) = (&vm.interpreter.types, self.id());
        self.link_to_bases(vm, false);
        Type::forget_dict(vm, &self.dict(vm));
        tables.subclasses.borrow_mut().remove(&id);
        tables.heap_types.borrow_mut()[(id - MAX_BUILTIN_TYPES) as usize] = null();
        tables.free_ids.borrow_mut().push(id - MAX_BUILTIN_TYPES);
        vm.interpreter.watchpoints.forget(self.address());
        // SAFETY: only heap types are dropped, and one owns its class and a reference to its base.
        unsafe {
            drop(Box::from_raw(*self.class.get_mut()));
            drop(Value::from_word(self.base.get() as u64));
        }
    }
}
