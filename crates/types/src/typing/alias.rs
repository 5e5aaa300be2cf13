//! `types.GenericAlias`.

use imugi_core::*;

use super::substitution::{parameters_of, substitute};
use super::{UNION_OPERATORS, as_tuple, type_repr};
use crate::support::{builtin, constructor_args};

/// A class with type arguments, such as `list[int]`.
#[class(name = "types.GenericAlias", export = "Py_GenericAliasType", methods = [METHODS, EQUALITY, UNION_OPERATORS],
        keyed, subclassable, weakrefs)]
pub struct GenericAlias {
    origin: Value,
    args: Obj<Tuple>,
    parameters: Field<Option<Obj<Tuple>>>,
    /// Whether this is `*tuple[...]`.
    is_unpacked: bool,
}

/// The attributes that are the alias's own; the origin supplies the others.
const OWN_ATTRIBUTES: [&str; 12] = [
    "__class__",
    "__bases__",
    "__origin__",
    "__args__",
    "__unpacked__",
    "__parameters__",
    "__typing_unpacked_tuple_args__",
    "__mro_entries__",
    "__reduce_ex__",
    "__reduce__",
    "__copy__",
    "__deepcopy__",
];

impl GenericAlias {
    fn of(origin: &Value, args: Obj<Tuple>, is_unpacked: bool) -> GenericAlias {
        GenericAlias { head: Header::new(), origin: origin.clone(), args, parameters: Field::empty(), is_unpacked }
    }
}

pub fn generic_alias(vm: &Vm, origin: &Value, args: &Value) -> Result<Value> {
    Ok(vm.alloc(GenericAlias::of(origin, as_tuple(vm, args), false)).into())
}

// For any generic builtin type.
#[methods(CLASS_GETITEM)]
impl BaseObject {
    /// See PEP 585
    #[class_method]
    fn __class_getitem__(class: &Value, vm: &Vm, object: &Value) -> Result<Value> {
        generic_alias(vm, class, object)
    }
}

equality!(EQUALITY, GenericAlias, |vm, left, right| {
    left.is_unpacked == right.is_unpacked
        && vm.equal(&left.origin, &right.origin)?
        && vm.equal(left.args.as_value(), right.args.as_value())?
});

