//! `_remote_debugging`, which `python -m asyncio` imports even when it inspects no other process.

use imugi_core::{Args, Module, Object, Result, Type, Vm, class, methods};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_type(vm, Unwinder::type_object());
    let frame =
        imugi_types::StructSequence::define(vm, "_remote_debugging.FrameInfo", &["filename", "lineno", "funcname"], 3)?;
    module.add_type(vm, &frame);
    Ok(())
}

/// Would read the stacks of another process from CPython's structures in its memory.
#[class(name = "_remote_debugging.RemoteUnwinder", methods = [UNWINDER])]
struct Unwinder {}

#[methods(UNWINDER)]
impl Unwinder {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, _args: Args<'_>) -> Result<()> {
        Err(vm.not_implemented_error("Imugi cannot inspect another process"))
    }
}
