//! `float.hex` and `float.fromhex`.

use imugi_text::Text;

use super::{compose, decompose};
use crate::literal::{split_sign, trim};
use crate::{Error, Result};

pub fn to_hex(value: f64) -> String {
    let sign = if value.is_sign_negative() { "-" } else { "" };
    if !value.is_finite() {
        return super::repr(value);
    } else if value == 0.0 {
        return format!("{sign}0x0.0p+0");
    }
    let (mantissa, exponent) = decompose(value);
    format!("{sign}0x{}.{:013x}p{:+}", mantissa >> 52, mantissa & ((1 << 52) - 1), exponent + 52)
}

pub fn from_hex(text: Text<'_>) -> Result<f64> {
    let invalid = || Error::value("invalid hexadecimal floating-point string");
    let text = text.to_string().to_ascii_lowercase();
    let (negative, body) = split_sign(trim(&text));
    let magnitude = match body {
        "inf" | "infinity" => f64::INFINITY,
        "nan" => f64::NAN,
        _ => {
            let (mantissa, exponent, inexact) = scan(body).ok_or_else(invalid)?;
            compose(mantissa, exponent, inexact)
                .ok_or(Error::overflow("hexadecimal value too large to represent as a float"))?
        }
    };
    Ok(if negative { -magnitude } else { magnitude })
}

/// Reads an unsigned lowercase literal into the arguments of [`compose`].
fn scan(body: &str) -> Option<(u64, i64, bool)> {
    let body = body.strip_prefix("0x").unwrap_or(body);
    let (coefficient, power) = body.split_once('p').unwrap_or((body, "0"));
    let (whole, fraction) = coefficient.split_once('.').unwrap_or((coefficient, ""));
    let (negative_power, power) = split_sign(power);
    if power.is_empty() || whole.len() + fraction.len() == 0 {
        return None;
    }
    let power =
        power.chars().try_fold(0i64, |sum, digit| Some((sum * 10 + i64::from(digit.to_digit(10)?)).min(1 << 59)))?;
    let mut exponent = if negative_power { -power } else { power } - 4 * fraction.len() as i64;
    let (mut mantissa, mut inexact) = (0u64, false);
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            exponent += 4;
            inexact |= digit != 0;
        }
    }
    Some((mantissa, exponent, inexact))
}
