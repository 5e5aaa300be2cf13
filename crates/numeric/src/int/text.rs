//! Integers to and from text. A `digit_limit` is `sys.get_int_max_str_digits()`, where 0 means none.

use dashu_int::ops::UnsignedAbs;
use dashu_int::{IBig, UBig};

use super::{bit_length, is_negative};
use crate::literal::{split_sign, trim};
use crate::{Error, Result, Source};

pub const DEFAULT_DIGIT_LIMIT: usize = 4300;

fn limit_error(digit_limit: usize, detail: &str) -> Error {
    Error::value(format!(
        "Exceeds the limit ({digit_limit} digits) for integer string conversion{detail}; \
         use sys.set_int_max_str_digits() to increase the limit"
    ))
}

/// `int(source, base)`.
pub fn parse<'a>(source: impl Into<Source<'a>>, base: i64, digit_limit: usize) -> Result<IBig> {
    if !matches!(base, 0 | 2..=36) {
        return Err(Error::value("int() base must be >= 2 and <= 36, or 0"));
    }
    let source = source.into();
    let text = source.to_ascii();
    if base == 10
        && text.len() < 20
        && let Ok(small) = text.parse::<i64>()
    {
        return Ok(small.into());
    }
    let invalid = || {
        let quoted: String = source.repr().chars().take(200).collect();
        Error::value(format!("invalid literal for int() with base {base}: {quoted}"))
    };
    let (negative, body) = split_sign(trim(&text));
    let prefixed = match body.as_bytes() {
        [b'0', b'x' | b'X', ..] => Some(16),
        [b'0', b'o' | b'O', ..] => Some(8),
        [b'0', b'b' | b'B', ..] => Some(2),
        _ => None,
    };
    let (radix, body) = match prefixed {
        Some(radix) if base == 0 || base == i64::from(radix) => {
            (radix, body[2..].strip_prefix('_').unwrap_or(&body[2..]))
        }
        _ => (if base == 0 { 10 } else { base as u32 }, body),
    };
    let is_digit = |byte: &u8| char::from(*byte).is_digit(radix);
    let digits = crate::literal::without_underscores(body, is_digit)
        .filter(|digits| !digits.is_empty() && digits.as_bytes().iter().all(is_digit))
        .ok_or_else(invalid)?;
    if !radix.is_power_of_two() && digit_limit > 0 && digits.len() > digit_limit {
        return Err(limit_error(digit_limit, &format!(": value has {} digits", digits.len())));
    }
    let magnitude = IBig::from(UBig::from_str_radix(&digits, radix).map_err(|_| invalid())?);
    if base == 0 && radix == 10 && digits.starts_with('0') && !magnitude.is_zero() {
        return Err(invalid());
    }
    Ok(if negative { -magnitude } else { magnitude })
}

/// The lowercase digits of the magnitude. The limit applies to radix 10 only.
pub(crate) fn magnitude_digits(value: &IBig, radix: u8, digit_limit: usize) -> Result<String> {
    let is_limited = radix == 10 && digit_limit > 0;
    // A digit holds less than 10/3 bits, so hopeless values are refused before the slow conversion.
    if is_limited && bit_length(value) * 3 / 10 > digit_limit {
        return Err(limit_error(digit_limit, ""));
    }
    let digits = value.unsigned_abs().in_radix(radix).to_string();
    if is_limited && digits.len() > digit_limit { Err(limit_error(digit_limit, "")) } else { Ok(digits) }
}

/// `repr(value)`.
pub fn to_decimal(value: &IBig, digit_limit: usize) -> Result<String> {
    let mut text = magnitude_digits(value, 10, digit_limit)?;
    if is_negative(value) {
        text.insert(0, '-');
    }
    Ok(text)
}

/// `bin`, `oct` or `hex`, for a radix of 2, 8 or 16.
pub fn to_radix(value: &IBig, radix: u8) -> String {
    match radix {
        2 => format!("{value:#b}"),
        8 => format!("{value:#o}"),
        _ => format!("{value:#x}"),
    }
}
