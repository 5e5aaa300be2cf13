//! Gives locations to artificial instructions, so that every way out of a frame has a line (PEP 626).

use imugi_bytecode::Opcode::*;

use super::{Block, Graph};
use crate::instruction::{NOWHERE, Op};

impl Block {
    /// Whether a frame can end or be interrupted here with no line to show for it.
    fn needs_line(&self) -> bool {
        let can_be_interrupted = |op| matches!(op, Op::Jump | Op::Real(Call | CallKw | CallFunctionEx | Resume));
        self.has_no_lines()
            && (self.leaves_frame() || self.code.iter().any(|instruction| can_be_interrupted(instruction.op)))
    }
}

impl Graph {
    pub(super) fn resolve_lines(&mut self) {
        self.each_block(Self::unshare_target);
        self.each_block(|graph, block| {
            let block = &graph.blocks[block];
            if let (Some(next), Some(&last)) = (block.fallthrough(), block.code.last())
                && graph.blocks[next].needs_line()
            {
                graph.blocks[next].code[0].span = last.span;
            }
        });
        self.each_block(Self::propagate_lines);
    }

    /// Gives a jump its own copy of a shared target that needs a line.
    fn unshare_target(&mut self, block: usize) {
        let Some(jump) = self.blocks[block].jump() else { return };
        let Some(id) = self.first_nonempty(Some(jump.target())) else { return };
        let target = &mut self.blocks[id];
        if target.predecessors > 1 && !target.falls_through() && target.needs_line() {
            target.predecessors -= 1;
            let mut code = target.code.clone();
            code[0].span = jump.span;
            let copy = self.insert_after(id, Block { code, predecessors: 1, is_labelled: true, ..Block::default() });
            self.retarget(block, copy);
        }
    }

    fn propagate_lines(&mut self, block: usize) {
        let block = &mut self.blocks[block];
        if block.code.is_empty() {
            return;
        }
        let mut span = NOWHERE;
        for instruction in &mut block.code {
            if instruction.line() == NOWHERE.lineno {
                instruction.span = span;
            }
            span = instruction.span;
        }
        for successor in [block.fallthrough(), block.jump().map(|jump| jump.target())].into_iter().flatten() {
            let successor = &mut self.blocks[successor];
            if successor.predecessors == 1
                && let Some(first) = successor.code.first_mut().filter(|first| first.line() == NOWHERE.lineno)
            {
                first.span = span;
            }
        }
    }
}
