//! The objects that stand for builtins: functions, and the methods in builtin types' dicts.

use crate::native::Role;
use crate::{Args, Header, Native, Obj, Object, Raised, Result, Special, Type, Value, Vm, class, exc, methods};

#[class(name = "builtin_function_or_method", methods = [BUILTIN_FUNCTION], weakrefs)]
pub struct BuiltinFunction {
    pub native: &'static Native,
    /// The module, the object that a method is bound to, or the type that `__new__` belongs to.
    pub receiver: Value,
}

/// A special method bound to an object.
#[class(name = "method-wrapper", methods = [METHOD_WRAPPER], gc)]
pub struct MethodWrapper {
    pub descriptor: Obj<SlotWrapper>,
    pub receiver: Value,
}

impl BuiltinFunction {
    /// The receiver must be of the kind that `native` expects.
    #[inline]
    pub(crate) fn new(vm: &Vm, native: &'static Native, receiver: Value) -> Obj<BuiltinFunction> {
        vm.alloc(BuiltinFunction { head: Header::new(), native, receiver })
    }

    /// A `#[function]` that belongs to no module.
    pub fn unbound(vm: &Vm, native: &'static Native) -> Obj<BuiltinFunction> {
        assert!(native.role == Role::Function);
        BuiltinFunction::new(vm, native, Value::none())
    }

    #[inline(always)]
    pub fn call(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        if self.native.role == Role::New {
            self.construct(vm, args)
        } else {
            // SAFETY: the receiver was checked when the function was bound.
            unsafe { self.native.call(vm, &self.receiver, args) }
        }
    }

    fn construct(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        let owner = self.receiver.downcast::<Type>().ok_or(Raised)?;
        let fail = |problem: String| Err(vm.type_error(format!("{}.__new__{problem}", owner.full_name())));
        let Some((first, args)) = args.split_first() else { return fail("(): not enough arguments".into()) };
        let Some(class) = first.downcast::<Type>() else {
            return fail(format!("(X): X is not a type object ({})", first.type_name()));
        };
        if !class.is_subtype(owner) {
            return fail(format!("({0}): {0} is not a subtype of {1}", class.full_name(), owner.full_name()));
        }
        if !class.has(Special::New) {
            return Err(vm.type_error(format!("cannot create '{}' instances", class.full_name())));
        }
        let native_base = class
            .base_chain()
            .find(|base| base.has_flag(crate::type_flags::DEFINED_IN_C) && base.slot(Special::New).is_native());
        let native_base = native_base.unwrap_or(class.builtin_base());
        if native_base.slot(Special::New) != owner.slot(Special::New) {
            return fail(format!("({}) is not safe, use {}.__new__()", class.full_name(), native_base.full_name()));
        }
        // SAFETY: the receiver is a type.
        unsafe { self.native.call(vm, first, args) }
    }
}

#[methods(BUILTIN_FUNCTION)]
impl BuiltinFunction {
    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        self.call(vm, args)
    }
}

#[methods(METHOD_WRAPPER)]
impl MethodWrapper {
    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        self.descriptor.call(vm, &self.receiver, args)
    }
}

/// Checks that a descriptor of `owner`'s applies to an object.
#[inline]
pub(super) fn check_receiver(vm: &Vm, owner: &Type, name: &dyn std::fmt::Display, receiver: &Value) -> Result<()> {
    if receiver.class().is_subtype(owner) {
        return Ok(());
    }
    let (owner, found) = (owner.full_name(), receiver.type_name());
    Err(vm.type_error(format!("descriptor '{name}' for '{owner}' objects doesn't apply to a '{found}' object")))
}

macro_rules! unbound_method {
    ($class:ident, $table:ident, $($option:tt)*) => {
        #[class(methods = [$table], $($option)*)]
        pub struct $class {
            pub owner: &'static Type,
            pub native: &'static Native,
        }

        impl $class {
            /// `native` must be a method declared for `owner`.
            pub fn new(vm: &Vm, owner: &'static Type, native: &'static Native) -> Obj<$class> {
                vm.alloc($class { head: Header::new(), owner, native })
            }
        }

        #[methods($table)]
        impl $class {
            #[method]
            fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
                let Some((receiver, args)) = args.split_first() else {
                    let (owner, name) = (self.owner.short_name(), self.native.name());
                    return Err(vm.type_error(format!("unbound method {owner}.{name}() needs an argument")));
                };
                self.call(vm, receiver, args)
            }

            #[method(signature = "(instance, owner=None, /)")]
            fn __get__(&self, vm: &Vm, instance: &Value, owner: &Value) -> Result<Value> {
                self.bind(vm, Some(instance).filter(|instance| !instance.is_none()), owner)
            }
        }
    };
}

unbound_method!(MethodDescriptor, METHOD_DESCRIPTOR, name = "method_descriptor", method_descriptor);
unbound_method!(SlotWrapper, SLOT_WRAPPER, name = "wrapper_descriptor", method_descriptor);
unbound_method!(ClassMethodDescriptor, CLASS_METHOD_DESCRIPTOR, name = "classmethod_descriptor");

impl MethodDescriptor {
    #[inline(always)]
    pub fn call(&self, vm: &Vm, receiver: &Value, args: Args<'_>) -> Result<Value> {
        check_receiver(vm, self.owner, &self.native.signature.name, receiver)?;
        // SAFETY: the receiver was just checked.
        unsafe { self.native.call(vm, receiver, args) }
    }

    pub(super) fn bind(&self, vm: &Vm, instance: Option<&Value>, _owner: &Value) -> Result<Value> {
        let Some(instance) = instance else { return Ok(self.to_value()) };
        check_receiver(vm, self.owner, &self.native.name(), instance)?;
        Ok(BuiltinFunction::new(vm, self.native, instance.clone()).into())
    }
}

impl SlotWrapper {
    fn call(&self, vm: &Vm, receiver: &Value, args: Args<'_>) -> Result<Value> {
        if !receiver.class().is_subtype(self.owner) {
            let (name, owner, found) = (self.native.name(), self.owner.full_name(), receiver.type_name());
            return Err(
                vm.type_error(format!("descriptor '{name}' requires a '{owner}' object but received a '{found}'"))
            );
        }
        // SAFETY: the receiver was just checked.
        let result = unsafe { self.native.call(vm, receiver, args) };
        // Only `__next__` fails without an exception.
        result.map_err(|raised| if vm.exception.is_set() { raised } else { vm.raise_class(&exc::StopIteration) })
    }

    pub(super) fn bind(&self, vm: &Vm, instance: Option<&Value>, _owner: &Value) -> Result<Value> {
        let Some(instance) = instance else { return Ok(self.to_value()) };
        check_receiver(vm, self.owner, &self.native.name(), instance)?;
        Ok(vm
            .alloc(MethodWrapper { head: Header::new(), descriptor: self.to_obj(), receiver: instance.clone() })
            .into())
    }
}

impl ClassMethodDescriptor {
    fn call(&self, vm: &Vm, class: &Value, args: Args<'_>) -> Result<Value> {
        vm.call_args(&self.bind(vm, None, class)?, args)
    }

    fn bind(&self, vm: &Vm, instance: Option<&Value>, owner: &Value) -> Result<Value> {
        let class =
            owner.downcast::<Type>().or(instance.map(Value::class)).filter(|class| class.is_subtype(self.owner));
        let problem =
            || format!("descriptor '{}' requires a subtype of '{}'", self.native.name(), self.owner.full_name());
        Ok(BuiltinFunction::new(vm, self.native, class.ok_or_else(|| vm.type_error(problem()))?.into()).into())
    }
}
