//! The module's functions, and the C functions that `ctypes` builds some of its own from.

use std::cell::Cell;
use std::ffi::c_int;

use imugi_core::{
    Bytes, Dict, Header, Module, Native, Obj, Object, Result, Tuple, Type, Value, Vm, class, function, functions, name,
};
use imugi_platform::audit;
use imugi_scalars::MemoryView;

use crate::address::{Address, wide_text};
use crate::argument::Argument;
use crate::classes::{Info, Kind};
use crate::data::Data;

pub static FUNCTIONS: &[&Native] = functions![
    sizeof,
    alignment,
    byref,
    addressof,
    resize,
    buffer_info,
    _unpickle,
    PyObj_FromPtr,
    Py_INCREF,
    Py_DECREF
];

fn info_of(value: &Value) -> Option<Obj<Info>> {
    value.downcast::<Data>().map(|data| data.info.clone()).or_else(|| Info::of(value.downcast()?))
}

/// The size of a C type or value, in bytes.
#[function]
fn sizeof(vm: &Vm, obj: &Value) -> Result<usize> {
    let size = obj.downcast::<Data>().map(|data| data.size.get()).or_else(|| Some(info_of(obj)?.size.get()));
    size.ok_or_else(|| vm.type_error("this type has no size"))
}

/// The alignment of a C type or value, in bytes.
#[function]
fn alignment(vm: &Vm, obj: &Value) -> Result<usize> {
    info_of(obj).map(|info| info.alignment.get()).ok_or_else(|| vm.type_error("no alignment info"))
}

/// A pointer to a value that is good only as an argument, and quicker to make than pointer(obj).
#[function(signature = "(obj, offset=0, /)")]
fn byref(vm: &Vm, obj: &Data, offset: isize) -> Obj<Argument> {
    Argument::reference(vm, obj, offset)
}

/// The address of a value's memory.
#[function]
fn addressof(vm: &Vm, obj: &Data) -> Result<usize> {
    audit!(vm, "ctypes.addressof", obj).map(|()| obj.memory().0)
}

/// Changes how much memory a value has.
#[function]
fn resize(vm: &Vm, obj: &Data, size: isize) -> Result<()> {
    if size < obj.info.size.get() as isize {
        return Err(vm.value_error(format!("minimum size is {}", obj.info.size.get())));
    } else if !obj.owns_memory.get() {
        return Err(vm.value_error("Memory cannot be resized because this object doesn't own it"));
    }
    obj.resize(vm, size as usize)
}

/// The format, the number of dimensions and the shape of a C type or value.
#[function]
fn buffer_info(vm: &Vm, arg: &Value) -> Result<(String, usize, Obj<Tuple>)> {
    let info = info_of(arg).ok_or_else(|| vm.type_error("not a ctypes type or object"))?;
    let (shape, format) = (info.shape().0, info.format.borrow().clone());
    Ok((format, shape.len(), Tuple::new(vm, shape.into_iter().map(Value::from))))
}

#[function]
fn _unpickle(vm: &Vm, class: &Value, state: &Tuple) -> Result<Value> {
    let object = vm.call_method(class, name!("__new__"), std::slice::from_ref(class))?;
    vm.call_method(&object, name!("__setstate__"), state.items()).map(|_| object)
}

/// The object at an address.
#[function]
#[allow(non_snake_case)]
fn PyObj_FromPtr(vm: &Vm, address: Address) -> Result<Value> {
    let object = crate::scalar::Scalar::new(b'O').read(vm, Address::of(&address.0))?;
    audit!(vm, "ctypes.PyObj_FromPtr", &object).map(|()| object)
}

/// Adds a reference to an object that nothing owns.
#[function]
#[allow(non_snake_case)]
fn Py_INCREF(object: Value) -> Value {
    std::mem::forget(object.clone());
    object
}

/// Undoes Py_INCREF.
#[function]
#[allow(non_snake_case)]
fn Py_DECREF(object: Value) -> Value {
    // SAFETY: the program vouches that it owns this reference.
    drop(unsafe { Value::from_word(object.word()) });
    object
}

