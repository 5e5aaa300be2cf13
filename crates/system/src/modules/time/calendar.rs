//! The half of `time` that deals in dates and time zones.

use std::ffi::{CStr, CString};

use imugi_core::{Module, Obj, Result, Str, TextBuilder, Tuple, Type, Value, Vm, function, functions, name};

use crate::records::Record;

static STRUCT_TIME: Record = Record {
    name: "time.struct_time",
    fields: &[
        "tm_year",
        "tm_mon",
        "tm_mday",
        "tm_hour",
        "tm_min",
        "tm_sec",
        "tm_wday",
        "tm_yday",
        "tm_isdst",
        "tm_zone",
        "tm_gmtoff",
    ],
    visible: 9,
};

unsafe extern "C" {
    #[link_name = "tzset"]
    safe fn read_time_zone();
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![asctime, ctime, gmtime, localtime, mktime, strftime, strptime, tzset]);
    module.add(vm, "struct_time", STRUCT_TIME.class(vm))?;
    module.add(vm, "_STRUCT_TM_ITEMS", STRUCT_TIME.fields.len())?;
    describe_zone(vm, &module.into())
}

fn describe_zone(vm: &Vm, module: &Value) -> Result<()> {
    const YEAR: i64 = (365 * 24 + 6) * 3600;
    let start = super::time(vm)? as i64 / YEAR * YEAR;
    let mut seasons = [split(vm, start, libc::localtime_r)?, split(vm, start + YEAR / 2, libc::localtime_r)?];
    seasons.sort_by_key(|season| season.tm_gmtoff);
    let [standard, summer] = seasons;
    vm.set_attr(module, name!("timezone"), (-standard.tm_gmtoff).into())?;
    vm.set_attr(module, name!("altzone"), (-summer.tm_gmtoff).into())?;
    vm.set_attr(module, name!("daylight"), i32::from(standard.tm_gmtoff != summer.tm_gmtoff).into())?;
    vm.set_attr(module, name!("tzname"), Tuple::new(vm, seasons.map(|season| zone_name(vm, &season))).into())
}

/// Reads the time zone from the TZ variable again.
#[function]
fn tzset(vm: &Vm) -> Result<()> {
    read_time_zone();
    describe_zone(vm, &vm.import("time")?)
}

fn empty() -> libc::tm {
    // SAFETY: the struct holds integers and a pointer that may be null.
    unsafe { std::mem::zeroed() }
}

fn zone_name(vm: &Vm, time: &libc::tm) -> Value {
    // SAFETY: only called on what the C library filled in, whose zone is a C string.
    crate::text(vm, &unsafe { CStr::from_ptr(time.tm_zone) }.to_string_lossy())
}

type Splitter = unsafe extern "C" fn(*const libc::time_t, *mut libc::tm) -> *mut libc::tm;

fn split(vm: &Vm, seconds: i64, splitter: Splitter) -> Result<libc::tm> {
    let mut time = empty();
    // SAFETY: the function reads the first argument and fills in the second.
    if unsafe { splitter(&seconds, &mut time) }.is_null() {
        return Err(vm.os_error(&std::io::Error::last_os_error(), &[]));
    }
    Ok(time)
}

fn split_or_now(vm: &Vm, seconds: Option<&Value>, splitter: Splitter) -> Result<libc::tm> {
    let seconds = match seconds {
        None => Some(super::time(vm)? as i64),
        Some(seconds) => match seconds.as_float() {
            Some(seconds) if seconds.is_nan() => return Err(vm.value_error("Invalid value NaN (not a number)")),
            Some(seconds) => imugi_numeric::float::to_i64(seconds.floor()),
            None => vm.index(seconds)?.as_i64(),
        },
    };
    split(vm, seconds.ok_or_else(|| vm.overflow_error("timestamp out of range for platform time_t"))?, splitter)
}

fn to_record(vm: &Vm, time: &libc::tm) -> Result<Value> {
    let date = [i64::from(time.tm_year) + 1900, (time.tm_mon + 1).into(), time.tm_mday.into()].map(Value::from);
    let rest = [time.tm_hour, time.tm_min, time.tm_sec, (time.tm_wday + 6) % 7, time.tm_yday + 1, time.tm_isdst];
    let zone = [zone_name(vm, time), time.tm_gmtoff.into()];
    STRUCT_TIME.instance(vm, date.into_iter().chain(rest.map(Value::from)).chain(zone).collect())
}

/// The fields of a time tuple, and the zone's name if it has one.
fn from_tuple(vm: &Vm, caller: &str, tuple: &Value) -> Result<(libc::tm, Option<CString>)> {
    let items = tuple.downcast::<Tuple>().ok_or_else(|| vm.type_error("Tuple or struct_time argument required"))?;
    let numbers =
        items.items().iter().map(|item| Ok(vm.to_bounded(item, i32::MIN.into(), i32::MAX.into(), "int")? as i32));
    let [year, month, tm_mday, tm_hour, tm_min, tm_sec, weekday, day, tm_isdst] =
        numbers.collect::<Result<Vec<_>>>()?[..]
    else {
        return Err(vm.type_error(format!("{caller}(): illegal time tuple argument")));
    };
    let tm_year = year.checked_sub(1900).ok_or_else(|| vm.overflow_error("year out of range"))?;
    let (tm_mon, tm_wday, tm_yday) = (month.wrapping_sub(1), weekday.wrapping_add(1) % 7, day.wrapping_sub(1));
    let mut time =
        libc::tm { tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, tm_wday, tm_yday, tm_isdst, ..empty() };
    let mut zone = None;
    let record: Obj<Type> = STRUCT_TIME.class(vm)?;
    if tuple.class().is(&record) {
        time.tm_gmtoff = vm.get_attr(tuple, name!("tm_gmtoff"))?.as_i64().unwrap_or(0);
        zone = vm
            .get_attr(tuple, name!("tm_zone"))?
            .downcast::<Str>()
            .and_then(|name| CString::new(name.to_string()).ok());
    }
    Ok((time, zone))
}

