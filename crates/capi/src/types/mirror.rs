//! Keeps each type's C slots and its special methods in step.

use std::ffi::CString;
use std::sync::OnceLock;

use imugi_core::native::{Role, Signature};
use imugi_core::types::Slot;
use imugi_core::{BaseObject, BoundMethod, Native, Slice, type_flags};
use imugi_scalars::MemoryView;

use super::slots::{SlotId, TABLES, TABLES_SIZE};
use super::{Word, address, flags, lifetime};
use crate::api::attributes::{PyObject_GenericGetAttr, PyObject_GenericSetAttr};
use crate::api::memory::PyObject_Free;
use crate::boundary::VISIBLE;
use crate::objects::{CFunction, Wrapper};
use crate::prelude::*;

const SUBCLASS_FLAGS: u64 = type_flags::LIST | type_flags::TUPLE | type_flags::EXCEPTION;

pub fn mark_if_visible(class: &Type) {
    let others = [
        Slice::declared_type(),
        BoundMethod::declared_type(),
        MemoryView::declared_type(),
        imugi_interpreter::Code::declared_type(),
    ];
    class.switch_flags(VISIBLE, class.has_flag(SUBCLASS_FLAGS) || others.iter().any(|other| other.is(class)));
}

/// Points a type at a block of empty tables.
pub fn attach_tables(class: &Type, block: usize, is_wanted: impl Fn(usize) -> bool) {
    for (pointer, offset) in TABLES.into_iter().filter(|table| is_wanted(table.0)) {
        // SAFETY: it is a field of `PyTypeObject`.
        unsafe { class.c_word(pointer) }.set(block + offset);
    }
}

/// What a type of ours has besides its special methods.
fn describe(class: &Type) {
    // A few bytes for each class are never freed, since C may keep the pointer.
    class.word(Word::Name).set(CString::new(class.full_name()).unwrap_or_default().into_raw() as usize);
    mark_if_visible(class);
    for (word, flag, marker) in [
        (Word::DictOffset, type_flags::MANAGED_DICT, -1),
        (Word::WeakListOffset, type_flags::MANAGED_WEAKREFS, -32_isize),
    ] {
        if class.is_heap_type() && class.has_flag(flag) && class.word(word).get() == 0 {
            class.word(word).set(marker as usize);
        }
    }
    let is_traced = class.has_flag(type_flags::HAVE_GC);
    class.set_c_slot(SlotId::Alloc, address!(lifetime::PyType_GenericAlloc::entry));
    class.set_c_slot(
        SlotId::Free,
        if is_traced { address!(lifetime::PyObject_GC_Del::entry) } else { address!(PyObject_Free::entry) },
    );
    if let Some(base) = class.base().filter(|_| class.has_flag(type_flags::FOREIGN)) {
        class.set_c_slot(SlotId::Dealloc, address!(lifetime::dealloc_subclass));
        [SlotId::Traverse, SlotId::Clear, SlotId::ReleaseBuffer]
            .into_iter()
            .for_each(|slot| class.set_c_slot(slot, base.c_slot(slot)));
        return;
    }
    class.set_c_slot(SlotId::Dealloc, address!(lifetime::dealloc_builtin));
    if is_traced {
        class.set_c_slot(SlotId::Traverse, address!(lifetime::traverse_builtin));
        class.set_c_slot(SlotId::Clear, address!(lifetime::clear_builtin));
    }
}

/// An immortal tuple of builtin types, which belongs to no interpreter.
fn static_tuple<'a>(classes: impl Iterator<Item = &'a Type>) -> usize {
    let mut words = vec![3 << 30, Tuple::declared_type().address(), 0, usize::MAX];
    words.extend(classes.map(Object::address));
    words[2] = words.len() - 4;
    words.leak().as_ptr() as usize
}

