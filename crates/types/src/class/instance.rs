//! The `__dict__` and `__weakref__` attributes of instances.

use imugi_core::*;

// The getter and the setter. Any builtin type declared with `dict` may list this table among its methods.
#[methods(INSTANCE_DICT)]
impl BaseObject {
    /// dictionary for instance variables
    #[getter]
    fn __dict__(this: &Value, vm: &Vm) -> Result<Value> {
        // A metaclass may inherit this attribute from an ordinary class.
        let of_class = || this.downcast::<Type>().map(|class| crate::MappingProxy::new(vm, class.dict(vm).into()));
        let dict = this.header().and_then(|header| header.instance_dict(vm)).map(Value::from).or_else(of_class);
        dict.ok_or_else(|| vm.attribute_error("This object has no __dict__"))
    }

    #[setter(name = "__dict__")]
    fn set_dict(this: &Value, vm: &Vm, value: Option<Value>) -> Result<()> {
        let not_dict = |other: Value| {
            vm.type_error(format!("__dict__ must be set to a dictionary, not a '{}'", other.type_name()))
        };
        let dict = value.map(|value| value.into_obj().map_err(not_dict)).transpose()?;
        if this.downcast::<Module>().is_some() {
            return Err(vm.attribute_error("readonly attribute"));
        }
        // Only the attribute that a class statement adds can be deleted.
        if dict.is_none() && this.class().builtin_base().has_flag(type_flags::MANAGED_DICT) {
            return Err(vm.type_error("cannot delete __dict__"));
        }
        let is_done = this.header().is_some_and(|header| header.set_instance_dict(dict));
        if is_done { Ok(()) } else { Err(vm.attribute_error("This object has no __dict__")) }
    }
}

#[methods(INSTANCE_WEAKREF)]
impl BaseObject {
    /// list of weak references to the object
    #[getter]
    fn __weakref__(this: &Value, vm: &Vm) -> Option<Obj<WeakRef>> {
        WeakRef::all_to(vm, this).into_iter().next()
    }
}
