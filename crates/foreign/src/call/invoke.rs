//! Calling a C function.

use std::cell::Cell;
use std::ffi::c_void;

use imugi_core::{Bytes, Native, Raised, Result, Str, Tuple, Value, Vm, function, functions, name};
use imugi_platform::audit;

use super::abi::{CType, Interface};
use super::prototype::{MOST_ARGUMENTS, Prototype};
use crate::ARGUMENT_ERROR;
use crate::address::Address;
use crate::argument::Argument;
use crate::classes::Kind;
use crate::data::Data;
use crate::scalar::{Raw, Scalar};
use crate::transfer::wrap_error;

pub static FUNCTIONS: &[&Native] = functions![get_errno, set_errno, call_function];

thread_local!(static PRIVATE_ERRNO: Cell<i32> = const { Cell::new(0) });

/// Runs `action` between two exchanges of `errno` with ctypes' own copy, if `swaps`.
pub fn with_errno<T>(swaps: bool, action: impl FnOnce() -> T) -> T {
    // SAFETY: this is the thread's own `errno`.
    let swap =
        || swaps.then(|| unsafe { *libc::__errno_location() = PRIVATE_ERRNO.replace(*libc::__errno_location()) });
    swap();
    let result = action();
    swap();
    result
}

/// This thread's copy of errno, as the last function with use_errno left it.
#[function]
fn get_errno(vm: &Vm) -> Result<i32> {
    audit!(vm, "ctypes.get_errno").map(|()| PRIVATE_ERRNO.get())
}

/// Sets this thread's copy of errno, and returns the previous value.
#[function]
fn set_errno(vm: &Vm, value: i32) -> Result<i32> {
    audit!(vm, "ctypes.set_errno", value).map(|()| PRIVATE_ERRNO.replace(value))
}

/// Calls the function at an address, which returns an int.
#[function]
fn call_function(vm: &Vm, function: Address, arguments: &Tuple) -> Result<Value> {
    invoke(vm, function, &Prototype::new(vm, None, None, 0), arguments.items())
}

/// An argument's bytes, and what must stay alive during the call.
struct Passed {
    bytes: Raw,
    /// A struct that is too large for `bytes`, which libffi copies from where it is.
    elsewhere: Option<Address>,
    _kept: Option<Value>,
}

fn pass(vm: &Vm, value: Value, number: usize) -> Result<(Passed, CType)> {
    let scalar = |code| {
        Scalar::new(code)
            .encode(vm, &value)
            .map(|(bytes, _kept)| (Passed { bytes, elsewhere: None, _kept }, CType::of_code(code)))
    };
    let (bytes, elsewhere, kind) = if let Some(argument) = value.exact::<Argument>() {
        (Raw(argument.bytes), None, CType::of_code(argument.code))
    } else if let Some(data) = value.downcast::<Data>() {
        let (memory, kind) = (data.memory(), CType::of(vm, &data.info)?);
        match data.info.size.get() {
            _ if data.info.kind == Kind::Array => (Raw::of_word(memory.0 as u64), None, kind),
            size if size <= size_of::<Raw>() => (Raw::of(&[memory.bytes(size)]), None, kind),
            _ => (Raw::default(), Some(memory), kind),
        }
    } else if value.is_int() {
        vm.to_bounded(&value, i64::MIN.into(), u64::MAX.into(), "long")
            .map_err(|_| vm.overflow_error("int too long to convert"))?;
        return scalar(b'i');
    } else if value.is_none() || value.downcast::<Bytes>().is_some() {
        return scalar(b'z');
    } else if value.downcast::<Str>().is_some() {
        return scalar(b'Z');
    } else {
        let other = vm.get_optional_attr(&value, name!("_as_parameter_"))?;
        let other = other.ok_or_else(|| vm.type_error(format!("Don't know how to convert parameter {number}")))?;
        return vm.descend(" while processing _as_parameter_", || pass(vm, other, number));
    };
    Ok((Passed { bytes, elsewhere, _kept: Some(value) }, kind))
}

