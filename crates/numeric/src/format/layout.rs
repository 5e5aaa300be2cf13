//! Signs, digit grouping and padding.

use imugi_text::{Text, TextBuilder};

use super::{Align, Spec};
use crate::Result;

/// The parts of C's `localeconv` that the `n` presentation type uses.
#[derive(Clone, Copy, Debug)]
pub struct Locale<'a> {
    pub decimal_point: Text<'a>,
    pub thousands_separator: Text<'a>,
    /// Group sizes from the right, without the final NUL. The last repeats, and 127 or more ends grouping.
    pub grouping: &'a [u8],
}

impl Locale<'_> {
    pub const C: Locale<'static> =
        Locale { decimal_point: Text::ascii("."), thousands_separator: Text::EMPTY, grouping: &[] };

    /// The conventions that `spec` asks for.
    pub fn for_spec(self, spec: &Spec, group_size: &'static [u8]) -> Self {
        match spec.grouping {
            _ if spec.uses_locale() => self,
            Some(separator) => {
                let thousands_separator = Text::ascii(if separator == ',' { "," } else { "_" });
                Locale { thousands_separator, grouping: group_size, ..Locale::C }
            }
            None => Locale::C,
        }
    }

    /// Groups `digits`, with leading zeros until the result is `width` long.
    fn group(&self, digits: &str, width: usize) -> Result<TextBuilder> {
        let separator = self.thousands_separator;
        let mut reversed = TextBuilder::new();
        reversed.try_reserve(width.max(digits.len()), 0)?;
        let sizes = self.grouping.iter().chain(self.grouping.last().into_iter().cycle());
        let mut sizes = sizes.take_while(|size| (1..127).contains(*size)).map(|&size| usize::from(size));
        let mut room = sizes.next().unwrap_or(usize::MAX);
        let mut digits = digits.bytes().rev();
        while digits.len() > 0 || reversed.len() < width {
            if room == 0 {
                reversed.extend(separator.chars().rev());
                room = sizes.next().unwrap_or(usize::MAX);
            }
            reversed.push(digits.next().unwrap_or(b'0').into());
            room -= 1;
        }
        Ok(reversed.as_text().chars().rev().collect())
    }
}

/// Appends `head` and `body`, padded to the spec's width.
pub(super) fn pad(
    out: &mut TextBuilder,
    spec: &Spec,
    align: Align,
    head: &[Text<'_>],
    body: &[Text<'_>],
) -> Result<()> {
    let len = head.iter().chain(body).map(|part| part.len()).sum();
    let padding = spec.width.saturating_sub(len);
    let (before, between) = match align {
        Align::Left => (0, 0),
        Align::Right => (padding, 0),
        Align::Center => (padding / 2, 0),
        Align::AfterSign => (0, padding),
    };
    let fill = spec.fill();
    out.try_reserve(len + padding, if padding > 0 { fill } else { 0 })?;
    out.push_repeated(fill, before);
    head.iter().filter(|part| !part.is_empty()).for_each(|&part| out.push_text(part));
    out.push_repeated(fill, between);
    body.iter().filter(|part| !part.is_empty()).for_each(|&part| out.push_text(part));
    out.push_repeated(fill, padding - before - between);
    Ok(())
}

/// A number in pieces, before grouping and padding.
#[derive(Default)]
pub struct Number<'a> {
    pub negative: bool,
    pub prefix: &'a str,
    pub whole: &'a str,
    /// The digits after the point, if there is a point.
    pub fraction: Option<&'a str>,
    /// An exponent, a percent sign, `inf` or `nan`.
    pub suffix: &'a str,
}

impl<'a> Number<'a> {
    pub fn from_float_text(negative: bool, text: &'a str) -> Self {
        let split_digits = |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (whole, rest) = split_digits(text);
        let (fraction, suffix) = rest.strip_prefix('.').map(split_digits).unzip();
        Self { negative, prefix: "", whole, fraction, suffix: suffix.unwrap_or(rest) }
    }

    pub fn write(&self, out: &mut TextBuilder, spec: &Spec, locale: Locale<'_>) -> Result<()> {
        let sign = match spec.sign {
            _ if self.negative => "-",
            Some('+') => "+",
            Some(' ') => " ",
            _ => "",
        };
        let mut fraction = self.fraction.unwrap_or("");
        let mut grouped_fraction = String::new();
        if let Some(separator) = spec.fraction_grouping {
            for (index, digit) in fraction.chars().enumerate() {
                grouped_fraction.extend((index > 0 && index % 3 == 0).then_some(separator));
                grouped_fraction.push(digit);
            }
            fraction = &grouped_fraction;
        }
        let point = if self.fraction.is_some() { locale.decimal_point } else { Text::EMPTY };
        let head = [sign, self.prefix].map(Text::ascii);
        let mut body = [Text::ascii(self.whole), point, Text::ascii(fraction), Text::ascii(self.suffix)];
        let align = spec.number_align();
        let grouped;
        if !locale.thousands_separator.is_empty() && !self.whole.is_empty() {
            // Zeros that pad the number are digits too, so they are grouped with it.
            let pads_with_digits = spec.fill() == u32::from('0') && align == Align::AfterSign;
            let others = head.iter().chain(&body[1..]).map(|part| part.len()).sum();
            grouped = locale.group(self.whole, if pads_with_digits { spec.width.saturating_sub(others) } else { 0 })?;
            body[0] = grouped.as_text();
        }
        pad(out, spec, align, &head, &body)
    }
}
