//! `sys`, files, and the state of the runtime.

use std::ffi::CString;
use std::sync::OnceLock;

use super::formatting::PyUnicode_FromFormatV;
use super::{call_module, dicts, quietly};
use crate::prelude::*;

#[api]
fn Py_IsInitialized() -> bool {
    !Py_IsFinalizing()
}

#[api(also = "_Py_IsFinalizing")]
fn Py_IsFinalizing() -> bool {
    Vm::try_current().is_some_and(|vm| vm.interpreter.threads.is_closed())
}

#[api]
fn Py_GetVersion() -> *const c_char {
    static VERSION: OnceLock<CString> = OnceLock::new();
    VERSION.get_or_init(|| CString::new(imugi_system::long_version()).unwrap_or_default()).as_ptr()
}

#[api]
fn Py_GetPlatform() -> *const c_char {
    c"linux".as_ptr()
}

#[api]
fn Py_AtExit(function: extern "C" fn()) -> c_int {
    // SAFETY: it is a function without parameters.
    unsafe { libc::atexit(function) }
}

#[api]
fn Py_GetRecursionLimit(vm: &Vm) -> u32 {
    vm.recursion_limit.get()
}

#[api]
fn PySys_GetObject(vm: &Vm, name: CText) -> Option<Ref> {
    dicts::PyDict_GetItemString(vm, Ref::to(&**vm.sys()), name)
}

#[api]
fn PySys_SetObject(vm: &Vm, name: CText, value: Option<Ref>) -> Result<()> {
    match value {
        Some(value) => vm.sys().set_str(name.to_name(), value.owned()),
        None => drop(vm.sys().remove_str(name.to_name())),
    }
    Ok(())
}

#[api(variadic = "PySys_Audit")]
fn PySys_Audit(vm: &Vm, event: CText, format: Option<CText>, list: &mut VaList) -> Result<()> {
    let format = format.filter(|format| vm.is_audited() && !format.bytes().is_empty());
    let built = format.map(|format| super::building::Py_VaBuildValue(vm, format, list)).transpose()?;
    vm.audit(&event.lossy(), || {
        built.as_ref().and_then(Value::downcast).map_or(built.as_slice(), Tuple::items).to_vec()
    })
}

fn write_to(vm: &Vm, stream: &Str, format: CText, list: &mut VaList) {
    quietly(vm, || {
        vm.call_method(
            &vm.sys().get_str(stream).unwrap_or_default(),
            name!("write"),
            &[PyUnicode_FromFormatV(vm, format, list)?.into()],
        )
    });
}

#[api(variadic = "PySys_FormatStdout")]
fn PySys_FormatStdout(vm: &Vm, format: CText, list: &mut VaList) {
    write_to(vm, name!("stdout"), format, list);
}

#[api(variadic = "PySys_FormatStderr")]
fn PySys_FormatStderr(vm: &Vm, format: CText, list: &mut VaList) {
    write_to(vm, name!("stderr"), format, list);
}

/// With `printf`'s formats, and at most 1,000 bytes.
fn print_to(vm: &Vm, stream: &Str, format: CText, list: &mut VaList) {
    let mut buffer = [0_u8; 1001];
    let length =
        super::formatting::PyOS_vsnprintf(buffer.as_mut_ptr().cast(), buffer.len(), format, list).clamp(0, 1000);
    let text = Str::new(vm, &String::from_utf8_lossy(&buffer[..length as usize]));
    quietly(vm, || vm.call_method(&vm.sys().get_str(stream).unwrap_or_default(), name!("write"), &[text.into()]));
}

#[api(variadic = "PySys_WriteStdout")]
fn PySys_WriteStdout(vm: &Vm, format: CText, list: &mut VaList) {
    print_to(vm, name!("stdout"), format, list);
}

#[api(variadic = "PySys_WriteStderr")]
fn PySys_WriteStderr(vm: &Vm, format: CText, list: &mut VaList) {
    print_to(vm, name!("stderr"), format, list);
}

/// With `Py_PRINT_RAW`, its `str`.
fn shown(vm: &Vm, object: Option<Ref>, flags: c_int) -> Result<Obj<Str>> {
    if flags & 1 == 1 { super::objects::PyObject_Str(vm, object) } else { super::objects::PyObject_Repr(vm, object) }
}

#[api]
fn PyObject_Print(vm: &Vm, object: Option<Ref>, file: *mut libc::FILE, flags: c_int) -> Result<()> {
    let text = imugi_scalars::codecs::encode(vm, &*shown(vm, object, flags)?, "utf-8", "backslashreplace")?;
    // SAFETY: C passes an open file.
    let written = unsafe { libc::fwrite(text.as_slice().as_ptr().cast(), 1, text.as_slice().len(), file) };
    if written == text.as_slice().len() { Ok(()) } else { Err(vm.os_error(&std::io::Error::last_os_error(), &[])) }
}

