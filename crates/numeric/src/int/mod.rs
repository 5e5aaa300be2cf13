//! `int` arithmetic with Python's rounding, and exact conversions to `float` and bytes.

mod text;
pub mod words;

use std::cmp::Ordering;

use dashu_int::fast_div::ConstDivisor;
use dashu_int::ops::{BitTest, DivRem, RemEuclid, UnsignedAbs};
use dashu_int::{IBig, Sign, UBig, Word};
pub use text::{DEFAULT_DIGIT_LIMIT, parse, short_decimal, to_decimal, to_radix};
pub(crate) use text::{magnitude_digits, word_digits};

use crate::{Error, Result, float};

/// Results past this many bits (4 GiB) raise `MemoryError`.
const MAX_BITS: u64 = 1 << 35;

/// Fails unless there is memory for working out a result of this size, since a failed allocation would end the process.
#[inline]
pub fn check_size(bits: u64) -> Result<()> {
    let is_available = |bytes| Vec::<u8>::new().try_reserve_exact(bytes).map(std::hint::black_box).is_ok();
    if bits < 1 << 24 || bits <= MAX_BITS && is_available(bits as usize / 8 * 3) { Ok(()) } else { Err(Error::MEMORY) }
}

#[inline]
pub fn is_negative(value: &IBig) -> bool {
    value.sign() == Sign::Negative
}

/// `int.bit_length`, which ignores the sign.
pub fn bit_length(value: &IBig) -> usize {
    let words = value.as_sign_words().1;
    words.last().map_or(0, |top| words.len() * Word::BITS as usize - top.leading_zeros() as usize)
}

/// `int.bit_count`, which ignores the sign.
pub fn bit_count(value: &IBig) -> usize {
    value.as_sign_words().1.iter().map(|word| word.count_ones() as usize).sum()
}

/// `divmod` on machine integers; `None` for a zero divisor or an overflow.
#[inline]
pub fn div_mod_i64(left: i64, right: i64) -> Option<(i64, i64)> {
    let (quotient, remainder) = (left.checked_div(right)?, left % right);
    Some(if remainder != 0 && (remainder ^ right) < 0 {
        (quotient - 1, remainder + right)
    } else {
        (quotient, remainder)
    })
}

/// `divmod(left, right)`.
pub fn div_mod(left: &IBig, right: &IBig) -> Result<(IBig, IBig)> {
    if right.is_zero() {
        return Err(Error::DIVISION_BY_ZERO);
    }
    let (quotient, remainder) = left.div_rem(right);
    Ok(if rounded_up(&remainder, right) { (quotient - 1, remainder + right) } else { (quotient, remainder) })
}

fn rounded_up(remainder: &IBig, divisor: &IBig) -> bool {
    !remainder.is_zero() && remainder.sign() != divisor.sign()
}

/// `left // right`.
pub fn floor_div(left: &IBig, right: &IBig) -> Result<IBig> {
    small_quotient(left, right).map_or_else(|| Ok(div_mod(left, right)?.0), Ok)
}

/// The quotient of long, positive numbers of similar size, if their leading bits settle it.
fn small_quotient(left: &IBig, right: &IBig) -> Option<IBig> {
    let ((Sign::Positive, left_words), (Sign::Positive, right_words)) = (left.as_sign_words(), right.as_sign_words())
    else {
        return None;
    };
    let dropped =
        bit_length(left).checked_sub(126).filter(|_| right_words.len() > 2 && bit_length(right) <= bit_length(left))?;
    let leading = |words: &[Word]| {
        let word = |index| u128::from(words.get(dropped / 64 + index).copied().unwrap_or(0));
        (word(0) | word(1) << 64) >> (dropped % 64) | word(2) << 1 << (127 - dropped % 64)
    };
    let (dividend, divisor) = (leading(left_words), leading(right_words));
    let least = dividend / (divisor + 1);
    (least == (dividend + 1).checked_div(divisor)?).then(|| least.into())
}

/// `left % right`.
pub fn modulo(left: &IBig, right: &IBig) -> Result<IBig> {
    if right.is_zero() {
        return Err(Error::DIVISION_BY_ZERO);
    }
    let remainder = left % right;
    Ok(if rounded_up(&remainder, right) { remainder + right } else { remainder })
}

