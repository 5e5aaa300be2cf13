//! Blocking signals, and waiting for the blocked ones.

use std::io::ErrorKind;
use std::time::Instant;

use imugi_core::{IntoValue, Module, Result, Value, Vm, function, functions, name};
use imugi_platform::{Id, Plain, Record, attempt, duration, remaining, retry, signal_mask, system, timespec};

static INFO: Record = Record::new("signal.struct_siginfo", "si_signo,si_code,si_errno,si_pid,si_uid,si_status,si_band");

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module
        .add_functions(vm, functions![valid_signals, sigpending, pthread_sigmask, sigwait, sigwaitinfo, sigtimedwait]);
    INFO.add_to(vm, module)
}

/// The set of the signals that `fill` puts in an empty mask.
fn signal_set(vm: &Vm, fill: impl FnOnce(*mut libc::sigset_t) -> Result<i32>) -> Result<Value> {
    let mut mask = libc::sigset_t::zeroed();
    fill(&raw mut mask)?;
    vm.poll()?;
    let members = (1..super::LIMIT).filter(|&number| matches!(attempt!(sigismember(&raw const mask, number)), Ok(1)));
    let members = members.map(Value::from).collect::<Vec<_>>().into_result(vm)?;
    vm.call(&vm.builtins().get_str(name!("set")).unwrap_or_default(), &[members])
}

/// Returns the set of signal numbers.
#[function]
fn valid_signals(vm: &Vm) -> Result<Value> {
    signal_set(vm, |mask| system!(vm, sigfillset(mask)))
}

/// Returns the blocked signals that have arrived.
#[function]
fn sigpending(vm: &Vm) -> Result<Value> {
    signal_set(vm, |mask| system!(vm, sigpending(mask)))
}

/// Changes which signals this thread blocks, and returns those that it did.
#[function]
fn pthread_sigmask(vm: &Vm, how: i32, mask: &Value) -> Result<Value> {
    let signals = signal_mask(vm, mask)?;
    // On Linux this call affects the calling thread alone.
    signal_set(vm, |previous| system!(vm, sigprocmask(how, &raw const signals, previous)))
}

fn wait_until(vm: &Vm, signals: &Value, deadline: Option<Instant>) -> Result<Option<Value>> {
    let (mask, mut info) = (signal_mask(vm, signals)?, libc::siginfo_t::zeroed());
    let outcome = retry(vm, || {
        let left = deadline.map(remaining).map(timespec);
        attempt!(sigtimedwait(
            &raw const mask,
            &raw mut info,
            left.as_ref().map_or(std::ptr::null(), std::ptr::from_ref)
        ))
    });
    match outcome? {
        Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
        outcome => outcome.map_err(|error| vm.os_error(&error, &[]))?,
    };
    // SAFETY: the members of the union are plain numbers, all initialised.
    let (pid, uid, status) = unsafe { (info.si_pid(), info.si_uid(), info.si_status()) };
    // The band is in the place of the two ids.
    let band = i64::from(uid) << 32 | i64::from(pid.cast_unsigned());
    let numbers = [info.si_signo, info.si_code, info.si_errno, pid].map(Value::from);
    INFO.of(vm, numbers.into_iter().chain([Id(uid).into(), status.into(), band.into()])).map(Some)
}

/// Waits for one of some signals, and returns its number.
#[function]
fn sigwait(vm: &Vm, sigset: &Value) -> Result<Value> {
    vm.get_item(&sigwaitinfo(vm, sigset)?.unwrap_or_default(), &0.into())
}

/// Waits for one of some signals, and describes it.
#[function]
fn sigwaitinfo(vm: &Vm, sigset: &Value) -> Result<Option<Value>> {
    wait_until(vm, sigset, None)
}

/// Like sigwaitinfo, but returns None after a number of seconds.
#[function]
fn sigtimedwait(vm: &Vm, sigset: &Value, timeout: &Value) -> Result<Option<Value>> {
    let patience = duration(vm, timeout)?.ok_or_else(|| vm.value_error("timeout must be non-negative"))?;
    wait_until(vm, sigset, Some(Instant::now() + patience))
}
