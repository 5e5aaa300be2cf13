//! The literal forms that `repr` gives strings and bytes.

use crate::search::find_char;
use crate::{Text, TextBuilder, bytes, unicode};

/// Appends `repr(text)`.
pub fn repr_str(out: &mut TextBuilder, text: Text<'_>) {
    quote(out, text, false, unicode::is_printable);
}

/// Appends `repr(bytes)`.
pub fn repr_bytes(out: &mut TextBuilder, bytes: &[u8]) {
    out.push_char('b');
    quote(out, Text::Latin1(bytes), false, is_printable_ascii);
}

/// Appends the literal inside a `bytearray`'s repr, which escapes `'` even between double quotes.
pub fn repr_bytearray_contents(out: &mut TextBuilder, bytes: &[u8]) {
    out.push_char('b');
    quote(out, Text::Latin1(bytes), true, is_printable_ascii);
}

/// Appends `text` with all but ASCII escaped, as `ascii` does to an object's repr.
pub fn escape_non_ascii(out: &mut TextBuilder, text: Text<'_>) {
    text.chars().for_each(|code| if code < 0x80 { out.push(code) } else { push_hex_escape(out, code) });
}

/// Appends the shortest of `\xNN`, `\uNNNN` and `\UNNNNNNNN` that holds `code`.
pub fn push_hex_escape(out: &mut TextBuilder, code: u32) {
    let (prefix, digits) = match code {
        ..=0xff => ("\\x", 2),
        0x100..=0xffff => ("\\u", 4),
        _ => ("\\U", 8),
    };
    out.push_str(prefix);
    out.extend((0..digits).rev().map(|place| u32::from(b"0123456789abcdef"[(code >> (4 * place) & 15) as usize])));
}

fn is_printable_ascii(code: u32) -> bool {
    (0x20..0x7f).contains(&code)
}

fn quote(out: &mut TextBuilder, text: Text<'_>, escape_apostrophes: bool, is_printable: impl Fn(u32) -> bool) {
    const APOSTROPHE: u32 = '\'' as u32;
    let is_plain = |code| (0x20..0x7f).contains(&code) & (code != 0x5c) & (code != APOSTROPHE);
    let plain_end = |start| match text {
        Text::Latin1(units) => {
            bytes::position(units, start, |lanes| lanes.outside(0x20, 0x7e) | lanes.equal(b'\\') | lanes.equal(b'\''))
                .unwrap_or(units.len())
        }
        _ => start + text.slice(start..).count_leading(is_plain),
    };
    let (mut copied, mut next) = (0, plain_end(0));
    let prefers_double =
        next < text.len() && find_char(text, APOSTROPHE).is_some() && find_char(text, '"'.into()).is_none();
    let delimiter = if prefers_double { '"'.into() } else { APOSTROPHE };
    out.push(delimiter);
    while let Some(code) = text.get(next) {
        let index = next;
        next = plain_end(index + 1);
        let escape = match code {
            0x09 => Some("\\t"),
            0x0a => Some("\\n"),
            0x0d => Some("\\r"),
            0x5c => Some("\\\\"),
            APOSTROPHE if escape_apostrophes || delimiter == APOSTROPHE => Some("\\'"),
            _ if is_printable(code) => continue,
            _ => None,
        };
        out.push_text(text.slice(copied..index));
        copied = index + 1;
        match escape {
            Some(escape) => out.push_str(escape),
            None => push_hex_escape(out, code),
        }
    }
    out.push_text(text.slice(copied..));
    out.push(delimiter);
}
