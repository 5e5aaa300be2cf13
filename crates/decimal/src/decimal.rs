//! `Decimal`: construction, comparison, hashing, and conversion to other types.

use std::borrow::Cow;
use std::cell::Cell;

use dashu_int::UBig;
use dashu_int::ops::Gcd;
use imugi_core::*;
use imugi_numeric::hash;
use imugi_support::{SELF_COPY, call_with, comparisons, text, tuple};

use crate::arithmetic::status::{FLOAT_OPERATION, INVALID};
use crate::arithmetic::{FAR, Kind, Number, Rounding, digits};
use crate::convert::{self, operand};
use crate::current::{getcontext, or_current};
use crate::{format, in_memory, operations, state};

/// Decimal(value='0', context=None)
/// --
///
/// A decimal floating-point number, made exactly from an int, a string, a float, a tuple or another Decimal.
#[class(
    name = "decimal.Decimal",
    methods = [DECIMAL, ORDER, SELF_COPY, format::FORMAT, operations::DECIMAL, operations::DECIMAL_TABLE, operations::OPERATORS],
    subclassable
)]
pub struct Decimal {
    pub number: Number,
    hash: Cell<i64>,
}

/// `exponent` is any number, and the modulus is prime.
fn power_of_ten_residue(exponent: i64) -> u128 {
    let modulus = u128::from(hash::MODULUS);
    let exponent = exponent.rem_euclid(hash::MODULUS as i64 - 1);
    let bits = (0..i64::BITS - exponent.leading_zeros()).rev();
    bits.fold(1, |result, bit| result * result % modulus * if exponent >> bit & 1 == 1 { 10 } else { 1 } % modulus)
}

#[inline]
pub fn to_string(vm: &Vm, number: &Number, is_engineering: bool, capitals: bool) -> Obj<Str> {
    if let Some(text) = number.short_text(&mut [b'0'; 32]) {
        return Str::from_text(vm, Text::Latin1(text));
    }
    Str::from_text(vm, Text::Latin1(&number.to_text(is_engineering, capitals)))
}

impl Decimal {
    #[inline(always)]
    fn holding(number: Number) -> Decimal {
        Decimal { head: Header::new(), number, hash: Cell::new(-1) }
    }

    #[inline(always)]
    pub fn value(vm: &Vm, number: Number) -> Value {
        vm.alloc(Decimal::holding(number)).into()
    }

    /// Subclasses are made by their own constructors.
    fn construct(vm: &Vm, class: &Type, number: Number) -> Result<Value> {
        let decimal = Decimal::value(vm, number);
        if class.is(Decimal::declared_type()) { Ok(decimal) } else { call_with(vm, &class.into(), &decimal) }
    }

    fn finite(&self, vm: &Vm, target: &str) -> Result<&Number> {
        match self.number.kind {
            Kind::Finite => Ok(&self.number),
            Kind::Infinite => Err(vm.overflow_error(format!("cannot convert Infinity to {target}"))),
            _ => Err(vm.value_error(format!("cannot convert NaN to {target}"))),
        }
    }

    fn to_integer(&self, vm: &Vm, rounding: Rounding) -> Result<Value> {
        Ok(in_memory(vm, self.finite(vm, "integer")?.to_integer(rounding))?.into())
    }

    /// Two numbers that compare as this does with a float, a complex number or a fraction.
    fn mixed_operands(&self, vm: &Vm, is_equality: bool, other: &Value) -> Result<Option<(Number, Number)>> {
        let real =
            other.downcast::<Complex>().filter(|number| is_equality && number.imag == 0.0).map(|number| number.real);
        if let Some(float) = other.as_float().or(real) {
            let context = getcontext(vm)?;
            if is_equality {
                context.record(FLOAT_OPERATION)
            } else {
                context.signal(vm, FLOAT_OPERATION)?
            }
            return Ok(Some((self.number.clone(), Number::from_float(float))));
        }
        if !vm.is_instance(other, &vm.import_from("numbers", "Rational")?)? {
            return Ok(None);
        }
        let part = |name| Ok(operand(&vm.index(&vm.get_attr(other, name)?)?).map_or(Number::NAN, Cow::into_owned));
        let coefficient = &self.number.coefficient * part(name!("denominator"))?.coefficient;
        Ok(Some((Number { coefficient, ..self.number.clone() }, part(name!("numerator"))?)))
    }

