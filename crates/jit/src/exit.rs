//! Deoptimisation: rebuilding exact interpreter frames from an exit's map.

use imugi_backend::{ExitKind, Location, Registers, Source};
use imugi_core::watch::Dependent;
use imugi_core::{Header, Obj, Value, Vm};
use imugi_interpreter::GeneratorCore;
use imugi_interpreter::body::{Op, seen};
use imugi_interpreter::frame::{Continuation, Frame};
use imugi_interpreter::run::{self, Step};
use imugi_interpreter::tier::{RESUME, RESUME_RAISING};

use crate::Jit;
use crate::compiled::{Compiled, Site, fingerprint, return_slot};
use crate::exit_table::{Exit, Reader};

/// An exit costs about a thousandth of a compilation, so code is not discarded for the first few.
const TOLERATED_FAILURES: u32 = 100;

macro_rules! reasons {
    ($($name:ident $text:literal)*) => {
        /// Why compiled code hands a frame to the interpreter.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Reason { $($name),* }

        impl Reason {
            pub const ALL: [Reason; [$($text),*].len()] = [$(Reason::$name),*];

            pub fn describe(self) -> &'static str {
                [$($text),*][self as usize]
            }
        }
    };
}

reasons! {
    Type "a value had another type or shape"
    Arithmetic "a number overflowed or was out of range"
    Bounds "an index was out of range"
    Callee "a different function was called"
    Unprofiled "a path ran for the first time"
    NotANumber "a float was NaN"
    Interrupt "a finaliser, a signal or the stack's limit needed the interpreter"
    Depth "the recursion limit was near"
    Observed "a frame object outlived its call"
    Raised "an exception left compiled code"
    Unwinding "an exception came to a handler that is not compiled"
    AfterCall "a frame was inspected, or a global or class changed"
    AfterSpecial "a frame was inspected, or a global or class changed, in a special method"
    AfterInit "a frame was inspected, or a global or class changed, in __init__"
}

/// The references that an activation held.
pub(crate) type Owned = smallvec::SmallVec<[Value; 12]>;

struct Rebuilder<'a> {
    registers: Option<&'a Registers>,
    stack: usize,
    virtuals: Vec<Value>,
    /// Each number is boxed once, since a NaN's identity matters.
    floats: Vec<(Location, Value)>,
}

impl Rebuilder<'_> {
    #[inline(always)]
    fn read(&self, location: Location) -> u64 {
        match (location, self.registers) {
            (Location::Constant(bits), _) => bits,
            // SAFETY: the native frame is intact, and the map describes it.
            (Location::Stack(offset), _) => unsafe { *((self.stack + offset as usize) as *const u64) },
            (Location::General(number), Some(registers)) => registers.general[usize::from(number)],
            (Location::Float(number), Some(registers)) => registers.float[usize::from(number)],
            _ => unreachable!("no register survives a call"),
        }
    }

    /// Bits, or an object word with a new reference.
    #[inline(always)]
    fn make(&mut self, source: Source) -> u64 {
        match source {
            Source::Raw(location) => self.read(location),
            Source::Object(location) => match self.read(location) {
                0 => 0,
                // SAFETY: the activation owns or borrows the object.
                word => unsafe { Value::clone_word(word) }.into_word(),
            },
            Source::BoxInt(location) => Value::from(self.read(location) as i64).into_word(),
            Source::BoxBool(location) => Value::from(self.read(location) != 0).into_word(),
            Source::BoxFloat(location) => {
                let known = self.floats.iter().find(|(other, _)| *other == location).map(|(_, value)| value.clone());
                let value = known.unwrap_or_else(|| f64::from_bits(self.read(location)).into());
                if value.header().is_some() {
                    self.floats.push((location, value.clone()));
                }
                value.into_word()
            }
            Source::Virtual(index) => self.virtuals[index as usize].clone().into_word(),
        }
    }

    fn make_object(&mut self, vm: &Vm, words: &mut Reader<'_>) {
        let memory = vm.heap().allocate_cell(words.number() as usize).wrapping_add(words.number() as usize);
        // SAFETY: the fields are within the cell, and make it a whole object.
        unsafe {
            memory.cast::<Header>().write(Header::new());
            for _ in 0..words.number() {
                let (offset, size, bits) = (words.number() as i32, words.number(), self.make(words.source()));
                memory.offset(offset as isize).copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), size as usize);
            }
            self.virtuals.push(Value::from_word(memory as u64));
        }
    }

    /// The frame of an inlined call, whose function or generator is `owner`.
    fn inlined_frame(owner: Value, site: &Site, caller: &Frame) -> &'static Frame {
        let frame = match GeneratorCore::of(&owner) {
            // The caller holds it, and compiled code has taken its registers.
            Some(core) => core.frame(),
            // SAFETY: what is not a generator is a function.
            None => Frame::boxed(unsafe { Obj::from_value(owner) }, site.body, site.continuation),
        };
        frame.continuation.set(site.continuation);
        frame.previous.set(caller);
        frame.depth.set(caller.depth.get() + 1);
        frame
    }
}

