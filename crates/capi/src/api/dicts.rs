//! `dict`. An entry that C borrows is exposed where it is, so that the dict owns the box.

use imugi_core::Field;

use super::{present, quietly};
use crate::prelude::*;

/// Lends what a field holds.
#[inline]
pub fn borrow(field: &Field<Option<Value>>) -> Option<Ref> {
    let exposed = expose(field.get()?);
    let borrowed = Ref::of(&exposed);
    field.set(Some(exposed));
    borrowed
}

fn borrow_at(dict: &Dict, position: usize, part: usize) -> Option<Ref> {
    // SAFETY: exposing gives an identical object, and changes no dict.
    borrow(unsafe { dict.fields_at(position) }[part])
}

pub fn borrow_item(vm: &Vm, dict: &Dict, key: &Value) -> Result<Option<Ref>> {
    Ok(dict.position(vm, key)?.and_then(|position| borrow_at(dict, position, 1)))
}

#[api]
fn PyDict_New(vm: &Vm) -> Obj<Dict> {
    Dict::new(vm)
}

#[api]
fn _PyDict_NewPresized(vm: &Vm, count: isize) -> Obj<Dict> {
    Dict::with_capacity(vm, count.clamp(0, 1 << 17) as usize)
}

#[api]
fn PyDictProxy_New(vm: &Vm, mapping: Ref) -> Value {
    imugi_types::MappingProxy::new(vm, mapping.owned())
}

#[api]
fn PyDict_Size(vm: &Vm, dict: Option<Ref>) -> Result<usize> {
    present(vm, dict)?.expect(vm).map(Dict::len)
}

#[api]
fn PyDict_GetItemWithError(vm: &Vm, dict: Ref, key: Ref) -> Result<Option<Ref>> {
    borrow_item(vm, dict.expect(vm)?, &key.value())
}

#[api]
fn _PyDict_GetItem_KnownHash(vm: &Vm, dict: Ref, key: Ref, _hash: i64) -> Result<Option<Ref>> {
    PyDict_GetItemWithError(vm, dict, key)
}

#[api]
fn PyDict_GetItem(vm: &Vm, dict: Ref, key: Ref) -> Option<Ref> {
    quietly(vm, || PyDict_GetItemWithError(vm, dict, key)).flatten()
}

#[api]
fn PyDict_GetItemString(vm: &Vm, dict: Ref, key: CText) -> Option<Ref> {
    quietly(vm, || borrow_item(vm, dict.expect(vm)?, key.to_str(vm)?.as_value())).flatten()
}

/// Callers release the reference and go on using the object, so the dict has to own it.
#[api]
fn PyDict_GetItemRef(vm: &Vm, dict: Ref, key: Ref, result: Out<Option<Value>>) -> Result<bool> {
    result.give(PyDict_GetItemWithError(vm, dict, key).map(|found| found.map(Ref::owned)))
}

#[api]
fn PyDict_GetItemStringRef(vm: &Vm, dict: Ref, key: CText, result: Out<Option<Value>>) -> Result<bool> {
    result.set(None);
    PyDict_GetItemRef(vm, dict, Ref::to(&*key.to_str(vm)?), result)
}

#[api]
fn PyDict_Contains(vm: &Vm, dict: Ref, key: Ref) -> Result<bool> {
    dict.expect::<Dict>(vm)?.contains(vm, &key.value())
}

#[api]
fn PyDict_ContainsString(vm: &Vm, dict: Ref, key: CText) -> Result<bool> {
    PyDict_Contains(vm, dict, Ref::to(&*key.to_str(vm)?))
}

#[api]
fn PyDict_SetItem(vm: &Vm, dict: Ref, key: Ref, value: Option<Ref>) -> Result<()> {
    dict.expect::<Dict>(vm)?.set(vm, &key, present(vm, value)?.owned())
}

#[api(also = "_PyDict_SetItem_KnownHash_LockHeld")]
fn _PyDict_SetItem_KnownHash(vm: &Vm, dict: Ref, key: Ref, value: Ref, hash: i64) -> Result<()> {
    dict.expect::<Dict>(vm)?.set_hashed(vm, &key, hash, value.owned())
}

#[api]
fn PyDict_SetItemString(vm: &Vm, dict: Ref, key: CText, value: Option<Ref>) -> Result<()> {
    let key = key.to_str(vm)?;
    PyDict_SetItem(vm, dict, Ref::to(key.interned().unwrap_or(&key)), value)
}

