//! Operations on a coefficient's digits, one by one.

use dashu_int::UBig;

use super::status::INVALID;
use super::{Arithmetic, Number, Outcome, digits};

/// The number that the digits spell in binary, if they are all 0 or 1.
fn to_bits(number: &Number) -> Option<UBig> {
    (number.is_finite() && !number.is_negative && number.exponent == 0).then_some(())?;
    digits::with_text(&number.coefficient, |text| UBig::from_str_radix(text, 2).ok())
}

impl Arithmetic {
    fn bitwise(&mut self, left: &Number, right: &Number, operation: impl FnOnce(UBig, UBig) -> UBig) -> Outcome {
        let Some((left, right)) = to_bits(left).zip(to_bits(right)) else { return self.fail(INVALID) };
        let coefficient = digits::parse(format!("{:b}", operation(left, right)).bytes());
        Ok(Number::new(false, digits::low(&coefficient, self.settings.precision), 0))
    }

    pub fn logical_and(&mut self, left: &Number, right: &Number) -> Outcome {
        self.bitwise(left, right, |left, right| left & right)
    }

    pub fn logical_or(&mut self, left: &Number, right: &Number) -> Outcome {
        self.bitwise(left, right, |left, right| left | right)
    }

    pub fn logical_xor(&mut self, left: &Number, right: &Number) -> Outcome {
        self.bitwise(left, right, |left, right| left ^ right)
    }

    pub fn logical_invert(&mut self, number: &Number) -> Outcome {
        self.logical_xor(number, &Number::new(false, digits::power(self.settings.precision)? / 9_u8, 0))
    }

    fn move_digits(&mut self, number: &Number, places: &Number, wraps: bool) -> Outcome {
        if let Some(result) = self.propagate(&[number, places]) {
            return result;
        }
        let precision = self.settings.precision;
        let Some(places) = Arithmetic::amount(places, precision) else { return self.fail(INVALID) };
        // The digits are cut in two, and the parts change places.
        let (coefficient, cut) =
            (digits::low(&number.coefficient, precision), if places < 0 { -places } else { precision - places });
        let high = if wraps || places < 0 { digits::truncate(&coefficient, cut).0 } else { UBig::ZERO };
        let low = if wraps || places >= 0 {
            digits::extend(&digits::low(&coefficient, cut), precision - cut)?
        } else {
            UBig::ZERO
        };
        Ok(Number { coefficient: high + low, ..number.clone() })
    }

    pub fn rotate(&mut self, number: &Number, places: &Number) -> Outcome {
        self.move_digits(number, places, true)
    }

    pub fn shift(&mut self, number: &Number, places: &Number) -> Outcome {
        self.move_digits(number, places, false)
    }
}
