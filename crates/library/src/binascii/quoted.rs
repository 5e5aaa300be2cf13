//! The quoted-printable encoding of RFC 1521.

use imugi_core::*;
use imugi_scalars::Buffer;

use super::{Ascii, from_hex_digits, hex_digits};

const LINE_LIMIT: usize = 76;

/// Decodes quoted-printable text.
#[function(signature = "(data, header=False)")]
pub fn a2b_qp(vm: &Vm, data: Ascii<'_>, header: bool) -> Result<Vec<u8>> {
    vm.check_memory(data.as_slice().len(), 2)?;
    let (mut rest, mut bytes) = (data.as_slice(), Vec::new());
    loop {
        let (byte, used) = match *rest {
            [] | [b'='] => return Ok(bytes),
            [b'=', b'\n' | b'\r', ..] => {
                (None, rest.iter().position(|&byte| byte == b'\n').map_or(rest.len(), |end| end + 1))
            }
            [b'=', b'=', ..] => (Some(b'='), 2),
            [b'=', high, low, ..] => from_hex_digits(high, low).map_or((Some(b'='), 1), |byte| (Some(byte), 3)),
            [b'_', ..] if header => (Some(b' '), 1),
            [byte, ..] => (Some(byte), 1),
        };
        bytes.extend(byte);
        rest = &rest[used..];
    }
}

fn escape(text: &mut Vec<u8>, byte: u8) {
    text.push(b'=');
    text.extend(hex_digits(byte).map(|digit| digit.to_ascii_uppercase()));
}

/// Encodes bytes as quoted-printable text, with the first line's kind of line end throughout.
#[function(signature = "(data, quotetabs=False, istext=True, header=False)")]
pub fn b2a_qp(vm: &Vm, data: Buffer, quote_tabs: bool, is_text: bool, header: bool) -> Result<Vec<u8>> {
    vm.check_memory(data.len(), 4)?;
    let (data, mut text, mut column) = (data.as_slice(), Vec::new(), 0);
    let first_end = data.iter().position(|&byte| byte == b'\n');
    let line_end: &[u8] = if first_end.is_some_and(|end| data[..end].ends_with(b"\r")) { b"\r\n" } else { b"\n" };
    for (index, &byte) in data.iter().enumerate() {
        let next = data.get(index + 1).copied();
        if is_text && byte == b'\r' && next == Some(b'\n') {
            continue;
        } else if is_text && byte == b'\n' {
            if let Some(blank) = text.pop_if(|last| matches!(last, b' ' | b'\t')) {
                escape(&mut text, blank);
            }
            text.extend(line_end);
            column = 0;
            continue;
        }
        let is_escaped = match byte {
            b'_' => header,
            b'.' => column == 0 && matches!(next, None | Some(b'\n' | b'\r' | 0)),
            b'\r' | b'\n' => !is_text,
            b' ' | b'\t' => quote_tabs || next.is_none(),
            _ => byte == b'=' || !byte.is_ascii_graphic(),
        };
        let width = if is_escaped { 3 } else { 1 };
        if column + width >= LINE_LIMIT && (is_escaped || next.is_some_and(|next| next != b'\n')) {
            text.push(b'=');
            text.extend(line_end);
            column = 0;
        }
        column += width;
        if is_escaped { escape(&mut text, byte) } else { text.push(if header && byte == b' ' { b'_' } else { byte }) }
    }
    Ok(text)
}
