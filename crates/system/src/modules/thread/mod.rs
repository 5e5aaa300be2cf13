//! `_thread`.

mod handle;
mod local;
mod locks;

use std::cell::Cell;

use imugi_core::{Module, Obj, Object, Result, Value, Vm, exc, function, functions, name};

use crate::builtins::write_to;
use crate::records::Record;
use handle::{_make_thread_handle, _shutdown, Handle, start_joinable_thread, start_new_thread};
use locks::{Lock, ReentrantLock};

static EXCEPT_HOOK_ARGS: Record = Record {
    name: "_thread._ExceptHookArgs",
    fields: &["exc_type", "exc_value", "exc_traceback", "thread"],
    visible: 4,
};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![allocate_lock, get_ident, get_native_id, _get_main_thread_ident, _count]);
    module.add_functions(vm, functions![start_new_thread, start_joinable_thread, _make_thread_handle, _shutdown]);
    module.add_functions(vm, functions![daemon_threads_allowed, _is_main_interpreter, stack_size]);
    module.add_functions(vm, functions![exit, interrupt_main, _excepthook]);
    for class in [Lock::type_object(), ReentrantLock::type_object(), Handle::type_object(), local::Local::type_object()]
    {
        module.add_type(vm, class);
    }
    module.add(vm, "LockType", Lock::type_object())?;
    module.add(vm, "error", exc::RuntimeError.ready())?;
    module.add(vm, "TIMEOUT_MAX", 9_223_372_036.0)?;
    module.add(vm, "_ExceptHookArgs", EXCEPT_HOOK_ARGS.class(vm))
}

/// Returns a new lock.
#[function]
fn allocate_lock(vm: &Vm) -> Obj<Lock> {
    Lock::new(vm)
}

/// Returns a number that identifies the current thread.
#[function]
pub fn get_ident() -> u64 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() }
}

/// Returns the kernel's number for the current thread.
#[function]
fn get_native_id() -> i32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::gettid() }
}

#[function]
fn _get_main_thread_ident(vm: &Vm) -> u64 {
    vm.interpreter.threads.main().ident
}

/// Returns the number of threads besides the main one.
#[function]
fn _count(vm: &Vm) -> usize {
    vm.interpreter.threads.all().len() - 1
}

#[function]
fn daemon_threads_allowed() -> bool {
    true
}

#[function]
fn _is_main_interpreter() -> bool {
    true
}

#[derive(Default)]
struct StackSize(Cell<isize>);

/// Sets the stack size of new threads, and returns the previous one. Zero means the default.
#[function(signature = "(size=0, /)")]
fn stack_size(vm: &Vm, size: isize) -> Result<isize> {
    match size {
        ..=-1 => Err(vm.value_error("size must be 0 or a positive value")),
        1..0x8000 => Err(vm.value_error(format!("size not valid: {size} bytes"))),
        _ => Ok(vm.state::<StackSize>().0.replace(size)),
    }
}

/// Raises SystemExit.
#[function]
fn exit(vm: &Vm) -> Result<()> {
    Err(vm.raise_class(&exc::SystemExit))
}

/// Acts as if a signal had reached the main thread.
#[function(signature = "(signum=2, /)")]
fn interrupt_main(vm: &Vm, signum: i32) -> Result<()> {
    super::signal::simulate(vm, signum)
}

/// Reports an exception that ended a thread.
#[function]
fn _excepthook(vm: &Vm, args: &Value) -> Result<()> {
    let stderr = crate::sys::required(vm, name!("stderr"))?;
    if stderr.is_none() || vm.get_attr(args, name!("exc_type"))?.is(&exc::SystemExit.ready().into()) {
        return Ok(());
    }
    let name = vm.get_optional_attr(&vm.get_attr(args, name!("thread"))?, name!("name"))?;
    let name = vm.str(&name.unwrap_or_else(|| get_ident().into()))?;
    write_to(vm, &stderr, &crate::text(vm, &format!("Exception in thread {name}:\n")))?;
    crate::report::display(vm, &vm.get_attr(args, name!("exc_value"))?);
    Ok(())
}
