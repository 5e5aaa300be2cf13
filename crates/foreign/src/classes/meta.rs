//! The methods that all of the metaclasses have.

use imugi_core::{Obj, Result, Type, Value, Vm, exc, methods};
use imugi_platform::audit;
use imugi_scalars::{Buffer, MemoryView};

use super::Info;
use crate::address::Address;
use crate::data::Data;

/// Checks the arguments of a metaclass's `__init__`, as `type` does.
pub fn check_arguments(vm: &Vm, args: imugi_core::Args<'_>) -> Result<()> {
    if args.positional().len() == 3 { Ok(()) } else { Err(vm.type_error("type.__init__() takes 1 or 3 arguments")) }
}

#[methods(ROOT)]
impl Type {
    #[method]
    #[method(name = "__rmul__")]
    fn __mul__(&self, vm: &Vm, length: &Value) -> Result<Value> {
        if !length.class().has(imugi_core::Special::Index) {
            return Ok(Value::not_implemented());
        }
        super::array::array_of(vm, self, vm.to_index(length, &exc::OverflowError)?)
    }

    /// The class that POINTER returns for this one, once it exists.
    #[getter]
    fn __pointer_type__(&self, vm: &Vm) -> Result<Value> {
        match Info::of(self).and_then(|info| info.pointer_class.get()) {
            Some(class) => Ok(class),
            None => Err(vm.attribute_error(format!("{} has no attribute '__pointer_type__'", vm.repr(&self.into())?))),
        }
    }

    #[setter(name = "__pointer_type__")]
    fn set_pointer_type(&self, vm: &Vm, value: Option<Value>) -> Result<()> {
        let abstract_class = || vm.attribute_error(format!("{} must have storage info", self.full_name()));
        Info::of(self).map(|info| info.pointer_class.set(value)).ok_or_else(abstract_class)
    }
}

/// Where a value of `class` lies in a buffer.
fn locate(vm: &Vm, class: &Type, buffer: &Buffer, offset: isize) -> Result<Address> {
    let offset = usize::try_from(offset).map_err(|_| vm.value_error("offset cannot be negative"))?;
    let (size, needed) = (buffer.len(), offset + Info::concrete(vm, class)?.size.get());
    if size < needed {
        return Err(vm.value_error(format!("Buffer size too small ({size} instead of at least {needed} bytes)")));
    }
    let start = buffer.as_slice().as_ptr();
    audit!(vm, "ctypes.cdata/buffer", start as usize, size, offset).map(|()| Address::of(start).offset(offset as isize))
}

#[methods(COMMON)]
impl Type {
    /// Converts a value for passing as a parameter of this class.
    #[method]
    fn from_param(&self, vm: &Vm, value: &Value) -> Result<Value> {
        crate::argument::from_param(vm, self, value)
    }

    /// The value at an address.
    #[method]
    fn from_address(&self, vm: &Vm, value: Address) -> Result<Obj<Data>> {
        audit!(vm, "ctypes.cdata", value.0)?;
        Data::at(vm, self, value, None)
    }

    /// A value that shares the memory of a writable buffer.
    #[method(signature = "(obj, offset=0, /)")]
    fn from_buffer(&self, vm: &Vm, obj: &Value, offset: isize) -> Result<Obj<Data>> {
        Info::concrete(vm, self)?;
        let view = Value::from(MemoryView::new(vm, obj)?);
        let buffer = vm.suppress(&exc::BufferError, Buffer::get(vm, &view))?;
        let buffer = buffer.ok_or_else(|| vm.type_error("underlying buffer is not C contiguous"))?;
        if buffer.is_read_only() {
            return Err(vm.type_error("underlying buffer is not writable"));
        }
        let data = Data::at(vm, self, locate(vm, self, &buffer, offset)?, None)?;
        data.keep(vm, -1, Some(view.clone()));
        data.source.set(Some(view));
        Ok(data)
    }

    /// A value with a copy of a buffer's bytes.
    #[method(signature = "(buffer, offset=0, /)")]
    fn from_buffer_copy(&self, vm: &Vm, buffer: Buffer, offset: isize) -> Result<Obj<Data>> {
        Data::copy_of(vm, self, locate(vm, self, &buffer, offset)?)
    }

    /// A variable that a shared library exports.
    #[method]
    fn in_dll(&self, vm: &Vm, dll: &Value, name: &imugi_core::Str) -> Result<Obj<Data>> {
        Data::at(vm, self, crate::library::find_in(vm, dll, &name.into(), &exc::ValueError, "symbol")?, None)
    }
}
