//! Descriptors that count events or the ticks of a timer.

use std::time::Duration;

use imugi_core::{Native, Result, Value, Vm, function, functions};
use system::{Descriptor, Plain, timespec};

pub static FUNCTIONS: &[&Native] = functions![
    eventfd,
    eventfd_read,
    eventfd_write,
    timerfd_create,
    timerfd_settime,
    timerfd_settime_ns,
    timerfd_gettime,
    timerfd_gettime_ns,
];

/// Makes a descriptor that holds a counter.
#[function(signature = "(initval, flags=524288)")]
fn eventfd(vm: &Vm, initval: u32, flags: i32) -> Result<i32> {
    system!(vm, eventfd(initval, flags))
}

/// Takes the value of an eventfd.
#[function(signature = "(fd)")]
fn eventfd_read(vm: &Vm, fd: Descriptor) -> Result<u64> {
    let mut value = 0;
    system!(vm, eventfd_read(fd.0, &raw mut value)).map(|_| value)
}

/// Adds to the value of an eventfd.
#[function(signature = "(fd, value)")]
fn eventfd_write(vm: &Vm, fd: Descriptor, value: u64) -> Result<()> {
    system!(vm, eventfd_write(fd.0, value)).map(drop)
}

/// Makes a descriptor for a timer.
#[function(signature = "(clockid, /, *, flags=0)")]
fn timerfd_create(vm: &Vm, clockid: i32, flags: i32) -> Result<i32> {
    system!(vm, timerfd_create(clockid, flags | libc::TFD_CLOEXEC))
}

fn nanoseconds_of(timer: libc::itimerspec) -> (i64, i64) {
    let convert = |time: libc::timespec| time.tv_sec.saturating_mul(1_000_000_000).saturating_add(time.tv_nsec);
    (convert(timer.it_value), convert(timer.it_interval))
}

fn seconds_of((initial, interval): (i64, i64)) -> (f64, f64) {
    (initial as f64 / 1e9, interval as f64 / 1e9)
}

/// Sets a timer, and returns its previous delay and interval, in seconds.
#[function(signature = "(fd, /, *, flags=0, initial=0.0, interval=0.0)")]
fn timerfd_settime(vm: &Vm, fd: Descriptor, flags: i32, initial: f64, interval: f64) -> Result<(f64, f64)> {
    let convert = |seconds: f64| system::to_nanoseconds(vm, &Value::from(seconds));
    timerfd_settime_ns(vm, fd, flags, convert(initial)?, convert(interval)?).map(seconds_of)
}

/// Sets a timer, and returns its previous delay and interval, in nanoseconds.
#[function(signature = "(fd, /, *, flags=0, initial=0, interval=0)")]
fn timerfd_settime_ns(vm: &Vm, fd: Descriptor, flags: i32, initial: i64, interval: i64) -> Result<(i64, i64)> {
    let convert = |nanoseconds: i64| {
        let nanoseconds = nanoseconds.try_into().map_err(|_| system::raise_code(vm, libc::EINVAL, &[]));
        nanoseconds.map(Duration::from_nanos).map(timespec)
    };
    let (new, mut old) =
        (libc::itimerspec { it_value: convert(initial)?, it_interval: convert(interval)? }, Plain::zeroed());
    system!(vm, timerfd_settime(fd.0, flags, &raw const new, &raw mut old)).map(|_| nanoseconds_of(old))
}

/// A timer's delay and interval, in seconds.
#[function]
fn timerfd_gettime(vm: &Vm, fd: Descriptor) -> Result<(f64, f64)> {
    timerfd_gettime_ns(vm, fd).map(seconds_of)
}

/// A timer's delay and interval, in nanoseconds.
#[function]
fn timerfd_gettime_ns(vm: &Vm, fd: Descriptor) -> Result<(i64, i64)> {
    let mut timer = Plain::zeroed();
    system!(vm, timerfd_gettime(fd.0, &raw mut timer)).map(|_| nanoseconds_of(timer))
}
