//! Decimal floating point: `_decimal`. `arithmetic` has the mathematics, and the rest gives it to Python.

mod arithmetic;
mod context;
mod convert;
mod current;
mod decimal;
mod format;
mod operations;
mod signals;

use std::cell::{Cell, OnceCell};

use imugi_core::*;
use imugi_support::{Initializer, call_named, text};

use crate::arithmetic::status::*;
use crate::arithmetic::{MAX_EXPONENT, MAX_PRECISION, Rounding, Settings, TooLarge};
use crate::context::{Context, ROUNDINGS};
use crate::decimal::Decimal;

pub static MODULES: &[(&str, Initializer)] = &[("_decimal", initialize)];

const IEEE_MAX_BITS: i64 = 512;

struct State {
    /// The signals and conditions, in the order of their bits.
    conditions: Vec<Obj<Type>>,
    base_error: Obj<Type>,
    /// The context variable.
    variable: Value,
    /// Its value, when the thread had this stamp.
    cached: (Cell<u64>, Field<Option<Obj<Context>>>),
    /// `DefaultContext`, `BasicContext` and `ExtendedContext`.
    templates: [Obj<Context>; 3],
    tuple_class: Value,
    signal_dict_class: OnceCell<Value>,
}

/// The module's classes cannot be reached before it is imported.
#[inline]
fn state(vm: &Vm) -> &'static State {
    vm.state::<OnceCell<State>>().get().expect("_decimal has been imported")
}

fn new_state(vm: &Vm) -> Result<State> {
    vm.call_method(&vm.import_from("numbers", "Number")?, name!("register"), &[Decimal::type_object().into()])?;
    let variable = vm.call(&vm.import_from("_contextvars", "ContextVar")?, &[text(vm, "current_context")])?;
    let args = ["DecimalTuple", "sign digits exponent", "decimal"].map(|argument| text(vm, argument));
    let usual = Settings { precision: 28, max_exponent: 999_999, min_exponent: -999_999, ..Settings::WIDEST };
    let errors = INVALID | DIVISION_BY_ZERO | OVERFLOW;
    let templates = [
        (usual, errors),
        (Settings { precision: 9, rounding: Rounding::HalfUp, ..usual }, errors | UNDERFLOW | CLAMPED),
        (Settings { precision: 9, ..usual }, 0),
    ];
    let (base_error, conditions) = signals::define(vm)?;
    Ok(State {
        conditions,
        base_error,
        cached: (Cell::new(0), Field::empty()),
        variable,
        templates: templates.map(|(settings, traps)| vm.alloc(Context::new(settings, 0, traps))),
        tuple_class: call_named(vm, &vm.import_from("collections", "namedtuple")?, &args, &[name!("module")])?,
        signal_dict_class: OnceCell::new(),
    })
}

fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let slot = vm.state::<OnceCell<State>>();
    if slot.get().is_none() {
        _ = slot.set(new_state(vm)?);
    }
    let state = state(vm);
    module.add_functions(vm, functions![current::getcontext, current::setcontext, current::localcontext, ieee_context]);
    module.add_type(vm, Decimal::type_object());
    module.add_type(vm, Context::type_object());
    state.conditions.iter().chain([&state.base_error]).for_each(|class| module.add_type(vm, class));
    module.add(vm, "DecimalTuple", &state.tuple_class)?;
    for (name, template) in ["DefaultContext", "BasicContext", "ExtendedContext"].into_iter().zip(&state.templates) {
        module.add(vm, name, template.clone())?;
    }
    ROUNDINGS.iter().try_for_each(|(name, _)| module.add(vm, name, Str::intern(name)))?;
    module.add(vm, "MAX_PREC", MAX_PRECISION)?;
    module.add(vm, "MAX_EMAX", MAX_EXPONENT)?;
    module.add(vm, "MIN_EMIN", -MAX_EXPONENT)?;
    module.add(vm, "MIN_ETINY", Settings::WIDEST.tiny())?;
    module.add(vm, "IEEE_CONTEXT_MAX_BITS", IEEE_MAX_BITS)?;
    module.add(vm, "HAVE_THREADS", true)?;
    module.add(vm, "HAVE_CONTEXTVAR", true)?;
    // The versions of the specification, and of the library whose behaviour this has.
    module.add(vm, "__version__", "1.70")?;
    module.add(vm, "__libmpdec_version__", "4.0.0")
}

/// The context for one of IEEE 754's decimal interchange formats.
#[function(name = "IEEEContext")]
fn ieee_context(vm: &Vm, bits: i64) -> Result<Obj<Context>> {
    if !(1..=IEEE_MAX_BITS).contains(&bits) || bits % 32 != 0 {
        return Err(vm.value_error(format!("argument must be a multiple of 32, with a maximum of {IEEE_MAX_BITS}")));
    }
    let (precision, max_exponent) = (9 * bits / 32 - 2, 3 << (bits / 16 + 3));
    let settings =
        Settings { precision, max_exponent, min_exponent: 1 - max_exponent, clamps: true, ..Settings::WIDEST };
    Ok(vm.alloc(Context::new(settings, 0, 0)))
}

#[inline]
fn in_memory<T>(vm: &Vm, result: Result<T, TooLarge>) -> Result<T> {
    result.map_err(|TooLarge| vm.raise_class(&exc::MemoryError))
}
