//! The signals: their exceptions, and the mappings that a context's flags and traps are seen as.

use std::cell::Cell;
use std::rc::Rc;

use imugi_core::*;
use imugi_support::{comparisons, define_class, text, tuple};

use crate::arithmetic::status::{INVALID, SIGNALS};
use crate::state;

/// In the order of their bits.
const NAMES: [&str; 13] = [
    "InvalidOperation",
    "FloatOperation",
    "DivisionByZero",
    "Overflow",
    "Underflow",
    "Subnormal",
    "Inexact",
    "Rounded",
    "Clamped",
    "ConversionSyntax",
    "DivisionImpossible",
    "DivisionUndefined",
    "InvalidContext",
];
const SIGNAL_COUNT: usize = SIGNALS.count_ones() as usize;

/// `DecimalException`, and the classes for `NAMES`.
pub fn define(vm: &Vm) -> Result<(Obj<Type>, Vec<Obj<Type>>)> {
    let base = define_class(vm, "decimal", "DecimalException", &[&exc::ArithmeticError])?;
    let define = |index: usize, bases: &[&Type]| define_class(vm, "decimal", NAMES[index], bases);
    let (invalid, subnormal, inexact, rounded) =
        (define(0, &[&base])?, define(5, &[&base])?, define(6, &[&base])?, define(7, &[&base])?);
    let classes = vec![
        invalid.clone(),
        define(1, &[&base, &exc::TypeError])?,
        define(2, &[&base, &exc::ZeroDivisionError])?,
        define(3, &[&inexact, &rounded])?,
        define(4, &[&inexact, &rounded, &subnormal])?,
        subnormal,
        inexact,
        rounded,
        define(8, &[&base])?,
        define(9, &[&invalid])?,
        define(10, &[&invalid])?,
        define(11, &[&invalid, &exc::ZeroDivisionError])?,
        define(12, &[&invalid])?,
    ];
    Ok((base, classes))
}

/// The signals that these conditions give.
#[inline]
pub fn of(status: u16) -> u16 {
    if status > SIGNALS { status & SIGNALS | INVALID } else { status }
}

pub fn to_list(vm: &Vm, bits: u16) -> Value {
    // The kinds of invalid operation come first.
    let order = [0].into_iter().chain(SIGNAL_COUNT..NAMES.len()).chain(1..SIGNAL_COUNT);
    let classes: Vec<_> =
        order.filter(|index| bits >> index & 1 != 0).map(|index| state(vm).conditions[index].clone().into()).collect();
    List::new(vm, classes).into()
}

/// Raises the first of the signals that are trapped.
#[cold]
pub fn raise(vm: &Vm, status: u16, traps: u16) -> Raised {
    let trapped = status & if traps & INVALID != 0 { traps | !SIGNALS } else { traps };
    vm.raise_call(&state(vm).conditions[of(trapped).trailing_zeros() as usize], &[to_list(vm, trapped)])
}

/// The names, in the order that a context's repr has them.
pub fn describe(bits: u16) -> String {
    let names: Vec<_> = [8, 0, 2, 6, 1, 3, 7, 5, 4]
        .into_iter()
        .filter(|index| bits >> index & 1 != 0)
        .map(|index| NAMES[index])
        .collect();
    names.join(", ")
}

fn classes(vm: &Vm) -> impl Iterator<Item = (Value, u16)> {
    state(vm).conditions[..SIGNAL_COUNT].iter().enumerate().map(|(index, class)| (class.clone().into(), 1 << index))
}

fn unknown_signal(vm: &Vm) -> Raised {
    let message = "valid values for signals are:\n  [InvalidOperation, FloatOperation, DivisionByZero,\n   \
                   Overflow, Underflow, Subnormal, Inexact, Rounded,\n   Clamped]";
    vm.error(&exc::KeyError, message)
}

fn bit_of(vm: &Vm, signal: &Value) -> Result<u16> {
    classes(vm).find(|(class, _)| class.is(signal)).map(|found| found.1).ok_or_else(|| unknown_signal(vm))
}

pub fn from_list(vm: &Vm, list: &List) -> Result<u16> {
    list.iter().try_fold(0, |bits, signal| Ok(bits | bit_of(vm, &signal)?))
}

