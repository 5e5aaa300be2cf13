//! The four operations and their relatives, and changes of exponent.

use dashu_int::UBig;
use dashu_int::ops::{BitTest, DivRem, SquareRootRem};

use super::status::*;
use super::{Arithmetic, Kind, Number, Outcome, Rounding, TooLarge, digits};

/// The exact product of two numbers that are not NaNs, unless it is undefined.
#[inline]
fn product(left: &Number, right: &Number) -> Option<Number> {
    let is_negative = left.is_negative != right.is_negative;
    if left.is_finite() && right.is_finite() {
        return Some(Number::new(is_negative, &left.coefficient * &right.coefficient, left.exponent + right.exponent));
    }
    (!left.is_zero() && !right.is_zero()).then_some(Number::infinity(is_negative))
}

/// Makes the last digit, which is past the precision, stand for whatever followed it too.
fn with_remainder(mut number: Number) -> Number {
    if &number.coefficient % 5_u8 == 0 {
        number.coefficient += 1_u8;
    }
    number
}

impl Arithmetic {
    pub fn add(&mut self, left: &Number, right: &Number) -> Outcome {
        self.sum(left, right, right.is_negative)
    }

    pub fn subtract(&mut self, left: &Number, right: &Number) -> Outcome {
        self.sum(left, right, !right.is_negative)
    }

    #[inline]
    fn combine(&mut self, left: (bool, &UBig), right: (bool, &UBig), exponent: i64) -> Outcome {
        let (is_negative, coefficient) = match left.1.cmp(right.1) {
            _ if left.0 == right.0 => (left.0, left.1 + right.1),
            std::cmp::Ordering::Equal => (self.settings.rounding == Rounding::Floor, UBig::ZERO),
            std::cmp::Ordering::Greater => (left.0, left.1 - right.1),
            std::cmp::Ordering::Less => (right.0, right.1 - left.1),
        };
        self.fit(Number::new(is_negative, coefficient, exponent))
    }

    fn sum(&mut self, left: &Number, right: &Number, right_is_negative: bool) -> Outcome {
        let (first, second) = ((left.is_negative, left), (right_is_negative, right));
        if !left.is_finite() || !right.is_finite() {
            return self.propagate(&[left, right]).unwrap_or_else(|| match (left.is_infinite(), right.is_infinite()) {
                (true, true) if first.0 != second.0 => self.fail(INVALID),
                (true, _) => Ok(Number::infinity(first.0)),
                _ => Ok(Number::infinity(second.0)),
            });
        }
        if left.exponent == right.exponent {
            return self.combine((first.0, &left.coefficient), (second.0, &right.coefficient), left.exponent);
        }
        let ((high_sign, high), (low_sign, low)) =
            if left.exponent > right.exponent { (first, second) } else { (second, first) };
        let (mut exponent, mut low_coefficient, unit) = (low.exponent, &low.coefficient, UBig::ONE);
        // Anything wholly below this place only decides the direction of rounding.
        let negligible = (high.adjusted() - self.settings.precision - 1).min(high.exponent - 1);
        if !high.is_zero() && low.adjusted() < negligible {
            (exponent, low_coefficient) = (negligible, if low.is_zero() { low_coefficient } else { &unit });
        }
        let aligned = digits::extend(&high.coefficient, high.exponent - exponent)?;
        self.combine((high_sign, &aligned), (low_sign, low_coefficient), exponent)
    }

    pub fn multiply(&mut self, left: &Number, right: &Number) -> Outcome {
        self.propagate(&[left, right]).unwrap_or_else(|| match product(left, right) {
            Some(product) => self.fit(product),
            None => self.fail(INVALID),
        })
    }

    pub fn fma(&mut self, left: &Number, right: &Number, addend: &Number) -> Outcome {
        let nan = [left, right].into_iter().filter(|operand| operand.is_nan()).min_by_key(|operand| operand.kind);
        match nan.cloned().or_else(|| product(left, right)) {
            Some(product) => self.add(&product, addend),
            None => self.fail(INVALID),
        }
    }

    /// The quotient, if an operand is not finite or the divisor is zero.
    fn unusual_quotient(&mut self, left: &Number, right: &Number) -> Option<Outcome> {
        let is_negative = left.is_negative != right.is_negative;
        self.propagate(&[left, right]).or_else(|| match (left.is_infinite(), right.is_infinite()) {
            (true, true) => Some(self.fail(INVALID)),
            (true, false) => Some(Ok(Number::infinity(is_negative))),
            _ if !right.is_zero() => None,
            _ if left.is_zero() => Some(self.fail(DIVISION_UNDEFINED)),
            _ => {
                self.status |= DIVISION_BY_ZERO;
                Some(Ok(Number::infinity(is_negative)))
            }
        })
    }

