//! Getting, setting and deleting attributes.

use crate::types::Slot;
use crate::{BaseObject, Exception, Module, Object, Raised, Result, Special, Str, Tuple, Type, Value, Vm};
use crate::{exc, methods, name, type_flags};

/// Which `__getattribute__` a type has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AttributeProtocol {
    Object,
    Module,
    Type,
    Custom,
}

impl Type {
    #[inline]
    pub fn attribute_protocol(&self) -> AttributeProtocol {
        match self.slot(Special::GetAttribute) {
            slot if slot == Slot::of(OBJECT_ATTRIBUTES[0]) => AttributeProtocol::Object,
            slot if slot == Slot::of(MODULE_ATTRIBUTES[0]) => AttributeProtocol::Module,
            slot if slot == Slot::of(TYPE_ATTRIBUTES[0]) => AttributeProtocol::Type,
            _ => AttributeProtocol::Custom,
        }
    }

    /// Whether `__setattr__` is `object`'s.
    #[inline]
    pub fn has_generic_setattr(&self) -> bool {
        self.slot(Special::SetAttr) == Slot::of(OBJECT_ATTRIBUTES[1])
    }
}

impl Vm {
    /// Checks the name that `getattr` and its like were given.
    pub fn attribute_name<'a>(&self, name: &'a Value) -> Result<&'a Str> {
        name.downcast()
            .ok_or_else(|| self.type_error(format!("attribute name must be string, not '{}'", name.type_name())))
    }

    #[cold]
    pub fn missing_attribute(&self, object: &Value, name: &Str, message: String) -> Raised {
        let exception = Exception::new(self, &exc::AttributeError, Tuple::new(self, [Str::new(self, &message).into()]));
        exception.set_member("name", name.into());
        exception.set_member("obj", object.clone());
        self.raise(exception)
    }

    #[cold]
    fn no_attribute(&self, object: &Value, name: &Str) -> Raised {
        let message = if let Some(class) = object.downcast::<Type>() {
            format!("type object '{}' has no attribute '{name}'", class.full_name())
        } else if let Some(module) = object.downcast::<Module>() {
            let Ok(message) = self.describe_missing_global(module, name) else { return Raised };
            message
        } else {
            format!("'{}' object has no attribute '{name}'", object.type_name())
        };
        self.missing_attribute(object, name, message)
    }

    /// Tells a raised `AttributeError` which look-up failed, unless it knows. Tracebacks make suggestions from that.
    #[cold]
    pub fn note_failed_lookup(&self, object: &Value, name: &Str) -> Raised {
        if let Some(error) = self.exception.get().filter(|error| error.class().is_subtype(&exc::AttributeError))
            && error.get_member("name").is_none()
            && error.get_member("obj").is_none()
        {
            error.set_member("name", name.into());
            error.set_member("obj", object.clone());
        }
        Raised
    }

    /// `object.name`.
    pub fn get_attr(&self, object: &Value, name: &Str) -> Result<Value> {
        let found = self.find_attribute(object, name).map_err(|Raised| self.note_failed_lookup(object, name))?;
        found.ok_or_else(|| self.no_attribute(object, name))
    }

    /// As `get_attr`, but a missing attribute is `None` and usually costs no exception.
    pub fn get_optional_attr(&self, object: &Value, name: &Str) -> Result<Option<Value>> {
        Ok(self.suppress(&exc::AttributeError, self.find_attribute(object, name))?.flatten())
    }

    /// The method that `object.name` would bind, if that can be told without running Python.
    #[inline]
    pub fn find_plain_method(&self, object: &Value, name: &Str) -> Option<Value> {
        let class = object.class();
        let method = (class.attribute_protocol() == AttributeProtocol::Object).then(|| class.lookup(self, name))??;
        let is_shadowed = || object.header().is_some_and(|header| header.own_attribute(self, name).is_some());
        (method.class().has_flag(type_flags::METHOD_DESCRIPTOR) && !is_shadowed()).then_some(method)
    }

    fn find_attribute(&self, object: &Value, name: &Str) -> Result<Option<Value>> {
        let found = match object.class().attribute_protocol() {
            AttributeProtocol::Object => self.generic_get_attr(object, name),
            AttributeProtocol::Module => self.module_attribute(object, name),
            AttributeProtocol::Type => self.type_attribute(object, name),
            AttributeProtocol::Custom => self
                .check_stack("")
                .and_then(|()| self.try_special(object, Special::GetAttribute, &[name.into()]).transpose()),
        };
        if matches!(found, Ok(Some(_))) || !object.class().has(Special::GetAttr) {
            return found;
        }
        self.suppress(&exc::AttributeError, found)?;
        self.try_special(object, Special::GetAttr, &[name.into()]).transpose()
    }

    /// `object.__getattribute__`, with `None` for a missing attribute.
    #[inline]
    pub fn generic_get_attr(&self, object: &Value, name: &Str) -> Result<Option<Value>> {
        self.resolve_descriptors(object, name, || {
            Ok(object.header().and_then(|header| header.own_attribute(self, name)))
        })
    }

    /// A data descriptor of the type's comes before the object's own attribute, and any other after it.
    #[inline(always)]
    fn resolve_descriptors(
        &self,
        object: &Value,
        name: &Str,
        own: impl FnOnce() -> Result<Option<Value>>,
    ) -> Result<Option<Value>> {
        let inherited = object.class().lookup(self, name);
        let has_priority = |found: &Value| found.class().is_data_descriptor() && found.class().has(Special::Get);
        if !inherited.as_ref().is_some_and(has_priority)
            && let Some(value) = own()?
        {
            return Ok(Some(value));
        }
        inherited.map(|found| self.bind(found, Some(object), object.class())).transpose()
    }

    fn module_attribute(&self, module: &Value, name: &Str) -> Result<Option<Value>> {
        let found = self.generic_get_attr(module, name);
        if !matches!(found, Ok(Some(_)))
            && let Some(fallback) = module.header().and_then(|header| header.own_attribute(self, name!("__getattr__")))
        {
            self.suppress(&exc::AttributeError, found)?;
            return self.call(&fallback, &[name.into()]).map(Some);
        }
        found
    }

    fn type_attribute(&self, object: &Value, name: &Str) -> Result<Option<Value>> {
        let Some(class) = object.downcast::<Type>() else { return Ok(None) };
        self.resolve_descriptors(object, name, || {
            class.lookup(self, name).map(|found| self.bind(found, None, class)).transpose()
        })
    }

    /// `object.name = value`.
    pub fn set_attr(&self, object: &Value, name: &Str, value: Value) -> Result<()> {
        if object.class().has_generic_setattr() {
            return self.generic_set_attr(object, name, Some(value));
        }
        self.try_special(object, Special::SetAttr, &[name.into(), value]).transpose().map(drop)
    }

    /// `del object.name`.
    pub fn del_attr(&self, object: &Value, name: &Str) -> Result<()> {
        self.try_special(object, Special::DelAttr, &[name.into()]).transpose().map(drop)
    }

    /// Writes through a data descriptor of the object's type, or hands the value back if there is none.
    fn write_descriptor(&self, object: &Value, name: &Str, value: Option<Value>) -> Result<Option<Option<Value>>> {
        let Some(descriptor) = object.class().lookup(self, name).filter(|found| found.class().is_data_descriptor())
        else {
            return Ok(Some(value));
        };
        let (special, count) = if value.is_some() { (Special::Set, 2) } else { (Special::Delete, 1) };
        let result = self.try_special(&descriptor, special, &[object.clone(), value.unwrap_or_default()][..count]);
        result.unwrap_or_else(|| Err(self.attribute_error(special.name().to_string()))).map(|_| None)
    }

    /// `object.__setattr__`, or `object.__delattr__` if there is no value.
    pub fn generic_set_attr(&self, object: &Value, name: &Str, value: Option<Value>) -> Result<()> {
        let Some(value) = self.write_descriptor(object, name, value)? else { return Ok(()) };
        let class = object.class();
        let holder = object.header().filter(|_| class.gives_dict());
        let is_done = holder.is_some_and(|header| match value {
            Some(value) => header.set_own_attribute(self, name, value),
            None => header.delete_own_attribute(self, name),
        });
        let problem = match holder {
            _ if is_done => return Ok(()),
            None if class.lookup(self, name).is_some() => format!("attribute '{name}' is read-only"),
            None if class.has_generic_setattr() => {
                format!("has no attribute '{name}' and no __dict__ for setting new attributes")
            }
            _ => format!("has no attribute '{name}'"),
        };
        Err(self.missing_attribute(object, name, format!("'{}' object {problem}", class.full_name())))
    }

    fn set_type_attr(&self, class: &Type, name: &Value, value: Option<Value>) -> Result<()> {
        let (name, object) = (self.attribute_name(name)?, class.to_value());
        if class.has_flag(type_flags::IMMUTABLE) {
            return Err(
                self.type_error(format!("cannot set '{name}' attribute of immutable type '{}'", class.full_name()))
            );
        }
        match self.write_descriptor(&object, name, value)? {
            Some(Some(value)) => class.dict(self).set_str(name.interned().unwrap_or(name), value),
            Some(None) => drop(class.dict(self).remove_str(name).ok_or_else(|| self.no_attribute(&object, name))?),
            None => {}
        }
        Ok(())
    }

    fn get_with(
        &self,
        object: &Value,
        name: &Value,
        find: fn(&Vm, &Value, &Str) -> Result<Option<Value>>,
    ) -> Result<Value> {
        let name = self.attribute_name(name)?;
        find(self, object, name)?.ok_or_else(|| self.no_attribute(object, name))
    }
}

