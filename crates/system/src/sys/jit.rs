//! `sys._jit`, which reports on the JIT.

use imugi_core::{Module, Obj, Vm, function, functions, name};
use imugi_interpreter::frame::Frame;
use imugi_interpreter::tier::Tier;

pub fn create(vm: &Vm) -> Obj<Module> {
    let module = Module::new(vm, name!("sys._jit"));
    module.add_functions(vm, functions![is_available, is_enabled, is_active]);
    module
}

/// Returns whether this executable has a JIT for this processor.
#[function]
fn is_available() -> bool {
    cfg!(target_arch = "x86_64")
}

/// Returns whether the JIT is turned on.
#[function]
fn is_enabled(vm: &Vm) -> bool {
    Tier::of(vm).is_some()
}

/// Returns whether the calling frame is running compiled code.
#[function]
fn is_active(vm: &Vm) -> bool {
    Frame::top(vm).is_some_and(Frame::is_compiled)
}
