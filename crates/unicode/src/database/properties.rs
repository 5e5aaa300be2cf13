//! Characters' properties, in Unicode 16.0 and in 3.2, which IDNA needs.

use std::sync::LazyLock;

use imugi_text::unicode::{self, Category};

use super::tables::{DIRECTIONS, NUMBERS, OLD_RECORDS};
use crate::hangul;

/// Padded with underscores. A table of strings would have to be relocated at every start.
pub type Abbreviation = [u8; 3];

fn expand(abbreviation: &'static Abbreviation) -> &'static str {
    str::from_utf8(abbreviation).unwrap_or_default().trim_end_matches('_')
}

pub struct OldRecord {
    /// The category, the direction and the width.
    names: [Abbreviation; 3],
    is_mirrored: bool,
    decimal: Option<u8>,
    numeric: Option<f64>,
}

pub const fn old(
    names: [Abbreviation; 3],
    is_mirrored: bool,
    decimal: Option<u8>,
    numeric: Option<f64>,
) -> Option<OldRecord> {
    Some(OldRecord { names, is_mirrored, decimal, numeric })
}

/// The value of the run that a code point is in.
fn in_runs<T>(runs: &'static [(u32, T)], code: u32) -> &'static T {
    &runs[runs.partition_point(|run| run.0 <= code) - 1].1
}

pub fn in_table<T: Copy>(table: &[(u32, T)], code: u32) -> Option<T> {
    table.binary_search_by_key(&code, |entry| entry.0).ok().map(|index| table[index].1)
}

/// The fields of a generated file's lines.
pub fn records(file: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    file.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(';'))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Current,
    Old,
}

impl Version {
    #[inline]
    fn record(self, code: u32) -> Option<&'static OldRecord> {
        if self == Version::Old { in_runs(&OLD_RECORDS, code).as_ref() } else { None }
    }

    /// The libraries know a later Unicode, so they are only asked about characters that this version has.
    #[inline]
    pub fn assigned(self, code: u32) -> Option<char> {
        let is_assigned = !matches!(unicode::category(code), Category::Cn)
            && self.record(code).is_none_or(|old| old.names[0] != *b"Cn_");
        char::from_u32(code).filter(|_| is_assigned)
    }

    pub fn category(self, code: u32) -> &'static str {
        self.record(code).map_or_else(|| unicode::category(code).name(), |old| expand(&old.names[0]))
    }

    pub fn bidirectional(self, code: u32) -> &'static str {
        expand(self.record(code).map_or_else(|| &in_runs(&DIRECTIONS, code).0, |old| &old.names[1]))
    }

    pub fn east_asian_width(self, code: u32) -> &'static str {
        self.record(code).map_or_else(|| unicode::east_asian_width(code).name(), |old| expand(&old.names[2]))
    }

    pub fn mirrored(self, code: u32) -> u8 {
        self.record(code).map_or_else(|| in_runs(&DIRECTIONS, code).1, |old| old.is_mirrored).into()
    }

    pub fn combining(self, code: u32) -> u8 {
        self.assigned(code).map_or(0, unicode_normalization::char::canonical_combining_class)
    }

    pub fn decimal(self, code: u32) -> Option<u8> {
        self.record(code).map_or_else(|| unicode::decimal_value(code), |old| old.decimal)
    }

    pub fn digit(self, code: u32) -> Option<u8> {
        unicode::digit_value(code)
    }

    pub fn numeric(self, code: u32) -> Option<f64> {
        self.record(code).map_or_else(|| in_table(&NUMBERS, code), |old| old.numeric)
    }

    pub fn name(self, code: u32) -> Option<String> {
        self.assigned(code).and_then(unicode_names2::name).map(|name| name.to_string())
    }

    pub fn decomposition(self, code: u32) -> String {
        static TABLE: LazyLock<Vec<(u32, &str)>> = LazyLock::new(|| {
            records(include_str!("decompositions.txt"))
                .filter_map(|(code, text)| Some((u32::from_str_radix(code, 16).ok()?, text)))
                .collect()
        });
        match hangul::split(code) {
            Some(letters) => hangul::jamo(letters).map(|letter| format!("{letter:X}")).collect::<Vec<_>>().join(" "),
            None => self.assigned(code).and_then(|_| in_table(&TABLE, code)).unwrap_or_default().into(),
        }
    }
}
