//! `float` and `complex`.

use imugi_core::{Complex, Float};
use imugi_numeric::float::{self, Notation, Style};

use super::memory::copy_for_c;
use crate::prelude::*;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CComplex {
    pub real: f64,
    pub imag: f64,
}

#[api]
fn PyFloat_FromDouble(vm: &Vm, value: f64) -> Obj<Float> {
    vm.alloc(Float { head: Header::new(), value })
}

#[api]
fn PyFloat_AsDouble(vm: &Vm, object: Option<Ref>) -> Result<f64> {
    let object = object.ok_or_else(|| vm.type_error("bad argument type for built-in operation"))?;
    object.get::<Float>().map_or_else(|| vm.to_float(&object.value()), |float| Ok(float.value))
}

#[api]
fn PyFloat_GetMax() -> f64 {
    f64::MAX
}

#[api]
fn PyFloat_GetMin() -> f64 {
    f64::MIN_POSITIVE
}

fn pack(bits: u64, bytes: &mut [u8], is_little: c_int) {
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    if is_little == 0 {
        bytes.reverse();
    }
}

fn unpack(bytes: &[u8], is_little: c_int) -> u64 {
    let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    if is_little == 0 { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
}

#[api]
fn PyFloat_Pack2(vm: &Vm, number: f64, bytes: CArray<u8>, is_little: c_int) -> Result<()> {
    let bits = float::to_half(number).ok_or_else(|| vm.overflow_error("float too large to pack with e format"))?;
    pack(bits.into(), bytes.take_mut(2), is_little);
    Ok(())
}

#[api]
fn PyFloat_Pack4(vm: &Vm, number: f64, bytes: CArray<u8>, is_little: c_int) -> Result<()> {
    if (number as f32).is_infinite() && number.is_finite() {
        return Err(vm.overflow_error("float too large to pack with f format"));
    }
    pack((number as f32).to_bits().into(), bytes.take_mut(4), is_little);
    Ok(())
}

#[api]
fn PyFloat_Pack8(number: f64, bytes: CArray<u8>, is_little: c_int) -> Result<()> {
    pack(number.to_bits(), bytes.take_mut(8), is_little);
    Ok(())
}

#[api]
fn PyFloat_Unpack2(bytes: CArray<u8>, is_little: c_int) -> f64 {
    float::from_half(unpack(bytes.take(2), is_little) as u16)
}

#[api]
fn PyFloat_Unpack4(bytes: CArray<u8>, is_little: c_int) -> f64 {
    f32::from_bits(unpack(bytes.take(4), is_little) as u32).into()
}

#[api]
fn PyFloat_Unpack8(bytes: CArray<u8>, is_little: c_int) -> f64 {
    f64::from_bits(unpack(bytes.take(8), is_little))
}

#[api]
fn PyComplex_FromDoubles(vm: &Vm, real: f64, imag: f64) -> Obj<Complex> {
    vm.alloc(Complex { head: Header::new(), real, imag })
}

#[api]
fn PyComplex_FromCComplex(vm: &Vm, number: CComplex) -> Obj<Complex> {
    PyComplex_FromDoubles(vm, number.real, number.imag)
}

#[api]
fn PyComplex_AsCComplex(vm: &Vm, object: Ref) -> Result<CComplex> {
    let number = object
        .get::<Complex>()
        .map_or_else(|| imugi_scalars::to_complex(vm, &object.value()), |number| Ok(number.value()))?;
    Ok(CComplex { real: number.re, imag: number.im })
}

#[api]
fn PyComplex_RealAsDouble(vm: &Vm, object: Ref) -> Result<f64> {
    Ok(PyComplex_AsCComplex(vm, object)?.real)
}

#[api]
fn PyComplex_ImagAsDouble(vm: &Vm, object: Ref) -> Result<f64> {
    Ok(PyComplex_AsCComplex(vm, object)?.imag)
}

/// How many bytes at the start of `text` spell a float.
fn literal_length(text: CText) -> usize {
    // SAFETY: nothing is read past the NUL.
    let bytes = unsafe { CArray::new(text.pointer().cast::<u8>()) }
        .until(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(byte));
    let bytes = text.prefix(bytes.count());
    let digits = |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let after_sign = |from: usize| from + usize::from(matches!(bytes.get(from), Some(b'+' | b'-')));
    let start = after_sign(0);
    let is_spelt =
        |word: &&str| bytes[start..].get(..word.len()).is_some_and(|found| found.eq_ignore_ascii_case(word.as_bytes()));
    if let Some(word) = ["infinity", "inf", "nan"].into_iter().find(is_spelt) {
        return start + word.len();
    }
    let point = digits(start);
    let end = if bytes.get(point) == Some(&b'.') { digits(point + 1) } else { point };
    if !bytes[start..end].iter().any(u8::is_ascii_digit) {
        return 0;
    }
    let exponent = matches!(bytes.get(end), Some(b'e' | b'E')).then(|| after_sign(end + 1));
    exponent.filter(|&exponent| digits(exponent) > exponent).map_or(end, digits)
}

/// Readers of text files call it without the lock, so it takes that only to raise.
#[api]
fn PyOS_string_to_double(text: CText, end: Out<*const c_char>, overflow: Option<&'static Type>) -> Result<f64> {
    let literal = text.prefix(literal_length(text));
    end.set(text.pointer().wrapping_add(literal.len()));
    let is_whole = || end.is_wanted() || literal.len() == text.bytes().len();
    let number = str::from_utf8(literal).ok().and_then(|literal| literal.parse::<f64>().ok()).filter(|_| is_whole());
    let (class, problem) = match (number, overflow) {
        (None, _) => (&exc::ValueError, "could not convert string to float"),
        (Some(number), Some(class)) if number.is_infinite() && literal.iter().any(u8::is_ascii_digit) => {
            (class, "value too large to convert to float")
        }
        (Some(number), _) => return Ok(number),
    };
    Err(Vm::current().error(class, format!("{problem}: '{}'", String::from_utf8_lossy(text.prefix(200)))))
}

#[api]
fn PyOS_double_to_string(
    vm: &Vm,
    number: f64,
    code: u8,
    precision: c_int,
    flags: c_int,
    kind: Out<c_int>,
) -> Result<*mut u8> {
    let notation = match (code.to_ascii_lowercase(), precision.max(0) as usize) {
        (b'e', places) => Notation::Exponent(places),
        (b'f', places) => Notation::Fixed(places),
        (b'g', digits) => Notation::General(digits),
        (b'r', 0) => Notation::Shortest,
        _ => return Err(vm.system_error("bad argument to internal function")),
    };
    kind.set(if number.is_nan() { 2 } else { number.is_infinite().into() });
    let style =
        Style { notation, point_zero: flags & 2 != 0, alternate: flags & 4 != 0, uppercase: code.is_ascii_uppercase() };
    let text = float::to_string(number, style);
    let sign = if flags & 1 != 0 && !text.starts_with('-') { "+" } else { "" };
    Ok(copy_for_c(vm, format!("{sign}{text}").as_bytes()))
}
