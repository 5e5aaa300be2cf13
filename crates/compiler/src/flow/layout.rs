//! Orders the blocks, and lowers pseudo-instructions to what the interpreter has.

use imugi_bytecode::Opcode::*;

use super::{Block, Graph};
use crate::instruction::{Instruction, NOWHERE, Op, Op::Real};

impl Graph {
    /// Moves the blocks that only an exception can reach to the end.
    pub(super) fn move_cold_blocks_last(&mut self) {
        let handlers: Vec<_> = (0..self.blocks.len()).filter(|&block| self.blocks[block].is_handler).collect();
        if handlers.is_empty() {
            return;
        }
        // `None` is left for unreachable blocks, which stay where they are.
        let mut is_cold = vec![None; self.blocks.len()];
        for (mut pending, coldness) in [(vec![0], false), (handlers, true)] {
            while let Some(id) = pending.pop() {
                if is_cold[id].is_none() {
                    is_cold[id] = Some(coldness);
                    let block = &self.blocks[id];
                    pending.extend(block.fallthrough().into_iter().chain(block.jump().map(|jump| jump.target())));
                }
            }
        }
        for block in 0..self.blocks.len() {
            if let Some(next) = self.blocks[block].fallthrough()
                && (is_cold[block], is_cold[next]) == (Some(true), Some(false))
            {
                let code = vec![Instruction::new(Op::JumpNoInterrupt, next as u32, NOWHERE)];
                self.insert_after(block, Block { code, predecessors: 1, ..Block::default() });
                is_cold.push(Some(true));
            }
        }
        let mut order: Vec<_> = self.order().collect();
        order.sort_by_key(|&block| is_cold[block] == Some(true));
        for (position, &block) in order.iter().enumerate() {
            self.blocks[block].next = order.get(position + 1).copied();
        }
        self.remove_nops_and_jumps();
    }

    pub(super) fn expand_keeping_jumps(&mut self) {
        for block in &mut self.blocks {
            if let Some(jump) = block.code.pop_if(|last| matches!(last.op, Op::JumpIfFalse | Op::JumpIfTrue)) {
                let branch = if jump.op == Op::JumpIfFalse { PopJumpIfFalse } else { PopJumpIfTrue };
                let steps = [(Copy, 1), (ToBool, 0), (branch, jump.arg)];
                block.code.extend(steps.map(|(opcode, arg)| Instruction { op: opcode.into(), arg, ..jump }));
            }
        }
    }

    pub(super) fn replace_pseudo_instructions(&mut self) {
        for instruction in self.instructions_mut() {
            match instruction.op {
                Op::LoadClosure => instruction.op = LoadFast.into(),
                Op::StoreFastMaybeNull => instruction.op = StoreFast.into(),
                op if op.is_setup() => instruction.erase(),
                _ => {}
            }
        }
    }

    /// Conditional jumps only go forwards, and are followed by `NOT_TAKEN` for monitoring tools.
    pub(super) fn make_branches_forward(&mut self) {
        let mut is_behind = vec![false; self.blocks.len()];
        for block in Vec::from_iter(self.order()) {
            is_behind[block] = true;
            let Block { code, next: Some(next), .. } = &mut self.blocks[block] else { continue };
            let Some(jump) = code.last_mut() else { continue };
            let opposite = match jump.op {
                Real(PopJumpIfFalse) => PopJumpIfTrue,
                Real(PopJumpIfTrue) => PopJumpIfFalse,
                Real(PopJumpIfNone) => PopJumpIfNotNone,
                Real(PopJumpIfNotNone) => PopJumpIfNone,
                _ => continue,
            };
            let (target, not_taken) = (jump.target(), Instruction::new(NotTaken, 0, jump.span));
            if is_behind[target] {
                let code = vec![not_taken, Instruction::new(Op::Jump, jump.arg, jump.span)];
                jump.set(opposite, *next as u32);
                self.insert_after(block, Block { code, depth: self.blocks[target].depth, ..Block::default() });
            } else {
                self.blocks[block].append(not_taken);
            }
        }
    }
}
