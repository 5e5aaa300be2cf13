//! `float` arithmetic where Python differs from IEEE 754, and conversions to integers.

mod decimal;
mod half;
mod hex;

use dashu_int::IBig;
pub use decimal::{Notation, Style, parse, push_repr, repr, to_string};
pub(crate) use decimal::{magnitude_to_string, parse_prefix, short_fixed};
pub use half::{from_half, to_half};
pub use hex::{from_hex, to_hex};

use crate::{Error, ErrorKind, Result, int};

/// Splits the magnitude of a finite value into `mantissa * 2 ** exponent`.
#[inline]
pub fn decompose(value: f64) -> (u64, i32) {
    let fraction = value.to_bits() & ((1 << 52) - 1);
    match (value.to_bits() >> 52 & 0x7ff) as i32 {
        0 => (fraction, -1074),
        biased => (fraction | 1 << 52, biased - 1075),
    }
}

/// The float nearest to `mantissa * 2 ** exponent`, or `None` on overflow. `inexact` says that the true value is
/// slightly larger; it needs a mantissa of at least 55 bits.
pub(crate) fn compose(mantissa: u64, exponent: i64, inexact: bool) -> Option<f64> {
    let top = exponent.saturating_add((64 - mantissa.leading_zeros()).into());
    if mantissa == 0 || top < -1074 {
        return Some(0.0);
    }
    if top > 1024 {
        return None;
    }
    let last_place = (top - 53).max(-1074);
    let kept = match last_place - exponent {
        dropped @ ..=0 => mantissa << -dropped,
        dropped => {
            let wide = u128::from(mantissa);
            let (kept, rest, half) = (wide >> dropped, wide & ((1 << dropped) - 1), 1 << (dropped - 1));
            kept as u64 + u64::from(rest > half || rest == half && (inexact || kept & 1 == 1))
        }
    };
    // Adding lets the implicit bit, and any carry from rounding, run into the exponent field.
    Some(f64::from_bits((((last_place + 1074) as u64) << 52) + kept)).filter(|value| value.is_finite())
}

/// `left / right`.
#[inline]
pub fn true_div(left: f64, right: f64) -> Result<f64> {
    if right == 0.0 { Err(Error::DIVISION_BY_ZERO) } else { Ok(left / right) }
}

/// `left % right`, which has the sign of `right`.
#[inline]
pub fn modulo(left: f64, right: f64) -> Result<f64> {
    div_mod(left, right).map(|(_, remainder)| remainder)
}

/// `left // right`.
#[inline]
pub fn floor_div(left: f64, right: f64) -> Result<f64> {
    div_mod(left, right).map(|(quotient, _)| quotient)
}

/// C's `fmod`, which is slow for the commonest cases: small dividends and whole numbers.
#[inline]
fn truncated_remainder(left: f64, right: f64) -> f64 {
    let whole =
        |number: f64| Some(number.abs() as u64).filter(|&whole| whole < 1 << 63 && whole as f64 == number.abs());
    match (whole(left), whole(right)) {
        _ if left.abs() < right.abs() => left,
        (Some(dividend), Some(divisor @ 1..)) => ((dividend % divisor) as f64).copysign(left),
        _ => left % right,
    }
}

/// `divmod(left, right)`.
#[inline]
pub fn div_mod(left: f64, right: f64) -> Result<(f64, f64)> {
    let truncated = truncated_remainder(left, right);
    let quotient = true_div(left - truncated, right)?;
    let (quotient, remainder) = if truncated == 0.0 {
        (quotient, 0f64.copysign(right))
    } else if (truncated < 0.0) != (right < 0.0) {
        (quotient - 1.0, truncated + right)
    } else {
        (quotient, truncated)
    };
    if quotient == 0.0 {
        return Ok((0f64.copysign(left / right), remainder));
    }
    // The quotient is whole in theory, but its division was rounded.
    let floor = quotient.floor();
    Ok((if quotient - floor > 0.5 { floor + 1.0 } else { floor }, remainder))
}

/// `base ** exponent`. `None` means that the result is complex: use [`crate::Complex::pow`].
#[inline]
pub fn pow(base: f64, exponent: f64) -> Result<Option<f64>> {
    let result = base.powf(exponent);
    if result.is_finite() || !base.is_finite() || !exponent.is_finite() {
        Ok(Some(result))
    } else if result.is_nan() {
        Ok(None)
    } else if base == 0.0 {
        Err(Error::fixed(ErrorKind::ZeroDivision, "zero to a negative power"))
    } else {
        Err(Error::fixed(ErrorKind::Range, "Numerical result out of range"))
    }
}

/// `round(value, digits)`, exact and with ties to even.
pub fn round(value: f64, digits: i64) -> Result<f64> {
    const POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    if !value.is_finite() || digits > 323 {
        return Ok(value);
    }
    if let Some(power) = POWERS.get(digits as usize) {
        // Halves are representable here, so rounding the product can move it onto a tie but never across one.
        let scaled = value * power;
        let whole = scaled.round_ties_even();
        if scaled.abs() < 1e15 && (scaled - whole).abs() != 0.5 {
            return Ok(whole / power);
        }
    }
    let (numerator, denominator) = as_integer_ratio(value.abs())?;
    let power = IBig::from(10).pow(digits.unsigned_abs().min(400) as usize);
    let magnitude = if digits >= 0 {
        int::true_div(&int::div_nearest(&(numerator * &power), &denominator)?, &power)
    } else {
        int::to_f64(&(int::div_nearest(&numerator, &(denominator * &power))? * power))
    };
    Ok(magnitude.map_err(|_| Error::overflow("rounded value too large to represent"))?.copysign(value))
}

/// `int(value)`, if the result fits.
#[inline]
pub fn to_i64(value: f64) -> Option<i64> {
    (i64::MIN as f64..-(i64::MIN as f64)).contains(&value).then_some(value as i64)
}

/// `int(value)`.
pub fn to_int(value: f64) -> Result<IBig> {
    match to_i64(value) {
        Some(small) => Ok(small.into()),
        None if value.is_nan() => Err(Error::value("cannot convert float NaN to integer")),
        None if value.is_infinite() => Err(Error::overflow("cannot convert float infinity to integer")),
        None => Ok(as_integer_ratio(value)?.0),
    }
}

/// The numerator and the positive denominator, in lowest terms.
pub fn as_integer_ratio(value: f64) -> Result<(IBig, IBig)> {
    if value.is_nan() {
        return Err(Error::value("cannot convert NaN to integer ratio"));
    } else if value.is_infinite() {
        return Err(Error::overflow("cannot convert Infinity to integer ratio"));
    } else if value == 0.0 {
        return Ok((IBig::ZERO, IBig::ONE));
    }
    let (mantissa, exponent) = decompose(value);
    let odd = (mantissa >> mantissa.trailing_zeros()) as i64 * value.signum() as i64;
    let exponent = exponent + mantissa.trailing_zeros() as i32;
    Ok((IBig::from(odd) << exponent.max(0) as usize, IBig::ONE << (-exponent).max(0) as usize))
}
