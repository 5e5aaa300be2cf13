//! `collections.OrderedDict`. A dict has an order already, so this adds only ways to change and compare it.

use std::cell::Cell;

use imugi_core::*;

use super::methods::are_equal;
use super::views::{DictItems, DictKeys, DictValues};
use crate::iterators::SELF_ITERATOR;
use crate::support::{builtin, empty_tuple};
use crate::{INSTANCE_DICT, dict_update};

pub static ORDERED_DICT: Type = Type::builtin(&SPEC);
static SPEC: TypeSpec = TypeSpec {
    name: "collections.OrderedDict",
    doc: "A dict whose order can be changed, and counts when two are compared.",
    flags: TypeSpec::derived::<Dict>().flags | type_flags::MANAGED_DICT | type_flags::MANAGED_WEAKREFS,
    definitions: || vec![METHODS, INSTANCE_DICT],
    ..TypeSpec::derived::<Dict>()
};

/// An instance of a subclass has its items read and written through its own methods.
fn is_plain(dict: &Dict) -> bool {
    dict.class().is(&ORDERED_DICT)
}

fn check_unchanged(vm: &Vm, dict: &Dict, version: u32) -> Result<()> {
    if dict.has_version(version) { Ok(()) } else { Err(vm.runtime_error("OrderedDict mutated during iteration")) }
}

fn store(vm: &Vm, dict: &Dict, key: &Value, value: Value) -> Result<()> {
    if is_plain(dict) { dict.set(vm, key, value) } else { vm.set_item(&dict.into(), key, value) }
}

fn store_pairs(vm: &Vm, dict: &Dict, pairs: &Value) -> Result<()> {
    vm.iterate(pairs)?.try_for_each(|pair| match vm.to_tuple(&pair?)?.items() {
        [key, value] => store(vm, dict, key, value.clone()),
        [] => Err(vm.value_error("need more than 0 values to unpack")),
        [_] => Err(vm.value_error("need more than 1 value to unpack")),
        _ => Err(vm.value_error("too many values to unpack (expected 2)")),
    })
}

fn merge(vm: &Vm, dict: &Dict, other: &Value) -> Result<()> {
    if is_plain(dict) && other.downcast::<Dict>().is_some_and(|source| is_plain(source) || other.is_exactly::<Dict>()) {
        dict_update(vm, dict, other)
    } else if let Some(keys) = vm.get_optional_attr(other, name!("keys"))? {
        let copy = |key: Value| store(vm, dict, &key, vm.get_item(other, &key)?);
        vm.iterate(&vm.call(&keys, &[])?)?.try_for_each(|key| copy(key?))
    } else if let Some(items) = vm.get_optional_attr(other, name!("items"))? {
        store_pairs(vm, dict, &vm.call(&items, &[])?)
    } else {
        store_pairs(vm, dict, other)
    }
}

/// `left | right`, as an instance of `model`'s class.
fn union(vm: &Vm, model: &Dict, left: &Value, right: &Value) -> Result<Value> {
    if left.downcast::<Dict>().and(right.downcast::<Dict>()).is_none() {
        return Ok(Value::not_implemented());
    }
    let result = vm.call(&model.class().into(), std::slice::from_ref(left))?;
    match result.downcast::<Dict>() {
        Some(dict) => merge(vm, dict, right)?,
        None => _ = vm.call_method(&result, name!("update"), std::slice::from_ref(right))?,
    }
    Ok(result)
}

fn equals(vm: &Vm, left: &Dict, right: &Dict) -> Result<bool> {
    let are_alike = are_equal(vm, left, right)?;
    if !are_alike || !right.class().is_subtype(&ORDERED_DICT) {
        return Ok(are_alike);
    }
    let versions = [left, right].map(|dict| (dict, dict.version(vm)));
    for ((left, _), (right, _)) in left.iter().zip(right.iter()) {
        let is_same = vm.equal(&left, &right)?;
        versions.into_iter().try_for_each(|(dict, version)| check_unchanged(vm, dict, version))?;
        if !is_same {
            return Ok(false);
        }
    }
    Ok(left.len() == right.len())
}

