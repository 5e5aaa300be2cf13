//! `paramflags`: names, defaults and directions for a function's parameters.

use imugi_core::{Args, Obj, Result, Str, Tuple, Value, Vm, name};
use imugi_platform::to_int;

use super::Prototype;
use crate::classes::{Info, Kind};

const INPUT: i32 = 1;
const OUTPUT: i32 = 2;
/// An input that the caller never gives, and which is zero by default.
const IMPLIED: i32 = 4;

pub struct Parameter {
    direction: i32,
    name: Option<Obj<Str>>,
    default: Option<Value>,
    class: Value,
}

pub fn parse(vm: &Vm, flags: &Value, prototype: &Prototype) -> Result<Vec<Parameter>> {
    let flags = flags.downcast::<Tuple>().ok_or_else(|| vm.type_error("paramflags must be a tuple or None"))?;
    let classes = prototype.parameters.as_ref().map(|parameters| vm.to_tuple(&parameters.classes)).transpose()?;
    let classes = classes.filter(|classes| classes.len() == flags.len());
    let classes = classes.ok_or_else(|| vm.value_error("paramflags must have the same length as argtypes"))?;
    let parse_one = |(number, (entry, class)): (usize, (&Value, &Value))| {
        let malformed = || vm.type_error("paramflags must be a sequence of (int [,string [,value]]) tuples");
        let Some([direction, rest @ ..]) = entry.downcast::<Tuple>().map(Tuple::items).filter(|parts| parts.len() <= 3)
        else {
            return Err(malformed());
        };
        let name =
            rest.first().filter(|name| !name.is_none()).map(|name| name.clone().into_obj().map_err(|_| malformed()));
        let (direction, info) =
            (to_int(vm, direction)? & (INPUT | OUTPUT | IMPLIED), class.downcast().and_then(Info::of));
        let is_pointer = info.is_some_and(|info| {
            matches!(info.kind, Kind::Pointer | Kind::Array) || info.scalar().is_some_and(|scalar| scalar.is_pointer())
        });
        match direction {
            OUTPUT if !is_pointer => Err(vm.type_error(format!("'out' parameter {number} must be a pointer type"))),
            0..=3 | 5 => Ok(Parameter {
                direction,
                name: name.transpose()?,
                default: rest.get(1).cloned(),
                class: class.clone(),
            }),
            _ => Err(vm.type_error(format!("paramflag value {direction} not supported"))),
        }
    };
    (1..).zip(flags.items().iter().zip(classes.items())).map(parse_one).collect()
}

impl Parameter {
    /// Somewhere for the function to write.
    fn make_output(&self, vm: &Vm) -> Result<Value> {
        match self.class.downcast().and_then(Info::of).and_then(|info| Some((info.kind, info.item.get()?))) {
            Some((Kind::Pointer, item)) => vm.call(item.as_value(), &[]),
            Some(_) => vm.call(&self.class, &[]),
            None => {
                Err(vm.type_error(format!("{} 'out' parameter must be passed as default value", vm.repr(&self.class)?)))
            }
        }
    }
}

/// An argument for every parameter.
pub fn bind(vm: &Vm, parameters: &[Parameter], args: Args<'_>) -> Result<Vec<Value>> {
    let (mut positional, mut used) = (args.positional().iter(), 0);
    let arguments = parameters.iter().map(|parameter| match (parameter.direction, parameter.default.clone()) {
        (direction, default) if direction & IMPLIED != 0 => Ok(default.unwrap_or(0.into())),
        (OUTPUT, default) => default.map_or_else(|| parameter.make_output(vm), Ok),
        (_, default) => {
            let named = || {
                args.keywords().find(|(keyword, _)| parameter.name.as_ref().is_some_and(|name| name.equals(keyword)))
            };
            let given = positional.next().or_else(|| Some(named()?.1)).inspect(|_| used += 1);
            given.cloned().or(default).ok_or_else(|| match &parameter.name {
                Some(name) => vm.type_error(format!("required argument '{name}' missing")),
                None => vm.type_error("not enough arguments"),
            })
        }
    });
    match (arguments.collect::<Result<_>>()?, args.values().len()) {
        (arguments, given) if given == used => Ok(arguments),
        (_, given) => Err(vm.type_error(format!("call takes exactly {used} arguments ({given} given)"))),
    }
}

/// The values of the outputs, if there are any, in place of the function's own result.
pub fn outputs(vm: &Vm, parameters: &[Parameter], arguments: &[Value], result: Value) -> Result<Value> {
    let outputs = parameters.iter().zip(arguments).filter(|(parameter, _)| parameter.direction & OUTPUT != 0);
    let outputs = outputs.map(|(parameter, argument)| match parameter.direction {
        OUTPUT => vm.call_method(argument, name!("__ctypes_from_outparam__"), &[]),
        _ => Ok(argument.clone()),
    });
    Ok(match &outputs.collect::<Result<Vec<_>>>()?[..] {
        [] => result,
        [only] => only.clone(),
        several => Tuple::from_slice(vm, several).into(),
    })
}
