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
    #[inline]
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
        let (separator, mut out) = (self.thousands_separator, TextBuilder::new());
        out.try_reserve(width.max(digits.len()), 0)?;
        let last = self.grouping.iter().position(|size| !(1..127).contains(size));
        let size = |group: usize| match self.grouping.get(group).or(self.grouping.last()) {
            Some(&size) if last.is_none_or(|last| group < last) => usize::from(size),
            _ => usize::MAX,
        };
        // Whole groups are counted from the right, until the next is the last that is needed.
        let (mut groups, mut grouped) = (0, 0);
        let missing = |groups: usize, grouped: usize| {
            (digits.len().max(width.saturating_sub(groups * separator.len()))).saturating_sub(grouped).max(1)
        };
        while missing(groups, grouped) > size(groups) {
            (groups, grouped) = (groups + 1, grouped + size(groups));
        }
        let mut digits = digits.as_bytes();
        let mut count = missing(groups, grouped);
        loop {
            let shown = digits.split_off(..digits.len().saturating_sub(grouped)).unwrap_or_default();
            out.push_repeated('0'.into(), count - shown.len());
            out.push_latin1(shown);
            let Some(next) = groups.checked_sub(1) else { return Ok(out) };
            out.push_text(separator);
            (groups, count, grouped) = (next, size(next), grouped - size(next));
        }
    }
}

/// Appends `head` and then `length` characters that `body` writes, padded to the spec's width.
#[inline(always)]
fn pad_around(
    out: &mut TextBuilder,
    spec: &Spec,
    align: Align,
    head: [&str; 2],
    (length, body): (usize, impl FnOnce(&mut TextBuilder)),
) -> Result<()> {
    let padding = spec.width.saturating_sub(head[0].len() + head[1].len() + length);
    let (before, between) = match align {
        Align::Left => (0, 0),
        Align::Right => (padding, 0),
        Align::Center => (padding / 2, 0),
        Align::AfterSign => (0, padding),
    };
    let fill = spec.fill();
    if padding > 64 {
        out.try_reserve(spec.width, fill)?;
    }
    out.push_repeated(fill, before);
    head.iter().filter(|part| !part.is_empty()).for_each(|part| out.push_latin1(part.as_bytes()));
    out.push_repeated(fill, between);
    body(out);
    out.push_repeated(fill, padding - before - between);
    Ok(())
}

/// Appends text, padded to the spec's width.
#[inline]
pub(super) fn pad(out: &mut TextBuilder, spec: &Spec, align: Align, text: Text<'_>) -> Result<()> {
    pad_around(out, spec, align, [""; 2], (text.len(), |out: &mut TextBuilder| out.push_text(text)))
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

    #[inline(always)]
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
        let (head, align) = ([sign, self.prefix], spec.number_align());
        let tail_length = point.len() + fraction.len() + self.suffix.len();
        let (mut whole, mut grouped) = (Text::ascii(self.whole), None);
        if !locale.thousands_separator.is_empty() && !self.whole.is_empty() {
            // Zeros that pad the number are digits too, so they are grouped with it.
            let pads_with_digits = spec.fill() == u32::from('0') && align == Align::AfterSign;
            let others = sign.len() + self.prefix.len() + tail_length;
            let width = if pads_with_digits { spec.width.saturating_sub(others) } else { 0 };
            whole = grouped.insert(locale.group(self.whole, width)?).as_text();
        }
        let body = |out: &mut TextBuilder| {
            out.push_text(whole);
            if tail_length > 0 {
                out.push_text(point);
                out.push_latin1(fraction.as_bytes());
                out.push_latin1(self.suffix.as_bytes());
            }
        };
        pad_around(out, spec, align, head, (whole.len() + tail_length, body))
    }
}