/// A time to format, whose fields are safe to use as indices. Zeros stand for the lowest values.
fn checked_or_now(vm: &Vm, caller: &str, tuple: Option<&Value>) -> Result<(libc::tm, Option<CString>)> {
    let Some(tuple) = tuple else { return Ok((split_or_now(vm, None, libc::localtime_r)?, None)) };
    let (mut time, zone) = from_tuple(vm, caller, tuple)?;
    for (name, field, lowest, range) in [
        ("month", &mut time.tm_mon, 0, -1..=11),
        ("day of month", &mut time.tm_mday, 1, 0..=31),
        ("hour", &mut time.tm_hour, 0, 0..=23),
        ("minute", &mut time.tm_min, 0, 0..=59),
        ("seconds", &mut time.tm_sec, 0, 0..=61),
        ("day of week", &mut time.tm_wday, 0, 0..=6),
        ("day of year", &mut time.tm_yday, 0, -1..=365),
    ] {
        if !range.contains(field) {
            return Err(vm.value_error(format!("{name} out of range")));
        }
        *field = lowest.max(*field);
    }
    time.tm_isdst = time.tm_isdst.signum();
    Ok((time, zone))
}

/// Converts seconds since the epoch to a date in UTC.
#[function(signature = "(seconds=None, /)")]
fn gmtime(vm: &Vm, seconds: Option<&Value>) -> Result<Value> {
    to_record(vm, &split_or_now(vm, seconds, libc::gmtime_r)?)
}

/// Converts seconds since the epoch to a local date.
#[function(signature = "(seconds=None, /)")]
fn localtime(vm: &Vm, seconds: Option<&Value>) -> Result<Value> {
    to_record(vm, &split_or_now(vm, seconds, libc::localtime_r)?)
}

/// Converts a local date to seconds since the epoch.
#[function]
fn mktime(vm: &Vm, tuple: &Value) -> Result<f64> {
    let mut time = libc::tm { tm_wday: -1, ..from_tuple(vm, "mktime", tuple)?.0 };
    // SAFETY: the pointer is to a time. The weekday is set only on success.
    let seconds = unsafe { libc::mktime(&mut time) };
    if time.tm_wday == -1 { Err(vm.overflow_error("mktime argument out of range")) } else { Ok(seconds as f64) }
}

fn describe(time: &libc::tm) -> String {
    let day = &"SunMonTueWedThuFriSat"[time.tm_wday as usize * 3..][..3];
    let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[time.tm_mon as usize * 3..][..3];
    let libc::tm { tm_mday, tm_hour, tm_min, tm_sec, tm_year, .. } = *time;
    format!("{day} {month}{tm_mday:3} {tm_hour:02}:{tm_min:02}:{tm_sec:02} {}", i64::from(tm_year) + 1900)
}

/// Formats a date like 'Sat Jun  6 16:26:11 1998'.
#[function]
fn asctime(vm: &Vm, tuple: Option<&Value>) -> Result<String> {
    Ok(describe(&checked_or_now(vm, "asctime", tuple)?.0))
}

/// Returns asctime(localtime(seconds)).
#[function(signature = "(seconds=None, /)")]
fn ctime(vm: &Vm, seconds: Option<&Value>) -> Result<String> {
    Ok(describe(&split_or_now(vm, seconds, libc::localtime_r)?))
}

// SAFETY: this has C99's signature. Unlike `strftime`, it does not answer in the locale's own encoding.
unsafe extern "C" {
    fn wcsftime(buffer: *mut u32, room: usize, format: *const u32, time: *const libc::tm) -> usize;
}

/// Formats a date, by default the present one.
#[function]
fn strftime(vm: &Vm, format: &Str, tuple: Option<&Value>) -> Result<TextBuilder> {
    let (mut time, zone) = checked_or_now(vm, "strftime", tuple)?;
    time.tm_zone = zone.as_deref().map_or(time.tm_zone, CStr::as_ptr);
    let (mut output, mut run) = (TextBuilder::new(), Vec::new());
    // The C library sees only runs of ASCII, so NULs and surrogates pass through.
    for code in format.text().chars().map(Some).chain([None]) {
        if let Some(ascii @ 1..128) = code {
            run.push(ascii);
            continue;
        }
        let mut buffer = Vec::with_capacity(1024 + 256 * run.len());
        run.push(0);
        // SAFETY: the format ends in a NUL, the buffer has this room, the zone's name is alive, and the result says how
        // much was written.
        unsafe {
            let length = wcsftime(buffer.as_mut_ptr(), buffer.capacity(), run.as_ptr(), &time);
            buffer.set_len(length);
        }
        output.extend(buffer.into_iter().chain(code));
        run.clear();
    }
    Ok(output)
}

/// Parses a date by a format.
#[function]
fn strptime(vm: &Vm, args: &[Value]) -> Result<Value> {
    vm.call(&vm.import_from("_strptime", "_strptime_time")?, args)
}
