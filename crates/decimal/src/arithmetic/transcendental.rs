//! Exponentials, logarithms and powers, correctly rounded.
//!
//! Each is worked out in binary fixed point, with more digits each time until the rounding is beyond doubt. That would
//! never be so for an exact result, so those are found first.

use std::sync::LazyLock;

use dashu_int::ops::{BitTest, DivRemEuclid, Gcd, NthRoot, SquareRoot, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::status::*;
use super::{Arithmetic, FAR, Number, Outcome, Rounding, Settings, TooLarge, digits};

/// Bits that absorb the errors of a series.
const GUARD: usize = 32;
/// No context has room for `exp` of a number whose adjusted exponent is above this.
const MAX_MAGNITUDE: i64 = 19;

fn bits_for(digits: i64) -> Result<usize, TooLarge> {
    Ok(digits::check(digits)? * 10 / 3 + 16)
}

/// How often to halve an argument before summing a series.
fn reductions(bits: usize) -> usize {
    bits.isqrt() / 2
}

/// The logarithm of a number from 1 to 10. Square roots bring it near 1, where the series for atanh is quick.
fn ln_mantissa(mantissa: UBig, bits: usize) -> UBig {
    let (roots, guard) = (reductions(bits) / 2 + 2, reductions(bits) + GUARD);
    let (bits, one) = (bits + guard, UBig::ONE << (bits + guard));
    let root = (0..roots).fold(mantissa << guard, |number, _| (number << bits).sqrt());
    let mut term = ((&root - &one) << bits) / (root + one);
    let (square, mut sum) = (term.sqr() >> bits, term.clone());
    for divisor in (3_u64..).step_by(2) {
        term = (term * &square) >> bits;
        if term.is_zero() {
            break;
        }
        sum += &term / divisor;
    }
    sum >> (guard - roots - 1)
}

fn ln_ten(bits: usize) -> IBig {
    const KEPT_BITS: usize = 768;
    let compute = |bits| ln_mantissa(UBig::from(10_u8) << bits, bits);
    static KEPT: LazyLock<UBig> = LazyLock::new(|| ln_mantissa(UBig::from(10_u8) << KEPT_BITS, KEPT_BITS));
    KEPT_BITS.checked_sub(bits).map_or_else(|| compute(bits), |spare| &*KEPT >> spare).into()
}

/// `number * 10 ** exponent`, truncated.
fn scale(number: UBig, exponent: i64) -> Result<UBig, TooLarge> {
    if exponent < 0 { Ok(digits::truncate(&number, -exponent).0) } else { digits::extend(&number, exponent) }
}

fn ln_fixed(number: &Number, bits: usize) -> Result<IBig, TooLarge> {
    let mantissa = scale(&number.coefficient << bits, 1 - number.digits())?;
    Ok(((ln_ten(bits + 64) * number.adjusted()) >> 64) + ln_mantissa(mantissa, bits))
}

/// `exp` of a fixed-point number, with `places` digits after the first.
fn exp_fixed(power: IBig, bits: usize, places: i64) -> Outcome {
    // The power has fewer than 96 bits before the point, so this many more keep the multiple of ln(10) accurate.
    let (halvings, guard) = (reductions(bits) + 2, 96);
    let (tens, rest) = (power << guard).div_rem_euclid(ln_ten(bits + guard));
    let (small, bits) = (rest << (2 * halvings + GUARD) >> (guard + halvings), bits + 2 * halvings + GUARD);
    let (mut term, mut sum) = (small.clone(), (UBig::ONE << bits) + &small);
    for divisor in 2_u64.. {
        term = ((term * &small) >> bits) / divisor;
        if term.is_zero() {
            break;
        }
        sum += &term;
    }
    let mantissa = (0..halvings).fold(sum, |number, _| number.sqr() >> bits);
    let tens = i64::try_from(tens.clamp(IBig::from(-FAR), IBig::from(FAR))).unwrap_or(0);
    Ok(Number::new(false, digits::extend(&mantissa, places)? >> bits, tens - places))
}

/// The logarithm's adjusted exponent is at least this, and at most 21 more. The number is not 1.
fn ln_magnitude(number: &Number) -> Result<i64, TooLarge> {
    if !matches!(number.adjusted(), -1 | 0) {
        return Ok(0);
    }
    Ok(Arithmetic::new(Settings::WIDEST).subtract(number, &1.into())?.adjusted() - 1)
}

/// `base ** power` for a base with no zeros at its end, if that ends within about `limit` digits.
fn exact_power(base: &Number, power: &Number, limit: i64) -> Result<Option<Number>, TooLarge> {
    let power = power.stripped();
    // The power's denominator is at least 2 ** -exponent, and has to divide something below 2 ** 63.
    if power.exponent < -63 || power.adjusted() > MAX_MAGNITUDE + 2 {
        return Ok(None);
    }
    let (top, bottom) =
        (digits::extend(&power.coefficient, power.exponent.max(0))?, digits::power((-power.exponent).max(0))?);
    let common = (&top).gcd(&bottom);
    let (Ok(top), Ok(degree)) = (i128::try_from(top / &common), i64::try_from(bottom / common)) else {
        return Ok(None);
    };
    if base.exponent % degree != 0 || !base.coefficient.is_one() && degree > base.coefficient.bit_len() as i64 {
        return Ok(None);
    }
    let mut root =
        if base.coefficient.is_one() { UBig::ONE } else { NthRoot::nth_root(&base.coefficient, degree as usize) };
    let mut exponent = i128::from(base.exponent / degree);
    if !base.coefficient.is_one() && degree > 1 && root.pow(degree as usize) != base.coefficient {
        return Ok(None);
    }
    if power.is_negative {
        // Only a power of 2 or of 5 has a reciprocal that ends.
        let mut settings = Arithmetic::new(Settings { precision: root.bit_len() as i64, ..Settings::WIDEST });
        let reciprocal = settings.divide(&1.into(), &Number::new(false, root, 0))?;
        if settings.status != 0 {
            return Ok(None);
        }
        (root, exponent) = (reciprocal.coefficient, i128::from(reciprocal.exponent) - exponent);
    }
    let least_digits = (root.bit_len() as i128 - 1).saturating_mul(top) / 10 * 3;
    if least_digits > limit.into() {
        return Ok(None);
    }
    digits::check(least_digits as i64)?;
    let exponent = exponent.saturating_mul(top).clamp((-FAR).into(), FAR.into()) as i64;
    Ok(Some(Number::new(false, if root.is_one() { root } else { root.pow(top as usize) }, exponent)))
}

impl Arithmetic {
    /// `approximate` gives at least as many digits as it is asked for, and is wrong by less than 2 in the last.
    fn settle(&self, approximate: impl Fn(i64) -> Outcome) -> Outcome {
        let mut extra = 5;
        loop {
            let number = approximate(self.settings.precision + extra)?;
            // Rounding changes at the multiples of half a unit in the last place that is kept.
            let half = digits::power(number.digits() - self.settings.precision)? >> 1;
            if (&number.coefficient + 2_u8) % half > UBig::from(4_u8) {
                return Ok(number);
            }
            extra *= 3;
        }
    }

    /// Stands for `exp` of a number whose adjusted exponent is between these, if it is out of range or next to 1.
    fn extreme_exp(&self, is_negative: bool, least: i64, most: i64) -> Option<Outcome> {
        let places = self.settings.precision + 2;
        if least > MAX_MAGNITUDE {
            return Some(Ok(Number::new(false, UBig::ONE, if is_negative { -FAR } else { FAR })));
        }
        (most < -places).then(|| {
            let one = digits::power(places)?;
            Ok(Number::new(false, if is_negative { one - 1_u8 } else { one + 1_u8 }, -places))
        })
    }

    fn fit_evenly(&mut self, number: Number) -> Outcome {
        self.rounding(Rounding::HalfEven, |this| this.fit(number))
    }

    pub fn exp(&mut self, number: &Number) -> Outcome {
        if let Some(result) = self.propagate(&[number]) {
            return result;
        } else if number.is_infinite() {
            return Ok(if number.is_negative { 0.into() } else { number.clone() });
        } else if number.is_zero() {
            return Ok(1.into());
        }
        let result = self.extreme_exp(number.is_negative, number.adjusted(), number.adjusted()).unwrap_or_else(|| {
            self.settle(|places| {
                let bits = bits_for(places)?;
                exp_fixed(number.signed(scale(&number.coefficient << bits, number.exponent)?), bits, places)
            })
        });
        self.fit_evenly(result?)
    }

    fn logarithm(&mut self, number: &Number, is_decimal: bool) -> Outcome {
        if let Some(result) = self.propagate(&[number]) {
            return result;
        } else if number.is_negative && !number.is_zero() {
            return self.fail(INVALID);
        } else if number.is_zero() || number.is_infinite() {
            return Ok(Number::infinity(number.is_zero()));
        } else if number.stripped().coefficient.is_one() && (is_decimal || number.adjusted() == 0) {
            return self.fit_evenly(number.adjusted().into());
        }
        let magnitude = ln_magnitude(number)?;
        let result = self.settle(|digits| {
            let places = digits - magnitude + 1;
            let bits = bits_for(places)?;
            let mut logarithm = ln_fixed(number, bits)?;
            if is_decimal {
                logarithm = (logarithm << (bits + 64)) / ln_ten(bits + 64);
            }
            Ok(Number::new(logarithm < IBig::ZERO, digits::extend(&logarithm.unsigned_abs(), places)? >> bits, -places))
        });
        self.fit_evenly(result?)
    }

    pub fn ln(&mut self, number: &Number) -> Outcome {
        self.logarithm(number, false)
    }

    pub fn log10(&mut self, number: &Number) -> Outcome {
        self.logarithm(number, true)
    }

    pub fn power(&mut self, base: &Number, power: &Number) -> Outcome {
        if let Some(result) = self.propagate(&[base, power]) {
            return result;
        } else if power.is_zero() {
            return if base.is_zero() { self.fail(INVALID) } else { Ok(1.into()) };
        }
        let count = Arithmetic::amount(power, 64).filter(|&count| count > 0 && count * base.digits() <= 400);
        if let Some(count) = count.filter(|_| base.is_finite() && !base.is_zero()) {
            let exponent = base.exponent.saturating_mul(count).clamp(-FAR, FAR);
            return self.fit(Number::new(
                base.is_negative && count % 2 == 1,
                base.coefficient.pow(count as usize),
                exponent,
            ));
        }
        let is_integer = power.is_integer();
        if base.is_negative && !is_integer && !base.is_zero() {
            return self.fail(INVALID);
        }
        let is_negative = base.is_negative && is_integer && is_odd(power);
        let magnitude = base.with_sign(false);
        let versus_one = magnitude.compare(&1.into());
        let shrinks = versus_one.is_lt() != power.is_negative;
        if base.is_zero() || base.is_infinite() || power.is_infinite() && versus_one.is_ne() {
            return Ok(if shrinks { Number::new(is_negative, UBig::ZERO, 0) } else { Number::infinity(is_negative) });
        }
        let precision = self.settings.precision;
        let exact = if versus_one.is_eq() {
            Some(1.into())
        } else {
            exact_power(&magnitude.stripped(), power, precision + 100)?
        };
        let Some(exact) = exact else {
            let result = self.inexact_power(&magnitude, power, shrinks)?;
            return self.fit(Number { is_negative, ..result });
        };
        // An integer power keeps the zeros that multiplying would, and any other counts as inexact.
        let ideal = match i64::try_from(scale(power.coefficient.clone(), power.exponent.min(MAX_MAGNITUDE))?) {
            _ if !is_integer => -FAR,
            _ if power.is_negative => exact.exponent,
            count => base.exponent.saturating_mul(count.unwrap_or(i64::MAX)),
        };
        let exponent = ideal.max(exact.adjusted() - precision).min(exact.exponent);
        let result = self.fit(exact.with_sign(is_negative).rescaled(exponent, Rounding::Down)?.0)?;
        if !is_integer {
            self.status |= INEXACT | ROUNDED | if self.status & SUBNORMAL != 0 { UNDERFLOW } else { 0 };
        }
        Ok(result)
    }

    fn inexact_power(&self, base: &Number, power: &Number, shrinks: bool) -> Outcome {
        let least = ln_magnitude(base)? + power.adjusted();
        self.extreme_exp(shrinks, least, least + 22).unwrap_or_else(|| {
            // A logarithm can be 10 ** 19, which `least` leaves out.
            if least + digits::count(&base.adjusted().unsigned_abs().into()) - 1 > MAX_MAGNITUDE {
                return Ok(Number::new(false, UBig::ONE, if shrinks { -FAR } else { FAR }));
            }
            self.settle(|places| {
                let (bits, extra) = (bits_for(places)?, bits_for(power.adjusted().max(0) + 1)?);
                let logarithm = ln_fixed(base, bits + extra)?.unsigned_abs();
                let product = IBig::from(scale(logarithm * &power.coefficient, power.exponent)? >> extra);
                exp_fixed(if shrinks { -product } else { product }, bits, places)
            })
        })
    }

    pub fn power_modulo(&mut self, base: &Number, power: &Number, modulus: &Number) -> Outcome {
        if let Some(result) = self.propagate(&[base, power, modulus]) {
            return result;
        }
        let is_defined = [base, power, modulus].iter().all(|operand| operand.is_integer())
            && if power.is_zero() { !base.is_zero() } else { !power.is_negative }
            && !modulus.is_zero()
            && modulus.adjusted() < self.settings.precision;
        if !is_defined {
            return self.fail(INVALID);
        }
        let ring = dashu_int::fast_div::ConstDivisor::new(scale(modulus.coefficient.clone(), modulus.exponent)?);
        let zeros = ring.reduce(10_u8).pow(&UBig::from(base.exponent.max(0) as u64));
        let residue = ring.reduce(scale(base.coefficient.clone(), base.exponent.min(0))?) * zeros;
        let result = residue.pow(&scale(power.coefficient.clone(), power.exponent)?).residue() % ring.value();
        Ok(Number::new(base.is_negative && is_odd(power), result, 0))
    }
}

fn is_odd(integer: &Number) -> bool {
    integer.exponent <= 0 && digits::truncate(&integer.coefficient, -integer.exponent).0.bit(0)
}
