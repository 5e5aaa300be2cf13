//! The functions of `sys` that read and change the interpreter's state.

use std::sync::atomic::Ordering::Relaxed;

use imugi_core::heap::{PRE_HEADER, collector};
use imugi_core::{
    Dict, Exception, Header, Native, Obj, Object, Result, Str, Tuple, Value, Vm, exc, function, functions, name,
};
use imugi_interpreter::FrameObject;
use imugi_scalars::DigitLimit;

use super::State;
use crate::introspection::globals_of;

pub static ALL: &[&Native] = functions![
    exc_info,
    exception,
    exit,
    intern,
    _is_interned,
    _is_immortal,
    getrefcount,
    getsizeof,
    getallocatedblocks,
    getrecursionlimit,
    setrecursionlimit,
    _getframe,
    _getframemodulename,
    _current_frames,
    _current_exceptions,
    _clear_type_cache,
    getunicodeinternedsize,
    activate_stack_trampoline,
    deactivate_stack_trampoline,
    getdefaultencoding,
    getfilesystemencoding,
    getfilesystemencodeerrors,
    get_int_max_str_digits,
    set_int_max_str_digits,
    getswitchinterval,
    setswitchinterval,
    getdlopenflags,
    setdlopenflags,
    is_finalizing,
    _is_gil_enabled,
    _get_cpu_count_config,
    _clear_internal_caches,
    _clear_type_descriptors,
    is_remote_debug_enabled,
    is_stack_trampoline_active
];

/// Returns the exception being handled, or None.
#[function]
fn exception(vm: &Vm) -> Option<Obj<Exception>> {
    vm.handled_exception()
}

/// Returns the type, value and traceback of the exception being handled.
#[function]
fn exc_info(vm: &Vm) -> Obj<Tuple> {
    Tuple::new(
        vm,
        vm.handled_exception().map(|exception| crate::report::exception_info(&exception)).unwrap_or_default(),
    )
}

/// Raises SystemExit.
#[function(signature = "(status=None, /)")]
fn exit(vm: &Vm, status: Option<Value>) -> Result<()> {
    if let Some(exception) = status.as_ref().filter(|status| status.class().is_subtype(&exc::SystemExit)) {
        return Err(vm.raise_value(exception));
    }
    let arguments = status.as_ref().and_then(Value::downcast::<Tuple>).map_or(status.as_slice(), Tuple::items);
    Err(vm.raise_call(&exc::SystemExit, arguments))
}

/// Returns the one shared string that equals this one.
#[function]
fn intern(vm: &Vm, string: &Str) -> Result<Obj<Str>> {
    if !string.class().is(Str::declared_type()) {
        return Err(vm.type_error("can't intern subclass of string"));
    }
    Ok(string.intern_weakly())
}

#[function]
fn _is_interned(string: &Str) -> bool {
    string.is_interned()
}

#[function]
fn _is_immortal(op: &Value) -> bool {
    op.header().is_none_or(Header::is_immortal)
}

/// Returns the number of references to an object. Small numbers count as immortal.
#[function]
fn getrefcount(object: &Value) -> u32 {
    object.header().map_or(3 << 30, Header::count)
}

/// Returns the size of an object in bytes.
#[function(signature = "(object, default=<unrepresentable>)")]
fn getsizeof(vm: &Vm, object: &Value, default: Option<Value>) -> Result<Value> {
    let measure = || {
        let missing = || Err(vm.type_error(format!("Type {} doesn't define __sizeof__", object.type_name())));
        let size = vm.try_type_method(object, name!("__sizeof__"), &[]).unwrap_or_else(missing)?;
        if !size.is_int() {
            return Err(vm.type_error("an integer is required"));
        }
        let size = usize::try_from(vm.to_index(&size, &exc::OverflowError)?);
        let size = size.map_err(|_| vm.value_error("__sizeof__() should return >= 0"))?;
        Ok(Value::from(size + object.header().and_then(Header::pre_header).map_or(0, |_| PRE_HEADER)))
    };
    match default {
        Some(default) => Ok(vm.suppress(&exc::TypeError, measure())?.unwrap_or(default)),
        None => measure(),
    }
}

/// Returns the number of objects that the collector examines.
#[function]
fn getallocatedblocks(vm: &Vm) -> usize {
    collector::all_objects(vm).len()
}

/// Returns how deeply Python calls may nest.
#[function]
fn getrecursionlimit(vm: &Vm) -> u32 {
    vm.recursion_limit.get()
}

fn frames(vm: &Vm) -> impl Iterator<Item = Obj<FrameObject>> {
    std::iter::successors(FrameObject::current(vm), |frame| frame.back(vm))
}

/// Sets how deeply Python calls may nest.
#[function]
fn setrecursionlimit(vm: &Vm, limit: i32) -> Result<()> {
    if limit < 1 {
        return Err(vm.value_error("recursion limit must be greater or equal than 1"));
    }
    let depth = frames(vm).count();
    if depth >= limit as usize {
        let message = format!("cannot set the recursion limit to {limit} at the recursion depth {depth}");
        return Err(vm.error(&exc::RecursionError, message + ": the limit is too low"));
    }
    vm.interpreter.threads.all().iter().for_each(|thread| thread.recursion_limit.set(limit as u32));
    Ok(())
}

/// Returns the frame that is some calls out from the current one.
#[function(signature = "(depth=0, /)")]
fn _getframe(vm: &Vm, depth: i32) -> Result<Obj<FrameObject>> {
    let frame = frames(vm).nth(depth.max(0) as usize).ok_or_else(|| vm.value_error("call stack is not deep enough"))?;
    vm.audit("sys._getframe", || [frame.to_value()]).map(|()| frame)
}

