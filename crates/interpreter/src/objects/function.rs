//! Python functions.

use std::cell::Cell;

use imugi_bytecode::flags;
use imugi_core::watch::Fact;
use imugi_core::{
    Args, BoundMethod, CellObject, Dict, Field, Header, Module, Obj, Object, Result, Str, Tuple, Type, Value, Vm,
};
use imugi_core::{class, methods, name};

use crate::Code;
use crate::body::Body;

/// Makes a function from a code object and a dict of globals.
#[class(name = "function", export = "PyFunction_Type", methods = [FUNCTION, imugi_types::INSTANCE_DICT], dict,
        weakrefs, method_descriptor)]
pub struct Function {
    pub globals: Obj<Dict>,
    pub builtins: Value,
    /// These two are unset while they are the code's.
    pub name: Field<Option<Obj<Str>>>,
    pub qualname: Field<Option<Obj<Str>>>,
    pub code: Field<Obj<Code>>,
    pub defaults: Field<Option<Obj<Tuple>>>,
    pub kwdefaults: Field<Option<Obj<Dict>>>,
    /// As many cells as the code has free variables.
    pub closure: Field<Option<Obj<Tuple>>>,
    doc: Field<Option<Value>>,
    /// The code's, or null before the first call.
    pub body: Cell<*const Body>,
    /// Earlier codes, which frames may still be running, as nested pairs.
    retired: Field<Option<Value>>,
    pub module: Field<Option<Value>>,
    pub annotations: Field<Option<Value>>,
    pub annotate: Field<Option<Value>>,
    pub type_params: Field<Option<Value>>,
    /// Whether compiled code relies on the code and defaults.
    pub is_watched: Cell<bool>,
}

const _: () = {
    use std::mem::offset_of;
    assert!(offset_of!(Function, code) == 48 && offset_of!(Function, closure) == 72);
    assert!(offset_of!(Function, module) == 104 && size_of::<Function>() <= 152);
};

impl Function {
    pub fn new(vm: &Vm, code: &Code, globals: &Dict) -> Obj<Function> {
        let builtins = match globals.get_str(name!("__builtins__")) {
            Some(builtins) => builtins.downcast::<Module>().map_or(builtins.clone(), |module| module.dict(vm).into()),
            None => crate::frame::Frame::top(vm)
                .map_or_else(|| vm.builtins().to_value(), |frame| frame.function().builtins.clone()),
        };
        Function::with_builtins(vm, code, globals, builtins)
    }

    #[inline]
    pub(crate) fn with_builtins(vm: &Vm, code: &Code, globals: &Dict, builtins: Value) -> Obj<Function> {
        vm.alloc(Function {
            head: Header::new(),
            globals: globals.to_obj(),
            builtins,
            name: Field::empty(),
            qualname: Field::empty(),
            code: Field::new(code.to_obj()),
            defaults: Field::empty(),
            kwdefaults: Field::empty(),
            closure: Field::empty(),
            doc: Field::empty(),
            body: Cell::new(std::ptr::null()),
            retired: Field::empty(),
            module: Field::new(globals.get_str(name!("__name__"))),
            annotations: Field::empty(),
            annotate: Field::empty(),
            type_params: Field::empty(),
            is_watched: Cell::new(false),
        })
    }

    pub fn code(&self) -> Obj<Code> {
        self.code.get()
    }

    pub fn name(&self) -> Obj<Str> {
        self.name.get().unwrap_or_else(|| self.code().fields.name.clone())
    }

    pub fn qualname(&self) -> Obj<Str> {
        self.qualname.get().unwrap_or_else(|| self.code().fields.qualname.clone())
    }

    /// The body lives as long as the function.
    #[inline(always)]
    pub fn body(&self, vm: &Vm) -> Result<&Body> {
        if self.body.get().is_null() {
            self.prepare(vm)?;
        }
        // SAFETY: the function keeps every code that it has had.
        Ok(unsafe { &*self.body.get() })
    }

    /// The body, unless no function with this code has needed it.
    pub fn existing_body(&self, vm: &Vm) -> Option<&Body> {
        self.code().existing_body()?;
        self.body(vm).inspect_err(|_| drop(vm.take_exception())).ok()
    }

    #[inline(never)]
    fn prepare(&self, vm: &Vm) -> Result<()> {
        let (code, closure) = (self.code(), self.closure.get());
        let cells = closure.as_deref().map_or(&[][..], Tuple::items);
        if cells.len() != code.free_count() || cells.iter().any(|cell| cell.exact::<CellObject>().is_none()) {
            return Err(
                vm.type_error(format!("code object requires a closure of exactly length {}", code.free_count()))
            );
        }
        self.body.set(code.body(vm, false)?);
        Ok(())
    }

    /// One of the closure's cells. The function's body exists, and `index` is below its number of free variables.
    #[inline(always)]
    pub(crate) fn cell(&self, index: usize) -> &CellObject {
        // SAFETY: `prepare` checked the closure, which does not change afterwards.
        unsafe { self.closure.peek().as_ref().unwrap_unchecked().items().get_unchecked(index).cast() }
    }

