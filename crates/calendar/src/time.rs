//! `time`.

use std::cell::Cell;

use imugi_core::*;
use imugi_support::{call_named, comparisons, tuple};

use crate::civil::{Clock, Day};
use crate::iso::{self, Writer};
use crate::strftime::{self, FORMAT};
use crate::zone::{self, Offset, Zone};
use crate::{Delta, cached_hash, field, pickled_state};

/// The bit that marks the fold in a pickle of protocol 4 or later.
pub const FOLD_BIT: u8 = 0x80;

/// time(hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0) -> a time of day
#[class(name = "datetime.time", methods = [TIME, ORDER, FORMAT], subclassable)]
pub struct Time {
    hash: Cell<i64>,
    has_zone: bool,
    time: [u8; 6],
    fold: u8,
    zone: Zone,
}

const _: () = assert!(size_of::<Time>() == 40 && std::mem::offset_of!(Time, fold) == 31);

/// Calls a subclass of `time` or `datetime` with its fields, which `args` begins.
pub fn construct_subclass(vm: &Vm, class: &Type, mut args: Vec<Value>, clock: Clock, zone: Zone) -> Result<Value> {
    args.extend([clock.hour, clock.minute, clock.second, clock.microsecond].map(Value::from));
    args.push(zone.unwrap_or_default());
    if clock.fold == 0 {
        return vm.call(&class.into(), &args);
    }
    args.push(clock.fold.into());
    call_named(vm, &class.into(), &args, &[name!("fold")])
}

impl Clock {
    pub fn replaced(self, [hour, minute, second, microsecond, fold]: [Option<i32>; 5]) -> Clock {
        Clock {
            hour: hour.unwrap_or(self.hour),
            minute: minute.unwrap_or(self.minute),
            second: second.unwrap_or(self.second),
            microsecond: microsecond.unwrap_or(self.microsecond),
            fold: fold.unwrap_or(self.fold),
        }
    }
}

impl Time {
    #[inline]
    fn packed(clock: Clock, zone: Zone) -> Time {
        let (time, fold) = (clock.pack(), clock.fold as u8);
        Time { head: Header::new(), hash: Cell::new(-1), has_zone: zone.is_some(), time, fold, zone }
    }

    pub(crate) fn new(vm: &Vm, clock: Clock, zone: Zone) -> Obj<Time> {
        vm.alloc(Time::packed(clock, zone))
    }

    fn construct(vm: &Vm, class: &Type, clock: Clock, zone: &Value) -> Result<Value> {
        if class.is(Time::declared_type()) {
            return Ok(Time::new(vm, clock.checked(vm)?, zone::check(vm, zone)?).into());
        }
        construct_subclass(vm, class, Vec::new(), clock, Some(zone.clone()))
    }

    #[inline]
    pub(crate) fn clock(&self) -> Clock {
        Clock::unpack(self.time, self.fold)
    }

    pub(crate) fn zone(&self) -> Option<&Value> {
        self.zone.as_ref()
    }

    fn offset(&self, vm: &Vm) -> Result<Option<i64>> {
        Offset::Utc.length(vm, self.zone(), &Value::none())
    }

    fn compare(&self, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
        let Some(other) = other.downcast::<Time>() else { return Ok(Value::not_implemented()) };
        let offsets = zone::relative_offsets(self.zone(), other.zone(), || Ok((self.offset(vm)?, other.offset(vm)?)))?;
        let Some((left, right)) = offsets else { return zone::compare_mixed(vm, op, "times") };
        Ok(op.holds(Some((self.clock().microseconds() - left).cmp(&(other.clock().microseconds() - right)))).into())
    }
}

comparisons!(ORDER, Time, Time::compare);

#[methods(TIME)]
impl Time {
    #[method(signature = "(hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0)")]
    fn __new__(
        class: &Type,
        vm: &Vm,
        hour: &Value,
        minute: Option<&Value>,
        second: Option<i32>,
        microsecond: i32,
        tzinfo: &Value,
        fold: i32,
    ) -> Result<Obj<Time>> {
        if second.is_none()
            && let Some(mut state) = pickled_state(vm, hour, "time", |state| state[0] & 0x7f < 24)?
        {
            let fold = state[0] >> 7;
            state[0] &= !FOLD_BIT;
            return vm.alloc_as(class, Time::packed(Clock::unpack(state, fold), zone::unpickle(vm, minute)?));
        }
        let (hour, minute) = (field(vm, hour)?, minute.map_or(Ok(0), |minute| field(vm, minute))?);
        let clock = Clock { hour, minute, second: second.unwrap_or(0), microsecond, fold }.checked(vm)?;
        vm.alloc_as(class, Time::packed(clock, zone::check(vm, tzinfo)?))
    }

