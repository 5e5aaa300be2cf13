//! `_interpreters`.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use imugi_core::{
    Dict, IntoValue, Keywords, Module, Object, Raised, Result, Str, Tuple, Value, Vm, function, functions,
};
use imugi_interpreter::{Code, Function};
use imugi_system::main_globals;

use crate::failure::Failure;
use crate::registry::{self, MAIN, Subinterpreter};
use crate::settings::Settings;
use crate::shared::{self, Shared};
use crate::{ERROR, NOT_FOUND, NOT_SHAREABLE, scripts};

/// What can make an interpreter, in the order of their numbers.
const ORIGINS: [&str; 6] = ["UNKNOWN", "RUNTIME", "LEGACY_CAPI", "CAPI", "XI", "STDLIB"];

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![new_config, create, destroy, list_all, get_current, get_main, is_running]);
    module.add_functions(vm, functions![get_config, whence, exec, run_string, run_func, call, set___main___attrs]);
    module.add_functions(vm, functions![incref, decref, is_shareable, capture_exception]);
    module.add_type(vm, crate::loans::Borrowed::type_object());
    ORIGINS.iter().zip(0..).try_for_each(|(name, number)| module.add(vm, &format!("WHENCE_{name}"), number))?;
    [&ERROR, &NOT_FOUND, &NOT_SHAREABLE].into_iter().try_for_each(|class| class.add_to(vm, module))
}

fn origin(id: u64) -> usize {
    if id == MAIN { 1 } else { 5 }
}

/// `None` is the main interpreter.
fn find(vm: &Vm, id: &Value) -> Result<Option<Arc<Subinterpreter>>> {
    if !id.class().has(imugi_core::Special::Index) {
        return Err(vm.type_error(format!("interpreter ID must be an int, got {}", id.type_name())));
    }
    let id = vm.to_bounded(id, i64::MIN.into(), i64::MAX.into(), "long")?;
    let invalid = |_| vm.value_error(format!("interpreter ID must be a non-negative int, got {id}"));
    registry::find(vm, id.try_into().map_err(invalid)?)
}

/// Why a request was not met.
enum Problem {
    /// Its inputs or its result could not cross.
    Refused(Failure),
    Raised(Failure),
}

type Outcome = Result<Shared, Problem>;

fn refused(vm: &Vm) -> impl Fn(Raised) -> Problem {
    |Raised| Problem::Refused(Failure::take(vm))
}

/// Returns the result, or else a description of the exception.
fn run(vm: &Vm, id: &Value, action: impl FnOnce(&Vm) -> Outcome + Send + 'static) -> Result<(Value, Value)> {
    let outcome = match find(vm, id)? {
        Some(other) if other.id != vm.interpreter.id.get() => other.run(vm, action)?,
        None if vm.interpreter.id.get() != MAIN => return Err(ERROR.raise(vm, "interpreter already running")),
        _ => action(vm),
    };
    match outcome {
        Ok(result) => Ok((result.make(vm)?, Value::none())),
        Err(Problem::Raised(failure)) => Ok((Value::none(), failure.to_namespace(vm)?)),
        Err(Problem::Refused(failure)) => Err(NOT_SHAREABLE.raise(vm, failure.summary())),
    }
}

/// Names for `__main__`, and their values.
struct Bindings(Vec<(String, Shared)>);

impl Bindings {
    fn of(vm: &Vm, caller: &str, position: u8, names: Option<&Value>) -> Result<Bindings> {
        let Some(names) = names else { return Ok(Bindings(Vec::new())) };
        let Some(names) = names.downcast::<Dict>() else {
            let found = if names.is_none() { "None".into() } else { names.type_name() };
            return Err(
                vm.type_error(format!("_interpreters.{caller}() argument {position} must be dict, not {found}"))
            );
        };
        let binding = |(name, value): (Value, Value)| {
            let name = name.downcast::<Str>().ok_or_else(|| vm.type_error("names must be strings"))?;
            Ok((name.utf8(vm)?.into(), Shared::simple(vm, &value)?))
        };
        names.iter().map(binding).collect::<Result<_>>().map(Bindings)
    }

    fn apply(&self, vm: &Vm) -> Result<()> {
        let globals = main_globals(vm)?;
        self.0
            .iter()
            .try_for_each(|(name, value)| value.make(vm).map(|value| globals.set_str(&Str::new(vm, name), value)))
    }
}

