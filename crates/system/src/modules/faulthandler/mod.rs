//! `faulthandler`: Python's stacks, written after a crash, a signal or a timeout.

mod dump;
mod watchdog;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use dump::Output;
use imugi_core::{Module, Result, Value, Vm, exc, function, functions, name};
use imugi_interpreter::frame::Frame;
use imugi_platform::{Plain, attempt, system, to_int};
use watchdog::{cancel_dump_traceback_later, dump_traceback_later};

const FATAL_SIGNALS: [(i32, &str); 5] = [
    (libc::SIGBUS, "Bus error"),
    (libc::SIGILL, "Illegal instruction"),
    (libc::SIGFPE, "Floating-point exception"),
    (libc::SIGABRT, "Aborted"),
    (libc::SIGSEGV, "Segmentation fault"),
];

/// What to do when a signal arrives. It is never freed, since a handler may be reading it.
#[derive(Clone, Copy)]
struct Reaction {
    vm: &'static Vm,
    fd: i32,
    all_threads: bool,
    shows_native_stack: bool,
    /// Whether the previous handler runs afterwards.
    chains: bool,
    previous: libc::sigaction,
}

static REACTIONS: [AtomicPtr<Reaction>; 65] = [const { AtomicPtr::new(null_mut()) }; 65];

/// Keeps open the file that each signal's report goes to.
#[derive(Default)]
struct Files(RefCell<BTreeMap<i32, Value>>);

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![enable, disable, is_enabled, register, unregister, dump_traceback]);
    module.add_functions(vm, functions![dump_c_stack, dump_traceback_later, cancel_dump_traceback_later]);
    module
        .add_functions(vm, functions![_sigsegv, _sigabrt, _sigfpe, _read_null, _stack_overflow, _fatal_error_c_thread]);
    vm.interpreter.threads.fork_handlers.borrow_mut().push(watchdog::after_fork);
    Ok(())
}

/// Obeys `-X faulthandler`, `-X dev` and `PYTHONFAULTHANDLER`.
pub fn enable_if_asked(vm: &Vm) -> Result<()> {
    let config = crate::Config::of(vm);
    let by_option = config.dev_mode || config.x_options.iter().any(|option| option == "faulthandler");
    let by_variable = || std::env::var_os("PYTHONFAULTHANDLER").is_some_and(|value| !value.is_empty());
    if by_option || !config.ignore_environment && by_variable() {
        vm.call_method(&vm.import("faulthandler")?, name!("enable"), &[])?;
    }
    Ok(())
}

/// The descriptor of a file, by default standard error, and the object that keeps it open.
fn destination(vm: &Vm, file: Option<&Value>) -> Result<(i32, Value)> {
    let file = file.cloned().map_or_else(|| crate::sys::required(vm, name!("stderr")), Ok)?;
    if file.is_none() {
        return Err(vm.runtime_error("sys.stderr is None"));
    } else if file.is_int() {
        let fd = Some(to_int(vm, &file)?).filter(|&fd| fd >= 0);
        return Ok((fd.ok_or_else(|| vm.value_error("file is not a valid file descriptor"))?, file));
    }
    let fd = vm.call_method(&file, name!("fileno"), &[])?.as_i64().and_then(|fd| i32::try_from(fd).ok());
    let fd =
        fd.filter(|&fd| fd >= 0).ok_or_else(|| vm.runtime_error("file.fileno() is not a valid file descriptor"))?;
    vm.suppress(&exc::Exception, vm.call_method(&file, name!("flush"), &[]))?;
    Ok((fd, file))
}

fn reaction(signal: i32) -> Option<Reaction> {
    // SAFETY: reactions are never freed.
    unsafe { REACTIONS.get(signal as usize)?.load(SeqCst).as_ref() }.copied()
}

fn fatal_name(signal: i32) -> Option<&'static str> {
    FATAL_SIGNALS.into_iter().find(|fatal| fatal.0 == signal).map(|fatal| fatal.1)
}