/// The thunk that stands for a builtin's special methods, or 0 if CPython would not have this slot.
fn builtin_function(class: &Type, slot: SlotId) -> usize {
    let is_sequence = class.has_flag(type_flags::SEQUENCE_OPERATORS);
    let is_mapping = class.has_flag(type_flags::DICT | type_flags::KEYED | type_flags::MAPPING);
    let is_objects = |special| class.slot(special) == BaseObject::declared_type().slot(special);
    match slot {
        SlotId::GetAttr if slot.specials().iter().copied().all(is_objects) => address!(PyObject_GenericGetAttr::entry),
        SlotId::SetAttr if slot.specials().iter().copied().all(is_objects) => address!(PyObject_GenericSetAttr::entry),
        SlotId::Add | SlotId::Mul | SlotId::IAdd | SlotId::IMul if is_sequence => 0,
        SlotId::Item | SlotId::SetItem | SlotId::Length if is_mapping && !class.is_heap_type() => 0,
        _ if slot.is_sequence_operator() && !is_sequence => 0,
        _ => slot.thunk(false),
    }
}

/// The C function for a slot, going by the class's special methods.
fn function_for(class: &Type, slot: SlotId, from_c: impl Fn(Special) -> Option<usize>) -> usize {
    let mut chosen = None;
    for &special in slot.specials().iter().filter(|&&special| class.has(special)) {
        let own = class.slot(special);
        let is_builtin = own.is_native() && own == class.builtin_base().slot(special);
        let function = from_c(special).or_else(|| is_builtin.then(|| builtin_function(class, slot)));
        match function {
            Some(function) if chosen.is_none_or(|other| other == function) => chosen = Some(function),
            _ => return if slot.is_sequence_operator() { 0 } else { slot.thunk(true) },
        }
    }
    chosen.unwrap_or(0)
}

pub fn builtin_ready(class: &Type) {
    describe(class);
    class.word(Word::Mro).set(static_tuple(class.base_chain()));
    class.set_c_slot(SlotId::Bases, static_tuple(class.base().into_iter()));
    let functions = SlotId::ALL.iter().map(|&slot| (slot, function_for(class, slot, |_| None)));
    let functions: Vec<_> = functions.filter(|&(_, function)| function != 0).collect();
    let block = vec![0_usize; TABLES_SIZE / size_of::<usize>()].leak().as_ptr() as usize;
    attach_tables(class, block, |table| functions.iter().any(|(slot, _)| slot.place().0 == table));
    functions.into_iter().for_each(|(slot, function)| class.set_c_slot(slot, function));
}

fn live_slot(slot: SlotId, special: Special) -> Slot {
    static NATIVES: OnceLock<Vec<Vec<Native>>> = OnceLock::new();
    let declare = |function| {
        let signature = Signature {
            name: "",
            text: "",
            parameters: &[],
            positional_only: 0,
            positional: 0,
            required: 0,
            rest: true,
            rest_keywords: true,
        };
        Native { function, role: Role::Method, signature, doc: "" }
    };
    let natives_of =
        |number| SlotId::from_number(number).map(SlotId::natives).into_iter().flatten().map(declare).collect();
    let natives = &NATIVES.get_or_init(|| (0..=SlotId::Vectorcall as c_int).map(natives_of).collect())[slot as usize];
    slot.specials()
        .iter()
        .zip(natives)
        .find(|(each, _)| **each == special)
        .map_or(Slot::DYNAMIC, |(_, native)| Slot::of(native))
}

fn wrapper_for(vm: &Vm, class: &Type, special: Special) -> Option<Obj<Wrapper>> {
    let wrapper = class.lookup(vm, special.name())?.into_obj::<Wrapper>().ok()?;
    (wrapper.special == special && class.is_subtype(wrapper.owner)).then_some(wrapper)
}

/// What a class of C's, or a subclass of one, has in a slot because of one special method that comes from C.
fn inherited_function(vm: &Vm, class: &Type, slot: SlotId, special: Special) -> Option<usize> {
    if special == Special::New {
        let found = class.lookup(vm, special.name())?;
        let is_written_in_python =
            !found.is_exactly::<imugi_core::BuiltinFunction>() && !CFunction::is_constructor(&found);
        return class.base().filter(|_| !is_written_in_python).map(|base| base.c_slot(slot));
    }
    wrapper_for(vm, class, special)
        .map(|wrapper| if wrapper.slot == slot { wrapper.function } else { wrapper.owner.c_slot(slot) })
}

