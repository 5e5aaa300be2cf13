//! `_imp`: what `importlib` needs from the interpreter.

use std::hash::Hasher;

use imugi_core::{Module, Obj, Object, Result, Str, Value, Vm, exc, function, functions, name};
use imugi_interpreter::Code;

use super::{frozen, library};
use crate::Config;
use crate::module_lock::ModuleLock;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    vm.interpreter.threads.fork_handlers.borrow_mut().push(|vm| vm.state::<ImportLock>().0.take_from_lost_owner(vm));
    module.add_functions(vm, functions![acquire_lock, release_lock, lock_held, source_hash, _fix_co_filename]);
    module.add_functions(vm, functions![is_builtin, create_builtin, exec_builtin]);
    module.add_functions(vm, functions![extension_suffixes, create_dynamic, exec_dynamic, _prepare_c_api]);
    module.add_functions(vm, functions![is_frozen, is_frozen_package, find_frozen, get_frozen_object]);
    module.add_functions(vm, functions![_frozen_module_names, _override_frozen_modules_for_tests]);
    module.add_functions(vm, library::FUNCTIONS);
    module.add(vm, "check_hash_based_pycs", Config::of(vm).check_hash_based_pycs.as_deref().unwrap_or("default"))?;
    module.add(vm, "pyc_magic_number_token", u32::from_le_bytes(imugi_bytecode::marshal::PYC_MAGIC))
}

#[derive(Default)]
struct ImportLock(ModuleLock);

/// Takes the import lock, which is reentrant.
#[function]
fn acquire_lock(vm: &Vm) -> Result<()> {
    vm.state::<ImportLock>().0.acquire(vm)
}

/// Releases the import lock.
#[function]
fn release_lock(vm: &Vm) -> Result<()> {
    vm.state::<ImportLock>().0.release(vm).then_some(()).ok_or_else(|| vm.runtime_error("not holding the import lock"))
}

/// Returns whether the import lock is held.
#[function]
fn lock_held(vm: &Vm) -> bool {
    vm.state::<ImportLock>().0.is_held()
}

/// Returns the hash by which a .pyc file may identify its source.
#[function(signature = "(key, source)")]
fn source_hash(vm: &Vm, key: i64, source: &Value) -> Result<Vec<u8>> {
    let mut hasher = siphasher::sip::SipHasher13::new_with_keys(key as u64, 0);
    hasher.write(crate::to_bytes(vm, source)?.as_slice());
    Ok(hasher.finish().to_le_bytes().into())
}

/// Renames the file of a code object and of those inside it.
#[function]
fn _fix_co_filename(code: &Code, path: &Str) {
    let old = code.filename.get();
    let mut pending = Vec::from_iter((!old.equals(path)).then_some(code));
    while let Some(code) = pending.pop() {
        if code.filename.get().equals(&old) {
            code.filename.set(path.to_obj());
            pending.extend(code.consts().items().iter().filter_map(Value::downcast::<Code>));
        }
    }
}

/// Returns 1 for a native module, -1 for one that cannot be initialised again, and 0 for any other name.
#[function]
fn is_builtin(vm: &Vm, name: &Str) -> i32 {
    match name.as_ascii().unwrap_or_default() {
        "sys" | "builtins" => -1,
        name => Config::of(vm).find_module(name).is_some().into(),
    }
}

/// Makes a native module, or gives `None` if there is none of that name.
pub fn create_native(vm: &Vm, name: &Str) -> Result<Option<Obj<Module>>> {
    let initialize = match name.as_ascii().unwrap_or_default() {
        "sys" => return Ok(Some(crate::lifecycle::core_module(vm, name, vm.sys()))),
        "builtins" => return Ok(Some(crate::lifecycle::core_module(vm, name, vm.builtins()))),
        name => Config::of(vm).find_module(name),
    };
    let module = Module::new(vm, name);
    initialize.map(|initialize| initialize(vm, &module).map(|()| module)).transpose()
}

/// Makes the native module that a spec names.
#[function]
fn create_builtin(vm: &Vm, spec: &Value) -> Result<Option<Obj<Module>>> {
    let name = vm.get_attr(spec, name!("name"))?;
    create_native(
        vm,
        name.downcast().ok_or_else(|| vm.type_error(format!("name must be string, not {}", name.type_name())))?,
    )
}

/// Does nothing, because create_builtin() has initialised the module.
#[function]
fn exec_builtin(_module: &Value) -> i32 {
    0
}

/// Returns the endings of extension modules' file names.
#[function]
fn extension_suffixes(vm: &Vm) -> Vec<Value> {
    [".cpython-314-x86_64-linux-gnu.so", ".abi3.so", ".so"].map(|suffix| crate::text(vm, suffix)).into()
}

fn extension_loader(vm: &Vm) -> Result<crate::ExtensionLoader> {
    Config::of(vm).extension_loader.ok_or_else(|| vm.error(&exc::ImportError, "C extension modules cannot be loaded"))
}

/// Loads a C extension, and makes its module.
#[function]
fn create_dynamic(vm: &Vm, spec: &Value, _file: Option<&Value>) -> Result<Value> {
    (extension_loader(vm)?.create)(vm, spec)
}

/// Runs the initialisation of a C extension's module.
#[function]
fn exec_dynamic(vm: &Vm, module: &Value) -> Result<i32> {
    (extension_loader(vm)?.execute)(vm, module).map(|()| 0)
}

/// Makes the C API usable, as loading an extension module does. ctypes needs this.
#[function]
fn _prepare_c_api(vm: &Vm) -> Result<()> {
    (extension_loader(vm)?.prepare)(vm)
}

/// Returns whether a module is frozen.
#[function]
fn is_frozen(vm: &Vm, name: &Str) -> bool {
    frozen::source_name(vm, name).is_some()
}

/// Returns whether a frozen module is a package.
#[function]
fn is_frozen_package(vm: &Vm, name: &Str) -> Result<bool> {
    frozen::source_name(vm, name).map(frozen::is_package).ok_or_else(|| frozen::not_frozen(vm, name))
}

/// Returns (None, is_package, source_name) for a frozen module, or None.
#[function]
fn find_frozen(vm: &Vm, name: &Str) -> Option<((), bool, &'static str)> {
    frozen::source_name(vm, name).map(|source| ((), frozen::is_package(source), source))
}

/// Returns a frozen module's code, or the code that the data holds.
#[function(signature = "(name, data=None, /)")]
fn get_frozen_object(vm: &Vm, name: &Str, data: Option<&Value>) -> Result<Obj<Code>> {
    let Some(data) = data else { return frozen::code(vm, name) };
    let code =
        vm.suppress(&exc::Exception, crate::marshal::loads(vm, data, true))?.and_then(|code| code.into_obj().ok());
    code.ok_or_else(|| vm.error(&exc::ImportError, format!("Frozen object named '{name}' is invalid")))
}

#[function]
fn _frozen_module_names(vm: &Vm) -> Vec<Value> {
    frozen::MODULES.iter().map(|module| crate::text(vm, module.0)).collect()
}

/// Turns the optional frozen modules on (1) or off (-1), or restores the default (0).
#[function]
fn _override_frozen_modules_for_tests(vm: &Vm, setting: i32) {
    vm.state::<frozen::Override>().0.set((setting != 0).then_some(setting > 0));
}
