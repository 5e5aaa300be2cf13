//! `_posixshmem`: named shared memory.

use imugi_core::{Module, Result, Str, Vm, function, functions};
use system::c_string;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![shm_open, shm_unlink]);
    Ok(())
}

/// Opens a shared memory object, and returns its descriptor.
#[function(signature = "(path, flags, mode=0o777)")]
fn shm_open(vm: &Vm, path: &Str, flags: i32, mode: u32) -> Result<i32> {
    let name = c_string(vm, path.utf8(vm)?)?;
    system!(vm, shm_open(name.as_ptr(), flags, mode), &path.into())
}

/// Removes a shared memory object's name.
#[function]
fn shm_unlink(vm: &Vm, path: &Str) -> Result<()> {
    let name = c_string(vm, path.utf8(vm)?)?;
    system!(vm, shm_unlink(name.as_ptr()), &path.into()).map(drop)
}
