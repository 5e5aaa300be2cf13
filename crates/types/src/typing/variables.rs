//! `TypeVar`, `ParamSpec` and `TypeVarTuple`.

use imugi_core::*;

use super::lazy::{Lazy, no_default};
use super::union::CHECKED_UNION_OPERATORS;
use super::{call_typing, check_type};
use crate::support::{empty_tuple, text};

#[derive(Clone, Copy, PartialEq)]
enum Variance {
    Invariant,
    Covariant,
    Contravariant,
    Inferred,
}

/// What all three kinds of parameter hold.
struct Parameter {
    name: Value,
    variance: Variance,
    bound: Lazy,
    constraints: Lazy,
    default: Lazy,
}

impl Trace for Parameter {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.name.trace(visitor);
        [&self.bound, &self.constraints, &self.default].iter().for_each(|lazy| Lazy::trace(lazy, visitor));
    }

    fn clear_references(&self) {
        [&self.bound, &self.constraints, &self.default].into_iter().for_each(Lazy::clear_references);
    }
}

impl Parameter {
    fn new(vm: &Vm, name: Value, variance: Variance, default: Option<Value>) -> Parameter {
        let default = Lazy::known(Some(default.unwrap_or_else(|| no_default(vm))));
        Parameter { name, variance, bound: Lazy::default(), constraints: Lazy::default(), default }
    }

    /// One that the `[T]` syntax declares.
    fn declared(vm: &Vm, name: &Value) -> Parameter {
        Parameter::new(vm, name.clone(), Variance::Inferred, None)
    }

    fn of(value: &Value) -> Option<&Parameter> {
        let variable = value.exact::<TypeVar>().map(|variable| &variable.parameter);
        let spec = || value.exact::<ParamSpec>().map(|spec| &spec.parameter);
        variable.or_else(spec).or_else(|| value.exact::<TypeVarTuple>().map(|tuple| &tuple.parameter))
    }

    fn has_default(&self, vm: &Vm) -> bool {
        self.default.function.is_set() || self.default.value.get().is_some_and(|default| !default.is(&no_default(vm)))
    }
}

/// Whether a type parameter has a default, or `None` if the value is not one.
pub fn has_default(vm: &Vm, value: &Value) -> Option<bool> {
    Parameter::of(value).map(|parameter| parameter.has_default(vm))
}

fn parameter(receiver: &Value) -> &Parameter {
    Parameter::of(receiver).expect("the receiver is checked")
}

fn variance(vm: &Vm, covariant: bool, contravariant: bool, infer_variance: bool) -> Result<Variance> {
    match (covariant, contravariant, infer_variance) {
        (true, true, _) => Err(vm.value_error("Bivariant types are not supported.")),
        (false, false, true) => Ok(Variance::Inferred),
        (_, _, true) => Err(vm.value_error("Variance cannot be specified with infer_variance.")),
        (true, _, _) => Ok(Variance::Covariant),
        (_, true, _) => Ok(Variance::Contravariant),
        _ => Ok(Variance::Invariant),
    }
}

/// Records the module whose code is making the parameter.
fn with_module(vm: &Vm, object: impl Object) -> Value {
    let object = vm.alloc(object);
    let module = vm.current_globals().and_then(|globals| globals.get_str(name!("__name__")));
    object.header().set_own_attribute(vm, name!("__module__"), module.unwrap_or_default());
    object.into()
}

/// Parameters that the syntax declares belong to `typing`.
fn in_typing(vm: &Vm, object: impl Object) -> Result<Value> {
    let object = vm.alloc(object);
    object.header().set_own_attribute(vm, name!("__module__"), text(vm, "typing"));
    Ok(object.into())
}

#[methods(COMMON)]
impl BaseObject {
    #[method]
    #[getter(name = "__name__")]
    fn __reduce__(this: &Value) -> Value {
        parameter(this).name.clone()
    }

    #[method]
    fn __repr__(this: &Value, vm: &Vm) -> Result<String> {
        let parameter = parameter(this);
        Ok(format!("{}{}", ["~", "+", "-", ""][parameter.variance as usize], vm.str(&parameter.name)?))
    }

    #[method]
    fn __mro_entries__(this: &Value, vm: &Vm, _bases: &Value) -> Result<Value> {
        Err(vm.type_error(format!("Cannot subclass an instance of {}", this.class().short_name())))
    }

    /// Return whether the parameter has a default.
    #[method]
    fn has_default(this: &Value, vm: &Vm) -> bool {
        parameter(this).has_default(vm)
    }

    #[getter]
    fn __default__(this: &Value, vm: &Vm) -> Result<Option<Value>> {
        parameter(this).default.get(vm)
    }

    #[getter]
    fn evaluate_default(this: &Value, vm: &Vm) -> Option<Value> {
        parameter(this).default.evaluator(vm)
    }
}

#[methods(VARIANCE)]
impl BaseObject {
    #[getter]
    fn __bound__(this: &Value, vm: &Vm) -> Result<Option<Value>> {
        parameter(this).bound.get(vm)
    }

    #[getter]
    fn __covariant__(this: &Value) -> bool {
        parameter(this).variance == Variance::Covariant
    }

