//! What SQLite calls back. No exception can pass through it, so each is reported or dropped.

use imugi_core::*;
use imugi_support::call_with;
use libsqlite3_sys::SQLITE_DENY;

use crate::State;
use crate::engine::{Call, Datum};
use crate::errors::Kind;
use crate::values::{decode, to_python, with_datum};

fn dismiss(vm: &Vm, callable: &Value) {
    if vm.state::<State>().reports_callback_errors.get() {
        vm.report_unraisable_in("Exception ignored on sqlite3 callback", callable);
    } else {
        vm.take_exception();
    }
}

#[cold]
fn fail(vm: &Vm, call: &Call<'_>, message: &str) {
    call.fail(vm, message);
    dismiss(vm, &call.callable);
}

fn call_with_arguments(vm: &Vm, callable: &Value, call: &Call<'_>) -> Result<Value> {
    let mut arguments = call.arguments().map(|datum| to_python(vm, datum));
    match (arguments.len(), arguments.next()) {
        (1, Some(only)) => call_with(vm, callable, &only?),
        (_, first) => vm.call(callable, &first.into_iter().chain(arguments).collect::<Result<Vec<_>>>()?),
    }
}

fn set_result(vm: &Vm, call: &Call<'_>, result: &Value) -> Result<()> {
    let set = |datum: Datum<'_>| {
        call.set_result(datum);
        Ok(())
    };
    with_datum(vm, result, set)?.ok_or_else(|| {
        let found = result.type_name();
        Kind::Programming.raise(vm, format!("User-defined functions cannot return '{found}' values to SQLite"))
    })
}

pub fn function(vm: &Vm, call: &Call<'_>) {
    if call_with_arguments(vm, &call.callable, call).and_then(|result| set_result(vm, call, &result)).is_err() {
        fail(vm, call, "user-defined function raised exception");
    }
}

/// Calls an aggregate's method, and hands its result to `finish`.
fn call_method(vm: &Vm, call: &Call<'_>, instance: &Value, name: &Str, finish: impl FnOnce(Value) -> Result<()>) {
    let Ok(method) = vm.get_attr(instance, name) else {
        return fail(vm, call, &format!("user-defined aggregate's '{name}' method not defined"));
    };
    if call_with_arguments(vm, &method, call).and_then(finish).is_err() {
        fail(vm, call, &format!("user-defined aggregate's '{name}' method raised error"));
    }
}

pub fn accumulate(vm: &Vm, call: &Call<'_>, method: &Str) {
    let slot = call.instance().ok_or_else(|| vm.raise_class(&exc::MemoryError));
    let instance = slot.and_then(|slot| {
        slot.get().map_or_else(|| vm.call(&call.callable, &[]).inspect(|instance| slot.set(Some(instance.clone()))), Ok)
    });
    match instance {
        Ok(instance) => call_method(vm, call, &instance, method, |_| Ok(())),
        Err(_) => fail(vm, call, "user-defined aggregate's '__init__' method raised error"),
    }
}

/// A group without rows has no instance, and its result is null.
pub fn conclude(vm: &Vm, call: &Call<'_>, is_final: bool) {
    let Some(instance) = call.instance().and_then(|slot| if is_final { slot.take() } else { slot.get() }) else {
        return;
    };
    // A statement may be reset while an exception is on its way.
    let pending = vm.take_exception();
    let method = if is_final { name!("finalize") } else { name!("value") };
    call_method(vm, call, &instance, method, |result| set_result(vm, call, &result));
    pending.map(|exception| vm.restore(exception));
}

/// A failed comparison counts as equal.
pub fn collate(vm: &Vm, callable: &Value, left: &[u8], right: &[u8]) -> i32 {
    let compare = || vm.to_clamped_index(&vm.call(callable, &[decode(vm, left)?, decode(vm, right)?])?);
    compare().inspect_err(|_| dismiss(vm, callable)).map_or(0, |order| order.signum() as i32)
}

pub fn authorize(vm: &Vm, callable: &Value, action: i32, names: [Option<&[u8]>; 4]) -> i32 {
    let ask = || {
        let names = names.map(|name| name.map_or(Ok(Value::none()), |name| decode(vm, name)));
        let answer = vm.call(callable, &[Ok(action.into())].into_iter().chain(names).collect::<Result<Vec<_>>>()?)?;
        if answer.is_int() {
            vm.to_bounded(&answer, i32::MIN.into(), i32::MAX.into(), "int")
        } else {
            Ok(SQLITE_DENY.into())
        }
    };
    ask().inspect_err(|_| dismiss(vm, callable)).map_or(SQLITE_DENY, |answer| answer as i32)
}

pub fn should_abort(vm: &Vm, callable: &Value) -> bool {
    vm.call(callable, &[]).and_then(|answer| vm.is_true(&answer)).inspect_err(|_| dismiss(vm, callable)).unwrap_or(true)
}

/// `expanded` has the parameters' values filled in, unless that would be too long.
pub fn trace(vm: &Vm, callable: &Value, expanded: Option<&[u8]>, sql: &[u8]) {
    if expanded.is_none() {
        Kind::Data.raise(vm, "Expanded SQL string exceeds the maximum string length");
        dismiss(vm, callable);
    }
    if decode(vm, expanded.unwrap_or(sql)).and_then(|sql| call_with(vm, callable, &sql)).is_err() {
        dismiss(vm, callable);
    }
}
