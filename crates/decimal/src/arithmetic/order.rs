//! Comparisons, and numbers' neighbours.

use std::cmp::Ordering;

use dashu_int::UBig;

use super::status::*;
use super::{Arithmetic, Kind, Number, Outcome, Rounding, digits};

impl Number {
    /// Neither is a NaN.
    fn compare_magnitude(&self, other: &Number) -> Ordering {
        if self.kind != other.kind || self.is_infinite() {
            return self.kind.cmp(&other.kind);
        } else if self.exponent == other.exponent || self.is_zero() || other.is_zero() {
            return self.coefficient.cmp(&other.coefficient);
        }
        // With equal adjusted exponents, aligning adds no more digits than the other already has.
        let aligned = |number: &Number| {
            digits::extend(&number.coefficient, number.exponent - self.exponent.min(other.exponent)).ok()
        };
        self.adjusted().cmp(&other.adjusted()).then_with(|| aligned(self).cmp(&aligned(other)))
    }

    /// Neither is a NaN.
    pub fn compare(&self, other: &Number) -> Ordering {
        match (self.is_negative, other.is_negative) {
            (false, false) => self.compare_magnitude(other),
            (true, true) => other.compare_magnitude(self),
            _ if self.is_zero() && other.is_zero() => Ordering::Equal,
            (left, right) => right.cmp(&left),
        }
    }

    pub fn compare_total_mag(&self, other: &Number) -> Ordering {
        self.kind.cmp(&other.kind).then_with(|| match self.is_nan() {
            true => self.coefficient.cmp(&other.coefficient),
            false => self.compare_magnitude(other).then(self.exponent.cmp(&other.exponent)),
        })
    }

    pub fn compare_total(&self, other: &Number) -> Ordering {
        let (smaller, larger) = if self.is_negative { (other, self) } else { (self, other) };
        other.is_negative.cmp(&self.is_negative).then_with(|| smaller.compare_total_mag(larger))
    }

    pub fn same_quantum(&self, other: &Number) -> bool {
        self.is_nan() && other.is_nan() || self.kind == other.kind && self.exponent == other.exponent
    }
}

impl Arithmetic {
    pub fn compare(&mut self, left: &Number, right: &Number) -> Outcome {
        self.propagate(&[left, right]).unwrap_or_else(|| Ok(left.compare(right).into()))
    }

    pub fn compare_signal(&mut self, left: &Number, right: &Number) -> Outcome {
        self.compare(left, right).inspect(|result| self.status |= if result.is_nan() { INVALID } else { 0 })
    }

    /// A quiet NaN loses to any number.
    fn choose(
        &mut self,
        left: &Number,
        right: &Number,
        winner: Ordering,
        compare: fn(&Number, &Number) -> Ordering,
    ) -> Outcome {
        let chosen = match (left.kind, right.kind) {
            (Kind::Quiet, Kind::Finite | Kind::Infinite) => right,
            (Kind::Finite | Kind::Infinite, Kind::Quiet) => left,
            _ if let Some(result) = self.propagate(&[left, right]) => return result,
            _ if compare(left, right).then_with(|| left.compare_total(right)) == winner => left,
            _ => right,
        };
        self.fit(chosen.clone())
    }

    pub fn max(&mut self, left: &Number, right: &Number) -> Outcome {
        self.choose(left, right, Ordering::Greater, Number::compare)
    }

    pub fn min(&mut self, left: &Number, right: &Number) -> Outcome {
        self.choose(left, right, Ordering::Less, Number::compare)
    }

    pub fn max_mag(&mut self, left: &Number, right: &Number) -> Outcome {
        self.choose(left, right, Ordering::Greater, Number::compare_magnitude)
    }

    pub fn min_mag(&mut self, left: &Number, right: &Number) -> Outcome {
        self.choose(left, right, Ordering::Less, Number::compare_magnitude)
    }

    fn neighbour(&mut self, number: &Number, is_downward: bool) -> Outcome {
        if let Some(result) = self.propagate(&[number]) {
            return result;
        } else if number.is_infinite() {
            return if number.is_negative == is_downward {
                Ok(number.clone())
            } else {
                self.largest(number.is_negative)
            };
        }
        let nudge = Number::new(is_downward, UBig::ONE, self.settings.tiny() - 1);
        Arithmetic::new(self.settings).rounding(
            if is_downward { Rounding::Floor } else { Rounding::Ceiling },
            |quiet| {
                let rounded = quiet.fit(number.clone())?;
                if quiet.status & INEXACT != 0 { Ok(rounded) } else { quiet.add(number, &nudge) }
            },
        )
    }

    pub fn next_minus(&mut self, number: &Number) -> Outcome {
        self.neighbour(number, true)
    }

    pub fn next_plus(&mut self, number: &Number) -> Outcome {
        self.neighbour(number, false)
    }

    pub fn next_toward(&mut self, number: &Number, target: &Number) -> Outcome {
        if let Some(result) = self.propagate(&[number, target]) {
            return result;
        }
        let result = match number.compare(target) {
            Ordering::Equal => return Ok(number.with_sign(target.is_negative)),
            ordering => self.neighbour(number, ordering.is_gt())?,
        };
        if result.is_infinite() {
            self.status |= OVERFLOW | INEXACT | ROUNDED;
        } else if result.adjusted() < self.settings.min_exponent {
            self.status |= UNDERFLOW | SUBNORMAL | INEXACT | ROUNDED | if result.is_zero() { CLAMPED } else { 0 };
        }
        Ok(result)
    }

    pub fn is_subnormal(&self, number: &Number) -> bool {
        number.is_finite() && !number.is_zero() && number.adjusted() < self.settings.min_exponent
    }

    pub fn is_normal(&self, number: &Number) -> bool {
        number.is_finite() && !number.is_zero() && !self.is_subnormal(number)
    }

    pub fn number_class(&self, number: &Number) -> String {
        let class = match number.kind {
            Kind::Signaling => return "sNaN".into(),
            Kind::Quiet => return "NaN".into(),
            Kind::Infinite => "Infinity",
            _ if number.is_zero() => "Zero",
            _ if self.is_subnormal(number) => "Subnormal",
            _ => "Normal",
        };
        format!("{}{class}", if number.is_negative { '-' } else { '+' })
    }
}
