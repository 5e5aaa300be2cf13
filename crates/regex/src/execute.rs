//! The backtracking loop.
//!
//! A choice records where to resume, and the trail records overwritten registers. Failing pops the newest choice
//! and undoes the trail back to it.

use std::ops::Range;

use imugi_text::{Unit, search};

use crate::character::Mode;
use crate::class::Class;
use crate::program::{Greed, Instruction, Position};
use crate::sieve::Sieve;
use crate::{Anchor, MAX_REPEAT, MatchError, Program, Request};

type Result<T> = std::result::Result<T, MatchError>;

pub(crate) const UNSET: usize = usize::MAX;
/// With this many characters between false starts, vector searches for a first character beat the sieve.
const SPARSE: usize = 24;
const STEPS_PER_POLL: usize = 1 << 14;
/// The number of stack entries that a matcher keeps between runs.
const RETAINED_ENTRIES: usize = 1 << 12;

#[derive(Clone, Copy)]
enum Resume {
    /// Go on at the instruction.
    Plain,
    /// The instruction is a greedy run: try ending it at `position` or earlier, down to `limit`.
    Shorter,
    /// The instruction is a lazy run: try ending it past `position`, up to `limit`.
    Longer,
}

#[derive(Clone, Copy)]
struct Choice {
    resume: Resume,
    instruction: u32,
    position: usize,
    limit: usize,
    trail_len: usize,
}

#[derive(Default)]
pub(crate) struct Stacks {
    pub registers: Vec<usize>,
    choices: Vec<Choice>,
    /// Registers and their former values.
    trail: Vec<(usize, usize)>,
}

#[inline(always)]
fn try_push<T>(stack: &mut Vec<T>, entry: T) -> Result<()> {
    if stack.len() == stack.capacity() {
        stack.try_reserve(1).map_err(|_| MatchError::OutOfMemory)?;
    }
    stack.push(entry);
    Ok(())
}

impl Stacks {
    #[inline(always)]
    fn reset(&mut self, registers: usize) -> Result<()> {
        const FEW: usize = 8;
        if self.registers.len() < registers.max(FEW) {
            self.registers.try_reserve(registers.max(FEW)).map_err(|_| MatchError::OutOfMemory)?;
            self.registers.resize(registers.max(FEW), UNSET);
        }
        // A fixed size needs no call.
        self.registers[..FEW].fill(UNSET);
        if registers > FEW {
            self.registers[FEW..registers].fill(UNSET);
        }
        Ok(())
    }

    /// Empties the stacks, and frees what an unusually deep match made them take.
    #[inline(always)]
    fn release_excess(&mut self) {
        self.choices.clear();
        self.trail.clear();
        if self.choices.capacity().max(self.trail.capacity()) > RETAINED_ENTRIES {
            (self.choices, self.trail) = Default::default();
        }
    }

    #[inline(always)]
    fn choose(&mut self, resume: Resume, instruction: usize, position: usize, limit: usize) -> Result<()> {
        let choice = Choice { resume, instruction: instruction as u32, position, limit, trail_len: self.trail.len() };
        try_push(&mut self.choices, choice)
    }

    #[inline(always)]
    fn set(&mut self, register: usize, value: usize) -> Result<()> {
        try_push(&mut self.trail, (register, std::mem::replace(&mut self.registers[register], value)))
    }

    #[inline(always)]
    fn undo(&mut self, trail_len: usize) {
        while self.trail.len() > trail_len
            && let Some((register, value)) = self.trail.pop()
        {
            self.registers[register] = value;
        }
    }

    /// Counts an optional iteration of a loop, and notes where it began.
    #[inline(always)]
    fn iterate(&mut self, register: usize, position: usize) -> Result<()> {
        self.set(register, self.registers[register] + 1)?;
        self.set(register + 1, position)
    }

    /// Needs no trail: nothing reads these registers after the group is left, or backtracks into it.
    fn enter(&mut self, register: u32, position: usize) {
        self.registers[register as usize] = self.choices.len();
        self.registers[register as usize + 1] = position;
    }

    /// Returns the position on entry.
    fn leave(&mut self, register: u32) -> usize {
        self.choices.truncate(self.registers[register as usize]);
        self.registers[register as usize + 1]
    }
}

