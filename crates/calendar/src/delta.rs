//! `timedelta`.

use std::cell::Cell;

use imugi_core::*;
use imugi_numeric::{float, int};
use imugi_support::{comparisons, tuple};

use crate::cached_hash;
use crate::civil::{Clock, DAY, HOUR, MINUTE, SECOND};

pub const MAX_DAYS: i32 = 999_999_999;

/// timedelta(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0)
///
/// A length of time.
#[class(name = "datetime.timedelta", methods = [DELTA, ORDER], subclassable)]
pub struct Delta {
    hash: Cell<i64>,
    pub days: i32,
    seconds: i32,
    microseconds: i32,
}

const _: () = assert!(size_of::<Delta>() == 40 && std::mem::offset_of!(Delta, days) == 24);

impl Delta {
    #[inline]
    fn normalized(vm: &Vm, length: i128) -> Result<Delta> {
        // A 128-bit division is slow, and only needed past 292,000 years.
        let (days, rest) = match i64::try_from(length) {
            Ok(length) => (length.div_euclid(DAY).into(), length.rem_euclid(DAY)),
            Err(_) => (length.div_euclid(DAY.into()), length.rem_euclid(DAY.into()) as i64),
        };
        let days = i32::try_from(days).map_err(|_| too_large(vm))?;
        if !(-MAX_DAYS..=MAX_DAYS).contains(&days) {
            return Err(vm.overflow_error(format!("days={days}; must have magnitude <= {MAX_DAYS}")));
        }
        let (seconds, microseconds) = ((rest / SECOND) as i32, (rest % SECOND) as i32);
        Ok(Delta { head: Header::new(), hash: Cell::new(-1), days, seconds, microseconds })
    }

    #[inline]
    pub fn new(vm: &Vm, microseconds: i128) -> Result<Obj<Delta>> {
        Ok(vm.alloc(Delta::normalized(vm, microseconds)?))
    }

    fn from_big(vm: &Vm, microseconds: imugi_numeric::Result<IBig>) -> Result<Value> {
        let microseconds = microseconds.map_err(|error| vm.numeric_error(error))?;
        Ok(Delta::new(vm, microseconds.try_into().map_err(|_| too_large(vm))?)?.into())
    }

    /// In microseconds.
    #[inline]
    pub fn length(&self) -> i128 {
        i128::from(self.days) * i128::from(DAY) + i128::from(self.time_of_day())
    }

    #[inline]
    fn time_of_day(&self) -> i64 {
        i64::from(self.seconds) * SECOND + i64::from(self.microseconds)
    }

    /// The hash that a delta of this length has.
    pub fn hash_length(vm: &Vm, microseconds: i128) -> Result<i64> {
        vm.hash_items(&Delta::normalized(vm, microseconds)?.parts())
    }

    fn parts(&self) -> [Value; 3] {
        [self.days, self.seconds, self.microseconds].map(Value::from)
    }

    fn compare(&self, _: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
        let holds = |other: &Delta| op.holds(Some(self.length().cmp(&other.length()))).into();
        Ok(other.downcast().map_or_else(Value::not_implemented, holds))
    }

    fn combine(&self, vm: &Vm, other: &Value, operation: impl FnOnce(i128, i128) -> Result<i128>) -> Result<Value> {
        let Some(other) = other.downcast::<Delta>() else { return Ok(Value::not_implemented()) };
        Ok(Delta::new(vm, operation(self.length(), other.length())?)?.into())
    }

    /// Multiplies by an int or a float, or by its reciprocal, rounding to even.
    fn scale(&self, vm: &Vm, factor: &Value, divides: bool) -> Result<Value> {
        let (top, bottom) = match factor.as_int() {
            Some(number) => (number.to_big(), IBig::ONE),
            None if factor.as_float().is_some() => integer_ratio(vm, factor)?,
            None => return Ok(Value::not_implemented()),
        };
        let (top, bottom) = if divides { (bottom, top) } else { (top, bottom) };
        Delta::from_big(vm, int::div_nearest(&(top * self.length()), &bottom))
    }
}

fn too_large(vm: &Vm) -> Raised {
    vm.overflow_error("Python int too large to convert to C int")
}

