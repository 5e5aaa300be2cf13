//! Floats to and from decimal text.

use std::fmt::Write;
use std::iter::repeat_n;

use imugi_text::{Text, TextBuilder};

use crate::literal::{split_sign, trim, without_underscores};
use crate::{Error, Result, Source};

/// How digits are chosen, with the precision where there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// The fewest digits that identify the value.
    Shortest,
    /// `e`.
    Exponent(usize),
    /// `f`.
    Fixed(usize),
    /// `g`.
    General(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub notation: Notation,
    /// The `#` flag: keep the point, and the trailing zeros of `g`.
    pub alternate: bool,
    /// Whether a whole number still looks like a float, as in `1.0`.
    pub point_zero: bool,
    pub uppercase: bool,
}

impl Style {
    pub const REPR: Self = Self { point_zero: true, ..Self::new(Notation::Shortest) };

    pub const fn new(notation: Notation) -> Self {
        Self { notation, alternate: false, point_zero: false, uppercase: false }
    }
}

/// No float has a non-zero digit past this many places.
const EXACT_PLACES: usize = 1100;

/// `repr(value)`.
pub fn repr(value: f64) -> String {
    let mut buffer = zmij::Buffer::new();
    if (1e-4..1e15).contains(&value.abs()) {
        return buffer.format_finite(value).to_owned();
    }
    to_string(value, Style::REPR)
}

/// Appends `repr(value)`.
pub fn push_repr(out: &mut TextBuilder, value: f64) {
    if (1e-4..1e15).contains(&value.abs()) {
        out.push_text(Text::ascii(zmij::Buffer::new().format_finite(value)));
    } else {
        out.push_str(&to_string(value, Style::REPR));
    }
}

/// The value in a given style, with a minus if it is negative.
pub fn to_string(value: f64, style: Style) -> String {
    let mut text = magnitude_to_string(value, style);
    if value.is_sign_negative() && !value.is_nan() {
        text.insert(0, '-');
    }
    text
}

/// A magnitude times a small power of ten, rounded down and to the nearest, if they can be worked out in 128 bits.
#[inline]
fn scale(value: f64, places: usize) -> Option<(u64, u64)> {
    let (mantissa, exponent) = if value == 0.0 { (0, -1) } else { super::decompose(value) };
    let shift = u32::try_from(-exponent).ok().filter(|shift| (1..128).contains(shift) && places <= 18)?;
    let scaled = u128::from(mantissa) * u128::from(10_u64.pow(places as u32));
    let (whole, rest, half) = (scaled >> shift, scaled & ((1 << shift) - 1), 1 << (shift - 1));
    Some((whole as u64, u64::try_from(whole + u128::from(rest > half || rest == half && whole & 1 == 1)).ok()?))
}

/// A magnitude's digits before the point and to a few places after it.
#[inline]
pub(crate) fn short_fixed(value: f64, places: usize, space: &mut [itoa::Buffer; 2]) -> Option<(&str, &str)> {
    let (rounded, unit) = (scale(value, places)?.1, 10_u64.pow(places as u32));
    let [whole, fraction] = space;
    // A leading 1 keeps the fraction's zeros.
    Some((whole.format(rounded / unit), &fraction.format(unit + rounded % unit)[1..]))
}

pub(crate) fn magnitude_to_string(value: f64, style: Style) -> String {
    let value = value.abs();
    let scientific = |places: usize| {
        Digits::short(value, places).unwrap_or_else(|| Digits::read(&format!("{value:.*e}", places.min(EXACT_PLACES))))
    };
    let mut text = match style.notation {
        _ if value.is_nan() => "nan".to_owned(),
        _ if value.is_infinite() => "inf".to_owned(),
        Notation::Fixed(places) => {
            let mut text = format!("{value:.*}", places.min(EXACT_PLACES));
            text.extend(repeat_n('0', places.saturating_sub(EXACT_PLACES)));
            text.extend((places == 0 && style.alternate).then_some('.'));
            text
        }
        Notation::Exponent(places) => scientific(places).lay_out(true, places + 1, style),
        Notation::General(precision) => {
            let precision = precision.max(1);
            let digits = scientific(precision - 1);
            let plain = -4..precision as i64 - i64::from(style.point_zero);
            digits.lay_out(!plain.contains(&digits.exponent), if style.alternate { precision } else { 1 }, style)
        }
        Notation::Shortest => {
            let digits = Digits::read(zmij::Buffer::new().format_finite(value));
            digits.lay_out(!(-4..16).contains(&digits.exponent), 1, style)
        }
    };
    if style.uppercase {
        text.make_ascii_uppercase();
    }
    text
}