/// Returns the name of the module whose code is some calls out, or None.
#[function(signature = "(depth=0)")]
fn _getframemodulename(vm: &Vm, depth: i32) -> Result<Option<Value>> {
    vm.audit("sys._getframemodulename", || [depth.into()])?;
    Ok(frames(vm).nth(depth.max(0) as usize).and_then(|frame| globals_of(&frame).get_str(name!("__name__"))))
}

/// Returns each thread's innermost frame, by the thread's identifier.
#[function]
fn _current_frames(vm: &Vm) -> Result<Obj<Dict>> {
    vm.audit("sys._current_frames", || [])?;
    let frames = Dict::new(vm);
    for thread in vm.interpreter.threads.all() {
        if let Some(frame) = FrameObject::current(thread) {
            frames.set(vm, &thread.ident.into(), frame.into())?;
        }
    }
    Ok(frames)
}

/// Returns the exception that each thread is handling, or None, by the thread's identifier.
#[function]
fn _current_exceptions(vm: &Vm) -> Result<Obj<Dict>> {
    vm.audit("sys._current_exceptions", || [])?;
    let exceptions = Dict::new(vm);
    for thread in vm.interpreter.threads.all() {
        exceptions.set(vm, &thread.ident.into(), thread.handled_exception().map(Value::from).unwrap_or_default())?;
    }
    Ok(exceptions)
}

/// Returns the number of interned strings.
#[function]
fn getunicodeinternedsize(vm: &Vm) -> usize {
    vm.interned_count()
}

/// Starts naming compiled functions for Linux's perf, as -X perf does.
#[function]
fn activate_stack_trampoline(vm: &Vm, backend: &Str) -> Result<Value> {
    if !backend.is("perf") {
        return Err(vm.value_error(format!("Invalid backend: {backend}")));
    }
    vm.call(&vm.import_from("_imugi", "set_perf_map")?, &[true.into()])
}

/// Stops naming compiled functions for Linux's perf.
#[function]
fn deactivate_stack_trampoline(vm: &Vm) -> Result<Value> {
    vm.call(&vm.import_from("_imugi", "set_perf_map")?, &[false.into()])
}

/// Deprecated in favour of _clear_internal_caches().
#[function]
fn _clear_type_cache(vm: &Vm) -> Result<()> {
    let message = "sys._clear_type_cache() is deprecated and scheduled for removal in a future version. Use sys._clear_internal_caches() instead.";
    vm.warn(&exc::DeprecationWarning, message, 1)
}

/// Returns the encoding that str.encode() uses by default.
#[function]
fn getdefaultencoding() -> &'static str {
    "utf-8"
}

/// Returns the encoding of file names.
#[function]
fn getfilesystemencoding() -> &'static str {
    "utf-8"
}

/// Returns the error handler for file names.
#[function]
fn getfilesystemencodeerrors() -> &'static str {
    "surrogateescape"
}

/// Returns the most decimal digits that an int is converted to or from.
#[function]
fn get_int_max_str_digits(vm: &Vm) -> usize {
    vm.state::<DigitLimit>().get()
}

/// Sets the most decimal digits that an int is converted to or from. Zero means no limit.
#[function(signature = "(maxdigits)")]
fn set_int_max_str_digits(vm: &Vm, maxdigits: i32) -> Result<()> {
    if maxdigits != 0 && maxdigits < 640 {
        return Err(vm.value_error("maxdigits must be >= 640 or 0"));
    }
    vm.state::<DigitLimit>().set(maxdigits as usize);
    Ok(())
}

/// Returns the seconds that a thread runs before another may.
#[function]
fn getswitchinterval(vm: &Vm) -> f64 {
    vm.interpreter.threads.switch_interval.load(Relaxed) as f64 / 1e9
}

/// Sets the seconds that a thread runs before another may.
#[function]
fn setswitchinterval(vm: &Vm, interval: f64) -> Result<()> {
    if interval <= 0.0 {
        return Err(vm.value_error("switch interval must be strictly positive"));
    }
    vm.interpreter.threads.switch_interval.store(((interval * 1e9) as u64).max(1000), Relaxed);
    Ok(())
}

/// Returns the flags for loading extension modules.
#[function]
fn getdlopenflags(vm: &Vm) -> i32 {
    vm.state::<State>().dlopen_flags.get().unwrap_or(libc::RTLD_NOW)
}

/// Sets the flags for loading extension modules.
#[function]
fn setdlopenflags(vm: &Vm, flags: i32) {
    vm.state::<State>().dlopen_flags.set(Some(flags));
}

/// Returns whether the interpreter is shutting down.
#[function]
fn is_finalizing(vm: &Vm) -> bool {
    vm.state::<State>().is_finalizing.get()
}

#[function]
fn _is_gil_enabled() -> bool {
    true
}

#[function]
fn is_remote_debug_enabled() -> bool {
    false
}

#[function]
fn is_stack_trampoline_active(vm: &Vm) -> Result<Value> {
    vm.call(&vm.import_from("_imugi", "has_perf_map")?, &[])
}

/// Returns the count that -X cpu_count gave, or -1.
#[function]
fn _get_cpu_count_config(vm: &Vm) -> i32 {
    crate::Config::of(vm).cpu_count.unwrap_or(-1)
}

/// Does nothing, because the caches keep no object alive.
#[function]
fn _clear_internal_caches() {}

/// Removes a class's __dict__ and __weakref__ descriptors, so that a copy of it does not keep it alive.
#[function]
fn _clear_type_descriptors(vm: &Vm, class: &imugi_core::Type) -> Result<()> {
    if !class.is_heap_type() {
        return Err(vm.type_error("argument is immutable"));
    }
    for name in [name!("__dict__"), name!("__weakref__")] {
        class.dict(vm).remove_str(name);
    }
    Ok(())
}
