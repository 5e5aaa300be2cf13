//! `_remote_debugging`, which `python -m asyncio` imports. Reading another process's stacks is not supported.

use imugi_core::{Args, Module, Result, Vm, function, functions};

use crate::records::Record;

static FRAME_INFO: Record =
    Record { name: "_remote_debugging.FrameInfo", fields: &["filename", "lineno", "funcname"], visible: 3 };

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![remote_unwinder]);
    module.add(vm, "FrameInfo", FRAME_INFO.class(vm))
}

/// Raises NotImplementedError.
#[function(name = "RemoteUnwinder")]
fn remote_unwinder(vm: &Vm, _args: Args<'_>) -> Result<()> {
    Err(vm.not_implemented_error("Imugi cannot inspect another process"))
}
