//! `set` and `frozenset`.

mod algebra;
mod iterator;
mod methods;
mod table;

use std::cell::Cell;
use std::ops::Deref;

use imugi_core::{Header, Obj, Result, Value, Vm, class};
pub use iterator::SetIterator;
use methods::{COMMON, COMPARISONS, FROZEN, MUTABLE};
pub use table::Table;

use crate::CLASS_GETITEM;

/// An unordered collection of distinct objects.
#[class(name = "set", export = "PySet_Type", methods = [COMMON, COMPARISONS, MUTABLE, CLASS_GETITEM], subclassable,
        weakrefs, match_self)]
pub struct Set {
    table: Table,
}

/// An immutable, unordered collection of distinct objects.
#[class(name = "frozenset", export = "PyFrozenSet_Type", methods = [COMMON, COMPARISONS, FROZEN, CLASS_GETITEM],
        subclassable, weakrefs, match_self)]
pub struct FrozenSet {
    table: Table,
    /// -1 until it is known.
    hash: Cell<i64>,
}

impl Set {
    fn holding(table: Table) -> Set {
        Set { head: Header::new(), table }
    }

    pub fn new(vm: &Vm) -> Obj<Set> {
        vm.alloc(Set::holding(Table::default()))
    }

    pub fn from_iterable(vm: &Vm, iterable: &Value) -> Result<Obj<Set>> {
        Ok(vm.alloc(Set::holding(Table::from_iterable(vm, iterable)?)))
    }
}

impl FrozenSet {
    fn holding(table: Table) -> FrozenSet {
        FrozenSet { head: Header::new(), table, hash: Cell::new(-1) }
    }

    pub fn from_iterable(vm: &Vm, iterable: &Value) -> Result<Value> {
        if iterable.exact::<FrozenSet>().is_some() {
            return Ok(iterable.clone());
        }
        Ok(vm.alloc(FrozenSet::holding(Table::from_iterable(vm, iterable)?)).into())
    }
}

impl Deref for Set {
    type Target = Table;

    #[inline(always)]
    fn deref(&self) -> &Table {
        &self.table
    }
}

impl Deref for FrozenSet {
    type Target = Table;

    #[inline(always)]
    fn deref(&self) -> &Table {
        &self.table
    }
}
