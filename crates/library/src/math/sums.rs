//! `math`'s sums, products and norms, which keep track of rounding errors.

use imugi_core::*;
use smallvec::SmallVec;

use super::c;

pub static FUNCTIONS: &[&Native] = functions![dist, fsum, hypot, prod, sumprod];

type Floats = SmallVec<[f64; 16]>;

/// The rounded sum and its error.
fn exact_sum(left: f64, right: f64) -> (f64, f64) {
    let (large, small) = if left.abs() < right.abs() { (right, left) } else { (left, right) };
    let sum = large + small;
    (sum, small - (sum - large))
}

/// The rounded product and its error.
fn exact_product(left: f64, right: f64) -> (f64, f64) {
    let product = left * right;
    (product, left.mul_add(right, -product))
}

/// The correctly rounded sum of an iterable's numbers.
#[function]
fn fsum(vm: &Vm, seq: &Value) -> Result<f64> {
    // Shewchuk's algorithm: the partial sums do not overlap, and grow in size.
    let (mut partials, mut specials, mut infinities) = (Floats::new(), 0.0, 0.0_f64);
    for item in vm.iterate(seq)? {
        let mut carry = vm.to_float(&item?)?;
        if !carry.is_finite() {
            specials += carry;
            infinities += if carry.is_nan() { 0.0 } else { carry };
            partials.clear();
            continue;
        }
        let (all, mut kept) = (partials.as_mut_slice(), 0);
        for index in 0..all.len() {
            let error;
            (carry, error) = exact_sum(carry, all[index]);
            if error != 0.0 {
                all[kept] = error;
                kept += 1;
            }
        }
        partials.truncate(kept);
        if !carry.is_finite() {
            return Err(vm.overflow_error("intermediate overflow in fsum"));
        }
        if carry != 0.0 {
            partials.push(carry);
        }
    }
    if specials != 0.0 {
        return if infinities.is_nan() { Err(vm.value_error("-inf + inf in fsum")) } else { Ok(specials) };
    }
    let (mut total, mut error) = (0.0, 0.0);
    while error == 0.0
        && let Some(partial) = partials.pop()
    {
        (total, error) = exact_sum(total, partial);
    }
    // What looked like a tie is none if more of the same sign remains.
    let is_beyond = partials.last().is_some_and(|rest| rest.signum() == error.signum());
    let nudged = total + 2.0 * error;
    Ok(if is_beyond && nudged - total == 2.0 * error { nudged } else { total })
}

/// The Euclidean norm, from squares that are scaled and summed without loss.
fn norm(coordinates: &[f64]) -> f64 {
    let largest = coordinates.iter().fold(0.0, |largest, x| x.abs().max(largest));
    if largest.is_finite() && coordinates.iter().any(|x| x.is_nan()) {
        return f64::NAN;
    } else if largest.is_infinite() || largest == 0.0 || coordinates.len() == 1 {
        return largest;
    }
    let mut exponent = 0;
    c::frexp(largest, &mut exponent);
    if exponent < -1023 {
        return f64::MIN_POSITIVE * norm(&coordinates.iter().map(|x| x / f64::MIN_POSITIVE).collect::<Floats>());
    }
    let scale = c::ldexp(1.0, -exponent);
    let (mut sum, mut product_errors, mut sum_errors) = (1.0, 0.0, 0.0);
    let mut add = |left: f64, right: f64| {
        let (product, product_error) = exact_product(left, right);
        let (total, sum_error) = exact_sum(sum, product);
        (sum, product_errors, sum_errors) = (total, product_errors + product_error, sum_errors + sum_error);
        sum - 1.0 + (product_errors + sum_errors)
    };
    let root = coordinates.iter().fold(0.0, |_, x| add(x * scale, x * scale)).sqrt();
    (root + add(-root, root) / (2.0 * root)) / scale
}

#[inline(always)]
fn norm_of(coordinates: impl Iterator<Item = Result<f64>>) -> Result<f64> {
    let mut floats = Floats::new();
    for coordinate in coordinates {
        floats.push(coordinate?);
    }
    Ok(norm(&floats))
}

/// The distance from the origin to a point.
#[function]
fn hypot(vm: &Vm, coordinates: &[Value]) -> Result<f64> {
    norm_of(coordinates.iter().map(|x| vm.to_float(x)))
}

/// The distance between two points.
#[function]
fn dist(vm: &Vm, p: &Value, q: &Value) -> Result<f64> {
    let (p, q) = (vm.to_tuple(p)?, vm.to_tuple(q)?);
    if p.len() != q.len() {
        return Err(vm.value_error("both points must have the same number of dimensions"));
    }
    let differences = p.items().iter().zip(q.items()).map(|(p, q)| Ok(vm.to_float(p)? - vm.to_float(q)?));
    norm_of(differences)
}

/// The product of an iterable's items.
#[function(signature = "(iterable, /, *, start=1)")]
fn prod(vm: &Vm, iterable: &Value, start: Value) -> Result<Value> {
    vm.iterate(iterable)?.try_fold(start, |product, item| vm.binary(BinaryOp::Mul, &product, &item?))
}

/// Adds a product of floats to a sum of three times the precision, unless it would stop being finite.
fn add_product(vm: &Vm, [high, low, tiny]: [f64; 3], p: &Value, q: &Value) -> Option<[f64; 3]> {
    let is_plain = |x: &Value| x.is_exactly::<Float>() || x.is_exactly::<Int>() || x.as_bool().is_some();
    if !(is_plain(p) && is_plain(q) && (p.is_exactly::<Float>() || q.is_exactly::<Float>())) {
        return None;
    }
    let convert = |x| vm.to_float(x).map_err(|_| vm.take_exception()).ok();
    let (product, product_error) = exact_product(convert(p)?, convert(q)?);
    let (high, high_error) = exact_sum(high, product);
    let (middle, middle_error) = exact_sum(low, product_error);
    let (low, low_error) = exact_sum(middle, high_error);
    high.is_finite().then_some([high, low, tiny + middle_error + low_error])
}

/// The sum of the products of two iterables' corresponding items.
#[function]
fn sumprod(vm: &Vm, p: &Value, q: &Value) -> Result<Value> {
    let (mut left, mut right) = (vm.iterate(p)?, vm.iterate(q)?);
    let (mut total, mut precise, mut is_abandoned) = (Value::from(0), None, false);
    loop {
        let pair = match (left.next().transpose()?, right.next().transpose()?) {
            (Some(p), Some(q)) => Some((p, q)),
            (None, None) => None,
            _ => return Err(vm.value_error("Inputs are not the same length")),
        };
        if !is_abandoned
            && let Some((p, q)) = &pair
            && let Some(sum) = add_product(vm, precise.unwrap_or([0.0; 3]), p, q)
        {
            precise = Some(sum);
            continue;
        }
        if let Some([high, low, tiny]) = precise.take() {
            let (sum, error) = exact_sum(low, high);
            (total, is_abandoned) = (vm.binary(BinaryOp::Add, &total, &(tiny + error + sum).into())?, true);
        }
        let Some((p, q)) = pair else { return Ok(total) };
        // As in CPython, the precise sum can follow only ints whose own sum fits a word.
        let word = |x: &Value| x.as_i64().filter(|_| x.is_exactly::<Int>());
        is_abandoned |= (|| word(&p)?.checked_mul(word(&q)?)?.checked_add(word(&total)?))().is_none();
        total = vm.binary(BinaryOp::Add, &total, &vm.binary(BinaryOp::Mul, &p, &q)?)?;
    }
}