fn run_script(vm: &Vm, caller: &str, id: &Value, script: &Value, names: Option<&Value>) -> Result<Value> {
    let bindings = Bindings::of(vm, caller, 3, names)?;
    find(vm, id)?;
    let code = Shared::code(vm, &*scripts::script(vm, script)?)?;
    let action = move |vm: &Vm| {
        let code = bindings.apply(vm).and_then(|()| code.make(vm)).map_err(refused(vm))?;
        let execute = |code| {
            main_globals(vm)
                .and_then(|globals| imugi_interpreter::eval_code(vm, code, &globals, globals.as_value(), None))
        };
        code.downcast().map(execute).transpose().map(|_| Shared::None).map_err(|_| Problem::Raised(Failure::take(vm)))
    };
    Ok(run(vm, id, action)?.1)
}

fn wrong_script(vm: &Vm, caller: &str, wanted: &str, script: &Value) -> Raised {
    vm.type_error(format!("_interpreters.{caller}() argument 2 must be {wanted}, not {}", script.type_name()))
}

/// Runs source, a function or a code object in an interpreter's __main__. Returns a description of any exception.
#[function(signature = "(id, code, shared=<unrepresentable>, *, restrict=False)")]
fn exec(vm: &Vm, id: &Value, code: &Value, shared: Option<&Value>, _restrict: bool) -> Result<Value> {
    run_script(vm, "exec", id, code, shared)
}

/// As exec, for a string.
#[function(signature = "(id, script, shared=<unrepresentable>, *, restrict=False)")]
fn run_string(vm: &Vm, id: &Value, script: &Value, shared: Option<&Value>, _restrict: bool) -> Result<Value> {
    script.downcast::<Str>().ok_or_else(|| wrong_script(vm, "run_string", "a string", script))?;
    run_script(vm, "run_string", id, script, shared)
}

/// As exec, for a function or a code object.
#[function(signature = "(id, func, shared=<unrepresentable>, *, restrict=False)")]
fn run_func(vm: &Vm, id: &Value, func: &Value, shared: Option<&Value>, _restrict: bool) -> Result<Value> {
    if !func.is_exactly::<Function>() && !func.is_exactly::<Code>() {
        return Err(wrong_script(vm, "run_func", "a function", func));
    }
    run_script(vm, "run_func", id, func, shared)
}

/// Calls an object in an interpreter. Returns (result, None), or (None, a description of the exception).
#[function(signature = "(id, callable, args=None, kwargs=None, *, preserve_exc=False, restrict=False)")]
fn call(
    vm: &Vm,
    id: &Value,
    callable: &Value,
    args: Option<&Tuple>,
    kwargs: Option<&Dict>,
    _preserve: bool,
    _restrict: bool,
) -> Result<(Value, Value)> {
    find(vm, id)?;
    if !callable.class().has(imugi_core::Special::Call) {
        return Err(vm.type_error(format!("expected a callable, got {}", vm.repr(callable)?)));
    }
    let kwargs = kwargs.filter(|kwargs| !kwargs.is_empty()).map_or_else(Value::none, Value::from);
    let parts = [callable.clone(), args.unwrap_or(Tuple::empty()).into(), kwargs];
    let parts = parts.iter().map(|part| Shared::any(vm, part)).collect::<Result<Vec<_>>>()?;
    run(vm, id, move |vm| {
        let parts = parts.iter().map(|part| part.make(vm)).collect::<Result<Vec<_>>>().map_err(refused(vm))?;
        let result = vm.call_with_dict(&parts[0], parts[1].downcast().map_or(&[], Tuple::items), parts[2].downcast());
        Shared::any(vm, &result.map_err(|_| Problem::Raised(Failure::take(vm)))?).map_err(refused(vm))
    })
}

/// Binds names in an interpreter's __main__.
#[function(signature = "(id, updates, *, restrict=False)")]
#[allow(non_snake_case)]
fn set___main___attrs(vm: &Vm, id: &Value, updates: &Value, _restrict: bool) -> Result<()> {
    let bindings = Bindings::of(vm, "set___main___attrs", 2, Some(updates))?;
    if bindings.0.is_empty() {
        return Err(vm.value_error("arg 2 must be a non-empty dict"));
    }
    run(vm, id, move |vm| bindings.apply(vm).map(|()| Shared::None).map_err(refused(vm))).map(drop)
}

