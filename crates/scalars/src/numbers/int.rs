//! The methods of `int` and `bool`.

use imugi_core::ops::{arithmetic, long_ints};
use imugi_core::{
    BinaryOp, Bool, Bytes, CompareOp, Int, IntRef, IntoValue, Obj, Object, Result, Special, Str, Type, Value, Vm,
    methods,
};
use imugi_numeric::int::ByteOrder;
use imugi_numeric::{Source, float, format, hash, int};

use super::{DigitLimit, format_number};
use crate::{Buffer, ByteArray};

#[inline]
fn number(receiver: &Value) -> IntRef<'_> {
    receiver.as_int().unwrap_or(IntRef::Small(0))
}

#[inline]
fn exact(receiver: &Value) -> Value {
    if receiver.is_exactly::<Int>() { receiver.clone() } else { number(receiver).to_value() }
}

fn parse(vm: &Vm, source: Source<'_>, length: usize, base: i64) -> Result<Value> {
    // No limit can be set below 640 digits.
    let limit = if length < 640 { 0 } else { vm.state::<DigitLimit>().get() };
    int::parse(source, base, limit).into_result(vm)
}

pub(super) fn truncate(vm: &Vm, number: f64) -> Result<Value> {
    float::to_i64(number).map_or_else(|| float::to_int(number).into_result(vm), |whole| Ok(whole.into()))
}

/// `int(value)`.
pub fn to_int(vm: &Vm, value: &Value) -> Result<Value> {
    if value.is_exactly::<Int>() {
        return Ok(value.clone());
    } else if let Some(number) = value.as_small_float() {
        return truncate(vm, number);
    } else if let Some(text) = value.exact::<Str>() {
        let short = text.as_ascii().and_then(|ascii| int::short_decimal(ascii.as_bytes()));
        return short.map_or_else(|| parse(vm, text.text().into(), text.len(), 10), |number| Ok(number.into()));
    } else if let Some(result) = vm.try_special(value, Special::Int, &[]).transpose()? {
        if !result.is_int() {
            return Err(vm.type_error(format!("__int__ returned non-int (type {})", result.type_name())));
        } else if !result.is_exactly::<Int>() {
            vm.warn_of_subclass("__int__", "int", &result)?;
        }
        return Ok(exact(&result));
    }
    if value.class().has(Special::Index) {
        vm.index(value)
    } else if let Some(text) = value.downcast::<Str>() {
        parse(vm, text.text().into(), text.len(), 10)
    } else if Buffer::is_supported(value) {
        Buffer::get(vm, value)?.with(|bytes| parse(vm, bytes.into(), bytes.len(), 10))
    } else {
        let expected = "a string, a bytes-like object or a real number";
        Err(vm.type_error(format!("int() argument must be {expected}, not '{}'", value.type_name())))
    }
}

#[inline(never)]
fn apply(vm: &Vm, op: BinaryOp, left: &Value, right: &Value) -> Result<Value> {
    if let Some(result) = arithmetic::wide_ints(vm, op, left, right) {
        return Ok(result);
    }
    match (left.as_int(), right.as_int()) {
        (Some(left), Some(right)) => arithmetic::ints(vm, op, &left, &right),
        _ => Ok(Value::not_implemented()),
    }
}

fn power(vm: &Vm, base: &Value, exponent: &Value, modulus: &Value) -> Result<Value> {
    match [base, exponent, modulus].map(Value::as_int) {
        [Some(base), Some(exponent), Some(modulus)] => {
            int::pow_mod(&base.as_big(), &exponent.as_big(), &modulus.as_big()).into_result(vm)
        }
        _ if modulus.is_none() => apply(vm, BinaryOp::Pow, base, exponent),
        _ => Ok(Value::not_implemented()),
    }
}

fn compare(_: &Vm, op: CompareOp, left: &Value, right: &Value) -> Result<Option<bool>> {
    if let Some(ordering) = long_ints::compare(left, right) {
        return Ok(Some(op.holds(Some(ordering))));
    }
    Ok(right.as_int().map(|right| match (number(left), right) {
        (IntRef::Small(left), IntRef::Small(right)) => op.holds(Some(left.cmp(&right))),
        (left, right) => op.holds(Some(left.as_big().cmp(&right.as_big()))),
    }))
}

fn byte_order(vm: &Vm, name: &Str) -> Result<ByteOrder> {
    match name.as_ascii() {
        Some("big") => Ok(ByteOrder::Big),
        Some("little") => Ok(ByteOrder::Little),
        _ => Err(vm.value_error("byteorder must be either 'little' or 'big'")),
    }
}

