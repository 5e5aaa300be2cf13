//! `complex` arithmetic, with C99 Annex G's infinities, and its text forms.
//!
//! Since 3.14 a real operand is not converted to a complex first, which keeps signed zeros and infinities apart.
//! The operators therefore also take an `f64` on either side.

use std::ops::{Add, Mul, Neg, Sub};

use imugi_text::Text;

use crate::float::{self, Notation, Style};
use crate::literal::{split_sign, trim, without_underscores};
use crate::{Error, ErrorKind, Result, Source};

/// Laid out as C's `Py_complex`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Complex {
    pub re: f64,
    pub im: f64,
}

impl Complex {
    pub const ZERO: Self = Self::new(0.0, 0.0);
    pub const ONE: Self = Self::new(1.0, 0.0);

    #[inline]
    pub const fn new(re: f64, im: f64) -> Self {
        Self { re, im }
    }

    pub fn conjugate(self) -> Self {
        Self::new(self.re, -self.im)
    }

    pub fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    pub fn is_infinite(self) -> bool {
        self.re.is_infinite() || self.im.is_infinite()
    }

    #[inline]
    fn is_all_nan(self) -> bool {
        self.re.is_nan() && self.im.is_nan()
    }

    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self::new(function(self.re), function(self.im))
    }

    /// Where an infinite value points: each part is ±1 or ±0.
    fn direction(self) -> Self {
        self.map(|part| f64::from(part.is_infinite()).copysign(part))
    }

    #[inline]
    fn plain_product(self, other: Self) -> Self {
        Self::new(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
    }

    /// The product when the plain formula lost an infinity in NaNs.
    #[cold]
    fn recover_product(self, other: Self) -> Option<Self> {
        let terms = [self.re * other.re, self.im * other.im, self.re * other.im, self.im * other.re];
        let tame = |value: Self| match value.is_infinite() {
            true => value.direction(),
            false => value.map(|part| if part.is_nan() { 0f64.copysign(part) } else { part }),
        };
        (self.is_infinite() || other.is_infinite() || terms.into_iter().any(f64::is_infinite))
            .then(|| tame(self).plain_product(tame(other)) * f64::INFINITY)
    }

    /// `self / divisor`, by Smith's method.
    pub fn true_div(self, divisor: Self) -> Result<Self> {
        let (Self { re: a, im: b }, Self { re: c, im: d }) = (self, divisor);
        let quotient = if c.abs() >= d.abs() {
            let ratio = float::true_div(d, c)?;
            Self::new(a + b * ratio, b - a * ratio).map(|part| part / (c + d * ratio))
        } else {
            let ratio = c / d;
            Self::new(a * ratio + b, b * ratio - a).map(|part| part / (c * ratio + d))
        };
        Ok(if quotient.is_all_nan() && self.is_infinite() && divisor.is_finite() {
            self.direction().plain_product(divisor.conjugate()) * f64::INFINITY
        } else if quotient.is_all_nan() && self.is_finite() && divisor.is_infinite() {
            self.plain_product(divisor.direction().conjugate()) * 0.0
        } else {
            quotient
        })
    }

    /// `self / divisor` for a real divisor.
    pub fn div_by_real(self, divisor: f64) -> Result<Self> {
        Ok(Self::new(float::true_div(self.re, divisor)?, self.im / divisor))
    }

    /// `dividend / divisor` for a real dividend.
    pub fn real_div(dividend: f64, divisor: Self) -> Result<Self> {
        let Self { re: c, im: d } = divisor;
        let quotient = if c.abs() >= d.abs() {
            let ratio = float::true_div(d, c)?;
            Self::new(dividend, -dividend * ratio).map(|part| part / (c + d * ratio))
        } else {
            let ratio = c / d;
            Self::new(dividend * ratio, -dividend).map(|part| part / (c * ratio + d))
        };
        let vanishes = quotient.is_all_nan() && dividend.is_finite() && divisor.is_infinite();
        Ok(if vanishes { divisor.direction().conjugate() * dividend * 0.0 } else { quotient })
    }

    /// `self ** exponent`.
    pub fn pow(self, exponent: Self) -> Result<Self> {
        const POLE: Error = Error::fixed(ErrorKind::ZeroDivision, "zero to a negative or complex power");
        let result = if exponent.im == 0.0 && exponent.re.fract() == 0.0 && exponent.re.abs() <= 100.0 {
            let power = self.pow_by_squaring(exponent.re.abs() as u32);
            if exponent.re >= 0.0 { power } else { Self::ONE.true_div(power).map_err(|_| POLE)? }
        } else if self == Self::ZERO {
            return if exponent.im != 0.0 || exponent.re < 0.0 { Err(POLE) } else { Ok(Self::ZERO) };
        } else {
            let (radius, angle) = (self.re.hypot(self.im), self.im.atan2(self.re));
            let (mut length, mut phase) = (radius.powf(exponent.re), angle * exponent.re);
            if exponent.im != 0.0 {
                length *= (-angle * exponent.im).exp();
                phase += exponent.im * radius.ln();
            }
            // CPython sees the domain error that C's `cos` reports here, and takes it for a pole.
            if phase.is_infinite() {
                return Err(POLE);
            }
            Self::new(phase.cos(), phase.sin()) * length
        };
        if result.is_infinite() { Err(Error::overflow("complex exponentiation")) } else { Ok(result) }
    }

    fn pow_by_squaring(mut self, mut exponent: u32) -> Self {
        let mut result = Self::ONE;
        while exponent > 0 {
            if exponent & 1 == 1 {
                result = result * self;
            }
            self = self * self;
            exponent >>= 1;
        }
        result
    }

    /// `abs(self)`.
    pub fn abs(self) -> Result<f64> {
        let length = self.re.hypot(self.im);
        if length.is_infinite() && self.is_finite() {
            Err(Error::overflow("absolute value too large"))
        } else {
            Ok(length)
        }
    }

    /// Whether the repr leaves out the real part, which it does for a positive zero.
    pub(crate) fn is_bare_imaginary(self) -> bool {
        self.re.to_bits() == 0
    }

    pub fn repr(self) -> String {
        let part = |value| float::to_string(value, Style::new(Notation::Shortest));
        let im = part(self.im);
        if self.is_bare_imaginary() {
            return im + "j";
        }
        format!("({}{}{im}j)", part(self.re), if im.starts_with('-') { "" } else { "+" })
    }

    /// `complex(text)`.
    pub fn parse(text: Text<'_>) -> Result<Self> {
        let source = Source::Str(text);
        let ascii = source.to_ascii();
        let plain = without_underscores(trim(&ascii), u8::is_ascii_digit)
            .ok_or_else(|| Error::value(format!("could not convert string to complex: {}", source.repr())))?;
        let body = plain.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).map_or(&*plain, trim);
        Self::parse_parts(body).ok_or_else(|| Error::value("complex() arg is a malformed string"))
    }

    fn parse_parts(text: &str) -> Option<Self> {
        let coefficient = |text: &str| match split_sign(text) {
            (negative, "") => Some(if negative { -1.0 } else { 1.0 }),
            _ => text.parse().ok(),
        };
        let Some(text) = text.strip_suffix(['j', 'J']) else { return Some(Self::new(text.parse().ok()?, 0.0)) };
        match float::parse_prefix(text) {
            Some((re, rest)) if rest.starts_with(['+', '-']) => Some(Self::new(re, coefficient(rest)?)),
            _ => Some(Self::new(0.0, coefficient(text)?)),
        }
    }
}

