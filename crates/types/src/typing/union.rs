//! `typing.Union`.

use imugi_core::*;

use super::substitution::{parameters_of, substitute};
use super::type_alias::TypeAliasType;
use super::{GenericAlias, check_type, join_types};
use crate::support::any;
use crate::{FrozenSet, Set};

/// One of several types, such as `int | str`.
#[class(name = "typing.Union", methods = [METHODS, EQUALITY, CHECKED_UNION_OPERATORS], keyed, weakrefs)]
pub struct Union {
    args: Obj<Tuple>,
    /// A frozenset of the arguments that were hashable.
    hashable: Value,
    unhashable: Vec<Value>,
}

struct Builder {
    args: Vec<Value>,
    hashable: Obj<Set>,
    unhashable: Vec<Value>,
}

fn is_unionable(value: &Value) -> bool {
    value.is_none()
        || value.downcast::<Type>().is_some()
        || value.downcast::<GenericAlias>().is_some()
        || value.exact::<Union>().is_some()
        || value.exact::<TypeAliasType>().is_some()
}

impl Builder {
    fn add(&mut self, vm: &Vm, arg: &Value) -> Result<()> {
        if let Some(union) = arg.exact::<Union>() {
            return union.args.items().iter().try_for_each(|arg| self.add(vm, arg));
        }
        let arg = match arg.is_none() {
            false if is_unionable(arg) => arg.clone(),
            _ => check_type(vm, arg, "Union[arg, ...]: each arg must be a type.")?,
        };
        if vm.suppress(&exc::Exception, vm.hash(&arg))?.is_some() {
            if self.hashable.contains(vm, &arg)? {
                return Ok(());
            }
            self.hashable.add(vm, &arg)?;
        } else if any(&self.unhashable, |known| vm.equal(known, &arg))? {
            return Ok(());
        } else {
            self.unhashable.push(arg.clone());
        }
        self.args.push(arg);
        Ok(())
    }
}

/// The union of the distinct arguments, or the only one.
fn union_of(vm: &Vm, args: &[Value]) -> Result<Value> {
    let mut builder = Builder { args: Vec::new(), hashable: Set::new(vm), unhashable: Vec::new() };
    args.iter().try_for_each(|arg| builder.add(vm, arg))?;
    match &builder.args[..] {
        [] => Err(vm.type_error("Cannot take a Union of no types.")),
        [only] => Ok(only.clone()),
        args => {
            let (args, hashable) =
                (Tuple::from_slice(vm, args), FrozenSet::from_iterable(vm, builder.hashable.as_value())?);
            Ok(vm.alloc(Union { head: Header::new(), args, hashable, unhashable: builder.unhashable }).into())
        }
    }
}

fn plain_union(vm: &Vm, operands: [Value; 2]) -> Result<Value> {
    if operands.iter().all(is_unionable) { union_of(vm, &operands) } else { Ok(Value::not_implemented()) }
}

// `|` for classes and aliases, which only join their like.
#[methods(UNION_OPERATORS)]
impl BaseObject {
    #[method]
    fn __or__(this: &Value, vm: &Vm, value: Value) -> Result<Value> {
        plain_union(vm, [this.clone(), value])
    }

    #[method]
    fn __ror__(this: &Value, vm: &Vm, value: Value) -> Result<Value> {
        plain_union(vm, [value, this.clone()])
    }
}

// `|` for unions and type variables, which join anything that `Union[...]` accepts.
#[methods(CHECKED_UNION_OPERATORS)]
impl BaseObject {
    #[method]
    fn __or__(this: &Value, vm: &Vm, value: Value) -> Result<Value> {
        union_of(vm, &[this.clone(), value])
    }

    #[method]
    fn __ror__(this: &Value, vm: &Vm, value: Value) -> Result<Value> {
        union_of(vm, &[value, this.clone()])
    }
}

equality!(EQUALITY, Union, |vm, left, right| {
    let is_missing = |arg| Ok(!any(&right.unhashable, |other| vm.equal(arg, other))?);
    vm.equal(&left.hashable, &right.hashable)?
        && left.unhashable.len() == right.unhashable.len()
        && !any(&left.unhashable, is_missing)?
});

#[methods(METHODS)]
impl Union {
    #[class_method]
    fn __class_getitem__(_class: &Type, vm: &Vm, args: &Value) -> Result<Value> {
        union_of(vm, args.exact().map_or(std::slice::from_ref(args), Tuple::items))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        join_types(vm, self.args.items(), " | ")
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        self.unhashable.iter().try_for_each(|arg| vm.hash(arg).map(drop))?;
        match self.unhashable.len() {
            0 => vm.hash(&self.hashable),
            count => Err(vm.type_error(format!("union contains {count} unhashable elements"))),
        }
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        union_of(vm, substitute(vm, &self.into(), self.args.items(), self.__parameters__(vm)?.items(), key)?.items())
    }

    #[method]
    fn __instancecheck__(&self, vm: &Vm, instance: &Value) -> Result<bool> {
        vm.is_instance(instance, self.args.as_value())
    }

    #[method]
    fn __subclasscheck__(&self, vm: &Vm, subclass: &Value) -> Result<bool> {
        vm.is_subclass(subclass, self.args.as_value())
    }

    #[method]
    fn __mro_entries__(this: &Value, vm: &Vm, _bases: &Value) -> Result<Value> {
        Err(vm.type_error(format!("Cannot subclass {}", vm.repr(this)?)))
    }

    #[getter]
    fn __args__(&self) -> Obj<Tuple> {
        self.args.clone()
    }

    #[getter]
    fn __parameters__(&self, vm: &Vm) -> Result<Obj<Tuple>> {
        parameters_of(vm, self.args.items())
    }

    #[getter]
    fn __origin__(&self) -> Value {
        self.class().into()
    }

    #[getter]
    #[getter(name = "__qualname__")]
    fn __name__(&self) -> &'static str {
        "Union"
    }

    #[getter]
    fn __module__(&self) -> &'static str {
        "typing"
    }
}
