//! `time`: clocks and sleeping.

mod calendar;

use std::io::Error;

use imugi_core::{Module, Result, Value, Vm, function, functions};
use imugi_platform::{audit, check_code, system, to_nanoseconds};
use libc::{CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID, CLOCK_REALTIME, CLOCK_THREAD_CPUTIME_ID};

const BILLION: i64 = 1_000_000_000;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, CLOCK_FUNCTIONS);
    module.add_functions(vm, functions![clock_gettime, clock_gettime_ns, clock_getres, get_clock_info, sleep]);
    module.add_functions(vm, functions![clock_settime, clock_settime_ns, pthread_getcpuclockid]);
    for (name, clock) in [
        ("CLOCK_BOOTTIME", libc::CLOCK_BOOTTIME),
        ("CLOCK_MONOTONIC", CLOCK_MONOTONIC),
        ("CLOCK_MONOTONIC_RAW", libc::CLOCK_MONOTONIC_RAW),
        ("CLOCK_PROCESS_CPUTIME_ID", CLOCK_PROCESS_CPUTIME_ID),
        ("CLOCK_REALTIME", CLOCK_REALTIME),
        ("CLOCK_TAI", libc::CLOCK_TAI),
        ("CLOCK_THREAD_CPUTIME_ID", CLOCK_THREAD_CPUTIME_ID),
    ] {
        module.add(vm, name, clock)?;
    }
    calendar::initialize(vm, module)
}

macro_rules! clocks {
    ($($seconds:ident $nanoseconds:ident $clock:ident $doc:literal)*) => {
        $(
            #[doc = $doc]
            #[function]
            fn $seconds(vm: &Vm) -> Result<f64> {
                clock_gettime(vm, $clock)
            }

            #[doc = $doc]
            #[function]
            fn $nanoseconds(vm: &Vm) -> Result<i64> {
                clock_gettime_ns(vm, $clock)
            }
        )*
        static CLOCK_FUNCTIONS: &[&imugi_core::Native] = functions![$($seconds, $nanoseconds),*];
        const CLOCKS: &[(&str, i32, &str)] = &[$((stringify!($seconds), $clock, stringify!($clock))),*];
    };
}

clocks! {
    time time_ns CLOCK_REALTIME "Returns the time since the epoch."
    monotonic monotonic_ns CLOCK_MONOTONIC "Reads a clock that never goes back."
    perf_counter perf_counter_ns CLOCK_MONOTONIC "Reads the most precise clock, for measuring intervals."
    process_time process_time_ns CLOCK_PROCESS_CPUTIME_ID "Returns the processor time that this process has used."
    thread_time thread_time_ns CLOCK_THREAD_CPUTIME_ID "Returns the processor time that this thread has used."
}

fn query(vm: &Vm, function: unsafe extern "C" fn(i32, *mut libc::timespec) -> i32, clock: i32) -> Result<i64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the function only fills in the time.
    match unsafe { function(clock, &mut time) } {
        0 => Ok(time.tv_sec * BILLION + time.tv_nsec),
        _ => Err(vm.os_error(&Error::last_os_error(), &[])),
    }
}

/// Reads a clock, in nanoseconds.
#[function]
fn clock_gettime_ns(vm: &Vm, clk_id: i32) -> Result<i64> {
    query(vm, libc::clock_gettime, clk_id)
}

/// Reads a clock, in seconds.
#[function]
fn clock_gettime(vm: &Vm, clk_id: i32) -> Result<f64> {
    Ok(clock_gettime_ns(vm, clk_id)? as f64 / 1e9)
}

/// Returns a clock's resolution, in seconds.
#[function]
fn clock_getres(vm: &Vm, clk_id: i32) -> Result<f64> {
    Ok(query(vm, libc::clock_getres, clk_id)? as f64 * 1e-9)
}

/// Describes the clock behind one of this module's functions.
#[function]
fn get_clock_info(vm: &Vm, name: &str) -> Result<Value> {
    let &(_, clock, constant) =
        CLOCKS.iter().find(|clock| clock.0 == name).ok_or_else(|| vm.value_error("unknown clock"))?;
    let implementation = crate::text(vm, &format!("clock_gettime({constant})"));
    let (adjustable, resolution) = (clock == CLOCK_REALTIME, clock_getres(vm, clock)?);
    crate::namespace(
        vm,
        [
            ("implementation", implementation),
            ("monotonic", (!adjustable).into()),
            ("adjustable", adjustable.into()),
            ("resolution", resolution.into()),
        ],
    )
}

/// Sets a clock, in nanoseconds.
#[function]
fn clock_settime_ns(vm: &Vm, clk_id: i32, time: i64) -> Result<()> {
    let time = libc::timespec { tv_sec: time.div_euclid(BILLION), tv_nsec: time.rem_euclid(BILLION) };
    system!(vm, clock_settime(clk_id, &raw const time)).map(drop)
}

/// Sets a clock, in seconds.
#[function]
fn clock_settime(vm: &Vm, clk_id: i32, time: &Value) -> Result<()> {
    clock_settime_ns(vm, clk_id, to_nanoseconds(vm, time)?)
}

/// The clock that measures a running thread's processor time.
#[function]
fn pthread_getcpuclockid(vm: &Vm, thread_id: u64) -> Result<i32> {
    let (thread, mut clock) = (super::thread::running(vm, thread_id)?, 0);
    check_code(vm, system!(vm, pthread_getcpuclockid(thread, &raw mut clock))?).map(|()| clock)
}

/// Waits for some seconds.
#[function]
fn sleep(vm: &Vm, object: &Value) -> Result<()> {
    audit!(vm, "time.sleep", object)?;
    match to_nanoseconds(vm, object)? {
        ..0 => Err(vm.value_error("sleep length must be non-negative")),
        nanoseconds => vm.wait(0, std::time::Duration::from_nanos(nanoseconds as u64), || false),
    }
}
