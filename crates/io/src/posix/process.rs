//! The process, its environment and the machine.

use std::ffi::CStr;
use std::os::unix::ffi::OsStrExt;

use imugi_core::{Bytes, Dict, Native, Obj, Result, Str, Value, Vm, function, functions};
use imugi_scalars::fs_decode;

use super::FsPath;
use super::records::Record;
use crate::system::Plain;

pub static FUNCTIONS: &[&Native] = functions![
    _create_environ,
    putenv,
    unsetenv,
    getpid,
    getppid,
    getpgrp,
    getuid,
    geteuid,
    getgid,
    getegid,
    getgroups,
    _exit,
    abort,
    kill,
    run_shell,
    waitpid,
    waitstatus_to_exitcode,
    WIFEXITED,
    WIFSIGNALED,
    WIFSTOPPED,
    WIFCONTINUED,
    WCOREDUMP,
    WEXITSTATUS,
    WTERMSIG,
    WSTOPSIG,
    strerror,
    urandom,
    cpu_count,
    sysconf,
    uname,
    times,
];

/// The environment, as a dict of bytes.
#[function]
pub fn _create_environ(vm: &Vm) -> Result<Obj<Dict>> {
    let environment = Dict::new(vm);
    for (name, value) in std::env::vars_os() {
        environment.set_default(
            vm,
            Bytes::new(vm, name.as_bytes()).as_value(),
            Bytes::new(vm, value.as_bytes()).as_value(),
        )?;
    }
    Ok(environment)
}

/// Sets an environment variable.
#[function]
fn putenv(vm: &Vm, name: &Value, value: &Value) -> Result<()> {
    let (name, value) = (FsPath::new(vm, name)?, FsPath::new(vm, value)?);
    if name.as_bytes().contains(&b'=') {
        return Err(vm.value_error("illegal environment variable name"));
    }
    system!(vm, setenv(name.as_ptr(), value.as_ptr(), 1)).map(drop)
}

/// Removes an environment variable.
#[function]
fn unsetenv(vm: &Vm, name: &Value) -> Result<()> {
    let name = FsPath::new(vm, name)?;
    system!(vm, unsetenv(name.as_ptr())).map(drop)
}

macro_rules! identifiers {
    ($($name:ident)*) => {$(
        #[function]
        fn $name() -> i64 {
            // SAFETY: the call takes nothing and cannot fail.
            unsafe { libc::$name() }.into()
        }
    )*};
}
identifiers!(getpid getppid getpgrp getuid geteuid getgid getegid);

macro_rules! status_parts {
    ($($name:ident)*) => {$(
        #[function(signature = "(status)")]
        #[allow(non_snake_case)]
        fn $name(status: i32) -> Value {
            libc::$name(status).into()
        }
    )*};
}
status_parts!(WIFEXITED WIFSIGNALED WIFSTOPPED WIFCONTINUED WCOREDUMP WEXITSTATUS WTERMSIG WSTOPSIG);

/// The ids of the process's other groups.
#[function]
fn getgroups(vm: &Vm) -> Result<Vec<Value>> {
    let mut groups = vec![0; system!(vm, getgroups(0, std::ptr::null_mut()))? as usize];
    let count = system!(vm, getgroups(groups.len() as i32, groups.as_mut_ptr()))?;
    Ok(groups.into_iter().take(count as usize).map(Value::from).collect())
}

/// Ends the process at once, without cleaning up.
#[function(signature = "(status)")]
fn _exit(status: i32) {
    // SAFETY: the call takes a number.
    unsafe { libc::_exit(status) }
}

/// Ends the process with SIGABRT.
#[function]
fn abort() {
    std::process::abort()
}

/// Sends a signal to a process.
#[function]
fn kill(vm: &Vm, pid: i32, signal: i32) -> Result<()> {
    system!(vm, kill(pid, signal))?;
    vm.poll()
}

/// Runs a command in a shell, and returns its wait status.
#[function(name = "system", signature = "(command)")]
fn run_shell(vm: &Vm, command: &Value) -> Result<i32> {
    let command = FsPath::new(vm, command)?;
    Ok(attempt!(system(command.as_ptr())).unwrap_or(-1))
}

