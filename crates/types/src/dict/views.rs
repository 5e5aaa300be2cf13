//! The views of a dict.

use imugi_core::*;

use super::iterators::*;
use crate::support::any;
use crate::{MappingProxy, Set, SetTable};

macro_rules! view {
    ($class:ident, $table:ident, $name:literal $export:literal, $forward:ident, $backward:ident $(, $extra:ident)*) => {
        #[class(name = $name, export = $export, methods = [$table $(, $extra)*], gc)]
        pub struct $class {
            pub dict: Obj<Dict>,
        }

        impl $class {
            #[inline]
            pub fn new(vm: &Vm, dict: &Dict) -> Obj<$class> {
                vm.alloc($class { head: Header::new(), dict: dict.to_obj() })
            }
        }

        #[methods($table)]
        impl $class {
            #[method]
            fn __len__(&self) -> usize {
                self.dict.len()
            }

            #[method]
            fn __iter__(&self, vm: &Vm) -> Obj<$forward> {
                $forward::new(vm, &self.dict)
            }

            #[method]
            fn __reversed__(&self, vm: &Vm) -> Obj<$backward> {
                $backward::new(vm, &self.dict)
            }

            #[method]
            fn __repr__(&self, vm: &Vm) -> Result<String> {
                let describe = || Ok(format!("{}({})", self.class().short_name(), vm.repr(vm.to_list(&self.into())?.as_value())?));
                Ok(vm.guard_repr(self, describe)?.unwrap_or_else(|| "...".into()))
            }

            /// dictionary that this view refers to
            #[getter]
            fn mapping(&self, vm: &Vm) -> Value {
                MappingProxy::new(vm, self.dict.to_value())
            }
        }
    };
}

view!(DictKeys, KEYS, "dict_keys" "PyDictKeys_Type", DictKeyIterator, ReverseKeyIterator, HAS_KEY, SET_LIKE, COMPARISONS);
view!(DictValues, VALUES, "dict_values" "PyDictValues_Type", DictValueIterator, ReverseValueIterator);
view!(DictItems, ITEMS, "dict_items" "PyDictItems_Type", DictItemIterator, ReverseItemIterator, HAS_ITEM, SET_LIKE, COMPARISONS);

#[methods(HAS_KEY)]
impl DictKeys {
    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        self.dict.contains(vm, key)
    }
}

#[methods(HAS_ITEM)]
impl DictItems {
    #[method]
    fn __contains__(&self, vm: &Vm, item: &Value) -> Result<bool> {
        let Some([key, value]) = item.downcast().map(Tuple::items) else { return Ok(false) };
        self.dict.get(vm, key)?.map_or(Ok(false), |found| vm.equal(&found, value))
    }
}

fn is_view(value: &Value) -> bool {
    value.downcast::<DictKeys>().is_some() || value.downcast::<DictItems>().is_some()
}

fn is_set_like(value: &Value) -> bool {
    is_view(value) || SetTable::of(value).is_some()
}

fn compare(view: &BaseObject, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
    if !is_set_like(other) {
        return Ok(Value::not_implemented());
    }
    let view = &view.to_value();
    let (part, whole) = if matches!(op, CompareOp::Gt | CompareOp::Ge) { (other, view) } else { (view, other) };
    let test = if op == CompareOp::Ne { CompareOp::Eq } else { op };
    let holds = test.holds(Some(vm.len(view)?.cmp(&vm.len(other)?)))
        && !any(vm.iterate(part)?, |item| Ok(!vm.contains(whole, &item?)?))?;
    Ok((holds != (op == CompareOp::Ne)).into())
}

comparisons!(COMPARISONS, BaseObject, compare);

/// A set of `left`'s items, changed by one of its methods.
fn combine(vm: &Vm, left: &Value, method: &Str, right: &Value) -> Result<Obj<Set>> {
    let keys = left.exact::<DictKeys>().map(|view| view.dict.as_value()).filter(|dict| dict.exact::<Dict>().is_some());
    let result = Set::from_iterable(vm, keys.unwrap_or(left))?;
    vm.call_method(result.as_value(), method, std::slice::from_ref(right)).map(|_| result)
}

/// Adds the items of `source` whose presence in `other` is `wanted`.
fn select(vm: &Vm, result: &Set, source: &Value, other: &Value, wanted: bool) -> Result<()> {
    for item in vm.iterate(source)? {
        let item = item?;
        if vm.contains(other, &item)? == wanted {
            result.add(vm, &item)?;
        }
    }
    Ok(())
}

#[methods(SET_LIKE)]
impl BaseObject {
    #[method]
    #[method(name = "__rand__")]
    fn __and__(this: &Value, vm: &Vm, value: &Value) -> Result<Obj<Set>> {
        let is_larger = (is_view(value) || value.exact::<Set>().is_some()) && vm.len(value)? > vm.len(this)?;
        let ((source, other), result) = (if is_larger { (this, value) } else { (value, this) }, Set::new(vm));
        select(vm, &result, source, other, true).map(|()| result)
    }

    #[method]
    fn __or__(this: &Value, vm: &Vm, value: &Value) -> Result<Obj<Set>> {
        combine(vm, this, name!("update"), value)
    }

    #[method]
    fn __ror__(this: &Value, vm: &Vm, value: &Value) -> Result<Obj<Set>> {
        combine(vm, value, name!("update"), this)
    }

    #[method]
    fn __sub__(this: &Value, vm: &Vm, value: &Value) -> Result<Obj<Set>> {
        combine(vm, this, name!("difference_update"), value)
    }

    #[method]
    fn __rsub__(this: &Value, vm: &Vm, value: &Value) -> Result<Obj<Set>> {
        combine(vm, value, name!("difference_update"), this)
    }

    #[method]
    fn __xor__(this: &Value, vm: &Vm, value: &Value) -> Result<Obj<Set>> {
        if this.exact::<DictItems>().and(value.exact::<DictItems>()).is_none() {
            return combine(vm, this, name!("symmetric_difference_update"), value);
        }
        // The items that both have need not be hashable.
        let result = Set::new(vm);
        select(vm, &result, value, this, false)?;
        select(vm, &result, this, value, false).map(|()| result)
    }

    #[method]
    fn __rxor__(this: &Value, vm: &Vm, value: &Value) -> Result<Obj<Set>> {
        combine(vm, value, name!("symmetric_difference_update"), this)
    }

    /// Return True if the view and the iterable have no item in common.
    #[method]
    fn isdisjoint(this: &Value, vm: &Vm, other: &Value) -> Result<bool> {
        let is_larger = is_set_like(other) && vm.len(other)? > vm.len(this)?;
        let (source, other) = if is_larger { (this, other) } else { (other, this) };
        Ok(!any(vm.iterate(source)?, |item| vm.contains(other, &item?))?)
    }
}
