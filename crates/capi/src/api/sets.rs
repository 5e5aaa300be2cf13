//! `set` and `frozenset`.

use imugi_types::{FrozenSet, Set, SetTable};

use crate::prelude::*;

fn table<'a>(vm: &Vm, set: &'a Ref) -> Result<&'a SetTable> {
    SetTable::of(set).ok_or_else(|| vm.system_error("bad argument to internal function"))
}

#[api]
fn PySet_New(vm: &Vm, items: Option<Ref>) -> Result<Obj<Set>> {
    items.map_or_else(|| Ok(Set::new(vm)), |items| Set::from_iterable(vm, &items))
}

/// It is always a new object, since C may add to it.
#[api]
fn PyFrozenSet_New(vm: &Vm, items: Option<Ref>) -> Result<Value> {
    FrozenSet::from_iterable(vm, PySet_New(vm, items)?.as_value())
}

#[api]
fn PySet_Size(vm: &Vm, set: Ref) -> Result<usize> {
    table(vm, &set).map(SetTable::len)
}

#[api]
fn PySet_Contains(vm: &Vm, set: Ref, key: Ref) -> Result<bool> {
    table(vm, &set)?.contains(vm, &key.value())
}

#[api]
fn PySet_Add(vm: &Vm, set: Ref, key: Ref) -> Result<()> {
    table(vm, &set)?.add(vm, &key)
}

#[api]
fn PySet_Discard(vm: &Vm, set: Ref, key: Ref) -> Result<bool> {
    table(vm, &set)?.discard_hashed(vm, &key, SetTable::hash_key(vm, &key)?)
}

#[api]
fn PySet_Pop(vm: &Vm, set: Ref) -> Result<Value> {
    table(vm, &set)?.pop().ok_or_else(|| vm.error(&exc::KeyError, "pop from an empty set"))
}

#[api]
fn PySet_Clear(vm: &Vm, set: Ref) -> Result<()> {
    table(vm, &set).map(SetTable::clear)
}
