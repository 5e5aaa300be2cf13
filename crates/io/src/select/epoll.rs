//! `select.epoll`.

use std::cell::Cell;

use imugi_core::{Header, Obj, Result, Tuple, Type, Value, Vm, class, methods};
use system::{Descriptor, Wrapping, remaining};

/// Watches many descriptors at a cost that depends only on how many are ready.
#[class(name = "select.epoll", methods = [EPOLL])]
pub struct Epoll {
    /// -1 when it is closed.
    fd: Cell<i32>,
}

impl Drop for Epoll {
    fn drop(&mut self) {
        if self.fd.get() >= 0 {
            _ = attempt!(close(self.fd.get()));
        }
    }
}

impl Epoll {
    fn control(&self, vm: &Vm, operation: i32, Descriptor(fd): Descriptor, events: u64) -> Result<()> {
        let (own, mut event) = (self.fileno(vm)?, libc::epoll_event { events: events as u32, u64: fd as u64 });
        attempt!(epoll_ctl(own, operation, fd, &raw mut event)).map(drop).map_err(|error| vm.os_error(&error, &[]))
    }
}

#[methods(EPOLL)]
impl Epoll {
    #[method(signature = "(sizehint=-1, flags=0)")]
    fn __new__(class: &Type, vm: &Vm, sizehint: i32, flags: i32) -> Result<Obj<Epoll>> {
        if sizehint <= 0 && sizehint != -1 {
            return Err(vm.value_error("negative sizehint"));
        }
        Epoll::fromfd(class, vm, system!(vm, epoll_create1(flags | libc::EPOLL_CLOEXEC))?)
    }

    /// Takes over an epoll descriptor.
    #[class_method]
    fn fromfd(class: &Type, vm: &Vm, fd: i32) -> Result<Obj<Epoll>> {
        vm.alloc_as(class, Epoll { head: Header::new(), fd: Cell::new(fd) })
    }

    /// The descriptor.
    #[method]
    fn fileno(&self, vm: &Vm) -> Result<i32> {
        if self.closed() { Err(vm.value_error("I/O operation on closed epoll object")) } else { Ok(self.fd.get()) }
    }

    #[getter]
    fn closed(&self) -> bool {
        self.fd.get() < 0
    }

    /// Closes the descriptor.
    #[method]
    fn close(&self) {
        if !self.closed() {
            _ = attempt!(close(self.fd.replace(-1)));
        }
    }

    #[method]
    fn __enter__(&self, vm: &Vm) -> Result<Value> {
        self.fileno(vm).map(|_| self.into())
    }

    #[method]
    fn __exit__(&self, _args: &[Value]) {
        self.close();
    }

    /// Watches a file for events.
    #[method(signature = "(fd, eventmask=7)")]
    fn register(&self, vm: &Vm, fd: Descriptor, eventmask: Wrapping) -> Result<()> {
        self.control(vm, libc::EPOLL_CTL_ADD, fd, eventmask.0)
    }

    /// Changes the events that a file is watched for.
    #[method(signature = "(fd, eventmask)")]
    fn modify(&self, vm: &Vm, fd: Descriptor, eventmask: Wrapping) -> Result<()> {
        self.control(vm, libc::EPOLL_CTL_MOD, fd, eventmask.0)
    }

    /// Stops watching a file.
    #[method(signature = "(fd)")]
    fn unregister(&self, vm: &Vm, fd: Descriptor) -> Result<()> {
        self.control(vm, libc::EPOLL_CTL_DEL, fd, 0)
    }

    /// Waits for at most a number of seconds, and returns (fd, events) for each file that is ready.
    #[method(signature = "(timeout=None, maxevents=-1)")]
    fn poll(&self, vm: &Vm, timeout: Option<&Value>, maxevents: i32) -> Result<Vec<Value>> {
        let (own, deadline) = (self.fileno(vm)?, super::deadline_after(vm, timeout, 1e3)?);
        let most = match maxevents {
            -1 => 1023,
            1.. => maxevents,
            _ => return Err(vm.value_error(format!("maxevents must be greater than 0, got {maxevents}"))),
        };
        vm.check_memory(most as usize, size_of::<libc::epoll_event>())?;
        let mut events = Vec::<libc::epoll_event>::with_capacity(most as usize);
        let left = || deadline.map_or(-1, |deadline| remaining(deadline).as_nanos().div_ceil(1_000_000) as i32);
        let count = system!(vm, epoll_wait(own, events.as_mut_ptr(), most, left()))?;
        // SAFETY: the system initialised this many.
        unsafe { events.set_len(count as usize) };
        let pair = |event: libc::epoll_event| Tuple::new(vm, [(event.u64 as i32).into(), event.events.into()]).into();
        Ok(events.into_iter().map(pair).collect())
    }
}
