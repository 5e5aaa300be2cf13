//! `_contextvars`. Contexts share a dict until one of them writes, so copying one is quick.

use std::cell::Cell;

use imugi_core::*;
use imugi_support::context_stamp;

use crate::support::GENERIC;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_type(vm, Context::type_object());
    module.add_type(vm, Variable::type_object());
    module.add_type(vm, Token::type_object());
    module.add_functions(vm, functions![copy_context]);
    let attributes = Token::type_object().dict(vm);
    if attributes.get_str(name!("MISSING")).is_none() {
        attributes.set_str(name!("MISSING"), vm.alloc(Missing { head: Header::new() }).into());
    }
    Ok(())
}

/// Each thread's context.
#[derive(Default)]
struct Current(Field<Option<Obj<Context>>>);

/// A mapping from context variables to their values.
#[class(name = "_contextvars.Context", methods = [CONTEXT], weakrefs)]
struct Context {
    values: Field<Obj<Dict>>,
    is_entered: Cell<bool>,
}

impl Context {
    fn with_values(vm: &Vm, values: Obj<Dict>) -> Obj<Context> {
        vm.alloc(Context { head: Header::new(), values: Field::new(values), is_entered: false.into() })
    }

    fn current(vm: &Vm) -> Obj<Context> {
        let current = vm.thread_state::<Current>();
        current.0.get().unwrap_or_else(|| {
            let context = Context::with_values(vm, Dict::new(vm));
            current.0.set(Some(context.clone()));
            context
        })
    }

    fn switch(vm: &Vm, context: Option<Obj<Context>>) -> Option<Obj<Context>> {
        context_stamp::expire();
        vm.thread_state::<Current>().0.replace(context)
    }

    fn writable(&self, vm: &Vm) -> Obj<Dict> {
        context_stamp::expire();
        // One reference is the field's and one is this function's.
        let values = self.values.get();
        if values.head.count() > 2 {
            self.values.set(values.copy(vm));
        }
        self.values.get()
    }

    fn find(&self, vm: &Vm, key: &Value) -> Result<Option<Value>> {
        if key.exact::<Variable>().is_none() {
            return Err(vm.type_error(format!("a ContextVar key was expected, got {}", vm.repr(key)?)));
        }
        self.values.get().get(vm, key)
    }

    fn view(&self, vm: &Vm, method: &Str) -> Result<Value> {
        vm.call_method(self.values.get().as_value(), method, &[])
    }
}

/// A copy of the current context.
#[function]
fn copy_context(vm: &Vm) -> Obj<Context> {
    Context::current(vm).copy(vm)
}

#[methods(CONTEXT)]
impl Context {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Context>> {
        if !args.values().is_empty() {
            return Err(vm.type_error("Context() does not accept any arguments"));
        }
        Ok(Context::with_values(vm, Dict::new(vm)))
    }

    /// Calls a function in this context.
    #[method(signature = "(callable, /, *args, **kwargs)")]
    fn run(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        let missing = || vm.type_error("run() missing 1 required positional argument");
        let (function, args) = args.split_first().ok_or_else(missing)?;
        if self.is_entered.replace(true) {
            return Err(
                vm.runtime_error(format!("cannot enter context: {} is already entered", vm.repr(&self.into())?))
            );
        }
        let previous = Context::switch(vm, Some(self.to_obj()));
        let result = vm.call_args(function, args);
        Context::switch(vm, previous);
        self.is_entered.set(false);
        result
    }

    /// A shallow copy.
    #[method]
    fn copy(&self, vm: &Vm) -> Obj<Context> {
        Context::with_values(vm, self.values.get())
    }

    #[method(signature = "(key, default=None, /)")]
    fn get(&self, vm: &Vm, key: &Value, default: Value) -> Result<Value> {
        Ok(self.find(vm, key)?.unwrap_or(default))
    }

    #[method]
    fn keys(&self, vm: &Vm) -> Result<Value> {
        self.view(vm, name!("keys"))
    }

    #[method]
    fn values(&self, vm: &Vm) -> Result<Value> {
        self.view(vm, name!("values"))
    }

    #[method]
    fn items(&self, vm: &Vm) -> Result<Value> {
        self.view(vm, name!("items"))
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Result<Value> {
        self.view(vm, name!("__iter__"))
    }

    #[method]
    fn __len__(&self) -> usize {
        self.values.get().len()
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        self.find(vm, key)?.ok_or_else(|| vm.key_error(key))
    }

    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        Ok(self.find(vm, key)?.is_some())
    }

