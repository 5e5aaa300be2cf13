//! `raise`, `except` and `with`.

use imugi_core::{Exception, Field, Object, Result, Tuple, Type, Value, Vm, exc, name};

use super::{expect, number};
use crate::Traceback;
use crate::frame::Frame;

/// Exception, and perhaps a cause.
pub fn raise(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let exception = vm
        .instantiate_exception(&inputs[0])?
        .ok_or_else(|| vm.type_error("exceptions must derive from BaseException"))?;
    if let Some(cause) = inputs.get(1) {
        let instance = vm.instantiate_exception(cause)?;
        if instance.is_none() && !cause.is_none() {
            return Err(vm.type_error("exception causes must derive from BaseException"));
        }
        exception.set_cause(instance.map(Value::from));
    }
    Err(vm.raise(exception))
}

pub fn active_exception(vm: &Vm, _: &[Value]) -> Result<Value> {
    vm.handled_exception().map(Value::from).ok_or_else(|| vm.runtime_error("No active exception to reraise"))
}

fn handled(vm: &Vm) -> &Field<Option<Value>> {
    // SAFETY: the thread always has an item.
    unsafe { &(*vm.handled.get()).value }
}

/// Gives what was being handled before.
pub fn begin_handling(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    Ok(handled(vm).replace(Some(inputs[0].clone())).unwrap_or_default())
}

pub fn end_handling(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    handled(vm).set(Some(inputs[0].clone()));
    Ok(Value::none())
}

/// The classes that an `except` clause names.
fn caught_classes<'a>(vm: &Vm, clause: &'a Value) -> Result<impl Iterator<Item = &'a Type>> {
    let classes = clause.downcast::<Tuple>().map_or(std::slice::from_ref(clause), Tuple::items);
    if !classes.iter().all(|class| class.downcast::<Type>().is_some_and(Type::has_layout::<Exception>)) {
        return Err(vm.type_error("catching classes that do not inherit from BaseException is not allowed"));
    }
    Ok(classes.iter().filter_map(Value::downcast))
}

/// Clause, exception.
pub fn matches(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    Ok(caught_classes(vm, &inputs[0])?.any(|class| inputs[1].class().is_subtype(class)).into())
}

/// Exception, clause. Gives the rest and the match.
pub fn match_group(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    if caught_classes(vm, &inputs[1])?.any(|class| class.is_subtype(&exc::BaseExceptionGroup)) {
        return Err(vm.type_error("catching ExceptionGroups with except* is not allowed. Use except instead."));
    }
    let pair = imugi_types::intrinsics::match_exception_group(vm, inputs)?;
    if let Some(matched) = expect::<Tuple>(vm, &pair)?.items().get(1).filter(|matched| !matched.is_none()) {
        // A group that was made just now, around a lone exception, starts its traceback here.
        if !inputs[0].class().is_subtype(&exc::BaseExceptionGroup) {
            vm.restore(expect::<Exception>(vm, matched)?.to_obj());
            Frame::current(vm).inspect(|frame| Traceback::record(vm, frame, frame.bytecode_index()));
            vm.take_exception();
        }
        handled(vm).set(Some(matched.clone()));
    }
    Ok(pair)
}

/// Context manager, which of its four methods. Gives the method, bound.
pub fn context_method(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let names = [name!("__enter__"), name!("__exit__"), name!("__aenter__"), name!("__aexit__")];
    let (manager, which) = (&inputs[0], number(&inputs[1]) % 4);
    let class = manager.class().to_obj();
    if let Some(method) = class.lookup(vm, names[which]) {
        return vm.bind(method, Some(manager), &class);
    }
    let (kinds, statements, own) =
        (["context manager", "asynchronous context manager"], ["with", "async with"], which / 2);
    let mut message = format!(
        "'{}' object does not support the {} protocol (missed {} method)",
        class.dotted_name(vm),
        kinds[own],
        names[which]
    );
    if names[2 - 2 * own..][..2].iter().all(|name| class.lookup(vm, name).is_some()) {
        message += &format!(
            " but it supports the {} protocol. Did you mean to use '{}'?",
            kinds[1 - own],
            statements[1 - own]
        );
    }
    Err(vm.type_error(message))
}

/// Bound `__exit__`, exception.
pub fn exit_with_exception(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let exception = expect::<Exception>(vm, &inputs[1])?;
    vm.call(&inputs[0], &[exception.class().into(), exception.into(), exception.traceback.get().unwrap_or_default()])
}
