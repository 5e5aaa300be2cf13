//! `_signal`. The system's handler only notes a signal; its Python handler runs at the main thread's next poll.

mod masks;
mod timers;

use std::cell::RefCell;
use std::ffi::c_int;
use std::io::Error;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU64, Ordering::SeqCst};

use imugi_core::{BuiltinFunction, Interrupt, IntoValue, Module, Raised, Result, Special, Value, Vm};
use imugi_core::{exc, function, functions};
use imugi_interpreter::FrameObject;
use imugi_platform::{Constants, add_constants, attempt, audit, check_code, constants, raise_code, system};

const LIMIT: c_int = 65;

/// Bit `n - 1` is set while signal `n` awaits its handler.
static PENDING: AtomicU64 = AtomicU64::new(0);
static MAIN_THREAD: AtomicPtr<Vm> = AtomicPtr::new(null_mut());
static WAKEUP_FD: AtomicI32 = AtomicI32::new(-1);
static WARNS_IF_FULL: AtomicBool = AtomicBool::new(true);
/// Why a write to `WAKEUP_FD` failed, until that is reported.
static WAKEUP_ERROR: AtomicI32 = AtomicI32::new(0);

/// Each signal's handler: a callable, `SIG_DFL`, `SIG_IGN`, or `None` if something else set it.
struct Handlers(RefCell<[Option<Value>; LIMIT as usize]>);

impl Default for Handlers {
    fn default() -> Handlers {
        Handlers(RefCell::new([const { None }; LIMIT as usize]))
    }
}

const CONSTANTS: Constants = constants!(
    SIGABRT SIGALRM SIGBUS SIGCHLD SIGCONT SIGFPE SIGHUP SIGILL SIGINT SIGIO SIGIOT SIGKILL SIGPIPE SIGPOLL SIGPROF
    SIGPWR SIGQUIT SIGSEGV SIGSTKFLT SIGSTOP SIGSYS SIGTERM SIGTRAP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGUSR1 SIGUSR2
    SIGVTALRM SIGWINCH SIGXCPU SIGXFSZ SIG_BLOCK SIG_UNBLOCK SIG_SETMASK ITIMER_REAL ITIMER_VIRTUAL ITIMER_PROF SIG_DFL
    SIG_IGN SIGCLD = 17 NSIG = 65
);

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![signal, getsignal, strsignal, set_wakeup_fd, siginterrupt, pause]);
    module.add_functions(vm, functions![raise_signal, pthread_kill, pidfd_send_signal]);
    masks::initialize(vm, module)?;
    timers::initialize(vm, module)?;
    add_constants(vm, module, CONSTANTS)?;
    module.add(vm, "SIGRTMIN", libc::SIGRTMIN())?;
    module.add(vm, "SIGRTMAX", libc::SIGRTMAX())?;
    module.add(vm, "default_int_handler", vm.state::<InterruptHandler>().0.clone())
}

struct InterruptHandler(Value);

impl Default for InterruptHandler {
    fn default() -> InterruptHandler {
        InterruptHandler(BuiltinFunction::unbound(Vm::current(), default_int_handler::NATIVE).into())
    }
}

/// Makes Ctrl-C raise `KeyboardInterrupt`, and broken pipes and oversized files raise `OSError`.
pub fn install_defaults(vm: &'static Vm) -> Result<()> {
    MAIN_THREAD.store(std::ptr::from_ref(vm).cast_mut(), SeqCst);
    vm.interpreter.threads.fork_handlers.borrow_mut().push(|vm| {
        MAIN_THREAD.store(std::ptr::from_ref(vm).cast_mut(), SeqCst);
        PENDING.store(0, SeqCst);
    });
    for ignored in [libc::SIGPIPE, libc::SIGXFSZ] {
        set_action(ignored, libc::SIG_IGN, 0).map_err(|error| vm.os_error(&error, &[]))?;
    }
    if action(libc::SIGINT) == Some(libc::SIG_DFL) {
        signal(vm, libc::SIGINT, &vm.state::<InterruptHandler>().0)?;
    }
    Ok(())
}

/// Ends the process as an unhandled SIGINT would, which tells a shell to stop too.
pub fn die_of_interrupt() {
    if set_action(libc::SIGINT, libc::SIG_DFL, 0).is_ok() {
        // SAFETY: the call takes no pointers.
        unsafe { libc::raise(libc::SIGINT) };
    }
}

