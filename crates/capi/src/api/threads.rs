//! Thread states, the interpreter's lock, and C's own locks. A `PyThreadState` is a `Vm`.

use std::cell::{Cell, OnceCell};
use std::ptr::null;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use imugi_core::{Interpreter, ThreadSeed};

use super::{call_module, quietly};
use crate::prelude::*;

const STACK_MARGIN: usize = 64 << 10;

/// How a thread that C started joins the main interpreter.
static SEED: Mutex<Option<ThreadSeed>> = Mutex::new(None);
static MAIN: AtomicUsize = AtomicUsize::new(0);

// How deeply `PyGILState_Ensure` nests on a thread whose state it made.
thread_local!(static VISITS: Cell<usize> = const { Cell::new(0) });

/// C may call back from any thread from now on, so the lock is always released when asked.
pub fn admit_foreign_threads(vm: &Vm) {
    *SEED.lock().unwrap() = Some(vm.seed_thread());
    MAIN.store(std::ptr::from_ref(vm.interpreter) as usize, SeqCst);
    vm.interpreter.threads.fork_handlers.borrow_mut().push(|vm| _ = vm.seed_thread());
}

pub fn main_thread() -> &'static Vm {
    // SAFETY: it was set before any C could call, and the main interpreter is never freed.
    unsafe { &*(MAIN.load(SeqCst) as *const Interpreter) }.threads.main()
}

/// The bytes of this thread's stack that are left.
fn stack_room() -> usize {
    let (mut attributes, mut lowest, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are filled in before they are read, and destroyed after.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return STACK_MARGIN;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    (&raw const size as usize).saturating_sub(lowest as usize + STACK_MARGIN)
}

/// A state for this thread, holding the lock.
fn join() -> &'static Vm {
    let seed = SEED.lock().unwrap().expect("an extension has been loaded");
    let vm = seed.enter(stack_room());
    imugi_interpreter::prepare_thread(vm);
    vm
}

#[api]
fn PyEval_SaveThread(vm: &Vm) -> *const Vm {
    crate::types::lifetime::note_call();
    // SAFETY: C touches no object until it has taken the lock again.
    unsafe { vm.unlock() };
    vm
}

#[api]
fn PyEval_ReleaseThread(state: &Vm) {
    PyEval_SaveThread(state);
}

#[api(also = "PyEval_AcquireThread")]
fn PyEval_RestoreThread(state: &Vm) {
    // C reads `errno` afterwards.
    // SAFETY: the location is this thread's.
    let (location, errno) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    state.relock();
    // SAFETY: as above.
    unsafe { *location = errno };
}

/// Returns whether the lock had to be taken.
#[api]
fn PyGILState_Ensure() -> bool {
    let known = Vm::try_current();
    if known.is_none() || VISITS.get() > 0 {
        VISITS.set(VISITS.get() + 1);
    }
    known.map_or_else(|| join().holds_lock(), Vm::relock)
}

#[api]
fn PyGILState_Release(vm: &Vm, was_unlocked: c_int) {
    match VISITS.replace(VISITS.get().saturating_sub(1)) {
        1 => PyThreadState_DeleteCurrent(vm),
        _ if was_unlocked != 0 => PyEval_ReleaseThread(vm),
        _ => {}
    }
}

#[api]
fn PyGILState_Check() -> bool {
    !PyThreadState_GetUnchecked().is_null()
}

#[api]
fn PyGILState_GetThisThreadState() -> *const Vm {
    Vm::try_current().map_or(null(), std::ptr::from_ref)
}

#[api(also = "_PyThreadState_UncheckedGet")]
fn PyThreadState_GetUnchecked() -> *const Vm {
    Vm::try_current().filter(|vm| vm.holds_lock()).map_or(null(), std::ptr::from_ref)
}

#[api]
fn PyThreadState_Get(vm: &Vm) -> *const Vm {
    vm
}

/// A thread has one state, so it is the calling thread's.
#[api]
fn PyThreadState_New(_interpreter: usize) -> *const Vm {
    Vm::try_current().map_or_else(|| PyEval_SaveThread(join()), std::ptr::from_ref)
}

#[api]
fn PyThreadState_Swap(state: Option<&Vm>) -> *const Vm {
    let previous = PyThreadState_GetUnchecked();
    match state {
        Some(state) => PyEval_RestoreThread(state),
        None if previous.is_null() => {}
        None => PyEval_ReleaseThread(Vm::current()),
    }
    previous
}

#[api]
fn PyThreadState_Clear(state: &Vm) {
    if std::ptr::eq(state, Vm::current()) && imugi_interpreter::frame::Frame::top(state).is_none() {
        state.clear_thread_states();
    }
}

#[api]
fn PyThreadState_DeleteCurrent(vm: &Vm) {
    vm.clear_thread_states();
    imugi_interpreter::finish_thread(vm);
    // SAFETY: C has no further use for the state.
    unsafe { vm.leave() };
}

/// Another thread's state stays, since that thread's memory points to it.
#[api]
fn PyThreadState_Delete(state: &Vm) {
    if PyGILState_GetThisThreadState() == state && state.relock() {
        PyThreadState_DeleteCurrent(state);
    }
}

/// Where extensions keep what belongs to a thread or to an interpreter.
#[derive(Default)]
struct Storage(OnceCell<Obj<Dict>>);

impl Storage {
    fn dict(&self, vm: &Vm) -> Ref {
        Ref::to(&**self.0.get_or_init(|| Dict::new(vm)))
    }
}

