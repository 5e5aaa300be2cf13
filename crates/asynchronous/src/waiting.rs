//! Awaiting a future, and the record of who does.

use imugi_core::{
    Dict, Field, Header, List, Obj, Object, Result, Tuple, Type, Value, Vm, class, exc, function, methods, name,
};

use crate::future::Future;

/// The futures that wait for one, for tools that draw the graph of calls.
#[derive(Default)]
pub struct Waiters {
    first: Field<Option<Value>>,
    /// As keys.
    others: Field<Option<Obj<Dict>>>,
}

trace_fields!(Waiters { first others });

impl Waiters {
    pub fn add(&self, vm: &Vm, waiter: &Value) -> Result<()> {
        if self.first.get().is_none_or(|first| first.is(waiter)) && !self.others.is_set() {
            self.first.set(Some(waiter.clone()));
            return Ok(());
        }
        let others = self.others.get().unwrap_or_else(|| Dict::new(vm));
        self.others.set(Some(others.clone()));
        self.first.take().iter().chain([waiter]).try_for_each(|waiter| others.set(vm, waiter, Value::none()))
    }

    pub fn discard(&self, vm: &Vm, waiter: &Value) -> Result<()> {
        self.first.set(self.first.take().filter(|first| !first.is(waiter)));
        self.others.get().map_or(Ok(()), |others| others.remove(vm, waiter).map(drop))
    }

    pub fn to_frozenset(&self, vm: &Vm) -> Result<Option<Value>> {
        let all = self.others.get().map(|others| others.keys()).or(self.first.get().map(|first| vec![first]));
        all.map(|all| vm.call(&imugi_types::FrozenSet::type_object().into(), &[List::new(vm, all).into()])).transpose()
    }
}

fn waiters_of<'a>(future: &'a Value, waiter: &Value) -> Option<&'a Waiters> {
    waiter.downcast::<Future>().and(future.downcast::<Future>()).map(|future| &future.core.waiters)
}

/// Records that one future waits for another.
#[function]
pub fn future_add_to_awaited_by(vm: &Vm, fut: &Value, waiter: &Value) -> Result<()> {
    waiters_of(fut, waiter).map_or(Ok(()), |waiters| waiters.add(vm, waiter))
}

/// Undoes future_add_to_awaited_by.
#[function]
pub fn future_discard_from_awaited_by(vm: &Vm, fut: &Value, waiter: &Value) -> Result<()> {
    waiters_of(fut, waiter).map_or(Ok(()), |waiters| waiters.discard(vm, waiter))
}

/// Yields its future once, and then returns the result.
#[class(name = "_asyncio.FutureIter", methods = [AWAITER], gc)]
pub struct Awaiter {
    future: Field<Option<Obj<Future>>>,
}

impl Awaiter {
    pub fn new(vm: &Vm, future: &Future) -> Obj<Awaiter> {
        vm.alloc(Awaiter { head: Header::new(), future: Field::new(Some(future.to_obj())) })
    }
}

#[methods(AWAITER)]
impl Awaiter {
    #[method]
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let Some(future) = self.future.get() else { return Ok(None) };
        if future.is_done() {
            let result = future.result_or_raise(vm)?;
            return if result.is_none() { Ok(None) } else { Err(vm.stop_iteration(result)) };
        } else if future.core.is_blocking.replace(true) {
            return Err(vm.runtime_error("await wasn't used with future"));
        }
        Ok(Some(future.into()))
    }

    #[method]
    fn send(&self, vm: &Vm, _value: &Value) -> Result<Value> {
        self.__next__(vm)?.ok_or_else(|| vm.stop_iteration(Value::none()))
    }

    #[method]
    fn throw(&self, vm: &Vm, kind: &Value, value: Option<&Value>, traceback: Option<&Value>) -> Result<()> {
        if value.is_some() {
            let message =
                "the (type, exc, tb) signature of throw() is deprecated, use the single-arg signature instead.";
            vm.warn(&exc::DeprecationWarning, message, 1)?;
        }
        let exception = match (kind.downcast::<Type>(), value.filter(|value| !value.is_none())) {
            (_, None) => kind.clone(),
            (Some(class), Some(value)) if value.class().is_subtype(class) => value.clone(),
            (Some(_), Some(value)) => {
                vm.call(kind, value.downcast().map_or(std::slice::from_ref(value), Tuple::items))?
            }
            (None, Some(_)) => return Err(vm.type_error("instance exception may not have a separate value")),
        };
        let exception = vm.instantiate_exception(&exception)?;
        let exception = exception.ok_or_else(|| vm.type_error("exceptions must derive from BaseException"))?;
        if let Some(traceback) = traceback.filter(|traceback| !traceback.is_none()) {
            vm.set_attr(exception.as_value(), name!("__traceback__"), traceback.clone())?;
        }
        self.close();
        Err(vm.restore(exception))
    }

    #[method]
    fn close(&self) {
        self.future.set(None);
    }
}
