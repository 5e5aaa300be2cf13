//! Copying, comparing and scanning runs of bytes. Most are short, so these make no call, and have no loop whose exit
//! depends on the exact length.

use wide::u8x16;

/// `==`.
#[inline]
pub fn are_equal(left: &[u8], right: &[u8]) -> bool {
    #[inline(always)]
    fn have_same_ends<const COUNT: usize>(left: &[u8], right: &[u8]) -> bool {
        (left.first_chunk::<COUNT>() == right.first_chunk()) & (left.last_chunk::<COUNT>() == right.last_chunk())
    }
    match left.len() {
        length if length != right.len() => false,
        0..2 => left.first() == right.first(),
        2..4 => have_same_ends::<2>(left, right),
        4..8 => have_same_ends::<4>(left, right),
        8..=16 => have_same_ends::<8>(left, right),
        _ => left == right,
    }
}

/// Where four overlapping runs of four begin that cover a length from 4 to 16.
#[inline(always)]
fn quarters(length: usize) -> [usize; 4] {
    let inset = length / 8 * 4;
    [0, inset, length - 4 - inset, length - 4]
}

/// # Safety
/// `target` has room for the bytes, and does not overlap them.
#[inline(always)]
pub unsafe fn copy(bytes: &[u8], target: *mut u8) {
    let (source, length) = (bytes.as_ptr(), bytes.len());
    // SAFETY: each move is within the length.
    let copy = |start: usize, count| unsafe { target.add(start).copy_from_nonoverlapping(source.add(start), count) };
    if (4..=16).contains(&length) {
        quarters(length).into_iter().for_each(|start| copy(start, 4));
    } else if length > 32 {
        copy(0, length);
    } else if length > 16 {
        [0, length - 16].into_iter().for_each(|start| copy(start, 16));
    } else if length > 0 {
        [0, length / 2, length - 1].into_iter().for_each(|start| copy(start, 1));
    }
}

/// `out.extend_from_slice(bytes)`.
#[inline(always)]
pub fn extend(out: &mut Vec<u8>, bytes: &[u8]) {
    out.reserve(bytes.len());
    let length = out.len();
    // SAFETY: there is room, and the copy initialises it.
    unsafe {
        copy(bytes, out.as_mut_ptr().add(length));
        out.set_len(length + bytes.len());
    }
}

#[inline]
pub fn is_ascii(bytes: &[u8]) -> bool {
    let length = bytes.len();
    if let (Some(first), Some(last)) = (bytes.first_chunk::<4>(), bytes.last_chunk::<4>()) {
        if length > 16 {
            return is_long_ascii(bytes);
        }
        let ([_, second, third, _], word) = (quarters(length), u32::from_ne_bytes);
        let at = |start: usize| bytes.get(start..).and_then(<[u8]>::first_chunk).map_or(0, |&chunk| word(chunk));
        return (word(*first) | at(second) | at(third) | word(*last)) & 0x8080_8080 == 0;
    }
    length == 0 || (bytes[0] | bytes[length / 2] | bytes[length - 1]) < 0x80
}

#[inline]
pub fn as_ascii(bytes: &[u8]) -> Option<&str> {
    // SAFETY: ASCII is UTF-8.
    is_ascii(bytes).then(|| unsafe { str::from_utf8_unchecked(bytes) })
}

fn is_long_ascii(bytes: &[u8]) -> bool {
    let merged =
        |bytes: &[u8]| bytes.as_chunks().0.iter().fold(u8x16::splat(0), |all, &lanes| all | u8x16::from_array(lanes));
    let is_plain = |bytes| merged(bytes).to_bitmask() == 0;
    is_plain(&bytes[bytes.len().saturating_sub(16)..]) && bytes.chunks(256).all(is_plain)
}

/// Sixteen bytes that are tested at once. A test gives a bit for each, the first byte's being the lowest.
#[derive(Clone, Copy)]
pub struct Lanes(u8x16);

impl Lanes {
    #[inline(always)]
    pub fn new(bytes: [u8; 16]) -> Lanes {
        Lanes(u8x16::from_array(bytes))
    }

    #[inline(always)]
    pub fn equal(self, byte: u8) -> u32 {
        self.0.simd_eq(u8x16::splat(byte)).to_bitmask()
    }

    /// The bytes from `low` to `high` inclusive.
    #[inline(always)]
    pub fn within(self, low: u8, high: u8) -> u32 {
        let offsets = self.0 - u8x16::splat(low);
        offsets.min(u8x16::splat(high - low)).simd_eq(offsets).to_bitmask()
    }

    #[inline(always)]
    pub fn outside(self, low: u8, high: u8) -> u32 {
        self.within(low, high) ^ 0xffff
    }

    #[inline(always)]
    pub fn non_ascii(self) -> u32 {
        self.0.to_bitmask()
    }
}

/// What `test` says of up to sixteen bytes from `start`, which is at most the length.
#[inline(always)]
pub fn test_at(bytes: &[u8], start: usize, test: impl Fn(Lanes) -> u32) -> u32 {
    let length = bytes.len();
    if length >= 16 {
        let first = start.min(length - 16);
        return bytes[first..].first_chunk().map_or(0, |&lanes| test(Lanes::new(lanes)) >> (start - first));
    }
    let (low, high) = if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u64::from_le_bytes(first), u64::from_le_bytes(last) >> 8 >> (8 * (15 - length)))
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (length - 4)), 0)
    } else if length > 0 {
        ([0, length / 2, length - 1].iter().fold(0, |word, &at| word | u64::from(bytes[at]) << (8 * at)), 0)
    } else {
        return 0;
    };
    (test(Lanes::new((u128::from(high) << 64 | u128::from(low)).to_le_bytes())) & ((1 << length) - 1)) >> start
}

/// The index of the first byte from `start` on that `test` picks.
#[inline(always)]
pub fn position(bytes: &[u8], mut start: usize, test: impl Fn(Lanes) -> u32) -> Option<usize> {
    while start < bytes.len() {
        match test_at(bytes, start, &test) {
            0 => start += 16,
            found => return Some(start + found.trailing_zeros() as usize),
        }
    }
    None
}
