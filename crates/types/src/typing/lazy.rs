//! The lazily evaluated parts of type parameters and aliases, and `NoDefault`.

use imugi_core::*;

use super::{join_types, type_repr};

/// A value that a function computes when it is first wanted.
#[derive(Default)]
pub struct Lazy {
    pub value: Field<Option<Value>>,
    pub function: Field<Option<Value>>,
}

impl Trace for Lazy {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.value.trace(visitor);
        self.function.trace(visitor);
    }

    fn clear_references(&self) {
        self.value.set(None);
        self.function.set(None);
    }
}

impl Lazy {
    pub fn known(value: Option<Value>) -> Lazy {
        Lazy { value: Field::new(value), function: Field::empty() }
    }

    pub fn deferred(function: &Value) -> Lazy {
        Lazy { value: Field::empty(), function: Field::new(Some(function.clone())) }
    }

    pub fn get(&self, vm: &Vm) -> Result<Option<Value>> {
        if let (None, Some(function)) = (self.value.get(), self.function.get()) {
            self.value.set(Some(vm.call(&function, &[])?));
        }
        Ok(self.value.get())
    }

    /// A function that gives the value in one of `annotationlib`'s formats.
    pub fn evaluator(&self, vm: &Vm) -> Option<Value> {
        self.function
            .get()
            .or_else(|| Some(vm.alloc(ConstEvaluator { head: Header::new(), value: self.value.get()? }).into()))
    }
}

#[class(name = "_typing._ConstEvaluator", methods = [EVALUATOR], gc)]
pub struct ConstEvaluator {
    value: Value,
}

#[methods(EVALUATOR)]
impl ConstEvaluator {
    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        Ok(format!("<constevaluator {}>", vm.repr(&self.value)?))
    }

    #[method]
    fn __call__(&self, vm: &Vm, format: i32) -> Result<Value> {
        const STRING: i32 = 4;
        match self.value.downcast::<Tuple>() {
            _ if format != STRING => Ok(self.value.clone()),
            Some(types) => format!("({})", join_types(vm, types.items(), ", ")?).into_result(vm),
            None => type_repr(vm, &self.value).into_result(vm),
        }
    }
}

/// The type of the NoDefault singleton.
#[class(name = "NoDefaultType", methods = [NO_DEFAULT])]
pub struct NoDefaultType {}

#[derive(Default)]
struct NoDefault(std::cell::OnceCell<Value>);

pub fn no_default(vm: &Vm) -> Value {
    vm.state::<NoDefault>().0.get_or_init(|| vm.alloc(NoDefaultType { head: Header::new() }).into()).clone()
}

#[methods(NO_DEFAULT)]
impl NoDefaultType {
    #[method]
    fn __new__(_class: &Type, vm: &Vm) -> Value {
        no_default(vm)
    }

    #[method]
    fn __repr__(&self) -> &'static str {
        "typing.NoDefault"
    }

    #[method]
    fn __reduce__(&self) -> &'static str {
        "NoDefault"
    }
}