    #[getter]
    fn __contravariant__(this: &Value) -> bool {
        parameter(this).variance == Variance::Contravariant
    }

    #[getter]
    fn __infer_variance__(this: &Value) -> bool {
        parameter(this).variance == Variance::Inferred
    }
}

/// A variable that stands for a type.
#[class(name = "typing.TypeVar", methods = [COMMON, VARIANCE, TYPE_VAR, CHECKED_UNION_OPERATORS], dict, weakrefs)]
pub struct TypeVar {
    parameter: Parameter,
}

#[methods(TYPE_VAR)]
impl TypeVar {
    #[method(
        signature = "(name, *constraints, bound=None, default=<unrepresentable>, covariant=False, contravariant=False, infer_variance=False)"
    )]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        name: &Str,
        constraints: &[Value],
        bound: Option<&Value>,
        default: Option<Value>,
        covariant: bool,
        contravariant: bool,
        infer_variance: bool,
    ) -> Result<Value> {
        let parameter =
            Parameter::new(vm, name.into(), variance(vm, covariant, contravariant, infer_variance)?, default);
        parameter.bound.value.set(bound.map(|bound| check_type(vm, bound, "Bound must be a type.")).transpose()?);
        match constraints.len() {
            0 => {}
            1 => return Err(vm.type_error("A single constraint is not allowed")),
            _ if bound.is_some() => return Err(vm.type_error("Constraints cannot be combined with bound=...")),
            _ => parameter.constraints.value.set(Some(Tuple::from_slice(vm, constraints).into())),
        }
        Ok(with_module(vm, TypeVar { head: Header::new(), parameter }))
    }

    #[method]
    fn __typing_subst__(&self, vm: &Vm, arg: Value) -> Result<Value> {
        call_typing(vm, "_typevar_subst", &[self.into(), arg])
    }

    #[method]
    fn __typing_prepare_subst__(this: &Value, vm: &Vm, alias: &Value, args: &Value) -> Result<Value> {
        let parameters = vm.get_attr(alias, name!("__parameters__"))?;
        let index =
            vm.to_clamped_index(&vm.call_method(&parameters, name!("index"), std::slice::from_ref(this))?)? as usize;
        let count = vm.len(args)?;
        if index < count {
            Ok(args.clone())
        } else if index == count && parameter(this).has_default(vm) {
            vm.binary(BinaryOp::Add, args, &tuple!(vm, parameter(this).default.get(vm)?.unwrap_or_default()))
        } else {
            let (alias, least) = (vm.str(alias)?, index + 1);
            Err(vm.type_error(format!("Too few arguments for {alias}; actual {count}, expected at least {least}")))
        }
    }

    #[getter]
    fn __constraints__(&self, vm: &Vm) -> Result<Value> {
        Ok(self.parameter.constraints.get(vm)?.unwrap_or_else(empty_tuple))
    }

    #[getter]
    fn evaluate_bound(&self, vm: &Vm) -> Option<Value> {
        self.parameter.bound.evaluator(vm)
    }

    #[getter]
    fn evaluate_constraints(&self, vm: &Vm) -> Option<Value> {
        self.parameter.constraints.evaluator(vm)
    }
}

/// A variable that stands for the parameters of a callable.
///
/// >>> ParamSpec('P')
/// ~P
#[class(name = "typing.ParamSpec", methods = [COMMON, VARIANCE, PARAM_SPEC, CHECKED_UNION_OPERATORS], dict, weakrefs)]
pub struct ParamSpec {
    parameter: Parameter,
}

#[methods(PARAM_SPEC)]
impl ParamSpec {
    #[method(
        signature = "(name, *, bound=None, default=<unrepresentable>, covariant=False, contravariant=False, infer_variance=False)"
    )]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        name: &Str,
        bound: Option<&Value>,
        default: Option<Value>,
        covariant: bool,
        contravariant: bool,
        infer_variance: bool,
    ) -> Result<Value> {
        let parameter =
            Parameter::new(vm, name.into(), variance(vm, covariant, contravariant, infer_variance)?, default);
        parameter.bound.value.set(bound.cloned());
        Ok(with_module(vm, ParamSpec { head: Header::new(), parameter }))
    }

    #[method]
    fn __typing_subst__(&self, vm: &Vm, arg: Value) -> Result<Value> {
        call_typing(vm, "_paramspec_subst", &[self.into(), arg])
    }

    #[method]
    fn __typing_prepare_subst__(&self, vm: &Vm, alias: Value, args: Value) -> Result<Value> {
        call_typing(vm, "_paramspec_prepare_subst", &[self.into(), alias, args])
    }

    #[getter]
    fn args(&self, vm: &Vm) -> Obj<ParamSpecArgs> {
        vm.alloc(ParamSpecArgs { head: Header::new(), origin: self.into() })
    }

    #[getter]
    fn kwargs(&self, vm: &Vm) -> Obj<ParamSpecKwargs> {
        vm.alloc(ParamSpecKwargs { head: Header::new(), origin: self.into() })
    }
}

