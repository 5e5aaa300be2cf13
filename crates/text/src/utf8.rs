//! UTF-8 that lets surrogates through, as marshal and pickle store strings.

use crate::bytes::{self, Lanes};
use crate::{Text, TextBuilder, Unit, with_units};

/// Bytes that are neither UTF-8 nor an encoded surrogate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidUtf8 {
    /// The offset of the first bad byte.
    pub valid_up_to: usize,
}

/// The code point that `bytes` begin with, and its length, unless they are invalid or cut short.
#[inline(always)]
fn decoded(bytes: &[u8]) -> Option<(u32, usize)> {
    let bits =
        |lead: u8, tail: &[u8]| tail.iter().fold(lead.into(), |code: u32, &byte| code << 6 | u32::from(byte & 0x3f));
    match *bytes {
        [lead @ 0xc2..0xe0, a @ 0x80..0xc0, ..] => Some((bits(lead & 0x1f, &[a]), 2)),
        [lead @ ..0x80, ..] => Some((lead.into(), 1)),
        [lead @ 0xe0..0xf0, a @ 0x80..0xc0, b @ 0x80..0xc0, ..] => {
            Some((bits(lead & 0xf, &[a, b]), 3)).filter(|(code, _)| matches!(code, 0x800..0xd800 | 0xe000..))
        }
        [lead @ 0xf0..0xf8, a @ 0x80..0xc0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => {
            Some((bits(lead & 7, &[a, b, c]), 4)).filter(|(code, _)| (0x10000..0x110000).contains(code))
        }
        _ => None,
    }
}

/// Moves valid characters from `source` to `out`. Returns the first that the units are too narrow for.
pub(crate) fn decode<U: Unit>(source: &mut &[u8], out: &mut Vec<U>) -> Option<u32> {
    const BLOCK: usize = 128;
    let (mut block, mut rest) = ([U::truncate(0); BLOCK + 16], *source);
    loop {
        let (mut count, mut stop) = (0, None);
        while count < BLOCK {
            // Most scripts of East Asia are runs of three-byte characters.
            while let Some(&four) = rest.first_chunk().filter(|_| count < BLOCK && size_of::<U>() > 1)
                && let word = u32::from_le_bytes(four)
                && word & 0xc0_c0f0 == 0x80_80e0
                && let code @ (0x800..0xd800 | 0xe000..) = (word & 0xf) << 12 | word >> 2 & 0xfc0 | word >> 16 & 0x3f
            {
                block[count] = U::truncate(code);
                (count, rest) = (count + 1, &rest[3..]);
            }
            if let Some(&lanes @ [..0x80, ..0x80, ..]) = rest.first_chunk::<16>() {
                // All are copied, and those before the first that is not ASCII are kept.
                block[count..count + 16].copy_from_slice(&lanes.map(|byte| U::truncate(byte.into())));
                let plain = (Lanes::new(lanes).non_ascii() | 1 << 16).trailing_zeros() as usize;
                (count, rest) = (count + plain, &rest[plain..]);
                continue;
            }
            match decoded(rest) {
                Some((code, length)) if U::narrow(code).is_some() => {
                    block[count] = U::truncate(code);
                    (count, rest) = (count + 1, &rest[length..]);
                }
                other => {
                    stop = Some(other.map(|(code, _)| code));
                    break;
                }
            }
        }
        out.extend_from_slice(&block[..count]);
        if let Some(wider) = stop {
            *source = rest;
            return wider;
        }
    }
}

/// A code point's bytes, and how many of them count.
#[inline(always)]
fn encoded(code: u32) -> ([u8; 4], usize) {
    let (word, length) = match code {
        ..0x80 => (code, 1),
        0x80..0x800 => (0x80c0 | code >> 6 | (code & 0x3f) << 8, 2),
        0x800..0x10000 => (0x80_80e0 | code >> 12 | (code & 0xfc0) << 2 | (code & 0x3f) << 16, 3),
        _ => (0x8080_80f0 | code >> 18 | (code & 0x3f000) >> 4 | (code & 0xfc0) << 10 | (code & 0x3f) << 24, 4),
    };
    (word.to_le_bytes(), length)
}

fn append_utf8<U: Unit>(out: &mut Vec<u8>, mut units: &[U]) {
    const BLOCK: usize = 256;
    let mut block = [0; BLOCK + 64];
    while !units.is_empty() {
        let mut end = 0;
        while !units.is_empty() && end < BLOCK {
            if let Some(lanes) = units.first_chunk::<16>().filter(|lanes| lanes[0].code() | lanes[1].code() < 0x80) {
                // As in decoding.
                let lanes = lanes.map(|unit| unit.min(U::truncate(0xff)).code() as u8);
                block[end..end + 16].copy_from_slice(&lanes);
                let plain = (Lanes::new(lanes).non_ascii() | 1 << 16).trailing_zeros() as usize;
                (end, units) = (end + plain, &units[plain..]);
            } else {
                // Text that has several such characters in a row usually goes on with more.
                let is_dense = units.get(1..3).is_some_and(|next| next[0].code().min(next[1].code()) >= 0x80);
                let run;
                (run, units) = units.split_at(if is_dense { units.len().min(16) } else { 1 });
                for unit in run {
                    let (bytes, length) = encoded(unit.code());
                    block[end..end + 4].copy_from_slice(&bytes);
                    end += length;
                }
            }
        }
        bytes::extend(out, &block[..end]);
    }
}

/// `bytes.decode("utf-8", "surrogatepass")`.
pub fn from_utf8_surrogatepass(bytes: &[u8]) -> Result<TextBuilder, InvalidUtf8> {
    let mut out = TextBuilder::with_capacity(bytes.len());
    if bytes::is_ascii(bytes) {
        out.push_latin1(bytes);
        return Ok(out);
    }
    let mut rest = bytes;
    loop {
        rest = match &rest[out.push_utf8(rest)..] {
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
    /// How many code points come before the first surrogate.
    pub fn encodable_length(self) -> usize {
        if let Text::Latin1(all) = self {
            all.len()
        } else {
            self.count_leading(|code| !(0xd800..0xe000).contains(&code))
        }
    }

    /// Appends what `to_utf8_surrogatepass` gives.
    pub fn append_utf8(self, out: &mut Vec<u8>) {
        with_units!(self, |units| append_utf8(out, units));
    }

    /// `text.encode("utf-8", "surrogatepass")`.
    pub fn to_utf8_surrogatepass(self) -> Vec<u8> {
        if let Text::Latin1(bytes) = self
            && bytes::is_ascii(bytes)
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
