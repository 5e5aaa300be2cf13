//! The General Decimal Arithmetic specification, with no Python in it. This file has numbers, and fits them to contexts.

mod basic;
pub mod digits;
mod logical;
mod order;
mod short;
pub mod text;
mod transcendental;

use std::cmp::Ordering;

use dashu_int::{IBig, Sign, UBig};
pub use digits::TooLarge;
pub use short::Short;

use self::digits::Dropped;

pub const MAX_PRECISION: i64 = 999_999_999_999_999_999;
pub const MAX_EXPONENT: i64 = 999_999_999_999_999_999;
/// Past every context's range, and small enough to add two of.
pub const FAR: i64 = 4 * MAX_EXPONENT;

/// Conditions, as bits. The signals come first, in order of precedence.
pub mod status {
    pub const INVALID: u16 = 1;
    pub const FLOAT_OPERATION: u16 = 1 << 1;
    pub const DIVISION_BY_ZERO: u16 = 1 << 2;
    pub const OVERFLOW: u16 = 1 << 3;
    pub const UNDERFLOW: u16 = 1 << 4;
    pub const SUBNORMAL: u16 = 1 << 5;
    pub const INEXACT: u16 = 1 << 6;
    pub const ROUNDED: u16 = 1 << 7;
    pub const CLAMPED: u16 = 1 << 8;
    pub const SIGNALS: u16 = (1 << 9) - 1;
    /// These are kinds of invalid operation.
    pub const CONVERSION_SYNTAX: u16 = 1 << 9;
    pub const DIVISION_IMPOSSIBLE: u16 = 1 << 10;
    pub const DIVISION_UNDEFINED: u16 = 1 << 11;
}

use status::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Up,
    Down,
    Ceiling,
    Floor,
    HalfUp,
    HalfDown,
    HalfEven,
    ZeroFiveUp,
}

impl Rounding {
    /// Whether an inexact magnitude goes up, given how its dropped digits compare with half of the last that is kept.
    #[inline(always)]
    fn goes_away(self, is_negative: bool, half: Ordering, last_digit: impl FnOnce() -> u8) -> bool {
        match self {
            Rounding::Up => true,
            Rounding::Down => false,
            Rounding::Ceiling => !is_negative,
            Rounding::Floor => is_negative,
            Rounding::HalfUp => half.is_ge(),
            Rounding::HalfDown => half.is_gt(),
            Rounding::HalfEven => half.is_gt() || half.is_eq() && last_digit() % 2 == 1,
            Rounding::ZeroFiveUp => last_digit().is_multiple_of(5),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub precision: i64,
    pub max_exponent: i64,
    pub min_exponent: i64,
    pub rounding: Rounding,
    pub clamps: bool,
    pub capitals: bool,
}

impl Settings {
    pub const WIDEST: Settings = Settings {
        precision: MAX_PRECISION,
        max_exponent: MAX_EXPONENT,
        min_exponent: -MAX_EXPONENT,
        rounding: Rounding::HalfEven,
        clamps: false,
        capitals: true,
    };

    /// The exponent of the smallest subnormal.
    #[inline]
    pub fn tiny(&self) -> i64 {
        self.min_exponent - self.precision + 1
    }

    /// The exponent of the largest number.
    #[inline]
    pub fn top(&self) -> i64 {
        self.max_exponent - self.precision + 1
    }

    /// Whether a finite number needs no rounding, and is far from the limits.
    #[inline(always)]
    fn holds(&self, digits: i64, exponent: i64) -> bool {
        digits <= self.precision && (self.min_exponent..=self.ceiling()).contains(&(exponent + digits - 1))
    }

    /// The largest exponent that a result may have.
    #[inline]
    fn ceiling(&self) -> i64 {
        if self.clamps { self.top() } else { self.max_exponent }
    }
}

/// In the total order's sequence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Finite,
    Infinite,
    Signaling,
    Quiet,
}

#[derive(Clone)]
pub struct Number {
    /// A NaN's payload.
    pub coefficient: UBig,
    pub exponent: i64,
    pub is_negative: bool,
    pub kind: Kind,
}

impl Number {
    pub const NAN: Number = Number::special(false, Kind::Quiet);

