//! Streams, files and the POSIX system calls: the modules `_io`, `posix` and `errno`.

#[macro_use]
mod system;

mod errno;
mod posix;
mod streams;

use imugi_core::{Module, Result, Vm};
use imugi_scalars::ModuleInitializer;
pub use posix::{FsPath, fspath};
pub use streams::standard_stream;

pub static MODULES: &[(&str, ModuleInitializer)] =
    &[("_io", streams::initialize), ("posix", posix::initialize), ("errno", errno::initialize)];

/// This crate declares all of its own types.
pub fn extend_types() {}

pub fn add_builtins(vm: &Vm, module: &Module) -> Result<()> {
    module.add(vm, "open", vm.get_attr(&streams::functions_module(vm), imugi_core::name!("open"))?)
}
