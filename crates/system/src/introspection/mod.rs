//! What programs see of code objects, frames and tracebacks.

mod code;
mod frame;
mod locals;

use imugi_core::{Dict, Module, Obj, Object, Result, Value, Vm, name};
use imugi_interpreter::{Code, FrameObject, Traceback};
pub use locals::snapshot_of_locals;

pub fn extend_types() {
    Code::declared_type().extend(code::CODE);
    FrameObject::declared_type().extend(frame::FRAME);
    Traceback::declared_type().extend(frame::TRACEBACK);
}

/// A builtin that another interpreter calls has no frame, and sees `__main__`.
pub fn scope_globals(vm: &Vm) -> Option<Obj<Dict>> {
    let main = || Some(vm.modules().get_str(name!("__main__"))?.downcast::<Module>()?.dict(vm));
    vm.current_globals().or_else(main)
}

pub fn scope_locals(vm: &Vm) -> Result<Value> {
    match FrameObject::current(vm) {
        Some(frame) => snapshot_of_locals(vm, &frame),
        None => scope_globals(vm).map(Value::from).ok_or_else(|| vm.system_error("frame does not exist")),
    }
}

pub fn globals_of(frame: &FrameObject) -> Obj<Dict> {
    frame.function().globals.clone()
}
