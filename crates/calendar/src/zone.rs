//! `tzinfo` and `timezone`, and the questions that times ask of their zones.

use std::cell::OnceCell;

use imugi_core::*;
use imugi_support::{comparisons, non_none, tuple};

use crate::civil::{DAY, SECOND};
use crate::iso::Writer;
use crate::zoneinfo::ZoneInfo;
use crate::{DateTime, Delta, local};

/// An instance of `tzinfo`, or nothing for a naive time.
pub type Zone = Option<Value>;

#[inline]
pub fn check(vm: &Vm, zone: &Value) -> Result<Zone> {
    if zone.is_none() || zone.downcast::<TzInfo>().is_some() {
        return Ok(non_none(zone));
    }
    Err(vm.type_error(format!("tzinfo argument must be None or of a tzinfo subclass, not type '{}'", zone.type_name())))
}

pub fn pickle(vm: &Vm, state: &[u8], zone: Option<&Value>) -> Value {
    let state = Bytes::new(vm, state);
    match zone {
        Some(zone) => tuple!(vm, state, zone.clone()),
        None => tuple!(vm, state),
    }
}

pub fn unpickle(vm: &Vm, zone: Option<&Value>) -> Result<Zone> {
    zone.map_or(Ok(None), |zone| check(vm, zone)).map_err(|_| vm.type_error("bad tzinfo state arg"))
}

/// The zone as a repr's argument.
pub fn describe(vm: &Vm, zone: Option<&Value>) -> Result<String> {
    zone.map_or(Ok(String::new()), |zone| Ok(format!(", tzinfo={}", vm.repr(zone)?)))
}

#[inline]
pub fn is_same(left: Option<&Value>, right: Option<&Value>) -> bool {
    left.map(Value::word) == right.map(Value::word)
}

/// What to subtract from two times to put them on one clock, or `None` if only one is aware.
#[inline]
pub fn relative_offsets(
    left: Option<&Value>,
    right: Option<&Value>,
    offsets: impl FnOnce() -> Result<(Option<i64>, Option<i64>)>,
) -> Result<Option<(i64, i64)>> {
    Ok(match if is_same(left, right) { (None, None) } else { offsets()? } {
        (None, None) => Some((0, 0)),
        (left, right) => left.zip(right),
    })
}

/// Compares a naive time with an aware one.
pub fn compare_mixed(vm: &Vm, op: CompareOp, kind: &str) -> Result<Value> {
    match op {
        CompareOp::Eq | CompareOp::Ne => Ok(op.holds(None).into()),
        _ => Err(vm.type_error(format!("can't compare offset-naive and offset-aware {kind}"))),
    }
}

fn check_offset(vm: &Vm, offset: &Delta) -> Result<()> {
    if offset.length().abs() < DAY.into() {
        return Ok(());
    }
    Err(vm.value_error(format!(
        "offset must be a timedelta strictly between -timedelta(hours=24) and timedelta(hours=24), not {}",
        vm.repr(&offset.into())?
    )))
}

#[derive(Clone, Copy)]
pub enum Offset {
    Utc,
    Daylight,
}

impl Offset {
    /// `zone.utcoffset(moment)` or `zone.dst(moment)`, checked.
    #[inline]
    pub fn ask(self, vm: &Vm, zone: Option<&Value>, moment: &Value) -> Result<Option<Obj<Delta>>> {
        zone.map_or(Ok(None), |zone| self.ask_zone(vm, zone, moment))
    }

    fn ask_zone(self, vm: &Vm, zone: &Value, moment: &Value) -> Result<Option<Obj<Delta>>> {
        let method = match self {
            Offset::Utc if let Some(zone) = zone.exact::<TimeZone>() => return Ok(Some(zone.offset.clone())),
            Offset::Utc => name!("utcoffset"),
            Offset::Daylight => name!("dst"),
        };
        let offset = match zone.exact::<ZoneInfo>() {
            Some(zone) => zone.offset(vm, self, moment)?,
            None => vm.call_method(zone, method, std::slice::from_ref(moment))?,
        };
        let Some(offset) = non_none(&offset) else { return Ok(None) };
        let offset = offset.into_obj::<Delta>().map_err(|found| {
            vm.type_error(format!("tzinfo.{method}() must return None or timedelta, not '{}'", found.type_name()))
        })?;
        check_offset(vm, &offset)?;
        Ok(Some(offset))
    }