#[methods(METHODS)]
impl Dict {
    /// Add the items of a mapping or of an iterable of pairs, and then the keyword arguments.
    #[method(signature = "(other=<unrepresentable>, /, **kwargs)")]
    #[method(name = "__init__", signature = "(other=<unrepresentable>, /, **kwargs)")]
    fn update(&self, vm: &Vm, other: Option<&Value>, kwargs: Keywords<'_>) -> Result<()> {
        other.map_or(Ok(()), |other| merge(vm, self, other))?;
        { kwargs }.try_for_each(|(name, value)| store(vm, self, &name.into(), value.clone()))
    }

    /// Create an ordered dictionary that maps each item of the iterable to value.
    #[class_method(signature = "(iterable, value=None)")]
    fn fromkeys(class: &Value, vm: &Vm, iterable: &Value, value: &Value) -> Result<Value> {
        let result = vm.call(class, &[])?;
        vm.iterate(iterable)?.try_for_each(|key| vm.set_item(&result, &key?, value.clone())).map(|()| result)
    }

    /// Move an existing key to the end, or to the beginning if last is false.
    #[method(signature = "(key, last=True)")]
    fn move_to_end(&self, vm: &Vm, key: &Value, last: bool) -> Result<()> {
        if self.move_key(vm, key, last)? { Ok(()) } else { Err(vm.key_error(key)) }
    }

    /// Remove and return the last (key, value) pair, or the first if last is false.
    #[method(signature = "(last=True)")]
    fn popitem(&self, vm: &Vm, last: bool) -> Result<(Value, Value)> {
        let position = if last { self.previous_position(self.end()) } else { self.first_position() };
        position
            .and_then(|position| self.remove_at(position))
            .ok_or_else(|| vm.error(&exc::KeyError, "dictionary is empty"))
    }

    /// Remove key and return its value. If it is missing, return default or raise KeyError.
    #[method(signature = "(key, default=<unrepresentable>)")]
    fn pop(&self, vm: &Vm, key: &Value, default: Option<Value>) -> Result<Value> {
        self.remove(vm, key)?.or(default).ok_or_else(|| vm.key_error(key))
    }

    /// Return the value for key, after setting it to default if there is none.
    #[method(signature = "(key, default=None)")]
    fn setdefault(&self, vm: &Vm, key: &Value, default: &Value) -> Result<Value> {
        if is_plain(self) {
            self.set_default(vm, key, default)
        } else if vm.contains(&self.into(), key)? {
            vm.get_item(&self.into(), key)
        } else {
            store(vm, self, key, default.clone()).map(|()| default.clone())
        }
    }

    /// Return a shallow copy.
    #[method(name = "copy")]
    fn duplicate(&self, vm: &Vm) -> Result<Value> {
        let (copy, version) = (vm.call(&self.class().into(), &[])?, self.version(vm));
        for (key, value) in self.iter() {
            vm.set_item(&copy, &key, if is_plain(self) { value } else { vm.get_item(&self.into(), &key)? })?;
            check_unchanged(vm, self, version)?;
        }
        Ok(copy)
    }