/// `object`'s methods must not bypass the checks in `type`'s.
fn refuse_class(vm: &Vm, object: &Value, method: &str) -> Result<()> {
    match object.downcast::<Type>() {
        Some(_) => Err(vm.type_error(format!("can't apply this {method} to {} object", object.type_name()))),
        None => Ok(()),
    }
}

// In each table `__getattribute__` comes first and `__setattr__` second; `attribute_protocol` relies on it.

#[methods(OBJECT_ATTRIBUTES)]
impl BaseObject {
    #[method]
    fn __getattribute__(this: &Value, vm: &Vm, name: &Value) -> Result<Value> {
        vm.get_with(this, name, Vm::generic_get_attr)
    }

    #[method]
    fn __setattr__(this: &Value, vm: &Vm, name: &Value, value: Value) -> Result<()> {
        refuse_class(vm, this, "__setattr__")?;
        vm.generic_set_attr(this, vm.attribute_name(name)?, Some(value))
    }

    #[method]
    fn __delattr__(this: &Value, vm: &Vm, name: &Value) -> Result<()> {
        refuse_class(vm, this, "__delattr__")?;
        vm.generic_set_attr(this, vm.attribute_name(name)?, None)
    }
}

#[methods(MODULE_ATTRIBUTES)]
impl Module {
    #[method]
    fn __getattribute__(this: &Value, vm: &Vm, name: &Value) -> Result<Value> {
        vm.get_with(this, name, Vm::module_attribute)
    }
}

#[methods(TYPE_ATTRIBUTES)]
impl Type {
    #[method]
    fn __getattribute__(this: &Value, vm: &Vm, name: &Value) -> Result<Value> {
        vm.get_with(this, name, Vm::type_attribute)
    }

    #[method]
    fn __setattr__(&self, vm: &Vm, name: &Value, value: Value) -> Result<()> {
        vm.set_type_attr(self, name, Some(value))
    }

    #[method]
    fn __delattr__(&self, vm: &Vm, name: &Value) -> Result<()> {
        vm.set_type_attr(self, name, None)
    }
}