comparisons!(COMPARISONS, Int, compare);
operators!(
    OPERATORS, Int, apply,
    Add __add__ __radd__ Sub __sub__ __rsub__ Mul __mul__ __rmul__ TrueDiv __truediv__ __rtruediv__
    FloorDiv __floordiv__ __rfloordiv__ Mod __mod__ __rmod__ DivMod __divmod__ __rdivmod__
    LShift __lshift__ __rlshift__ RShift __rshift__ __rrshift__ And __and__ __rand__ Or __or__ __ror__
    Xor __xor__ __rxor__
);

#[methods(METHODS)]
impl Int {
    #[method(signature = "(x=<unrepresentable>, /, base=<unrepresentable>)")]
    fn __new__(class: &Type, vm: &Vm, x: Option<&Value>, base: Option<&Value>) -> Result<Value> {
        let result = match (x, base) {
            (None, None) => 0.into(),
            (None, Some(_)) => return Err(vm.type_error("int() missing string argument")),
            (Some(x), None) => to_int(vm, x)?,
            (Some(x), Some(base)) => {
                let base = vm.to_clamped_index(base)? as i64;
                let from_bytes = |bytes: &[u8]| parse(vm, bytes.into(), bytes.len(), base);
                if let Some(text) = x.downcast::<Str>() {
                    parse(vm, text.text().into(), text.len(), base)?
                } else if x.downcast::<Bytes>().is_some() || x.downcast::<ByteArray>().is_some() {
                    Buffer::get(vm, x)?.with(from_bytes)?
                } else if matches!(base, 0 | 2..=36) {
                    return Err(vm.type_error("int() can't convert non-string with explicit base"));
                } else {
                    return Err(vm.value_error("int() base must be >= 2 and <= 36, or 0"));
                }
            }
        };
        if class.is(Int::declared_type()) { Ok(result) } else { Int::new_as(vm, class, number(&result)) }
    }

    #[method]
    fn __repr__(this: &Value, vm: &Vm) -> Result<Value> {
        match number(this) {
            IntRef::Small(number) => Ok(Str::from_int(vm, number).into()),
            IntRef::Big(number) => int::to_decimal(&number, vm.state::<DigitLimit>().get()).into_result(vm),
        }
    }

    #[method]
    fn __format__(this: &Value, vm: &Vm, format_spec: &Str) -> Result<Obj<Str>> {
        vm.check_memory(number(this).size(), 3 * 8)?;
        format_number(vm, this, format_spec, |out, spec, context| match number(this) {
            IntRef::Small(number) => format::format_i64(out, number, spec, context),
            IntRef::Big(number) => format::format_int(out, &number, spec, context),
        })
    }

    #[method]
    fn __hash__(this: &Value) -> i64 {
        match number(this) {
            IntRef::Small(number) => hash::hash_i64(number),
            IntRef::Big(number) => hash::hash_big(&number),
        }
    }

