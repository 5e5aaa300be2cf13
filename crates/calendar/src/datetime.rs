//! `datetime`.

use std::cell::Cell;

use imugi_core::*;
use imugi_support::{comparisons, text, tuple};

use crate::civil::{Clock, DAY, Day, SECOND, from_epoch, since_epoch};
use crate::iso::{self, Writer};
use crate::time::{FOLD_BIT, construct_subclass};
use crate::zone::{self, Offset, Zone};
use crate::{Date, Delta, Time, TimeZone, cached_hash, local, pickled_state, required, strftime};

/// datetime(year, month, day, hour=0, minute=0, second=0, microsecond=0, tzinfo=None, *, fold=0)
///
/// A date with a time of day.
#[class(name = "datetime.datetime", base = Date, methods = [CONSTRUCTORS, DATETIME, ORDER], subclassable)]
pub struct DateTime {
    hash: Cell<i64>,
    has_zone: bool,
    date: [u8; 4],
    time: [u8; 6],
    fold: u8,
    zone: Zone,
}

const _: () = assert!(size_of::<DateTime>() == 48 && std::mem::offset_of!(DateTime, fold) == 35);

impl DateTime {
    #[inline]
    fn packed(day: Day, clock: Clock, zone: Zone) -> DateTime {
        let (date, time, fold) = (day.pack(), clock.pack(), clock.fold as u8);
        DateTime { head: Header::new(), hash: Cell::new(-1), has_zone: zone.is_some(), date, time, fold, zone }
    }

    #[inline]
    pub(crate) fn new(vm: &Vm, day: Day, clock: Clock, zone: Zone) -> Obj<DateTime> {
        vm.alloc(DateTime::packed(day, clock, zone))
    }

    /// From fields that are known to be valid. Subclasses are made by their own constructors.
    #[inline]
    fn make(vm: &Vm, class: &Type, (day, clock): (Day, Clock), zone: Zone) -> Result<Value> {
        if class.is(DateTime::declared_type()) {
            return Ok(DateTime::new(vm, day, clock, zone).into());
        }
        construct_subclass(vm, class, [day.year, day.month, day.day].map(Value::from).into(), clock, zone)
    }

    #[inline]
    fn construct(vm: &Vm, class: &Type, day: Day, clock: Clock, zone: &Value) -> Result<Value> {
        DateTime::make(vm, class, (day.checked(vm)?, clock.checked(vm)?), zone::check(vm, zone)?)
    }

    #[inline]
    pub(crate) fn civil(&self) -> Day {
        Day::unpack(self.date)
    }

    #[inline]
    pub(crate) fn clock(&self) -> Clock {
        Clock::unpack(self.time, self.fold)
    }

    #[inline]
    pub(crate) fn zone(&self) -> Option<&Value> {
        self.zone.as_ref()
    }

    /// Microseconds since 1970 began, ignoring the zone.
    #[inline]
    pub(crate) fn wall_time(&self) -> i64 {
        since_epoch(self.civil(), self.clock())
    }

    /// The pickled form, which sorts as the wall times do.
    #[inline]
    fn state(&self) -> [u8; 10] {
        std::array::from_fn(|at| if at < 4 { self.date[at] } else { self.time[at - 4] })
    }

    #[inline]
    fn offset(&self, vm: &Vm) -> Result<Option<i64>> {
        Offset::Utc.length(vm, self.zone(), &self.into())
    }

    fn offset_with_fold(&self, vm: &Vm, fold: i32) -> Result<Option<i64>> {
        if i32::from(self.fold) == fold {
            return self.offset(vm);
        }
        let twin = DateTime::packed(self.civil(), Clock { fold, ..self.clock() }, self.zone.clone());
        vm.alloc_as(self.class(), twin)?.offset(vm)
    }

    #[inline]
    pub(crate) fn shifted(&self, vm: &Vm, microseconds: i128, fold: i32) -> Result<Value> {
        let time =
            (i128::from(self.clock().microseconds()) + microseconds).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let (day, clock) =
            (self.civil().plus(vm, time.div_euclid(DAY))?, Clock::from_microseconds(time.rem_euclid(DAY)));
        DateTime::make(vm, self.class(), (day, Clock { fold, ..clock }), self.zone.clone())
    }

    /// Microseconds since 1970 began in UTC. A naive time is taken as local.
    fn instant(&self, vm: &Vm) -> Result<i64> {
        match self.offset(vm)? {
            Some(offset) => Ok(self.wall_time() - offset),
            None => local::to_instant(vm, self.wall_time(), self.fold != 0),
        }
    }

    fn relative_offsets(&self, vm: &Vm, other: &DateTime) -> Result<Option<(i64, i64)>> {
        zone::relative_offsets(self.zone(), other.zone(), || Ok((self.offset(vm)?, other.offset(vm)?)))
    }

