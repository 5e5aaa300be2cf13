//! The formulas of Kahan's "Branch Cuts for Complex Elementary Functions". CPython uses them too, so the last digits
//! agree, which the C library's do not.

use imugi_numeric::Complex;

use crate::math::c;

/// The formula's result, unless `z` is near enough to a pole, zero or infinity to need more care.
pub fn if_moderate(formula: impl Fn(Complex) -> Complex, z: Complex) -> Option<Complex> {
    let is_moderate = |part: f64| part == 0.0 || (1e-150..1e150).contains(&part.abs());
    (is_moderate(z.re) && is_moderate(z.im)).then(|| formula(z)).filter(|result| result.is_finite())
}

/// -i f(iz), which turns a hyperbolic function into its circular twin.
fn rotated(function: fn(Complex) -> Complex, z: Complex) -> Complex {
    let Complex { re, im } = function(Complex::new(-z.im, z.re));
    Complex::new(im, -re)
}

fn root(re: f64, im: f64) -> Complex {
    let larger = ((re.abs() + re.hypot(im)) / 2.0).sqrt();
    let smaller = if larger == 0.0 { 0.0 } else { im.abs() / (2.0 * larger) };
    if re >= 0.0 { Complex::new(larger, smaller.copysign(im)) } else { Complex::new(smaller, larger.copysign(im)) }
}

pub fn sqrt(z: Complex) -> Complex {
    root(z.re, z.im)
}

pub fn log(z: Complex) -> Complex {
    let (length, large, small) = (z.re.hypot(z.im), z.re.abs().max(z.im.abs()), z.re.abs().min(z.im.abs()));
    let re = match length {
        0.71..=1.73 => ((large - 1.0) * (large + 1.0) + small * small).ln_1p() / 2.0,
        _ => length.ln(),
    };
    Complex::new(re, z.im.atan2(z.re))
}

pub fn acos(z: Complex) -> Complex {
    let (below, above) = (root(1.0 - z.re, -z.im), root(1.0 + z.re, z.im));
    Complex::new(2.0 * below.re.atan2(above.re), c::asinh(above.re * below.im - above.im * below.re))
}

pub fn acosh(z: Complex) -> Complex {
    let (below, above) = (root(z.re - 1.0, z.im), root(z.re + 1.0, z.im));
    Complex::new(c::asinh(below.re * above.re + below.im * above.im), 2.0 * below.im.atan2(above.re))
}

pub fn asinh(z: Complex) -> Complex {
    let (above, below) = (root(1.0 + z.im, -z.re), root(1.0 - z.im, z.re));
    let re = c::asinh(above.re * below.im - below.re * above.im);
    Complex::new(re, z.im.atan2(above.re * below.re - above.im * below.im))
}

pub fn atanh(z: Complex) -> Complex {
    if z.re < 0.0 {
        return -atanh(-z);
    }
    let (gap, height) = (1.0 - z.re, z.im * z.im);
    let re = (4.0 * z.re / (gap * gap + height)).ln_1p() / 4.0;
    Complex::new(re, (2.0 * z.im).atan2(gap * (1.0 + z.re) - height) / 2.0)
}

pub fn tanh(z: Complex) -> Complex {
    let (hyperbolic, circular, secant) = (z.re.tanh(), z.im.tan(), z.re.cosh().recip());
    let product = hyperbolic * circular;
    let divisor = 1.0 + product * product;
    Complex::new(hyperbolic * (1.0 + circular * circular) / divisor, circular / divisor * secant * secant)
}

pub fn asin(z: Complex) -> Complex {
    rotated(asinh, z)
}

pub fn atan(z: Complex) -> Complex {
    rotated(atanh, z)
}

pub fn tan(z: Complex) -> Complex {
    rotated(tanh, z)
}
