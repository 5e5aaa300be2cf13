//! `__import__`. Modules that are not loaded yet are left to the standard library's `importlib`.

pub mod bundle;
pub mod frozen;
pub mod imp;
pub mod library;
mod timing;

use std::cell::OnceCell;

use imugi_core::{Dict, Module, Obj, Object, Raised, Result, Str, Tuple, Value, Vm, exc, function, name};
use imugi_interpreter::Traceback;

use crate::Config;

/// The `_frozen_importlib` module.
#[derive(Default)]
pub struct Importlib(pub OnceCell<Value>);

fn call_importlib(vm: &Vm, function: &Str, args: &[Value]) -> Result<Value> {
    let importlib =
        vm.state::<Importlib>().0.get().ok_or_else(|| vm.error(&exc::ImportError, "importlib is not ready"))?;
    vm.call(&vm.get_attr(importlib, function)?, args).map_err(|Raised| hide_importlib_frames(vm))
}

/// Cuts importlib's own frames out of the raised exception's traceback, as CPython does.
fn hide_importlib_frames(vm: &Vm) -> Raised {
    let Some(exception) = vm.exception.get().filter(|_| Config::of(vm).verbose == 0) else { return Raised };
    let hide_all = exception.class().is_subtype(&exc::ImportError);
    let first = exception.traceback.get().and_then(|entry| entry.into_obj::<Traceback>().ok());
    let (mut kept, mut run_start) = (Vec::new(), 0);
    for entry in std::iter::successors(first, |entry| entry.next.get()) {
        let code = entry.frame.code();
        let filename = code.filename.get();
        kept.push(entry);
        if !filename.is("<frozen importlib._bootstrap>") && !filename.is("<frozen importlib._bootstrap_external>") {
            run_start = kept.len();
        } else if hide_all || code.fields.name.is("_call_with_frames_removed") {
            kept.truncate(run_start);
        }
    }
    let first = kept.into_iter().rev().fold(None, |next, entry| {
        entry.next.set(next);
        Some(entry)
    });
    exception.traceback.set(first.map(Value::from));
    Raised
}

fn parent_package(vm: &Vm, globals: Option<&Value>) -> Result<Obj<Str>> {
    let missing_name = || vm.key_error(&name!("'__name__' not in globals").into());
    let globals = globals.ok_or_else(missing_name)?;
    let dict = globals.downcast::<Dict>().ok_or_else(|| vm.type_error("globals must be a dict"))?;
    let is_set = |key| dict.get_str(key).is_some_and(|value| !value.is_none());
    if !is_set(name!("__package__")) && !is_set(name!("__spec__")) && dict.get_str(name!("__name__")).is_none() {
        return Err(missing_name());
    }
    let package = call_importlib(vm, name!("_calc___package__"), std::slice::from_ref(globals))?;
    package.into_obj().map_err(|_| vm.type_error("package must be a string"))
}

fn absolute_name(vm: &Vm, name: &Str, globals: Option<&Value>, level: i32) -> Result<Obj<Str>> {
    let package = parent_package(vm, globals)?;
    if package.is_empty() {
        return Err(vm.error(&exc::ImportError, "attempted relative import with no known parent package"));
    }
    let mut end = package.len();
    for _ in 1..level {
        let dot = package.text().slice(..end).chars().rposition(|code| code == u32::from(b'.'));
        end = dot.ok_or_else(|| vm.error(&exc::ImportError, "attempted relative import beyond top-level package"))?;
    }
    let base = package.substring(vm, 0..end);
    if name.is_empty() { Ok(base) } else { Str::concat(vm, [&*base, name!("."), name].into_iter()) }
}

/// Another thread may still be running the module's code.
fn wait_until_loaded(vm: &Vm, name: &Str, module: Value) -> Result<Value> {
    let own = |object: &Value, name| object.header()?.own_attribute(vm, name);
    let flag = own(&module, name!("__spec__")).and_then(|spec| own(&spec, name!("_initializing")));
    if flag.is_some_and(|flag| flag.as_bool() == Some(true)) {
        call_importlib(vm, name!("_lock_unlock_module"), &[name.into()])?;
        if !vm.modules().get_str(name).is_some_and(|now| now.is(&module)) {
            // That thread's attempt failed.
            return load(vm, name);
        }
    }
    if Config::of(vm).import_time == 2 {
        timing::report_cached(vm, name)?;
    }
    Ok(module)
}

fn load(vm: &Vm, name: &Str) -> Result<Value> {
    if let Some(module) = vm.modules().get_str(name).filter(|module| !module.is_none()) {
        return wait_until_loaded(vm, name, module);
    }
    vm.audit("import", || {
        let lists = [name!("path"), name!("meta_path"), name!("path_hooks")];
        [name.into(), Value::none()].into_iter().chain(lists.map(|list| vm.sys().get_str(list).unwrap_or_default()))
    })?;
    let import = || call_importlib(vm, name!("_find_and_load"), &[name.into(), importer(vm)]);
    if Config::of(vm).import_time > 0 { timing::measure(vm, name, import) } else { import() }
}

fn importer(vm: &Vm) -> Value {
    vm.builtins().get_str(name!("__import__")).unwrap_or_default()
}

/// Whether `from module import names` has no submodule to load.
fn has_all(vm: &Vm, module: &Value, names: &Value) -> bool {
    let (Some(module), Some(names)) = (module.exact::<Module>(), names.exact::<Tuple>()) else { return false };
    let dict = module.dict(vm);
    let has = |name: &Str| dict.get_str(name).is_some();
    !has(name!("__path__")) && !has(name!("__getattr__"))
        || names.items().iter().all(|name| name.exact().is_some_and(has))
}

/// Imports a module, as the import statement does. Programs should prefer importlib.import_module().
#[function(name = "__import__", signature = "(name, globals=None, locals=None, fromlist=(), level=0)")]
pub fn import_function(
    vm: &Vm,
    name: &Value,
    globals: Option<&Value>,
    _locals: Option<&Value>,
    fromlist: &Value,
    level: i32,
) -> Result<Value> {
    let name = name.downcast::<Str>().ok_or_else(|| vm.type_error("module name must be a string"))?;
    let absolute = match level {
        ..0 => return Err(vm.value_error("level must be >= 0")),
        0 if name.is_empty() => return Err(vm.value_error("Empty module name")),
        0 => name.to_obj(),
        _ => absolute_name(vm, name, globals, level)?,
    };
    let module = load(vm, &absolute)?;
    if !vm.is_true(fromlist)? {
        return match name.text().chars().position(|code| code == u32::from(b'.')) {
            Some(dot) => {
                let top = absolute.substring(vm, 0..absolute.len() - (name.len() - dot));
                let missing = || vm.key_error(&crate::text(vm, &format!("'{top}' not in sys.modules as expected")));
                if level == 0 { load(vm, &top) } else { vm.modules().get_str(&top).ok_or_else(missing) }
            }
            None => Ok(module),
        };
    }
    if has_all(vm, &module, fromlist) || vm.get_optional_attr(&module, name!("__path__"))?.is_none() {
        return Ok(module);
    }
    call_importlib(vm, name!("_handle_fromlist"), &[module, fromlist.clone(), importer(vm)])
}
