//! UTF-8 that lets surrogates through, as marshal and pickle store strings.

use crate::{Text, TextBuilder, Unit, with_units};

/// Bytes that are neither UTF-8 nor an encoded surrogate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidUtf8 {
    /// The offset of the first bad byte.
    pub valid_up_to: usize,
}

/// The bytes up to the first error. Most input has none, and `from_utf8` is far quicker than `utf8_chunks`.
pub fn valid_utf8_prefix(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).or_else(|error| str::from_utf8(&bytes[..error.valid_up_to()])).unwrap_or_default()
}

/// A code point's bytes, and how many of them count.
#[inline(always)]
fn encoded(code: u32) -> ([u8; 4], usize) {
    let tail = |shift: u32| 0x80 | (code >> shift & 0x3f) as u8;
    match code {
        ..0x80 => ([code as u8, 0, 0, 0], 1),
        0x80..0x800 => ([0xc0 | (code >> 6) as u8, tail(0), 0, 0], 2),
        0x800..0x10000 => ([0xe0 | (code >> 12) as u8, tail(6), tail(0), 0], 3),
        _ => ([0xf0 | (code >> 18) as u8, tail(12), tail(6), tail(0)], 4),
    }
}

fn append_utf8<U: Unit>(out: &mut Vec<u8>, units: &[U]) {
    const CHUNK: usize = 32;
    let mut space = [0; 4 * CHUNK];
    for chunk in units.chunks(CHUNK) {
        if chunk.iter().fold(0, |bits, unit| bits | unit.code()) < 0x80 {
            out.extend(chunk.iter().map(|unit| unit.code() as u8));
            continue;
        }
        let mut end = 0;
        for unit in chunk {
            let (bytes, length) = encoded(unit.code());
            space[end..end + 4].copy_from_slice(&bytes);
            end += length;
        }
        out.extend_from_slice(&space[..end]);
    }
}

/// `bytes.decode("utf-8", "surrogatepass")`.
pub fn from_utf8_surrogatepass(bytes: &[u8]) -> Result<TextBuilder, InvalidUtf8> {
    let mut out = TextBuilder::with_capacity(bytes.len());
    let mut rest = bytes;
    loop {
        let valid = valid_utf8_prefix(rest);
        out.push_str(valid);
        rest = match &rest[valid.len()..] {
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
    match encoded(code) {
        ([byte, ..], 1) => out.push(byte),
        (bytes, length) => out.extend_from_slice(&bytes[..length]),
    }
}

impl TextBuilder {
    /// See [`from_utf8_surrogatepass`].
    pub fn from_utf8_surrogatepass(bytes: &[u8]) -> Result<Self, InvalidUtf8> {
        from_utf8_surrogatepass(bytes)
    }
}

impl Text<'_> {
    /// Appends what `to_utf8_surrogatepass` gives.
    pub fn append_utf8(self, out: &mut Vec<u8>) {
        with_units!(self, |units| append_utf8(out, units));
    }

    /// `text.encode("utf-8", "surrogatepass")`.
    pub fn to_utf8_surrogatepass(self) -> Vec<u8> {
        if let Text::Latin1(bytes) = self
            && bytes.is_ascii()
        {
            return bytes.to_vec();
        }
        let mut out = Vec::with_capacity(self.len() + self.len() / 2);
        self.append_utf8(&mut out);
        out
    }

    /// The text as a Rust string, or the index of its first surrogate.
    pub fn to_utf8(self) -> Result<String, usize> {
        String::from_utf8(self.to_utf8_surrogatepass())
            .map_err(|_| self.chars().take_while(|&code| char::from_u32(code).is_some()).count())
    }
}
