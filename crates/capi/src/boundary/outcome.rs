//! Results, as C gives and expects them.

use std::ptr::{null, null_mut};

use crate::prelude::*;

/// What an API function may return.
pub trait Outcome {
    type C;
    fn into_c(self) -> Self::C;
}

/// The success of a function that can fail.
pub trait Success {
    type C;
    const FAILURE: Self::C;
    fn convert(self) -> Self::C;
}

impl<T: Success> Outcome for Result<T> {
    type C = T::C;

    #[inline(always)]
    fn into_c(self) -> T::C {
        self.map_or_else(
            |Raised| {
                expose_raised();
                T::FAILURE
            },
            T::convert,
        )
    }
}

/// C reads the raised exception from the thread state.
#[cold]
fn expose_raised() {
    Vm::current().exception.get().map(|raised| expose(raised.into()));
}

macro_rules! results {
    ($([$($generics:tt)*] $ty:ty => $c:ty, $failure:expr, |$value:ident| $convert:expr;)*) => {$(
        impl<$($generics)*> Success for $ty {
            type C = $c;
            const FAILURE: $c = $failure;

            #[inline(always)]
            fn convert(self) -> $c {
                let $value = self;
                $convert
            }
        }

        impl<$($generics)*> Outcome for $ty {
            type C = $c;

            #[inline(always)]
            fn into_c(self) -> $c {
                Success::convert(self)
            }
        }
    )*};
}

results! {
    [] Value => *mut Header, null_mut(), |value| expose(value).into_word() as *mut Header;
    [T] Obj<T> => *mut Header, null_mut(), |object| Value::from(object).convert();
    [] Option<Value> => *mut Header, null_mut(), |value| value.map_or(null_mut(), Value::convert);
    [] Returned => *mut Header, null_mut(), |returned| returned.0;
    [] Ref => *mut Header, null_mut(), |borrowed| borrowed.pointer();
    [] Option<Ref> => *mut Header, null_mut(), |borrowed| borrowed.map_or(null_mut(), Ref::pointer);
    [] bool => c_int, -1, |truth| truth.into();
    [] i32 => i32, -1, |number| number;
    [] u32 => u32, u32::MAX, |number| number;
    [] i64 => i64, -1, |number| number;
    [] u64 => u64, u64::MAX, |number| number;
    [] isize => isize, -1, |number| number;
    [] usize => usize, usize::MAX, |number| number;
    [] f64 => f64, -1.0, |number| number;
    [] crate::api::floats::CComplex => Self, Self { real: -1.0, imag: 0.0 }, |number| number;
    [T] *const T => *const T, null(), |pointer| pointer;
    [T] *mut T => *mut T, null_mut(), |pointer| pointer;
}

impl Success for () {
    type C = c_int;
    const FAILURE: c_int = -1;

    #[inline(always)]
    fn convert(self) -> c_int {
        0
    }
}

impl Outcome for () {
    type C = ();

    fn into_c(self) {}
}

/// What a C function returned: a reference, or null.
#[must_use]
#[repr(transparent)]
pub struct Returned(*mut Header);

impl Returned {
    #[inline(always)]
    pub fn of(result: Result<Value>) -> Returned {
        Returned(result.into_c())
    }

    /// The very object, or `None` for null.
    #[inline(always)]
    pub fn object(self) -> Option<Value> {
        // SAFETY: C has given up a reference.
        (!self.0.is_null()).then(|| unsafe { Value::from_word(self.0 as u64) })
    }

    /// For `tp_iternext`, which may fail without an exception.
    #[inline(always)]
    pub fn item(self) -> Result<Value> {
        let object = self.object().ok_or(Raised)?;
        Ok(object.header().and_then(super::unboxed).unwrap_or(object))
    }

    #[inline(always)]
    pub fn check(self, vm: &Vm) -> Result<Value> {
        match self.item() {
            Ok(result) if !vm.exception.is_set() => Ok(result),
            result => Err(inconsistent(vm, result.is_ok())),
        }
    }
}

#[cold]
fn inconsistent(vm: &Vm, has_succeeded: bool) -> Raised {
    if has_succeeded {
        vm.raise_from_current(|| vm.system_error("a C function returned a result with an exception set"))
    } else if vm.exception.is_set() {
        Raised
    } else {
        vm.system_error("a C function returned an error without setting an exception")
    }
}

/// A number from C, which is negative if it failed.
#[inline(always)]
pub fn check_status(vm: &Vm, status: isize) -> Result<usize> {
    usize::try_from(status).map_err(|_| inconsistent(vm, false))
}
