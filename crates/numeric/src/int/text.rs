//! Integers to and from text. A `digit_limit` is `sys.get_int_max_str_digits()`, where 0 means none.

use dashu_int::ops::UnsignedAbs;
use dashu_int::{IBig, UBig};
use imugi_text::{Text, TextBuilder};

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
#[inline]
pub fn parse<'a>(source: impl Into<Source<'a>>, base: i64, digit_limit: usize) -> Result<IBig> {
    let source = source.into();
    if let (10, Source::Str(Text::Latin1(bytes)) | Source::Bytes(bytes)) = (base, source)
        && let Some(small) = short_decimal(bytes)
    {
        return Ok(small.into());
    }
    parse_any(source, base, digit_limit)
}

/// A few digits, perhaps after a minus or before a newline.
#[inline]
pub fn short_decimal(text: &[u8]) -> Option<i64> {
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    let append = |number: i64, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'));
    Some(sign * (1..19).contains(&digits.len()).then(|| digits.iter().try_fold(0, append))??)
}

fn parse_any(source: Source<'_>, base: i64, digit_limit: usize) -> Result<IBig> {
    if !matches!(base, 0 | 2..=36) {
        return Err(Error::value("int() base must be >= 2 and <= 36, or 0"));
    }
    let text = source.to_ascii();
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

/// The digits of a word, for a radix of 2, 8 or 16.
#[inline]
pub(crate) fn word_digits(number: u64, radix: u8, uppercase: bool, space: &mut [u8; 64]) -> &[u8] {
    let (bits, digits) = (radix.trailing_zeros(), if uppercase { b"0123456789ABCDEF" } else { b"0123456789abcdef" });
    let (mut rest, mut start) = (number, space.len());
    while rest != 0 || start == space.len() {
        start -= 1;
        space[start % 64] = digits[rest as usize & usize::from(radix - 1) & 15];
        rest >>= bits;
    }
    &space[start..]
}

/// `bin`, `oct` or `hex`, for a radix of 2, 8 or 16.
pub fn to_radix(value: &IBig, radix: u8) -> TextBuilder {
    let mut out = TextBuilder::with_capacity(72);
    if is_negative(value) {
        out.push_char('-');
    }
    out.push_latin1(match radix {
        2 => b"0b",
        8 => b"0o",
        _ => b"0x",
    });
    match *value.as_sign_words().1 {
        [word] => out.push_latin1(word_digits(word, radix, false, &mut [0; 64])),
        _ => out.push_str(&value.unsigned_abs().in_radix(radix).to_string()),
    }
    out
}
