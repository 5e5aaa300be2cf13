//! ASCII, Latin-1 and the UTF-8, UTF-16 and UTF-32 encodings.

use imugi_core::{Obj, Result, Str, Text, TextBuilder, Vm};

use super::recovery::{Encoder, Stop, decode};

const SURROGATES: &str = "surrogates not allowed";

pub(super) fn is_surrogate(code: u32) -> bool {
    (0xd800..0xe000).contains(&code)
}

pub(super) fn encode_utf8(vm: &Vm, text: &Str, errors: &str, out: &mut Vec<u8>) -> Result<()> {
    Encoder { name: "utf-8", reason: SURROGATES, unit: 1 }.run(vm, text, errors, out, |out, rest| {
        let count = rest.encodable_length();
        out.reserve(count + count / 4 + 16);
        rest.slice(..count).append_utf8(out);
        Ok(count)
    })
}

/// ASCII or Latin-1, for a `limit` of 128 or 256.
pub(super) fn encode_below(vm: &Vm, text: &Str, errors: &str, limit: u32, out: &mut Vec<u8>) -> Result<()> {
    let (name, reason) = match limit {
        128 => ("ascii", "ordinal not in range(128)"),
        _ => ("latin-1", "ordinal not in range(256)"),
    };
    Encoder { name, reason, unit: 1 }.run(vm, text, errors, out, |out, rest| {
        let count = rest.count_leading(|code| code < limit);
        imugi_text::with_units!(rest.slice(..count), |units| out
            .extend(units.iter().map(|&unit| imugi_text::Unit::code(unit) as u8)));
        Ok(count)
    })
}

pub(super) fn decode_ascii(vm: &Vm, bytes: &[u8], errors: &str) -> Result<(Obj<Str>, usize)> {
    decode(vm, "ascii", (bytes, 0), errors, |rest, out| {
        let ascii;
        (ascii, *rest) = rest.split_at(Text::Latin1(rest).count_leading(|code| code < 0x80));
        out.push_text(Text::Latin1(ascii));
        if rest.is_empty() { Ok(()) } else { Err(Stop::Invalid(1, "ordinal not in range(128)")) }
    })
}

pub(super) fn decode_utf8(vm: &Vm, bytes: &[u8], errors: &str, is_final: bool) -> Result<(Obj<Str>, usize)> {
    decode(vm, "utf-8", (bytes, 0), errors, |rest, out| {
        *rest = &rest[out.push_utf8(rest)..];
        let length = rest.utf8_chunks().next().map_or(0, |chunk| chunk.invalid().len());
        Err(match **rest {
            [] => return Ok(()),
            [..0xc2 | 0xf5.., ..] => Stop::Invalid(1, "invalid start byte"),
            // Two thirds of a surrogate, which `surrogatepass` may yet accept.
            [0xed, 0xa0..=0xbf] if !is_final => Stop::Incomplete,
            _ if length < rest.len() => Stop::Invalid(length, "invalid continuation byte"),
            _ if is_final => Stop::Invalid(length, "unexpected end of data"),
            _ => Stop::Incomplete,
        })
    })
}

/// UTF-16 or UTF-32.
#[derive(Clone, Copy)]
pub(super) struct Wide {
    pub unit: usize,
    /// Negative for little-endian, positive for big-endian, and 0 for a byte order mark.
    pub order: i32,
}

impl Wide {
    fn name(self) -> String {
        format!("utf-{}{}", self.unit * 8, ["-le", "", "-be"][(self.order.signum() + 1) as usize])
    }

    pub fn write(self, out: &mut Vec<u8>, unit: u32) {
        match self.order {
            1.. => out.extend_from_slice(&unit.to_be_bytes()[4 - self.unit..]),
            _ => out.extend_from_slice(&unit.to_le_bytes()[..self.unit]),
        }
    }

    pub fn read(self, bytes: &[u8]) -> Option<u32> {
        let (bytes, shift_in) = (bytes.get(..self.unit)?.iter(), |sum, &byte| sum << 8 | u32::from(byte));
        Some(if self.order > 0 { bytes.fold(0, shift_in) } else { bytes.rev().fold(0, shift_in) })
    }

    /// As `write`, for a run of units that `convert` turns into bytes.
    fn write_all<const UNIT: usize>(out: &mut Vec<u8>, units: Text<'_>, convert: impl Fn(u32) -> [u8; UNIT]) {
        imugi_text::with_units!(units, |units| out
            .extend(units.iter().flat_map(|&unit| convert(imugi_text::Unit::code(unit)))));
    }

