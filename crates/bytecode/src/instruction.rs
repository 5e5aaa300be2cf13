//! Decodes `co_code` into instructions.

use std::fmt;

use crate::Opcode;

/// One instruction with its prefixes folded in. Positions count two-byte code units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// The position of the first `EXTENDED_ARG`, which is where jumps land.
    pub start: u32,
    /// The position of the opcode itself.
    pub index: u32,
    pub opcode: Opcode,
    pub arg: u32,
    /// The position after the inline caches.
    pub next: u32,
}

impl Instruction {
    /// The branch that monitoring tools see here: its source, and where its left and right sides go on.
    pub fn branch(&self) -> Option<[u32; 3]> {
        use Opcode::*;
        match self.opcode {
            // These skip `NOT_TAKEN`, or `END_FOR` and `POP_ITER`.
            PopJumpIfFalse | PopJumpIfTrue | PopJumpIfNone | PopJumpIfNotNone => {
                Some([self.index, self.next + 1, self.jump_target()?])
            }
            ForIter => Some([self.index, self.next, self.jump_target()? + 2]),
            EndAsyncFor => self.next.checked_sub(self.arg).map(|end_send| [end_send, end_send + 2, self.next]),
            _ => None,
        }
    }

    /// Where the instruction may jump to.
    ///
    /// `END_ASYNC_FOR` has no target: its argument only tells monitoring tools which loop it ends.
    #[inline]
    pub fn jump_target(&self) -> Option<u32> {
        if !self.opcode.has_jump() || self.opcode == Opcode::EndAsyncFor {
            None
        } else if self.opcode.jumps_backward() {
            self.next.checked_sub(self.arg)
        } else {
            self.next.checked_add(self.arg)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MalformedCode {
    pub index: u32,
    pub reason: &'static str,
}

impl fmt::Display for MalformedCode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} at offset {}", self.reason, u64::from(self.index) * 2)
    }
}

impl std::error::Error for MalformedCode {}

/// Yields each instruction, and stops after the first error. Every jump target it yields lies within the code.
pub fn instructions(code: &[u8]) -> Instructions<'_> {
    Instructions { code, position: 0 }
}

#[derive(Clone)]
pub struct Instructions<'a> {
    code: &'a [u8],
    position: u32,
}

impl Instructions<'_> {
    #[inline(always)]
    fn decode(&self) -> Result<Instruction, MalformedCode> {
        let start = self.position;
        let units = self.code.len() / 2;
        let mut index = start;
        let mut arg = 0u32;
        loop {
            let malformed = |reason| MalformedCode { index, reason };
            let offset = index as usize * 2;
            let Some(&[byte, low]) = self.code.get(offset..offset + 2) else {
                return Err(malformed("truncated instruction"));
            };
            let opcode = Opcode::from_byte(byte).ok_or(malformed("unknown opcode"))?;
            arg = arg << 8 | u32::from(low);
            if opcode == Opcode::ExtendedArg {
                index += 1;
                continue;
            }
            let instruction = Instruction { start, index, opcode, arg, next: index + 1 + opcode.cache_entries() };
            if instruction.next as usize > units {
                return Err(malformed("truncated inline cache"));
            }
            let jumps = opcode.has_jump() && opcode != Opcode::EndAsyncFor;
            if jumps && instruction.jump_target().is_none_or(|target| target as usize >= units) {
                return Err(malformed("jump out of range"));
            }
            return Ok(instruction);
        }
    }
}

impl Iterator for Instructions<'_> {
    type Item = Result<Instruction, MalformedCode>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.position as usize * 2 >= self.code.len() {
            return None;
        }
        let decoded = self.decode();
        match &decoded {
            Ok(instruction) => self.position = instruction.next,
            Err(_) => self.code = &[],
        }
        Some(decoded)
    }
}
