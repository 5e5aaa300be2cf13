//! `PyType_Ready`: makes a class of a type that C has filled in.

use imugi_core::types::HeapParts;
use imugi_core::{BaseObject, TypeSpec, type_flags};

use super::slots::{SlotId, TABLES};
use super::{Word, address, flags, lifetime, mirror};
use crate::api::attributes::{PyObject_GenericGetAttr, PyObject_GenericSetAttr, get_by_text, set_by_text};
use crate::api::memory::PyObject_Free;
use crate::api::objects::PyObject_HashNotImplemented;
use crate::objects::{CFunction, GetSet, Member, MethodDef, Wrapper, documentation};
use crate::prelude::*;

/// The array or text that a slot points to.
pub fn array_in<T>(class: &Type, slot: SlotId) -> CArray<T> {
    // SAFETY: callers name the type of the slot's items, and go by its end marker.
    unsafe { CArray::new(class.c_slot(slot) as *const T) }
}

fn text_at(address: usize) -> Option<CText> {
    // SAFETY: callers pass a type's name or docstring.
    unsafe { CText::new(address as *const c_char) }
}

fn inherit_layout(class: &Type, base: &Type) {
    use type_flags::*;
    for word in [Word::BasicSize, Word::ItemSize, Word::DictOffset, Word::WeakListOffset, Word::VectorcallOffset] {
        class.word(word).update(|own| if own == 0 { base.word(word).get() } else { own });
    }
    class.word(Word::BasicSize).update(|own| own.max(base.basic_size()));
    let kept = if class.has_flag(SEQUENCE | MAPPING) { SEQUENCE | MAPPING } else { 0 } | SEQUENCE_OPERATORS;
    class.switch_flags(base.flags() & INHERITED & !kept | FOREIGN | DEFINED_IN_C, true);
    class.switch_flags(if class.dict_offset().is_some() { MANAGED_DICT } else { 0 }, false);
    // A managed dict lives in the pre-header.
    class.switch_flags(if class.has_flag(MANAGED_DICT) { HAVE_GC } else { 0 }, true);
    class.switch_flags(if class.has_flag(flags::HAS_HEAP_WORDS) { 0 } else { IMMUTABLE }, true);
    mirror::mark_if_visible(class);
}

/// The special methods for the slots that the type fills itself.
fn add_wrappers(vm: &Vm, class: &'static Type, builtin_base: &Type, dict: &Dict) {
    let generic = [address!(PyObject_GenericGetAttr::entry), address!(PyObject_GenericSetAttr::entry)];
    for &slot in SlotId::ALL {
        let function = class.c_slot(slot);
        for &special in slot.specials().iter().filter(|&&special| function != 0 && special != Special::GetAttr) {
            let method = match slot {
                _ if dict.get_str(special.name()).is_some() => None,
                _ if function == address!(PyObject_HashNotImplemented::entry) => Some(Value::none()),
                // Our own methods are what attribute caches recognise.
                _ if generic.contains(&function) => BaseObject::declared_type().lookup(vm, special.name()),
                SlotId::New => Some(CFunction::constructor(vm, class).into()),
                _ if function == slot.thunk(false) => builtin_base.lookup(vm, special.name()),
                _ => Some(Wrapper::new(vm, class, slot, special, function).into()),
            };
            method.into_iter().for_each(|method| dict.set_str(special.name(), method));
        }
    }
}

fn fill_dict(vm: &Vm, class: &'static Type, builtin_base: &Type, dict: &Dict, name: &[u8]) -> Result<()> {
    add_wrappers(vm, class, builtin_base, dict);
    let add = |name: &Str, value: Value| dict.set_default(vm, &name.into(), &value).map(drop);
    for definition in MethodDef::all(array_in(class, SlotId::Methods)) {
        let method = definition.to_method(vm, class)?;
        if definition.replaces_wrapper() {
            dict.set_str(definition.name(), method)
        } else {
            add(definition.name(), method)?
        }
    }
    for member in Member::all(vm, class) {
        add(member.name, member.to_value())?;
    }
    for getset in GetSet::all(vm, class) {
        add(getset.name, getset.to_value())?;
    }
    let (_, doc) = documentation(name, text_at(class.c_slot(SlotId::Doc)));
    add(name!("__doc__"), doc.map_or_else(Value::none, |doc| Str::new(vm, &doc).into()))?;
    let (compares, hashes) = (class.c_slot(SlotId::Compare) != 0, class.c_slot(SlotId::Hash) != 0);
    if compares && !hashes {
        class.set_c_slot(SlotId::Hash, address!(PyObject_HashNotImplemented::entry));
        add(Special::Hash.name(), Value::none())?;
    }
    Ok(())
}