    fn compare(&self, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
        let Some(other) = other.downcast::<DateTime>() else { return Ok(Value::not_implemented()) };
        if zone::is_same(self.zone(), other.zone()) {
            return Ok(op.holds(Some(self.state().cmp(&other.state()))).into());
        }
        let (left, right) = (self.offset(vm)?, other.offset(vm)?);
        if left.is_some() != right.is_some() {
            return zone::compare_mixed(vm, op, "datetimes");
        }
        let ordering = (self.wall_time() - left.unwrap_or(0)).cmp(&(other.wall_time() - right.unwrap_or(0)));
        // A time whose offset depends on its fold equals none in another zone, so that hashes can ignore folds.
        let is_ambiguous = |time: &DateTime, offset| Ok(time.offset_with_fold(vm, 1 - i32::from(time.fold))? != offset);
        let is_equality = ordering.is_eq() && matches!(op, CompareOp::Eq | CompareOp::Ne);
        let is_unordered = is_equality && (is_ambiguous(self, left)? || is_ambiguous(other, right)?);
        Ok(op.holds((!is_unordered).then_some(ordering)).into())
    }

    fn at_instant(vm: &Vm, class: &Type, (seconds, microsecond): (i64, i32), zone: &Value) -> Result<Value> {
        let Some(zone) = zone::check(vm, zone)? else {
            let (day, clock) = local::to_wall(vm, seconds)?;
            return DateTime::make(vm, class, (day, Clock { microsecond, ..clock }), None);
        };
        let utc = DateTime::make(vm, class, local::to_utc(vm, seconds, microsecond)?, Some(zone.clone()))?;
        zone::from_utc(vm, &zone, utc)
    }

    fn naive_utc(vm: &Vm, class: &Type, (seconds, microsecond): (i64, i32)) -> Result<Value> {
        DateTime::make(vm, class, local::to_utc(vm, seconds, microsecond)?, None)
    }
}

fn warn_of_naive_utc(vm: &Vm, method: &str, replacement: &str) -> Result<()> {
    let message = format!(
        "datetime.datetime.{method}() is deprecated and scheduled for removal in a future version. \
         Use timezone-aware objects to represent datetimes in UTC: datetime.datetime.{replacement}."
    );
    vm.warn(&exc::DeprecationWarning, &message, 1)
}

comparisons!(ORDER, DateTime, DateTime::compare);

