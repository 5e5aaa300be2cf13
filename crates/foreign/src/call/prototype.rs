//! The parameters and result of a function, and the metaclass of function pointers.

use imugi_core::{Args, Header, Obj, Result, Special, Tuple, Type, Value, Vm, class, methods, name};
use imugi_platform::to_int;

use crate::classes::{Info, Kind};

pub const MOST_ARGUMENTS: usize = 1024;

const KEEPS_LOCK: i32 = 4;
const USES_ERRNO: i32 = 8;

#[derive(Clone)]
pub struct Parameters {
    /// As it was given.
    pub classes: Value,
    /// The `from_param` of each.
    pub converters: Obj<Tuple>,
}

#[derive(Clone)]
pub struct Outcome {
    /// A class, `None` for no result, or a function to pass an `int` to.
    pub class: Value,
    /// Its `_check_retval_`.
    pub checker: Option<Value>,
}

macro_rules! traced {
    ($($part:ident { $($field:ident)* })*) => {$(
        impl imugi_core::Trace for $part {
            fn trace(&self, visitor: &mut imugi_core::Visitor<'_>) {
                $(self.$field.trace(visitor);)*
            }
        }
    )*};
}
traced!(Parameters { classes converters } Outcome { class checker });

impl Parameters {
    pub fn new(vm: &Vm, classes: &Value) -> Result<Parameters> {
        let not_types = |_| vm.type_error("_argtypes_ must be a sequence of types");
        let each = vm.to_tuple(classes).map_err(not_types)?;
        if each.len() > MOST_ARGUMENTS {
            let message = format!("_argtypes_ has too many arguments ({}), maximum is {MOST_ARGUMENTS}", each.len());
            return Err(crate::ARGUMENT_ERROR.raise(vm, message));
        }
        let converters = (1..).zip(each.items()).map(|(number, class)| {
            let missing = || vm.type_error(format!("item {number} in _argtypes_ has no from_param method"));
            vm.get_optional_attr(class, name!("from_param"))?.ok_or_else(missing)
        });
        Ok(Parameters { classes: classes.clone(), converters: Tuple::new(vm, converters.collect::<Result<Vec<_>>>()?) })
    }
}

impl Outcome {
    pub fn new(vm: &Vm, class: &Value) -> Result<Outcome> {
        if !class.is_none() && !class.class().has(Special::Call) {
            return Err(vm.type_error("restype must be a type, a callable, or None"));
        }
        Ok(Outcome { class: class.clone(), checker: vm.get_optional_attr(class, name!("_check_retval_"))? })
    }

    pub fn info(&self) -> Option<Obj<Info>> {
        Info::of(self.class.downcast()?)
    }
}

/// It never changes. A function whose `argtypes` or `restype` is set gets a new one.
#[class(name = "_ctypes.Prototype", gc)]
pub struct Prototype {
    pub parameters: Option<Parameters>,
    /// Without one, the result is an `int`.
    pub outcome: Option<Outcome>,
    pub flags: i32,
}

impl Prototype {
    pub fn new(vm: &Vm, parameters: Option<Parameters>, outcome: Option<Outcome>, flags: i32) -> Obj<Prototype> {
        vm.alloc(Prototype { head: Header::new(), parameters, outcome, flags })
    }

    pub fn keeps_lock(&self) -> bool {
        self.flags & KEEPS_LOCK != 0
    }

    pub fn uses_errno(&self) -> bool {
        self.flags & USES_ERRNO != 0
    }
}

#[methods(META)]
impl Type {
    #[method]
    fn __init__(&self, vm: &Vm, _args: Args<'_>) -> Result<()> {
        let attribute = |name| vm.get_optional_attr(&self.into(), name);
        let flags = attribute(name!("_flags_"))?.filter(Value::is_int);
        let flags =
            to_int(vm, &flags.ok_or_else(|| vm.type_error("class must define _flags_ which must be an integer"))?)?;
        let parameters = attribute(name!("_argtypes_"))?.map(|classes| Parameters::new(vm, &classes)).transpose()?;
        let outcome = attribute(name!("_restype_"))?.map(|class| Outcome::new(vm, &class)).transpose()?;
        let info = Info::attach(vm, self, Kind::Function, [8, 8, 1], "X{}".into())?;
        info.prototype.set(Some(Prototype::new(vm, parameters, outcome, flags)));
        Ok(())
    }
}
