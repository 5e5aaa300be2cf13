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
    if flags & libc::O_CREAT != 0 {
        refuse_creation(vm, path, libc::EROFS)?;
    }
    call(vm, path, |entry| entry.open(flags).map(IntoRawFd::into_raw_fd))
}

/// Fails for any path within the bundle, with `if_present` if there is such a file. The system would say that the
/// folders above it are missing, and a program with the right to would then make them.
#[inline]
pub fn refuse_creation(vm: &Vm, path: &FsPath, if_present: i32) -> Result<()> {
    let code = imugi_bundle::find(path.as_bytes()).map(|entry| entry.map_or(libc::EROFS, |_| if_present));
    code.map_or(Ok(()), |code| Err(system::raise_code(vm, code, &[&path.object])))
}
