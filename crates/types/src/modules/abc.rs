//! `_abc`: the registries and caches of abstract base classes.

use std::cell::{Cell, RefCell};

use hashbrown::HashMap;
use imugi_core::*;

use super::weakref::reference;
use crate::support::any;
use crate::{FrozenSet, Set};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(
        vm,
        functions![get_cache_token, _abc_init, _abc_register, _abc_instancecheck, _abc_subclasscheck],
    );
    module.add_functions(vm, functions![_get_dump, _reset_registry, _reset_caches]);
    Ok(())
}

/// Counts registrations, each of which may turn a cached "no" into a "yes".
#[derive(Default)]
struct Generation(Cell<u64>);

/// Classes held weakly, by address.
#[derive(Default)]
struct Classes(RefCell<HashMap<u64, Obj<WeakRef>>>);

impl Classes {
    fn contains(&self, class: &Value) -> bool {
        self.0.borrow().get(&class.word()).is_some_and(|known| known.get().is_some())
    }

    fn add(&self, vm: &Vm, class: &Value) -> Result<()> {
        let weak = reference(vm, WeakRef::type_object(), class, None)?;
        let mut classes = self.0.borrow_mut();
        if classes.len() == classes.capacity() {
            classes.retain(|_, known| known.get().is_some());
        }
        classes.insert(class.word(), weak);
        Ok(())
    }

    fn references(&self) -> Vec<Obj<WeakRef>> {
        self.0.borrow().values().filter(|known| known.get().is_some()).cloned().collect()
    }

    fn clear(&self) {
        self.0.borrow_mut().clear();
    }
}

/// What an abstract base class knows of its subclasses.
#[class(name = "_abc._abc_data")]
#[derive(Default)]
struct State {
    registry: Classes,
    accepted: Classes,
    rejected: Classes,
    generation: Cell<u64>,
}

fn state_of(vm: &Vm, class: &Value) -> Result<Obj<State>> {
    vm.get_attr(class, name!("_abc_impl"))?.into_obj().map_err(|_| vm.type_error("_abc_impl is set to a wrong type"))
}

/// Compiled code remembers what `isinstance` has said.
fn forget_answers(vm: &Vm) {
    vm.interpreter.watchpoints.fire(
        vm,
        imugi_core::watch::Watchpoints::INTERPRETER,
        imugi_core::watch::Fact::Subclasses,
    );
}

fn is_abstract(vm: &Vm, value: Option<Value>) -> Result<bool> {
    let Some(value) = value else { return Ok(false) };
    vm.is_true(&vm.get_optional_attr(&value, name!("__isabstractmethod__"))?.unwrap_or_default())
}

const COLLECTION_FLAGS: u64 = type_flags::SEQUENCE | type_flags::MAPPING;

/// Makes a class and its descendants match sequence patterns, or mapping patterns.
fn mark_collection(vm: &Vm, class: &Type, kind: u64) {
    let mut pending = vec![class.to_obj()];
    while let Some(class) = pending.pop() {
        if !class.has_flag(type_flags::IMMUTABLE) && class.flags() & COLLECTION_FLAGS != kind {
            class.set_flag(vm, COLLECTION_FLAGS, false);
            class.set_flag(vm, kind, true);
            pending.extend(class.subclasses(vm));
        }
    }
}

/// Return a token that changes whenever a virtual subclass is registered.
#[function]
fn get_cache_token(vm: &Vm) -> u64 {
    vm.state::<Generation>().0.get()
}

#[function]
fn _abc_init(vm: &Vm, class: &Type) -> Result<()> {
    let (object, dict, names) = (class.to_value(), class.dict(vm), Set::new(vm));
    for (name, value) in dict.copy(vm).iter() {
        if is_abstract(vm, Some(value))? {
            names.add(vm, &name)?;
        }
    }
    for base in vm.iterate(&vm.get_attr(&object, name!("__bases__"))?)? {
        let Some(inherited) = vm.get_optional_attr(&base?, name!("__abstractmethods__"))? else { continue };
        for name in vm.to_tuple(&inherited)?.items() {
            if is_abstract(vm, vm.get_optional_attr(&object, vm.attribute_name(name)?)?)? {
                names.add(vm, name)?;
            }
        }
    }
    vm.set_attr(&object, name!("__abstractmethods__"), FrozenSet::from_iterable(vm, names.as_value())?)?;
    vm.set_attr(&object, name!("_abc_impl"), vm.alloc(State::default()).into())?;
    match dict
        .remove_str(name!("__abc_tpflags__"))
        .and_then(|flags| Some(flags.as_small_int()? as u64 & COLLECTION_FLAGS))
    {
        Some(COLLECTION_FLAGS) => {
            return Err(vm.type_error("__abc_tpflags__ cannot be both Py_TPFLAGS_SEQUENCE and Py_TPFLAGS_MAPPING"));
        }
        Some(kind @ 1..) => mark_collection(vm, class, kind),
        _ => {}
    }
    Ok(())
}