/// Returns the settings that a name stands for, with some changed.
#[function(signature = "(name='isolated', /, **overrides)")]
fn new_config(vm: &Vm, name: &str, overrides: Keywords<'_>) -> Result<Value> {
    let mut settings = Settings::named(vm, name)?;
    settings.update(vm, &overrides.to_dict(vm)).and_then(|()| settings.to_namespace(vm))
}

/// Makes an interpreter, and returns its identifier. With `reqrefs`, it closes with its last reference.
#[function(signature = "(config=None, *, reqrefs=False)")]
fn create(vm: &Vm, config: &Value, reqrefs: bool) -> Result<u64> {
    let settings = Settings::parse(vm, config)?;
    if !settings.is_viable() {
        return Err(ERROR.raise(vm, "interpreter creation failed: its own heap needs check_multi_interp_extensions"));
    }
    vm.audit("cpython.PyInterpreterState_New", || [])?;
    registry::create(vm, settings, reqrefs)
}

/// Closes an interpreter that is not running.
#[function(signature = "(id, *, restrict=False)")]
fn destroy(vm: &Vm, id: &Value, _restrict: bool) -> Result<()> {
    let other = find(vm, id)?;
    if other.as_ref().map_or(MAIN, |other| other.id) == vm.interpreter.id.get() {
        return Err(ERROR.raise(vm, "cannot destroy the current interpreter"));
    }
    if other.is_some_and(|other| other.close(vm)) { Ok(()) } else { Err(ERROR.raise(vm, "interpreter running")) }
}

/// Returns (id, whence) for each interpreter.
#[function(signature = "(*, require_ready=False)")]
fn list_all(vm: &Vm, _require_ready: bool) -> Result<Vec<Value>> {
    let ids = [MAIN].into_iter().chain(registry::all().into_iter().map(|other| other.id));
    ids.map(|id| (id, origin(id)).into_result(vm)).collect()
}

/// Returns this interpreter's (id, whence).
#[function]
fn get_current(vm: &Vm) -> (u64, usize) {
    (vm.interpreter.id.get(), origin(vm.interpreter.id.get()))
}

/// Returns the main interpreter's (id, whence).
#[function]
fn get_main() -> (u64, usize) {
    (MAIN, origin(MAIN))
}

/// Returns whether an interpreter is running code for another, or is the main one.
#[function(signature = "(id, *, restrict=False)")]
fn is_running(vm: &Vm, id: &Value, _restrict: bool) -> Result<bool> {
    Ok(find(vm, id)?.is_none_or(|other| other.is_running()))
}

/// Returns an interpreter's settings.
#[function(signature = "(id, *, restrict=False)")]
fn get_config(vm: &Vm, id: &Value, _restrict: bool) -> Result<Value> {
    let id = if id.is_none() { &vm.interpreter.id.get().into() } else { id };
    find(vm, id)?.map_or(Settings::MAIN, |other| other.settings).to_namespace(vm)
}

/// Returns what made an interpreter.
#[function(signature = "(id)")]
fn whence(vm: &Vm, id: &Value) -> Result<usize> {
    Ok(origin(find(vm, id)?.map_or(MAIN, |other| other.id)))
}

/// Takes a reference to an interpreter.
#[function(signature = "(id, *, implieslink=False, restrict=False)")]
fn incref(vm: &Vm, id: &Value, implieslink: bool, _restrict: bool) -> Result<()> {
    if let Some(other) = find(vm, id)? {
        other.closes_unused.fetch_or(implieslink, SeqCst);
        other.references.fetch_add(1, SeqCst);
    }
    Ok(())
}

/// Gives up a reference to an interpreter.
#[function(signature = "(id, *, restrict=False)")]
fn decref(vm: &Vm, id: &Value, _restrict: bool) -> Result<()> {
    let unused =
        find(vm, id)?.filter(|other| other.references.fetch_sub(1, SeqCst) == 1 && other.closes_unused.load(SeqCst));
    unused.map(|other| other.close(vm));
    Ok(())
}

/// Returns whether an object can pass to another interpreter without being pickled.
#[function(signature = "(obj)")]
fn is_shareable(vm: &Vm, object: &Value) -> bool {
    shared::is_shareable(vm, object)
}

/// Describes an exception as a failed call would.
#[function(signature = "(exc=None)")]
fn capture_exception(vm: &Vm, exception: Option<&imugi_core::Exception>) -> Result<Option<Value>> {
    let raised = exception.map(|exception| vm.restore(exception.to_obj()));
    raised.map(|Raised| Failure::take(vm).to_namespace(vm)).transpose()
}
