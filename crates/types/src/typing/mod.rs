//! The objects that annotations are made of.

mod alias;
pub mod generic;
mod lazy;
mod substitution;
pub mod type_alias;
mod union;
pub mod variables;

pub use alias::{CLASS_GETITEM, GenericAlias, generic_alias};
use imugi_core::*;
pub use union::{UNION_OPERATORS, Union};

/// Fills `_typing`.
pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    use variables::*;
    module.add_functions(vm, functions![_idfunc]);
    for class in [
        TypeVar::type_object(),
        TypeVarTuple::type_object(),
        ParamSpec::type_object(),
        ParamSpecArgs::type_object(),
        ParamSpecKwargs::type_object(),
        type_alias::TypeAliasType::type_object(),
        Union::type_object(),
    ] {
        module.add_type(vm, class);
    }
    module.add(vm, "Generic", generic::generic_type(vm)?)?;
    module.add(vm, "NoDefault", lazy::no_default(vm))
}

#[function]
fn _idfunc(x: Value) -> Value {
    x
}

/// Calls a helper that is written in Python, in `typing`.
fn call_typing(vm: &Vm, name: &str, args: &[Value]) -> Result<Value> {
    vm.call(&vm.import_from("typing", name)?, args)
}

/// Converts `None` and strings to types, and rejects what cannot be one.
fn check_type(vm: &Vm, value: &Value, message: &str) -> Result<Value> {
    if value.is_none() {
        return Ok(value.class().into());
    }
    call_typing(vm, "_type_check", &[value.clone(), Str::new(vm, message).into()])
}

/// The items of a subscript.
fn as_tuple(vm: &Vm, value: &Value) -> Obj<Tuple> {
    value.clone().into_obj().unwrap_or_else(|single| Tuple::new(vm, [single]))
}

/// How a type argument is shown.
fn type_repr(vm: &Vm, value: &Value) -> Result<String> {
    if value.is(&Value::ellipsis()) {
        return Ok("...".into());
    } else if value.is(&Value::none().class().into()) {
        return Ok("None".into());
    }
    let attribute = |name| vm.get_optional_attr(value, name);
    let is_alias = attribute(name!("__origin__"))?.is_some() && attribute(name!("__args__"))?.is_some();
    if !is_alias
        && let Some(name) = attribute(name!("__qualname__"))?
        && let Some(module) = attribute(name!("__module__"))?.filter(|module| !module.is_none())
    {
        let (module, name) = (vm.str(&module)?, vm.str(&name)?);
        return Ok(if module.is("builtins") { name.to_string() } else { format!("{module}.{name}") });
    }
    Ok(vm.repr(value)?.to_string())
}

fn join_types(vm: &Vm, types: &[Value], separator: &str) -> Result<String> {
    Ok(types.iter().map(|item| type_repr(vm, item)).collect::<Result<Vec<_>>>()?.join(separator))
}
