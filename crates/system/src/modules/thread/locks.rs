//! Locks. The interpreter's own lock protects their state, so taking a free one costs no system call.

use std::cell::Cell;
use std::time::Duration;

use imugi_core::{Args, Header, Obj, Object, Result, Type, Value, Vm, class, methods};
use imugi_platform::to_nanoseconds;

/// How many nanoseconds `acquire` may wait.
fn patience(vm: &Vm, blocking: bool, timeout: Option<&Value>) -> Result<i64> {
    match timeout.map(|timeout| to_nanoseconds(vm, timeout)).transpose()? {
        None | Some(-1_000_000_000) => Ok(if blocking { i64::MAX } else { 0 }),
        Some(_) if !blocking => Err(vm.value_error("can't specify a timeout for a non-blocking call")),
        Some(..0) => Err(vm.value_error("timeout value must be a non-negative number")),
        Some(nanoseconds) => Ok(nanoseconds),
    }
}

fn state_name(is_locked: bool) -> &'static str {
    if is_locked { "locked" } else { "unlocked" }
}

/// A lock that any thread may release.
#[class(name = "_thread.lock", methods = [LOCK], weakrefs)]
pub struct Lock {
    is_locked: Cell<bool>,
}

impl Lock {
    pub fn new(vm: &Vm) -> Obj<Lock> {
        vm.alloc(Lock { head: Header::new(), is_locked: Cell::new(false) })
    }
}

#[methods(LOCK)]
impl Lock {
    #[method]
    fn __new__(_class: &Type, vm: &Vm) -> Obj<Lock> {
        Lock::new(vm)
    }

    /// Waits for the lock, and returns whether it was taken.
    #[method(signature = "(blocking=True, timeout=-1)")]
    #[method(name = "__enter__", signature = "(blocking=True, timeout=-1)")]
    #[method(name = "acquire_lock", signature = "(blocking=True, timeout=-1)")]
    fn acquire(&self, vm: &Vm, blocking: bool, timeout: Option<&Value>) -> Result<bool> {
        let patience = patience(vm, blocking, timeout)?;
        if self.is_locked.get() && patience > 0 {
            vm.wait(self.address(), Duration::from_nanos(patience as u64), || !self.is_locked.get())?;
        }
        Ok(!self.is_locked.replace(true))
    }

    /// Releases the lock.
    #[method]
    #[method(name = "release_lock")]
    fn release(&self, vm: &Vm) -> Result<()> {
        vm.notify(self.address());
        if self.is_locked.replace(false) { Ok(()) } else { Err(vm.runtime_error("release unlocked lock")) }
    }

    #[method]
    fn __exit__(&self, vm: &Vm, _args: &[Value]) -> Result<()> {
        self.release(vm)
    }

    /// Returns whether the lock is held.
    #[method]
    #[method(name = "locked_lock")]
    fn locked(&self) -> bool {
        self.is_locked.get()
    }

    #[method]
    fn _at_fork_reinit(&self) {
        self.is_locked.set(false);
    }

    #[method]
    fn __repr__(&self) -> String {
        format!("<{} _thread.lock object at {:#x}>", state_name(self.is_locked.get()), self.address())
    }
}

/// A lock that its owner may take again.
#[class(name = "_thread.RLock", methods = [REENTRANT_LOCK], subclassable, weakrefs)]
pub struct ReentrantLock {
    depth: Cell<u64>,
    owner: Cell<u64>,
}

#[methods(REENTRANT_LOCK)]
impl ReentrantLock {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<ReentrantLock>> {
        vm.alloc_as(class, ReentrantLock { head: Header::new(), depth: Cell::new(0), owner: Cell::new(0) })
    }

    /// Waits for the lock, and returns whether it was taken.
    #[method(signature = "(blocking=True, timeout=-1)")]
    #[method(name = "__enter__", signature = "(blocking=True, timeout=-1)")]
    fn acquire(&self, vm: &Vm, blocking: bool, timeout: Option<&Value>) -> Result<bool> {
        let (patience, is_available) =
            (patience(vm, blocking, timeout)?, || self.depth.get() == 0 || self._is_owned(vm));
        if !is_available() && patience > 0 {
            vm.wait(self.address(), Duration::from_nanos(patience as u64), is_available)?;
        }
        let is_taken = is_available();
        if is_taken {
            self.owner.set(vm.ident);
            self.depth.update(|depth| depth.saturating_add(1));
        }
        Ok(is_taken)
    }

    /// Undoes one acquire().
    #[method]
    fn release(&self, vm: &Vm) -> Result<()> {
        if self._recursion_count(vm) > 1 {
            self.depth.update(|depth| depth - 1);
            return Ok(());
        }
        self._release_save(vm).map(drop)
    }

    #[method]
    fn __exit__(&self, vm: &Vm, _args: &[Value]) -> Result<()> {
        self.release(vm)
    }

    /// Returns whether the lock is held.
    #[method]
    fn locked(&self) -> bool {
        self.depth.get() > 0
    }

    #[method]
    fn _is_owned(&self, vm: &Vm) -> bool {
        self.depth.get() > 0 && self.owner.get() == vm.ident
    }

    #[method]
    fn _recursion_count(&self, vm: &Vm) -> u64 {
        if self._is_owned(vm) { self.depth.get() } else { 0 }
    }

    #[method]
    fn _release_save(&self, vm: &Vm) -> Result<(u64, u64)> {
        if !self._is_owned(vm) {
            return Err(vm.runtime_error("cannot release un-acquired lock"));
        }
        vm.notify(self.address());
        Ok((self.depth.take(), self.owner.get()))
    }

    #[method]
    fn _acquire_restore(&self, vm: &Vm, state: &Value) -> Result<()> {
        let depth = vm.to_bounded(&vm.get_item(state, &0.into())?, 0, u64::MAX.into(), "unsigned long")?;
        self.acquire(vm, true, None).map(|_| self.depth.set(depth as u64))
    }

    #[method]
    fn _at_fork_reinit(&self) {
        self.depth.set(0);
    }

    #[method]
    fn __repr__(&self) -> String {
        let (depth, class) = (self.depth.get(), self.class().full_name());
        let owner = if depth > 0 { self.owner.get() } else { 0 };
        format!("<{} {class} object owner={owner} count={depth} at {:#x}>", state_name(depth > 0), self.address())
    }
}
