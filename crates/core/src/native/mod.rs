//! Builtin functions: how they are declared, called and bound.
//!
//! ```ignore
//! /// A doc comment becomes `__doc__`.
//! #[class(name = "collections.counter", methods = [COUNTER], subclassable, gc)]
//! pub struct Counter { total: Cell<i64>, label: Field<Value>, #[untraced] started: Instant }
//!
//! #[methods(COUNTER)]
//! impl Counter {
//!     #[method(signature = "(label=None)")]
//!     fn __new__(class: &Type, vm: &Vm, label: &Value) -> Result<Obj<Counter>> { vm.alloc_as(class, Counter { .. }) }
//!     #[method]
//!     fn add(&self, amount: Option<i64>) -> i64 { .. }
//!     #[getter]
//!     fn label(&self) -> Value { self.label.get() }
//!     #[setter]
//!     fn set_label(&self, value: Option<&Value>) { .. }   // `None` deletes
//! }
//!
//! #[function(signature = "(x, /, *, base=10)")]
//! fn parse(vm: &Vm, x: &Str, base: i64) -> Result<Value> { .. }
//! module.add_functions(vm, functions![parse]);
//! ```
//!
//! - Class options: `name`, `methods`, `base`, `subclassable`, `gc`, `own_trace`, `dict`, `weakrefs`, `sequence`,
//!   `mapping`, `keyed`, `match_self`, `method_descriptor`, and `export` for the type's name in C.
//!   A class with a `base` repeats that base's fields first.
//! - Roles: `method`, `class_method`, `static_method`, `getter`, `setter`. Each takes `name` and `signature`, and one
//!   function may have several. The receiver is `&self`, a `&Value` (needed for ints and floats, which may be
//!   immediate), or the `&Type` of a class method or `__new__`. `vm: &Vm` is optional and may stand anywhere.
//! - Parameters implement `FromArgument`; `&[Value]` is `*args`, `Keywords` is `**kwargs`, and `Args` alone takes
//!   everything unbound. Without a signature all are positional-only, and `Option` ones are optional. With one, an
//!   `Option` is `None` when left out, or when `None` is passed and is its default.
//! - Results implement `IntoValue`. `__next__` returns `Result<Option<Value>>`, with `None` at the end.
//! - Special methods are ordinary methods with Python's names; the type's slots are filled from them. Binary operators
//!   return `Value::not_implemented()` for operands that they do not know. A type that defines `__eq__` and no
//!   `__hash__` is unhashable, and one without `__new__` whose base is `object` cannot be instantiated.
//! - `Type::extend` gives methods to a type that an earlier crate declares.

mod args;
mod convert;
mod signature;

pub use args::{Args, Keywords};
pub use convert::{FromArgument, IntoValue};
pub use signature::{Parameter, Signature};

use crate::{Raised, Result, Tuple, Value, Vm};

/// `fn(vm, receiver, arguments, positional count, keyword names)`. The caller has checked the receiver's type.
pub type NativeFn = unsafe extern "C" fn(&Vm, &Value, *const Value, usize, Option<&Tuple>) -> Result<Value>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Function,
    Method,
    ClassMethod,
    StaticMethod,
    /// `__new__`, whose receiver is the class to instantiate.
    New,
    Getter,
    Setter,
}

/// A builtin's declaration.
pub struct Native {
    pub function: NativeFn,
    pub role: Role,
    pub signature: Signature,
    pub doc: &'static str,
}

impl Native {
    pub fn name(&self) -> &'static str {
        self.signature.name
    }

    /// # Safety
    /// The receiver is of the kind that the declaration expects.
    #[inline(always)]
    pub unsafe fn call(&self, vm: &Vm, receiver: &Value, args: Args<'_>) -> Result<Value> {
        // SAFETY: the caller's promise.
        unsafe { args.pass_to(self.function, vm, receiver) }
    }
}

/// Lists `#[function]`s for `Module::add_functions`.
#[macro_export]
macro_rules! functions {
    ($($function:ty),* $(,)?) => { &[$(<$function>::NATIVE),*] };
}

/// A native `__next__` reports the end as an error with no exception, which allocates nothing.
#[doc(hidden)]
#[inline(always)]
pub fn next_result(result: Result<Option<Value>>) -> Result<Value> {
    result?.ok_or(Raised)
}
