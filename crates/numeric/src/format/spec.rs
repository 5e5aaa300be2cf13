//! The parser of the format-spec mini-language.

use imugi_text::{Text, Unit, unicode, with_units};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
    Center,
    /// `=`: padding goes between the sign and the digits.
    AfterSign,
}

/// A parsed format spec. What is `None` takes a default that depends on the value's type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spec {
    pub fill: Option<u32>,
    pub align: Option<Align>,
    /// `+`, `-` or a space.
    pub sign: Option<char>,
    /// `z`.
    pub coerce_zero: bool,
    /// `#`.
    pub alternate: bool,
    /// A `0` before the width, with no explicit fill.
    pub zero: bool,
    pub width: usize,
    /// `,` or `_`.
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub fraction_grouping: Option<char>,
    /// The presentation type.
    pub code: Option<u32>,
}

struct Cursor<'a, U>(&'a [U]);

impl<U: Unit> Cursor<'_, U> {
    #[inline(always)]
    fn take(&mut self, choices: &str) -> Option<char> {
        let (next, rest) = self.0.split_first()?;
        let found = choices.bytes().find(|&choice| u32::from(choice) == next.code())?;
        self.0 = rest;
        Some(found.into())
    }

    #[inline(always)]
    fn number(&mut self) -> Result<Option<usize>> {
        let digit_value = |code: u32| match code {
            ..0x100 => char::from(code as u8).to_digit(10).map(|digit| digit as u8),
            _ => unicode::decimal_value(code),
        };
        let mut number = None;
        while let Some(digit) = self.0.first().and_then(|unit| digit_value(unit.code())) {
            let next = number.unwrap_or(0isize).checked_mul(10).and_then(|tens| tens.checked_add(digit.into()));
            number = Some(next.ok_or_else(|| Error::value("Too many decimal digits in format string"))?);
            self.0 = &self.0[1..];
        }
        Ok(number.map(|number| number as usize))
    }

    #[inline(always)]
    fn grouping(&mut self) -> Result<Option<char>> {
        let Some(separator) = self.take(",_") else { return Ok(None) };
        match self.take(if separator == ',' { "_" } else { "," }) {
            Some(_) => Err(Error::value("Cannot specify both ',' and '_'.")),
            None => Ok(Some(separator)),
        }
    }
}

#[inline(always)]
fn align_of(code: u32) -> Option<Align> {
    match char::from_u32(code)? {
        '<' => Some(Align::Left),
        '>' => Some(Align::Right),
        '^' => Some(Align::Center),
        '=' => Some(Align::AfterSign),
        _ => None,
    }
}

impl Spec {
    /// Parses a spec for a value whose type is called `type_name`.
    #[inline(always)]
    pub fn parse(text: Text<'_>, type_name: &str) -> Result<Self> {
        with_units!(text, |units| Self::parse_units(units, type_name))
    }

    fn parse_units<U: Unit>(units: &[U], type_name: &str) -> Result<Self> {
        let text = U::text(units);
        let align_at = |index| text.get(index).and_then(align_of);
        let (fill, align, skipped) = match (align_at(0), align_at(1)) {
            (_, align @ Some(_)) => (text.get(0), align, 2),
            (align, None) => (None, align, usize::from(align.is_some())),
        };
        let mut cursor = Cursor(&units[skipped..]);
        let mut spec = Self {
            fill,
            align,
            sign: cursor.take("+- "),
            coerce_zero: cursor.take("z").is_some(),
            alternate: cursor.take("#").is_some(),
            zero: fill.is_none() && cursor.take("0").is_some(),
            width: cursor.number()?.unwrap_or(0),
            grouping: cursor.grouping()?,
            ..Self::default()
        };
        if cursor.take(".").is_some() {
            spec.precision = cursor.number()?;
            spec.fraction_grouping = cursor.grouping()?;
            if spec.precision.is_none() && spec.fraction_grouping.is_none() {
                return Err(Error::value("Format specifier missing precision"));
            }
        }
        if cursor.0.len() > 1 {
            let text = U::text(units);
            return Err(Error::value(format!("Invalid format specifier '{text}' for object of type '{type_name}'")));
        }
        spec.code = cursor.0.first().map(|unit| unit.code());
        Ok(spec)
    }

    /// Whether formatting needs the current [`super::Locale`].
    #[inline]
    pub fn uses_locale(&self) -> bool {
        self.code == Some('n'.into())
    }

    /// The presentation type, checked against the grouping options and the `allowed` types.
    #[inline(always)]
    pub(super) fn checked_code(&self, default: char, allowed: &str, type_name: &str) -> Result<char> {
        let code = self.code.unwrap_or(default.into());
        let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        let shown = || if (33..128).contains(&code) { character.to_string() } else { format!("\\x{code:x}") };
        let conflict = match (self.grouping, character) {
            (_, 'd' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%' | '\0') | (Some('_'), 'b' | 'o' | 'x' | 'X') => None,
            (None, 'n') => self.fraction_grouping,
            (grouping, _) => grouping,
        };
        if let Some(separator) = conflict {
            Err(Error::value(format!("Cannot specify '{separator}' with '{}'.", shown())))
        } else if character == default || allowed.bytes().any(|known| u32::from(known) == code) {
            Ok(character)
        } else {
            Err(Error::value(format!("Unknown format code '{}' for object of type '{type_name}'", shown())))
        }
    }

    #[inline]
    pub(super) fn fill(&self) -> u32 {
        self.fill.unwrap_or(if self.zero { '0' } else { ' ' }.into())
    }

    #[inline]
    pub(super) fn number_align(&self) -> Align {
        self.align.unwrap_or(if self.zero { Align::AfterSign } else { Align::Right })
    }
}
