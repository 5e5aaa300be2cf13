//! `instancemethod`, by which pybind11 makes a method of a C function.

use imugi_core::{BoundMethod, class, methods};

use crate::prelude::*;

#[class(name = "instancemethod", export = "PyInstanceMethod_Type", methods = [METHODS], gc, method_descriptor)]
pub struct InstanceMethod {
    function: Value,
}

#[api]
fn PyInstanceMethod_New(vm: &Vm, function: Ref) -> Obj<InstanceMethod> {
    vm.alloc(InstanceMethod { head: Header::new(), function: function.owned() })
}

#[api]
fn PyInstanceMethod_Function(vm: &Vm, method: Ref) -> Result<Option<Ref>> {
    Ok(Ref::of(&method.expect::<InstanceMethod>(vm)?.function))
}

#[methods(METHODS)]
impl InstanceMethod {
    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        vm.call_args(&self.function, args)
    }

    #[method(signature = "(instance, owner=None, /)")]
    fn __get__(&self, vm: &Vm, instance: &Value, _owner: &Value) -> Value {
        let function = self.function.clone();
        if instance.is_none() { function } else { BoundMethod::new(vm, function, instance.clone()).into() }
    }

    #[method]
    fn __getattr__(&self, vm: &Vm, name: &Str) -> Result<Value> {
        vm.get_attr(&self.function, name)
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let name = vm.get_optional_attr(&self.function, name!("__name__"))?.unwrap_or(name!("?").into());
        Ok(format!("<instancemethod {} at {:#x}>", vm.str(&name)?, self.address()))
    }

    #[getter]
    fn __func__(&self) -> Value {
        self.function.clone()
    }

    #[getter]
    fn __doc__(&self, vm: &Vm) -> Result<Value> {
        vm.get_attr(&self.function, name!("__doc__"))
    }
}
