//! Finding the type variables in an alias's arguments, and replacing them.

use imugi_core::*;

use super::as_tuple;
use super::variables::TypeVarTuple;

fn position(parameters: &[Value], wanted: &Value) -> Option<usize> {
    parameters.iter().position(|parameter| parameter.is(wanted))
}

fn is_nested_list(value: &Value) -> bool {
    value.class().has_flag(type_flags::LIST | type_flags::TUPLE)
}

fn own_parameters(vm: &Vm, value: &Value) -> Result<Option<Obj<Tuple>>> {
    Ok(vm.get_optional_attr(value, name!("__parameters__"))?.and_then(|parameters| parameters.into_obj().ok()))
}

/// The distinct type variables, in order of appearance.
pub fn parameters_of(vm: &Vm, args: &[Value]) -> Result<Obj<Tuple>> {
    vm.check_stack(" in __parameter__ calculation")?;
    let mut found: Vec<Value> = Vec::new();
    for arg in args.iter().filter(|arg| arg.downcast::<Type>().is_none()) {
        let inner = if vm.get_optional_attr(arg, name!("__typing_subst__"))?.is_some() {
            Tuple::new(vm, [arg.clone()])
        } else if let Some(inner) = own_parameters(vm, arg)? {
            inner
        } else if is_nested_list(arg) {
            parameters_of(vm, vm.to_tuple(arg)?.items())?
        } else {
            continue;
        };
        for parameter in inner.items() {
            if position(&found, parameter).is_none() {
                found.push(parameter.clone());
            }
        }
    }
    Ok(Tuple::new(vm, found))
}

/// Replaces each `*tuple[X, Y]` of fixed length by its arguments.
fn unpack_tuples(vm: &Vm, subscript: &Value) -> Result<Value> {
    let mut items = Vec::new();
    for item in as_tuple(vm, subscript).items() {
        let inner = match item.downcast::<Type>() {
            Some(_) => None,
            None => vm.get_optional_attr(item, name!("__typing_unpacked_tuple_args__"))?,
        };
        match inner.as_ref().and_then(Value::downcast).map(Tuple::items) {
            Some(inner) if !inner.last().is_some_and(|last| last.is(&Value::ellipsis())) => {
                items.extend_from_slice(inner)
            }
            _ => items.push(item.clone()),
        }
    }
    Ok(Tuple::new(vm, items).into())
}

/// The arguments of `alias[subscript]`.
pub fn substitute(
    vm: &Vm,
    alias: &Value,
    args: &[Value],
    parameters: &[Value],
    subscript: &Value,
) -> Result<Obj<Tuple>> {
    if parameters.is_empty() {
        return Err(vm.type_error(format!("{} is not a generic class", vm.repr(alias)?)));
    }
    let mut subscript = unpack_tuples(vm, subscript)?;
    for parameter in parameters {
        if let Some(prepare) =
            vm.get_optional_attr(parameter, name!("__typing_prepare_subst__"))?.filter(|hook| !hook.is_none())
        {
            subscript = vm.call(&prepare, &[alias.clone(), as_tuple(vm, &subscript).into()])?;
        }
    }
    let values = as_tuple(vm, &subscript);
    if values.len() != parameters.len() {
        let (actual, expected) = (values.len(), parameters.len());
        let (amount, alias) = (if actual > expected { "many" } else { "few" }, vm.repr(alias)?);
        return Err(vm.type_error(format!("Too {amount} arguments for {alias}; actual {actual}, expected {expected}")));
    }
    Ok(Tuple::new(vm, replace_all(vm, args, parameters, values.items())?))
}

fn replace_all(vm: &Vm, args: &[Value], parameters: &[Value], values: &[Value]) -> Result<Vec<Value>> {
    vm.check_stack("")?;
    let mut result = Vec::new();
    for arg in args {
        if arg.downcast::<Type>().is_some() {
            result.push(arg.clone());
        } else if is_nested_list(arg) {
            let inner = replace_all(vm, vm.to_tuple(arg)?.items(), parameters, values)?;
            result.push(if arg.downcast::<List>().is_some() {
                List::new(vm, inner).into()
            } else {
                Tuple::new(vm, inner).into()
            });
        } else {
            let is_spread = vm.get_optional_attr(arg, name!("__typing_is_unpacked_typevartuple__"))?;
            let replaced = replace(vm, arg, parameters, values)?;
            match replaced.downcast::<Tuple>() {
                _ if !vm.is_true(&is_spread.unwrap_or_default())? => result.push(replaced),
                Some(spread) => result.extend_from_slice(spread.items()),
                None => {
                    let (owner, found) = (arg.class().dotted_name(vm), replaced.class().dotted_name(vm));
                    return Err(vm.type_error(format!(
                        "expected __typing_subst__ of {owner} objects to return a tuple, not {found}"
                    )));
                }
            }
        }
    }
    Ok(result)
}

fn replace(vm: &Vm, arg: &Value, parameters: &[Value], values: &[Value]) -> Result<Value> {
    if let Some(hook) = vm.get_optional_attr(arg, name!("__typing_subst__"))? {
        let Some(index) = position(parameters, arg) else {
            return Err(vm.type_error(format!(
                "argument {} with __typing_subst__ was not found in __parameters__",
                vm.repr(arg)?
            )));
        };
        return vm.call(&hook, &values[index..=index]);
    }
    let Some(inner) = own_parameters(vm, arg)?.filter(|inner| !inner.is_empty()) else { return Ok(arg.clone()) };
    let mut subscript = Vec::new();
    for parameter in inner.items() {
        let value = position(parameters, parameter).map_or(parameter, |index| &values[index]);
        match value.downcast::<Tuple>().filter(|_| parameter.exact::<TypeVarTuple>().is_some()) {
            Some(spread) => subscript.extend_from_slice(spread.items()),
            None => subscript.push(value.clone()),
        }
    }
    vm.get_item(arg, Tuple::new(vm, subscript).as_value())
}