/// The integer nearest to `left / right`, with ties to even.
pub fn div_nearest(left: &IBig, right: &IBig) -> Result<IBig> {
    let (quotient, remainder) = div_mod(left, right)?;
    let past_half = (remainder.unsigned_abs() << 1).cmp(&right.unsigned_abs());
    Ok(if past_half.is_gt() || past_half.is_eq() && quotient.bit(0) { quotient + 1 } else { quotient })
}

/// `round(value, digits)`.
pub fn round(value: &IBig, digits: i64) -> Result<IBig> {
    if digits >= 0 {
        return Ok(value.clone());
    } else if digits.unsigned_abs() > bit_length(value) as u64 {
        return Ok(IBig::ZERO);
    }
    let unit = IBig::from(10).pow(digits.unsigned_abs() as usize);
    Ok(div_nearest(value, &unit)? * unit)
}

fn with_sign(negative: bool, magnitude: f64) -> f64 {
    if negative { -magnitude } else { magnitude }
}

/// `float(value)`, correctly rounded.
pub fn to_f64(value: &IBig) -> Result<f64> {
    let dropped = bit_length(value).saturating_sub(64);
    let top = u64::try_from(value.unsigned_abs() >> dropped).expect("64 bits remain");
    let inexact = value.trailing_zeros().is_some_and(|zeros| zeros < dropped);
    let magnitude = float::compose(top, dropped as i64, inexact);
    Ok(with_sign(is_negative(value), magnitude.ok_or(Error::overflow("int too large to convert to float"))?))
}

/// `left / right` on machine integers, correctly rounded.
#[inline]
pub fn true_div_i64(left: i64, right: i64) -> Result<f64> {
    if (left.unsigned_abs() | right.unsigned_abs()) >> 53 == 0 {
        float::true_div(left as f64, right as f64)
    } else {
        true_div(&left.into(), &right.into())
    }
}

/// `left / right`, correctly rounded.
pub fn true_div(left: &IBig, right: &IBig) -> Result<f64> {
    if right.is_zero() {
        return Err(Error::DIVISION_BY_ZERO);
    }
    // This scale leaves a quotient of 60 or 61 bits.
    let exponent = bit_length(left) as i64 - bit_length(right) as i64 - 60;
    let dividend = left.unsigned_abs() << (-exponent).max(0) as usize;
    let (quotient, remainder) = dividend.div_rem(right.unsigned_abs() << exponent.max(0) as usize);
    let magnitude = float::compose(quotient.try_into().expect("61 bits fit"), exponent, !remainder.is_zero())
        .ok_or(Error::overflow("integer division result too large for a float"))?;
    Ok(with_sign(left.sign() != right.sign(), magnitude))
}

/// Compares exactly; `None` for a NaN.
#[inline]
pub fn compare_i64_f64(left: i64, right: f64) -> Option<Ordering> {
    // Rounding keeps order, so only a tie can mislead, and then `right` is whole.
    Some((left as f64).partial_cmp(&right)?.then_with(|| i128::from(left).cmp(&(right as i128))))
}

/// Compares exactly; `None` for a NaN.
pub fn compare_f64(left: &IBig, right: f64) -> Option<Ordering> {
    match float::to_int(right) {
        Ok(whole) => Some(left.cmp(&whole).then(0.0.partial_cmp(&right.fract())?)),
        Err(_) => 0.0.partial_cmp(&right),
    }
}

fn shift_count(count: &IBig) -> Result<usize> {
    if is_negative(count) {
        Err(Error::value("negative shift count"))
    } else {
        Ok(count.try_into().unwrap_or(usize::MAX))
    }
}

/// `value << count`.
pub fn shift_left(value: &IBig, count: &IBig) -> Result<IBig> {
    match shift_count(count)? {
        _ if value.is_zero() => Ok(IBig::ZERO),
        count if count >= isize::MAX as usize => Err(Error::overflow("too many digits in integer")),
        count => check_size((count + bit_length(value)) as u64).map(|()| value << count),
    }
}

