//! The awaitable that `anext` returns when it has a default.

use imugi_core::{Field, Header, Obj, Object, Result, Value, Vm, class, exc, methods, name};
use imugi_interpreter::Resumed;
use imugi_interpreter::runtime::iteration::await_iterator;

#[class(name = "anext_awaitable", methods = [METHODS], gc)]
pub struct NextOrDefault {
    awaitable: Value,
    default: Value,
    iterator: Field<Option<Value>>,
}

impl NextOrDefault {
    pub fn new(vm: &Vm, awaitable: Value, default: Value) -> Obj<NextOrDefault> {
        vm.alloc(NextOrDefault { head: Header::new(), awaitable, default, iterator: Field::empty() })
    }

    fn forward(&self, vm: &Vm, action: impl FnOnce(&Value) -> Result<Value>) -> Result<Value> {
        let iterator = match self.iterator.get() {
            Some(iterator) => iterator,
            None => await_iterator(vm, &self.awaitable)?
                .ok_or_else(|| vm.type_error(format!("'{}' object can't be awaited", self.awaitable.type_name())))?,
        };
        self.iterator.set(Some(iterator.clone()));
        let result = vm.suppress(&exc::StopAsyncIteration, action(&iterator))?;
        result.ok_or_else(|| vm.stop_iteration(self.default.clone()))
    }
}

#[methods(METHODS)]
impl NextOrDefault {
    #[method]
    #[method(name = "__iter__")]
    fn __await__(&self) -> Value {
        self.to_value()
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        self.send(vm, Value::none()).map(Some)
    }

    #[method]
    fn send(&self, vm: &Vm, value: Value) -> Result<Value> {
        self.forward(vm, |iterator| Resumed::by_sending(vm, iterator, &value)?.into_item(vm))
    }

    #[method]
    fn throw(&self, vm: &Vm, args: &[Value]) -> Result<Value> {
        self.forward(vm, |iterator| vm.call_method(iterator, name!("throw"), args))
    }

    #[method]
    fn close(&self, vm: &Vm) -> Result<Value> {
        self.forward(vm, |iterator| vm.call_method(iterator, name!("close"), &[]))
    }
}
