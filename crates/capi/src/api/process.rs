//! The process: how it was started, forking it, and ending it.

use std::cell::RefCell;
use std::ffi::CString;
use std::sync::OnceLock;

use hashbrown::HashSet;
use imugi_system::Config;

use super::strings::PyUnicode_FromWideChar;
use super::{call_module, quietly};
use crate::prelude::*;

/// Extensions only run in an interpreter that is initialised, where these are to do nothing.
#[api(also = "Py_InitializeEx")]
fn Py_Initialize() {}

#[api]
fn Py_Exit(vm: &Vm, status: c_int) {
    std::process::exit(if imugi_system::finish(vm) { status } else { 120 })
}

#[api]
fn PyOS_BeforeFork(vm: &Vm) {
    quietly(vm, || imugi_io::before_fork(vm));
}

#[api]
fn PyOS_AfterFork_Parent(vm: &Vm) {
    quietly(vm, || imugi_io::after_fork(vm, false));
}

#[api]
fn PyOS_AfterFork_Child(vm: &Vm) {
    // SAFETY: C has just forked.
    unsafe { vm.interpreter.threads.forget_others(vm) };
    quietly(vm, || imugi_io::after_fork(vm, true));
}

/// Its callers have not called `PyOS_BeforeFork`.
#[api]
fn PyOS_AfterFork(vm: &Vm) {
    // SAFETY: C has just forked.
    unsafe { vm.interpreter.threads.forget_others(vm) };
    quietly(vm, || call_module(vm, "_imp", "acquire_lock", &[]).and_then(|_| imugi_io::after_fork(vm, true)));
}

#[api]
fn PyOS_InterruptOccurred(vm: &Vm) -> bool {
    std::ptr::eq(vm, vm.interpreter.threads.main()) && imugi_system::take_interrupt()
}

#[api]
fn Py_GetBuildInfo() -> *const c_char {
    c"main".as_ptr()
}

#[api]
fn Py_GetCompiler() -> *const c_char {
    concat!("[Imugi ", env!("CARGO_PKG_VERSION"), "]\0").as_ptr().cast()
}

#[api]
fn Py_GetCopyright(vm: &Vm) -> *const c_char {
    static COPYRIGHT: OnceLock<CString> = OnceLock::new();
    let text = || setting(vm, name!("copyright")).and_then(|text| CString::new(text.to_string()).ok());
    COPYRIGHT.get_or_init(|| text().unwrap_or_default()).as_ptr()
}

/// The wide strings that C has been given for good.
#[derive(Default)]
struct Kept(RefCell<HashSet<Box<[u32]>>>);

fn keep(vm: &Vm, text: Option<Obj<Str>>) -> *const u32 {
    let Some(text) = text else { return std::ptr::null() };
    vm.state::<Kept>().0.borrow_mut().get_or_insert(text.text().chars().chain([0]).collect()).as_ptr()
}

fn setting(vm: &Vm, name: &Str) -> Option<Obj<Str>> {
    vm.sys().get_str(name)?.into_obj().ok()
}

fn os_text(vm: &Vm, text: impl AsRef<std::ffi::OsStr>) -> Obj<Str> {
    imugi_scalars::fs_decode(vm, text.as_ref().as_encoded_bytes())
}

#[api]
fn Py_GetPrefix(vm: &Vm) -> *const u32 {
    keep(vm, setting(vm, name!("base_prefix")))
}

#[api]
fn Py_GetExecPrefix(vm: &Vm) -> *const u32 {
    keep(vm, setting(vm, name!("base_exec_prefix")))
}

#[api]
fn Py_GetProgramFullPath(vm: &Vm) -> *const u32 {
    keep(vm, setting(vm, name!("executable")))
}

#[api]
fn Py_GetProgramName(vm: &Vm) -> *const u32 {
    keep(vm, Config::of(vm).orig_argv.first().map(|name| os_text(vm, name)))
}

#[api]
fn Py_GetPythonHome(vm: &Vm) -> *const u32 {
    keep(vm, Config::of(vm).home.as_ref().map(|home| os_text(vm, home)))
}

