//! The codecs in which a sequence always means the same.

use imugi_text::{Text, Unit, with_units};

use super::table::{SECOND_PLANE, Table};
use super::{Fault, Scheme, State, Step};
use crate::hangul;

/// What a codec has besides its table.
#[derive(Clone, Copy, PartialEq)]
pub enum Extension {
    None,
    /// EUC-JP's sequences of three bytes.
    SecondPlane,
    /// EUC-KR spells the syllables that it lacks in eight bytes.
    SpeltSyllables,
    /// GB 18030 has four bytes for every other character.
    FourBytes,
}

pub struct Stateless {
    pub table: &'static Table,
    pub extension: Extension,
}

/// The row of EUC-KR that has the letters, and the filler that begins a spelling or stands for no final.
const LETTERS: u8 = 0xa4;
const FILLER: u8 = 0xd4;
const INITIALS: &[u8] = b"\xa1\xa2\xa4\xa7\xa8\xa9\xb1\xb2\xb3\xb5\xb6\xb7\xb8\xb9\xba\xbb\xbc\xbd\xbe";
const FIRST_VOWEL: u8 = 0xbf;
const FINALS: &[u8] =
    b"\xd4\xa1\xa2\xa3\xa4\xa5\xa6\xa7\xa9\xaa\xab\xac\xad\xae\xaf\xb0\xb1\xb2\xb4\xb5\xb6\xb7\xb8\xba\xbb\xbc\xbd\xbe";

fn read_syllable(bytes: &[u8]) -> Option<u32> {
    let &[_, _, LETTERS, initial, LETTERS, vowel, LETTERS, last] = bytes else { return None };
    let index = |letters: &[u8], letter| Some(letters.iter().position(|&known| known == letter)? as u32);
    let vowel = Some(u32::from(vowel.wrapping_sub(FIRST_VOWEL))).filter(|&vowel| vowel < hangul::VOWELS)?;
    Some(
        hangul::SYLLABLES.start
            + (index(INITIALS, initial)? * hangul::VOWELS + vowel) * hangul::FINALS
            + index(FINALS, last)?,
    )
}

/// The number of GB 18030's sequence for U+10000.
const SUPPLEMENTARY: u32 = 189_000;

impl Stateless {
    fn read_four_bytes(&self, bytes: &[u8]) -> Option<u32> {
        let &[first @ 0x81..=0xfe, second, third @ 0x81..=0xfe, fourth @ b'0'..=b'9'] = bytes else { return None };
        let [first, second, third, fourth] = [first - 0x81, second - b'0', third - 0x81, fourth - b'0'].map(u32::from);
        let (index, ranges) = (((first * 10 + second) * 126 + third) * 10 + fourth, &self.table.ranges);
        if index >= SUPPLEMENTARY {
            return Some(index - SUPPLEMENTARY + 0x10000).filter(|&code| code <= char::MAX.into());
        }
        let [start, code, count] = ranges[ranges.partition_point(|range| range[0] <= index) - 1];
        (index - start < count).then(|| code + index - start)
    }

    fn write_four_bytes(&self, code: u32) -> Option<[u8; 4]> {
        let index = match code.checked_sub(0x10000) {
            Some(offset) => SUPPLEMENTARY + offset,
            None => self
                .table
                .ranges
                .iter()
                .find(|range| code.wrapping_sub(range[1]) < range[2])
                .map(|range| range[0] + code - range[1])?,
        };
        Some(
            [index / 12_600 + 0x81, index / 1260 % 10 + 0x30, index / 10 % 126 + 0x81, index % 10 + 0x30]
                .map(|byte| byte as u8),
        )
    }

    #[cold]
    fn encode_unlisted(&self, code: u32, out: &mut Vec<u8>) -> Option<()> {
        match self.extension {
            _ if code == 0 => out.push(0),
            Extension::FourBytes => out.extend(self.write_four_bytes(code)?),
            Extension::SpeltSyllables => {
                let [initial, vowel, last] = hangul::split(code)?;
                let letters = [FILLER, INITIALS[initial as usize], FIRST_VOWEL + vowel as u8, FINALS[last as usize]];
                out.extend(letters.into_iter().flat_map(|letter| [LETTERS, letter]));
            }
            _ => return None,
        }
        Some(())
    }
}

impl Scheme for Stateless {
    fn encode_simple(&self, text: Text<'_>, out: &mut Vec<u8>) -> usize {
        let (sequences, has_pairs) = (self.table.sequences(), !self.table.pairs.is_empty());
        let mut push = |code: u32| {
            match sequences.get(code as usize) {
                _ if has_pairs && self.table.begins_pair(code) => return false,
                Some(&sequence @ 1..0x100) => out.push(sequence as u8),
                Some(&sequence @ 0x100..0x10000) => out.extend_from_slice(&(sequence as u16).to_be_bytes()),
                _ => return false,
            }
            true
        };
        with_units!(text, |units| units.iter().position(|unit| !push(unit.code())).unwrap_or(units.len()))
    }

    #[inline(always)]
    fn decode(&self, _: &mut State, bytes: &[u8], out: &mut Vec<u32>) -> Step {
        let first = bytes[0];
        if first == 0 || first < 0x80 && self.table.extends_ascii {
            out.push(first.into());
            return Ok(1);
        } else if let Some(decoded) = self.table.decode(first.into()) {
            decoded.push_to(out);
            return Ok(1);
        } else if self.table.is_illegal[usize::from(first)] {
            return Err(Fault::Illegal(1));
        }
        let take = |length| bytes.get(..length).ok_or(Fault::Incomplete);
        let second = take(2)?[1];
        let (sequence, length) = match (self.extension, first, second) {
            (Extension::SpeltSyllables, LETTERS, FILLER) => {
                return read_syllable(take(8)?).map(|code| out.push(code)).map_or(Err(Fault::Illegal(1)), |()| Ok(8));
            }
            (Extension::FourBytes, _, b'0'..=b'9') => {
                return self
                    .read_four_bytes(take(4)?)
                    .map(|code| out.push(code))
                    .map_or(Err(Fault::Illegal(1)), |()| Ok(4));
            }
            (Extension::SecondPlane, SECOND_PLANE, _) => match take(3)?[2] {
                _ if second < 0x80 => return Err(Fault::Illegal(1)),
                third => (u32::from_be_bytes([0, first, second, third]), 3),
            },
            _ => (u32::from_be_bytes([0, 0, first, second]), 2),
        };
        self.table.decode(sequence).ok_or(Fault::Illegal(1))?.push_to(out);
        Ok(length)
    }

    #[inline(always)]
    fn encode(&self, _: &mut State, text: Text<'_>, at: usize, is_final: bool, out: &mut Vec<u8>) -> Step {
        let (code, mut pair) = (text.at(at), None);
        if self.table.begins_pair(code) {
            let next = text.get(at + 1).or(is_final.then_some(0)).ok_or(Fault::Incomplete)?;
            pair = self.table.encode_pair([code, next]);
        }
        match pair.or_else(|| self.table.encode(code)) {
            None => self.encode_unlisted(code, out).ok_or(Fault::Illegal(1))?,
            Some(sequence @ ..0x100) => out.push(sequence as u8),
            Some(sequence @ ..0x10000) => out.extend_from_slice(&(sequence as u16).to_be_bytes()),
            Some(sequence) => out.extend_from_slice(&sequence.to_be_bytes()[1..]),
        }
        Ok(if pair.is_some() { 2 } else { 1 })
    }
}
