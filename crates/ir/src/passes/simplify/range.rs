//! Intervals of integers.

use crate::{IntOp, Width};

/// Inclusive. A range is empty only in code that cannot run.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    pub const FULL: Range = Range::new(i64::MIN, i64::MAX);
    pub const TRUTH: Range = Range::new(0, 1);
    /// The integers that have an immediate form.
    pub const IMMEDIATE: Range = Range::new(i64::MIN >> 1, i64::MAX >> 1);

    pub const fn new(low: i64, high: i64) -> Range {
        Range { low, high }
    }

    pub fn of_width(width: Width) -> Range {
        let bits = 8 * width.size();
        match width {
            Width::U8 | Width::U16 | Width::U32 => Range::new(0, (1 << bits) - 1),
            Width::I8 | Width::I16 | Width::I32 => Range::new(-1 << (bits - 1), (1 << (bits - 1)) - 1),
            Width::Size => Range::new(0, (1 << 48) - 1),
            Width::Word | Width::F32 => Range::FULL,
        }
    }

    pub fn single(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn is_within(self, other: Range) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn union(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn intersection(self, other: Range) -> Option<Range> {
        Some(Range::new(self.low.max(other.low), self.high.min(other.high))).filter(|range| range.low <= range.high)
    }

    /// The results of an operation that does not overflow, and whether that is all of them.
    pub fn apply(op: IntOp, left: Range, right: Range) -> (Range, bool) {
        let corners = |right: Range, apply: fn(i128, i128) -> i128| {
            let values =
                [(left.low, right.low), (left.low, right.high), (left.high, right.low), (left.high, right.high)]
                    .map(|(left, right)| apply(left.into(), right.into()));
            let (low, high) =
                values.iter().fold((i128::MAX, i128::MIN), |(low, high), &at| (low.min(at), high.max(at)));
            let clamp = |value: i128| value.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
            (Range::new(clamp(low), clamp(high)), i64::try_from(low).is_ok() && i64::try_from(high).is_ok())
        };
        let counts = Range::new(right.low.clamp(0, 63), right.high.clamp(0, 63));
        let range = match op {
            IntOp::Add => return corners(right, |left, right| left + right),
            IntOp::Sub => return corners(right, |left, right| left - right),
            IntOp::Mul => return corners(right, |left, right| left * right),
            IntOp::Shl => return corners(counts, |left, right| left << right),
            IntOp::Sar => return corners(counts, |left, right| left >> right),
            IntOp::FloorDiv if right.low >= 0 => {
                return corners(Range::new(right.low.max(1), right.high.max(1)), i128::div_euclid);
            }
            IntOp::FloorDiv => Range::FULL,
            IntOp::FloorMod => Range::new(right.low.saturating_add(1).min(0), right.high.saturating_sub(1).max(0)),
            IntOp::And if left.low >= 0 && right.low >= 0 => Range::new(0, left.high.min(right.high)),
            IntOp::And if left.low >= 0 => Range::new(0, left.high),
            IntOp::And if right.low >= 0 => Range::new(0, right.high),
            IntOp::And | IntOp::Or | IntOp::Xor => {
                let both = left.union(right);
                let magnitude = both.high.max(!both.low).max(0);
                let mask = i64::MAX >> (magnitude.leading_zeros() - 1);
                Range::new(if both.low >= 0 { 0 } else { !mask }, mask)
            }
        };
        (range, true)
    }
}
