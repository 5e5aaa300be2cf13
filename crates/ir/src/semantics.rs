//! What the arithmetic instructions compute, and how numbers become words.

use crate::{Condition, FLOAT_BIAS, FloatOp, FloatUnaryOp, IntOp};

impl IntOp {
    /// `None` for operands that the instruction is never given.
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        let count = u32::try_from(right).ok();
        let rounds_down = || Some(left.checked_rem(right)? != 0 && (left < 0) != (right < 0));
        Some(match self {
            IntOp::Add => left.wrapping_add(right),
            IntOp::Sub => left.wrapping_sub(right),
            IntOp::Mul => left.wrapping_mul(right),
            IntOp::And => left & right,
            IntOp::Or => left | right,
            IntOp::Xor => left ^ right,
            IntOp::Shl => left.checked_shl(count?)?,
            IntOp::Sar => left.checked_shr(count?)?,
            IntOp::FloorDiv => left.checked_div(right)? - i64::from(rounds_down()?),
            IntOp::FloorMod => left.checked_rem(right)? + if rounds_down()? { right } else { 0 },
        })
    }

    /// `None` on overflow too.
    pub fn apply_checked(self, left: i64, right: i64) -> Option<i64> {
        match self {
            IntOp::Add => left.checked_add(right),
            IntOp::Sub => left.checked_sub(right),
            IntOp::Mul => left.checked_mul(right),
            IntOp::Shl => self.apply(left, right).filter(|shifted| shifted >> right == left),
            _ => self.apply(left, right),
        }
    }

    pub fn is_commutative(self) -> bool {
        matches!(self, IntOp::Add | IntOp::Mul | IntOp::And | IntOp::Or | IntOp::Xor)
    }
}

impl FloatOp {
    pub fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            FloatOp::Add => left + right,
            FloatOp::Sub => left - right,
            FloatOp::Mul => left * right,
            FloatOp::Div => left / right,
        }
    }
}

impl FloatUnaryOp {
    pub fn apply(self, value: f64) -> f64 {
        match self {
            FloatUnaryOp::Negate => -value,
            FloatUnaryOp::Abs => value.abs(),
            FloatUnaryOp::Sqrt => value.sqrt(),
        }
    }
}

impl Condition {
    pub fn holds_for_ints(self, left: i64, right: i64) -> bool {
        if self == Condition::Below { (left as u64) < right as u64 } else { self.holds(left, right) }
    }

    pub fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Condition::Equal => left == right,
            Condition::NotEqual => left != right,
            Condition::Less | Condition::Below => left < right,
            Condition::LessEqual => left <= right,
            Condition::Greater => left > right,
            Condition::GreaterEqual => left >= right,
        }
    }
}

/// `None` where `Op::FloatToInt` exits. It may also exit for the least integer, which hardware reports as failure.
pub fn truncate_float(value: f64) -> Option<i64> {
    (value.abs() < -(i64::MIN as f64)).then_some(value as i64)
}

/// An integer's immediate form, if it has one.
pub fn int_to_word(value: i64) -> Option<u64> {
    value.checked_mul(2).map(|doubled| doubled as u64 | 1)
}

pub fn word_to_int(word: u64) -> Option<i64> {
    (word & 1 == 1).then_some(word as i64 >> 1)
}

/// A float's immediate form, if it has one.
pub fn float_to_word(value: f64) -> Option<u64> {
    let word = value.to_bits().wrapping_add(FLOAT_BIAS).rotate_left(4);
    (word & 3 == 2 && !value.is_nan()).then_some(word)
}

pub fn word_to_float(word: u64) -> Option<f64> {
    (word & 3 == 2).then(|| f64::from_bits(word.rotate_right(4).wrapping_sub(FLOAT_BIAS)))
}
