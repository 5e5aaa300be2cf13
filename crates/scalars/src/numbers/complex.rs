//! The methods of `complex`.

use imugi_core::{
    Args, BinaryOp, CompareOp, Complex, Header, Obj, Object, Result, Special, Str, Type, Value, Vm, exc, methods, name,
};
use imugi_numeric::{Complex as Number, format, hash};

use super::{float, format_number};

/// What `__complex__` gives, if there is one.
fn ask_complex(vm: &Vm, value: &Value) -> Result<Option<Number>> {
    if let Some(number) = value.exact::<Complex>() {
        return Ok(Some(number.value()));
    }
    let Some(result) = vm.try_type_method(value, name!("__complex__"), &[]).transpose()? else { return Ok(None) };
    let Some(number) = result.downcast::<Complex>() else {
        return Err(vm.type_error(format!("__complex__ returned non-complex (type {})", result.type_name())));
    };
    if !result.is_exactly::<Complex>() {
        vm.warn_of_subclass("__complex__", "complex", &result)?;
    }
    Ok(Some(number.value()))
}

/// Any number as a complex one.
pub fn to_complex(vm: &Vm, value: &Value) -> Result<Number> {
    if let Some(number) = value.downcast::<Complex>() {
        return Ok(number.value());
    }
    ask_complex(vm, value)?.map_or_else(|| vm.to_float(value).map(Number::from), Ok)
}

fn is_real(value: &Value) -> bool {
    value.class().has(Special::Float) || value.class().has(Special::Index)
}

/// Real operands stay real, which keeps the signs of zeros and avoids needless NaNs.
#[derive(Clone, Copy)]
enum Operand {
    Real(f64),
    Complex(Number),
}

impl Operand {
    #[inline]
    fn of(vm: &Vm, value: &Value) -> Result<Option<Operand>> {
        match value.downcast::<Complex>() {
            Some(number) => Ok(Some(Operand::Complex(number.value()))),
            None => Ok(float::operand(vm, value)?.map(Operand::Real)),
        }
    }

    fn widen(self) -> Number {
        match self {
            Operand::Real(number) => number.into(),
            Operand::Complex(number) => number,
        }
    }
}

#[inline]
fn apply(vm: &Vm, op: BinaryOp, left: &Value, right: &Value) -> Result<Value> {
    let (Some(left), Some(right)) = (Operand::of(vm, left)?, Operand::of(vm, right)?) else {
        return Ok(Value::not_implemented());
    };
    macro_rules! mixed {
        ($operator:tt) => {
            Ok(match (left, right) {
                (Operand::Real(left), right) => left $operator right.widen(),
                (left, Operand::Real(right)) => left.widen() $operator right,
                (left, right) => left.widen() $operator right.widen(),
            })
        };
    }
    let result = match (op, left, right) {
        (BinaryOp::Add, ..) => mixed!(+),
        (BinaryOp::Sub, ..) => mixed!(-),
        (BinaryOp::Mul, ..) => mixed!(*),
        (BinaryOp::Pow, ..) => left.widen().pow(right.widen()),
        (_, Operand::Real(left), right) => Number::real_div(left, right.widen()),
        (_, left, Operand::Real(right)) => left.widen().div_by_real(right),
        (_, left, right) => left.widen().true_div(right.widen()),
    };
    Ok(Complex::new(vm, result.map_err(|error| vm.numeric_error(error))?).into())
}

fn power(vm: &Vm, base: &Value, exponent: &Value, modulus: &Value) -> Result<Value> {
    if modulus.is_none() { apply(vm, BinaryOp::Pow, base, exponent) } else { Err(vm.value_error("complex modulo")) }
}

fn compare(_: &Vm, op: CompareOp, left: &Value, right: &Value) -> Result<Option<bool>> {
    let equal = left.downcast::<Complex>().and_then(|left| match right.downcast::<Complex>() {
        Some(right) => Some(left.real == right.real && left.imag == right.imag),
        None => Some(float::compare_with(CompareOp::Eq, left.real, right)? && left.imag == 0.0),
    });
    Ok(equal.filter(|_| matches!(op, CompareOp::Eq | CompareOp::Ne)).map(|equal| equal == (op == CompareOp::Eq)))
}

fn convert(vm: &Vm, value: &Value) -> Result<Number> {
    if let Some(text) = value.downcast::<Str>() {
        return Number::parse(text.text()).map_err(|error| vm.numeric_error(error));
    }
    match ask_complex(vm, value)? {
        Some(number) => Ok(number),
        None if is_real(value) => Ok(vm.to_float(value)?.into()),
        None => {
            Err(vm.type_error(format!("complex() argument must be a string or a number, not {}", value.type_name())))
        }
    }
}

