//! Modules, and their definitions in C.

use std::cell::RefCell;

use hashbrown::HashMap;
use imugi_core::{Module, class};

use super::present;
use crate::boundary::check_status;
use crate::objects::{CFunction, MethodDef};
use crate::prelude::*;
use crate::types::ready::PyType_Ready;
use crate::types::{NumberedSlot, call_c};

const CREATE_SLOT: c_int = 1;
const EXECUTE_SLOT: c_int = 2;

/// `PyModuleDef`, which is an object once `PyModuleDef_Init` has seen it.
#[class(name = "moduledef", export = "PyModuleDef_Type")]
pub struct ModuleDef {
    #[untraced]
    c_private: [usize; 3],
    #[untraced]
    name: CText,
    #[untraced]
    doc: Option<CText>,
    state_size: isize,
    #[untraced]
    methods: CArray<MethodDef>,
    #[untraced]
    slots: CArray<NumberedSlot>,
}

impl ModuleDef {
    pub fn of(value: &Value) -> Option<&'static ModuleDef> {
        Ref::of(value)?.get()
    }

    fn slots(&self, number: c_int) -> impl Iterator<Item = usize> {
        self.slots.until(|slot| slot.number == 0).filter(move |slot| slot.number == number).map(|slot| slot.address)
    }
}

/// A module that has a definition lives for good, as its library does.
struct Defined {
    module: Value,
    definition: &'static ModuleDef,
    state: *mut c_void,
    has_run: bool,
}

#[derive(Default)]
struct Modules {
    by_address: RefCell<HashMap<u64, Defined>>,
    /// For `PyState_FindModule`, by the address of the definition.
    by_definition: RefCell<HashMap<usize, Ref>>,
    /// The full name of the module being loaded, of which its definition may give only the last part.
    loading: RefCell<String>,
}

fn with_defined<T>(vm: &Vm, module: &Value, action: impl FnOnce(&mut Defined) -> T) -> Option<T> {
    vm.state::<Modules>().by_address.borrow_mut().get_mut(&module.word()).map(action)
}

pub fn while_loading<T>(vm: &Vm, name: &str, action: impl FnOnce() -> T) -> T {
    let loading = &vm.state::<Modules>().loading;
    let (outer, result) = (loading.replace(name.into()), action());
    loading.replace(outer);
    result
}

pub fn remember_by_definition(vm: &Vm, module: &Value) {
    if let Some((definition, Some(module))) =
        with_defined(vm, module, |defined| (defined.definition, Ref::of(&defined.module)))
    {
        _ = PyState_AddModule(vm, module, definition);
    }
}

fn define(vm: &Vm, module: Ref, definition: &'static ModuleDef, has_run: bool) -> Result<()> {
    if module.get::<Module>().is_some() {
        let state = if definition.state_size > 0 {
            super::memory::PyMem_RawCalloc(1, definition.state_size as usize).cast()
        } else {
            std::ptr::null_mut()
        };
        vm.state::<Modules>()
            .by_address
            .borrow_mut()
            .insert(module.word(), Defined { module: module.owned(), definition, state, has_run });
    }
    PyModule_AddFunctions(vm, module, definition.methods)?;
    definition.doc.map_or(Ok(()), |doc| PyModule_SetDocString(vm, module, doc))
}

#[api]
fn PyModuleDef_Init(definition: *mut ModuleDef) -> *mut ModuleDef {
    // SAFETY: it is static, and begins with a header.
    unsafe { definition.cast::<[usize; 2]>().write([3 << 30, ModuleDef::type_object().address()]) };
    definition
}

#[api]
fn PyModule_Create2(vm: &Vm, definition: &'static ModuleDef, _version: c_int) -> Result<Obj<Module>> {
    let (own, full) = (definition.name.lossy(), vm.state::<Modules>().loading.borrow().clone());
    let module = Module::new(vm, &Str::new(vm, if full.rsplit('.').next() == Some(&own) { &full } else { &own }));
    define(vm, Ref::to(&*module), definition, true).map(|()| module)
}

#[api]
fn PyModule_FromDefAndSpec2(vm: &Vm, definition: &'static ModuleDef, spec: Ref, _version: c_int) -> Result<Value> {
    let module = match definition.slots(CREATE_SLOT).next() {
        Some(create) => call_c!(create, fn(Ref, &ModuleDef) -> Returned, spec, definition).check(vm)?,
        None => PyModule_NewObject(vm, Lent::new(&vm.get_attr(&spec, name!("name"))?).get())?.into(),
    };
    define(vm, Lent::new(&module).get(), definition, false).map(|()| module)
}

#[api]
fn PyModule_ExecDef(vm: &Vm, module: Ref, definition: &ModuleDef) -> Result<()> {
    with_defined(vm, &module, |defined| defined.has_run = true);
    definition.slots(EXECUTE_SLOT).try_for_each(|execute| {
        check_status(vm, -(call_c!(execute, fn(Ref) -> c_int, module).abs() as isize)).map(drop)
    })
}

/// `_imp.exec_dynamic`.
pub fn execute(vm: &Vm, module: &Value) -> Result<()> {
    let definition = with_defined(vm, module, |defined| (!defined.has_run).then_some(defined.definition)).flatten();
    definition.map_or(Ok(()), |definition| PyModule_ExecDef(vm, Lent::new(module).get(), definition))
}

