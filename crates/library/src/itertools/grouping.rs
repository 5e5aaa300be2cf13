//! The iterators that gather neighbouring items.

use std::cell::Cell;

use imugi_core::*;

use super::{pull, pull_or_release};
use crate::support::{SELF_ITERATOR, call_with, refuse_keywords, tuple};

/// Gives tuples of n items; the last may be shorter unless strict is set.
///
/// >>> list(batched(range(5), 2))
/// [(0, 1), (2, 3), (4,)]
#[class(name = "itertools.batched", methods = [BATCHED, SELF_ITERATOR], subclassable, gc)]
pub struct Batched {
    source: Field<Option<Value>>,
    size: usize,
    strict: bool,
}

#[methods(BATCHED)]
impl Batched {
    #[method(signature = "(iterable, n, *, strict=False)")]
    fn __new__(class: &Type, vm: &Vm, iterable: &Value, size: isize, strict: bool) -> Result<Obj<Batched>> {
        if size < 1 {
            return Err(vm.value_error("n must be at least one"));
        }
        let source = Field::new(Some(vm.get_iter(iterable)?));
        vm.alloc_as(class, Batched { head: Header::new(), source, size: size as usize, strict })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let items = std::iter::from_fn(|| pull_or_release(vm, &self.source).transpose());
        let batch = items.take(self.size).collect::<Result<Vec<_>>>()?;
        if self.strict && (1..self.size).contains(&batch.len()) {
            return Err(vm.value_error("batched(): incomplete batch"));
        }
        Ok((!batch.is_empty()).then(|| Tuple::new(vm, batch).into()))
    }
}

/// Gives overlapping pairs of items.
#[class(name = "itertools.pairwise", methods = [PAIRWISE, SELF_ITERATOR], subclassable, gc)]
pub struct Pairwise {
    source: Field<Option<Value>>,
    previous: Field<Option<Value>>,
}

#[methods(PAIRWISE)]
impl Pairwise {
    #[method]
    fn __new__(class: &Type, vm: &Vm, iterable: &Value, kwargs: Keywords<'_>) -> Result<Obj<Pairwise>> {
        refuse_keywords(vm, class, kwargs)?;
        let source = Field::new(Some(vm.get_iter(iterable)?));
        vm.alloc_as(class, Pairwise { head: Header::new(), source, previous: Field::empty() })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        if !self.previous.is_set() {
            self.previous.set(pull_or_release(vm, &self.source)?);
        }
        let Some(previous) = self.previous.get() else { return Ok(None) };
        let next = pull_or_release(vm, &self.source)?;
        self.previous.set(next.clone());
        Ok(next.map(|next| tuple(vm, [previous, next])))
    }
}

/// Gives a key and an iterator for each run of items with equal keys.
#[class(name = "itertools.groupby", methods = [GROUP_BY, SELF_ITERATOR], subclassable, gc)]
pub struct GroupBy {
    source: Value,
    function: Option<Value>,
    group_key: Field<Option<Value>>,
    /// The item that has been read but not given out, and its key.
    item: Field<Option<Value>>,
    key: Field<Option<Value>>,
    /// Counts the groups, so that an earlier one's iterator knows that it has ended.
    generation: Cell<usize>,
}

impl GroupBy {
    /// The key of the waiting item, after reading one if need be.
    fn peek(&self, vm: &Vm) -> Result<Option<Value>> {
        if !self.key.is_set() {
            let Some(item) = pull(vm, &self.source)? else { return Ok(None) };
            let key = self.function.as_ref().map_or_else(|| Ok(item.clone()), |key| call_with(vm, key, &item))?;
            self.key.set(Some(key));
            self.item.set(Some(item));
        }
        Ok(self.key.get())
    }
}

#[methods(GROUP_BY)]
impl GroupBy {
    #[method(signature = "(iterable, key=None)")]
    fn __new__(class: &Type, vm: &Vm, iterable: &Value, function: Option<Value>) -> Result<Obj<GroupBy>> {
        let (source, generation) = (vm.get_iter(iterable)?, 0.into());
        let (group_key, item, key) = (Field::empty(), Field::empty(), Field::empty());
        vm.alloc_as(class, GroupBy { head: Header::new(), source, function, group_key, item, key, generation })
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        self.generation.update(|count| count + 1);
        while let Some(key) = self.peek(vm)? {
            if !self.group_key.get().map_or(Ok(false), |last| vm.equal(&last, &key))? {
                self.group_key.set(Some(key.clone()));
                let (parent, generation) = (self.to_obj(), self.generation.get());
                let group = vm.alloc(Grouper { head: Header::new(), parent, key: key.clone(), generation });
                return Ok(Some(tuple(vm, [key, group.into()])));
            }
            self.key.set(None);
            vm.poll()?;
        }
        Ok(None)
    }
}

#[class(name = "itertools._grouper", methods = [GROUPER, SELF_ITERATOR], gc)]
pub struct Grouper {
    parent: Obj<GroupBy>,
    key: Value,
    generation: usize,
}

#[methods(GROUPER)]
impl Grouper {
    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        if self.generation == self.parent.generation.get()
            && let Some(key) = self.parent.peek(vm)?
            && vm.equal(&self.key, &key)?
        {
            self.parent.key.set(None);
            return Ok(self.parent.item.take());
        }
        Ok(None)
    }
}