    fn audit_read(&self, vm: &Vm, name: &str) -> Result<()> {
        vm.audit("object.__getattr__", || [self.into(), Str::new(vm, name).into()])
    }

    fn audit_write(&self, vm: &Vm, name: &str, value: Option<&Value>) -> Result<()> {
        let value = value.filter(|value| !value.is_none());
        let event = if value.is_some() { "object.__setattr__" } else { "object.__delattr__" };
        vm.audit(event, || [self.into(), Str::new(vm, name).into()].into_iter().chain(value.cloned()))
    }

    fn changed(&self, vm: &Vm) {
        if self.is_watched.get() {
            vm.interpreter.watchpoints.fire(vm, self.address(), Fact::Other);
        }
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        if self.is_watched.get() {
            Vm::current().interpreter.watchpoints.forget(self.address());
        }
    }
}

/// A new attribute value, which must be a `T`.
fn required<T: Object>(vm: &Vm, value: Option<&Value>, name: &str, kind: &str) -> Result<Obj<T>> {
    value
        .and_then(Value::downcast)
        .map(T::to_obj)
        .ok_or_else(|| vm.type_error(format!("{name} must be set to a {kind} object")))
}

/// As `required`, but `None` or deleting unsets the attribute.
fn optional<T: Object>(vm: &Vm, value: Option<&Value>, name: &str, kind: &str) -> Result<Option<Obj<T>>> {
    value.filter(|value| !value.is_none()).map(|value| required(vm, Some(value), name, kind)).transpose()
}

/// One of the constructor's optional arguments, which must be a `T`.
fn argument<'a, T: Object>(vm: &Vm, value: Option<&'a Value>, which: &str) -> Result<Option<&'a T>> {
    let wrong = || vm.type_error(format!("arg {which} must be None or {}", T::declared_type().spec().name));
    value.map(|value| value.downcast().ok_or_else(wrong)).transpose()
}

