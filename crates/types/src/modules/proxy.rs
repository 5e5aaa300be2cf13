//! Weak proxies. They have a weak reference's layout without being its subclasses.

use imugi_core::*;

use crate::support::address;

macro_rules! proxy_type {
    ($class:ident, $name:literal $export:literal $(, $table:ident)?) => {
        #[unsafe(export_name = $export)]
        pub static $class: Type = {
            static SPEC: TypeSpec = TypeSpec {
                name: $name,
                flags: type_flags::HAVE_GC,
                definitions: || vec![METHODS, OPERATORS, COMPARISONS $(, $table)?],
                ..TypeSpec::of::<WeakRef>()
            };
            Type::builtin(&SPEC)
        };
    };
}

proxy_type!(PROXY_TYPE, "weakref.ProxyType" "_PyWeakref_ProxyType");
proxy_type!(CALLABLE_PROXY_TYPE, "weakref.CallableProxyType" "_PyWeakref_CallableProxyType", CALL);

fn target(vm: &Vm, proxy: &WeakRef) -> Result<Value> {
    proxy.get().ok_or_else(|| vm.error(&exc::ReferenceError, "weakly-referenced object no longer exists"))
}

fn unwrap(vm: &Vm, value: &Value) -> Result<Value> {
    if value.class().is(&PROXY_TYPE) || value.class().is(&CALLABLE_PROXY_TYPE) {
        // SAFETY: both types have this layout.
        return target(vm, unsafe { value.cast() });
    }
    Ok(value.clone())
}

fn compare(proxy: &WeakRef, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
    vm.compare(op, &target(vm, proxy)?, &unwrap(vm, other)?)
}

comparisons!(COMPARISONS, WeakRef, compare);

macro_rules! operators {
    ($($op:ident: $forward:ident $reflected:ident $($in_place:ident)?,)* ; $($unary:ident: $name:ident,)*) => {
        #[methods(OPERATORS)]
        impl WeakRef {
            $(
                #[method]
                fn $forward(&self, vm: &Vm, value: &Value) -> Result<Value> {
                    vm.binary(BinaryOp::$op, &target(vm, self)?, &unwrap(vm, value)?)
                }

                #[method]
                fn $reflected(&self, vm: &Vm, value: &Value) -> Result<Value> {
                    vm.binary(BinaryOp::$op, &unwrap(vm, value)?, &target(vm, self)?)
                }

                $(#[method]
                fn $in_place(&self, vm: &Vm, value: &Value) -> Result<Value> {
                    vm.in_place(BinaryOp::$op, &target(vm, self)?, &unwrap(vm, value)?)
                })?
            )*
            $(#[method]
            fn $name(&self, vm: &Vm) -> Result<Value> {
                vm.unary(Special::$unary, &target(vm, self)?)
            })*
        }
    };
}

operators! {
    Add: __add__ __radd__ __iadd__,
    And: __and__ __rand__ __iand__,
    FloorDiv: __floordiv__ __rfloordiv__ __ifloordiv__,
    LShift: __lshift__ __rlshift__ __ilshift__,
    MatMul: __matmul__ __rmatmul__ __imatmul__,
    Mul: __mul__ __rmul__ __imul__,
    Mod: __mod__ __rmod__ __imod__,
    Or: __or__ __ror__ __ior__,
    Pow: __pow__ __rpow__ __ipow__,
    RShift: __rshift__ __rrshift__ __irshift__,
    Sub: __sub__ __rsub__ __isub__,
    TrueDiv: __truediv__ __rtruediv__ __itruediv__,
    Xor: __xor__ __rxor__ __ixor__,
    DivMod: __divmod__ __rdivmod__,
    ;
    Neg: __neg__, Pos: __pos__, Abs: __abs__, Invert: __invert__,
}

#[methods(CALL)]
impl WeakRef {
    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        vm.call_args(&target(vm, self)?, args)
    }
}

#[methods(METHODS)]
impl WeakRef {
    #[method]
    fn __repr__(&self, vm: &Vm) -> String {
        let describe = |object: Value| format!("to '{}' at {}", object.class().dotted_name(vm), address(&object));
        format!("<weakproxy at {:#x}; {}>", self.address(), self.get().map_or("dead".into(), describe))
    }

    #[method]
    fn __getattribute__(&self, vm: &Vm, name: &Value) -> Result<Value> {
        vm.get_attr(&target(vm, self)?, vm.attribute_name(name)?)
    }

    #[method]
    fn __setattr__(&self, vm: &Vm, name: &Value, value: Value) -> Result<()> {
        vm.set_attr(&target(vm, self)?, vm.attribute_name(name)?, value)
    }

    #[method]
    fn __delattr__(&self, vm: &Vm, name: &Value) -> Result<()> {
        vm.del_attr(&target(vm, self)?, vm.attribute_name(name)?)
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Result<Obj<Str>> {
        vm.str(&target(vm, self)?)
    }

    #[method]
    fn __bytes__(&self, vm: &Vm) -> Result<Value> {
        vm.call_method(&target(vm, self)?, name!("__bytes__"), &[])
    }

    #[method]
    fn __reversed__(&self, vm: &Vm) -> Result<Value> {
        vm.call_method(&target(vm, self)?, name!("__reversed__"), &[])
    }

    #[method]
    fn __bool__(&self, vm: &Vm) -> Result<bool> {
        vm.is_true(&target(vm, self)?)
    }

    #[method]
    fn __int__(&self, vm: &Vm) -> Result<Value> {
        vm.call(&Int::type_object().into(), &[target(vm, self)?])
    }

    #[method]
    fn __float__(&self, vm: &Vm) -> Result<Value> {
        vm.call(&Float::type_object().into(), &[target(vm, self)?])
    }

    #[method]
    fn __index__(&self, vm: &Vm) -> Result<Value> {
        vm.index(&target(vm, self)?)
    }

    #[method]
    fn __len__(&self, vm: &Vm) -> Result<usize> {
        vm.len(&target(vm, self)?)
    }

    #[method]
    fn __contains__(&self, vm: &Vm, key: &Value) -> Result<bool> {
        vm.contains(&target(vm, self)?, key)
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        vm.get_item(&target(vm, self)?, &unwrap(vm, key)?)
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: Value) -> Result<()> {
        vm.set_item(&target(vm, self)?, key, value)
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, key: &Value) -> Result<()> {
        vm.del_item(&target(vm, self)?, key)
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Result<Value> {
        vm.get_iter(&target(vm, self)?)
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let iterator = target(vm, self)?;
        let wrong =
            || vm.type_error(format!("Weakref proxy referenced a non-iterator '{}' object", iterator.type_name()));
        vm.try_special(&iterator, Special::Next, &[]).ok_or_else(wrong)?.map(Some)
    }
}
