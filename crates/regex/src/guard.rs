//! Works out which characters can come next at each instruction, so that the matcher skips hopeless choices.

use crate::class::Class;
use crate::program::{Greed, Instruction, Position};

/// A superset of what can be next in the subject for a match to go on.
#[derive(Clone, Copy)]
pub(crate) struct Guard {
    /// One bit for each Latin-1 character, then [`WIDE`] and [`END`].
    bits: [u64; 5],
}

/// Stands for every character past Latin-1.
pub(crate) const WIDE: u32 = 256;
/// Stands for the end of the subject.
const END: u32 = 257;

impl Guard {
    pub const NOTHING: Self = Self { bits: [0; 5] };
    pub const ANYTHING: Self = Self { bits: [u64::MAX; 5] };

    pub fn new(admits_byte: &[bool; 256], admits_wide: bool) -> Self {
        // The product gathers the low bit of each of eight bytes in the top byte.
        let pack = |flags: &[bool; 8]| {
            (u64::from_le_bytes(flags.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
        };
        let mut bits = [u64::from(admits_wide); 5];
        for (word, flags) in bits.iter_mut().zip(admits_byte.as_chunks::<8>().0.as_chunks::<8>().0) {
            *word = u64::from_le_bytes(flags.each_ref().map(pack));
        }
        Self { bits }
    }

    pub fn with(mut self, bit: u32) -> Self {
        self.bits[bit as usize / 64] |= 1 << (bit % 64);
        self
    }

    pub fn union(self, other: Self) -> Self {
        Self { bits: std::array::from_fn(|index| self.bits[index] | other.bits[index]) }
    }

    fn intersection(self, other: Self) -> Self {
        Self { bits: std::array::from_fn(|index| self.bits[index] & other.bits[index]) }
    }

    /// Tests the next character, where `None` is the end of the subject.
    #[inline(always)]
    pub fn admits(&self, next: Option<u32>) -> bool {
        let bit = next.map_or(END, |code| code.min(WIDE));
        self.bits[bit as usize / 64] >> (bit % 64) & 1 == 1
    }
}

/// Computes each instruction's guard, and marks the repeats that gain nothing by giving characters back.
pub(crate) fn analyse(code: &mut [Instruction], classes: &[Class]) -> Vec<Guard> {
    let class_guards: Vec<_> = classes.iter().map(Class::guard).collect();
    let mut guards = vec![Guard::ANYTHING; code.len() + 1];
    // Narrowing from "anything" is sound after any number of passes. The second carries guards round loops.
    for _ in 0..2 {
        for (index, instruction) in code.iter().enumerate().rev() {
            guards[index] = guard_of(instruction, guards[index + 1], &guards, &class_guards);
        }
    }
    for (instruction, next) in code.iter_mut().zip(&guards[1..]) {
        if let Instruction::Run { class, greed: greed @ Greed::Greedy, .. } = instruction {
            match class_guards[*class as usize].intersection(*next).bits {
                [0, 0, 0, 0, 0] => *greed = Greed::Possessive,
                [0, 0, 0, 0, _] => *greed = Greed::PossessiveInLatin1,
                _ => {}
            }
        }
    }
    guards
}

fn guard_of(instruction: &Instruction, next: Guard, guards: &[Guard], classes: &[Guard]) -> Guard {
    use Instruction::*;
    let at = |target: u32| guards[target as usize];
    match *instruction {
        Fail => Guard::NOTHING,
        Literal(code) => Guard::NOTHING.with(code.min(WIDE)),
        One(class) | Run { class, min: 1.., .. } => classes[class as usize],
        Run { class, .. } => classes[class as usize].union(next),
        At(Position::End) => next.intersection(Guard::NOTHING.with(END)),
        At(Position::LineEnd | Position::LastLineEnd) => next.intersection(Guard::NOTHING.with(END).with('\n'.into())),
        At(_) | Mark(_) | Nothing | ResetLoop { .. } | Enter { behind: 0, .. } => next,
        Jump(target) | EnterNegative { after: target, .. } => at(target),
        Split { first, second } => at(first).union(at(second)),
        Loop { exit: other, .. } | IfGroup { otherwise: other, .. } => next.union(at(other)),
        // What follows an atomic group or an assertion must not steer the choices inside it.
        Leave { .. } | LeaveNegative { .. } => Guard::ANYTHING,
        Success | Enter { .. } | Backreference { .. } | IterateLazily { .. } => Guard::ANYTHING,
    }
}
