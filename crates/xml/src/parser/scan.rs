//! Finds the ends of XML's tokens in UTF-8, and checks their characters. Positions are offsets in the data.

use super::{Code, Stop};

pub type Scan<T = usize> = Result<T, Stop>;

#[cold]
pub fn invalid<T>(at: usize) -> Scan<T> {
    Err(Stop::Malformed(Code::INVALID_TOKEN, at))
}

const NAME_START: u8 = 1;
const NAME: u8 = 2;
/// Plain in character data.
pub const TEXT: u8 = 4;
/// The same, for those who want text across lines in one piece.
pub const LINES: u8 = 8;
/// Plain in an attribute's value.
pub const VALUE: u8 = 16;

/// The classes of ASCII characters. Colons are left to `name`.
static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 0x80 {
        classes[byte as usize] = match byte {
            b'A'..=b'Z' | b'a'..=b'z' | b'_' => NAME_START | NAME | TEXT | LINES | VALUE,
            b'0'..=b'9' | b'-' | b'.' => NAME | TEXT | LINES | VALUE,
            b'\t' | b'"' | b'\'' => TEXT | LINES,
            b'\n' => LINES,
            b']' => VALUE,
            b'<' | b'&' | ..b' ' => 0,
            _ => TEXT | LINES | VALUE,
        };
        byte += 1;
    }
    classes
};

/// Where a run of characters of a class ends.
#[inline(always)]
pub fn run(data: &[u8], mut at: usize, class: u8) -> usize {
    while data.get(at).is_some_and(|&byte| CLASSES[usize::from(byte)] & class != 0) {
        at += 1;
    }
    at
}

#[inline(always)]
pub fn byte(data: &[u8], at: usize) -> Scan<u8> {
    data.get(at).copied().ok_or(Stop::Partial)
}

#[inline(always)]
pub fn expect(data: &[u8], at: usize, wanted: u8) -> Scan {
    if byte(data, at)? == wanted { Ok(at + 1) } else { invalid(at) }
}

pub fn expect_all(data: &[u8], at: usize, wanted: &[u8]) -> Scan {
    wanted.iter().try_fold(at, |at, &wanted| expect(data, at, wanted))
}

#[inline(always)]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

#[inline(always)]
pub fn space(data: &[u8], mut at: usize) -> usize {
    while data.get(at).copied().is_some_and(is_space) {
        at += 1;
    }
    at
}