/// The span between `mark` and the next one, if both are set.
#[inline]
pub(crate) fn span(registers: &[usize], mark: usize) -> Option<Range<usize>> {
    let (start, end) = (registers[mark], registers[mark + 1]);
    (start <= end && end != UNSET).then_some(start..end)
}

fn upper_bound(max: u32) -> usize {
    if max == MAX_REPEAT { usize::MAX } else { max as usize }
}

pub(crate) struct Execution<'a, U> {
    program: &'a Program,
    subject: &'a [U],
    start: usize,
    anchor: Anchor,
    must_advance: bool,
    stacks: &'a mut Stacks,
    poll: &'a mut dyn FnMut() -> bool,
    steps: usize,
}

impl<'a, U: Unit> Execution<'a, U> {
    #[inline(always)]
    pub fn new(
        program: &'a Program,
        subject: &'a [U],
        &Request { start, anchor, must_advance, .. }: &Request<'_>,
        stacks: &'a mut Stacks,
        poll: &'a mut dyn FnMut() -> bool,
    ) -> Self {
        Self { program, subject, start, anchor, must_advance, stacks, poll, steps: 0 }
    }

    /// The span of the first match.
    #[inline(never)]
    pub fn find(&mut self) -> Result<Option<Range<usize>>> {
        self.stacks.reset(self.program.registers)?;
        let outcome = self.search();
        self.stacks.release_excess();
        outcome
    }

    #[inline(always)]
    fn search(&mut self) -> Result<Option<Range<usize>>> {
        let (program, subject) = (self.program, self.subject);
        let has_room = |start| subject.len().saturating_sub(start) >= program.min_length;
        let mut from = self.start;
        if self.anchor != Anchor::Search {
            return Ok(if has_room(from) && self.is_viable(0, from) {
                self.attempt(from)?.map(|end| from..end)
            } else {
                None
            });
        }
        let (mut failures, mut sieve) = (0, None::<&Sieve>);
        loop {
            from = sieve.and_then(|sieve| sieve.next(subject, from)).unwrap_or(from);
            let Some(start) = program.start.next(subject, from).filter(|&start| has_room(start)) else {
                return Ok(None);
            };
            if let Some(end) = self.attempt(start)? {
                return Ok(Some(start..end));
            }
            let run = program.start.leading_run.map_or(0, |class| self.class(class).run_length(&subject[start..]));
            from = start + run.max(1);
            failures += 1;
            if sieve.is_none() && failures * SPARSE > from - self.start {
                sieve = program.sieve();
            }
        }
    }

