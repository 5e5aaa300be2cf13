//! The gamma function by Lanczos's approximation. It has CPython's parameters, so that the last digits agree.

use std::f64::consts::PI;

const G: f64 = 6.024_680_040_776_73;
const NUMERATOR: [f64; 13] = [
    23531376880.41076,
    42919803642.6491,
    35711959237.35567,
    17921034426.03721,
    6039542586.352028,
    1439720407.3117216,
    248874557.86205417,
    31426415.585400194,
    2876370.6289353725,
    186056.26539522348,
    8071.672002365816,
    210.82427775157936,
    2.5066282746310002,
];
/// The coefficients of x (x + 1) ... (x + 11).
const DENOMINATOR: [u32; 13] =
    [0, 39916800, 120543840, 150917976, 105258076, 45995730, 13339535, 2637558, 357423, 32670, 1925, 66, 1];

/// A large argument is inverted, so that neither polynomial overflows.
fn series(x: f64) -> f64 {
    let evaluate = |terms: [f64; 13]| match x < 5.0 {
        true => terms.iter().rfold(0.0, |sum, term| sum * x + term),
        false => terms.iter().fold(0.0, |sum, term| sum / x + term),
    };
    evaluate(NUMERATOR) / evaluate(DENOMINATOR.map(f64::from))
}

/// sin(pi x) for a positive x, reduced to an octant first.
fn sin_pi(x: f64) -> f64 {
    let turn = x % 2.0;
    match (2.0 * turn).round() as u8 {
        0 => (PI * turn).sin(),
        1 => (PI * (turn - 0.5)).cos(),
        2 => (PI * (1.0 - turn)).sin(),
        3 => -(PI * (turn - 1.5)).cos(),
        _ => (PI * (turn - 2.0)).sin(),
    }
}

/// `x` is not a pole.
pub fn gamma(x: f64) -> f64 {
    let size = x.abs();
    if x.is_nan() || x > 200.0 {
        return x * f64::INFINITY;
    } else if x < -200.0 {
        return -0.0 / sin_pi(size);
    } else if size < 1e-20 {
        return 1.0 / x;
    } else if x == x.floor() && x <= 23.0 {
        return (2..x as u32).map(f64::from).product();
    }
    let offset = G - 0.5;
    let base = size + offset;
    let rounding = (if size > offset { base - size - offset } else { base - offset - size }) * G / base;
    // The power alone may overflow where the result does not.
    let (power, times) = if size < 140.0 { (base.powf(size - 0.5), 1) } else { (base.powf(size / 2.0 - 0.25), 2) };
    if x > 0.0 {
        let factor = series(size) / base.exp();
        (0..times).fold(factor + rounding * factor, |result, _| result * power)
    } else {
        let factor = -PI / sin_pi(size) / size * base.exp() / series(size);
        (0..times).fold(factor - rounding * factor, |result, _| result / power)
    }
}

/// `x` is not a pole.
pub fn log_gamma(x: f64) -> f64 {
    let size = x.abs();
    if !x.is_finite() {
        return size;
    } else if x == 1.0 || x == 2.0 {
        return 0.0;
    } else if size < 1e-20 {
        return -size.ln();
    }
    let result = series(size).ln() - G + (size - 0.5) * ((size + G - 0.5).ln() - 1.0);
    if x < 0.0 { PI.ln() - sin_pi(size).abs().ln() - size.ln() - result } else { result }
}
