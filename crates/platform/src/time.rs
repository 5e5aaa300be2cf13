//! Timeouts and other lengths of time.

use std::time::{Duration, Instant};

use imugi_core::{Result, Special, Value, Vm};

/// Converts a number of seconds, rounding away from zero so that a wait is never too short.
pub fn to_nanoseconds(vm: &Vm, seconds: &Value) -> Result<i64> {
    let nanoseconds = match seconds.as_float() {
        Some(seconds) if seconds.is_nan() => return Err(vm.value_error("Invalid value NaN (not a number)")),
        Some(seconds) => Some((seconds * 1e9).abs().ceil().copysign(seconds) as i128),
        None if seconds.class().has(Special::Index) => {
            (vm.to_clamped_index(seconds)? as i128).checked_mul(1_000_000_000)
        }
        None => {
            let kind = seconds.type_name();
            return Err(vm.type_error(format!("'{kind}' object cannot be interpreted as an integer or float")));
        }
    };
    let nanoseconds = nanoseconds.and_then(|nanoseconds| nanoseconds.try_into().ok());
    nanoseconds.ok_or_else(|| vm.overflow_error("timestamp out of range for platform time_t"))
}

/// The duration of a number of seconds, or `None` if that is negative.
pub fn duration(vm: &Vm, seconds: &Value) -> Result<Option<Duration>> {
    Ok(to_nanoseconds(vm, seconds)?.try_into().ok().map(Duration::from_nanos))
}

pub fn timespec(duration: Duration) -> libc::timespec {
    libc::timespec { tv_sec: duration.as_secs() as _, tv_nsec: duration.subsec_nanos().into() }
}

pub fn remaining(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}
