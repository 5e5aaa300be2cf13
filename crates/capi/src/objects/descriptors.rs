//! The methods, computed attributes and slots of C's types, as their dicts hold them.

use std::cell::Cell;

use imugi_core::{BoundMethod, class, methods};

use super::{CFunction, MethodDef};
use crate::boundary::check_status;
use crate::prelude::*;
use crate::types::call_c;
use crate::types::ready::array_in;
use crate::types::slots::SlotId;

pub fn reduce_to_attribute(vm: &Vm, owner: Value, name: &Str) -> Result<Value> {
    Ok(Tuple::new(vm, [vm.import_from("builtins", "getattr")?, Tuple::new(vm, [owner, name.into()]).into()]).into())
}

/// Declares a class that begins as CPython's `PyDescrObject` does, and stands in for the builtin `counterpart`.
macro_rules! descriptor {
    ($class:ident, $counterpart:ty, $noun:literal, [$($option:tt)*], $common:ident, { $($field:tt)* }) => {
        #[class(methods = [$common, METHODS], $($option)*)]
        pub struct $class {
            pub owner: &'static Type,
            pub name: &'static Str,
            c_qualname: usize,
            $($field)*
        }

        impl $class {
            #[inline(always)]
            #[allow(dead_code)]
            fn lend(&self, vm: &Vm, instance: &Value) -> Result<Lent> {
                if instance.class().is_subtype(self.owner) {
                    return Ok(Lent::new(instance));
                }
                Err($crate::objects::descriptors::inapplicable(vm, self.name, self.owner, instance))
            }
        }

        #[methods($common)]
        impl $class {
            #[getter]
            fn __class__(&self) -> Value {
                <$counterpart>::type_object().into()
            }

            #[getter]
            fn __name__(&self) -> &'static Str {
                self.name
            }

            #[getter]
            fn __qualname__(&self) -> String {
                format!("{}.{}", self.owner.qualified_name(), self.name)
            }

            #[getter]
            fn __objclass__(&self) -> Value {
                self.owner.into()
            }

            #[method]
            fn __repr__(&self) -> String {
                format!("<{} '{}' of '{}' objects>", $noun, self.name, self.owner.full_name())
            }

            #[method]
            fn __reduce__(&self, vm: &Vm) -> Result<Value> {
                $crate::objects::descriptors::reduce_to_attribute(vm, self.owner.into(), self.name)
            }
        }
    };
}
pub(super) use descriptor;

#[cold]
pub fn inapplicable(vm: &Vm, name: &Str, owner: &Type, instance: &Value) -> Raised {
    let (owner, found) = (owner.full_name(), instance.type_name());
    vm.type_error(format!("descriptor '{name}' for '{owner}' objects doesn't apply to a '{found}' object"))
}

#[inline(always)]
fn split_receiver<'a>(vm: &Vm, owner: &Type, name: &Str, args: Args<'a>) -> Result<(&'a Value, Args<'a>)> {
    args.split_first()
        .ok_or_else(|| vm.type_error(format!("unbound method {}.{name}() needs an argument", owner.qualified_name())))
}

pub use class_method::ClassMethodDescriptor;
pub use getset::GetSet;
pub use method::MethodDescriptor;
pub use wrapper::Wrapper;

mod method {
    use super::*;

    descriptor!(MethodDescriptor, imugi_core::MethodDescriptor, "method",
        [name = "method_descriptor", export = "PyMethodDescr_Type", method_descriptor], COMMON,
        { definition: &'static MethodDef, c_vectorcall: usize, });

    impl MethodDescriptor {
        pub fn new(vm: &Vm, owner: &'static Type, definition: &'static MethodDef) -> Obj<MethodDescriptor> {
            PyDescr_NewMethod(vm, owner, definition)
        }
    }

    #[api]
    fn PyDescr_NewMethod(vm: &Vm, owner: &'static Type, definition: &'static MethodDef) -> Obj<MethodDescriptor> {
        vm.alloc(MethodDescriptor {
            head: Header::new(),
            owner,
            name: definition.name(),
            c_qualname: 0,
            definition,
            c_vectorcall: 0,
        })
    }

    #[methods(METHODS)]
    impl MethodDescriptor {
        #[method]
        fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
            let (receiver, args) = split_receiver(vm, self.owner, self.name, args)?;
            self.definition.call_from_rust(vm, Some(self.lend(vm, receiver)?.get()), Some(self.owner), args)
        }

        #[method(signature = "(instance, owner=None, /)")]
        fn __get__(&self, vm: &Vm, instance: &Value, _owner: &Value) -> Result<Value> {
            if instance.is_none() {
                return Ok(self.into());
            }
            Ok(CFunction::new(vm, self.definition, self.lend(vm, instance)?.get(), None, Some(self.owner)).into())
        }

        #[getter]
        fn __doc__(&self) -> Option<String> {
            self.definition.doc()
        }

        #[getter]
        fn __text_signature__(&self) -> Option<String> {
            self.definition.signature()
        }
    }
}

mod class_method {
    use super::*;

