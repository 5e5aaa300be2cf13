//! Lets the calls that read files see those in a built program's executable.

use std::os::fd::IntoRawFd;

use imugi_bundle::Entry;
use imugi_core::{Result, Vm};
use system::FsPath;

/// Applies a call to the bundled file that a path names. `None` if the path is the system's to look up.
#[inline]
pub fn call<T>(vm: &Vm, path: &FsPath, call: impl FnOnce(Entry) -> std::io::Result<T>) -> Result<Option<T>> {
    let result = imugi_bundle::find(path.as_bytes()).map(|entry| entry.and_then(call));
    result.transpose().map_err(|error| vm.os_error(&error, &[&path.object]))
}

#[inline]
pub fn open(vm: &Vm, path: &FsPath, flags: i32) -> Result<Option<i32>> {
    call(vm, path, |entry| entry.open(flags).map(IntoRawFd::into_raw_fd))
}
