//! The methods of bound methods and builtin functions.

use imugi_core::*;

use super::descriptors::{documentation, text_signature};
use crate::support::{address, builtin, hash_identity, is_callable, text};

fn mix(receiver: &Value, other: i64) -> i64 {
    match hash_identity(receiver) ^ other {
        -1 => -2,
        hash => hash,
    }
}

fn reduce_to_attribute(vm: &Vm, receiver: &Value, name: Value) -> Result<Value> {
    Ok(tuple!(vm, builtin(vm, "getattr")?, tuple!(vm, receiver.clone(), name)))
}

equality!(BOUND_METHOD_EQUALITY, BoundMethod, |vm, left, right| {
    vm.equal(&left.function, &right.function)? && left.receiver.is(&right.receiver)
});

#[methods(BOUND_METHOD)]
impl BoundMethod {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, function: Value, instance: Value) -> Result<Obj<BoundMethod>> {
        if !is_callable(&function) {
            return Err(vm.type_error("first argument must be callable"));
        } else if instance.is_none() {
            return Err(vm.type_error("instance must not be None"));
        }
        Ok(BoundMethod::new(vm, function, instance))
    }

    #[method]
    fn __getattribute__(&self, vm: &Vm, name: &Value) -> Result<Value> {
        let name = vm.attribute_name(name)?;
        vm.generic_get_attr(&self.into(), name)?.map_or_else(|| vm.get_attr(&self.function, name), Ok)
    }

    #[method(signature = "(instance, owner=None, /)")]
    fn __get__(&self, _instance: &Value, _owner: &Value) -> Value {
        self.into()
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        vm.check_stack("")?;
        Ok(mix(&self.receiver, vm.hash(&self.function)?))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let name = match vm.get_optional_attr(&self.function, name!("__qualname__"))? {
            None => vm.get_optional_attr(&self.function, name!("__name__"))?,
            name => name,
        };
        let name = name.as_ref().and_then(Value::downcast::<Str>).unwrap_or(name!("?"));
        Ok(format!("<bound method {name} of {}>", vm.repr(&self.receiver)?))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        reduce_to_attribute(vm, &self.receiver, vm.get_attr(&self.function, name!("__name__"))?)
    }

    #[getter]
    fn __func__(&self) -> Value {
        self.function.clone()
    }

    #[getter]
    fn __self__(&self) -> Value {
        self.receiver.clone()
    }

    #[getter]
    fn __doc__(&self, vm: &Vm) -> Result<Value> {
        vm.get_attr(&self.function, name!("__doc__"))
    }
}

fn is_plain_function(function: &BuiltinFunction) -> bool {
    function.native.role == native::Role::Function
}

equality!(BUILTIN_EQUALITY, BuiltinFunction, |_vm, left, right| {
    std::ptr::eq(left.native, right.native) && left.receiver.is(&right.receiver)
});

#[methods(BUILTIN)]
impl BuiltinFunction {
    #[method]
    fn __hash__(&self) -> i64 {
        mix(&self.receiver, std::ptr::from_ref(self.native) as i64 >> 4)
    }

    #[method]
    fn __repr__(&self) -> String {
        let (name, receiver) = (self.native.name(), &self.receiver);
        if is_plain_function(self) {
            return format!("<built-in function {name}>");
        }
        format!("<built-in method {name} of {} object at {}>", receiver.type_name(), address(receiver))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        let name = text(vm, self.native.name());
        if is_plain_function(self) { Ok(name) } else { reduce_to_attribute(vm, &self.receiver, name) }
    }

    #[getter]
    fn __name__(&self) -> &'static str {
        self.native.name()
    }

    #[getter]
    fn __qualname__(&self) -> String {
        let (owner, name) = (self.receiver.downcast::<Type>().unwrap_or(self.receiver.class()), self.native.name());
        if is_plain_function(self) { name.into() } else { format!("{}.{name}", owner.qualified_name()) }
    }

    #[getter]
    fn __module__(&self, vm: &Vm) -> Option<Value> {
        self.receiver.downcast::<Module>().filter(|_| is_plain_function(self))?.dict(vm).get_str(name!("__name__"))
    }

    #[getter]
    fn __self__(&self) -> Option<Value> {
        (self.native.role != native::Role::StaticMethod).then(|| self.receiver.clone())
    }

    #[getter]
    fn __doc__(&self) -> Option<String> {
        documentation(self.native)
    }

    #[getter]
    fn __text_signature__(&self) -> String {
        text_signature(self.native)
    }
}

equality!(WRAPPER_EQUALITY, MethodWrapper, |_vm, left, right| {
    left.descriptor.address() == right.descriptor.address() && left.receiver.is(&right.receiver)
});

#[methods(WRAPPER)]
impl MethodWrapper {
    #[method]
    fn __hash__(&self) -> i64 {
        mix(&self.receiver, hash_identity(self.descriptor.as_value()))
    }

    #[method]
    fn __repr__(&self) -> String {
        let (name, receiver) = (self.descriptor.native.name(), &self.receiver);
        format!("<method-wrapper '{name}' of {} object at {}>", receiver.type_name(), address(receiver))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        reduce_to_attribute(vm, &self.receiver, text(vm, self.descriptor.native.name()))
    }

    #[getter]
    fn __name__(&self) -> &'static str {
        self.descriptor.native.name()
    }

    #[getter]
    fn __qualname__(&self) -> String {
        format!("{}.{}", self.descriptor.owner.qualified_name(), self.descriptor.native.name())
    }

    #[getter]
    fn __objclass__(&self) -> Value {
        self.descriptor.owner.into()
    }

    #[getter]
    fn __self__(&self) -> Value {
        self.receiver.clone()
    }

    #[getter]
    fn __doc__(&self) -> Option<String> {
        documentation(self.descriptor.native)
    }

    #[getter]
    fn __text_signature__(&self) -> String {
        text_signature(self.descriptor.native)
    }
}
