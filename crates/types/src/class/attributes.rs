//! The attributes of classes.

use imugi_core::*;

use super::object::collect_class_names;
use crate::MappingProxy;
use crate::support::{empty_tuple, is_callable, text};

/// The name in the reprs of a class and of its instances.
pub fn display_name(vm: &Vm, class: &Type) -> String {
    match class.module(vm).as_ref().and_then(Value::downcast::<Str>) {
        Some(module) if !module.is("builtins") => format!("{module}.{}", class.qualified_name()),
        _ => class.full_name(),
    }
}

fn check_mutable(vm: &Vm, class: &Type, name: &str) -> Result<()> {
    if class.has_flag(type_flags::IMMUTABLE) {
        return Err(vm.type_error(format!("cannot set '{name}' attribute of immutable type '{}'", class.full_name())));
    }
    Ok(())
}

/// Checks an assignment to an attribute that cannot be deleted.
pub fn check_write<'a>(vm: &Vm, class: &Type, name: &str, value: Option<&'a Value>) -> Result<&'a Value> {
    check_mutable(vm, class, name)?;
    let value = value.ok_or_else(|| {
        vm.type_error(format!("cannot delete '{name}' attribute of immutable type '{}'", class.full_name()))
    })?;
    vm.audit("object.__setattr__", || [class.into(), text(vm, name), value.clone()]).map(|()| value)
}

fn check_text(vm: &Vm, class: &Type, name: &str, value: Option<&Value>) -> Result<Obj<Str>> {
    check_write(vm, class, name, value)?.clone().into_obj().map_err(|other| {
        vm.type_error(format!("can only assign string to {}.{name}, not '{}'", class.full_name(), other.type_name()))
    })
}

/// The first of these names in a heap type's own dict, with `__get__` applied.
fn own_attribute(vm: &Vm, class: &Type, names: &[&Str]) -> Result<Option<Value>> {
    if !class.is_heap_type() {
        return Err(vm.attribute_error(format!("type object '{}' has no attribute '{}'", class.full_name(), names[0])));
    }
    names.iter().find_map(|name| class.dict(vm).get_str(name)).map(|found| vm.bind(found, None, class)).transpose()
}

/// Calls an `__annotate__` function for the values of the annotations.
pub fn evaluate_annotations(vm: &Vm, annotate: &Value) -> Result<Value> {
    let annotations = if is_callable(annotate) { vm.call(annotate, &[1.into()])? } else { Dict::new(vm).into() };
    if annotations.downcast::<Dict>().is_none() {
        return Err(vm.type_error(format!("__annotate__ returned non-dict of type '{}'", annotations.type_name())));
    }
    Ok(annotations)
}

pub fn check_annotate(vm: &Vm, value: Option<Value>) -> Result<Value> {
    match value {
        None => Err(vm.type_error("cannot delete __annotate__ attribute")),
        Some(value) if value.is_none() || is_callable(&value) => Ok(value),
        Some(_) => Err(vm.type_error("__annotate__ must be callable or None")),
    }
}

#[methods(METHODS)]
impl Type {
    #[method]
    fn __repr__(&self, vm: &Vm) -> String {
        format!("<class '{}'>", display_name(vm, self))
    }

    #[method]
    fn __instancecheck__(&self, vm: &Vm, instance: &Value) -> Result<bool> {
        vm.is_instance_of_type(instance, self)
    }

    #[method]
    fn __subclasscheck__(&self, vm: &Vm, subclass: &Value) -> Result<bool> {
        vm.derives_from(subclass, &self.into())
    }

    #[method]
    fn __dir__(&self, vm: &Vm) -> Result<Vec<Value>> {
        let names = Dict::new(vm);
        collect_class_names(vm, &names, &self.into()).map(|()| names.keys())
    }

    #[getter]
    fn __name__(&self, vm: &Vm) -> Value {
        self.heap_parts().map_or_else(|| text(vm, self.short_name()), |parts| parts.name.get().into())
    }

    #[setter(name = "__name__")]
    fn set_name(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let name = check_text(vm, self, "__name__", value)?;
        super::creation::check_name(vm, &name)?;
        self.heap_parts().inspect(|parts| parts.name.set(name));
        Ok(())
    }

    #[getter]
    fn __qualname__(&self, vm: &Vm) -> Value {
        self.heap_parts().map_or_else(|| text(vm, self.short_name()), |parts| parts.qualname.get().into())
    }

    #[setter(name = "__qualname__")]
    fn set_qualname(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let name = check_text(vm, self, "__qualname__", value)?;
        self.heap_parts().inspect(|parts| parts.qualname.set(name));
        Ok(())
    }

    #[getter]
    fn __module__(&self, vm: &Vm) -> Result<Value> {
        self.module(vm).ok_or_else(|| vm.attribute_error("__module__"))
    }

    #[setter(name = "__module__")]
    fn set_module(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let (value, dict) = (check_write(vm, self, "__module__", value)?, self.dict(vm));
        dict.remove_str(name!("__firstlineno__"));
        dict.set_str(name!("__module__"), value.clone());
        Ok(())
    }

    #[getter]
    fn __doc__(&self, vm: &Vm) -> Result<Option<Value>> {
        if let Some(doc) = self.c_doc().filter(|_| !self.is_heap_type()) {
            return Ok(split_docstring(&self.short_name(), &doc).1.map(|doc| text(vm, &doc)));
        }
        match self.spec().doc {
            "" if self.heap_parts().is_some() => own_attribute(vm, self, &[name!("__doc__")]),
            _ if self.is_heap_type() => own_attribute(vm, self, &[name!("__doc__")]),
            doc => Ok((!doc.is_empty()).then(|| text(vm, doc))),
        }
    }

