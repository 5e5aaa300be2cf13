//! Heap types made from a `PyType_Spec`, and the functions that ask about types.

use std::ffi::CString;

use imugi_core::{BaseObject, type_flags};

use super::ready::{PyType_Ready, array_in};
use super::slots::SlotId;
use super::{Word, address, flags, lifetime, mirror};
use crate::api::modules::{ModuleDef, PyModule_GetDef, PyModule_GetState};
use crate::objects::MemberDef;
use crate::prelude::*;

const TOKEN_SLOT: c_int = 83;

#[repr(C)]
pub struct NumberedSlot {
    pub number: c_int,
    pub address: usize,
}

#[repr(C)]
pub struct Spec {
    name: CText,
    /// If negative, what the type adds to its base.
    basic_size: c_int,
    item_size: c_int,
    flags: u32,
    slots: CArray<NumberedSlot>,
}

impl Spec {
    fn slots(&self) -> impl Iterator<Item = &'static NumberedSlot> + use<> {
        self.slots.until(|slot| slot.number == 0)
    }

    fn object(&self, wanted: SlotId) -> Option<Ref> {
        let slot = self.slots().find(|slot| slot.number == wanted as c_int)?;
        // SAFETY: callers name slots that hold objects.
        unsafe { (slot.address as *const Header).as_ref() }.map(Ref::of_header)
    }
}

/// Where a type's own data begins, when its spec gives a relative size.
fn data_offset(base: &Type) -> usize {
    base.basic_size().next_multiple_of(16)
}

/// The spec may be gone after the call, so its members are copied. Some stand for fields of the type.
fn copy_members(class: &Type, base: &Type) {
    let mut members = Vec::new();
    for member in MemberDef::all(array_in(class, SlotId::Members)).map(|member| member.resolved(data_offset(base))) {
        match member.name.map(CText::bytes) {
            Some(b"__dictoffset__") => class.word(Word::DictOffset).set(member.offset),
            Some(b"__weaklistoffset__") => class.word(Word::WeakListOffset).set(member.offset),
            Some(b"__vectorcalloffset__") => class.word(Word::VectorcallOffset).set(member.offset),
            _ => members.push(member),
        }
    }
    members.push(MemberDef::END);
    class.set_c_slot(SlotId::Members, members.leak().as_ptr() as usize);
}

fn kept(text: CText) -> usize {
    CString::new(text.bytes()).unwrap_or_default().into_raw() as usize
}

#[api]
fn PyType_FromMetaclass(
    vm: &Vm,
    metaclass: Option<&'static Type>,
    module: Option<Ref>,
    spec: &Spec,
    bases: Option<Ref>,
) -> Result<Value> {
    let bases = bases
        .or(spec.object(SlotId::Bases))
        .or(spec.object(SlotId::Base))
        .unwrap_or(Ref::to(BaseObject::type_object()));
    // A static type that is not ready has no class to ask.
    let tuple = bases.has_class().then(|| bases.get::<Tuple>()).flatten();
    let bases = tuple.map_or_else(|| Tuple::new(vm, [bases.owned()]), Object::to_obj);
    for base in
        bases.items().iter().filter_map(Ref::of).filter(|base| !base.has_class() || base.get::<Type>().is_some())
    {
        // SAFETY: it is a type.
        PyType_Ready(vm, unsafe { &*base.pointer().cast() })?;
    }
    let metaclass = imugi_types::calculate_metaclass(vm, metaclass.unwrap_or(Type::type_object()), bases.items())?;
    let base = imugi_types::best_base(vm, &bases)?;
    let object = lifetime::PyType_GenericAlloc(vm, &metaclass, 0)?.object().ok_or(Raised)?;
    // SAFETY: it is an instance of a metaclass, and is about to become immortal.
    let class: &'static Type = unsafe { &*(object.into_word() as *const Type) };

    class.switch_flags(u64::from(spec.flags) | type_flags::HEAP_TYPE, true);
    class.switch_flags(type_flags::READY | flags::READYING, false);
    mirror::attach_tables(class, class.address() + size_of::<Type>(), |_| true);
    for &NumberedSlot { number, address } in spec.slots() {
        match SlotId::from_number(number) {
            // SAFETY: a docstring is text.
            Some(SlotId::Doc) => class.set_c_slot(SlotId::Doc, unsafe { CText::new(address as _) }.map_or(0, kept)),
            Some(slot) => class.set_c_slot(slot, address),
            None if number == TOKEN_SLOT => {
                class.word(Word::HeapToken).set(if address == 0 { &raw const *spec as usize } else { address })
            }
            None => return Err(vm.runtime_error("invalid slot offset")),
        }
    }
    let size = spec.basic_size.unsigned_abs() as usize;
    class.word(Word::BasicSize).set(if spec.basic_size < 0 {
        data_offset(base) + size.next_multiple_of(16)
    } else {
        size
    });
    class.word(Word::ItemSize).set(spec.item_size as usize);
    copy_members(class, base);
    let full_name = spec.name.lossy();
    let (module_name, name) =
        full_name.rsplit_once('.').map_or((None, &*full_name), |(module, name)| (Some(module), name));
    class.word(Word::Name).set(kept(spec.name));
    [Word::HeapName, Word::HeapQualname].into_iter().for_each(|word| class.word(word).set(Str::intern(name).address()));
    class.word(Word::HeapModule).set(module.map_or(0, |module| module.owned().into_word() as usize));
    class.set_c_slot(SlotId::Base, base.address());
    class.set_c_slot(SlotId::Bases, bases.address());
    if class.c_slot(SlotId::Dealloc) == 0 {
        class.set_c_slot(SlotId::Dealloc, address!(lifetime::dealloc_subclass));
    }
    PyType_Ready(vm, class)?;
    if let Some(module) = module_name {
        class.dict(vm).set_default(vm, &name!("__module__").into(), &Str::intern(module).into())?;
    }
    Ok(class.into())
}