/// The argument called `name`, which may still be complex although that is deprecated.
fn part(vm: &Vm, name: &str, value: &Value) -> Result<Operand> {
    if let Some(number) = value.as_small_float().or_else(|| value.as_small_int().map(|number| number as f64)) {
        return Ok(Operand::Real(number));
    }
    let complaint = || format!("complex() argument '{name}' must be a real number, not {}", value.type_name());
    let complex = if name == "real" { ask_complex(vm, value)? } else { value.downcast().map(Complex::value) };
    match complex {
        Some(number) => {
            if name == "imag" || !is_real(value) {
                vm.warn(&exc::DeprecationWarning, &complaint(), 1)?;
            }
            Ok(Operand::Complex(number))
        }
        None if is_real(value) => Ok(Operand::Real(float::to_float(vm, value)?)),
        None => Err(vm.type_error(complaint())),
    }
}

/// Binds the arguments of `complex(real, imag)`.
#[imugi_core::function(name = "complex", signature = "(real=0, imag=<unrepresentable>)")]
fn from_parts(vm: &Vm, real: &Value, imag: Option<&Value>) -> Result<Obj<Complex>> {
    let (real, imag) = (part(vm, "real", real)?, imag.map(|imag| part(vm, "imag", imag)).transpose()?);
    let mut number = real.widen();
    if let Some(imag) = imag {
        number.im = if let Operand::Complex(real) = real { imag.widen().re + real.im } else { imag.widen().re };
        if let Operand::Complex(imag) = imag {
            number.re -= imag.im;
        }
    }
    Ok(Complex::new(vm, number))
}

comparisons!(COMPARISONS, Complex, compare);
operators!(
    OPERATORS, Complex, apply,
    Add __add__ __radd__ Sub __sub__ __rsub__ Mul __mul__ __rmul__ TrueDiv __truediv__ __rtruediv__
);

#[methods(METHODS)]
impl Complex {
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Value> {
        let number: Value = match (args.positional(), args.names()) {
            ([value], None) if value.is_exactly::<Complex>() => value.clone(),
            ([value], None) => Complex::new(vm, convert(vm, value)?).into(),
            ([real, imag], None) => from_parts(vm, real, Some(imag))?.into(),
            _ => vm.call_args(imugi_core::BuiltinFunction::unbound(vm, from_parts::NATIVE).as_value(), args)?,
        };
        if class.is(Complex::declared_type()) {
            return Ok(number);
        }
        let Number { re: real, im: imag } = to_complex(vm, &number)?;
        Ok(vm.alloc_as(class, Complex { head: Header::new(), real, imag })?.into())
    }

    /// Converts a number, but not a string.
    #[class_method]
    fn from_number(class: &Type, vm: &Vm, number: &Value) -> Result<Value> {
        let is_exact = number.is_exactly::<Complex>();
        let number = if is_exact { number.clone() } else { Complex::new(vm, to_complex(vm, number)?).into() };
        if class.is(Complex::declared_type()) { Ok(number) } else { vm.call(&class.to_value(), &[number]) }
    }

    #[getter]
    fn real(&self) -> f64 {
        self.real
    }

    #[getter]
    fn imag(&self) -> f64 {
        self.imag
    }

    /// The number with its imaginary part negated.
    #[method]
    fn conjugate(&self, vm: &Vm) -> Obj<Complex> {
        Complex::new(vm, self.value().conjugate())
    }

    #[method]
    fn __repr__(&self) -> String {
        self.value().repr()
    }

    #[method]
    fn __format__(&self, vm: &Vm, format_spec: &Str) -> Result<Obj<Str>> {
        format_number(vm, &self.into(), format_spec, |out, spec, context| {
            format::format_complex(out, self.value(), spec, context)
        })
    }

    #[method]
    fn __hash__(&self) -> i64 {
        hash::hash_complex(self.value(), self.address())
    }

    #[method]
    fn __bool__(&self) -> bool {
        self.real != 0.0 || self.imag != 0.0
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
    fn __neg__(&self, vm: &Vm) -> Obj<Complex> {
        Complex::new(vm, -self.value())
    }

    #[method]
    fn __abs__(&self) -> imugi_numeric::Result<f64> {
        self.value().abs()
    }

    #[method]
    #[method(name = "__pos__")]
    fn __complex__(&self, vm: &Vm) -> Obj<Complex> {
        if self.class().is(Complex::declared_type()) { self.to_obj() } else { Complex::new(vm, self.value()) }
    }

    #[method]
    fn __getnewargs__(&self) -> (f64, f64) {
        (self.real, self.imag)
    }
}
