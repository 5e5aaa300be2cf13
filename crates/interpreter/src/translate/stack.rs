//! The translator's model of the operand stack.
//!
//! An entry names a local, a constant or a temporary, so loading, copying and swapping emit nothing. Where control
//! flow meets, the stack is settled: entry `n` is in temporary `n`, and no other temporary holds a reference.

use std::cell::Cell;

use imugi_core::Value;

use super::{Outcome, Translator};
use crate::body::{Instr, Op, Operand};
use crate::runtime::Routine;

impl Translator<'_> {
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
        let is_free = |position: &usize| !self.stack.contains(&Operand::register(self.local_count + position));
        let position = (from..).find(is_free).unwrap_or(from);
        self.temporary(position)
    }

    pub(super) fn start_block(&mut self, depth: usize) {
        self.stack = (0..depth).map(|position| self.temporary(position)).collect();
        self.block_start = self.instrs.len();
    }

    pub(super) fn emit(&mut self, op: Op, detail: u8, inputs: &[Operand]) -> &mut Instr {
        let mut args = [Operand::NULL; 3];
        args[..inputs.len()].copy_from_slice(inputs);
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
        let start = self.operands.len() as i32;
        self.operands.extend_from_slice(list);
        let instr = self.emit(op, 0, &[Operand(list.len() as i32)]);
        instr.x = start;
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

    /// Pops entries, deepest first, for an instruction that may raise. The last mention of a temporary consumes it.
    pub(super) fn pop_many(&mut self, count: usize) -> Outcome<Vec<Operand>> {
        let start = self.stack.len().checked_sub(count).ok_or("the stack underflows")?;
        self.settle(self.origin.handler.map_or(0, |handler| handler.depth as usize));
        let mut popped = self.stack.split_off(start);
        for index in 0..count {
            let entry = popped[index];
            if self.is_temporary(entry) && !self.stack.contains(&entry) && !popped[index + 1..].contains(&entry) {
                popped[index] = entry.consumed();
            }
        }
        Ok(popped)
    }

    pub(super) fn pop<const COUNT: usize>(&mut self) -> Outcome<[Operand; COUNT]> {
        let popped = self.pop_many(COUNT)?;
        Ok(std::array::from_fn(|index| popped[index]))
    }

    /// Pops the top entry for a move, which cannot raise.
    fn pop_quietly(&mut self) -> Outcome<Operand> {
        let entry = self.stack.pop().ok_or("the stack underflows")?;
        Ok(if self.is_temporary(entry) && !self.stack.contains(&entry) { entry.consumed() } else { entry })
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
        if self.stack.contains(&register) {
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
            let is_last = self.is_temporary(source) && !self.stack.contains(&source);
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
        let inputs = [before, &self.pop_many(popped)?, after].concat();
        if inputs.contains(&Operand::NULL) {
            return Err("an operand is null");
        }
        self.emit_with_list(Op::Runtime, &inputs).detail = routine as u8;
        Ok(())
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
