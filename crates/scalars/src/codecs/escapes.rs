//! Codecs that read and write backslash escapes.

use imugi_core::{Bytes, Obj, Result, Str, Text, TextBuilder, Value, Vm, exc, function};
use imugi_text::quote::push_hex_escape;

use super::recovery::{Stop, decode};
use crate::Buffer;

/// A bytes-like object's contents, or a string's in UTF-8.
pub fn source_bytes(vm: &Vm, data: &Value) -> Result<Vec<u8>> {
    match data.downcast::<Str>() {
        Some(text) => Ok(text.utf8(vm)?.into()),
        None => Ok(Buffer::get(vm, data)?.to_vec()),
    }
}

fn escape(text: Text<'_>, mut write: impl FnMut(&mut TextBuilder, u32)) -> (Vec<u8>, usize) {
    let mut out = TextBuilder::with_capacity(text.len());
    text.chars().for_each(|code| write(&mut out, code));
    (out.as_text().chars().map(|code| code as u8).collect(), text.len())
}

fn push_escaped(out: &mut TextBuilder, code: u32) {
    match code {
        0x09 => out.push_str("\\t"),
        0x0a => out.push_str("\\n"),
        0x0d => out.push_str("\\r"),
        0x5c => out.push_str("\\\\"),
        0x20..0x7f => out.push(code),
        _ => push_hex_escape(out, code),
    }
}

#[function(signature = "(data, errors=None, /)")]
pub fn escape_encode(data: &Bytes, _errors: Option<&str>) -> (Vec<u8>, usize) {
    escape(
        Text::Latin1(data.as_slice()),
        |out, code| if code == 0x27 { out.push_str("\\'") } else { push_escaped(out, code) },
    )
}

#[function(signature = "(str, errors=None, /)")]
pub fn unicode_escape_encode(text: &Str, _errors: Option<&str>) -> (Vec<u8>, usize) {
    escape(text.text(), push_escaped)
}

#[function(signature = "(str, errors=None, /)")]
pub fn raw_unicode_escape_encode(text: &Str, _errors: Option<&str>) -> (Vec<u8>, usize) {
    escape(text.text(), |out, code| if code < 0x100 { out.push(code) } else { push_hex_escape(out, code) })
}

/// The value of up to `most` leading digits, and how many there are.
fn digits(bytes: &[u8], radix: u32, most: usize) -> (u32, usize) {
    let digits = bytes.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1))
}

/// Reads an escape that strings and bytes both have, other than `\x`, from just after its backslash. Returns its
/// length, and notes the first deprecated one.
fn common_escape(rest: &[u8], out: &mut TextBuilder, deprecated: &mut Option<String>) -> usize {
    if let (code, length @ 1..) = digits(rest, 8, 3) {
        if code > 0xff {
            deprecated.get_or_insert_with(|| format!("\"\\{code:o}\" is an invalid octal escape sequence"));
        }
        out.push(code);
        return length;
    }
    match b"abfnrtv\\'\"".iter().position(|&letter| letter == rest[0]) {
        Some(index) => out.push(b"\x07\x08\x0c\n\r\t\x0b\\'\""[index].into()),
        None if rest[0] == b'\n' => {}
        None => {
            deprecated.get_or_insert_with(|| format!("\"\\{}\" is an invalid escape sequence", rest[0] as char));
            out.push_text(Text::Latin1(&[b'\\', rest[0]]));
        }
    }
    1
}

fn warn_of(vm: &Vm, prefix: &str, deprecated: Option<String>) -> Result<()> {
    let message = deprecated.map(|problem| format!("{prefix}{problem}. Such sequences will not work in the future. "));
    message.map_or(Ok(()), |message| vm.warn(&exc::DeprecationWarning, &message, 1))
}

