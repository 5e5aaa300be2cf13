//! `TypeAliasType`, which the `type` statement makes.

use imugi_core::*;

use super::lazy::Lazy;
use super::variables::{has_default, unpack_variadics};
use super::{UNION_OPERATORS, generic_alias};

/// A name for a type.
#[class(name = "typing.TypeAliasType", methods = [METHODS, UNION_OPERATORS], keyed, gc)]
pub struct TypeAliasType {
    name: Value,
    type_params: Obj<Tuple>,
    value: Lazy,
    module: Value,
}

fn new_alias(vm: &Vm, name: Value, type_params: Option<&Tuple>, value: Lazy) -> Value {
    let module = vm.current_globals().and_then(|globals| globals.get_str(name!("__name__"))).unwrap_or_default();
    let type_params = type_params.unwrap_or(Tuple::empty()).to_obj();
    vm.alloc(TypeAliasType { head: Header::new(), name, type_params, value, module }).into()
}

/// `[(name, type_params or None, evaluate_value)]`.
pub fn type_alias(vm: &Vm, args: &[Value]) -> Result<Value> {
    let Some([name, type_params, function]) = args[0].downcast().map(Tuple::items) else {
        return Err(vm.system_error("a type alias needs a name, parameters and a value"));
    };
    Ok(new_alias(vm, name.clone(), type_params.downcast(), Lazy::deferred(function)))
}

#[methods(METHODS)]
impl TypeAliasType {
    #[method(signature = "(name, value, *, type_params=())")]
    fn __new__(_class: &Type, vm: &Vm, name: &Str, value: Value, type_params: &Value) -> Result<Value> {
        let type_params =
            type_params.downcast::<Tuple>().ok_or_else(|| vm.type_error("type_params must be a tuple"))?;
        let mut has_seen_default = false;
        for parameter in type_params.items() {
            match has_default(vm, parameter) {
                None => return Err(vm.type_error(format!("Expected a type param, got {}", vm.repr(parameter)?))),
                Some(false) if has_seen_default => {
                    let name = vm.repr(parameter)?;
                    return Err(
                        vm.type_error(format!("non-default type parameter '{name}' follows default type parameter"))
                    );
                }
                Some(is_defaulted) => has_seen_default = is_defaulted,
            }
        }
        Ok(new_alias(vm, name.into(), Some(type_params), Lazy::known(Some(value))))
    }

    #[method]
    #[method(name = "__reduce__")]
    #[getter(name = "__name__")]
    fn __repr__(&self) -> Value {
        self.name.clone()
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        if self.type_params.is_empty() {
            return Err(vm.type_error("Only generic type aliases are subscriptable"));
        }
        generic_alias(vm, &self.into(), key)
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Result<Value> {
        vm.get_iter(&tuple!(vm, vm.get_item(&vm.import_from("typing", "Unpack")?, &self.into())?))
    }

    #[getter]
    fn __value__(&self, vm: &Vm) -> Result<Option<Value>> {
        self.value.get(vm)
    }

    #[getter]
    fn evaluate_value(&self, vm: &Vm) -> Option<Value> {
        self.value.evaluator(vm)
    }

    #[getter]
    fn __type_params__(&self) -> Obj<Tuple> {
        self.type_params.clone()
    }

    #[getter]
    fn __parameters__(&self, vm: &Vm) -> Result<Value> {
        unpack_variadics(vm, self.type_params.items())
    }

    #[getter]
    fn __module__(&self) -> Value {
        self.module.clone()
    }
}
