//! The syntax and the conversions of `%` formatting. The caller fetches and converts the arguments.
//!
//! For `bytes`, pass [`Text::Latin1`]; the output then stays Latin-1.

use dashu_int::IBig;
use imugi_text::{Text, TextBuilder, Unit};

use super::layout::{Number, pad};
use super::{Align, Locale, Spec, float_style, prefix_and_digits, write_float};
use crate::{Error, Result, int};

/// What stands between a `%` and its conversion character.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// `-`, which a negative `*` width also sets.
    pub left: bool,
    pub plus: bool,
    pub space: bool,
    pub alternate: bool,
    pub zero: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

/// One conversion, such as `%(name)-8.3f`.
#[derive(Clone, Copy, Debug)]
pub struct Directive<'a> {
    pub key: Option<Text<'a>>,
    pub options: Options,
    /// Whether the width is `*`: the caller takes it from the arguments.
    pub star_width: bool,
    /// Whether the precision is `*`. A negative argument counts as 0.
    pub star_precision: bool,
    /// The conversion character, unchecked.
    pub code: u32,
    /// The index just past `code`.
    pub end: usize,
}

impl<'a> Directive<'a> {
    /// Parses from `index`, which is just past a `%`. The caller deals with `%%` first.
    #[inline(always)]
    pub fn parse<U: Unit>(units: &'a [U], mut index: usize) -> Result<Self> {
        let format = U::text(units);
        let peek = |index| format.get(index).and_then(char::from_u32);
        let take = |index: &mut usize, wanted| (peek(*index) == Some(wanted)).then(|| *index += 1).is_some();
        let number = |index: &mut usize, most: usize, too_big: &'static str| {
            let mut number = 0usize;
            while let Some(digit) = peek(*index).and_then(|digit| digit.to_digit(10)) {
                number = number.saturating_mul(10).saturating_add(digit as usize);
                *index += 1;
            }
            if number > most { Err(Error::value(too_big)) } else { Ok(number) }
        };
        let mut key = None;
        if take(&mut index, '(') {
            let mut depth = 1;
            let closes = |code| {
                depth += i64::from(code == u32::from('(')) - i64::from(code == u32::from(')'));
                depth == 0
            };
            let len = format.slice(index..).chars().position(closes);
            let len = len.ok_or_else(|| Error::value("incomplete format key"))?;
            key = Some(format.slice(index..index + len));
            index += len + 1;
        }
        let mut options = Options::default();
        if let Some(code @ ('s' | 'd' | 'r')) = peek(index) {
            return Ok(Self {
                key,
                options,
                star_width: false,
                star_precision: false,
                code: code.into(),
                end: index + 1,
            });
        }
        loop {
            match peek(index) {
                Some('-') => options.left = true,
                Some('+') => options.plus = true,
                Some(' ') => options.space = true,
                Some('#') => options.alternate = true,
                Some('0') => options.zero = true,
                _ => break,
            }
            index += 1;
        }
        let star_width = take(&mut index, '*');
        if !star_width {
            options.width = number(&mut index, isize::MAX as usize, "width too big")?;
        }
        let has_precision = take(&mut index, '.');
        let star_precision = has_precision && take(&mut index, '*');
        if has_precision && !star_precision {
            options.precision = Some(number(&mut index, i32::MAX as usize, "precision too big")?);
        }
        index += usize::from(matches!(peek(index), Some('h' | 'l' | 'L')));
        let code = format.get(index).ok_or_else(|| Error::value("incomplete format"))?;
        Ok(Self { key, options, star_width, star_precision, code, end: index + 1 })
    }

    /// The error for a conversion character that the caller does not know.
    pub fn unsupported(&self) -> Error {
        let shown = if (31..=126).contains(&self.code) { self.code as u8 as char } else { '?' };
        Error::value(format!("unsupported format character '{shown}' ({:#x}) at index {}", self.code, self.end - 1))
    }
}

impl Options {
    #[inline]
    fn spec(&self) -> Spec {
        Spec {
            align: self.left.then_some(Align::Left),
            sign: if self.plus { Some('+') } else { self.space.then_some(' ') },
            alternate: self.alternate,
            zero: self.zero && !self.left,
            width: self.width,
            precision: self.precision,
            ..Spec::default()
        }
    }

    /// `%s`, `%r`, `%a` or `%b`. For `%c`, clear the precision first.
    #[inline]
    pub fn write_text(&self, out: &mut TextBuilder, text: Text<'_>) -> Result<()> {
        let spec = Spec { zero: false, ..self.spec() };
        let shown = text.slice(..self.precision.unwrap_or(usize::MAX).min(text.len()));
        pad(out, &spec, spec.number_align(), shown)
    }

    /// `%d`, `%i`, `%u`, `%o`, `%x` or `%X`.
    pub fn write_int(&self, out: &mut TextBuilder, value: &IBig, code: char, digit_limit: usize) -> Result<()> {
        let least_digits = self.precision.unwrap_or(0);
        if least_digits > i32::MAX as usize - 3 {
            return Err(Error::overflow("precision too large"));
        }
        let (prefix, mut digits) = prefix_and_digits(value, code, digit_limit)?;
        digits.insert_str(0, &"0".repeat(least_digits.saturating_sub(digits.len())));
        let prefix = if self.alternate { prefix } else { "" };
        let number = Number { negative: int::is_negative(value), prefix, whole: &digits, ..Number::default() };
        number.write(out, &self.spec(), Locale::C)
    }

    /// [`Self::write_int`] for a machine integer.
    pub fn write_i64(&self, out: &mut TextBuilder, value: i64, code: char) -> Result<()> {
        if self.precision.is_some() {
            return self.write_int(out, &value.into(), code, 0);
        }
        let code = matches!(code, 'o' | 'x' | 'X').then_some(code.into());
        super::format_i64(out, value, &Spec { code, ..self.spec() }, &super::Context::new("int"))
    }

    /// `%e`, `%f`, `%g` or their capitals.
    pub fn write_f64(&self, out: &mut TextBuilder, value: f64, code: char) -> Result<()> {
        let spec = self.spec();
        write_float(out, value, float_style(code, &spec)?, "", &spec, Locale::C)
    }
}
