//! The fields of `UnicodeError`'s subclasses, as error handlers written in C use them.

use crate::prelude::*;

#[api(also = "PyUnicodeDecodeError_GetEncoding")]
fn PyUnicodeEncodeError_GetEncoding(vm: &Vm, error: Ref) -> Result<Value> {
    vm.get_attr(&error, name!("encoding"))
}

#[api(also = "PyUnicodeDecodeError_GetObject PyUnicodeTranslateError_GetObject")]
fn PyUnicodeEncodeError_GetObject(vm: &Vm, error: Ref) -> Result<Value> {
    vm.get_attr(&error, name!("object"))
}

#[api(also = "PyUnicodeDecodeError_GetReason PyUnicodeTranslateError_GetReason")]
fn PyUnicodeEncodeError_GetReason(vm: &Vm, error: Ref) -> Result<Value> {
    vm.get_attr(&error, name!("reason"))
}

#[api(also = "PyUnicodeDecodeError_SetReason PyUnicodeTranslateError_SetReason")]
fn PyUnicodeEncodeError_SetReason(vm: &Vm, error: Ref, reason: CText) -> Result<()> {
    vm.set_attr(&error, name!("reason"), reason.to_str(vm)?.into())
}

/// An end of the range, moved so that the range has an item of the object, if that has any.
fn bound(vm: &Vm, error: Ref, name: &Str, is_end: bool) -> Result<isize> {
    let (given, length) = (vm.get_attr(&error, name)?, vm.len(&PyUnicodeEncodeError_GetObject(vm, error)?)? as isize);
    let first = isize::from(is_end);
    Ok(if length == 0 { 0 } else { vm.to_clamped_index(&given)?.clamp(first, first + length - 1) })
}

#[api(also = "PyUnicodeDecodeError_GetStart PyUnicodeTranslateError_GetStart")]
fn PyUnicodeEncodeError_GetStart(vm: &Vm, error: Ref, start: Out<isize>) -> Result<()> {
    bound(vm, error, name!("start"), false).map(|bound| start.set(bound))
}

#[api(also = "PyUnicodeDecodeError_GetEnd PyUnicodeTranslateError_GetEnd")]
fn PyUnicodeEncodeError_GetEnd(vm: &Vm, error: Ref, end: Out<isize>) -> Result<()> {
    bound(vm, error, name!("end"), true).map(|bound| end.set(bound))
}

#[api(also = "PyUnicodeDecodeError_SetStart PyUnicodeTranslateError_SetStart")]
fn PyUnicodeEncodeError_SetStart(vm: &Vm, error: Ref, start: isize) -> Result<()> {
    vm.set_attr(&error, name!("start"), start.into())
}

#[api(also = "PyUnicodeDecodeError_SetEnd PyUnicodeTranslateError_SetEnd")]
fn PyUnicodeEncodeError_SetEnd(vm: &Vm, error: Ref, end: isize) -> Result<()> {
    vm.set_attr(&error, name!("end"), end.into())
}

#[api]
fn PyUnicodeDecodeError_Create(
    vm: &Vm,
    encoding: CText,
    bytes: CArray<u8>,
    length: usize,
    start: isize,
    end: isize,
    reason: CText,
) -> Result<Value> {
    let args = [
        encoding.to_str(vm)?.into(),
        Bytes::new(vm, bytes.take(length)).into(),
        start.into(),
        end.into(),
        reason.to_str(vm)?.into(),
    ];
    vm.call(&exc::UnicodeDecodeError.ready().into(), &args)
}
