//! Timestamps, and the system's time zone.

use std::ffi::CStr;
use std::time::{SystemTime, UNIX_EPOCH};

use imugi_core::*;

use crate::civil::{Clock, Day, EPOCH, SECOND, SECONDS_PER_DAY, since_epoch};

/// Seconds and microseconds since 1970.
pub fn now() -> (i64, i32) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    (now.as_secs() as i64, now.subsec_micros() as i32)
}

/// Seconds and microseconds, rounding to even.
pub fn split_timestamp(vm: &Vm, timestamp: &Value) -> Result<(i64, i32)> {
    let out_of_range = || vm.overflow_error("timestamp out of range for platform time_t");
    if let Some(time) = timestamp.as_float() {
        if time.is_nan() {
            return Err(vm.value_error("Invalid value NaN (not a number)"));
        }
        let microseconds = (time.fract() * 1e6).round_ties_even() as i64;
        let seconds = imugi_numeric::float::to_i64(time).ok_or_else(out_of_range)?;
        return Ok((seconds + microseconds.div_euclid(SECOND), microseconds.rem_euclid(SECOND) as i32));
    }
    if !timestamp.class().has(Special::Index) {
        return Err(vm.type_error(format!("argument must be int or float, not {}", timestamp.type_name())));
    }
    Ok((vm.index(timestamp)?.as_i64().ok_or_else(out_of_range)?, 0))
}

pub fn to_utc(vm: &Vm, seconds: i64, microsecond: i32) -> Result<(Day, Clock)> {
    let days = seconds.div_euclid(SECONDS_PER_DAY);
    if days.abs() / 365 > i32::MAX.into() {
        return Err(vm.os_error(&std::io::Error::from_raw_os_error(libc::EOVERFLOW), &[]));
    }
    let clock = Clock::from_microseconds(seconds.rem_euclid(SECONDS_PER_DAY) * SECOND + i64::from(microsecond));
    Ok((Day::from_ordinal(days + EPOCH).checked(vm)?, clock))
}

pub struct LocalTime {
    /// The year is unchecked.
    pub day: Day,
    clock: Clock,
    /// Seconds east of UTC.
    pub offset: i64,
    name: *const libc::c_char,
}

impl LocalTime {
    pub fn zone_name(&self) -> String {
        // SAFETY: `localtime_r` gave a string that the C library never frees, if it is not null.
        let name = (!self.name.is_null()).then(|| unsafe { CStr::from_ptr(self.name) });
        name.unwrap_or_default().to_string_lossy().into_owned()
    }
}

pub fn local_time(vm: &Vm, seconds: i64) -> Result<LocalTime> {
    let mut fields = std::mem::MaybeUninit::uninit();
    // SAFETY: both pointers are valid, and the result is null or points to the filled struct.
    let Some(fields) = (unsafe { libc::localtime_r(&seconds, fields.as_mut_ptr()).as_ref() }) else {
        return Err(vm.os_error(&std::io::Error::last_os_error(), &[]));
    };
    Ok(LocalTime {
        day: Day { year: fields.tm_year.saturating_add(1900), month: fields.tm_mon + 1, day: fields.tm_mday },
        // A leap second is shown as the second before it.
        clock: Clock { hour: fields.tm_hour, minute: fields.tm_min, second: fields.tm_sec.min(59), ..Clock::MIN },
        offset: fields.tm_gmtoff,
        name: fields.tm_zone,
    })
}

/// How far the local clock is ahead of the timestamp. Unlike `tm_gmtoff`, this counts leap seconds.
fn offset_at(vm: &Vm, seconds: i64) -> Result<i64> {
    let time = local_time(vm, seconds)?;
    Day::check_year(vm, time.day.year)?;
    Ok(since_epoch(time.day, time.clock) / SECOND - seconds)
}

/// The local time at a timestamp, with its fold. No zone has been put back by more than a day.
pub fn to_wall(vm: &Vm, seconds: i64) -> Result<(Day, Clock)> {
    let LocalTime { day, clock, .. } = local_time(vm, seconds)?;
    Day::check_year(vm, day.year)?;
    let offset = since_epoch(day, clock) / SECOND - seconds;
    let put_back = offset_at(vm, seconds - SECONDS_PER_DAY)? - offset;
    let is_repeat = put_back > 0 && offset_at(vm, seconds - put_back)? == offset + put_back;
    Ok((day, Clock { fold: if is_repeat { 1 } else { 0 }, ..clock }))
}

/// The instant at which the local clock reads `wall`, both in microseconds. In a gap or a fold, `is_second` chooses
/// the offset that holds after it.
pub fn to_instant(vm: &Vm, wall: i64, is_second: bool) -> Result<i64> {
    let seconds = wall.div_euclid(SECOND);
    let guess = offset_at(vm, seconds)?;
    let found = offset_at(vm, seconds - guess)?;
    let offset = if found == guess {
        let other = offset_at(vm, seconds - guess + if is_second { SECONDS_PER_DAY } else { -SECONDS_PER_DAY })?;
        if other != guess && offset_at(vm, seconds - other)? == other { other } else { guess }
    } else if offset_at(vm, seconds - found)? == found {
        found
    } else if is_second {
        guess.max(found)
    } else {
        guess.min(found)
    };
    Ok(wall - offset * SECOND)
}
