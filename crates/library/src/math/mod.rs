//! `math`: the module, and its functions of floats.

mod gamma;
mod integers;
mod sums;

use std::f64::consts;

use imugi_core::*;
use imugi_numeric::{float, int};

/// The C library's functions that Rust lacks or computes in its own way.
pub mod c {
    // SAFETY: these have C99's signatures, and accept every argument.
    unsafe extern "C" {
        pub safe fn acosh(x: f64) -> f64;
        pub safe fn asinh(x: f64) -> f64;
        pub safe fn atanh(x: f64) -> f64;
        // Under its usual name, the linker would take Rust's own, whose last digit differs.
        #[link_name = "cbrtf64"]
        pub safe fn cbrt(x: f64) -> f64;
        pub safe fn erf(x: f64) -> f64;
        pub safe fn erfc(x: f64) -> f64;
        pub safe fn frexp(x: f64, exponent: &mut i32) -> f64;
        pub safe fn ldexp(x: f64, exponent: i32) -> f64;
        pub safe fn nextafter(x: f64, y: f64) -> f64;
        pub safe fn remainder(x: f64, y: f64) -> f64;
    }
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, UNARY);
    module.add_functions(vm, integers::FUNCTIONS);
    module.add_functions(vm, sums::FUNCTIONS);
    module.add_functions(vm, functions![atan2, ceil, copysign, degrees, fabs, floor, fma, fmod, frexp, isclose]);
    module.add_functions(vm, functions![isfinite, isinf, isnan, ldexp, log, log10, log2, modf, nextafter, pow]);
    module.add_functions(vm, functions![radians, remainder, trunc, ulp, gamma_function, lgamma]);
    let constants =
        [("pi", consts::PI), ("e", consts::E), ("tau", consts::TAU), ("inf", f64::INFINITY), ("nan", f64::NAN)];
    constants.into_iter().try_for_each(|(name, value)| module.add(vm, name, value))
}

#[cold]
fn domain_error(vm: &Vm, expected: &str, x: f64) -> Raised {
    match expected {
        "" => vm.value_error("math domain error"),
        _ => vm.value_error(format!("expected {expected}, got {}", float::repr(x))),
    }
}

#[cold]
fn range_error(vm: &Vm) -> Raised {
    vm.overflow_error("math range error")
}

/// Judges a result that is not finite. An infinity is a pole in a function with a limited domain, else an overflow.
#[cold]
fn check_special(vm: &Vm, x: f64, result: f64, expected: &str) -> Result<f64> {
    match (result.is_nan() && !x.is_nan(), result.is_infinite() && x.is_finite()) {
        (false, false) => Ok(result),
        (false, true) if expected.is_empty() => Err(range_error(vm)),
        _ => Err(domain_error(vm, expected, x)),
    }
}

macro_rules! unary {
    ($($name:ident = $function:path, $doc:literal, $expected:literal;)*) => {
        $(
            #[doc = $doc]
            #[function]
            fn $name(vm: &Vm, x: f64) -> Result<f64> {
                let result = $function(x);
                if result.is_finite() { Ok(result) } else { check_special(vm, x, result, $expected) }
            }
        )*
        static UNARY: &[&Native] = functions![$($name),*];
    };
}

unary! {
    acos = f64::acos, "The arc cosine, in radians.", "a number in range from -1 up to 1";
    acosh = c::acosh, "The inverse hyperbolic cosine.", "argument value not less than 1";
    asin = f64::asin, "The arc sine, in radians.", "a number in range from -1 up to 1";
    asinh = c::asinh, "The inverse hyperbolic sine.", "";
    atan = f64::atan, "The arc tangent, in radians.", "";
    atanh = c::atanh, "The inverse hyperbolic tangent.", "a number between -1 and 1";
    cbrt = c::cbrt, "The cube root.", "";
    cos = f64::cos, "The cosine of an angle in radians.", "a finite input";
    cosh = f64::cosh, "The hyperbolic cosine.", "";
    erf = c::erf, "The error function.", "";
    erfc = c::erfc, "The complementary error function.", "";
    exp = f64::exp, "e to the power x.", "";
    exp2 = f64::exp2, "2 to the power x.", "";
    expm1 = f64::exp_m1, "exp(x) - 1, accurate near zero.", "";
    log1p = f64::ln_1p, "log(1 + x), accurate near zero.", "argument value > -1";
    sin = f64::sin, "The sine of an angle in radians.", "a finite input";
    sinh = f64::sinh, "The hyperbolic sine.", "";
    sqrt = f64::sqrt, "The square root.", "a nonnegative input";
    tan = f64::tan, "The tangent of an angle in radians.", "a finite input";
    tanh = f64::tanh, "The hyperbolic tangent.", "";
}

