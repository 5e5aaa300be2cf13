//! Shortens runs of `SWAP`, and removes a swap by reordering the stores that follow it.

use imugi_bytecode::Opcode::*;

use crate::instruction::{Instruction, Op};

pub(super) fn simplify(code: &mut [Instruction]) {
    let mut index = 0;
    while index < code.len() {
        if code[index].is(Swap) {
            let length =
                code[index..].iter().take_while(|instruction| instruction.is(Swap) || instruction.is(Nop)).count();
            if code[index + 1..index + length].iter().any(|instruction| instruction.is(Swap)) {
                shorten(&mut code[index..index + length]);
                index += length - 1;
            }
            for earlier in (0..=index).rev() {
                let is_transparent = code[earlier].is(Nop) || only_pops(&code[earlier]);
                if !is_transparent && reorder_stores(code, earlier).is_none() {
                    break;
                }
            }
        }
        index += 1;
    }
}

/// Rewrites a run as the fewest swaps that make the same permutation.
fn shorten(run: &mut [Instruction]) {
    let depth = run.iter().map(|instruction| instruction.arg as usize).max().unwrap_or(0);
    let mut sources: Vec<Option<usize>> = (0..depth).map(Some).collect();
    for swap in run.iter().filter(|instruction| instruction.is(Swap)) {
        sources.swap(0, swap.arg as usize - 1);
    }
    // Walking a cycle of the permutation lists its swaps from last to first.
    let mut depths = Vec::new();
    for start in 0..depth {
        let mut slot = sources[start].filter(|&source| source != start).map(|_| start);
        while let Some(current) = slot {
            depths.extend((current > 0).then_some(current as u32 + 1));
            slot = sources[current].take();
        }
    }
    let mut depths = depths.into_iter();
    for instruction in run.iter_mut().rev() {
        match depths.next() {
            Some(depth) => instruction.set(Swap, depth),
            None => instruction.erase(),
        }
    }
}

fn stored_local(instruction: &Instruction) -> Option<u32> {
    matches!(instruction.op, Op::Real(StoreFast) | Op::StoreFastMaybeNull).then_some(instruction.arg)
}

fn only_pops(instruction: &Instruction) -> bool {
    instruction.is(PopTop) || stored_local(instruction).is_some()
}

/// Removes the swap at `index` by exchanging the two instructions that consume the swapped values.
fn reorder_stores(code: &mut [Instruction], index: usize) -> Option<()> {
    code[index].is(Swap).then_some(())?;
    let consumer_after = |position: usize, line: Option<i32>| {
        let on_line = (position + 1..code.len()).take_while(|&next| line.is_none_or(|line| code[next].line() == line));
        on_line.into_iter().find(|&next| !code[next].is(Nop)).filter(|&next| only_pops(&code[next]))
    };
    let first = consumer_after(index, None)?;
    let line = Some(code[first].line()).filter(|&line| line >= 0);
    let last = (1..code[index].arg).try_fold(first, |position, _| consumer_after(position, line))?;
    // Two stores to one variable must keep their order.
    for moved in [first, last] {
        let local = stored_local(&code[moved]);
        if local.is_some() && (first..=last).any(|other| other != moved && stored_local(&code[other]) == local) {
            return None;
        }
    }
    code[index].erase();
    code.swap(first, last);
    Some(())
}
