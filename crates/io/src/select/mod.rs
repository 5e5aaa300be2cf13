//! `select`: waiting until descriptors are ready.

mod epoll;

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use imugi_core::{Header, Module, Obj, Object, Result, Special, Value, Vm, class, exc, function, functions, methods};
use system::{Constants, add_constants, descriptor_of, duration, remaining, timespec};

const CONSTANTS: Constants = constants!(
    PIPE_BUF POLLIN POLLPRI POLLOUT POLLERR POLLHUP POLLNVAL POLLRDNORM POLLRDBAND POLLWRNORM POLLWRBAND POLLRDHUP
    POLLMSG = 1024 EPOLLERR EPOLLHUP EPOLLIN EPOLLMSG EPOLLONESHOT EPOLLOUT EPOLLPRI EPOLLRDBAND EPOLLRDHUP EPOLLRDNORM
    EPOLLWAKEUP EPOLLWRBAND EPOLLWRNORM EPOLLEXCLUSIVE EPOLL_CLOEXEC EPOLLET = 0x8000_0000
);

pub(crate) fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![select, poll]);
    module.add_type(vm, epoll::Epoll::type_object());
    module.add(vm, "error", exc::OSError.ready())?;
    add_constants(vm, module, CONSTANTS)
}

/// When a wait of `timeout` units of milliseconds ends. A negative one never does.
fn deadline_after(vm: &Vm, timeout: Option<&Value>, unit: f64) -> Result<Option<Instant>> {
    let Some(timeout) = timeout.filter(|timeout| !timeout.is_none()) else { return Ok(None) };
    if timeout.as_float().is_none() && !timeout.class().has(Special::Index) {
        return Err(vm.type_error("timeout must be an integer or None"));
    }
    match vm.to_float(timeout)? * unit {
        milliseconds if milliseconds.is_nan() => Err(vm.value_error("Invalid value NaN (not a number)")),
        -2_147_483_648.0..0.0 => Ok(None),
        milliseconds @ 0.0..=2_147_483_647.0 => Ok(Some(Instant::now() + Duration::from_secs_f64(milliseconds / 1e3))),
        _ => Err(vm.overflow_error("timeout is too large")),
    }
}

/// Waits until an entry is ready or the deadline passes, and returns whether one is ready.
pub fn wait(vm: &Vm, entries: &mut [libc::pollfd], deadline: Option<Instant>) -> Result<bool> {
    let outcome = system::retry(vm, || {
        let left = deadline.map(remaining).map(timespec);
        let timeout = left.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        attempt!(ppoll(entries.as_mut_ptr(), entries.len() as _, timeout, std::ptr::null()))
    });
    outcome?.map(|count| count > 0).map_err(|error| vm.os_error(&error, &[]))
}

/// Waits until some of the files can be read, can be written, or have an exceptional condition, and returns those.
#[function]
fn select(
    vm: &Vm,
    rlist: &Value,
    wlist: &Value,
    xlist: &Value,
    timeout: Option<&Value>,
) -> Result<(Vec<Value>, Vec<Value>, Vec<Value>)> {
    // What Linux's own `select` counts as ready, for each list.
    const EVENTS: [i16; 3] =
        [libc::POLLIN | libc::POLLHUP | libc::POLLERR, libc::POLLOUT | libc::POLLERR, libc::POLLPRI];
    let timeout = timeout
        .filter(|timeout| !timeout.is_none())
        .map(|timeout| duration(vm, timeout)?.ok_or_else(|| vm.value_error("timeout must be non-negative")));
    let deadline = timeout.transpose()?.map(|timeout| Instant::now() + timeout);
    let (mut files, mut entries) = (Vec::new(), Vec::new());
    for (kind, list) in [rlist, wlist, xlist].into_iter().enumerate() {
        for file in vm.iterate(list)? {
            let file = file?;
            entries.push(libc::pollfd { fd: descriptor_of(vm, &file)?, events: EVENTS[kind], revents: 0 });
            files.push((kind, file));
        }
    }
    let mut ready = [const { Vec::new() }; 3];
    while ready.iter().all(Vec::is_empty) && wait(vm, &mut entries, deadline)? {
        for (entry, (kind, file)) in entries.iter_mut().zip(&files).filter(|(entry, _)| entry.revents != 0) {
            if entry.revents & libc::POLLNVAL != 0 {
                return Err(system::raise_code(vm, libc::EBADF, &[]));
            } else if entry.revents & entry.events != 0 {
                ready[*kind].push(file.clone());
            }
            // A hang-up that this list does not care for would be reported again at once.
            entry.fd = -1;
        }
    }
    Ok(ready.into())
}

