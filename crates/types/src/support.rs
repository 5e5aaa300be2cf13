//! Small helpers that many of the types share.

use imugi_core::{Raised, Result, Str, TextBuilder, Tuple, Value, Vm};

/// A tuple of anything that converts to values.
macro_rules! tuple {
    ($vm:expr $(, $item:expr)* $(,)?) => {
        ::imugi_core::Value::from(::imugi_core::Tuple::new($vm, [$(::imugi_core::Value::from($item)),*]))
    };
}

/// Adds method tables to one of the core's types.
macro_rules! extend {
    ($class:ty: $($table:expr),*) => { $(<$class as ::imugi_core::Object>::declared_type().extend($table);)* };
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
    vm.current_builtin(Str::intern(name))
}

/// Appends `repr(value)`, without making a string for the commonest items.
#[inline]
pub fn push_repr(vm: &Vm, out: &mut TextBuilder, value: &Value) -> Result<()> {
    vm.make_room(out, value.exact::<Str>().map_or(0, Str::len))?;
    match (value.as_small_int(), value.exact::<Str>()) {
        (Some(number), _) => out.push_int(number),
        (_, Some(text)) => imugi_text::quote::repr_str(out, text.text()),
        _ => vm.push_text(out, vm.repr(value)?.text())?,
    }
    Ok(())
}

/// The items' reprs, separated by commas, between `open` and `close`.
pub fn join_reprs(vm: &Vm, open: &str, items: impl Iterator<Item = Value>, close: &str) -> Result<TextBuilder> {
    let mut result = TextBuilder::with_capacity(64);
    result.push_str(open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            result.push_str(", ");
        }
        push_repr(vm, &mut result, &item)?;
    }
    result.push_str(close);
    Ok(result)
}

pub trait VmExtras {
    /// Adds a note to the raised exception.
    fn add_note(&self, note: impl FnOnce() -> Result<String>) -> Raised;
}

impl VmExtras for Vm {
    fn add_note(&self, note: impl FnOnce() -> Result<String>) -> Raised {
        let Some(exception) = self.take_exception() else { return Raised };
        let add = |note| self.call_method(exception.as_value(), imugi_core::name!("add_note"), &[text(self, note)]);
        note().and_then(add).map_or(Raised, |_| self.restore(exception))
    }
}

/// An object's address as reprs show it.
pub fn address(value: &Value) -> String {
    format!("{:#x}", value.word())
}

pub fn hash_identity(value: &Value) -> i64 {
    imugi_numeric::hash::hash_address(value.word() as usize)
}

pub fn is_callable(value: &Value) -> bool {
    value.class().has(imugi_core::Special::Call)
}

/// Whether `test` holds for any item.
#[inline(always)]
pub fn any<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    for item in items {
        if test(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Rejects keyword arguments, unless a subclass has an `__init__` of its own that may want them.
pub fn reject_keywords(vm: &Vm, class: &imugi_core::Type, args: imugi_core::Args<'_>) -> Result<()> {
    let (base, init) = (class.builtin_base(), imugi_core::Special::Init);
    if args.names().is_some() && class.slot(init) == base.slot(init) {
        return Err(vm.type_error(format!("{}() takes no keyword arguments", base.short_name())));
    }
    Ok(())
}

/// The positional arguments of a builtin type's constructor, which takes from `least` to `most` of them.
#[inline]
pub fn constructor_args<'a>(
    vm: &Vm,
    class: &imugi_core::Type,
    args: imugi_core::Args<'a>,
    least: usize,
    most: usize,
) -> Result<&'a [Value]> {
    if args.names().is_some() {
        reject_keywords(vm, class, args)?;
    }
    let given = args.positional().len();
    if (least..=most).contains(&given) {
        return Ok(args.positional());
    }
    let (bound, limit) = if given < least { ("at least ", least) } else { ("at most ", most) };
    let (name, bound) = (class.builtin_base().short_name(), if least == most { "" } else { bound });
    Err(vm.type_error(format!(
        "{name} expected {bound}{limit} argument{}, got {given}",
        if limit == 1 { "" } else { "s" }
    )))
}