#[methods(METHODS)]
impl GenericAlias {
    #[method(signature = "(origin, args, /)")]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<GenericAlias>> {
        let args = constructor_args(vm, GenericAlias::declared_type(), args, 2, 2)?;
        vm.alloc_as(class, GenericAlias::of(&args[0], as_tuple(vm, &args[1]), false))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let describe = |arg: &Value| match arg.exact::<List>() {
            Some(list) => {
                let items = (0..list.len()).map(|index| type_repr(vm, &vm.get_item(arg, &index.into())?));
                Ok(format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(", ")))
            }
            None => type_repr(vm, arg),
        };
        let args = self.args.items().iter().map(describe).collect::<Result<Vec<_>>>()?.join(", ");
        let (star, args) = (if self.is_unpacked { "*" } else { "" }, if self.args.is_empty() { "()" } else { &args });
        Ok(format!("{star}{}[{args}]", type_repr(vm, &self.origin)?))
    }

    #[method]
    fn __hash__(&self, vm: &Vm) -> Result<i64> {
        vm.check_stack("")?;
        Ok(vm.hash(&self.origin)? ^ vm.hash(self.args.as_value())?)
    }

    #[method]
    fn __getattribute__(&self, vm: &Vm, name: &Value) -> Result<Value> {
        let (name, this) = (vm.attribute_name(name)?, self.to_value());
        if !OWN_ATTRIBUTES.iter().any(|own| name.is(own)) {
            return vm.get_attr(&self.origin, name);
        }
        let missing = || format!("'{}' object has no attribute '{name}'", this.type_name());
        vm.generic_get_attr(&this, name)?.ok_or_else(|| vm.missing_attribute(&this, name, missing()))
    }

    #[method]
    fn __call__(&self, vm: &Vm, args: Args<'_>) -> Result<Value> {
        let instance = vm.call_args(&self.origin, args)?;
        let marked = vm.set_attr(&instance, name!("__orig_class__"), self.into());
        vm.suppress(&exc::TypeError, vm.suppress(&exc::AttributeError, marked)).map(|_| instance)
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Obj<GenericAlias>> {
        let args = substitute(vm, &self.into(), self.args.items(), self.__parameters__(vm)?.items(), key)?;
        Ok(vm.alloc(GenericAlias::of(&self.origin, args, self.is_unpacked)))
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Obj<AliasIterator> {
        AliasIterator::over(vm, self.to_obj())
    }

    #[method]
    fn __mro_entries__(&self, _bases: &Value) -> (Value,) {
        (self.origin.clone(),)
    }

    #[method]
    fn __instancecheck__(&self, vm: &Vm, _instance: &Value) -> Result<bool> {
        Err(vm.type_error("isinstance() argument 2 cannot be a parameterized generic"))
    }

    #[method]
    fn __subclasscheck__(&self, vm: &Vm, _subclass: &Value) -> Result<bool> {
        Err(vm.type_error("issubclass() argument 2 cannot be a parameterized generic"))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        if self.is_unpacked {
            let packed = vm.alloc(GenericAlias::of(&self.origin, self.args.clone(), false));
            return Ok(tuple!(vm, builtin(vm, "next")?, tuple!(vm, AliasIterator::over(vm, packed))));
        }
        Ok(tuple!(vm, self.class(), tuple!(vm, self.origin.clone(), self.args.clone())))
    }

    #[method]
    fn __dir__(&self, vm: &Vm) -> Result<Obj<List>> {
        let names = crate::Set::from_iterable(vm, &vm.call(&builtin(vm, "dir")?, std::slice::from_ref(&self.origin))?)?;
        let is_defined = |name: &&Str| self.class().lookup(vm, name).is_some();
        OWN_ATTRIBUTES
            .map(Str::intern)
            .into_iter()
            .filter(is_defined)
            .try_for_each(|name| names.add(vm, &name.into()))?;
        vm.to_list(names.as_value())
    }

    #[getter]
    fn __origin__(&self) -> Value {
        self.origin.clone()
    }

    #[getter]
    fn __args__(&self) -> Obj<Tuple> {
        self.args.clone()
    }

    #[getter]
    fn __unpacked__(&self) -> bool {
        self.is_unpacked
    }

    #[getter]
    fn __parameters__(&self, vm: &Vm) -> Result<Obj<Tuple>> {
        let find = || parameters_of(vm, self.args.items()).inspect(|found| self.parameters.set(Some(found.clone())));
        self.parameters.get().map_or_else(find, Ok)
    }

    #[getter]
    fn __typing_unpacked_tuple_args__(&self) -> Option<Obj<Tuple>> {
        (self.is_unpacked && self.origin.is(&Tuple::type_object().into())).then(|| self.args.clone())
    }
}

/// Yields the unpacked form of an alias, once.
#[class(name = "generic_alias_iterator", methods = [ITERATOR, crate::iterators::SELF_ITERATOR], gc)]
pub struct AliasIterator {
    alias: Field<Option<Obj<GenericAlias>>>,
}

impl AliasIterator {
    fn over(vm: &Vm, alias: Obj<GenericAlias>) -> Obj<AliasIterator> {
        vm.alloc(AliasIterator { head: Header::new(), alias: Field::new(Some(alias)) })
    }
}

#[methods(ITERATOR)]
impl AliasIterator {
    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        Ok(self.alias.take().map(|alias| vm.alloc(GenericAlias::of(&alias.origin, alias.args.clone(), true)).into()))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<(Value, (Value,))> {
        Ok((builtin(vm, "iter")?, (self.alias.get().map_or(Tuple::empty().into(), Value::from),)))
    }
}
