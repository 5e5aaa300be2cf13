//! What programs see of code objects, frames and tracebacks.

mod code;
mod frame;
mod locals;

use imugi_core::{Dict, Obj, Object, Result, Vm};
use imugi_interpreter::{Code, FrameObject, Traceback};
pub use locals::snapshot_of_locals;

pub fn extend_types() {
    Code::declared_type().extend(code::CODE);
    FrameObject::declared_type().extend(frame::FRAME);
    Traceback::declared_type().extend(frame::TRACEBACK);
}

pub fn current_frame(vm: &Vm) -> Result<Obj<FrameObject>> {
    FrameObject::current(vm).ok_or_else(|| vm.system_error("frame does not exist"))
}

pub fn globals_of(frame: &FrameObject) -> Obj<Dict> {
    frame.function().globals.clone()
}