fn integer_ratio(vm: &Vm, number: &Value) -> Result<(IBig, IBig)> {
    let ratio = vm.call_method(number, name!("as_integer_ratio"), &[])?;
    let Some(pair) = ratio.downcast::<Tuple>() else {
        let found = ratio.type_name();
        return Err(
            vm.type_error(format!("unexpected return type from as_integer_ratio(): expected tuple, not '{found}'"))
        );
    };
    let [top, bottom] = pair.items() else { return Err(vm.value_error("as_integer_ratio() must return a 2-tuple")) };
    let pair = top.as_int().zip(bottom.as_int()).map(|(top, bottom)| (top.to_big(), bottom.to_big()));
    pair.ok_or_else(|| vm.type_error("as_integer_ratio() must return integers"))
}

fn div_mod(vm: &Vm, left: i128, right: i128) -> Result<(i128, i128)> {
    let quotient = left.checked_div(right).ok_or_else(|| vm.zero_division_error("division by zero"))?;
    let rest = left - quotient * right;
    Ok(if rest != 0 && (rest < 0) != (right < 0) { (quotient - 1, rest + right) } else { (quotient, rest) })
}

/// Adds up amounts that may be huge or fractional. Fractions of a microsecond are rounded once, at the end.
fn sum_exactly(vm: &Vm, amounts: &[(Option<&Value>, i64, &str)]) -> Result<i128> {
    let whole = |number: f64| float::to_int(number).map_err(|error| vm.numeric_error(error));
    let (mut total, mut leftover) = (IBig::ZERO, 0.0);
    for &(amount, unit, name) in amounts {
        let Some(amount) = amount else { continue };
        if let Some(number) = amount.as_int() {
            total += number.to_big() * unit;
        } else if let Some(number) = amount.as_float() {
            let part = number.fract() * unit as f64;
            total += whole(number)? * unit + part as i64;
            leftover += part.fract();
        } else {
            return Err(
                vm.type_error(format!("unsupported type for timedelta {name} component: {}", amount.type_name()))
            );
        }
    }
    let total = i128::try_from(total).map_err(|_| too_large(vm))?;
    let parity = (total & 1) as f64;
    let is_tie = leftover.fract().abs() == 0.5;
    let rounded = if is_tie { (leftover + parity).round_ties_even() - parity } else { leftover.round() };
    Ok(total.saturating_add(rounded as i128))
}

comparisons!(ORDER, Delta, Delta::compare);

#[methods(DELTA)]
impl Delta {
    #[method(signature = "(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0)")]
    fn __new__(
        class: &Type,
        vm: &Vm,
        days: Option<&Value>,
        seconds: Option<&Value>,
        microseconds: Option<&Value>,
        milliseconds: Option<&Value>,
        minutes: Option<&Value>,
        hours: Option<&Value>,
        weeks: Option<&Value>,
    ) -> Result<Obj<Delta>> {
        let amounts = [
            (microseconds, 1, "microseconds"),
            (milliseconds, 1000, "milliseconds"),
            (seconds, SECOND, "seconds"),
            (minutes, MINUTE, "minutes"),
            (hours, HOUR, "hours"),
            (days, DAY, "days"),
            (weeks, 7 * DAY, "weeks"),
        ];
        let small = amounts.iter().try_fold(0, |total, &(amount, unit, _)| {
            Some(total + i128::from(amount.map_or(Some(0), Value::as_small_int)?) * i128::from(unit))
        });
        vm.alloc_as(class, Delta::normalized(vm, small.map_or_else(|| sum_exactly(vm, &amounts), Ok)?)?)
    }

    /// The number of days.
    #[getter]
    fn days(&self) -> i32 {
        self.days
    }

    /// The seconds past the days, from 0 to 86399.
    #[getter]
    fn seconds(&self) -> i32 {
        self.seconds
    }

    /// The microseconds past the seconds, from 0 to 999999.
    #[getter]
    fn microseconds(&self) -> i32 {
        self.microseconds
    }

    /// The length in seconds.
    #[method]
    fn total_seconds(&self) -> imugi_numeric::Result<f64> {
        match i64::try_from(self.length()) {
            Ok(length) => int::true_div_i64(length, SECOND),
            Err(_) => int::true_div(&self.length().into(), &SECOND.into()),
        }
    }

