//! The timers that raise signals.

use std::ffi::c_int;
use std::io::Error;

use imugi_core::{Module, Result, Value, Vm, exc, function, functions};
use imugi_platform::{Base, ErrorClass, to_nanoseconds};

static ERROR: ErrorClass = ErrorClass { name: "signal.ItimerError", bases: &[Base::Builtin(&exc::OSError)] };

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![alarm, getitimer, setitimer]);
    ERROR.add_to(vm, module)
}

/// Arranges for SIGALRM to arrive, and returns the seconds that were left of the previous alarm.
#[function]
fn alarm(seconds: i32) -> u32 {
    // SAFETY: the call takes no pointers.
    unsafe { libc::alarm(seconds as u32) }
}

fn timer(delay: i64, interval: i64) -> libc::itimerval {
    let [it_value, it_interval] = [delay, interval].map(|nanoseconds| {
        let microseconds = nanoseconds.saturating_add(999).div_euclid(1000);
        libc::timeval { tv_sec: microseconds.div_euclid(1_000_000), tv_usec: microseconds.rem_euclid(1_000_000) }
    });
    libc::itimerval { it_value, it_interval }
}

fn read_timer(vm: &Vm, read: impl FnOnce(&mut libc::itimerval) -> c_int) -> Result<(f64, f64)> {
    let mut state = timer(0, 0);
    if read(&mut state) != 0 {
        return Err(ERROR.raise_errno(vm, &Error::last_os_error()));
    }
    Ok([state.it_value, state.it_interval].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).into())
}

/// Returns an interval timer's delay and interval.
#[function]
fn getitimer(vm: &Vm, which: i32) -> Result<(f64, f64)> {
    // SAFETY: the pointer is to a timer.
    read_timer(vm, |state| unsafe { libc::getitimer(which, state) })
}

/// Sets an interval timer, and returns its previous delay and interval.
#[function(signature = "(which, seconds, interval=0.0, /)")]
fn setitimer(vm: &Vm, which: i32, seconds: &Value, interval: &Value) -> Result<(f64, f64)> {
    let new = timer(to_nanoseconds(vm, seconds)?, to_nanoseconds(vm, interval)?);
    // SAFETY: both pointers are to timers.
    read_timer(vm, |previous| unsafe { libc::setitimer(which, &new, previous) })
}
