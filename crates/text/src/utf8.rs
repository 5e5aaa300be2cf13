//! UTF-8 that lets surrogates through, as marshal and pickle store strings.

use crate::{Text, TextBuilder};

/// Bytes that are neither UTF-8 nor an encoded surrogate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidUtf8 {
    /// The offset of the first bad byte.
    pub valid_up_to: usize,
}

/// `bytes.decode("utf-8", "surrogatepass")`.
pub fn from_utf8_surrogatepass(bytes: &[u8]) -> Result<TextBuilder, InvalidUtf8> {
    let mut out = TextBuilder::with_capacity(bytes.len());
    let mut rest = bytes;
    while let Some(chunk) = rest.utf8_chunks().next() {
        out.push_str(chunk.valid());
        rest = match &rest[chunk.valid().len()..] {
            [] => break,
            [0xed, high @ 0xa0..=0xbf, low @ 0x80..=0xbf, after @ ..] => {
                out.push(0xd000 | u32::from(high & 0x3f) << 6 | u32::from(low & 0x3f));
                after
            }
            bad => return Err(InvalidUtf8 { valid_up_to: bytes.len() - bad.len() }),
        };
    }
    Ok(out)
}

/// Appends the encoding of one code point, which may be a surrogate.
#[inline]
pub fn push_utf8(out: &mut Vec<u8>, code: u32) {
    let tail = |shift: u32| 0x80 | (code >> shift & 0x3f) as u8;
    match code {
        ..0x80 => out.push(code as u8),
        0x80..0x800 => out.extend([0xc0 | (code >> 6) as u8, tail(0)]),
        0x800..0x10000 => out.extend([0xe0 | (code >> 12) as u8, tail(6), tail(0)]),
        _ => out.extend([0xf0 | (code >> 18) as u8, tail(12), tail(6), tail(0)]),
    }
}

impl TextBuilder {
    /// See [`from_utf8_surrogatepass`].
    pub fn from_utf8_surrogatepass(bytes: &[u8]) -> Result<Self, InvalidUtf8> {
        from_utf8_surrogatepass(bytes)
    }
}

impl Text<'_> {
    /// `text.encode("utf-8", "surrogatepass")`.
    pub fn to_utf8_surrogatepass(self) -> Vec<u8> {
        if let Text::Latin1(bytes) = self
            && bytes.is_ascii()
        {
            return bytes.to_vec();
        }
        let mut out = Vec::with_capacity(self.len() + self.len() / 2);
        self.chars().for_each(|code| push_utf8(&mut out, code));
        out
    }

    /// The text as a Rust string, or the index of its first surrogate.
    pub fn to_utf8(self) -> Result<String, usize> {
        String::from_utf8(self.to_utf8_surrogatepass())
            .map_err(|_| self.chars().take_while(|&code| char::from_u32(code).is_some()).count())
    }
}
