//! The operators of ints past a word, where the result can be written straight into a new object.

use std::cmp::Ordering;

use imugi_numeric::int::words;

use crate::{BinaryOp, Int, Value, Vm};

/// Past this many words in the shorter factor, `dashu`'s methods are quicker.
const SHORT_FACTOR: usize = 12;
/// Longer shifts have their size checked first.
const SHORT_SHIFT: u64 = 1 << 16;

/// Whether an exact int is negative, and its magnitude.
#[inline(always)]
fn parts<'a>(value: &'a Value, space: &'a mut [u64; 1]) -> Option<(bool, &'a [u64])> {
    let Some(number) = value.as_small_int() else { return value.exact::<Int>()?.sign_and_words() };
    *space = [number.unsigned_abs()];
    Some((number < 0, &space[..usize::from(number != 0)]))
}

/// The order of two exact ints, unless one is held as digits.
#[inline]
pub fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    Some(match (parts(left, &mut [0])?, parts(right, &mut [0])?) {
        ((false, left), (false, right)) => words::compare(left, right),
        ((true, left), (true, right)) => words::compare(right, left),
        ((left, _), (right, _)) => right.cmp(&left),
    })
}

/// The result for exact ints, unless it is left to the general path, as errors are.
#[inline(never)]
pub fn operate(vm: &Vm, op: BinaryOp, left: &Value, right: &Value) -> Option<Value> {
    let [left_space, right_space] = &mut [[0]; 2];
    let ((left_is_negative, left), (right_is_negative, right)) = (parts(left, left_space)?, parts(right, right_space)?);
    let (long, short) = if left.len() >= right.len() { (left, right) } else { (right, left) };
    let (signs_differ, are_natural) = (left_is_negative != right_is_negative, !left_is_negative && !right_is_negative);
    Some(match (op, right) {
        (BinaryOp::Add | BinaryOp::Sub, _) if signs_differ == (op == BinaryOp::Sub) => {
            Int::build(vm, left_is_negative, long.len() + 1, |out| words::add(long, short, out))
        }
        (BinaryOp::Add | BinaryOp::Sub, _) => {
            let is_swapped = words::compare(left, right).is_lt();
            let (large, small) = if is_swapped { (right, left) } else { (left, right) };
            Int::build(vm, left_is_negative != is_swapped, large.len(), |out| words::subtract(large, small, out))
        }
        (BinaryOp::Mul, _) if short.is_empty() => 0.into(),
        (BinaryOp::Mul, _) if short.len() <= SHORT_FACTOR => {
            Int::build(vm, signs_differ, long.len() + short.len(), |out| words::multiply(long, short, out))
        }
        _ if !are_natural => return None,
        (BinaryOp::Mod, &[divisor]) if left.len() <= SHORT_FACTOR => words::divide(left, divisor, |_, _| ()).into(),
        (BinaryOp::FloorDiv, &[divisor]) if left.len() <= SHORT_FACTOR => {
            Int::build(vm, false, left.len(), |out| _ = words::divide(left, divisor, |place, word| out[place] = word))
        }
        (BinaryOp::LShift, &[count @ ..SHORT_SHIFT]) => {
            let count = count as usize;
            Int::build(vm, false, left.len() + count / 64 + 1, |out| words::shift_left(left, count, out))
        }
        (BinaryOp::RShift, &[count]) => {
            let kept = left.get(count as usize / 64..).unwrap_or_default();
            Int::build(vm, false, kept.len(), |out| words::shift_right(kept, count as usize % 64, out))
        }
        (BinaryOp::And, _) => Int::build(vm, false, short.len(), |out| words::combine(long, short, out, |a, b| a & b)),
        (BinaryOp::Or, _) => Int::build(vm, false, long.len(), |out| words::combine(long, short, out, |a, b| a | b)),
        (BinaryOp::Xor, _) => Int::build(vm, false, long.len(), |out| words::combine(long, short, out, |a, b| a ^ b)),
        _ => return None,
    })
}
