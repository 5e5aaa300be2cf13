//! `date`.

use std::cell::Cell;

use imugi_core::*;
use imugi_support::{ClassSlot, call_with, comparisons, tuple};
use imugi_types::StructSequence;

use crate::civil::{Clock, DAY, Day};
use crate::iso::{self, Writer};
use crate::strftime::{self, FORMAT};
use crate::{DateTime, Delta, cached_hash, local, pickled_state, required};

/// date(year, month, day) -> a day of the Gregorian calendar
#[class(name = "datetime.date", methods = [DATE, ORDER, FORMAT], subclassable)]
pub struct Date {
    hash: Cell<i64>,
    has_zone: bool,
    date: [u8; 4],
}

const _: () = assert!(size_of::<Date>() == 32 && std::mem::offset_of!(Date, date) == 25);

impl Date {
    #[inline]
    fn packed(date: [u8; 4]) -> Date {
        Date { head: Header::new(), hash: Cell::new(-1), has_zone: false, date }
    }

    #[inline]
    pub(crate) fn new(vm: &Vm, day: Day) -> Obj<Date> {
        vm.alloc(Date::packed(day.pack()))
    }

    /// Subclasses are made by their own constructors.
    #[inline]
    fn construct(vm: &Vm, class: &Type, day: Day) -> Result<Value> {
        if class.is(Date::declared_type()) {
            return Ok(Date::new(vm, day.checked(vm)?).into());
        }
        vm.call(&class.into(), &[day.year, day.month, day.day].map(Value::from))
    }

    #[inline]
    pub(crate) fn civil(&self) -> Day {
        Day::unpack(self.date)
    }

    /// The value, if it is a date without a time.
    #[inline]
    fn plain(value: &Value) -> Option<&Date> {
        value.exact().or_else(|| value.downcast().filter(|_| value.downcast::<DateTime>().is_none()))
    }

    #[inline]
    fn has_time(&self) -> bool {
        !self.class().is(Date::declared_type()) && self.class().is_subtype(DateTime::declared_type())
    }

    fn compare(&self, _: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
        let holds = |other: &Date| op.holds(Some(u32::from_be_bytes(self.date).cmp(&u32::from_be_bytes(other.date))));
        Ok(Date::plain(other)
            .filter(|_| !self.has_time())
            .map_or_else(Value::not_implemented, |date| holds(date).into()))
    }

    fn add_days(&self, vm: &Vm, days: i32) -> Result<Value> {
        Date::construct(vm, self.class(), self.civil().plus(vm, days.into())?)
    }
}

#[derive(Default)]
struct IsoCalendarDate(ClassSlot);

#[methods(AS_TUPLE)]
impl Tuple {
    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        tuple!(vm, Tuple::type_object(), tuple!(vm, Tuple::from_slice(vm, self.items())))
    }
}

fn iso_calendar_class(vm: &Vm) -> Result<&Type> {
    let slot = &vm.state::<IsoCalendarDate>().0;
    if let Some(class) = slot.get() {
        return Ok(class);
    }
    let class = StructSequence::define(vm, "datetime.IsoCalendarDate", &["year", "week", "weekday"], 3)?;
    let reduce = MethodDescriptor::new(vm, Tuple::type_object(), AS_TUPLE[0]);
    class.dict(vm).set_str(name!("__reduce__"), reduce.into());
    Ok(slot.get_or_init(|| class))
}

comparisons!(ORDER, Date, Date::compare);

#[methods(DATE)]
impl Date {
    #[method(signature = "(year, month=<unrepresentable>, day=<unrepresentable>)")]
    fn __new__(class: &Type, vm: &Vm, year: &Value, month: Option<&Value>, day: Option<&Value>) -> Result<Obj<Date>> {
        if month.is_none()
            && let Some(state) = pickled_state(vm, year, "date", |state| (1..=12).contains(&state[2]))?
        {
            return vm.alloc_as(class, Date::packed(state));
        }
        let year = required(vm, Some(year), "year", 1)?;
        let day = Day { year, month: required(vm, month, "month", 2)?, day: required(vm, day, "day", 3)? };
        vm.alloc_as(class, Date::packed(day.checked(vm)?.pack()))
    }

    /// The current local date.
    #[class_method]
    fn today(class: &Type, vm: &Vm) -> Result<Value> {
        if class.is(Date::declared_type()) {
            return Date::construct(vm, class, local::local_time(vm, local::now().0)?.day);
        }
        let now = vm.call(&vm.import_from("time", "time")?, &[])?;
        call_with(vm, &vm.get_attr(&class.into(), name!("fromtimestamp"))?, &now)
    }

    /// The local date at a POSIX timestamp.
    #[class_method]
    fn fromtimestamp(class: &Type, vm: &Vm, timestamp: &Value) -> Result<Value> {
        let timestamp =
            timestamp.as_float().map_or_else(|| vm.index(timestamp), |seconds| Ok(seconds.floor().into()))?;
        Date::construct(vm, class, local::local_time(vm, local::split_timestamp(vm, &timestamp)?.0)?.day)
    }

    /// The date with this number, where 0001-01-01 is 1.
    #[class_method]
    fn fromordinal(class: &Type, vm: &Vm, ordinal: i32) -> Result<Value> {
        if ordinal < 1 {
            return Err(vm.value_error("ordinal must be >= 1"));
        }
        Date::construct(vm, class, Day::from_ordinal(ordinal.into()))
    }

