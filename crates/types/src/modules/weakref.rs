//! `_weakref`.

use imugi_core::*;

use super::proxy::{CALLABLE_PROXY_TYPE, PROXY_TYPE};
use crate::support::{address, constructor_args, is_callable, non_none};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![getweakrefcount, getweakrefs, proxy, _remove_dead_weakref]);
    [WeakRef::type_object(), PROXY_TYPE.ready(), CALLABLE_PROXY_TYPE.ready()]
        .iter()
        .for_each(|class| module.add_type(vm, class));
    module.add(vm, "ref", WeakRef::type_object())
}

/// References of a builtin class without a callback are shared.
pub fn reference(vm: &Vm, class: &Type, referent: &Value, callback: Option<Value>) -> Result<Obj<WeakRef>> {
    let known = (callback.is_none() && !class.is_heap_type()).then(|| WeakRef::find_plain(vm, class, referent));
    known.flatten().map_or_else(|| WeakRef::new(vm, class, referent, callback), Ok)
}

/// Return the number of weak references to object.
#[function]
fn getweakrefcount(vm: &Vm, object: &Value) -> usize {
    WeakRef::all_to(vm, object).len()
}

/// Return a list of the weak references to object.
#[function]
fn getweakrefs(vm: &Vm, object: &Value) -> Vec<Value> {
    // The shared reference, the shared proxy, and then the others, newest first.
    let mut references = WeakRef::all_to(vm, object);
    references.reverse();
    references.sort_by_key(|known| match known.callback.is_set() || known.class().is_heap_type() {
        true => 2,
        false => u8::from(!known.class().is(WeakRef::declared_type())),
    });
    references.into_iter().map(Value::from).collect()
}

/// Create a proxy that refers to object weakly.
#[function(signature = "(object, callback=None, /)")]
fn proxy(vm: &Vm, object: &Value, callback: Option<Value>) -> Result<Obj<WeakRef>> {
    reference(vm, if is_callable(object) { &CALLABLE_PROXY_TYPE } else { &PROXY_TYPE }.ready(), object, callback)
}

/// Delete dct[key] if it is a dead weak reference.
#[function]
fn _remove_dead_weakref(vm: &Vm, dct: &Dict, key: &Value) -> Result<()> {
    let Some(value) = dct.get(vm, key)? else { return Ok(()) };
    if value.downcast::<WeakRef>().ok_or_else(|| vm.type_error("not a weakref"))?.get().is_none() {
        dct.remove(vm, key)?;
    }
    Ok(())
}

equality!(EQUALITY, WeakRef, |vm, left, right| match left.get().zip(right.get()) {
    Some((left, right))
        if left.is(&right) && left.class().slot(Special::Eq) == BaseObject::declared_type().slot(Special::Eq) =>
        true,
    Some((left, right)) => vm.compare_bool(CompareOp::Eq, &left, &right)?,
    None => left.address() == right.address(),
});

#[methods(METHODS)]
impl WeakRef {
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<WeakRef>> {
        let args = constructor_args(vm, class, args.positional().into(), 1, 2)?;
        reference(vm, class, &args[0], args.get(1).and_then(non_none))
    }

    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        constructor_args(vm, WeakRef::declared_type(), args, 1, 2).map(drop)
    }

    #[method]
    fn __call__(&self) -> Option<Value> {
        self.get()
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        let compute = || vm.hash(&self.get().ok_or_else(|| vm.type_error("weak object has gone away"))?);
        self.hash.get().map_or_else(compute, Ok).inspect(|&hash| self.hash.set(Some(hash)))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let Some(object) = self.get() else { return Ok(format!("<weakref at {:#x}; dead>", self.address())) };
        let name =
            object.class().lookup(vm, name!("__name__")).map(|name| vm.bind(name, Some(&object), object.class()));
        let name =
            name.transpose()?.and_then(|name| Some(format!(" ({})", name.downcast::<Str>()?))).unwrap_or_default();
        Ok(format!(
            "<weakref at {:#x}; to '{}' at {}{name}>",
            self.address(),
            object.class().dotted_name(vm),
            address(&object)
        ))
    }

    #[getter]
    fn __callback__(&self) -> Option<Value> {
        self.callback.get()
    }
}