    #[inline]
    pub const fn new(is_negative: bool, coefficient: UBig, exponent: i64) -> Number {
        Number { coefficient, exponent, is_negative, kind: Kind::Finite }
    }

    pub const fn special(is_negative: bool, kind: Kind) -> Number {
        Number { coefficient: UBig::ZERO, exponent: 0, is_negative, kind }
    }

    pub const fn infinity(is_negative: bool) -> Number {
        Number::special(is_negative, Kind::Infinite)
    }

    pub fn from_big(number: IBig, exponent: i64) -> Number {
        let (sign, magnitude) = number.into_parts();
        Number::new(sign == Sign::Negative, magnitude, exponent)
    }

    pub fn from_float(float: f64) -> Number {
        if !float.is_finite() {
            return if float.is_nan() { Number::NAN } else { Number::infinity(float < 0.0) };
        }
        let (mantissa, exponent) = imugi_numeric::float::decompose(float);
        let zeros = mantissa.trailing_zeros() % 64;
        let (odd, exponent) = (UBig::from(mantissa >> zeros), if mantissa == 0 { 0 } else { exponent + zeros as i32 });
        let coefficient =
            if exponent < 0 { odd * UBig::from(5_u8).pow(-exponent as usize) } else { odd << exponent as usize };
        Number::new(float.is_sign_negative(), coefficient, exponent.min(0).into())
    }

    #[inline]
    pub fn is_finite(&self) -> bool {
        self.kind == Kind::Finite
    }

    #[inline]
    pub fn is_infinite(&self) -> bool {
        self.kind == Kind::Infinite
    }

    #[inline]
    pub fn is_nan(&self) -> bool {
        self.kind > Kind::Infinite
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.is_finite() && self.coefficient.is_zero()
    }

    #[inline]
    pub fn digits(&self) -> i64 {
        digits::count(&self.coefficient)
    }

    /// The coefficient of a finite number, if it fits in a word.
    #[inline(always)]
    fn word(&self) -> Option<u64> {
        u64::try_from(&self.coefficient).ok().filter(|_| self.is_finite())
    }

    /// The exponent of the first digit.
    #[inline]
    pub fn adjusted(&self) -> i64 {
        self.exponent + self.digits() - 1
    }

    pub fn with_sign(&self, is_negative: bool) -> Number {
        Number { is_negative, ..self.clone() }
    }

    pub fn is_integer(&self) -> bool {
        self.is_finite() && (self.exponent >= 0 || digits::truncate(&self.coefficient, -self.exponent).1.is_none())
    }

    pub fn signed(&self, magnitude: UBig) -> IBig {
        IBig::from_parts(if self.is_negative { Sign::Negative } else { Sign::Positive }, magnitude)
    }

    /// A finite number, rounded to an integer.
    pub fn to_integer(&self, rounding: Rounding) -> Result<IBig, TooLarge> {
        Ok(self.signed(self.rescaled(0, rounding)?.0.coefficient))
    }

    /// Without zeros at the end of the coefficient.
    pub fn stripped(&self) -> Number {
        let mut number = self.clone();
        number.exponent += digits::strip_zeros(&mut number.coefficient, i64::MAX);
        number
    }

    #[inline]
    fn rounds_away(&self, kept: &UBig, dropped: Dropped, rounding: Rounding) -> bool {
        dropped.is_some_and(|half| rounding.goes_away(self.is_negative, half, || kept % 10_u8))
    }

    /// A finite number with another exponent, and whether that changed its value.
    #[inline(always)]
    pub fn rescaled(&self, exponent: i64, rounding: Rounding) -> Result<(Number, bool), TooLarge> {
        if exponent <= self.exponent {
            return Ok((
                Number::new(self.is_negative, digits::extend(&self.coefficient, self.exponent - exponent)?, exponent),
                false,
            ));
        }
        let (mut kept, dropped) = digits::truncate(&self.coefficient, exponent - self.exponent);
        if self.rounds_away(&kept, dropped, rounding) {
            kept += 1_u8;
        }
        Ok((Number::new(self.is_negative, kept, exponent), dropped.is_some()))
    }

