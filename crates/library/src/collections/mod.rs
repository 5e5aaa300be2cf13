//! `_collections`: the module, `defaultdict`, and the helpers of `namedtuple` and `Counter`.

mod deque;

use imugi_core::*;

use crate::support::{GENERIC, add, is_callable, tuple};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_type(vm, deque::Deque::type_object());
    module.add_type(vm, deque::DequeIterator::type_object());
    module.add_type(vm, deque::DequeReverseIterator::type_object());
    module.add_type(vm, DEFAULT_DICT_TYPE.ready());
    module.add_type(vm, imugi_types::ORDERED_DICT.ready());
    module.add_type(vm, TupleGetter::type_object());
    module.add_functions(vm, functions![_count_elements]);
    Ok(())
}

static DEFAULT_DICT_TYPE: Type = Type::builtin(&DEFAULT_DICT_SPEC);
static DEFAULT_DICT_SPEC: TypeSpec = TypeSpec {
    name: "collections.defaultdict",
    doc: "A dict that calls default_factory to make the value of a missing key.",
    definitions: || vec![DEFAULT_DICT, GENERIC],
    members: &["default_factory"],
    ..TypeSpec::derived::<Dict>()
};

fn factory(vm: &Vm, dict: &Dict) -> Result<Value> {
    match dict.head.added_fields() {
        [member, ..] if dict.class().is(&DEFAULT_DICT_TYPE) => Ok(member.get().unwrap_or_default()),
        _ => vm.get_attr(&dict.into(), name!("default_factory")),
    }
}

fn call_dict_method(vm: &Vm, name: &Str, dict: &Value, args: Args<'_>) -> Result<Value> {
    vm.call_unbound(Dict::type_object().lookup(vm, name).unwrap_or_default(), dict, args)
}

/// `left | right`, with the class and factory of `model`.
fn merge(vm: &Vm, model: &Dict, left: &Value, right: &Value) -> Result<Value> {
    if left.downcast::<Dict>().is_none() || right.downcast::<Dict>().is_none() {
        return Ok(Value::not_implemented());
    }
    let merged = vm.call(&model.class().into(), &[factory(vm, model)?, left.clone()])?;
    call_dict_method(vm, name!("update"), &merged, std::slice::from_ref(right).into())?;
    Ok(merged)
}

#[methods(DEFAULT_DICT)]
impl Dict {
    #[method]
    fn __init__(this: &Value, vm: &Vm, args: Args<'_>) -> Result<Value> {
        let (factory, args) = args.split_first().map_or((Value::none(), args), |(first, rest)| (first.clone(), rest));
        if !factory.is_none() && !is_callable(&factory) {
            return Err(vm.type_error("first argument must be callable or None"));
        }
        let member = DEFAULT_DICT_TYPE.lookup(vm, name!("default_factory")).unwrap_or_default();
        vm.try_special(&member, Special::Set, &[this.clone(), factory]).transpose()?;
        call_dict_method(vm, name!("__init__"), this, args)
    }

    /// Stores and returns the factory's value for a key that is missing.
    #[method]
    fn __missing__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        let factory = factory(vm, self)?;
        if factory.is_none() {
            return Err(vm.key_error(key));
        }
        let value = match factory.exact::<Type>() {
            Some(class) if class.is(List::declared_type()) => List::empty(vm).into(),
            Some(class) if class.is(Int::declared_type()) => 0.into(),
            _ => vm.call(&factory, &[])?,
        };
        if self.class().is(&DEFAULT_DICT_TYPE) {
            return self.set_default(vm, key, &value);
        }
        vm.set_item(&self.into(), key, value.clone()).map(|()| value)
    }

    /// A shallow copy.
    #[method(name = "copy")]
    #[method(name = "__copy__")]
    fn duplicate(&self, vm: &Vm) -> Result<Value> {
        vm.call(&self.class().into(), &[factory(vm, self)?, self.into()])
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<Value> {
        let arguments = Tuple::new(vm, Some(factory(vm, self)?).filter(|factory| !factory.is_none()));
        let items = vm.get_iter(&vm.call_method(&self.into(), name!("items"), &[])?)?;
        Ok(tuple(vm, [self.class().into(), arguments.into(), Value::none(), Value::none(), items]))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let items = vm.str(&call_dict_method(vm, name!("__repr__"), &self.into(), [].as_slice().into())?)?;
        let factory = factory(vm, self)?;
        let factory = match factory.downcast::<BaseObject>() {
            Some(object) if !factory.is_none() => vm.guard_repr(object, || vm.repr(&factory))?,
            _ => Some(vm.repr(&factory)?),
        };
        Ok(format!("{}({}, {items})", self.class().short_name(), factory.as_deref().unwrap_or(name!("..."))))
    }

    #[method]
    fn __or__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        merge(vm, self, &self.into(), other)
    }

    #[method]
    fn __ror__(&self, vm: &Vm, other: &Value) -> Result<Value> {
        merge(vm, self, other, &self.into())
    }
}