    /// As `ask`, in microseconds.
    #[inline]
    pub fn length(self, vm: &Vm, zone: Option<&Value>, moment: &Value) -> Result<Option<i64>> {
        Ok(self.ask(vm, zone, moment)?.map(|offset| offset.length() as i64))
    }
}

/// `zone.tzname(moment)`, checked.
pub fn name(vm: &Vm, zone: Option<&Value>, moment: &Value) -> Result<Option<Obj<Str>>> {
    let Some(zone) = zone else { return Ok(None) };
    let name = vm.call_method(zone, name!("tzname"), std::slice::from_ref(moment))?;
    non_none(&name).map(Value::into_obj).transpose().map_err(|found| {
        vm.type_error(format!("tzinfo.tzname() must return None or a string, not '{}'", found.type_name()))
    })
}

pub fn from_utc(vm: &Vm, zone: &Value, moment: Value) -> Result<Value> {
    vm.call_method(zone, name!("fromutc"), &[moment])
}

/// Checks the argument of `zone.fromutc`.
pub fn utc_argument<'a>(vm: &Vm, zone: &Value, moment: &'a Value) -> Result<&'a DateTime> {
    let moment = moment.downcast::<DateTime>().ok_or_else(|| vm.type_error("fromutc: argument must be a datetime"))?;
    if !is_same(moment.zone(), Some(zone)) {
        return Err(vm.value_error("fromutc: dt.tzinfo is not self"));
    }
    Ok(moment)
}

/// The abstract base class of time zones.
#[class(name = "datetime.tzinfo", methods = [TZINFO], subclassable)]
pub struct TzInfo {}

fn abstract_method(vm: &Vm, name: &str) -> Result<Value> {
    Err(vm.not_implemented_error(format!("a tzinfo subclass must implement {name}()")))
}

#[methods(TZINFO)]
impl TzInfo {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<TzInfo>> {
        vm.alloc_as(class, TzInfo { head: Header::new() })
    }

    /// The zone's name at a datetime.
    #[method]
    fn tzname(&self, vm: &Vm, _dt: &Value) -> Result<Value> {
        abstract_method(vm, "tzname")
    }

    /// How far the zone is ahead of UTC at a datetime.
    #[method]
    fn utcoffset(&self, vm: &Vm, _dt: &Value) -> Result<Value> {
        abstract_method(vm, "utcoffset")
    }

    /// How much of the offset at a datetime is daylight saving.
    #[method]
    fn dst(&self, vm: &Vm, _dt: &Value) -> Result<Value> {
        abstract_method(vm, "dst")
    }

    /// The local time for a datetime whose fields are in UTC.
    #[method]
    fn fromutc(this: &Value, vm: &Vm, dt: &Value) -> Result<Value> {
        let moment = utc_argument(vm, this, dt)?;
        let ask = |offset: Offset, moment, complaint| {
            offset.length(vm, Some(this), moment)?.ok_or_else(|| vm.value_error(format!("fromutc: {complaint}")))
        };
        let offset = ask(Offset::Utc, dt, "non-None utcoffset() result required")?;
        let standard = offset - ask(Offset::Daylight, dt, "non-None dst() result required")?;
        let result = moment.shifted(vm, standard.into(), 0)?;
        match ask(Offset::Daylight, &result, "tz.dst() gave inconsistent results; cannot convert")? {
            0 => Ok(result),
            daylight => moment.shifted(vm, (standard + daylight).into(), 0),
        }
    }

    #[method]
    fn __reduce__(this: &Value, vm: &Vm) -> Result<Value> {
        let args = match vm.get_optional_attr(this, name!("__getinitargs__"))? {
            Some(method) => vm.call(&method, &[])?,
            None => Tuple::empty().into(),
        };
        let state = vm.call_method(this, name!("__getstate__"), &[])?;
        Ok(tuple!(vm, this.class(), args, state))
    }
}

/// timezone(offset[, name]) -> a zone at a fixed offset from UTC
#[class(name = "datetime.timezone", base = TzInfo, methods = [TIMEZONE, EQUALITY])]
pub struct TimeZone {
    offset: Obj<Delta>,
    name: Option<Obj<Str>>,
}

