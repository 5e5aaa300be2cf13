//! Rewrites short runs of instructions, and threads jumps.

use imugi_bytecode::Opcode::*;
use imugi_bytecode::operand::{compare, intrinsic1};
use imugi_syntax::ast::UnaryOperator;

use super::folding::Constants;
use super::{Graph, swaps};
use crate::instruction::{Instruction, Op, Op::Real};

impl Graph {
    pub(super) fn peephole(&mut self, block: usize, constants: &mut Constants) {
        let code = &mut self.blocks[block].code;
        for index in 0..code.len() {
            rewrite(code, index, constants);
        }
        // Each step follows one jump, so the bound only matters for a cycle of jumps.
        for _ in 0..self.blocks.len() {
            if self.thread_jump(block).is_none() {
                break;
            }
        }
        swaps::simplify(&mut self.blocks[block].code);
    }

    /// Sends the block's jump straight to where its target would go next.
    fn thread_jump(&mut self, block: usize) -> Option<()> {
        let jump = self.blocks[block].jump()?;
        let next = *self.blocks[jump.target()].code.first()?;
        let op = match (jump.op, next.op) {
            (Op::JumpIfFalse, Op::JumpIfTrue) | (Op::JumpIfTrue, Op::JumpIfFalse) => {
                self.retarget(block, self.blocks[jump.target()].next?);
                return Some(());
            }
            (Op::JumpNoInterrupt, Op::Jump) => Op::Jump,
            (Op::Jump | Op::JumpNoInterrupt, Op::Jump | Op::JumpNoInterrupt)
            | (Real(PopJumpIfFalse | PopJumpIfTrue | PopJumpIfNone | PopJumpIfNotNone), Op::Jump)
            | (Op::JumpIfFalse, Op::Jump | Op::JumpIfFalse)
            | (Op::JumpIfTrue, Op::Jump | Op::JumpIfTrue) => jump.op,
            _ => return None,
        };
        (jump.arg != next.arg).then_some(())?;
        // The old jump stays as a `NOP`, so that a tracer still sees its line.
        let block = &mut self.blocks[block];
        block.code.last_mut()?.erase();
        block.append(Instruction::new(op, next.arg, next.span));
        Some(())
    }
}

fn rewrite(code: &mut [Instruction], index: usize, constants: &mut Constants) {
    let Instruction { op: Real(opcode), arg, .. } = code[index] else { return };
    let next = code.get(index + 1).copied().unwrap_or(Instruction::new(Nop, 0, code[index].span));
    let mut merge = |opcode, arg| {
        code[index].erase();
        code[index + 1].set(Real(opcode), arg);
    };
    match (opcode, next.op) {
        (BuildTuple, Real(UnpackSequence)) if arg == next.arg && (1..=3).contains(&arg) => merge(Swap, arg),
        (CompareOp, Real(ToBool)) => merge(opcode, arg | compare::TO_BOOL),
        (IsOp | ContainsOp | ToBool | UnaryNot, Real(ToBool)) => merge(opcode, arg),
        (IsOp | ContainsOp, Real(UnaryNot)) => merge(opcode, arg ^ 1),
        (UnaryNot, Real(UnaryNot)) => merge(Nop, 0),
        (LoadGlobal, Real(PushNull)) if arg & 1 == 0 => {
            code[index].arg |= 1;
            code[index + 1].erase();
        }
        (StoreFast, Real(StoreFast)) if arg == next.arg && code[index].line() == next.line() => {
            code[index].set(PopTop, 0)
        }
        (Swap, _) if arg == 1 => code[index].erase(),
        (ListAppend | SetAdd, Real(GetIter | ContainsOp)) => {
            constants.fold_appended(code, index, index + 1, if opcode == SetAdd { BuildSet } else { BuildList });
        }
        (BuildTuple, _) => constants.fold_tuple(code, index),
        (BuildList | BuildSet, _) => {
            constants.fold_display(code, index, opcode, next.is(GetIter) || next.is(ContainsOp))
        }
        (CallIntrinsic1, _) if arg == intrinsic1::LIST_TO_TUPLE => {
            constants.fold_appended(code, index, index, BuildList);
            if code[index].is(CallIntrinsic1) && next.is(GetIter) {
                code[index].erase();
            }
        }
        (CallIntrinsic1, _) if arg == intrinsic1::UNARY_POSITIVE => {
            constants.fold_unary(code, index, UnaryOperator::UAdd)
        }
        (UnaryNot, _) => constants.fold_unary(code, index, UnaryOperator::Not),
        (UnaryInvert, _) => constants.fold_unary(code, index, UnaryOperator::Invert),
        (UnaryNegative, _) => constants.fold_unary(code, index, UnaryOperator::USub),
        (BinaryOp, _) => constants.fold_binary(code, index),
        _ => {}
    }
}