const GAMMA_DOMAIN: &str = "a noninteger or positive integer";

/// The gamma function.
#[function(name = "gamma")]
fn gamma_function(vm: &Vm, x: f64) -> Result<f64> {
    if x <= 0.0 && x == x.floor() {
        return Err(domain_error(vm, GAMMA_DOMAIN, x));
    }
    check_special(vm, x, gamma::gamma(x), "")
}

/// The natural logarithm of the gamma function's magnitude.
#[function]
fn lgamma(vm: &Vm, x: f64) -> Result<f64> {
    if x <= 0.0 && x == x.floor() && x.is_finite() {
        return Err(domain_error(vm, GAMMA_DOMAIN, x));
    }
    check_special(vm, x, gamma::log_gamma(x), "")
}

#[inline]
fn round_with(vm: &Vm, x: &Value, method: &Str, round: impl Fn(f64) -> f64) -> Result<Value> {
    if !x.is_exactly::<Float>()
        && let Some(result) = vm.try_type_method(x, method, &[])
    {
        return result;
    }
    let rounded = round(vm.to_float(x)?);
    float::to_i64(rounded).map_or_else(|| float::to_int(rounded).into_result(vm), |small| Ok(small.into()))
}

/// The smallest integer that is at least x.
#[function]
fn ceil(vm: &Vm, x: &Value) -> Result<Value> {
    round_with(vm, x, name!("__ceil__"), f64::ceil)
}

/// The largest integer that is at most x.
#[function]
fn floor(vm: &Vm, x: &Value) -> Result<Value> {
    round_with(vm, x, name!("__floor__"), f64::floor)
}

/// x rounded towards zero to an integer.
#[function]
fn trunc(vm: &Vm, x: &Value) -> Result<Value> {
    if !x.is_exactly::<Float>() && x.class().lookup(vm, name!("__trunc__")).is_none() {
        return Err(vm.type_error(format!("type {} doesn't define __trunc__ method", x.type_name())));
    }
    round_with(vm, x, name!("__trunc__"), f64::trunc)
}

/// The angle of the point (x, y), in radians.
#[function]
fn atan2(y: f64, x: f64) -> f64 {
    y.atan2(x)
}

/// The magnitude of x with the sign of y.
#[function]
fn copysign(x: f64, y: f64) -> f64 {
    x.copysign(y)
}

/// Converts radians to degrees.
#[function]
fn degrees(x: f64) -> f64 {
    x * (180.0 / consts::PI)
}

/// Converts degrees to radians.
#[function]
fn radians(x: f64) -> f64 {
    x * (consts::PI / 180.0)
}

/// The magnitude, as a float.
#[function]
fn fabs(x: f64) -> f64 {
    x.abs()
}

/// x * y + z, rounded once.
#[function]
fn fma(vm: &Vm, x: f64, y: f64, z: f64) -> Result<f64> {
    let result = x.mul_add(y, z);
    if result.is_nan() && !(x.is_nan() || y.is_nan() || z.is_nan()) {
        return Err(vm.value_error("invalid operation in fma"));
    }
    if result.is_infinite() && x.is_finite() && y.is_finite() && z.is_finite() {
        return Err(vm.overflow_error("overflow in fma"));
    }
    Ok(result)
}

fn check_remainder(vm: &Vm, x: f64, y: f64, result: f64) -> Result<f64> {
    if result.is_nan() && !x.is_nan() && !y.is_nan() { Err(domain_error(vm, "", x)) } else { Ok(result) }
}

/// The remainder that has the sign of x.
#[function]
fn fmod(vm: &Vm, x: f64, y: f64) -> Result<f64> {
    check_remainder(vm, x, y, x % y)
}

/// The difference between x and the nearest multiple of y.
#[function]
fn remainder(vm: &Vm, x: f64, y: f64) -> Result<f64> {
    check_remainder(vm, x, y, c::remainder(x, y))
}

/// The pair (m, e) for which x == m * 2**e, where 0.5 <= abs(m) < 1 unless x is zero.
#[function]
fn frexp(x: f64) -> (f64, i32) {
    let mut exponent = 0;
    (if x.is_finite() { c::frexp(x, &mut exponent) } else { x }, exponent)
}

/// x * 2**i.
#[function]
fn ldexp(vm: &Vm, x: f64, i: &Value) -> Result<f64> {
    if !i.is_int() {
        return Err(vm.type_error("Expected an int as second argument to ldexp."));
    }
    check_special(vm, x, c::ldexp(x, vm.to_clamped_index(i)?.clamp(-100_000, 100_000) as i32), "")
}

