//! A connection's functions, collations, hooks, limits, options and extensions.

use imugi_core::*;
use imugi_support::{is_callable, non_none};
use libsqlite3_sys::SQLITE_LIMIT_FUNCTION_ARG;

use super::{Connection, forward};
use crate::Name;
use crate::engine::{Hook, Routine};
use crate::errors::Kind;

impl Connection {
    fn define(
        &self,
        vm: &Vm,
        name: &Name,
        (parameter, arity): (&str, i32),
        routine: Routine,
        callable: Option<Value>,
    ) -> Result<()> {
        let database = self.database(vm)?;
        let limit = database.limit(SQLITE_LIMIT_FUNCTION_ARG, -1);
        if !(-1..=limit).contains(&arity) {
            return Err(
                Kind::Programming.raise(vm, format!("'{parameter}' must be between -1 and {limit}, not {arity}"))
            );
        }
        database.define(vm, &name.0, arity, routine, callable)
    }

    fn hook(&self, vm: &Vm, hook: Hook, callable: &Value, interval: i32) -> Result<()> {
        self.database(vm).map(|database| database.set_hook(hook, non_none(callable), interval))
    }
}

/// The methods that `DEPRECATING` wraps.
#[methods(WRAPPED)]
impl Connection {
    #[method(name = "create_function", signature = "(name, narg, func, *, deterministic=False)")]
    fn function(&self, vm: &Vm, name: Name, narg: i32, func: Value, is_deterministic: bool) -> Result<()> {
        self.define(vm, &name, ("narg", narg), Routine::Scalar { is_deterministic }, Some(func))
    }

    #[method(name = "create_aggregate", signature = "(name, n_arg, aggregate_class)")]
    fn aggregate(&self, vm: &Vm, name: Name, n_arg: i32, class: Value) -> Result<()> {
        self.define(vm, &name, ("n_arg", n_arg), Routine::Aggregate, Some(class))
    }

    #[method(name = "set_authorizer", signature = "(authorizer_callback)")]
    fn authorizer(&self, vm: &Vm, callable: &Value) -> Result<()> {
        self.hook(vm, Hook::Authorizer, callable, 0)
    }

    #[method(name = "set_progress_handler", signature = "(progress_handler, n)")]
    fn progress_handler(&self, vm: &Vm, callable: &Value, n: i32) -> Result<()> {
        self.hook(vm, Hook::Progress, callable, n)
    }

    #[method(name = "set_trace_callback", signature = "(trace_callback)")]
    fn trace_callback(&self, vm: &Vm, callable: &Value) -> Result<()> {
        self.hook(vm, Hook::Trace, callable, 0)
    }
}

/// Calls one of `WRAPPED`, with a warning if any of its first `count` parameters was passed by name.
fn deprecating(vm: &Vm, this: &Value, args: Args<'_>, index: usize, count: usize) -> Result<Value> {
    let native = WRAPPED[index];
    if args.positional().len() < count && args.values().len() >= count {
        let (plural, names) = match native.signature.parameters[..count] {
            [first, second, third] => ("s", format!("'{first}', '{second}' and '{third}'")),
            _ => ("", format!("'{}'", native.signature.parameters[0])),
        };
        let message = format!(
            "Passing keyword argument{plural} {names} to _sqlite3.Connection.{}() is deprecated. \
             Parameter{plural} {names} will become positional-only in Python 3.15.",
            native.name()
        );
        vm.warn(&exc::DeprecationWarning, &message, 1)?;
    }
    forward(vm, native, this, args)
}

#[methods(DEPRECATING)]
impl Connection {
    /// Defines an SQL function.
    #[method(signature = "(name, narg, func, *, deterministic=False)")]
    fn create_function(this: &Value, vm: &Vm, args: Args<'_>) -> Result<Value> {
        deprecating(vm, this, args, 0, 3)
    }

