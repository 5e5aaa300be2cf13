//! The reusable state of matching, and the results of the last match.

use std::ops::Range;

use imugi_text::{Text, with_units};

use crate::Program;
use crate::execute::{Execution, Stacks, UNSET, span};

/// Where a match has to lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    /// `search`: anywhere.
    Search,
    /// `match`: at the start.
    Start,
    /// `fullmatch`: from the start to the end.
    Both,
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The subject up to `endpos`; bytes are [`Text::Latin1`].
    pub subject: Text<'a>,
    /// `pos`. Anchors and look-behind still see what precedes it.
    pub start: usize,
    pub anchor: Anchor,
    /// Refuses an empty match at `start`, as iteration does after an empty match.
    pub must_advance: bool,
}

impl<'a> Request<'a> {
    pub fn new(subject: Text<'a>, anchor: Anchor) -> Self {
        Self { subject, start: 0, anchor, must_advance: false }
    }

    /// The request for the match after one at `span`.
    pub fn after(self, span: Range<usize>) -> Self {
        Self { start: span.end, must_advance: span.is_empty(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchError {
    /// The poll callback returned false.
    Interrupted,
    OutOfMemory,
}

/// Scratch memory for any number of programs. Once warm, matching allocates nothing.
#[derive(Default)]
pub struct Matcher {
    stacks: Stacks,
    groups: usize,
    whole: Option<Range<usize>>,
}

impl Matcher {
    pub fn new() -> Self {
        Self::default()
    }

    /// Says whether there is a match. `poll` is called every few thousand steps, and returns whether to go on.
    #[inline(always)]
    pub fn run(
        &mut self,
        program: &Program,
        request: Request<'_>,
        poll: &mut dyn FnMut() -> bool,
    ) -> Result<bool, MatchError> {
        (self.groups, self.whole) = (program.groups, None);
        let stacks = &mut self.stacks;
        let outcome =
            with_units!(request.subject, |units| Execution::new(program, units, &request, stacks, poll).find());
        self.whole = outcome?;
        Ok(self.whole.is_some())
    }

    /// The span of a group in the last match, where 0 is the whole. `None` if the group took no part.
    #[inline(always)]
    pub fn group(&self, index: usize) -> Option<Range<usize>> {
        let whole = self.whole.clone()?;
        match index {
            0 => Some(whole),
            _ if index > self.groups => None,
            _ => span(&self.stacks.registers, 2 * (index - 1)),
        }
    }

    /// `Match.lastindex`.
    #[inline]
    pub fn last_index(&self) -> Option<usize> {
        self.whole.as_ref().map(|_| self.stacks.registers[2 * self.groups]).filter(|&index| index != UNSET)
    }
}
