//! `_signal`. The system's handler only notes a signal; its Python handler runs at the main thread's next poll.

use std::cell::RefCell;
use std::ffi::c_int;
use std::io::Error;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU64, Ordering::SeqCst};

use imugi_core::{
    BuiltinFunction, Interrupt, IntoValue, Module, Raised, Result, Special, Value, Vm, exc, function, functions, name,
};
use imugi_interpreter::FrameObject;

const LIMIT: c_int = 65;

/// Bit `n - 1` is set while signal `n` awaits its handler.
static PENDING: AtomicU64 = AtomicU64::new(0);
static MAIN_THREAD: AtomicPtr<Vm> = AtomicPtr::new(null_mut());
static WAKEUP_FD: AtomicI32 = AtomicI32::new(-1);

/// Each signal's handler: a callable, `SIG_DFL`, `SIG_IGN`, or `None` if something else set it.
struct Handlers(RefCell<[Option<Value>; LIMIT as usize]>);

impl Default for Handlers {
    fn default() -> Handlers {
        Handlers(RefCell::new([const { None }; LIMIT as usize]))
    }
}

macro_rules! constants {
    ($($name:ident)*) => { [$((stringify!($name), libc::$name)),*] };
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![signal, getsignal, raise_signal, strsignal, valid_signals, set_wakeup_fd]);
    module.add_functions(vm, functions![alarm, pause, getitimer, setitimer, siginterrupt, pthread_sigmask, sigpending]);
    let constants = constants! {
        SIGABRT SIGALRM SIGBUS SIGCHLD SIGCONT SIGFPE SIGHUP SIGILL SIGINT SIGIO SIGIOT SIGKILL SIGPIPE SIGPOLL SIGPROF
        SIGPWR SIGQUIT SIGSEGV SIGSTKFLT SIGSTOP SIGSYS SIGTERM SIGTRAP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGUSR1 SIGUSR2
        SIGVTALRM SIGWINCH SIGXCPU SIGXFSZ SIG_BLOCK SIG_UNBLOCK SIG_SETMASK ITIMER_REAL ITIMER_VIRTUAL ITIMER_PROF
    };
    let others = [("SIG_DFL", 0), ("SIG_IGN", 1), ("NSIG", LIMIT), ("SIGCLD", libc::SIGCHLD)];
    let real_time = [("SIGRTMIN", libc::SIGRTMIN()), ("SIGRTMAX", libc::SIGRTMAX())];
    constants.into_iter().chain(others).chain(real_time).try_for_each(|(name, value)| module.add(vm, name, value))?;
    module.add(vm, "ItimerError", crate::new_exception(vm, "signal", "ItimerError", &exc::OSError))?;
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
        MAIN_THREAD.load(SeqCst).as_ref().inspect(|vm| vm.interrupt(Interrupt::SIGNAL));
        let (fd, byte, errno) = (WAKEUP_FD.load(SeqCst), number as u8, *libc::__errno_location());
        if fd >= 0 {
            libc::write(fd, (&raw const byte).cast(), 1);
            *libc::__errno_location() = errno;
        }
    }
}

/// Acts as if a signal had arrived, if Python handles it.
pub fn simulate(vm: &Vm, number: c_int) -> Result<()> {
    if getsignal(vm, number)?.class().has(Special::Call) {
        note_signal(number);
    }
    vm.poll()
}

pub fn run_handlers(vm: &Vm) -> Result<()> {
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
        let action = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..std::mem::zeroed() };
        libc::sigaction(number, &action, null_mut())
    };
    if status == 0 { Ok(()) } else { Err(Error::last_os_error()) }
}

