//! The methods of `set` and `frozenset`.

use imugi_core::*;

use super::{FrozenSet, Set, SetIterator, Table};
use crate::class::object_state;
use crate::support::{any, constructor_args, join_reprs};

#[inline(always)]
fn table(set: &Value) -> &Table {
    Table::of(set).expect("the receiver is checked")
}

/// A set or a frozenset, whichever `model` is.
#[inline(always)]
fn like(vm: &Vm, model: &Value, table: Table) -> Value {
    if model.downcast::<Set>().is_some() {
        vm.alloc(Set::holding(table)).into()
    } else {
        vm.alloc(FrozenSet::holding(table)).into()
    }
}

/// The hash to look a key up by. A set stands for the frozenset that equals it.
#[inline(always)]
fn lookup_hash(vm: &Vm, key: &Value) -> Result<i64> {
    vm.hash(key).or_else(|_| match key.downcast::<Set>() {
        Some(set) => vm.catch(&exc::TypeError).map(|_| set.content_hash()),
        None => Err(vm.unhashable_error(key, "set element")),
    })
}

#[inline(always)]
fn compare(set: &BaseObject, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
    let set = set.to_value();
    let (left, Some(right)) = (table(&set), Table::of(other)) else { return Ok(Value::not_implemented()) };
    let (part, whole) = if matches!(op, CompareOp::Gt | CompareOp::Ge) { (right, left) } else { (left, right) };
    let test = if op == CompareOp::Ne { CompareOp::Eq } else { op };
    let holds = test.holds(Some(left.len().cmp(&right.len()))) && part.is_subset(vm, whole)?;
    Ok((holds != (op == CompareOp::Ne)).into())
}

comparisons!(COMPARISONS, BaseObject, compare);

fn symmetric_difference(vm: &Vm, set: &Value, other: &Value) -> Result<Table> {
    let result = Table::from_iterable(vm, other)?;
    result.toggle(vm, set).map(|()| result)
}

fn operate(vm: &Vm, op: BinaryOp, left: &Value, right: &Value) -> Result<Value> {
    let (Some(first), Some(second)) = (Table::of(left), Table::of(right)) else { return Ok(Value::not_implemented()) };
    let result = Table::default();
    match op {
        BinaryOp::And => result.fill_with_intersection(vm, first, right),
        BinaryOp::Sub => result.fill_with_difference(vm, first, right),
        BinaryOp::Xor => result.merge(vm, second).and_then(|()| result.toggle(vm, left)),
        _ => result.merge(vm, first).and_then(|()| result.merge(vm, second)),
    }?;
    Ok(like(vm, left, result))
}

fn intersect_all(vm: &Vm, set: &Table, others: &[Value]) -> Result<Table> {
    let Some((first, rest)) = others.split_first() else { return Ok(set.copy()) };
    rest.iter().try_fold(set.intersection(vm, first)?, |result, other| result.intersection(vm, other))
}

fn in_place(set: &Set, other: &Value, action: impl FnOnce() -> Result<()>) -> Result<Value> {
    if Table::of(other).is_some() { action().map(|()| set.into()) } else { Ok(Value::not_implemented()) }
}

#[methods(COMMON)]
impl BaseObject {
    #[method]
    fn __repr__(this: &Value, vm: &Vm) -> Result<TextBuilder> {
        let (name, keys) = (this.type_name(), table(this).iter().collect::<Vec<_>>());
        let describe = || match this.exact::<Set>() {
            _ if keys.is_empty() => Ok(format!("{name}()").as_str().into()),
            Some(_) => join_reprs(vm, "{", keys.into_iter(), "}"),
            None => join_reprs(vm, &format!("{name}({{"), keys.into_iter(), "})"),
        };
        let object = this.downcast::<BaseObject>().ok_or(Raised)?;
        Ok(vm.guard_repr(object, describe)?.unwrap_or_else(|| format!("{name}(...)").as_str().into()))
    }

    #[method]
    fn __len__(this: &Value) -> usize {
        table(this).len()
    }

    #[method]
    fn __sizeof__(this: &Value) -> usize {
        this.class().basic_size() + table(this).size_in_bytes()
    }

    #[method]
    fn __iter__(this: &Value, vm: &Vm) -> Obj<SetIterator> {
        SetIterator::new(vm, this, table(this).len())
    }

    #[method]
    fn __contains__(this: &Value, vm: &Vm, object: &Value) -> Result<bool> {
        table(this).contains_hashed(vm, object, lookup_hash(vm, object)?)
    }

    #[method]
    fn __reduce__(this: &Value, vm: &Vm) -> Result<Value> {
        Ok(tuple!(vm, this.class(), tuple!(vm, vm.to_list(this)?), object_state(vm, this, false)?))
    }

