//! The methods of numbers, strings and bytes, the buffer protocol, and codecs.

/// Declares the six comparisons, given `fn(&Vm, CompareOp, &Value, &Value) -> Result<Option<bool>>`.
macro_rules! comparisons {
    ($table:ident, $owner:ident, $compare:ident) => {
        comparisons!($table, $owner, $compare, __lt__ Lt __le__ Le __eq__ Eq __ne__ Ne __gt__ Gt __ge__ Ge);
    };
    ($table:ident, $owner:ident, $compare:ident, $($name:ident $op:ident)*) => {
        #[imugi_core::methods($table)]
        impl $owner {$(
            #[method]
            fn $name(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
                let outcome = $compare(vm, imugi_core::CompareOp::$op, this, value)?;
                Ok(outcome.map_or_else(Value::not_implemented, Value::from))
            }
        )*}
    };
}

/// Declares binary operators and their reflections, given `fn(&Vm, BinaryOp, &Value, &Value) -> Result<Value>`.
macro_rules! operators {
    ($table:ident, $owner:ident, $apply:ident, $($op:ident $forward:ident $reflected:ident)*) => {
        #[imugi_core::methods($table)]
        impl $owner {$(
            #[method]
            fn $forward(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
                $apply(vm, BinaryOp::$op, this, value)
            }

            #[method]
            fn $reflected(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
                $apply(vm, BinaryOp::$op, value, this)
            }
        )*}
    };
}

mod binary;
mod checks;
pub mod codecs;
mod iterators;
mod numbers;
mod text;

pub use binary::{Buffer, ByteArray, MemoryView, ViewedMemory, is_packed};
pub use checks::enable_checks;
pub use codecs::{fs_decode, fs_encode};
use imugi_core::{Bool, Bytes, Complex, Float, Int, Module, Object, Result, Str, Vm};
pub use iterators::{AsciiIterator, BytesIterator};
pub use numbers::{DigitLimit, to_complex, to_float, to_int};
pub use text::{KeyTrail, Keys};

pub type ModuleInitializer = fn(&Vm, &Module) -> Result<()>;

pub static MODULES: &[(&str, ModuleInitializer)] =
    &[("_codecs", codecs::initialize), ("_string", text::format::initialize)];

/// Gives the core's types their methods.
pub fn extend_types() {
    numbers::extend_types();
    text::extend_types();
    binary::extend_types();
}

pub fn add_builtins(vm: &Vm, module: &Module) -> Result<()> {
    let numbers = [Int::type_object(), Bool::type_object(), Float::type_object(), Complex::type_object()];
    let strings = [Str::type_object(), Bytes::type_object(), ByteArray::type_object(), MemoryView::type_object()];
    numbers.into_iter().chain(strings).for_each(|class| module.add_type(vm, class));
    Ok(())
}

fn extend<T: Object>(tables: &[&'static [&'static imugi_core::Native]]) {
    tables.iter().for_each(|table| T::declared_type().extend(table));
}
