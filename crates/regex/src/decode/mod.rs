//! Validates opcode words and translates them to instructions, in one pass with an explicit stack.
//!
//! Only properly nested constructs are accepted, which is what lets the matcher trust every operand.

mod set;

use std::fmt;

use crate::character::Mode;
use crate::class::Class;
use crate::opcode::*;
use crate::program::{Greed, Instruction, Position};
use crate::{MAX_GROUPS, MAX_REPEAT};

/// The words are not a program. Python raises this as a `RuntimeError`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidCode;

impl fmt::Display for InvalidCode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("invalid SRE code")
    }
}

impl std::error::Error for InvalidCode {}

struct Words<'a> {
    words: &'a [u32],
    at: usize,
}

impl<'a> Words<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u32]> {
        let taken = self.words.get(self.at..)?.get(..count)?;
        self.at += count;
        Some(taken)
    }

    fn next(&mut self) -> Option<u32> {
        Some(self.take(1)?[0])
    }

    /// Reads a skip, which counts from its own word.
    fn target(&mut self) -> Option<usize> {
        self.at.checked_add(self.next()? as usize)
    }
}

/// A construct whose body is being decoded.
enum Construct {
    Pattern,
    /// `exits` are the jumps that end the earlier alternatives, and `join` is the word that they go to.
    Alternative {
        exits: Vec<u32>,
        join: Option<usize>,
        all_consume: bool,
    },
    Repeat {
        min: u32,
        max: u32,
        possessive: bool,
    },
    Atomic,
    Assertion,
    Then,
    Else,
}

struct Open {
    construct: Construct,
    /// The word just past the construct.
    end: usize,
    /// Its first instruction.
    head: u32,
    /// Whether the body so far always consumes a character.
    consumes: bool,
}

#[derive(Default)]
pub(crate) struct Decoded {
    pub code: Vec<Instruction>,
    pub classes: Vec<Class>,
    pub registers: u32,
    pub min_length: u32,
}

struct Decoder<'a> {
    words: Words<'a>,
    marks: u32,
    open: Vec<Open>,
    out: Decoded,
}

/// The slots before a repeat's body. Their contents depend on the body, so they are filled in afterwards.
const REPEAT_SLOTS: u32 = 6;

pub(crate) fn decode(words: &[u32], groups: usize) -> Option<Decoded> {
    if groups > MAX_GROUPS || words.len() > MAX_GROUPS / 2 {
        return None;
    }
    let marks = 2 * groups as u32;
    let out = Decoded { registers: marks + 1, ..Decoded::default() };
    let mut decoder = Decoder { words: Words { words, at: 0 }, marks, open: Vec::new(), out };
    decoder.begin(Construct::Pattern, words.len());
    while let Some(open) = decoder.open.last() {
        match open.construct {
            Construct::Then | Construct::Else if decoder.words.at == open.end => decoder.end_conditional()?,
            _ if decoder.words.at >= open.end => return None,
            _ => decoder.step()?,
        }
    }
    remove_gaps(&mut decoder.out.code);
    Some(decoder.out)
}

