//! Threaded dispatch: each instruction has a handler, which tries ever slower paths and jumps to the next one's.

use imugi_core::{Raised, Result};
use imugi_core::{Value, Vm};

use super::machine::{Machine, destroy, needs_attention, variant_of};
use super::{Step, calls, generic, unwind};
use crate::body::{Body, Instr, Op, for_each_op};
use crate::frame::Frame;

pub(crate) type Handler = fn(&Vm, &'static Frame, &'static Instr, *const u8) -> Step;

pub(crate) fn own_handler(instr: &Instr, local_count: usize) -> Handler {
    static HANDLERS: [[Handler; 4]; Op::ALL.len()] = for_each_op!(handle);
    HANDLERS[instr.op as usize][usize::from(variant_of(instr, local_count))]
}

impl Body {
    /// Makes an instruction save the frame's counter, which fast paths keep in a machine register.
    pub fn save_counter_at(&self, index: usize) {
        static HANDLERS: [[Handler; 4]; Op::ALL.len()] = for_each_op!(handle_saving);
        let instr = &self.instrs[index];
        if !self.is_diverted.get() {
            instr.handler.set(HANDLERS[instr.op as usize][usize::from(variant_of(instr, self.local_count))]);
        }
    }
}

fn handle_saving<const OP: usize, const VARIANT: u8>(
    vm: &Vm,
    frame: &'static Frame,
    instr: &'static Instr,
    constants: *const u8,
) -> Step {
    frame.pc.set(instr);
    handle::<OP, VARIANT>(vm, frame, instr, constants)
}

/// The handler of every instruction of a diverted body.
pub(crate) fn handle_diverted(vm: &Vm, frame: &'static Frame, instr: &'static Instr, constants: *const u8) -> Step {
    frame.pc.set(instr);
    match crate::monitor::redirect(vm, frame) {
        Ok(true) => Step::Continue,
        Ok(false) => own_handler(instr, frame.body().local_count)(vm, frame, instr, constants),
        Err(Raised) => Step::Raise,
    }
}

impl Machine<'_> {
    /// Goes on to the instruction's handler. Each handler ends with this, as a call that the optimiser turns into a
    /// jump. Rust does not promise that, so every so many loops and calls return to `interpret`.
    #[inline(always)]
    fn dispatch(self) -> Step {
        if cfg!(debug_assertions) {
            self.frame.pc.set(self.instr);
            return Step::Continue;
        }
        self.run_handler()
    }

    #[inline(always)]
    fn run_handler(self) -> Step {
        self.instr.handler.get()(self.vm, self.frame, self.instr, self.constants)
    }
}

impl Machine<'_> {
    /// Goes on after `previous` has run.
    #[inline(always)]
    fn proceed(self, previous: &Instr) -> Step {
        match self.dead {
            [0, 0] => self.dispatch(),
            [first, second] => bury(self.vm, self.frame, self.instr, previous, first, second),
        }
    }
}

#[inline(never)]
fn handle<const OP: usize, const VARIANT: u8>(
    vm: &Vm,
    frame: &'static Frame,
    instr: &'static Instr,
    constants: *const u8,
) -> Step {
    let mut machine = Machine { vm, frame, instr, constants, dead: [0; 2], variant: VARIANT };
    let has_common_path = matches!(
        Op::ALL[OP],
        Op::GetAttr
            | Op::GetMethod
            | Op::SetAttr
            | Op::CompareJump
            | Op::JumpIf
            | Op::GetItem
            | Op::ForIter
            | Op::Call
            | Op::Return
    );
    match if has_common_path { machine.common_path(Op::ALL[OP]) } else { Some(machine.fast_path(Op::ALL[OP])) } {
        Some(true) => machine.proceed(instr),
        Some(false) if Op::ALL[OP] == Op::Call => handle_builtin_call(vm, frame, instr, constants),
        Some(false) => handle_slowly::<OP>(vm, frame, instr),
        None => handle_less_common::<OP>(vm, frame, instr, constants),
    }
}

#[inline(never)]
fn handle_less_common<const OP: usize>(
    vm: &Vm,
    frame: &'static Frame,
    instr: &'static Instr,
    constants: *const u8,
) -> Step {
    let mut machine = Machine { vm, frame, instr, constants, dead: [0; 2], variant: 0 };
    if machine.fast_path(Op::ALL[OP]) { machine.proceed(instr) } else { handle_slowly::<OP>(vm, frame, instr) }
}

#[inline(never)]
fn handle_builtin_call(vm: &Vm, frame: &'static Frame, instr: &'static Instr, constants: *const u8) -> Step {
    match calls::call_plain_builtin(vm, frame, instr) {
        Some(true) if !needs_attention(vm) => {
            let mut machine = Machine { vm, frame, instr, constants, dead: [0; 2], variant: 0 };
            machine.jump(1);
            machine.dispatch()
        }
        Some(true) => {
            frame.advance(1);
            Step::Continue
        }
        Some(false) => Step::Raise,
        None => handle_slowly::<{ Op::Call as usize }>(vm, frame, instr),
    }
}

/// Frees what `previous` released. It is apart so that the fast paths make no call, and so save no register.
#[inline(never)]
fn bury(vm: &Vm, frame: &'static Frame, instr: &'static Instr, previous: &Instr, first: u64, second: u64) -> Step {
    // After a return, the instruction that ran last in this frame is the call.
    let previous = if matches!(previous.op, Op::Return | Op::Yield) { frame.instr() } else { previous };
    if first != 0 {
        destroy(vm, previous, first);
    }
    if second != 0 {
        destroy(vm, previous, second);
    }
    Machine { vm, frame, instr, constants: frame.body().constants_end(), dead: [0; 2], variant: 0 }.dispatch()
}

#[inline(never)]
fn slow_path<const OP: usize>(vm: &Vm, frame: &'static Frame, instr: &'static Instr) -> Step {
    frame.pc.set(instr);
    generic::slow_path(vm, Op::ALL[OP], frame, instr)
}

#[inline(never)]
fn handle_slowly<const OP: usize>(vm: &Vm, frame: &'static Frame, instr: &'static Instr) -> Step {
    match slow_path::<OP>(vm, frame, instr) {
        Step::Continue if !needs_attention(vm) && !matches!(Op::ALL[OP], Op::Enter | Op::Loop) => {
            Machine::load(vm).dispatch()
        }
        step => step,
    }
}

/// Runs the innermost frame, and those below it, until one that Rust or compiled code called has stopped. That one
/// stays linked. With `raising`, it starts by unwinding.
#[inline(never)]
pub fn interpret(vm: &Vm, raising: bool) -> Result<Value> {
    let mut step = if raising { Step::Raise } else { Step::Continue };
    loop {
        step = match step {
            Step::Continue => {
                vm.run_deferred();
                Machine::load(vm).run_handler()
            }
            Step::Raise => unwind::unwind(vm, true),
            Step::Reraise => unwind::unwind(vm, false),
            Step::Exit => {
                return Frame::top(vm)
                    .and_then(|frame| frame.register(frame.body().pending_instance()).take())
                    .ok_or(Raised);
            }
            Step::Fail => return Err(Raised),
        };
    }
}
