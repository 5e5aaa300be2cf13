//! `property`, `classmethod` and `staticmethod`.

use imugi_core::*;

use super::module::assign;
use crate::support::{any, constructor_args, non_none};

fn is_abstract(vm: &Vm, function: &Value) -> Result<bool> {
    vm.is_true(&vm.get_optional_attr(function, name!("__isabstractmethod__"))?.unwrap_or_default())
}

/// A copy with the function at `index` replaced.
fn replacing(vm: &Vm, property: &Property, index: usize, function: &Value) -> Result<Value> {
    let fields = [&property.getter, &property.setter, &property.deleter, &property.doc];
    let mut args = fields.map(|field| field.get().unwrap_or_default());
    if !function.is_none() {
        args[index] = function.clone();
    }
    if property.doc_is_getters.get() && !args[0].is_none() {
        args[3] = Value::none();
    }
    let copy = vm.call(&property.class().into(), &args)?;
    copy.downcast::<Property>().inspect(|copy| copy.name.set(property.name.get()));
    Ok(copy)
}

#[methods(PROPERTY)]
impl Property {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Property>> {
        vm.alloc_as(class, Property::default())
    }

    #[method(signature = "(fget=None, fset=None, fdel=None, doc=None)")]
    fn __init__(&self, vm: &Vm, fget: &Value, fset: &Value, fdel: &Value, doc: &Value) -> Result<()> {
        self.getter.set(non_none(fget));
        self.setter.set(non_none(fset));
        self.deleter.set(non_none(fdel));
        self.name.set(None);
        let inherits = doc.is_none() && !fget.is_none();
        let doc =
            if inherits { vm.get_optional_attr(fget, name!("__doc__"))?.unwrap_or_default() } else { doc.clone() };
        self.doc_is_getters.set(inherits && !doc.is_none());
        if self.class().is(Property::declared_type()) {
            self.doc.set(Some(doc));
            return Ok(());
        }
        // A subclass's own `__doc__` would hide the field.
        let result = vm.set_attr(&self.into(), name!("__doc__"), doc);
        if self.doc_is_getters.get() { result } else { vm.suppress(&exc::AttributeError, result).map(drop) }
    }

    /// A copy of the property with a different getter.
    #[method]
    fn getter(&self, vm: &Vm, function: &Value) -> Result<Value> {
        replacing(vm, self, 0, function)
    }

    /// A copy of the property with a different setter.
    #[method]
    fn setter(&self, vm: &Vm, function: &Value) -> Result<Value> {
        replacing(vm, self, 1, function)
    }

    /// A copy of the property with a different deleter.
    #[method]
    fn deleter(&self, vm: &Vm, function: &Value) -> Result<Value> {
        replacing(vm, self, 2, function)
    }

    #[method]
    fn __set_name__(&self, vm: &Vm, args: &[Value]) -> Result<()> {
        let [_, name] = args else {
            return Err(
                vm.type_error(format!("__set_name__() takes 2 positional arguments but {} were given", args.len()))
            );
        };
        self.name.set(Some(name.clone()));
        Ok(())
    }

    #[getter]
    fn fget(&self) -> Option<Value> {
        self.getter.get()
    }

    #[getter]
    fn fset(&self) -> Option<Value> {
        self.setter.get()
    }

    #[getter]
    fn fdel(&self) -> Option<Value> {
        self.deleter.get()
    }

    #[setter(name = "fget")]
    #[setter(name = "fset")]
    #[setter(name = "fdel")]
    fn refuse_function(&self, vm: &Vm, _value: Option<Value>) -> Result<()> {
        Err(vm.attribute_error("readonly attribute"))
    }

    #[getter]
    fn __doc__(&self) -> Option<Value> {
        self.doc.get()
    }

    #[setter(name = "__doc__")]
    fn set_doc(&self, value: Option<Value>) {
        self.doc.set(value);
    }

