//! Functions written in C, and their calling conventions.

use imugi_core::{BuiltinFunction, Field, Module, StaticMethod, class, methods};

use super::{ClassMethodDescriptor, MethodDescriptor, documentation};
use crate::api::calls::{POSITIONAL_MASK, tuple_and_keywords};
use crate::boundary::lend_all;
use crate::prelude::*;
use crate::types::slots::SlotId;
use crate::types::{address, call_c};

const VARARGS: c_int = 1;
const KEYWORDS: c_int = 2;
const NO_ARGUMENTS: c_int = 4;
const ONE_ARGUMENT: c_int = 8;
const CLASS: c_int = 0x10;
const STATIC: c_int = 0x20;
const COEXIST: c_int = 0x40;
const FASTCALL: c_int = 0x80;
const WITH_CLASS: c_int = 0x200;

#[repr(C)]
pub struct MethodDef {
    name: Option<CText>,
    function: *const (),
    flags: c_int,
    doc: std::cell::Cell<Option<CText>>,
}

// SAFETY: the one static definition is never written.
unsafe impl Sync for MethodDef {}

impl MethodDef {
    pub fn all(array: CArray<MethodDef>) -> impl Iterator<Item = &'static MethodDef> {
        array.until(|definition| definition.name.is_none())
    }

    pub fn name(&self) -> &'static Str {
        self.name.map_or(Str::empty(), CText::to_name)
    }

    pub fn replaces_wrapper(&self) -> bool {
        self.flags & COEXIST != 0
    }

    pub fn doc(&self) -> Option<String> {
        documentation(self.name?.bytes(), self.doc.get()).1
    }

    pub fn signature(&self) -> Option<String> {
        let implied = match self.flags & !COEXIST {
            NO_ARGUMENTS => Some("($self, /)"),
            ONE_ARGUMENT => Some("($self, object, /)"),
            _ => None,
        };
        documentation(self.name?.bytes(), self.doc.get()).0.or(implied.map(String::from))
    }

    /// What goes in its class's dict.
    pub fn to_method(&'static self, vm: &Vm, class: &'static Type) -> Result<Value> {
        Ok(match self.flags & (CLASS | STATIC) {
            0 => MethodDescriptor::new(vm, class, self).into(),
            CLASS => ClassMethodDescriptor::new(vm, class, self).into(),
            STATIC => {
                let function = PyCMethod_New(vm, self, Some(Ref::to(class)), None, Some(class));
                vm.alloc(StaticMethod { head: Header::new(), function: Field::new(function.into()) }).into()
            }
            _ => return Err(vm.value_error("method cannot be both class and static")),
        })
    }

    /// Calls it with exposed arguments. `owner` names it in errors.
    #[inline(always)]
    pub fn call(
        &self,
        receiver: Option<Ref>,
        class: Option<&Type>,
        args: CArray<Ref>,
        count: usize,
        names: Option<&Tuple>,
    ) -> Returned {
        let (function, names) = (self.function as usize, names.filter(|names| !names.is_empty()));
        let receiver = receiver.filter(|_| self.flags & STATIC == 0);
        const FAST_KEYWORDS: c_int = FASTCALL | KEYWORDS;
        match self.flags & !(CLASS | STATIC | COEXIST) {
            FAST_KEYWORDS => call_c!(
                function,
                fn(Option<Ref>, CArray<Ref>, usize, Option<&Tuple>) -> Returned,
                receiver,
                args,
                count,
                names
            ),
            ONE_ARGUMENT if count == 1 && names.is_none() => {
                call_c!(function, fn(Option<Ref>, Ref) -> Returned, receiver, args.take(1)[0])
            }
            NO_ARGUMENTS if count == 0 && names.is_none() => {
                call_c!(function, fn(Option<Ref>, Option<Ref>) -> Returned, receiver, None)
            }
            FASTCALL if names.is_none() => {
                call_c!(function, fn(Option<Ref>, CArray<Ref>, usize) -> Returned, receiver, args, count)
            }
            flags if flags == WITH_CLASS | FAST_KEYWORDS => {
                call_c!(
                    function,
                    fn(Option<Ref>, Option<&Type>, CArray<Ref>, usize, Option<&Tuple>) -> Returned,
                    receiver,
                    class,
                    args,
                    count,
                    names
                )
            }
            _ => self.call_with_tuple(receiver, args, count, names),
        }
    }

    #[inline(never)]
    fn call_with_tuple(
        &self,
        receiver: Option<Ref>,
        args: CArray<Ref>,
        count: usize,
        names: Option<&Tuple>,
    ) -> Returned {
        let vm = Vm::current();
        if self.flags & VARARGS != 0 && (names.is_none() || self.flags & KEYWORDS != 0) {
            // SAFETY: each pointer is a value.
            let (tuple, keywords) =
                tuple_and_keywords(vm, unsafe { Args::from_raw(args.pointer().cast(), count, names) });
            let (tuple, keywords) = (Ref::to(&*tuple), keywords.as_deref().map(Ref::to));
            return call_c!(
                self.function as usize,
                fn(Option<Ref>, Ref, Option<Ref>) -> Returned,
                receiver,
                tuple,
                keywords
            );
        }
        let name = qualified_name(receiver.as_deref(), self);
        Returned::of(Err(vm.type_error(match self.flags {
            _ if names.is_some() => format!("{name}() takes no keyword arguments"),
            flags if flags & NO_ARGUMENTS != 0 => format!("{name}() takes no arguments ({count} given)"),
            flags if flags & ONE_ARGUMENT != 0 => format!("{name}() takes exactly one argument ({count} given)"),
            _ => format!("{name}() method: bad call flags"),
        })))
    }

    /// Calls it from Rust.
    #[inline(always)]
    pub fn call_from_rust(
        &self,
        vm: &Vm,
        receiver: Option<Ref>,
        class: Option<&Type>,
        args: Args<'_>,
    ) -> Result<Value> {
        if let (ONE_ARGUMENT, [only], None) = (self.flags, args.positional(), args.names()) {
            return call_c!(self.function as usize, fn(Option<Ref>, Ref) -> Returned, receiver, Lent::new(only).get())
                .check(vm);
        }
        lend_all(args.values(), |values| self.call(receiver, class, values, args.positional().len(), args.names()))
            .check(vm)
    }
}