#[api]
fn PyFile_WriteObject(vm: &Vm, object: Option<Ref>, file: Ref, flags: c_int) -> Result<()> {
    vm.call_method(&file, name!("write"), &[shown(vm, object, flags)?.into()]).map(drop)
}

#[api]
fn PyFile_WriteString(vm: &Vm, text: CText, file: Ref) -> Result<()> {
    PyFile_WriteObject(vm, Some(Ref::to(&*text.to_str(vm)?)), file, 1)
}

#[api]
fn PyObject_AsFileDescriptor(vm: &Vm, file: Ref) -> Result<c_int> {
    let method = || {
        vm.get_optional_attr(&file, name!("fileno"))?
            .ok_or_else(|| vm.type_error("argument must be an int, or have a fileno() method."))
    };
    let number = if file.is_int() { file.value() } else { vm.call(&method()?, &[])? };
    match vm.to_bounded(&number, i32::MIN.into(), i32::MAX.into(), "int")? as c_int {
        descriptor @ 0.. => Ok(descriptor),
        negative => Err(vm.value_error(format!("file descriptor cannot be a negative integer ({negative})"))),
    }
}

#[api]
fn PySys_AuditTuple(vm: &Vm, event: CText, args: Option<Ref>) -> Result<()> {
    let args = args.map_or(Ok(Tuple::empty()), |args| args.require(vm))?;
    vm.audit(&event.lossy(), || args.items().to_vec())
}

#[api]
fn PySys_GetXOptions(vm: &Vm) -> Option<Ref> {
    PySys_GetObject(vm, CText::literal(c"_xoptions"))
}

#[api]
fn Py_SetRecursionLimit(vm: &Vm, limit: c_int) {
    quietly(vm, || call_module(vm, "sys", "setrecursionlimit", &[limit.into()]));
}

#[api]
fn PyFloat_GetInfo(vm: &Vm) -> Result<Value> {
    vm.import_from("sys", "float_info")
}

#[api]
fn PyLong_GetInfo(vm: &Vm) -> Result<Value> {
    vm.import_from("sys", "int_info")
}

#[api]
fn PyThread_GetInfo(vm: &Vm) -> Result<Value> {
    vm.import_from("sys", "thread_info")
}

#[api]
fn Py_PACK_FULL_VERSION(major: u32, minor: u32, micro: u32, level: u32, serial: u32) -> u32 {
    u32::from_be_bytes([major, minor, micro, level << 4 | serial & 15].map(|part| part as u8))
}

#[api]
fn Py_PACK_VERSION(major: u32, minor: u32) -> u32 {
    Py_PACK_FULL_VERSION(major, minor, 0, 0, 0)
}

#[api]
fn PyFile_FromFd(
    vm: &Vm,
    descriptor: c_int,
    _name: Option<CText>,
    mode: CText,
    buffering: c_int,
    encoding: Option<CText>,
    errors: Option<CText>,
    newline: Option<CText>,
    closes: c_int,
) -> Result<Value> {
    let [mode, encoding, errors, newline] =
        [Some(mode), encoding, errors, newline].map(|text| text.map_or_else(Value::none, |text| text.to_name().into()));
    call_module(
        vm,
        "_io",
        "open",
        &[descriptor.into(), mode, buffering.into(), encoding, errors, newline, (closes != 0).into()],
    )
}

/// A negative limit asks for a line as `input` gives it.
#[api]
fn PyFile_GetLine(vm: &Vm, file: Ref, limit: c_int) -> Result<Value> {
    let line = vm.call_method(&file, name!("readline"), (limit > 0).then(|| limit.into()).as_slice())?;
    if limit >= 0 {
        return Ok(line);
    } else if !vm.is_true(&line)? {
        return Err(vm.error(&exc::EOFError, "EOF when reading a line"));
    }
    let newline = if line.downcast::<Str>().is_some() { name!("\n").into() } else { Bytes::new(vm, b"\n").into() };
    vm.call_method(&line, name!("removesuffix"), &[newline])
}

#[api]
fn PyMarshal_WriteObjectToString(vm: &Vm, object: Ref, version: c_int) -> Result<Value> {
    call_module(vm, "marshal", "dumps", &[object.value(), version.into()])
}

#[api]
fn PyMarshal_ReadObjectFromString(vm: &Vm, bytes: CArray<u8>, length: usize) -> Result<Value> {
    call_module(vm, "marshal", "loads", &[Bytes::new(vm, bytes.take(length)).into()])
}

#[api]
fn PyOS_mystrnicmp(left: CText, right: CText, limit: usize) -> c_int {
    let [left, right] = [left, right].map(|text| text.prefix(limit).iter().map(u8::to_ascii_lowercase));
    left.cmp(right) as c_int
}

#[api]
fn PyOS_mystricmp(left: CText, right: CText) -> c_int {
    PyOS_mystrnicmp(left, right, isize::MAX as usize)
}
