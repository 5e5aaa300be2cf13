//! `int` and `bool`.

use std::borrow::Cow;

use imugi_core::{IBig, Int, IntRef};
use imugi_numeric::int::{self, ByteOrder};

use super::{call_type, present, size};
use crate::boundary::box_int;
use crate::prelude::*;

// The flags of `PyLong_AsNativeBytes`. -1 stands for the native order and an unsigned buffer.
const LITTLE_OR_NATIVE: c_int = 3;
const UNSIGNED: c_int = 4;
const REJECT_NEGATIVE: c_int = 8;
const ALLOW_INDEX: c_int = 16;

#[api]
fn PyBool_FromLong(truth: i64) -> Value {
    (truth != 0).into()
}

#[api(also = "PyLong_FromLongLong PyLong_FromSsize_t PyLong_FromInt64")]
fn PyLong_FromLong(vm: &Vm, number: i64) -> Value {
    box_int(vm, number)
}

#[api(also = "PyLong_FromUnsignedLongLong PyLong_FromSize_t PyLong_FromUInt64 PyLong_FromVoidPtr")]
fn PyLong_FromUnsignedLong(number: u64) -> Value {
    number.into()
}

#[api]
fn PyLong_FromInt32(number: i32) -> Value {
    number.into()
}

#[api]
fn PyLong_FromUInt32(number: u32) -> Value {
    number.into()
}

#[api]
fn PyLong_FromDouble(vm: &Vm, number: f64) -> Result<Value> {
    imugi_scalars::to_int(vm, &number.into())
}

#[api]
fn PyLong_FromUnicodeObject(vm: &Vm, text: Ref, base: c_int) -> Result<Value> {
    call_type::<Int>(vm, &[text.owned(), base.into()])
}

#[api]
fn PyLong_FromString(vm: &Vm, text: CText, end: Out<*const c_char>, base: c_int) -> Result<Value> {
    let number = PyLong_FromUnicodeObject(vm, Ref::to(&*text.to_str(vm)?), base);
    end.set(text.pointer().wrapping_add(if number.is_ok() { text.bytes().len() } else { 0 }));
    number
}

fn strict(vm: &Vm, object: Option<Ref>) -> Result<IntRef<'static>> {
    present(vm, object)?.get::<Int>().map(Int::value).ok_or_else(|| vm.type_error("an integer is required"))
}

/// Accepts `__index__` too.
#[inline]
fn lenient(vm: &Vm, object: Option<Ref>) -> Result<IntRef<'static>> {
    match object.and_then(|object| crate::boundary::short_int(object.head())) {
        Some(number) => Ok(IntRef::Small(number)),
        None => through_index(vm, object),
    }
}

#[inline(never)]
fn through_index(vm: &Vm, object: Option<Ref>) -> Result<IntRef<'static>> {
    let object = present(vm, object)?;
    if let Some(number) = object.get::<Int>() {
        return Ok(number.value());
    }
    Ok(vm.index(&object)?.as_int().map_or(IntRef::Small(0), |number| IntRef::of(Cow::Owned(number.to_big()))))
}

#[inline]
fn fit<T: TryFrom<i64> + for<'a> TryFrom<&'a IBig>>(vm: &Vm, number: IntRef<'_>, name: &str) -> Result<T> {
    let fitted = match &number {
        &IntRef::Small(small) => T::try_from(small).ok(),
        IntRef::Big(big) => T::try_from(&**big).ok(),
    };
    fitted.ok_or_else(|| {
        let is_unsigned = T::try_from(-1_i64).is_err() && number.is_negative();
        vm.overflow_error(if is_unsigned {
            "can't convert negative value to unsigned int".into()
        } else {
            format!("Python int too large to convert to C {name}")
        })
    })
}

#[api(also = "PyLong_AsLongLong")]
fn PyLong_AsLong(vm: &Vm, object: Option<Ref>) -> Result<i64> {
    fit(vm, lenient(vm, object)?, "long")
}

#[api(also = "_PyLong_AsInt")]
fn PyLong_AsInt(vm: &Vm, object: Option<Ref>) -> Result<i32> {
    fit(vm, lenient(vm, object)?, "int")
}

#[api]
fn PyLong_AsSsize_t(vm: &Vm, object: Option<Ref>) -> Result<isize> {
    fit(vm, strict(vm, object)?, "ssize_t")
}

#[api(also = "PyLong_AsUnsignedLongLong PyLong_AsSize_t")]
fn PyLong_AsUnsignedLong(vm: &Vm, object: Option<Ref>) -> Result<u64> {
    fit(vm, strict(vm, object)?, "unsigned long")
}

