//! Converts an array's items between values and machine words.

use imugi_core::*;

pub const TYPECODES: &str = "bBuwhHiIlLqQfd";

#[inline]
pub fn item_size(typecode: u8) -> usize {
    match typecode {
        b'b' | b'B' => 1,
        b'h' | b'H' => 2,
        b'i' | b'I' | b'f' | b'u' | b'w' => 4,
        _ => 8,
    }
}

pub fn is_text(typecode: u8) -> bool {
    matches!(typecode, b'u' | b'w')
}

/// `bytes` is one little-endian item.
#[inline]
pub fn decode(vm: &Vm, typecode: u8, bytes: &[u8]) -> Result<Value> {
    let word = bytes.first_chunk().map_or_else(
        || bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        |all| u64::from_le_bytes(*all),
    );
    Ok(match typecode {
        b'd' => f64::from_bits(word).into(),
        b'f' => f64::from(f32::from_bits(word as u32)).into(),
        b'b' => i64::from(word as i8).into(),
        b'h' => i64::from(word as i16).into(),
        b'i' => i64::from(word as i32).into(),
        b'l' | b'q' => (word as i64).into(),
        b'u' | b'w' if word > char::MAX.into() => {
            return Err(vm.value_error(format!("character U+{word:x} is not in range [U+0000; U+10ffff]")));
        }
        b'u' | b'w' => Str::from_char(vm, word as u32).into(),
        _ => word.into(),
    })
}

/// The item is at the start of the result. This may run Python.
#[inline]
pub fn encode(vm: &Vm, typecode: u8, value: &Value) -> Result<[u8; 8]> {
    let word = match typecode {
        b'd' => vm.to_float(value)?.to_bits(),
        b'f' => (vm.to_float(value)? as f32).to_bits().into(),
        b'u' | b'w' => character(vm, value)?.into(),
        _ => integer(vm, typecode, value)?,
    };
    Ok(u64::to_le_bytes(word))
}

fn character(vm: &Vm, value: &Value) -> Result<u32> {
    let found = match value.downcast::<Str>() {
        Some(text) if text.len() == 1 => return Ok(text.text().at(0)),
        Some(text) => format!("a string of length {}", text.len()),
        None => value.type_name(),
    };
    Err(vm.type_error(format!("array item must be a unicode character, not {found}")))
}

fn integer(vm: &Vm, typecode: u8, value: &Value) -> Result<u64> {
    let half = 1_i128 << (8 * item_size(typecode) - 1);
    let (least, most) = if typecode.is_ascii_lowercase() { (-half, half - 1) } else { (0, 2 * half - 1) };
    let number = match value.as_small_int() {
        Some(number) => number.into(),
        None => vm.to_bounded(value, i64::MIN.into(), most.max(i64::MAX.into()), "long")?,
    };
    if (least..=most).contains(&number) {
        return Ok(number as u64);
    }
    let name = match typecode {
        b'b' => "signed char",
        b'B' => "unsigned byte integer",
        b'h' => "signed short integer",
        b'H' => "unsigned short",
        b'i' => "signed integer",
        _ if number < 0 => return Err(vm.overflow_error("can't convert negative value to unsigned int")),
        _ => "unsigned int",
    };
    Err(vm.overflow_error(format!(
        "{name} is {}",
        if number < least { "less than minimum" } else { "greater than maximum" }
    )))
}
