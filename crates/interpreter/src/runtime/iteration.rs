//! `yield from`, `await` and `async for`.

use imugi_bytecode::flags;
use imugi_core::{Exception, Header, Object, Result, Special, Str, Tuple, Value, Vm, exc};

use super::{expect, number};
use crate::{Coroutine, Generator};

/// Iterable, whether the delegating code is a coroutine.
pub fn yield_from_iterator(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    match inputs[0].exact::<Coroutine>() {
        Some(coroutine) if inputs[1].as_bool() == Some(true) => Ok(coroutine.into()),
        Some(_) => Err(vm.type_error("cannot 'yield from' a coroutine object in a non-coroutine generator")),
        None if inputs[0].exact::<Generator>().is_some() => Ok(inputs[0].clone()),
        None => match crate::cache::python_special(vm, inputs[0].class(), Special::Iter) {
            Some(method) => vm.check_iter_result(crate::run::call(vm, &method, inputs[..1].into())?),
            None => vm.get_iter(&inputs[0]),
        },
    }
}

fn is_coroutine(value: &Value) -> bool {
    value.exact::<Coroutine>().is_some()
        || value
            .exact::<Generator>()
            .is_some_and(|generator| generator.core.frame().body().code().has_flag(flags::ITERABLE_COROUTINE))
}

/// The iterator to delegate to, or `None` if the object cannot be awaited.
pub fn await_iterator(vm: &Vm, value: &Value) -> Result<Option<Value>> {
    if is_coroutine(value) {
        return Ok(Some(value.clone()));
    }
    match vm.try_special(value, Special::Await, &[]).transpose()? {
        Some(result) if is_coroutine(&result) => Err(vm.type_error("__await__() returned a coroutine")),
        Some(result) if !result.class().has(Special::Next) => {
            Err(vm.type_error(format!("__await__() returned non-iterator of type '{}'", result.type_name())))
        }
        result => Ok(result),
    }
}

/// Object, where it came from: 1 for `__aenter__`, 2 for `__aexit__`.
pub fn awaitable(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    if let Some(coroutine) = inputs[0].exact::<Coroutine>() {
        return coroutine
            .core
            .awaiting()
            .map_or(Ok(coroutine.into()), |_| Err(vm.runtime_error("coroutine is being awaited already")));
    }
    await_iterator(vm, &inputs[0])?.ok_or_else(|| {
        let found = inputs[0].type_name();
        vm.type_error(match number(&inputs[1]) {
            0 => format!("'{found}' object can't be awaited"),
            place => format!(
                "'async with' received an object from {} that does not implement __await__: {found}",
                if place == 1 { "__aenter__" } else { "__aexit__" }
            ),
        })
    })
}

pub fn async_iterator(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let problem = || format!("'async for' requires an object with __aiter__ method, got {}", inputs[0].type_name());
    let iterator = vm.try_special(&inputs[0], Special::AIter, &[]).ok_or_else(|| vm.type_error(problem()))??;
    if !iterator.class().has(Special::ANext) {
        return Err(vm.type_error(format!(
            "'async for' received an object from __aiter__ that does not implement __anext__: {}",
            iterator.type_name()
        )));
    }
    Ok(iterator)
}

pub fn async_next(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    if let Some(generator) = inputs[0].exact::<crate::AsyncGenerator>() {
        return generator.sending(vm, Value::none());
    }
    let problem = || format!("'async for' requires an iterator with __anext__ method, got {}", inputs[0].type_name());
    let next = vm.try_special(&inputs[0], Special::ANext, &[]).ok_or_else(|| vm.type_error(problem()))??;
    let iterator = await_iterator(vm, &next).and_then(|iterator| {
        iterator.ok_or_else(|| vm.type_error(format!("'{}' object can't be awaited", next.type_name())))
    });
    iterator.map_err(|_| {
        vm.raise_from_current(|| {
            vm.type_error(format!("'async for' received an invalid object from __anext__: {}", next.type_name()))
        })
    })
}

/// What a `StopIteration` carries.
pub fn stop_value(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    Ok(expect::<Exception>(vm, &inputs[0])?.stop_value().and_then(|field| field.get()).unwrap_or_default())
}

/// Exception leaving a generator, the code's flags. A stop would look like the end, so it becomes an error.
pub fn escaped_stop(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let (exception, kind) = (expect::<Exception>(vm, &inputs[0])?, number(&inputs[1]) as u32);
    let is_async = kind & flags::ASYNC_GENERATOR != 0;
    let stop = match exception.class() {
        class if class.is_subtype(&exc::StopIteration) => "StopIteration",
        class if is_async && class.is_subtype(&exc::StopAsyncIteration) => "StopAsyncIteration",
        _ => return Ok(exception.into()),
    };
    let source = if is_async {
        "async generator"
    } else if kind & flags::COROUTINE != 0 {
        "coroutine"
    } else {
        "generator"
    };
    let error = Exception::new(
        vm,
        &exc::RuntimeError,
        Tuple::new(vm, [Str::new(vm, &format!("{source} raised {stop}")).into()]),
    );
    error.set_cause(Some(exception.into()));
    error.chain(exception.to_obj());
    Ok(error.into())
}

pub fn wrap_yielded(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    Ok(vm.alloc(crate::YieldedValue { head: Header::new(), value: inputs[0].clone() }).into())
}