fn inherit_slots(class: &Type, base: &Type) {
    use SlotId::*;
    let lacks = |slots: &[SlotId]| slots.iter().all(|&slot| class.c_slot(slot) == 0);
    if lacks(&[New]) && (class.has_flag(flags::HAS_HEAP_WORDS) || !base.is(BaseObject::declared_type())) {
        class.set_c_slot(New, base.c_slot(New));
    }
    class.switch_flags(if lacks(&[New]) { flags::DISALLOW_INSTANTIATION } else { 0 }, true);
    for (slot, flag) in [(Call, flags::HAVE_VECTORCALL), (Get, type_flags::METHOD_DESCRIPTOR)] {
        class.switch_flags(if lacks(&[slot]) { base.flags() & flag } else { 0 }, true);
    }
    for pair in [[Traverse, Clear], [Compare, Hash]].into_iter().filter(|pair| lacks(pair)) {
        pair.into_iter().for_each(|slot| class.set_c_slot(slot, base.c_slot(slot)));
    }
    if lacks(&[Free]) {
        let (is_alike, traced) =
            ((class.flags() ^ base.flags()) & type_flags::HAVE_GC == 0, address!(lifetime::PyObject_GC_Del::entry));
        let usual = if class.has_flag(type_flags::HAVE_GC) { traced } else { address!(PyObject_Free::entry) };
        class.set_c_slot(Free, if is_alike { base.c_slot(Free) } else { usual });
    }
    let others = [New, Traverse, Clear, Compare, Hash, Doc, Methods, Members, GetSets, Base, Bases, Vectorcall];
    for ancestor in &class.mro()[1..] {
        // What an ancestor has only inherited must not hide what a later one defines.
        let defines = |slot| ancestor.base().is_none_or(|parent| parent.c_slot(slot) != ancestor.c_slot(slot));
        for &slot in SlotId::ALL.iter().filter(|&&slot| !others.contains(&slot) && lacks(&[slot]) && defines(slot)) {
            class.set_c_slot(slot, ancestor.c_slot(slot));
        }
    }
    for (pointer, _) in TABLES {
        // SAFETY: it is a field of `PyTypeObject`.
        unsafe { class.c_word(pointer).update(|own| if own == 0 { base.c_word(pointer).get() } else { own }) };
    }
    class.switch_flags(type_flags::SEQUENCE_OPERATORS, lacks(&[Add, Mul]) && !lacks(&[Concat, Repeat]));
}

/// `tp_bases`, with each of them ready.
fn ready_bases(vm: &Vm, class: &Type) -> Result<Obj<Tuple>> {
    let base = class.c_base().unwrap_or(BaseObject::declared_type());
    class.set_c_slot(SlotId::Base, base.address());
    PyType_Ready(vm, base)?;
    let Some(bases) = array_in::<Tuple>(class, SlotId::Bases).until(|_| false).next() else {
        return Ok(Tuple::new(vm, [base.into()]));
    };
    // SAFETY: they are types, though one that is not ready may not say so yet.
    bases.items().iter().try_for_each(|other| PyType_Ready(vm, unsafe { &*(other.word() as *const Type) }))?;
    Ok(bases.to_obj())
}

/// The class is never freed.
#[api]
fn PyType_Ready(vm: &Vm, class: &'static Type) -> Result<()> {
    if class.has_flag(type_flags::READY | flags::READYING) {
        return Ok(());
    }
    let full_name = text_at(class.word(Word::Name).get())
        .ok_or_else(|| vm.system_error("Type does not define the tp_name field."))?;
    let name = full_name.bytes().rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    class.switch_flags(flags::READYING, true);
    class.switch_flags(flags::HAS_HEAP_WORDS, class.word(Word::QuietDeaths).replace(0) == lifetime::ALLOCATED_TYPE);
    class.word(Word::Count).set(3 << 30);
    let bases = ready_bases(vm, class)?;
    let base = class.c_base().unwrap_or(BaseObject::declared_type());
    class.word(Word::Class).update(|own| if own == 0 { base.class().address() } else { own });
    inherit_layout(class, base);
    if class.has_flag(flags::DISALLOW_INSTANTIATION) {
        class.set_c_slot(SlotId::New, 0);
    }

    let adapters = [
        (SlotId::GetAttr, SlotId::GetAttrByText, address!(get_by_text)),
        (SlotId::SetAttr, SlotId::SetAttrByText, address!(set_by_text)),
    ];
    for (slot, older, adapter) in adapters {
        if class.c_slot(slot) == 0 && class.c_slot(older) != 0 {
            class.set_c_slot(slot, adapter);
        }
    }

    let builtins = bases.items().iter().filter_map(Value::downcast).map(Type::builtin_base);
    let builtin_base =
        builtins.fold(base.builtin_base(), |best, other| if other.is_subtype(best) { other } else { best });
    let dict = class.object_in(Word::Dict).and_then(Ref::get::<Dict>).map_or_else(|| Dict::new(vm), Object::to_obj);
    class.word(Word::Dict).set(dict.address());
    fill_dict(vm, class, builtin_base, &dict, name)?;
    let heap_name =
        |word| class.has_flag(flags::HAS_HEAP_WORDS).then(|| class.object_in(word)?.get::<Str>())?.map(Object::to_obj);
    let parts = HeapParts::new(
        heap_name(Word::HeapName).unwrap_or_else(|| Str::new(vm, &String::from_utf8_lossy(name))),
        bases,
        dict,
    );
    heap_name(Word::HeapQualname).into_iter().for_each(|qualname| parts.qualname.set(qualname));
    let spec = TypeSpec {
        name: full_name.lossy().into_owned().leak(),
        size: class.basic_size(),
        layout: builtin_base.spec().layout,
        ..lifetime::FOREIGN_SPEC
    };
    // SAFETY: it was made immortal, and its layout is at least its bases'.
    unsafe { Type::adopt(class.address() as *mut Type, vm, Box::leak(Box::new(spec)), builtin_base, parts) };

    let linearize = Type::declared_type().lookup(vm, name!("mro")).unwrap_or_default();
    class.set_mro(vm, vm.to_tuple(&vm.call(&linearize, &[class.into()])?)?);
    let may_instantiate = !class.has_flag(flags::DISALLOW_INSTANTIATION);
    inherit_slots(class, base);
    class.set_c_slot(SlotId::New, if may_instantiate { class.c_slot(SlotId::New) } else { 0 });
    class.switch_flags(type_flags::READY, true);
    class.switch_flags(flags::READYING, false);
    class.modified(vm, Special::ALL);
    Ok(())
}
