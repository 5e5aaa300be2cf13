//! Evaluates operators on constants. `None` leaves the work to run time: it would fail, or the result is large.

use dashu_int::IBig;
use dashu_int::ops::{BitTest, DivRem, UnsignedAbs};
use imugi_bytecode::operand::binary::*;
use imugi_syntax::ast::{ExprKind, ExprRef, Operator, UnaryOperator};

use crate::constants::{ConstantId, Pool, Value};

const MAX_INT_BITS: usize = 128;
const MAX_TUPLE_LENGTH: usize = 256;
const MAX_NESTED_ITEMS: usize = 1024;
const MAX_STRING_LENGTH: usize = 4096;

fn float<'a>(value: f64) -> Value<'a> {
    Value::Float(value.to_bits())
}

fn complex<'a>(real: f64, imaginary: f64) -> Value<'a> {
    Value::Complex(real.to_bits(), imaginary.to_bits())
}

pub fn as_integer(value: Value) -> Option<IBig> {
    match value {
        Value::Bool(value) => Some(u8::from(value).into()),
        Value::Int(value) => Some(value.into()),
        Value::BigInt(bytes) => Some(IBig::from_le_bytes(bytes)),
        _ => None,
    }
}

fn as_index(value: Value) -> Option<i64> {
    i64::try_from(as_integer(value)?).ok()
}

/// A number's real part, and its imaginary part if it is complex.
fn as_parts(value: Value) -> Option<(f64, Option<f64>)> {
    match value {
        Value::Float(bits) => Some((f64::from_bits(bits), None)),
        Value::Complex(real, imaginary) => Some((f64::from_bits(real), Some(f64::from_bits(imaginary)))),
        _ => Some(as_integer(value)?.to_f64().value()).filter(|real| real.is_finite()).map(|real| (real, None)),
    }
}

pub fn unary<'a>(pool: &Pool<'a>, operator: UnaryOperator, operand: Value<'a>) -> Option<Value<'a>> {
    Some(match (operator, operand) {
        (UnaryOperator::Not, _) => Value::Bool(!operand.is_true()),
        // Inverting a bool warns when it runs.
        (UnaryOperator::Invert, Value::Bool(_)) => return None,
        (UnaryOperator::Invert, _) => pool.integer(&!as_integer(operand)?),
        (UnaryOperator::UAdd, Value::Float(_) | Value::Complex(..)) => operand,
        (UnaryOperator::UAdd, _) => pool.integer(&as_integer(operand)?),
        (UnaryOperator::USub, Value::Float(bits)) => float(-f64::from_bits(bits)),
        (UnaryOperator::USub, Value::Complex(real, imaginary)) => {
            complex(-f64::from_bits(real), -f64::from_bits(imaginary))
        }
        (UnaryOperator::USub, _) => pool.integer(&-as_integer(operand)?),
    })
}

/// The value of a literal in a pattern, which may be signed or complex.
pub fn pattern_constant<'a>(pool: &mut Pool<'a>, expression: ExprRef<'a>) -> Option<Value<'a>> {
    match expression.kind {
        ExprKind::Constant { value, .. } => Some(pool.literal(value)),
        ExprKind::UnaryOp { op: op @ UnaryOperator::USub, operand } => {
            pattern_constant(pool, operand).and_then(|operand| unary(pool, op, operand))
        }
        ExprKind::BinOp { left, op: op @ (Operator::Add | Operator::Sub), right } => {
            let (left, right) = (pattern_constant(pool, left)?, pattern_constant(pool, right)?);
            binary(pool, if op == Operator::Add { ADD } else { SUBTRACT }, left, right)
        }
        _ => None,
    }
}

/// `operator` is an argument of `BINARY_OP`.
pub fn binary<'a>(pool: &mut Pool<'a>, operator: u32, left: Value<'a>, right: Value<'a>) -> Option<Value<'a>> {
    let arena = pool.arena;
    match (operator, left, right) {
        (SUBSCRIPT, ..) => subscript(pool, left, right),
        (AND, Value::Bool(left), Value::Bool(right)) => Some(Value::Bool(left & right)),
        (OR, Value::Bool(left), Value::Bool(right)) => Some(Value::Bool(left | right)),
        (XOR, Value::Bool(left), Value::Bool(right)) => Some(Value::Bool(left ^ right)),
        (ADD, Value::Str(left), Value::Str(right)) => Some(Value::Str(arena.alloc_slice_copy(&[left, right].concat()))),
        (ADD, Value::Bytes(left), Value::Bytes(right)) => {
            Some(Value::Bytes(arena.alloc_slice_copy(&[left, right].concat())))
        }
        (ADD, Value::Tuple(left), Value::Tuple(right)) => {
            Some(Value::Tuple(arena.alloc_slice_copy(&[left, right].concat())))
        }
        (MULTIPLY, sequence @ (Value::Str(_) | Value::Bytes(_) | Value::Tuple(_)), count)
        | (MULTIPLY, count, sequence @ (Value::Str(_) | Value::Bytes(_) | Value::Tuple(_))) => {
            repeat(pool, sequence, as_index(count)?)
        }
        _ => match (as_integer(left), as_integer(right)) {
            (Some(left), Some(right)) if operator != POWER || right >= IBig::ZERO => {
                integers(pool, operator, left, right)
            }
            _ => match (as_parts(left)?, as_parts(right)?) {
                ((left, None), (right, None)) => floats(operator, left, right).map(float),
                (left, right) => complexes(operator, left, right),
            },
        },
    }
}

