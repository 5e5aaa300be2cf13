//! Making system calls, and raising their errors.

use std::io::{Error, ErrorKind};
use std::mem::MaybeUninit;

use imugi_core::{Result, Value, Vm};

/// Calls a C function that returns -1 on failure, giving `io::Result`. Pointers among the arguments must come
/// straight from live C strings, slices or locals of the size that the function expects.
#[macro_export]
macro_rules! attempt {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the arguments are plain numbers, or pointers as described above.
        match unsafe { libc::$function($($argument),*) } {
            -1 => Err(std::io::Error::last_os_error()),
            result => Ok(result),
        }
    };
}

/// Like `attempt!`, but retries after a signal, and raises `OSError` with the given file names.
#[macro_export]
macro_rules! system {
    ($vm:expr, $function:ident $arguments:tt $(, $file:expr)*) => {
        $crate::retry($vm, || $crate::attempt!($function $arguments))
            .and_then(|result| result.map_err(|error| $vm.os_error(&error, &[$($file),*])))
    };
}

/// Repeats a call while signals interrupt it and their handlers raise nothing. Other threads run meanwhile, so it must
/// touch no object.
#[inline]
pub fn retry<T>(vm: &Vm, mut call: impl FnMut() -> std::io::Result<T>) -> Result<std::io::Result<T>> {
    loop {
        match vm.unlocked(&mut call) {
            Err(error) if error.kind() == ErrorKind::Interrupted => vm.poll()?,
            result => return Ok(result),
        }
    }
}

/// `None` if the call would have blocked.
pub fn unless_blocked<T>(vm: &Vm, result: std::io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some).map_err(|error| vm.os_error(&error, &[])),
    }
}

pub fn raise_code(vm: &Vm, code: i32, files: &[&Value]) -> imugi_core::Raised {
    vm.os_error(&Error::from_raw_os_error(code), files)
}

/// For the C functions that return an error number, or zero.
pub fn check_code(vm: &Vm, code: i32) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(raise_code(vm, code, &[])) }
}

/// Appends at most `size` bytes to `out`, and returns how many.
pub fn read(vm: &Vm, fd: i32, out: &mut Vec<u8>, size: usize) -> Result<std::io::Result<usize>> {
    out.try_reserve(size).map_err(|_| vm.raise_class(&imugi_core::exc::MemoryError))?;
    let result = retry(vm, || attempt!(read(fd, out.spare_capacity_mut().as_mut_ptr().cast(), size)))?;
    // SAFETY: the system initialised this many of the reserved bytes.
    Ok(result.map(isize::cast_unsigned).inspect(|count| unsafe { out.set_len(out.len() + count) }))
}

pub fn write(vm: &Vm, fd: i32, bytes: &[u8]) -> Result<std::io::Result<usize>> {
    retry(vm, || attempt!(write(fd, bytes.as_ptr().cast(), bytes.len())).map(isize::cast_unsigned))
}

/// A C struct that holds only numbers and raw pointers.
///
/// # Safety
/// All zeros must be a valid value.
pub unsafe trait Plain: Sized {
    fn zeroed() -> Self {
        // SAFETY: the trait's contract.
        unsafe { MaybeUninit::zeroed().assume_init() }
    }
}

macro_rules! plain {
    ($($name:ident)*) => {$(
        // SAFETY: the struct holds only numbers and raw pointers.
        unsafe impl Plain for libc::$name {}
    )*};
}
plain!(
    stat statvfs winsize utsname tms rlimit rusage addrinfo siginfo_t sigset_t sigaction cpu_set_t timespec itimerspec
    termios passwd group flock msghdr posix_spawnattr_t posix_spawn_file_actions_t hostent
);

pub fn status(fd: i32) -> std::io::Result<libc::stat> {
    let mut status = libc::stat::zeroed();
    attempt!(fstat(fd, &raw mut status)).map(|_| status)
}

pub fn is_terminal(fd: i32) -> bool {
    attempt!(isatty(fd)).is_ok_and(|answer| answer == 1)
}

/// Linux frees the descriptor even if a signal interrupts the call, so it is never repeated.
pub fn close(vm: &Vm, fd: i32) -> Result<()> {
    vm.unlocked(|| attempt!(close(fd))).map(drop).map_err(|error| vm.os_error(&error, &[]))
}

/// Closes every descriptor from `first` to `last`. It may be called between `vfork` and `exec`.
pub fn close_range(first: i32, last: i32) {
    if first <= last && attempt!(syscall(libc::SYS_close_range, first, last, 0)).is_err() {
        let limit = attempt!(sysconf(libc::_SC_OPEN_MAX)).unwrap_or(256);
        (first..=last).take_while(|&fd| i64::from(fd) < limit).for_each(|fd| drop(attempt!(close(fd))));
    }
}

/// Issues the `ResourceWarning` for something that was not closed.
pub fn warn_of_leak(vm: &Vm, kind: &str, source: &Value) -> Result<()> {
    vm.warn_of_resource(&format!("unclosed {kind}{}", vm.repr(source)?), source)
}