fn check_number(vm: &Vm, number: c_int) -> Result<usize> {
    if (1..LIMIT).contains(&number) { Ok(number as usize) } else { Err(vm.value_error("signal number out of range")) }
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
    if !std::ptr::eq(vm, vm.interpreter.threads.main()) {
        return Err(vm.value_error("signal only works in main thread of the main interpreter"));
    }
    let previous = getsignal(vm, signalnum)?;
    let action = match handler.as_small_int() {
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

/// Returns the set of signals that `fill` puts in an empty mask.
fn signal_set(vm: &Vm, fill: impl FnOnce(&mut libc::sigset_t) -> c_int) -> Result<Value> {
    // SAFETY: zero is the empty mask.
    let mut mask = unsafe { std::mem::zeroed() };
    check_status(vm, fill(&mut mask))?;
    // SAFETY: the mask is initialised.
    let members = (1..LIMIT).filter(|&number| unsafe { libc::sigismember(&mask, number) } == 1);
    let members = members.map(Value::from).collect::<Vec<_>>().into_result(vm)?;
    vm.call(&vm.builtins().get_str(name!("set")).unwrap_or_default(), &[members])
}

/// Returns the set of signal numbers.
#[function]
fn valid_signals(vm: &Vm) -> Result<Value> {
    // SAFETY: the pointer is to a mask.
    signal_set(vm, |mask| unsafe { libc::sigfillset(mask) })
}

/// Returns the blocked signals that have arrived.
#[function]
fn sigpending(vm: &Vm) -> Result<Value> {
    // SAFETY: the pointer is to a mask.
    signal_set(vm, |mask| unsafe { libc::sigpending(mask) })
}

/// Changes which signals are blocked, and returns those that were.
#[function]
fn pthread_sigmask(vm: &Vm, how: i32, mask: &Value) -> Result<Value> {
    // SAFETY: zero is the empty mask.
    let mut signals = unsafe { std::mem::zeroed() };
    for number in vm.iterate(mask)? {
        let number = vm.to_clamped_index(&number?)?;
        if !(1..LIMIT as isize).contains(&number) {
            return Err(vm.value_error(format!("signal number {number} out of range [1; {}]", LIMIT - 1)));
        }
        // SAFETY: the pointer is to a mask.
        unsafe { libc::sigaddset(&mut signals, number as c_int) };
    }
    // SAFETY: both pointers are to masks. On Linux this call affects the calling thread alone.
    signal_set(vm, |previous| unsafe { libc::sigprocmask(how, &signals, previous) })
}

/// Sets the descriptor to which each signal's number is written, and returns the previous one.
#[function(signature = "(fd, /, *, warn_on_full_buffer=True)")]
fn set_wakeup_fd(vm: &Vm, fd: i32, _warn_on_full_buffer: bool) -> Result<i32> {
    if fd != -1 {
        // SAFETY: the call takes no pointers.
        let flags = unsafe { libc::fcntl(fd, libc::F_GETFL) };
        check_status(vm, flags.min(0))?;
        if flags & libc::O_NONBLOCK == 0 {
            return Err(vm.value_error(format!("the fd {fd} must be in non-blocking mode")));
        }
    }
    Ok(WAKEUP_FD.swap(fd, SeqCst))
}

/// Arranges for SIGALRM to arrive, and returns the seconds that were left of the previous alarm.
#[function]
fn alarm(seconds: i32) -> u32 {
    // SAFETY: the call takes no pointers.
    unsafe { libc::alarm(seconds as u32) }
}

/// Waits for a signal.
#[function]
fn pause(vm: &Vm) -> Result<()> {
    // SAFETY: the call takes no pointers.
    unsafe { libc::pause() };
    vm.poll()
}

fn timer(delay: i64, interval: i64) -> libc::itimerval {
    let [it_value, it_interval] = [delay, interval].map(|nanoseconds| {
        let microseconds = nanoseconds.saturating_add(999).div_euclid(1000);
        libc::timeval { tv_sec: microseconds.div_euclid(1_000_000), tv_usec: microseconds.rem_euclid(1_000_000) }
    });
    libc::itimerval { it_value, it_interval }
}

fn read_timer(vm: &Vm, read: impl FnOnce(&mut libc::itimerval) -> c_int) -> Result<(f64, f64)> {
    let mut state = timer(0, 0);
    if read(&mut state) != 0 {
        let args = [Error::last_os_error().raw_os_error().into_result(vm)?, name!("Invalid argument").into()];
        return Err(vm.raise_value(&vm.call(&vm.import_from("_signal", "ItimerError")?, &args)?));
    }
    Ok([state.it_value, state.it_interval].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).into())
}

/// Returns an interval timer's delay and interval.
#[function]
fn getitimer(vm: &Vm, which: i32) -> Result<(f64, f64)> {
    // SAFETY: the pointer is to a timer.
    read_timer(vm, |state| unsafe { libc::getitimer(which, state) })
}

/// Sets an interval timer, and returns its previous delay and interval.
#[function(signature = "(which, seconds, interval=0.0, /)")]
fn setitimer(vm: &Vm, which: i32, seconds: &Value, interval: &Value) -> Result<(f64, f64)> {
    let new = timer(super::time::to_nanoseconds(vm, seconds)?, super::time::to_nanoseconds(vm, interval)?);
    // SAFETY: both pointers are to timers.
    read_timer(vm, |previous| unsafe { libc::setitimer(which, &new, previous) })
}
