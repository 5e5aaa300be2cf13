//! `super`.

use imugi_core::*;

/// Finds attributes in the classes that follow one in a method resolution order.
#[class(name = "super", export = "PySuper_Type", methods = [SUPER], subclassable, gc)]
#[derive(Default)]
pub struct Super {
    start: Field<Option<Obj<Type>>>,
    object: Field<Option<Value>>,
    object_class: Field<Option<Obj<Type>>>,
}

impl Super {
    /// The class whose order `super(start, object)` searches.
    pub fn searched_class(vm: &Vm, start: &Type, object: &Value) -> Result<Obj<Type>> {
        let as_class = object.downcast::<Type>();
        if let Some(class) = as_class.into_iter().chain([object.class()]).find(|class| class.is_subtype(start)) {
            return Ok(class.to_obj());
        }
        let claimed = vm.get_optional_attr(object, name!("__class__"))?.and_then(|class| class.into_obj::<Type>().ok());
        claimed.filter(|class| class.is_subtype(start)).ok_or_else(|| {
            let kind = if as_class.is_some() { "type" } else { "instance of" };
            let (found, start) = (as_class.unwrap_or(object.class()).full_name(), start.full_name());
            vm.type_error(format!(
                "super(type, obj): obj ({kind} {found}) is not an instance or subtype of type ({start})."
            ))
        })
    }
}

#[methods(SUPER)]
impl Super {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Super>> {
        vm.alloc_as(class, Super::default())
    }

    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        let (start, object) = match args.positional() {
            _ if args.names().is_some() => return Err(vm.type_error("super() takes no keyword arguments")),
            [] => (vm.interpreter.hooks.implicit_super)(vm)?,
            [start, rest @ ..] if rest.len() < 2 => {
                let wrong = || vm.type_error(format!("super() argument 1 must be a type, not {}", start.type_name()));
                (start.downcast::<Type>().ok_or_else(wrong)?.to_obj(), rest.first().cloned().unwrap_or_default())
            }
            all => return Err(vm.type_error(format!("super() expected at most 2 arguments, got {}", all.len()))),
        };
        let object = Some(object).filter(|object| !object.is_none());
        self.object_class.set(object.as_ref().map(|object| Super::searched_class(vm, &start, object)).transpose()?);
        self.start.set(Some(start));
        self.object.set(object);
        Ok(())
    }

    #[method]
    fn __getattribute__(this: &Value, vm: &Vm, name: &Value) -> Result<Value> {
        let name = vm.attribute_name(name)?;
        if let Some(proxy) = this.downcast::<Super>()
            && let (Some(start), Some(class)) = (proxy.start.get(), proxy.object_class.get())
            && !name.is("__class__")
            && let Some(found) = class.lookup_after(vm, &start, name)
        {
            let instance = proxy.object.get().filter(|object| !object.is(class.as_value()));
            return vm.bind(found, instance.as_ref(), &class);
        }
        let missing = || format!("'{}' object has no attribute '{name}'", this.type_name());
        vm.generic_get_attr(this, name)?.ok_or_else(|| vm.missing_attribute(this, name, missing()))
    }

    #[method(signature = "(instance, owner=None, /)")]
    fn __get__(&self, vm: &Vm, instance: &Value, _owner: &Value) -> Result<Value> {
        match self.start.get().filter(|_| !instance.is_none() && !self.object.is_set()) {
            Some(start) => vm.call(&self.class().into(), &[start.into(), instance.clone()]),
            None => Ok(self.into()),
        }
    }

    #[method]
    fn __repr__(&self) -> String {
        let start = self.start.get().map_or("NULL".into(), |class| class.full_name());
        let object = self.object_class.get().map_or("NULL".into(), |class| format!("<{} object>", class.full_name()));
        format!("<super: <class '{start}'>, {object}>")
    }

    #[getter]
    fn __thisclass__(&self) -> Option<Obj<Type>> {
        self.start.get()
    }

    #[getter]
    fn __self__(&self) -> Option<Value> {
        self.object.get()
    }

    #[getter]
    fn __self_class__(&self) -> Option<Obj<Type>> {
        self.object_class.get()
    }
}
