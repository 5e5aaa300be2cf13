//! Python's numeric hashes: equal numbers hash alike, whatever their type.

use dashu_int::{IBig, Sign, Word};

use crate::Complex;
use crate::float::decompose;

/// `sys.hash_info.modulus`.
pub const MODULUS: u64 = (1 << BITS) - 1;
/// `sys.hash_info.inf`.
pub const INFINITY: i64 = 314_159;
/// `sys.hash_info.imag`.
pub const IMAGINARY: i64 = 1_000_003;
const BITS: u32 = 61;

#[inline]
fn avoid_minus_one(hash: i64) -> i64 {
    if hash == -1 { -2 } else { hash }
}

#[inline]
fn signed(negative: bool, residue: u64) -> i64 {
    avoid_minus_one(if negative { -(residue as i64) } else { residue as i64 })
}

/// Multiplies a residue by `2 ** bits`, which is a rotation because the modulus is a Mersenne number.
#[inline]
fn rotate(residue: u64, bits: u32) -> u64 {
    (residue << bits & MODULUS) | residue >> (BITS - bits)
}

#[inline]
pub fn hash_i64(value: i64) -> i64 {
    let magnitude = value.unsigned_abs();
    signed(value < 0, if magnitude < MODULUS { magnitude } else { magnitude % MODULUS })
}

pub fn hash_big(value: &IBig) -> i64 {
    let (sign, words) = value.as_sign_words();
    // Each step leaves a congruent number of at most 62 bits.
    let step = |sum: u64, &word: &Word| {
        let wide = (u128::from(sum) << (Word::BITS - BITS)) + u128::from(word);
        (wide as u64 & MODULUS) + (wide >> BITS) as u64
    };
    signed(sign == Sign::Negative, words.iter().rev().fold(0, step) % MODULUS)
}

/// The hash of an object's identity.
#[inline]
pub fn hash_address(address: usize) -> i64 {
    avoid_minus_one(address.rotate_right(4) as i64)
}

/// A NaN hashes by identity, so this needs the `address` of the object that holds the value.
#[inline]
pub fn hash_f64(value: f64, address: usize) -> i64 {
    if !value.is_finite() {
        return if value.is_nan() { hash_address(address) } else { signed(value < 0.0, INFINITY as u64) };
    }
    let (mantissa, exponent) = decompose(value);
    signed(value < 0.0, rotate(mantissa, exponent.rem_euclid(BITS as i32) as u32))
}

/// See [`hash_f64`] for `address`.
pub fn hash_complex(value: Complex, address: usize) -> i64 {
    avoid_minus_one(hash_f64(value.re, address).wrapping_add(hash_f64(value.im, address).wrapping_mul(IMAGINARY)))
}
