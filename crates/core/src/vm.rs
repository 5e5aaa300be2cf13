//! The state of an interpreter and of each of its threads.

use std::any::{Any, TypeId};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::ptr::null;
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};

use crate::heap::collector::{self, Collector};
use crate::heap::{Deferred, Heap};
use crate::objects::weakref::WeakTable;
use crate::shape::Shapes;
use crate::states::States;
use crate::threads::Threads;
use crate::types::TypeTables;
use crate::watch::Watchpoints;
use crate::{Dict, Exception, Field, Header, Obj, Result, Str, Tuple, Type, Value, exc, name};

thread_local!(static CURRENT: Cell<*const Vm> = const { Cell::new(null()) });

/// What the core needs from the crates above it.
pub struct Hooks {
    /// The globals of the innermost Python frame.
    pub current_globals: fn(&Vm) -> Option<Obj<Dict>>,
    /// The class and object that `super()` without arguments stands for.
    #[allow(clippy::type_complexity)]
    pub implicit_super: fn(&Vm) -> Result<(Obj<Type>, Value)>,
    /// Takes the raised exception and passes it to `sys.unraisablehook`.
    pub report_unraisable: fn(&Vm, message: &str, object: Option<&Value>),
    /// Runs the handlers of the signals that have arrived.
    pub handle_signals: fn(&Vm) -> Result<()>,
    pub generator_type: &'static Type,
    /// Appends at least one of a generator's items to a list, or returns false at its end. It may go on while the list
    /// has room, but unless `takes_objects` only past immediate numbers.
    pub pour: fn(&Vm, generator: &Value, &crate::List, takes_objects: bool) -> Result<bool>,
}

/// What an interpreter's programs may do.
#[derive(Clone, Copy)]
pub struct Permissions {
    pub fork: bool,
    pub exec: bool,
    pub threads: bool,
    pub daemon_threads: bool,
}

impl Default for Permissions {
    fn default() -> Permissions {
        Permissions { fork: true, exec: true, threads: true, daemon_threads: true }
    }
}

/// What the threads of one interpreter share.
#[repr(C)]
pub struct Interpreter {
    pub heap: Heap,
    /// line_profiler counts in a word of `PyInterpreterState` that lies in here.
    c_reserved: Cell<[usize; 600]>,
    pub collector: Collector,
    pub hooks: Hooks,
    pub watchpoints: Watchpoints,
    pub threads: Threads,
    /// The main interpreter's is 0.
    pub id: Cell<u64>,
    pub permissions: Cell<Permissions>,
    /// Runs before the program changes a limit on the process's memory, with the new limit.
    pub on_memory_limit: Cell<fn(&Vm, usize)>,
    pub(crate) types: TypeTables,
    pub(crate) shapes: Shapes,
    pub(crate) weak_references: WeakTable,
    pub(crate) last_dict_version: Cell<u32>,
    /// The dicts of `builtins` and `sys`, and `sys.modules`.
    dicts: OnceCell<[Obj<Dict>; 3]>,
    states: States,
}

/// The reasons to leave the fast path at a function's entry or a loop's back edge.
pub struct Interrupt;

impl Interrupt {
    pub const DEFERRED: u32 = 1;
    pub const COLLECT: u32 = 2;
    pub const SIGNAL: u32 = 4;
    /// Another thread has waited long enough for the lock.
    pub const SWITCH: u32 = 8;
    pub(crate) const REQUEST: u32 = 16;
    /// An allocation has failed at first.
    pub(crate) const SHORTAGE: u32 = 32;
}

/// CPython's `_PyErr_StackItem`: a thread has one, and so has each running generator.
#[repr(C)]
pub struct HandledException {
    pub value: Field<Option<Value>>,
    pub previous: Cell<*const HandledException>,
}

impl Default for HandledException {
    fn default() -> HandledException {
        HandledException { value: Field::empty(), previous: Cell::new(null()) }
    }
}