impl Decoder<'_> {
    fn here(&self) -> u32 {
        self.out.code.len() as u32
    }

    fn emit(&mut self, instruction: Instruction) {
        self.out.code.push(instruction);
    }

    fn patch(&mut self, index: u32, instruction: Instruction) {
        self.out.code[index as usize] = instruction;
    }

    fn begin(&mut self, construct: Construct, end: usize) {
        self.open.push(Open { construct, end, head: self.here(), consumes: false });
    }

    fn note_consumption(&mut self, consumes: bool) {
        if let Some(open) = self.open.last_mut() {
            open.consumes |= consumes;
        }
    }

    fn register_pair(&mut self) -> u32 {
        self.out.registers += 2;
        self.out.registers - 2
    }

    fn class(&mut self, opcode: u32) -> Option<u32> {
        self.out.classes.push(Class::new(self.words.unit(opcode)?));
        Some(self.out.classes.len() as u32 - 1)
    }

    fn group_mark(&mut self) -> Option<u32> {
        self.words.next()?.checked_mul(2).filter(|&mark| mark < self.marks)
    }

    fn bounds(&mut self) -> Option<(usize, u32, u32)> {
        Some((self.words.target()?, self.words.next()?, self.words.next()?)).filter(|(_, min, max)| min <= max)
    }

    fn step(&mut self) -> Option<()> {
        let opcode = self.words.next()?;
        let instruction = match opcode {
            SUCCESS | JUMP | MAX_UNTIL | MIN_UNTIL => return self.end(opcode),
            INFO => {
                let is_first = self.words.at == 1;
                let end = self.words.target()?;
                let &[_, min_length, ..] = self.words.take(end.checked_sub(self.words.at)?)? else { return None };
                self.out.min_length = min_length;
                return is_first.then_some(());
            }
            BRANCH => return self.begin_alternative(Vec::new(), None, true),
            REPEAT | POSSESSIVE_REPEAT => {
                let (until, min, max) = self.bounds()?;
                self.begin(Construct::Repeat { min, max, possessive: opcode == POSSESSIVE_REPEAT }, until + 1);
                self.out.code.extend([Instruction::Nothing; REPEAT_SLOTS as usize]);
                return Some(());
            }
            ATOMIC_GROUP => {
                let end = self.words.target()?;
                self.begin(Construct::Atomic, end);
                Instruction::Enter { register: self.register_pair(), behind: 0 }
            }
            ASSERT | ASSERT_NOT => {
                let (end, behind, register) = (self.words.target()?, self.words.next()?, self.register_pair());
                self.begin(Construct::Assertion, end);
                match opcode {
                    ASSERT => Instruction::Enter { register, behind },
                    _ => Instruction::EnterNegative { register, behind, after: 0 },
                }
            }
            GROUPREF_EXISTS => {
                let (mark, end) = (self.group_mark()?, self.words.target()? - 1);
                self.begin(Construct::Then, end);
                Instruction::IfGroup { mark, otherwise: 0 }
            }
            GROUPREF | GROUPREF_IGNORE | GROUPREF_LOC_IGNORE | GROUPREF_UNI_IGNORE => {
                Instruction::Backreference { mark: self.group_mark()?, ignore_case: set::case_mode(opcode) }
            }
            REPEAT_ONE => self.run(Greed::Greedy)?,
            MIN_REPEAT_ONE => self.run(Greed::Lazy)?,
            POSSESSIVE_REPEAT_ONE => self.run(Greed::Possessive)?,
            MARK => Instruction::Mark(self.words.next().filter(|&mark| mark < self.marks)?),
            AT => Instruction::At(position(self.words.next()?)?),
            FAILURE => Instruction::Fail,
            LITERAL => Instruction::Literal(self.words.next()?),
            _ => Instruction::One(self.class(opcode)?),
        };
        self.note_consumption(matches!(
            instruction,
            Instruction::Literal(_) | Instruction::One(_) | Instruction::Run { min: 1.., .. }
        ));
        self.emit(instruction);
        Some(())
    }

    fn run(&mut self, greed: Greed) -> Option<Instruction> {
        let (end, min, max) = self.bounds()?;
        let opcode = self.words.next()?;
        let class = self.class(opcode)?;
        (self.words.next()? == SUCCESS && self.words.at == end).then_some(Instruction::Run { class, min, max, greed })
    }

    fn begin_alternative(&mut self, exits: Vec<u32>, join: Option<usize>, all_consume: bool) -> Option<()> {
        let end = self.words.target()?;
        self.begin(Construct::Alternative { exits, join, all_consume }, end);
        self.emit(Instruction::Nothing);
        Some(())
    }

    /// Closes the innermost construct with the opcode that ends its body.
    fn end(&mut self, opcode: u32) -> Option<()> {
        let jump = if opcode == JUMP { Some(self.words.target()?) } else { None };
        let Open { construct, head, consumes, .. } = self.open.pop().filter(|open| open.end == self.words.at)?;
        match (construct, opcode) {
            (Construct::Pattern, SUCCESS) => self.emit(Instruction::Success),
            (Construct::Alternative { mut exits, join, all_consume }, JUMP) if join.is_none() || join == jump => {
                let all_consume = all_consume && consumes;
                if *self.words.words.get(self.words.at)? != 0 {
                    exits.push(self.here());
                    self.emit(Instruction::Nothing);
                    self.patch(head, Instruction::Split { first: head + 1, second: self.here() });
                    return self.begin_alternative(exits, jump, all_consume);
                }
                self.words.at = jump.filter(|&join| join == self.words.at + 1)?;
                exits.into_iter().for_each(|exit| self.patch(exit, Instruction::Jump(self.here())));
                self.note_consumption(all_consume);
            }
            (Construct::Repeat { min, max, possessive: false }, MAX_UNTIL | MIN_UNTIL) => {
                self.end_loop(head + 1, min, max, opcode == MIN_UNTIL, consumes);
            }
            (Construct::Repeat { min, max, possessive: true }, SUCCESS) => {
                // Each iteration is atomic, and so is the whole loop.
                let (outer, inner) = (self.register_pair(), self.register_pair());
                self.patch(head, Instruction::Enter { register: outer, behind: 0 });
                self.patch(head + REPEAT_SLOTS - 1, Instruction::Enter { register: inner, behind: 0 });
                self.emit(Instruction::Leave { register: inner, rewind: false });
                self.end_loop(head + 1, min, max, false, consumes);
                self.emit(Instruction::Leave { register: outer, rewind: false });
            }
            (construct @ (Construct::Atomic | Construct::Assertion), SUCCESS) => {
                let rewind = matches!(construct, Construct::Assertion);
                self.note_consumption(consumes && !rewind);
                match self.out.code[head as usize] {
                    Instruction::Enter { register, .. } => self.emit(Instruction::Leave { register, rewind }),
                    Instruction::EnterNegative { register, behind, .. } => {
                        self.emit(Instruction::LeaveNegative { register });
                        self.patch(head, Instruction::EnterNegative { register, behind, after: self.here() });
                    }
                    _ => return None,
                }
            }
            (Construct::Then, JUMP) => {
                self.begin(Construct::Else, jump?);
                self.emit(Instruction::Jump(0));
                self.point_here(head);
            }
            _ => return None,
        }
        Some(())
    }

    fn end_conditional(&mut self) -> Option<()> {
        let head = self.open.pop()?.head;
        self.point_here(head);
        Some(())
    }

    fn point_here(&mut self, index: u32) {
        let here = self.here();
        targets(&mut self.out.code[index as usize], |target| *target = here);
    }

    /// Turns the body just decoded into a loop, using the four slots from `head`.
    fn end_loop(&mut self, head: u32, min: u32, max: u32, lazy: bool, consumes: bool) {
        let (test, body, exit) = (head + 3, head + 4, self.here() + 1);
        let split = if lazy {
            Instruction::Split { first: exit, second: body }
        } else {
            Instruction::Split { first: body, second: exit }
        };
        match (min, max) {
            (0, 1) => {
                self.patch(test, split);
                self.emit(Instruction::Nothing);
            }
            // A body that always advances needs neither a count nor a check for empty iterations.
            (0 | 1, MAX_REPEAT) if consumes => {
                self.patch(test, if min == 0 { split } else { Instruction::Nothing });
                self.emit(split);
            }
            _ => {
                let register = self.register_pair();
                self.patch(head, Instruction::ResetLoop { register });
                if lazy {
                    self.patch(head + 1, Instruction::Jump(test));
                    self.patch(head + 2, Instruction::IterateLazily { register });
                }
                self.patch(test, Instruction::Loop { register, min, max, lazy, exit });
                self.emit(Instruction::Jump(test));
            }
        }
        self.note_consumption(consumes && min > 0);
    }
}

