//! Codecs that are defined by a table of bytes.

use imugi_core::{Bytes, Dict, Obj, Result, Str, Text, Value, Vm, exc, function};

use super::Builtin;
use super::recovery::{Encoder, Stop, decode};
use crate::Buffer;

const UNDEFINED: &str = "character maps to <undefined>";

fn look_up(vm: &Vm, mapping: &Value, code: u32) -> Result<Option<Value>> {
    Ok(vm.suppress(&exc::LookupError, vm.get_item(mapping, &code.into()))?.filter(|mapped| !mapped.is_none()))
}

/// Inverts a decoding table.
#[function]
pub fn charmap_build(vm: &Vm, map: &Str) -> Result<Obj<Dict>> {
    let table = Dict::new(vm);
    for (byte, code) in map.text().chars().take(256).enumerate().filter(|&(_, code)| code != 0xfffe) {
        table.set(vm, &code.into(), byte.into())?;
    }
    Ok(table)
}

#[function(signature = "(str, errors=None, mapping=None, /)")]
pub fn charmap_encode(vm: &Vm, text: &Str, errors: Option<&str>, mapping: Option<&Value>) -> Result<(Vec<u8>, usize)> {
    let (errors, mut out) = (errors.unwrap_or("strict"), Vec::new());
    let Some(mapping) = mapping else {
        return Builtin::Latin1.encode(vm, text, errors, &mut out).map(|()| (out, text.len()));
    };
    // The last character with each low byte that a dict mapped to one byte.
    let mut known = [(u32::MAX, 0); 256];
    let mut put = |out: &mut Vec<u8>, code: u32| {
        let slot = &mut known[code as usize % 256];
        if slot.0 == code {
            out.push(slot.1);
            return Ok(true);
        }
        let Some(mapped) = look_up(vm, mapping, code)? else { return Ok(false) };
        if let Some(number) = mapped.as_int() {
            let byte = number.to_i64().and_then(|byte| u8::try_from(byte).ok());
            let byte = byte.ok_or_else(|| vm.type_error("character mapping must be in range(256)"))?;
            out.push(byte);
            if mapping.is_exactly::<Dict>() {
                *slot = (code, byte);
            }
        } else {
            let misuse = || format!("character mapping must return integer, bytes or None, not {}", mapped.type_name());
            out.extend_from_slice(mapped.downcast::<Bytes>().ok_or_else(|| vm.type_error(misuse()))?.as_slice());
        }
        Ok(true)
    };
    Encoder { name: "charmap", reason: UNDEFINED, unit: 1 }.run(vm, text, errors, &mut out, |out, rest| {
        for (count, code) in rest.chars().enumerate() {
            if !put(out, code)? {
                return Ok(count);
            }
        }
        Ok(rest.len())
    })?;
    Ok((out, text.len()))
}

#[function(signature = "(data, errors=None, mapping=None, /)")]
pub fn charmap_decode(
    vm: &Vm,
    data: Buffer,
    errors: Option<&str>,
    mapping: Option<&Value>,
) -> Result<(Obj<Str>, usize)> {
    let errors = errors.unwrap_or("strict");
    let Some(mapping) = mapping else { return Builtin::Latin1.decode(vm, data.as_slice(), errors, true) };
    decode(vm, "charmap", (data.as_slice(), 0), errors, |rest, out| {
        if let Some(Text::Ucs2(table)) = mapping.exact::<Str>().map(Str::text)
            && let Some(table) = table.first_chunk::<256>()
        {
            let mut codes = [0xfffe; 128];
            codes.iter_mut().zip(*rest).for_each(|(code, &byte)| *code = table[usize::from(byte)]);
            let count = Text::Ucs2(&codes).count_leading(|code| code != 0xfffe);
            out.push_text(Text::Ucs2(&codes[..count]));
            *rest = &rest[count..];
            return if count == 0 { Err(Stop::Invalid(1, UNDEFINED)) } else { Ok(()) };
        }
        let byte = rest[0];
        let code = match mapping.exact::<Str>() {
            Some(table) => table.text().get(byte.into()),
            None => match look_up(vm, mapping, byte.into())? {
                None => None,
                Some(mapped) => match (mapped.as_int(), mapped.downcast::<Str>()) {
                    (Some(number), _) => match number.to_i64() {
                        Some(code @ 0..0x110000) => Some(code as u32),
                        _ => return Err(vm.type_error("character mapping must be in range(0x110000)").into()),
                    },
                    (_, Some(text)) if text.len() == 1 => text.text().get(0),
                    (_, Some(text)) => {
                        out.push_text(text.text());
                        *rest = &rest[1..];
                        return Ok(());
                    }
                    _ => return Err(vm.type_error("character mapping must return integer, None or str").into()),
                },
            },
        };
        out.push(code.filter(|&code| code != 0xfffe).ok_or(Stop::Invalid(1, UNDEFINED))?);
        *rest = &rest[1..];
        Ok(())
    })
}
