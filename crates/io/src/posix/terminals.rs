//! Terminals and pseudo-terminals.

use std::ffi::c_char;
use std::ptr::{null, null_mut};

use imugi_core::{Native, Result, Value, Vm, function, functions};
use system::{Descriptor, check_code, from_c_string};

pub static FUNCTIONS: &[&Native] = functions![
    openpty,
    posix_openpt,
    grantpt,
    unlockpt,
    ptsname,
    ttyname,
    ctermid,
    login_tty,
    tcgetpgrp,
    tcsetpgrp,
    _inputhook,
    _is_inputhook_installed,
];

/// Makes a pseudo-terminal, and returns its master and slave ends.
#[function]
fn openpty(vm: &Vm) -> Result<(i32, i32)> {
    let mut ends = (0, 0);
    system!(vm, openpty(&raw mut ends.0, &raw mut ends.1, null_mut(), null(), null()))?;
    for fd in [ends.0, ends.1] {
        system!(vm, fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC))?;
    }
    Ok(ends)
}

/// Opens the master end of a new pseudo-terminal.
#[function]
fn posix_openpt(vm: &Vm, oflag: i32) -> Result<i32> {
    system!(vm, posix_openpt(oflag | libc::O_CLOEXEC))
}

/// Gives the user access to the slave end of a pseudo-terminal.
#[function]
fn grantpt(vm: &Vm, fd: Descriptor) -> Result<()> {
    system!(vm, grantpt(fd.0)).map(drop)
}

/// Lets the slave end of a pseudo-terminal be opened.
#[function]
fn unlockpt(vm: &Vm, fd: Descriptor) -> Result<()> {
    system!(vm, unlockpt(fd.0)).map(drop)
}

fn device_name(vm: &Vm, fd: i32, call: unsafe extern "C" fn(i32, *mut c_char, usize) -> i32) -> Result<Value> {
    let mut name = [0; libc::PATH_MAX as usize];
    // SAFETY: the buffer is passed with its size, and holds a C string after success.
    unsafe { check_code(vm, call(fd, name.as_mut_ptr(), name.len())).map(|()| from_c_string(vm, name.as_ptr())) }
}

/// The path of the slave end of a pseudo-terminal.
#[function]
fn ptsname(vm: &Vm, fd: Descriptor) -> Result<Value> {
    device_name(vm, fd.0, libc::ptsname_r)
}

/// The path of a terminal.
#[function]
fn ttyname(vm: &Vm, fd: i32) -> Result<Value> {
    device_name(vm, fd, libc::ttyname_r)
}

/// The path of the controlling terminal.
#[function]
fn ctermid(vm: &Vm) -> Value {
    // SAFETY: with no buffer, the result is a static C string.
    unsafe { from_c_string(vm, libc::ctermid(null_mut())) }
}

/// Starts a session with a terminal as its controlling one and its standard streams, and closes the descriptor.
#[function]
fn login_tty(vm: &Vm, fd: Descriptor) -> Result<()> {
    system!(vm, login_tty(fd.0)).map(drop)
}

/// A terminal's foreground process group.
#[function]
fn tcgetpgrp(vm: &Vm, fd: i32) -> Result<i32> {
    system!(vm, tcgetpgrp(fd))
}

/// Sets a terminal's foreground process group.
#[function]
fn tcsetpgrp(vm: &Vm, fd: i32, pgid: i32) -> Result<()> {
    system!(vm, tcsetpgrp(fd, pgid)).map(drop)
}

/// Runs the hook that a C extension has installed for while the REPL waits. There is none.
#[function]
fn _inputhook() -> i32 {
    0
}

/// Whether a C extension has installed a hook for while the REPL waits.
#[function]
fn _is_inputhook_installed() -> bool {
    false
}
