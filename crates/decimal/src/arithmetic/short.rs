//! The commonest operations, on numbers that fit in registers. Each gives `None` where the general one has more to do.

use super::status::*;
use super::{Arithmetic, Number, digits};

/// A finite number whose coefficient fits in a word.
#[derive(Clone, Copy)]
pub struct Short {
    pub is_negative: bool,
    pub coefficient: u64,
    pub exponent: i64,
}

impl Number {
    #[inline(always)]
    pub fn short(&self) -> Option<Short> {
        Some(Short { is_negative: self.is_negative, coefficient: self.word()?, exponent: self.exponent })
    }
}

impl Arithmetic {
    /// The number, if it needs no fitting.
    #[inline(always)]
    fn as_it_is(&self, is_negative: bool, coefficient: u128, exponent: i64) -> Option<Short> {
        let coefficient = u64::try_from(coefficient).ok()?;
        let holds = self.settings.holds(digits::count_small(coefficient.into()), exponent);
        holds.then_some(Short { is_negative, coefficient, exponent })
    }

    #[inline(always)]
    pub fn add_short(&mut self, left: Short, right: Short) -> Option<Short> {
        let exponent = left.exponent.min(right.exponent);
        let aligned = |number: Short| digits::extend_word(number.coefficient, number.exponent - exponent);
        let (first, second) = (aligned(left)?, aligned(right)?);
        if left.is_negative == right.is_negative {
            return self.as_it_is(right.is_negative, first + second, exponent);
        }
        let is_negative = if first > second { left.is_negative } else { right.is_negative };
        (first != second).then(|| self.as_it_is(is_negative, first.abs_diff(second), exponent))?
    }

    #[inline(always)]
    pub fn subtract_short(&mut self, left: Short, right: Short) -> Option<Short> {
        self.add_short(left, Short { is_negative: !right.is_negative, ..right })
    }

    #[inline(always)]
    pub fn multiply_short(&mut self, left: Short, right: Short) -> Option<Short> {
        let product = u128::from(left.coefficient) * u128::from(right.coefficient);
        self.as_it_is(left.is_negative != right.is_negative, product, left.exponent + right.exponent)
    }

    /// Only drops digits, which cannot make a number longer, nor more than ten times larger.
    #[inline(always)]
    pub fn quantize_short(&mut self, number: Short, model: Short) -> Option<Short> {
        let (settings, exponent) = (&self.settings, model.exponent);
        let is_safe = (number.exponent.max(settings.min_exponent)..settings.ceiling() - settings.precision)
            .contains(&exponent)
            && settings.holds(digits::count_small(number.coefficient.into()), number.exponent);
        let unit = is_safe.then(|| digits::extend_word(1, exponent - number.exponent))?? as u64;
        let (kept, rest) = (number.coefficient / unit, number.coefficient % unit);
        if unit > 1 && number.coefficient != 0 {
            self.status |= if rest == 0 { ROUNDED } else { ROUNDED | INEXACT };
        }
        let is_away = rest != 0
            && settings.rounding.goes_away(number.is_negative, rest.cmp(&(unit - rest)), || (kept % 10) as u8);
        Some(Short { coefficient: if is_away { kept + 1 } else { kept }, exponent, ..number })
    }
}
