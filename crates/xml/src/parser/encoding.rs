//! Turns input into UTF-8, and keeps track of positions in it.

use imugi_core::*;

use super::{Code, Stop};

/// Stands for input that means nothing in its encoding. It is never valid UTF-8.
const INVALID: u8 = 0xff;

#[derive(Default)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf16 {
        is_big_endian: bool,
    },
    SingleByte(Vec<Option<char>>),
}

fn is_markup(character: char) -> bool {
    character.is_ascii_alphanumeric() || "\t\n\r <>&'\"=?!/;#[]_:.-%()*+,|".contains(character)
}

impl Encoding {
    /// What the first bytes reveal, and the length of any byte order mark. `None` if there are too few.
    pub fn detect(start: &[u8], is_final: bool) -> Option<(Option<Encoding>, usize)> {
        let wide = |is_big_endian| Some(Encoding::Utf16 { is_big_endian });
        Some(match start {
            [] | [_] | [0xef, 0xbb] if !is_final => return None,
            [0xef, 0xbb, 0xbf, ..] => (Some(Encoding::Utf8), 3),
            [0xfe, 0xff, ..] => (wide(true), 2),
            [0xff, 0xfe, ..] => (wide(false), 2),
            [0, _, ..] => (wide(true), 0),
            [_, 0, ..] => (wide(false), 0),
            _ => (None, 0),
        })
    }

    /// Any that Python knows will do, if it has one byte for each character and agrees with ASCII about markup.
    pub fn named(vm: &Vm, name: &str, at: usize) -> Result<Encoding, Stop> {
        let up_to =
            |last: u8| Encoding::SingleByte((0..=255).map(|byte| (byte <= last).then_some(byte.into())).collect());
        Ok(match name.to_ascii_uppercase().as_str() {
            "UTF-8" => Encoding::Utf8,
            "UTF-16" | "UTF-16BE" => Encoding::Utf16 { is_big_endian: true },
            "UTF-16LE" => Encoding::Utf16 { is_big_endian: false },
            "ISO-8859-1" => up_to(0xff),
            "US-ASCII" => up_to(0x7f),
            _ => {
                let text = imugi_scalars::codecs::decode(vm, &Vec::from_iter(0..=255), name, "replace")?;
                if text.len() != 256 {
                    return Err(vm.value_error("multi-byte encodings are not supported").into());
                }
                let table: Vec<_> =
                    text.text().chars().map(|code| char::from_u32(code).filter(|_| code != 0xfffd)).collect();
                let clashes = |(byte, found): (char, &Option<char>)| {
                    *found != Some(byte) && (is_markup(byte) || found.is_some_and(is_markup))
                };
                if ('\0'..).zip(&table).any(clashes) {
                    return Err(Stop::Malformed(Code::UNKNOWN_ENCODING, at));
                }
                Encoding::SingleByte(table)
            }
        })
    }

    pub fn is_wide(&self) -> bool {
        matches!(self, Encoding::Utf16 { .. })
    }

    /// Appends as much as is whole, and returns the rest.
    pub fn decode<'a>(&self, input: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
        let mut push = |character: Option<char>| match character {
            Some(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            None => out.push(INVALID),
        };
        match self {
            Encoding::Utf8 => out.extend_from_slice(input),
            Encoding::SingleByte(table) => input.iter().for_each(|&byte| push(table[usize::from(byte)])),
            &Encoding::Utf16 { is_big_endian } => {
                let unit =
                    |pair: &[u8; 2]| if is_big_endian { u16::from_be_bytes(*pair) } else { u16::from_le_bytes(*pair) };
                let mut pairs = input.as_chunks().0;
                if pairs.last().is_some_and(|last| (0xd800..0xdc00).contains(&unit(last))) {
                    pairs = &pairs[..pairs.len() - 1];
                }
                char::decode_utf16(pairs.iter().map(unit)).for_each(|character| push(character.ok()));
                return &input[pairs.len() * 2..];
            }
        }
        &[]
    }
}

#[derive(Clone, Copy)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    /// In the input's own encoding.
    pub byte: usize,
    follows_return: bool,
}

impl Default for Position {
    fn default() -> Position {
        Position { line: 1, column: 0, byte: 0, follows_return: false }
    }
}

impl Position {
    pub fn advance(&mut self, text: &[u8], encoding: &Encoding) {
        let Some(&last) = text.last() else { return };
        let characters = |text: &[u8]| text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
        self.byte += match encoding {
            Encoding::Utf8 => text.len(),
            Encoding::SingleByte(_) => characters(text),
            Encoding::Utf16 { .. } => 2 * (characters(text) + text.iter().filter(|&&byte| byte >= 0xf0).count()),
        };
        let lone_returns = memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n')).count();
        self.line += memchr::memchr_iter(b'\n', text).count() + lone_returns;
        if self.follows_return && text[0] == b'\n' {
            self.line -= 1;
        }
        self.follows_return = last == b'\r';
        self.column = match memchr::memrchr2(b'\n', b'\r', text) {
            Some(end) => characters(&text[end + 1..]),
            None => self.column + characters(text),
        };
    }
}