#[function(signature = "(data, errors=None, /)")]
pub fn escape_decode(vm: &Vm, data: &Value, errors: Option<&str>) -> Result<(Vec<u8>, usize)> {
    let (bytes, mut out, mut deprecated, mut position) = (source_bytes(vm, data)?, TextBuilder::new(), None, 0);
    loop {
        position += match &bytes[position..] {
            [] => break,
            [b'\\'] => return Err(vm.value_error("Trailing \\ in string")),
            [b'\\', b'x', rest @ ..] => {
                let (code, length) = digits(rest, 16, 2);
                match errors.unwrap_or("strict") {
                    _ if length == 2 => out.push(code),
                    "strict" => return Err(vm.value_error(format!("invalid \\x escape at position {position}"))),
                    "replace" => out.push_char('?'),
                    "ignore" => {}
                    other => {
                        return Err(vm.value_error(format!("decoding error; unknown error handling code: {other}")));
                    }
                }
                2 + length
            }
            [b'\\', rest @ ..] => 1 + common_escape(rest, &mut out, &mut deprecated),
            [byte, ..] => {
                out.push(u32::from(*byte));
                1
            }
        };
    }
    warn_of(vm, "b", deprecated)?;
    Ok((out.as_text().chars().map(|code| code as u8).collect(), bytes.len()))
}

fn decode_escapes(
    vm: &Vm,
    data: &Value,
    errors: Option<&str>,
    is_final: bool,
    is_raw: bool,
) -> Result<(Obj<Str>, usize)> {
    let (name, mut deprecated) = (if is_raw { "rawunicodeescape" } else { "unicodeescape" }, None);
    let result = decode(vm, name, (&source_bytes(vm, data)?, 0), errors.unwrap_or("strict"), |rest, out| {
        let cut_short = |length, reason| {
            if length == rest.len() && !is_final { Stop::Incomplete } else { Stop::Invalid(length, reason) }
        };
        let hexadecimal = |count, reason| match digits(&rest[2..], 16, count) {
            (_, found) if found < count => Err(cut_short(2 + found, reason)),
            (0x110000.., _) if is_raw => Err(Stop::Invalid(2 + count, "\\Uxxxxxxxx out of range")),
            (0x110000.., _) => Err(Stop::Invalid(2 + count, "illegal Unicode character")),
            (code, _) => Ok((Some(code), 2 + count)),
        };
        let (code, length) = match **rest {
            [b'\\'] if !is_raw || !is_final => return Err(cut_short(1, "\\ at end of string")),
            [b'\\', b'u', ..] => hexadecimal(4, "truncated \\uXXXX escape")?,
            [b'\\', b'U', ..] => hexadecimal(8, "truncated \\UXXXXXXXX escape")?,
            [b'\\', second, ..] if is_raw => {
                out.push_char('\\');
                (Some(second.into()), 2)
            }
            [b'\\', b'x', ..] => hexadecimal(2, "truncated \\xXX escape")?,
            [b'\\', b'N', ..] => {
                const MALFORMED: &str = "malformed \\N character escape";
                let end = if rest.get(2) == Some(&b'{') { rest.iter().position(|&byte| byte == b'}') } else { Some(2) };
                let end = end.unwrap_or(rest.len());
                if end < 4 || end == rest.len() {
                    return Err(cut_short(end, MALFORMED));
                }
                let name = Str::from_text(vm, Text::Latin1(&rest[3..end])).into();
                let found = vm.suppress(&exc::KeyError, vm.call(&vm.import_from("unicodedata", "lookup")?, &[name]))?;
                let found = found.and_then(|found| found.into_obj::<Str>().ok()).filter(|found| found.len() == 1);
                (found.ok_or(Stop::Invalid(end + 1, "unknown Unicode character name"))?.text().get(0), end + 1)
            }
            [b'\\', _, ..] => (None, 1 + common_escape(&rest[1..], out, &mut deprecated)),
            _ => (Some(rest[0].into()), 1),
        };
        out.extend(code);
        *rest = &rest[length..];
        Ok(())
    })?;
    warn_of(vm, "", deprecated).map(|()| result)
}

#[function(signature = "(data, errors=None, final=True, /)")]
pub fn unicode_escape_decode(vm: &Vm, data: &Value, errors: Option<&str>, is_final: bool) -> Result<(Obj<Str>, usize)> {
    decode_escapes(vm, data, errors, is_final, false)
}

#[function(signature = "(data, errors=None, final=True, /)")]
pub fn raw_unicode_escape_decode(
    vm: &Vm,
    data: &Value,
    errors: Option<&str>,
    is_final: bool,
) -> Result<(Obj<Str>, usize)> {
    decode_escapes(vm, data, errors, is_final, true)
}
