//! `_pickle`: the module, its errors, and what both directions use.

mod buffer;
mod globals;
mod input;
mod load;
mod memo;
mod opcode;
mod output;
mod pickler;
mod reduce;
mod save;
mod unpickler;

use std::cell::Cell;

use imugi_core::*;
use imugi_support::{ClassSlot, exception_class, raise_message};

const HIGHEST_PROTOCOL: u8 = 5;

#[derive(Default)]
struct Errors {
    base: ClassSlot,
    pickling: ClassSlot,
    unpickling: ClassSlot,
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![pickler::dump, pickler::dumps, unpickler::load, unpickler::loads]);
    module.add_type(vm, pickler::Pickler::type_object());
    module.add_type(vm, unpickler::Unpickler::type_object());
    module.add_type(vm, buffer::PickleBuffer::type_object());
    module.add(vm, "PickleError", base_error_class(vm))?;
    module.add(vm, "PicklingError", pickling_error_class(vm))?;
    module.add(vm, "UnpicklingError", unpickling_error_class(vm))?;
    globals::initialize(vm)
}

fn base_error_class(vm: &Vm) -> Result<Obj<Type>> {
    exception_class(vm, &vm.state::<Errors>().base, "_pickle", "PickleError", &exc::Exception)
}

fn pickling_error_class(vm: &Vm) -> Result<Obj<Type>> {
    exception_class(vm, &vm.state::<Errors>().pickling, "_pickle", "PicklingError", &*base_error_class(vm)?)
}

fn unpickling_error_class(vm: &Vm) -> Result<Obj<Type>> {
    exception_class(vm, &vm.state::<Errors>().unpickling, "_pickle", "UnpicklingError", &*base_error_class(vm)?)
}

#[cold]
fn pickling_error(vm: &Vm, message: impl AsRef<str>) -> Raised {
    raise_message(vm, pickling_error_class(vm), message.as_ref())
}

#[cold]
fn unpickling_error(vm: &Vm, message: impl AsRef<str>) -> Raised {
    raise_message(vm, unpickling_error_class(vm), message.as_ref())
}

/// Replaces the raised exception with what `raise` raises, as its context.
#[cold]
fn raise_instead(vm: &Vm, raise: impl FnOnce(&Value) -> Result<Raised>) -> Raised {
    let Some(first) = vm.take_exception() else { return Raised };
    _ = raise(first.as_value());
    let Some(second) = vm.take_exception() else { return vm.restore(first) };
    second.chain(first);
    vm.restore(second)
}

/// Runs `action`, unless the pickler or unpickler is in use already.
fn exclusively<T>(vm: &Vm, is_busy: &Cell<bool>, kind: &str, action: impl FnOnce() -> Result<T>) -> Result<T> {
    if is_busy.replace(true) {
        return Err(vm.runtime_error(format!("{kind} object is already used")));
    }
    let result = action();
    is_busy.set(false);
    result
}

/// The method that an object has for a hook, unless it is the builtin one from `table`.
fn overridden(vm: &Vm, object: &Value, name: &Str, table: &[&Native]) -> Result<Option<Value>> {
    let is_builtin = |method: &BuiltinFunction| table.iter().any(|&native| std::ptr::eq(native, method.native));
    Ok(Some(vm.get_attr(object, name)?).filter(|method| !method.exact().is_some_and(is_builtin)))
}
