//! `typing.Generic`, whose behaviour is written in `typing`.

use imugi_core::types::TypeLayout;
use imugi_core::*;

use super::call_typing;
use super::variables::unpack_variadics;
use crate::support::text;

#[derive(Default)]
struct GenericClass(Field<Option<Obj<Type>>>);

/// It is made at run time because a builtin type would not inherit `object.__new__`.
pub fn generic_type(vm: &Vm) -> Result<Obj<Type>> {
    let known = &vm.state::<GenericClass>().0;
    if let Some(class) = known.get() {
        return Ok(class);
    }
    let (base, dict) = (BaseObject::type_object(), Dict::new(vm));
    dict.set_str(name!("__module__"), text(vm, "typing"));
    dict.set_str(name!("__doc__"), text(vm, "The base of generic classes."));
    for (name, native) in
        [(name!("__class_getitem__"), class_getitem::NATIVE), (name!("__init_subclass__"), init_subclass::NATIVE)]
    {
        let function = Field::new(BuiltinFunction::unbound(vm, native).into());
        dict.set_str(name, vm.alloc(ClassMethod { head: Header::new(), function }).into());
    }
    let layout = TypeLayout { base, members: &[], dict: false, weakrefs: false };
    let class =
        Type::new(vm, Type::type_object(), Str::new(vm, "Generic"), Tuple::new(vm, [base.into()]), dict, &layout)?;
    class.set_mro(vm, Tuple::new(vm, [class.to_value(), base.into()]));
    known.set(Some(class.clone()));
    Ok(class)
}

/// Parameterizes a generic class.
#[function(name = "__class_getitem__")]
fn class_getitem(vm: &Vm, args: Args<'_>) -> Result<Value> {
    vm.call_args(&vm.import_from("typing", "_generic_class_getitem")?, args)
}

/// Collects a subclass's type parameters.
#[function(name = "__init_subclass__")]
fn init_subclass(vm: &Vm, args: Args<'_>) -> Result<Value> {
    vm.call_args(&vm.import_from("typing", "_generic_init_subclass")?, args)
}

/// `[type_params]`: the implicit base of `class C[T]`.
pub fn subscript_generic(vm: &Vm, args: &[Value]) -> Result<Value> {
    let parameters = unpack_variadics(vm, vm.to_tuple(&args[0])?.items())?;
    call_typing(vm, "_GenericAlias", &[generic_type(vm)?.into(), parameters])
}