pub fn add_addresses(vm: &Vm, module: &Module) -> Result<()> {
    let functions = [
        ("memmove", libc::memmove as *const ()),
        ("memset", libc::memset as _),
        ("string_at", string_at as _),
        ("wstring_at", wstring_at as _),
        ("memoryview_at", memoryview_at as _),
        ("cast", cast as _),
    ];
    functions.into_iter().try_for_each(|(name, address)| module.add(vm, &format!("_{name}_addr"), address as usize))
}

/// The convention of Python's C API: a new reference, or null with an exception.
fn as_c_function(body: impl FnOnce(&Vm) -> Result<Value>) -> u64 {
    body(Vm::current()).map_or(0, Value::into_word)
}

/// `None` for -1, which means up to the first null.
fn length(vm: &Vm, address: usize, size: c_int) -> Result<Option<usize>> {
    match size {
        ..-1 => Err(vm.system_error("negative size")),
        _ if address == 0 && size != 0 => Err(vm.value_error("NULL pointer access")),
        _ => Ok(size.try_into().ok()),
    }
}

extern "C" fn string_at(address: usize, size: c_int) -> u64 {
    as_c_function(|vm| {
        audit!(vm, "ctypes.string_at", address, size)?;
        let (length, start) = (length(vm, address, size)?, Address(address));
        Ok(Bytes::new(vm, length.map_or_else(|| start.string(isize::MAX as usize), |length| start.bytes(length)))
            .into())
    })
}

extern "C" fn wstring_at(address: usize, size: c_int) -> u64 {
    as_c_function(|vm| {
        audit!(vm, "ctypes.wstring_at", address, size)?;
        match (length(vm, address, size)?, Address(address).wide_characters()) {
            (Some(length), characters) => wide_text(vm, characters.take(length)),
            (None, characters) => wide_text(vm, characters.take_while(|&code| code != 0)),
        }
    })
}

/// What a view of the program's own choice of memory belongs to.
#[class(name = "_ctypes._Memory")]
struct Memory {
    exports: Cell<usize>,
}

extern "C" fn memoryview_at(address: usize, size: isize, is_read_only: c_int) -> u64 {
    as_c_function(|vm| {
        audit!(vm, "ctypes.memoryview_at", address, size, is_read_only)?;
        let size = size
            .try_into()
            .map_err(|_| vm.value_error(format!("memoryview_at: size is negative (or overflowed): {size}")))?;
        length(vm, address, i32::from(size > 0))?;
        let owner = vm.alloc(Memory { head: Header::new(), exports: Cell::new(0) });
        // SAFETY: the program vouches for the memory.
        Ok(unsafe {
            MemoryView::of_memory(vm, owner.as_value(), address.max(1) as _, size, is_read_only != 0, &owner.exports)
        }
        .into())
    })
}

extern "C" fn cast(address: usize, source: u64, class: u64) -> u64 {
    // SAFETY: `ctypes` declares both as `py_object`.
    let [source, class] = [source, class].map(|word| unsafe { Value::clone_word(word) });
    as_c_function(|vm| {
        let is_pointer = |info: Obj<Info>| {
            matches!(info.kind, Kind::Pointer | Kind::Function)
                || info.scalar().is_some_and(|scalar| scalar.is_pointer())
        };
        if !class.downcast().and_then(Info::of).is_some_and(is_pointer) {
            let found = class.downcast::<Type>().unwrap_or(class.class()).full_name();
            return Err(vm.type_error(format!("cast() argument 2 must be a pointer type, not {found}")));
        }
        let result = vm.call(&class, &[])?.into_obj::<Data>().ok().filter(|data| data.size.get() >= size_of::<usize>());
        let result = result.ok_or_else(|| vm.type_error("cast() could not make an instance of the type"))?;
        if let Some(data) = source.downcast::<Data>() {
            // The two share what they keep alive, which includes the source, since the result may point into it.
            let objects = data.container(vm).objects.get().and_then(|objects| {
                objects.into_obj::<Dict>().ok().filter(|_| data.container(vm).info.length.get() > 0)
            });
            let objects = objects.unwrap_or_else(|| Dict::new(vm));
            objects.set(vm, &source.id(), source.clone())?;
            result.objects.set(Some(objects.into()));
        } else if !source.is_int() && !source.is_none() {
            result.keep(vm, 1, Some(source.clone()));
        }
        result.memory().set_target(Address(address));
        Ok(result.to_value())
    })
}