    #[method]
    fn __eq__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        value.downcast().map_or(Ok(Value::not_implemented()), |other| equals(vm, self, other).map(Value::from))
    }

    #[method]
    fn __ne__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        value.downcast().map_or(Ok(Value::not_implemented()), |other| Ok((!equals(vm, self, other)?).into()))
    }

    #[method]
    fn __or__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        union(vm, self, &self.into(), value)
    }

    #[method]
    fn __ror__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        union(vm, self, value, &self.into())
    }

    #[method]
    fn __ior__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        merge(vm, self, value).map(|()| self.into())
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let describe = || {
            let plain = Dict::new(vm);
            dict_update(vm, &plain, &self.into())?;
            let items = if plain.is_empty() { Str::empty().to_obj() } else { vm.repr(plain.as_value())? };
            Ok(format!("{}({items})", self.class().short_name()))
        };
        Ok(vm.guard_repr(self, describe)?.unwrap_or_else(|| "...".into()))
    }

    /// Return what pickle and copy need.
    #[method]
    fn __reduce__(this: &Value, vm: &Vm) -> Result<Value> {
        let state = vm.call_method(this, name!("__getstate__"), &[])?;
        let items = vm.get_iter(&vm.call_method(this, name!("items"), &[])?)?;
        Ok(tuple!(vm, this.class(), empty_tuple(), state, Value::none(), items))
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Obj<OrderedIterator> {
        OrderedIterator::new(vm, self, Part::Key, true)
    }

    #[method]
    fn __reversed__(&self, vm: &Vm) -> Obj<OrderedIterator> {
        OrderedIterator::new(vm, self, Part::Key, false)
    }

    /// Return a set-like view of the keys.
    #[method(name = "keys")]
    fn key_view(&self, vm: &Vm) -> Result<Obj<DictKeys>> {
        vm.alloc_as(KEYS_TYPE.ready(), DictKeys { head: Header::new(), dict: self.to_obj() })
    }

    /// Return a view of the values.
    #[method]
    fn values(&self, vm: &Vm) -> Result<Obj<DictValues>> {
        vm.alloc_as(VALUES_TYPE.ready(), DictValues { head: Header::new(), dict: self.to_obj() })
    }

    /// Return a set-like view of the items.
    #[method]
    fn items(&self, vm: &Vm) -> Result<Obj<DictItems>> {
        vm.alloc_as(ITEMS_TYPE.ready(), DictItems { head: Header::new(), dict: self.to_obj() })
    }
}

macro_rules! view {
    ($class:ident, $table:ident, $name:literal, $base:ident, $part:ident) => {
        static $class: Type = {
            static SPEC: TypeSpec = TypeSpec {
                name: $name,
                flags: type_flags::HAVE_GC,
                definitions: || vec![$table],
                ..TypeSpec::derived::<$base>()
            };
            Type::builtin(&SPEC)
        };

        #[methods($table)]
        impl $base {
            #[method]
            fn __iter__(&self, vm: &Vm) -> Obj<OrderedIterator> {
                OrderedIterator::new(vm, &self.dict, Part::$part, true)
            }

            #[method]
            fn __reversed__(&self, vm: &Vm) -> Obj<OrderedIterator> {
                OrderedIterator::new(vm, &self.dict, Part::$part, false)
            }
        }
    };
}

view!(KEYS_TYPE, KEYS, "odict_keys", DictKeys, Key);
view!(VALUES_TYPE, VALUES, "odict_values", DictValues, Value);
view!(ITEMS_TYPE, ITEMS, "odict_items", DictItems, Item);

#[derive(Clone, Copy)]
enum Part {
    Key,
    Value,
    Item,
}

/// Unlike a dict's iterator, this notices a change of order, and ends after the last key whatever happened to it.
#[class(name = "odict_iterator", methods = [ITERATOR, SELF_ITERATOR], gc)]
struct OrderedIterator {
    dict: Obj<Dict>,
    /// The position of the next entry, if there is one.
    position: Cell<Option<usize>>,
    version: u32,
    is_forward: bool,
    #[untraced]
    part: Part,
}

impl OrderedIterator {
    fn new(vm: &Vm, dict: &Dict, part: Part, is_forward: bool) -> Obj<OrderedIterator> {
        let position = Cell::new(if is_forward { dict.first_position() } else { dict.previous_position(dict.end()) });
        let (version, dict) = (dict.version(vm), dict.to_obj());
        vm.alloc(OrderedIterator { head: Header::new(), dict, position, version, is_forward, part })
    }
}

#[methods(ITERATOR)]
impl OrderedIterator {
    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let (dict, Some(position)) = (&self.dict, self.position.take()) else { return Ok(None) };
        check_unchanged(vm, dict, self.version)?;
        self.position.set(if self.is_forward {
            dict.next_position(position + 1)
        } else {
            dict.previous_position(position)
        });
        Ok(match self.part {
            Part::Key => dict.key_at(position),
            Part::Value => dict.value_at(position),
            Part::Item => dict.key_at(position).zip(dict.value_at(position)).map(|(key, value)| tuple!(vm, key, value)),
        })
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<(Value, (Obj<List>,))> {
        let position = self.position.get();
        let rest = vm.to_list(&self.into());
        self.position.set(position);
        Ok((builtin(vm, "iter")?, (rest?,)))
    }
}
