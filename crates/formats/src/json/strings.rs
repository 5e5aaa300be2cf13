//! Quotes and unquotes JSON strings.

use imugi_core::*;
use imugi_text::{Unit, bytes, with_units};

use super::{decode_error, string_argument};

const QUOTE: u32 = b'"' as u32;
const BACKSLASH: u32 = b'\\' as u32;

/// How many characters come before a quote, a backslash, a control character or, if `ASCII`, one past `~`.
#[inline(always)]
pub fn plain_length<U: Unit, const ASCII: bool>(units: &[U]) -> usize {
    let is_special = |unit: &U| matches!(unit.code(), ..0x20 | QUOTE | BACKSLASH) || ASCII && unit.code() > 0x7e;
    let end = match U::text(units) {
        Text::Latin1(units) => bytes::position(units, 0, |lanes| {
            lanes.outside(0x20, if ASCII { 0x7e } else { 0xff }) | lanes.equal(b'"') | lanes.equal(b'\\')
        }),
        _ => units.iter().position(is_special),
    };
    end.unwrap_or(units.len())
}

fn push_unicode_escape(out: &mut TextBuilder, code: u32) {
    let digit = |shift: u32| b"0123456789abcdef"[(code >> shift & 15) as usize];
    out.push_text(Text::Latin1(&[b'\\', b'u', digit(12), digit(8), digit(4), digit(0)]));
}

fn push_escape(out: &mut TextBuilder, code: u32) {
    match code {
        QUOTE => out.push_str("\\\""),
        BACKSLASH => out.push_str("\\\\"),
        0x08 => out.push_str("\\b"),
        0x09 => out.push_str("\\t"),
        0x0a => out.push_str("\\n"),
        0x0c => out.push_str("\\f"),
        0x0d => out.push_str("\\r"),
        0x10000.. => {
            push_unicode_escape(out, 0xd7c0 + (code >> 10));
            push_unicode_escape(out, 0xdc00 + (code & 0x3ff));
        }
        _ => push_unicode_escape(out, code),
    }
}

#[inline(never)]
fn quote_units<U: Unit, const ASCII: bool>(out: &mut TextBuilder, mut rest: &[U]) {
    while !rest.is_empty() {
        let (plain, others) = rest.split_at(plain_length::<U, ASCII>(rest));
        if !plain.is_empty() {
            out.push_text(U::text(plain));
        }
        let Some((special, others)) = others.split_first() else { break };
        push_escape(out, special.code());
        rest = others;
    }
}

#[inline(always)]
pub fn quote<const ASCII: bool>(out: &mut TextBuilder, text: Text<'_>) {
    out.push(QUOTE);
    match text {
        Text::Latin1(units) if plain_length::<_, ASCII>(units) == units.len() => out.push_latin1(units),
        _ => with_units!(text, |units| quote_units::<_, ASCII>(out, units)),
    }
    out.push(QUOTE);
}

fn quoted<const ASCII: bool>(vm: &Vm, string: &Value) -> Result<TextBuilder> {
    let text = string_argument(vm, string)?.text();
    vm.check_memory(text.size(), 4)?;
    let mut out = TextBuilder::with_capacity(text.len() + 16);
    quote::<ASCII>(&mut out, text);
    Ok(out)
}

/// The JSON for a string.
#[function]
pub fn encode_basestring(vm: &Vm, string: &Value) -> Result<TextBuilder> {
    quoted::<false>(vm, string)
}

/// The JSON for a string, in ASCII alone.
#[function]
pub fn encode_basestring_ascii(vm: &Vm, string: &Value) -> Result<TextBuilder> {
    quoted::<true>(vm, string)
}

fn hex_digits<U: Unit>(units: &[U], start: usize) -> Option<u32> {
    let mut digits = units.get(start..start + 4)?.iter();
    digits.try_fold(0, |code, digit| Some(code << 4 | char::from_u32(digit.code())?.to_digit(16)?))
}

/// Reads the string whose content begins at `start`, and gives the position after its closing quote.
#[inline(always)]
pub fn unquote<U: Unit>(vm: &Vm, document: &Str, units: &[U], start: usize, strict: bool) -> Result<(Obj<Str>, usize)> {
    let end = start + plain_length::<U, false>(&units[start..]);
    if units.get(end).is_some_and(|unit| unit.code() == QUOTE) {
        vm.check_memory(end - start, size_of::<U>())?;
        return Ok((Str::from_text(vm, U::text(&units[start..end])), end + 1));
    }
    unescape(vm, document, units, start, strict)
}

#[inline(never)]
fn unescape<U: Unit>(vm: &Vm, document: &Str, units: &[U], start: usize, strict: bool) -> Result<(Obj<Str>, usize)> {
    let fail = |message, position| decode_error(vm, message, document, position);
    let code_at = |at: usize| units.get(at).map(|unit| unit.code());
    let require = |at| code_at(at).ok_or_else(|| fail("Unterminated string starting at", start.saturating_sub(1)));
    let (mut out, mut at) = (TextBuilder::with_capacity(128), start);
    loop {
        let length = plain_length::<U, false>(&units[at..]);
        vm.push_text(&mut out, U::text(&units[at..at + length]))?;
        at += length;
        let (code, width) = match require(at)? {
            QUOTE => return Ok((Str::try_from_text(vm, out.as_text())?, at + 1)),
            BACKSLASH => match u8::try_from(require(at + 1)?).unwrap_or(0) {
                escaped @ (b'"' | b'\\' | b'/') => (escaped.into(), 2),
                b'b' => (0x08, 2),
                b't' => (0x09, 2),
                b'n' => (0x0a, 2),
                b'f' => (0x0c, 2),
                b'r' => (0x0d, 2),
                b'u' => {
                    let high = hex_digits(units, at + 2);
                    let high = high.ok_or_else(|| fail("Invalid \\uXXXX escape", at + 1))?;
                    let may_pair = (0xd800..0xdc00).contains(&high)
                        && (code_at(at + 6), code_at(at + 7)) == (Some(BACKSLASH), Some(b'u'.into()));
                    match may_pair.then(|| hex_digits(units, at + 8)).flatten() {
                        Some(low @ 0xdc00..0xe000) => (((high - 0xd7c0) << 10) + (low - 0xdc00), 12),
                        _ => (high, 6),
                    }
                }
                _ => return Err(fail("Invalid \\escape", at)),
            },
            _ if strict => return Err(fail("Invalid control character at", at)),
            control => (control, 1),
        };
        out.push(code);
        at += width;
    }
}

/// Reads the JSON string that begins before end, and returns it with the position after it.
#[function(signature = "(string, end, strict=True, /)")]
pub fn scanstring(vm: &Vm, string: &Value, end: isize, strict: bool) -> Result<(Obj<Str>, usize)> {
    let document = string_argument(vm, string)?;
    let start = usize::try_from(end).ok().filter(|&start| start <= document.len());
    let start = start.ok_or_else(|| vm.value_error("end is out of bounds"))?;
    with_units!(document.text(), |units| unquote(vm, document, units, start, strict))
}
