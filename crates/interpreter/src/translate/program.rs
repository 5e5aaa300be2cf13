//! Decodes bytecode, and finds its control flow and the depth of its stack.

use imugi_bytecode::{Instruction, Opcode, exception_entries, instructions};

use super::Outcome;
use crate::CodeFields;
use crate::body::Handler;

/// A "position" counts instructions, and indexes everything here but `position_of`.
pub(super) struct Program {
    pub bytecode: Vec<Instruction>,
    /// By the index in code units at which an instruction starts.
    pub position_of: Vec<u32>,
    pub handlers: Vec<Option<Handler>>,
    pub depths: Vec<Option<u32>>,
    pub is_label: Vec<bool>,
    is_caught_at: Vec<bool>,
    /// What precedes it only sets up the frame.
    pub first_resume: usize,
}

/// The stack's depth before each instruction, or `None` where that is unreachable.
fn stack_depths(
    bytecode: &[Instruction],
    handlers: &[Option<Handler>],
    position_of: &[u32],
) -> Outcome<Vec<Option<u32>>> {
    let mut depths = vec![None; bytecode.len()];
    let mut pending = vec![(0, 0_i64)];
    while let Some((position, depth)) = pending.pop() {
        let known = depths.get_mut(position).ok_or("control leaves the code")?;
        let depth = u32::try_from(depth).map_err(|_| "the stack underflows")?;
        match known.replace(depth) {
            Some(other) if other != depth => return Err("the stack's depth is ambiguous"),
            Some(_) => continue,
            None => {}
        }
        let instruction = &bytecode[position];
        let after = |jump| i64::from(depth) + i64::from(instruction.opcode.stack_effect(instruction.arg, jump));
        if let Some(handler) = handlers[position] {
            pending.push((handler.target as usize, i64::from(handler.depth) + 1 + i64::from(handler.wants_offset)));
        }
        if let Some(target) = instruction.jump_target() {
            let target = *position_of.get(target as usize).unwrap_or(&u32::MAX) as usize;
            // An exhausted iterator pushes nothing, and skips `END_FOR`.
            pending.push(if instruction.opcode == Opcode::ForIter {
                (target + 1, i64::from(depth))
            } else {
                (target, after(true))
            });
        }
        if falls_through(instruction.opcode) {
            pending.push((position + 1, after(false)));
        }
    }
    Ok(depths)
}

pub(crate) fn falls_through(opcode: Opcode) -> bool {
    use Opcode::*;
    !matches!(opcode, JumpForward | JumpBackward | JumpBackwardNoInterrupt | ReturnValue | RaiseVarargs | Reraise)
}

impl Program {
    pub fn decode(fields: &CodeFields) -> Outcome<Program> {
        let bytecode: Vec<Instruction> = instructions(fields.code.as_slice())
            .collect::<std::result::Result<_, _>>()
            .map_err(|_| "an instruction is invalid")?;
        let mut position_of = vec![u32::MAX; fields.code.as_slice().len() / 2];
        bytecode
            .iter()
            .enumerate()
            .for_each(|(position, instruction)| position_of[instruction.start as usize] = position as u32);
        let mut handlers = vec![None; bytecode.len()];
        for entry in exception_entries(fields.exceptiontable.as_slice()) {
            let target = *position_of.get(entry.target as usize).ok_or("a handler is outside the code")?;
            let covered =
                [entry.start, entry.end].map(|index| bytecode.partition_point(|instruction| instruction.index < index));
            handlers[covered[0]..covered[1].max(covered[0])].fill(Some(Handler {
                target,
                depth: entry.depth,
                wants_offset: entry.lasti,
            }));
        }
        let depths = stack_depths(&bytecode, &handlers, &position_of)?;
        let first_resume = bytecode.iter().position(|each| each.opcode == Opcode::Resume).unwrap_or(0);
        let (is_label, is_caught_at) = (vec![false; bytecode.len()], vec![false; bytecode.len()]);
        let mut program = Program { bytecode, position_of, handlers, depths, is_label, is_caught_at, first_resume };
        for position in (0..program.bytecode.len()).filter(|&position| program.depths[position].is_some()) {
            let handler = program.handlers[position].map(|handler| handler.target as usize);
            handler.inspect(|&target| program.is_caught_at[target] = true);
            for target in program.target_of(&program.bytecode[position]).into_iter().chain(handler) {
                program.is_label[target] = true;
            }
        }
        Ok(program)
    }

    /// Whether exceptions lead here, and the instruction before does not.
    pub fn is_handler(&self, position: usize) -> bool {
        let is_fallen_into =
            |before: usize| self.depths[before].is_some() && falls_through(self.bytecode[before].opcode);
        !position.checked_sub(1).is_none_or(is_fallen_into) && self.is_caught_at[position]
    }

    /// The position that an instruction may jump to.
    pub fn target_of(&self, instruction: &Instruction) -> Option<usize> {
        let position = *self.position_of.get(instruction.jump_target()? as usize)? as usize;
        Some(position + usize::from(instruction.opcode == Opcode::ForIter))
    }
}