    pub fn divide(&mut self, left: &Number, right: &Number) -> Outcome {
        if let Some(result) = self.unusual_quotient(left, right) {
            return result;
        }
        let (is_negative, ideal) = (left.is_negative != right.is_negative, left.exponent - right.exponent);
        if right.is_infinite() {
            self.status |= CLAMPED;
            return Ok(Number::new(is_negative, UBig::ZERO, self.settings.tiny()));
        }
        let attempt = |zeros| Ok(digits::extend(&left.coefficient, zeros)?.div_rem(&right.coefficient));
        let needed = (self.settings.precision + right.digits() - left.digits() + 1).max(0);
        // A quotient that ends does so within as many places as the divisor has bits, however great the precision.
        let enough = right.coefficient.bit_len() as i64;
        let mut zeros = if needed > 100 + 2 * enough { enough } else { needed };
        let (mut quotient, mut rest) = attempt(zeros)?;
        if zeros < needed && !rest.is_zero() {
            (zeros, (quotient, rest)) = (needed, attempt(needed)?);
        }
        if !rest.is_zero() {
            return self.fit(with_remainder(Number::new(is_negative, quotient, ideal - zeros)));
        }
        zeros -= if quotient.is_zero() { zeros } else { digits::strip_zeros(&mut quotient, zeros) };
        self.fit(Number::new(is_negative, quotient, ideal - zeros))
    }

    /// The truncated quotient, the exact remainder, and the divisor at its exponent, unless the quotient is too long.
    fn divide_whole(
        &mut self,
        left: &Number,
        right: &Number,
    ) -> Result<Option<(Number, Number, Option<UBig>)>, TooLarge> {
        let quotient = |coefficient| Number::new(left.is_negative != right.is_negative, coefficient, 0);
        if right.is_infinite() {
            return Ok(Some((quotient(UBig::ZERO), left.clone(), None)));
        }
        let (exponent, gap) = (left.exponent.min(right.exponent), left.adjusted() - right.adjusted());
        if !left.is_zero() && gap > self.settings.precision {
            return Ok(None);
        }
        let dividend = left.rescaled(exponent, Rounding::Down)?.0;
        if left.is_zero() || gap < -1 {
            return Ok(Some((quotient(UBig::ZERO), dividend, None)));
        }
        let divisor = digits::extend(&right.coefficient, right.exponent - exponent)?;
        let (whole, rest) = dividend.coefficient.div_rem(&divisor);
        let fits = digits::count(&whole) <= self.settings.precision;
        Ok(fits.then(|| (quotient(whole), Number::new(left.is_negative, rest, exponent), Some(divisor))))
    }

    pub fn divide_int(&mut self, left: &Number, right: &Number) -> Outcome {
        self.unusual_quotient(left, right).unwrap_or_else(|| match self.divide_whole(left, right)? {
            Some((quotient, ..)) => self.fit(quotient),
            None => self.fail(DIVISION_IMPOSSIBLE),
        })
    }

    fn any_remainder(&mut self, left: &Number, right: &Number, is_nearest: bool) -> Outcome {
        if let Some(result) = self.propagate(&[left, right]) {
            return result;
        } else if left.is_infinite() || right.is_zero() {
            return self.fail(if left.is_zero() { DIVISION_UNDEFINED } else { INVALID });
        }
        let Some((quotient, mut rest, divisor)) = self.divide_whole(left, right)? else {
            return self.fail(DIVISION_IMPOSSIBLE);
        };
        if let Some(divisor) = divisor.filter(|_| is_nearest)
            && (&rest.coefficient << 1) + u8::from(quotient.coefficient.bit(0)) > divisor
        {
            if digits::count(&(quotient.coefficient + 1_u8)) > self.settings.precision {
                return self.fail(DIVISION_IMPOSSIBLE);
            }
            rest = Number::new(!rest.is_negative, divisor - rest.coefficient, rest.exponent);
        }
        self.fit(rest)
    }

    pub fn remainder(&mut self, left: &Number, right: &Number) -> Outcome {
        self.any_remainder(left, right, false)
    }

    pub fn remainder_near(&mut self, left: &Number, right: &Number) -> Outcome {
        self.any_remainder(left, right, true)
    }

