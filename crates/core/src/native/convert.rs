//! Conversions of builtins' arguments and results.

use dashu_int::IBig;
use imugi_text::TextBuilder;

use super::Parameter;
use crate::{Bytes, List, Obj, Object, Result, Str, Tuple, Value, Vm};

/// A type that a builtin's parameter may have.
pub trait FromArgument<'a>: Sized {
    fn from_argument(vm: &Vm, value: &'a Value, parameter: Parameter) -> Result<Self>;
}

impl<'a> FromArgument<'a> for &'a Value {
    #[inline(always)]
    fn from_argument(_: &Vm, value: &'a Value, _: Parameter) -> Result<Self> {
        Ok(value)
    }
}

impl FromArgument<'_> for Value {
    #[inline(always)]
    fn from_argument(_: &Vm, value: &Value, _: Parameter) -> Result<Self> {
        Ok(value.clone())
    }
}

impl<'a, T: Object> FromArgument<'a> for &'a T {
    #[inline]
    fn from_argument(vm: &Vm, value: &'a Value, parameter: Parameter) -> Result<Self> {
        value.downcast().ok_or_else(|| parameter.mismatch(vm, T::declared_type().spec().name, value))
    }
}

impl<'a> FromArgument<'a> for &'a str {
    fn from_argument(vm: &Vm, value: &'a Value, parameter: Parameter) -> Result<Self> {
        <&Str>::from_argument(vm, value, parameter)?.utf8(vm)
    }
}

/// Any object, by its truth.
impl FromArgument<'_> for bool {
    #[inline]
    fn from_argument(vm: &Vm, value: &Value, _: Parameter) -> Result<Self> {
        vm.is_true(value)
    }
}

impl FromArgument<'_> for f64 {
    #[inline]
    fn from_argument(vm: &Vm, value: &Value, _: Parameter) -> Result<Self> {
        vm.to_float(value)
    }
}

macro_rules! integers {
    ($($ty:ty: $name:literal),*) => {$(
        impl FromArgument<'_> for $ty {
            #[inline]
            fn from_argument(vm: &Vm, value: &Value, _: Parameter) -> Result<Self> {
                match value.as_small_int().map(<$ty>::try_from) {
                    Some(Ok(number)) => Ok(number),
                    _ => Ok(vm.to_bounded(value, <$ty>::MIN as i128, <$ty>::MAX as i128, $name)? as $ty),
                }
            }
        }
    )*};
}
integers!(i32: "int", i64: "long", isize: "ssize_t", u32: "unsigned int", u64: "unsigned long", usize: "size_t");

/// A type that a builtin may return.
pub trait IntoValue {
    fn into_result(self, vm: &Vm) -> Result<Value>;
}

macro_rules! results {
    ($($({$($generics:tt)*})? $ty:ty => |$value:pat_param, $vm:pat_param| $convert:expr,)*) => {$(
        impl<$($($generics)*)?> IntoValue for $ty {
            #[inline(always)]
            fn into_result(self, $vm: &Vm) -> Result<Value> {
                let $value = self;
                Ok($convert.into())
            }
        }
    )*};
}

results! {
    () => |(), _| Value::none(),
    &Value => |value, _| value.clone(),
    &str => |text, vm| Str::new(vm, text),
    String => |text, vm| Str::new(vm, &text),
    TextBuilder => |text, vm| Str::try_from_text(vm, text.as_text())?,
    Vec<u8> => |bytes, vm| Bytes::try_new(vm, &bytes)?,
    Vec<Value> => |items, vm| List::new(vm, items),
    {T} Obj<T> => |object, _| object,
    {T: Object} &T => |object, _| object,
    {T: IntoValue} Result<T> => |result, vm| result?.into_result(vm)?,
    {T: IntoValue} imugi_numeric::Result<T> => |result, vm| result.map_err(|error| vm.numeric_error(error))?.into_result(vm)?,
    {T: IntoValue} Option<T> => |option, vm| option.map_or(Ok(Value::none()), |value| value.into_result(vm))?,
    {A: IntoValue} (A,) => |(a,), vm| Tuple::new(vm, [a.into_result(vm)?]),
    {A: IntoValue, B: IntoValue} (A, B) => |(a, b), vm| Tuple::new(vm, [a.into_result(vm)?, b.into_result(vm)?]),
    {A: IntoValue, B: IntoValue, C: IntoValue} (A, B, C) =>
        |(a, b, c), vm| Tuple::new(vm, [a.into_result(vm)?, b.into_result(vm)?, c.into_result(vm)?]),
}

macro_rules! plain_results {
    ($($ty:ty),*) => { results!($($ty => |value, _| value,)*); };
}
plain_results!(Value, bool, u8, i32, u32, i64, u64, isize, usize, f64, IBig);
