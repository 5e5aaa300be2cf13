//! Rules out starting positions by their next few characters, at one table look-up for each character.
//!
//! The ways that a match can begin are dealt into eight lanes, and the shift-or algorithm follows all of them at once.

use imugi_text::Unit;

use crate::Program;
use crate::guard::{Guard, WIDE};
use crate::program::{Instruction, Position};

/// How many characters are tested. Each has a byte of the state, with a bit for each lane.
const WINDOW: usize = 8;
const LANES: usize = 8;
/// The instructions that may be visited to find the ways.
const EFFORT: usize = 4000;

pub(crate) struct Sieve {
    /// For each character, the places and lanes where it cannot be.
    refusals: [u64; WIDE as usize + 1],
    /// If the pattern opens with a look-behind, that is what is sought, this far before the start.
    behind: usize,
}

impl Sieve {
    /// `None` if it would let every position through.
    pub fn new(program: &Program) -> Option<Box<Sieve>> {
        let classes: Vec<Guard> = program.classes.iter().map(|class| class.guard()).collect();
        let (first, behind) = match program.code[0] {
            Instruction::Enter { behind: behind @ 1.., .. } => (1, behind as usize),
            _ => (0, 0),
        };
        let lanes = [WINDOW, 4, 2].into_iter().find_map(|length| {
            let lanes = [[Guard::NOTHING; WINDOW]; LANES];
            let (code, way) = (&program.code[..], Vec::new());
            let mut explorer = Explorer { code, classes: &classes, length, way, lanes, count: 0, effort: EFFORT };
            explorer.explore(first).map(|()| explorer.lanes)
        })?;
        let refusals = std::array::from_fn(|code| {
            let refuses = |place: usize, lane: usize| u8::from(!lanes[lane][place].admits(Some(code as u32))) << lane;
            u64::from_le_bytes(std::array::from_fn(|place| (0..LANES).map(|lane| refuses(place, lane)).sum()))
        });
        Some(Box::new(Sieve { refusals, behind }))
    }

    /// The first candidate at or after `from`. The first position and the last few always are candidates.
    #[inline]
    pub fn next<U: Unit>(&self, subject: &[U], from: usize) -> Option<usize> {
        let Some(from @ 1..) = from.checked_sub(self.behind) else { return Some(from) };
        let (rest, mut state) = (subject.get(from..)?, u64::MAX);
        let end = rest.iter().position(|unit| {
            state = state << 8 | self.refusals[unit.code().min(WIDE) as usize];
            state < 0xff << 56
        });
        let first_of_last = rest.len().saturating_sub(WINDOW);
        Some(self.behind + from + end.map_or(first_of_last, |end| end + 1 - WINDOW))
    }
}

/// Finds what the first `length` characters can be, in a match that is at neither end of the subject.
struct Explorer<'a> {
    code: &'a [Instruction],
    classes: &'a [Guard],
    length: usize,
    way: Vec<Guard>,
    lanes: [[Guard; WINDOW]; LANES],
    count: usize,
    effort: usize,
}

impl Explorer<'_> {
    /// Ends a way, after which anything may come.
    fn record(&mut self) -> Option<()> {
        for (place, guard) in self.lanes[self.count % LANES].iter_mut().enumerate() {
            *guard = guard.union(*self.way.get(place).unwrap_or(&Guard::ANYTHING));
        }
        self.count += 1;
        (!self.way.is_empty()).then_some(())
    }

    fn branch(&mut self, index: usize) -> Option<()> {
        // Each branch is charged enough to bound the depth of recursion too.
        self.effort = self.effort.checked_sub(10)?;
        let length = self.way.len();
        self.explore(index).map(|()| self.way.truncate(length))
    }

    fn explore(&mut self, mut next: usize) -> Option<()> {
        use Instruction::*;
        let mut is_entering_loop = false;
        while self.way.len() < self.length {
            self.effort = self.effort.checked_sub(1)?;
            next += 1;
            match self.code[next - 1] {
                Fail | At(Position::Beginning | Position::End | Position::LastLineEnd) => return Some(()),
                Literal(code) => self.way.push(Guard::NOTHING.with(code.min(WIDE))),
                One(class) => self.way.push(self.classes[class as usize]),
                Run { class, min, max, .. } => {
                    for count in (0..max).take(self.length - self.way.len()) {
                        if count >= min {
                            self.branch(next)?;
                        }
                        self.way.push(self.classes[class as usize]);
                    }
                }
                At(_) | Mark(_) | Nothing | Enter { behind: 0, .. } | Leave { rewind: false, .. } => {}
                ResetLoop { .. } => is_entering_loop = true,
                Jump(target) | EnterNegative { after: target, .. } => next = target as usize,
                Split { first, second } => {
                    self.branch(first as usize)?;
                    next = second as usize;
                }
                Loop { min, exit, .. } => {
                    if !std::mem::take(&mut is_entering_loop) || min == 0 {
                        self.branch(exit as usize)?;
                    }
                }
                IfGroup { otherwise, .. } => self.branch(otherwise as usize)?,
                Success | Enter { .. } | Leave { .. } | LeaveNegative { .. } => break,
                Backreference { .. } | IterateLazily { .. } => break,
            }
        }
        self.record()
    }
}
