//! The methods of `dict`.

use imugi_core::*;

use super::iterators::{DictKeyIterator, ReverseKeyIterator};
use super::views::{DictItems, DictKeys, DictValues};
use super::{dict_merge, dict_update};

pub(super) fn are_equal(vm: &Vm, left: &Dict, right: &Dict) -> Result<bool> {
    if left.len() != right.len() {
        return Ok(false);
    }
    for position in (0..).take_while(|&position| position < left.end()) {
        let Some((key, value)) = left.key_at(position).zip(left.value_at(position)) else { continue };
        match right.get_hashed(vm, &key, left.hash_at(position).unwrap_or_default())? {
            Some(other) if vm.equal(&value, &other)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

equality!(EQUALITY, Dict, |vm, left, right| are_equal(vm, left, right)?);

fn copy(vm: &Vm, dict: &Dict) -> Result<Obj<Dict>> {
    if dict.class().slot(Special::Iter) == Dict::declared_type().slot(Special::Iter) {
        return vm.check_memory(dict.len(), 4 * size_of::<Value>()).map(|()| dict.copy(vm));
    }
    let copy = Dict::new(vm);
    dict_merge(vm, &copy, &dict.into()).map(|()| copy)
}

fn union(vm: &Vm, left: &Value, right: &Value) -> Result<Value> {
    let (Some(left), Some(_)) = (left.downcast::<Dict>(), right.downcast::<Dict>()) else {
        return Ok(Value::not_implemented());
    };
    let result = copy(vm, left)?;
    dict_update(vm, &result, right).map(|()| result.into())
}

#[methods(METHODS)]
impl Dict {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Dict>> {
        vm.alloc_as(class, Dict::default())
    }

    /// Add the items of a mapping or of an iterable of pairs, and then the keyword arguments.
    #[method(signature = "(other=<unrepresentable>, /, **kwargs)")]
    #[method(name = "__init__")]
    fn update(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        match args.positional() {
            [] => {}
            [other] => dict_update(vm, self, other)?,
            all => return Err(vm.type_error(format!("dict expected at most 1 argument, got {}", all.len()))),
        }
        args.keywords().try_for_each(|(name, value)| self.set(vm, &name.into(), value.clone()))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<TextBuilder> {
        let describe = || {
            let mut result = TextBuilder::from("{");
            for (index, (key, value)) in self.iter().enumerate() {
                result.push_str(if index == 0 { "" } else { ", " });
                crate::support::push_repr(vm, &mut result, &key)?;
                result.push_str(": ");
                crate::support::push_repr(vm, &mut result, &value)?;
            }
            result.push_str("}");
            Ok(result)
        };
        Ok(vm.guard_repr(self, describe)?.unwrap_or_else(|| "{...}".into()))
    }

    #[method]
    fn __len__(&self) -> usize {
        self.len()
    }

    #[method]
    fn __sizeof__(&self) -> usize {
        self.class().basic_size() + self.table_size()
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Obj<DictKeyIterator> {
        DictKeyIterator::new(vm, self)
    }

    #[method]
    fn __reversed__(&self, vm: &Vm) -> Obj<ReverseKeyIterator> {
        ReverseKeyIterator::new(vm, self)
    }

    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        self.contains(vm, key)
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        if let Some(value) = self.get(vm, key)? {
            return Ok(value);
        }
        let fallback = vm.try_type_method(&self.into(), name!("__missing__"), std::slice::from_ref(key));
        fallback.unwrap_or_else(|| Err(vm.key_error(key)))
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: Value) -> Result<()> {
        self.set(vm, key, value)
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, key: &Value) -> Result<()> {
        self.remove(vm, key)?.map(drop).ok_or_else(|| vm.key_error(key))
    }

    #[method]
    fn __or__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        union(vm, this, value)
    }

    #[method]
    fn __ror__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        union(vm, value, this)
    }

    #[method]
    fn __ior__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        dict_update(vm, self, value).map(|()| self.into())
    }

    /// Return the value for key if there is one, or else default.
    #[method(name = "get", signature = "(key, default=None, /)")]
    fn get_or(&self, vm: &Vm, key: &Value, default: &Value) -> Result<Value> {
        Ok(self.get(vm, key)?.unwrap_or_else(|| default.clone()))
    }

    /// Return the value for key, after setting it to default if there is none.
    #[method(signature = "(key, default=None, /)")]
    fn setdefault(&self, vm: &Vm, key: &Value, default: &Value) -> Result<Value> {
        self.set_default(vm, key, default)
    }

    /// Remove key and return its value. If it is missing, return default or raise KeyError.
    #[method]
    fn pop(&self, vm: &Vm, key: &Value, default: Option<&Value>) -> Result<Value> {
        let removed = if self.is_empty() { None } else { self.remove(vm, key)? };
        removed.or_else(|| default.cloned()).ok_or_else(|| vm.key_error(key))
    }

    /// Remove and return the newest (key, value) pair.
    #[method]
    fn popitem(&self, vm: &Vm) -> Result<(Value, Value)> {
        let item = self.previous_position(self.end()).and_then(|position| self.remove_at(position));
        item.ok_or_else(|| vm.error(&exc::KeyError, "popitem(): dictionary is empty"))
    }

    /// Return a set-like view of the keys.
    #[method(name = "keys")]
    fn key_view(&self, vm: &Vm) -> Obj<DictKeys> {
        DictKeys::new(vm, self)
    }

    /// Return a view of the values.
    #[method]
    fn values(&self, vm: &Vm) -> Obj<DictValues> {
        DictValues::new(vm, self)
    }

    /// Return a set-like view of the items.
    #[method]
    fn items(&self, vm: &Vm) -> Obj<DictItems> {
        DictItems::new(vm, self)
    }

    /// Remove all items.
    #[method(name = "clear")]
    fn remove_all(&self) {
        self.clear();
    }

    /// Return a shallow copy.
    #[method(name = "copy")]
    fn shallow_copy(&self, vm: &Vm) -> Result<Obj<Dict>> {
        copy(vm, self)
    }

    /// Create a dictionary that maps each item of the iterable to value.
    #[class_method(signature = "(iterable, value=None, /)")]
    fn fromkeys(class: &Value, vm: &Vm, iterable: &Value, value: &Value) -> Result<Value> {
        let result = vm.call(class, &[])?;
        let known =
            iterable.exact::<crate::Set>().map(|set| &**set).or(iterable.exact::<crate::FrozenSet>().map(|set| &**set));
        let add = |dict: &Dict, (key, hash)| dict.set_hashed(vm, &key, hash, value.clone());
        match (result.exact::<Dict>(), iterable.exact::<Dict>(), known) {
            (Some(dict), Some(source), _) => super::hashed_keys(source).try_for_each(|entry| add(dict, entry))?,
            (Some(dict), _, Some(source)) => source.entries().try_for_each(|entry| add(dict, entry))?,
            _ => vm.iterate(iterable)?.try_for_each(|key| vm.set_item(&result, &key?, value.clone()))?,
        }
        Ok(result)
    }
}