#[methods(CONSTRUCTORS)]
impl DateTime {
    #[method(signature = "(year, month=<unrepresentable>, day=<unrepresentable>, hour=0, minute=0, second=0, \
                          microsecond=0, tzinfo=None, *, fold=0)")]
    fn __new__(
        class: &Type,
        vm: &Vm,
        year: &Value,
        month: Option<&Value>,
        day: Option<&Value>,
        hour: i32,
        minute: i32,
        second: i32,
        microsecond: i32,
        tzinfo: &Value,
        fold: i32,
    ) -> Result<Obj<DateTime>> {
        if day.is_none()
            && let Some([high, low, marked, day, time @ ..]) =
                pickled_state::<10>(vm, year, "datetime", |state| (1..=12).contains(&(state[2] & 0x7f)))?
        {
            let (day, clock) = (Day::unpack([high, low, marked & !FOLD_BIT, day]), Clock::unpack(time, marked >> 7));
            return vm.alloc_as(class, DateTime::packed(day, clock, zone::unpickle(vm, month)?));
        }
        let year = required(vm, Some(year), "year", 1)?;
        let day =
            Day { year, month: required(vm, month, "month", 2)?, day: required(vm, day, "day", 3)? }.checked(vm)?;
        let clock = Clock { hour, minute, second, microsecond, fold }.checked(vm)?;
        vm.alloc_as(class, DateTime::packed(day, clock, zone::check(vm, tzinfo)?))
    }

    /// The current time in a zone, or the naive local time.
    #[class_method(signature = "(tz=None)")]
    fn now(class: &Type, vm: &Vm, tz: &Value) -> Result<Value> {
        DateTime::at_instant(vm, class, local::now(), tz)
    }

    /// The current time in UTC, as a naive datetime.
    #[class_method]
    fn utcnow(class: &Type, vm: &Vm) -> Result<Value> {
        warn_of_naive_utc(vm, "utcnow", "now(datetime.UTC)")?;
        DateTime::naive_utc(vm, class, local::now())
    }

    /// The time at a POSIX timestamp in a zone, or the naive local time.
    #[class_method(signature = "(timestamp, tz=None)")]
    fn fromtimestamp(class: &Type, vm: &Vm, timestamp: &Value, tz: &Value) -> Result<Value> {
        zone::check(vm, tz)?;
        DateTime::at_instant(vm, class, local::split_timestamp(vm, timestamp)?, tz)
    }

    /// The time at a POSIX timestamp in UTC, as a naive datetime.
    #[class_method]
    fn utcfromtimestamp(class: &Type, vm: &Vm, timestamp: &Value) -> Result<Value> {
        warn_of_naive_utc(vm, "utcfromtimestamp", "fromtimestamp(timestamp, datetime.UTC)")?;
        DateTime::naive_utc(vm, class, local::split_timestamp(vm, timestamp)?)
    }

    /// Joins a date and a time.
    #[class_method(signature = "(date, time, tzinfo=<unrepresentable>)")]
    fn combine(class: &Type, vm: &Vm, date: &Date, time: &Time, tzinfo: Option<&Value>) -> Result<Value> {
        DateTime::construct(vm, class, date.civil(), time.clock(), tzinfo.or(time.zone()).unwrap_or(&Value::none()))
    }

    /// Parses a date and time in an ISO 8601 format.
    #[class_method]
    fn fromisoformat(class: &Type, vm: &Vm, string: &Value) -> Result<Value> {
        let (mut day, time) = iso::parse(vm, string, iso::parse_datetime)?;
        let (zone, clock) = (time.zone(vm)?, time.clock(vm)?);
        if time.ends_day() {
            day = Day::from_ordinal(day.checked(vm)?.ordinal() + 1);
        }
        DateTime::construct(vm, class, day, clock, &zone)
    }

    /// Parses a date and time by a format, as time.strptime() does.
    #[class_method]
    fn strptime(class: &Type, vm: &Vm, string: &Str, format: &Str) -> Result<Value> {
        match strftime::parse_numeric(string, format) {
            Some(fields) if class.is(DateTime::declared_type()) => DateTime::make(vm, class, fields, None),
            _ => strftime::strptime(vm, class, "_strptime_datetime_datetime", string, format),
        }
    }

    /// A datetime with some fields changed.
    #[method(signature = "(year=unchanged, month=unchanged, day=unchanged, hour=unchanged, minute=unchanged, \
                          second=unchanged, microsecond=unchanged, tzinfo=unchanged, *, fold=unchanged)")]
    #[method(
        name = "__replace__",
        signature = "(year=unchanged, month=unchanged, day=unchanged, hour=unchanged, minute=unchanged, \
                     second=unchanged, microsecond=unchanged, tzinfo=unchanged, *, fold=unchanged)"
    )]
    fn replace(
        &self,
        vm: &Vm,
        year: Option<i32>,
        month: Option<i32>,
        day: Option<i32>,
        hour: Option<i32>,
        minute: Option<i32>,
        second: Option<i32>,
        microsecond: Option<i32>,
        tzinfo: Option<&Value>,
        fold: Option<i32>,
    ) -> Result<Value> {
        let (old, clock) = (self.civil(), self.clock().replaced([hour, minute, second, microsecond, fold]));
        let day =
            Day { year: year.unwrap_or(old.year), month: month.unwrap_or(old.month), day: day.unwrap_or(old.day) };
        DateTime::construct(vm, self.class(), day, clock, tzinfo.or(self.zone()).unwrap_or(&Value::none()))
    }

    /// The same instant in another zone, or in the local one.
    #[method(signature = "(tz=None)")]
    fn astimezone(&self, vm: &Vm, tz: &Value) -> Result<Value> {
        let zone = zone::check(vm, tz)?;
        if zone.is_some() && zone::is_same(self.zone(), zone.as_ref()) {
            return Ok(self.into());
        }
        let instant = self.instant(vm)?;
        let utc = from_epoch(vm, instant)?;
        let zone = zone.map_or_else(|| TimeZone::local(vm, instant.div_euclid(SECOND)), Ok)?;
        zone::from_utc(vm, &zone, DateTime::make(vm, self.class(), utc, Some(zone.clone()))?)
    }
}

#[methods(DATETIME)]
impl DateTime {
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

    /// The date alone.
    #[method]
    fn date(&self, vm: &Vm) -> Obj<Date> {
        Date::new(vm, self.civil())
    }

    /// The time alone, without the zone.
    #[method]
    fn time(&self, vm: &Vm) -> Obj<Time> {
        Time::new(vm, self.clock(), None)
    }

    /// The time with its zone.
    #[method]
    fn timetz(&self, vm: &Vm) -> Obj<Time> {
        Time::new(vm, self.clock(), self.zone.clone())
    }

    /// What tzinfo.utcoffset(self) returns.
    #[method]
    fn utcoffset(&self, vm: &Vm) -> Result<Option<Obj<Delta>>> {
        Offset::Utc.ask(vm, self.zone(), &self.into())
    }

    /// What tzinfo.dst(self) returns.
    #[method]
    fn dst(&self, vm: &Vm) -> Result<Option<Obj<Delta>>> {
        Offset::Daylight.ask(vm, self.zone(), &self.into())
    }

