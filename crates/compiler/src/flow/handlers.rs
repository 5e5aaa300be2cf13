//! Follows the flow of control to find each instruction's exception handler and each block's stack depth.

use imugi_bytecode::Opcode::*;
use imugi_bytecode::operand::resume;

use super::Graph;
use crate::instruction::Op;

/// An entry in a stack of handlers, which shares its tail with other stacks.
#[derive(Clone, Copy)]
struct Protection {
    handler: Option<u32>,
    outer: usize,
    depth: u32,
}

impl Graph {
    pub(super) fn assign_handlers(&mut self) {
        let mut stacks = vec![Protection { handler: None, outer: 0, depth: 0 }];
        let mut seen = vec![false; self.blocks.len()];
        let mut pending = vec![(0, 0)];
        while let Some((block, mut top)) = pending.pop() {
            let mut reach = |target: usize, top| {
                if !std::mem::replace(&mut seen[target], true) {
                    pending.push((target, top));
                }
            };
            let mut code = std::mem::take(&mut self.blocks[block].code);
            for instruction in &mut code {
                let Protection { handler, outer, depth } = stacks[top];
                if instruction.op.has_target() {
                    reach(instruction.target(), top);
                }
                if instruction.op.is_setup() {
                    let target = &mut self.blocks[instruction.target()];
                    target.is_handler = true;
                    target.wants_lasti |= instruction.op != Op::SetupFinally;
                    stacks.push(Protection { handler: Some(instruction.arg), outer: top, depth: depth + 1 });
                    top = stacks.len() - 1;
                } else if instruction.op == Op::PopBlock {
                    top = outer;
                    instruction.erase();
                } else {
                    instruction.handler = handler;
                    // The other kinds of yield are always inside a handler of their own.
                    let depth_at_yield = depth + u32::from(instruction.arg > resume::AFTER_YIELD);
                    if instruction.is(Resume) && instruction.arg != resume::AT_START && depth_at_yield == 1 {
                        instruction.arg |= resume::DEPTH_ONE;
                    }
                }
            }
            self.blocks[block].code = code;
            if let Some(next) = self.blocks[block].fallthrough() {
                reach(next, top);
            }
        }
    }

    /// Sets each block's depth, and returns the greatest depth reached.
    pub fn measure_stack(&mut self) -> u32 {
        let mut deepest = 0;
        let mut pending = vec![(0, 0)];
        while let Some((block, mut depth)) = pending.pop() {
            let block = &mut self.blocks[block];
            if block.depth.is_some() {
                continue;
            }
            block.depth = Some(depth);
            deepest = deepest.max(depth);
            for instruction in &block.code {
                if instruction.op.has_target() && !instruction.is(EndAsyncFor) {
                    pending.push((instruction.target(), depth + instruction.op.stack_effect(instruction.arg, true)));
                }
                depth += instruction.op.stack_effect(instruction.arg, false);
                deepest = deepest.max(depth);
            }
            pending.extend(block.fallthrough().map(|next| (next, depth)));
        }
        deepest as u32
    }
}
