//! `CFuncPtr`.

use imugi_core::{Args, Field, Header, Obj, Object, Result, Special, Tuple, Type, Value, Vm, class, exc, methods};
use imugi_platform::Wrapping;

use super::callback::Thunk;
use super::invoke::invoke;
use super::parameters;
use super::prototype::{Outcome, Parameters, Prototype};
use crate::address::Address;
use crate::data::Data;

/// How one function pointer differs from the others of its class.
#[class(name = "_ctypes.FunctionSettings", gc)]
pub struct Function {
    prototype: Field<Option<Obj<Prototype>>>,
    error_check: Field<Option<Value>>,
    parameter_flags: Field<Option<Value>>,
}

fn settings(vm: &Vm, data: &Data) -> Obj<Function> {
    data.function.get().unwrap_or_else(|| {
        let (prototype, error_check, parameter_flags) = Default::default();
        let settings = vm.alloc(Function { head: Header::new(), prototype, error_check, parameter_flags });
        data.function.set(Some(settings.clone()));
        settings
    })
}

fn declared(vm: &Vm, data: &Data) -> Result<Obj<Prototype>> {
    data.info.prototype.get().ok_or_else(|| vm.type_error("expected a function pointer"))
}

fn prototype(vm: &Vm, data: &Data) -> Result<Obj<Prototype>> {
    data.function.get().and_then(|settings| settings.prototype.get()).map_or_else(|| declared(vm, data), Ok)
}

impl Function {
    /// From nothing, an address, a Python function, or (name, library) and optionally `paramflags`.
    pub fn construct(vm: &Vm, class: &Type, args: &[Value]) -> Result<Obj<Data>> {
        let data = Data::new(vm, class)?;
        let address = match args {
            [] => Address(0),
            [symbol, rest @ ..]
                if rest.len() <= 1
                    && let Some(symbol) = symbol.downcast::<Tuple>() =>
            {
                let [name, library] = symbol.items() else { return Err(vm.type_error("illegal func_spec argument")) };
                if let Some(flags) = rest.first().filter(|flags| !flags.is_none()) {
                    parameters::parse(vm, flags, &*declared(vm, &data)?)?;
                    settings(vm, &data).parameter_flags.set(Some(flags.clone()));
                }
                if declared(vm, &data)?.keeps_lock() {
                    vm.call(&vm.import_from("_imp", "_prepare_c_api")?, &[])?;
                }
                data.keep(vm, 0, Some(library.clone()));
                crate::library::find_in(vm, library, name, &exc::AttributeError, "function")?
            }
            [address] if address.is_int() => Address(Wrapping::new(vm, address)?.0 as usize),
            [function] if function.class().has(Special::Call) => {
                let (thunk, address) = Thunk::new(vm, function, &*declared(vm, &data)?)?;
                data.keep(vm, 0, Some(thunk.into()));
                address
            }
            _ => return Err(vm.type_error("argument must be callable or integer function address")),
        };
        data.memory().set_target(address);
        Ok(data)
    }
}

fn check_count(vm: &Vm, prototype: &Prototype, given: usize) -> Result<()> {
    // More than were declared are allowed, for functions like `printf`.
    match prototype.parameters.as_ref().map_or(0, |parameters| parameters.converters.len()) {
        required if required <= given => Ok(()),
        1 => Err(vm.type_error(format!("this function takes at least 1 argument ({given} given)"))),
        required => Err(vm.type_error(format!("this function takes at least {required} arguments ({given} given)"))),
    }
}

#[methods(METHODS)]
impl Data {
    #[method]
    fn __init__(&self, _args: Args<'_>) {}

    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        let (prototype, settings) = (prototype(vm, self)?, self.function.get());
        let flags = settings.as_ref().and_then(|settings| settings.parameter_flags.get());
        let flags = flags.map(|flags| parameters::parse(vm, &flags, &prototype)).transpose()?;
        let bound = flags.as_ref().map(|flags| parameters::bind(vm, flags, args)).transpose()?;
        let arguments = bound.as_deref().unwrap_or(args.positional());
        check_count(vm, &prototype, arguments.len())?;
        let result = invoke(vm, self.memory().target(), &prototype, arguments)?;
        if let Some(check) = settings.and_then(|settings| settings.error_check.get()) {
            let passed = Value::from(Tuple::from_slice(vm, arguments));
            let verdict = vm.call(&check, &[result.clone(), self.into(), passed.clone()])?;
            // Handing the arguments back asks for the usual outputs.
            if !verdict.is(&passed) {
                return Ok(verdict);
            }
        }
        let Some(flags) = flags else { return Ok(result) };
        parameters::outputs(vm, &flags, arguments, result)
    }

    #[method]
    fn __bool__(&self, vm: &Vm) -> Result<bool> {
        declared(vm, self).map(|_| !self.memory().target().is_null())
    }

    #[method]
    fn __repr__(&self) -> String {
        format!("<{} object at {:#x}>", self.class().short_name(), self.address())
    }

    /// The classes of the parameters.
    #[getter]
    fn argtypes(&self, vm: &Vm) -> Result<Option<Value>> {
        Ok(prototype(vm, self)?.parameters.as_ref().map(|parameters| parameters.classes.clone()))
    }

    #[setter]
    fn set_argtypes(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let given =
            value.filter(|classes| !classes.is_none()).map(|classes| Parameters::new(vm, classes)).transpose()?;
        let (parameters, old) = (given.or(declared(vm, self)?.parameters.clone()), prototype(vm, self)?);
        let (new, settings) = (Prototype::new(vm, parameters, old.outcome.clone(), old.flags), settings(vm, self));
        settings.parameter_flags.get().map(|flags| parameters::parse(vm, &flags, &new)).transpose()?;
        settings.prototype.set(Some(new));
        Ok(())
    }

    /// The class of the result, or None if there is none.
    #[getter]
    fn restype(&self, vm: &Vm) -> Result<Option<Value>> {
        Ok(prototype(vm, self)?.outcome.as_ref().map(|outcome| outcome.class.clone()))
    }

    #[setter]
    fn set_restype(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let given = value.map(|class| Outcome::new(vm, class)).transpose()?;
        let (outcome, old) = (given.or(declared(vm, self)?.outcome.clone()), prototype(vm, self)?);
        settings(vm, self).prototype.set(Some(Prototype::new(vm, old.parameters.clone(), outcome, old.flags)));
        Ok(())
    }

    /// A function that is given (result, function, arguments) after each call, and returns what the call should.
    #[getter]
    fn errcheck(&self) -> Option<Value> {
        self.function.get()?.error_check.get()
    }

    #[setter]
    fn set_errcheck(&self, vm: &Vm, value: Option<Value>) -> Result<()> {
        if value.as_ref().is_some_and(|check| !check.class().has(Special::Call)) {
            return Err(vm.type_error("the errcheck attribute must be callable"));
        }
        settings(vm, self).error_check.set(value);
        Ok(())
    }
}