    fn compare(&self, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
        let is_equality = matches!(op, CompareOp::Eq | CompareOp::Ne);
        let (left, right) = match operand(other) {
            Some(right) => (Cow::Borrowed(&self.number), right),
            None => match self.mixed_operands(vm, is_equality, other)? {
                Some((left, right)) => (Cow::Owned(left), Cow::Owned(right)),
                None => return Ok(Value::not_implemented()),
            },
        };
        if !left.is_nan() && !right.is_nan() {
            return Ok(op.holds(Some(left.compare(&right))).into());
        }
        if !is_equality || left.kind == Kind::Signaling || right.kind == Kind::Signaling {
            getcontext(vm)?.signal(vm, INVALID)?;
        }
        Ok(op.holds(None).into())
    }
}

comparisons!(ORDER, Decimal, Decimal::compare);

#[methods(DECIMAL)]
impl Decimal {
    #[method(signature = "(value='0', context=None)")]
    fn __new__(class: &Type, vm: &Vm, value: &Value, context: Option<&Value>) -> Result<Value> {
        if context.is_some() {
            or_current(vm, context)?;
        }
        if class.is(Decimal::declared_type()) && value.is_exactly::<Decimal>() {
            return Ok(value.clone());
        }
        Ok(vm.alloc_as(class, Decimal::holding(convert::exactly(vm, value, context)?))?.into())
    }

    /// The exact value of a float or an int.
    ///
    /// >>> Decimal.from_float(0.375)
    /// Decimal('0.375')
    #[class_method]
    fn from_float(class: &Type, vm: &Vm, f: &Value) -> Result<Value> {
        Decimal::construct(vm, class, convert::from_real(vm, f)?)
    }

    /// The exact value of a float, an int or a Decimal.
    ///
    /// >>> Decimal.from_number(12)
    /// Decimal('12')
    #[class_method]
    fn from_number(class: &Type, vm: &Vm, number: &Value) -> Result<Value> {
        if class.is(Decimal::declared_type()) && number.is_exactly::<Decimal>() {
            return Ok(number.clone());
        }
        let exact = number.as_float().map(Number::from_float).or_else(|| operand(number).map(Cow::into_owned));
        Decimal::construct(vm, class, exact.ok_or_else(|| convert::unsupported(vm, number))?)
    }

    /// The sign, the digits and the exponent, as a named tuple.
    #[method]
    fn as_tuple(&self, vm: &Vm) -> Result<Value> {
        let number = &self.number;
        let digits = match number.is_nan() && number.coefficient.is_zero() {
            true => Tuple::empty().to_obj(),
            false => digits::with_text(&number.coefficient, |text| {
                Tuple::new(vm, text.bytes().map(|digit| (digit - b'0').into()))
            }),
        };
        let exponent = match number.kind {
            Kind::Finite => number.exponent.into(),
            Kind::Infinite => text(vm, "F"),
            Kind::Quiet => text(vm, "n"),
            Kind::Signaling => text(vm, "N"),
        };
        vm.call(&state(vm).tuple_class, &[i32::from(number.is_negative).into(), digits.into(), exponent])
    }

