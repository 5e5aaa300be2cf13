//! The iterators that the interpreter and compiled code advance inline.

use std::cell::Cell;

use crate::{Field, Header, List, Obj, Object, Range, Result, Tuple, Value, Vm, class, methods};

#[class(name = "list_iterator", export = "PyListIter_Type", methods = [LIST_ITERATOR], gc)]
pub struct ListIterator {
    pub index: Cell<usize>,
    /// `None` once exhausted, for good.
    pub list: Field<Option<Obj<List>>>,
}

#[class(name = "tuple_iterator", export = "PyTupleIter_Type", methods = [TUPLE_ITERATOR], gc)]
pub struct TupleIterator {
    pub index: Cell<usize>,
    pub tuple: Field<Option<Obj<Tuple>>>,
}

/// Iterates over a range whose bounds and step are immediate ints, so that no sum overflows.
#[class(name = "range_iterator", export = "PyRangeIter_Type", methods = [RANGE_ITERATOR])]
pub struct RangeIterator {
    pub next: Cell<i64>,
    pub step: i64,
    pub remaining: Cell<i64>,
}

/// Pairs each item of an iterable with a count.
#[class(name = "enumerate", export = "PyEnum_Type", methods = [ENUMERATE], subclassable, gc)]
pub struct Enumerate {
    /// An exact int.
    pub index: Field<Value>,
    pub iterator: Value,
}

impl ListIterator {
    #[inline(always)]
    pub fn new(vm: &Vm, list: &List) -> Obj<ListIterator> {
        vm.alloc(ListIterator { head: Header::new(), index: Cell::new(0), list: Field::new(Some(list.to_obj())) })
    }

    #[inline(always)]
    pub fn advance(&self) -> Option<Value> {
        // SAFETY: the field is written only after the borrow ends.
        let item = unsafe { self.list.peek() }.as_ref()?.get(self.index.get());
        if item.is_some() {
            self.index.set(self.index.get() + 1)
        } else {
            self.list.set(None)
        }
        item
    }
}

impl TupleIterator {
    #[inline(always)]
    pub fn new(vm: &Vm, tuple: &Tuple) -> Obj<TupleIterator> {
        vm.alloc(TupleIterator { head: Header::new(), index: Cell::new(0), tuple: Field::new(Some(tuple.to_obj())) })
    }

    #[inline(always)]
    pub fn advance(&self) -> Option<Value> {
        // SAFETY: the field is written only after the borrow ends.
        let item = unsafe { self.tuple.peek() }.as_ref()?.items().get(self.index.get()).cloned();
        if item.is_some() {
            self.index.set(self.index.get() + 1)
        } else {
            self.tuple.set(None)
        }
        item
    }
}

impl RangeIterator {
    /// `None` if one of the range's numbers is not immediate.
    #[inline(always)]
    pub fn new(vm: &Vm, range: &Range) -> Option<Obj<RangeIterator>> {
        range.stop.as_small_int()?;
        let (next, remaining) = (range.start.as_small_int()?.into(), range.length.as_small_int()?.into());
        Some(vm.alloc(RangeIterator { head: Header::new(), next, step: range.step.as_small_int()?, remaining }))
    }

    #[inline(always)]
    pub fn advance(&self) -> Option<i64> {
        (self.remaining.get() > 0).then(|| {
            self.remaining.set(self.remaining.get() - 1);
            self.next.replace(self.next.get() + self.step)
        })
    }
}

macro_rules! iterator_methods {
    ($table:ident, $class:ident, |$this:ident, $vm:ident| $next:expr) => {
        #[methods($table)]
        impl $class {
            #[method]
            fn __iter__(&self) -> Value {
                self.to_value()
            }

            #[method]
            fn __next__(&self, $vm: &Vm) -> Result<Option<Value>> {
                let $this = self;
                Ok($next)
            }
        }
    };
}

iterator_methods!(LIST_ITERATOR, ListIterator, |this, _vm| this.advance());
iterator_methods!(TUPLE_ITERATOR, TupleIterator, |this, _vm| this.advance());
iterator_methods!(RANGE_ITERATOR, RangeIterator, |this, _vm| this.advance().map(Value::from));
iterator_methods!(ENUMERATE, Enumerate, |this, vm| {
    vm.check_stack("")?;
    let Some(item) = vm.next(&this.iterator)? else { return Ok(None) };
    let index = this.index.get();
    let following = index.as_small_int().map(|index| Ok((index + 1).into()));
    this.index.set(following.unwrap_or_else(|| vm.binary(crate::BinaryOp::Add, &index, &1.into()))?);
    Some(Tuple::new(vm, [index, item]).into())
});
