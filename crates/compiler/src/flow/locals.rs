//! Chooses the instructions that access local variables.

use imugi_bytecode::Opcode::*;

use super::Graph;
use crate::instruction::{Op, Op::Real};

/// Later variables are only followed within one block, which keeps the analysis linear.
const TRACKED_LOCALS: usize = 64;

impl Graph {
    /// Turns `LOAD_FAST` into `LOAD_FAST_CHECK` wherever the variable may be unbound.
    pub(super) fn check_unbound_loads(&mut self, locals: usize, parameters: usize) {
        if locals == 0 {
            return;
        }
        // For each block, the variables that may be unbound on entry.
        let mut unbound_at = vec![0u64; self.blocks.len()];
        unbound_at[0] = (parameters..locals.min(TRACKED_LOCALS)).map(|local| 1 << local).sum();
        // For each untracked variable, the visit in which it was last known to be bound.
        let mut bound_in_visit = vec![0; locals.saturating_sub(TRACKED_LOCALS)];
        let mut is_pending = vec![true; self.blocks.len()];
        let mut pending: Vec<usize> = (0..self.blocks.len()).rev().collect();
        let mut visit = 0;
        while let Some(block) = pending.pop() {
            visit += 1;
            is_pending[block] = false;
            let mut unbound = unbound_at[block];
            let mut flow_to = |successor: usize, unbound: u64| {
                if unbound & !unbound_at[successor] != 0 {
                    unbound_at[successor] |= unbound;
                    if !std::mem::replace(&mut is_pending[successor], true) {
                        pending.push(successor);
                    }
                }
            };
            let block = &mut self.blocks[block];
            for instruction in &mut block.code {
                if let Some(handler) = instruction.handler {
                    flow_to(handler as usize, unbound);
                }
                let binds = match instruction.op {
                    Real(DeleteFast | LoadFastAndClear) | Op::StoreFastMaybeNull => false,
                    Real(StoreFast | LoadFast | LoadFastCheck) => true,
                    _ => continue,
                };
                let was_bound = match (instruction.arg as usize).checked_sub(TRACKED_LOCALS) {
                    Some(local) => {
                        std::mem::replace(&mut bound_in_visit[local], if binds { visit } else { 0 }) == visit
                    }
                    None => {
                        let (before, bit) = (unbound, 1 << instruction.arg);
                        unbound = if binds { before & !bit } else { before | bit };
                        before & bit == 0
                    }
                };
                if instruction.is(LoadFast) && !was_bound {
                    instruction.op = LoadFastCheck.into();
                }
            }
            for successor in block.fallthrough().into_iter().chain(block.jump().map(|jump| jump.target())) {
                flow_to(successor, unbound);
            }
        }
    }

    /// Merges pairs of loads and stores on one line into super-instructions.
    pub(super) fn fuse_local_accesses(&mut self) {
        for block in &mut self.blocks {
            for index in 1..block.code.len() {
                let [.., first, second] = &mut block.code[..=index] else { continue };
                let fused = match (first.op, second.op) {
                    (Real(LoadFast), Real(LoadFast)) => LoadFastLoadFast,
                    (Real(StoreFast), Real(LoadFast)) => StoreFastLoadFast,
                    (Real(StoreFast), Real(StoreFast)) => StoreFastStoreFast,
                    _ => continue,
                };
                let shares_line = first.line() == second.line() || first.line() < 0 || second.line() < 0;
                if shares_line && first.arg < 16 && second.arg < 16 {
                    first.set(fused, first.arg << 4 | second.arg);
                    second.erase();
                }
            }
        }
        self.each_block(|graph, block| _ = graph.remove_nops(block));
    }
}
