//! Making bytes from other objects.

use imugi_core::{Bytes, Obj, Object, Result, Special, Str, Value, Vm, exc, name};

use super::buffer::FULL_READ_ONLY;
use crate::{Buffer, codecs};

/// An integer in `range(256)`. The error calls it `noun`.
#[inline]
pub fn to_byte(vm: &Vm, value: &Value, noun: &str) -> Result<u8> {
    let number = value.as_small_int().map_or_else(|| vm.to_clamped_index(value), |number| Ok(number as isize))?;
    u8::try_from(number).map_err(|_| vm.value_error(format!("{noun} must be in range(0, 256)")))
}

/// The contents of a bytes-like object or of an iterable of integers, for the type called `target`.
pub fn collect(vm: &Vm, source: &Value, target: &str) -> Result<Vec<u8>> {
    if let Some(buffer) = Buffer::export(vm, source, FULL_READ_ONLY)? {
        return vm.check_memory(buffer.len(), 1).map(|()| buffer.to_vec());
    } else if source.downcast::<Str>().is_some() || !vm.is_iterable(source) {
        return Err(vm.type_error(format!("cannot convert '{}' object to {target}", source.type_name())));
    }
    let noun = if target == "bytes" { "bytes" } else { "byte" };
    let mut bytes = Vec::with_capacity(vm.builtin_len(source).unwrap_or(0));
    for item in vm.iterate(source)? {
        bytes.push(to_byte(vm, &item?, noun)?);
    }
    Ok(bytes)
}

pub fn ask_bytes(vm: &Vm, source: &Value) -> Result<Option<Obj<Bytes>>> {
    if let Some(bytes) = source.exact::<Bytes>() {
        return Ok(Some(bytes.to_obj()));
    }
    let result = vm.try_type_method(source, name!("__bytes__"), &[]).transpose()?;
    let misuse = |other: Value| vm.type_error(format!("__bytes__ returned non-bytes (type {})", other.type_name()));
    result.map(|result| result.into_obj().map_err(misuse)).transpose()
}

/// `bytes(source)`, except that an integer is refused.
pub fn to_bytes(vm: &Vm, source: &Value) -> Result<Obj<Bytes>> {
    ask_bytes(vm, source)?.map_or_else(|| Bytes::try_new(vm, &collect(vm, source, "bytes")?), Ok)
}

/// What the constructor of `target` makes of its arguments.
pub fn construct(
    vm: &Vm,
    target: &str,
    source: Option<&Value>,
    encoding: Option<&str>,
    errors: Option<&str>,
) -> Result<Vec<u8>> {
    match (source.and_then(Value::downcast::<Str>), encoding, errors) {
        (Some(text), Some(encoding), _) => {
            return Ok(codecs::encode(vm, text, encoding, errors.unwrap_or("strict"))?.as_slice().to_vec());
        }
        (Some(_), None, _) => return Err(vm.type_error("string argument without an encoding")),
        (None, Some(_), _) => return Err(vm.type_error("encoding without a string argument")),
        (None, None, Some(_)) => return Err(vm.type_error("errors without a string argument")),
        (None, None, None) => {}
    }
    let Some(source) = source else { return Ok(Vec::new()) };
    if source.class().has(Special::Index)
        && let Some(count) = vm.suppress(&exc::TypeError, vm.to_index(source, &exc::OverflowError))?
    {
        let count = usize::try_from(count).map_err(|_| vm.value_error("negative count"))?;
        vm.check_memory(count, 1)?;
        return Ok(vec![0; count]);
    }
    collect(vm, source, target)
}
