//! The `import` statements.

use imugi_core::{Raised, Result, Str, Value, Vm, exc, name};

use super::expect;
use super::names::find_in;
use crate::Function;

/// Level, from-list, function, name, namespace.
pub fn import_name(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let function = expect::<Function>(vm, &inputs[2])?;
    let import = find_in(vm, &function.builtins, name!("__import__"))?
        .ok_or_else(|| vm.error(&exc::ImportError, "__import__ not found"))?;
    let globals = Value::from(function.globals.clone());
    let is_module = inputs[4].is_none() && !function.code().has_flag(imugi_bytecode::flags::OPTIMIZED);
    let locals = if is_module { globals.clone() } else { inputs[4].clone() };
    vm.call(&import, &[inputs[3].clone(), globals, locals, inputs[1].clone(), inputs[0].clone()])
}

fn text_attribute(vm: &Vm, object: &Value, name: &Str) -> Result<Option<Value>> {
    Ok(vm.get_optional_attr(object, name)?.filter(|value| value.downcast::<Str>().is_some()))
}

/// Module, name.
pub fn import_from(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let (module, name) = (&inputs[0], expect(vm, &inputs[1])?);
    if let Some(value) = vm.get_optional_attr(module, name)? {
        return Ok(value);
    }
    // In a circular import, a submodule is in `sys.modules` before it is an attribute.
    let module_name = text_attribute(vm, module, name!("__name__"))?;
    if let Some(package) = module_name.as_ref().and_then(Value::downcast::<Str>)
        && let Some(submodule) = vm.modules().get_str(&*Str::concat(vm, [package, name!("."), name].into_iter())?)
    {
        return Ok(submodule);
    }
    let spec = vm.get_optional_attr(module, name!("__spec__"))?.unwrap_or_default();
    let shown = module_name.clone().unwrap_or_else(|| name!("<unknown module name>").into());
    let (diagnosis, shown) = (vm.diagnose_module(&shown, &spec)?, vm.repr(&shown)?);
    let path = diagnosis.origin.map(Value::from).or(text_attribute(vm, module, name!("__file__"))?);
    let place = path.as_ref().and_then(Value::downcast::<Str>).map_or("unknown location".into(), Str::to_string);
    let message = match diagnosis.renaming {
        Some(advice) => format!("from {shown} {advice}"),
        None if diagnosis.is_initializing => {
            let place = if path.is_some() { format!(" ({place})") } else { String::new() };
            format!("from partially initialized module {shown} (most likely due to a circular import){place}")
        }
        None => format!("from {shown} ({place})"),
    };
    vm.error(&exc::ImportError, format!("cannot import name '{name}' {message}"));
    if let Some(error) = vm.exception.get() {
        error.set_member("name", module_name.unwrap_or_default());
        error.set_member("path", path.unwrap_or_default());
        error.set_member("name_from", name.into());
    }
    Err(Raised)
}

/// Module, namespace.
pub fn import_star(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let (module, namespace) = (&inputs[0], &inputs[1]);
    let listed = vm.get_optional_attr(module, name!("__all__"))?;
    let names = match &listed {
        Some(names) => names.clone(),
        None => vm
            .get_optional_attr(module, name!("__dict__"))?
            .ok_or_else(|| vm.error(&exc::ImportError, "from-import-* object has no __dict__ and no __all__"))?,
    };
    for key in vm.to_list(&names)?.iter() {
        let Some(name) = key.downcast::<Str>() else {
            let (item, table) = if listed.is_some() { ("Item", "__all__") } else { ("Key", "__dict__") };
            let module = vm.str(&vm.get_attr(module, name!("__name__"))?)?;
            return Err(vm.type_error(format!("{item} in {module}.{table} must be str, not {}", key.type_name())));
        };
        if listed.is_some() || name.text().get(0) != Some(u32::from(b'_')) {
            vm.set_item(namespace, &key, vm.get_attr(module, name)?)?;
        }
    }
    Ok(Value::none())
}
