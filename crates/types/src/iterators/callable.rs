//! `iter(callable, sentinel)`.

use imugi_core::*;

use crate::support::{builtin, empty_tuple};

#[class(name = "callable_iterator", export = "PyCallIter_Type", methods = [METHODS, super::SELF_ITERATOR], gc)]
pub struct CallableIterator {
    /// `None` once exhausted.
    callable: Field<Option<Value>>,
    sentinel: Value,
}

pub fn callable_iterator(vm: &Vm, callable: Value, sentinel: Value) -> Value {
    vm.alloc(CallableIterator { head: Header::new(), callable: Field::new(Some(callable)), sentinel }).into()
}

#[methods(METHODS)]
impl CallableIterator {
    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let Some(callable) = self.callable.get() else { return Ok(None) };
        match vm.suppress(&exc::StopIteration, vm.call(&callable, &[]))? {
            Some(item) if self.callable.is_set() && !vm.equal(&self.sentinel, &item)? => return Ok(Some(item)),
            _ => self.callable.set(None),
        }
        Ok(None)
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<(Value, Value)> {
        let iter = builtin(vm, "iter")?;
        Ok((
            iter,
            self.callable
                .get()
                .map_or(tuple!(vm, empty_tuple()), |callable| tuple!(vm, callable, self.sentinel.clone())),
        ))
    }
}
