//! Attributes.

use super::strings::PyUnicode_AsUTF8;
use super::{present, quietly};
use crate::prelude::*;
use crate::types::call_c;
use crate::types::slots::SlotId;

/// Look-ups by an interned name are cached.
#[inline]
fn key(vm: &Vm, name: Ref) -> Result<&'static Str> {
    let name = name.get::<Str>().ok_or_else(|| vm.attribute_name(&name).map_or_else(|raised| raised, |_| Raised))?;
    Ok(name.interned().unwrap_or(name))
}

#[api]
fn PyObject_GetAttr(vm: &Vm, object: Ref, name: Ref) -> Result<Value> {
    vm.get_attr(&object, key(vm, name)?)
}

#[api]
fn PyObject_GetAttrString(vm: &Vm, object: Option<Ref>, name: CText) -> Result<Value> {
    vm.get_attr(&*present(vm, object)?, name.to_name())
}

#[api]
fn PyObject_GetOptionalAttr(vm: &Vm, object: Ref, name: Ref, result: Out<Option<Value>>) -> Result<bool> {
    result.give(key(vm, name).and_then(|name| vm.get_optional_attr(&object, name)))
}

#[api]
fn PyObject_GetOptionalAttrString(vm: &Vm, object: Ref, name: CText, result: Out<Option<Value>>) -> Result<bool> {
    result.give(vm.get_optional_attr(&object, name.to_name()))
}

#[api]
fn PyObject_HasAttrWithError(vm: &Vm, object: Ref, name: Ref) -> Result<bool> {
    Ok(vm.get_optional_attr(&object, key(vm, name)?)?.is_some())
}

#[api]
fn PyObject_HasAttrStringWithError(vm: &Vm, object: Ref, name: CText) -> Result<bool> {
    PyObject_HasAttrWithError(vm, object, Ref::to(name.to_name()))
}

#[api]
fn PyObject_HasAttr(vm: &Vm, object: Ref, name: Ref) -> bool {
    quietly(vm, || PyObject_HasAttrWithError(vm, object, name)) == Some(true)
}

#[api]
fn PyObject_HasAttrString(vm: &Vm, object: Ref, name: CText) -> bool {
    PyObject_HasAttr(vm, object, Ref::to(name.to_name()))
}

#[api]
fn PyObject_SetAttr(vm: &Vm, object: Ref, name: Ref, value: Option<Ref>) -> Result<()> {
    match value {
        Some(value) => vm.set_attr(&object, key(vm, name)?, value.owned()),
        None => vm.del_attr(&object, key(vm, name)?),
    }
}

#[api]
fn PyObject_SetAttrString(vm: &Vm, object: Ref, name: CText, value: Option<Ref>) -> Result<()> {
    PyObject_SetAttr(vm, object, Ref::to(name.to_name()), value)
}

#[api]
fn PyObject_DelAttr(vm: &Vm, object: Ref, name: Ref) -> Result<()> {
    PyObject_SetAttr(vm, object, name, None)
}

#[api]
fn PyObject_DelAttrString(vm: &Vm, object: Ref, name: CText) -> Result<()> {
    PyObject_SetAttrString(vm, object, name, None)
}

/// CPython keeps a class's attributes where the generic functions find them.
fn class_dict(vm: &Vm, object: Ref) -> Option<Obj<Dict>> {
    object.get::<Type>().map(|class| class.dict(vm))
}

#[api]
fn PyObject_GenericGetAttr(vm: &Vm, object: Ref, name: Ref) -> Result<Value> {
    let name = key(vm, name)?;
    let found = vm.generic_get_attr(&object, name)?.or_else(|| class_dict(vm, object)?.get_str(name));
    found.ok_or_else(|| {
        vm.missing_attribute(&object, name, format!("'{}' object has no attribute '{name}'", object.type_name()))
    })
}

#[api]
fn PyObject_GenericSetAttr(vm: &Vm, object: Ref, name: Ref, value: Option<Ref>) -> Result<()> {
    let name = key(vm, name)?;
    let is_plain =
        |_: &Obj<Dict>| object.class().lookup(vm, name).is_none_or(|found| !found.class().is_data_descriptor());
    match class_dict(vm, object).filter(is_plain).zip(value) {
        Some((dict, value)) => dict.set(vm, &name.into(), value.owned()),
        None => vm.generic_set_attr(&object, name, value.map(Ref::owned)),
    }
}

#[api]
fn PyObject_GenericGetDict(vm: &Vm, object: Ref, _closure: usize) -> Result<Obj<Dict>> {
    let dict = object.head().instance_dict(vm).or_else(|| class_dict(vm, object));
    dict.ok_or_else(|| vm.attribute_error("This object has no __dict__"))
}

#[api]
fn PyObject_GenericSetDict(vm: &Vm, object: Ref, dict: Option<Ref>, _closure: usize) -> Result<()> {
    let dict = dict.ok_or_else(|| vm.type_error("cannot delete __dict__"))?;
    let problem = || vm.type_error(format!("__dict__ must be set to a dictionary, not a '{}'", dict.type_name()));
    let is_done = object.head().set_instance_dict(Some(dict.get::<Dict>().ok_or_else(problem)?.to_obj()));
    if is_done { Ok(()) } else { Err(vm.attribute_error("This object has no __dict__")) }
}

#[api]
fn _PyObject_GetDictPtr(vm: &Vm, object: Ref) -> *const c_void {
    // Inline attributes have to move to a dict first.
    if object.head().pre_header().is_some_and(|marks| marks.shape.get() != imugi_core::shape::Shape::DICT) {
        object.head().instance_dict(vm);
    }
    object.head().dict_field().map_or(std::ptr::null(), |field| std::ptr::from_ref(field).cast())
}

/// The `tp_getattro` of a type that has only the older `tp_getattr`.
pub extern "C" fn get_by_text(object: Ref, name: Ref) -> Returned {
    let function = object.class().base_chain().map(|class| class.c_slot(SlotId::GetAttrByText)).find(|&slot| slot != 0);
    match PyUnicode_AsUTF8(Vm::current(), name) {
        Ok(name) => call_c!(function.unwrap_or(0), fn(Ref, *const u8) -> Returned, object, name),
        Err(raised) => Returned::of(Err(raised)),
    }
}

/// Likewise, for `tp_setattr`.
pub extern "C" fn set_by_text(object: Ref, name: Ref, value: Option<Ref>) -> c_int {
    let function = object.class().base_chain().map(|class| class.c_slot(SlotId::SetAttrByText)).find(|&slot| slot != 0);
    let set = |name| call_c!(function.unwrap_or(0), fn(Ref, *const u8, Option<Ref>) -> c_int, object, name, value);
    PyUnicode_AsUTF8(Vm::current(), name).map_or(-1, set)
}
