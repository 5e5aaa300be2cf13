//! Starting and joining threads.

use std::cell::{Cell, RefCell};
use std::os::unix::thread::JoinHandleExt;
use std::time::Duration;

use imugi_core::{Dict, Header, Obj, Object, Result, Special, Tuple, Type, Value, Vm, class, exc, function, methods};
use imugi_platform::{audit, to_nanoseconds};

use super::{StackSize, get_ident};

/// Address space for a thread's native stack. Only the pages that are used take memory.
const STACK_SIZE: usize = 16 << 20;
/// What is left when `RecursionError` is raised, for the frames that do not check.
const STACK_MARGIN: usize = 256 << 10;

#[class(name = "_thread._ThreadHandle", methods = [HANDLE])]
pub struct Handle {
    /// Zero until the thread starts.
    ident: Cell<u64>,
    has_finished: Cell<bool>,
    /// How many forks led to the process that the thread started in.
    generation: Cell<usize>,
}

/// The thread that survived each of the forks that led to this process.
#[derive(Default)]
struct Survivors(RefCell<Vec<u64>>);

pub fn after_fork(vm: &Vm) {
    vm.state::<Survivors>().0.borrow_mut().push(vm.ident);
    vm.state::<Joinable>().0.borrow_mut().retain(|handle| !handle.is_done(vm));
}

/// The running threads that the program waits for at exit.
#[derive(Default)]
struct Joinable(RefCell<Vec<Obj<Handle>>>);

struct Task {
    function: Value,
    args: Obj<Tuple>,
    keywords: Option<Obj<Dict>>,
    handle: Obj<Handle>,
}

impl Task {
    fn run(self, vm: &Vm) -> Obj<Handle> {
        let outcome = vm.call_with_dict(&self.function, self.args.items(), self.keywords.as_deref());
        if vm.suppress(&exc::SystemExit, outcome).is_err() {
            vm.report_unraisable_in("Exception ignored in thread started by", &self.function);
        }
        self.handle
    }
}

fn start(vm: &Vm, task: Task) -> Result<()> {
    if !task.function.class().has(Special::Call) {
        return Err(vm.type_error("first arg must be callable"));
    }
    if !vm.interpreter.permissions.get().threads {
        return Err(vm.runtime_error("thread is not supported for isolated subinterpreters"));
    } else if vm.interpreter.threads.is_closed() {
        return Err(vm.error(&exc::PythonFinalizationError, "can't create new thread at interpreter shutdown"));
    }
    let (handle, size) = (task.handle.clone(), STACK_SIZE.max(vm.state::<StackSize>().0.get() as usize));
    // Objects cannot be sent to a thread, so it gets an address, which it only uses while it holds the lock.
    let (task, seed) = (Box::into_raw(Box::new(task)) as usize, vm.seed_thread());
    // SAFETY: the box is taken back once: by the thread, or here if there is none.
    let take = move || *unsafe { Box::from_raw(task as *mut Task) };
    let thread = std::thread::Builder::new().stack_size(size).spawn(move || {
        seed.run(size - STACK_MARGIN, |vm| {
            imugi_interpreter::prepare_thread(vm);
            let handle = take().run(vm);
            vm.clear_thread_states();
            imugi_interpreter::finish_thread(vm);
            handle.finish(vm);
        });
    });
    let Ok(thread) = thread else {
        drop(take());
        return Err(vm.runtime_error("can't start new thread"));
    };
    handle.identify(vm, thread.as_pthread_t());
    Ok(())
}

/// Calls a function in a new thread, and returns the thread's identifier.
#[function]
pub fn start_new_thread(vm: &Vm, function: Value, args: &Tuple, keywords: Option<&Dict>) -> Result<u64> {
    audit!(vm, "_thread.start_new_thread", &function, args, keywords)?;
    let handle = _make_thread_handle(vm, 0);
    start(vm, Task { function, args: args.to_obj(), keywords: keywords.map(Object::to_obj), handle: handle.clone() })?;
    Ok(handle.ident.get())
}

#[function(signature = "(function, handle=None, daemon=True)")]
pub fn start_joinable_thread(vm: &Vm, function: Value, handle: Option<&Handle>, daemon: bool) -> Result<Obj<Handle>> {
    audit!(vm, "_thread.start_joinable_thread", &function, i32::from(daemon), handle)?;
    let handle = handle.map_or_else(|| _make_thread_handle(vm, 0), Object::to_obj);
    if handle.ident.get() != 0 {
        return Err(vm.runtime_error("thread already started"));
    }
    start(vm, Task { function, args: Tuple::empty().to_obj(), keywords: None, handle: handle.clone() })?;
    vm.state::<Joinable>().0.borrow_mut().extend((!daemon).then(|| handle.clone()));
    Ok(handle)
}

#[function]
pub fn _make_thread_handle(vm: &Vm, ident: u64) -> Obj<Handle> {
    let handle =
        vm.alloc(Handle { head: Header::new(), ident: 0.into(), has_finished: false.into(), generation: 0.into() });
    handle.identify(vm, ident);
    handle
}

/// Waits for every other thread that is not a daemon.
#[function]
pub fn _shutdown(vm: &Vm) -> Result<()> {
    let next = || vm.state::<Joinable>().0.borrow().iter().find(|handle| handle.ident.get() != get_ident()).cloned();
    std::iter::from_fn(next).try_for_each(|handle| handle.join(vm, None))
}

impl Handle {
    fn identify(&self, vm: &Vm, ident: u64) {
        self.ident.set(ident);
        self.generation.set(vm.state::<Survivors>().0.borrow().len());
    }

    fn finish(&self, vm: &Vm) {
        self.has_finished.set(true);
        vm.state::<Joinable>().0.borrow_mut().retain(|other| other.address() != self.address());
        vm.notify(self.address());
    }
}

#[methods(HANDLE)]
impl Handle {
    #[method]
    fn __new__(_class: &Type, vm: &Vm) -> Obj<Handle> {
        _make_thread_handle(vm, 0)
    }

    #[getter]
    fn ident(&self) -> u64 {
        self.ident.get()
    }

    #[method]
    fn is_done(&self, vm: &Vm) -> bool {
        let (survivors, ident) = (vm.state::<Survivors>().0.borrow(), self.ident.get());
        self.has_finished.get() || ident != 0 && survivors[self.generation.get()..].iter().any(|&other| other != ident)
    }

    #[method]
    fn _set_done(&self, vm: &Vm) -> Result<()> {
        if self.ident.get() == 0 {
            return Err(vm.runtime_error("thread not started"));
        }
        self.finish(vm);
        Ok(())
    }

    #[method]
    fn join(&self, vm: &Vm, timeout: Option<&Value>) -> Result<()> {
        let timeout =
            timeout.filter(|timeout| !timeout.is_none()).map(|timeout| to_nanoseconds(vm, timeout)).transpose()?;
        let patience = timeout.and_then(|timeout| timeout.try_into().ok()).map_or(Duration::MAX, Duration::from_nanos);
        match self.ident.get() {
            _ if self.is_done(vm) => Ok(()),
            0 => Err(vm.runtime_error("thread not started")),
            ident if ident == get_ident() => Err(vm.runtime_error("Cannot join current thread")),
            _ if vm.interpreter.threads.is_closed() => {
                Err(vm.error(&exc::PythonFinalizationError, "cannot join thread at interpreter shutdown"))
            }
            _ => vm.wait(self.address(), patience, || self.is_done(vm)),
        }
    }
}
