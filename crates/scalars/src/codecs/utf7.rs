//! UTF-7 (RFC 2152).

use imugi_core::{Obj, Result, Str, Vm, function};

use super::recovery::{Stop, decode};
use crate::Buffer;

const BASE64: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

fn is_direct(code: u32) -> bool {
    matches!(code, 0x09 | 0x0a | 0x0d | 0x20..0x7e) && code != u32::from('+') && code != u32::from('\\')
}

fn sextet(byte: u8) -> Option<u32> {
    BASE64.iter().position(|&digit| digit == byte).map(|value| value as u32)
}

#[function(signature = "(str, errors=None, /)")]
pub fn utf_7_encode(text: &Str, _errors: Option<&str>) -> (Vec<u8>, usize) {
    let (mut out, mut codes) = (Vec::new(), text.text().chars().peekable());
    while let Some(first) = codes.next() {
        if is_direct(first) {
            out.push(first as u8);
            continue;
        }
        out.push(b'+');
        if first == u32::from('+') {
            out.push(b'-');
            continue;
        }
        let (mut bits, mut count) = (0_u64, 0);
        for code in [first].into_iter().chain(std::iter::from_fn(|| codes.next_if(|&code| !is_direct(code)))) {
            let (units, width) =
                if code > 0xffff { ((0xd7c0 + (code >> 10)) << 16 | 0xdc00 | code & 0x3ff, 32) } else { (code, 16) };
            (bits, count) = (bits << width | u64::from(units), count + width);
            while count >= 6 {
                count -= 6;
                out.push(BASE64[(bits >> count) as usize & 63]);
            }
        }
        out.extend((count > 0).then(|| BASE64[(bits << (6 - count)) as usize & 63]));
        if codes.peek().is_none_or(|&next| next == u32::from('-') || sextet(next as u8).is_some()) {
            out.push(b'-');
        }
    }
    (out, text.len())
}

#[function(signature = "(data, errors=None, final=False, /)")]
pub fn utf_7_decode(vm: &Vm, data: Buffer, errors: Option<&str>, is_final: bool) -> Result<(Obj<Str>, usize)> {
    decode(vm, "utf7", (data.as_slice(), 0), errors.unwrap_or("strict"), |rest, out| {
        let (code, length) = match **rest {
            [b'+', b'-', ..] => (b'+', 2),
            [b'+', next, ..] if sextet(next).is_none() => return Err(Stop::Invalid(2, "ill-formed sequence")),
            [b'+', ..] => {
                let (mut bits, mut count, mut end, mut units) = (0_u32, 0, 1, Vec::new());
                for value in rest[1..].iter().map_while(|&byte| sextet(byte)) {
                    (bits, count, end) = (bits << 6 | value, count + 6, end + 1);
                    if count >= 16 {
                        count -= 16;
                        units.push((bits >> count) as u16);
                        bits &= (1 << count) - 1;
                    }
                }
                if end == rest.len() && !is_final {
                    return Err(Stop::Incomplete);
                }
                let is_unpaired = units.last().is_some_and(|unit| (0xd800..0xdc00).contains(unit));
                let fault = match rest.get(end) {
                    None if is_unpaired || count >= 6 || bits != 0 => Some((end, "unterminated shift sequence")),
                    Some(_) if count >= 6 => Some((end + 1, "partial character in shift sequence")),
                    Some(_) if bits != 0 => Some((end + 1, "non-zero padding bits in shift sequence")),
                    _ => None,
                };
                units.truncate(units.len() - usize::from(is_unpaired && (fault.is_some() || !rest[end].is_ascii())));
                out.extend(
                    char::decode_utf16(units)
                        .map(|code| code.map_or_else(|lone| lone.unpaired_surrogate().into(), u32::from)),
                );
                if let Some((length, reason)) = fault {
                    return Err(Stop::Invalid(length, reason));
                }
                *rest = &rest[end + usize::from(rest.get(end) == Some(&b'-'))..];
                return Ok(());
            }
            [byte @ ..0x80, ..] => (byte, 1),
            _ => return Err(Stop::Invalid(1, "unexpected special character")),
        };
        out.push(code.into());
        *rest = &rest[length..];
        Ok(())
    })
}
