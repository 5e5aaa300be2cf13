//! The C types that arguments are converted to.

use std::ffi::{CStr, CString, c_char};

use imugi_core::native::Parameter;
use imugi_core::{FromArgument, IBig, IntRef, Result, Special, Value, Vm, exc, name};
use imugi_scalars::fs_decode;

/// A descriptor, or an object with a `fileno` method.
#[derive(Clone, Copy)]
pub struct Descriptor(pub i32);

impl FromArgument<'_> for Descriptor {
    fn from_argument(vm: &Vm, value: &Value, _: Parameter) -> Result<Descriptor> {
        descriptor_of(vm, value).map(Descriptor)
    }
}

pub fn descriptor_of(vm: &Vm, value: &Value) -> Result<i32> {
    warn_of_bool(vm, value)?;
    let fd = if value.is_int() {
        to_int(vm, value)?
    } else {
        let method = vm.get_optional_attr(value, name!("fileno"))?;
        let method = method.ok_or_else(|| vm.type_error("argument must be an int, or have a fileno() method."))?;
        let fd = Some(vm.call(&method, &[])?).filter(Value::is_int);
        to_int(vm, &fd.ok_or_else(|| vm.type_error("fileno() returned a non-integer"))?)?
    };
    if fd < 0 { Err(vm.value_error(format!("file descriptor cannot be a negative integer ({fd})"))) } else { Ok(fd) }
}

pub fn warn_of_bool(vm: &Vm, fd: &Value) -> Result<()> {
    fd.as_bool().map_or(Ok(()), |_| vm.warn(&exc::RuntimeWarning, "bool is used as a file descriptor", 1))
}

/// A C `int`.
#[inline]
pub fn to_int(vm: &Vm, value: &Value) -> Result<i32> {
    match value.as_small_int().map(i32::try_from) {
        Some(Ok(number)) => Ok(number),
        _ => vm.to_bounded(value, i32::MIN.into(), i32::MAX.into(), "int").map(|number| number as i32),
    }
}

/// The low 64 bits of any integer.
#[derive(Clone, Copy)]
pub struct Wrapping(pub u64);

impl Wrapping {
    #[inline]
    pub fn new(vm: &Vm, value: &Value) -> Result<Wrapping> {
        if let Some(number) = value.as_small_int() {
            return Ok(Wrapping(number as u64));
        }
        let number = vm.index(value)?.as_int().map(IntRef::to_big).unwrap_or_default();
        Ok(Wrapping((number & IBig::from(u64::MAX)).try_into().unwrap_or(0)))
    }
}

impl FromArgument<'_> for Wrapping {
    #[inline]
    fn from_argument(vm: &Vm, value: &Value, _: Parameter) -> Result<Wrapping> {
        Wrapping::new(vm, value)
    }
}

/// A user's or a group's id, or -1 for none.
#[derive(Clone, Copy)]
pub struct Id(pub u32);

impl Id {
    /// `kind` is "uid" or "gid".
    pub fn new(vm: &Vm, value: &Value, kind: &str) -> Result<Id> {
        if !value.class().has(Special::Index) {
            return Err(vm.type_error(format!("{kind} should be integer, not {}", value.class().short_name())));
        }
        match vm.to_clamped_index(value)? {
            ..-1 => Err(vm.overflow_error(format!("{kind} is less than minimum"))),
            0xffff_ffff.. => Err(vm.overflow_error(format!("{kind} is greater than maximum"))),
            id => Ok(Id(id as u32)),
        }
    }
}

impl FromArgument<'_> for Id {
    fn from_argument(vm: &Vm, value: &Value, parameter: Parameter) -> Result<Id> {
        Id::new(vm, value, if parameter.names().1.ends_with("gid") { "gid" } else { "uid" })
    }
}

impl From<Id> for Value {
    fn from(Id(id): Id) -> Value {
        if id == u32::MAX { (-1).into() } else { id.into() }
    }
}

pub fn c_string(vm: &Vm, text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| vm.value_error("embedded null character"))
}

/// A `str`, or `None` for a null pointer.
///
/// # Safety
/// The pointer is null or a C string.
pub unsafe fn from_c_string(vm: &Vm, text: *const c_char) -> Value {
    // SAFETY: the caller's promise.
    if text.is_null() { Value::none() } else { fs_decode(vm, unsafe { CStr::from_ptr(text) }.to_bytes()).into() }
}

/// The mask of some signals' numbers.
pub fn signal_mask(vm: &Vm, signals: &Value) -> Result<libc::sigset_t> {
    let mut mask: libc::sigset_t = crate::Plain::zeroed();
    for number in vm.iterate(signals)? {
        match vm.to_clamped_index(&number?)? {
            number @ 1..=64 => _ = crate::attempt!(sigaddset(&raw mut mask, number as i32)),
            number => return Err(vm.value_error(format!("signal number {number} out of range [1; 64]"))),
        }
    }
    Ok(mask)
}
