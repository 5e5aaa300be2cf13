//! Reads and writes numbers.

use std::io::Write;

use super::{FAR, Kind, Number, digits};

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn parse_special(is_negative: bool, text: &[u8]) -> Option<Number> {
    let (kind, payload) = match &text.to_ascii_lowercase()[..] {
        b"inf" | b"infinity" => return Some(Number::infinity(is_negative)),
        [b'n', b'a', b'n', ..] => (Kind::Quiet, &text[3..]),
        [b's', b'n', b'a', b'n', ..] => (Kind::Signaling, &text[4..]),
        _ => return None,
    };
    let number = |payload: &[u8]| Number {
        coefficient: digits::parse(payload.iter().copied()),
        ..Number::special(is_negative, kind)
    };
    payload.iter().all(u8::is_ascii_digit).then(|| number(payload))
}

/// The exact number, unless its exponent is beyond every context.
pub fn parse(text: &[u8]) -> Option<Number> {
    let (is_negative, text) = split_sign(text);
    let (whole, rest) = split_digits(text);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    if whole.is_empty() && fraction.is_empty() {
        return parse_special(is_negative, text);
    }
    let exponent = match rest {
        [] => 0,
        [b'e' | b'E', rest @ ..] => {
            let (is_negative, rest) = split_sign(rest);
            let (digits @ [_, ..], []) = split_digits(rest) else { return None };
            let size =
                digits.iter().fold(0_i64, |size, digit| size.saturating_mul(10).saturating_add((digit - b'0').into()));
            size.min(FAR) * if is_negative { -1 } else { 1 }
        }
        _ => return None,
    };
    Some(Number::new(
        is_negative,
        digits::parse(whole.iter().chain(fraction).copied()),
        exponent - fraction.len() as i64,
    ))
}

/// Writes digits with the point after `point` of them, adding zeros on whichever side needs them.
#[inline]
pub fn place_point(out: &mut Vec<u8>, digits: &str, point: i64) {
    let (whole, fraction) = digits.as_bytes().split_at(point.clamp(0, digits.len() as i64) as usize);
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    out.resize(out.len() + (point - digits.len() as i64).max(0) as usize, b'0');
    if !fraction.is_empty() {
        out.push(b'.');
        out.resize(out.len() + (-point).max(0) as usize, b'0');
        out.extend_from_slice(fraction);
    }
}

impl Number {
    /// Whether the number is written without an exponent.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.exponent <= 0 && self.adjusted() >= -6
    }

    /// The text of a plain number whose coefficient fits in a word. The buffer begins as zeros.
    #[inline]
    pub fn short_text<'a>(&self, buffer: &'a mut [u8; 32]) -> Option<&'a [u8]> {
        let (mut rest, mut start) = (self.word().filter(|_| self.is_plain())?, buffer.len());
        let point = if self.exponent == 0 { start } else { start - 1 - -self.exponent as usize };
        while rest > 0 || start >= point {
            start -= 1;
            if start == point {
                buffer[start] = b'.';
            } else {
                buffer[start] += (rest % 10) as u8;
                rest /= 10;
            }
        }
        buffer[start - 1] = b'-';
        Some(&buffer[if self.is_negative { start - 1 } else { start }..])
    }

    /// Writes an infinity or a NaN, without its sign.
    pub fn write_special(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(match self.kind {
            Kind::Signaling => b"sNaN",
            Kind::Quiet => b"NaN",
            _ => b"Infinity",
        });
        if !self.coefficient.is_zero() {
            digits::with_text(&self.coefficient, |payload| out.extend_from_slice(payload.as_bytes()));
        }
    }

    /// In scientific notation, or else with an exponent that is a multiple of three.
    pub fn to_text(&self, is_engineering: bool, capitals: bool) -> Vec<u8> {
        let mut out = Vec::with_capacity(48);
        out.extend(self.is_negative.then_some(b'-'));
        if !self.is_finite() {
            self.write_special(&mut out);
            return out;
        }
        let whole = self.adjusted() + 1;
        let point = match is_engineering {
            _ if self.is_plain() => whole,
            false => 1,
            true if self.is_zero() => (whole + 1).rem_euclid(3) - 1,
            true => (whole - 1).rem_euclid(3) + 1,
        };
        digits::with_text(&self.coefficient, |digits| place_point(&mut out, digits, point));
        if whole != point {
            _ = write!(out, "{}{:+}", if capitals { 'E' } else { 'e' }, whole - point);
        }
        out
    }
}
