//! The methods of `float`.

use imugi_core::ops::arithmetic;
use imugi_core::{
    BinaryOp, CompareOp, Float, Header, IBig, IntRef, IntoValue, Keywords, Obj, Object, Result, Special, Str,
    TextBuilder, Type, Value, Vm, methods,
};
use imugi_numeric::{float, format, hash, int};

use super::format_number;
use super::int::truncate;
use crate::Buffer;

#[inline]
fn number(receiver: &Value) -> f64 {
    receiver.as_float().unwrap_or_default()
}

/// `float(value)`.
pub fn to_float(vm: &Vm, value: &Value) -> Result<f64> {
    if let Some(number) = value.as_small_float().or_else(|| value.as_small_int().map(|number| number as f64)) {
        return Ok(number);
    } else if let Some(result) = vm.try_special(value, Special::Float, &[]).transpose()? {
        let method = || format!("{}.__float__", value.type_name());
        let Some(number) = result.as_float() else {
            return Err(vm.type_error(format!("{} returned non-float (type {})", method(), result.type_name())));
        };
        if !result.is_exactly::<Float>() {
            vm.warn_of_subclass(&method(), "float", &result)?;
        }
        return Ok(number);
    }
    let parsed = if value.class().has(Special::Index) {
        return vm.to_float(value);
    } else if let Some(text) = value.downcast::<Str>() {
        float::parse(text.text())
    } else if Buffer::is_supported(value) {
        float::parse(Buffer::get(vm, value)?.as_slice())
    } else {
        let found = value.type_name();
        return Err(vm.type_error(format!("float() argument must be a string or a real number, not '{found}'")));
    };
    parsed.map_err(|error| vm.numeric_error(error))
}

/// The value of a float or an int.
#[inline]
pub(super) fn operand(vm: &Vm, value: &Value) -> Result<Option<f64>> {
    match value.as_float() {
        Some(number) => Ok(Some(number)),
        None => value.as_int().map(|number| arithmetic::int_to_float(vm, &number)).transpose(),
    }
}

#[inline]
fn apply(vm: &Vm, op: BinaryOp, left: &Value, right: &Value) -> Result<Value> {
    match (operand(vm, left)?, operand(vm, right)?) {
        (Some(left), Some(right)) => arithmetic::floats(vm, op, left, right),
        _ => Ok(Value::not_implemented()),
    }
}

fn power(vm: &Vm, base: &Value, exponent: &Value, modulus: &Value) -> Result<Value> {
    if !modulus.is_none() {
        return Err(vm.type_error("pow() 3rd argument not allowed unless all arguments are integers"));
    }
    apply(vm, BinaryOp::Pow, base, exponent)
}

pub(super) fn compare_with(op: CompareOp, left: f64, right: &Value) -> Option<bool> {
    Some(match right.as_int() {
        Some(IntRef::Small(right)) => op.swapped().holds(int::compare_i64_f64(right, left)),
        Some(IntRef::Big(right)) => op.swapped().holds(int::compare_f64(&right, left)),
        None => op.holds(left.partial_cmp(&right.as_float()?)),
    })
}

fn compare(_: &Vm, op: CompareOp, left: &Value, right: &Value) -> Result<Option<bool>> {
    Ok(compare_with(op, number(left), right))
}

fn construct(vm: &Vm, class: &Type, number: f64) -> Result<Value> {
    if class.is(Float::declared_type()) { Ok(number.into()) } else { vm.call(&class.to_value(), &[number.into()]) }
}

comparisons!(COMPARISONS, Float, compare);
operators!(
    OPERATORS, Float, apply,
    Add __add__ __radd__ Sub __sub__ __rsub__ Mul __mul__ __rmul__ TrueDiv __truediv__ __rtruediv__
    FloorDiv __floordiv__ __rfloordiv__ Mod __mod__ __rmod__ DivMod __divmod__ __rdivmod__
);

#[methods(METHODS)]
impl Float {
    #[method(signature = "(x=0, /, **kwargs)")]
    fn __new__(class: &Type, vm: &Vm, x: &Value, keywords: Keywords<'_>) -> Result<Value> {
        // Keywords are left for a subclass's `__init__`.
        if !keywords.is_empty() && class.slot(Special::Init) == Float::declared_type().slot(Special::Init) {
            return Err(vm.type_error("float() takes no keyword arguments"));
        }

        if !class.is(Float::declared_type()) {
            return Ok(vm.alloc_as(class, Float { head: Header::new(), value: to_float(vm, x)? })?.into());
        }
        Ok(if x.is_exactly::<Float>() { x.clone() } else { to_float(vm, x)?.into() })
    }

