//! `cmath`. The C library supplies the special values of C99's Annex G, and the results for extreme arguments.

mod kahan;

use std::f64::consts;

use imugi_core::native::Parameter;
use imugi_core::*;
use imugi_numeric::Complex as Number;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, UNARY);
    module.add_functions(vm, functions![log, log10, phase, polar, rect, isfinite, isinf, isnan, isclose]);
    module.add(vm, "infj", Complex::new(vm, Number::new(0.0, f64::INFINITY)))?;
    module.add(vm, "nanj", Complex::new(vm, Number::new(0.0, f64::NAN)))?;
    let constants =
        [("pi", consts::PI), ("e", consts::E), ("tau", consts::TAU), ("inf", f64::INFINITY), ("nan", f64::NAN)];
    constants.into_iter().try_for_each(|(name, value)| module.add(vm, name, value))
}

struct Argument(Number);

impl FromArgument<'_> for Argument {
    fn from_argument(vm: &Vm, value: &Value, _: Parameter) -> Result<Argument> {
        imugi_scalars::to_complex(vm, value).map(Argument)
    }
}

fn has_nan(z: Number) -> bool {
    z.re.is_nan() || z.im.is_nan()
}

fn domain_error(vm: &Vm) -> Raised {
    vm.value_error("math domain error")
}

/// A new NaN is a domain error. So is a new infinity in a function with poles; in any other it is an overflow.
fn check(vm: &Vm, z: Number, result: Number, has_poles: bool) -> Result<Number> {
    match (z.is_finite() && result.is_infinite(), has_nan(result) && !has_nan(z)) {
        (false, false) => Ok(result),
        (true, _) if !has_poles => Err(vm.overflow_error("math range error")),
        _ => Err(domain_error(vm)),
    }
}

macro_rules! unary {
    ($($name:ident: $c_name:ident $formula:path, $has_poles:literal $doc:literal,)*) => {
        // SAFETY: these accept every argument. On x86-64 and AArch64, `double complex` is passed as two doubles are.
        unsafe extern "C" {
            safe fn clog(z: Number) -> Number;
            $(safe fn $c_name(z: Number) -> Number;)*
        }

        static UNARY: &[&Native] = functions![$($name),*];
        $(
            #[doc = $doc]
            #[function]
            fn $name(vm: &Vm, z: Argument) -> Result<Obj<Complex>> {
                let result = kahan::if_moderate(|z| $formula(z), z.0).unwrap_or_else(|| $c_name(z.0));
                Ok(Complex::new(vm, check(vm, z.0, result, $has_poles)?))
            }
        )*
    };
}

unary! {
    acos: cacos kahan::acos, false "The arc cosine of z.",
    acosh: cacosh kahan::acosh, false "The inverse hyperbolic cosine of z.",
    asin: casin kahan::asin, false "The arc sine of z.",
    asinh: casinh kahan::asinh, false "The inverse hyperbolic sine of z.",
    atan: catan kahan::atan, true "The arc tangent of z.",
    atanh: catanh kahan::atanh, true "The inverse hyperbolic tangent of z.",
    cos: ccos ccos, false "The cosine of z.",
    cosh: ccosh ccosh, false "The hyperbolic cosine of z.",
    exp: cexp cexp, false "e to the power of z.",
    sin: csin csin, false "The sine of z.",
    sinh: csinh csinh, false "The hyperbolic sine of z.",
    sqrt: csqrt kahan::sqrt, false "The square root of z.",
    tan: ctan kahan::tan, false "The tangent of z.",
    tanh: ctanh kahan::tanh, false "The hyperbolic tangent of z.",
}

fn natural_log(vm: &Vm, z: Number) -> Result<Number> {
    check(vm, z, kahan::if_moderate(kahan::log, z).unwrap_or_else(|| clog(z)), true)
}

/// The logarithm of z, by default the natural one.
#[function]
fn log(vm: &Vm, z: Argument, base: Option<Argument>) -> Result<Obj<Complex>> {
    let natural = natural_log(vm, z.0)?;
    let divide = |base: Argument| natural.true_div(natural_log(vm, base.0)?).map_err(|_| domain_error(vm));
    Ok(Complex::new(vm, base.map_or(Ok(natural), divide)?))
}

/// The logarithm of z to base 10.
#[function]
fn log10(vm: &Vm, z: Argument) -> Result<Obj<Complex>> {
    let Number { re, im } = natural_log(vm, z.0)?;
    Ok(Complex::new(vm, Number::new(re / consts::LN_10, im / consts::LN_10)))
}

/// The angle of z.
#[function]
fn phase(z: Argument) -> f64 {
    z.0.im.atan2(z.0.re)
}

/// The length and the angle of z.
#[function]
fn polar(vm: &Vm, z: Argument) -> Result<(f64, f64)> {
    Ok((z.0.abs().map_err(|_| vm.overflow_error("math range error"))?, phase(z)))
}

/// The number that has a length and an angle.
#[function]
fn rect(vm: &Vm, r: f64, phi: f64) -> Result<Obj<Complex>> {
    let result = match r {
        _ if phi == 0.0 => Number::new(r, if r.is_nan() { 0.0 } else { phi * r.signum() }),
        _ if phi.is_finite() => Number::new(r * phi.cos(), r * phi.sin()),
        0.0 => Number::ZERO,
        _ if phi.is_infinite() && !r.is_nan() => return Err(domain_error(vm)),
        _ => Number::new(if r.is_infinite() { f64::INFINITY } else { f64::NAN }, f64::NAN),
    };
    Ok(Complex::new(vm, result))
}

/// Whether both parts of z are finite.
#[function]
fn isfinite(z: Argument) -> bool {
    z.0.is_finite()
}

/// Whether a part of z is infinite.
#[function]
fn isinf(z: Argument) -> bool {
    z.0.is_infinite()
}

/// Whether a part of z is a NaN.
#[function]
fn isnan(z: Argument) -> bool {
    has_nan(z.0)
}

/// Whether two numbers are within a relative or an absolute distance of each other.
#[function(signature = "(a, b, *, rel_tol=1e-09, abs_tol=0.0)")]
fn isclose(vm: &Vm, a: Argument, b: Argument, relative: f64, absolute: f64) -> Result<bool> {
    if relative < 0.0 || absolute < 0.0 {
        return Err(vm.value_error("tolerances must be non-negative"));
    }
    let (a, b, length) = (a.0, b.0, |z: Number| z.re.hypot(z.im));
    let limits = [relative * length(a), relative * length(b), absolute];
    Ok(a == b || a.is_finite() && b.is_finite() && limits.into_iter().any(|limit| length(a - b) <= limit))
}
