//! The interpreter.
//!
//! `dispatch` threads the fast paths together. Everything else works on the innermost frame's saved counter and says what to do
//! next with a `Step`, so calls, returns and generator switches never recurse on the Rust stack.

mod bind;
mod calls;
mod dispatch;
mod fast_paths;
mod generic;
mod machine;
mod switch;
mod unwind;

use std::mem::MaybeUninit;

pub use calls::{call, call_with_namespace, complete, constructor, eval_code, interpret_call};
pub use dispatch::interpret;
pub(crate) use dispatch::{Handler, handle_diverted, own_handler};
pub(crate) use generic::conclude;
pub use generic::{evaluate, evaluate_rest, exhausted, special_for};
use imugi_core::{Raised, Result, Value, Vm};

use crate::body::{Instr, Op, Operand};
use crate::frame::Frame;
use crate::tier::Tier;

/// The stack that compiled code leaves for the interpreter and builtins.
const COMPILED_STACK_MARGIN: usize = 1 << 20;

/// It has no fields, since handlers that return a pair are not reliably compiled to jumps.
pub enum Step {
    /// Run the innermost frame's instruction.
    Continue,
    /// Unwind from it.
    Raise,
    /// The same, without a traceback entry for this frame.
    Reraise,
    /// The frame that the interpreter was entered for has stopped, with its result in its last register.
    Exit,
    /// That frame has raised.
    Fail,
}

impl From<Result<()>> for Step {
    #[inline(always)]
    fn from(result: Result<()>) -> Step {
        result.map_or(Step::Raise, |()| Step::Continue)
    }
}

/// Runs a linked frame that is at an entry point, until it returns or yields. It stays linked.
#[inline(always)]
pub(crate) fn run_frame(vm: &Vm, frame: &Frame) -> Result<Value> {
    let code = frame.instr().entry_point().code.get();
    match Tier::of(vm) {
        Some(tier) if code != 0 && !vm.is_stack_low(COMPILED_STACK_MARGIN) => {
            frame.is_hosted.set(false);
            // SAFETY: the code was compiled for this entry point, and returns a reference or null.
            unsafe {
                let word = tier.run(vm, frame, code);
                if word == 0 { Err(Raised) } else { Ok(Value::from_word(word)) }
            }
        }
        _ => interpret(vm, false),
    }
}

impl Frame {
    /// An input, which may be null. The borrow lasts until the instruction writes a register.
    #[inline(always)]
    pub(crate) fn optional(&self, operand: Operand) -> &Option<Value> {
        let base =
            if operand.offset() < 0 { self.body().constants_end() as usize } else { std::ptr::from_ref(self) as usize };
        // SAFETY: the translator only makes operands that are within the frame or the constants.
        unsafe { &*(base.wrapping_add_signed(operand.offset()) as *const Option<Value>) }
    }

    /// An input that the translator knows is not null.
    #[inline(always)]
    fn input(&self, operand: Operand) -> &Value {
        // SAFETY: as in CPython, well-formed bytecode checks a variable that may be unbound.
        unsafe { self.optional(operand).as_ref().unwrap_unchecked() }
    }

    /// A reference to an input, moved out of its register if the instruction consumes it.
    #[inline(always)]
    fn acquire(&self, operand: Operand) -> Option<Value> {
        if operand.is_consumed() { self.register(operand).take() } else { self.optional(operand).clone() }
    }

    #[inline(always)]
    fn release_inputs(&self, op: Op, instr: &Instr) {
        for &input in self.body().inputs_of(op, instr) {
            if input.is_consumed() {
                self.register(input).set(None);
            }
        }
    }

    #[inline(always)]
    fn store(&self, dst: Operand, value: Option<Value>) {
        if dst != Operand::NOWHERE {
            self.register(dst).set(value);
        }
    }
}

/// Room for an instruction's inputs side by side, without references of their own.
struct Aliases {
    few: [MaybeUninit<u64>; 8],
    many: Vec<u64>,
}

impl Aliases {
    #[inline(always)]
    fn new() -> Aliases {
        Aliases { few: [MaybeUninit::uninit(); 8], many: Vec::new() }
    }

    /// The inputs that are not null. The registers keep them alive until the instruction finishes.
    #[inline(always)]
    fn gather(&mut self, frame: &Frame, operands: &[Operand]) -> &mut [Value] {
        let start: *mut u64 = if operands.len() <= self.few.len() {
            self.few.as_mut_ptr().cast()
        } else {
            self.many.reserve(operands.len());
            self.many.as_mut_ptr()
        };
        let mut count = 0;
        // SAFETY: there is room for every operand, and the first `count` words are values, which are never dropped.
        unsafe {
            for &operand in operands {
                let word = frame.optional(operand).as_ref().map_or(0, Value::word);
                start.add(count).write(word);
                count += usize::from(word != 0);
            }
            std::slice::from_raw_parts_mut(start.cast(), count)
        }
    }
}
