//! The iterator over a set.

use std::cell::Cell;

use imugi_core::*;

use super::Table;
use crate::support::builtin;

#[class(name = "set_iterator", export = "PySetIter_Type", methods = [METHODS, crate::iterators::SELF_ITERATOR], gc)]
pub struct SetIterator {
    /// `None` once exhausted.
    set: Field<Option<Value>>,
    position: Cell<usize>,
    /// The set's length at the start, or a length that no set has once it was seen to change.
    length: Cell<usize>,
    remaining: Cell<usize>,
}

impl SetIterator {
    pub(super) fn new(vm: &Vm, set: &Value, length: usize) -> Obj<SetIterator> {
        let (set, length) = (Field::new(Some(set.clone())), Cell::new(length));
        vm.alloc(SetIterator { head: Header::new(), set, position: 0.into(), remaining: length.clone(), length })
    }

    #[inline]
    pub fn advance(&self, vm: &Vm) -> Result<Option<Value>> {
        let set = self.set.get();
        let Some(table) = set.as_ref().and_then(Table::of) else { return Ok(None) };
        if table.len() != self.length.get() {
            self.length.set(usize::MAX);
            return Err(vm.runtime_error("Set changed size during iteration"));
        }
        let Some((position, key, _)) = table.entry_from(self.position.get()) else {
            self.set.set(None);
            return Ok(None);
        };
        self.position.set(position + 1);
        self.remaining.set(self.remaining.get().saturating_sub(1));
        Ok(Some(key))
    }
}

#[methods(METHODS)]
impl SetIterator {
    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        self.advance(vm)
    }

    #[method]
    fn __length_hint__(&self) -> usize {
        let is_valid =
            self.set.get().as_ref().and_then(Table::of).is_some_and(|table| table.len() == self.length.get());
        if is_valid { self.remaining.get() } else { 0 }
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<(Value, (Obj<List>,))> {
        let twin = SetIterator::new(vm, &self.set.get().unwrap_or_default(), self.length.get());
        twin.position.set(self.position.get());
        Ok((builtin(vm, "iter")?, (vm.to_list(twin.as_value())?,)))
    }
}
