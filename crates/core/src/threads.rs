//! The interpreter's lock, and how its threads take turns and wait for one another.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::{Interrupt, Result, Vm, exc};

/// A thread that finds the lock free takes it, so a short system call seldom costs a switch. Once the first in the
/// queue has waited for the switch interval, the lock goes to it next, so a busy thread cannot starve the others.
#[derive(Default)]
struct Turns {
    /// The address of the running thread's state, or 0.
    holder: usize,
    /// The address of each waiting thread's state, and what it sleeps on.
    queue: VecDeque<(usize, Arc<Condvar>)>,
    is_first_overdue: bool,
    /// Whether the first has been woken and has not looked yet.
    is_first_called: bool,
}

pub struct Threads {
    turns: Mutex<Turns>,
    /// `sys.getswitchinterval()`, in nanoseconds.
    pub switch_interval: AtomicU64,
    /// Whether a second thread was ever started. Until then the lock is never released.
    is_shared: Cell<bool>,
    /// Whether the interpreter is shutting down, so that the running thread keeps the lock for good.
    is_closed: Cell<bool>,
    /// The first is the main thread.
    states: RefCell<Vec<&'static Vm>>,
    /// The threads that are waiting, with what for.
    waiters: RefCell<Vec<(usize, *const Vm)>>,
    /// What native modules do in a forked child, where the other threads are gone.
    pub fork_handlers: RefCell<Vec<fn(&Vm)>>,
    /// What each new thread does once it has the lock.
    pub start_handler: Cell<Option<fn(&Vm)>>,
}

impl Threads {
    pub(crate) fn new() -> Threads {
        let (turns, is_shared, is_closed, states, waiters, fork_handlers, start_handler) = Default::default();
        let switch_interval = AtomicU64::new(5_000_000);
        Threads { turns, switch_interval, is_shared, is_closed, states, waiters, fork_handlers, start_handler }
    }

    pub fn all(&self) -> Vec<&'static Vm> {
        self.states.borrow().clone()
    }

    /// The threads, for a report from a signal handler or from outside the lock.
    ///
    /// # Safety
    /// No thread starts or ends while the result is in use.
    pub unsafe fn peek(&self) -> &[&'static Vm] {
        // SAFETY: the caller's promise.
        unsafe { &*self.states.as_ptr() }
    }

    /// Forks the process. In the child, the calling thread is the main one and the only one.
    pub fn fork(&self, vm: &Vm, fork: impl FnOnce() -> std::io::Result<i32>) -> std::io::Result<i32> {
        fork().inspect(|&process| {
            if process == 0 {
                // SAFETY: this is the child.
                unsafe { self.forget_others(vm) }
            }
        })
    }

    /// # Safety
    /// This process has just been forked.
    pub unsafe fn forget_others(&self, vm: &Vm) {
        let turns = Mutex::new(Turns { holder: std::ptr::from_ref(vm) as usize, ..Turns::default() });
        // SAFETY: a mutex is all interior state. A thread that held it is gone, and may have left it half changed.
        unsafe { (&raw const self.turns).cast_mut().write(turns) };
        self.is_shared.set(false);
        self.waiters.borrow_mut().retain(|&(_, waiter)| std::ptr::eq(waiter, vm));
        let (own, others): (_, Vec<_>) = self.states.take().into_iter().partition(|&other| std::ptr::eq(other, vm));
        self.states.replace(own);
        others.into_iter().for_each(Vm::abandon);
        let handlers = self.fork_handlers.borrow().clone();
        handlers.into_iter().for_each(|handler| handler(vm));
    }

    pub fn main(&self) -> &'static Vm {
        self.states.borrow()[0]
    }

    /// Called by the running thread before it starts another.
    pub fn share(&self, vm: &Vm) {
        self.is_shared.set(true);
        self.turns.lock().unwrap().holder = std::ptr::from_ref(vm) as usize;
    }

    /// Stops every other thread where it is.
    pub fn close(&self) {
        self.is_shared.set(false);
        self.is_closed.set(true);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    pub(crate) fn add(&self, vm: &'static Vm) {
        self.states.borrow_mut().push(vm);
    }

    pub(crate) fn remove(&self, vm: &Vm) {
        self.states.borrow_mut().retain(|&other| !std::ptr::eq(other, vm));
    }

    pub(crate) fn acquire(&self, vm: &Vm) {
        let (mut turns, own) = (self.turns.lock().unwrap(), std::ptr::from_ref(vm) as usize);
        if turns.holder == 0 && !turns.is_first_overdue {
            turns.holder = own;
            return;
        }
        let call = Arc::new(Condvar::new());
        turns.queue.push_back((own, call.clone()));
        turns = call.wait_while(turns, |turns| turns.queue[0].0 != own).unwrap();
        let deadline = Instant::now() + Duration::from_nanos(self.switch_interval.load(Relaxed));
        while turns.holder != 0 {
            turns.is_first_called = false;
            turns = match deadline.checked_duration_since(Instant::now()) {
                Some(left) => call.wait_timeout(turns, left).unwrap().0,
                None => {
                    turns.is_first_overdue = true;
                    // SAFETY: a thread clears `holder` before its state is freed, and interrupting it is atomic.
                    unsafe { &*(turns.holder as *const Vm) }.interrupt(Interrupt::SWITCH);
                    call.wait(turns).unwrap()
                }
            };
        }
        turns.queue.pop_front();
        (turns.holder, turns.is_first_overdue, turns.is_first_called) = (own, false, true);
        // The next thread is first now, and starts its own clock.
        turns.queue.front().inspect(|(_, call)| call.notify_one());
    }

    pub(crate) fn release(&self) {
        let mut turns = self.turns.lock().unwrap();
        turns.holder = 0;
        if !turns.queue.is_empty() && !std::mem::replace(&mut turns.is_first_called, true) {
            let call = turns.queue[0].1.clone();
            drop(turns);
            call.notify_one();
        }
    }
}