/// Lets the runtime call C without looking the wrapper up.
fn connect(vm: &Vm, class: &Type, special: Special) {
    let slot = if special == Special::New {
        match class.c_slot(SlotId::New) {
            0 => Slot::MISSING,
            function if function == SlotId::New.thunk(true) => Slot::DYNAMIC,
            function if function == SlotId::New.thunk(false) => class.builtin_base().slot(special),
            _ => live_slot(SlotId::New, special),
        }
    } else {
        let Some(wrapper) = wrapper_for(vm, class, special) else { return };
        match class.c_slot(wrapper.slot) {
            // A second base's method is an attribute, but a type of C's that lacks the slot does not run it.
            0 if class.has_flag(type_flags::DEFINED_IN_C) => Slot::MISSING,
            function if function == 0 || function == wrapper.slot.thunk(true) => Slot::DYNAMIC,
            _ => live_slot(wrapper.slot, special),
        }
    };
    // SAFETY: a live slot calls what the receiver's own type has.
    unsafe { class.set_slot(special, slot) };
}

pub fn type_changed(vm: &Vm, class: &Type, mut specials: &[Special]) {
    let Some(parts) = class.heap_parts().filter(|_| vm.interpreter.id.get() == 0 && !class.has_flag(flags::READYING))
    else {
        return;
    };
    if class.word(Word::Name).get() == 0 {
        let block = class.address() + size_of::<Type>();
        // SAFETY: a class has room for the rest of a heap type, which nothing has used.
        unsafe { (block as *mut u8).write_bytes(0, Type::declared_type().basic_size() - size_of::<Type>()) };
        class.switch_flags(flags::HAS_HEAP_WORDS, true);
        attach_tables(class, block, |_| true);
        describe(class);
        // The class may be renamed, so C gets names that never die.
        class.word(Word::HeapName).set(parts.name.get().to_name().address());
        class.word(Word::HeapQualname).set(parts.qualname.get().to_name().address());
        class.word(Word::Dict).set(class.dict(vm).address());
        specials = Special::ALL;
    }
    class.set_c_slot(SlotId::Bases, parts.bases.get().address());
    class.word(Word::Mro).set(class.mro_tuple().map_or(0, |mro| mro.address()));

    let is_foreign = class.has_flag(type_flags::FOREIGN);
    // A base that adds nothing to the layout may still be where `__new__` is found.
    let may_come_from_c = |slot| {
        is_foreign || slot == SlotId::New && class.mro().iter().any(|base| base.has_flag(type_flags::DEFINED_IN_C))
    };
    // What C put in a slot stays, unless a program assigns that very method.
    let keeps_slots =
        class.has_flag(type_flags::DEFINED_IN_C) && (class.has_flag(type_flags::IMMUTABLE) || specials.len() > 1);
    let is_affected =
        |slot: &&SlotId| specials.len() == Special::COUNT || slot.specials().iter().any(|each| specials.contains(each));
    let affected = || SlotId::ALL.iter().filter(|slot| !slot.specials().is_empty()).filter(is_affected).copied();
    for slot in affected().filter(|_| !keeps_slots) {
        let from_c = |special| may_come_from_c(slot).then(|| inherited_function(vm, class, slot, special))?;
        class.set_c_slot(slot, function_for(class, slot, from_c));
        class.switch_flags(if slot == SlotId::Call { flags::HAVE_VECTORCALL } else { 0 }, false);
    }
    if is_foreign {
        class.switch_flags(type_flags::KEYED, class.c_slot(SlotId::Item) == 0 && class.c_slot(SlotId::Subscript) != 0);
    }
    affected()
        .filter(|&slot| may_come_from_c(slot))
        .flat_map(SlotId::specials)
        .for_each(|&special| connect(vm, class, special));
}
