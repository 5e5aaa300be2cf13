//! The translator's model of the operand stack.
//!
//! An entry names a local, a constant or a temporary, so loading, copying and swapping emit nothing. Where control
//! flow meets, the stack is settled: entry `n` is in temporary `n`, and no other temporary holds a reference.

use std::cell::Cell;

use imugi_core::Value;

use super::{Outcome, Translator};
use crate::body::{Instr, Op, Operand};
use crate::runtime::Routine;

/// `contains` is made for long slices.
#[inline(always)]
#[allow(clippy::manual_contains)]
fn has(entries: &[Operand], wanted: Operand) -> bool {
    entries.iter().any(|&entry| entry == wanted)
}

impl Translator<'_> {
    #[inline(always)]
    pub(super) fn constant(&mut self, value: Value) -> Operand {
        self.constants.push(Some(value));
        Operand::constant(self.constants.len() - 1)
    }

    fn temporary(&mut self, position: usize) -> Operand {
        self.temporary_count = self.temporary_count.max(position + 1);
        Operand::register(self.local_count + position)
    }

    fn is_temporary(&self, entry: Operand) -> bool {
        entry.as_register().is_some_and(|index| index >= self.local_count)
    }

    /// A temporary that no entry names: the one for the top of the stack if possible.
    fn free_temporary(&mut self, from: usize) -> Operand {
        let is_free = |position: &usize| !has(&self.stack, Operand::register(self.local_count + position));
        let position = (from..).find(is_free).unwrap_or(from);
        self.temporary(position)
    }

    pub(super) fn start_block(&mut self, depth: usize) {
        self.stack.clear();
        for position in 0..depth {
            let home = self.temporary(position);
            self.stack.push(home);
        }
        self.block_start = self.instrs.len();
    }

    #[inline(always)]
    pub(super) fn emit(&mut self, op: Op, detail: u8, inputs: &[Operand]) -> &mut Instr {
        let args = std::array::from_fn(|index| inputs.get(index).copied().unwrap_or(Operand::NULL));
        self.origins.push(self.origin);
        self.instrs.push_mut(Instr {
            handler: Cell::new(crate::run::handle_diverted),
            op,
            detail,
            seen: Cell::new(0),
            dst: Operand::NOWHERE,
            args,
            x: 0,
            cache: Cell::new(0),
        })
    }

    pub(super) fn emit_with_list(&mut self, op: Op, list: &[Operand]) -> &mut Instr {
        self.operands.extend_from_slice(list);
        self.emit_with_list_from(op, self.operands.len() - list.len())
    }

    #[inline(always)]
    fn emit_with_list_from(&mut self, op: Op, first: usize) -> &mut Instr {
        let instr = self.emit(op, 0, &[Operand((self.operands.len() - first) as i32)]);
        instr.x = first as i32;
        instr
    }

    pub(super) fn last(&mut self) -> &mut Instr {
        let last = self.instrs.len() - 1;
        &mut self.instrs[last]
    }

    /// Pushes a free temporary.
    pub(super) fn push_temporary(&mut self) -> Operand {
        let temporary = self.free_temporary(self.stack.len());
        self.stack.push(temporary);
        temporary
    }

    /// Pushes the result of the instruction just emitted.
    pub(super) fn push_result(&mut self) {
        self.last().dst = self.push_temporary();
    }

    /// The entry `depth` from the top, where 1 is the top, to be borrowed.
    pub(super) fn peek(&self, depth: usize) -> Outcome<Operand> {
        self.stack
            .len()
            .checked_sub(depth)
            .and_then(|position| self.stack.get(position))
            .copied()
            .ok_or("the stack underflows")
    }

    /// Readies the top entries to be popped by an instruction that may raise, and returns where they start. The last
    /// mention of a temporary consumes it.
    #[inline(always)]
    fn prepare_inputs(&mut self, count: usize) -> Outcome<usize> {
        let start = self.stack.len().checked_sub(count).ok_or("the stack underflows")?;
        if let Some(handler) = self.origin.handler {
            self.settle(handler.depth as usize);
        }
        for position in start..start + count {
            let entry = self.stack[position];
            if self.is_temporary(entry) && !has(&self.stack[..start], entry) && !has(&self.stack[position + 1..], entry)
            {
                self.stack[position] = entry.consumed();
            }
        }
        Ok(start)
    }

    /// Pops an instruction's inputs, deepest first.
    #[inline(always)]
    pub(super) fn pop<const COUNT: usize>(&mut self) -> Outcome<[Operand; COUNT]> {
        let start = self.prepare_inputs(COUNT)?;
        let popped = std::array::from_fn(|index| self.stack[start + index]);
        self.stack.truncate(start);
        Ok(popped)
    }

    /// Emits an instruction whose list is `before`, then `popped` entries, then `after`.
    #[inline(always)]
    pub(super) fn emit_popping(
        &mut self,
        op: Op,
        before: &[Operand],
        popped: usize,
        after: &[Operand],
    ) -> Outcome<&mut Instr> {
        let (start, first) = (self.prepare_inputs(popped)?, self.operands.len());
        for part in [before, &self.stack[start..], after] {
            // They are too few for a call to `memcpy` to pay.
            part.iter().for_each(|&operand| self.operands.push(operand));
        }
        self.stack.truncate(start);
        Ok(self.emit_with_list_from(op, first))
    }

    /// Pops the top entry for a move, which cannot raise.
    fn pop_quietly(&mut self) -> Outcome<Operand> {
        let entry = self.stack.pop().ok_or("the stack underflows")?;
        Ok(if self.is_temporary(entry) && !has(&self.stack, entry) { entry.consumed() } else { entry })
    }

    /// Pops a branch's inputs, with the rest of the stack settled.
    pub(super) fn pop_for_branch<const COUNT: usize>(&mut self) -> Outcome<[Operand; COUNT]> {
        self.settle(self.stack.len().saturating_sub(COUNT));
        self.pop()
    }

    pub(super) fn emit_move(&mut self, dst: Operand, source: Operand) {
        self.emit(Op::Move, 0, &[source]).dst = dst;
    }

    /// Moves whatever the entries call `register` to a temporary at or above `from`.
    fn evacuate(&mut self, register: Operand, from: usize) {
        if has(&self.stack, register) {
            let spare = self.free_temporary(from);
            self.emit_move(spare, if self.is_temporary(register) { register.consumed() } else { register });
            self.stack.iter_mut().filter(|entry| **entry == register).for_each(|entry| *entry = spare);
        }
    }

    /// Puts the lowest `count` entries in their own temporaries.
    pub(super) fn settle(&mut self, count: usize) {
        (0..count.min(self.stack.len())).for_each(|position| self.settle_entry(position));
    }

    pub(super) fn settle_entry(&mut self, position: usize) {
        let home = self.temporary(position);
        if self.stack[position] != home {
            self.evacuate(home, self.stack.len());
            let source = std::mem::replace(&mut self.stack[position], home);
            let is_last = self.is_temporary(source) && !has(&self.stack, source);
            self.emit_move(home, if is_last { source.consumed() } else { source });
        }
    }

    /// Readies a local to be overwritten.
    pub(super) fn release_local(&mut self, local: Operand) {
        let position = self.stack.iter().position(|&entry| entry == local);
        self.evacuate(local, position.unwrap_or(0));
    }

    /// The instruction that has just made the consumed temporary `value`, if nothing can come between them.
    pub(super) fn producer(&mut self, value: Operand) -> Option<&mut Instr> {
        let is_owned = value.is_consumed() && self.is_temporary(value);
        let instr = self.instrs[self.block_start..].last_mut()?;
        (is_owned
            && instr.dst.consumed() == value
            && !matches!(instr.op, Op::Send | Op::GetMethod | Op::GetSuperMethod))
        .then_some(instr)
    }

    pub(super) fn store_local(&mut self, local: Operand) -> Outcome {
        let top = self.peek(1)?;
        if top != local {
            self.release_local(local);
        }
        let value = self.pop_quietly()?;
        if let Some(producer) = self.producer(value) {
            producer.dst = local;
            self.note_fusion(value, local);
        } else if let Some(output) = self.unpacked_output(value) {
            *output = local;
            self.note_fusion(value, local);
        } else if top != local {
            self.emit_move(local, value);
        }
        Ok(())
    }

    /// Where the `Unpack` just emitted names `value`, if it could write a local there instead.
    fn unpacked_output(&mut self, value: Operand) -> Option<&mut Operand> {
        let unpack = self.instrs[self.block_start..].last().filter(|instr| instr.op == Op::Unpack)?;
        let local_count = self.local_count;
        let outputs = self.operands[unpack.x as usize..].iter_mut();
        outputs
            .into_iter()
            .find(|output| output.as_register() >= Some(local_count))
            .filter(|output| output.consumed() == value)
    }

    pub(super) fn drop_top(&mut self) -> Outcome {
        let value = self.pop_quietly()?;
        if let Some(producer) = self.producer(value).filter(|instr| matches!(instr.op, Op::Call | Op::Runtime)) {
            producer.dst = Operand::NOWHERE;
            self.note_fusion(value, Operand::NULL);
        } else if value.is_consumed() {
            self.emit_move(Operand(value.offset() as i32), Operand::NULL);
        }
        Ok(())
    }

    /// The yield just emitted is followed by a pop of its result.
    pub(super) fn discard_sent_value(&mut self) {
        self.last().dst = Operand::NOWHERE;
        self.stack.pop();
        self.stack.push(Operand::NULL);
    }

    /// Calls `routine` with `before`, then `popped` entries, then `after`.
    pub(super) fn runtime(
        &mut self,
        routine: Routine,
        before: &[Operand],
        popped: usize,
        after: &[Operand],
    ) -> Outcome {
        let first = self.operands.len();
        self.emit_popping(Op::Runtime, before, popped, after)?.detail = routine as u8;
        if has(&self.operands[first..], Operand::NULL) { Err("an operand is null") } else { Ok(()) }
    }

    /// As `runtime`, pushing the result.
    pub(super) fn compute(&mut self, routine: Routine, popped: usize, after: &[Operand]) -> Outcome {
        self.runtime(routine, &[], popped, after).map(|()| self.push_result())
    }

    /// Spreads an iterable's items on the stack, the first on top.
    pub(super) fn unpack(&mut self, count: usize) -> Outcome {
        let [source] = self.pop()?;
        let start = self.stack.len();
        for _ in 0..count {
            self.push_temporary();
        }
        let outputs: Vec<Operand> = self.stack[start..].iter().rev().copied().collect();
        let instr = self.emit_with_list(Op::Unpack, &outputs);
        instr.args = [source, instr.args[0], Operand::NULL];
        Ok(())
    }

    /// As `unpack`, for a tuple whose first item goes deepest.
    pub(super) fn spread(&mut self, count: usize) -> Outcome {
        self.unpack(count)?;
        let start = self.operands.len() - count;
        self.operands[start..].reverse();
        self.block_start = self.instrs.len();
        Ok(())
    }
}