#[derive(Default)]
struct Utc(OnceCell<Obj<TimeZone>>);

impl TimeZone {
    pub fn utc(vm: &Vm) -> &TimeZone {
        vm.state::<Utc>().0.get_or_init(|| {
            let offset = Delta::new(vm, 0).expect("zero is in range");
            vm.alloc(TimeZone { head: Header::new(), offset, name: None })
        })
    }

    pub fn new(vm: &Vm, offset: &Delta, name: Option<Obj<Str>>) -> Result<Obj<TimeZone>> {
        if name.is_none() && offset.length() == 0 {
            return Ok(TimeZone::utc(vm).to_obj());
        }
        check_offset(vm, offset)?;
        Ok(vm.alloc(TimeZone { head: Header::new(), offset: offset.to_obj(), name }))
    }

    /// The system's zone as it is at a timestamp.
    pub(crate) fn local(vm: &Vm, timestamp: i64) -> Result<Value> {
        let time = local::local_time(vm, timestamp)?;
        let offset = Delta::new(vm, (time.offset * SECOND).into())?;
        Ok(TimeZone::new(vm, &offset, Some(Str::new(vm, &time.zone_name())))?.into())
    }

    fn compare(&self, _: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
        let holds = |other: &TimeZone| op.holds(Some(self.offset.length().cmp(&other.offset.length()))).into();
        Ok(other.exact().map_or_else(Value::not_implemented, holds))
    }
}

pub fn check_moment<'a>(vm: &Vm, method: &str, moment: &'a Value) -> Result<Option<&'a DateTime>> {
    if moment.is_none() {
        return Ok(None);
    }
    moment.downcast().map(Some).ok_or_else(|| {
        vm.type_error(format!("{method}(dt) argument must be a datetime instance or None, not {}", moment.type_name()))
    })
}

comparisons!(EQUALITY, TimeZone, TimeZone::compare, __eq__ Eq __ne__ Ne);

#[methods(TIMEZONE)]
impl TimeZone {
    #[method(signature = "(offset, name=<unrepresentable>)")]
    fn __new__(_class: &Type, vm: &Vm, offset: &Delta, name: Option<&Str>) -> Result<Obj<TimeZone>> {
        TimeZone::new(vm, offset, name.map(Str::to_obj))
    }

    /// The name that was given, or else one such as UTC+09:00.
    #[method]
    fn tzname(&self, vm: &Vm, dt: &Value) -> Result<Obj<Str>> {
        check_moment(vm, "tzname", dt).map(|_| self.__str__(vm))
    }

    /// The fixed offset.
    #[method]
    fn utcoffset(&self, vm: &Vm, dt: &Value) -> Result<Obj<Delta>> {
        check_moment(vm, "utcoffset", dt).map(|_| self.offset.clone())
    }

    /// Always None.
    #[method]
    fn dst(&self, vm: &Vm, dt: &Value) -> Result<()> {
        check_moment(vm, "dst", dt).map(drop)
    }

    /// The local time for a datetime whose fields are in UTC.
    #[method]
    fn fromutc(&self, vm: &Vm, dt: &Value) -> Result<Value> {
        utc_argument(vm, &self.into(), dt)?.shifted(vm, self.offset.length(), 0)
    }

    #[method]
    fn __getinitargs__(&self, vm: &Vm) -> Value {
        let offset = self.offset.clone();
        match self.name.clone() {
            Some(name) => tuple!(vm, offset, name),
            None => tuple!(vm, offset),
        }
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        vm.hash(self.offset.as_value())
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Obj<Str> {
        let offset = Some(self.offset.length() as i64).filter(|&offset| offset != 0);
        self.name.clone().unwrap_or_else(|| Writer::default().text("UTC").offset(offset, ":").finish(vm))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let offset = vm.repr(self.offset.as_value())?;
        Ok(match &self.name {
            Some(name) => format!("datetime.timezone({offset}, {})", vm.repr(name.as_value())?),
            None if self.offset.length() == 0 => "datetime.timezone.utc".into(),
            None => format!("datetime.timezone({offset})"),
        })
    }
}