impl From<f64> for Complex {
    fn from(re: f64) -> Self {
        Self::new(re, 0.0)
    }
}

impl Neg for Complex {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.re, -self.im)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident($left:ident: $Left:ty, $right:ident: $Right:ty) => $result:expr;)*) => {$(
        impl $operator<$Right> for $Left {
            type Output = Complex;

            #[inline]
            fn $method(self, $right: $Right) -> Complex {
                let $left = self;
                $result
            }
        }
    )*};
}

operators! {
    Add add(z: Complex, w: Complex) => Complex::new(z.re + w.re, z.im + w.im);
    Add add(z: Complex, x: f64) => Complex::new(z.re + x, z.im);
    Add add(x: f64, z: Complex) => z + x;
    Sub sub(z: Complex, w: Complex) => Complex::new(z.re - w.re, z.im - w.im);
    Sub sub(z: Complex, x: f64) => Complex::new(z.re - x, z.im);
    Sub sub(x: f64, z: Complex) => Complex::new(x - z.re, -z.im);
    Mul mul(z: Complex, w: Complex) => {
        let product = z.plain_product(w);
        if product.is_all_nan() { z.recover_product(w).unwrap_or(product) } else { product }
    };
    Mul mul(z: Complex, x: f64) => Complex::new(z.re * x, z.im * x);
    Mul mul(x: f64, z: Complex) => z * x;
}