fn qualified_name(receiver: Option<&Value>, definition: &MethodDef) -> String {
    match receiver.filter(|receiver| receiver.downcast::<Module>().is_none()) {
        Some(receiver) => {
            format!("{}.{}", receiver.downcast().unwrap_or(receiver.class()).qualified_name(), definition.name())
        }
        None => definition.name().to_string(),
    }
}

/// CPython's `PyCMethodObject`.
#[class(name = "builtin_function_or_method", export = "PyCFunction_Type", methods = [METHODS], weakrefs)]
pub struct CFunction {
    definition: &'static MethodDef,
    receiver: Option<Value>,
    module: Field<Option<Value>>,
    c_weak_list: usize,
    vectorcall: usize,
    #[untraced]
    owner: Option<&'static Type>,
}

/// `__new__`, whose receiver is the type that defines it.
static CONSTRUCTOR: MethodDef = MethodDef {
    name: Some(CText::literal(c"__new__")),
    function: construct as *const (),
    flags: FASTCALL | KEYWORDS,
    doc: std::cell::Cell::new(Some(CText::literal(c"__new__($type, *args, **kwargs)\n--\n\nMakes an instance."))),
};

extern "C" fn construct(owner: &Type, values: CArray<Value>, count: usize, names: Option<&Tuple>) -> Returned {
    let (vm, function) = (Vm::current(), owner.c_slot(SlotId::New));
    let fail = |problem: String| Err(vm.type_error(format!("{}.__new__{problem}", owner.full_name())));
    let all = Args::new(values.take(count + names.map_or(0, Tuple::len)), names);
    let native_new = |class: &Type| {
        class.base_chain().map(|base| base.c_slot(SlotId::New)).find(|&new| new != SlotId::New.thunk(true))
    };
    Returned::of(match all.split_first().map(|(first, args)| (first, first.downcast::<Type>(), args)) {
        None => fail("(): not enough arguments".into()),
        Some((first, None, _)) => fail(format!("(X): X is not a type object ({})", first.type_name())),
        Some((_, Some(class), _)) if !class.is_subtype(owner) => {
            fail(format!("({0}): {0} is not a subtype of {1}", class.full_name(), owner.full_name()))
        }
        Some((_, Some(class), _)) if native_new(class) != Some(function) => {
            fail(format!("({}) is not safe", class.full_name()))
        }
        Some((first, _, args)) => crate::types::invoke::new(vm, function, Special::New, first, args),
    })
}

extern "C" fn vectorcall(this: &CFunction, args: CArray<Ref>, count: usize, names: Option<&Tuple>) -> Returned {
    this.definition.call(this.receiver.as_ref().and_then(Ref::of), this.owner, args, count & POSITIONAL_MASK, names)
}

