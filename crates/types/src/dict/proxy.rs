//! `mappingproxy`.

use imugi_core::*;

/// A read-only view of a mapping.
#[class(name = "mappingproxy", export = "PyDictProxy_Type", methods = [METHODS, COMPARISONS, crate::CLASS_GETITEM],
        mapping, gc)]
pub struct MappingProxy {
    mapping: Value,
}

impl MappingProxy {
    #[allow(clippy::new_ret_no_self)]
    pub fn new(vm: &Vm, mapping: Value) -> Value {
        vm.alloc(MappingProxy { head: Header::new(), mapping }).into()
    }

    /// Proxies may be nested to any depth.
    fn inner(&self, vm: &Vm) -> Result<&Value> {
        vm.check_stack("").map(|()| &self.mapping)
    }
}

fn unwrap(value: &Value) -> &Value {
    value.exact::<MappingProxy>().map_or(value, |proxy| &proxy.mapping)
}

fn compare(proxy: &MappingProxy, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
    vm.compare(op, &proxy.mapping, other)
}

comparisons!(COMPARISONS, MappingProxy, compare);

#[methods(METHODS)]
impl MappingProxy {
    #[method(signature = "(mapping)")]
    fn __new__(_class: &Type, vm: &Vm, mapping: Value) -> Result<Value> {
        if !mapping.class().has(Special::GetItem) || mapping.class().has_flag(type_flags::LIST | type_flags::TUPLE) {
            return Err(
                vm.type_error(format!("mappingproxy() argument must be a mapping, not {}", mapping.type_name()))
            );
        }
        Ok(MappingProxy::new(vm, mapping))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        Ok(format!("mappingproxy({})", vm.repr(&self.mapping)?))
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Result<Obj<Str>> {
        vm.str(&self.mapping)
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        vm.hash(self.inner(vm)?)
    }

    #[method]
    fn __len__(&self, vm: &Vm) -> Result<usize> {
        vm.len(self.inner(vm)?)
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Result<Value> {
        vm.get_iter(self.inner(vm)?)
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        vm.get_item(self.inner(vm)?, key)
    }

    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        vm.contains(self.inner(vm)?, key)
    }

    #[method]
    fn __or__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        vm.binary(BinaryOp::Or, self.inner(vm)?, unwrap(value))
    }

    #[method]
    fn __ror__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        vm.binary(BinaryOp::Or, unwrap(value), self.inner(vm)?)
    }

    #[method]
    fn __ior__(&self, vm: &Vm, _value: &Value) -> Result<Value> {
        Err(vm.type_error("'|=' is not supported by mappingproxy; use '|' instead"))
    }

    #[method]
    fn __reversed__(&self, vm: &Vm) -> Result<Value> {
        vm.call_method(&self.mapping, name!("__reversed__"), &[])
    }

    #[method(signature = "(key, default=None, /)")]
    fn get(&self, vm: &Vm, key: Value, default: Value) -> Result<Value> {
        vm.call_method(&self.mapping, name!("get"), &[key, default])
    }

    #[method]
    fn keys(&self, vm: &Vm) -> Result<Value> {
        vm.call_method(&self.mapping, name!("keys"), &[])
    }

    #[method]
    fn values(&self, vm: &Vm) -> Result<Value> {
        vm.call_method(&self.mapping, name!("values"), &[])
    }

    #[method]
    fn items(&self, vm: &Vm) -> Result<Value> {
        vm.call_method(&self.mapping, name!("items"), &[])
    }

    #[method]
    fn copy(&self, vm: &Vm) -> Result<Value> {
        vm.call_method(&self.mapping, name!("copy"), &[])
    }
}
