//! `attrgetter`, `itemgetter` and `methodcaller`.

use imugi_core::*;

use crate::support::{describe_arguments, tuple};

fn describe(vm: &Vm, this: &impl Object, arguments: &Tuple, keywords: Option<&Dict>) -> Result<String> {
    let text = vm.guard_repr(this, || describe_arguments(vm, arguments.items(), keywords))?;
    Ok(format!("{}({})", this.class().full_name(), text.as_deref().unwrap_or("...")))
}

/// One result alone, or several as a tuple.
#[inline]
fn gather<T>(vm: &Vm, keys: &[T], get: impl Fn(&T) -> Result<Value>) -> Result<Value> {
    match keys {
        [key] => get(key),
        [first, second] => Ok(Tuple::new(vm, [get(first)?, get(second)?]).into()),
        _ => Ok(Tuple::new(vm, keys.iter().map(get).collect::<Result<smallvec::SmallVec<[Value; 4]>>>()?).into()),
    }
}

fn prepend(vm: &Vm, first: &Value, rest: &[Value]) -> Obj<Tuple> {
    Args::from(rest).with_first(first, |all| Tuple::from_slice(vm, all.values()))
}

/// A callable that fetches the given items from its operand.
#[class(name = "operator.itemgetter", methods = [ITEM_GETTER], gc)]
pub struct ItemGetter {
    keys: Obj<Tuple>,
}

#[methods(ITEM_GETTER)]
impl ItemGetter {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, item: &Value, items: &[Value]) -> Obj<ItemGetter> {
        vm.alloc(ItemGetter { head: Header::new(), keys: prepend(vm, item, items) })
    }

    #[method]
    fn __call__(&self, vm: &Vm, obj: &Value) -> Result<Value> {
        gather(vm, self.keys.items(), |key| {
            let direct = || obj.exact::<Tuple>()?.items().get(key.as_small_int()? as usize).cloned();
            direct().map_or_else(|| vm.get_item(obj, key), Ok)
        })
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        describe(vm, self, &self.keys, None)
    }

    #[getter]
    fn __text_signature__(&self) -> &'static str {
        "(obj, /)"
    }

    #[method]
    fn __reduce__(&self) -> (Value, Obj<Tuple>) {
        (self.class().into(), self.keys.clone())
    }
}

/// A callable that fetches the given attributes, which may be dotted, from its operand.
#[class(name = "operator.attrgetter", methods = [ATTRIBUTE_GETTER], gc)]
pub struct AttributeGetter {
    names: Obj<Tuple>,
    paths: Vec<Vec<&'static Str>>,
}

#[methods(ATTRIBUTE_GETTER)]
impl AttributeGetter {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, attr: &Value, attrs: &[Value]) -> Result<Obj<AttributeGetter>> {
        let names = prepend(vm, attr, attrs);
        let path = |name: &Value| {
            let name = name.downcast::<Str>().ok_or_else(|| vm.type_error("attribute name must be a string"))?;
            Ok(name.utf8(vm)?.split('.').map(Str::intern).collect())
        };
        let paths = names.items().iter().map(path).collect::<Result<_>>()?;
        Ok(vm.alloc(AttributeGetter { head: Header::new(), names, paths }))
    }

    #[method]
    fn __call__(&self, vm: &Vm, obj: &Value) -> Result<Value> {
        gather(vm, &self.paths, |path| path.iter().try_fold(obj.clone(), |owner, name| vm.get_attr(&owner, name)))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        describe(vm, self, &self.names, None)
    }

    #[getter]
    fn __text_signature__(&self) -> &'static str {
        "(obj, /)"
    }

    #[method]
    fn __reduce__(&self) -> (Value, Obj<Tuple>) {
        (self.class().into(), self.names.clone())
    }
}

/// A callable that calls the given method of its operand.
#[class(name = "operator.methodcaller", methods = [METHOD_CALLER], gc)]
pub struct MethodCaller {
    name: &'static Str,
    /// The name, then the method's own.
    arguments: Obj<Tuple>,
    keywords: Obj<Dict>,
}

#[methods(METHOD_CALLER)]
impl MethodCaller {
    #[method]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        name: &Value,
        args: &[Value],
        kwargs: Keywords<'_>,
    ) -> Result<Obj<MethodCaller>> {
        let arguments = prepend(vm, name, args);
        let name = name.downcast::<Str>().ok_or_else(|| vm.type_error("method name must be a string"))?.to_name();
        let keywords = kwargs.to_dict(vm);
        Ok(vm.alloc(MethodCaller { head: Header::new(), name, arguments, keywords }))
    }

    #[method]
    fn __call__(&self, vm: &Vm, obj: &Value) -> Result<Value> {
        vm.call_with_dict(&vm.get_attr(obj, self.name)?, &self.arguments.items()[1..], Some(&self.keywords))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        describe(vm, self, &self.arguments, Some(&self.keywords))
    }

    #[getter]
    fn __text_signature__(&self) -> &'static str {
        "(obj, /)"
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        if self.keywords.is_empty() {
            return Ok(tuple(vm, [self.class().into(), self.arguments.clone().into()]));
        }
        let partial = vm.import_from("functools", "partial")?;
        let constructor =
            vm.call_with_dict(&partial, &[self.class().into(), self.name.into()], Some(&self.keywords))?;
        Ok(tuple(vm, [constructor, Tuple::from_slice(vm, &self.arguments.items()[1..]).into()]))
    }
}
