//! `_multiprocessing`: locks and semaphores that processes share.

use std::cell::Cell;
use std::io::{Error, ErrorKind};
use std::time::{Duration, SystemTime};

use imugi_core::{
    Dict, Header, Module, Obj, Object, Result, Type, Value, Vm, class, exc, function, functions, methods, name,
};
use system::{c_string, timespec};

const RECURSIVE_MUTEX: i32 = 0;
const SEMAPHORE: i32 = 1;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![sem_unlink]);
    SemLock::type_object().dict(vm).set_str(name!("SEM_VALUE_MAX"), i32::MAX.into());
    module.add_type(vm, SemLock::type_object());
    module.add(vm, "flags", Dict::new(vm))
}

/// Removes a semaphore's name.
#[function]
fn sem_unlink(vm: &Vm, name: &str) -> Result<()> {
    let name = c_string(vm, name)?;
    system!(vm, sem_unlink(name.as_ptr())).map(drop)
}

/// A semaphore or a recursive mutex.
#[class(name = "_multiprocessing.SemLock", methods = [SEMLOCK], subclassable)]
pub struct SemLock {
    handle: *mut libc::sem_t,
    kind: i32,
    maxvalue: i32,
    name: Option<String>,
    /// How often this process has acquired it, less how often it has released it.
    count: Cell<i32>,
    last_owner: Cell<u64>,
}

impl Drop for SemLock {
    fn drop(&mut self) {
        _ = attempt!(sem_close(self.handle));
    }
}

fn open(vm: &Vm, name: &str, flags: i32, value: i32) -> Result<*mut libc::sem_t> {
    let name = c_string(vm, name)?;
    // SAFETY: the name is a C string, and the mode and value are numbers.
    let handle = unsafe { libc::sem_open(name.as_ptr(), flags, 0o600, value) };
    if handle == libc::SEM_FAILED { Err(vm.os_error(&Error::last_os_error(), &[])) } else { Ok(handle) }
}

#[methods(SEMLOCK)]
impl SemLock {
    #[method(signature = "(kind, value, maxvalue, name, unlink)")]
    fn __new__(
        class: &Type,
        vm: &Vm,
        kind: i32,
        value: i32,
        maxvalue: i32,
        name: &str,
        unlink: bool,
    ) -> Result<Obj<SemLock>> {
        if kind != RECURSIVE_MUTEX && kind != SEMAPHORE {
            return Err(vm.value_error("unrecognized kind"));
        }
        let handle = open(vm, name, libc::O_CREAT | libc::O_EXCL, value)?;
        let (kept, (count, last_owner)) = ((!unlink).then(|| name.into()), Default::default());
        let lock =
            vm.alloc_as(class, SemLock { head: Header::new(), handle, kind, maxvalue, name: kept, count, last_owner });
        unlink.then(|| sem_unlink(vm, name)).transpose().and(lock)
    }

    /// The same lock in another process, which finds it by its name or has inherited its handle.
    #[class_method(signature = "(handle, kind, maxvalue, name, /)")]
    fn _rebuild(class: &Type, vm: &Vm, handle: usize, kind: i32, maxvalue: i32, name: &Value) -> Result<Obj<SemLock>> {
        let name = (!name.is_none()).then(|| vm.str(name)).transpose()?.map(|name| name.to_string());
        let handle = name.as_deref().map_or(Ok(handle as *mut _), |name| open(vm, name, 0, 0))?;
        let (count, last_owner) = Default::default();
        vm.alloc_as(class, SemLock { head: Header::new(), handle, kind, maxvalue, name, count, last_owner })
    }

    /// Waits for the lock, and returns whether it was taken.
    #[method(signature = "(block=True, timeout=None)")]
    fn acquire(&self, vm: &Vm, block: bool, timeout: Option<f64>) -> Result<bool> {
        let deadline = timeout.map(|seconds| {
            let patience = Duration::from_secs_f64(if seconds > 0.0 { seconds.min(1e12) } else { 0.0 });
            timespec(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + patience)
        });
        let outcome = match (self.kind == RECURSIVE_MUTEX && self._is_mine(vm), deadline) {
            (true, _) => Ok(0),
            _ if attempt!(sem_trywait(self.handle)).is_ok() => Ok(0),
            _ if !block => return Ok(false),
            (_, Some(deadline)) => system::retry(vm, || attempt!(sem_timedwait(self.handle, &raw const deadline)))?,
            (_, None) => system::retry(vm, || attempt!(sem_wait(self.handle)))?,
        };
        match outcome {
            Err(error) if error.kind() == ErrorKind::TimedOut => return Ok(false),
            outcome => outcome.map_err(|error| vm.os_error(&error, &[]))?,
        };
        self.count.update(|count| count.wrapping_add(1));
        self.last_owner.set(vm.ident);
        Ok(true)
    }

    /// Releases the lock.
    #[method]
    fn release(&self, vm: &Vm) -> Result<()> {
        if self.kind == RECURSIVE_MUTEX && !self._is_mine(vm) {
            return Err(vm.error(&exc::AssertionError, "attempt to release recursive lock not owned by thread"));
        } else if self.kind != RECURSIVE_MUTEX && self._get_value(vm)? >= self.maxvalue {
            return Err(vm.value_error("semaphore or lock released too many times"));
        } else if self.kind != RECURSIVE_MUTEX || self.count.get() == 1 {
            attempt!(sem_post(self.handle)).map_err(|error| vm.os_error(&error, &[]))?;
        }
        self.count.update(|count| count.wrapping_sub(1));
        Ok(())
    }

    #[method]
    fn __enter__(&self, vm: &Vm) -> Result<bool> {
        self.acquire(vm, true, None)
    }

    #[method]
    fn __exit__(&self, vm: &Vm, _args: &[Value]) -> Result<()> {
        self.release(vm)
    }

    #[method]
    fn _count(&self) -> i32 {
        self.count.get()
    }

    #[method]
    fn _is_mine(&self, vm: &Vm) -> bool {
        self.count.get() > 0 && self.last_owner.get() == vm.ident
    }

    #[method]
    fn _get_value(&self, vm: &Vm) -> Result<i32> {
        let mut value = 0;
        attempt!(sem_getvalue(self.handle, &raw mut value)).map(|_| value).map_err(|error| vm.os_error(&error, &[]))
    }

    #[method]
    fn _is_zero(&self, vm: &Vm) -> Result<bool> {
        Ok(self._get_value(vm)? == 0)
    }

    #[method]
    fn _after_fork(&self) {
        self.count.set(0);
    }

    #[getter]
    fn handle(&self) -> usize {
        self.handle as usize
    }

    #[getter]
    fn kind(&self) -> i32 {
        self.kind
    }

    #[getter]
    fn maxvalue(&self) -> i32 {
        self.maxvalue
    }

    #[getter]
    fn name(&self) -> Option<String> {
        self.name.clone()
    }
}
