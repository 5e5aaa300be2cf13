//! `_functools`: the module, `reduce` and `cmp_to_key`.

mod cache;
mod partial;

use imugi_core::*;

use crate::support::comparisons;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![reduce, cmp_to_key]);
    module.add_type(vm, cache::Cache::type_object());
    module.add_type(vm, partial::Partial::type_object());
    module.add_type(vm, partial::Placeholder::type_object());
    module.add(vm, "Placeholder", partial::Placeholder::get(vm))
}

#[methods(BINDS_AS_METHOD)]
impl BaseObject {
    #[method]
    fn __get__(this: &Value, vm: &Vm, instance: &Value, _owner: Option<&Value>) -> Value {
        if instance.is_none() { this.clone() } else { BoundMethod::new(vm, this.clone(), instance.clone()).into() }
    }
}

/// Folds an iterable from the left with a function of two arguments.
#[function(signature = "(function, iterable, /, initial=<unrepresentable>)")]
fn reduce(vm: &Vm, function: &Value, iterable: &Value, initial: Option<Value>) -> Result<Value> {
    let items = vm.suppress(&exc::TypeError, vm.iterate(iterable))?;
    let mut items = items.ok_or_else(|| vm.type_error("reduce() arg 2 must support iteration"))?;
    let first = initial.map(Ok).or_else(|| items.next());
    let first = first.ok_or_else(|| vm.type_error("reduce() of empty iterable with no initial value"))??;
    items.try_fold(first, |total, item| vm.call(function, &[total, item?]))
}

/// Turns a three-way comparison into a key function.
#[function(signature = "(mycmp)")]
fn cmp_to_key(vm: &Vm, comparison: Value) -> Obj<KeyWrapper> {
    vm.alloc(KeyWrapper { head: Header::new(), comparison, object: Field::empty() })
}

#[class(name = "functools.KeyWrapper", methods = [KEY_WRAPPER, KEY_WRAPPER_ORDER], gc)]
struct KeyWrapper {
    comparison: Value,
    object: Field<Option<Value>>,
}

impl KeyWrapper {
    fn compare(&self, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
        let other = other.downcast::<KeyWrapper>().ok_or_else(|| vm.type_error("other argument must be K instance"))?;
        let (left, right) = self.object.get().zip(other.object.get()).ok_or_else(|| vm.attribute_error("object"))?;
        vm.compare(op, &vm.call(&self.comparison, &[left, right])?, &0.into())
    }
}

comparisons!(KEY_WRAPPER_ORDER, KeyWrapper, KeyWrapper::compare);

#[methods(KEY_WRAPPER)]
impl KeyWrapper {
    #[method(signature = "(obj)")]
    fn __call__(&self, vm: &Vm, object: Value) -> Obj<KeyWrapper> {
        let (comparison, object) = (self.comparison.clone(), Field::new(Some(object)));
        vm.alloc(KeyWrapper { head: Header::new(), comparison, object })
    }

    #[getter]
    fn obj(&self) -> Option<Value> {
        self.object.get()
    }

    #[setter]
    fn set_obj(&self, object: Option<Value>) {
        self.object.set(object);
    }

    #[getter]
    fn __text_signature__(&self) -> &'static str {
        "(obj)"
    }
}
