//! `__build_class__`, which runs a `class` statement.

use imugi_core::{
    CellObject, Dict, Keywords, Native, Obj, Object, Result, Special, Str, Tuple, Type, Value, Vm, function, functions,
    name,
};
use imugi_interpreter::{Function, call_with_namespace};

pub static ALL: &[&Native] = functions![build_class];

/// Replaces the bases that are not classes with their `__mro_entries__`. `None` if there are no such bases.
fn resolve_bases(vm: &Vm, declared: &Obj<Tuple>) -> Result<Option<Obj<Tuple>>> {
    let (mut bases, mut changed) = (Vec::new(), false);
    for base in declared.items() {
        let entries = match base.downcast::<Type>() {
            Some(_) => None,
            None => vm.get_optional_attr(base, name!("__mro_entries__"))?,
        };
        let Some(entries) = entries else {
            bases.push(base.clone());
            continue;
        };
        let entries = vm.call(&entries, &[declared.clone().into()])?;
        let entries =
            entries.downcast::<Tuple>().ok_or_else(|| vm.type_error("__mro_entries__ must return a tuple"))?;
        bases.extend_from_slice(entries.items());
        changed = true;
    }
    Ok(changed.then(|| Tuple::new(vm, bases)))
}

fn prepare(vm: &Vm, metaclass: &Value, args: &[Value], keywords: &Dict) -> Result<Value> {
    let Some(prepare) = vm.get_optional_attr(metaclass, name!("__prepare__"))? else { return Ok(Dict::new(vm).into()) };
    let namespace = vm.call_with_dict(&prepare, args, Some(keywords))?;
    if !namespace.class().has(Special::GetItem) {
        let owner = metaclass.downcast::<Type>().map_or("<metaclass>".into(), Type::full_name);
        return Err(
            vm.type_error(format!("{owner}.__prepare__() must return a mapping, not {}", namespace.type_name()))
        );
    }
    Ok(namespace)
}

/// The helper behind the class statement.
#[function(name = "__build_class__")]
fn build_class(vm: &Vm, args: &[Value], kwds: Keywords<'_>) -> Result<Value> {
    let [body, name, declared @ ..] = args else { return Err(vm.type_error("__build_class__: not enough arguments")) };
    let body = body.downcast::<Function>().ok_or_else(|| vm.type_error("__build_class__: func must be a function"))?;
    name.downcast::<Str>().ok_or_else(|| vm.type_error("__build_class__: name is not a string"))?;
    let declared = Tuple::from_slice(vm, declared);
    let resolved = resolve_bases(vm, &declared)?;
    let bases = resolved.as_ref().unwrap_or(&declared);
    let keywords = kwds.to_dict(vm);
    let mut metaclass = keywords
        .remove_str(name!("metaclass"))
        .unwrap_or_else(|| bases.items().first().map_or(Type::type_object(), Value::class).into());
    if let Some(class) = metaclass.downcast::<Type>() {
        metaclass = imugi_types::calculate_metaclass(vm, class, bases.items())?.into();
    }

    let namespace = prepare(vm, &metaclass, &[name.clone(), bases.clone().into()], &keywords)?;
    let cell = call_with_namespace(vm, body, &namespace)?;
    if resolved.is_some() {
        vm.set_item(&namespace, &name!("__orig_bases__").into(), declared.clone().into())?;
    }
    let class = vm.call_with_dict(&metaclass, &[name.clone(), bases.clone().into(), namespace], Some(&keywords))?;
    if let (Some(cell), Some(_)) = (cell.downcast::<CellObject>(), class.downcast::<Type>()) {
        let describe = || Ok(format!("defining {} as {}", vm.repr(name)?, vm.repr(&class)?));
        match cell.value.get() {
            Some(held) if held.is(&class) => {}
            Some(held) => return Err(vm.type_error(format!("__class__ set to {} {}", vm.repr(&held)?, describe()?))),
            None => {
                let hint = "Was __classcell__ propagated to type.__new__?";
                return Err(vm.runtime_error(format!("__class__ not set {}. {hint}", describe()?)));
            }
        }
    }
    Ok(class)
}
