//! The descriptors that attribute caches see through, and bound methods.

use std::cell::Cell;

use super::functions::check_receiver;
use crate::{
    Args, Field, Header, MethodDescriptor, Native, Obj, Object, Result, SlotWrapper, Special, Str, Type, Value, Vm,
};
use crate::{class, methods, name};

/// Binds a function to an object.
#[class(name = "method", export = "PyMethod_Type", methods = [BOUND_METHOD], weakrefs)]
pub struct BoundMethod {
    pub function: Value,
    pub receiver: Value,
}

/// Turns a function into a class method.
#[class(name = "classmethod", export = "PyClassMethod_Type", methods = [CLASS_METHOD], subclassable, dict)]
pub struct ClassMethod {
    pub function: Field<Value>,
}

/// Turns a function into a static method.
#[class(name = "staticmethod", export = "PyStaticMethod_Type", methods = [STATIC_METHOD], subclassable, dict)]
pub struct StaticMethod {
    pub function: Field<Value>,
}

/// An attribute that functions get, set and delete.
#[class(name = "property", export = "PyProperty_Type", methods = [PROPERTY], subclassable, gc)]
#[derive(Default)]
pub struct Property {
    pub getter: Field<Option<Value>>,
    pub setter: Field<Option<Value>>,
    pub deleter: Field<Option<Value>>,
    pub doc: Field<Option<Value>>,
    pub name: Field<Option<Value>>,
    pub doc_is_getters: Cell<bool>,
}

#[class(name = "getset_descriptor", methods = [GET_SET], gc)]
pub struct GetSet {
    pub owner: Obj<Type>,
    pub getter: &'static Native,
    pub setter: Option<&'static Native>,
}

/// A word in the instances of `owner`.
#[class(name = "member_descriptor", methods = [MEMBER], gc)]
pub struct Member {
    pub owner: Obj<Type>,
    pub name: &'static Str,
    offset: usize,
    /// Whether it reads as `None` while it is unset.
    pub is_optional: bool,
}

impl Vm {
    /// Applies `__get__` if the attribute has one.
    #[inline]
    pub fn bind(&self, attribute: Value, instance: Option<&Value>, owner: &Type) -> Result<Value> {
        if !attribute.slot(Special::Get).is_defined() {
            return Ok(attribute);
        }
        // To `__get__`, `None` means that there is no instance, so `None`'s own attributes are bound directly.
        if let Some(none) = instance.filter(|instance| instance.is_none()) {
            let method = attribute.exact::<MethodDescriptor>().map(|method| method.bind(self, instance, none));
            let special = || attribute.exact::<SlotWrapper>().map(|wrapper| wrapper.bind(self, instance, none));
            if let Some(bound) = method.or_else(special).or_else(|| Some(attribute.exact::<GetSet>()?.read(self, none)))
            {
                return bound;
            }
        }
        self.try_special(&attribute, Special::Get, &[instance.cloned().unwrap_or_default(), owner.into()])
            .unwrap_or(Ok(attribute))
    }
}

impl BoundMethod {
    #[inline]
    pub fn new(vm: &Vm, function: Value, receiver: Value) -> Obj<BoundMethod> {
        vm.alloc(BoundMethod { head: Header::new(), function, receiver })
    }
}

#[methods(BOUND_METHOD)]
impl BoundMethod {
    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        args.with_first(&self.receiver, |args| vm.call_args(&self.function, args))
    }
}

#[methods(CLASS_METHOD)]
impl ClassMethod {
    #[method(signature = "(instance, owner=None, /)")]
    fn __get__(&self, vm: &Vm, instance: &Value, owner: Option<Value>) -> Obj<BoundMethod> {
        BoundMethod::new(vm, self.function.get(), owner.unwrap_or_else(|| instance.class().into()))
    }
}

#[methods(STATIC_METHOD)]
impl StaticMethod {
    #[method(signature = "(instance, owner=None, /)")]
    fn __get__(&self, _instance: &Value, _owner: &Value) -> Value {
        self.function.get()
    }

    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        vm.call_args(&self.function.get(), args)
    }
}

impl Property {
    /// `__name__`.
    pub fn find_name(&self, vm: &Vm) -> Result<Option<Value>> {
        match (self.name.get(), self.getter.get()) {
            (None, Some(getter)) => vm.get_optional_attr(&getter, name!("__name__")),
            (name, _) => Ok(name),
        }
    }

    fn run(&self, vm: &Vm, function: Option<Value>, role: &str, args: &[Value]) -> Result<Value> {
        let Some(function) = function else {
            let name = self.find_name(vm)?.map(|name| vm.repr(&name)).transpose()?;
            let (name, class) =
                (name.map(|name| format!("{name} ")).unwrap_or_default(), args[0].class().qualified_name());
            return Err(vm.attribute_error(format!("property {name}of '{class}' object has no {role}")));
        };
        vm.call(&function, args)
    }
}