    #[inline(always)]
    fn class(&self, index: u32) -> &'a Class {
        &self.program.classes[index as usize]
    }

    #[inline(always)]
    fn at(&self, position: usize) -> Option<u32> {
        self.subject.get(position).map(|unit| unit.code())
    }

    /// Whether a match might go on from here.
    #[inline(always)]
    fn is_viable(&self, instruction: usize, position: usize) -> bool {
        self.program.guards[instruction].admits(self.at(position))
    }

    /// The character that an instruction insists on, perhaps after marking a group.
    #[inline(always)]
    fn literal_at(&self, instruction: usize) -> Option<u32> {
        use Instruction::{Literal, Mark};
        match self.program.code[instruction..] {
            [Literal(code), ..] | [Mark(_), Literal(code), ..] | [Mark(_), Mark(_), Literal(code), ..] => Some(code),
            _ => None,
        }
    }

    #[inline(always)]
    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps < STEPS_PER_POLL {
            return Ok(());
        }
        self.steps = 0;
        if (self.poll)() { Ok(()) } else { Err(MatchError::Interrupted) }
    }

    /// Matches from `position`, and returns the end.
    fn attempt(&mut self, mut position: usize) -> Result<Option<usize>> {
        let code = &self.program.code[..];
        let mut next = 0;
        loop {
            let index = next;
            next += 1;
            let holds = match code[index] {
                Instruction::Success => {
                    let is_short = self.anchor == Anchor::Both && position != self.subject.len();
                    let is_stuck = self.must_advance && position == self.start;
                    if !is_short && !is_stuck {
                        return Ok(Some(position));
                    }
                    false
                }
                Instruction::Fail => false,
                Instruction::Nothing => true,
                Instruction::Literal(mut wanted) => loop {
                    position += 1;
                    let holds = self.at(position - 1) == Some(wanted);
                    let (true, Instruction::Literal(following)) = (holds, code[next]) else { break holds };
                    (wanted, next) = (following, next + 1);
                },
                Instruction::One(class) => {
                    position += 1;
                    self.at(position - 1).is_some_and(|code| self.class(class).contains(code))
                }
                Instruction::Run { class, min, max, greed } => {
                    self.run(index, self.class(class), min as usize..upper_bound(max), greed, &mut position)?
                }
                Instruction::At(test) => self.is_at(test, position),
                Instruction::Mark(mark) => {
                    self.stacks.set(mark as usize, position)?;
                    if mark % 2 == 1 {
                        self.stacks.set(2 * self.program.groups, mark as usize / 2 + 1)?;
                    }
                    true
                }
                Instruction::Jump(target) => {
                    next = target as usize;
                    true
                }
                Instruction::Split { first, second } => {
                    self.spend(1)?;
                    next = self.split(first as usize, second as usize, position)?;
                    true
                }
                Instruction::ResetLoop { register } => {
                    self.stacks.set(register as usize, 0)?;
                    self.stacks.set(register as usize + 1, UNSET)?;
                    true
                }
                Instruction::Loop { register, min, max, lazy, exit } => {
                    self.spend(1)?;
                    let (register, exit) = (register as usize, exit as usize);
                    let count = self.stacks.registers[register];
                    if count < min as usize {
                        self.stacks.set(register, count + 1)?;
                    } else if count >= upper_bound(max) || self.stacks.registers[register + 1] == position {
                        next = exit;
                    } else if lazy {
                        next = self.split(exit, index - 1, position)?;
                    } else {
                        next = self.split(next, exit, position)?;
                        self.stacks.iterate(register, position)?;
                    }
                    true
                }
                Instruction::IterateLazily { register } => {
                    self.stacks.iterate(register as usize, position)?;
                    next += 1;
                    true
                }
                Instruction::Enter { register, behind } => {
                    self.stacks.enter(register, position);
                    position.checked_sub(behind as usize).map(|earlier| position = earlier).is_some()
                }
                Instruction::Leave { register, rewind } => {
                    let entry = self.stacks.leave(register);
                    position = if rewind { entry } else { position };
                    true
                }
                Instruction::EnterNegative { register, behind, after } => {
                    self.stacks.enter(register, position);
                    self.stacks.choose(Resume::Plain, after as usize, position, 0)?;
                    position.checked_sub(behind as usize).map(|earlier| position = earlier).is_some()
                }
                Instruction::LeaveNegative { register } => {
                    self.stacks.leave(register);
                    false
                }
                Instruction::Backreference { mark, ignore_case } => {
                    let group = span(&self.stacks.registers, mark as usize);
                    self.spend(group.as_ref().map_or(0, Range::len))?;
                    group.is_some_and(|group| self.repeats(group, ignore_case, &mut position))
                }
                Instruction::IfGroup { mark, otherwise } => {
                    if span(&self.stacks.registers, mark as usize).is_none() {
                        next = otherwise as usize;
                    }
                    true
                }
            };
            if !holds {
                let Some(resumed) = self.backtrack()? else { return Ok(None) };
                (next, position) = resumed;
            }
        }
    }

    /// Returns the instruction to try now, and records the other as a choice if it has a chance.
    #[inline(always)]
    fn split(&mut self, first: usize, second: usize, position: usize) -> Result<usize> {
        if !self.is_viable(first, position) {
            return Ok(second);
        }
        if self.is_viable(second, position) {
            self.stacks.choose(Resume::Plain, second, position, 0)?;
        }
        Ok(first)
    }

    /// Repeats one character between `counts.start` and `counts.end` times, both included.
    #[inline(always)]
    fn run(
        &mut self,
        index: usize,
        class: &Class,
        counts: Range<usize>,
        greed: Greed,
        position: &mut usize,
    ) -> Result<bool> {
        let start = *position;
        let Some(rest) = self.subject.get(start..) else { return Ok(false) };
        let most = counts.end.min(rest.len());
        let count = class.run_length(&rest[..if greed == Greed::Lazy { counts.start.min(most) } else { most }]);
        self.spend(count)?;
        if count < counts.start {
            return Ok(false);
        }
        *position = start + count;
        match greed {
            Greed::Possessive => {}
            Greed::PossessiveInLatin1 if size_of::<U>() == 1 => {}
            Greed::Lazy => self.stacks.choose(Resume::Longer, index, *position, start + most)?,
            _ if count == counts.start => {}
            _ => self.stacks.choose(Resume::Shorter, index, *position - 1, start + counts.start)?,
        }
        Ok(true)
    }

    /// Returns the instruction and the position of the newest choice that is left.
    #[inline(always)]
    fn backtrack(&mut self) -> Result<Option<(usize, usize)>> {
        self.spend(1)?;
        while let Some(Choice { resume, instruction, position, limit, trail_len }) = self.stacks.choices.pop() {
            self.stacks.undo(trail_len);
            let index = instruction as usize;
            match (resume, self.program.code[index]) {
                (Resume::Shorter, _) => {
                    let end = match self.literal_at(index + 1).filter(|_| position - limit > 8) {
                        Some(code) => search::rfind_char(U::text(&self.subject[limit..=position]), code)
                            .map(|offset| limit + offset),
                        None => (limit..position + 1).rfind(|&end| self.is_viable(index + 1, end)),
                    };
                    let Some(end) = end else { continue };
                    if end > limit {
                        self.stacks.choose(resume, index, end - 1, limit)?;
                    }
                    return Ok(Some((index + 1, end)));
                }
                (Resume::Longer, Instruction::Run { class, .. }) => {
                    let class = self.class(class);
                    let mut end = position;
                    if let Some(code) = self.literal_at(index + 1).filter(|_| class.is_quick_to_scan() && end < limit) {
                        // Only the next stretch is searched, so that a run that ends early wastes little.
                        let ahead = &self.subject[end + 1..limit.min(end + 256)];
                        let gap = search::find_char(U::text(ahead), code).unwrap_or(ahead.len());
                        end += class.run_length(&self.subject[end..end + gap]);
                    }
                    while end < limit && class.contains(self.subject[end].code()) {
                        end += 1;
                        if self.is_viable(index + 1, end) {
                            self.stacks.choose(resume, index, end, limit)?;
                            return Ok(Some((index + 1, end)));
                        }
                    }
                    self.spend(end - position)?;
                }
                _ => return Ok(Some((index, position))),
            }
        }
        self.stacks.undo(0);
        Ok(None)
    }

    #[inline(always)]
    fn is_at(&self, test: Position, position: usize) -> bool {
        let (before, after) = (self.at(position.wrapping_sub(1)), self.at(position));
        let is_word = |mode: Mode, code: Option<u32>| code.is_some_and(|code| mode.is_word(code));
        let (newline, len) = (Some('\n'.into()), self.subject.len());
        match test {
            Position::Beginning => position == 0,
            Position::LineBeginning => position == 0 || before == newline,
            Position::End => position == len,
            Position::LineEnd => position == len || after == newline,
            Position::LastLineEnd => position == len || position + 1 == len && after == newline,
            Position::Boundary(mode) => is_word(mode, before) != is_word(mode, after),
            Position::NonBoundary(mode) => is_word(mode, before) == is_word(mode, after),
        }
    }

    /// Consumes a copy of the text of `group`.
    fn repeats(&self, group: Range<usize>, ignore_case: Option<Mode>, position: &mut usize) -> bool {
        if group.is_empty() {
            return true;
        }
        let here = *position..*position + group.len();
        *position = here.end;
        let (Some(group), Some(here)) = (self.subject.get(group), self.subject.get(here)) else { return false };
        match ignore_case {
            None => group == here,
            Some(mode) => group.iter().zip(here).all(|(a, b)| mode.to_lower(a.code()) == mode.to_lower(b.code())),
        }
    }
}
