//! `_thread`.

mod handle;
mod local;
mod locks;

use std::cell::Cell;

use imugi_core::{Dict, Module, Obj, Object, Result, Str, Value, Vm, exc, function, functions, name};
use imugi_platform::{attempt, check_code, from_c_string, raise_code};

use crate::builtins::write_to;
use crate::records::Record;
use handle::{_make_thread_handle, _shutdown, Handle, start_joinable_thread, start_new_thread};
use locks::{Lock, ReentrantLock};

static EXCEPT_HOOK_ARGS: Record = Record {
    name: "_thread._ExceptHookArgs",
    fields: &["exc_type", "exc_value", "exc_traceback", "thread"],
    visible: 4,
};

/// In bytes.
const LONGEST_NAME: usize = 15;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![allocate_lock, get_ident, get_native_id, _get_main_thread_ident, _count]);
    module.add_functions(vm, functions![start_new_thread, start_joinable_thread, _make_thread_handle, _shutdown]);
    module.add_functions(vm, functions![daemon_threads_allowed, _is_main_interpreter, stack_size]);
    module.add_functions(vm, functions![exit, interrupt_main, _excepthook, set_name, _get_name]);
    for (alias, name) in [("allocate", "allocate_lock"), ("exit_thread", "exit"), ("start_new", "start_new_thread")] {
        module.add(vm, alias, module.dict(vm).get_str(Str::intern(name)))?;
    }
    vm.interpreter.threads.fork_handlers.borrow_mut().push(handle::after_fork);
    module.add(vm, "_NAME_MAXLEN", LONGEST_NAME)?;
    for class in [Lock::type_object(), ReentrantLock::type_object(), Handle::type_object(), local::Local::type_object()]
    {
        module.add_type(vm, class);
    }
    module.add(vm, "LockType", Lock::type_object())?;
    module.add(vm, "error", exc::RuntimeError.ready())?;
    module.add(vm, "TIMEOUT_MAX", 9_223_372_036.0)?;
    module.add(vm, "_ExceptHookArgs", EXCEPT_HOOK_ARGS.class(vm))
}

/// Checks that an identifier is a running thread's, since the C library takes it for a pointer.
pub fn running(vm: &Vm, ident: u64) -> Result<u64> {
    let is_running = vm.interpreter.threads.all().iter().any(|thread| thread.ident == ident);
    if is_running { Ok(ident) } else { Err(raise_code(vm, libc::ESRCH, &[])) }
}

/// Sets the name that the system shows for the current thread.
#[function(signature = "(name)")]
fn set_name(vm: &Vm, name: &Str) -> Result<()> {
    let encoded = vm.call_method(&name.into(), name!("encode"), &[name!("utf-8").into(), name!("replace").into()])?;
    let mut name = imugi_scalars::Buffer::get(vm, &encoded)?.to_vec();
    name.truncate(LONGEST_NAME);
    name.push(0);
    check_code(vm, attempt!(pthread_setname_np(vm.ident, name.as_ptr().cast())).unwrap_or(libc::EINVAL))
}

/// Returns the name that the system shows for the current thread.
#[function]
fn _get_name(vm: &Vm) -> Result<Value> {
    let mut name = [0; LONGEST_NAME + 1];
    check_code(vm, attempt!(pthread_getname_np(vm.ident, name.as_mut_ptr(), name.len())).unwrap_or(libc::EINVAL))?;
    // SAFETY: the call wrote a C string.
    Ok(unsafe { from_c_string(vm, name.as_ptr()) })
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
fn daemon_threads_allowed(vm: &Vm) -> bool {
    vm.interpreter.permissions.get().daemon_threads
}

#[function]
fn _is_main_interpreter(vm: &Vm) -> bool {
    vm.interpreter.id.get() == 0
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
    let thread = vm.get_attr(args, name!("thread"))?;
    // A thread remembers the stream from when it was made.
    let stderr = crate::sys::optional(vm, name!("stderr"));
    let stderr = stderr.or(vm.get_optional_attr(&thread, name!("_stderr"))?).unwrap_or_default();
    if stderr.is_none() || vm.get_attr(args, name!("exc_type"))?.is(&exc::SystemExit.ready().into()) {
        return Ok(());
    }
    let name = vm.get_optional_attr(&thread, name!("name"))?;
    let name = vm.str(&name.unwrap_or_else(|| get_ident().into()))?;
    write_to(vm, &stderr, &crate::text(vm, &format!("Exception in thread {name}:\n")))?;
    let (exception, file) = (vm.get_attr(args, name!("exc_value"))?, Dict::new(vm));
    file.set_str(name!("file"), stderr.clone());
    vm.call_with_dict(&vm.import_from("traceback", "print_exception")?, &[exception], Some(&file))?;
    vm.call_method(&stderr, name!("flush"), &[]).map(drop)
}
