//! Small helpers that many of the types share.

use imugi_core::{Raised, Result, Str, TextBuilder, Tuple, Value, Vm, exc};

/// A tuple of anything that converts to values.
macro_rules! tuple {
    ($vm:expr $(, $item:expr)* $(,)?) => {
        ::imugi_core::Value::from(::imugi_core::Tuple::new($vm, [$(::imugi_core::Value::from($item)),*]))
    };
}

/// Declares a table of the six comparisons, which call `$compare(self, vm, op, other)`.
macro_rules! comparisons {
    ($table:ident, $class:ty, $compare:path) => {
        comparisons!($table, $class, $compare, __lt__ Lt __le__ Le __eq__ Eq __ne__ Ne __gt__ Gt __ge__ Ge);
    };
    ($table:ident, $class:ty, $compare:path, $($name:ident $op:ident)*) => {
        #[::imugi_core::methods($table)]
        impl $class {
            $(#[method]
            fn $name(&self, vm: &Vm, value: &Value) -> Result<Value> {
                $compare(self, vm, ::imugi_core::CompareOp::$op, value)
            })*
        }
    };
}

/// Declares a table of `==` and `!=`, from a test of two instances.
macro_rules! equality {
    ($table:ident, $class:ty, |$vm:ident, $left:ident, $right:ident| $test:expr) => {
        equality!($table, $class, |$vm, $left, $right| $test, __eq__ true __ne__ false);
    };
    ($table:ident, $class:ty, |$vm:ident, $left:ident, $right:ident| $test:expr, $($name:ident $wanted:literal)*) => {
        #[::imugi_core::methods($table)]
        impl $class {
            $(#[method]
            fn $name(&self, $vm: &Vm, value: &Value) -> Result<Value> {
                let ($left, Some($right)) = (self, value.downcast::<$class>()) else {
                    return Ok(Value::not_implemented());
                };
                Ok([$test].contains(&$wanted).into())
            })*
        }
    };
}

pub fn text(vm: &Vm, text: impl AsRef<str>) -> Value {
    Str::new(vm, text.as_ref()).into()
}

pub fn empty_tuple() -> Value {
    Tuple::empty().into()
}

pub fn non_none(value: &Value) -> Option<Value> {
    (!value.is_none()).then(|| value.clone())
}

/// A builtin by name, for `__reduce__`.
pub fn builtin(vm: &Vm, name: &str) -> Result<Value> {
    vm.get_optional_item(vm.builtins().as_value(), name)?.ok_or_else(|| vm.attribute_error(name))
}

/// The items' reprs, separated by commas, between `open` and `close`.
pub fn join_reprs(vm: &Vm, open: &str, items: impl Iterator<Item = Value>, close: &str) -> Result<TextBuilder> {
    let mut result = TextBuilder::from(open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            result.push_str(", ");
        }
        result.push_text(vm.repr(&item)?.text());
    }
    result.push_str(close);
    Ok(result)
}

pub trait VmExtras {
    fn get_optional_item(&self, mapping: &Value, key: &str) -> Result<Option<Value>>;
    /// Adds a note to the raised exception.
    fn add_note(&self, note: impl FnOnce() -> Result<String>) -> Raised;
}

impl VmExtras for Vm {
    fn get_optional_item(&self, mapping: &Value, key: &str) -> Result<Option<Value>> {
        self.suppress(&exc::KeyError, self.get_item(mapping, &Str::intern(key).into()))
    }

    fn add_note(&self, note: impl FnOnce() -> Result<String>) -> Raised {
        let Some(exception) = self.take_exception() else { return Raised };
        let add = |note| self.call_method(exception.as_value(), imugi_core::name!("add_note"), &[text(self, note)]);
        note().and_then(add).map_or(Raised, |_| self.restore(exception))
    }
}