#[methods(PROPERTY)]
impl Property {
    #[method(signature = "(instance, owner=None, /)")]
    fn __get__(&self, vm: &Vm, instance: &Value, _owner: &Value) -> Result<Value> {
        if instance.is_none() {
            Ok(self.into())
        } else {
            self.run(vm, self.getter.get(), "getter", std::slice::from_ref(instance))
        }
    }

    #[method]
    fn __set__(&self, vm: &Vm, instance: Value, value: Value) -> Result<()> {
        self.run(vm, self.setter.get(), "setter", &[instance, value]).map(drop)
    }

    #[method]
    fn __delete__(&self, vm: &Vm, instance: Value) -> Result<()> {
        self.run(vm, self.deleter.get(), "deleter", &[instance]).map(drop)
    }
}

impl GetSet {
    /// The natives must accept any instance of `owner`, as those that take a `&Value` do.
    pub fn new(vm: &Vm, owner: &Type, getter: &'static Native, setter: Option<&'static Native>) -> Obj<GetSet> {
        vm.alloc(GetSet { head: Header::new(), owner: owner.to_obj(), getter, setter })
    }

    pub fn read(&self, vm: &Vm, instance: &Value) -> Result<Value> {
        check_receiver(vm, &self.owner, &self.getter.signature.name, instance)?;
        // SAFETY: the receiver was just checked.
        unsafe { self.getter.call(vm, instance, Args::from(&[][..])) }
    }

    fn write(&self, vm: &Vm, instance: &Value, value: &[Value]) -> Result<()> {
        let name = self.getter.name();
        check_receiver(vm, &self.owner, &name, instance)?;
        match self.setter {
            Some(setter) if value.is_empty() && setter.signature.required != 0 => {
                Err(vm.type_error(format!("cannot delete '{name}' attribute")))
            }
            // SAFETY: the receiver was just checked.
            Some(setter) => unsafe { setter.call(vm, instance, value.into()) }.map(drop),
            None => Err(vm.attribute_error(format!(
                "attribute '{name}' of '{}' objects is not writable",
                self.owner.full_name()
            ))),
        }
    }
}

#[methods(GET_SET)]
impl GetSet {
    #[method(signature = "(instance, owner=None, /)")]
    fn __get__(&self, vm: &Vm, instance: &Value, _owner: &Value) -> Result<Value> {
        if instance.is_none() { Ok(self.into()) } else { self.read(vm, instance) }
    }

    #[method]
    fn __set__(&self, vm: &Vm, instance: &Value, value: &Value) -> Result<()> {
        self.write(vm, instance, std::slice::from_ref(value))
    }

    #[method]
    fn __delete__(&self, vm: &Vm, instance: &Value) -> Result<()> {
        self.write(vm, instance, &[])
    }
}

impl Member {
    pub(crate) fn new(vm: &Vm, owner: &Type, name: &'static Str, offset: usize, is_optional: bool) -> Obj<Member> {
        vm.alloc(Member { head: Header::new(), owner: owner.to_obj(), name, offset, is_optional })
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    fn field<'a>(&self, vm: &Vm, instance: &'a Value) -> Result<&'a Field<Option<Value>>> {
        check_receiver(vm, &self.owner, self.name, instance)?;
        // SAFETY: the owner's instances are heap objects with this word.
        Ok(unsafe { instance.cast::<Header>().field_at(self.offset) })
    }
}

#[methods(MEMBER)]
impl Member {
    #[method(signature = "(instance, owner=None, /)")]
    fn __get__(&self, vm: &Vm, instance: &Value, _owner: &Value) -> Result<Value> {
        if instance.is_none() {
            return Ok(self.into());
        }
        self.field(vm, instance)?.get().or(self.is_optional.then(Value::none)).ok_or_else(|| {
            let message = format!("'{}' object has no attribute '{}'", instance.class().dotted_name(vm), self.name);
            vm.missing_attribute(instance, self.name, message)
        })
    }

    #[method]
    fn __set__(&self, vm: &Vm, instance: &Value, value: Value) -> Result<()> {
        self.field(vm, instance).map(|field| field.set(Some(value)))
    }

    #[method]
    fn __delete__(&self, vm: &Vm, instance: &Value) -> Result<()> {
        let was_set = self.field(vm, instance)?.take().is_some();
        if was_set || self.is_optional { Ok(()) } else { Err(vm.attribute_error(self.name.to_string())) }
    }
}
