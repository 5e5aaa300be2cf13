//! The functions and data that C links against, as thin wrappers over the runtime's own operations.

pub mod attributes;
pub mod buffers;
mod building;
mod bytes;
pub mod calls;
mod codec_registry;
pub mod codecs;
mod context;
pub mod datetime;
pub mod dicts;
mod errors;
mod evaluation;
pub mod floats;
mod formatting;
mod frames;
mod imports;
pub mod integers;
mod lists;
pub mod memory;
pub mod modules;
mod numbers;
pub mod objects;
mod parsing;
mod process;
mod sequences;
mod sets;
mod signals;
pub mod statics;
mod strings;
mod structures;
mod system;
mod thread_keys;
pub mod threads;
mod unicode;
mod unicode_errors;

use crate::prelude::*;

fn call_builtin(vm: &Vm, name: &str, args: &[Value]) -> Result<Value> {
    let function = vm.builtins().get_str(Str::intern(name));
    vm.call(&function.ok_or_else(|| vm.runtime_error(format!("lost builtins.{name}")))?, args)
}

fn call_module(vm: &Vm, module: &str, function: &str, args: &[Value]) -> Result<Value> {
    vm.call(&vm.import_from(module, function)?, args)
}

/// Calls a method as the builtin type `T` defines it, whatever a subclass does.
fn call_own<T: Object>(vm: &Vm, name: &Str, args: &[Value]) -> Result<Value> {
    vm.call(&T::type_object().lookup(vm, name).unwrap_or_default(), args)
}

fn call_type<T: Object>(vm: &Vm, args: &[Value]) -> Result<Value> {
    vm.call(&T::type_object().into(), args)
}

fn or_none(object: Option<Ref>) -> Value {
    object.map_or_else(Value::none, Ref::value)
}

fn size(vm: &Vm, size: isize) -> Result<usize> {
    size.try_into().map_err(|_| vm.system_error("negative size passed to the C API"))
}

/// C passes on the null of a call that has failed.
fn present(vm: &Vm, object: Option<Ref>) -> Result<Ref> {
    object.ok_or_else(
        || if vm.exception.is_set() { Raised } else { vm.system_error("null argument to internal routine") },
    )
}

/// For the functions that report no error: drops what `action` raises, and keeps what was raised before.
fn quietly<T>(vm: &Vm, action: impl FnOnce() -> Result<T>) -> Option<T> {
    let raised = vm.take_exception();
    let result = action();
    vm.exception.set(raised);
    result.ok()
}
