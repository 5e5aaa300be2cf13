//! The ISO 2022 codecs, in which escape sequences choose the character set.
//!
//! The state has the sets that are designated as G0 to G3, each by its final byte, and then flags.

use imugi_core::Text;

use super::table::{Decoded, SECOND_PLANE, Table};
use super::{Fault, Scheme, State, Step};

const ESCAPE: u8 = 0x1b;
const SHIFT_OUT: u8 = 0x0e;
const SHIFT_IN: u8 = 0x0f;
const MAX_ESCAPE: usize = 16;

const FLAGS: usize = 4;
/// G1 is in use.
const SHIFTED: u8 = 1;
/// An escape sequence that is not about character sets is being passed through.
const PASSING: u8 = 2;

/// Added to the final byte of a set that has two bytes for each character.
const WIDE: u8 = 0x80;
const ASCII: u8 = b'B';
const ROMAN: u8 = b'J';
const KATAKANA: u8 = b'I';
const LATIN: u8 = b'A';
const GREEK: u8 = b'F';
const JIS_1978: u8 = WIDE | b'@';
const CHINESE: u8 = WIDE | b'A';
const JIS: u8 = WIDE | b'B';
const KOREAN: u8 = WIDE | b'C';
const JIS_SUPPLEMENT: u8 = WIDE | b'D';
const JIS_2000: u8 = WIDE | b'O';
const JIS_PLANE_2: u8 = WIDE | b'P';
const JIS_2004: u8 = WIDE | b'Q';

pub struct Iso2022 {
    /// In order of preference, each wide one with the EUC table that contains it.
    sets: Vec<(u8, Option<&'static Table>)>,
    /// Korean has its set as G1, and shifts to it.
    shifts: bool,
    has_g2: bool,
}

fn ends_escape(byte: u8) -> bool {
    matches!(byte, b'@'..=b'Z')
}

/// The rows of JIS X 0213's second plane. In EUC, JIS X 0212 fills the others.
fn is_in_plane_2(sequence: u32) -> bool {
    matches!((sequence >> 8 & 0x7f).wrapping_sub(0x20), 1 | 3..=5 | 8 | 12..=15 | 78..=94)
}

fn decode_wide(set: u8, table: &Table, sequence: u32) -> Option<Decoded> {
    let is_graphic = |byte: u32| (0x21..0x7f).contains(&byte);
    match set {
        _ if !is_graphic(sequence >> 8) || !is_graphic(sequence & 0xff) => None,
        JIS_PLANE_2 if !is_in_plane_2(sequence) => None,
        JIS_SUPPLEMENT | JIS_PLANE_2 => table.decode(u32::from(SECOND_PLANE) << 16 | sequence | 0x8080),
        JIS_2000 | JIS_2004 if sequence == 0x2232 => Some(Decoded::One('~'.into())),
        _ => table.decode(sequence | 0x8080),
    }
}

fn encode_in(set: u8, table: Option<&Table>, code: u32) -> Option<u32> {
    let sequence = match (set, table) {
        (ROMAN, _) => return [(0xa5, 0x5c), (0x203e, 0x7e)].into_iter().find(|pair| pair.0 == code).map(|pair| pair.1),
        (KATAKANA, _) => return (0xff61..=0xff9f).contains(&code).then(|| code - 0xff40),
        (JIS_2000 | JIS_2004, _) if code == 0xff5e => return None,
        (_, table) => table?.encode(code)?,
    };
    let is_in_set = match set {
        JIS_SUPPLEMENT => sequence > 0xffff,
        JIS_PLANE_2 => sequence > 0xffff && is_in_plane_2(sequence),
        _ => (0xa100..0x10000).contains(&sequence) && sequence & 0xff > 0xa0,
    };
    is_in_set.then_some(sequence & 0x7f7f)
}

/// The upper half of ISO 8859-7, as it was in 1987.
fn decode_greek(byte: u8) -> Option<u32> {
    match byte {
        0xa1 => Some(0x2018),
        0xa2 => Some(0x2019),
        0xaf => Some(0x2015),
        0xa4 | 0xa5 | 0xaa | 0xae | 0xd2 | 0xff => None,
        ..0xb4 | 0xb7 | 0xbb | 0xbd => Some(byte.into()),
        _ => Some(u32::from(byte) + 0x2d0),
    }
}

impl Iso2022 {
    pub fn named(name: &str) -> Option<Iso2022> {
        let variant = name.strip_prefix("iso2022_")?;
        let sets: &[u8] = match variant {
            "kr" => &[KOREAN],
            "jp" => &[JIS, ROMAN, JIS_1978],
            "jp_1" => &[JIS, JIS_SUPPLEMENT, ROMAN, JIS_1978],
            "jp_2" => &[JIS, JIS_SUPPLEMENT, KOREAN, CHINESE, ROMAN, JIS_1978, LATIN, GREEK],
            "jp_3" => &[JIS, JIS_2000, JIS_PLANE_2],
            "jp_2004" => &[JIS, JIS_2004, JIS_PLANE_2],
            "jp_ext" => &[JIS, JIS_SUPPLEMENT, ROMAN, KATAKANA, JIS_1978],
            _ => return None,
        };
        let table = |set| match set {
            JIS | JIS_1978 | JIS_SUPPLEMENT => Table::named("euc_jp"),
            KOREAN => Table::named("cp949"),
            CHINESE => Table::named("gb2312"),
            JIS_2000 | JIS_2004 | JIS_PLANE_2 => {
                Table::named(if variant == "jp_3" { "euc_jisx0213" } else { "euc_jis_2004" })
            }
            _ => None,
        };
        Some(Iso2022 {
            sets: sets.iter().map(|&set| (set, table(set))).collect(),
            shifts: variant == "kr",
            has_g2: variant == "jp_2",
        })
    }

