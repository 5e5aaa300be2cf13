//! A borrowed string in PEP 393's layout.

use std::cmp::Ordering;
use std::fmt::{self, Write};
use std::ops::{Bound, Range, RangeBounds};

use crate::{Unit, bytes};

/// Borrowed code points, lone surrogates included. The slice may be wider than its content needs.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Latin1(&'a [u8]),
    Ucs2(&'a [u16]),
    Ucs4(&'a [u32]),
}

/// Evaluates an expression with a [`Text`]'s slice, once compiled for each width.
///
/// ```
/// use imugi_text::{Text, Unit, with_units};
/// assert_eq!(with_units!(Text::Ucs2(&[1, 2]), |units| units[1].code()), 2);
/// ```
#[macro_export]
macro_rules! with_units {
    ($text:expr, |$units:ident| $body:expr) => {
        match $text {
            $crate::Text::Latin1($units) => $body,
            $crate::Text::Ucs2($units) => $body,
            $crate::Text::Ucs4($units) => $body,
        }
    };
}

impl<'a> Text<'a> {
    pub const EMPTY: Text<'static> = Text::Latin1(&[]);

    /// Views a Rust string, which must be ASCII.
    #[inline]
    pub const fn ascii(text: &'a str) -> Self {
        debug_assert!(text.is_ascii());
        Text::Latin1(text.as_bytes())
    }

    /// The number of code points.
    #[inline]
    pub fn len(self) -> usize {
        with_units!(self, |units| units.len())
    }

    /// The number of bytes.
    #[inline]
    pub fn size(self) -> usize {
        with_units!(self, |units| size_of_val(units))
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The code point at `index`, which must be in bounds.
    #[inline(always)]
    pub fn at(self, index: usize) -> u32 {
        with_units!(self, |units| units[index].code())
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Option<u32> {
        with_units!(self, |units| units.get(index).map(|unit| unit.code()))
    }

    /// The code points in `range`, which must be in bounds, at the same width.
    #[inline(always)]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Text<'a> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last + 1,
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        with_units!(self, |units| Unit::text(&units[start..end]))
    }

    #[inline]
    pub fn chars(self) -> Chars<'a> {
        Chars { text: self, rest: 0..self.len() }
    }

    /// The largest code point, or 0 if there is none.
    pub fn max_char(self) -> u32 {
        with_units!(self, |units| units.iter().copied().fold(0, Ord::max).code())
    }

    /// The least of 0x7f, 0xff, 0xffff and 0x10ffff that no code point exceeds.
    #[inline(always)]
    pub fn max_char_bound(self) -> u32 {
        match self {
            Text::Latin1(units) if bytes::is_ascii(units) => 0x7f,
            Text::Latin1(_) => 0xff,
            Text::Ucs2(units) => wide_bound(units, 0xff),
            Text::Ucs4(units) => wide_bound(units, 0xffff),
        }
    }

    #[inline]
    pub fn is_ascii(self) -> bool {
        self.max_char_bound() == 0x7f
    }

    /// How many code points at the start pass `test`, which should be branch-free so that it is vectorised.
    #[inline]
    pub fn count_leading(self, test: impl Fn(u32) -> bool) -> usize {
        const CHUNK: usize = 16;
        with_units!(self, |units| {
            let passes = |chunk: &&[_; CHUNK]| chunk.iter().fold(true, |all, &unit| all & test(Unit::code(unit)));
            let skipped = CHUNK * units.as_chunks::<CHUNK>().0.iter().take_while(passes).count();
            skipped + units[skipped..].iter().take_while(|unit| test(unit.code())).count()
        })
    }

    /// The first code points decide most of these without a call.
    #[inline(always)]
    pub fn starts_with(self, prefix: Text<'_>) -> bool {
        match prefix.len() {
            0 => true,
            length if length > self.len() || self.at(0) != prefix.at(0) => false,
            length => length == 1 || self.slice(..length) == prefix,
        }
    }

    #[inline(always)]
    pub fn ends_with(self, suffix: Text<'_>) -> bool {
        self.len().checked_sub(suffix.len()).is_some_and(|start| self.slice(start..).starts_with(suffix))
    }
}

/// The search ends with a code point past `narrower`.
#[inline]
fn wide_bound<U: Unit + std::ops::BitOr<Output = U>>(units: &[U], narrower: u32) -> u32 {
    let merged = |chunk: &[U]| chunk.iter().fold(U::truncate(0), |bits, &unit| bits | unit).code();
    let mut bits = units.last_chunk::<8>().map_or_else(|| merged(units), |last| merged(last));
    for chunk in units.as_chunks::<8>().0 {
        if bits > narrower {
            break;
        }
        bits |= merged(chunk);
    }
    [0x7f, 0xff, 0xffff].into_iter().find(|&bound| bits <= bound).unwrap_or(0x10ffff)
}

fn are_equal(left: Text<'_>, right: Text<'_>) -> bool {
    match (left, right) {
        (Text::Ucs2(left), Text::Ucs2(right)) => left == right,
        (Text::Ucs4(left), Text::Ucs4(right)) => left == right,
        _ => with_units!(left, |left| with_units!(right, |right| {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| left.code() == right.code())
        })),
    }
}

impl<'b> PartialEq<Text<'b>> for Text<'_> {
    #[inline(always)]
    fn eq(&self, other: &Text<'b>) -> bool {
        match (*self, *other) {
            (Text::Latin1(left), Text::Latin1(right)) => bytes::are_equal(left, right),
            (left, right) => are_equal(left, right),
        }
    }
}

impl Eq for Text<'_> {}

impl PartialEq<&str> for Text<'_> {
    fn eq(&self, other: &&str) -> bool {
        self.chars().eq(other.chars().map(u32::from))
    }
}

impl PartialOrd for Text<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (*self, *other) {
            (Text::Latin1([left, ..]), Text::Latin1([right, ..])) if left != right => left.cmp(right),
            (Text::Latin1(left), Text::Latin1(right)) => left.cmp(right),
            (Text::Ucs2(left), Text::Ucs2(right)) => left.cmp(right),
            (Text::Ucs4(left), Text::Ucs4(right)) => left.cmp(right),
            (left, right) => left.chars().cmp(right.chars()),
        }
    }
}

/// Writes U+FFFD for each surrogate.
impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Text::Latin1(bytes) = *self
            && let Some(ascii) = bytes::as_ascii(bytes)
        {
            return out.write_str(ascii);
        }
        self.chars().try_for_each(|code| out.write_char(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)))
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), out)
    }
}

/// The code points of a [`Text`].
#[derive(Clone)]
pub struct Chars<'a> {
    text: Text<'a>,
    rest: Range<usize>,
}

impl Iterator for Chars<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        self.rest.next().map(|index| self.text.at(index))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rest.size_hint()
    }

    /// This and `all` test the width once.
    #[inline]
    fn fold<B, F: FnMut(B, u32) -> B>(self, start: B, step: F) -> B {
        with_units!(self.text, |units| units[self.rest].iter().map(|unit| unit.code()).fold(start, step))
    }

    #[inline]
    fn all<F: FnMut(u32) -> bool>(&mut self, mut test: F) -> bool {
        let failure =
            with_units!(self.text, |units| units[self.rest.clone()].iter().position(|unit| !test(unit.code())));
        self.rest.start = failure.map_or(self.rest.end, |offset| self.rest.start + offset + 1);
        failure.is_none()
    }
}

impl DoubleEndedIterator for Chars<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<u32> {
        self.rest.next_back().map(|index| self.text.at(index))
    }
}

impl ExactSizeIterator for Chars<'_> {}
