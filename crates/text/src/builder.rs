//! A growable string that widens on demand.

use std::cell::Cell;
use std::collections::TryReserveError;
use std::fmt;

use crate::{Text, Unit, bytes, with_units};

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

thread_local! {
    /// The room of a builder that was dropped. Most live briefly, and so never call the allocator.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

const LARGEST_SPARE: usize = 2048;

#[inline]
fn take_spare() -> Vec<u8> {
    SPARE.try_with(Cell::take).unwrap_or_default()
}

#[inline(always)]
fn make_room(units: &mut Vec<u8>, additional: usize) {
    #[inline(never)]
    fn grow(units: &mut Vec<u8>, additional: usize) {
        if units.capacity() == 0 {
            *units = take_spare();
        }
        units.reserve(additional.max(64));
    }
    if additional > units.capacity() - units.len() {
        grow(units, additional);
    }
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
        let mut units = if capacity <= LARGEST_SPARE { take_spare() } else { Vec::new() };
        units.reserve(capacity);
        Self(Buffer::Latin1(units))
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
    #[inline]
    pub fn try_reserve(&mut self, additional: usize, max_char: u32) -> Result<(), TryReserveError> {
        self.widen_for(max_char);
        match &mut self.0 {
            Buffer::Latin1(units) if additional <= LARGEST_SPARE => make_room(units, additional),
            buffer => with_buffer!(buffer, |units| units.try_reserve(additional))?,
        }
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, code: u32) {
        match &mut self.0 {
            Buffer::Latin1(units) if code <= 0xff && units.len() < units.capacity() => units.push(code as u8),
            Buffer::Ucs2(units) if code <= 0xffff && units.len() < units.capacity() => units.push(code as u16),
            _ => self.push_slowly(code),
        }
    }

    #[inline(never)]
    fn push_slowly(&mut self, code: u32) {
        self.widen_for(code);
        if let Buffer::Latin1(units) = &mut self.0 {
            make_room(units, 1);
        }
        with_buffer!(&mut self.0, |units| units.push(Unit::truncate(code)))
    }

    #[inline]
    pub fn push_char(&mut self, character: char) {
        self.push(character.into());
    }

    #[inline]
    pub fn push_repeated(&mut self, code: u32, count: usize) {
        if count > 0 {
            self.fill(code, count);
        }
    }

    fn fill(&mut self, code: u32, count: usize) {
        self.widen_for(code);
        match &mut self.0 {
            Buffer::Latin1(units) if count <= 32 => {
                make_room(units, 32);
                let length = units.len() + count;
                units.extend_from_slice(&[code as u8; 32]);
                units.truncate(length);
            }
            buffer => with_buffer!(buffer, |units| units.resize(units.len() + count, Unit::truncate(code))),
        }
    }

    #[inline]
    pub fn push_str(&mut self, text: &str) {
        if bytes::is_ascii(text.as_bytes()) {
            self.push_latin1(text.as_bytes());
        } else {
            self.push_utf8(text.as_bytes());
        }
    }

    /// Decodes UTF-8 up to the first error, and returns how many bytes that was.
    pub fn push_utf8(&mut self, bytes: &[u8]) -> usize {
        let mut rest = bytes;
        while let Some(wider) = with_buffer!(&mut self.0, |units| crate::utf8::decode(&mut rest, units)) {
            self.widen(wider);
        }
        bytes.len() - rest.len()
    }

    /// Appends a number in decimal.
    #[inline]
    pub fn push_int(&mut self, number: i64) {
        self.push_latin1(itoa::Buffer::new().format(number).as_bytes());
    }

    /// Appends bytes that each stand for one code point.
    #[inline]
    pub fn push_latin1(&mut self, more: &[u8]) {
        match &mut self.0 {
            Buffer::Latin1(units) => {
                make_room(units, more.len());
                bytes::extend(units, more);
            }
            _ => self.push_wide(Text::Latin1(more)),
        }
    }

    #[inline(always)]
    pub fn push_text(&mut self, text: Text<'_>) {
        if let Text::Latin1(more) = text { self.push_latin1(more) } else { self.push_wide(text) }
    }

    #[inline(never)]
    fn push_wide(&mut self, text: Text<'_>) {
        match (&mut self.0, text) {
            (Buffer::Ucs2(units), Text::Ucs2(more)) => return units.extend_from_slice(more),
            (Buffer::Ucs4(units), Text::Ucs4(more)) => return units.extend_from_slice(more),
            (_, Text::Latin1(_)) => {}
            _ => self.widen_for(text.max_char_bound()),
        }
        with_buffer!(&mut self.0, |units| with_units!(text, |more| append(units, more)))
    }

    /// Whether appending this code point would copy everything.
    #[inline]
    pub fn widens_for(&self, code: u32) -> bool {
        matches!((&self.0, code), (Buffer::Latin1(_), 0x100..) | (Buffer::Ucs2(_), 0x10000..))
    }

    #[inline]
    fn widen_for(&mut self, code: u32) {
        if self.widens_for(code) {
            self.widen(code);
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
        *self = Self(wider);
    }
}

fn append<To: Unit, From: Unit>(units: &mut Vec<To>, more: &[From]) {
    units.extend(more.iter().map(|unit| To::truncate(unit.code())));
}

/// Leaves its room for the next builder.
impl Drop for TextBuilder {
    #[inline]
    fn drop(&mut self) {
        if let Buffer::Latin1(units) = &mut self.0
            && (1..=LARGEST_SPARE).contains(&units.capacity())
        {
            units.clear();
            _ = SPARE.try_with(|spare| *units = spare.replace(std::mem::take(units)));
        }
    }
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
