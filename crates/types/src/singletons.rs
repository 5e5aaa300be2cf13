//! The methods of `None`, `NotImplemented` and `Ellipsis`.

use imugi_core::*;

pub fn extend_types() {
    extend!(NoneType: NONE);
    extend!(NotImplementedType: NOT_IMPLEMENTED);
    extend!(Ellipsis: ELLIPSIS);
}

fn construct(vm: &Vm, name: &str, args: Args<'_>, instance: Value) -> Result<Value> {
    if args.values().is_empty() { Ok(instance) } else { Err(vm.type_error(format!("{name} takes no arguments"))) }
}

#[methods(NONE)]
impl NoneType {
    #[method(signature = "()")]
    fn __new__(_class: &Type, vm: &Vm, args: Args<'_>) -> Result<Value> {
        construct(vm, "NoneType", args, Value::none())
    }

    #[method]
    fn __repr__(&self) -> Value {
        name!("None").into()
    }

    #[method]
    fn __bool__(&self) -> bool {
        false
    }

    #[method]
    fn __eq__(&self, value: &Value) -> Value {
        if value.is_none() { true.into() } else { Value::not_implemented() }
    }

    #[method]
    fn __hash__(&self) -> i64 {
        0xfca8_6420
    }
}

#[methods(NOT_IMPLEMENTED)]
impl NotImplementedType {
    #[method(signature = "()")]
    fn __new__(_class: &Type, vm: &Vm, args: Args<'_>) -> Result<Value> {
        construct(vm, "NotImplementedType", args, Value::not_implemented())
    }

    #[method]
    #[method(name = "__reduce__")]
    fn __repr__(&self) -> Value {
        name!("NotImplemented").into()
    }

    #[method]
    fn __bool__(&self, vm: &Vm) -> Result<bool> {
        Err(vm.type_error("NotImplemented should not be used in a boolean context"))
    }
}

#[methods(ELLIPSIS)]
impl Ellipsis {
    #[method(signature = "()")]
    fn __new__(_class: &Type, vm: &Vm, args: Args<'_>) -> Result<Value> {
        construct(vm, "EllipsisType", args, Value::ellipsis())
    }

    #[method]
    #[method(name = "__reduce__")]
    fn __repr__(&self) -> Value {
        name!("Ellipsis").into()
    }
}
