//! `types.SimpleNamespace`.

use imugi_core::*;

use crate::support::empty_tuple;
use crate::{INSTANCE_DICT, dict_update};

/// An object that only holds attributes.
#[class(name = "types.SimpleNamespace", methods = [METHODS, EQUALITY, INSTANCE_DICT], subclassable, dict)]
pub struct SimpleNamespace {}

impl SimpleNamespace {
    #[allow(clippy::new_ret_no_self)]
    pub fn new(vm: &Vm) -> Value {
        vm.alloc(SimpleNamespace { head: Header::new() }).into()
    }

    fn dict(&self, vm: &Vm) -> Obj<Dict> {
        self.head.instance_dict(vm).expect("namespaces have a dict")
    }
}

equality!(EQUALITY, SimpleNamespace, |vm, left, right| vm
    .equal(left.dict(vm).as_value(), right.dict(vm).as_value())?);

#[methods(METHODS)]
impl SimpleNamespace {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<SimpleNamespace>> {
        vm.alloc_as(class, SimpleNamespace { head: Header::new() })
    }

    #[method]
    fn __init__(&self, vm: &Vm, mapping_or_iterable: Option<&Value>, kwargs: Keywords<'_>) -> Result<()> {
        let dict = self.dict(vm);
        if let Some(source) = mapping_or_iterable {
            let given = Dict::new(vm);
            dict_update(vm, &given, source)?;
            if given.iter().any(|(key, _)| key.downcast::<Str>().is_none()) {
                return Err(vm.type_error("keywords must be strings"));
            }
            dict_update(vm, &dict, given.as_value())?;
        }
        kwargs.for_each(|(name, value)| dict.set_str(name, value.clone()));
        Ok(())
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let name = if self.class().is(Self::declared_type()) { "namespace".into() } else { self.class().full_name() };
        let describe = || {
            let dict = self.dict(vm).copy(vm);
            let named = dict.iter().filter_map(|(key, value)| Some((key.into_obj::<Str>().ok()?, value)));
            let parts =
                named.filter(|(key, _)| !key.is_empty()).map(|(key, value)| Ok(format!("{key}={}", vm.repr(&value)?)));
            Ok(parts.collect::<Result<Vec<_>>>()?.join(", "))
        };
        Ok(format!("{name}({})", vm.guard_repr(self, describe)?.as_deref().unwrap_or("...")))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        tuple!(vm, self.class(), empty_tuple(), self.dict(vm))
    }

    #[method]
    fn __replace__(&self, vm: &Vm, changes: Keywords<'_>) -> Result<Value> {
        let copy = vm.call(&self.class().into(), &[])?;
        let Some(dict) = copy.downcast::<SimpleNamespace>().map(|copy| copy.dict(vm)) else {
            let (name, found) = (self.class().dotted_name(vm), copy.class().dotted_name(vm));
            return Err(
                vm.type_error(format!("expect types.SimpleNamespace type, but {name}() returned '{found}' object"))
            );
        };
        dict_update(vm, &dict, self.dict(vm).as_value())?;
        changes.for_each(|(name, value)| dict.set_str(name, value.clone()));
        Ok(copy)
    }
}
