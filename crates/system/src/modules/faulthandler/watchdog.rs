//! The thread that dumps every stack after a timeout.

use std::cell::RefCell;
use std::fmt::Write;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use imugi_core::{Result, Value, Vm, function};
use imugi_platform::{Plain, attempt, duration};

use super::dump::Output;

struct Watchdog {
    /// Dropping it stops the thread.
    leash: Sender<()>,
    thread: JoinHandle<()>,
    _file: Value,
}

#[derive(Default)]
struct Running(RefCell<Option<Watchdog>>);

pub fn after_fork(vm: &Vm) {
    std::mem::forget(vm.state::<Running>().0.take());
}

fn describe(timeout: Duration) -> String {
    let (seconds, micros) = (timeout.as_secs(), timeout.subsec_micros());
    let fraction = if micros == 0 { String::new() } else { format!(".{micros:06}") };
    format!("Timeout ({}:{:02}:{:02}{fraction})!\n", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// Dumps the stacks of all threads after a number of seconds, and then repeats or ends the process if asked to.
#[function(signature = "(timeout, repeat=False, file=None, exit=False)")]
pub fn dump_traceback_later(vm: &Vm, timeout: &Value, repeat: bool, file: Option<&Value>, exit: bool) -> Result<()> {
    let timeout = duration(vm, timeout)?.filter(|timeout| !timeout.is_zero());
    let timeout = timeout.ok_or_else(|| vm.value_error("timeout must be greater than 0"))?;
    let (fd, _file) = super::destination(vm, file)?;
    cancel_dump_traceback_later(vm);
    let ((leash, pulled), main, header) =
        (channel(), std::ptr::from_ref(vm.interpreter.threads.main()) as usize, describe(timeout));
    let thread = std::thread::Builder::new().spawn(move || {
        let mut all = libc::sigset_t::zeroed();
        _ = attempt!(sigfillset(&raw mut all));
        _ = attempt!(sigprocmask(libc::SIG_SETMASK, &raw const all, std::ptr::null_mut()));
        while pulled.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
            // SAFETY: the main thread's state is never freed.
            let written =
                Output(fd).write_str(&header).and_then(|()| Output(fd).stacks(unsafe { &*(main as *const Vm) }, true));
            if exit {
                // SAFETY: the call takes a number.
                unsafe { libc::_exit(1) };
            } else if written.is_err() || !repeat {
                break;
            }
        }
    });
    let thread = thread.map_err(|_| vm.runtime_error("unable to start watchdog thread"))?;
    vm.state::<Running>().0.replace(Some(Watchdog { leash, thread, _file }));
    Ok(())
}

/// Cancels dump_traceback_later.
#[function]
pub fn cancel_dump_traceback_later(vm: &Vm) {
    if let Some(Watchdog { leash, thread, _file }) = vm.state::<Running>().0.take() {
        drop(leash);
        _ = thread.join();
    }
}