pub fn from_mapping(vm: &Vm, mapping: &Value) -> Result<u16> {
    if let Some(signals) = mapping.downcast::<SignalDict>() {
        return Ok(signals.bits(vm)?.get());
    }
    let dict = mapping.downcast::<Dict>().ok_or_else(|| vm.type_error("argument must be a signal dict"))?;
    classes(vm).try_fold(0, |bits, (class, bit)| {
        let value = dict.get(vm, &class)?.filter(|_| dict.len() == SIGNAL_COUNT);
        let value = value.ok_or_else(|| vm.error(&exc::KeyError, "invalid signal dict"))?;
        Ok(if vm.is_true(&value)? { bits | bit } else { bits })
    })
}

/// A context's flags and traps, in that order.
pub type Bits = Rc<[Cell<u16>; 2]>;

#[class(name = "decimal.SignalDictMixin", methods = [SIGNAL_DICT, EQUALITY], subclassable)]
pub struct SignalDict {
    bits: Option<Bits>,
    index: usize,
}

impl SignalDict {
    pub fn view(vm: &Vm, bits: &Bits, index: usize) -> Result<Value> {
        let slot = &state(vm).signal_dict_class;
        if slot.get().is_none() {
            let mapping = vm.import_from("collections.abc", "MutableMapping")?;
            let args =
                [text(vm, "SignalDict"), tuple!(vm, SignalDict::type_object(), mapping.clone()), Dict::new(vm).into()];
            _ = slot.set(vm.call(&mapping.class().into(), &args)?);
        }
        let class = slot.get().and_then(Value::downcast).unwrap_or(SignalDict::type_object());
        Ok(vm.alloc_as(class, SignalDict { head: Header::new(), bits: Some(bits.clone()), index })?.into())
    }

    fn bits(&self, vm: &Vm) -> Result<&Cell<u16>> {
        self.bits.as_ref().map(|bits| &bits[self.index]).ok_or_else(|| vm.value_error("invalid signal dict"))
    }

    fn compare(&self, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
        let bits = self.bits(vm)?.get();
        if other.downcast::<SignalDict>().is_none() && other.downcast::<Dict>().is_none() {
            return Ok(Value::not_implemented());
        }
        let other = vm.suppress(&exc::KeyError, from_mapping(vm, other))?;
        Ok(other.map_or_else(Value::not_implemented, |other| op.holds(Some(bits.cmp(&other))).into()))
    }
}

comparisons!(EQUALITY, SignalDict, SignalDict::compare, __eq__ Eq __ne__ Ne);

#[methods(SIGNAL_DICT)]
impl SignalDict {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<SignalDict>> {
        vm.alloc_as(class, SignalDict { head: Header::new(), bits: None, index: 0 })
    }

    #[method]
    fn __len__(&self, vm: &Vm) -> Result<usize> {
        self.bits(vm).map(|_| SIGNAL_COUNT)
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Result<Value> {
        self.bits(vm)?;
        vm.get_iter(&to_list(vm, SIGNALS))
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        Ok(self.bits(vm)?.get() & bit_of(vm, key)? != 0)
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, is_set: bool) -> Result<()> {
        let (bits, bit) = (self.bits(vm)?, bit_of(vm, key)?);
        bits.update(|bits| if is_set { bits | bit } else { bits & !bit });
        Ok(())
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, _key: &Value) -> Result<()> {
        Err(vm.value_error("signal keys cannot be deleted"))
    }

    /// The same items in a dict.
    #[method]
    fn copy(&self, vm: &Vm) -> Result<Obj<Dict>> {
        let (bits, dict) = (self.bits(vm)?.get(), Dict::new(vm));
        classes(vm).try_for_each(|(class, bit)| dict.set(vm, &class, (bits & bit != 0).into())).map(|()| dict)
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let bits = self.bits(vm)?.get();
        let item = |index: usize| {
            format!("<class 'decimal.{}'>:{}", NAMES[index], if bits >> index & 1 != 0 { "True" } else { "False" })
        };
        Ok(format!("{{{}}}", (0..SIGNAL_COUNT).map(item).collect::<Vec<_>>().join(", ")))
    }
}
