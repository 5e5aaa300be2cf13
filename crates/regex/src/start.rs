//! Finds the positions where a search is worth an attempt.

use imugi_text::{Text, TextBuilder, Unit, bytes, search};
use memchr::memmem::Finder;

use crate::MAX_REPEAT;
use crate::guard::Guard;
use crate::program::{Instruction, Position};

enum Strategy {
    Beginning,
    LineBeginning,
    /// Every match begins with `text`. The finder is there if that is several Latin-1 characters.
    Prefix {
        text: TextBuilder,
        finder: Option<Box<Finder<'static>>>,
    },
    /// `bytes` lists the Latin-1 characters that the guard admits.
    FirstCharacter {
        guard: Guard,
        bytes: Vec<u8>,
    },
}

pub(crate) struct Start {
    strategy: Strategy,
    /// The class of an unbounded repeat that opens the pattern. When an attempt fails, later starts within the
    /// same run would only retry some of the same ends.
    pub leading_run: Option<u32>,
}

impl Start {
    pub fn new(code: &[Instruction], guard: Guard) -> Self {
        let steps = || code.iter().filter(|instruction| !matches!(instruction, Instruction::Mark(_)));
        let literal = |instruction: &Instruction| match instruction {
            Instruction::Literal(code) => Some(*code),
            _ => None,
        };
        let prefix: TextBuilder = steps().map_while(literal).collect();
        let strategy = match steps().next() {
            Some(Instruction::At(Position::Beginning)) => Strategy::Beginning,
            Some(Instruction::At(Position::LineBeginning)) => Strategy::LineBeginning,
            _ if prefix.is_empty() => {
                let bytes = (0..=u8::MAX).filter(|&byte| guard.admits(Some(byte.into()))).collect();
                Strategy::FirstCharacter { guard, bytes }
            }
            _ => {
                let finder = match prefix.as_text() {
                    Text::Latin1(bytes @ [_, _, ..]) => Some(Box::new(Finder::new(bytes).into_owned())),
                    _ => None,
                };
                Strategy::Prefix { text: prefix, finder }
            }
        };
        let reads_groups = |step| matches!(step, &Instruction::Backreference { .. } | &Instruction::IfGroup { .. });
        let leading_run = match steps().next() {
            Some(&Instruction::Run { class, max: MAX_REPEAT, .. }) if !steps().any(reads_groups) => Some(class),
            _ => None,
        };
        Self { strategy, leading_run }
    }

    /// The first candidate at or after `from`.
    #[inline(always)]
    pub fn next<U: Unit>(&self, subject: &[U], from: usize) -> Option<usize> {
        let rest = subject.get(from..)?;
        let offset = match (&self.strategy, U::text(rest)) {
            (Strategy::Beginning | Strategy::LineBeginning, _) if from == 0 => Some(0),
            (Strategy::Beginning, _) => None,
            (Strategy::LineBeginning, _) => search::find_char(U::text(&subject[from - 1..]), '\n'.into()),
            (Strategy::Prefix { finder: Some(finder), .. }, Text::Latin1(bytes)) if bytes.len() > 128 => {
                finder.find(bytes)
            }
            (Strategy::FirstCharacter { guard, .. }, rest) if guard.admits(rest.get(0)) => Some(0),
            (Strategy::Prefix { text, .. }, rest) => search::find(rest, text.as_text()),
            (Strategy::FirstCharacter { guard, bytes: listed }, text) => match (&listed[..], text) {
                (&[only], _) if size_of::<U>() == 1 => search::find_char(text, only.into()),
                (&[first, second] | &[first, second, _], Text::Latin1(rest)) if rest.len() <= 64 => {
                    let last = listed[listed.len() - 1];
                    bytes::position(rest, 0, |lanes| lanes.equal(first) | lanes.equal(second) | lanes.equal(last))
                }
                (&[first, second], Text::Latin1(rest)) => memchr::memchr2(first, second, rest),
                (&[first, second, third], Text::Latin1(rest)) => memchr::memchr3(first, second, third, rest),
                _ => rest.iter().position(|unit| guard.admits(Some(unit.code()))),
            }
            .or(guard.admits(None).then_some(rest.len())),
        };
        Some(from + offset?)
    }
}