/// One thread's state. It begins with the fields of `PyThreadState` that extensions touch; the runtime's own hot
/// fields fill the gaps between them.
#[repr(C)]
pub struct Vm {
    /// The stack pointer must stay above this. It is raised to the maximum to interrupt the thread, so that one
    /// comparison covers both.
    pub stack_limit: AtomicUsize,
    /// The next free word of the stack of frames.
    pub frame_top: Cell<*mut u64>,
    pub interpreter: &'static Interpreter,
    pub frame_limit: Cell<*mut u64>,
    interrupts: AtomicU32,
    pub recursion_limit: Cell<u32>,
    stack_floor: AtomicUsize,
    /// Whether the last value from a `yield from` or `await` was its result and not an item.
    pub delegate_finished: Cell<bool>,
    /// While a tool's callback runs, its event plus one. Any other number but zero also keeps events from being raised.
    pub callback_event: Cell<u8>,
    /// Whether the thread has let go of the interpreter's lock.
    pub(crate) is_unlocked: Cell<bool>,
    c_tracing: Cell<usize>,
    /// The JIT, if there is one. Its type belongs to the interpreter.
    pub compiler: Cell<*const ()>,
    /// The innermost frame. Its layout belongs to the interpreter.
    pub frame: Cell<*mut u8>,
    c_trace_hooks: Cell<[usize; 2]>,
    pub profile_function: Field<Option<Value>>,
    pub trace_function: Field<Option<Value>>,
    pub exception: Field<Option<Obj<Exception>>>,
    pub handled: Cell<*const HandledException>,
    /// The second is `gilstate_counter`. pybind11 deletes a state when it counts that down to zero.
    c_counters: Cell<[usize; 2]>,
    own_handled: HandledException,
    pub(crate) deferred: RefCell<Vec<Deferred>>,
    pub(crate) postponed: RefCell<Vec<*mut Header>>,
    /// The containers whose `repr` is being made.
    pub(crate) reprs: RefCell<hashbrown::HashSet<usize>>,
    nesting: Cell<u32>,
    /// `threading.get_ident()`.
    pub ident: u64,
    /// What the thread sleeps on in `wait`.
    pub(crate) is_woken: AtomicU32,
    thread_states: RefCell<Vec<(TypeId, Rc<dyn Any>)>>,
    requests: Mutex<VecDeque<Request>>,
}

type Request = Box<dyn FnOnce(&Vm) -> Result<()> + Send>;

const _: () = {
    use std::mem::offset_of;
    assert!(offset_of!(Vm, interpreter) == 16 && offset_of!(Vm, frame) == 72);
    assert!(offset_of!(Vm, exception) == 112 && offset_of!(Vm, handled) == 120);
    assert!(offset_of!(Interpreter, heap) == 0);
    assert!(offset_of!(Interpreter, c_reserved) <= 7328 && offset_of!(Interpreter, collector) > 7328);
};

/// What a new thread needs to join an interpreter.
#[derive(Clone, Copy)]
pub struct ThreadSeed {
    interpreter: &'static Interpreter,
    compiler: *const (),
    recursion_limit: u32,
}

// SAFETY: the new thread touches only the interpreter's lock until it holds that.
unsafe impl Send for ThreadSeed {}

impl ThreadSeed {
    /// Runs `action` with a state for this thread, which may use `stack_size` more bytes of stack.
    pub fn run(self, stack_size: usize, action: impl FnOnce(&Vm)) {
        let vm = self.enter(stack_size);
        action(vm);
        // SAFETY: the action has returned, and could not keep the state.
        unsafe { vm.leave() };
    }

    /// Gives this thread a state, which holds the lock.
    pub fn enter(self, stack_size: usize) -> &'static Vm {
        let (vm, threads) = (Vm::for_this_thread(self.interpreter, stack_size), &self.interpreter.threads);
        vm.compiler.set(self.compiler);
        vm.recursion_limit.set(self.recursion_limit);
        threads.acquire(vm);
        threads.add(vm);
        threads.start_handler.get().inspect(|handler| handler(vm));
        vm
    }
}

impl Vm {
    /// Ends the state that `ThreadSeed::enter` made, and releases the lock.
    ///
    /// # Safety
    /// It is this thread's, and is not used again.
    pub unsafe fn leave(&self) {
        let (vm, threads) = (self, &self.interpreter.threads);
        vm.clear_thread_states();
        threads.remove(vm);
        threads.release();
        CURRENT.set(null());
        // SAFETY: the state was leaked for this thread alone, is no longer listed, and holds no object.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(vm).cast_mut()) });
    }
}

/// Roughly the stack pointer.
#[inline(always)]
fn stack_position() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr() as usize
}