/// A named tuple's field.
#[class(name = "collections._tuplegetter", methods = [TUPLE_GETTER], gc)]
pub struct TupleGetter {
    pub index: isize,
    doc: Field<Value>,
}

#[methods(TUPLE_GETTER)]
impl TupleGetter {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, index: isize, doc: Value) -> Obj<TupleGetter> {
        vm.alloc(TupleGetter { head: Header::new(), index, doc: Field::new(doc) })
    }

    #[method]
    fn __get__(&self, vm: &Vm, instance: &Value, _owner: Option<&Value>) -> Result<Value> {
        match instance.downcast::<Tuple>() {
            Some(tuple) => tuple
                .items()
                .get(self.index as usize)
                .cloned()
                .ok_or_else(|| vm.index_error("tuple index out of range")),
            None if instance.is_none() => Ok(self.into()),
            None => Err(vm.type_error(format!(
                "descriptor for index '{}' for tuple subclasses doesn't apply to a '{}' object",
                self.index,
                instance.type_name()
            ))),
        }
    }

    #[method]
    fn __set__(&self, vm: &Vm, _instance: &Value, _value: &Value) -> Result<()> {
        Err(vm.attribute_error("can't set attribute"))
    }

    #[method]
    fn __delete__(&self, vm: &Vm, _instance: &Value) -> Result<()> {
        Err(vm.attribute_error("can't delete attribute"))
    }

    #[getter]
    fn __doc__(&self) -> Value {
        self.doc.get()
    }

    #[setter(name = "__doc__")]
    fn set_doc(&self, doc: Option<Value>) {
        self.doc.set(doc.unwrap_or_default());
    }

    #[method]
    fn __reduce__(&self) -> (Value, (isize, Value)) {
        (self.class().into(), (self.index, self.doc.get()))
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        Ok(format!("_tuplegetter({}, {})", self.index, vm.repr(&self.doc.get())?))
    }
}

/// Adds the counts of an iterable's items to a mapping.
#[function]
fn _count_elements(vm: &Vm, mapping: &Value, iterable: &Value) -> Result<()> {
    let items = vm.iterate(iterable)?;
    let is_inherited = |name: &Str| {
        let find = |class: &Type| class.lookup(vm, name).map(|method| method.word());
        find(mapping.class()) == find(Dict::type_object())
    };
    let plain = mapping.downcast::<Dict>().filter(|_| is_inherited(name!("get")) && is_inherited(name!("__setitem__")));
    let (zero, one) = (Value::from(0), Value::from(1));
    for item in items {
        let item = item?;
        if let Some(dict) = plain {
            let hash = Dict::hash_key(vm, &item)?;
            let count = add(vm, dict.get_hashed(vm, &item, hash)?.as_ref().unwrap_or(&zero), &one)?;
            dict.set_hashed(vm, &item, hash, count)?;
        } else {
            let count = vm.call_method(mapping, name!("get"), &[item.clone(), zero.clone()])?;
            vm.set_item(mapping, &item, vm.binary(BinaryOp::Add, &count, &one)?)?;
        }
    }
    Ok(())
}
