//! The mappings between characters and sequences of up to three bytes, which are unpacked when first used.
//!
//! A sequence is written as a big-endian number. A table's file has these lines, with numbers in hexadecimal:
//!
//! | Line | Meaning |
//! |---|---|
//! | `base NAME` | Start from another table's sequences, and not from ASCII. |
//! | `illegal BYTE COUNT` | These bytes begin no sequence. |
//! | `remove SEQUENCE COUNT` | These sequences of the base's mean nothing here. |
//! | `map SEQUENCE TEXT` | Consecutive sequences stand for these characters. |
//! | `pair SEQUENCE TEXT` | One sequence stands for two characters. |
//! | `range INDEX CHARACTER COUNT` | GB 18030's four-byte sequences, by their number. |
//! | `encode CHARACTER SEQUENCE` | The character is not encoded by its lowest sequence. 0 means not at all. |

use std::sync::OnceLock;

/// EUC-JP's prefix for its second plane.
pub const SECOND_PLANE: u8 = 0x8f;
/// In the decoding table, this bit marks an index in `pairs`.
const PAIR: u32 = 1 << 31;
/// No table has a character past this.
const CHARACTERS: usize = 0x30000;

macro_rules! tables {
    ($($name:literal)*) => {
        pub static NAMES: [&str; [$($name),*].len()] = [$($name),*];

        fn source(name: &str) -> &'static str {
            match name {
                $($name => include_str!(concat!("tables/", $name, ".txt")),)*
                _ => "",
            }
        }
    };
}

tables! {
    "big5" "big5hkscs" "cp932" "cp949" "cp950" "euc_jis_2004" "euc_jisx0213" "euc_jp" "euc_kr" "gb18030" "gb2312" "gbk"
    "johab" "shift_jis" "shift_jis_2004" "shift_jisx0213"
}

/// Each line's keyword, its numbers, and its last field as text.
fn lines(name: &str) -> impl Iterator<Item = (&'static str, [u32; 3], &'static str)> {
    source(name).split('\n').filter_map(|line| {
        let (keyword, rest) = line.split_once(' ')?;
        let mut numbers = rest.split(' ').map(|field| u32::from_str_radix(field, 16).unwrap_or(0));
        Some((
            keyword,
            [(); 3].map(|()| numbers.next().unwrap_or(0)),
            rest.split_once(' ').map_or(rest, |parts| parts.1),
        ))
    })
}

/// Where a sequence is in the decoding table. Second-plane ones use the numbers that no two bytes make.
#[inline(always)]
fn slot(sequence: u32) -> usize {
    if sequence > 0xffff { sequence as usize & 0x7fff | 0x10000 } else { sequence as usize }
}

pub enum Decoded {
    One(u32),
    Two([u32; 2]),
}

pub struct Table {
    name: &'static str,
    /// 0 where a sequence means nothing.
    characters: Vec<u32>,
    pub is_illegal: [bool; 256],
    pub pairs: Vec<([u32; 2], u32)>,
    pub ranges: Vec<[u32; 3]>,
    /// Whether every ASCII character stands for itself.
    pub extends_ascii: bool,
    sequences: OnceLock<Vec<u32>>,
}

impl Table {
    pub fn named(name: &str) -> Option<&'static Table> {
        static TABLES: [OnceLock<Box<Table>>; NAMES.len()] = [const { OnceLock::new() }; NAMES.len()];
        let index = NAMES.iter().position(|known| *known == name)?;
        Some(TABLES[index].get_or_init(|| Box::new(Table::unpack(NAMES[index]))))
    }

    fn unpack(name: &'static str) -> Table {
        let (characters, is_illegal, sequences) = (vec![0; 0x18000], [false; 256], OnceLock::new());
        let mut table = Table {
            name,
            characters,
            is_illegal,
            pairs: Vec::new(),
            ranges: Vec::new(),
            extends_ascii: true,
            sequences,
        };
        (0..0x80).for_each(|code| table.characters[code as usize] = code);
        table.read(name);
        table.extends_ascii = (0..0x80).all(|code| table.characters[code as usize] == code);
        table
    }

    fn read(&mut self, name: &str) {
        for (keyword, numbers @ [first, count, _], text) in lines(name) {
            let mut codes = text.chars().map(u32::from);
            match keyword {
                "base" => self.read(text),
                "illegal" if name == self.name => self.is_illegal[first as usize..][..count as usize].fill(true),
                "remove" => self.characters[slot(first)..][..count as usize].fill(0),
                "map" => self.characters[slot(first)..].iter_mut().zip(codes).for_each(|(slot, code)| *slot = code),
                "pair" => {
                    self.characters[slot(first)] = PAIR | self.pairs.len() as u32;
                    self.pairs.push(([(); 2].map(|()| codes.next().unwrap_or(0)), first));
                }
                "range" => self.ranges.push(numbers),
                _ => {}
            }
        }
    }

    /// A sequence other than the null byte.
    #[inline(always)]
    pub fn decode(&self, sequence: u32) -> Option<Decoded> {
        match self.characters[slot(sequence)] {
            0 => None,
            code if code & PAIR == 0 => Some(Decoded::One(code)),
            pair => Some(Decoded::Two(self.pairs[(pair & !PAIR) as usize].0)),
        }
    }

    fn invert(&self) -> Vec<u32> {
        let mut sequences = vec![0; CHARACTERS];
        for (slot, &code) in self.characters.iter().enumerate().rev().filter(|(_, code)| (1..PAIR).contains(*code)) {
            sequences[code as usize] =
                if slot > 0xffff { u32::from(SECOND_PLANE) << 16 | slot as u32 & 0xffff | 0x8000 } else { slot as u32 };
        }
        for (_, [code, sequence, _], _) in lines(self.name).filter(|line| line.0 == "encode") {
            sequences[code as usize] = sequence;
        }
        sequences
    }

    /// The sequence for each character, or 0.
    #[inline(always)]
    pub fn sequences(&self) -> &[u32] {
        self.sequences.get_or_init(|| self.invert())
    }

    /// A character other than the null one.
    #[inline(always)]
    pub fn encode(&self, code: u32) -> Option<u32> {
        self.sequences().get(code as usize).copied().filter(|&sequence| sequence != 0)
    }

    #[inline]
    pub fn begins_pair(&self, code: u32) -> bool {
        matches!(code, 0xca..=0x31f7) && self.pairs.iter().any(|pair| pair.0[0] == code)
    }

    pub fn encode_pair(&self, codes: [u32; 2]) -> Option<u32> {
        self.pairs.iter().find(|pair| pair.0 == codes).map(|pair| pair.1)
    }
}

impl Decoded {
    #[inline(always)]
    pub fn push_to(self, out: &mut Vec<u32>) {
        match self {
            Decoded::One(code) => out.push(code),
            Decoded::Two(codes) => out.extend(codes),
        }
    }
}
