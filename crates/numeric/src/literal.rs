//! What the parsers of `int`, `float` and `complex` do before they read digits.

use std::borrow::Cow;

use imugi_text::split::{Dialect, Ends, strip};
use imugi_text::{Text, TextBuilder, bytes, quote, unicode};

/// The argument of `int()`, `float()` or `complex()`.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Str(Text<'a>),
    Bytes(&'a [u8]),
}

impl<'a> From<Text<'a>> for Source<'a> {
    fn from(text: Text<'a>) -> Self {
        Self::Str(text)
    }
}

impl<'a> From<&'a [u8]> for Source<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}

impl<'a> Source<'a> {
    /// The text with other scripts' digits and spaces made ASCII. No other foreign character parses.
    pub(crate) fn to_ascii(self) -> Cow<'a, str> {
        let to_ascii = |code| match (code, unicode::decimal_value(code)) {
            (..0x80, _) => code as u8 as char,
            (_, Some(digit)) => (b'0' + digit) as char,
            _ if unicode::is_space(code) => ' ',
            _ => '?',
        };
        match self {
            Self::Bytes(bytes) | Self::Str(Text::Latin1(bytes)) if let Some(ascii) = bytes::as_ascii(bytes) => {
                ascii.into()
            }
            Self::Bytes(bytes) => String::from_utf8_lossy(bytes),
            Self::Str(text) => text.chars().map(to_ascii).collect(),
        }
    }

    /// The repr that error messages quote.
    pub(crate) fn repr(self) -> String {
        let mut out = TextBuilder::new();
        match self {
            Self::Str(text) => quote::repr_str(&mut out, text),
            Self::Bytes(bytes) => quote::repr_bytes(&mut out, bytes),
        }
        out.to_string()
    }
}

/// Removes ASCII whitespace from both ends.
pub(crate) fn trim(text: &str) -> &str {
    &text[strip(Text::Latin1(text.as_bytes()), None, Dialect::Bytes, Ends::Both)]
}

/// Splits off a sign, and says whether it was a minus.
pub(crate) fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

/// Removes underscores, each of which must stand between two digits.
pub(crate) fn without_underscores(text: &str, is_digit: impl Fn(&u8) -> bool) -> Option<Cow<'_, str>> {
    if bytes::position(text.as_bytes(), 0, |lanes| lanes.equal(b'_')).is_none() {
        return Some(text.into());
    }
    let digit_at = |index: usize| text.as_bytes().get(index).is_some_and(&is_digit);
    let is_valid = text.match_indices('_').all(|(index, _)| index > 0 && digit_at(index - 1) && digit_at(index + 1));
    is_valid.then(|| text.replace('_', "").into())
}