fn present(vm: &Vm, prototype: &Prototype, result: Address) -> Result<Value> {
    let as_int = || Scalar::new(b'i').read(vm, result);
    let Some(outcome) = &prototype.outcome else { return as_int() };
    let value = match outcome.class.downcast().zip(outcome.info()) {
        _ if outcome.class.is_none() => return Ok(Value::none()),
        None => return vm.call(&outcome.class, &[as_int()?]),
        Some((class, info)) => match info.fundamental() {
            // SAFETY: a function that returns an object returns a new reference.
            Some(Scalar { code: b'O', .. }) if !result.target().is_null() => unsafe {
                Value::from_word(result.target().0 as u64)
            },
            Some(scalar) => scalar.read(vm, result)?,
            None => Data::copy_of(vm, class, result)?.into(),
        },
    };
    outcome.checker.as_ref().map_or_else(|| Ok(value.clone()), |checker| vm.call(checker, std::slice::from_ref(&value)))
}

pub fn invoke(vm: &Vm, function: Address, prototype: &Prototype, arguments: &[Value]) -> Result<Value> {
    if function.is_null() {
        return Err(vm.value_error("NULL function pointer called"));
    } else if arguments.len() > MOST_ARGUMENTS {
        return Err(
            ARGUMENT_ERROR.raise(vm, format!("too many arguments ({}), maximum is {MOST_ARGUMENTS}", arguments.len()))
        );
    }
    let converters = prototype.parameters.as_ref().map_or(&[][..], |parameters| parameters.converters.items());
    let (mut passed, mut types) = (Vec::with_capacity(arguments.len()), Vec::with_capacity(arguments.len()));
    for (index, argument) in arguments.iter().enumerate() {
        let converted = converters
            .get(index)
            .map_or_else(|| Ok(argument.clone()), |convert| vm.call(convert, std::slice::from_ref(argument)));
        let explain = |_| {
            let cause = vm.take_exception();
            ARGUMENT_ERROR.class(vm).map_or(Raised, |class| {
                vm.exception.set(cause);
                wrap_error(vm, class.as_value(), &format!("argument {}: ", index + 1))
            })
        };
        let (argument, kind) = converted.and_then(|converted| pass(vm, converted, index + 1)).map_err(explain)?;
        passed.push(argument);
        types.push(kind);
    }
    audit!(vm, "ctypes.call_function", function.0, Tuple::from_slice(vm, arguments))?;
    let (kind, size) = match prototype.outcome.as_ref().map(|outcome| (outcome.class.is_none(), outcome.info())) {
        Some((true, _)) => (CType::VOID, 0),
        Some((_, Some(info))) => (CType::of(vm, &info)?, info.size.get()),
        _ => (CType::of_code(b'i'), 0),
    };
    let mut interface = Interface::new(vm, types, kind)?;
    let mut places: Vec<_> =
        passed.iter().map(|argument| argument.elsewhere.unwrap_or(argument.bytes.address()).0 as *mut c_void).collect();
    let (mut small, mut large) = (
        Raw::default(),
        vec![Raw::default(); if size > size_of::<Raw>() { size.div_ceil(size_of::<Raw>()) } else { 0 }],
    );
    let (result, swaps) = (if large.is_empty() { &raw mut small } else { large.as_mut_ptr() }, prototype.uses_errno());
    let mut call = || {
        // SAFETY: the interface describes the arguments and the result's room, and the program vouches for the rest.
        with_errno(swaps, || unsafe {
            let function = std::mem::transmute::<usize, unsafe extern "C" fn()>(function.0);
            libffi_sys::ffi_call(&mut interface.cif, Some(function), result.cast(), places.as_mut_ptr());
        })
    };
    if prototype.keeps_lock() {
        call()
    } else {
        vm.unlocked(call)
    }
    // Such a function raises as those of Python's C API do.
    if prototype.keeps_lock() && vm.exception.is_set() {
        return Err(Raised);
    }
    present(vm, prototype, Address::of(result))
}
