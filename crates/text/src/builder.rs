//! A growable string that widens on demand.

use std::collections::TryReserveError;
use std::fmt;

use crate::{Text, Unit, with_units};

#[derive(Clone)]
enum Buffer {
    Latin1(Vec<u8>),
    Ucs2(Vec<u16>),
    Ucs4(Vec<u32>),
}

macro_rules! with_buffer {
    ($buffer:expr, |$units:ident| $body:expr) => {
        match $buffer {
            Buffer::Latin1($units) => $body,
            Buffer::Ucs2($units) => $body,
            Buffer::Ucs4($units) => $body,
        }
    };
}

/// Owned code points, always stored at the narrowest width that holds them.
#[derive(Clone)]
pub struct TextBuilder(Buffer);

impl TextBuilder {
    #[inline]
    pub const fn new() -> Self {
        Self(Buffer::Latin1(Vec::new()))
    }

    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Buffer::Latin1(Vec::with_capacity(capacity)))
    }

    /// Takes over bytes that each stand for one code point.
    #[inline]
    pub fn from_latin1(bytes: Vec<u8>) -> Self {
        Self(Buffer::Latin1(bytes))
    }

    #[inline]
    pub fn as_text(&self) -> Text<'_> {
        with_buffer!(&self.0, |units| Unit::text(units))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.as_text().len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn clear(&mut self) {
        match &mut self.0 {
            Buffer::Latin1(bytes) => bytes.clear(),
            _ => *self = Self::new(),
        }
    }

    /// Makes room for `additional` code points up to `max_char`. Use it where a program chooses the size, so
    /// that a huge one becomes a `MemoryError`.
    pub fn try_reserve(&mut self, additional: usize, max_char: u32) -> Result<(), TryReserveError> {
        self.widen_for(max_char);
        with_buffer!(&mut self.0, |units| units.try_reserve(additional))
    }

    #[inline]
    pub fn push(&mut self, code: u32) {
        self.widen_for(code);
        with_buffer!(&mut self.0, |units| units.push(Unit::truncate(code)))
    }

    #[inline]
    pub fn push_char(&mut self, character: char) {
        self.push(character.into());
    }

    pub fn push_repeated(&mut self, code: u32, count: usize) {
        if count > 0 {
            self.widen_for(code);
            with_buffer!(&mut self.0, |units| units.resize(units.len() + count, Unit::truncate(code)))
        }
    }

    #[inline]
    pub fn push_str(&mut self, text: &str) {
        if text.is_ascii() {
            self.push_text(Text::ascii(text));
        } else {
            self.push_non_ascii(text);
        }
    }

    fn push_non_ascii(&mut self, mut text: &str) {
        // The largest byte starts the widest character.
        self.widen_for(match text.bytes().fold(0, Ord::max) {
            ..0xc4 => 0xff,
            0xc4..0xf0 => 0xffff,
            _ => 0x10000,
        });
        with_buffer!(&mut self.0, |units| {
            units.reserve(text.chars().count());
            while !text.is_empty() {
                let piece;
                (piece, text) = text.split_at(text.floor_char_boundary(64));
                if piece.is_ascii() { append(units, piece.as_bytes()) } else { append_chars(units, piece) }
            }
        })
    }

    /// Appends a number in decimal.
    #[inline]
    pub fn push_int(&mut self, number: i64) {
        self.push_text(Text::ascii(itoa::Buffer::new().format(number)));
    }

    #[inline]
    pub fn push_text(&mut self, text: Text<'_>) {
        match (&mut self.0, text) {
            (Buffer::Latin1(units), Text::Latin1(more)) => units.extend_from_slice(more),
            (Buffer::Ucs2(units), Text::Ucs2(more)) => units.extend_from_slice(more),
            (Buffer::Ucs4(units), Text::Ucs4(more)) => units.extend_from_slice(more),
            _ => self.push_other_width(text),
        }
    }

    fn push_other_width(&mut self, text: Text<'_>) {
        if !matches!(text, Text::Latin1(_)) {
            self.widen_for(text.max_char());
        }
        with_buffer!(&mut self.0, |units| with_units!(text, |more| append(units, more)))
    }

    #[inline]
    fn widen_for(&mut self, code: u32) {
        match self.0 {
            Buffer::Latin1(_) if code > 0xff => self.widen(code),
            Buffer::Ucs2(_) if code > 0xffff => self.widen(code),
            _ => {}
        }
    }

    #[cold]
    fn widen(&mut self, code: u32) {
        let capacity = with_buffer!(&self.0, |units| units.capacity().min(2 * units.len() + 256));
        let mut wider = match code {
            ..=0xffff => Buffer::Ucs2(Vec::with_capacity(capacity)),
            _ => Buffer::Ucs4(Vec::with_capacity(capacity)),
        };
        with_buffer!(&mut wider, |units| with_units!(self.as_text(), |old| append(units, old)));
        self.0 = wider;
    }
}

fn append<To: Unit, From: Unit>(units: &mut Vec<To>, more: &[From]) {
    units.extend(more.iter().map(|unit| To::truncate(unit.code())));
}

/// `piece` has at most 64 characters.
fn append_chars<U: Unit>(units: &mut Vec<U>, piece: &str) {
    let mut decoded = [U::truncate(0); 64];
    let count = decoded
        .iter_mut()
        .zip(piece.chars())
        .map(|(slot, code)| *slot = U::truncate(code.into()))
        .fold(0, |count, ()| count + 1);
    units.extend_from_slice(&decoded[..count]);
}

impl Default for TextBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl From<&str> for TextBuilder {
    fn from(text: &str) -> Self {
        let mut builder = Self::new();
        builder.push_str(text);
        builder
    }
}

impl From<Text<'_>> for TextBuilder {
    fn from(text: Text<'_>) -> Self {
        let mut builder = Self::new();
        builder.push_text(text);
        builder
    }
}

impl Extend<u32> for TextBuilder {
    fn extend<I: IntoIterator<Item = u32>>(&mut self, codes: I) {
        codes.into_iter().for_each(|code| self.push(code));
    }
}

impl FromIterator<u32> for TextBuilder {
    fn from_iter<I: IntoIterator<Item = u32>>(codes: I) -> Self {
        let mut builder = Self::new();
        builder.extend(codes);
        builder
    }
}

impl fmt::Write for TextBuilder {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text);
        Ok(())
    }
}

impl fmt::Display for TextBuilder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.as_text(), out)
    }
}

impl fmt::Debug for TextBuilder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.as_text(), out)
    }
}