    #[method]
    fn __eq__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        let Some(other) = other.exact::<Context>() else { return Ok(Value::not_implemented()) };
        vm.compare(CompareOp::Eq, self.values.get().as_value(), other.values.get().as_value())
    }
}

/// A variable with a value in each context.
#[class(name = "_contextvars.ContextVar", methods = [VARIABLE, GENERIC], gc)]
struct Variable {
    name: Value,
    default: Option<Value>,
}

#[methods(VARIABLE)]
impl Variable {
    #[method(signature = "(name, /, *, default=<unrepresentable>)")]
    fn __new__(_class: &Type, vm: &Vm, name: Value, default: Option<Value>) -> Result<Obj<Variable>> {
        if name.downcast::<Str>().is_none() {
            return Err(vm.type_error("context variable name must be a str"));
        }
        vm.hash(&name)?;
        Ok(vm.alloc(Variable { head: Header::new(), name, default }))
    }

    #[getter]
    fn name(&self) -> Value {
        self.name.clone()
    }

    /// The value in the current context, or else a default.
    #[method]
    fn get(&self, vm: &Vm, default: Option<Value>) -> Result<Value> {
        let value = Context::current(vm).values.get().get(vm, &self.into())?;
        value
            .or(default)
            .or_else(|| self.default.clone())
            .ok_or_else(|| vm.raise_call(exc::LookupError.ready(), &[self.into()]))
    }

    /// Sets the value in the current context, and returns a token for reset().
    #[method]
    fn set(&self, vm: &Vm, value: Value) -> Result<Obj<Token>> {
        let context = Context::current(vm);
        let values = context.writable(vm);
        let old = values.get(vm, &self.into())?;
        values.set(vm, &self.into(), value)?;
        Ok(vm.alloc(Token { head: Header::new(), context, variable: self.to_obj(), old, is_used: false.into() }))
    }

    /// Undoes the set() that gave the token.
    #[method]
    fn reset(&self, vm: &Vm, value: &Value) -> Result<()> {
        let Some(token) = value.exact::<Token>() else {
            return Err(vm.type_error(format!("expected an instance of Token, got {}", vm.repr(value)?)));
        };
        if token.is_used.get() {
            return Err(vm.runtime_error(format!("{} has already been used once", vm.repr(value)?)));
        } else if token.variable.address() != self.address() {
            return Err(vm.value_error(format!("{} was created by a different ContextVar", vm.repr(value)?)));
        } else if token.context.address() != Context::current(vm).address() {
            return Err(vm.value_error(format!("{} was created in a different Context", vm.repr(value)?)));
        }
        token.is_used.set(true);
        match &token.old {
            Some(old) => token.context.writable(vm).set(vm, &self.into(), old.clone()),
            None => token.context.writable(vm).remove(vm, &self.into()).map(drop),
        }
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let default = self.default.as_ref().map(|value| vm.repr(value)).transpose()?;
        let default = default.map(|text| format!(" default={text}")).unwrap_or_default();
        Ok(format!("<ContextVar name={}{default} at {:#x}>", vm.repr(&self.name)?, self.address()))
    }
}

/// Records a variable's value from before it was set.
#[class(name = "_contextvars.Token", methods = [TOKEN, GENERIC], gc)]
struct Token {
    context: Obj<Context>,
    variable: Obj<Variable>,
    old: Option<Value>,
    is_used: Cell<bool>,
}

#[methods(TOKEN)]
impl Token {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, _args: Args<'_>) -> Result<()> {
        Err(vm.runtime_error("Tokens can only be created by ContextVars"))
    }

    #[getter]
    fn var(&self) -> Obj<Variable> {
        self.variable.clone()
    }

    #[getter]
    fn old_value(&self, vm: &Vm) -> Option<Value> {
        self.old.clone().or_else(|| self.class().lookup(vm, name!("MISSING")))
    }

    #[method]
    fn __enter__(&self) -> Value {
        self.into()
    }

    #[method]
    fn __exit__(&self, vm: &Vm, _exception: &[Value]) -> Result<()> {
        self.variable.reset(vm, &self.into())
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let used = if self.is_used.get() { " used" } else { "" };
        Ok(format!("<Token{used} var={} at {:#x}>", vm.repr(self.variable.as_value())?, self.address()))
    }
}

#[class(name = "Token.MISSING", methods = [MISSING])]
struct Missing {}

#[methods(MISSING)]
impl Missing {
    #[method]
    fn __repr__(&self) -> &'static str {
        "<Token.MISSING>"
    }
}
