//! Decodes the opcodes that consume one character.

use super::Words;
use crate::character::{Category, Mode};
use crate::class::{Member, Set};
use crate::opcode::*;

impl Words<'_> {
    /// Reads the operands of `opcode`, or gives `None` if it is not a valid test of one character.
    pub(super) fn unit(&mut self, opcode: u32) -> Option<Set> {
        let ignore_case = case_mode(opcode);
        let (members, inverted) = match opcode {
            FAILURE => (vec![], false),
            ANY_ALL => (vec![], true),
            ANY => (vec![Member::literal('\n'.into())], true),
            CATEGORY => (vec![self.category()?], false),
            LITERAL | LITERAL_IGNORE | LITERAL_LOC_IGNORE | LITERAL_UNI_IGNORE => {
                (vec![Member::literal(self.next()?)], false)
            }
            NOT_LITERAL | NOT_LITERAL_IGNORE | NOT_LITERAL_LOC_IGNORE | NOT_LITERAL_UNI_IGNORE => {
                (vec![Member::literal(self.next()?)], true)
            }
            IN | IN_IGNORE | IN_LOC_IGNORE | IN_UNI_IGNORE => return Some(Set { ignore_case, ..self.set()? }),
            _ => return None,
        };
        Some(Set { members, negated: false, ignore_case, inverted })
    }

    fn category(&mut self) -> Option<Member> {
        Category::decode(self.next()?).map(|(category, negated)| Member::Category { category, negated })
    }

    fn set(&mut self) -> Option<Set> {
        let end = self.target()?;
        let mut set = Set::default();
        loop {
            let member = match self.next()? {
                FAILURE => return (self.at == end).then_some(set),
                NEGATE => {
                    set.negated = !set.negated;
                    continue;
                }
                LITERAL => Member::literal(self.next()?),
                RANGE => Member::Range(self.next()?, self.next()?),
                RANGE_UNI_IGNORE => Member::RangeIgnoringCase(self.next()?, self.next()?),
                CATEGORY => self.category()?,
                CHARSET => Member::Bitmap(self.take(8)?.into()),
                BIGCHARSET => self.big_bitmap()?,
                _ => return None,
            };
            set.members.push(member);
        }
    }

    /// Flattens 256 one-byte block numbers and the 256-bit blocks that they select.
    fn big_bitmap(&mut self) -> Option<Member> {
        let count = self.next()? as usize;
        let numbers = self.take(64)?;
        let (blocks, _) = self.take(count.checked_mul(8)?)?.as_chunks::<8>();
        let mut bitmap = Vec::with_capacity(256 * 8);
        for number in numbers.iter().flat_map(|word| word.to_ne_bytes()) {
            bitmap.extend(blocks.get(usize::from(number))?);
        }
        Some(Member::Bitmap(bitmap.into()))
    }
}

/// How an opcode ignores case, if it does.
pub(super) fn case_mode(opcode: u32) -> Option<Mode> {
    match opcode {
        GROUPREF_IGNORE..=NOT_LITERAL_IGNORE => Some(Mode::Ascii),
        GROUPREF_LOC_IGNORE..=NOT_LITERAL_LOC_IGNORE => Some(Mode::Locale),
        GROUPREF_UNI_IGNORE..=NOT_LITERAL_UNI_IGNORE => Some(Mode::Unicode),
        _ => None,
    }
}
