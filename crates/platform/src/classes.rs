//! Named tuples and exceptions that are declared statically, and made once for each interpreter.

use std::cell::RefCell;
use std::collections::BTreeMap;

use imugi_core::{Dict, Module, Obj, Object, Raised, Result, Str, Tuple, Type, Value, Vm, name};
use imugi_types::StructSequence;

/// By the address of the declaration.
#[derive(Default)]
struct Classes(RefCell<BTreeMap<usize, Obj<Type>>>);

fn cached<T>(vm: &Vm, declaration: &'static T, make: impl FnOnce() -> Result<Obj<Type>>) -> Result<Obj<Type>> {
    let (classes, key) = (&vm.state::<Classes>().0, std::ptr::from_ref(declaration) as usize);
    if let Some(class) = classes.borrow().get(&key) {
        return Ok(class.clone());
    }
    let class = make()?;
    Ok(classes.borrow_mut().entry(key).or_insert(class).clone())
}

pub struct Record {
    pub name: &'static str,
    /// Separated by commas. An empty name is an unnamed field.
    pub fields: &'static str,
    /// How many of the last fields are not items of the tuple.
    pub hidden: usize,
}

impl Record {
    pub const fn new(name: &'static str, fields: &'static str) -> Record {
        Record { name, fields, hidden: 0 }
    }

    pub fn class(&'static self, vm: &Vm) -> Result<Obj<Type>> {
        cached(vm, self, || {
            let fields: Vec<_> = self.fields.split(',').collect();
            StructSequence::define(vm, self.name, &fields, fields.len() - self.hidden)
        })
    }

    pub fn add_to(&'static self, vm: &Vm, module: &Module) -> Result<()> {
        self.class(vm).map(|class| module.add_type(vm, &class))
    }

    pub fn of(&'static self, vm: &Vm, values: impl IntoIterator<Item = impl Into<Value>>) -> Result<Value> {
        StructSequence::instance(vm, &*self.class(vm)?, values.into_iter().map(Into::into).collect())
    }
}

pub enum Base {
    Builtin(&'static Type),
    Declared(&'static ErrorClass),
}

impl Base {
    pub fn class(&self, vm: &Vm) -> Result<Obj<Type>> {
        match self {
            Base::Builtin(class) => Ok(class.ready().to_obj()),
            Base::Declared(class) => class.class(vm),
        }
    }
}

pub struct ErrorClass {
    /// With its module's.
    pub name: &'static str,
    pub bases: &'static [Base],
}

impl ErrorClass {
    pub fn class(&'static self, vm: &Vm) -> Result<Obj<Type>> {
        cached(vm, self, || {
            let (module, name) = self.name.rsplit_once('.').unwrap_or(("builtins", self.name));
            let bases = self.bases.iter().map(|base| base.class(vm).map(Value::from));
            let (bases, namespace) = (Tuple::new(vm, bases.collect::<Result<Vec<_>>>()?), Dict::new(vm));
            namespace.set_str(name!("__module__"), Str::intern(module).into());
            let arguments = [Str::intern(name).into(), bases.into(), namespace.into()];
            vm.call(&Type::type_object().into(), &arguments)?.into_obj().map_err(|_| vm.system_error("not a class"))
        })
    }

    pub fn add_to(&'static self, vm: &Vm, module: &Module) -> Result<()> {
        self.class(vm).map(|class| module.add_type(vm, &class))
    }

    #[cold]
    pub fn raise(&'static self, vm: &Vm, message: impl AsRef<str>) -> Raised {
        self.raise_with(vm, &[Str::new(vm, message.as_ref()).into()])
    }

    #[cold]
    pub fn raise_with(&'static self, vm: &Vm, args: &[Value]) -> Raised {
        self.class(vm).map_or(Raised, |class| vm.raise_call(&class, args))
    }

    /// Raises this class with an error's number and message.
    #[cold]
    pub fn raise_errno(&'static self, vm: &Vm, error: &std::io::Error) -> Raised {
        let code = error.raw_os_error().unwrap_or(libc::EIO);
        // SAFETY: `strerror` returns a C string.
        self.raise_with(vm, &[code.into(), unsafe { crate::from_c_string(vm, libc::strerror(code)) }])
    }
}

/// Adds what `constants!` listed.
pub fn add_constants(vm: &Vm, module: &Module, (names, values): Constants) -> Result<()> {
    module.dict(vm).reserve(values.len());
    names.split_ascii_whitespace().zip(values).try_for_each(|(name, &value)| module.add(vm, name, value))
}

/// Names separated by spaces, and their values. One string needs fewer relocations at start-up than a string each.
pub type Constants = (&'static str, &'static [i64]);

/// Lists constants with their names. One with no value is libc's.
#[macro_export]
macro_rules! constants {
    (@value $name:ident) => { libc::$name as i64 };
    (@value $name:ident $value:literal) => { $value };
    ($($name:ident $(= $value:literal)?)*) => {
        (concat!($(stringify!($name), " "),*), const { &[$($crate::constants!(@value $name $($value)?)),*] })
    };
}