/// Significant digits, without zeros at either end, and the power of ten of the first.
struct Digits {
    digits: String,
    exponent: i64,
}

impl Digits {
    /// A magnitude of moderate size, to a few places after its first digit.
    fn short(value: f64, places: usize) -> Option<Self> {
        let exponent = (1e-18..1e18).contains(&value).then(|| value.log10().floor() as i64)?;
        let (whole, rounded) = scale(value, places.checked_add_signed(-exponent as isize)?)?;
        // The logarithm may be off by one.
        let length = |number: u64| number.checked_ilog10().map(i64::from);
        let carry = length(rounded)? - length(whole).filter(|&length| length == places as i64)?;
        Some(Self {
            digits: itoa::Buffer::new().format(rounded).trim_end_matches('0').into(),
            exponent: exponent + carry,
        })
    }

    fn read(text: &str) -> Self {
        let (coefficient, power) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = coefficient.split_once('.').unwrap_or((coefficient, ""));
        let mut digits = [whole, fraction].concat();
        let Some(first) = digits.find(|digit| digit != '0') else { return Self { digits: String::new(), exponent: 0 } };
        digits.truncate(digits.trim_end_matches('0').len());
        digits.drain(..first);
        let power: i64 = power.parse().expect("the formatter writes a valid exponent");
        Self { digits, exponent: power + whole.len() as i64 - 1 - first as i64 }
    }

    /// Writes at least `significant` digits.
    fn lay_out(&self, scientific: bool, significant: usize, style: Style) -> String {
        let first_place = if scientific { 0 } else { self.exponent };
        let (leading_zeros, whole) = ((-first_place).max(0) as usize, first_place.max(0) as usize + 1);
        let shortest = whole + usize::from(style.point_zero && !scientific);
        let len = (leading_zeros + self.digits.len().max(significant)).max(shortest);
        let mut text = String::with_capacity(len + 8);
        text.extend(repeat_n('0', leading_zeros));
        text.push_str(&self.digits);
        text.extend(repeat_n('0', len - text.len()));
        if len > whole || style.alternate {
            text.insert(whole, '.');
        }
        if scientific {
            write!(text, "e{:+03}", self.exponent).expect("a String accepts any text");
        }
        text
    }
}

/// `float(source)`.
pub fn parse<'a>(source: impl Into<Source<'a>>) -> Result<f64> {
    let source = source.into();
    without_underscores(trim(&source.to_ascii()), u8::is_ascii_digit)
        .and_then(|text| text.parse().ok())
        .ok_or_else(|| Error::value(format!("could not convert string to float: {}", source.repr())))
}

/// Reads the longest float at the start of `text`, and returns what follows.
pub(crate) fn parse_prefix(text: &str) -> Option<(f64, &str)> {
    fn skip_digits(text: &str) -> &str {
        text.trim_start_matches(|character: char| character.is_ascii_digit())
    }
    let body = split_sign(text).1;
    let starts_with = |word: &&str| body.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let rest = if let Some(word) = ["infinity", "inf", "nan"].into_iter().find(starts_with) {
        &body[word.len()..]
    } else {
        let rest = skip_digits(body);
        let rest = rest.strip_prefix('.').map_or(rest, skip_digits);
        let power = rest.strip_prefix(['e', 'E']).map(|power| split_sign(power).1);
        power.filter(|power| skip_digits(power).len() < power.len()).map_or(rest, skip_digits)
    };
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}
