//! Linear-time arithmetic on magnitudes, least significant word first. It writes into room that the caller provides,
//! where `dashu` would allocate, and for numbers of a few words that takes longer than the arithmetic.
//!
//! Operands have no leading zero word. Each function says how long `out` is, and fills all of it.

use std::cmp::Ordering;

#[inline]
pub fn compare(left: &[u64], right: &[u64]) -> Ordering {
    left.len().cmp(&right.len()).then_with(|| left.iter().rev().cmp(right.iter().rev()))
}

/// Applies a step with a carry along `long` and `short`, and returns the last carry.
#[inline(always)]
fn ripple(long: &[u64], short: &[u64], out: &mut [u64], step: impl Fn(u64, u64, bool) -> (u64, bool)) -> bool {
    let ((paired, rest), (out, out_rest)) = (long.split_at(short.len()), out.split_at_mut(short.len()));
    let mut carry = false;
    let mut run = |out: &mut [u64], left: &[u64], right: &[u64]| {
        for ((word, &left), &right) in out.iter_mut().zip(left).zip(right) {
            (*word, carry) = step(left, right, carry);
        }
    };
    // Within a block, the carry stays in the processor's flag.
    let ((blocks, tail), left, right) = (out.as_chunks_mut::<8>(), paired.as_chunks::<8>(), short.as_chunks::<8>());
    for ((out, left), right) in blocks.iter_mut().zip(left.0).zip(right.0) {
        run(out, left, right);
    }
    run(tail, left.1, right.1);
    for (word, &left) in out_rest.iter_mut().zip(rest) {
        (*word, carry) = step(left, 0, carry);
    }
    carry
}

/// `out` is a word longer than `long`.
#[inline]
pub fn add(long: &[u64], short: &[u64], out: &mut [u64]) {
    out[long.len()] = ripple(long, short, out, u64::carrying_add).into();
}

/// `out` is as long as `large`.
#[inline]
pub fn subtract(large: &[u64], small: &[u64], out: &mut [u64]) {
    ripple(large, small, out, u64::borrowing_sub);
}

/// `out` is as long as both together, and `short` is not empty.
#[inline]
pub fn multiply(long: &[u64], short: &[u64], out: &mut [u64]) {
    let mut carry = 0;
    for (word, &factor) in out.iter_mut().zip(long) {
        (*word, carry) = factor.carrying_mul(short[0], carry);
    }
    out[long.len()] = carry;
    for (place, &other) in short.iter().enumerate().skip(1) {
        let mut carry = 0;
        for (word, &factor) in out[place..].iter_mut().zip(long) {
            (*word, carry) = factor.carrying_mul_add(other, *word, carry);
        }
        out[place + long.len()] = carry;
    }
}

/// Passes on each word of the quotient with its place, and returns the remainder.
#[inline(always)]
pub fn divide(dividend: &[u64], divisor: u64, mut put: impl FnMut(usize, u64)) -> u64 {
    dividend.iter().enumerate().rfold(0, |rest, (place, &word)| {
        let quotient = ((u128::from(rest) << 64 | u128::from(word)) / u128::from(divisor)) as u64;
        put(place, quotient);
        word.wrapping_sub(quotient.wrapping_mul(divisor))
    })
}

/// `out` is longer by the whole words of `count`, and one more.
#[inline]
pub fn shift_left(words: &[u64], count: usize, out: &mut [u64]) {
    let (zeros, out) = out.split_at_mut(count / 64);
    zeros.fill(0);
    let mut lower = 0;
    for (slot, &word) in out.iter_mut().zip(words.iter().chain(&[0])) {
        *slot = ((u128::from(word) << 64 | u128::from(lower)) << (count % 64) >> 64) as u64;
        lower = word;
    }
}

/// `out` is as long as `words`, and `count` is below 64.
#[inline]
pub fn shift_right(words: &[u64], count: usize, out: &mut [u64]) {
    let mut higher = 0;
    for (slot, &word) in out.iter_mut().zip(words).rev() {
        *slot = ((u128::from(higher) << 64 | u128::from(word)) >> (count % 64)) as u64;
        higher = word;
    }
}

/// `out` is at least as long as `short`, and no longer than `long`, whose further words it takes as they are.
#[inline(always)]
pub fn combine(long: &[u64], short: &[u64], out: &mut [u64], bitwise: impl Fn(u64, u64) -> u64) {
    let (paired, rest) = out.split_at_mut(short.len());
    paired.iter_mut().zip(long).zip(short).for_each(|((word, &left), &right)| *word = bitwise(left, right));
    rest.iter_mut().zip(&long[short.len()..]).for_each(|(word, &left)| *word = left);
}