#[function]
fn _abc_register(vm: &Vm, class: &Value, subclass: &Value) -> Result<Value> {
    let registered = subclass.downcast::<Type>().ok_or_else(|| vm.type_error("Can only register classes"))?;
    if vm.is_subclass(subclass, class)? {
        return Ok(subclass.clone());
    } else if vm.is_subclass(class, subclass)? {
        return Err(vm.runtime_error("Refusing to create an inheritance cycle"));
    }
    state_of(vm, class)?.registry.add(vm, subclass)?;
    vm.state::<Generation>().0.update(|generation| generation + 1);
    forget_answers(vm);
    if let Some(kind @ 1..) = class.downcast::<Type>().map(|class| class.flags() & COLLECTION_FLAGS) {
        mark_collection(vm, registered, kind);
    }
    Ok(subclass.clone())
}

#[function]
fn _abc_instancecheck(vm: &Vm, class: &Value, instance: &Value) -> Result<Value> {
    let (state, claimed) = (state_of(vm, class)?, vm.get_optional_attr(instance, name!("__class__"))?);
    let actual = instance.class().to_value();
    let claimed = claimed.unwrap_or_else(|| actual.clone());
    let is_honest = claimed.is(&actual);
    if state.accepted.contains(&claimed) {
        return Ok(true.into());
    } else if is_honest && state.generation.get() == get_cache_token(vm) && state.rejected.contains(&actual) {
        return Ok(false.into());
    }
    let answer = vm.call_method(class, name!("__subclasscheck__"), &[claimed])?;
    if is_honest || vm.is_true(&answer)? {
        Ok(answer)
    } else {
        vm.call_method(class, name!("__subclasscheck__"), &[actual])
    }
}

fn decide(vm: &Vm, state: &State, class: &Value, subclass: &Type) -> Result<bool> {
    let candidate = subclass.to_value();
    let verdict = vm.call_method(class, name!("__subclasshook__"), std::slice::from_ref(&candidate))?;
    if !verdict.is_not_implemented() {
        let wrong =
            || vm.error(&exc::AssertionError, "__subclasshook__ must return either False, True, or NotImplemented");
        return verdict.as_bool().ok_or_else(wrong);
    }
    if class.downcast().is_some_and(|class| subclass.is_subtype(class))
        || state.registry.contains(&candidate)
        || any(state.registry.references().iter().filter_map(|known| known.get()), |known| {
            vm.is_subclass(&candidate, &known)
        })?
    {
        return Ok(true);
    }
    let children = vm.call_method(class, name!("__subclasses__"), &[])?;
    let children = children.downcast::<List>().ok_or_else(|| vm.type_error("__subclasses__() must return a list"))?;
    any(children.iter(), |child| vm.is_subclass(&candidate, &child))
}

#[function]
fn _abc_subclasscheck(vm: &Vm, class: &Value, subclass: &Value) -> Result<bool> {
    let candidate = subclass.downcast::<Type>().ok_or_else(|| vm.type_error("issubclass() arg 1 must be a class"))?;
    let (state, generation) = (state_of(vm, class)?, get_cache_token(vm));
    if state.accepted.contains(subclass) {
        return Ok(true);
    } else if state.generation.replace(generation) != generation {
        state.rejected.clear();
    } else if state.rejected.contains(subclass) {
        return Ok(false);
    }
    let answer = decide(vm, &state, class, candidate)?;
    if answer { &state.accepted } else { &state.rejected }.add(vm, subclass).map(|()| answer)
}

#[function]
fn _get_dump(vm: &Vm, class: &Value) -> Result<Value> {
    let state = state_of(vm, class)?;
    let dump = |classes: &Classes| {
        Set::from_iterable(vm, List::new(vm, classes.references().into_iter().map(Value::from)).as_value())
    };
    Ok(tuple!(vm, dump(&state.registry)?, dump(&state.accepted)?, dump(&state.rejected)?, state.generation.get()))
}

#[function]
fn _reset_registry(vm: &Vm, class: &Value) -> Result<()> {
    forget_answers(vm);
    state_of(vm, class).map(|state| state.registry.clear())
}

#[function]
fn _reset_caches(vm: &Vm, class: &Value) -> Result<()> {
    forget_answers(vm);
    state_of(vm, class).map(|state| [&state.accepted, &state.rejected].into_iter().for_each(Classes::clear))
}
