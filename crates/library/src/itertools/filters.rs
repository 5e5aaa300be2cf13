//! The iterators that select or transform single items of another.

use std::cell::Cell;

use imugi_core::*;

use super::{pull, pull_or_release};
use crate::support::{SELF_ITERATOR, call_with, refuse_keywords};

/// Declares an iterator that applies a function to another's items, with a flag of its own.
macro_rules! applying {
    ($doc:literal, $class:ident, $name:literal, $table:ident, |$this:ident, $vm:ident| $next:expr) => {
        #[doc = $doc]
        #[class(name = $name, methods = [$table, SELF_ITERATOR], subclassable, gc)]
        pub struct $class {
            function: Value,
            source: Value,
            has_switched: Cell<bool>,
        }

        #[methods($table)]
        impl $class {
            #[method]
            fn __new__(
                class: &Type,
                vm: &Vm,
                function: Value,
                iterable: &Value,
                kwargs: Keywords,
            ) -> Result<Obj<$class>> {
                refuse_keywords(vm, class, kwargs)?;
                let source = vm.get_iter(iterable)?;
                vm.alloc_as(class, $class { head: Header::new(), function, source, has_switched: false.into() })
            }

            #[method]
            fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
                let ($this, $vm) = (self, vm);
                $next
            }
        }
    };
}

applying!("Skips items while the predicate holds.", DropWhile, "itertools.dropwhile", DROP_WHILE, |this, vm| {
    while let Some(item) = pull(vm, &this.source)? {
        if this.has_switched.get() || !vm.is_true(&call_with(vm, &this.function, &item)?)? {
            this.has_switched.set(true);
            return Ok(Some(item));
        }
    }
    Ok(None)
});

applying!("Gives items while the predicate holds.", TakeWhile, "itertools.takewhile", TAKE_WHILE, |this, vm| {
    if !this.has_switched.get()
        && let Some(item) = pull(vm, &this.source)?
    {
        if vm.is_true(&call_with(vm, &this.function, &item)?)? {
            return Ok(Some(item));
        }
        this.has_switched.set(true);
    }
    Ok(None)
});

applying!(
    "Gives the items that fail the predicate.",
    FilterFalse,
    "itertools.filterfalse",
    FILTER_FALSE,
    |this, vm| {
        while let Some(item) = pull(vm, &this.source)? {
            let verdict = if this.function.is_none() { item.clone() } else { call_with(vm, &this.function, &item)? };
            if !vm.is_true(&verdict)? {
                return Ok(Some(item));
            }
            vm.poll()?;
        }
        Ok(None)
    }
);

applying!("Calls a function with each item as its arguments.", StarMap, "itertools.starmap", STAR_MAP, |this, vm| {
    pull(vm, &this.source)?.map(|item| vm.call(&this.function, vm.to_tuple(&item)?.items())).transpose()
});

/// Gives running totals, or the running results of another function.
#[class(name = "itertools.accumulate", methods = [ACCUMULATE, SELF_ITERATOR], subclassable, gc)]
pub struct Accumulate {
    source: Value,
    function: Option<Value>,
    initial: Field<Option<Value>>,
    total: Field<Option<Value>>,
}

#[methods(ACCUMULATE)]
impl Accumulate {
    #[method(signature = "(iterable, func=None, *, initial=None)")]
    fn __new__(
        class: &Type,
        vm: &Vm,
        iterable: &Value,
        function: Option<Value>,
        initial: Option<Value>,
    ) -> Result<Obj<Accumulate>> {
        let (source, initial) = (vm.get_iter(iterable)?, Field::new(initial));
        vm.alloc_as(class, Accumulate { head: Header::new(), source, function, initial, total: Field::empty() })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let Some(item) = self.initial.take().map_or_else(|| pull(vm, &self.source), |first| Ok(Some(first)))? else {
            return Ok(None);
        };
        let total = match (self.total.get(), &self.function) {
            (None, _) => item,
            (Some(total), None) => vm.binary(BinaryOp::Add, &total, &item)?,
            (Some(total), Some(function)) => vm.call(function, &[total, item])?,
        };
        self.total.set(Some(total.clone()));
        Ok(Some(total))
    }
}

/// Gives the items whose selectors are true.
#[class(name = "itertools.compress", methods = [COMPRESS, SELF_ITERATOR], subclassable, gc)]
pub struct Compress {
    data: Value,
    selectors: Value,
}

#[methods(COMPRESS)]
impl Compress {
    #[method(signature = "(data, selectors)")]
    fn __new__(class: &Type, vm: &Vm, data: &Value, selectors: &Value) -> Result<Obj<Compress>> {
        let (data, selectors) = (vm.get_iter(data)?, vm.get_iter(selectors)?);
        vm.alloc_as(class, Compress { head: Header::new(), data, selectors })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        while let Some(item) = pull(vm, &self.data)?
            && let Some(selector) = vm.next(&self.selectors)?
        {
            if vm.is_true(&selector)? {
                return Ok(Some(item));
            }
            vm.poll()?;
        }
        Ok(None)
    }
}

/// islice(iterable, stop)
/// islice(iterable, start, stop[, step])
#[class(name = "itertools.islice", methods = [ITERATOR_SLICE, SELF_ITERATOR], subclassable, gc)]
pub struct IteratorSlice {
    source: Field<Option<Value>>,
    consumed: Cell<usize>,
    next: Cell<usize>,
    stop: usize,
    step: usize,
}

#[methods(ITERATOR_SLICE)]
impl IteratorSlice {
    #[method]
    fn __new__(
        class: &Type,
        vm: &Vm,
        iterable: &Value,
        first: &Value,
        second: Option<&Value>,
        step: Option<&Value>,
        kwargs: Keywords<'_>,
    ) -> Result<Obj<IteratorSlice>> {
        refuse_keywords(vm, class, kwargs)?;
        let number = |value: Option<&Value>, default, least, subject: &str| {
            let Some(value) = value.filter(|value| !value.is_none()) else { return Ok(default) };
            let number = vm.to_index(value, &exc::OverflowError).map_err(|_| vm.take_exception());
            number.ok().filter(|&number| number >= least).map(|number| number as usize).ok_or_else(|| {
                let range = ["None or an integer: 0 <= x <= sys.maxsize", "a positive integer or None"][least as usize];
                vm.value_error(format!("{subject} for islice() must be {range}."))
            })
        };
        let stop = number(second.or(Some(first)), usize::MAX, 0, "Stop argument")?;
        let next = number(second.and(Some(first)), 0, 0, "Indices")?.into();
        let (step, source) = (number(step, 1, 1, "Step")?, Field::new(Some(vm.get_iter(iterable)?)));
        vm.alloc_as(class, IteratorSlice { head: Header::new(), source, consumed: 0.into(), next, stop, step })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        while self.consumed.get() < self.next.get() {
            if pull_or_release(vm, &self.source)?.is_none() {
                return Ok(None);
            }
            self.consumed.update(|count| count + 1);
            vm.poll()?;
        }
        if self.consumed.get() >= self.stop {
            self.source.set(None);
        }
        let item = pull_or_release(vm, &self.source)?;
        self.consumed.update(|count| count + 1);
        self.next.update(|next| next.saturating_add(self.step).min(self.stop));
        Ok(item)
    }
}