pub fn is_allowed(character: char) -> bool {
    matches!(character, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

/// The character at a position, which must be one that XML allows.
#[inline]
pub fn character(data: &[u8], at: usize) -> Scan<char> {
    let first = byte(data, at)?;
    let found = match first {
        ..0x80 => Some(first.into()),
        0xc2..=0xf4 => {
            let bytes = data.get(at..at + first.leading_ones() as usize).ok_or(Stop::PartialCharacter)?;
            str::from_utf8(bytes).ok().and_then(|text| text.chars().next())
        }
        _ => None,
    };
    found.filter(|&found| is_allowed(found)).map_or_else(|| invalid(at), Ok)
}

fn class_of(character: char) -> u8 {
    match character {
        ..'\u{80}' => CLASSES[character as usize],
        '\u{d7}' | '\u{f7}' | '\u{37e}' => 0,
        '\u{b7}' | '\u{300}'..='\u{36f}' | '\u{203f}' | '\u{2040}' => NAME,
        '\u{c0}'..='\u{1fff}'
        | '\u{200c}'
        | '\u{200d}'
        | '\u{2070}'..='\u{218f}'
        | '\u{2c00}'..='\u{2fef}'
        | '\u{3001}'..='\u{d7ff}'
        | '\u{f900}'..='\u{fdcf}'
        | '\u{fdf0}'..='\u{effff}' => NAME_START | NAME,
        _ => 0,
    }
}

pub fn starts_name(data: &[u8], at: usize) -> Scan<bool> {
    character(data, at).map(|first| first == ':' || class_of(first) & NAME_START != 0)
}

/// Where a run of the characters of names ends.
pub fn name_characters(data: &[u8], mut at: usize) -> Scan {
    while at < data.len() {
        match character(data, at)? {
            next if next == ':' || class_of(next) & NAME != 0 => at += next.len_utf8(),
            _ => break,
        }
    }
    Ok(at)
}

/// A name, which something follows. With namespaces, one colon may split it into two names.
#[inline(always)]
pub fn name(data: &[u8], start: usize, has_namespaces: bool) -> Scan {
    let end = run(data, start, NAME);
    if matches!(byte(data, end)?, b':' | 0x80..) || CLASSES[usize::from(data[start])] & NAME_START == 0 {
        return unusual_name(data, start, has_namespaces);
    }
    Ok(end)
}

fn unusual_name(data: &[u8], start: usize, has_namespaces: bool) -> Scan {
    if !starts_name(data, start)? || has_namespaces && data[start] == b':' {
        return invalid(start);
    }
    let end = name_characters(data, start)?;
    byte(data, end)?;
    let mut colons = (start..end).filter(|&at| has_namespaces && data[at] == b':');
    match (colons.next(), colons.next()) {
        (Some(colon), _) if !starts_name(data, colon + 1)? => invalid(colon + 1),
        (_, Some(second)) => invalid(second),
        _ => Ok(end),
    }
}

/// Where `terminator` next begins.
pub fn until(data: &[u8], mut at: usize, terminator: &[u8]) -> Scan {
    while !data[at..].starts_with(terminator) {
        at += character(data, at)?.len_utf8();
    }
    Ok(at)
}

pub enum Reference<'a> {
    /// `None` for a number that is no allowed character.
    Character(Option<char>),
    Entity(&'a [u8]),
}

/// The reference whose `&` or `%` is at `start`, and its end.
pub fn reference(data: &[u8], start: usize) -> Scan<(Reference<'_>, usize)> {
    if data[start] == b'%' || byte(data, start + 1)? != b'#' {
        let end = name(data, start + 1, false)?;
        let reference = match &data[start..end] {
            b"&lt" => Reference::Character(Some('<')),
            b"&gt" => Reference::Character(Some('>')),
            b"&amp" => Reference::Character(Some('&')),
            b"&quot" => Reference::Character(Some('"')),
            b"&apos" => Reference::Character(Some('\'')),
            other => Reference::Entity(&other[1..]),
        };
        return Ok((reference, expect(data, end, b';')?));
    }
    let (first, radix) = if byte(data, start + 2)? == b'x' { (start + 3, 16) } else { (start + 2, 10) };
    let (mut at, mut code) = (first, 0_u32);
    while let Some(digit) = char::from(byte(data, at)?).to_digit(radix) {
        (at, code) = (at + 1, code.saturating_mul(radix).saturating_add(digit));
    }
    let end = if at == first { invalid(at) } else { expect(data, at, b';') }?;
    Ok((Reference::Character(char::from_u32(code).filter(|&found| is_allowed(found))), end))
}

/// Where the comment whose `<!-` is at `start` ends.
pub fn comment(data: &[u8], start: usize) -> Scan {
    expect(data, until(data, expect(data, start + 3, b'-')?, b"--")? + 2, b'>')
}

/// The ends of a processing instruction's target, and of the whole.
pub fn instruction(data: &[u8], start: usize) -> Scan<(usize, usize)> {
    let target_end = name(data, start + 2, false)?;
    let target = &data[start + 2..target_end];
    match data[target_end] {
        _ if target != b"xml" && target.eq_ignore_ascii_case(b"xml") => invalid(target_end),
        b'?' => Ok((target_end, expect(data, target_end + 1, b'>')?)),
        next if is_space(next) => Ok((target_end, until(data, target_end, b"?>")? + 2)),
        _ => invalid(target_end),
    }
}

/// With every line ending as a line feed.
pub fn normalize_lines(text: &[u8]) -> Vec<u8> {
    let ends_pair = |at: usize| text[at] == b'\n' && at > 0 && text[at - 1] == b'\r';
    (0..text.len()).filter(|&at| !ends_pair(at)).map(|at| if text[at] == b'\r' { b'\n' } else { text[at] }).collect()
}

/// With one space between words, and none around them.
pub fn collapse(text: &[u8], is_gap: fn(u8) -> bool) -> Vec<u8> {
    text.split(|&byte| is_gap(byte)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(&b' ')
}
