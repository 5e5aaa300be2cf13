//! `atexit`: functions to call at shutdown.

use std::cell::RefCell;

use imugi_core::{Dict, Keywords, Module, Obj, Result, Special, Value, Vm, function, functions};

#[derive(Clone)]
struct Callback {
    function: Value,
    args: Vec<Value>,
    keywords: Obj<Dict>,
}

fn callbacks(vm: &Vm) -> &RefCell<Vec<Callback>> {
    vm.state()
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![register, unregister, _clear, _ncallbacks, run_callbacks]);
    Ok(())
}

/// Registers a function to be called at exit with these arguments, and returns it.
#[function]
fn register(vm: &Vm, args: &[Value], kwargs: Keywords<'_>) -> Result<Value> {
    let [function, args @ ..] = args else {
        return Err(vm.type_error("register() takes at least 1 argument (0 given)"));
    };
    if !function.class().has(Special::Call) {
        return Err(vm.type_error("the first argument must be callable"));
    }
    let callback = Callback { function: function.clone(), args: args.to_vec(), keywords: kwargs.to_dict(vm) };
    callbacks(vm).borrow_mut().push(callback);
    Ok(function.clone())
}

/// Cancels every registration of a function.
#[function]
fn unregister(vm: &Vm, func: &Value) -> Result<()> {
    let registered = callbacks(vm).borrow().clone();
    for callback in registered {
        if vm.equal(&callback.function, func)? {
            callbacks(vm).borrow_mut().retain(|other| !other.function.is(&callback.function));
        }
    }
    Ok(())
}

#[function]
fn _clear(vm: &Vm) {
    callbacks(vm).take();
}

#[function]
fn _ncallbacks(vm: &Vm) -> usize {
    callbacks(vm).borrow().len()
}

#[function(name = "_run_exitfuncs")]
pub fn run_callbacks(vm: &Vm) {
    let registered = callbacks(vm).borrow().clone();
    for Callback { function, args, keywords } in registered.into_iter().rev() {
        if vm.call_with_dict(&function, &args, Some(&keywords)).is_err() {
            vm.report_unraisable_in("Exception ignored in atexit callback", &function);
        }
    }
    _clear(vm);
}