macro_rules! sized {
    ($($name:ident $ty:ty;)*) => {$(
        #[api]
        fn $name(vm: &Vm, object: Option<Ref>, result: Out<$ty>) -> Result<()> {
            let number = lenient(vm, object)?;
            if <$ty>::MIN == 0 && number.is_negative() {
                return Err(vm.value_error("Cannot convert negative int"));
            }
            fit(vm, number, stringify!($ty)).map(|number| result.set(number))
        }
    )*};
}
sized!(PyLong_AsInt32 i32; PyLong_AsUInt32 u32; PyLong_AsInt64 i64; PyLong_AsUInt64 u64;);

#[api(also = "PyLong_AsLongLongAndOverflow")]
fn PyLong_AsLongAndOverflow(vm: &Vm, object: Option<Ref>, overflow: Out<c_int>) -> Result<i64> {
    overflow.set(0);
    let number = lenient(vm, object)?;
    Ok(number.to_i64().unwrap_or_else(|| {
        overflow.set(if number.is_negative() { -1 } else { 1 });
        -1
    }))
}

/// The low 64 bits in two's complement.
pub fn low_bits(vm: &Vm, value: &Value) -> Result<u64> {
    Ok(match vm.index(value)?.as_int() {
        Some(IntRef::Small(number)) => number as u64,
        number => number.and_then(|number| u64::try_from(number.to_big() & IBig::from(u64::MAX)).ok()).unwrap_or(0),
    })
}

#[api(also = "PyLong_AsUnsignedLongLongMask")]
fn PyLong_AsUnsignedLongMask(vm: &Vm, object: Ref) -> Result<u64> {
    low_bits(vm, &object)
}

#[api]
fn PyLong_AsVoidPtr(vm: &Vm, object: Option<Ref>) -> Result<*mut c_void> {
    let is_negative = strict(vm, object)?.is_negative();
    let address = if is_negative { PyLong_AsLong(vm, object)? as u64 } else { PyLong_AsUnsignedLong(vm, object)? };
    Ok(address as *mut c_void)
}

#[api]
fn PyLong_AsDouble(vm: &Vm, object: Option<Ref>) -> Result<f64> {
    imugi_core::ops::arithmetic::int_to_float(vm, &strict(vm, object)?)
}

#[api]
fn _PyLong_Sign(number: &Int) -> c_int {
    let number = number.value();
    if number.is_negative() { -1 } else { c_int::from(number != IntRef::Small(0)) }
}

#[api]
fn PyLong_GetSign(vm: &Vm, number: Ref, sign: Out<c_int>) -> Result<()> {
    number.require(vm).map(|number| sign.set(_PyLong_Sign(number)))
}

#[api]
fn PyLong_IsZero(vm: &Vm, number: Ref) -> Result<bool> {
    Ok(_PyLong_Sign(number.require(vm)?) == 0)
}

#[api]
fn PyLong_IsPositive(vm: &Vm, number: Ref) -> Result<bool> {
    Ok(_PyLong_Sign(number.require(vm)?) > 0)
}

#[api]
fn PyLong_IsNegative(vm: &Vm, number: Ref) -> Result<bool> {
    Ok(_PyLong_Sign(number.require(vm)?) < 0)
}

#[api]
fn _PyLong_NumBits(number: &Int) -> usize {
    int::bit_length(&number.value().as_big())
}

/// The copy has CPython's digits, whose sign the caller may change.
#[api]
fn _PyLong_Copy(vm: &Vm, number: &Int) -> Result<Value> {
    Int::with_digits(vm, Int::type_object(), number.value())
}

fn order(is_little: bool) -> ByteOrder {
    if is_little { ByteOrder::Little } else { ByteOrder::Big }
}

#[api]
fn _PyLong_FromByteArray(bytes: CArray<u8>, length: usize, is_little: c_int, is_signed: c_int) -> Value {
    int::from_bytes(bytes.take(length), order(is_little != 0), is_signed != 0).into()
}

#[api]
fn _PyLong_AsByteArray(
    vm: &Vm,
    number: &Int,
    bytes: CArray<u8>,
    length: usize,
    is_little: c_int,
    is_signed: c_int,
    raises: c_int,
) -> Result<()> {
    let outcome =
        int::to_bytes(&number.value().as_big(), bytes.take_mut(length), order(is_little != 0), is_signed != 0);
    outcome.map_err(|error| if raises != 0 { vm.numeric_error(error) } else { Raised })
}