    descriptor!(ClassMethodDescriptor, imugi_core::ClassMethodDescriptor, "method",
        [name = "classmethod_descriptor", export = "PyClassMethodDescr_Type"], COMMON, { definition: &'static MethodDef, });

    impl ClassMethodDescriptor {
        pub fn new(vm: &Vm, owner: &'static Type, definition: &'static MethodDef) -> Obj<ClassMethodDescriptor> {
            PyDescr_NewClassMethod(vm, owner, definition)
        }
    }

    #[api]
    fn PyDescr_NewClassMethod(
        vm: &Vm,
        owner: &'static Type,
        definition: &'static MethodDef,
    ) -> Obj<ClassMethodDescriptor> {
        vm.alloc(ClassMethodDescriptor {
            head: Header::new(),
            owner,
            name: definition.name(),
            c_qualname: 0,
            definition,
        })
    }

    #[methods(METHODS)]
    impl ClassMethodDescriptor {
        #[method]
        fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
            let (class, args) = split_receiver(vm, self.owner, self.name, args)?;
            vm.call_args(self.__get__(vm, &Value::none(), class)?.as_value(), args)
        }

        #[method(signature = "(instance, owner=None, /)")]
        fn __get__(&self, vm: &Vm, instance: &Value, owner: &Value) -> Result<Obj<CFunction>> {
            let class = Some(owner.downcast().unwrap_or(instance.class())).filter(|class| class.is_subtype(self.owner));
            let problem = || format!("descriptor '{}' requires a subtype of '{}'", self.name, self.owner.full_name());
            Ok(CFunction::new(
                vm,
                self.definition,
                Ref::to(class.ok_or_else(|| vm.type_error(problem()))?),
                None,
                Some(self.owner),
            ))
        }

        #[getter]
        fn __doc__(&self) -> Option<String> {
            self.definition.doc()
        }

        #[getter]
        fn __text_signature__(&self) -> Option<String> {
            self.definition.signature()
        }
    }
}

mod getset {
    use super::*;

    #[repr(C)]
    pub struct GetSetDef {
        name: Option<CText>,
        get: usize,
        set: usize,
        doc: Cell<Option<CText>>,
        closure: usize,
    }