    fn find(&self, set: u8) -> Option<Option<&'static Table>> {
        self.sets.iter().find(|known| known.0 == set).map(|known| known.1)
    }

    fn designate(&self, state: &mut State, bytes: &[u8]) -> Step {
        // JIS X 0208's revision is announced by a prefix that looks like a whole sequence.
        let start = if !self.shifts && bytes[1..].starts_with(b"&@") { 4 } else { 1 };
        let Some(end) = (start..bytes.len().min(MAX_ESCAPE)).find(|&at| ends_escape(bytes[at])) else {
            return Err(if bytes.len() < MAX_ESCAPE { Fault::Incomplete } else { Fault::Illegal(1) });
        };
        let (register, set) = match bytes[1..=end] {
            [b'(', set] => (0, set),
            [b')', set] => (1, set),
            [b'.', set] if self.has_g2 => (2, set),
            [b'$', set] | [b'$', b'(', set] | [b'&', b'@', ESCAPE, b'$', set @ b'B'] => (0, WIDE | set),
            [b'$', b')', set] => (1, WIDE | set),
            _ => return Err(Fault::Illegal(end + 1)),
        };
        if set != ASCII && self.find(set).is_none() {
            return Err(Fault::Illegal(end + 1));
        }
        state[register] = set;
        Ok(end + 1)
    }

    fn decode_escape(&self, state: &mut State, bytes: &[u8], out: &mut Vec<u32>) -> Step {
        match *bytes.get(1).ok_or(Fault::Incomplete)? {
            b'(' | b')' | b'$' | b'.' | b'&' => self.designate(state, bytes),
            b'N' if self.has_g2 => {
                let byte = *bytes.get(2).ok_or(Fault::Incomplete)?;
                let code = match state[2] {
                    GREEK => decode_greek(byte ^ 0x80),
                    LATIN if byte.is_ascii() => Some(u32::from(byte) + 0x80),
                    ASCII if byte.is_ascii() => Some(byte.into()),
                    _ => None,
                };
                code.map(|code| out.push(code)).map_or(Err(Fault::Illegal(3)), |()| Ok(3))
            }
            _ => {
                state[FLAGS] |= PASSING;
                out.push(ESCAPE.into());
                Ok(1)
            }
        }
    }