    /// Encodes the characters before the first surrogate, and says how many they are.
    fn put(self, out: &mut Vec<u8>, text: Text<'_>) -> usize {
        let (limit, mut position) = (if self.unit == 2 { 0x10000 } else { u32::MAX }, 0);
        loop {
            let rest = text.slice(position..);
            let run = rest.slice(..rest.count_leading(|code| !is_surrogate(code) & (code < limit)));
            match (self.unit, self.order > 0) {
                (2, false) => Wide::write_all(out, run, |code| (code as u16).to_le_bytes()),
                (2, true) => Wide::write_all(out, run, |code| (code as u16).to_be_bytes()),
                (_, false) => Wide::write_all(out, run, u32::to_le_bytes),
                (_, true) => Wide::write_all(out, run, u32::to_be_bytes),
            }
            position += run.len();
            let Some(code @ 0x10000..) = text.get(position) else { return position };
            self.write(out, 0xd7c0 + (code >> 10));
            self.write(out, 0xdc00 | code & 0x3ff);
            position += 1;
        }
    }

    /// Decodes some of the leading units that are characters by themselves, and says how many bytes they took.
    fn take_plain<const UNIT: usize>(
        bytes: &[u8],
        out: &mut TextBuilder,
        convert: impl Fn([u8; UNIT]) -> u32,
    ) -> usize {
        let (mut codes, units) = ([0; 128], bytes.as_chunks::<UNIT>().0);
        codes.iter_mut().zip(units).for_each(|(code, &unit)| *code = convert(unit));
        let codes = Text::Ucs4(&codes[..units.len().min(codes.len())]);
        let count = codes.count_leading(|code| !is_surrogate(code) & (code < 0x110000));
        out.push_text(codes.slice(..count));
        count * UNIT
    }

    pub fn encode(self, vm: &Vm, text: &Str, errors: &str) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        if self.order == 0 {
            self.write(&mut out, 0xfeff);
        }
        Encoder { name: &self.name(), reason: SURROGATES, unit: self.unit }.run(
            vm,
            text,
            errors,
            &mut out,
            |out, rest| Ok(self.put(out, rest)),
        )?;
        Ok(out)
    }

    /// The text, the bytes consumed, and the byte order, if it is now known.
    pub fn decode(mut self, vm: &Vm, bytes: &[u8], errors: &str, is_final: bool) -> Result<(Obj<Str>, usize, i32)> {
        let marked =
            [-1, 1].into_iter().find(|&order| self.order == 0 && Wide { order, ..self }.read(bytes) == Some(0xfeff));
        self.order = marked.unwrap_or(self.order);
        let name = Wide { order: if self.order > 0 { 1 } else { -1 }, ..self }.name();
        let input = (bytes, marked.map_or(0, |_| self.unit));
        let (text, consumed) = decode(vm, &name, input, errors, |rest, out| {
            let short = |reason| if is_final { Stop::Invalid(rest.len(), reason) } else { Stop::Incomplete };
            let (code, length) = match (self.unit, self.read(rest).ok_or_else(|| short("truncated data"))?) {
                (2, high @ 0xd800..0xdc00) => match self.read(&rest[2..]) {
                    Some(low @ 0xdc00..0xe000) => (((high - 0xd7c0) << 10) + (low & 0x3ff), 4),
                    Some(_) => return Err(Stop::Invalid(2, "illegal UTF-16 surrogate")),
                    None => return Err(short("unexpected end of data")),
                },
                (2, 0xdc00..0xe000) => return Err(Stop::Invalid(2, "illegal encoding")),
                (_, 0xd800..0xe000) => {
                    return Err(Stop::Invalid(4, "code point in surrogate code point range(0xd800, 0xe000)"));
                }
                (_, 0x110000..) => return Err(Stop::Invalid(4, "code point not in range(0x110000)")),
                _ => {
                    let taken = match (self.unit, self.order > 0) {
                        (2, false) => Wide::take_plain(rest, out, |unit| u16::from_le_bytes(unit).into()),
                        (2, true) => Wide::take_plain(rest, out, |unit| u16::from_be_bytes(unit).into()),
                        (_, false) => Wide::take_plain(rest, out, u32::from_le_bytes),
                        (_, true) => Wide::take_plain(rest, out, u32::from_be_bytes),
                    };
                    *rest = &rest[taken..];
                    return Ok(());
                }
            };
            out.push(code);
            *rest = &rest[length..];
            Ok(())
        })?;
        Ok((text, consumed, self.order))
    }
}
