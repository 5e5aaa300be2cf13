//! Substring search in linear time, for any mix of widths. Bytes are searched as [`Text::Latin1`].

use memchr::memmem;
use wide::bytemuck::cast_slice;

use crate::{Text, TextBuilder, Unit, bytes, with_units};

/// The index of the first `code`.
#[inline(always)]
pub fn find_char(text: Text<'_>, code: u32) -> Option<usize> {
    match text {
        Text::Latin1(bytes) => find_byte(bytes, u8::narrow(code)?),
        Text::Ucs2(units) => find_wide_unit(units, Unit::narrow(code)?),
        Text::Ucs4(units) => find_wide_unit(units, code),
    }
}

/// What is sought is usually near, so the first bytes are tried without a call.
#[inline]
fn find_byte(text: &[u8], wanted: u8) -> Option<usize> {
    let (near, far) = text.split_at(text.len().min(64));
    bytes::position(near, 0, |lanes| lanes.equal(wanted))
        .or_else(|| (!far.is_empty()).then(|| Some(near.len() + memchr::memchr(wanted, far)?))?)
}

/// Nearby places are sifted by the needle's first and last bytes. Beyond them, it pays to set up a linear search.
fn find_bytes(text: &[u8], needle: &[u8]) -> Option<usize> {
    let Some(&first) = needle.first() else { return Some(0) };
    // Wide text is full of zeros.
    let far = needle.iter().rposition(|&byte| byte != 0).unwrap_or(0);
    let places = text.len().checked_sub(needle.len())? + 1;
    let near = places.min(if needle.len() <= 64 { 512 } else { 0 });
    let (heads, tails) = (&text[..near], &text[far..][..near]);
    for start in (0..near).step_by(16) {
        let mut candidates = bytes::test_at(heads, start, |lanes| lanes.equal(first))
            & bytes::test_at(tails, start, |lanes| lanes.equal(needle[far]));
        while candidates != 0 {
            let place = start + candidates.trailing_zeros() as usize;
            if bytes::are_equal(&text[place..][..needle.len()], needle) {
                return Some(place);
            }
            candidates &= candidates - 1;
        }
    }
    (near < places).then(|| find_far(&text[near..], needle))?.map(|offset| near + offset)
}

#[inline(never)]
fn find_far(text: &[u8], needle: &[u8]) -> Option<usize> {
    memmem::find(text, needle)
}

fn find_wide_unit<U: Unit>(units: &[U], wanted: U) -> Option<usize> {
    let (raw, width, low) = (cast_slice(units), size_of::<U>(), wanted.code() as u8);
    let firsts = if width == 2 { 0x5555 } else { 0x1111 };
    let mut start = 0;
    // The low byte picks candidates, unless it is so common that testing every unit is quicker.
    for _ in 0..4 {
        let index = bytes::position(raw, start * width, |lanes| lanes.equal(low) & firsts)? / width;
        if units[index] == wanted {
            return Some(index);
        }
        start = index + 1;
    }
    Some(start + U::text(&units[start..]).count_leading(|code| U::truncate(code) != wanted))
        .filter(|&index| index < units.len())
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
#[inline(always)]
pub fn find(text: Text<'_>, needle: Text<'_>) -> Option<usize> {
    match (text, needle) {
        _ if needle.len() == 1 => find_char(text, needle.at(0)),
        (Text::Latin1(bytes), Text::Latin1(needle)) => find_bytes(bytes, needle),
        _ => find_wide(text, needle),
    }
}

/// The index of the last occurrence. An empty needle is found at the end.
pub fn rfind(text: Text<'_>, needle: Text<'_>) -> Option<usize> {
    let last = text.len().checked_sub(needle.len())?;
    match (text, needle) {
        _ if needle.is_empty() => Some(last),
        _ if needle.len() == 1 => rfind_char(text, needle.at(0)),
        (Text::Latin1(text), Text::Latin1(needle)) if text.len() < 256 && needle.len() <= 16 => {
            memchr::memrchr_iter(needle[0], &text[..=last])
                .find(|&start| bytes::are_equal(&text[start..][..needle.len()], needle))
        }
        (Text::Latin1(bytes), Text::Latin1(needle)) => memmem::rfind(bytes, needle),
        _ => Some(last - knuth_morris_pratt(text.chars().rev(), &needle.chars().rev().collect::<Vec<_>>())?),
    }
}

fn find_wide(text: Text<'_>, needle: Text<'_>) -> Option<usize> {
    with_units!(text, |units| find_as_bytes(units, needle))
}

/// Searches the units' bytes for those of the needle at the same width.
fn find_as_bytes<U: Unit>(units: &[U], needle: Text<'_>) -> Option<usize> {
    let (mut near, mut far) = ([U::truncate(0); 16], Vec::new());
    let converted = near.get_mut(..needle.len()).unwrap_or_else(|| {
        far.resize(needle.len(), U::truncate(0));
        &mut far
    });
    for (unit, code) in converted.iter_mut().zip(needle.chars()) {
        *unit = U::narrow(code)?;
    }
    let offset = find_bytes(cast_slice(units), cast_slice(converted))?;
    let start = offset / size_of::<U>();
    if offset.is_multiple_of(size_of::<U>()) {
        return Some(start);
    }
    // The bytes straddled units, as they might again and again.
    Some(
        start + knuth_morris_pratt(units[start..].iter().map(|unit| unit.code()), &needle.chars().collect::<Vec<_>>())?,
    )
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
#[inline]
pub fn find_all(text: Text<'_>, needle: Text<'_>) -> impl Iterator<Item = usize> {
    let mut start = 0;
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let found = start + find((start <= text.len()).then(|| text.slice(start..))?, needle)?;
            start = found + needle.len().max(1);
            Some(found)
        },
    )
}

/// `str.count`.
pub fn count(text: Text<'_>, needle: Text<'_>) -> usize {
    match (text, needle) {
        _ if needle.is_empty() => text.len() + 1,
        (Text::Latin1(text), Text::Latin1(&[byte])) if text.len() < 128 => {
            let matches = |start| bytes::test_at(text, start, |lanes| lanes.equal(byte)).count_ones() as usize;
            (0..text.len()).step_by(16).map(matches).sum()
        }
        (Text::Latin1(bytes), Text::Latin1(&[byte])) => memchr::memchr_iter(byte, bytes).count(),
        _ => find_all(text, needle).count(),
    }
}

/// `str.replace`, at most `limit` times, which is at least once. `old` is first found at `first`.
pub fn replace(
    text: Text<'_>,
    (old, first): (Text<'_>, usize),
    new: Text<'_>,
    limit: usize,
) -> Result<TextBuilder, std::collections::TryReserveError> {
    if (old.len(), new.len()) == (1, 1)
        && limit >= text.len()
        && let Some(out) = with_units!(text, |units| replace_unit(units, old.at(0), new.at(0)))
    {
        return Ok(out);
    }
    // Only a result that may be large is measured first.
    let each = new.len().saturating_sub(old.len());
    let growth =
        if each.saturating_mul(text.len()) < 1 << 20 { each } else { each.saturating_mul(count(text, old).min(limit)) };
    let mut out = TextBuilder::new();
    out.try_reserve(text.len().saturating_add(growth), new.max_char_bound())?;
    out.push_text(text.slice(..first));
    let (rest, mut copied) = (text.slice(first..), 0);
    for place in find_all(rest, old).take(limit) {
        out.push_text(rest.slice(copied..place));
        out.push_text(new);
        copied = place + old.len();
    }
    out.push_text(rest.slice(copied..));
    Ok(out)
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