/// Waits for a child process, and returns its id and status.
#[function]
fn waitpid(vm: &Vm, pid: i32, options: i32) -> Result<(i32, i32)> {
    let mut status = 0;
    Ok((system!(vm, waitpid(pid, &raw mut status, options))?, status))
}

/// The exit code in a wait status, or the negated number of the fatal signal.
#[function(signature = "(status)")]
fn waitstatus_to_exitcode(vm: &Vm, status: i32) -> Result<i32> {
    match status {
        _ if libc::WIFEXITED(status) => Ok(libc::WEXITSTATUS(status)),
        _ if libc::WIFSIGNALED(status) => Ok(-libc::WTERMSIG(status)),
        _ if libc::WIFSTOPPED(status) => {
            Err(vm.value_error(format!("process stopped by delivery of signal {}", libc::WSTOPSIG(status))))
        }
        _ => Err(vm.value_error(format!("unknown wait status: {status}"))),
    }
}

/// The message for an error number.
#[function]
fn strerror(vm: &Vm, code: i32) -> Obj<Str> {
    // SAFETY: `strerror` returns a C string, which is copied at once.
    fs_decode(vm, unsafe { CStr::from_ptr(libc::strerror(code)) }.to_bytes())
}

/// Random bytes that are fit for cryptography.
#[function]
fn urandom(vm: &Vm, size: isize) -> Result<Vec<u8>> {
    let size = usize::try_from(size).map_err(|_| vm.value_error("negative argument not allowed"))?;
    vm.check_memory(size, 2)?;
    let (mut bytes, mut filled) = (vec![0_u8; size], 0);
    while filled < size {
        filled += system!(vm, getrandom(bytes[filled..].as_mut_ptr().cast(), size - filled, 0))? as usize;
    }
    Ok(bytes)
}

/// The number of logical processors, or None if it is unknown.
#[function]
fn cpu_count() -> Option<i64> {
    attempt!(sysconf(libc::_SC_NPROCESSORS_ONLN)).ok()
}

/// A limit or setting of the system, by its name or number.
#[function]
fn sysconf(vm: &Vm, name: &Value) -> Result<i64> {
    let known = constants!(
        _SC_ARG_MAX _SC_CHILD_MAX _SC_CLK_TCK _SC_OPEN_MAX _SC_PAGESIZE _SC_PAGE_SIZE _SC_NPROCESSORS_CONF
        _SC_NPROCESSORS_ONLN _SC_PHYS_PAGES _SC_AVPHYS_PAGES _SC_IOV_MAX _SC_SEM_NSEMS_MAX
    );
    let number = match name.downcast::<Str>() {
        Some(name) => known.into_iter().find(|(known, _)| name.is(&known[1..])).map(|(_, number)| number as i32),
        None => i32::try_from(vm.to_clamped_index(name)?).ok(),
    };
    let number = number.ok_or_else(|| vm.value_error("unrecognized configuration name"))?;
    // SAFETY: this is the thread's own `errno`, which stays 0 if the -1 means that there is no limit.
    unsafe { *libc::__errno_location() = 0 };
    attempt!(sysconf(number))
        .or_else(|error| if error.raw_os_error() == Some(0) { Ok(-1) } else { Err(vm.os_error(&error, &[])) })
}

/// The names of the operating system and the machine.
#[function]
fn uname(vm: &Vm) -> Result<Value> {
    let mut names = libc::utsname::zeroed();
    system!(vm, uname(&raw mut names))?;
    let fields = [names.sysname, names.nodename, names.release, names.version, names.machine];
    let bytes =
        fields.map(|field| field.into_iter().map(|byte| byte as u8).take_while(|&byte| byte != 0).collect::<Vec<_>>());
    Record::Uname.of(vm, bytes.map(|field| fs_decode(vm, &field)))
}

/// The processor time of this process and its children, and the elapsed time, in seconds.
#[function]
fn times(vm: &Vm) -> Result<Value> {
    let mut used = libc::tms::zeroed();
    let (elapsed, rate) = (system!(vm, times(&raw mut used))?, system!(vm, sysconf(libc::_SC_CLK_TCK))?);
    let ticks = [used.tms_utime, used.tms_stime, used.tms_cutime, used.tms_cstime, elapsed];
    Record::Times.of(vm, ticks.map(|ticks| ticks as f64 / rate as f64))
}
