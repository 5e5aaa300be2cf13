//! Tests of a single character. Every opcode that consumes exactly one becomes a [`Class`].

use imugi_text::{Text, Unit, search, unicode};

use crate::character::{Category, Mode, locale_to_upper};
use crate::guard::Guard;

pub(crate) enum Member {
    Range(u32, u32),
    /// A range that also holds the characters whose uppercase form is in it.
    RangeIgnoringCase(u32, u32),
    Category {
        category: Category,
        negated: bool,
    },
    /// One bit for each code point from 0.
    Bitmap(Box<[u32]>),
}

impl Member {
    pub fn literal(code: u32) -> Self {
        Self::Range(code, code)
    }

    #[inline]
    fn contains(&self, code: u32) -> bool {
        match *self {
            Self::Range(low, high) => (low..=high).contains(&code),
            Self::RangeIgnoringCase(low, high) => {
                (low..=high).contains(&code) || (low..=high).contains(&unicode::simple_upper(code))
            }
            Self::Category { category, negated } => category.contains(code) != negated,
            Self::Bitmap(ref words) => words.get(code as usize / 32).is_some_and(|word| word >> (code % 32) & 1 == 1),
        }
    }

    fn is_within_latin1(&self) -> bool {
        match self {
            Self::Range(_, high) => *high < 256,
            Self::RangeIgnoringCase(..) => false,
            Self::Category { category, negated } => !negated && category.mode() != Mode::Unicode,
            Self::Bitmap(words) => words.len() <= 8,
        }
    }
}

/// A set of characters, as the pattern spells it.
#[derive(Default)]
pub(crate) struct Set {
    pub members: Vec<Member>,
    pub negated: bool,
    pub ignore_case: Option<Mode>,
    /// Negation that applies after both of a locale's cases were tried, where `negated` applies to each.
    pub inverted: bool,
}

impl Set {
    fn contains(&self, code: u32) -> bool {
        let holds = |code| self.members.iter().any(|member| member.contains(code));
        (self.negated != self.inverted)
            != match self.ignore_case {
                None => holds(code),
                Some(Mode::Locale) => holds(Mode::Locale.to_lower(code)) || holds(locale_to_upper(code)),
                Some(mode) => holds(mode.to_lower(code)),
            }
    }

    /// What `contains` says of each Latin-1 character, unless that depends on the locale.
    fn latin1_table(&self) -> [bool; 256] {
        let mut held = [false; 256];
        for member in &self.members {
            match *member {
                Member::Range(low, high) => (low..high.min(255) + 1).for_each(|code| held[code as usize] = true),
                Member::Bitmap(ref words) => {
                    for (flags, word) in held.as_chunks_mut::<32>().0.iter_mut().zip(words) {
                        flags.iter_mut().enumerate().for_each(|(bit, is_held)| *is_held |= word & 1 << bit != 0);
                    }
                }
                Member::Category { category, negated } if category.mode() != Mode::Locale => {
                    held.iter_mut()
                        .zip(category.latin1_table())
                        .for_each(|(is_held, &is_in)| *is_held |= is_in != negated);
                }
                _ => held.iter_mut().zip(0..).for_each(|(is_held, code)| *is_held |= member.contains(code)),
            }
        }
        if let Some(mode) = self.ignore_case {
            for (capital, letter) in (b'A'..=b'Z')
                .chain((0xc0..=0xde).filter(|_| mode == Mode::Unicode))
                .map(|capital| (capital, mode.to_lower(capital.into())))
            {
                held[usize::from(capital)] = held[letter as usize];
            }
        }
        held.map(|is_held| is_held != (self.negated != self.inverted))
    }

    fn depends_on_locale(&self) -> bool {
        let is_local =
            |member: &Member| matches!(member, Member::Category { category: Category::Word(Mode::Locale), .. });
        self.ignore_case == Some(Mode::Locale) || self.members.iter().any(is_local)
    }
}

/// The quickest way to the end of a run.
enum Scan {
    Everything,
    Until(u32),
    Test,
}

pub(crate) struct Class {
    table: [bool; 256],
    /// Whether `table` holds the answers for Latin-1.
    is_cached: bool,
    scan: Scan,
    set: Set,
}

impl Class {
    pub fn new(set: Set) -> Self {
        let scan = match set.members[..] {
            _ if set.negated == set.inverted || set.ignore_case.is_some() => Scan::Test,
            [] => Scan::Everything,
            [Member::Range(low, high)] if low == high => Scan::Until(low),
            _ => Scan::Test,
        };
        Self { table: set.latin1_table(), is_cached: !set.depends_on_locale(), scan, set }
    }

    #[inline(always)]
    pub fn contains(&self, code: u32) -> bool {
        if code < 256 && self.is_cached { self.table[code as usize] } else { self.set.contains(code) }
    }

    /// Whether `run_length` tests many characters at once.
    #[inline(always)]
    pub fn is_quick_to_scan(&self) -> bool {
        !matches!(self.scan, Scan::Test)
    }

    /// How many leading units are in the class.
    #[inline(always)]
    pub fn run_length<U: Unit>(&self, units: &[U]) -> usize {
        let stop = match (&self.scan, U::text(units)) {
            (Scan::Everything, _) => None,
            (&Scan::Until(code), text) => search::find_char(text, code),
            (Scan::Test, Text::Latin1(bytes)) if self.is_cached => {
                bytes.iter().position(|&byte| !self.table[usize::from(byte)])
            }
            (Scan::Test, _) => units.iter().position(|unit| !self.contains(unit.code())),
        };
        stop.unwrap_or(units.len())
    }

    pub fn guard(&self) -> Guard {
        let set = &self.set;
        let is_narrow = !set.negated
            && !set.inverted
            && set.ignore_case != Some(Mode::Unicode)
            && set.members.iter().all(Member::is_within_latin1);
        Guard::new(if self.is_cached { &self.table } else { &[true; 256] }, !is_narrow)
    }
}
