//! The instructions that are plain functions of their inputs. The interpreter and compiled code call the same ones.

pub mod collections;
pub mod exceptions;
pub mod imports;
pub mod iteration;
pub mod names;
pub mod patterns;
mod routine;

pub use routine::Routine;

use imugi_bytecode::operand::function_attribute;
use imugi_core::{Dict, Object, Result, Str, Tuple, Value, Vm, name};

use crate::{Code, Function};

/// An input whose type only malformed bytecode can get wrong.
#[inline]
fn expect<'a, T: Object>(vm: &Vm, value: &'a Value) -> Result<&'a T> {
    value.downcast().ok_or_else(|| vm.system_error("malformed bytecode: an operand has the wrong type"))
}

/// An input that the translator made from an instruction's argument.
fn number(value: &Value) -> usize {
    value.as_small_int().unwrap_or(0) as usize
}

/// Code, enclosing function.
pub fn make_function(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let parent = expect::<Function>(vm, &inputs[1])?;
    Ok(Function::with_builtins(vm, expect::<Code>(vm, &inputs[0])?, &parent.globals, parent.builtins.clone()).into())
}

/// Attribute, new function, which attribute.
pub fn set_function_attribute(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let (value, function) = (&inputs[0], expect::<Function>(vm, &inputs[1])?);
    match number(&inputs[2]) as u32 {
        function_attribute::DEFAULTS => function.defaults.set(Some(expect::<Tuple>(vm, value)?.to_obj())),
        function_attribute::KWDEFAULTS => function.kwdefaults.set(Some(expect::<Dict>(vm, value)?.to_obj())),
        function_attribute::CLOSURE if function.body.get().is_null() => {
            function.closure.set(Some(expect::<Tuple>(vm, value)?.to_obj()))
        }
        function_attribute::ANNOTATE => {
            // Its code is named for the enclosing scope, but the function is named for its owner.
            if let Some(annotate) = value.downcast::<Function>() {
                let qualname = format!("{}.__annotate__", function.qualname());
                annotate.qualname.set(Some(Str::new(vm, &qualname)));
            }
            function.annotate.set(Some(value.clone()))
        }
        _ => return Err(vm.system_error("malformed bytecode: an invalid function attribute")),
    }
    Ok(inputs[1].clone())
}

/// How argument errors name a callable: `module.name()`.
fn describe_callable(vm: &Vm, callable: &Value) -> Result<String> {
    let Some(qualname) = vm.get_optional_attr(callable, name!("__qualname__"))? else {
        return Ok(vm.str(callable)?.to_string());
    };
    let module = vm.get_optional_attr(callable, name!("__module__"))?;
    let module = module.as_ref().and_then(Value::downcast::<Str>).filter(|module| !module.is("builtins"));
    Ok(format!("{}{}()", module.map(|module| format!("{module}.")).unwrap_or_default(), vm.str(&qualname)?))
}

/// Callable, iterable of arguments, and perhaps a dict of keywords.
pub fn call_unpacked(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let (callable, arguments) = (&inputs[0], &inputs[1]);
    let keywords = inputs.get(2).and_then(Value::downcast);
    if let Some(arguments) = arguments.exact::<Tuple>() {
        return vm.call_with_dict(callable, arguments.items(), keywords);
    } else if !vm.is_iterable(arguments) {
        let (callable, found) = (describe_callable(vm, callable)?, arguments.type_name());
        return Err(vm.type_error(format!("{callable} argument after * must be an iterable, not {found}")));
    }
    vm.call_with_dict(callable, vm.to_tuple(arguments)?.items(), keywords)
}

fn print(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    vm.call(&vm.sys().get_str(name!("displayhook")).ok_or_else(|| vm.runtime_error("lost sys.displayhook"))?, inputs)
}

/// Function, its type parameters.
fn set_type_params(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    expect::<Function>(vm, &inputs[0])?.type_params.set(Some(inputs[1].clone()));
    Ok(inputs[0].clone())
}
