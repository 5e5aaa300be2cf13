//! The iterators that walk a sequence by position.

use std::cell::Cell;

use imugi_core::ops::SequenceIterator;
use imugi_core::*;

use crate::support::{builtin, constructor_args, empty_tuple};

/// `__reduce__` for an iterator that `function` makes from a sequence, which it lets go of once it is exhausted.
pub fn reduce_iterator(vm: &Vm, function: Value, sequence: Option<Value>, index: isize, empty: Value) -> Value {
    match sequence {
        Some(sequence) => tuple!(vm, function, tuple!(vm, sequence), index),
        None => tuple!(vm, function, tuple!(vm, empty)),
    }
}

macro_rules! sized_iterator {
    ($table:ident, $class:ty, $field:ident, $empty:ident) => {
        #[methods($table)]
        impl $class {
            #[method]
            fn __length_hint__(&self) -> usize {
                self.$field.get().map_or(0, |items| items.len().saturating_sub(self.index.get()))
            }

            #[method]
            fn __reduce__(&self, vm: &Vm) -> Result<Value> {
                let (function, index) = (builtin(vm, "iter")?, self.index.get() as isize);
                Ok(reduce_iterator(vm, function, self.$field.get().map(Value::from), index, $empty(vm)))
            }

            #[method]
            fn __setstate__(&self, state: isize) {
                self.$field.get().inspect(|items| self.index.set((state.max(0) as usize).min(items.len())));
            }
        }
    };
}

fn empty_list(vm: &Vm) -> Value {
    List::empty(vm).into()
}

fn no_items(_: &Vm) -> Value {
    empty_tuple()
}

sized_iterator!(LIST, ListIterator, list, empty_list);
sized_iterator!(TUPLE, TupleIterator, tuple, no_items);

#[methods(SEQUENCE)]
impl SequenceIterator {
    #[method]
    fn __length_hint__(&self, vm: &Vm) -> Result<Value> {
        match self.sequence.get() {
            Some(sequence) if !sequence.class().has(Special::Len) => Ok(Value::not_implemented()),
            Some(sequence) => Ok(vm.len(&sequence)?.saturating_sub(self.index.get()).into()),
            None => Ok(0.into()),
        }
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        Ok(reduce_iterator(vm, builtin(vm, "iter")?, self.sequence.get(), self.index.get() as isize, empty_tuple()))
    }

    #[method]
    fn __setstate__(&self, state: isize) {
        self.index.set(state.max(0) as usize);
    }
}

/// Iterates over a sequence backwards.
#[class(name = "reversed", export = "PyReversed_Type", methods = [REVERSED, super::SELF_ITERATOR], subclassable, gc)]
pub struct Reversed {
    remaining: Cell<usize>,
    sequence: Field<Option<Value>>,
}

#[methods(REVERSED)]
impl Reversed {
    #[method(signature = "(sequence, /)")]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Value> {
        let sequence = &constructor_args(vm, class, args, 1, 1)?[0];
        match sequence.class().lookup(vm, name!("__reversed__")) {
            Some(method) if !method.is_none() => vm.call_unbound(method, sequence, Args::from(&[][..])),
            None if vm.is_sequence(sequence) => {
                let (remaining, sequence) = (vm.len(sequence)?.into(), Field::new(Some(sequence.clone())));
                Ok(vm.alloc_as(class, Reversed { head: Header::new(), remaining, sequence })?.into())
            }
            _ => Err(vm.type_error(format!("'{}' object is not reversible", sequence.type_name()))),
        }
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let Some((sequence, index)) = self.sequence.get().zip(self.remaining.get().checked_sub(1)) else {
            self.sequence.set(None);
            return Ok(None);
        };
        let item = vm.get_item(&sequence, &index.into());
        self.remaining.set(if item.is_ok() { index } else { 0 });
        Ok(vm.suppress(&exc::StopIteration, vm.suppress(&exc::IndexError, item))?.flatten())
    }

    #[method]
    fn __length_hint__(&self, vm: &Vm) -> Result<usize> {
        let length = self.sequence.get().map_or(Ok(0), |sequence| vm.len(&sequence))?;
        Ok(if length < self.remaining.get() { 0 } else { self.remaining.get() })
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        reduce_iterator(vm, self.class().into(), self.sequence.get(), self.remaining.get() as isize - 1, empty_tuple())
    }

    #[method]
    fn __setstate__(&self, vm: &Vm, state: isize) -> Result<()> {
        let length = self.sequence.get().map_or(Ok(0), |sequence| vm.len(&sequence))?;
        self.remaining.set((state.saturating_add(1).max(0) as usize).min(length));
        Ok(())
    }
}