    /// Defines an SQL aggregate, by a class with step() and finalize().
    #[method(signature = "(name, n_arg, aggregate_class)")]
    fn create_aggregate(this: &Value, vm: &Vm, args: Args<'_>) -> Result<Value> {
        deprecating(vm, this, args, 1, 3)
    }

    /// Sets the function that allows or denies each access when a statement is compiled.
    #[method(signature = "(authorizer_callback)")]
    fn set_authorizer(this: &Value, vm: &Vm, args: Args<'_>) -> Result<Value> {
        deprecating(vm, this, args, 2, 1)
    }

    /// Sets the function to call after every n of SQLite's instructions. A true result aborts the statement.
    #[method(signature = "(progress_handler, n)")]
    fn set_progress_handler(this: &Value, vm: &Vm, args: Args<'_>) -> Result<Value> {
        deprecating(vm, this, args, 3, 1)
    }

    /// Sets the function to call with each statement that runs.
    #[method(signature = "(trace_callback)")]
    fn set_trace_callback(this: &Value, vm: &Vm, args: Args<'_>) -> Result<Value> {
        deprecating(vm, this, args, 4, 1)
    }
}

#[methods(METHODS)]
impl Connection {
    /// Defines an SQL window function, by a class with step(), inverse(), value() and finalize(). None removes it.
    #[method]
    fn create_window_function(&self, vm: &Vm, name: Name, num_params: i32, aggregate_class: &Value) -> Result<()> {
        self.define(vm, &name, ("num_params", num_params), Routine::Window, non_none(aggregate_class))
    }

    /// Defines a collation, by a function that compares two strings. None removes it.
    #[method]
    fn create_collation(&self, vm: &Vm, name: Name, callback: &Value) -> Result<()> {
        let database = self.database(vm)?;
        if !callback.is_none() && !is_callable(callback) {
            return Err(vm.type_error("parameter must be callable"));
        }
        database.define_collation(vm, &name.0, non_none(callback))
    }

    /// Sets one of SQLite's limits, and returns the old value.
    #[method]
    fn setlimit(&self, vm: &Vm, category: i32, limit: i32) -> Result<i32> {
        match self.database(vm)?.limit(category, limit) {
            ..0 => Err(Kind::Programming.raise(vm, "'category' is out of bounds")),
            old => Ok(old),
        }
    }

    /// One of SQLite's limits.
    #[method]
    fn getlimit(&self, vm: &Vm, category: i32) -> Result<i32> {
        self.setlimit(vm, category, -1)
    }

    /// Turns one of the SQLITE_DBCONFIG options on or off.
    #[method(signature = "(op, enable=True, /)")]
    fn setconfig(&self, vm: &Vm, op: i32, enable: bool) -> Result<()> {
        if self.database(vm)?.configure(vm, op, Some(enable))? != enable {
            return Err(Kind::Operational.raise(vm, "Unable to set config"));
        }
        Ok(())
    }

    /// Whether one of the SQLITE_DBCONFIG options is on.
    #[method]
    fn getconfig(&self, vm: &Vm, op: i32) -> Result<bool> {
        self.database(vm)?.configure(vm, op, None)
    }

    /// Allows or forbids loading extensions.
    #[method]
    fn enable_load_extension(&self, vm: &Vm, enable: bool) -> Result<()> {
        vm.audit("sqlite3.enable_load_extension", || [self.into(), enable.into()])?;
        self.database(vm)?.enable_extensions(vm, enable)
    }

    /// Loads an extension from a shared library.
    #[method(signature = "(name, /, *, entrypoint=None)")]
    fn load_extension(&self, vm: &Vm, name: Name, entrypoint: Option<Name>) -> Result<()> {
        vm.audit("sqlite3.load_extension", || [self.into(), Str::new(vm, &name.0.to_string_lossy()).into()])?;
        self.database(vm)?.load_extension(vm, &name.0, entrypoint.as_ref().map(|entry| &*entry.0))
    }
}
