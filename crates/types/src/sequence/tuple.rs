//! The methods of `tuple`.

use imugi_core::*;

use super::common::*;
use crate::support::{any, constructor_args, join_reprs};

pub fn compare_items(vm: &Vm, op: CompareOp, left: &[Value], right: &[Value]) -> Result<Value> {
    for (left, right) in left.iter().zip(right) {
        if !vm.equal(left, right)? {
            return compare_unequal(vm, op, left, right);
        }
    }
    Ok(op.holds(Some(left.len().cmp(&right.len()))).into())
}

fn compare(tuple: &Tuple, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
    other
        .downcast::<Tuple>()
        .map_or(Ok(Value::not_implemented()), |other| compare_items(vm, op, tuple.items(), other.items()))
}

comparisons!(COMPARISONS, Tuple, compare);

/// An exact tuple with the same items.
fn exact(vm: &Vm, tuple: &Tuple) -> Obj<Tuple> {
    if tuple.class().is(Tuple::declared_type()) { tuple.to_obj() } else { Tuple::from_slice(vm, tuple.items()) }
}

#[methods(METHODS)]
impl Tuple {
    #[method(signature = "(iterable=(), /)")]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Tuple>> {
        let items = match constructor_args(vm, class, args, 0, 1)? {
            [iterable] => vm.to_tuple(iterable)?,
            _ => Tuple::empty().to_obj(),
        };
        if class.is(Tuple::declared_type()) { Ok(items) } else { Tuple::new_as(vm, class, items.items()) }
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<TextBuilder> {
        let describe = || join_reprs(vm, "(", self.items().iter().cloned(), if self.len() == 1 { ",)" } else { ")" });
        Ok(vm.guard_repr(self, describe)?.unwrap_or_else(|| "(...)".into()))
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        self.hash(vm)
    }

    #[method]
    fn __len__(&self) -> usize {
        self.len()
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Obj<TupleIterator> {
        TupleIterator::new(vm, self)
    }

    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        any(self.items(), |item| vm.equal(item, key))
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        match Subscript::parse(vm, "tuple", key)? {
            Subscript::Index(index) => match resolve_index(index, self.len()) {
                Some(position) => Ok(self.items()[position].clone()),
                None => Err(vm.index_error("tuple index out of range")),
            },
            Subscript::Slice(indices) => Ok(match indices.fit(self.len()) {
                whole if whole.count == self.len() && whole.step == 1 => exact(vm, self).into(),
                part => {
                    vm.check_memory(part.count, size_of::<Value>())?;
                    Tuple::new(vm, part.positions().map(|position| self.items()[position].clone())).into()
                }
            }),
        }
    }

    #[method]
    fn __add__(&self, vm: &Vm, value: &Value) -> Result<Obj<Tuple>> {
        let other = value.downcast::<Tuple>().ok_or_else(|| cannot_concatenate(vm, "tuple", value))?;
        if self.is_empty() || other.is_empty() {
            return Ok(exact(vm, if self.is_empty() { other } else { self }));
        }
        vm.check_memory(self.len() + other.len(), size_of::<Value>())?;
        let item = |index: usize| self.items().get(index).unwrap_or_else(|| &other.items()[index - self.len()]).clone();
        Ok(Tuple::new(vm, (0..self.len() + other.len()).map(item)))
    }

    #[method]
    #[method(name = "__rmul__")]
    fn __mul__(&self, vm: &Vm, value: &Value) -> Result<Obj<Tuple>> {
        Ok(match repetitions(vm, self.len(), value)? {
            1 => exact(vm, self),
            count => Tuple::new(vm, repeated(self.items(), count)),
        })
    }

    #[method]
    fn __getnewargs__(&self, vm: &Vm) -> (Obj<Tuple>,) {
        (exact(vm, self),)
    }

    /// Return the first index of value, or raise ValueError.
    #[method(signature = "(value, start=0, stop=sys.maxsize, /)")]
    fn index(&self, vm: &Vm, value: &Value, start: &Value, stop: &Value) -> Result<usize> {
        for position in search_range(vm, start, stop, || self.len())?.take_while(|&position| position < self.len()) {
            if vm.equal(&self.items()[position], value)? {
                return Ok(position);
            }
        }
        Err(vm.value_error("tuple.index(x): x not in tuple"))
    }

    /// Return the number of occurrences of value.
    #[method]
    fn count(&self, vm: &Vm, value: &Value) -> Result<usize> {
        self.items().iter().map(|item| vm.equal(item, value).map(usize::from)).sum()
    }
}