    /// What tzinfo.tzname(self) returns.
    #[method]
    fn tzname(&self, vm: &Vm) -> Result<Option<Obj<Str>>> {
        zone::name(vm, self.zone(), &self.into())
    }

    /// The POSIX timestamp.
    #[method]
    fn timestamp(&self, vm: &Vm) -> Result<Value> {
        if self.zone.is_none() {
            let instant = self.instant(vm)?;
            return Ok((instant.div_euclid(SECOND) as f64 + instant.rem_euclid(SECOND) as f64 / 1e6).into());
        }
        let offset = self.offset(vm)?.ok_or_else(|| mixed_subtraction(vm))?;
        imugi_numeric::int::true_div_i64(self.wall_time() - offset, SECOND).into_result(vm)
    }

    /// The time as time.localtime() would give it.
    #[method]
    fn timetuple(&self, vm: &Vm) -> Result<Value> {
        let daylight = Offset::Daylight.length(vm, self.zone(), &self.into())?;
        strftime::struct_time(vm, self.civil(), self.clock(), daylight.map_or(-1, |shift| shift.signum().abs() as i32))
    }

    /// The time as time.gmtime() would give it.
    #[method]
    fn utctimetuple(&self, vm: &Vm) -> Result<Value> {
        let (day, clock) = from_epoch(vm, self.wall_time() - self.offset(vm)?.unwrap_or(0))?;
        strftime::struct_time(vm, day, clock, 0)
    }

    /// The time as time.ctime() would write it.
    #[method]
    fn ctime(&self) -> String {
        strftime::ctime(self.civil(), self.clock())
    }

    /// The time as YYYY-MM-DDTHH:MM:SS.ffffff+HH:MM, down to the unit that timespec names.
    #[method(signature = "(sep='T', timespec='auto')")]
    fn isoformat(&self, vm: &Vm, sep: &Value, timespec: &str) -> Result<Obj<Str>> {
        let separator = match sep.downcast::<Str>() {
            Some(sep) if sep.len() == 1 => Ok(sep.text().at(0)),
            Some(sep) => Err(format!("a string of length {}", sep.len())),
            None => Err(sep.type_name()),
        };
        let separator = separator.map_err(|found| {
            vm.type_error(format!("isoformat() argument 1 must be a unicode character, not {found}"))
        })?;
        let mut writer = Writer::default();
        writer.day(self.civil()).push(separator).clock(vm, self.clock(), timespec)?;
        Ok(writer.offset(self.offset(vm)?, ":").finish(vm))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let (zone, fold) = (zone::describe(vm, self.zone())?, if self.fold == 0 { "" } else { ", fold=1" });
        let Day { year, month, day } = self.civil();
        Ok(format!("{}({year}, {month}, {day}, {}{fold}{zone})", self.class().full_name(), self.clock().describe()))
    }

    #[method]
    fn __str__(this: &Value, vm: &Vm) -> Result<Value> {
        vm.call_method(this, name!("isoformat"), &[text(vm, " ")])
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        cached_hash(&self.hash, || match self.offset_with_fold(vm, 0)? {
            Some(offset) => {
                let origin = since_epoch(Day { day: 0, ..Day::MIN }, Clock::MIN);
                Delta::hash_length(vm, (self.wall_time() - offset - origin).into())
            }
            None => Ok(Bytes::hash_slice(&self.state())),
        })
    }

    #[method]
    fn __reduce_ex__(&self, vm: &Vm, protocol: i32) -> Value {
        let mut state = self.state();
        if protocol > 3 && self.fold != 0 {
            state[2] |= FOLD_BIT;
        }
        tuple!(vm, self.class(), zone::pickle(vm, &state, self.zone()))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        self.__reduce_ex__(vm, 2)
    }

    #[method]
    #[method(name = "__radd__")]
    fn __add__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        other.downcast::<Delta>().map_or(Ok(Value::not_implemented()), |delta| self.shifted(vm, delta.length(), 0))
    }

    #[method]
    fn __sub__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        if let Some(other) = other.downcast::<DateTime>() {
            let (left, right) = self.relative_offsets(vm, other)?.ok_or_else(|| mixed_subtraction(vm))?;
            return Ok(Delta::new(vm, (self.wall_time() - left - (other.wall_time() - right)).into())?.into());
        }
        other.downcast::<Delta>().map_or(Ok(Value::not_implemented()), |delta| self.shifted(vm, -delta.length(), 0))
    }

    #[method]
    fn __rsub__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        other.downcast::<DateTime>().map_or(Ok(Value::not_implemented()), |other| other.__sub__(vm, &self.into()))
    }
}

fn mixed_subtraction(vm: &Vm) -> Raised {
    vm.type_error("can't subtract offset-naive and offset-aware datetimes")
}
