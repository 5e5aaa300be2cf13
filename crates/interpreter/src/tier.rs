//! What the interpreter knows of the JIT: when to ask for code, and how to enter and leave it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hashbrown::HashSet;
use imugi_core::{Trace, Vm};

use crate::Code;
use crate::body::Body;
use crate::frame::Frame;

/// What hosted code returns when it has handed its frames to the interpreter, perhaps with an exception to raise.
pub const RESUME: u64 = 4;
pub const RESUME_RAISING: u64 = 8;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum JitMode {
    Off,
    #[default]
    On,
    /// Compiles every function before its first instruction, to test the compiler.
    Eager,
}

pub trait Compiler {
    /// Compiles the frame's function from an entry point that the frame is at, or postpones that.
    fn compile(&self, vm: &Vm, frame: &Frame, entry: &EntryPoint);

    /// Whether a compiled frame has inlined nothing at its present call, and will notice being given a frame object.
    fn allows_frame_object(&self, frame: &Frame) -> bool;

    /// Rebuilds a compiled frame, and the frames inlined in it, for the interpreter to finish. Returns the innermost.
    fn rebuild(&self, vm: &Vm, frame: &'static Frame) -> &'static Frame;
}

type CodeWatcher = fn(&Vm, &Code);

pub struct Tier {
    pub compiler: &'static dyn Compiler,
    /// The address of the stub that calls compiled code with the C convention, once there is any.
    pub enter: Cell<usize>,
    /// How many calls, and how many iterations, make code hot.
    pub thresholds: [i32; 2],
    /// Is shown each new code object, which may be one that was compiled ahead of time.
    pub on_new_code: Cell<Option<CodeWatcher>>,
}

impl Tier {
    /// # Safety
    /// `code` was compiled for the entry point that the frame is at.
    #[inline(always)]
    pub(crate) unsafe fn run(&self, vm: &Vm, frame: &Frame, code: usize) -> u64 {
        // SAFETY: there is code, so the stub exists.
        unsafe {
            std::mem::transmute::<usize, extern "C" fn(&Vm, &Frame, usize) -> u64>(self.enter.get())(vm, frame, code)
        }
    }

    pub fn install(self, vm: &Vm) {
        vm.compiler.set(Box::into_raw(Box::new(self)).cast());
    }

    #[inline(always)]
    pub fn of(vm: &Vm) -> Option<&'static Tier> {
        // SAFETY: only `install` sets the field.
        unsafe { vm.compiler.get().cast::<Tier>().as_ref() }
    }
}

/// A place where compiled code can take over a frame: a function's start, a loop's head, or just after a yield.
#[repr(C)]
pub struct EntryPoint {
    /// Counts down to compilation, and stays at zero while there is code.
    pub countdown: Cell<i32>,
    /// The instruction.
    pub index: u32,
    /// The code's address, or 0.
    pub code: Cell<usize>,
    /// What compiled callers call with a frame whose arguments are set: the code, or else the interpreter.
    pub call_target: Cell<usize>,
    /// How many temporaries are live.
    pub depth: u32,
    pub compilations: Cell<u32>,
    /// The visits so far, plus the countdown. Compiled code adds to it only while it is observed.
    pub visit_base: Cell<i64>,
    compiled: Cell<Option<Rc<dyn Trace>>>,
}

impl EntryPoint {
    pub(crate) fn new(vm: &Vm, index: u32, depth: u32, is_loop: bool) -> EntryPoint {
        let countdown = Cell::new(Tier::of(vm).map_or(i32::MAX, |tier| tier.thresholds[usize::from(is_loop)]));
        let (code, compilations, compiled) = Default::default();
        let call_target = Cell::new(crate::run::interpret_call as *const () as usize);
        let visit_base = Cell::new(countdown.get().into());
        EntryPoint { countdown, index, code, call_target, depth, compilations, visit_base, compiled }
    }

    pub fn visits(&self) -> i64 {
        self.visit_base.get() - i64::from(self.countdown.get())
    }

    #[inline]
    pub(crate) fn count_visit(&self) {
        match self.countdown.get() {
            0 => self.visit_base.update(|base| base + 1),
            left => self.countdown.set(left - 1),
        }
    }

    /// Asks the compiler after this many more visits.
    pub fn restart(&self, countdown: i32) {
        self.visit_base.set(self.visits() + i64::from(countdown));
        self.countdown.set(countdown);
    }

    /// `compiled` keeps the code at `address` alive.
    pub fn install(&self, address: usize, compiled: Rc<dyn Trace>) {
        self.code.set(address);
        self.call_target.set(address);
        self.restart(0);
        self.compiled.replace(Some(compiled));
    }

    /// Drops the code, to be compiled again after `countdown` more visits.
    pub fn discard(&self, countdown: i32) {
        self.code.set(0);
        self.call_target.set(crate::run::interpret_call as *const () as usize);
        self.restart(countdown);
        drop(self.compiled.take());
    }

    /// Keeps what code that is still being compiled relies on, and asks again after `countdown` more visits.
    pub fn postpone(&self, countdown: i32, compiled: Rc<dyn Trace>) {
        self.restart(countdown);
        self.compiled.replace(Some(compiled));
    }

    pub fn compiled(&self) -> Option<Rc<dyn Trace>> {
        let compiled = self.compiled.take();
        self.compiled.set(compiled.clone());
        compiled
    }
}

pub(crate) fn interpreted(vm: &Vm, frame: &'static Frame) -> &'static Frame {
    Tier::of(vm).filter(|_| frame.is_compiled()).map_or(frame, |tier| tier.compiler.rebuild(vm, frame))
}

/// The live bodies. Call profiles name them by address, without keeping them alive.
#[derive(Default)]
struct Bodies(RefCell<HashSet<usize>>, Cell<Option<BodyWatcher>>);

type BodyWatcher = fn(&Vm, &Body);

/// Shows `watcher` each body that there is, and each new one before it runs.
pub fn watch_bodies(vm: &Vm, watcher: BodyWatcher) {
    vm.state::<Bodies>().1.set(Some(watcher));
    live_bodies(vm).into_iter().for_each(|body| watcher(vm, body));
}

pub(crate) fn remember_body(vm: &Vm, body: &Body) {
    vm.state::<Bodies>().0.borrow_mut().insert(std::ptr::from_ref(body) as usize);
    vm.state::<Bodies>().1.get().inspect(|watcher| watcher(vm, body));
}

pub(crate) fn forget_body(vm: &Vm, body: &Body) {
    vm.state::<Bodies>().0.borrow_mut().remove(&(std::ptr::from_ref(body) as usize));
}

/// Each lives as long as its code.
pub(crate) fn live_bodies(vm: &Vm) -> Vec<&'static Body> {
    // SAFETY: a body leaves the set when it is dropped.
    vm.state::<Bodies>().0.borrow().iter().map(|&address| unsafe { &*(address as *const Body) }).collect()
}

/// The body that is at this address now. It lives as long as its code.
pub fn body_at(vm: &Vm, address: usize) -> Option<&'static Body> {
    // SAFETY: a body leaves the set when it is dropped.
    vm.state::<Bodies>().0.borrow().contains(&address).then(|| unsafe { &*(address as *const Body) })
}
