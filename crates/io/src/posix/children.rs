//! Waiting for child processes.

use imugi_core::{Native, Result, Value, Vm, function, functions};
use system::{Id, Plain};

use super::records::WAITID;
use crate::resource::present_usage;

pub static FUNCTIONS: &[&Native] = functions![
    wait,
    waitpid,
    wait3,
    wait4,
    waitid,
    pidfd_open,
    waitstatus_to_exitcode,
    WIFEXITED,
    WIFSIGNALED,
    WIFSTOPPED,
    WIFCONTINUED,
    WCOREDUMP,
    WEXITSTATUS,
    WTERMSIG,
    WSTOPSIG,
];

macro_rules! status_parts {
    ($($name:ident)*) => {$(
        /// Reads a part of a wait status.
        #[function(signature = "(status)")]
        #[allow(non_snake_case)]
        fn $name(status: i32) -> Value {
            libc::$name(status).into()
        }
    )*};
}
status_parts!(WIFEXITED WIFSIGNALED WIFSTOPPED WIFCONTINUED WCOREDUMP WEXITSTATUS WTERMSIG WSTOPSIG);

/// Waits for any child process, and returns its id and status.
#[function]
fn wait(vm: &Vm) -> Result<(i32, i32)> {
    waitpid(vm, -1, 0)
}

/// Waits for a child process, and returns its id and status.
#[function]
fn waitpid(vm: &Vm, pid: i32, options: i32) -> Result<(i32, i32)> {
    let mut status = 0;
    Ok((system!(vm, waitpid(pid, &raw mut status, options))?, status))
}

/// Like wait4, for any child process.
#[function(signature = "(options)")]
fn wait3(vm: &Vm, options: i32) -> Result<(i32, i32, Value)> {
    wait4(vm, -1, options)
}

/// Waits for a child process, and returns its id, its status and what it used.
#[function(signature = "(pid, options)")]
fn wait4(vm: &Vm, pid: i32, options: i32) -> Result<(i32, i32, Value)> {
    let (mut status, mut used) = (0, libc::rusage::zeroed());
    let pid = system!(vm, wait4(pid, &raw mut status, options, &raw mut used))?;
    Ok((pid, status, present_usage(vm, &used)?))
}

/// Waits for a child process to change its state. Returns None if none has and WNOHANG is given.
#[function]
fn waitid(vm: &Vm, idtype: u32, id: i32, options: i32) -> Result<Option<Value>> {
    let mut info = libc::siginfo_t::zeroed();
    system!(vm, waitid(idtype, id as u32, &raw mut info, options))?;
    // SAFETY: these fields are the ones that SIGCHLD has, and the rest is zeros.
    let (pid, uid, status) = unsafe { (info.si_pid(), info.si_uid(), info.si_status()) };
    let fields: [Value; _] = [pid.into(), Id(uid).into(), info.si_signo.into(), status.into(), info.si_code.into()];
    (pid != 0).then(|| WAITID.of(vm, fields)).transpose()
}

/// A descriptor that refers to a process.
#[function(signature = "(pid, flags=0)")]
fn pidfd_open(vm: &Vm, pid: i32, flags: u32) -> Result<i64> {
    system!(vm, syscall(libc::SYS_pidfd_open, pid, flags))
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