fn integers<'a>(pool: &Pool<'a>, operator: u32, left: IBig, right: IBig) -> Option<Value<'a>> {
    let (left_bits, right_bits) = ((&left).unsigned_abs().bit_len(), (&right).unsigned_abs().bit_len());
    let count = || usize::try_from(&right).ok();
    let result = match operator {
        ADD => left + right,
        SUBTRACT => left - right,
        AND => left & right,
        OR => left | right,
        XOR => left ^ right,
        MULTIPLY if left_bits == 0 || right_bits == 0 || left_bits + right_bits <= MAX_INT_BITS => left * right,
        POWER if left_bits.checked_mul(count()?)? <= MAX_INT_BITS => left.pow(count()?),
        LSHIFT if left_bits == 0 || right_bits == 0 || left_bits.checked_add(count()?)? <= MAX_INT_BITS => {
            left << count()?
        }
        RSHIFT => left >> count()?,
        FLOOR_DIVIDE | REMAINDER if right_bits > 0 => {
            let (mut quotient, mut remainder) = left.div_rem(&right);
            if !remainder.is_zero() && remainder.sign() != right.sign() {
                (quotient, remainder) = (quotient - 1, remainder + right);
            }
            if operator == REMAINDER { remainder } else { quotient }
        }
        TRUE_DIVIDE if right_bits > 0 && left_bits.max(right_bits) < 900 => {
            // The quotient gets more bits than a float holds, and a last bit that records any remainder.
            let shift = (right_bits + 56).saturating_sub(left_bits);
            let sign = if left.sign() == right.sign() { 1.0 } else { -1.0 };
            let (quotient, remainder) = (left.unsigned_abs() << shift).div_rem(right.unsigned_abs());
            let rounded = (quotient | u8::from(!remainder.is_zero())).to_f64().value();
            return Some(float(sign * rounded / 2f64.powi(shift as i32)));
        }
        _ => return None,
    };
    Some(pool.integer(&result))
}

fn floats(operator: u32, left: f64, right: f64) -> Option<f64> {
    Some(match operator {
        ADD => left + right,
        SUBTRACT => left - right,
        MULTIPLY => left * right,
        TRUE_DIVIDE if right != 0.0 => left / right,
        POWER => Some(left.powf(right)).filter(|power| power.is_finite() || !left.is_finite() || !right.is_finite())?,
        FLOOR_DIVIDE | REMAINDER if right != 0.0 => {
            let remainder = left % right;
            let overshoots = remainder != 0.0 && (remainder < 0.0) != (right < 0.0);
            let quotient = (left - remainder) / right - f64::from(overshoots);
            match operator {
                REMAINDER if overshoots => remainder + right,
                REMAINDER => remainder.copysign(right),
                _ if quotient == 0.0 => quotient.copysign(left / right),
                _ => quotient.floor() + f64::from(quotient - quotient.floor() > 0.5),
            }
        }
        _ => return None,
    })
}

/// A real operand has no imaginary part, not a zero one, which decides the signs of zeros.
fn complexes<'a>(operator: u32, (a, b): (f64, Option<f64>), (c, d): (f64, Option<f64>)) -> Option<Value<'a>> {
    let (real, imaginary) = match (operator, b, d) {
        (ADD, Some(b), Some(d)) => (a + c, b + d),
        (ADD, ..) => (a + c, b.or(d)?),
        (SUBTRACT, Some(b), Some(d)) => (a - c, b - d),
        (SUBTRACT, ..) => (a - c, b.or(d.map(|d| -d))?),
        (MULTIPLY, Some(b), Some(d)) => (a * c - b * d, a * d + b * c),
        (MULTIPLY, Some(b), None) => (a * c, b * c),
        (MULTIPLY, None, Some(d)) => (a * c, a * d),
        (TRUE_DIVIDE, Some(b), None) if c != 0.0 => (a / c, b / c),
        (POWER, ..) if d.unwrap_or(0.0) == 0.0 && c.fract() == 0.0 && (0.0..=100.0).contains(&c) => {
            return complex_power((a, b.unwrap_or(0.0)), c as u32);
        }
        // Smith's method.
        (TRUE_DIVIDE, _, Some(d)) if c.abs() >= d.abs() => {
            let (ratio, scale) = (d / c, c + d * (d / c));
            b.map_or((a / scale, -a * ratio / scale), |b| ((a + b * ratio) / scale, (b - a * ratio) / scale))
        }
        (TRUE_DIVIDE, _, Some(d)) => {
            let (ratio, scale) = (c / d, c * (c / d) + d);
            b.map_or((a * ratio / scale, -a / scale), |b| ((a * ratio + b) / scale, (b * ratio - a) / scale))
        }
        _ => return None,
    };
    // Python recovers infinities from such results, or raises.
    (!real.is_nan() || !imaginary.is_nan()).then(|| complex(real, imaginary))
}