/// Returns whether the key was there.
#[api]
fn PyDict_SetDefaultRef(vm: &Vm, dict: Ref, key: Ref, default: Ref, result: Out<Option<Value>>) -> Result<bool> {
    result.set(None);
    let found = PyDict_GetItemWithError(vm, dict, key)?;
    if found.is_none() {
        PyDict_SetItem(vm, dict, key, Some(default))?;
    }
    result.set(Some(found.unwrap_or(default).owned()));
    Ok(found.is_some())
}

#[api]
fn PyDict_SetDefault(vm: &Vm, dict: Ref, key: Ref, default: Ref) -> Result<Ref> {
    PyDict_GetItemWithError(vm, dict, key)?
        .map_or_else(|| PyDict_SetItem(vm, dict, key, Some(default)).map(|()| default), Ok)
}

#[api]
fn PyDict_Pop(vm: &Vm, dict: Ref, key: Ref, result: Out<Option<Value>>) -> Result<bool> {
    result.give(dict.expect::<Dict>(vm).and_then(|dict| dict.remove(vm, &key.value())))
}

#[api]
fn PyDict_PopString(vm: &Vm, dict: Ref, key: CText, result: Out<Option<Value>>) -> Result<bool> {
    result.set(None);
    PyDict_Pop(vm, dict, Ref::to(&*key.to_str(vm)?), result)
}

#[api]
fn _PyDict_Pop(vm: &Vm, dict: Ref, key: Ref, default: Option<Ref>) -> Result<Value> {
    dict.expect::<Dict>(vm)?.remove(vm, &key.value())?.or(default.map(Ref::owned)).ok_or_else(|| vm.key_error(&key))
}

#[api]
fn PyDict_DelItem(vm: &Vm, dict: Ref, key: Ref) -> Result<()> {
    _PyDict_Pop(vm, dict, key, None).map(drop)
}

#[api]
fn PyDict_DelItemString(vm: &Vm, dict: Ref, key: CText) -> Result<()> {
    PyDict_DelItem(vm, dict, Ref::to(&*key.to_str(vm)?))
}

#[api]
fn PyDict_Clear(dict: Ref) {
    dict.get().map(Dict::clear);
}

#[api]
fn PyDict_Copy(vm: &Vm, dict: Option<Ref>) -> Result<Obj<Dict>> {
    Ok(present(vm, dict)?.expect::<Dict>(vm)?.copy(vm))
}

#[api]
fn PyDict_Next(dict: Ref, position: &mut usize, key: Out<Option<Ref>>, value: Out<Option<Ref>>) -> bool {
    let Some((dict, found)) = dict.get::<Dict>().and_then(|dict| Some((dict, dict.next_position(*position)?))) else {
        return false;
    };
    *position = found + 1;
    for (part, place) in [key, value].into_iter().enumerate().filter(|(_, place)| place.is_wanted()) {
        place.set(borrow_at(dict, found, part));
    }
    true
}

fn listed(vm: &Vm, dict: Ref, part: impl Fn((Value, Value)) -> Value) -> Result<Obj<List>> {
    Ok(List::new(vm, dict.expect::<Dict>(vm)?.iter().map(part).collect::<Vec<_>>()))
}

#[api]
fn PyDict_Keys(vm: &Vm, dict: Ref) -> Result<Obj<List>> {
    listed(vm, dict, |(key, _)| key)
}

#[api]
fn PyDict_Values(vm: &Vm, dict: Ref) -> Result<Obj<List>> {
    listed(vm, dict, |(_, value)| value)
}

#[api]
fn PyDict_Items(vm: &Vm, dict: Ref) -> Result<Obj<List>> {
    listed(vm, dict, |(key, value)| Tuple::new(vm, [key, value]).into())
}

type Merge = fn(&Vm, &Dict, &Value) -> Result<()>;

fn merge(vm: &Vm, dict: Ref, source: Ref, overrides: c_int, how: Merge) -> Result<()> {
    let dict = dict.expect::<Dict>(vm)?;
    if overrides != 0 {
        return how(vm, dict, &source);
    }
    let added = Dict::new(vm);
    how(vm, &added, &source)?;
    added.iter().try_for_each(|(key, value)| dict.set_default(vm, &key, &value).map(drop))
}

#[api]
fn PyDict_Merge(vm: &Vm, dict: Ref, mapping: Ref, overrides: c_int) -> Result<()> {
    merge(vm, dict, mapping, overrides, imugi_types::dict_merge)
}

#[api]
fn PyDict_MergeFromSeq2(vm: &Vm, dict: Ref, pairs: Ref, overrides: c_int) -> Result<()> {
    merge(vm, dict, pairs, overrides, imugi_types::dict_update)
}

#[api]
fn PyDict_Update(vm: &Vm, dict: Ref, mapping: Ref) -> Result<()> {
    PyDict_Merge(vm, dict, mapping, 1)
}