#[api]
fn PyThreadState_GetDict(vm: &Vm) -> Ref {
    vm.thread_state::<Storage>().dict(vm)
}

#[api]
fn PyThreadState_GetID(state: &Vm) -> u64 {
    state.ident
}

#[api]
fn PyThreadState_GetInterpreter(state: &Vm) -> *const Interpreter {
    state.interpreter
}

#[api(also = "PyInterpreterState_Main PyInterpreterState_Head")]
fn PyInterpreterState_Get() -> *const Interpreter {
    MAIN.load(SeqCst) as *const Interpreter
}

#[api]
fn PyInterpreterState_GetID(interpreter: &Interpreter) -> u64 {
    interpreter.id.get()
}

#[api]
fn PyInterpreterState_GetDict(vm: &Vm, _interpreter: usize) -> Ref {
    vm.state::<Storage>().dict(vm)
}

/// Kept for old callers: there is always a lock.
#[api(also = "PyThread_init_thread")]
fn PyEval_InitThreads() {}

#[api]
fn PyEval_ThreadsInitialized() -> bool {
    true
}

#[api]
fn PyEval_AcquireLock(vm: &Vm) {
    PyEval_RestoreThread(vm);
}

#[api]
fn PyEval_ReleaseLock(vm: &Vm) {
    PyEval_ReleaseThread(vm);
}

#[api]
fn PyThread_get_thread_ident() -> u64 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() }
}

#[api]
fn PyThread_get_thread_native_id() -> u64 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::gettid() as u64 }
}

/// No Rust frame lies beneath the function, so that it may end with `PyThread_exit_thread`.
#[api]
fn PyThread_start_new_thread(function: extern "C" fn(*mut c_void) -> *mut c_void, argument: *mut c_void) -> u64 {
    let mut thread = 0;
    // SAFETY: C answers for the function, whose result nothing reads.
    unsafe {
        if libc::pthread_create(&mut thread, null(), function, argument) != 0 {
            return u64::MAX;
        }
        libc::pthread_detach(thread);
    }
    thread
}

// SAFETY: it takes no argument and does not return. It leaves no frame, because `pthread_exit` unwinds the stack.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn PyThread_exit_thread() -> ! {
    std::arch::naked_asm!("xor edi, edi", "jmp {}@PLT", sym libc::pthread_exit)
}

#[api]
fn PyThread_get_stacksize(vm: &Vm) -> usize {
    // Reading the size also resets it.
    let size = quietly(vm, || call_module(vm, "_thread", "stack_size", &[])).and_then(|size| size.as_small_int());
    let size = size.unwrap_or(0) as usize;
    PyThread_set_stacksize(vm, size);
    size
}

#[api]
fn PyThread_set_stacksize(vm: &Vm, size: usize) -> c_int {
    quietly(vm, || call_module(vm, "_thread", "stack_size", &[size.into()])).map_or(-1, |_| 0)
}

/// A lock that any thread may release.
#[derive(Default)]
pub struct Lock {
    is_held: Mutex<bool>,
    released: Condvar,
}

#[api]
fn PyThread_allocate_lock() -> *mut Lock {
    Box::into_raw(Box::default())
}

#[api]
fn PyThread_free_lock(_lock: Option<Box<Lock>>) {}

/// A negative time is no limit.
#[api]
fn PyThread_acquire_lock_timed(lock: &Lock, microseconds: i64, _is_interruptible: c_int) -> bool {
    let patience = u64::try_from(microseconds).map_or(Duration::MAX, Duration::from_micros);
    let (mut is_held, _) =
        lock.released.wait_timeout_while(lock.is_held.lock().unwrap(), patience, |is_held| *is_held).unwrap();
    !std::mem::replace(&mut *is_held, true)
}

#[api]
fn PyThread_acquire_lock(lock: &Lock, waits: c_int) -> bool {
    PyThread_acquire_lock_timed(lock, if waits != 0 { -1 } else { 0 }, 0)
}

#[api]
fn PyThread_release_lock(lock: &Lock) {
    // It is notified while the mutex is held, since the next holder may free it.
    let mut is_held = lock.is_held.lock().unwrap();
    *is_held = false;
    lock.released.notify_one();
}

/// Every `PyMutex` waits here. C takes and releases one by itself unless `HAS_WAITERS` is set.
static PARKING: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
const LOCKED: u8 = 1;
const HAS_WAITERS: u8 = 2;

#[api]
fn PyMutex_Lock(mutex: &AtomicU8) {
    let wait = || {
        drop(
            PARKING
                .1
                .wait_while(PARKING.0.lock().unwrap(), |()| mutex.fetch_or(LOCKED | HAS_WAITERS, SeqCst) & LOCKED != 0),
        )
    };
    match Vm::try_current().filter(|vm| vm.holds_lock()) {
        _ if mutex.fetch_or(LOCKED, SeqCst) & LOCKED == 0 => {}
        Some(vm) => vm.unlocked(wait),
        None => wait(),
    }
}

#[api]
fn PyMutex_Unlock(mutex: &AtomicU8) {
    if mutex.swap(0, SeqCst) & HAS_WAITERS != 0 {
        let _parking = PARKING.0.lock().unwrap();
        PARKING.1.notify_all();
    }
}

#[api]
fn PyMutex_IsLocked(mutex: &AtomicU8) -> bool {
    mutex.load(SeqCst) & LOCKED != 0
}

/// The lock makes these needless.
#[api(also = "PyCriticalSection_End PyCriticalSection2_Begin PyCriticalSection2_End")]
fn PyCriticalSection_Begin() {}
