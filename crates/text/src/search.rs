//! Substring search in linear time, for any mix of widths. Bytes are searched as [`Text::Latin1`].

use memchr::memmem;

use crate::{Text, TextBuilder, Unit, with_units};

/// The index of the first `code`.
#[inline]
pub fn find_char(text: Text<'_>, code: u32) -> Option<usize> {
    match text {
        Text::Latin1(bytes) => find_byte(bytes, u8::narrow(code)?),
        Text::Ucs2(units) => find_wide_unit(units, Unit::narrow(code)?),
        Text::Ucs4(units) => find_wide_unit(units, code),
    }
}

/// What is sought is usually near, so the first word is tried without a call.
#[inline]
fn find_byte(bytes: &[u8], wanted: u8) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xff;
    let Some((first, rest)) = bytes.split_first_chunk::<8>() else {
        return bytes.iter().position(|&byte| byte == wanted);
    };
    let differences = u64::from_le_bytes(*first) ^ (ONES * u64::from(wanted));
    match differences.wrapping_sub(ONES) & !differences & ONES << 7 {
        0 => Some(8 + memchr::memchr(wanted, rest)?),
        zeros => Some(zeros.trailing_zeros() as usize / 8),
    }
}

fn find_wide_unit<U: Unit>(units: &[U], wanted: U) -> Option<usize> {
    Some(U::text(units).count_leading(|code| U::truncate(code) != wanted)).filter(|&index| index < units.len())
}

/// The index of the last `code`.
#[inline]
pub fn rfind_char(text: Text<'_>, code: u32) -> Option<usize> {
    match text {
        Text::Latin1(bytes) => memchr::memrchr(u8::narrow(code)?, bytes),
        _ => with_units!(text, |units| units.iter().rposition(|unit| unit.code() == code)),
    }
}

/// The index of the first occurrence. An empty needle is found at 0.
#[inline]
pub fn find(text: Text<'_>, needle: Text<'_>) -> Option<usize> {
    match (text, needle) {
        _ if needle.len() == 1 => find_char(text, needle.at(0)),
        (Text::Latin1(bytes), Text::Latin1(needle)) => memmem::find(bytes, needle),
        _ => find_wide(text, needle),
    }
}

/// The index of the last occurrence. An empty needle is found at the end.
pub fn rfind(text: Text<'_>, needle: Text<'_>) -> Option<usize> {
    let last = text.len().checked_sub(needle.len())?;
    match (text, needle) {
        _ if needle.is_empty() => Some(last),
        _ if needle.len() == 1 => rfind_char(text, needle.at(0)),
        (Text::Latin1(bytes), Text::Latin1(needle)) => memmem::rfind(bytes, needle),
        _ => Some(last - knuth_morris_pratt(text.chars().rev(), &needle.chars().rev().collect::<Vec<_>>())?),
    }
}

fn find_wide(text: Text<'_>, needle: Text<'_>) -> Option<usize> {
    let last = text.len().checked_sub(needle.len())?;
    let Some(first) = needle.get(0) else { return Some(0) };
    // Jumping between candidates is fastest, but only linear while the comparisons stay within the distance covered.
    let (mut start, mut compared) = (0, 0);
    while compared <= 4 * start + 256 {
        start += find_char(text.slice(start..last + 1), first)?;
        if text.slice(start..).starts_with(needle) {
            return Some(start);
        }
        start += 1;
        compared += needle.len();
    }
    Some(start + knuth_morris_pratt(text.slice(start..).chars(), &needle.chars().collect::<Vec<_>>())?)
}

fn knuth_morris_pratt(mut text: impl Iterator<Item = u32>, needle: &[u32]) -> Option<usize> {
    let advance = |borders: &[usize], mut matched: usize, code: u32| {
        while matched > 0 && needle[matched] != code {
            matched = borders[matched - 1];
        }
        matched + usize::from(needle[matched] == code)
    };
    let mut borders = vec![0; needle.len()];
    for index in 1..needle.len() {
        borders[index] = advance(&borders, borders[index - 1], needle[index]);
    }
    let mut matched = 0;
    let end = text.position(|code| {
        matched = advance(&borders, matched, code);
        matched == needle.len()
    })?;
    Some(end + 1 - needle.len())
}

/// The indices of non-overlapping occurrences, from the left. An empty needle is found at every position.
pub fn find_all(text: Text<'_>, needle: Text<'_>) -> impl Iterator<Item = usize> {
    let finder = match (text, needle) {
        (Text::Latin1(bytes), Text::Latin1(needle)) if needle.len() > 1 && bytes.len() > 64 => {
            Some((memmem::Finder::new(needle), bytes))
        }
        _ => None,
    };
    let mut start = 0;
    std::iter::from_fn(move || {
        let offset = match &finder {
            _ if start > text.len() => None,
            Some((finder, bytes)) => finder.find(&bytes[start..]),
            None => find(text.slice(start..), needle),
        };
        let found = start + offset?;
        start = found + needle.len().max(1);
        Some(found)
    })
}

/// `str.count`.
pub fn count(text: Text<'_>, needle: Text<'_>) -> usize {
    match (text, needle) {
        _ if needle.is_empty() => text.len() + 1,
        (Text::Latin1(bytes), Text::Latin1(&[byte])) => memchr::memchr_iter(byte, bytes).count(),
        _ => find_all(text, needle).count(),
    }
}

/// `str.replace`, at most `limit` times. Gives `None` if there was nothing to replace.
pub fn replace(
    text: Text<'_>,
    old: Text<'_>,
    new: Text<'_>,
    limit: usize,
) -> Result<Option<TextBuilder>, std::collections::TryReserveError> {
    let mut places = find_all(text, old).take(limit).peekable();
    if places.peek().is_none() {
        return Ok(None);
    }
    if (old.len(), new.len()) == (1, 1)
        && limit >= text.len()
        && let Some(out) = with_units!(text, |units| replace_unit(units, old.at(0), new.at(0)))
    {
        return Ok(Some(out));
    }
    let growth = match new.len().saturating_sub(old.len()) {
        0 => 0,
        each => each.saturating_mul(count(text, old).min(limit)),
    };
    let mut out = TextBuilder::new();
    out.try_reserve(text.len().saturating_add(growth), new.max_char())?;
    let mut copied = 0;
    for place in places {
        out.push_text(text.slice(copied..place));
        out.push_text(new);
        copied = place + old.len();
    }
    out.push_text(text.slice(copied..));
    Ok(Some(out))
}

/// `None` if the units are too narrow.
fn replace_unit<U: Unit>(units: &[U], old: u32, new: u32) -> Option<TextBuilder> {
    let (old, new) = (U::narrow(old)?, U::narrow(new)?);
    let replaced: Vec<U> = units.iter().map(|&unit| if unit == old { new } else { unit }).collect();
    Some(U::text(&replaced).into())
}

/// Resolves the `start` and `end` arguments of `find` and its relatives. `None` means that not even an empty
/// needle is found.
#[inline]
pub fn search_range(len: usize, start: isize, end: isize) -> Option<std::ops::Range<usize>> {
    let resolve = |index: isize| if index < 0 { len.saturating_add_signed(index) } else { index as usize };
    let (start, end) = (resolve(start), resolve(end).min(len));
    (start <= end).then_some(start..end)
}