macro_rules! param_spec_part {
    ($class:ident, $table:ident, $equality:ident, $name:literal, $attribute:literal, $(#[$doc:meta])*) => {
        $(#[$doc])*
        #[class(name = $name, methods = [$table, $equality], weakrefs)]
        pub struct $class {
            origin: Value,
        }

        equality!($equality, $class, |vm, left, right| vm.equal(&left.origin, &right.origin)?);

        #[methods($table)]
        impl $class {
            #[method(signature = "(origin)")]
            fn __new__(_class: &Type, vm: &Vm, origin: Value) -> Obj<$class> {
                vm.alloc($class { head: Header::new(), origin })
            }

            #[method]
            fn __repr__(&self, vm: &Vm) -> Result<String> {
                let name = self.origin.exact::<ParamSpec>().map(|spec| vm.str(&spec.parameter.name));
                Ok(format!("{}.{}", name.unwrap_or_else(|| vm.repr(&self.origin))?, $attribute))
            }

            #[method]
            fn __mro_entries__(&self, vm: &Vm, _bases: &Value) -> Result<Value> {
                Err(vm.type_error(format!("Cannot subclass an instance of {}", self.class().short_name())))
            }

            #[getter]
            fn __origin__(&self) -> Value {
                self.origin.clone()
            }
        }
    };
}

param_spec_part!(
    ParamSpecArgs, ARGS, ARGS_EQUALITY, "typing.ParamSpecArgs", "args",
    /// The positional parameters of a ParamSpec.
    ///
    /// >>> ParamSpec('P').args
    /// P.args
);
param_spec_part!(
    ParamSpecKwargs, KWARGS, KWARGS_EQUALITY, "typing.ParamSpecKwargs", "kwargs",
    /// The keyword parameters of a ParamSpec.
    ///
    /// >>> ParamSpec('P').kwargs
    /// P.kwargs
);

/// A variable that stands for any number of types.
#[class(name = "typing.TypeVarTuple", methods = [COMMON, TYPE_VAR_TUPLE], dict, weakrefs)]
pub struct TypeVarTuple {
    parameter: Parameter,
}

/// Replaces each `Ts` by `*Ts`.
pub fn unpack_variadics(vm: &Vm, parameters: &[Value]) -> Result<Value> {
    let unpack = |parameter: &Value| match parameter.exact::<TypeVarTuple>() {
        Some(_) => vm.get_item(&vm.import_from("typing", "Unpack")?, parameter),
        None => Ok(parameter.clone()),
    };
    Ok(Tuple::new(vm, parameters.iter().map(unpack).collect::<Result<Vec<_>>>()?).into())
}

#[methods(TYPE_VAR_TUPLE)]
impl TypeVarTuple {
    #[method(signature = "(name, *, default=<unrepresentable>)")]
    fn __new__(_class: &Type, vm: &Vm, name: &Str, default: Option<Value>) -> Value {
        let parameter = Parameter::new(vm, name.into(), Variance::Inferred, default);
        with_module(vm, TypeVarTuple { head: Header::new(), parameter })
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Result<Value> {
        vm.get_iter(&unpack_variadics(vm, &[self.into()])?)
    }

    #[method]
    fn __typing_subst__(&self, vm: &Vm, _arg: &Value) -> Result<Value> {
        Err(vm.type_error("Substitution of bare TypeVarTuple is not supported"))
    }

    #[method]
    fn __typing_prepare_subst__(&self, vm: &Vm, alias: Value, args: Value) -> Result<Value> {
        call_typing(vm, "_typevartuple_prepare_subst", &[self.into(), alias, args])
    }
}

/// `[name]`.
pub fn type_var(vm: &Vm, args: &[Value]) -> Result<Value> {
    in_typing(vm, TypeVar { head: Header::new(), parameter: Parameter::declared(vm, &args[0]) })
}

/// `[name, evaluate_bound]`.
pub fn type_var_with_bound(vm: &Vm, args: &[Value]) -> Result<Value> {
    type_var(vm, args).inspect(|variable| parameter(variable).bound.function.set(Some(args[1].clone())))
}

/// `[name, evaluate_constraints]`.
pub fn type_var_with_constraints(vm: &Vm, args: &[Value]) -> Result<Value> {
    type_var(vm, args).inspect(|variable| parameter(variable).constraints.function.set(Some(args[1].clone())))
}

/// `[name]`.
pub fn param_spec(vm: &Vm, args: &[Value]) -> Result<Value> {
    in_typing(vm, ParamSpec { head: Header::new(), parameter: Parameter::declared(vm, &args[0]) })
}

/// `[name]`.
pub fn type_var_tuple(vm: &Vm, args: &[Value]) -> Result<Value> {
    in_typing(vm, TypeVarTuple { head: Header::new(), parameter: Parameter::declared(vm, &args[0]) })
}

/// `[parameter, evaluate_default]`.
pub fn set_type_param_default(vm: &Vm, args: &[Value]) -> Result<Value> {
    let parameter = Parameter::of(&args[0]).ok_or_else(|| vm.type_error("Expected a type param"))?;
    parameter.default.value.set(None);
    parameter.default.function.set(Some(args[1].clone()));
    Ok(args[0].clone())
}