#[api]
fn PyType_FromModuleAndSpec(vm: &Vm, module: Option<Ref>, spec: &Spec, bases: Option<Ref>) -> Result<Value> {
    PyType_FromMetaclass(vm, None, module, spec, bases)
}

#[api]
fn PyType_FromSpecWithBases(vm: &Vm, spec: &Spec, bases: Option<Ref>) -> Result<Value> {
    PyType_FromMetaclass(vm, None, None, spec, bases)
}

#[api]
fn PyType_FromSpec(vm: &Vm, spec: &Spec) -> Result<Value> {
    PyType_FromMetaclass(vm, None, None, spec, None)
}

#[api]
fn PyType_GetSlot(vm: &Vm, class: &Type, number: c_int) -> Result<*const c_void> {
    let token = (number == TOKEN_SLOT).then(|| heap_word(class, Word::HeapToken));
    let address = SlotId::from_number(number).map(|slot| class.c_slot(slot)).or(token);
    address.map(|address| address as *const c_void).ok_or_else(|| vm.system_error("bad argument to internal function"))
}

fn heap_word(class: &Type, word: Word) -> usize {
    if class.has_flag(flags::HAS_HEAP_WORDS) { class.word(word).get() } else { 0 }
}

fn module_of(class: &Type) -> Option<Ref> {
    class.has_flag(flags::HAS_HEAP_WORDS).then(|| class.object_in(Word::HeapModule))?
}

#[api]
fn PyType_GetBaseByToken(class: &Type, token: usize, result: Out<Option<Value>>) -> Result<bool> {
    result.give(Ok(class.mro().into_iter().find(|base| heap_word(base, Word::HeapToken) == token).map(Value::from)))
}

#[api]
fn PyType_GetModule(vm: &Vm, class: &Type) -> Result<Ref> {
    module_of(class).ok_or_else(|| {
        vm.type_error(format!("PyType_GetModule: Type '{}' has no associated module", class.full_name()))
    })
}

#[api]
fn PyType_GetModuleState(vm: &Vm, class: &Type) -> Result<*mut c_void> {
    PyModule_GetState(vm, PyType_GetModule(vm, class)?)
}

#[api]
fn PyType_GetModuleByDef(vm: &Vm, class: &Type, definition: *const ModuleDef) -> Result<Ref> {
    let is_wanted = |module: &Ref| PyModule_GetDef(vm, *module).is_ok_and(|own| own == definition);
    let found = module_of(class)
        .filter(is_wanted)
        .or_else(|| class.mro().iter().filter_map(|base| module_of(base)).find(is_wanted));
    found.ok_or_else(|| {
        vm.type_error(format!("PyType_GetModuleByDef: No superclass of '{}' has the given module", class.full_name()))
    })
}

#[api]
fn PyObject_GetTypeData(object: *mut u8, class: &Type) -> *mut u8 {
    object.wrapping_add(class.base().map_or(0, data_offset))
}

#[api]
fn PyType_GetTypeDataSize(class: &Type) -> usize {
    class.basic_size().saturating_sub(class.base().map_or(0, data_offset))
}

#[api]
fn PyObject_GetItemData(object: Ref) -> *mut u8 {
    object.pointer().cast::<u8>().wrapping_add(object.class().basic_size())
}

#[api]
fn PyType_GetFlags(class: &Type) -> u64 {
    class.flags() & u64::from(u32::MAX)
}

#[api]
fn PyType_IsSubtype(class: &Type, other: &Type) -> bool {
    if class.has_flag(type_flags::READY) {
        return class.is_subtype(other);
    }
    class.base_chain().any(|base| base.is(other)) || other.is(BaseObject::declared_type())
}

/// Writes to a type's dict are noticed as they happen.
#[api]
fn PyType_Modified(_class: &Type) {}

/// The cache keeps no object alive, so there is nothing to release. Returns the latest version of `object`.
#[api]
fn PyType_ClearCache() -> u32 {
    BaseObject::type_object().version()
}

#[api]
fn PyType_Freeze(class: &Type) -> Result<()> {
    class.switch_flags(type_flags::IMMUTABLE, true);
    Ok(())
}

#[api]
fn PyType_GetDict(vm: &Vm, class: &Type) -> Obj<Dict> {
    class.dict(vm)
}

#[api]
fn PyType_GetName(vm: &Vm, class: &Type) -> Obj<Str> {
    Str::new(vm, &class.short_name())
}

#[api]
fn PyType_GetQualName(vm: &Vm, class: &Type) -> Obj<Str> {
    Str::new(vm, &class.qualified_name())
}

#[api]
fn PyType_GetModuleName(vm: &Vm, class: &Type) -> Result<Value> {
    class.module(vm).ok_or_else(|| vm.attribute_error("__module__"))
}

#[api]
fn PyType_GetFullyQualifiedName(vm: &Vm, class: &Type) -> Obj<Str> {
    Str::new(vm, &class.dotted_name(vm))
}

#[api]
fn PyType_SupportsWeakrefs(class: &Type) -> bool {
    class.allows_weak_references()
}

#[api]
fn _PyType_Lookup(vm: &Vm, class: &Type, name: &Str) -> Option<Ref> {
    // SAFETY: the cell was found for the present version.
    crate::api::dicts::borrow(unsafe { &*class.lookup_cell(vm, name)? })
}

#[api]
fn _PyType_LookupRef(vm: &Vm, class: &Type, name: &Str) -> Option<Value> {
    class.lookup(vm, name)
}
