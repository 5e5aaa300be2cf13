//! Finding a name along a type's bases, and noticing when the answer changes.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering;

use hashbrown::HashMap;

use super::builtin::{BUILTIN_TYPES, MAX_BUILTIN_TYPES};
use super::{Slot, Special, flags};
use crate::native::Role;
use crate::watch::Fact;
use crate::{BuiltinFunction, Dict, Field, MethodDescriptor, Obj, Object, SlotWrapper, Str, Type, Value, Vm};

const CACHE_SIZE: usize = 4096;

/// Where a class's dict keeps an attribute. It stays valid while the version of the type it was found for does, and
/// meanwhile may be overwritten only if neither value is a descriptor.
pub type AttributeCell = *const Field<Option<Value>>;

/// One interpreter's view of its types.
pub(crate) struct TypeTables {
    /// Version, name and cell, where a null cell means that the name is missing.
    cache: Box<[Cell<[usize; 3]>; CACHE_SIZE]>,
    builtin_dicts: RefCell<HashMap<u32, Obj<Dict>>>,
    /// The live heap types, by id less `MAX_BUILTIN_TYPES`.
    pub(super) heap_types: RefCell<Vec<*const Type>>,
    pub(super) free_ids: RefCell<Vec<u32>>,
    /// The heap types that name a type among their bases, by that type's id.
    pub(super) subclasses: RefCell<HashMap<u32, Vec<*const Type>>>,
    /// The type that each type's dict belongs to.
    dict_owners: RefCell<HashMap<usize, *const Type>>,
    last_version: Cell<u32>,
}

impl TypeTables {
    pub(crate) fn new() -> TypeTables {
        TypeTables {
            // SAFETY: zeroes are an entry that matches no version.
            cache: unsafe { Box::new_zeroed().assume_init() },
            builtin_dicts: RefCell::default(),
            heap_types: RefCell::default(),
            free_ids: RefCell::default(),
            subclasses: RefCell::default(),
            dict_owners: RefCell::default(),
            last_version: Cell::new(MAX_BUILTIN_TYPES),
        }
    }

    pub(crate) fn clear(&self) {
        drop(self.builtin_dicts.take());
    }

    pub(super) fn next_version(&self) -> u32 {
        self.last_version.set(self.last_version.get() + 1);
        self.last_version.get()
    }
}

/// A type from one of the tables, which it leaves when it dies, unless it is dying now.
fn listed(class: *const Type) -> Option<Obj<Type>> {
    // SAFETY: the pointer is null or listed.
    unsafe { class.as_ref() }.filter(|class| class.head.count() != 0).map(Object::to_obj)
}

impl Type {
    /// The type that has this id now. An id may be reused, so the answer is only a hint.
    pub fn from_id(vm: &Vm, id: u32) -> Option<Obj<Type>> {
        listed(match id.checked_sub(MAX_BUILTIN_TYPES) {
            Some(index) => *vm.interpreter.types.heap_types.borrow().get(index as usize)?,
            None => BUILTIN_TYPES[id as usize].load(Ordering::Acquire),
        })
    }

    /// The live types that are not builtin.
    pub fn heap_types(vm: &Vm) -> Vec<Obj<Type>> {
        vm.interpreter.types.heap_types.borrow().iter().filter_map(|&class| listed(class)).collect()
    }

    /// The type's own attributes. Writing to it updates slots, caches and compiled code.
    pub fn dict(&self, vm: &Vm) -> Obj<Dict> {
        if let Some(parts) = self.heap_parts() {
            return parts.dict.clone();
        }
        let dicts = &vm.interpreter.types.builtin_dicts;
        let known = dicts.borrow().get(&self.id()).cloned();
        known.unwrap_or_else(|| {
            let dict = self.make_builtin_dict(vm);
            dicts.borrow_mut().insert(self.id(), dict.clone());
            self.adopt_dict(vm, &dict);
            dict
        })
    }

    pub(super) fn adopt_dict(&self, vm: &Vm, dict: &Dict) {
        vm.interpreter.types.dict_owners.borrow_mut().insert(dict.address(), self);
        dict.observe();
    }

    /// The dict along the method resolution order that has `name`.
    pub fn find_holder(&self, vm: &Vm, name: &Str) -> Option<Obj<Dict>> {
        self.search_from(vm, 0, |dict| dict.value_cell(name).map(|_| dict.to_obj()))
    }

    /// Asks `find` about the dicts along the method resolution order, from a position on. It runs no Python.
    #[inline]
    fn search_from<T>(&self, vm: &Vm, start: usize, find: impl Fn(&Dict) -> Option<T>) -> Option<T> {
        // SAFETY: only Python code replaces the order.
        unsafe { &*self.parts().mro.as_ptr() }.iter().skip(start).find_map(|&class| {
            // SAFETY: a type keeps its ancestors alive.
            let class = unsafe { &*class };
            class.heap_parts().map_or_else(|| find(&class.dict(vm)), |parts| find(&parts.dict))
        })
    }

    /// The first attribute called `name` after `start` in the method resolution order: what `super` finds.
    pub fn lookup_after(&self, vm: &Vm, start: &Type, name: &Str) -> Option<Value> {
        let position = (0..).map_while(|index| self.ancestor(index)).position(|class| class.is(start))?;
        self.search_from(vm, position + 1, |dict| dict.get_str(name))
    }

