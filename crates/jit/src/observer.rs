//! Lets a tool follow what the JIT does. Without an observer, none of this is recorded.

use std::rc::Rc;
use std::time::Duration;

use imugi_backend::MachineCode;
use imugi_core::Vm;
use imugi_core::watch::{Fact, Watchpoints};
use imugi_interpreter::body::Body;
use imugi_interpreter::frame::Frame;
use imugi_interpreter::tier::{EntryPoint, Tier};
use imugi_ir::{Graph, StateId};

use crate::Jit;
use crate::compiled::Compiled;
pub use crate::exit::Reason;

/// One of the ways in which an instruction was compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// For one of the classes that it had met.
    Specialised,
    /// The body at this address was built in place.
    Inlined(usize),
    /// The body at this address is called without a look-up.
    Direct(usize),
    Builtin(&'static str),
    /// As the interpreter's slow path would run it.
    Dynamic,
    /// It is left to the interpreter.
    Left,
}

/// Every stage of one compilation.
pub struct Listing {
    /// As optimised.
    pub graph: Graph,
    pub code: MachineCode,
    pub decisions: Vec<(StateId, Decision)>,
}

/// Installed code. It stays mapped while this is held, so no other code gets its addresses.
pub struct Unit(pub(crate) Rc<Compiled>);

impl Unit {
    pub fn address(&self) -> usize {
        self.0.address()
    }

    /// The address of the body, and the index of the instruction, that a state's tag stands for.
    pub fn site(&self, tag: u32) -> (usize, usize) {
        let site = &self.0.sites[tag as usize];
        (std::ptr::from_ref(site.body) as usize, site.index)
    }
}

/// No method may run Python code. Code is named by its address.
pub trait Observer {
    /// Whether compiled code is to count calls and iterations, as the interpreter does.
    fn wants_visits(&self) -> bool;

    /// The objects that the graph names are alive during this call.
    fn installed(&self, vm: &Vm, body: &Body, entry: &EntryPoint, unit: Unit, listing: Listing, time: Duration);

    fn refused(&self, vm: &Vm, body: &Body, entry: &EntryPoint, problem: &str);

    /// `frame` is the innermost of those that the exit has rebuilt, and has not run on yet.
    fn exited(&self, vm: &Vm, code: usize, exit: u32, reason: Reason, frame: &Frame);

    /// Either a watchpoint is firing, or the last exit has been taken too often.
    fn discarded(&self, vm: &Vm, code: usize);
}

/// Discards the code that there is, so that the observer knows of all that runs.
pub fn observe(vm: &Vm, observer: &'static dyn Observer) {
    if Tier::of(vm).is_some() {
        vm.interpreter.watchpoints.fire(vm, Watchpoints::INTERPRETER, Fact::Other);
        Jit::of(vm).observer.set(Some(observer));
    }
}