    /// The numerator and the positive denominator, in lowest terms.
    #[method]
    fn as_integer_ratio(&self, vm: &Vm) -> Result<(IBig, IBig)> {
        let number = self.finite(vm, "integer ratio")?;
        let top = in_memory(vm, digits::extend(&number.coefficient, number.exponent.max(0)))?;
        let bottom = if top.is_zero() { UBig::ONE } else { in_memory(vm, digits::power((-number.exponent).max(0)))? };
        let common = (&top).gcd(&bottom);
        Ok((number.signed(top / &common), (bottom / common).into()))
    }

    /// The exponent of the first digit.
    #[method]
    fn adjusted(&self) -> i64 {
        if self.number.is_finite() { self.number.adjusted() } else { 0 }
    }

    /// The number itself.
    #[method]
    #[method(name = "canonical")]
    #[getter(name = "real")]
    fn conjugate(this: &Value) -> Value {
        this.clone()
    }

    #[getter]
    fn imag(&self, vm: &Vm) -> Value {
        Decimal::value(vm, 0.into())
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Result<Obj<Str>> {
        let capitals = self.number.is_plain() || getcontext(vm)?.settings().capitals;
        Ok(to_string(vm, &self.number, false, capitals))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        Ok(format!("Decimal('{}')", self.__str__(vm)?))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        Ok(tuple!(vm, self.class(), tuple!(vm, self.__str__(vm)?)))
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        if self.hash.get() == -1 {
            let (number, modulus) = (&self.number, hash::MODULUS);
            let magnitude = match number.kind {
                Kind::Signaling => return Err(vm.type_error("Cannot hash a signaling NaN value")),
                Kind::Quiet => return Ok(hash::hash_address(std::ptr::from_ref(self).addr())),
                Kind::Infinite => hash::INFINITY,
                Kind::Finite => {
                    (u128::from(&number.coefficient % modulus) * power_of_ten_residue(number.exponent)
                        % u128::from(modulus)) as i64
                }
            };
            self.hash.set(hash::hash_i64(if number.is_negative { -magnitude } else { magnitude }));
        }
        Ok(self.hash.get())
    }

    #[method]
    fn __bool__(&self) -> bool {
        !self.number.is_zero()
    }

    #[method]
    #[method(name = "__trunc__")]
    fn __int__(&self, vm: &Vm) -> Result<Value> {
        self.to_integer(vm, Rounding::Down)
    }

    #[method]
    fn __floor__(&self, vm: &Vm) -> Result<Value> {
        self.to_integer(vm, Rounding::Floor)
    }

    #[method]
    fn __ceil__(&self, vm: &Vm) -> Result<Value> {
        self.to_integer(vm, Rounding::Ceiling)
    }

    #[method]
    fn __round__(&self, vm: &Vm, places: Option<&Value>) -> Result<Value> {
        let Some(places) = places else { return self.to_integer(vm, Rounding::HalfEven) };
        if !places.is_int() {
            return Err(vm.type_error("optional arg must be an integer"));
        }
        let model = Number::new(false, UBig::ONE, -(vm.to_index(places, &exc::OverflowError)? as i64).clamp(-FAR, FAR));
        getcontext(vm)?.compute(vm, |arithmetic| arithmetic.quantize(&self.number, &model))
    }

    #[method]
    fn __float__(&self, vm: &Vm) -> Result<f64> {
        match self.number.kind {
            Kind::Signaling => Err(vm.value_error("cannot convert signaling NaN to float")),
            Kind::Quiet => Ok(if self.number.is_negative { -f64::NAN } else { f64::NAN }),
            _ => imugi_numeric::float::parse(Text::Latin1(&self.number.to_text(false, true)))
                .map_err(|error| vm.numeric_error(error)),
        }
    }

    #[method]
    fn __complex__(&self, vm: &Vm) -> Result<Value> {
        call_with(vm, &Complex::type_object().into(), &self.__float__(vm)?.into())
    }

    #[method]
    fn __sizeof__(&self) -> usize {
        self.class().basic_size()
            + digits::small(&self.number.coefficient).map_or(size_of_val(self.number.coefficient.as_words()), |_| 0)
    }
}
