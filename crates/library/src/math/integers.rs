//! `math`'s functions of integers.

use dashu_int::UBig;
use dashu_int::ops::{Gcd, SquareRoot, UnsignedAbs};
use imugi_core::*;

use crate::support::big_index;

pub static FUNCTIONS: &[&Native] = functions![comb, factorial, gcd, isqrt, lcm, perm];

/// Stein's algorithm, after one division that brings the two to the same size.
fn small_gcd(left: u64, right: u64) -> u64 {
    let mut small = left.min(right);
    let Some(mut rest @ 1..) = left.max(right).checked_rem(small) else {
        return if small == 0 { left | right } else { small };
    };
    let twos = (small | rest).trailing_zeros();
    small >>= small.trailing_zeros();
    while rest != 0 {
        rest >>= rest.trailing_zeros();
        (small, rest) = (small.min(rest), small.abs_diff(rest));
    }
    small << twos
}

fn big_gcd(left: &UBig, right: &UBig) -> UBig {
    if left.is_zero() { right.clone() } else { left.gcd(right) }
}

/// The greatest common divisor.
#[function]
fn gcd(vm: &Vm, integers: &[Value]) -> Result<Value> {
    if let [left, right] = integers
        && let (Some(left), Some(right)) = (left.as_small_int(), right.as_small_int())
    {
        return Ok(small_gcd(left.unsigned_abs(), right.unsigned_abs()).into());
    }
    let mut result = UBig::ZERO;
    for integer in integers {
        result = big_gcd(&result, &big_index(vm, integer)?.unsigned_abs());
    }
    Ok(IBig::from(result).into())
}

/// The least common multiple.
#[function]
fn lcm(vm: &Vm, integers: &[Value]) -> Result<IBig> {
    if let [left, right] = integers
        && let (Some(left @ 1..), Some(right @ 1..)) = (left.as_small_int(), right.as_small_int())
    {
        return Ok((u128::from(left as u64 / small_gcd(left as u64, right as u64)) * right as u128).into());
    }
    let mut result = UBig::ONE;
    for integer in integers {
        let number = big_index(vm, integer)?.unsigned_abs();
        result = if number.is_zero() { number } else { &result / big_gcd(&result, &number) * number };
    }
    Ok(result.into())
}

fn natural(vm: &Vm, number: IBig, complaint: &str) -> Result<UBig> {
    UBig::try_from(number).map_err(|_| vm.value_error(complaint))
}

/// The integer part of the square root.
#[function]
fn isqrt(vm: &Vm, n: &Value) -> Result<Value> {
    if let Some(root) = n.as_small_int().and_then(i64::checked_isqrt) {
        return Ok(root.into());
    }
    Ok(IBig::from(natural(vm, big_index(vm, n)?, "isqrt() argument must be nonnegative")?.sqrt()).into())
}

/// The product of `count` integers from `top` down. Halving keeps the factors balanced.
fn falling_product(vm: &Vm, top: &UBig, count: u64) -> Result<UBig> {
    if let Ok(top) = u64::try_from(top)
        && count.saturating_mul((u64::BITS - top.leading_zeros()).into()) <= 128
    {
        return Ok((0..count).map(|step| u128::from(top - step)).product::<u128>().into());
    } else if count <= 1 {
        return Ok(if count == 0 { UBig::ONE } else { top.clone() });
    }
    vm.poll()?;
    let half = count / 2;
    Ok(falling_product(vm, top, half)? * falling_product(vm, &(top - half), count - half)?)
}

fn factor_count(vm: &Vm, count: &UBig, what: &str, verb: &str) -> Result<u64> {
    let count =
        i64::try_from(count).map_err(|_| vm.overflow_error(format!("{what} {verb} not exceed {}", i64::MAX)))?;
    vm.check_memory(count as usize, 1)?;
    Ok(count as u64)
}

/// The product of the integers from 1 to n.
#[function]
fn factorial(vm: &Vm, n: &Value) -> Result<Value> {
    if let Some(n @ 0..=20) = n.as_small_int() {
        return Ok((1..=n).product::<i64>().into());
    }
    let n = natural(vm, big_index(vm, n)?, "factorial() not defined for negative values")?;
    Ok(IBig::from(falling_product(vm, &n, factor_count(vm, &n, "factorial() argument", "should")?)?).into())
}

fn choice(vm: &Vm, n: &Value, k: &Value) -> Result<(UBig, UBig)> {
    let (n, k) = (big_index(vm, n)?, big_index(vm, k)?);
    Ok((natural(vm, n, "n must be a non-negative integer")?, natural(vm, k, "k must be a non-negative integer")?))
}

/// The number of ordered choices of k items from n.
#[function(signature = "(n, k=None, /)")]
fn perm(vm: &Vm, n: &Value, k: Option<&Value>) -> Result<Value> {
    let Some(k) = k else { return factorial(vm, n) };
    let (n, k) = choice(vm, n, k)?;
    let result = if k > n { UBig::ZERO } else { falling_product(vm, &n, factor_count(vm, &k, "k", "must")?)? };
    Ok(IBig::from(result).into())
}

/// The number of unordered choices of k items from n.
#[function]
fn comb(vm: &Vm, n: &Value, k: &Value) -> Result<IBig> {
    if let (Some(n), Some(k @ 0..)) = (n.as_small_int(), k.as_small_int())
        && k <= n
        && let Some(count) =
            (1..=k.min(n - k)).try_fold(1_i64, |count, step| Some(count.checked_mul(n + 1 - step)? / step))
    {
        return Ok(count.into());
    }
    let (n, k) = choice(vm, n, k)?;
    if k > n {
        return Ok(IBig::ZERO);
    }
    let k = (&n - &k).min(k);
    let count = factor_count(vm, &k, "min(n - k, k)", "must")?;
    Ok((falling_product(vm, &n, count)? / falling_product(vm, &k, count)?).into())
}
