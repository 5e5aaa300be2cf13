//! Converts single items between values and bytes.

use imugi_core::*;
use imugi_numeric::float::{from_half, to_half};
use imugi_scalars::ByteArray;

use super::error;
use super::format::{Format, Kind, Run};

/// Items have 1, 2, 4 or 8 bytes.
#[inline(always)]
fn load(bytes: &[u8], is_big_endian: bool) -> u64 {
    let word = match *bytes {
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        _ => bytes[0].into(),
    };
    if is_big_endian { word.swap_bytes() >> (64 - 8 * bytes.len()) } else { word }
}

#[inline(always)]
fn store(bytes: &mut [u8], word: u64, is_big_endian: bool) {
    let all = if is_big_endian { word.swap_bytes() >> (64 - 8 * bytes.len()) } else { word }.to_le_bytes();
    match bytes.len() {
        8 => bytes.copy_from_slice(&all),
        4 => bytes.copy_from_slice(&all[..4]),
        length => (bytes[0], bytes[length - 1]) = (all[0], all[(length - 1) & 1]),
    }
}

fn decode_float(bytes: &[u8], is_big_endian: bool) -> f64 {
    let bits = load(bytes, is_big_endian);
    match bytes.len() {
        8 => f64::from_bits(bits),
        4 => f32::from_bits(bits as u32).into(),
        _ => from_half(bits as u16),
    }
}

fn encode_float(vm: &Vm, format: &Format, number: f64, bytes: &mut [u8]) -> Result<()> {
    let single = number as f32;
    let bits = match bytes.len() {
        8 => Some(number.to_bits()),
        4 => (single.is_finite() == number.is_finite()).then_some(single.to_bits().into()),
        _ => to_half(number).map(u64::from),
    };
    let code = if bytes.len() == 2 { 'e' } else { 'f' };
    let bits = bits.ok_or_else(|| vm.overflow_error(format!("float too large to pack with {code} format")))?;
    store(bytes, bits, format.is_big_endian);
    Ok(())
}

#[inline(always)]
pub fn unpack(vm: &Vm, format: &Format, run: &Run, bytes: &[u8]) -> Value {
    let order = format.is_big_endian;
    match run.kind {
        Kind::Signed => ((load(bytes, order) << (64 - 8 * run.size)) as i64 >> (64 - 8 * run.size)).into(),
        Kind::Unsigned | Kind::Pointer => load(bytes, order).into(),
        Kind::Float => decode_float(bytes, order).into(),
        Kind::Complex => {
            let (real, imag) = bytes.split_at(run.size / 2);
            vm.alloc(Complex { head: Header::new(), real: decode_float(real, order), imag: decode_float(imag, order) })
                .into()
        }
        Kind::Bool => (bytes != [0]).into(),
        Kind::Pascal if !bytes.is_empty() => Bytes::new(vm, &bytes[1..=usize::from(bytes[0]).min(run.size - 1)]).into(),
        _ => Bytes::new(vm, bytes).into(),
    }
}

#[inline(always)]
fn integer(vm: &Vm, run: &Run, value: &Value) -> Result<u64> {
    let number = match value.as_small_int() {
        Some(number) => number.into(),
        None if value.class().has(Special::Index) => {
            crate::support::big_index(vm, value)?.try_into().unwrap_or(i128::MAX)
        }
        None => return Err(error(vm, "required argument is not an integer")),
    };
    let half = 1_i128 << (8 * run.size - 1);
    let (least, most) = (
        if run.kind == Kind::Unsigned { 0 } else { -half },
        if run.kind == Kind::Signed { half } else { 2 * half } - 1,
    );
    if (least..=most).contains(&number) {
        return Ok(number as u64);
    }
    Err(error(vm, &format!("'{}' format requires {least} <= number <= {most}", char::from(run.code))))
}

/// `bytes` starts as zeros.
#[inline]
pub fn pack(vm: &Vm, format: &Format, run: &Run, value: &Value, bytes: &mut [u8]) -> Result<()> {
    let refuse = |message| {
        vm.take_exception();
        error(vm, message)
    };
    match run.kind {
        Kind::Signed | Kind::Unsigned | Kind::Pointer => store(bytes, integer(vm, run, value)?, format.is_big_endian),
        Kind::Float => {
            encode_float(
                vm,
                format,
                vm.to_float(value).map_err(|_| refuse("required argument is not a float"))?,
                bytes,
            )?;
        }
        Kind::Complex => {
            let convert = || vm.call(&Complex::type_object().into(), std::slice::from_ref(value)).ok()?.into_obj().ok();
            let number: Option<Obj<Complex>> = value.downcast::<Str>().is_none().then(convert).flatten();
            let number = number.ok_or_else(|| refuse("required argument is not a complex"))?;
            let (real, imag) = bytes.split_at_mut(run.size / 2);
            encode_float(vm, format, number.real, real)?;
            encode_float(vm, format, number.imag, imag)?;
        }
        Kind::Bool => bytes[0] = vm.is_true(value)?.into(),
        Kind::Char => match value.downcast().map(Bytes::as_slice) {
            Some(&[byte]) => bytes[0] = byte,
            _ => return Err(error(vm, "char format requires a bytes object of length 1")),
        },
        Kind::Bytes | Kind::Pascal | Kind::Padding => {
            if value.downcast::<Bytes>().is_none() && value.downcast::<ByteArray>().is_none() {
                return Err(error(vm, &format!("argument for '{}' must be a bytes object", char::from(run.code))));
            }
            let source = imugi_scalars::Buffer::get(vm, value)?;
            let (prefix, body) = bytes.split_at_mut(usize::from(run.kind == Kind::Pascal).min(run.size));
            let length = source.len().min(body.len());
            prefix.fill(length.min(255) as u8);
            body[..length].copy_from_slice(&source.as_slice()[..length]);
        }
    }
    Ok(())
}