/// Small whole powers are computed by repeated squaring.
fn complex_power<'a>(mut square: (f64, f64), exponent: u32) -> Option<Value<'a>> {
    let times = |(a, b): (f64, f64), (c, d): (f64, f64)| (a * c - b * d, a * d + b * c);
    let mut power = (1.0, 0.0);
    for bit in 0..u32::BITS - exponent.leading_zeros() {
        if exponent >> bit & 1 == 1 {
            power = times(power, square);
        }
        square = times(square, square);
    }
    (power.0.is_finite() && power.1.is_finite()).then(|| complex(power.0, power.1))
}

/// Splits UTF-8, which may hold surrogates, into characters.
pub fn characters(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|_, next| next & 0xc0 == 0x80)
}

/// Whether a tuple holds at most `budget` items, counting those of nested tuples.
fn fits_budget(pool: &Pool, items: &[ConstantId], mut budget: usize) -> bool {
    let mut pending = vec![items];
    while let Some(items) = pending.pop() {
        let Some(left) = budget.checked_sub(items.len()) else { return false };
        budget = left;
        pending.extend(
            items.iter().filter_map(|&item| if let Value::Tuple(inner) = pool.get(item) { Some(inner) } else { None }),
        );
    }
    true
}

fn repeat<'a>(pool: &Pool<'a>, sequence: Value<'a>, count: i64) -> Option<Value<'a>> {
    if !sequence.is_true() {
        return Some(sequence);
    }
    let count = usize::try_from(count).ok()?;
    match sequence {
        Value::Str(text) if count <= MAX_STRING_LENGTH / characters(text).count() => {
            Some(Value::Str(pool.arena.alloc_slice_copy(&text.repeat(count))))
        }
        Value::Bytes(bytes) if count <= MAX_STRING_LENGTH / bytes.len() => {
            Some(Value::Bytes(pool.arena.alloc_slice_copy(&bytes.repeat(count))))
        }
        Value::Tuple(items)
            if count <= MAX_TUPLE_LENGTH / items.len()
                && (count == 0 || fits_budget(pool, items, MAX_NESTED_ITEMS / count)) =>
        {
            Some(Value::Tuple(pool.arena.alloc_slice_copy(&items.repeat(count))))
        }
        _ => None,
    }
}

/// The items that an index or a slice selects.
fn select<T: Copy>(pool: &Pool, items: &[T], key: Value) -> Option<Vec<T>> {
    let length = items.len() as i64;
    let absolute = |index: i64| if index < 0 { index + length } else { index };
    let Value::Slice(parts) = key else {
        return Some(vec![*items.get(usize::try_from(absolute(as_index(key)?)).ok()?)?]);
    };
    let [start, stop, step] = parts.map(|part| match pool.get(part) {
        Value::None => Some(None),
        part => as_index(part).map(Some),
    });
    let step = step?.unwrap_or(1);
    let (low, high) = if step < 0 { (-1, length - 1) } else { (0, length) };
    let (first, last) = if step < 0 { (high, low) } else { (low, high) };
    let bound = |index: Option<i64>, default| index.map_or(default, |index| absolute(index).clamp(low, high));
    let (start, stop) = (bound(start?, first), bound(stop?, last));
    let indices = std::iter::successors(Some(start), |index| index.checked_add(step));
    let in_range = indices.take_while(|&index| if step < 0 { index > stop } else { index < stop });
    (step != 0).then(|| in_range.map(|index| items[index as usize]).collect())
}

fn subscript<'a>(pool: &Pool<'a>, sequence: Value<'a>, key: Value<'a>) -> Option<Value<'a>> {
    let (arena, is_slice) = (pool.arena, matches!(key, Value::Slice(_)));
    Some(match sequence {
        Value::Str(text) => {
            Value::Str(arena.alloc_slice_copy(&select(pool, &Vec::from_iter(characters(text)), key)?.concat()))
        }
        Value::Bytes(bytes) if is_slice => Value::Bytes(arena.alloc_slice_copy(&select(pool, bytes, key)?)),
        Value::Bytes(bytes) => Value::Int(select(pool, bytes, key)?[0].into()),
        Value::Tuple(items) if is_slice => Value::Tuple(arena.alloc_slice_copy(&select(pool, items, key)?)),
        Value::Tuple(items) => pool.get(select(pool, items, key)?[0]),
        _ => return None,
    })
}
