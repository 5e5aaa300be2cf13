//! Decodes bytecode, and finds its control flow and the depth of its stack.

use imugi_bytecode::{Instruction, Opcode, exception_entries, instructions};

use super::Outcome;
use crate::Code;
use crate::body::Handler;

/// A "position" counts instructions, and indexes everything here but `position_of`.
pub(super) struct Program {
    pub bytecode: Vec<Instruction>,
    /// By the index in code units at which an instruction starts.
    pub position_of: Vec<u32>,
    pub handlers: Vec<Option<Handler>>,
    /// The stack's depth before each instruction, or `None` where that is unreachable.
    pub depths: Vec<Option<u32>>,
    pub is_label: Vec<bool>,
    is_caught_at: Vec<bool>,
    /// What precedes it only sets up the frame.
    pub first_resume: usize,
}

#[inline]
pub(crate) fn falls_through(opcode: Opcode) -> bool {
    use Opcode::*;
    !matches!(opcode, JumpForward | JumpBackward | JumpBackwardNoInterrupt | ReturnValue | RaiseVarargs | Reraise)
}

impl Program {
    pub fn decode(code: &Code) -> Outcome<Program> {
        let bytes = code.bytecode().as_slice();
        let (mut bytecode, mut position_of) = (Vec::with_capacity(bytes.len() / 2), vec![u32::MAX; bytes.len() / 2]);
        for instruction in instructions(bytes) {
            let instruction = instruction.map_err(|_| "an instruction is invalid")?;
            position_of[instruction.start as usize] = bytecode.len() as u32;
            bytecode.push(instruction);
        }
        let count = bytecode.len();
        let mut handlers = vec![None; count];
        for entry in exception_entries(code.exception_table().as_slice()) {
            let target = *position_of.get(entry.target as usize).ok_or("a handler is outside the code")?;
            let [start, end] = [entry.start, entry.end].map(|index| match position_of.get(index as usize) {
                Some(&position) if position != u32::MAX => position as usize,
                _ => bytecode.partition_point(|instruction| instruction.index < index),
            });
            handlers[start..end.max(start)].fill(Some(Handler {
                target,
                depth: entry.depth,
                wants_offset: entry.lasti,
            }));
        }
        let first_resume = bytecode.iter().position(|each| each.opcode == Opcode::Resume).unwrap_or(0);
        let (depths, is_label, is_caught_at) = (vec![None; count], vec![false; count], vec![false; count]);
        let mut program = Program { bytecode, position_of, handlers, depths, is_label, is_caught_at, first_resume };
        program.follow_control().map(|()| program)
    }

    /// Finds the labels, and the stack's depth at each instruction that can be reached.
    fn follow_control(&mut self) -> Outcome {
        const OUTSIDE: &str = "control leaves the code";
        let (mut next, mut pending) = (Some((0, 0_i64)), Vec::new());
        while let Some((start, mut depth)) = next {
            let mut last_handler = None;
            for position in start.. {
                let known = self.depths.get_mut(position).ok_or(OUTSIDE)?;
                match known.replace(u32::try_from(depth).map_err(|_| "the stack underflows")?) {
                    Some(other) if i64::from(other) != depth => return Err("the stack's depth is ambiguous"),
                    Some(_) => break,
                    None => {}
                }
                if let Some(handler) = self.handlers[position]
                    && last_handler.replace(handler) != Some(handler)
                {
                    let target = handler.target as usize;
                    *self.is_caught_at.get_mut(target).ok_or(OUTSIDE)? = true;
                    self.is_label[target] = true;
                    pending.push((target, i64::from(handler.depth) + 1 + i64::from(handler.wants_offset)));
                }
                let instruction @ &Instruction { opcode, arg, .. } = &self.bytecode[position];
                if let Some(target) = self.target_of(instruction) {
                    *self.is_label.get_mut(target).ok_or(OUTSIDE)? = true;
                    let pushed = if opcode == Opcode::ForIter { 0 } else { opcode.stack_effect(arg, true) };
                    pending.push((target, depth + i64::from(pushed)));
                }
                if !falls_through(opcode) {
                    break;
                }
                depth += i64::from(opcode.stack_effect(arg, false));
            }
            next = pending.pop();
        }
        Ok(())
    }

    /// Whether exceptions lead here, and the instruction before does not.
    pub fn is_handler(&self, position: usize) -> bool {
        let is_fallen_into =
            |before: usize| self.depths[before].is_some() && falls_through(self.bytecode[before].opcode);
        !position.checked_sub(1).is_none_or(is_fallen_into) && self.is_caught_at[position]
    }

    /// The position that an instruction may jump to. An exhausted iterator pushes nothing, and skips `END_FOR`.
    #[inline]
    pub fn target_of(&self, instruction: &Instruction) -> Option<usize> {
        let position = *self.position_of.get(instruction.jump_target()? as usize)? as usize;
        Some(position + usize::from(instruction.opcode == Opcode::ForIter))
    }
}
