//! The binary operators of `int` and `float`, for the interpreter, compiled code and the types' own methods alike.

use imugi_numeric::{self as numeric, float, int};

use crate::{BinaryOp, Complex, Float, Int, IntRef, IntoValue, Result, Value, Vm};

/// The result, if it is an integer that fits and no error is due.
#[inline(always)]
pub fn machine_ints(op: BinaryOp, left: i64, right: i64) -> Option<i64> {
    match op {
        BinaryOp::Add => left.checked_add(right),
        BinaryOp::Sub => left.checked_sub(right),
        BinaryOp::Mul => left.checked_mul(right),
        BinaryOp::And => Some(left & right),
        BinaryOp::Or => Some(left | right),
        BinaryOp::Xor => Some(left ^ right),
        BinaryOp::FloorDiv => int::div_mod_i64(left, right).map(|(quotient, _)| quotient),
        BinaryOp::Mod => int::div_mod_i64(left, right).map(|(_, remainder)| remainder),
        BinaryOp::LShift => (0..64).contains(&right).then(|| left << right).filter(|shifted| shifted >> right == left),
        BinaryOp::RShift => (right >= 0).then(|| left >> right.min(63)),
        BinaryOp::Pow => left.checked_pow(u32::try_from(right).ok()?),
        BinaryOp::TrueDiv | BinaryOp::MatMul | BinaryOp::DivMod => None,
    }
}

/// An integer as the nearest float.
#[inline]
pub fn int_to_float(vm: &Vm, number: &IntRef<'_>) -> Result<f64> {
    match number {
        IntRef::Small(number) => Ok(*number as f64),
        IntRef::Big(number) => int::to_f64(number).map_err(|error| vm.numeric_error(error)),
    }
}

pub fn ints(vm: &Vm, op: BinaryOp, left: &IntRef<'_>, right: &IntRef<'_>) -> Result<Value> {
    if let (&IntRef::Small(left), &IntRef::Small(right)) = (left, right) {
        if let Some(result) = machine_ints(op, left, right) {
            return Ok(result.into());
        } else if op == BinaryOp::TrueDiv {
            return int::true_div_i64(left, right).into_result(vm);
        } else if let Some(pair) = (op == BinaryOp::DivMod).then(|| int::div_mod_i64(left, right)).flatten() {
            return pair.into_result(vm);
        }
    }
    vm.check_memory(left.size() + right.size(), 2)?;
    let (a, b) = (&*left.as_big(), &*right.as_big());
    match op {
        BinaryOp::Add => Ok((a + b).into()),
        BinaryOp::Sub => Ok((a - b).into()),
        BinaryOp::Mul => {
            int::check_size((int::bit_length(a) + int::bit_length(b)) as u64).map(|()| a * b).into_result(vm)
        }
        BinaryOp::And => Ok((a & b).into()),
        BinaryOp::Or => Ok((a | b).into()),
        BinaryOp::Xor => Ok((a ^ b).into()),
        BinaryOp::FloorDiv => int::floor_div(a, b).into_result(vm),
        BinaryOp::Mod => int::modulo(a, b).into_result(vm),
        BinaryOp::DivMod => int::div_mod(a, b).into_result(vm),
        BinaryOp::TrueDiv => int::true_div(a, b).into_result(vm),
        BinaryOp::LShift => int::shift_left(a, b).into_result(vm),
        BinaryOp::RShift => int::shift_right(a, b).into_result(vm),
        BinaryOp::Pow if right.is_negative() => floats(vm, op, int_to_float(vm, left)?, int_to_float(vm, right)?),
        BinaryOp::Pow => int::pow(a, b).into_result(vm),
        BinaryOp::MatMul => Ok(Value::not_implemented()),
    }
}

/// `NotImplemented` for the operators that floats lack.
#[inline]
pub fn floats(vm: &Vm, op: BinaryOp, left: f64, right: f64) -> Result<Value> {
    match op {
        BinaryOp::Add => Ok((left + right).into()),
        BinaryOp::Sub => Ok((left - right).into()),
        BinaryOp::Mul => Ok((left * right).into()),
        BinaryOp::TrueDiv => float::true_div(left, right).into_result(vm),
        BinaryOp::FloorDiv => float::floor_div(left, right).into_result(vm),
        BinaryOp::Mod => float::modulo(left, right).into_result(vm),
        BinaryOp::DivMod => float::div_mod(left, right).into_result(vm),
        BinaryOp::Pow => match float::pow(left, right).map_err(|error| vm.numeric_error(error))? {
            Some(result) => Ok(result.into()),
            None => {
                let [base, exponent] = [left, right].map(|re| numeric::Complex { re, im: 0.0 });
                base.pow(exponent).map(|result| Complex::new(vm, result)).into_result(vm)
            }
        },
        _ => Ok(Value::not_implemented()),
    }
}

/// The result for exact ints whose operation stays within 128 bits, as hashes and random generators do.
#[inline(always)]
fn double_words(op: BinaryOp, left: &Value, right: &Value) -> Option<i128> {
    let wide = |value: &Value| value.as_small_int().map(i128::from).or_else(|| value.exact::<Int>()?.to_double_word());
    let (left, right) = (wide(left)?, wide(right)?);
    match op {
        BinaryOp::Add => left.checked_add(right),
        BinaryOp::Sub => left.checked_sub(right),
        BinaryOp::Mul => left.checked_mul(right),
        BinaryOp::And => Some(left & right),
        BinaryOp::Or => Some(left | right),
        BinaryOp::Xor => Some(left ^ right),
        BinaryOp::Mod if right > 0 => Some(left.rem_euclid(right)),
        BinaryOp::RShift if (0..128).contains(&right) => Some(left >> right),
        BinaryOp::LShift if (0..128).contains(&right) => Some(left << right).filter(|shifted| shifted >> right == left),
        _ => None,
    }
}

/// The result for exact ints, if it needs no `IBig`.
#[inline]
pub fn wide_ints(vm: &Vm, op: BinaryOp, left: &Value, right: &Value) -> Option<Value> {
    let is_long = |value: &Value| value.exact::<Int>().is_some();
    double_words(op, left, right).map(Value::from).or_else(|| {
        (is_long(left) || is_long(right) || op == BinaryOp::LShift)
            .then(|| super::long_ints::operate(vm, op, left, right))?
    })
}

/// The result when both operands are exact ints or floats that have the operator.
#[inline]
pub(super) fn exact_numbers(vm: &Vm, op: BinaryOp, left: &Value, right: &Value) -> Option<Result<Value>> {
    if let (Some(left), Some(right)) = (left.as_small_int(), right.as_small_int())
        && let Some(result) = machine_ints(op, left, right)
    {
        return Some(Ok(result.into()));
    } else if let (Some(left), Some(right), BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) =
        (left.as_small_float(), right.as_small_float(), op)
    {
        return Some(floats(vm, op, left, right));
    } else if let Some(result) = wide_ints(vm, op, left, right) {
        return Some(Ok(result));
    }
    let is_number = |value: &Value| value.is_exactly::<Int>() || value.is_exactly::<Float>();
    // Only two bools make a bool.
    let is_operand = |value: &Value, other| is_number(value) || value.as_bool().is_some() && is_number(other);
    if !is_operand(left, right) || !is_operand(right, left) {
        return None;
    }
    let result = match (left.as_int(), right.as_int()) {
        (Some(left), Some(right)) => ints(vm, op, &left, &right),
        _ => vm.to_float(left).and_then(|left| floats(vm, op, left, vm.to_float(right)?)),
    };
    Some(result).filter(|result| !result.as_ref().is_ok_and(Value::is_not_implemented))
}
