//! Makes numbers from Python's other values.

use std::borrow::Cow;

use imugi_core::*;
use imugi_text::unicode;

use crate::arithmetic::status::*;
use crate::arithmetic::{Arithmetic, FAR, Kind, Number, Outcome, Settings, Short, digits, text};
use crate::context::Context;
use crate::current::or_current;
use crate::decimal::Decimal;

/// The value of a `Decimal` or an int.
#[inline(always)]
pub fn operand(value: &Value) -> Option<Cow<'_, Number>> {
    if let Some(decimal) = value.downcast::<Decimal>() {
        return Some(Cow::Borrowed(&decimal.number));
    }
    value
        .as_int()
        .map(|number| Cow::Owned(number.to_i64().map_or_else(|| Number::from_big(number.to_big(), 0), Number::from)))
}

/// The value of a `Decimal` or an int, if it is short.
#[inline(always)]
pub fn short_operand(value: &Value) -> Option<Short> {
    match value.as_small_int() {
        Some(number) => Some(Short { is_negative: number < 0, coefficient: number.unsigned_abs(), exponent: 0 }),
        None => value.exact::<Decimal>()?.number.short(),
    }
}

pub fn unsupported(vm: &Vm, value: &Value) -> Raised {
    vm.type_error(format!("conversion from {} to Decimal is not supported", value.type_name()))
}

/// An argument that must be a `Decimal` or an int.
pub struct Operand<'a>(pub Cow<'a, Number>);

impl<'a> FromArgument<'a> for Operand<'a> {
    #[inline(always)]
    fn from_argument(vm: &Vm, value: &'a Value, _: native::Parameter) -> Result<Operand<'a>> {
        operand(value).map(Operand).ok_or_else(|| unsupported(vm, value))
    }
}

/// Digits of any script count. The constructor also allows underscores, and whitespace around the number.
fn parse(string: &Str, is_lenient: bool) -> Option<Number> {
    if let Some(number) = string.as_ascii().and_then(|ascii| text::parse(ascii.as_bytes())) {
        return Some(number);
    }
    let to_ascii = |code| match unicode::decimal_value(code) {
        Some(digit) => b'0' + digit,
        None if unicode::is_space(code) => b' ',
        None => code.min(0x7f) as u8,
    };
    let ascii: Vec<u8> = string.text().chars().map(to_ascii).collect();
    text::parse(&if is_lenient {
        ascii.trim_ascii().iter().copied().filter(|&byte| byte != b'_').collect()
    } else {
        ascii
    })
}

fn from_parts(vm: &Vm, parts: &Value) -> Result<Number> {
    let parts = vm.to_tuple(parts)?;
    let [sign, coefficient, exponent] = parts.items() else {
        return Err(vm.value_error("argument must be a sequence of length 3"));
    };
    let up_to = |value: &Value, most: i64| value.as_int()?.to_i64().filter(|number| (0..=most).contains(number));
    let sign = up_to(sign, 1).ok_or_else(|| vm.value_error("sign must be an integer with the value 0 or 1"))?;
    let (kind, exponent) = match exponent.downcast::<Str>() {
        Some(code) if code.is("F") => (Kind::Infinite, 0),
        Some(code) if code.is("n") => (Kind::Quiet, 0),
        Some(code) if code.is("N") => (Kind::Signaling, 0),
        Some(_) => return Err(vm.value_error("string argument in the third position must be 'F', 'n' or 'N'")),
        None if exponent.is_int() => {
            (Kind::Finite, (vm.to_index(exponent, &exc::OverflowError)? as i64).clamp(-FAR, FAR))
        }
        None => return Err(vm.value_error("exponent must be an integer")),
    };
    let items = is_sequence(coefficient).then(|| vm.to_tuple(coefficient)).transpose()?;
    let ascii = items.and_then(|items| {
        items.items().iter().map(|digit| Some(b'0' + up_to(digit, 9)? as u8)).collect::<Option<Vec<_>>>()
    });
    let ascii = ascii.ok_or_else(|| vm.value_error("coefficient must be a tuple of digits"))?;
    let coefficient = digits::parse(ascii.iter().copied().filter(|_| kind != Kind::Infinite));
    Ok(Number { coefficient, exponent, is_negative: sign == 1, kind })
}

fn is_sequence(value: &Value) -> bool {
    value.downcast::<Tuple>().is_some() || value.downcast::<List>().is_some()
}

/// The exact number that a value stands for, or `None` for malformed text. The caller deals with floats.
fn interpret(vm: &Vm, value: &Value, is_lenient: bool) -> Result<Option<Number>> {
    match (value.downcast::<Str>(), operand(value)) {
        (Some(string), _) => Ok(parse(string, is_lenient)),
        (_, Some(number)) => Ok(Some(number.into_owned())),
        _ if is_sequence(value) => from_parts(vm, value).map(Some),
        _ => Err(unsupported(vm, value)),
    }
}

/// What `Decimal(value, context)` holds.
pub fn exactly(vm: &Vm, value: &Value, context: Option<&Value>) -> Result<Number> {
    let signal = |condition, number| or_current(vm, context)?.signal(vm, condition).map(|()| number);
    if let Some(float) = value.as_float() {
        return signal(FLOAT_OPERATION, Number::from_float(float));
    }
    let Some(number) = interpret(vm, value, true)? else { return signal(CONVERSION_SYNTAX, Number::NAN) };
    let is_in_range = number.exponent >= Settings::WIDEST.tiny() && number.adjusted() <= Settings::WIDEST.max_exponent;
    if is_in_range { Ok(number) } else { signal(INVALID, Number::NAN) }
}

/// What `from_float` holds.
pub fn from_real(vm: &Vm, value: &Value) -> Result<Number> {
    let number = value
        .as_float()
        .map(Number::from_float)
        .or_else(|| operand(value).filter(|_| value.is_int()).map(Cow::into_owned));
    number.ok_or_else(|| vm.type_error("argument must be int or float"))
}

fn admit(arithmetic: &mut Arithmetic, number: Option<Number>) -> Outcome {
    let room = arithmetic.settings.precision - i64::from(arithmetic.settings.clamps);
    match number.filter(|number| !number.is_nan() || number.coefficient.is_zero() || number.digits() <= room) {
        Some(number) => arithmetic.fit(number),
        None => arithmetic.fail(CONVERSION_SYNTAX),
    }
}

#[methods(CONTEXT)]
impl Context {
    /// A Decimal that is rounded to this context.
    #[method(signature = "(num='0', /)")]
    fn create_decimal(&self, vm: &Vm, num: &Value) -> Result<Value> {
        if num.as_float().is_some() {
            self.signal(vm, FLOAT_OPERATION)?;
            return self.create_decimal_from_float(vm, num);
        }
        let number = interpret(vm, num, false)?;
        self.compute(vm, |arithmetic| admit(arithmetic, number))
    }

    /// A float's value, rounded to this context.
    #[method]
    fn create_decimal_from_float(&self, vm: &Vm, f: &Value) -> Result<Value> {
        let number = from_real(vm, f)?;
        self.compute(vm, |arithmetic| arithmetic.fit(number))
    }
}
