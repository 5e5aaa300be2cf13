//! Splitting, stripping and tab expansion. Pieces are ranges, so the caller builds its own objects.
//!
//! Bytes are passed as [`Text::Latin1`] with [`Dialect::Bytes`]. No limit is `usize::MAX`.

use std::collections::TryReserveError;
use std::iter::from_fn;
use std::ops::Range;

use crate::search::{find, find_char, rfind};
use crate::{Text, TextBuilder, Unit, bytes, unicode, with_units};

/// Whose idea of whitespace and line breaks applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Str,
    Bytes,
}

impl Dialect {
    #[inline]
    pub fn is_space(self, code: u32) -> bool {
        match self {
            Self::Str => unicode::is_space(code),
            Self::Bytes => unicode::is_ascii_space(code),
        }
    }

    #[inline]
    pub fn is_line_break(self, code: u32) -> bool {
        match self {
            Self::Str => unicode::is_line_break(code),
            Self::Bytes => matches!(code, 0x0a | 0x0d),
        }
    }
}

/// The ends to strip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ends {
    Left,
    Right,
    Both,
}

/// The first index from `start` on whose code point fails `test`, or the length.
#[inline(always)]
fn skip_forward(text: Text<'_>, start: usize, test: impl Fn(u32) -> bool) -> usize {
    start + with_units!(text, |units| units[start..].iter().take_while(|unit| test(unit.code())).count())
}

#[inline(always)]
fn skip_back(text: Text<'_>, end: usize, test: impl Fn(u32) -> bool) -> usize {
    end - with_units!(text, |units| units[..end].iter().rev().take_while(|unit| test(unit.code())).count())
}

/// As `skip_forward`, where `test` passes all ASCII from `low` up.
#[inline(always)]
fn skip_run(text: Text<'_>, mut start: usize, low: u8, test: impl Fn(u32) -> bool) -> usize {
    let Text::Latin1(units) = text else { return skip_forward(text, start, test) };
    loop {
        match bytes::position(units, start, |lanes| lanes.outside(low, 0x7f)) {
            Some(found) if test(units[found].into()) => start = found + 1,
            found => return found.unwrap_or(units.len()),
        }
    }
}

/// `split(separator, limit)`. The caller refuses an empty separator.
#[inline]
pub fn split(text: Text<'_>, separator: Text<'_>, mut limit: usize) -> impl Iterator<Item = Range<usize>> {
    let mut next_start = Some(0);
    from_fn(move || {
        let start = next_start?;
        let end = if limit == 0 { None } else { find(text.slice(start..), separator).map(|offset| start + offset) };
        (next_start, limit) = (end.map(|end| end + separator.len()), limit.saturating_sub(1));
        Some(start..end.unwrap_or(text.len()))
    })
}

/// `rsplit(separator, limit)`, **last piece first**.
pub fn rsplit(text: Text<'_>, separator: Text<'_>, mut limit: usize) -> impl Iterator<Item = Range<usize>> {
    let mut next_end = Some(text.len());
    from_fn(move || {
        let end = next_end?;
        next_end = if limit == 0 { None } else { rfind(text.slice(..end), separator) };
        limit = limit.saturating_sub(1);
        Some(next_end.map_or(0, |found| found + separator.len())..end)
    })
}

/// `split(None, limit)`.
pub fn split_whitespace(text: Text<'_>, dialect: Dialect, mut limit: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    from_fn(move || {
        let start = skip_forward(text, end, |code| dialect.is_space(code));
        end = if limit == 0 { text.len() } else { skip_run(text, start, 0x21, |code| !dialect.is_space(code)) };
        limit = limit.saturating_sub(1);
        (start < end).then_some(start..end)
    })
}

/// `rsplit(None, limit)`, **last piece first**.
pub fn rsplit_whitespace(text: Text<'_>, dialect: Dialect, mut limit: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = text.len();
    from_fn(move || {
        let end = skip_back(text, start, |code| dialect.is_space(code));
        start = if limit == 0 { 0 } else { skip_back(text, end, |code| !dialect.is_space(code)) };
        limit = limit.saturating_sub(1);
        (start < end).then_some(start..end)
    })
}

/// `splitlines(keep_ends)`.
pub fn splitlines(text: Text<'_>, dialect: Dialect, keep_ends: bool) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    from_fn(move || {
        let start = next;
        let end = skip_run(text, start, 0x20, |code| !dialect.is_line_break(code));
        let is_crlf = text.get(end) == Some(0x0d) && text.get(end + 1) == Some(0x0a);
        next = text.len().min(end + 1 + usize::from(is_crlf));
        (start < next).then_some(start..if keep_ends { next } else { end })
    })
}

#[inline(never)]
fn contains(text: Text<'_>, code: u32) -> bool {
    find_char(text, code).is_some()
}

/// What `strip`, `lstrip` or `rstrip` leaves. Without `characters` it strips whitespace.
#[inline(always)]
pub fn strip(text: Text<'_>, characters: Option<Text<'_>>, dialect: Dialect, ends: Ends) -> Range<usize> {
    let strips = |code| match characters {
        Some(Text::Latin1(&[only])) => code == u32::from(only),
        Some(characters) => contains(characters, code),
        None => dialect.is_space(code),
    };
    let end = if ends == Ends::Left { text.len() } else { skip_back(text, text.len(), strips) };
    let start = if ends == Ends::Right { 0 } else { skip_forward(text.slice(..end), 0, strips) };
    start..end
}

/// `expandtabs(tab_size)`; pass 0 for a negative size.
pub fn expandtabs(text: Text<'_>, tab_size: usize) -> Result<TextBuilder, TryReserveError> {
    let runs = || {
        text.chars().scan(0usize, |column, code| {
            let run = if code == 0x09 { (0x20, tab_size - *column % tab_size.max(1)) } else { (code, 1) };
            *column = if matches!(code, 0x0a | 0x0d) { 0 } else { column.saturating_add(run.1) };
            Some(run)
        })
    };
    let mut out = TextBuilder::new();
    out.try_reserve(runs().map(|(_, count)| count).fold(0, usize::saturating_add), text.max_char())?;
    runs().for_each(|(code, count)| out.push_repeated(code, count));
    Ok(out)
}
