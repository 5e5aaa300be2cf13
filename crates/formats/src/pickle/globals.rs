//! Finds the names of classes and functions, and what names stand for.

use std::cell::OnceCell;

use imugi_core::*;
use imugi_support::{non_none, tuple};

use super::{pickling_error, raise_instead};

/// The tables of `copyreg`.
pub struct Registry {
    pub reducers: Obj<Dict>,
    pub codes: Obj<Dict>,
    pub names: Obj<Dict>,
    pub cache: Obj<Dict>,
}

fn table(vm: &Vm, module: &str, name: &str) -> Result<Obj<Dict>> {
    let wrong = |found: Value| vm.runtime_error(format!("{module}.{name} should be a dict, not {}", found.type_name()));
    vm.import_from(module, name)?.into_obj().map_err(wrong)
}

pub fn initialize(vm: &Vm) -> Result<()> {
    registry(vm).map(drop)
}

pub fn registry(vm: &Vm) -> Result<&'static Registry> {
    let slot = vm.state::<OnceCell<Registry>>();
    if let Some(registry) = slot.get() {
        return Ok(registry);
    }
    let registry = Registry {
        reducers: table(vm, "copyreg", "dispatch_table")?,
        codes: table(vm, "copyreg", "_extension_registry")?,
        names: table(vm, "copyreg", "_inverted_registry")?,
        cache: table(vm, "copyreg", "_extension_cache")?,
    };
    Ok(slot.get_or_init(|| registry))
}

pub enum Towards {
    Python2,
    Python3,
}

/// A global's module and name in the other version of Python.
pub fn translate(vm: &Vm, towards: Towards, module: Value, name: Value) -> Result<(Value, Value)> {
    let (names, modules) = match towards {
        Towards::Python2 => ("REVERSE_NAME_MAPPING", "REVERSE_IMPORT_MAPPING"),
        Towards::Python3 => ("NAME_MAPPING", "IMPORT_MAPPING"),
    };
    if let Some(pair) = table(vm, "_compat_pickle", names)?.get(vm, &tuple!(vm, module.clone(), name.clone()))? {
        return match pair.downcast().map(Tuple::items) {
            Some([module, name]) => Ok((module.clone(), name.clone())),
            _ => Err(vm.runtime_error(format!("_compat_pickle.{names} values should be 2-tuples"))),
        };
    }
    Ok((table(vm, "_compat_pickle", modules)?.get(vm, &module)?.unwrap_or(module), name))
}

/// Imports a module, waiting for any other thread that is doing so.
fn import(vm: &Vm, name: &Value) -> Result<Value> {
    if let Some(module) = name.exact().and_then(|name| vm.modules().get_str(name)).filter(|module| !module.is_none()) {
        let spec = vm.get_optional_attr(&module, name!("__spec__"))?.unwrap_or_default();
        if !vm.is_true(&vm.get_optional_attr(&spec, name!("_initializing"))?.unwrap_or_default())? {
            return Ok(module);
        }
    }
    let args = [name.clone(), Value::none(), Value::none(), Tuple::empty().into(), 0.into()];
    vm.call(&vm.import_from("builtins", "__import__")?, &args)?;
    vm.modules().get(vm, name)?.ok_or_else(|| vm.key_error(name))
}

/// The parts of a qualified name.
pub fn split_path(vm: &Vm, name: &Str) -> Vec<Obj<Str>> {
    let dots = name.text().chars().enumerate().filter(|&(_, code)| code == '.'.into()).map(|(index, _)| index);
    let mut start = 0;
    dots.chain([name.len()]).map(|end| name.substring(vm, std::mem::replace(&mut start, end + 1)..end)).collect()
}

fn follow(vm: &Vm, module: &Value, path: &[Obj<Str>]) -> Result<Value> {
    path.iter().try_fold(module.clone(), |object, name| vm.get_attr(&object, name))
}

fn search_modules(vm: &Vm, object: &Value, path: &[Obj<Str>]) -> Result<Value> {
    for (name, module) in vm.modules().copy(vm).iter() {
        let is_main = name.downcast::<Str>().is_some_and(|name| name.is("__main__") || name.is("__mp_main__"));
        if !is_main
            && !module.is_none()
            && vm.suppress(&exc::AttributeError, follow(vm, &module, path))?.is_some_and(|found| found.is(object))
        {
            return Ok(name);
        }
    }
    Ok(name!("__main__").into())
}

/// The name of the module in which `name`, whose parts are `path`, leads to the object.
pub fn module_of(vm: &Vm, object: &Value, name: &Str, path: &[Obj<Str>]) -> Result<Value> {
    if path.iter().any(|part| part.is("<locals>")) {
        return Err(pickling_error(vm, format!("Can't pickle local object {}", vm.repr(object)?)));
    }
    let module_name = vm.get_optional_attr(object, name!("__module__"))?.as_ref().and_then(non_none);
    let module_name = module_name.map_or_else(|| search_modules(vm, object, path), Ok)?;
    let refuse = |reason: String| Ok(pickling_error(vm, format!("Can't pickle {}: {reason}", vm.repr(object)?)));
    let module = import(vm, &module_name).map_err(|_| {
        let is_missing = vm.exception_matches(&exc::ImportError) || vm.exception_matches(&exc::ValueError);
        if is_missing { raise_instead(vm, |error| refuse(vm.str(error)?.to_string())) } else { Raised }
    })?;
    let full_name = || Ok(format!("{}.{name}", vm.str(&module_name)?));
    match follow(vm, &module, path) {
        Ok(found) if found.is(object) => Ok(module_name),
        Ok(_) => Err(refuse(format!("it's not the same object as {}", full_name()?))?),
        Err(_) if vm.exception_matches(&exc::AttributeError) => {
            Err(raise_instead(vm, |_| refuse(format!("it's not found as {}", full_name()?))))
        }
        Err(raised) => Err(raised),
    }
}

/// `Unpickler.find_class`.
pub fn find(vm: &Vm, protocol: u8, fixes_imports: bool, mut module_name: Value, mut name: Value) -> Result<Value> {
    vm.audit("pickle.find_class", || [module_name.clone(), name.clone()])?;
    if protocol < 3 && fixes_imports {
        (module_name, name) = translate(vm, Towards::Python3, module_name, name)?;
    }
    let (module, attribute) = (import(vm, &module_name)?, vm.attribute_name(&name)?);
    if protocol < 4 || attribute.text().chars().all(|code| code != '.'.into()) {
        return vm.get_attr(&module, attribute);
    }
    follow(vm, &module, &split_path(vm, attribute)).map_err(|raised| {
        if !vm.exception_matches(&exc::AttributeError) {
            return raised;
        }
        raise_instead(vm, |_| {
            Ok(vm.attribute_error(format!(
                "Can't resolve path {} on module {}",
                vm.repr(&name)?,
                vm.repr(&module_name)?
            )))
        })
    })
}