extern "C" fn react(signal: i32) {
    let Some(Reaction { vm, fd, all_threads, shows_native_stack, chains, previous }) = reaction(signal) else { return };
    let (mut output, mut own, errno) = (Output(fd), libc::sigaction::zeroed(), std::io::Error::last_os_error());
    if let Some(name) = fatal_name(signal) {
        // A second fault, in the report itself, simply ends the process.
        _ = attempt!(sigaction(signal, &raw const own, null_mut()));
        _ = write!(output, "Fatal Python error: {name}\n\n");
        _ = output.stacks(vm, all_threads);
        if shows_native_stack {
            _ = output.write_str("\n").and_then(|()| output.native_stack());
        }
        // Only a lone thread is sure to hold the lock.
        // SAFETY: only the length is read.
        if unsafe { vm.interpreter.threads.peek() }.len() == 1 {
            _ = output.extension_modules(vm);
        }
        _ = attempt!(raise(signal));
    }
    _ = output.stacks(vm, all_threads);
    if chains {
        _ = attempt!(sigaction(signal, &raw const previous, &raw mut own));
        _ = attempt!(raise(signal));
        _ = attempt!(sigaction(signal, &raw const own, null_mut()));
    }
    // SAFETY: this is the thread's own `errno`.
    unsafe { *libc::__errno_location() = errno.raw_os_error().unwrap_or(0) };
}

/// Gives this thread a stack for handlers, since its own may be what overflowed.
fn reserve_stack(vm: &Vm) -> Result<()> {
    const SIZE: usize = 256 << 10;
    let mut stack = libc::stack_t { ss_sp: null_mut(), ss_flags: 0, ss_size: 0 };
    system!(vm, sigaltstack(std::ptr::null(), &raw mut stack))?;
    if stack.ss_size < SIZE {
        stack = libc::stack_t {
            ss_sp: Box::leak(Box::<[u8]>::new_uninit_slice(SIZE)).as_mut_ptr().cast(),
            ss_flags: 0,
            ss_size: SIZE,
        };
        system!(vm, sigaltstack(&raw const stack, null_mut()))?;
    }
    Ok(())
}

fn install(
    vm: &Vm,
    signal: i32,
    (fd, file): (i32, Value),
    [all_threads, shows_native_stack, chains]: [bool; 3],
) -> Result<()> {
    reserve_stack(vm)?;
    let sa_flags = libc::SA_ONSTACK | libc::SA_RESTART | if chains { libc::SA_NODEFER } else { 0 };
    let action = libc::sigaction { sa_sigaction: react as *const () as usize, sa_flags, ..Plain::zeroed() };
    let mut previous = libc::sigaction::zeroed();
    system!(vm, sigaction(signal, &raw const action, &raw mut previous))?;
    let previous = reaction(signal).map_or(previous, |earlier| earlier.previous);
    let reaction =
        Reaction { vm: vm.interpreter.threads.main(), fd, all_threads, shows_native_stack, chains, previous };
    REACTIONS[signal as usize].store(Box::into_raw(Box::new(reaction)), SeqCst);
    vm.state::<Files>().0.borrow_mut().insert(signal, file);
    Ok(())
}

/// Returns whether there was anything to undo.
fn uninstall(vm: &Vm, signal: i32) -> bool {
    let Some(Reaction { previous, .. }) = reaction(signal) else { return false };
    _ = attempt!(sigaction(signal, &raw const previous, null_mut()));
    REACTIONS[signal as usize].store(null_mut(), SeqCst);
    vm.state::<Files>().0.borrow_mut().remove(&signal);
    true
}

/// Dumps the stacks if the process crashes.
#[function(signature = "(file=None, all_threads=True, c_stack=True)")]
fn enable(vm: &Vm, file: Option<&Value>, all_threads: bool, c_stack: bool) -> Result<()> {
    let file = destination(vm, file)?;
    FATAL_SIGNALS
        .into_iter()
        .try_for_each(|(signal, _)| install(vm, signal, file.clone(), [all_threads, c_stack, true]))
}

/// Undoes enable, and returns whether it was in effect.
#[function]
fn disable(vm: &Vm) -> bool {
    FATAL_SIGNALS.map(|(signal, _)| uninstall(vm, signal))[0]
}