    /// Parses a time in an ISO 8601 format.
    #[class_method]
    fn fromisoformat(class: &Type, vm: &Vm, string: &Value) -> Result<Value> {
        let time = iso::parse(vm, string, |text| iso::parse_time(text.strip_prefix(b"T").unwrap_or(text)))?;
        Time::construct(vm, class, time.clock(vm)?, &time.zone(vm)?)
    }

    /// Parses a time by a format, as time.strptime() does.
    #[class_method]
    fn strptime(class: &Type, vm: &Vm, string: &Str, format: &Str) -> Result<Value> {
        strftime::strptime(vm, class, "_strptime_datetime_time", string, format)
    }

    #[getter]
    fn hour(&self) -> i32 {
        self.clock().hour
    }

    #[getter]
    fn minute(&self) -> i32 {
        self.clock().minute
    }

    #[getter]
    fn second(&self) -> i32 {
        self.clock().second
    }

    #[getter]
    fn microsecond(&self) -> i32 {
        self.clock().microsecond
    }

    #[getter]
    fn fold(&self) -> u8 {
        self.fold
    }

    #[getter]
    fn tzinfo(&self) -> Option<&Value> {
        self.zone()
    }

    /// What tzinfo.utcoffset(None) returns.
    #[method]
    fn utcoffset(&self, vm: &Vm) -> Result<Option<Obj<Delta>>> {
        Offset::Utc.ask(vm, self.zone(), &Value::none())
    }

    /// What tzinfo.dst(None) returns.
    #[method]
    fn dst(&self, vm: &Vm) -> Result<Option<Obj<Delta>>> {
        Offset::Daylight.ask(vm, self.zone(), &Value::none())
    }

    /// What tzinfo.tzname(None) returns.
    #[method]
    fn tzname(&self, vm: &Vm) -> Result<Option<Obj<Str>>> {
        zone::name(vm, self.zone(), &Value::none())
    }

    /// The time as HH:MM:SS.ffffff+HH:MM, down to the unit that timespec names.
    #[method(signature = "(timespec='auto')")]
    fn isoformat(&self, vm: &Vm, timespec: &str) -> Result<Obj<Str>> {
        Ok(Writer::default().clock(vm, self.clock(), timespec)?.offset(self.offset(vm)?, ":").finish(vm))
    }

    /// Writes the time by a format.
    #[method(signature = "(format)")]
    fn strftime(&self, vm: &Vm, format: &Str) -> Result<Value> {
        let (day, clock) = (Day { year: 1900, month: 1, day: 1 }, self.clock());
        let subject = strftime::Subject { day, clock, zone: self.zone(), moment: &Value::none(), is_plain: true };
        subject.format(vm, format, || Ok(strftime::time_tuple(vm, day, clock, -1)))
    }

    /// A time with some fields changed.
    #[method(signature = "(hour=unchanged, minute=unchanged, second=unchanged, microsecond=unchanged, \
                          tzinfo=unchanged, *, fold=unchanged)")]
    #[method(
        name = "__replace__",
        signature = "(hour=unchanged, minute=unchanged, second=unchanged, microsecond=unchanged, \
                     tzinfo=unchanged, *, fold=unchanged)"
    )]
    fn replace(
        &self,
        vm: &Vm,
        hour: Option<i32>,
        minute: Option<i32>,
        second: Option<i32>,
        microsecond: Option<i32>,
        tzinfo: Option<&Value>,
        fold: Option<i32>,
    ) -> Result<Value> {
        let clock = self.clock().replaced([hour, minute, second, microsecond, fold]);
        Time::construct(vm, self.class(), clock, tzinfo.or(self.zone()).unwrap_or(&Value::none()))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let (zone, fold) = (zone::describe(vm, self.zone())?, if self.fold == 0 { "" } else { ", fold=1" });
        Ok(format!("{}({}{zone}{fold})", self.class().full_name(), self.clock().describe()))
    }

    #[method]
    fn __str__(this: &Value, vm: &Vm) -> Result<Value> {
        vm.call_method(this, name!("isoformat"), &[])
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        cached_hash(&self.hash, || match self.offset(vm)? {
            Some(offset) => Delta::hash_length(vm, (self.clock().microseconds() - offset).into()),
            None => Ok(Bytes::hash_slice(&self.time)),
        })
    }

    #[method]
    fn __reduce_ex__(&self, vm: &Vm, protocol: i32) -> Value {
        let mut state = self.time;
        if protocol > 3 && self.fold != 0 {
            state[0] |= FOLD_BIT;
        }
        tuple!(vm, self.class(), zone::pickle(vm, &state, self.zone()))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        self.__reduce_ex__(vm, 2)
    }
}
