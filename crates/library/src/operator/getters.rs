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
        _ => Ok(Tuple::new(vm, keys.iter().map(get).collect::<Result<smallvec::SmallVec<[Value; 4]>>>()?).into()),
    }
}

fn require_arguments(vm: &Vm, class: &Type, arguments: &[Value]) -> Result<Obj<Tuple>> {
    if arguments.is_empty() {
        return Err(vm.type_error(format!("{} expected 1 argument, got 0", class.short_name())));
    }
    Ok(Tuple::from_slice(vm, arguments))
}

/// A callable that fetches the given items from its operand.
#[class(name = "operator.itemgetter", methods = [ITEM_GETTER], gc)]
pub struct ItemGetter {
    keys: Obj<Tuple>,
}

#[methods(ITEM_GETTER)]
impl ItemGetter {
    #[method]
    fn __new__(class: &Type, vm: &Vm, items: &[Value]) -> Result<Obj<ItemGetter>> {
        Ok(vm.alloc(ItemGetter { head: Header::new(), keys: require_arguments(vm, class, items)? }))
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
    fn __new__(class: &Type, vm: &Vm, attrs: &[Value]) -> Result<Obj<AttributeGetter>> {
        let names = require_arguments(vm, class, attrs)?;
        let path = |name: &Value| {
            let name = name.downcast::<Str>().ok_or_else(|| vm.type_error("attribute name must be a string"))?;
            Ok(name.utf8(vm)?.split('.').map(Str::intern).collect())
        };
        let paths = attrs.iter().map(path).collect::<Result<_>>()?;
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
    fn __new__(_class: &Type, vm: &Vm, args: &[Value], kwargs: Keywords<'_>) -> Result<Obj<MethodCaller>> {
        let name =
            args.first().ok_or_else(|| vm.type_error("methodcaller needs at least one argument, the method name"));
        let name = name?.downcast::<Str>().ok_or_else(|| vm.type_error("method name must be a string"))?.to_name();
        let (arguments, keywords) = (Tuple::from_slice(vm, args), kwargs.to_dict(vm));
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
