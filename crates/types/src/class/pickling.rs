//! How `object` is copied and pickled.

use imugi_core::*;

fn cannot_pickle(vm: &Vm, class: &Type) -> Raised {
    vm.type_error(format!("cannot pickle '{}' object", class.full_name()))
}

fn slot_names(vm: &Vm, class: &Type) -> Result<Vec<Value>> {
    let (names, complaint) = match class.dict(vm).get_str(name!("__slotnames__")) {
        Some(names) => (names, "__slotnames__ should be a list or None"),
        None => {
            let names = vm.call(&vm.import_from("copyreg", "_slotnames")?, &[class.into()])?;
            (names, "copyreg._slotnames didn't return a list or None")
        }
    };
    let listed = names.downcast::<List>().map(List::to_vec).or(names.is_none().then(Vec::new));
    listed.ok_or_else(|| vm.type_error(complaint))
}

/// `is_required` says that nothing else will preserve the object's builtin fields.
fn default_state(vm: &Vm, object: &Value, is_required: bool) -> Result<Value> {
    let class = object.class().to_obj();
    let slots = slot_names(vm, &class)?;
    let has_hidden_fields = !class.layout().is(BaseObject::declared_type()) && class.spec().size > size_of::<Header>()
        || class.basic_size() > size_of::<Header>() + size_of_val(&slots[..]);
    if is_required && has_hidden_fields {
        return Err(cannot_pickle(vm, &class));
    }
    let dict = object.header().and_then(|header| header.instance_dict(vm)).filter(|dict| !dict.is_empty());
    let (state, members) = (dict.map_or_else(Value::none, Value::from), Dict::new(vm));
    for name in &slots {
        if let Some(value) = vm.get_optional_attr(object, vm.attribute_name(name)?)? {
            members.set(vm, name, value)?;
        }
    }
    Ok(if members.is_empty() { state } else { tuple!(vm, state, members) })
}

/// The result of `__getstate__`.
pub fn object_state(vm: &Vm, object: &Value, is_required: bool) -> Result<Value> {
    let method = vm.get_attr(object, name!("__getstate__"))?;
    let is_default = |method: &BuiltinFunction| std::ptr::eq(method.native, METHODS[0]) && method.receiver.is(object);
    if method.exact().is_some_and(is_default) { default_state(vm, object, is_required) } else { vm.call(&method, &[]) }
}

type NewArguments = (Obj<Tuple>, Option<Obj<Dict>>);

fn new_arguments(vm: &Vm, object: &Value) -> Result<Option<NewArguments>> {
    let wrong = |wanted: &str, found: Value| vm.type_error(format!("{wanted}, not '{}'", found.type_name()));
    if let Some(result) = vm.try_type_method(object, name!("__getnewargs_ex__"), &[]) {
        let pair =
            result?.into_obj::<Tuple>().map_err(|found| wrong("__getnewargs_ex__ should return a tuple", found))?;
        let [args, keywords] = pair.items() else {
            return Err(vm.value_error(format!("__getnewargs_ex__ should return a tuple of len 2, not {}", pair.len())));
        };
        let args = args.clone().into_obj();
        let args = args
            .map_err(|found| wrong("first item of the tuple returned by __getnewargs_ex__ must be a tuple", found))?;
        let keywords = keywords.clone().into_obj();
        let keywords = keywords
            .map_err(|found| wrong("second item of the tuple returned by __getnewargs_ex__ must be a dict", found))?;
        return Ok(Some((args, Some(keywords))));
    }
    let Some(args) = vm.try_type_method(object, name!("__getnewargs__"), &[]) else { return Ok(None) };
    Ok(Some((args?.into_obj().map_err(|found| wrong("__getnewargs__ should return a tuple", found))?, None)))
}

fn reduce(vm: &Vm, object: &Value, protocol: i32) -> Result<Value> {
    if protocol < 2 {
        return vm.call(&vm.import_from("copyreg", "_reduce_ex")?, &[object.clone(), protocol.into()]);
    }
    let class = object.class().to_obj();
    if !class.has(Special::New) {
        return Err(cannot_pickle(vm, &class));
    }
    let arguments = new_arguments(vm, object)?;
    let (is_list, is_dict) = (class.has_layout::<List>(), class.has_layout::<Dict>());
    let state = object_state(vm, object, arguments.is_none() && !is_list && !is_dict)?;
    let (constructor, args) = match arguments {
        Some((args, Some(keywords))) if !keywords.is_empty() => ("__newobj_ex__", tuple!(vm, class, args, keywords)),
        Some((args, _)) => ("__newobj__", Tuple::new(vm, [&[class.into()], args.items()].concat()).into()),
        None => ("__newobj__", tuple!(vm, class)),
    };
    let items = if is_list { vm.get_iter(object)? } else { Value::none() };
    let pairs = if is_dict { vm.get_iter(&vm.call_method(object, name!("items"), &[])?)? } else { Value::none() };
    Ok(tuple!(vm, vm.import_from("copyreg", constructor)?, args, state, items, pairs))
}

// `object_state` relies on `__getstate__` coming first.
#[methods(METHODS)]
impl BaseObject {
    #[method]
    fn __getstate__(this: &Value, vm: &Vm) -> Result<Value> {
        default_state(vm, this, false)
    }

    #[method]
    fn __reduce__(this: &Value, vm: &Vm) -> Result<Value> {
        reduce(vm, this, 0)
    }

    #[method]
    fn __reduce_ex__(this: &Value, vm: &Vm, protocol: i32) -> Result<Value> {
        let name = name!("__reduce__");
        if let Some(method) = vm.get_optional_attr(this, name)? {
            let inherited = vm.get_attr(&this.class().into(), name)?;
            if !BaseObject::declared_type().lookup(vm, name).is_some_and(|default| default.is(&inherited)) {
                return vm.call(&method, &[]);
            }
        }
        reduce(vm, this, protocol)
    }
}