    /// Parses a date in an ISO 8601 format.
    #[class_method]
    fn fromisoformat(class: &Type, vm: &Vm, string: &Value) -> Result<Value> {
        Date::construct(vm, class, iso::parse(vm, string, iso::parse_date)?)
    }

    /// The date with this ISO year, week and weekday.
    #[class_method(signature = "(year, week, day)")]
    fn fromisocalendar(class: &Type, vm: &Vm, year: &Value, week: &Value, day: &Value) -> Result<Value> {
        let component = |value| {
            let number = i32::try_from(vm.to_clamped_index(value)?);
            number.map_err(|_| vm.value_error("ISO calendar component out of range"))
        };
        let (year, week, day) = (component(year)?, component(week)?, component(day)?);
        Day::check_year(vm, year)?;
        Date::construct(vm, class, Day::from_iso_week(year, week, day).map_err(|message| vm.value_error(message))?)
    }

    /// Parses a date by a format, as time.strptime() does.
    #[class_method]
    fn strptime(class: &Type, vm: &Vm, string: &Str, format: &Str) -> Result<Value> {
        strftime::strptime(vm, class, "_strptime_datetime_date", string, format)
    }

    #[getter]
    fn year(&self) -> i32 {
        self.civil().year
    }

    #[getter]
    fn month(&self) -> i32 {
        self.civil().month
    }

    #[getter]
    fn day(&self) -> i32 {
        self.civil().day
    }

    /// The day's number, where 0001-01-01 is 1.
    #[method]
    fn toordinal(&self) -> i64 {
        self.civil().ordinal()
    }

    /// The day of the week, from 0 for Monday.
    #[method]
    fn weekday(&self) -> i32 {
        self.civil().weekday()
    }

    /// The day of the week, from 1 for Monday.
    #[method]
    fn isoweekday(&self) -> i32 {
        self.civil().weekday() + 1
    }

    /// The ISO year, week and weekday, as a named tuple.
    #[method]
    fn isocalendar(&self, vm: &Vm) -> Result<Value> {
        let (year, week, weekday) = self.civil().iso_week();
        StructSequence::instance(vm, iso_calendar_class(vm)?, vec![year.into(), week.into(), weekday.into()])
    }

    /// The date as YYYY-MM-DD.
    #[method]
    fn isoformat(&self, vm: &Vm) -> Obj<Str> {
        Writer::default().day(self.civil()).finish(vm)
    }

    /// The date as time.ctime() would write it.
    #[method]
    fn ctime(&self) -> String {
        strftime::ctime(self.civil(), Clock::MIN)
    }

    /// The date as time.localtime() would give it.
    #[method]
    fn timetuple(&self, vm: &Vm) -> Result<Value> {
        strftime::struct_time(vm, self.civil(), Clock::MIN, -1)
    }

    /// Writes the date by a format.
    #[method(signature = "(format)")]
    fn strftime(&self, vm: &Vm, format: &Str) -> Result<Value> {
        let this = self.to_value();
        let moment = this.downcast::<DateTime>();
        let subject = strftime::Subject {
            day: self.civil(),
            clock: moment.map_or(Clock::MIN, DateTime::clock),
            zone: moment.and_then(DateTime::zone),
            moment: &this,
            is_plain: !self.class().is_heap_type(),
        };
        subject.format(vm, format, || vm.call_method(&this, name!("timetuple"), &[]))
    }

    /// A date with some fields changed.
    #[method(signature = "(year=unchanged, month=unchanged, day=unchanged)")]
    #[method(name = "__replace__", signature = "(year=unchanged, month=unchanged, day=unchanged)")]
    fn replace(&self, vm: &Vm, year: Option<i32>, month: Option<i32>, day: Option<i32>) -> Result<Value> {
        let old = self.civil();
        let day =
            Day { year: year.unwrap_or(old.year), month: month.unwrap_or(old.month), day: day.unwrap_or(old.day) };
        Date::construct(vm, self.class(), day)
    }

    #[method]
    fn __repr__(&self) -> String {
        let Day { year, month, day } = self.civil();
        format!("{}({year}, {month}, {day})", self.class().full_name())
    }

    #[method]
    fn __str__(this: &Value, vm: &Vm) -> Result<Value> {
        vm.call_method(this, name!("isoformat"), &[])
    }

    #[method]
    fn __hash__(&self) -> Result<i64> {
        cached_hash(&self.hash, || Ok(Bytes::hash_slice(&self.date)))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        tuple!(vm, self.class(), tuple!(vm, Bytes::new(vm, &self.date)))
    }

    #[method]
    #[method(name = "__radd__")]
    fn __add__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        let delta = other.downcast::<Delta>().filter(|_| !self.has_time());
        delta.map_or(Ok(Value::not_implemented()), |delta| self.add_days(vm, delta.days))
    }

    #[method]
    fn __sub__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        match (other.downcast::<Delta>(), Date::plain(other)) {
            _ if self.has_time() => Ok(Value::not_implemented()),
            (Some(delta), _) => self.add_days(vm, -delta.days),
            (_, Some(other)) => {
                Ok(Delta::new(vm, ((self.civil().ordinal() - other.civil().ordinal()) * DAY).into())?.into())
            }
            _ => Ok(Value::not_implemented()),
        }
    }

    #[method]
    fn __rsub__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        Date::plain(other).map_or(Ok(Value::not_implemented()), |other| other.__sub__(vm, &self.into()))
    }
}