#[api]
fn PyModule_NewObject(vm: &Vm, name: Ref) -> Result<Obj<Module>> {
    Ok(Module::new(vm, name.require(vm)?))
}

#[api]
fn PyModule_New(vm: &Vm, name: CText) -> Result<Obj<Module>> {
    Ok(Module::new(vm, &*name.to_str(vm)?))
}

#[api]
fn PyModule_GetDef(vm: &Vm, module: Ref) -> Result<*const ModuleDef> {
    module
        .require::<Module>(vm)
        .map(|_| with_defined(vm, &module, |defined| &raw const *defined.definition).unwrap_or_default())
}

#[api]
fn PyModule_GetState(vm: &Vm, module: Ref) -> Result<*mut c_void> {
    module.require::<Module>(vm).map(|_| with_defined(vm, &module, |defined| defined.state).unwrap_or_default())
}

#[api]
fn PyModule_GetDict(vm: &Vm, module: Ref) -> Result<Ref> {
    Ok(Ref::to(&*module.expect::<Module>(vm)?.dict(vm)))
}

fn text_attribute(vm: &Vm, module: Ref, name: &Str) -> Result<Obj<Str>> {
    let text = module.require::<Module>(vm)?.dict(vm).get_str(name).and_then(|text| text.into_obj().ok());
    text.ok_or_else(|| vm.system_error(format!("the module has no {name}")))
}

#[api]
fn PyModule_GetNameObject(vm: &Vm, module: Ref) -> Result<Obj<Str>> {
    text_attribute(vm, module, name!("__name__"))
}

#[api]
fn PyModule_GetName(vm: &Vm, module: Ref) -> Result<*const u8> {
    Ok(PyModule_GetNameObject(vm, module)?.utf8(vm)?.as_ptr())
}

#[api]
fn PyModule_GetFilenameObject(vm: &Vm, module: Ref) -> Result<Obj<Str>> {
    text_attribute(vm, module, name!("__file__"))
}

#[api]
fn PyModule_SetDocString(vm: &Vm, module: Ref, doc: CText) -> Result<()> {
    vm.set_attr(&module, name!("__doc__"), doc.to_str(vm)?.into())
}

#[api]
fn PyModule_AddFunctions(vm: &Vm, module: Ref, definitions: CArray<MethodDef>) -> Result<()> {
    let name = vm.get_optional_attr(&module, name!("__name__"))?;
    let mut all = MethodDef::all(definitions);
    all.try_for_each(|each| {
        vm.set_attr(
            &module,
            each.name(),
            CFunction::new(vm, each, module, name.as_ref().and_then(Ref::of), None).into(),
        )
    })
}

#[api]
fn PyModule_AddObjectRef(vm: &Vm, module: Ref, name: CText, value: Option<Ref>) -> Result<()> {
    module.require::<Module>(vm)?.add(vm, &name.lossy(), present(vm, value)?.owned())
}

#[api]
fn PyModule_Add(vm: &Vm, module: Ref, name: CText, value: Option<Value>) -> Result<()> {
    PyModule_AddObjectRef(vm, module, name, value.as_ref().and_then(Ref::of))
}

/// It takes over the reference only if it succeeds.
#[api]
fn PyModule_AddObject(vm: &Vm, module: Ref, name: CText, value: Option<Ref>) -> Result<()> {
    // SAFETY: as above.
    PyModule_AddObjectRef(vm, module, name, value)
        .map(|()| drop(value.map(|value| unsafe { Value::from_word(value.word()) })))
}

#[api]
fn PyModule_AddIntConstant(vm: &Vm, module: Ref, name: CText, number: i64) -> Result<()> {
    module.require::<Module>(vm)?.add(vm, &name.lossy(), number)
}

#[api]
fn PyModule_AddStringConstant(vm: &Vm, module: Ref, name: CText, text: CText) -> Result<()> {
    module.require::<Module>(vm)?.add(vm, &name.lossy(), text.to_str(vm)?)
}

#[api]
fn PyModule_AddType(vm: &Vm, module: Ref, class: &'static Type) -> Result<()> {
    PyType_Ready(vm, class)?;
    module.require::<Module>(vm).map(|module| module.add_type(vm, class))
}

/// There is always a lock.
#[api]
fn PyUnstable_Module_SetGIL(_module: Ref, _setting: usize) -> Result<()> {
    Ok(())
}

#[api]
fn PyState_FindModule(vm: &Vm, definition: usize) -> Option<Ref> {
    vm.state::<Modules>().by_definition.borrow().get(&definition).copied()
}

#[api]
fn PyState_AddModule(vm: &Vm, module: Ref, definition: &ModuleDef) -> Result<()> {
    std::mem::forget(module.owned());
    vm.state::<Modules>().by_definition.borrow_mut().insert(definition.address(), module);
    Ok(())
}

#[api]
fn PyState_RemoveModule(vm: &Vm, definition: usize) -> Result<()> {
    vm.state::<Modules>().by_definition.borrow_mut().remove(&definition);
    Ok(())
}

#[api]
fn PyModule_GetFilename(vm: &Vm, module: Ref) -> Result<*const u8> {
    Ok(PyModule_GetFilenameObject(vm, module)?.utf8(vm)?.as_ptr())
}

#[api]
fn _PyState_AddModule(vm: &Vm, _state: usize, module: Ref, definition: &ModuleDef) -> Result<()> {
    PyState_AddModule(vm, module, definition)
}
