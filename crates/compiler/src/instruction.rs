//! Instructions as the compiler holds them: real opcodes, and pseudo-instructions that never reach `co_code`.

use imugi_bytecode::Opcode::{self, *};
use imugi_syntax::ast::Span;

/// An instruction that takes its predecessor's location, if it has only one predecessor.
pub const NOWHERE: Span = Span { lineno: -1, col_offset: -1, end_lineno: -1, end_col_offset: -1 };
/// An instruction that takes its successor's location.
pub const AS_NEXT: Span = Span { lineno: -2, col_offset: -2, end_lineno: -2, end_col_offset: -2 };

/// The most values that an expression may pile on the stack before it is built piecewise instead.
pub const STACK_GUIDELINE: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Real(Opcode),
    /// Marks the place of the label in its argument.
    Label,
    Jump,
    JumpNoInterrupt,
    /// Like `POP_JUMP_IF_FALSE`, but takes any value and keeps it.
    JumpIfFalse,
    JumpIfTrue,
    LoadClosure,
    StoreFastMaybeNull,
    /// Starts a protected range, whose handler receives the exception.
    SetupFinally,
    /// Starts a protected range, whose handler also receives the raising instruction's position.
    SetupCleanup,
    /// As `SetupCleanup`, but the value on top of the stack is not kept for the handler.
    SetupWith,
    PopBlock,
}

impl From<Opcode> for Op {
    fn from(opcode: Opcode) -> Self {
        Op::Real(opcode)
    }
}

impl Op {
    pub fn is_unconditional_jump(self) -> bool {
        matches!(self, Op::Jump | Op::JumpNoInterrupt)
    }

    /// `END_ASYNC_FOR` counts, because its argument names another instruction.
    pub fn is_jump(self) -> bool {
        match self {
            Op::Real(opcode) => opcode.has_jump(),
            _ => matches!(self, Op::Jump | Op::JumpNoInterrupt | Op::JumpIfFalse | Op::JumpIfTrue),
        }
    }

    pub fn is_setup(self) -> bool {
        matches!(self, Op::SetupFinally | Op::SetupCleanup | Op::SetupWith)
    }

    pub fn has_target(self) -> bool {
        self.is_jump() || self.is_setup()
    }

    pub fn leaves_frame(self) -> bool {
        matches!(self, Op::Real(ReturnValue | RaiseVarargs | Reraise))
    }

    pub fn stack_effect(self, arg: u32, jump: bool) -> i32 {
        match self {
            Op::Real(opcode) => opcode.stack_effect(arg, jump),
            Op::LoadClosure => 1,
            Op::StoreFastMaybeNull => -1,
            Op::SetupFinally | Op::SetupWith if jump => 1,
            Op::SetupCleanup if jump => 2,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub op: Op,
    /// For an instruction with a target, this is a label until the graph is built, and then a block.
    pub arg: u32,
    /// The block that handles exceptions raised here.
    pub handler: Option<u32>,
    pub span: Span,
}

impl Instruction {
    pub fn new(op: impl Into<Op>, arg: u32, span: Span) -> Self {
        Self { op: op.into(), arg, handler: None, span }
    }

    pub fn is(&self, opcode: Opcode) -> bool {
        self.op == Op::Real(opcode)
    }

    pub fn set(&mut self, op: impl Into<Op>, arg: u32) {
        (self.op, self.arg) = (op.into(), arg);
    }

    /// Leaves a `NOP`, which survives only if it alone marks its line.
    pub fn erase(&mut self) {
        self.set(Nop, 0);
    }

    pub fn target(&self) -> usize {
        self.arg as usize
    }

    pub fn line(&self) -> i32 {
        self.span.lineno
    }
}
