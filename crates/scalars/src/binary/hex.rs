//! `hex` and `fromhex`.

use imugi_core::{Bytes, Result, Str, Text, TextBuilder, Value, Vm};

use crate::Buffer;

/// The separator's one character. Converting it may run Python, so do it before reading the bytes.
pub fn separator(vm: &Vm, separator: Option<&Value>) -> Result<Option<u8>> {
    let Some(separator) = separator else { return Ok(None) };
    let wrong_length = || vm.value_error("sep must be length 1.");
    if vm.len(separator)? != 1 {
        return Err(wrong_length());
    }
    let bytes = separator.downcast::<Bytes>().map(|bytes| Text::Latin1(bytes.as_slice()));
    let text =
        bytes.or(separator.downcast().map(Str::text)).ok_or_else(|| vm.type_error("sep must be str or bytes."))?;
    match text.get(0).ok_or_else(wrong_length)? {
        code @ ..0x80 => Ok(Some(code as u8)),
        _ => Err(vm.value_error("sep must be ASCII.")),
    }
}

#[inline]
fn digits(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| digit + if digit < 10 { b'0' } else { b'a' - 10 })
}

/// Groups are counted from the right, or from the left if their size is negative.
pub fn to_hex(bytes: &[u8], separator: Option<u8>, group: i32) -> TextBuilder {
    if separator.is_none() {
        return TextBuilder::from_latin1(bytes.iter().flat_map(|&byte| digits(byte)).collect());
    }
    let (mut out, size) = (Vec::with_capacity(bytes.len() * 2), group.unsigned_abs() as usize);
    for (index, byte) in bytes.iter().enumerate() {
        if index > 0 && if group < 0 { index } else { bytes.len() - index }.is_multiple_of(size) {
            out.extend(separator);
        }
        out.extend(digits(*byte));
    }
    TextBuilder::from_latin1(out)
}

pub fn from_hex(vm: &Vm, source: &Value) -> Result<Vec<u8>> {
    let buffer;
    let text = match source.downcast::<Str>() {
        Some(text) => text.text(),
        None if Buffer::is_supported(source) => {
            buffer = Buffer::get(vm, source)?;
            Text::Latin1(buffer.as_slice())
        }
        None => {
            return Err(
                vm.type_error(format!("fromhex() argument must be str or bytes-like, not {}", source.type_name()))
            );
        }
    };
    let digit = |(position, code)| {
        let digit = char::from_u32(code).and_then(|digit| digit.to_digit(16)).map(|digit| digit as u8);
        digit.ok_or_else(|| {
            vm.value_error(format!("non-hexadecimal number found in fromhex() arg at position {position}"))
        })
    };
    // Input without spaces or errors converts without a branch.
    if let Text::Latin1(bytes) = text
        && let (pairs, []) = bytes.as_chunks::<2>()
        && text.count_leading(|code| (code as u8).is_ascii_hexdigit()) == text.len()
    {
        return Ok(pairs
            .iter()
            .map(|pair| pair.map(|digit| (digit & 15) + 9 * (digit >> 6)))
            .map(|[high, low]| high << 4 | low)
            .collect());
    }
    let (mut out, mut codes) = (Vec::with_capacity(text.len() / 2), text.chars().enumerate());
    while let Some(high) = codes.find(|&(_, code)| !imugi_text::unicode::is_ascii_space(code)) {
        let odd = || vm.value_error("fromhex() arg must contain an even number of hexadecimal digits");
        out.push(digit(high)? << 4 | digit(codes.next().ok_or_else(odd)?)?);
    }
    Ok(out)
}