#[api]
fn Py_GetPath(vm: &Vm) -> *const u32 {
    let joined = quietly(vm, || vm.call_method(&name!(":").into(), name!("join"), &[vm.import_from("sys", "path")?]));
    keep(vm, joined.and_then(|joined| joined.into_obj().ok()))
}

#[api]
fn Py_GetArgcArgv(vm: &Vm, count: Out<c_int>, arguments: Out<*const usize>) {
    static ARGUMENTS: OnceLock<Vec<usize>> = OnceLock::new();
    let given = &Config::of(vm).orig_argv;
    let wide = given.iter().map(|argument| keep(vm, Some(os_text(vm, argument))) as usize);
    count.set(given.len() as c_int);
    arguments.set(ARGUMENTS.get_or_init(|| wide.chain([0]).collect()).as_ptr());
}

/// Like CPython's, these setters have no way to report a failure.
fn change_setting(vm: &Vm, name: &str, method: &Str, arguments: impl FnOnce() -> Result<Vec<Value>>) {
    quietly(vm, || vm.call_method(&vm.import_from("sys", name)?, method, &arguments()?));
}

fn from_wide(vm: &Vm, text: CArray<u32>) -> Result<Value> {
    PyUnicode_FromWideChar(vm, text, -1).map(Value::from)
}

#[api]
fn PySys_AddWarnOptionUnicode(vm: &Vm, option: Ref) {
    change_setting(vm, "warnoptions", name!("append"), || Ok(vec![option.owned()]));
}

#[api]
fn PySys_AddWarnOption(vm: &Vm, option: CArray<u32>) {
    change_setting(vm, "warnoptions", name!("append"), || Ok(vec![from_wide(vm, option)?]));
}

#[api]
fn PySys_ResetWarnOptions(vm: &Vm) {
    change_setting(vm, "warnoptions", name!("clear"), || Ok(Vec::new()));
}

#[api]
fn PySys_HasWarnOptions(vm: &Vm) -> bool {
    vm.sys()
        .get_str(name!("warnoptions"))
        .is_some_and(|options| options.downcast::<List>().is_some_and(|list| !list.is_empty()))
}

#[api]
fn PySys_AddXOption(vm: &Vm, option: CArray<u32>) {
    change_setting(vm, "_xoptions", name!("__setitem__"), || {
        let parts = vm.call_method(&from_wide(vm, option)?, name!("split"), &[name!("=").into(), 1.into()])?;
        Ok(vm.to_list(&parts)?.to_vec().into_iter().chain([true.into()]).take(2).collect())
    });
}

#[api]
fn PySys_SetPath(vm: &Vm, path: CArray<u32>) {
    if let Some(entries) = quietly(vm, || vm.call_method(&from_wide(vm, path)?, name!("split"), &[name!(":").into()])) {
        vm.sys().set_str(name!("path"), entries);
    }
}

#[api]
fn PySys_SetArgvEx(vm: &Vm, count: c_int, arguments: CArray<CArray<u32>>, updates_path: c_int) {
    let given = arguments.take(if arguments.is_null() { 0 } else { count.max(0) as usize });
    let decode = || given.iter().map(|&argument| from_wide(vm, argument)).collect::<Result<Vec<_>>>();
    let mut argv = quietly(vm, decode).unwrap_or_default();
    argv.resize(argv.len().max(1), Str::empty().into());
    let program = argv[0].clone();
    vm.sys().set_str(name!("argv"), List::new(vm, argv).into());
    if updates_path != 0 {
        change_setting(vm, "path", name!("insert"), || Ok(vec![0.into(), first_path(vm, program)?]));
    }
}

/// What `sys.path` starts with, for this first argument.
fn first_path(vm: &Vm, program: Value) -> Result<Value> {
    match program.downcast::<Str>().and_then(Str::as_ascii) {
        Some("" | "-c") => Ok(Str::empty().into()),
        Some("-m") => call_module(vm, "posix", "getcwd", &[]),
        _ => call_module(vm, "posixpath", "dirname", &[call_module(vm, "posixpath", "realpath", &[program])?]),
    }
}

#[api]
fn PySys_SetArgv(vm: &Vm, count: c_int, arguments: CArray<CArray<u32>>) {
    PySys_SetArgvEx(vm, count, arguments, (!Config::of(vm).isolated).into());
}