    /// Converts a real number, but not a string.
    #[class_method]
    fn from_number(class: &Type, vm: &Vm, number: &Value) -> Result<Value> {
        if class.is(Float::declared_type()) && number.is_exactly::<Float>() {
            return Ok(number.clone());
        }
        construct(vm, class, vm.to_float(number)?)
    }

    /// Reads a float in hexadecimal notation.
    ///
    /// >>> float.fromhex('0x1.8p1')
    /// 3.0
    /// >>> float.fromhex('-0x.4')
    /// -0.25
    #[class_method]
    fn fromhex(class: &Type, vm: &Vm, string: &Str) -> Result<Value> {
        construct(vm, class, float::from_hex(string.text()).map_err(|error| vm.numeric_error(error))?)
    }

    #[class_method]
    fn __getformat__(_class: &Type, vm: &Vm, typestr: &str) -> Result<&'static str> {
        match typestr {
            "double" | "float" => Ok("IEEE, little-endian"),
            _ => Err(vm.value_error("__getformat__() argument 1 must be 'double' or 'float'")),
        }
    }

    /// The number in hexadecimal notation.
    ///
    /// >>> (3.0).hex()
    /// '0x1.8000000000000p+1'
    /// >>> (-0.25).hex()
    /// '-0x1.0000000000000p-2'
    #[method]
    fn hex(this: &Value) -> String {
        float::to_hex(number(this))
    }

    #[method]
    fn __repr__(this: &Value) -> TextBuilder {
        let mut out = TextBuilder::with_capacity(32);
        float::push_repr(&mut out, number(this));
        out
    }

    #[method]
    fn __format__(this: &Value, vm: &Vm, format_spec: &Str) -> Result<Obj<Str>> {
        format_number(vm, this, format_spec, |out, spec, context| format::format_f64(out, number(this), spec, context))
    }

    #[method]
    fn __hash__(this: &Value) -> i64 {
        hash::hash_f64(number(this), this.word() as usize)
    }

    #[method]
    fn __bool__(this: &Value) -> bool {
        number(this) != 0.0
    }

    #[method(signature = "(value, mod=None, /)")]
    fn __pow__(this: &Value, vm: &Vm, value: &Value, modulus: &Value) -> Result<Value> {
        power(vm, this, value, modulus)
    }

    #[method(signature = "(value, mod=None, /)")]
    fn __rpow__(this: &Value, vm: &Vm, value: &Value, modulus: &Value) -> Result<Value> {
        power(vm, value, this, modulus)
    }

    #[method]
    fn __neg__(this: &Value) -> f64 {
        -number(this)
    }

    #[method]
    fn __abs__(this: &Value) -> f64 {
        number(this).abs()
    }

    #[method]
    #[method(name = "__pos__")]
    #[method(name = "conjugate")]
    #[getter(name = "real")]
    fn __float__(this: &Value) -> Value {
        if this.is_exactly::<Float>() { this.clone() } else { number(this).into() }
    }

    #[getter]
    fn imag(_this: &Value) -> f64 {
        0.0
    }

    #[method]
    #[method(name = "__trunc__")]
    fn __int__(this: &Value, vm: &Vm) -> Result<Value> {
        truncate(vm, number(this))
    }

    #[method]
    fn __floor__(this: &Value, vm: &Vm) -> Result<Value> {
        truncate(vm, number(this).floor())
    }

    #[method]
    fn __ceil__(this: &Value, vm: &Vm) -> Result<Value> {
        truncate(vm, number(this).ceil())
    }

    #[method(signature = "(ndigits=None, /)")]
    fn __round__(this: &Value, vm: &Vm, ndigits: Option<&Value>) -> Result<Value> {
        match ndigits {
            Some(digits) => float::round(number(this), vm.to_clamped_index(digits)? as i64).into_result(vm),
            None => truncate(vm, number(this).round_ties_even()),
        }
    }

    #[method]
    fn __getnewargs__(this: &Value) -> (f64,) {
        (number(this),)
    }

    /// Whether the number is finite and has no fractional part.
    #[method]
    fn is_integer(this: &Value) -> bool {
        number(this).fract() == 0.0
    }

    /// The numerator and the positive denominator, in lowest terms.
    ///
    /// >>> (1.5).as_integer_ratio()
    /// (3, 2)
    /// >>> (-0.125).as_integer_ratio()
    /// (-1, 8)
    /// >>> (4.0).as_integer_ratio()
    /// (4, 1)
    #[method]
    fn as_integer_ratio(this: &Value) -> imugi_numeric::Result<(IBig, IBig)> {
        float::as_integer_ratio(number(this))
    }
}
