//! Installed machine code, what it assumes, and how it is withdrawn.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex};

use imugi_backend::{Executable, ExitKind};
use imugi_core::watch::{Dependent, Fact};
use imugi_core::{Trace, Value, Visitor, Vm};
use imugi_interpreter::body::{Body, Instr, seen};
use imugi_interpreter::cache::Case;
use imugi_interpreter::frame::{Continuation, Frame};
use imugi_interpreter::tier::{EntryPoint, JitMode};
use imugi_ir::StateId;

use crate::Jit;
use crate::exit_table::{Exit, ExitTable};
use crate::observer::{Decision, Listing};

/// The visits that the interpreter gets, to bring the profiles up to date, before discarded code is compiled again.
const REPROFILE: i32 = 300;

/// An instruction that a rebuilt frame resumes at.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    /// The compiled code, or the frame that it runs for, keeps this alive.
    pub body: &'static Body,
    pub index: usize,
    /// For an inlined frame.
    pub continuation: Continuation,
    /// The instruction's `fingerprint` when it was compiled.
    pub profile: u32,
    pub had_raised: bool,
}

/// Changes when an instruction's profile learns something.
pub(crate) fn fingerprint(instr: &Instr) -> u32 {
    let cases = if instr.has_cases() { Case::all(instr).count() as u32 } else { 0 };
    u32::from(instr.seen.get() & !(seen::FAILED | seen::FAILED_AGAIN | seen::RAISED)) | cases << 16
}

/// What a graph relies on.
#[derive(Default)]
pub(crate) struct Assumptions {
    pub sites: Vec<Site>,
    /// The objects whose addresses are in the code.
    pub held: Vec<Value>,
    pub watched: Vec<(usize, Fact)>,
    /// What the code remembers as it runs.
    pub memos: Vec<Box<[Cell<u32>]>>,
    /// Whether the code looks for a frame object before it returns.
    pub checks_frame_object: bool,
    pub hunches: RefCell<Vec<bool>>,
    /// Only for an observer.
    pub decisions: Vec<(StateId, Decision)>,
}

/// What the back end made, and the time that compiling took.
pub(crate) struct Output {
    pub code: Result<(Executable, ExitTable), String>,
    pub time: std::time::Duration,
    pub listing: Option<Box<Listing>>,
}

pub(crate) struct Compiled {
    this: Weak<Compiled>,
    /// Null once the code is withdrawn.
    entry: Cell<*const EntryPoint>,
    pub sites: Vec<Site>,
    pub checks_frame_object: bool,
    held: RefCell<Vec<Value>>,
    _memos: Vec<Box<[Cell<u32>]>>,
    /// Where the thread that compiles leaves its result.
    pub output: Arc<Mutex<Option<Output>>>,
    code: OnceCell<(Executable, ExitTable)>,
    /// How many abandoned activations are still inside a call, which may be borrowing a held object.
    pub abandoned: Cell<usize>,
}

impl Compiled {
    pub fn new(vm: &Vm, entry: &EntryPoint, assumptions: Assumptions) -> Rc<Compiled> {
        let Assumptions { sites, held, watched, memos, checks_frame_object, .. } = assumptions;
        let (code, abandoned, output) = Default::default();
        let compiled = Rc::new_cyclic(|this| Compiled {
            this: this.clone(),
            entry: Cell::new(entry),
            sites,
            checks_frame_object,
            held: held.into(),
            _memos: memos,
            output,
            code,
            abandoned,
        });
        for (owner, fact) in watched {
            vm.interpreter.watchpoints.watch(owner, fact, compiled.this.clone());
        }
        compiled
    }

    pub fn set_code(&self, executable: Executable, exits: ExitTable) {
        self.code.get_or_init(|| (executable, exits));
    }

    pub fn retain(&self) -> Option<Rc<Compiled>> {
        self.this.upgrade()
    }

    /// The code has been installed.
    pub fn table(&self) -> &ExitTable {
        &self.code.get().expect("only code that is installed runs").1
    }

    pub fn address(&self) -> usize {
        self.code.get().map_or(0, |(executable, _)| executable.address())
    }

    fn contains(&self, address: usize) -> bool {
        self.code.get().is_some_and(|(executable, _)| address.wrapping_sub(executable.address()) < executable.len())
    }

    /// The exit of the call that returns to `address`, and where to return instead to take it.
    pub fn call_at(&self, address: usize) -> Option<(&Exit, usize)> {
        let exit = self.table().call_at(address.wrapping_sub(self.address()) as u32)?;
        let ExitKind::Call { landing, .. } = exit.kind else { return None };
        Some((exit, self.address() + landing as usize))
    }

    /// Lets go of the objects that withdrawn code holds, as soon as nothing borrows them.
    pub fn release_if_idle(&self) {
        if self.entry.get().is_null() && self.abandoned.get() == 0 {
            drop(self.held.take());
        }
    }
}

/// Where a compiled frame's call will return to.
pub(crate) fn return_slot(frame: &Frame) -> *mut usize {
    ((frame.pc.get() as usize & !1) - size_of::<usize>()) as *mut usize
}

impl Dependent for Compiled {
    /// Code can only be withdrawn from Rust, so each of its activations is inside a call.
    fn invalidate(&self, vm: &Vm) {
        let _alive = self.retain();
        // SAFETY: the pointer is cleared before the entry point dies.
        let Some(entry) = (unsafe { self.entry.replace(std::ptr::null()).as_ref() }) else { return };
        let jit = Jit::of(vm);
        jit.statistics.borrow_mut().invalidations += 1;
        jit.observer.get().inspect(|observer| observer.discarded(vm, self.address()));
        // SAFETY: a compiled frame's counter is its stack pointer.
        Frame::interpret_where(vm, |frame| self.contains(unsafe { *return_slot(frame) }));
        entry.discard(if jit.mode == JitMode::Eager { 0 } else { REPROFILE << entry.compilations.get().min(12) });
        self.release_if_idle();
    }
}

impl Trace for Compiled {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.held.trace(visitor);
    }

    /// The code object is garbage, so nothing is running it.
    fn clear_references(&self) {
        // SAFETY: the pointer is cleared before the entry point dies.
        if let Some(entry) = unsafe { self.entry.replace(std::ptr::null()).as_ref() } {
            entry.discard(i32::MAX);
        }
        self.release_if_idle();
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        Jit::of(Vm::current()).code.borrow_mut().remove(&self.address());
    }
}