#[api]
fn PyCMethod_New(
    vm: &Vm,
    definition: &'static MethodDef,
    receiver: Option<Ref>,
    module: Option<Ref>,
    owner: Option<&'static Type>,
) -> Obj<CFunction> {
    let (receiver, module) = (receiver.map(Ref::owned), Field::new(module.map(Ref::owned)));
    vm.alloc(CFunction {
        head: Header::new(),
        definition,
        receiver,
        module,
        c_weak_list: 0,
        vectorcall: address!(vectorcall),
        owner,
    })
}

#[api]
fn PyCFunction_NewEx(
    vm: &Vm,
    definition: &'static MethodDef,
    receiver: Option<Ref>,
    module: Option<Ref>,
) -> Obj<CFunction> {
    PyCMethod_New(vm, definition, receiver, module, None)
}

#[api]
fn PyCFunction_New(vm: &Vm, definition: &'static MethodDef, receiver: Option<Ref>) -> Obj<CFunction> {
    PyCMethod_New(vm, definition, receiver, None, None)
}

#[api]
fn PyCFunction_GetFunction(vm: &Vm, function: Ref) -> Result<*const ()> {
    Ok(function.expect::<CFunction>(vm)?.definition.function)
}

#[api]
fn PyCFunction_GetFlags(vm: &Vm, function: Ref) -> Result<c_int> {
    Ok(function.expect::<CFunction>(vm)?.definition.flags)
}

#[api]
fn PyCFunction_GetSelf(vm: &Vm, function: Ref) -> Result<Option<Ref>> {
    Ok(function.expect::<CFunction>(vm)?.receiver.as_ref().and_then(Ref::of))
}

impl CFunction {
    pub const VECTORCALL_OFFSET: usize = std::mem::offset_of!(CFunction, vectorcall);

    pub fn new(
        vm: &Vm,
        definition: &'static MethodDef,
        receiver: Ref,
        module: Option<Ref>,
        owner: Option<&'static Type>,
    ) -> Obj<CFunction> {
        PyCMethod_New(vm, definition, Some(receiver), module, owner)
    }

    pub fn constructor(vm: &Vm, class: &Type) -> Obj<CFunction> {
        PyCFunction_New(vm, &CONSTRUCTOR, Some(Ref::to(class)))
    }

    pub fn is_constructor(value: &Value) -> bool {
        value.exact::<CFunction>().is_some_and(|function| std::ptr::eq(function.definition, &CONSTRUCTOR))
    }

    fn identity(&self) -> (usize, u64) {
        (self.definition.function as usize, self.receiver.as_ref().map_or(0, Value::word))
    }

    fn method_receiver(&self) -> Option<&Value> {
        self.receiver.as_ref().filter(|receiver| receiver.downcast::<Module>().is_none())
    }
}

#[methods(METHODS)]
impl CFunction {
    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        self.definition.call_from_rust(vm, self.receiver.as_ref().and_then(Ref::of), self.owner, args)
    }

    #[method]
    fn __repr__(&self) -> String {
        let name = self.definition.name();
        match self.method_receiver() {
            Some(receiver) => {
                format!("<built-in method {name} of {} object at {:#x}>", receiver.type_name(), receiver.word())
            }
            None => format!("<built-in function {name}>"),
        }
    }

    #[method]
    fn __eq__(&self, other: &Value) -> Value {
        other
            .exact::<CFunction>()
            .map_or_else(Value::not_implemented, |other| (self.identity() == other.identity()).into())
    }

    #[method]
    fn __hash__(&self) -> i64 {
        imugi_numeric::hash::hash_address(self.identity().0 ^ self.identity().1 as usize)
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        let Some(receiver) = self.method_receiver() else { return Ok(self.definition.name().into()) };
        super::descriptors::reduce_to_attribute(vm, receiver.clone(), self.definition.name())
    }

    #[getter]
    fn __class__(&self) -> Value {
        BuiltinFunction::type_object().into()
    }

    #[getter]
    fn __name__(&self) -> &'static Str {
        self.definition.name()
    }

    #[getter]
    fn __qualname__(&self) -> String {
        qualified_name(self.receiver.as_ref(), self.definition)
    }

    #[getter]
    fn __doc__(&self) -> Option<String> {
        self.definition.doc()
    }

    #[getter]
    fn __text_signature__(&self) -> Option<String> {
        self.definition.signature()
    }

    #[getter]
    fn __self__(&self) -> Option<Value> {
        self.receiver.clone().filter(|_| self.definition.flags & STATIC == 0)
    }

    #[getter]
    fn __module__(&self) -> Option<Value> {
        self.module.get()
    }

    #[setter(name = "__module__")]
    fn set_module(&self, module: Option<Value>) {
        self.module.set(module.map(expose));
    }
}
