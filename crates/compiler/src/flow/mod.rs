//! The control-flow graph, and the order of the passes over it.
//!
//! The order and the exact reach of each pass are observable in `co_code`, so both match CPython's.

mod borrow;
mod cleanup;
mod folding;
mod handlers;
mod layout;
mod lines;
mod locals;
mod peephole;
mod swaps;

use crate::IndexSet;
use crate::constants::{ConstantId, Pool};
use crate::instruction::{Instruction, Op};

#[derive(Default)]
pub struct Block {
    pub code: Vec<Instruction>,
    /// The stack depth on entry, if the block is reachable.
    pub depth: Option<i32>,
    /// Whether this handler receives the position of the raising instruction.
    pub wants_lasti: bool,
    /// The next block in layout order.
    next: Option<usize>,
    predecessors: u32,
    is_labelled: bool,
    is_handler: bool,
    /// By position, the handlers of instructions that were cut off the end of `code`.
    vacated: Vec<Option<u32>>,
}

impl Block {
    fn truncate(&mut self, length: usize) {
        if self.vacated.is_empty() && self.code[length..].iter().all(|instruction| instruction.handler.is_none()) {
            return self.code.truncate(length);
        }
        self.vacated.resize(self.vacated.len().max(self.code.len()), None);
        for (slot, instruction) in self.vacated[length..].iter_mut().zip(self.code.drain(length..)) {
            *slot = instruction.handler;
        }
    }

    /// Adds an instruction after handlers have been assigned.
    ///
    /// CPython leaves it the handler of whichever instruction last held its position, and `co_exceptiontable` shows it.
    fn append(&mut self, instruction: Instruction) {
        let handler = self.vacated.get(self.code.len()).copied().flatten();
        self.code.push(Instruction { handler, ..instruction });
    }
    fn falls_through(&self) -> bool {
        !self.code.last().is_some_and(|last| last.op.leaves_frame() || last.op.is_unconditional_jump())
    }

    fn fallthrough(&self) -> Option<usize> {
        self.next.filter(|_| self.falls_through())
    }

    fn jump(&self) -> Option<Instruction> {
        self.code.last().copied().filter(|last| last.op.is_jump())
    }

    fn leaves_frame(&self) -> bool {
        self.code.last().is_some_and(|last| last.op.leaves_frame())
    }

    fn has_no_lines(&self) -> bool {
        self.code.iter().all(|instruction| instruction.line() < 0)
    }
}

/// Block zero is the entry.
pub struct Graph {
    pub blocks: Vec<Block>,
}

impl Graph {
    /// Splits a sequence at its jumps and at the labels that are jumped to.
    pub fn new(sequence: &[Instruction], labels: usize) -> Self {
        let mut is_used = vec![false; labels];
        for instruction in sequence.iter().filter(|instruction| instruction.op.has_target()) {
            is_used[instruction.target()] = true;
        }
        let mut places = vec![0; labels];
        let mut blocks = vec![Block::default()];
        let mut is_closed = false;
        for (index, instruction) in sequence.iter().enumerate() {
            let is_label = instruction.op == Op::Label;
            if is_label && !is_used[instruction.target()] {
                continue;
            }
            let mut current = blocks.len() - 1;
            if is_closed || is_label && !blocks[current].code.is_empty() {
                blocks[current].next = Some(current + 1);
                blocks.push(Block::default());
                current += 1;
            }
            is_closed = instruction.op.is_jump() || instruction.op.leaves_frame();
            if is_label {
                places[instruction.target()] = current as u32;
                blocks[current].is_labelled = true;
            } else {
                if blocks[current].code.is_empty() {
                    let stays =
                        |next: &&Instruction| !next.op.is_jump() && (next.op != Op::Label || !is_used[next.target()]);
                    blocks[current]
                        .code
                        .reserve_exact(2 + sequence[index..].iter().take_while(stays).take(256).count());
                }
                blocks[current].code.push(*instruction);
            }
        }
        for instruction in blocks.iter_mut().flat_map(|block| &mut block.code) {
            if instruction.op.has_target() {
                instruction.arg = places[instruction.target()];
            }
        }
        Self { blocks }
    }

    /// Optimises the graph, and returns the constants that it still loads.
    pub fn optimize(
        &mut self,
        pool: &mut Pool,
        mut constants: IndexSet<ConstantId>,
        locals: usize,
        parameters: usize,
    ) -> Vec<ConstantId> {
        self.assign_handlers();
        self.inline_jump_targets();
        self.remove_unreachable();
        self.resolve_lines();
        let mut table = folding::Constants { pool, used: &mut constants };
        self.each_block(|graph, block| table.simplify_tests(&mut graph.blocks[block].code));
        self.each_block(|graph, block| graph.peephole(block, &mut table));
        self.remove_discarded_values();
        self.remove_unreachable();
        self.remove_nops_and_jumps();
        let constants = self.renumber_constants(&constants);
        self.check_unbound_loads(locals, parameters);
        self.fuse_local_accesses();
        self.move_cold_blocks_last();
        self.resolve_lines();
        self.expand_keeping_jumps();
        constants
    }

    /// Replaces the remaining pseudo-instructions, except unconditional jumps. Depths must be known.
    pub fn lower(&mut self) {
        self.replace_pseudo_instructions();
        self.remove_nops_and_jumps();
        self.make_branches_forward();
        self.borrow_locals();
    }

    /// The blocks in layout order.
    pub fn order(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(0), |&block| self.blocks[block].next)
    }

    /// Visits the blocks in layout order, including any that are inserted ahead of the visit.
    fn each_block(&mut self, mut visit: impl FnMut(&mut Self, usize)) {
        let mut next = Some(0);
        while let Some(block) = next {
            visit(self, block);
            next = self.blocks[block].next;
        }
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.blocks.iter_mut().flat_map(|block| &mut block.code)
    }

    fn first_nonempty(&self, block: Option<usize>) -> Option<usize> {
        std::iter::successors(block, |&block| self.blocks[block].next)
            .find(|&block| !self.blocks[block].code.is_empty())
    }

    fn insert_after(&mut self, previous: usize, block: Block) -> usize {
        let id = self.blocks.len();
        let next = self.blocks[previous].next.replace(id);
        self.blocks.push(Block { next, ..block });
        id
    }

    fn retarget(&mut self, block: usize, target: usize) {
        if let Some(jump) = self.blocks[block].code.last_mut() {
            jump.arg = target as u32;
        }
    }
}