#[api]
fn PyLong_FromNativeBytes(bytes: CArray<u8>, length: usize, flags: c_int) -> Value {
    _PyLong_FromByteArray(bytes, length, flags & LITTLE_OR_NATIVE, (flags == -1 || flags & UNSIGNED == 0).into())
}

#[api]
fn PyLong_FromUnsignedNativeBytes(bytes: CArray<u8>, length: usize, flags: c_int) -> Value {
    _PyLong_FromByteArray(bytes, length, flags & LITTLE_OR_NATIVE, 0)
}

/// Writes the low bytes, and returns how many the whole number needs.
#[api]
fn PyLong_AsNativeBytes(vm: &Vm, object: Option<Ref>, bytes: CArray<u8>, length: isize, flags: c_int) -> Result<usize> {
    let (has, length) = (|flag| flags != -1 && flags & flag != 0, size(vm, length)?);
    let number = if has(ALLOW_INDEX) { lenient(vm, object) } else { strict(vm, object) }?.to_big();
    let is_negative = int::is_negative(&number);
    if is_negative && has(REJECT_NEGATIVE) {
        return Err(vm.value_error("Cannot convert negative int"));
    }
    let bits = int::bit_length(&if is_negative { !&number } else { number.clone() })
        + usize::from(is_negative || flags & UNSIGNED == 0);
    let low = number & ((IBig::ONE << (8 * length)) - IBig::ONE);
    int::to_bytes(&low, bytes.take_mut(length), order(flags & LITTLE_OR_NATIVE != 0), false)
        .map_err(|error| vm.numeric_error(error))?;
    Ok(bits.div_ceil(8).max(1))
}

/// 30 bits in each 4 bytes, the least significant first, in the machine's order.
#[api]
fn PyLong_GetNativeLayout() -> *const i8 {
    const { &[30_i8, 4, -1, -1] }.as_ptr()
}

#[repr(C)]
pub struct Export {
    value: i64,
    is_negative: bool,
    count: usize,
    digits: *const u32,
    keeper: Option<Value>,
}

const DIGITS_OFFSET: usize = size_of::<Int>();

#[api]
fn PyLong_Export(vm: &Vm, object: Ref, export: Out<Export>) -> Result<()> {
    let number = object.require::<Int>(vm)?.value();
    let (value, is_negative) = (number.to_i64(), number.is_negative());
    let count = if value.is_some() { 0 } else { int::bit_length(&number.as_big()).div_ceil(30) };
    let keeper = value.is_none().then(|| Int::with_digits(vm, Int::type_object(), number)).transpose()?;
    let digits = keeper.as_ref().map_or(0, |keeper| keeper.word() as usize + DIGITS_OFFSET) as *const u32;
    export.set(Export { value: value.unwrap_or(0), is_negative, count, digits, keeper });
    Ok(())
}

#[api]
fn PyLong_FreeExport(export: &mut Export) {
    export.keeper = None;
}

pub struct Writer {
    is_negative: bool,
    digits: Vec<u32>,
}

#[api]
fn PyLongWriter_Create(vm: &Vm, is_negative: c_int, count: isize, digits: Out<*mut u32>) -> Result<*mut Writer> {
    let count = usize::try_from(count)
        .ok()
        .filter(|&count| count > 0)
        .ok_or_else(|| vm.value_error("ndigits must be positive"))?;
    vm.check_memory(count, size_of::<u32>())?;
    let mut writer = Box::new(Writer { is_negative: is_negative != 0, digits: vec![0; count] });
    digits.set(writer.digits.as_mut_ptr());
    Ok(Box::into_raw(writer))
}

#[api]
#[expect(clippy::boxed_local, reason = "C passes the pointer")]
fn PyLongWriter_Finish(writer: Box<Writer>) -> Value {
    let chunks: Vec<imugi_numeric::UBig> = writer.digits.iter().map(|&digit| digit.into()).collect();
    let magnitude = IBig::from(imugi_numeric::UBig::from_chunks(chunks.iter(), 30));
    if writer.is_negative { -magnitude } else { magnitude }.into()
}

#[api]
fn PyLongWriter_Discard(_writer: Option<Box<Writer>>) {}

#[api]
fn PyOS_strtol(text: CText, end: *mut *mut c_char, base: c_int) -> i64 {
    // SAFETY: the text ends with a NUL, and `end` is null or C's.
    unsafe { libc::strtol(text.pointer(), end, base) }
}

#[api]
fn PyOS_strtoul(text: CText, end: *mut *mut c_char, base: c_int) -> u64 {
    // SAFETY: as above.
    unsafe { libc::strtoul(text.pointer(), end, base) }
}
