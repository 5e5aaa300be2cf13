//! Removes what has no effect: dead blocks, needless jumps, `NOP`s and unused constants.

use imugi_bytecode::Opcode::*;

use super::Graph;
use crate::IndexSet;
use crate::constants::ConstantId;
use crate::instruction::{Instruction, Op};

const MAX_INLINED_EXIT: usize = 4;

impl Graph {
    /// Replaces a jump with a copy of its target, if that is a short exit or has no line of its own.
    pub(super) fn inline_jump_targets(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in 0..self.blocks.len() {
                changed |= self.inline_jump_target(block);
            }
        }
    }

    fn inline_jump_target(&mut self, block: usize) -> bool {
        let Some(jump) = self.blocks[block].jump().filter(|jump| jump.op.is_unconditional_jump()) else { return false };
        let target = &self.blocks[jump.target()];
        let is_artificial = !target.falls_through() && target.has_no_lines();
        if jump.target() == block || !(is_artificial || target.leaves_frame() && target.code.len() <= MAX_INLINED_EXIT)
        {
            return false;
        }
        let mut copy = target.code.clone();
        if let Some(last) = copy.last_mut().filter(|last| last.op == Op::JumpNoInterrupt) {
            last.op = jump.op;
        }
        let code = &mut self.blocks[block].code;
        code.pop();
        code.push(Instruction { op: Nop.into(), arg: 0, ..jump });
        code.append(&mut copy);
        true
    }

    /// Empties the blocks that cannot be reached, and counts the others' predecessors.
    pub(super) fn remove_unreachable(&mut self) {
        for block in &mut self.blocks {
            block.predecessors = 0;
        }
        let mut edges = vec![0];
        while let Some(block) = edges.pop() {
            let block = &mut self.blocks[block];
            block.predecessors += 1;
            if block.predecessors == 1 {
                edges.extend(block.fallthrough());
                edges.extend(
                    block.code.iter().filter(|instruction| instruction.op.has_target()).map(Instruction::target),
                );
            }
        }
        for block in self.blocks.iter_mut().filter(|block| block.predecessors == 0) {
            block.code.clear();
            block.is_handler = false;
        }
    }

    /// Removes the `NOP`s that a tracer would not miss, and says whether there were any.
    pub(super) fn remove_nops(&mut self, block: usize) -> bool {
        let Some(first) = self.blocks[block].code.iter().position(|instruction| instruction.is(Nop)) else {
            return false;
        };
        let mut code = std::mem::take(&mut self.blocks[block].code);
        let mut kept = first;
        for index in first..code.len() {
            let instruction = code[index];
            let line = instruction.line();
            if instruction.is(Nop) {
                if line < 0 || kept > 0 && code[kept - 1].line() == line {
                    continue;
                }
                match code.get_mut(index + 1) {
                    Some(next) if next.line() == line => continue,
                    Some(next) if next.line() < 0 => {
                        next.span = instruction.span;
                        continue;
                    }
                    None if self.line_after(block) == Some(line) => continue,
                    _ => {}
                }
            }
            code[kept] = instruction;
            kept += 1;
        }
        let changed = kept < code.len();
        self.blocks[block].code = code;
        self.blocks[block].truncate(kept);
        changed
    }

    fn line_after(&self, block: usize) -> Option<i32> {
        let next = &self.blocks[self.first_nonempty(self.blocks[block].next)?];
        next.code.iter().find(|instruction| !instruction.is(Nop) || instruction.line() != -1).map(Instruction::line)
    }

    /// Removes constants and copies that are popped at once.
    pub(super) fn remove_discarded_values(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            let mut previous: Option<(usize, usize)> = None;
            self.each_block(|graph, block| {
                graph.remove_nops(block);
                previous = previous.filter(|_| !graph.blocks[block].is_labelled);
                for index in 0..graph.blocks[block].code.len() {
                    if let Some((earlier_block, earlier_index)) = previous.replace((block, index))
                        && graph.blocks[block].code[index].is(PopTop)
                        && let earlier = &mut graph.blocks[earlier_block].code[earlier_index]
                        && (earlier.is(LoadConst) || earlier.is(LoadSmallInt) || earlier.is(Copy) && earlier.arg == 1)
                    {
                        earlier.erase();
                        graph.blocks[block].code[index].erase();
                        changed = true;
                    }
                }
            });
        }
    }

    pub(super) fn remove_nops_and_jumps(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            self.each_block(|graph, block| changed |= graph.remove_nops(block));
            self.each_block(|graph, block| {
                if let Some(jump) = graph.blocks[block].jump().filter(|jump| jump.op.is_unconditional_jump())
                    && graph.first_nonempty(Some(jump.target())) == graph.first_nonempty(graph.blocks[block].next)
                    && let Some(jump) = graph.blocks[block].code.last_mut()
                {
                    jump.erase();
                    changed = true;
                }
            });
        }
    }

    /// Drops the constants that nothing loads. The first always stays, since it may be a docstring.
    pub(super) fn renumber_constants(&mut self, constants: &IndexSet<ConstantId>) -> Vec<ConstantId> {
        let mut is_used: Vec<bool> = (0..constants.len()).map(|index| index == 0).collect();
        for load in self.instructions_mut().filter(|instruction| instruction.is(LoadConst)) {
            is_used[load.arg as usize] = true;
        }
        let (mut kept, mut numbers) = (Vec::new(), Vec::with_capacity(constants.len()));
        for (&constant, is_used) in constants.iter().zip(is_used) {
            numbers.push(kept.len() as u32);
            kept.extend(is_used.then_some(constant));
        }
        for load in self.instructions_mut().filter(|instruction| instruction.is(LoadConst)) {
            load.arg = numbers[load.arg as usize];
        }
        kept
    }
}