/// Fills `root` and makes the frames inlined in it. Returns the innermost, and the references that the activation held.
fn rebuild(
    vm: &Vm,
    compiled: &Compiled,
    exit: &Exit,
    root: &'static Frame,
    registers: Option<&Registers>,
    stack: usize,
) -> (&'static Frame, Owned) {
    let mut rebuilder = Rebuilder { registers, stack, virtuals: Vec::new(), floats: Vec::new() };
    let (mut words, mut frame, mut owned) = (compiled.table().read(exit), root, Owned::new());
    (0..words.number()).for_each(|_| rebuilder.make_object(vm, &mut words));
    for depth in 0..words.number() {
        let (site, mut count) = (&compiled.sites[words.number() as usize], words.number());
        if depth > 0 {
            let (_, owner) = (words.number(), rebuilder.make(words.source()));
            // SAFETY: an inlined frame's first slot is its function or its generator.
            (frame, count) = (Rebuilder::inlined_frame(unsafe { Value::from_word(owner) }, site, frame), count - 1);
        }
        frame.pc.set(&raw const site.body.instrs[site.index]);
        frame.initialize_registers(0);
        for _ in 0..count {
            // SAFETY: the slots after the first are the body's registers.
            unsafe { frame.first_register().add(words.number() as usize - 1).write(rebuilder.make(words.source())) };
        }
    }
    for _ in 0..words.number() {
        let word = rebuilder.make(words.source());
        // SAFETY: the activation holds a reference to each of these.
        owned.extend((word != 0).then(|| unsafe { Value::from_word(word) }));
    }
    (frame, owned)
}