    pub fn sqrt(&mut self, number: &Number) -> Outcome {
        if let Some(result) = self.propagate(&[number]) {
            return result;
        }
        let ideal = number.exponent.div_euclid(2);
        if number.is_zero() || number.is_infinite() && !number.is_negative {
            return self.fit(Number { exponent: ideal, ..number.clone() });
        } else if number.is_negative {
            return self.fail(INVALID);
        }
        let attempt =
            |pairs: i64| Ok(digits::extend(&number.coefficient, 2 * pairs + number.exponent.rem_euclid(2))?.sqrt_rem());
        let root = match attempt(0)? {
            (root, rest) if rest.is_zero() => Number::new(false, root, ideal),
            _ => {
                let pairs = (self.settings.precision + 2 - number.digits() / 2).max(0);
                with_remainder(Number::new(false, attempt(pairs)?.0, ideal - pairs))
            }
        };
        self.rounding(Rounding::HalfEven, |this| this.fit(root))
    }

    fn with_sign(&mut self, number: &Number, is_negative: bool) -> Outcome {
        let is_negative = is_negative && (!number.is_zero() || self.settings.rounding == Rounding::Floor);
        self.propagate(&[number]).unwrap_or_else(|| self.fit(number.with_sign(is_negative)))
    }

    pub fn plus(&mut self, number: &Number) -> Outcome {
        self.with_sign(number, number.is_negative)
    }

    pub fn minus(&mut self, number: &Number) -> Outcome {
        self.with_sign(number, !number.is_negative)
    }

    pub fn abs(&mut self, number: &Number) -> Outcome {
        self.with_sign(number, false)
    }

    pub fn normalize(&mut self, number: &Number) -> Outcome {
        let mut number = self.propagate(&[number]).unwrap_or_else(|| self.fit(number.clone()))?;
        if number.is_zero() {
            number.exponent = 0;
        } else if number.is_finite() {
            number.exponent += digits::strip_zeros(&mut number.coefficient, self.settings.ceiling() - number.exponent);
        }
        Ok(number)
    }

    pub fn quantize(&mut self, number: &Number, model: &Number) -> Outcome {
        if !number.is_finite() || !model.is_finite() {
            let result = self.propagate(&[number, model]);
            return result
                .unwrap_or_else(|| if number.kind == model.kind { Ok(number.clone()) } else { self.fail(INVALID) });
        }
        let (settings, exponent) = (self.settings, model.exponent);
        let is_too_long = |number: &Number| {
            let adjusted = number.adjusted();
            !number.is_zero() && (adjusted > settings.max_exponent || adjusted - exponent >= settings.precision)
        };
        if !(settings.tiny()..=settings.max_exponent).contains(&exponent) || is_too_long(number) {
            return self.fail(INVALID);
        }
        let (result, is_inexact) = number.rescaled(exponent, settings.rounding)?;
        if is_inexact && is_too_long(&result) {
            return self.fail(INVALID);
        }
        self.note_rounding(number, exponent, is_inexact);
        self.fit(result)
    }

    #[inline]
    fn note_rounding(&mut self, number: &Number, exponent: i64, is_inexact: bool) {
        if exponent > number.exponent && !number.is_zero() {
            self.status |= if is_inexact { ROUNDED | INEXACT } else { ROUNDED };
        }
    }

    pub fn round_to_integer(&mut self, number: &Number) -> Outcome {
        if !number.is_finite() || number.exponent >= 0 {
            return self.propagate(&[number]).unwrap_or_else(|| Ok(number.clone()));
        }
        let (result, is_inexact) = number.rescaled(0, self.settings.rounding)?;
        self.note_rounding(number, 0, is_inexact);
        Ok(result)
    }

    pub fn round_quietly(&mut self, number: &Number) -> Outcome {
        self.round_to_integer(number).inspect(|_| self.status &= INVALID)
    }

    pub fn logb(&mut self, number: &Number) -> Outcome {
        if number.is_zero() {
            self.status |= DIVISION_BY_ZERO;
            return Ok(Number::infinity(true));
        }
        let result = self.propagate(&[number]);
        result.unwrap_or_else(|| {
            self.fit(if number.is_infinite() { Number::infinity(false) } else { number.adjusted().into() })
        })
    }

    /// An operand that must be an integer with no exponent, no larger than `limit`.
    pub(super) fn amount(operand: &Number, limit: i64) -> Option<i64> {
        let magnitude = i64::try_from(&operand.coefficient).ok().filter(|&magnitude| magnitude <= limit)?;
        (operand.kind == Kind::Finite && operand.exponent == 0).then_some(if operand.is_negative {
            -magnitude
        } else {
            magnitude
        })
    }

    pub fn scaleb(&mut self, number: &Number, places: &Number) -> Outcome {
        let amount = Arithmetic::amount(places, 2 * (self.settings.max_exponent + self.settings.precision));
        self.propagate(&[number, places]).unwrap_or_else(|| match amount {
            None => self.fail(INVALID),
            Some(_) if number.is_infinite() => Ok(number.clone()),
            Some(places) => self.fit(Number { exponent: number.exponent + places, ..number.clone() }),
        })
    }
}
