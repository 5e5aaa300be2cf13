//! Streams, files and the POSIX system calls, sockets and child processes among them.

#[macro_use]
extern crate imugi_platform as system;

mod bundled;
mod errno;
mod posix;
mod resource;
pub mod select;
pub mod socket;
mod streams;
mod subprocess;

use imugi_core::{Module, Result, Vm};
use imugi_scalars::ModuleInitializer;
pub use posix::fork::{after_fork, before_fork};
pub use streams::standard_stream;
pub use system::{FsPath, fspath};

pub static MODULES: &[(&str, ModuleInitializer)] = &[
    ("_io", streams::initialize),
    ("posix", posix::initialize),
    ("errno", errno::initialize),
    ("resource", resource::initialize),
    ("select", select::initialize),
    ("_socket", socket::initialize),
    ("_posixsubprocess", subprocess::initialize),
];

/// This crate declares all of its own types.
pub fn extend_types() {}

pub fn add_builtins(vm: &Vm, module: &Module) -> Result<()> {
    module.add(vm, "open", vm.get_attr(&streams::functions_module(vm), imugi_core::name!("open"))?)
}