impl Vm {
    /// Makes an interpreter and its state for this thread, which may use `stack_size` more bytes of stack.
    /// Methods that other crates add to the core's types must have been added by now.
    pub fn new(hooks: Hooks, stack_size: usize) -> &'static Vm {
        crate::types::ready_core_types();
        let interpreter = Box::leak(Box::new(Interpreter {
            heap: Heap::new(),
            c_reserved: Cell::new([0; 600]),
            collector: Collector::new(),
            hooks,
            watchpoints: Watchpoints::default(),
            threads: Threads::new(),
            id: Cell::new(0),
            permissions: Cell::default(),
            on_memory_limit: Cell::new(|_, _| ()),
            types: TypeTables::new(),
            shapes: Shapes::new(),
            weak_references: WeakTable::default(),
            last_dict_version: Cell::new(0),
            dicts: OnceCell::new(),
            states: States::default(),
        }));
        let vm = Vm::for_this_thread(interpreter, stack_size);
        vm.interpreter.threads.add(vm);
        vm
    }

    fn for_this_thread(interpreter: &'static Interpreter, stack_size: usize) -> &'static Vm {
        let stack_floor = stack_position() - stack_size;
        let vm: &Vm = Box::leak(Box::new(Vm {
            stack_limit: AtomicUsize::new(stack_floor),
            frame_top: Cell::default(),
            interpreter,
            frame_limit: Cell::default(),
            interrupts: AtomicU32::new(0),
            recursion_limit: Cell::new(1000),
            stack_floor: AtomicUsize::new(stack_floor),
            delegate_finished: Cell::new(false),
            callback_event: Cell::new(0),
            is_unlocked: Cell::new(false),
            c_tracing: Cell::new(0),
            compiler: Cell::new(null()),
            frame: Cell::default(),
            c_trace_hooks: Cell::default(),
            profile_function: Field::empty(),
            trace_function: Field::empty(),
            exception: Field::empty(),
            handled: Cell::new(null()),
            c_counters: Cell::new([0, 1]),
            own_handled: HandledException::default(),
            deferred: RefCell::default(),
            postponed: RefCell::default(),
            reprs: RefCell::default(),
            nesting: Cell::new(0),
            // SAFETY: the call has no preconditions.
            ident: unsafe { libc::pthread_self() },
            is_woken: AtomicU32::new(0),
            thread_states: RefCell::default(),
            requests: Mutex::default(),
        }));
        vm.handled.set(&raw const vm.own_handled);
        CURRENT.set(vm);
        vm
    }

    /// Frees the interpreter, whose finalisers have run. `last` runs once no object is left to need it.
    ///
    /// # Safety
    /// This is its only thread, and neither it nor any of its objects is used again.
    pub unsafe fn dispose(&'static self, last: impl FnOnce()) {
        let interpreter = self.interpreter;
        collector::clear_all(self);
        interpreter.types.clear();
        // Dropping an object may ask for a state that is gone, which is then made again.
        loop {
            let states = interpreter.states.take_all();
            if states.is_empty() {
                break;
            }
            // SAFETY: each was leaked from a box, and only running code borrows it.
            states.into_values().for_each(|state| drop(unsafe { Box::from_raw(std::ptr::from_ref(state).cast_mut()) }));
            while !self.deferred.take().is_empty() {}
        }
        last();
        // SAFETY: both were leaked from boxes. The objects that their fields still hold go with the heap's pages.
        let (vm, interpreter) = unsafe {
            (
                *Box::from_raw(std::ptr::from_ref(self).cast_mut()),
                *Box::from_raw(std::ptr::from_ref(interpreter).cast_mut()),
            )
        };
        std::mem::forget((vm.exception, vm.own_handled, vm.deferred, vm.thread_states));
        std::mem::forget((interpreter.dicts, interpreter.collector));
        CURRENT.set(null());
    }

    /// This thread's state, for code such as `Drop` that cannot be handed it.
    #[inline(always)]
    pub fn current() -> &'static Vm {
        debug_assert!(!CURRENT.get().is_null());
        // SAFETY: values cannot be sent between threads, so whoever has one is on a thread with a state.
        unsafe { &*CURRENT.get() }
    }

    /// `None` on a thread that C has started.
    #[inline]
    pub fn try_current() -> Option<&'static Vm> {
        // SAFETY: the pointer is null or this thread's state.
        unsafe { CURRENT.get().as_ref() }
    }

    #[inline(always)]
    pub fn heap(&self) -> &Heap {
        &self.interpreter.heap
    }

    fn dicts(&self) -> &[Obj<Dict>; 3] {
        self.interpreter.dicts.get_or_init(|| std::array::from_fn(|_| Dict::new(self)))
    }

    /// The dict of the `builtins` module.
    pub fn builtins(&self) -> &Obj<Dict> {
        &self.dicts()[0]
    }

    /// The dict of the `sys` module.
    pub fn sys(&self) -> &Obj<Dict> {
        &self.dicts()[1]
    }

    /// `sys.modules`.
    pub fn modules(&self) -> &Obj<Dict> {
        &self.dicts()[2]
    }

    /// This interpreter's instance of a module's state, made on first use.
    #[inline(always)]
    pub fn state<T: Default + 'static>(&self) -> &'static T {
        self.interpreter.states.get()
    }

    /// This thread's instance of a module's state, made on first use.
    #[inline]
    pub fn thread_state<T: Default + 'static>(&self) -> Rc<T> {
        let known =
            self.thread_states.borrow().iter().find(|(id, _)| *id == TypeId::of::<T>()).map(|(_, state)| state.clone());
        // SAFETY: each state is listed under its own type.
        known.map(|state| unsafe { Rc::from_raw(Rc::into_raw(state).cast()) }).unwrap_or_else(|| {
            let state = Rc::<T>::default();
            self.thread_states.borrow_mut().push((TypeId::of::<T>(), state.clone()));
            state
        })
    }

    /// Drops every object that an ending thread holds, and runs their finalisers.
    pub fn clear_thread_states(&self) {
        loop {
            drop((self.thread_states.take(), self.own_handled.value.take(), self.take_exception()));
            if !self.is_interrupted(Interrupt::DEFERRED) {
                return;
            }
            self.run_deferred();
        }
    }

    /// Drops the state of a thread that did not survive a fork.
    pub(crate) fn abandon(&self) {
        drop(self.thread_states.take());
    }

    pub fn seed_thread(&self) -> ThreadSeed {
        self.interpreter.threads.share(self);
        ThreadSeed {
            interpreter: self.interpreter,
            compiler: self.compiler.get(),
            recursion_limit: self.recursion_limit.get(),
        }
    }

    /// Imports a module by its full name.
    pub fn import(&self, name: &str) -> Result<Value> {
        let name = Str::new(self, name);
        if let Some(module) = self.modules().get_str(&name).filter(|module| !module.is_none()) {
            return Ok(module);
        }
        let Some(import) = self.builtins().get_str(name!("__import__")) else {
            return Err(self.error(&exc::ImportError, "__import__ not found"));
        };
        self.call(&import, &[name.clone().into(), Value::none(), Value::none(), Tuple::empty().into(), 0.into()])?;
        self.modules().get_str(&name).ok_or_else(|| self.key_error(name.as_value()))
    }

    /// `from module import name`.
    pub fn import_from(&self, module: &str, name: &str) -> Result<Value> {
        self.get_attr(&self.import(module)?, Str::intern(name))
    }

    /// Asks the thread to call `poll` soon. A signal handler may call this.
    pub fn interrupt(&self, reason: u32) {
        self.interrupts.fetch_or(reason, SeqCst);
        self.stack_limit.store(usize::MAX, SeqCst);
        if reason == Interrupt::SIGNAL {
            self.wake();
        }
    }

    #[inline(always)]
    pub fn is_interrupted(&self, reasons: u32) -> bool {
        self.interrupts.load(Relaxed) & reasons != 0
    }

    /// Has the thread run `action` when it next polls. The caller need not hold the lock.
    pub fn request(&self, action: impl FnOnce(&Vm) -> Result<()> + Send + 'static) {
        self.requests.lock().unwrap().push_back(Box::new(action));
        self.interrupt(Interrupt::REQUEST);
    }

    /// Clears a reason to be interrupted, and returns whether it was set.
    pub(crate) fn acknowledge(&self, reason: u32) -> bool {
        if !self.is_interrupted(reason) {
            return false;
        }
        self.interrupts.fetch_and(!reason, SeqCst);
        self.stack_limit.store(self.stack_floor.load(Relaxed), SeqCst);
        if self.interrupts.load(SeqCst) != 0 {
            self.stack_limit.store(usize::MAX, SeqCst);
        }
        true
    }

    /// Whether less than `margin` bytes of stack are left.
    #[inline(always)]
    pub fn is_stack_low(&self, margin: usize) -> bool {
        stack_position() < self.stack_floor.load(Relaxed) + margin
    }

    /// Gives this thread less stack. It must not be using what it loses.
    pub fn raise_stack_floor(&self, floor: usize) {
        self.stack_floor.fetch_max(floor, Relaxed);
        self.stack_limit.fetch_max(floor, SeqCst);
    }

    /// Raises `RecursionError` if the stack is nearly full. Every recursion in Rust passes through here.
    #[inline(always)]
    pub fn check_stack(&self, place: &str) -> Result<()> {
        if self.is_stack_low(0) { Err(self.recursion_error(place)) } else { Ok(()) }
    }

    /// Runs one level of a walk over nested data. The stack is far larger than CPython's, so the depth has a limit too.
    #[inline]
    pub fn descend<T>(&self, place: &str, step: impl FnOnce() -> Result<T>) -> Result<T> {
        const MAX_NESTING: u32 = 50_000;
        let depth = self.nesting.get();
        if depth == MAX_NESTING || self.is_stack_low(0) {
            return Err(self.recursion_error(place));
        }
        self.nesting.set(depth + 1);
        let result = step();
        self.nesting.set(depth);
        result
    }

    #[cold]
    pub fn recursion_error(&self, place: &str) -> crate::Raised {
        self.error(&exc::RecursionError, format!("maximum recursion depth exceeded{place}"))
    }

    /// The part of `poll` that runs no Python.
    pub fn collect_if_due(&self) {
        if self.acknowledge(Interrupt::COLLECT) {
            collector::collect_due(self);
        }
    }

    /// Services interrupts. A builtin's loop that may run for long calls this now and then.
    #[inline(always)]
    pub fn poll(&self) -> Result<()> {
        if self.is_interrupted(u32::MAX) { self.service_interrupts() } else { Ok(()) }
    }

    #[cold]
    fn service_interrupts(&self) -> Result<()> {
        self.collect_if_due();
        self.run_deferred();
        if self.acknowledge(Interrupt::SHORTAGE) {
            self.handle_shortage()?;
        }
        if self.acknowledge(Interrupt::SWITCH) {
            self.unlocked(|| ());
        }
        if self.acknowledge(Interrupt::REQUEST) {
            let next = || self.requests.lock().unwrap().pop_front();
            std::iter::from_fn(next)
                .try_for_each(|request| request(self))
                .inspect_err(|_| self.interrupt(Interrupt::REQUEST))?;
        }
        if self.acknowledge(Interrupt::SIGNAL) { (self.interpreter.hooks.handle_signals)(self) } else { Ok(()) }
    }

    /// The globals of the innermost Python frame.
    pub fn current_globals(&self) -> Option<Obj<Dict>> {
        (self.interpreter.hooks.current_globals)(self)
    }

    /// Reports the raised exception where it cannot be passed on, and clears it.
    pub fn report_unraisable(&self, message: &str, object: Option<&Value>) {
        (self.interpreter.hooks.report_unraisable)(self, message, object);
    }

    /// As `report_unraisable`, with a message that ends in the `repr` of what failed.
    pub fn report_unraisable_in(&self, message: &str, culprit: &Value) {
        let exception = self.take_exception();
        let name = self.repr(culprit).map_or_else(|_| "<object repr() failed>".into(), |name| name.to_string());
        self.exception.set(exception);
        self.report_unraisable(&format!("{message} {name}"), None);
    }

    /// A `ResourceWarning` about `source`, which lets the report say where that was allocated.
    pub fn warn_of_resource(&self, message: &str, source: &Value) -> Result<()> {
        let arguments = [Str::new(self, message).into(), exc::ResourceWarning.ready().into(), 1.into(), source.clone()];
        self.call(&self.import_from("_warnings", "warn")?, &arguments).map(drop)
    }

    /// `warnings.warn`.
    pub fn warn(&self, category: &'static Type, message: &str, stack_level: i64) -> Result<()> {
        let warn = self.import_from("_warnings", "warn")?;
        self.call(&warn, &[Str::new(self, message).into(), category.ready().into(), stack_level.into()]).map(drop)
    }
}