    /// As `lookup`, giving the place and not the value.
    #[inline(always)]
    pub fn lookup_cell(&self, vm: &Vm, name: &Str) -> Option<AttributeCell> {
        let version = self.version() as usize;
        let entry = &vm.interpreter.types.cache[(version.wrapping_mul(31) ^ name.address() >> 4) % CACHE_SIZE];
        match entry.get() {
            [known_version, known_name, cell] if known_version == version && known_name == name.address() => {
                (cell != 0).then_some(cell as AttributeCell)
            }
            _ => self.lookup_uncached(vm, name, entry),
        }
    }

    #[inline(never)]
    fn lookup_uncached(&self, vm: &Vm, name: &Str, entry: &Cell<[usize; 3]>) -> Option<AttributeCell> {
        let cell = self.search_from(vm, 0, |dict| dict.value_cell(name));
        if name.head.is_immortal() {
            entry.set([self.version() as usize, name.address(), cell.map_or(0, |cell| cell as usize)]);
        }
        cell
    }

    /// The attribute of the first class in the method resolution order that has it, unbound.
    #[inline]
    pub fn lookup(&self, vm: &Vm, name: &Str) -> Option<Value> {
        // SAFETY: the cell was found for the present version.
        unsafe { &*self.lookup_cell(vm, name)? }.get()
    }

    /// The direct subclasses that are in use.
    pub fn subclasses(&self, vm: &Vm) -> Vec<Obj<Type>> {
        let builtin = (1..).map_while(|id| Type::from_id(vm, id).filter(|_| !self.is_heap_type()));
        builtin.filter(|class| class.base().is_some_and(|base| base.is(self))).chain(self.heap_subclasses(vm)).collect()
    }

    fn heap_subclasses(&self, vm: &Vm) -> Vec<Obj<Type>> {
        vm.interpreter
            .types
            .subclasses
            .borrow()
            .get(&self.id())
            .into_iter()
            .flatten()
            .copied()
            .filter_map(listed)
            .collect()
    }

    /// Gives this type and its descendants new versions, and resolves these special methods again.
    pub fn modified(&self, vm: &Vm, specials: &[Special]) {
        let mut pending = vec![self.to_obj()];
        while let Some(class) = pending.pop() {
            if class.heap_parts().is_some() {
                class.version.set(vm.interpreter.types.next_version());
                specials.iter().for_each(|&special| class.resolve_slot(vm, special));
                crate::foreign::bridge().inspect(|bridge| (bridge.type_changed)(vm, &class, specials));
            }
            vm.interpreter.watchpoints.fire(vm, class.address(), Fact::Other);
            pending.extend(class.heap_subclasses(vm));
        }
    }

    fn resolve_slot(&self, vm: &Vm, special: Special) {
        let found = self.search_from(vm, 0, |dict| dict.get_str(special.name()));
        let slot = found.map_or(Slot::MISSING, |method| {
            let constructor =
                method.exact::<BuiltinFunction>().filter(|new| new.native.role == Role::New && special == Special::New);
            // An ancestor's constructor cannot make this layout, so the builtin base's own stands in.
            if constructor
                .and_then(|new| new.receiver.downcast::<Type>())
                .is_some_and(|owner| self.builtin_base().is_subtype(owner))
            {
                return self.builtin_base().slot(special);
            }
            let wrapper = method.exact::<SlotWrapper>().map(|wrapper| (wrapper.owner, wrapper.native));
            let builtin =
                wrapper.or_else(|| method.exact::<MethodDescriptor>().map(|method| (method.owner, method.native)));
            let applicable =
                builtin.filter(|(owner, native)| self.is_subtype(owner) && special.name().is(native.name()));
            applicable.map_or(Slot::DYNAMIC, |(_, native)| Slot::of(native))
        });
        self.parts().slots[special as usize].set(slot);
        if special == Special::Del {
            self.flags
                .set(self.flags() & !flags::HAS_FINALIZER | if slot.is_defined() { flags::HAS_FINALIZER } else { 0 });
        }
    }

    /// Called after a write to an observed dict. `overwritten` holds the old and new value if no key came or went.
    pub(crate) fn dict_changed(vm: &Vm, dict: &Dict, name: Option<&Str>, overwritten: Option<[&Value; 2]>) {
        let owner = vm.interpreter.types.dict_owners.borrow().get(&dict.address()).copied();
        let Some(class) = owner.and_then(listed) else { return };
        let special = name.and_then(Str::as_ascii).and_then(Special::from_name);
        let is_plain = |value: &&Value| !value.class().has(Special::Get) && !value.class().is_data_descriptor();
        if special.is_none() && overwritten.is_some_and(|values| values.iter().all(is_plain)) {
            return;
        }
        class.modified(vm, if name.is_some() { special.as_slice() } else { Special::ALL });
        if matches!(special, Some(Special::Get | Special::Set | Special::Delete)) {
            // Instances may be class attributes anywhere, cached as what they were.
            (1..).map_while(|id| Type::from_id(vm, id)).for_each(|root| root.modified(vm, &[]));
        }
    }

    pub(crate) fn forget_dict(vm: &Vm, dict: &Dict) {
        vm.interpreter.types.dict_owners.borrow_mut().remove(&dict.address());
    }

    #[inline]
    pub fn is_data_descriptor(&self) -> bool {
        self.has(Special::Set) || self.has(Special::Delete)
    }
}