/// Whether enable is in effect.
#[function]
fn is_enabled() -> bool {
    reaction(libc::SIGSEGV).is_some()
}

fn check_signal(vm: &Vm, signal: i32) -> Result<()> {
    match signal {
        _ if fatal_name(signal).is_some() => {
            Err(vm.runtime_error(format!("signal {signal} cannot be registered, use enable() instead")))
        }
        1..=64 => Ok(()),
        _ => Err(vm.value_error("signal number out of range")),
    }
}

/// Dumps the stacks whenever a signal arrives.
#[function(signature = "(signum, file=None, all_threads=True, chain=False)")]
fn register(vm: &Vm, signum: i32, file: Option<&Value>, all_threads: bool, chain: bool) -> Result<()> {
    check_signal(vm, signum)?;
    install(vm, signum, destination(vm, file)?, [all_threads, false, chain])
}

/// Undoes register, and returns whether it was in effect.
#[function]
fn unregister(vm: &Vm, signum: i32) -> Result<bool> {
    check_signal(vm, signum).map(|()| uninstall(vm, signum))
}

/// Dumps the stack of this thread or of all of them.
#[function(signature = "(file=None, all_threads=True)")]
fn dump_traceback(vm: &Vm, file: Option<&Value>, all_threads: bool) -> Result<()> {
    let (fd, _file) = destination(vm, file)?;
    Frame::interpret_where(vm, |_| true);
    _ = Output(fd).stacks(vm, all_threads);
    vm.poll()
}

/// Dumps this thread's native stack.
#[function(signature = "(file=None)")]
fn dump_c_stack(vm: &Vm, file: Option<&Value>) -> Result<()> {
    _ = Output(destination(vm, file)?.0).native_stack();
    vm.poll()
}

/// Raises a fatal signal, and leaves no core dump.
fn crash(signal: i32) {
    let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    _ = attempt!(setrlimit(libc::RLIMIT_CORE, &raw const none));
    if reaction(signal).is_none() {
        // Rust's own handler would ignore a signal that no instruction caused.
        let default = libc::sigaction::zeroed();
        _ = attempt!(sigaction(signal, &raw const default, null_mut()));
    }
    _ = attempt!(raise(signal));
}

/// Crashes with SIGSEGV.
#[function(signature = "(release_gil=False, /)")]
fn _sigsegv(vm: &Vm, release_gil: bool) {
    if release_gil { vm.unlocked(|| crash(libc::SIGSEGV)) } else { crash(libc::SIGSEGV) }
}

/// Crashes with SIGABRT.
#[function]
fn _sigabrt() {
    crash(libc::SIGABRT);
}

/// Crashes with SIGFPE.
#[function]
fn _sigfpe() {
    crash(libc::SIGFPE);
}

/// Crashes by reading from address zero.
#[function]
fn _read_null() -> usize {
    // SAFETY: it is not sound, which is its purpose: the first page is never mapped.
    unsafe { libc::strlen(std::hint::black_box(std::ptr::null())) }
}

/// Crashes by overflowing the native stack.
#[function]
fn _stack_overflow() -> u8 {
    let frame = std::hint::black_box([0_u8; 4096]);
    if frame[0] == 0 { _stack_overflow() ^ std::hint::black_box(&frame)[1] } else { 0 }
}

/// Crashes with a fatal error in a thread that Python does not know.
#[function]
fn _fatal_error_c_thread(vm: &Vm) {
    let vm = std::ptr::from_ref(vm) as usize;
    let report = move || {
        let mut output = Output(libc::STDERR_FILENO);
        _ = output.write_str("Fatal Python error: faulthandler_fatal_error_thread: in new thread\n");
        _ = output.write_str("Python runtime state: initialized\n\n");
        // SAFETY: the state's thread is waiting for this one.
        _ = output.stacks(unsafe { &*(vm as *const Vm) }, true).and_then(|()| output.write_str("\n"));
        _ = output.native_stack();
        REACTIONS[libc::SIGABRT as usize].store(null_mut(), SeqCst);
        crash(libc::SIGABRT);
    };
    _ = std::thread::spawn(report).join();
}