/// Whether two numbers differ by no more than one of the tolerances.
#[function(signature = "(a, b, *, rel_tol=1e-09, abs_tol=0.0)")]
fn isclose(vm: &Vm, a: f64, b: f64, relative: f64, absolute: f64) -> Result<bool> {
    if relative < 0.0 || absolute < 0.0 {
        return Err(vm.value_error("tolerances must be non-negative"));
    }
    let within = |limit: f64| (b - a).abs() <= limit.abs();
    Ok(a == b || a.is_finite() && b.is_finite() && (within(relative * a) || within(relative * b) || within(absolute)))
}

/// Whether x is neither infinite nor a NaN.
#[function]
fn isfinite(x: f64) -> bool {
    x.is_finite()
}

/// Whether x is an infinity.
#[function]
fn isinf(x: f64) -> bool {
    x.is_infinite()
}

/// Whether x is a NaN.
#[function]
fn isnan(x: f64) -> bool {
    x.is_nan()
}

/// Also takes integers that are too large for a float.
#[inline]
fn logarithm(vm: &Vm, x: &Value, function: fn(f64) -> f64) -> Result<f64> {
    match x.as_int() {
        Some(IntRef::Small(number)) if number > 0 => Ok(function(number as f64)),
        Some(IntRef::Big(number)) if !int::is_negative(&number) => int::to_f64(&number).map(function).or_else(|_| {
            let bits = int::bit_length(&number);
            let mantissa = int::true_div(&number, &(IBig::ONE << bits)).map_err(|error| vm.numeric_error(error))?;
            Ok(function(mantissa) + function(2.0) * bits as f64)
        }),
        Some(_) => Err(vm.value_error("expected a positive input")),
        None => match vm.to_float(x)? {
            x if x <= 0.0 => Err(domain_error(vm, "a positive input", x)),
            x => Ok(function(x)),
        },
    }
}

/// The logarithm of x in a base, which is e unless given.
#[function]
fn log(vm: &Vm, x: &Value, base: Option<&Value>) -> Result<Value> {
    let natural = logarithm(vm, x, f64::ln)?;
    let Some(base) = base else { return Ok(natural.into()) };
    float::true_div(natural, logarithm(vm, base, f64::ln)?).into_result(vm)
}

/// The logarithm in base 10.
#[function]
fn log10(vm: &Vm, x: &Value) -> Result<f64> {
    logarithm(vm, x, f64::log10)
}

/// The logarithm in base 2.
#[function]
fn log2(vm: &Vm, x: &Value) -> Result<f64> {
    logarithm(vm, x, f64::log2)
}

/// The fractional and integer parts, both with the sign of x.
#[function]
fn modf(x: f64) -> (f64, f64) {
    ((if x.is_infinite() { 0.0 } else { x.fract() }).copysign(x), x.trunc())
}

/// The float that is some steps from x towards y.
#[function(signature = "(x, y, /, *, steps=None)")]
fn nextafter(vm: &Vm, x: f64, y: f64, steps: Option<&Value>) -> Result<f64> {
    let Some(steps) = steps else { return Ok(c::nextafter(x, y)) };
    let steps = crate::support::big_index(vm, steps)?;
    if int::is_negative(&steps) {
        return Err(vm.value_error("steps must be a non-negative integer"));
    }
    let steps = i128::try_from(&steps).unwrap_or(i128::MAX);
    let rank = |x: f64| i128::from(x.abs().to_bits()) * if x.is_sign_negative() { -1 } else { 1 };
    let distance = rank(y) - rank(x);
    Ok(if steps == 0 || x.is_nan() {
        x
    } else if y.is_nan() || distance.abs() <= steps {
        y
    } else {
        let target = rank(x) + steps * distance.signum();
        f64::from_bits(target.unsigned_abs() as u64).copysign(if target == 0 { x } else { target as f64 })
    })
}

/// x to the power y, as a float.
#[function]
fn pow(vm: &Vm, x: f64, y: f64) -> Result<f64> {
    let result = x.powf(y);
    if result.is_finite() || !x.is_finite() || !y.is_finite() {
        return Ok(result);
    }
    Err(if result.is_nan() || x == 0.0 { domain_error(vm, "", x) } else { range_error(vm) })
}

/// The value of the least significant bit of x.
#[function]
fn ulp(x: f64) -> f64 {
    match x.abs() {
        x if !x.is_finite() => x,
        f64::MAX => f64::MAX - f64::MAX.next_down(),
        x => x.next_up() - x,
    }
}
