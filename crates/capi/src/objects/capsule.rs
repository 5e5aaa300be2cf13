//! Capsules, which carry a C pointer from one extension to another.

use std::cell::Cell;

use imugi_core::{Trace, class, methods};

use crate::prelude::*;
use crate::types::call_c;

#[class(name = "PyCapsule", export = "PyCapsule_Type", methods = [METHODS], own_trace)]
pub struct Capsule {
    pointer: Cell<*mut c_void>,
    name: Cell<Option<CText>>,
    context: Cell<*mut c_void>,
    destructor: Cell<usize>,
}

/// Whether C's memory may be released. At exit finalisers run on live objects too, which may still be in use.
pub fn may_release() -> bool {
    !Vm::current().interpreter.threads.is_closed()
}

impl Trace for Capsule {
    fn needs_finalizer(&self) -> bool {
        self.destructor.get() != 0 && may_release()
    }
}

#[methods(METHODS)]
impl Capsule {
    #[method]
    fn __del__(&self) {
        if self.head.pre_header().is_some_and(|marks| marks.has(imugi_core::heap::PreHeader::FINALIZED))
            && self.needs_finalizer()
        {
            call_c!(self.destructor.take(), fn(Ref), Ref::to(self));
        }
    }

    #[method]
    fn __repr__(&self) -> String {
        let name = self.name.get().map_or("NULL".into(), |name| format!("\"{}\"", name.lossy()));
        format!("<capsule object {name} at {:#x}>", self.address())
    }
}

fn valid(vm: &Vm, capsule: Option<Ref>) -> Result<&'static Capsule> {
    capsule.and_then(Ref::get).ok_or_else(|| vm.value_error("PyCapsule function called with invalid PyCapsule object"))
}

fn non_null(vm: &Vm, pointer: *mut c_void) -> Result<*mut c_void> {
    if pointer.is_null() { Err(vm.value_error("PyCapsule function called with null pointer")) } else { Ok(pointer) }
}

#[api]
fn PyCapsule_New(vm: &Vm, pointer: *mut c_void, name: Option<CText>, destructor: usize) -> Result<Obj<Capsule>> {
    let (pointer, name, destructor) = (non_null(vm, pointer)?.into(), name.into(), destructor.into());
    Ok(vm.alloc(Capsule { head: Header::new(), pointer, name, context: Cell::default(), destructor }))
}

#[api]
fn PyCapsule_IsValid(capsule: Option<Ref>, name: Option<CText>) -> bool {
    capsule
        .and_then(Ref::get::<Capsule>)
        .is_some_and(|capsule| capsule.name.get().map(CText::bytes) == name.map(CText::bytes))
}

#[api]
fn PyCapsule_GetPointer(vm: &Vm, capsule: Option<Ref>, name: Option<CText>) -> Result<*mut c_void> {
    let pointer = valid(vm, capsule)?.pointer.get();
    if PyCapsule_IsValid(capsule, name) {
        Ok(pointer)
    } else {
        Err(vm.value_error("PyCapsule_GetPointer called with incorrect name"))
    }
}

#[api]
fn PyCapsule_GetName(vm: &Vm, capsule: Option<Ref>) -> Result<*const c_char> {
    Ok(valid(vm, capsule)?.name.get().map_or(std::ptr::null(), CText::pointer))
}

#[api]
fn PyCapsule_GetContext(vm: &Vm, capsule: Option<Ref>) -> Result<*mut c_void> {
    Ok(valid(vm, capsule)?.context.get())
}

#[api]
fn PyCapsule_GetDestructor(vm: &Vm, capsule: Option<Ref>) -> Result<*const c_void> {
    Ok(valid(vm, capsule)?.destructor.get() as *const c_void)
}

#[api]
fn PyCapsule_SetPointer(vm: &Vm, capsule: Option<Ref>, pointer: *mut c_void) -> Result<()> {
    valid(vm, capsule)?.pointer.set(non_null(vm, pointer)?);
    Ok(())
}

#[api]
fn PyCapsule_SetName(vm: &Vm, capsule: Option<Ref>, name: Option<CText>) -> Result<()> {
    valid(vm, capsule).map(|capsule| capsule.name.set(name))
}

#[api]
fn PyCapsule_SetContext(vm: &Vm, capsule: Option<Ref>, context: *mut c_void) -> Result<()> {
    valid(vm, capsule).map(|capsule| capsule.context.set(context))
}

#[api]
fn PyCapsule_SetDestructor(vm: &Vm, capsule: Option<Ref>, destructor: usize) -> Result<()> {
    valid(vm, capsule).map(|capsule| capsule.destructor.set(destructor))
}

#[api]
fn PyCapsule_Import(vm: &Vm, name: CText, _no_block: c_int) -> Result<*mut c_void> {
    let path = name.lossy();
    let (module, attributes) = path.split_once('.').unwrap_or((&path, ""));
    let object =
        attributes.split('.').try_fold(vm.import(module)?, |owner, name| vm.get_attr(&owner, Str::intern(name)))?;
    if !PyCapsule_IsValid(Ref::of(&object), Some(name)) {
        return Err(vm.attribute_error(format!("PyCapsule_Import \"{path}\" is not valid")));
    }
    PyCapsule_GetPointer(vm, Ref::of(&object), Some(name))
}