    #[getter]
    fn __name__(&self, vm: &Vm) -> Result<Value> {
        self.find_name(vm)?.ok_or_else(|| vm.attribute_error("'property' object has no attribute '__name__'"))
    }

    #[setter(name = "__name__")]
    fn set_name(&self, value: Option<Value>) {
        self.name.set(value);
    }

    #[getter]
    fn __isabstractmethod__(&self, vm: &Vm) -> Result<bool> {
        any([&self.getter, &self.setter, &self.deleter].into_iter().filter_map(Field::get), |function| {
            is_abstract(vm, &function)
        })
    }
}

#[methods(CLASS_METHOD)]
impl ClassMethod {
    #[method(signature = "(function, /)")]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<ClassMethod>> {
        vm.alloc_as(class, ClassMethod { head: Header::new(), function: Field::default() })
    }
}

#[methods(STATIC_METHOD)]
impl StaticMethod {
    #[method(signature = "(function, /)")]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<StaticMethod>> {
        vm.alloc_as(class, StaticMethod { head: Header::new(), function: Field::default() })
    }
}

fn wrapped(wrapper: &Value) -> &Field<Value> {
    let of_class = wrapper.downcast::<ClassMethod>().map(|method| &method.function);
    of_class.or_else(|| Some(&wrapper.downcast::<StaticMethod>()?.function)).expect("the receiver is checked")
}

fn own_dict(vm: &Vm, wrapper: &Value) -> Obj<Dict> {
    wrapper.header().and_then(|header| header.instance_dict(vm)).expect("wrappers have a dict")
}

/// An attribute that is copied from the function when it is first read.
fn lazy_attribute(vm: &Vm, wrapper: &Value, name: &Str) -> Result<Value> {
    let dict = own_dict(vm, wrapper);
    let copy = || vm.get_attr(&wrapped(wrapper).get(), name).inspect(|value| dict.set_str(name, value.clone()));
    dict.get_str(name).map_or_else(copy, Ok)
}

// What `classmethod` and `staticmethod` share.
#[methods(WRAPPER)]
impl BaseObject {
    #[method]
    fn __init__(this: &Value, vm: &Vm, args: Args<'_>) -> Result<()> {
        let function = &constructor_args(vm, this.class().builtin_base(), args, 1, 1)?[0];
        wrapped(this).set(function.clone());
        for name in [name!("__module__"), name!("__name__"), name!("__qualname__"), name!("__doc__")] {
            if let Some(value) = vm.get_optional_attr(function, name)? {
                vm.set_attr(this, name, value)?;
            }
        }
        Ok(())
    }

    #[method]
    fn __repr__(this: &Value, vm: &Vm) -> Result<String> {
        Ok(format!("<{}({})>", this.class().builtin_base().full_name(), vm.repr(&wrapped(this).get())?))
    }

    #[getter]
    #[getter(name = "__wrapped__")]
    fn __func__(this: &Value) -> Value {
        wrapped(this).get()
    }

    #[getter]
    fn __isabstractmethod__(this: &Value, vm: &Vm) -> Result<bool> {
        is_abstract(vm, &wrapped(this).get())
    }

    #[getter]
    fn __annotations__(this: &Value, vm: &Vm) -> Result<Value> {
        lazy_attribute(vm, this, name!("__annotations__"))
    }

    #[setter(name = "__annotations__")]
    fn set_annotations(this: &Value, vm: &Vm, value: Option<Value>) -> Result<()> {
        assign(vm, &own_dict(vm, this), name!("__annotations__"), value)
    }

    #[getter]
    fn __annotate__(this: &Value, vm: &Vm) -> Result<Value> {
        lazy_attribute(vm, this, name!("__annotate__"))
    }

    #[setter(name = "__annotate__")]
    fn set_annotate(this: &Value, vm: &Vm, value: Option<Value>) -> Result<()> {
        assign(vm, &own_dict(vm, this), name!("__annotate__"), value)
    }
}
