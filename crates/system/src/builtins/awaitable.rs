//! The awaitable that `anext` returns when it has a default.

use imugi_core::{Field, Header, Obj, Object, Result, Special, Str, Value, Vm, class, exc, methods, name};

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

    fn forward(&self, vm: &Vm, method: &Str, args: &[Value]) -> Result<Value> {
        let iterator = match self.iterator.get() {
            Some(iterator) => iterator,
            None => vm.try_special(&self.awaitable, Special::Await, &[]).unwrap_or_else(|| {
                match self.awaitable.downcast::<imugi_interpreter::Generator>() {
                    Some(_) => Ok(self.awaitable.clone()),
                    None => Err(vm.type_error(format!("'{}' object can't be awaited", self.awaitable.type_name()))),
                }
            })?,
        };
        self.iterator.set(Some(iterator.clone()));
        let result = vm.suppress(&exc::StopAsyncIteration, vm.call_method(&iterator, method, args))?;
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
        self.forward(vm, name!("__next__"), &[]).map(Some)
    }

    #[method]
    fn send(&self, vm: &Vm, value: Value) -> Result<Value> {
        self.forward(vm, name!("send"), &[value])
    }

    #[method]
    fn throw(&self, vm: &Vm, args: &[Value]) -> Result<Value> {
        self.forward(vm, name!("throw"), args)
    }

    #[method]
    fn close(&self, vm: &Vm) -> Result<Value> {
        self.forward(vm, name!("close"), &[])
    }
}