/// Rebuilds the frames of an activation that is inside a call, and makes it exit when that returns.
pub(crate) fn abandon(vm: &Vm, jit: &Jit, frame: &'static Frame) -> &'static Frame {
    let slot = return_slot(frame);
    let (compiled, address) = jit.suspended_code(frame);
    let (map, landing) = compiled.call_at(address).expect("a call that can re-enter has an exit");
    let (innermost, owned) = rebuild(vm, &compiled, map, frame, None, slot as usize + size_of::<usize>());
    // SAFETY: the activation is suspended in a call, whose return address is here.
    unsafe { *slot = landing };
    compiled.abandoned.set(compiled.abandoned.get() + 1);
    // The call may be borrowing a temporary that no frame names, so these are released when it returns.
    jit.abandoned
        .borrow_mut()
        .insert(std::ptr::from_ref(frame) as usize, crate::Abandoned { compiled, innermost, _owned: owned });
    innermost
}

/// Counts an exit, and says whether it has just been taken too often.
fn has_worn_out(exit: &Exit) -> bool {
    exit.count.update(|count| count.saturating_add(1));
    exit.count.get() == TOLERATED_FAILURES
}

/// Discards the code if this exit keeps being taken. If the profile has nothing new to say, it is told to speculate less.
fn count_failure(vm: &Vm, compiled: &Compiled, exit: &Exit, reason: Reason) {
    if !has_worn_out(exit) {
        return;
    }
    let site = compiled.sites[exit.tag as usize];
    let instr = &site.body.instrs[site.index];
    if reason == Reason::NotANumber {
        site.body.makes_nans.set(true);
    } else if fingerprint(instr) == site.profile {
        instr.note(if instr.saw(seen::FAILED) { seen::FAILED_AGAIN } else { seen::FAILED });
    }
    Jit::of(vm).statistics.borrow_mut().record_failure(site.body, site.index, reason);
    compiled.invalidate(vm);
}

/// Inlined generators join the chain of handled exceptions only now, when no callee is left to have used it.
fn link_generators(vm: &Vm, root: &Frame, frame: &Frame) {
    if let Some(caller) = frame.below().filter(|_| !std::ptr::eq(frame, root)) {
        link_generators(vm, root, caller);
        GeneratorCore::owning(frame).inspect(|core| core.link_handled(vm));
    }
}

/// Where every exit goes. Returns what the compiled function is to return.
pub(crate) extern "C" fn take_exit(
    vm: &Vm,
    root: &'static Frame,
    compiled: &Compiled,
    index: u32,
    registers: &Registers,
) -> u64 {
    let (jit, alive) = (Jit::of(vm), compiled.retain());
    let map = &compiled.table().exits[index as usize];
    let mut reason = if map.kind == ExitKind::Interrupt { Reason::Interrupt } else { Reason::ALL[map.reason as usize] };
    let abandoned = (!root.is_compiled())
        .then(|| jit.abandoned.borrow_mut().remove(&(std::ptr::from_ref(root) as usize)))
        .flatten();
    let frame = match abandoned {
        Some(abandoned) => {
            abandoned.compiled.abandoned.set(compiled.abandoned.get() - 1);
            abandoned.innermost
        }
        None => rebuild(vm, compiled, map, root, Some(registers), registers.general[4] as usize).0,
    };
    frame.make_top(vm);
    link_generators(vm, root, frame);
    if let Some(observer) = jit.observer.get() {
        let has_raised = matches!(map.kind, ExitKind::Call { .. }) && registers.general[0] == 0;
        observer.exited(vm, compiled.address(), index, if has_raised { Reason::Raised } else { reason }, frame);
    }
    let mut step = Step::Continue;
    match (map.kind, registers.general[0]) {
        (ExitKind::Call { .. }, 0) => (reason, step) = (Reason::Raised, Step::Raise),
        (ExitKind::Call { .. }, word) => {
            let continuation = match reason {
                Reason::AfterSpecial => Continuation::Special,
                Reason::AfterInit => Continuation::Construct,
                _ => Continuation::Value,
            };
            // SAFETY: every call that can re-enter returns a reference.
            step = run::complete(vm, frame, continuation, unsafe { Value::from_word(word) });
        }
        _ if reason == Reason::Unwinding => step = Step::Raise,
        // The interpreter counts depth exactly, and must not come straight back.
        _ if reason == Reason::Depth => {
            frame.advance(i32::from(frame.instr().op == Op::Enter && frame.depth.get() <= vm.recursion_limit.get()))
        }
        _ if (reason as u8) < Reason::Interrupt as u8 => count_failure(vm, compiled, map, reason),
        _ => {}
    }
    // An instruction that had raised nothing when it was compiled can do better now.
    if matches!(step, Step::Raise) && has_worn_out(map) && !compiled.sites[map.tag as usize].had_raised {
        compiled.invalidate(vm);
    }
    jit.statistics.borrow_mut().record_exit(reason);
    compiled.release_if_idle();

    let is_raising = !matches!(step, Step::Continue);
    let result = match (root.is_hosted.get(), is_raising) {
        (true, false) => RESUME,
        (true, true) => RESUME_RAISING,
        (false, _) => run::interpret(vm, is_raising).map_or(0, Value::into_word),
    };
    drop(jit.exiting.replace(alive));
    result
}
