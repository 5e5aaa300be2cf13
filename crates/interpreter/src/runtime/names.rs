//! Globals, builtins, and the namespaces of modules and classes.

use imugi_core::{BuiltinFunction, CellObject, Dict, Raised, Result, Str, Value, Vm, exc, name};

use super::expect;
use crate::Function;

#[cold]
fn name_error(vm: &Vm, name: &Str, message: String) -> Raised {
    let raised = vm.error(&exc::NameError, message);
    vm.exception.get().inspect(|exception| exception.set_member("name", name.into()));
    raised
}

fn undefined(vm: &Vm, name: &Str) -> Raised {
    name_error(vm, name, format!("name '{name}' is not defined"))
}

pub(crate) fn unbound_free_variable(vm: &Vm, name: &Str) -> Raised {
    name_error(
        vm,
        name,
        format!("cannot access free variable '{name}' where it is not associated with a value in enclosing scope"),
    )
}

pub(super) fn find_in(vm: &Vm, mapping: &Value, name: &Str) -> Result<Option<Value>> {
    match mapping.exact::<Dict>() {
        Some(dict) => Ok(dict.get_str(name)),
        None => vm.suppress(&exc::KeyError, vm.get_item(mapping, &name.into())),
    }
}

pub fn load_global(vm: &Vm, function: &Function, name: &Str) -> Result<Value> {
    match find_in(vm, function.globals.as_value(), name)? {
        Some(value) => Ok(value),
        None => find_in(vm, &function.builtins, name)?.ok_or_else(|| undefined(vm, name)),
    }
}

/// The builtin that an optimised call compares its callee with. If it has been replaced, nothing will match.
pub(crate) fn original_builtin(name: &str) -> Value {
    let is_original =
        |value: &Value| value.exact::<BuiltinFunction>().is_some_and(|function| function.native.name() == name);
    Vm::current().builtins().get_str(Str::intern(name)).filter(is_original).unwrap_or_else(crate::run::exhausted)
}

pub fn globals_of(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    Ok(expect::<Function>(vm, &inputs[0])?.globals.clone().into())
}

/// Namespace, function, name.
pub fn load_name(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let name = expect(vm, &inputs[2])?;
    find_in(vm, &inputs[0], name)?.map_or_else(|| load_global(vm, expect(vm, &inputs[1])?, name), Ok)
}

/// Namespace, cell, name.
pub fn load_from_dict_or_cell(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let (cell, name) = (expect::<CellObject>(vm, &inputs[1])?, expect(vm, &inputs[2])?);
    find_in(vm, &inputs[0], name)?.or_else(|| cell.value.get()).ok_or_else(|| unbound_free_variable(vm, name))
}

/// Namespace, name.
pub fn delete_name(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let name = expect(vm, &inputs[1])?;
    vm.suppress(&exc::KeyError, vm.del_item(&inputs[0], &inputs[1]))?
        .map(|()| Value::none())
        .ok_or_else(|| undefined(vm, name))
}

pub fn delete_attribute(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    vm.del_attr(&inputs[0], expect(vm, &inputs[1])?).map(|()| Value::none())
}

pub fn setup_annotations(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    if find_in(vm, &inputs[0], name!("__annotations__"))?.is_none() {
        vm.set_item(&inputs[0], &name!("__annotations__").into(), Dict::new(vm).into())?;
    }
    Ok(Value::none())
}

pub fn load_build_class(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let builtins = &expect::<Function>(vm, &inputs[0])?.builtins;
    find_in(vm, builtins, name!("__build_class__"))?
        .ok_or_else(|| vm.error(&exc::NameError, "__build_class__ not found"))
}