extern "C" fn note_signal(number: c_int) {
    PENDING.fetch_or(1 << (number - 1), SeqCst);
    // SAFETY: the main thread's state is never freed, `interrupt` touches only atomics, `write` is safe in a signal
    // handler, and `errno` is this thread's.
    unsafe {
        let (fd, byte, errno) = (WAKEUP_FD.load(SeqCst), number as u8, libc::__errno_location());
        let (saved, main) = (*errno, MAIN_THREAD.load(SeqCst).as_ref());
        // The thread is interrupted before it is woken, or it could go back to sleep with the signal unhandled.
        main.inspect(|vm| vm.interrupt(Interrupt::SIGNAL));
        let has_failed = fd >= 0 && libc::write(fd, (&raw const byte).cast(), 1) < 0;
        if has_failed && (*errno != libc::EAGAIN || WARNS_IF_FULL.load(SeqCst)) {
            WAKEUP_ERROR.store(*errno, SeqCst);
            main.inspect(|vm| vm.interrupt(Interrupt::SIGNAL));
        }
        *errno = saved;
    }
}

/// Acts as if a signal had arrived, if Python handles it.
pub fn simulate(vm: &Vm, number: c_int) -> Result<()> {
    if getsignal(vm, number)?.class().has(Special::Call) {
        note_signal(number);
    }
    vm.poll()
}

/// Whether SIGINT was waiting for its handler, which now will not run.
pub fn take_interrupt() -> bool {
    let bit = 1 << (libc::SIGINT - 1);
    PENDING.fetch_and(!bit, SeqCst) & bit != 0
}

pub fn run_handlers(vm: &Vm) -> Result<()> {
    if let code @ 1.. = WAKEUP_ERROR.swap(0, SeqCst) {
        raise_code(vm, code, &[]);
        vm.report_unraisable("Exception ignored while trying to write to the signal wakeup fd", None);
    }
    while let pending @ 1.. = PENDING.load(SeqCst) {
        let number = pending.trailing_zeros() as c_int + 1;
        PENDING.fetch_and(!(1 << (number - 1)), SeqCst);
        let handler = getsignal(vm, number)?;
        if handler.class().has(Special::Call)
            && vm.call(&handler, &[number.into(), FrameObject::current(vm).into_result(vm)?]).is_err()
        {
            vm.interpreter.threads.main().interrupt(Interrupt::SIGNAL);
            return Err(Raised);
        }
    }
    Ok(())
}

fn action(number: c_int) -> Option<libc::sighandler_t> {
    // SAFETY: zero is a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        (libc::sigaction(number, std::ptr::null(), &mut current) == 0).then_some(current.sa_sigaction)
    }
}

fn set_action(number: c_int, handler: libc::sighandler_t, flags: c_int) -> std::io::Result<()> {
    // SAFETY: zero is a valid `sigaction`, and the handler is a constant, `note_signal`, or the present one.
    let status = unsafe {
        let action =
            libc::sigaction { sa_sigaction: handler, sa_flags: flags | libc::SA_ONSTACK, ..std::mem::zeroed() };
        libc::sigaction(number, &action, null_mut())
    };
    if status == 0 { Ok(()) } else { Err(Error::last_os_error()) }
}

fn check_number(vm: &Vm, number: c_int) -> Result<usize> {
    if (1..LIMIT).contains(&number) { Ok(number as usize) } else { Err(vm.value_error("signal number out of range")) }
}

fn check_main_thread(vm: &Vm, caller: &str) -> Result<()> {
    let is_main = std::ptr::eq(vm, MAIN_THREAD.load(SeqCst));
    if is_main {
        Ok(())
    } else {
        Err(vm.value_error(format!("{caller} only works in main thread of the main interpreter")))
    }
}

fn check_status(vm: &Vm, status: c_int) -> Result<()> {
    if status == 0 { vm.poll() } else { Err(vm.os_error(&Error::last_os_error(), &[])) }
}

/// Raises KeyboardInterrupt.
#[function]
fn default_int_handler(vm: &Vm, _signalnum: i32, _frame: &Value) -> Result<()> {
    Err(vm.raise_class(&exc::KeyboardInterrupt))
}

