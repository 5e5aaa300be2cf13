//! The decoded form of a pattern.

use std::cell::{Cell, OnceCell};

use crate::character::Mode;
use crate::class::Class;
use crate::decode::{InvalidCode, decode};
use crate::guard::{self, Guard};
use crate::sieve::Sieve;
use crate::start::Start;

/// A zero-width test.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Position {
    Beginning,
    LineBeginning,
    End,
    LineEnd,
    /// The end, or just before a final newline.
    LastLineEnd,
    Boundary(Mode),
    NonBoundary(Mode),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Greed {
    Greedy,
    Lazy,
    Possessive,
    /// Greedy, but only a character past Latin-1 could be worth giving back.
    PossessiveInLatin1,
}

/// Operands index the instructions, the classes or the registers.
///
/// The registers are the marks, then `lastindex`, then two for each loop (its count and where its last iteration
/// began) and two for each atomic group or assertion (the number of choices and the position on entry).
#[derive(Clone, Copy, Debug)]
pub(crate) enum Instruction {
    Success,
    Fail,
    Nothing,
    Literal(u32),
    One(u32),
    /// A repeat of one character.
    Run {
        class: u32,
        min: u32,
        max: u32,
        greed: Greed,
    },
    At(Position),
    Mark(u32),
    Jump(u32),
    /// Goes to `first`, and to `second` if that fails.
    Split {
        first: u32,
        second: u32,
    },
    ResetLoop {
        register: u32,
    },
    /// Chooses between the body, which follows, and `exit`.
    Loop {
        register: u32,
        min: u32,
        max: u32,
        lazy: bool,
        exit: u32,
    },
    /// Starts a lazy loop's body after its exit failed. It stands just before the `Loop`.
    IterateLazily {
        register: u32,
    },
    /// Starts an atomic group or a positive assertion.
    Enter {
        register: u32,
        behind: u32,
    },
    /// Drops the choices made since `Enter`.
    Leave {
        register: u32,
        rewind: bool,
    },
    EnterNegative {
        register: u32,
        behind: u32,
        after: u32,
    },
    LeaveNegative {
        register: u32,
    },
    Backreference {
        mark: u32,
        ignore_case: Option<Mode>,
    },
    IfGroup {
        mark: u32,
        otherwise: u32,
    },
}

/// A compiled pattern.
pub struct Program {
    pub(crate) code: Vec<Instruction>,
    pub(crate) classes: Vec<Class>,
    pub(crate) guards: Vec<Guard>,
    pub(crate) start: Start,
    pub(crate) groups: usize,
    pub(crate) registers: usize,
    /// No match is shorter.
    pub(crate) min_length: usize,
    /// How often the sieve was wanted. It is made only for a pattern that will repay it.
    demand: Cell<usize>,
    sieve: OnceCell<Option<Box<Sieve>>>,
}

impl Program {
    /// Takes the `code` and `groups` arguments of `_sre.compile`.
    pub fn new(words: &[u32], groups: usize) -> Result<Self, InvalidCode> {
        let mut decoded = decode(words, groups).ok_or(InvalidCode)?;
        let guards = guard::analyse(&mut decoded.code, &decoded.classes);
        Ok(Self {
            start: Start::new(&decoded.code, guards[0]),
            code: decoded.code,
            classes: decoded.classes,
            guards,
            groups,
            registers: decoded.registers as usize,
            min_length: decoded.min_length as usize,
            demand: Cell::new(0),
            sieve: OnceCell::new(),
        })
    }

    /// Asked for after each attempt that failed in a search where many do.
    #[inline]
    pub(crate) fn sieve(&self) -> Option<&Sieve> {
        const WORTHWHILE_DEMAND: usize = 200;
        if self.demand.get() < WORTHWHILE_DEMAND {
            self.demand.update(|demand| demand + 1);
            return None;
        }
        self.sieve.get_or_init(|| Sieve::new(self)).as_deref()
    }

    /// The number of capturing groups.
    pub fn groups(&self) -> usize {
        self.groups
    }
}
