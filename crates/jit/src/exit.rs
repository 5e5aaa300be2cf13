//! Deoptimisation: rebuilding exact interpreter frames from an exit's map.

use imugi_backend::{ExitKind, ExitMap, Location, Registers, Source};
use imugi_core::watch::Dependent;
use imugi_core::{Header, Obj, Value, Vm};
use imugi_interpreter::GeneratorCore;
use imugi_interpreter::body::{Op, seen};
use imugi_interpreter::frame::{Continuation, Frame};
use imugi_interpreter::run::{self, Step};
use imugi_interpreter::tier::{RESUME, RESUME_RAISING};
use imugi_ir::Width;

use crate::Jit;
use crate::compiled::{Compiled, fingerprint, return_slot};

/// An exit costs about a thousandth of a compilation, so code is not discarded for the first few.
const TOLERATED_FAILURES: u32 = 100;

macro_rules! reasons {
    ($($name:ident $text:literal)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Reason { $($name),* }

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
            Source::Object(Location::Constant(0)) => 0,
            _ => self.make_word(source),
        }
    }

    fn make_word(&mut self, source: Source) -> u64 {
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

    /// Fills `root` and makes the frames inlined in it. Returns the innermost.
    fn rebuild(mut self, vm: &Vm, compiled: &Compiled, map: &ExitMap, root: &'static Frame) -> &'static Frame {
        for object in &map.virtuals {
            let memory = vm
                .heap()
                .allocate_cell(object.layout.page_offset as usize)
                .wrapping_offset(object.layout.prefix as isize);
            // SAFETY: the layout lists every field but the count, and they are within the cell.
            unsafe {
                memory.cast::<Header>().write(Header::new());
                for &(place, source) in &object.fields {
                    let (bits, size) = (self.make(source), place.width.size() as usize);
                    debug_assert!(place.width != Width::F32);
                    memory.offset(place.offset as isize).copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), size);
                }
                self.virtuals.push(Value::from_word(memory as u64));
            }
        }
        let mut frame = root;
        for (depth, description) in map.frames.iter().enumerate() {
            let site = &compiled.sites[description.tag as usize];
            if depth > 0 {
                // SAFETY: an inlined frame's first slot is its function, or its generator.
                let owner = unsafe { Value::from_word(self.make(description.slots[0])) };
                let callee = match GeneratorCore::of(&owner) {
                    // The caller holds it, and compiled code has taken its registers.
                    Some(core) => core.frame(),
                    // SAFETY: as above.
                    None => Frame::boxed(unsafe { Obj::from_value(owner) }, site.body, site.continuation),
                };
                callee.continuation.set(site.continuation);
                callee.previous.set(frame);
                callee.depth.set(frame.depth.get() + 1);
                frame = callee;
            }
            frame.pc.set(&raw const site.body.instrs[site.index]);
            for (index, &source) in description.slots[1..].iter().enumerate() {
                // SAFETY: there is a slot for each register, whose old content belonged to compiled code.
                unsafe { frame.first_register().add(index).write(self.make(source)) };
            }
        }
        frame
    }

    fn owned(&self, map: &ExitMap) -> Owned {
        // SAFETY: the activation holds one reference to each, and will not release it itself.
        map.owned
            .iter()
            .map(|&location| self.read(location))
            .filter(|&word| word != 0)
            .map(|word| unsafe { Value::from_word(word) })
            .collect()
    }
}

fn rebuild(
    vm: &Vm,
    compiled: &Compiled,
    map: &ExitMap,
    root: &'static Frame,
    registers: Option<&Registers>,
    stack: usize,
) -> (&'static Frame, Owned) {
    let rebuilder = Rebuilder { registers, stack, virtuals: Vec::new(), floats: Vec::new() };
    let owned = rebuilder.owned(map);
    (rebuilder.rebuild(vm, compiled, map, root), owned)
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

/// Discards the code if this exit keeps being taken. If the profile has nothing new to say, it is told to speculate less.
fn count_failure(vm: &Vm, compiled: &Compiled, index: usize, reason: Reason) {
    let (map, count) = &compiled.exits()[index];
    count.set(count.get() + 1);
    let Some(site) =
        map.frames.last().map(|frame| compiled.sites[frame.tag as usize]).filter(|_| count.get() == TOLERATED_FAILURES)
    else {
        return;
    };
    let instr = &site.body.instrs[site.index];
    if reason == Reason::NotANumber {
        site.body.makes_nans.set(true);
    } else if fingerprint(instr) == site.profile {
        instr.note(if instr.saw(seen::FAILED) { seen::FAILED_AGAIN } else { seen::FAILED });
    }
    Jit::of(vm).statistics.borrow_mut().record_failure(site.body, site.index, reason);
    compiled.invalidate(vm);
}

/// Discards the code if exceptions keep coming from an instruction that had raised none when it was compiled.
fn count_raise(vm: &Vm, compiled: &Compiled, index: usize) {
    let (map, count) = &compiled.exits()[index];
    count.set(count.get().saturating_add(1));
    if count.get() == TOLERATED_FAILURES
        && map.frames.last().is_some_and(|frame| !compiled.sites[frame.tag as usize].had_raised)
    {
        compiled.invalidate(vm);
    }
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
    let map = &compiled.exits()[index as usize].0;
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
        _ if (reason as u8) < Reason::Interrupt as u8 => count_failure(vm, compiled, index as usize, reason),
        _ => {}
    }
    if matches!(step, Step::Raise) {
        count_raise(vm, compiled, index as usize);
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
