//! IEEE 754's binary16.

pub fn from_half(bits: u16) -> f64 {
    let bits = u64::from(bits);
    let (exponent, fraction) = (bits >> 10 & 31, bits & 1023);
    let magnitude = match exponent {
        0 => (fraction as f64 / f64::from(1 << 24)).to_bits(),
        31 => 0x7ff << 52 | fraction << 42,
        _ => (exponent + 1008) << 52 | fraction << 42,
    };
    f64::from_bits(magnitude | (bits >> 15) << 63)
}

/// `None` on overflow.
pub fn to_half(number: f64) -> Option<u16> {
    let (sign, size) = (number.to_bits() >> 63 << 15, number.abs());
    if !size.is_finite() {
        let payload = size.to_bits() >> 42 & 1023;
        return Some((sign | 0x7c00 | if size.is_nan() && payload == 0 { 512 } else { payload }) as u16);
    }
    let exponent = ((size.to_bits() >> 52) as i32 - 1023).max(-14);
    // Rounding up carries into the exponent by itself.
    let bits = ((exponent + 14) as u64 * 1024) + (size * 2_f64.powi(10 - exponent)).round_ties_even() as u64;
    (bits < 0x7c00).then_some((sign | bits) as u16)
}