#[methods(FUNCTION)]
impl Function {
    #[method(signature = "(code, globals, name=None, argdefs=None, closure=None, kwdefaults=None)")]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        code: &Code,
        globals: &Dict,
        name: Option<&Str>,
        defaults: Option<&Value>,
        closure: Option<&Value>,
        kwdefaults: Option<&Value>,
    ) -> Result<Obj<Function>> {
        let defaults = argument::<Tuple>(vm, defaults, "4 (defaults)")?;
        let (closure, kwdefaults) =
            (argument::<Tuple>(vm, closure, "5 (closure)")?, argument::<Dict>(vm, kwdefaults, "6 (kwdefaults)")?);
        let (cells, wanted) = (closure.map_or(&[][..], Tuple::items), code.free_count());
        if closure.is_none() && wanted > 0 {
            return Err(vm.type_error("arg 5 (closure) must be tuple"));
        } else if cells.len() != wanted {
            return Err(vm.value_error(format!(
                "{} requires closure of length {wanted}, not {}",
                code.fields.name,
                cells.len()
            )));
        } else if let Some(other) = cells.iter().find(|cell| cell.exact::<CellObject>().is_none()) {
            return Err(vm.type_error(format!("arg 5 (closure) expected cell, found {}", other.type_name())));
        }
        vm.audit("function.__new__", || [code.into()])?;
        let function = Function::new(vm, code, globals);
        function.name.set(name.map(Object::to_obj));
        function.defaults.set(defaults.map(Object::to_obj));
        function.closure.set(closure.map(Object::to_obj));
        function.kwdefaults.set(kwdefaults.map(Object::to_obj));
        Ok(function)
    }

    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        crate::run::call(vm, self, args)
    }

    #[method(signature = "(instance, owner=None, /)")]
    fn __get__(&self, vm: &Vm, instance: &Value, _owner: &Value) -> Value {
        if instance.is_none() { self.into() } else { BoundMethod::new(vm, self.into(), instance.clone()).into() }
    }

    #[method]
    fn __repr__(&self) -> String {
        format!("<function {} at {:#x}>", self.qualname(), self.address())
    }

    #[getter]
    fn __globals__(&self) -> Obj<Dict> {
        self.globals.clone()
    }

    #[getter]
    fn __builtins__(&self) -> Value {
        self.builtins.clone()
    }

    #[getter]
    fn __closure__(&self) -> Option<Obj<Tuple>> {
        self.closure.get()
    }

    #[getter]
    fn __name__(&self) -> Obj<Str> {
        self.name()
    }

    #[setter(name = "__name__")]
    fn set_name(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        required(vm, value, "__name__", "string").map(|name| self.name.set(Some(name)))
    }

    #[getter]
    fn __qualname__(&self) -> Obj<Str> {
        self.qualname()
    }

    #[setter(name = "__qualname__")]
    fn set_qualname(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        required(vm, value, "__qualname__", "string").map(|name| self.qualname.set(Some(name)))
    }

    #[getter]
    fn __code__(&self, vm: &Vm) -> Result<Obj<Code>> {
        self.audit_read(vm, "__code__").map(|()| self.code())
    }

    #[setter(name = "__code__")]
    fn set_code(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let code = required::<Code>(vm, value, "__code__", "code")?;
        self.audit_write(vm, "__code__", value)?;
        let (cells, wanted) = (self.closure.get().map_or(0, |closure| closure.len()), code.free_count());
        if cells != wanted {
            return Err(vm.value_error(format!(
                "{}() requires a code object with {cells} free vars, not {wanted}",
                self.name()
            )));
        }
        let kinds = flags::GENERATOR | flags::COROUTINE | flags::ASYNC_GENERATOR;
        if (code.fields.flags ^ self.code().fields.flags) & kinds != 0 {
            let message = "Assigning a code object of non-matching type is deprecated (e.g., from a generator to a plain function)";
            vm.warn(&imugi_core::exc::DeprecationWarning, message, 1)?;
        }
        self.name.set(Some(self.name()));
        self.qualname.set(Some(self.qualname()));
        self.doc.set(Some(self.__doc__()));
        let old = self.code.replace(code);
        if !self.body.replace(std::ptr::null()).is_null() {
            self.retired.set(Some(Tuple::new(vm, [old.into(), self.retired.take().unwrap_or_default()]).into()));
        }
        self.changed(vm);
        Ok(())
    }

    #[getter]
    fn __defaults__(&self, vm: &Vm) -> Result<Option<Obj<Tuple>>> {
        self.audit_read(vm, "__defaults__").map(|()| self.defaults.get())
    }

    #[setter(name = "__defaults__")]
    fn set_defaults(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        self.audit_write(vm, "__defaults__", value)?;
        self.defaults.set(optional(vm, value, "__defaults__", "tuple")?);
        self.changed(vm);
        Ok(())
    }

    #[getter]
    fn __kwdefaults__(&self, vm: &Vm) -> Result<Option<Obj<Dict>>> {
        self.audit_read(vm, "__kwdefaults__").map(|()| self.kwdefaults.get())
    }

    #[setter(name = "__kwdefaults__")]
    fn set_kwdefaults(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        self.audit_write(vm, "__kwdefaults__", value)?;
        self.kwdefaults.set(optional(vm, value, "__kwdefaults__", "dict")?);
        self.changed(vm);
        Ok(())
    }

    #[getter]
    fn __doc__(&self) -> Value {
        let code = self.code();
        let docstring = || code.consts().items().first().filter(|_| code.has_flag(flags::HAS_DOCSTRING)).cloned();
        self.doc.get().or_else(docstring).unwrap_or_default()
    }

    #[setter(name = "__doc__")]
    fn set_doc(&self, value: Option<Value>) {
        self.doc.set(Some(value.unwrap_or_default()));
    }

    #[getter]
    fn __module__(&self) -> Option<Value> {
        self.module.get()
    }

    #[setter(name = "__module__")]
    fn set_module(&self, value: Option<Value>) {
        self.module.set(value);
    }

    #[getter]
    fn __annotate__(&self) -> Option<Value> {
        self.annotate.get()
    }

    #[setter(name = "__annotate__")]
    fn set_annotate(&self, vm: &Vm, value: Value) -> Result<()> {
        if !value.is_none() {
            if !value.class().has(imugi_core::Special::Call) {
                return Err(vm.type_error("__annotate__ must be callable or None"));
            }
            self.annotations.set(None);
        }
        self.annotate.set(Some(value));
        Ok(())
    }

    #[getter]
    fn __annotations__(&self, vm: &Vm) -> Result<Option<Value>> {
        if !self.annotations.is_set() {
            let annotations = match self.annotate.get().filter(|annotate| !annotate.is_none()) {
                Some(annotate) => vm.call(&annotate, &[1.into()])?,
                None => Dict::new(vm).into(),
            };
            if annotations.downcast::<Dict>().is_none() {
                return Err(
                    vm.type_error(format!("__annotate__ returned non-dict of type '{}'", annotations.type_name()))
                );
            }
            self.annotations.set(Some(annotations));
        }
        Ok(self.annotations.get())
    }

    #[setter(name = "__annotations__")]
    fn set_annotations(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        self.annotations.set(optional::<Dict>(vm, value, "__annotations__", "dict")?.map(Value::from));
        self.annotate.set(None);
        Ok(())
    }

    #[getter]
    fn __type_params__(&self) -> Value {
        self.type_params.get().unwrap_or_else(|| Tuple::empty().into())
    }

    #[setter(name = "__type_params__")]
    fn set_type_params(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        required::<Tuple>(vm, value, "__type_params__", "tuple").map(|params| self.type_params.set(Some(params.into())))
    }
}
