//! The functions of `sys` that debuggers and profilers install themselves with.

use imugi_core::{Native, Result, Tuple, Value, Vm, function, functions};
use imugi_interpreter::monitor;

pub static ALL: &[&Native] =
    functions![gettrace, settrace, _settraceallthreads, getprofile, setprofile, _setprofileallthreads, call_tracing];

fn install(vm: &Vm, event: &str, set: fn(&Vm, &Vm, Option<Value>), threads: &[&Vm], function: &Value) -> Result<()> {
    vm.audit(event, || [])?;
    threads.iter().for_each(|thread| set(vm, thread, Some(function.clone()).filter(|function| !function.is_none())));
    Ok(())
}

/// Returns this thread's trace function.
#[function]
fn gettrace(vm: &Vm) -> Option<Value> {
    vm.trace_function.get()
}

/// Sets the function that is called as this thread enters each Python function.
#[function]
fn settrace(vm: &Vm, function: &Value) -> Result<()> {
    install(vm, "sys.settrace", monitor::set_trace, &[vm], function)
}

/// Sets the trace function of every running thread.
#[function]
fn _settraceallthreads(vm: &Vm, function: &Value) -> Result<()> {
    install(vm, "sys.settrace", monitor::set_trace, &vm.interpreter.threads.all(), function)
}

/// Returns this thread's profile function.
#[function]
fn getprofile(vm: &Vm) -> Option<Value> {
    vm.profile_function.get()
}

/// Sets the function that is told of this thread's calls and returns.
#[function]
fn setprofile(vm: &Vm, function: &Value) -> Result<()> {
    install(vm, "sys.setprofile", monitor::set_profile, &[vm], function)
}

/// Sets the profile function of every running thread.
#[function]
fn _setprofileallthreads(vm: &Vm, function: &Value) -> Result<()> {
    install(vm, "sys.setprofile", monitor::set_profile, &vm.interpreter.threads.all(), function)
}

/// Returns func(*args), with tracing on even if this is called from a trace function.
#[function]
fn call_tracing(vm: &Vm, func: &Value, args: &Tuple) -> Result<Value> {
    let outer = vm.callback_event.take();
    let result = vm.call(func, args.items());
    vm.callback_event.set(outer);
    result
}
