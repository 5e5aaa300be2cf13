//! Coefficients as decimal digits. Those of up to 38 digits are held in two words, and take the quick paths here.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::LazyLock;

use dashu_int::UBig;
use dashu_int::ops::{BitTest, DivRem};

/// A result would have more digits than memory should be asked for.
pub struct TooLarge;

const MAX_DIGITS: i64 = 1 << 31;
/// Enough for the products of numbers of the usual precisions.
const KEPT_POWERS: usize = 128;

static POWERS: [u128; 39] = {
    let (mut powers, mut index) = ([1; 39], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

#[inline(always)]
pub fn small(number: &UBig) -> Option<u128> {
    number.try_into().ok()
}

pub fn check(digits: i64) -> Result<usize, TooLarge> {
    if digits <= MAX_DIGITS { Ok(digits as usize) } else { Err(TooLarge) }
}

/// The caller has checked the size.
fn known_power(count: usize) -> Cow<'static, UBig> {
    static KEPT: LazyLock<Vec<UBig>> =
        LazyLock::new(|| (0..KEPT_POWERS).map(|count| UBig::from(10_u8).pow(count)).collect());
    match POWERS.get(count) {
        Some(&power) => Cow::Owned(power.into()),
        None if count < KEPT_POWERS => Cow::Borrowed(&KEPT[count]),
        None => Cow::Owned(UBig::from(5_u8).pow(count) << count),
    }
}

/// `number * 10 ** zeros`, if the power fits in a word.
#[inline(always)]
pub fn extend_word(number: u64, zeros: i64) -> Option<u128> {
    POWERS[..19].get(zeros as usize).map(|&power| u128::from(number) * u128::from(power as u64))
}

pub fn power(count: i64) -> Result<UBig, TooLarge> {
    check(count).map(|count| known_power(count).into_owned())
}

/// Zero has one digit.
#[inline(always)]
pub fn count(number: &UBig) -> i64 {
    small(number).map_or_else(|| count_large(number), count_small)
}

#[inline(always)]
pub fn count_small(number: u128) -> i64 {
    let at_least = (((128 - (number | 1).leading_zeros()) * 1233) >> 12) as usize;
    if number | 1 >= POWERS[at_least] { at_least as i64 + 1 } else { at_least as i64 }
}

fn count_large(number: &UBig) -> i64 {
    let at_least = (number.bit_len() * 1233) >> 12;
    if at_least < KEPT_POWERS {
        return if *number >= *known_power(at_least) { at_least as i64 + 1 } else { at_least as i64 };
    }
    let dropped = number.bit_len() - 64;
    let logarithm =
        (small(&(number >> dropped)).unwrap_or(1) as f64).log10() + dropped as f64 * std::f64::consts::LOG10_2;
    let nearest = logarithm.round();
    match logarithm - nearest {
        -1e-5..1e-5 if *number < *known_power(nearest as usize) => nearest as i64,
        -1e-5.. => nearest as i64 + 1,
        _ => nearest as i64,
    }
}

/// Appends zeros.
#[inline]
pub fn extend(number: &UBig, zeros: i64) -> Result<UBig, TooLarge> {
    match (small(number), POWERS.get(zeros as usize)) {
        (Some(0), _) => Ok(UBig::ZERO),
        (Some(number), Some(&power)) if let Some(product) = number.checked_mul(power) => Ok(product.into()),
        _ => Ok(number * &*known_power(check(zeros)?)),
    }
}

/// How digits that were dropped compare with half of the last that was kept, unless they were all zero.
pub type Dropped = Option<Ordering>;

/// Drops the last digits.
#[inline]
pub fn truncate(number: &UBig, digits: i64) -> (UBig, Dropped) {
    let compare = |rest: u128, unit: u128| (rest != 0).then(|| rest.cmp(&(unit - rest)));
    match (small(number), POWERS.get(digits as usize)) {
        (Some(number), Some(&unit)) => {
            let kept = divide_small(number, unit);
            (kept.into(), compare(number - kept * unit, unit))
        }
        (None, Some(&unit)) => {
            let (kept, rest) = number.div_rem(unit);
            (kept, compare(rest, unit))
        }
        _ if digits > count(number) => (UBig::ZERO, (!number.is_zero()).then_some(Ordering::Less)),
        _ => {
            let unit = known_power(digits as usize);
            let (kept, rest) = number.div_rem(&*unit);
            (kept, (!rest.is_zero()).then(|| (rest << 1).cmp(&unit)))
        }
    }
}

#[inline(always)]
fn divide_small(number: u128, divisor: u128) -> u128 {
    if (number | divisor) >> 64 == 0 { (number as u64 / divisor as u64).into() } else { number / divisor }
}

/// The last digits.
pub fn low(number: &UBig, digits: i64) -> UBig {
    if digits >= count(number) { number.clone() } else { number % &*known_power(digits as usize) }
}

/// Drops up to `most` zeros from the end of a number other than zero, and returns how many there were.
pub fn strip_zeros(number: &mut UBig, most: i64) -> i64 {
    let most = most.min(number.trailing_zeros().unwrap_or(0) as i64).min(count(number) - 1);
    let mut stripped = 0;
    for step in (0..=most.checked_ilog2().unwrap_or(0)).rev().map(|bit| 1 << bit) {
        if stripped + step <= most
            && let (shorter, None) = truncate(number, step)
        {
            (*number, stripped) = (shorter, stripped + step);
        }
    }
    stripped
}

#[inline]
pub fn with_text<T>(number: &UBig, action: impl FnOnce(&str) -> T) -> T {
    match (u64::try_from(number), small(number)) {
        (Ok(number), _) => action(itoa::Buffer::new().format(number)),
        (_, Some(number)) => action(itoa::Buffer::new().format(number)),
        _ => action(&number.to_string()),
    }
}

/// From ASCII digits.
pub fn parse(digits: impl Iterator<Item = u8> + Clone) -> UBig {
    let quick =
        digits.clone().try_fold(0_u64, |number, digit| number.checked_mul(10)?.checked_add((digit - b'0').into()));
    quick.map_or_else(|| digits.map(char::from).collect::<String>().parse().unwrap_or_default(), UBig::from)
}
