//! `_asyncio`: futures, tasks, and which of them are running.

/// Implements `Trace` for a class whose finaliser seldom has anything to do.
macro_rules! trace_fields {
    ($class:ident { $($field:ident)* } $(finalized if $condition:expr)?) => {
        impl imugi_core::Trace for $class {
            fn trace(&self, visitor: &mut imugi_core::Visitor<'_>) {
                $(self.$field.trace(visitor);)*
            }

            fn clear_references(&self) {
                $(self.$field.clear_references();)*
            }

            $(fn needs_finalizer(&self) -> bool {
                $condition(self)
            })?
        }
    };
}

mod future;
mod registry;
mod remote;
mod stepping;
mod task;
mod waiting;

use std::cell::OnceCell;

use imugi_core::{Args, Module, Obj, Object, Raised, Result, Tuple, Type, Value, Vm, functions, name};

pub static MODULES: &[(&str, imugi_support::Initializer)] =
    &[("_asyncio", initialize), ("_remote_debugging", remote::initialize)];

fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, registry::FUNCTIONS);
    module.add_functions(vm, functions![waiting::future_add_to_awaited_by, waiting::future_discard_from_awaited_by]);
    module.add_type(vm, future::Future::type_object());
    module.add_type(vm, task::Task::type_object());
    vm.interpreter.threads.fork_handlers.borrow_mut().push(registry::after_fork);
    Ok(())
}

/// What is used too often to look up each time. `asyncio` is still being imported when this module is.
#[derive(Default)]
struct Imports {
    cancelled_error: OnceCell<Value>,
    copy_context: OnceCell<Value>,
    context_keyword: OnceCell<Obj<Tuple>>,
}

fn imported(vm: &Vm, cell: &'static OnceCell<Value>, module: &str, name: &str) -> Result<&'static Value> {
    cell.get().map_or_else(|| vm.import_from(module, name).map(|value| cell.get_or_init(|| value)), Ok)
}

fn cancelled_error(vm: &Vm) -> Result<&'static Value> {
    imported(vm, &vm.state::<Imports>().cancelled_error, "asyncio.exceptions", "CancelledError")
}

fn is_cancellation(vm: &Vm, exception: &Value) -> Result<bool> {
    Ok(cancelled_error(vm)?.downcast::<Type>().is_some_and(|class| exception.class().is_subtype(class)))
}

fn copy_context(vm: &Vm) -> Result<Value> {
    vm.call(imported(vm, &vm.state::<Imports>().copy_context, "_contextvars", "copy_context")?, &[])
}

/// Calls a function of one of `asyncio`'s modules.
fn call_library(vm: &Vm, module: &str, function: &str, args: &[Value]) -> Result<Value> {
    vm.call(&vm.import_from(&format!("asyncio.{module}"), function)?, args)
}

#[cold]
fn invalid_state(vm: &Vm, message: &str) -> Raised {
    let error = call_library(vm, "exceptions", "InvalidStateError", &[imugi_support::text(vm, message)]);
    error.map_or(Raised, |error| vm.raise_value(&error))
}

/// Calls a method of the first of `values`, with the last as `context=`.
fn call_in_context(vm: &Vm, method: &imugi_core::Str, values: &[Value]) -> Result<()> {
    let keyword = vm.state::<Imports>().context_keyword.get_or_init(|| Tuple::new(vm, [name!("context").into()]));
    match vm.find_plain_method(&values[0], method) {
        Some(function) => vm.call_args(&function, Args::new(values, Some(keyword))),
        None => vm.call_args(&vm.get_attr(&values[0], method)?, Args::new(&values[1..], Some(keyword))),
    }
    .map(drop)
}
