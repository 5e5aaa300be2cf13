//! The iterators that can go on for ever.

use std::cell::{Cell, RefCell};

use imugi_core::*;

use super::pull;
use crate::support::{SELF_ITERATOR, add, refuse_keywords};

/// Counts from start in steps, without end.
#[class(name = "itertools.count", methods = [COUNT, SELF_ITERATOR], subclassable, gc)]
pub struct Count {
    next: Field<Value>,
    step: Value,
}

#[methods(COUNT)]
impl Count {
    #[method(signature = "(start=0, step=1)")]
    fn __new__(class: &Type, vm: &Vm, start: Value, step: Value) -> Result<Obj<Count>> {
        let is_number = |value: &Value| {
            [Special::Index, Special::Int, Special::Float].into_iter().any(|special| value.class().has(special))
                || value.downcast::<Complex>().is_some()
        };
        if !is_number(&start) || !is_number(&step) {
            return Err(vm.type_error("a number is required"));
        }
        let start = if start.is_int() && step.is_exactly::<Int>() && step.as_i64() == Some(1) {
            vm.index(&start)?
        } else {
            start
        };
        vm.alloc_as(class, Count { head: Header::new(), next: Field::new(start), step })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        Ok(Some(self.next.replace(add(vm, &self.next.get(), &self.step)?)))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let is_plain = matches!(self.step.as_int(), Some(IntRef::Small(1)));
        let step = if is_plain { String::new() } else { format!(", {}", vm.repr(&self.step)?) };
        Ok(format!("{}({}{step})", self.class().short_name(), vm.repr(&self.next.get())?))
    }
}

/// Gives an iterable's items, and then gives them again without end.
#[class(name = "itertools.cycle", methods = [CYCLE, SELF_ITERATOR], subclassable, gc)]
pub struct Cycle {
    source: Field<Option<Value>>,
    saved: RefCell<Vec<Value>>,
    index: Cell<usize>,
}

#[methods(CYCLE)]
impl Cycle {
    #[method]
    fn __new__(class: &Type, vm: &Vm, iterable: &Value, kwargs: Keywords<'_>) -> Result<Obj<Cycle>> {
        refuse_keywords(vm, class, kwargs)?;
        let source = Field::new(Some(vm.get_iter(iterable)?));
        vm.alloc_as(class, Cycle { head: Header::new(), source, saved: RefCell::default(), index: 0.into() })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        if let Some(source) = self.source.get() {
            if let Some(item) = pull(vm, &source)? {
                self.saved.borrow_mut().push(item.clone());
                return Ok(Some(item));
            }
            self.source.set(None);
        }
        let (saved, index) = (self.saved.borrow(), self.index.get());
        self.index.set(if index + 1 < saved.len() { index + 1 } else { 0 });
        Ok(saved.get(index).cloned())
    }
}

/// Gives one object a number of times, or without end.
#[class(name = "itertools.repeat", methods = [REPEAT, SELF_ITERATOR], subclassable, gc)]
pub struct Repeat {
    object: Value,
    remaining: Cell<Option<usize>>,
}

#[methods(REPEAT)]
impl Repeat {
    #[method(signature = "(object, times=<unrepresentable>)")]
    fn __new__(class: &Type, vm: &Vm, object: Value, times: Option<isize>) -> Result<Obj<Repeat>> {
        let remaining = times.map(|times| times.max(0) as usize).into();
        vm.alloc_as(class, Repeat { head: Header::new(), object, remaining })
    }

    #[method]
    fn __next__(&self) -> Result<Option<Value>> {
        match self.remaining.get() {
            Some(0) => return Ok(None),
            remaining => self.remaining.set(remaining.map(|count| count - 1)),
        }
        Ok(Some(self.object.clone()))
    }

    #[method]
    fn __length_hint__(&self, vm: &Vm) -> Result<usize> {
        self.remaining.get().ok_or_else(|| vm.type_error("len() of unsized object"))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let times = self.remaining.get().map(|times| format!(", {times}")).unwrap_or_default();
        Ok(format!("{}({}{times})", self.class().short_name(), vm.repr(&self.object)?))
    }
}