    descriptor!(GetSet, imugi_core::GetSet, "attribute", [name = "getset_descriptor", export = "PyGetSetDescr_Type"], COMMON,
        { definition: &'static GetSetDef, });

    #[api]
    fn PyDescr_NewGetSet(vm: &Vm, owner: &'static Type, definition: &'static GetSetDef) -> Obj<GetSet> {
        let name = definition.name.map_or(Str::empty(), CText::to_name);
        vm.alloc(GetSet { head: Header::new(), owner, name, c_qualname: 0, definition })
    }

    impl GetSet {
        pub fn all(vm: &Vm, class: &'static Type) -> impl Iterator<Item = Obj<GetSet>> {
            let definitions =
                array_in::<GetSetDef>(class, SlotId::GetSets).until(|definition| definition.name.is_none());
            definitions.map(move |definition| PyDescr_NewGetSet(vm, class, definition))
        }

        fn function(&self, vm: &Vm, function: usize, ability: &str) -> Result<usize> {
            let problem =
                || format!("attribute '{}' of '{}' objects is not {ability}", self.name, self.owner.full_name());
            if function == 0 { Err(vm.attribute_error(problem())) } else { Ok(function) }
        }

        fn write(&self, vm: &Vm, instance: &Value, value: Option<Ref>) -> Result<()> {
            let (instance, set) = (self.lend(vm, instance)?, self.function(vm, self.definition.set, "writable")?);
            let status =
                call_c!(set, fn(Ref, Option<Ref>, usize) -> c_int, instance.get(), value, self.definition.closure);
            check_status(vm, status as isize).map(drop)
        }
    }

    #[methods(METHODS)]
    impl GetSet {
        #[method(signature = "(instance, owner=None, /)")]
        fn __get__(&self, vm: &Vm, instance: &Value, _owner: &Value) -> Result<Value> {
            if instance.is_none() {
                return Ok(self.into());
            }
            let (instance, get) = (self.lend(vm, instance)?, self.function(vm, self.definition.get, "readable")?);
            call_c!(get, fn(Ref, usize) -> Returned, instance.get(), self.definition.closure).check(vm)
        }

        #[method]
        fn __set__(&self, vm: &Vm, instance: &Value, value: &Value) -> Result<()> {
            self.write(vm, instance, Some(Lent::new(value).get()))
        }

        #[method]
        fn __delete__(&self, vm: &Vm, instance: &Value) -> Result<()> {
            self.write(vm, instance, None)
        }

        #[getter]
        fn __doc__(&self) -> Option<String> {
            self.definition.doc.get().map(|doc| doc.lossy().into())
        }
    }
}

mod wrapper {
    use super::*;

    /// CPython's `wrapperbase`. Cython copies it to give a slot a docstring.
    #[repr(C)]
    pub struct Description {
        before: [usize; 4],
        doc: Option<CText>,
        after: [usize; 2],
    }

    descriptor!(Wrapper, imugi_core::SlotWrapper, "slot wrapper",
        [name = "wrapper_descriptor", export = "PyWrapperDescr_Type", method_descriptor], COMMON,
        { description: Cell<&'static Description>, pub function: usize, #[untraced] pub slot: SlotId, #[untraced] pub special: Special, });

    impl Wrapper {
        pub fn new(vm: &Vm, owner: &'static Type, slot: SlotId, special: Special, function: usize) -> Obj<Wrapper> {
            let description = Cell::new(&const { Description { before: [0; 4], doc: None, after: [0; 2] } });
            vm.alloc(Wrapper {
                head: Header::new(),
                owner,
                name: special.name(),
                c_qualname: 0,
                description,
                function,
                slot,
                special,
            })
        }
    }

    #[methods(METHODS)]
    impl Wrapper {
        #[method]
        fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
            let (receiver, args) = split_receiver(vm, self.owner, self.name, args)?;
            self.lend(vm, receiver)?;
            let result = self.slot.invoker()(vm, self.function, self.special, receiver, args);
            // Only `__next__` fails without an exception.
            result.map_err(|raised| if vm.exception.is_set() { raised } else { vm.raise_class(&exc::StopIteration) })
        }

        #[method(signature = "(instance, owner=None, /)")]
        fn __get__(&self, vm: &Vm, instance: &Value, _owner: &Value) -> Value {
            if instance.is_none() { self.into() } else { BoundMethod::new(vm, self.into(), instance.clone()).into() }
        }

        #[getter]
        fn __doc__(&self) -> Option<String> {
            self.description.get().doc.map(|doc| doc.lossy().into())
        }

        #[getter]
        fn __text_signature__(&self) -> &'static str {
            use Special::*;
            match self.special {
                Call | Init => "($self, /, *args, **kwargs)",
                GetItem | DelItem | Contains => "($self, key, /)",
                SetItem => "($self, key, value, /)",
                GetAttribute | DelAttr => "($self, name, /)",
                SetAttr => "($self, name, value, /)",
                Get => "($self, instance, owner=None, /)",
                Set => "($self, instance, value, /)",
                Delete => "($self, instance, /)",
                Buffer => "($self, flags, /)",
                Pow | RPow => "($self, value, mod=None, /)",
                operator if operator as u8 <= Ge as u8 => "($self, value, /)",
                _ => "($self, /)",
            }
        }
    }
}