    #[method]
    fn __bool__(this: &Value) -> bool {
        number(this).to_i64() != Some(0)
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
    fn __neg__(this: &Value, vm: &Vm) -> Result<Value> {
        apply(vm, BinaryOp::Sub, &0.into(), this)
    }

    #[method]
    fn __invert__(this: &Value, vm: &Vm) -> Result<Value> {
        apply(vm, BinaryOp::Sub, &(-1).into(), this)
    }

    #[method]
    fn __abs__(this: &Value, vm: &Vm) -> Result<Value> {
        if number(this).is_negative() { apply(vm, BinaryOp::Sub, &0.into(), this) } else { Ok(exact(this)) }
    }

    #[method]
    #[method(name = "__index__")]
    #[method(name = "__pos__")]
    #[method(name = "__trunc__")]
    #[method(name = "__floor__")]
    #[method(name = "__ceil__")]
    #[method(name = "conjugate")]
    #[getter(name = "real")]
    #[getter(name = "numerator")]
    fn __int__(this: &Value) -> Value {
        exact(this)
    }

    #[getter]
    fn imag(_this: &Value) -> i64 {
        0
    }

    #[getter]
    fn denominator(_this: &Value) -> i64 {
        1
    }

    #[method]
    fn __float__(this: &Value, vm: &Vm) -> Result<f64> {
        arithmetic::int_to_float(vm, &number(this))
    }

    #[method(signature = "(ndigits=None, /)")]
    fn __round__(this: &Value, vm: &Vm, ndigits: Option<&Value>) -> Result<Value> {
        match ndigits.map(|digits| vm.to_clamped_index(digits)).transpose()? {
            Some(digits @ ..0) => int::round(&number(this).as_big(), digits as i64).into_result(vm),
            _ => Ok(exact(this)),
        }
    }

    #[method]
    fn __getnewargs__(this: &Value) -> (Value,) {
        (exact(this),)
    }

    #[method]
    fn __sizeof__(this: &Value) -> usize {
        this.class().basic_size() + int::bit_length(&number(this).as_big()).div_ceil(30).max(1) * 4
    }

    /// The number of binary digits in the absolute value.
    ///
    /// >>> (255).bit_length()
    /// 8
    /// >>> (-256).bit_length()
    /// 9
    #[method]
    fn bit_length(this: &Value) -> usize {
        match number(this) {
            IntRef::Small(number) => 64 - number.unsigned_abs().leading_zeros() as usize,
            IntRef::Big(number) => int::bit_length(&number),
        }
    }

    /// The number of ones in the absolute value.
    ///
    /// >>> (255).bit_count()
    /// 8
    /// >>> (-256).bit_count()
    /// 1
    #[method]
    fn bit_count(this: &Value) -> usize {
        match number(this) {
            IntRef::Small(number) => number.unsigned_abs().count_ones() as usize,
            IntRef::Big(number) => int::bit_count(&number),
        }
    }

    /// The number itself, over a denominator of 1.
    ///
    /// >>> (7).as_integer_ratio()
    /// (7, 1)
    /// >>> (-7).as_integer_ratio()
    /// (-7, 1)
    /// >>> True.as_integer_ratio()
    /// (1, 1)
    #[method]
    fn as_integer_ratio(this: &Value) -> (Value, i64) {
        (exact(this), 1)
    }

    /// Always true.
    #[method]
    fn is_integer(_this: &Value) -> bool {
        true
    }

    /// The number as `length` bytes, in two's complement if it is signed.
    #[method(signature = "(length=1, byteorder='big', *, signed=False)")]
    fn to_bytes(this: &Value, vm: &Vm, length: isize, byteorder: &Str, signed: bool) -> Result<Obj<Bytes>> {
        let order = byte_order(vm, byteorder)?;
        let length = usize::try_from(length).map_err(|_| vm.value_error("length argument must be non-negative"))?;
        vm.check_memory(length, 2)?;
        let mut bytes = smallvec::SmallVec::<[u8; 32]>::from_elem(0, length);
        int::to_bytes(&number(this).as_big(), &mut bytes, order, signed).map_err(|error| vm.numeric_error(error))?;
        Ok(Bytes::new(vm, &bytes))
    }

    /// The number that the bytes stand for, in two's complement if it is signed.
    #[class_method(signature = "(bytes, byteorder='big', *, signed=False)")]
    fn from_bytes(class: &Type, vm: &Vm, bytes: &Value, byteorder: &Str, signed: bool) -> Result<Value> {
        let order = byte_order(vm, byteorder)?;
        let bytes = crate::binary::to_bytes(vm, bytes)?;
        vm.check_memory(bytes.as_slice().len(), 2)?;
        let result = int::from_bytes(bytes.as_slice(), order, signed).into();
        if class.is(Int::declared_type()) { Ok(result) } else { vm.call(&class.to_value(), &[result]) }
    }
}

fn apply_to_bools(vm: &Vm, op: BinaryOp, left: &Value, right: &Value) -> Result<Value> {
    let result = apply(vm, op, left, right)?;
    Ok(if left.as_bool().and(right.as_bool()).is_some() { (result.as_small_int() == Some(1)).into() } else { result })
}

operators!(BOOL_OPERATORS, Bool, apply_to_bools, And __and__ __rand__ Or __or__ __ror__ Xor __xor__ __rxor__);

#[methods(BOOL_METHODS)]
impl Bool {
    #[method(signature = "(object=False, /)")]
    fn __new__(_class: &Type, object: bool) -> bool {
        object
    }

    #[method]
    fn __repr__(this: &Value) -> &'static Str {
        if this.as_bool() == Some(true) { imugi_core::name!("True") } else { imugi_core::name!("False") }
    }

    #[method]
    fn __invert__(this: &Value, vm: &Vm) -> Result<Value> {
        let message = "Bitwise inversion '~' on bool is deprecated and will be removed in Python 3.16. This returns \
            the bitwise inversion of the underlying int object and is usually not what you expect from negating a \
            bool. Use the 'not' operator for boolean negation or ~int(x) if you really want the bitwise inversion of \
            the underlying int.";
        vm.warn(&imugi_core::exc::DeprecationWarning, message, 1)?;
        apply(vm, BinaryOp::Sub, &(-1).into(), this)
    }
}