    /// With no more than so many digits, and whether that changed its value.
    pub fn shortened(&self, digits: i64, exponent: i64, rounding: Rounding) -> Result<(Number, bool), TooLarge> {
        let (mut number, is_inexact) = self.rescaled(exponent, rounding)?;
        if is_inexact && number.digits() > digits {
            (number.coefficient, number.exponent) = (number.coefficient / 10_u8, exponent + 1);
        }
        Ok((number, is_inexact))
    }
}

impl From<i64> for Number {
    #[inline]
    fn from(number: i64) -> Number {
        Number::new(number < 0, number.unsigned_abs().into(), 0)
    }
}

impl From<Ordering> for Number {
    fn from(ordering: Ordering) -> Number {
        Number::from(ordering as i64)
    }
}

pub type Outcome = Result<Number, TooLarge>;

/// A context's settings, and the conditions that one operation has met.
pub struct Arithmetic {
    pub settings: Settings,
    pub status: u16,
}

impl Arithmetic {
    #[inline]
    pub fn new(settings: Settings) -> Arithmetic {
        Arithmetic { settings, status: 0 }
    }

    #[cold]
    pub fn fail(&mut self, condition: u16) -> Outcome {
        self.status |= condition;
        Ok(Number::NAN)
    }

    /// The result, if an operand is a NaN.
    #[inline]
    fn propagate(&mut self, operands: &[&Number]) -> Option<Outcome> {
        let quiet = operands.iter().find(|operand| operand.is_nan())?;
        let signaling =
            operands.iter().find(|operand| operand.kind == Kind::Signaling).inspect(|_| self.status |= INVALID);
        Some(self.fit(Number { kind: Kind::Quiet, ..(*signaling.unwrap_or(quiet)).clone() }))
    }

    fn largest(&self, is_negative: bool) -> Outcome {
        Ok(Number::new(is_negative, digits::power(self.settings.precision)? - 1_u8, self.settings.top()))
    }

    fn overflow(&mut self, number: &Number) -> Outcome {
        self.status |= OVERFLOW | INEXACT | ROUNDED;
        let is_infinite = number.rounds_away(&9_u8.into(), Some(Ordering::Greater), self.settings.rounding);
        if is_infinite { Ok(Number::infinity(number.is_negative)) } else { self.largest(number.is_negative) }
    }

    /// Rounds an exact result to the precision and the range of exponents.
    #[inline(always)]
    pub fn fit(&mut self, number: Number) -> Outcome {
        if number.is_finite() && self.settings.holds(number.digits(), number.exponent) {
            Ok(number)
        } else {
            self.adjust(number)
        }
    }

    fn adjust(&mut self, mut number: Number) -> Outcome {
        let (settings, adjusted) = (self.settings, number.adjusted());
        if !number.is_finite() {
            number.coefficient = digits::low(&number.coefficient, settings.precision - i64::from(settings.clamps));
            return Ok(number);
        }
        if number.is_zero() {
            let exponent = number.exponent.min(settings.ceiling()).max(settings.tiny());
            self.status |= if exponent == number.exponent { 0 } else { CLAMPED };
            return Ok(Number { exponent, ..number });
        }
        if adjusted > settings.max_exponent {
            return self.overflow(&number);
        }
        let is_subnormal = adjusted < settings.min_exponent;
        let least = adjusted.max(settings.min_exponent) - settings.precision + 1;
        self.status |= if is_subnormal { SUBNORMAL } else { 0 };
        if number.exponent < least {
            let (rounded, is_inexact) = number.shortened(settings.precision, least, settings.rounding)?;
            self.status |= ROUNDED | if rounded.is_zero() { CLAMPED } else { 0 };
            if is_inexact {
                self.status |= if is_subnormal { INEXACT | UNDERFLOW } else { INEXACT };
            }
            return if rounded.exponent > settings.top() { self.overflow(&rounded) } else { Ok(rounded) };
        }
        if number.exponent > settings.ceiling() {
            self.status |= CLAMPED;
            return Ok(number.rescaled(settings.ceiling(), settings.rounding)?.0);
        }
        Ok(number)
    }

    /// Runs an operation with another rounding.
    #[inline]
    pub fn rounding(&mut self, rounding: Rounding, operation: impl FnOnce(&mut Arithmetic) -> Outcome) -> Outcome {
        let usual = std::mem::replace(&mut self.settings.rounding, rounding);
        let result = operation(self);
        self.settings.rounding = usual;
        result
    }
}