    #[method]
    fn __and__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        operate(vm, BinaryOp::And, this, value)
    }

    #[method]
    fn __rand__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        operate(vm, BinaryOp::And, value, this)
    }

    #[method]
    fn __or__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        operate(vm, BinaryOp::Or, this, value)
    }

    #[method]
    fn __ror__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        operate(vm, BinaryOp::Or, value, this)
    }

    #[method]
    fn __sub__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        operate(vm, BinaryOp::Sub, this, value)
    }

    #[method]
    fn __rsub__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        operate(vm, BinaryOp::Sub, value, this)
    }

    #[method]
    fn __xor__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        operate(vm, BinaryOp::Xor, this, value)
    }

    #[method]
    fn __rxor__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        operate(vm, BinaryOp::Xor, value, this)
    }

    /// Return a shallow copy.
    #[method]
    fn copy(this: &Value, vm: &Vm) -> Value {
        if this.exact::<FrozenSet>().is_some() { this.clone() } else { like(vm, this, table(this).copy()) }
    }

    /// Return a new set with the elements of this one and all the others.
    #[method]
    fn union(this: &Value, vm: &Vm, others: &[Value]) -> Result<Value> {
        let result = table(this).copy();
        others.iter().try_for_each(|other| result.update(vm, other))?;
        Ok(like(vm, this, result))
    }

    /// Return a new set with the elements common to this one and all the others.
    #[method]
    fn intersection(this: &Value, vm: &Vm, others: &[Value]) -> Result<Value> {
        Ok(like(vm, this, intersect_all(vm, table(this), others)?))
    }

    /// Return a new set with the elements of this one that are in none of the others.
    #[method]
    fn difference(this: &Value, vm: &Vm, others: &[Value]) -> Result<Value> {
        let result =
            others.first().map_or_else(|| Ok(table(this).copy()), |first| table(this).difference(vm, first))?;
        others.iter().skip(1).try_for_each(|other| result.subtract(vm, other))?;
        Ok(like(vm, this, result))
    }

    /// Return a new set with the elements that are in exactly one of the two.
    #[method]
    fn symmetric_difference(this: &Value, vm: &Vm, other: &Value) -> Result<Value> {
        Ok(like(vm, this, symmetric_difference(vm, this, other)?))
    }

    /// Return True if the two have no element in common.
    #[method]
    fn isdisjoint(this: &Value, vm: &Vm, other: &Value) -> Result<bool> {
        table(this).is_disjoint(vm, other)
    }

    /// Return True if other has every element of this set.
    #[method]
    fn issubset(this: &Value, vm: &Vm, other: &Value) -> Result<bool> {
        match Table::of(other) {
            Some(other) => table(this).is_subset(vm, other),
            None => Ok(table(this).intersection(vm, other)?.len() == table(this).len()),
        }
    }

    /// Return True if this set has every element of other.
    #[method]
    fn issuperset(this: &Value, vm: &Vm, other: &Value) -> Result<bool> {
        match Table::of(other) {
            Some(other) => other.is_subset(vm, table(this)),
            None => Ok(!any(vm.iterate(other)?, |key| Ok(!table(this).contains(vm, &key?)?))?),
        }
    }
}

#[methods(FROZEN)]
impl FrozenSet {
    #[method(signature = "(iterable=(), /)")]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Value> {
        let table = match constructor_args(vm, class, args, 0, 1)? {
            [iterable] if class.is(FrozenSet::declared_type()) => return FrozenSet::from_iterable(vm, iterable),
            [iterable] => Table::from_iterable(vm, iterable)?,
            _ => Table::default(),
        };
        Ok(vm.alloc_as(class, FrozenSet::holding(table))?.into())
    }

    #[method]
    fn __hash__(&self) -> i64 {
        if self.hash.get() == -1 {
            self.hash.set(self.content_hash());
        }
        self.hash.get()
    }
}

// The Rust names differ from Python's wherever they would hide the table's methods.
#[methods(MUTABLE)]
impl Set {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Set>> {
        vm.alloc_as(class, Set::holding(Table::default()))
    }

    #[method(signature = "(iterable=(), /)")]
    fn __init__(&self, vm: &Vm, iterable: Option<&Value>) -> Result<()> {
        self.clear();
        iterable.map_or(Ok(()), |iterable| self.update(vm, iterable))
    }

    #[method]
    fn __ior__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        in_place(self, value, || self.update(vm, value))
    }

    #[method]
    fn __iand__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        in_place(self, value, || self.intersection_update(vm, std::slice::from_ref(value)))
    }

    #[method]
    fn __isub__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        in_place(self, value, || self.subtract(vm, value))
    }

    #[method]
    fn __ixor__(&self, vm: &Vm, value: &Value) -> Result<Value> {
        in_place(self, value, || self.toggle(vm, value))
    }

    /// Add an element, unless it is present.
    #[method(name = "add")]
    fn add_element(&self, vm: &Vm, object: &Value) -> Result<()> {
        self.add(vm, object)
    }

    /// Remove an element, if it is present.
    #[method]
    fn discard(&self, vm: &Vm, object: &Value) -> Result<()> {
        self.discard_hashed(vm, object, lookup_hash(vm, object)?).map(drop)
    }

    /// Remove an element, or raise KeyError.
    #[method]
    fn remove(&self, vm: &Vm, object: &Value) -> Result<()> {
        if self.discard_hashed(vm, object, lookup_hash(vm, object)?)? { Ok(()) } else { Err(vm.key_error(object)) }
    }

    /// Remove and return some element, or raise KeyError.
    #[method(name = "pop")]
    fn pop_element(&self, vm: &Vm) -> Result<Value> {
        self.pop().ok_or_else(|| vm.error(&exc::KeyError, "pop from an empty set"))
    }

    /// Remove all elements.
    #[method(name = "clear")]
    fn remove_all(&self) {
        self.clear();
    }

    /// Add the elements of all the others.
    #[method(name = "update")]
    fn add_all(&self, vm: &Vm, others: &[Value]) -> Result<()> {
        others.iter().try_for_each(|other| self.update(vm, other))
    }

    /// Keep only the elements that all the others have.
    #[method]
    fn intersection_update(&self, vm: &Vm, others: &[Value]) -> Result<()> {
        intersect_all(vm, self, others).map(|result| self.swap(&result))
    }

    /// Remove the elements of all the others.
    #[method]
    fn difference_update(&self, vm: &Vm, others: &[Value]) -> Result<()> {
        others.iter().try_for_each(|other| self.subtract(vm, other))
    }

    /// Keep only the elements that are in exactly one of the two.
    #[method]
    fn symmetric_difference_update(&self, vm: &Vm, other: &Value) -> Result<()> {
        self.toggle(vm, other)
    }
}
