//! Importing.

use imugi_core::Module;

use super::{call_builtin, call_module, or_none};
use crate::prelude::*;

/// The module may be one that another thread is still running, so this always goes through `__import__`.
#[api]
fn PyImport_Import(vm: &Vm, name: Ref) -> Result<Value> {
    let import = vm
        .builtins()
        .get_str(name!("__import__"))
        .ok_or_else(|| vm.error(&exc::ImportError, "__import__ not found"))?;
    vm.call(&import, &[name.owned(), Value::none(), Value::none(), List::empty(vm).into(), 0.into()])?;
    PyImport_GetModule(vm, name)?.ok_or_else(|| vm.key_error(&name))
}

#[api(also = "PyImport_ImportModuleNoBlock")]
fn PyImport_ImportModule(vm: &Vm, name: CText) -> Result<Value> {
    PyImport_Import(vm, Ref::to(&*name.to_str(vm)?))
}

#[api]
fn PyImport_ImportModuleLevelObject(
    vm: &Vm,
    name: Ref,
    globals: Option<Ref>,
    locals: Option<Ref>,
    names: Option<Ref>,
    level: c_int,
) -> Result<Value> {
    call_builtin(vm, "__import__", &[name.owned(), or_none(globals), or_none(locals), or_none(names), level.into()])
}

#[api]
fn PyImport_ImportModuleLevel(
    vm: &Vm,
    name: CText,
    globals: Option<Ref>,
    locals: Option<Ref>,
    names: Option<Ref>,
    level: c_int,
) -> Result<Value> {
    PyImport_ImportModuleLevelObject(vm, Ref::to(&*name.to_str(vm)?), globals, locals, names, level)
}

#[api]
fn PyImport_ImportModuleAttr(vm: &Vm, module: Ref, name: Ref) -> Result<Value> {
    vm.get_attr(&PyImport_Import(vm, module)?, name.require(vm)?)
}

#[api]
fn PyImport_ImportModuleAttrString(vm: &Vm, module: CText, name: CText) -> Result<Value> {
    vm.get_attr(&PyImport_ImportModule(vm, module)?, name.to_name())
}

#[api]
fn PyImport_ReloadModule(vm: &Vm, module: Ref) -> Result<Value> {
    call_module(vm, "importlib", "reload", &[module.owned()])
}

#[api]
fn PyImport_GetModule(vm: &Vm, name: Ref) -> Result<Option<Value>> {
    vm.modules().get(vm, &name)
}

#[api]
fn PyImport_GetModuleDict(vm: &Vm) -> Ref {
    Ref::to(&**vm.modules())
}

#[api]
fn PyImport_AddModuleObject(vm: &Vm, name: Ref) -> Result<Ref> {
    let name = name.require::<Str>(vm)?;
    let known = vm.modules().get_str(name).and_then(|module| module.into_obj::<Module>().ok());
    let module = known.unwrap_or_else(|| Module::new(vm, name));
    vm.modules().set_str(name, module.to_value());
    Ok(Ref::to(&*module))
}

#[api]
fn PyImport_AddModule(vm: &Vm, name: CText) -> Result<Ref> {
    PyImport_AddModuleObject(vm, Ref::to(name.to_name()))
}

#[api]
fn PyImport_AddModuleRef(vm: &Vm, name: CText) -> Result<Value> {
    PyImport_AddModule(vm, name).map(Ref::owned)
}

#[api]
fn PyImport_GetMagicNumber() -> i64 {
    u32::from_le_bytes(imugi_bytecode::marshal::PYC_MAGIC).into()
}

#[api]
fn PyImport_GetMagicTag() -> *const c_char {
    c"cpython-314".as_ptr()
}

#[api]
fn PyImport_ExecCodeModuleObject(
    vm: &Vm,
    name: Ref,
    code: Ref,
    path: Option<Ref>,
    cached: Option<Ref>,
) -> Result<Value> {
    let globals = PyImport_AddModuleObject(vm, name)?.expect::<Module>(vm)?.dict(vm).to_value();
    let path = path.map_or_else(|| vm.get_attr(&code, name!("co_filename")), |path| Ok(path.owned()))?;
    call_module(
        vm,
        "_frozen_importlib_external",
        "_fix_up_module",
        &[globals.clone(), name.owned(), path, or_none(cached)],
    )?;
    run_module(vm, name, code.owned(), globals)
}

/// A module that fails leaves `sys.modules`.
fn run_module(vm: &Vm, name: Ref, code: Value, globals: Value) -> Result<Value> {
    call_builtin(vm, "exec", &[code, globals])
        .inspect_err(|_| _ = super::quietly(vm, || vm.del_item(vm.modules().as_value(), &name)))?;
    PyImport_GetModule(vm, name)?.ok_or_else(|| vm.error(&exc::ImportError, "loaded module not found in sys.modules"))
}

#[api]
fn PyImport_ExecCodeModuleWithPathnames(
    vm: &Vm,
    name: CText,
    code: Ref,
    path: Option<CText>,
    cached: Option<CText>,
) -> Result<Value> {
    let paths = [path, cached].map(|path| path.map(|path| imugi_scalars::fs_decode(vm, path.bytes())));
    let [path, cached] = paths.each_ref().map(|path| path.as_deref().map(Ref::to));
    PyImport_ExecCodeModuleObject(vm, Ref::to(name.to_name()), code, path, cached)
}

#[api]
fn PyImport_ExecCodeModuleEx(vm: &Vm, name: CText, code: Ref, path: Option<CText>) -> Result<Value> {
    PyImport_ExecCodeModuleWithPathnames(vm, name, code, path, None)
}

#[api]
fn PyImport_ExecCodeModule(vm: &Vm, name: CText, code: Ref) -> Result<Value> {
    PyImport_ExecCodeModuleEx(vm, name, code, None)
}

#[api]
fn PyImport_GetImporter(vm: &Vm, path: Ref) -> Result<Value> {
    call_module(vm, "pkgutil", "get_importer", &[path.owned()])
}

/// Returns whether there is such a module.
#[api]
fn PyImport_ImportFrozenModuleObject(vm: &Vm, name: Ref) -> Result<bool> {
    if !vm.is_true(&call_module(vm, "_imp", "is_frozen", &[name.owned()])?)? {
        return Ok(false);
    }
    let code = call_module(vm, "_imp", "get_frozen_object", &[name.owned()])?;
    let module = PyImport_AddModuleObject(vm, name)?.expect::<Module>(vm)?;
    if vm.is_true(&call_module(vm, "_imp", "is_frozen_package", &[name.owned()])?)? {
        module.add(vm, "__path__", List::empty(vm))?;
    }
    run_module(vm, name, code, module.dict(vm).into()).map(|_| true)
}

#[api]
fn PyImport_ImportFrozenModule(vm: &Vm, name: CText) -> Result<bool> {
    PyImport_ImportFrozenModuleObject(vm, Ref::to(name.to_name()))
}