fn futex(word: &AtomicU32, operation: i32, value: u32, timeout: Option<Duration>) {
    let timeout =
        timeout.map(|left| libc::timespec { tv_sec: left.as_secs() as _, tv_nsec: left.subsec_nanos().into() });
    let timeout = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: the word and the timeout outlive the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, timeout) };
}

impl Vm {
    /// Lets other threads run during `action`, which must touch no object.
    #[inline]
    pub fn unlocked<T>(&self, action: impl FnOnce() -> T) -> T {
        // SAFETY: the action touches no object, and the lock is taken again at once.
        unsafe { self.unlock() };
        let result = action();
        self.relock();
        result
    }

    /// Runs a callback from a C library, which may be inside `unlocked`, with the lock held.
    pub fn locked<T>(&self, action: impl FnOnce() -> T) -> T {
        let (was_unlocked, result) = (self.relock(), action());
        if was_unlocked {
            // SAFETY: the caller was running without the lock.
            unsafe { self.unlock() };
        }
        result
    }

    /// # Safety
    /// The thread touches no object until it has called `relock`.
    #[inline]
    pub unsafe fn unlock(&self) {
        let threads = &self.interpreter.threads;
        if threads.is_shared.get() {
            self.is_unlocked.set(true);
            threads.release();
        }
    }

    /// Takes the lock, unless the thread has it. Returns whether it had to.
    #[inline]
    pub fn relock(&self) -> bool {
        let was_unlocked = self.is_unlocked.replace(false);
        if was_unlocked {
            // Cleared first, since a request that comes once the lock is held again is not repeated.
            self.acknowledge(Interrupt::SWITCH);
            self.interpreter.threads.acquire(self);
        }
        was_unlocked
    }

    pub fn holds_lock(&self) -> bool {
        !self.is_unlocked.get()
    }

    /// Waits until `is_done` or the time is up. It is tested after each signal, and each `notify` of `key`.
    pub fn wait(&self, key: usize, patience: Duration, is_done: impl Fn() -> bool) -> Result<()> {
        let (deadline, waiters) = (Instant::now().checked_add(patience), &self.interpreter.threads.waiters);
        loop {
            self.is_woken.store(0, SeqCst);
            self.poll()?;
            if is_done() {
                return Ok(());
            }
            if deadline.is_none() && self.interpreter.threads.is_closed() {
                return Err(
                    self.error(&exc::PythonFinalizationError, "cannot wait for a thread at interpreter shutdown")
                );
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            waiters.borrow_mut().push((key, self));
            self.unlocked(|| futex(&self.is_woken, libc::FUTEX_WAIT, 0, left));
            waiters.borrow_mut().retain(|&(_, waiter)| !std::ptr::eq(waiter, self));
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(());
            }
        }
    }

    /// Wakes the threads that wait for `key`, which is an object's address.
    #[inline]
    pub fn notify(&self, key: usize) {
        for &(_, waiter) in self.interpreter.threads.waiters.borrow().iter().filter(|(awaited, _)| *awaited == key) {
            // SAFETY: a thread is listed only while it is inside `wait`.
            unsafe { &*waiter }.wake();
        }
    }

    pub(crate) fn wake(&self) {
        self.is_woken.store(1, SeqCst);
        futex(&self.is_woken, libc::FUTEX_WAKE, 1, None);
    }
}
