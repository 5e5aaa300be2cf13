//! Filling a dict from mappings and from sequences of pairs.

use imugi_core::{Dict, Object, Result, Special, Value, Vm, exc, name};

use crate::support::VmExtras;

/// The keys and their hashes, by position: the dict may change meanwhile.
pub fn hashed_keys(dict: &Dict) -> impl Iterator<Item = (Value, i64)> {
    let positions = (0..).take_while(|&position| position < dict.end());
    positions.filter_map(|position| Some((dict.key_at(position)?, dict.hash_at(position)?)))
}

/// Adds the items of a mapping. Anything without `keys` raises `AttributeError`.
pub fn dict_merge(vm: &Vm, dict: &Dict, mapping: &Value) -> Result<()> {
    let Some(other) = mapping.downcast::<Dict>().filter(|_| iterates_as_dict(mapping)) else {
        return mapping_keys(vm, mapping)?.iter().try_for_each(|key| dict.set(vm, key, vm.get_item(mapping, key)?));
    };
    if other.address() == dict.address() || dict.copy_from(other) {
        return Ok(());
    }
    dict.reserve(other.len().saturating_sub(dict.len()));
    let end = other.end();
    for position in 0..end {
        if let (Some(key), Some(hash)) = (other.key_at(position), other.hash_at(position)) {
            dict.set_hashed(vm, &key, hash, other.value_at(position).unwrap_or_default())?;
        }
        if other.end() != end {
            return Err(vm.runtime_error("dict mutated during update"));
        }
    }
    Ok(())
}

/// `dict.update(other)`.
pub fn dict_update(vm: &Vm, dict: &Dict, other: &Value) -> Result<()> {
    if other.exact::<Dict>().is_some() || vm.get_optional_attr(other, name!("keys"))?.is_some() {
        return dict_merge(vm, dict, other);
    }
    for (index, pair) in vm.iterate(other)?.enumerate() {
        let pair = pair?;
        let pair =
            if vm.is_iterable(&pair) { vm.to_tuple(&pair) } else { Err(vm.type_error("object is not iterable")) };
        let pair = pair.map_err(|raised| match vm.exception_matches(&exc::TypeError) {
            true => {
                vm.add_note(|| Ok(format!("Cannot convert dictionary update sequence element #{index} to a sequence")))
            }
            false => raised,
        })?;
        let [key, value] = pair.items() else {
            let length = pair.len();
            let message = format!("dictionary update sequence element #{index} has length {length}; 2 is required");
            return Err(vm.value_error(message));
        };
        dict.set(vm, key, value.clone())?;
    }
    Ok(())
}

/// Whether a mapping's entries can be read straight from its table.
pub fn iterates_as_dict(mapping: &Value) -> bool {
    mapping.class().slot(Special::Iter) == Dict::declared_type().slot(Special::Iter)
}

/// `list(mapping.keys())`.
pub fn mapping_keys(vm: &Vm, mapping: &Value) -> Result<Vec<Value>> {
    let keys = vm.call_method(mapping, name!("keys"), &[])?;
    if !vm.is_iterable(&keys) {
        let (owner, found) = (mapping.type_name(), keys.type_name());
        return Err(vm.type_error(format!("{owner}.keys() returned a non-iterable (type {found})")));
    }
    Ok(vm.to_list(&keys)?.to_vec())
}