    fn select(&self, state: &mut State, set: u8, out: &mut Vec<u8>) {
        let register = if self.shifts && set != ASCII { 1 } else { 0 };
        if std::mem::replace(&mut state[register], set) != set {
            out.push(ESCAPE);
            out.extend((set & WIDE != 0).then_some(b'$'));
            out.extend((set != JIS).then_some(b"()"[register]));
            out.push(set & !WIDE);
        }
        if usize::from(state[FLAGS] & SHIFTED) != register {
            state[FLAGS] ^= SHIFTED;
            out.push([SHIFT_IN, SHIFT_OUT][register]);
        }
    }
}

impl Scheme for Iso2022 {
    fn initial_state(&self, is_decoding: bool) -> State {
        [ASCII, ASCII, if is_decoding { ASCII } else { 0 }, 0, 0, 0, 0, 0]
    }

    fn decode(&self, state: &mut State, bytes: &[u8], out: &mut Vec<u32>) -> Step {
        let (byte, set) = (bytes[0], state[usize::from(state[FLAGS] & SHIFTED)]);
        let code = match byte {
            _ if state[FLAGS] & PASSING != 0 => {
                state[FLAGS] &= if ends_escape(byte) { !PASSING } else { !0 };
                byte.into()
            }
            ESCAPE => return self.decode_escape(state, bytes, out),
            SHIFT_IN | SHIFT_OUT if self.shifts => {
                state[FLAGS] = state[FLAGS] & !SHIFTED | if byte == SHIFT_OUT { SHIFTED } else { 0 };
                return Ok(1);
            }
            b'\n' => {
                state[FLAGS] &= !SHIFTED;
                byte.into()
            }
            ..0x20 => byte.into(),
            0x80.. => return Err(Fault::Illegal(1)),
            _ if set == ASCII => byte.into(),
            _ => match (set, self.find(set).ok_or(Fault::Illegal(1))?, byte) {
                (_, Some(table), _) => {
                    let sequence = u32::from_be_bytes([0, 0, byte, *bytes.get(1).ok_or(Fault::Incomplete)?]);
                    return decode_wide(set, table, sequence)
                        .map(|decoded| decoded.push_to(out))
                        .map_or(Err(Fault::Illegal(2)), |()| Ok(2));
                }
                (ROMAN, _, b'\\') => 0xa5,
                (ROMAN, _, b'~') => 0x203e,
                (ROMAN, ..) => byte.into(),
                (KATAKANA, _, 0x21..=0x5f) => u32::from(byte) + 0xff40,
                _ => return Err(Fault::Illegal(1)),
            },
        };
        out.push(code);
        Ok(1)
    }

    fn encode(&self, state: &mut State, text: Text<'_>, at: usize, is_final: bool, out: &mut Vec<u8>) -> Step {
        let (code, mut pair) = (text.at(at), None);
        if code < 0x80 {
            self.select(state, ASCII, out);
            out.push(code as u8);
            return Ok(1);
        }
        if let Some(&(set, Some(table))) =
            self.sets.get(1).filter(|set| set.1.is_some_and(|table| table.begins_pair(code)))
        {
            let next = text.get(at + 1).or(is_final.then_some(0)).ok_or(Fault::Incomplete)?;
            pair = table.encode_pair([code, next]).map(|sequence| (set, sequence & 0x7f7f));
        }
        let single = || self.sets.iter().find_map(|&(set, table)| Some((set, encode_in(set, table, code)?)));
        let (set, sequence) = pair.or_else(single).ok_or(Fault::Illegal(1))?;
        self.select(state, set, out);
        out.extend_from_slice(&sequence.to_be_bytes()[if set & WIDE == 0 { 3 } else { 2 }..]);
        Ok(if pair.is_some() { 2 } else { 1 })
    }

    fn finish(&self, state: &mut State, out: &mut Vec<u8>) {
        self.select(state, ASCII, out);
    }
}
