//! Calling objects, methods and special methods.

use smallvec::SmallVec;

use crate::types::Slot;
use crate::{Args, BaseObject, Dict, Object, Result, Special, Str, Tuple, Type, Value, Vm, methods, type_flags};

impl Vm {
    #[inline]
    pub fn call(&self, callable: &Value, args: &[Value]) -> Result<Value> {
        self.call_args(callable, args.into())
    }

    #[inline]
    pub fn call_args(&self, callable: &Value, args: Args<'_>) -> Result<Value> {
        self.check_stack(" while calling a Python object")?;
        self.call_slot(callable.slot(Special::Call), callable, Special::Call, args)
            .unwrap_or_else(|| Err(self.not_callable(callable)))
    }

    #[cold]
    fn not_callable(&self, value: &Value) -> crate::Raised {
        self.type_error(format!("'{}' object is not callable", value.type_name()))
    }

    /// `callable(*args, **keywords)`.
    pub fn call_with_dict(&self, callable: &Value, args: &[Value], keywords: Option<&Dict>) -> Result<Value> {
        let Some(keywords) = keywords.filter(|keywords| !keywords.is_empty()) else { return self.call(callable, args) };
        let mut positions = std::iter::successors(keywords.first_position(), |last| keywords.next_position(last + 1));
        let mut values = SmallVec::<[Value; 12]>::new();
        args.iter().for_each(|argument| values.push(argument.clone()));
        let mut name_at = |position| {
            values.push(keywords.value_at(position)?);
            keywords.key_at(position)
        };
        let names =
            Tuple::new(self, (0..keywords.len()).map(|_| positions.next().and_then(&mut name_at).unwrap_or_default()));
        if names.items().iter().any(|name| name.downcast::<Str>().is_none()) {
            return Err(self.type_error("keywords must be strings"));
        }
        self.call_args(callable, Args::new(&values, Some(&names)))
    }

    /// `object.name(*args)`.
    pub fn call_method(&self, object: &Value, name: &Str, args: &[Value]) -> Result<Value> {
        match self.find_plain_method(object, name) {
            Some(method) => Args::from(args).with_first(object, |args| self.call_args(&method, args)),
            None => self.call(&self.get_attr(object, name)?, args),
        }
    }

    /// Calls a special method, or gives `None` if the type has none.
    #[inline(always)]
    pub fn try_special(&self, object: &Value, special: Special, args: &[Value]) -> Option<Result<Value>> {
        self.call_slot(object.slot(special), object, special, args.into())
    }

    /// `slot` is the object's type's for `special`.
    #[inline(always)]
    fn call_slot(&self, slot: Slot, object: &Value, special: Special, args: Args<'_>) -> Option<Result<Value>> {
        match slot.native() {
            // SAFETY: a native slot accepts the type's instances.
            Some(native) => Some(unsafe { native.call(self, object, args) }),
            None if slot.is_defined() => Some(self.call_dynamic_slot(object, special, args)),
            None => None,
        }
    }

    #[inline(never)]
    fn call_dynamic_slot(&self, object: &Value, special: Special, args: Args<'_>) -> Result<Value> {
        let method = object.class().lookup(self, special.name()).unwrap_or_default();
        if special as u8 > Special::Ge as u8 || method.class().has_flag(type_flags::METHOD_DESCRIPTOR) {
            return self.call_unbound(method, object, args);
        }
        // An operator whose descriptor raises `AttributeError` counts as missing.
        let bound = self.suppress(&crate::exc::AttributeError, self.bind(method, Some(object), object.class()))?;
        bound.map_or(Ok(Value::not_implemented()), |bound| self.call_args(&bound, args))
    }

    /// Calls a method that is looked up on the type alone, as `__enter__` and `__round__` are.
    pub fn try_type_method(&self, object: &Value, name: &Str, args: &[Value]) -> Option<Result<Value>> {
        Some(self.call_unbound(object.class().lookup(self, name)?, object, args.into()))
    }

    /// Calls an attribute of the object's type as the object's method.
    pub fn call_unbound(&self, method: Value, object: &Value, args: Args<'_>) -> Result<Value> {
        if method.class().has_flag(type_flags::METHOD_DESCRIPTOR) {
            args.with_first(object, |args| self.call_args(&method, args))
        } else {
            self.call_args(&self.bind(method, Some(object), object.class())?, args)
        }
    }

    /// Completes a call of a class with what its `__new__` has returned.
    #[inline]
    pub fn initialize(&self, class: &Type, instance: Value, args: Args<'_>) -> Result<Value> {
        let init = instance.slot(Special::Init);
        // `object.__new__` has already made the check that `object.__init__` would.
        if init != BaseObject::declared_type().slot(Special::Init)
            && instance.class().is_subtype(class)
            && let Some(result) = self.call_slot(init, &instance, Special::Init, args)
        {
            self.check_init_result(&result?)?;
        }
        Ok(instance)
    }

    /// Checks what `__init__` returned.
    #[inline]
    pub fn check_init_result(&self, result: &Value) -> Result<()> {
        if result.is_none() {
            Ok(())
        } else {
            Err(self.type_error(format!("__init__() should return None, not '{}'", result.type_name())))
        }
    }
}

#[methods(TYPE_CALL)]
impl Type {
    #[method]
    fn __call__(receiver: &Value, vm: &Vm, args: Args<'_>) -> Result<Value> {
        // SAFETY: the receiver is a type.
        let class = unsafe { receiver.cast::<Type>() };
        if let ([object], None, true) = (args.positional(), args.names(), class.is(Type::declared_type())) {
            return Ok(object.class().into());
        }
        let new = class.slot(Special::New);
        let instance = match new.native() {
            // SAFETY: the receiver is a type.
            Some(native) => unsafe { native.call(vm, receiver, args) }?,
            None if new.is_defined() => {
                let constructor = vm.get_attr(receiver, Special::New.name())?;
                args.with_first(receiver, |args| vm.call_args(&constructor, args))?
            }
            None => return Err(vm.type_error(format!("cannot create '{}' instances", class.full_name()))),
        };
        vm.initialize(class, instance, args)
    }
}
