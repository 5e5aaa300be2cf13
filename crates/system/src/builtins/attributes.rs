//! Builtins that reach attributes and namespaces by name.

use imugi_core::{Dict, List, Native, Obj, Result, Value, Vm, function, functions, name};
use imugi_interpreter::attributes;

use crate::introspection::{scope_globals, scope_locals};

pub static ALL: &[&Native] = functions![delattr, dir, getattr, globals, hasattr, locals, setattr, vars];

/// Returns an object's attribute, or the default if there is none.
#[function]
fn getattr(vm: &Vm, object: &Value, name: &Value, default: Option<&Value>) -> Result<Value> {
    let name = vm.attribute_name(name)?;
    match default {
        Some(default) => Ok(attributes::get_optional(vm, object, name)?.unwrap_or_else(|| default.clone())),
        None => attributes::get(vm, object, name),
    }
}

/// Returns whether an object has an attribute.
#[function]
fn hasattr(vm: &Vm, obj: &Value, name: &Value) -> Result<bool> {
    Ok(attributes::get_optional(vm, obj, vm.attribute_name(name)?)?.is_some())
}

/// Sets an object's attribute.
#[function]
fn setattr(vm: &Vm, obj: &Value, name: &Value, value: &Value) -> Result<()> {
    attributes::set(vm, obj, vm.attribute_name(name)?, value)
}

/// Deletes an object's attribute.
#[function]
fn delattr(vm: &Vm, obj: &Value, name: &Value) -> Result<()> {
    vm.del_attr(obj, vm.attribute_name(name)?)
}

/// Returns the dict of the current scope's global variables.
#[function]
fn globals(vm: &Vm) -> Option<Obj<Dict>> {
    scope_globals(vm)
}

/// Returns a mapping of the current scope's local variables.
#[function]
fn locals(vm: &Vm) -> Result<Value> {
    scope_locals(vm)
}

/// Returns an object's __dict__, or locals().
#[function]
fn vars(vm: &Vm, object: Option<&Value>) -> Result<Value> {
    let Some(object) = object else { return locals(vm) };
    vm.get_optional_attr(object, name!("__dict__"))?
        .ok_or_else(|| vm.type_error("vars() argument must have __dict__ attribute"))
}

/// Returns the sorted names of an object's attributes, or of the local variables.
#[function]
fn dir(vm: &Vm, object: Option<&Value>) -> Result<Obj<List>> {
    let names = match object {
        Some(object) => vm
            .try_type_method(object, name!("__dir__"), &[])
            .unwrap_or_else(|| Err(vm.type_error("object does not provide __dir__")))?,
        None => vm.call_method(&locals(vm)?, name!("keys"), &[])?,
    };
    let names = vm.to_list(&names)?;
    imugi_types::sort_list(vm, &names, None, false)?;
    Ok(names)
}