/// `value >> count`.
pub fn shift_right(value: &IBig, count: &IBig) -> Result<IBig> {
    Ok(value >> shift_count(count)?.min(bit_length(value)))
}

/// `base ** exponent`. `None` means that the exponent is negative: convert both and use [`float::pow`].
pub fn pow(base: &IBig, exponent: &IBig) -> Result<Option<IBig>> {
    if is_negative(exponent) {
        return Ok(None);
    }
    let bits = bit_length(base) as u64;
    if bits <= 1 && !exponent.is_zero() {
        return Ok(Some(if exponent.bit(0) { base.clone() } else { base * base }));
    }
    let exponent = usize::try_from(exponent).map_err(|_| Error::MEMORY)?;
    check_size(bits.saturating_mul(exponent as u64)).map(|()| Some(base.pow(exponent)))
}

/// `pow(base, exponent, modulus)`. A negative exponent takes the modular inverse.
pub fn pow_mod(base: &IBig, exponent: &IBig, modulus: &IBig) -> Result<IBig> {
    if modulus.is_zero() {
        return Err(Error::value("pow() 3rd argument cannot be 0"));
    } else if bit_length(modulus) == 1 {
        return Ok(IBig::ZERO);
    }
    if let (Ok(base), Ok(exponent), Ok(modulus)) =
        (i64::try_from(base), u64::try_from(exponent), u32::try_from(modulus))
    {
        let (mut square, mut result, modulus) = (base.rem_euclid(modulus.into()) as u64, 1, u64::from(modulus));
        for place in 0..u64::BITS - exponent.leading_zeros() {
            result = if exponent >> place & 1 == 1 { result * square % modulus } else { result };
            square = square * square % modulus;
        }
        return Ok(result.into());
    }
    let ring = ConstDivisor::new(modulus.unsigned_abs());
    let mut base = ring.reduce(base.rem_euclid(modulus));
    if is_negative(exponent) {
        base = base.inv().ok_or_else(|| Error::value("base is not invertible for the given modulus"))?;
    }
    let residue = IBig::from(base.pow(&exponent.unsigned_abs()).residue());
    Ok(if rounded_up(&residue, modulus) { residue + modulus } else { residue })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

/// `int.from_bytes`.
pub fn from_bytes(bytes: &[u8], order: ByteOrder, signed: bool) -> IBig {
    if bytes.len() < 8 {
        let shift_in = |sum: i64, &byte: &u8| sum << 8 | i64::from(byte);
        let (number, top) = match order {
            ByteOrder::Big => (bytes.iter().fold(0, shift_in), bytes.first()),
            ByteOrder::Little => (bytes.iter().rev().fold(0, shift_in), bytes.last()),
        };
        return if signed && top >= Some(&0x80) { number - (1 << (8 * bytes.len())) } else { number }.into();
    }
    match (order, signed) {
        (ByteOrder::Little, true) => IBig::from_le_bytes(bytes),
        (ByteOrder::Big, true) => IBig::from_be_bytes(bytes),
        (ByteOrder::Little, false) => UBig::from_le_bytes(bytes).into(),
        (ByteOrder::Big, false) => UBig::from_be_bytes(bytes).into(),
    }
}

/// `int.to_bytes`, filling all of `out`.
pub fn to_bytes(value: &IBig, out: &mut [u8], order: ByteOrder, signed: bool) -> Result<()> {
    let negative = is_negative(value);
    if negative && !signed {
        return Err(Error::overflow("can't convert negative int to unsigned"));
    }
    let complement = negative.then(|| !value);
    let magnitude = complement.as_ref().unwrap_or(value);
    if (bit_length(magnitude) + usize::from(signed && !value.is_zero())).div_ceil(8) > out.len() {
        return Err(Error::overflow("int too big to convert"));
    }
    let (fill, words) = (if negative { 0xff } else { 0 }, magnitude.as_sign_words().1);
    for (index, slot) in out.iter_mut().enumerate() {
        *slot = words.get(index / 8).map_or(0, |word| (word >> (index % 8 * 8)) as u8) ^ fill;
    }
    if order == ByteOrder::Big {
        out.reverse();
    }
    Ok(())
}
