//! Dates, times and time zones: `_datetime` and `_zoneinfo`. The objects have the layouts of CPython's `datetime.h`.

mod civil;
mod date;
mod datetime;
mod delta;
mod iso;
mod local;
mod strftime;
mod time;
mod zone;
mod zoneinfo;

pub use date::Date;
pub use datetime::DateTime;
pub use delta::Delta;
use imugi_core::*;
use imugi_support::Initializer;
pub use time::Time;
pub use zone::{TimeZone, TzInfo};

use crate::civil::{Clock, DAY, Day, MINUTE};

pub static MODULES: &[(&str, Initializer)] = &[("_datetime", initialize), ("_zoneinfo", zoneinfo::initialize)];

fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let delta = |microseconds: i128| Delta::new(vm, microseconds).map(Value::from);
    let zone = |offset: i64| TimeZone::new(vm, &*Delta::new(vm, offset.into())?, None).map(Value::from);
    let moment = |day, clock| Value::from(DateTime::new(vm, day, clock, None));
    let time = |clock| Value::from(Time::new(vm, clock, None));
    let longest = i128::from(delta::MAX_DAYS) * i128::from(DAY);
    let limits = [
        (Date::type_object(), Date::new(vm, Day::MIN).into(), Date::new(vm, Day::MAX).into(), Some(DAY)),
        (DateTime::type_object(), moment(Day::MIN, Clock::MIN), moment(Day::MAX, Clock::MAX), Some(1)),
        (Time::type_object(), time(Clock::MIN), time(Clock::MAX), Some(1)),
        (Delta::type_object(), delta(-longest)?, delta(longest + i128::from(DAY) - 1)?, Some(1)),
        (TimeZone::type_object(), zone(MINUTE - DAY)?, zone(DAY - MINUTE)?, None),
    ];
    for (class, min, max, resolution) in limits {
        let dict = class.dict(vm);
        dict.set_str(name!("min"), min);
        dict.set_str(name!("max"), max);
        if let Some(resolution) = resolution {
            dict.set_str(name!("resolution"), delta(resolution.into())?);
        }
        module.add_type(vm, class);
    }
    TimeZone::type_object().dict(vm).set_str(name!("utc"), TimeZone::utc(vm).into());
    module.add_type(vm, TzInfo::type_object());
    module.add(vm, "UTC", TimeZone::utc(vm))?;
    module.add(vm, "MINYEAR", Day::MIN.year)?;
    module.add(vm, "MAXYEAR", Day::MAX.year)
}

/// The bytes of a pickled object, if a constructor's first argument looks like them. Python 2 pickled them as text.
fn pickled_state<const N: usize>(
    vm: &Vm,
    first: &Value,
    kind: &str,
    is_plausible: fn(&[u32; N]) -> bool,
) -> Result<Option<[u8; N]>> {
    let state = match first.downcast::<Bytes>() {
        Some(bytes) => Text::Latin1(bytes.as_slice()),
        None => first.downcast::<Str>().map_or(Text::EMPTY, Str::text),
    };
    let Some(codes) = (state.len() == N).then(|| std::array::from_fn(|at| state.at(at))).filter(is_plausible) else {
        return Ok(None);
    };
    if state.max_char() > 0xff {
        return Err(vm.value_error(format!(
            "Failed to encode latin1 string when unpickling a {kind} object. \
             pickle.load(data, encoding='latin1') is assumed."
        )));
    }
    Ok(Some(codes.map(|code| code as u8)))
}

/// Converts an argument that only a pickle may leave out.
#[inline]
fn required(vm: &Vm, value: Option<&Value>, name: &str, position: usize) -> Result<i32> {
    let missing = || vm.type_error(format!("function missing required argument '{name}' (pos {position})"));
    field(vm, value.ok_or_else(missing)?)
}

#[inline]
fn field(vm: &Vm, value: &Value) -> Result<i32> {
    match value.as_small_int().map(i32::try_from) {
        Some(Ok(number)) => Ok(number),
        _ => Ok(vm.to_bounded(value, i32::MIN.into(), i32::MAX.into(), "int")? as i32),
    }
}

/// The hash in an object's cache, where -1 means that there is none yet.
#[inline]
fn cached_hash(cache: &std::cell::Cell<i64>, compute: impl FnOnce() -> Result<i64>) -> Result<i64> {
    if cache.get() == -1 {
        cache.set(compute()?);
    }
    Ok(cache.get())
}