/// Decodes one of `ATCODES`.
fn position(word: u32) -> Option<Position> {
    use {Mode::*, Position::*};
    const POSITIONS: [Position; 12] = [
        Beginning,
        LineBeginning,
        Beginning,
        Boundary(Ascii),
        NonBoundary(Ascii),
        LastLineEnd,
        LineEnd,
        End,
        Boundary(Locale),
        NonBoundary(Locale),
        Boundary(Unicode),
        NonBoundary(Unicode),
    ];
    POSITIONS.get(word as usize).copied()
}

/// Visits the operands that index instructions.
fn targets(instruction: &mut Instruction, mut visit: impl FnMut(&mut u32)) {
    match instruction {
        Instruction::Split { first, second } => [first, second].into_iter().for_each(visit),
        Instruction::Jump(target)
        | Instruction::Loop { exit: target, .. }
        | Instruction::EnterNegative { after: target, .. }
        | Instruction::IfGroup { otherwise: target, .. } => visit(target),
        _ => {}
    }
}

/// Removes the slots that stayed unused.
fn remove_gaps(code: &mut Vec<Instruction>) {
    let is_used = |instruction: &Instruction| !matches!(instruction, Instruction::Nothing);
    let mut used = 0;
    let mut new_indices = Vec::with_capacity(code.len());
    for instruction in code.iter() {
        new_indices.push(used);
        used += u32::from(is_used(instruction));
    }
    code.retain(is_used);
    for instruction in code {
        targets(instruction, |target| *target = new_indices[*target as usize]);
    }
}
