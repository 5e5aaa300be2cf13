//! `format(value, spec)` for the builtin types, and the conversions of `%` formatting.
//!
//! An empty spec means `str(value)`, which a subclass can override, so callers handle it first.

mod layout;
pub mod percent;
mod spec;

use dashu_int::IBig;
use imugi_text::{Text, TextBuilder, bytes};
use layout::pad;
pub use layout::{Locale, Number};
pub use spec::{Align, Spec};

use crate::float::{Notation, Style, magnitude_to_string, short_fixed};
use crate::{Complex, Error, Result, int};

/// What formatting needs from the runtime.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// The name of the value's type, for error messages.
    pub type_name: &'a str,
    /// Read only if [`Spec::uses_locale`].
    pub locale: Locale<'a>,
    /// `sys.get_int_max_str_digits()`.
    pub digit_limit: usize,
}

impl<'a> Context<'a> {
    /// The C locale and the default digit limit.
    pub const fn new(type_name: &'a str) -> Self {
        Self { type_name, locale: Locale::C, digit_limit: int::DEFAULT_DIGIT_LIMIT }
    }
}

/// Fails with the first message whose condition holds.
#[inline(always)]
fn refuse<const N: usize>(rules: [(bool, &'static str); N]) -> Result<()> {
    for (is_broken, message) in rules {
        if is_broken {
            return Err(Error::value(message));
        }
    }
    Ok(())
}

/// `str.__format__`.
pub fn format_text(out: &mut TextBuilder, text: Text<'_>, spec: &Spec, context: &Context<'_>) -> Result<()> {
    spec.checked_code('s', "", context.type_name)?;
    refuse([
        (spec.sign == Some(' '), "Space not allowed in string format specifier"),
        (spec.sign.is_some(), "Sign not allowed in string format specifier"),
        (spec.coerce_zero, "Negative zero coercion (z) not allowed in string format specifier"),
        (spec.alternate, "Alternate form (#) not allowed in string format specifier"),
        (spec.align == Some(Align::AfterSign), "'=' alignment not allowed in string format specifier"),
    ])?;
    let shown = text.slice(..spec.precision.unwrap_or(usize::MAX).min(text.len()));
    pad(out, spec, spec.align.unwrap_or(Align::Left), shown)
}

/// `int.__format__` for a machine integer.
pub fn format_i64(out: &mut TextBuilder, value: i64, spec: &Spec, context: &Context<'_>) -> Result<()> {
    let is_plain = spec.precision.is_none() && !spec.coerce_zero;
    let (mut decimal, mut space, magnitude) = (itoa::Buffer::new(), [0; 64], value.unsigned_abs());
    let (prefix, whole, group): (_, _, &[u8]) = match spec.code.map_or(Some('d'), char::from_u32) {
        Some('d') if is_plain => ("", decimal.format(magnitude), &[3]),
        Some(code @ ('b' | 'o' | 'x' | 'X')) if is_plain && spec.grouping != Some(',') => {
            let (radix, prefix) = radix_and_prefix(code);
            (
                prefix,
                bytes::as_ascii(int::word_digits(magnitude, radix, code == 'X', &mut space)).unwrap_or_default(),
                &[4],
            )
        }
        _ => return format_int(out, &value.into(), spec, context),
    };
    let number =
        Number { negative: value < 0, prefix: if spec.alternate { prefix } else { "" }, whole, ..Number::default() };
    number.write(out, spec, context.locale.for_spec(spec, group))
}

/// `int.__format__`.
pub fn format_int(out: &mut TextBuilder, value: &IBig, spec: &Spec, context: &Context<'_>) -> Result<()> {
    let code = spec.checked_code('d', "bcoxXneEfFgG%", context.type_name)?;
    if "eEfFgG%".contains(code) {
        return format_f64(out, int::to_f64(value)?, spec, context);
    }
    refuse([
        (spec.precision.is_some(), "Precision not allowed in integer format specifier"),
        (spec.coerce_zero, "Negative zero coercion (z) not allowed in integer format specifier"),
        (code == 'c' && spec.sign.is_some(), "Sign not allowed with integer format specifier 'c'"),
        (code == 'c' && spec.alternate, "Alternate form (#) not allowed with integer format specifier 'c'"),
    ])?;
    if code == 'c' {
        let character = match i64::try_from(value) {
            Ok(character @ 0..=0x10ffff) => character as u32,
            Ok(_) => return Err(Error::overflow("%c arg not in range(0x110000)")),
            Err(_) => return Err(Error::overflow("Python int too large to convert to C long")),
        };
        return pad(out, spec, spec.number_align(), Text::Ucs4(&[character]));
    }
    let (prefix, digits) = prefix_and_digits(value, code, context.digit_limit)?;
    let locale = context.locale.for_spec(spec, if prefix.is_empty() { &[3] } else { &[4] });
    let prefix = if spec.alternate { prefix } else { "" };
    Number { negative: int::is_negative(value), prefix, whole: &digits, ..Number::default() }.write(out, spec, locale)
}

fn radix_and_prefix(code: char) -> (u8, &'static str) {
    match code {
        'b' => (2, "0b"),
        'o' => (8, "0o"),
        'x' => (16, "0x"),
        'X' => (16, "0X"),
        _ => (10, ""),
    }
}

fn prefix_and_digits(value: &IBig, code: char, digit_limit: usize) -> Result<(&'static str, String)> {
    let (radix, prefix) = radix_and_prefix(code);
    let mut digits = int::magnitude_digits(value, radix, digit_limit)?;
    if code == 'X' {
        digits.make_ascii_uppercase();
    }
    Ok((prefix, digits))
}

/// The style of a presentation type, where NUL stands for none.
#[inline]
fn float_style(code: char, spec: &Spec) -> Result<Style> {
    let precision = spec.precision.unwrap_or(6);
    refuse([(precision > i32::MAX as usize, "precision too big")])?;
    let notation = match code {
        'e' | 'E' => Notation::Exponent(precision),
        'f' | 'F' | '%' => Notation::Fixed(precision),
        '\0' if spec.precision.is_none() => Notation::Shortest,
        _ => Notation::General(precision),
    };
    Ok(Style { notation, alternate: spec.alternate, point_zero: false, uppercase: code.is_ascii_uppercase() })
}

fn write_float(out: &mut TextBuilder, value: f64, style: Style, unit: &str, spec: &Spec, locale: Locale) -> Result<()> {
    let (negative, text) = (value.is_sign_negative() && !value.is_nan(), &mut String::new());
    let mut space = [itoa::Buffer::new(); 2];
    let short =
        if let Notation::Fixed(places) = style.notation { short_fixed(value, places, &mut space) } else { None };
    let mut number = match short {
        Some((whole, fraction)) => {
            let fraction = (style.alternate || !fraction.is_empty()).then_some(fraction);
            Number { negative, prefix: "", whole, fraction, suffix: unit }
        }
        None => {
            *text = magnitude_to_string(value, style) + unit;
            Number::from_float_text(negative, text)
        }
    };
    if spec.coerce_zero && value.is_finite() {
        number.negative &= number.whole.bytes().chain(number.fraction.unwrap_or("").bytes()).any(|digit| digit != b'0');
    }
    number.write(out, spec, locale.for_spec(spec, &[3]))
}

/// `float.__format__`.
pub fn format_f64(out: &mut TextBuilder, value: f64, spec: &Spec, context: &Context<'_>) -> Result<()> {
    let code = spec.checked_code('\0', "eEfFgGn%", context.type_name)?;
    let style = Style { point_zero: code == '\0', ..float_style(code, spec)? };
    let (value, unit) = if code == '%' { (value * 100.0, "%") } else { (value, "") };
    write_float(out, value, style, unit, spec, context.locale)
}

/// `complex.__format__`.
pub fn format_complex(out: &mut TextBuilder, value: Complex, spec: &Spec, context: &Context<'_>) -> Result<()> {
    let code = spec.checked_code('\0', "eEfFgGn", context.type_name)?;
    let style = float_style(code, spec)?;
    refuse([
        (spec.fill() == u32::from('0'), "Zero padding is not allowed in complex format specifier"),
        (spec.align == Some(Align::AfterSign), "'=' alignment flag is not allowed in complex format specifier"),
    ])?;
    let mut part_spec = Spec { width: 0, ..*spec };
    let mut parts = TextBuilder::new();
    let shows_real = code != '\0' || !value.is_bare_imaginary();
    let is_bracketed = shows_real && code == '\0';
    if is_bracketed {
        parts.push_char('(');
    }
    if shows_real {
        write_float(&mut parts, value.re, style, "", &part_spec, context.locale)?;
        part_spec.sign = Some('+');
    }
    write_float(&mut parts, value.im, style, "j", &part_spec, context.locale)?;
    if is_bracketed {
        parts.push_char(')');
    }
    pad(out, spec, spec.number_align(), parts.as_text())
}