    #[setter(name = "__doc__")]
    fn set_doc(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        check_write(vm, self, "__doc__", value).map(|doc| self.dict(vm).set_str(name!("__doc__"), doc.clone()))
    }

    #[getter]
    fn __text_signature__(&self, vm: &Vm) -> Option<Value> {
        if self.is(BaseObject::declared_type()) {
            return Some(text(vm, "()"));
        }
        let doc =
            self.c_doc().or_else(|| Some(self.dict(vm).get_str(name!("__doc__"))?.downcast::<Str>()?.to_string()));
        if let Some(signature) = doc.and_then(|doc| split_docstring(&self.short_name(), &doc).0) {
            return Some(text(vm, &signature));
        }
        let is_constructor = |native: &&&Native| matches!(native.name(), "__new__" | "__init__");
        let mut texts = self.natives().iter().filter(is_constructor).map(|native| native.signature.text);
        texts.find(|text| *text != "(*args, **kwargs)").map(|signature| text(vm, signature))
    }

    #[getter]
    fn __dict__(&self, vm: &Vm) -> Value {
        MappingProxy::new(vm, self.dict(vm).into())
    }

    #[method]
    fn __sizeof__(&self) -> usize {
        self.class().basic_size()
    }

    #[getter]
    fn __flags__(&self) -> u32 {
        self.flags() as u32
    }

    #[getter]
    fn __basicsize__(&self) -> usize {
        self.basic_size()
    }

    #[getter]
    fn __itemsize__(&self) -> usize {
        self.item_size()
    }

    #[getter]
    fn __dictoffset__(&self) -> i64 {
        self.dict_offset().map_or(-i64::from(self.has_flag(type_flags::MANAGED_DICT)), |offset| offset as i64)
    }

    #[getter]
    fn __weakrefoffset__(&self) -> i64 {
        self.weak_list_offset()
            .map_or(-32 * i64::from(self.has_flag(type_flags::MANAGED_WEAKREFS)), |offset| offset as i64)
    }

    #[getter]
    fn __abstractmethods__(&self, vm: &Vm) -> Result<Value> {
        let names = self.dict(vm).get_str(name!("__abstractmethods__")).filter(|_| self.is_heap_type());
        names.ok_or_else(|| vm.attribute_error("__abstractmethods__"))
    }

    #[setter(name = "__abstractmethods__")]
    fn set_abstract_methods(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        check_mutable(vm, self, "__abstractmethods__")?;
        let is_abstract = value.map_or(Ok(false), |names| vm.is_true(names))?;
        super::module::assign(vm, &self.dict(vm), name!("__abstractmethods__"), value.cloned())?;
        self.set_flag(vm, type_flags::ABSTRACT, is_abstract);
        Ok(())
    }

    #[getter]
    fn __type_params__(&self, vm: &Vm) -> Value {
        self.dict(vm).get_str(name!("__type_params__")).filter(|_| self.is_heap_type()).unwrap_or_else(empty_tuple)
    }

    #[setter(name = "__type_params__")]
    fn set_type_params(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let value = check_write(vm, self, "__type_params__", value)?;
        self.dict(vm).set_str(name!("__type_params__"), value.clone());
        Ok(())
    }

    #[getter]
    fn __annotate__(&self, vm: &Vm) -> Result<Option<Value>> {
        own_attribute(vm, self, &[name!("__annotate__"), name!("__annotate_func__")])
    }

    #[setter(name = "__annotate__")]
    fn set_annotate(&self, vm: &Vm, value: Option<Value>) -> Result<()> {
        check_mutable(vm, self, "__annotate__")?;
        let (value, dict) = (check_annotate(vm, value)?, self.dict(vm));
        if !value.is_none() {
            dict.remove_str(name!("__annotations_cache__"));
        }
        dict.set_str(name!("__annotate_func__"), value);
        Ok(())
    }

    #[getter]
    fn __annotations__(&self, vm: &Vm) -> Result<Value> {
        if let Some(known) = own_attribute(vm, self, &[name!("__annotations__"), name!("__annotations_cache__")])? {
            return Ok(known);
        }
        let annotations = evaluate_annotations(vm, &vm.get_attr(&self.into(), name!("__annotate__"))?)?;
        self.dict(vm).set_str(name!("__annotations_cache__"), annotations.clone());
        Ok(annotations)
    }

    #[setter(name = "__annotations__")]
    fn set_annotations(&self, vm: &Vm, value: Option<Value>) -> Result<()> {
        check_mutable(vm, self, "__annotations__")?;
        let (dict, explicit, cache) = (self.dict(vm), name!("__annotations__"), name!("__annotations_cache__"));
        let was_cached = dict.remove_str(cache).is_some();
        let name = if dict.get_str(explicit).is_some() { explicit } else { cache };
        match value {
            Some(value) => dict.set_str(name, value),
            None if dict.remove_str(explicit).is_some() || was_cached => {}
            None => return Err(vm.attribute_error("__annotations__")),
        }
        dict.remove_str(name!("__annotate_func__"));
        dict.remove_str(name!("__annotate__"));
        Ok(())
    }
}

/// Splits a docstring into the signature that it may begin with, as `name(a, b)\n--\n\n`, and the rest.
pub fn split_docstring(name: &str, doc: &str) -> (Option<String>, Option<String>) {
    let after_name = doc.strip_prefix(name).filter(|rest| rest.starts_with('('));
    let (signature, rest) = match after_name.and_then(|rest| rest.split_once(")\n--\n\n")) {
        Some((signature, rest)) if !signature.contains("\n\n") => (Some(format!("{signature})")), rest),
        _ => (None, doc),
    };
    (signature, Some(rest.to_owned()).filter(|rest| !rest.is_empty()))
}