/// Returns an object with which descriptors can be registered and then polled.
#[function]
fn poll(vm: &Vm) -> Obj<Poll> {
    vm.alloc(Poll { head: Header::new(), entries: RefCell::default(), is_polling: Cell::new(false) })
}

#[class(name = "select.poll", methods = [POLL])]
pub struct Poll {
    #[untraced]
    entries: RefCell<std::collections::BTreeMap<i32, i16>>,
    is_polling: Cell<bool>,
}

fn event_mask(vm: &Vm, mask: &Value) -> Result<i16> {
    match vm.to_clamped_index(mask)? {
        ..0 => Err(vm.value_error("Cannot convert negative int")),
        mask => u16::try_from(mask)
            .map(u16::cast_signed)
            .map_err(|_| vm.overflow_error("Python int too large for C unsigned short")),
    }
}

#[methods(POLL)]
impl Poll {
    /// Watches a file for events.
    #[method]
    fn register(&self, vm: &Vm, fd: &Value, eventmask: Option<&Value>) -> Result<()> {
        let fd = descriptor_of(vm, fd)?;
        let mask = eventmask.map_or(Ok(libc::POLLIN | libc::POLLPRI | libc::POLLOUT), |mask| event_mask(vm, mask))?;
        self.entries.borrow_mut().insert(fd, mask);
        Ok(())
    }

    /// Changes the events that a file is watched for.
    #[method]
    fn modify(&self, vm: &Vm, fd: &Value, eventmask: &Value) -> Result<()> {
        let (fd, mask) = (descriptor_of(vm, fd)?, event_mask(vm, eventmask)?);
        let changed = self.entries.borrow_mut().get_mut(&fd).map(|events| *events = mask);
        changed.ok_or_else(|| system::raise_code(vm, libc::ENOENT, &[]))
    }

    /// Stops watching a file.
    #[method]
    fn unregister(&self, vm: &Vm, fd: &Value) -> Result<()> {
        let fd = descriptor_of(vm, fd)?;
        self.entries.borrow_mut().remove(&fd).map(drop).ok_or_else(|| vm.key_error(&fd.into()))
    }

    /// Waits for at most a number of milliseconds, and returns (fd, events) for each file that is ready.
    #[method]
    fn poll(&self, vm: &Vm, timeout: Option<&Value>) -> Result<Vec<Value>> {
        let deadline = deadline_after(vm, timeout, 1.0)?;
        if self.is_polling.replace(true) {
            return Err(vm.runtime_error("concurrent poll() invocation"));
        }
        let mut entries: Vec<_> =
            self.entries.borrow().iter().map(|(&fd, &events)| libc::pollfd { fd, events, revents: 0 }).collect();
        let outcome = wait(vm, &mut entries, deadline);
        self.is_polling.set(false);
        let ready = outcome.map(|_| entries.iter().filter(|entry| entry.revents != 0))?;
        let pair = |entry: &libc::pollfd| [entry.fd, entry.revents.cast_unsigned().into()].map(Value::from);
        Ok(ready.map(|entry| imugi_core::Tuple::new(vm, pair(entry)).into()).collect())
    }
}
