//! `_statistics`: the normal distribution's quantile, by Wichura's algorithm AS 241 (Applied Statistics 37, 1988).

use imugi_core::*;

/// The coefficients of a numerator and a denominator, the highest power first.
type Rational = [[f64; 8]; 2];

const CENTRE: Rational = [
    [
        2509.0809287301227,
        33430.57558358813,
        67265.7709270087,
        45921.95393154987,
        13731.69376550946,
        1971.5909503065513,
        133.14166789178438,
        3.3871328727963665,
    ],
    [
        5226.495278852854,
        28729.085735721943,
        39307.89580009271,
        21213.794301586597,
        5394.196021424751,
        687.1870074920579,
        42.31333070160091,
        1.0,
    ],
];
const TAIL: Rational = [
    [
        0.0007745450142783414,
        0.022723844989269184,
        0.2417807251774506,
        1.2704582524523684,
        3.6478483247632045,
        5.769497221460691,
        4.630337846156546,
        1.4234371107496835,
    ],
    [
        1.0507500716444169e-09,
        0.0005475938084995345,
        0.015198666563616457,
        0.14810397642748008,
        0.6897673349851,
        1.6763848301838038,
        2.053191626637759,
        1.0,
    ],
];
const FAR_TAIL: Rational = [
    [
        2.0103343992922881e-07,
        2.7115555687434876e-05,
        0.0012426609473880784,
        0.026532189526576124,
        0.29656057182850487,
        1.7848265399172913,
        5.463784911164114,
        6.657904643501103,
    ],
    [
        2.0442631033899397e-15,
        1.421511758316446e-07,
        1.8463183175100548e-05,
        0.0007868691311456133,
        0.014875361290850615,
        0.1369298809227358,
        0.599832206555888,
        1.0,
    ],
];

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![_normal_dist_inv_cdf]);
    Ok(())
}

fn evaluate(rational: &Rational, x: f64, factor: f64) -> f64 {
    let [top, bottom] = rational.map(|coefficients| coefficients.iter().fold(0.0, |sum, next| sum * x + next));
    top * factor / bottom
}

#[function]
fn _normal_dist_inv_cdf(vm: &Vm, p: f64, mu: f64, sigma: f64) -> Result<f64> {
    if p <= 0.0 || p >= 1.0 {
        return Err(vm.value_error("inv_cdf undefined for these parameters"));
    }
    let offset = p - 0.5;
    let quantile = if offset.abs() <= 0.425 {
        evaluate(&CENTRE, 0.180625 - offset * offset, offset)
    } else {
        match (-p.min(1.0 - p).ln()).sqrt() {
            depth @ ..=5.0 => evaluate(&TAIL, depth - 1.6, offset.signum()),
            depth => evaluate(&FAR_TAIL, depth - 5.0, offset.signum()),
        }
    };
    Ok(mu + quantile * sigma)
}