/// Sets a signal's handler, and returns the previous one.
#[function]
fn signal(vm: &Vm, signalnum: i32, handler: &Value) -> Result<Value> {
    check_main_thread(vm, "signal")?;
    let previous = getsignal(vm, signalnum)?;
    let action = match handler.as_i64().filter(|_| handler.is_exactly::<imugi_core::Int>()) {
        Some(constant @ (0 | 1)) => constant as libc::sighandler_t,
        _ if handler.class().has(Special::Call) => note_signal as *const () as libc::sighandler_t,
        _ => return Err(vm.type_error("signal handler must be signal.SIG_IGN, signal.SIG_DFL, or a callable object")),
    };
    vm.poll()?;
    set_action(signalnum, action, 0).map_err(|error| vm.os_error(&error, &[]))?;
    vm.state::<Handlers>().0.borrow_mut()[signalnum as usize] = Some(handler.clone());
    Ok(previous)
}

/// Returns a signal's handler.
#[function]
fn getsignal(vm: &Vm, signalnum: i32) -> Result<Value> {
    let known = vm.state::<Handlers>().0.borrow()[check_number(vm, signalnum)?].clone();
    Ok(known
        .or_else(|| action(signalnum).filter(|&action| action <= libc::SIG_IGN).map(Value::from))
        .unwrap_or_default())
}

/// Sets whether a signal interrupts system calls.
#[function]
fn siginterrupt(vm: &Vm, signalnum: i32, flag: i32) -> Result<()> {
    check_number(vm, signalnum)?;
    set_action(signalnum, action(signalnum).unwrap_or_default(), if flag == 0 { libc::SA_RESTART } else { 0 })
        .map_err(|error| vm.os_error(&error, &[]))
}

/// Sends a signal to this process.
#[function]
fn raise_signal(vm: &Vm, signalnum: i32) -> Result<()> {
    // SAFETY: the call takes no pointers.
    check_status(vm, unsafe { libc::raise(signalnum) })
}

/// Returns the system's description of a signal.
#[function]
fn strsignal(vm: &Vm, signalnum: i32) -> Result<Option<String>> {
    check_number(vm, signalnum)?;
    // SAFETY: the result is a C string, which is copied at once.
    let text = unsafe { std::ffi::CStr::from_ptr(libc::strsignal(signalnum)) }.to_string_lossy().into_owned();
    Ok(Some(text).filter(|text| !text.contains("Unknown signal")))
}

/// Sends a signal to a thread.
#[function]
fn pthread_kill(vm: &Vm, thread_id: u64, signalnum: i32) -> Result<()> {
    audit!(vm, "signal.pthread_kill", thread_id, signalnum)?;
    let thread = super::thread::running(vm, thread_id)?;
    check_code(vm, attempt!(pthread_kill(thread, signalnum)).unwrap_or(libc::EINVAL))?;
    vm.poll()
}

/// Sends a signal to the process that a descriptor refers to.
#[function(signature = "(pidfd, signalnum, siginfo=None, flags=0, /)")]
fn pidfd_send_signal(vm: &Vm, pidfd: i32, signalnum: i32, siginfo: Option<&Value>, flags: i32) -> Result<()> {
    if siginfo.is_some() {
        return Err(vm.type_error("siginfo must be None"));
    }
    system!(vm, syscall(libc::SYS_pidfd_send_signal, pidfd, signalnum, 0_usize, flags))?;
    vm.poll()
}

/// Sets the descriptor to which each signal's number is written, and returns the previous one.
#[function(signature = "(fd, /, *, warn_on_full_buffer=True)")]
fn set_wakeup_fd(vm: &Vm, fd: i32, warn_on_full_buffer: bool) -> Result<i32> {
    check_main_thread(vm, "set_wakeup_fd")?;
    if fd != -1 {
        // SAFETY: the call takes no pointers.
        let flags = unsafe { libc::fcntl(fd, libc::F_GETFL) };
        check_status(vm, flags.min(0))?;
        if flags & libc::O_NONBLOCK == 0 {
            return Err(vm.value_error(format!("the fd {fd} must be in non-blocking mode")));
        }
    }
    WARNS_IF_FULL.store(warn_on_full_buffer, SeqCst);
    Ok(WAKEUP_FD.swap(fd, SeqCst))
}

/// Waits for a signal.
#[function]
fn pause(vm: &Vm) -> Result<()> {
    _ = vm.unlocked(|| attempt!(pause()));
    vm.poll()
}
