//! `isinstance` and `issubclass`.

use super::AttributeProtocol;
use crate::{BaseObject, Obj, Object, Result, Str, Tuple, Type, Value, Vm, name, type_flags};

impl Type {
    /// Whether an instance's `__class__` is sure to be this type.
    #[inline]
    pub fn has_honest_class(&self, vm: &Vm) -> bool {
        let is_builtin = !self.is_heap_type() && self.has_flag(type_flags::MATCH_SELF);
        is_builtin || self.inherits_class_attribute(vm)
    }

    fn inherits_class_attribute(&self, vm: &Vm) -> bool {
        let name = name!("__class__");
        self.attribute_protocol() != AttributeProtocol::Custom
            && self.lookup_cell(vm, name) == BaseObject::declared_type().lookup_cell(vm, name)
    }
}

impl Vm {
    pub fn is_instance(&self, object: &Value, class: &Value) -> Result<bool> {
        if object.class().address() as u64 == class.word() {
            return Ok(true);
        }
        if let Some(exact) = class.exact::<Type>() {
            return self.is_instance_of_type(object, exact);
        }
        let hook = |metaclass: &Type| metaclass.lookup_cell(self, name!("__instancecheck__"));
        if let Some(class) = class.downcast::<Type>().filter(|_| hook(class.class()) == hook(Type::declared_type())) {
            return self.is_instance_of_type(object, class);
        }
        let answer = self.check_classes(class, name!("__instancecheck__"), object, Vm::is_instance)?;
        if let Some(answer) = answer {
            return Ok(answer);
        }
        self.require_class(class, "isinstance() arg 2 must be a type, a tuple of types, or a union")?;
        self.get_optional_attr(object, name!("__class__"))?
            .map_or(Ok(false), |claimed| self.has_ancestor(&claimed, class))
    }

    /// `type.__instancecheck__`, which also believes `__class__`.
    pub fn is_instance_of_type(&self, object: &Value, class: &Type) -> Result<bool> {
        let is_subtype = object.class().is_subtype(class);
        if is_subtype || object.class().has_honest_class(self) {
            return Ok(is_subtype);
        }
        let claimed = self.get_optional_attr(object, name!("__class__"))?;
        Ok(claimed.as_ref().and_then(Value::downcast::<Type>).is_some_and(|claimed| claimed.is_subtype(class)))
    }

    pub fn is_subclass(&self, derived: &Value, class: &Value) -> Result<bool> {
        if let (Some(derived), Some(exact)) = (derived.downcast::<Type>(), class.exact::<Type>()) {
            return Ok(derived.is_subtype(exact));
        }
        let answer = self.check_classes(class, name!("__subclasscheck__"), derived, Vm::is_subclass)?;
        answer.map_or_else(|| self.derives_from(derived, class), Ok)
    }

    /// `type.__subclasscheck__`. Anything with a tuple of `__bases__` counts as a class.
    pub fn derives_from(&self, derived: &Value, class: &Value) -> Result<bool> {
        if let (Some(derived), Some(class)) = (derived.downcast::<Type>(), class.downcast::<Type>()) {
            return Ok(derived.is_subtype(class));
        }
        self.require_class(derived, "issubclass() arg 1 must be a class")?;
        self.require_class(class, "issubclass() arg 2 must be a class, a tuple of classes, or a union")?;
        self.has_ancestor(derived, class)
    }

    fn claimed_bases(&self, class: &Value) -> Result<Option<Obj<Tuple>>> {
        Ok(self.get_optional_attr(class, name!("__bases__"))?.and_then(|bases| bases.into_obj().ok()))
    }

    fn require_class(&self, class: &Value, complaint: &str) -> Result<()> {
        self.claimed_bases(class)?.map(drop).ok_or_else(|| self.type_error(complaint))
    }

    fn has_ancestor(&self, derived: &Value, class: &Value) -> Result<bool> {
        if derived.is(class) {
            return Ok(true);
        }
        let Some(bases) = self.claimed_bases(derived)? else { return Ok(false) };
        let mut answers =
            bases.items().iter().map(|base| self.descend(" in __issubclass__", || self.has_ancestor(base, class)));
        answers.find(|answer| !matches!(answer, Ok(false))).unwrap_or(Ok(false))
    }

    fn check_classes(
        &self,
        class: &Value,
        hook: &Str,
        subject: &Value,
        check: fn(&Vm, &Value, &Value) -> Result<bool>,
    ) -> Result<Option<bool>> {
        if let Some(classes) = class.downcast::<Tuple>() {
            let mut answers = classes.items().iter().map(|class| match class.exact::<Type>() {
                Some(_) => check(self, subject, class),
                None => self.descend(" in __instancecheck__", || check(self, subject, class)),
            });
            return answers.find(|answer| !matches!(answer, Ok(false))).unwrap_or(Ok(false)).map(Some);
        }
        self.try_type_method(class, hook, std::slice::from_ref(subject))
            .map(|answer| self.is_true(&answer?))
            .transpose()
    }
}