    #[method]
    fn __repr__(&self) -> String {
        let parts = [("days", self.days), ("seconds", self.seconds), ("microseconds", self.microseconds)];
        let parts: Vec<_> = parts.iter().filter(|part| part.1 != 0).map(|(name, n)| format!("{name}={n}")).collect();
        format!("{}({})", self.class().full_name(), if parts.is_empty() { "0".into() } else { parts.join(", ") })
    }

    #[method]
    fn __str__(&self) -> String {
        let Clock { hour, minute, second, microsecond, .. } = Clock::from_microseconds(self.time_of_day());
        let days = match self.days {
            0 => String::new(),
            days @ (1 | -1) => format!("{days} day, "),
            days => format!("{days} days, "),
        };
        let fraction = if microsecond == 0 { String::new() } else { format!(".{microsecond:06}") };
        format!("{days}{hour}:{minute:02}:{second:02}{fraction}")
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        cached_hash(&self.hash, || vm.hash_items(&self.parts()))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        tuple!(vm, self.class(), Tuple::new(vm, self.parts()))
    }

    #[method]
    fn __bool__(&self) -> bool {
        self.length() != 0
    }

    #[method]
    fn __pos__(&self, vm: &Vm) -> Result<Obj<Delta>> {
        Delta::new(vm, self.length())
    }

    #[method]
    fn __neg__(&self, vm: &Vm) -> Result<Obj<Delta>> {
        Delta::new(vm, -self.length())
    }

    #[method]
    fn __abs__(&self, vm: &Vm) -> Result<Obj<Delta>> {
        Delta::new(vm, self.length().abs())
    }

    #[method]
    #[method(name = "__radd__")]
    fn __add__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        self.combine(vm, other, |left, right| Ok(left + right))
    }

    #[method]
    fn __sub__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        self.combine(vm, other, |left, right| Ok(left - right))
    }

    #[method]
    fn __rsub__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        self.combine(vm, other, |right, left| Ok(left - right))
    }

    #[method]
    #[method(name = "__rmul__")]
    fn __mul__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        match other.as_small_int() {
            Some(factor) => Ok(Delta::new(vm, self.length().saturating_mul(factor.into()))?.into()),
            None => self.scale(vm, other, false),
        }
    }

    #[method]
    fn __truediv__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        match other.downcast::<Delta>() {
            Some(other) => int::true_div(&self.length().into(), &other.length().into()).into_result(vm),
            None => self.scale(vm, other, true),
        }
    }

    #[method]
    fn __floordiv__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        if let Some(other) = other.downcast::<Delta>() {
            return Ok(IBig::from(div_mod(vm, self.length(), other.length())?.0).into());
        }
        let Some(divisor) = other.as_int() else { return Ok(Value::not_implemented()) };
        Delta::from_big(vm, int::floor_div(&self.length().into(), &divisor.as_big()))
    }

    #[method]
    fn __mod__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        self.combine(vm, other, |left, right| Ok(div_mod(vm, left, right)?.1))
    }

    #[method]
    fn __divmod__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        let Some(other) = other.downcast::<Delta>() else { return Ok(Value::not_implemented()) };
        let (quotient, rest) = div_mod(vm, self.length(), other.length())?;
        Ok(tuple!(vm, IBig::from(quotient), Delta::new(vm, rest)?))
    }

    #[method]
    fn __rtruediv__(this: &Value, vm: &Vm, other: &Value) -> Result<Value> {
        other.downcast::<Delta>().map_or(Ok(Value::not_implemented()), |other| other.__truediv__(vm, this))
    }

    #[method]
    fn __rfloordiv__(this: &Value, vm: &Vm, other: &Value) -> Result<Value> {
        other.downcast::<Delta>().map_or(Ok(Value::not_implemented()), |other| other.__floordiv__(vm, this))
    }

    #[method]
    fn __rmod__(this: &Value, vm: &Vm, other: &Value) -> Result<Value> {
        other.downcast::<Delta>().map_or(Ok(Value::not_implemented()), |other| other.__mod__(vm, this))
    }

    #[method]
    fn __rdivmod__(this: &Value, vm: &Vm, other: &Value) -> Result<Value> {
        other.downcast::<Delta>().map_or(Ok(Value::not_implemented()), |other| other.__divmod__(vm, this))
    }
}
