//! `type.__new__`.

use imugi_core::types::TypeLayout;
use imugi_core::*;

use super::bases::{best_base, calculate_metaclass, install_mro};
use super::instance::{INSTANCE_DICT, INSTANCE_WEAKREF};
use crate::dict_merge;
use crate::support::{VmExtras, text};

/// `type(name, bases, {"__module__": module})`, where `name` is `module.Name`.
pub fn new_class(vm: &Vm, name: &str, bases: &[&Type]) -> Result<Obj<Type>> {
    let ((module, name), dict) = (name.rsplit_once('.').unwrap_or(("builtins", name)), Dict::new(vm));
    dict.set_str(name!("__module__"), text(vm, module));
    let bases = Tuple::new(vm, bases.iter().map(|base| base.ready().to_value()));
    create(vm, Type::type_object(), &Str::new(vm, name), bases, dict, Args::from(&[][..]))
}

/// What a class adds to its base's instances.
#[derive(Default)]
struct Additions {
    members: Vec<&'static Str>,
    dict: bool,
    weakrefs: bool,
}

fn has_dict(class: &Type) -> bool {
    class.gives_dict() || class.has_flag(type_flags::TYPE)
}

fn mangle(vm: &Vm, class: &Str, name: &Str) -> &'static Str {
    let (class, plain) = (class.to_string(), name.to_string());
    let class = class.trim_start_matches('_');
    let is_private = plain.starts_with("__") && !plain.ends_with("__") && !class.is_empty();
    if is_private { Str::new(vm, &format!("_{class}{plain}")).to_name() } else { name.to_name() }
}

fn plan_additions(vm: &Vm, name: &Str, base: &Type, bases: &Tuple, dict: &Dict) -> Result<Additions> {
    let is_variable = base.item_size() != 0;
    let (may_add_dict, may_add_weakrefs) = (!has_dict(base), !base.allows_weak_references() && !is_variable);
    let Some(slots) = dict.get_str(name!("__slots__")) else {
        return Ok(Additions { members: Vec::new(), dict: may_add_dict, weakrefs: may_add_weakrefs });
    };
    let slots = if slots.downcast::<Str>().is_some() { Tuple::new(vm, [slots]) } else { vm.to_tuple(&slots)? };
    let unsupported =
        || vm.type_error(format!("nonempty __slots__ not supported for subtype of '{}'", base.full_name()));
    if !slots.is_empty() && (is_variable || base.has_flag(type_flags::TYPE)) {
        return Err(unsupported());
    }
    let mut added = Additions::default();
    for slot in slots.items() {
        let Some(slot) = slot.downcast::<Str>() else {
            return Err(vm.type_error(format!("__slots__ items must be strings, not '{}'", slot.type_name())));
        };
        if !imugi_text::unicode::is_identifier(slot.text()) {
            return Err(vm.type_error("__slots__ must be identifiers"));
        } else if slot.is("__dict__") {
            if !may_add_dict || std::mem::replace(&mut added.dict, true) {
                return Err(vm.type_error("__dict__ slot disallowed: we already got one"));
            }
        } else if slot.is("__weakref__") {
            if !may_add_weakrefs || std::mem::replace(&mut added.weakrefs, true) {
                return Err(vm.type_error("__weakref__ slot disallowed: we already got one"));
            }
        } else {
            let member = mangle(vm, name, slot);
            let is_implicit = ["__qualname__", "__classcell__", "__classdictcell__"].iter().any(|name| member.is(name));
            if !is_implicit && dict.get_str(member).is_some() {
                return Err(vm.value_error(format!("'{member}' in __slots__ conflicts with class variable")));
            }
            added.members.push(member);
        }
    }
    added.members.sort_by(|left, right| left.text().cmp(&right.text()));
    for other in bases.items().iter().filter_map(Value::downcast::<Type>) {
        added.dict |= may_add_dict && has_dict(other);
        added.weakrefs |= may_add_weakrefs && other.allows_weak_references();
    }
    Ok(added)
}

pub fn check_name(vm: &Vm, name: &Str) -> Result<()> {
    if name.utf8(vm)?.contains('\0') {
        Err(vm.value_error("type name must not contain null characters"))
    } else {
        Ok(())
    }
}

fn take_cell(vm: &Vm, dict: &Dict, name: &Str) -> Result<Option<Obj<CellObject>>> {
    let Some(cell) = dict.remove_str(name) else { return Ok(None) };
    match cell.into_obj() {
        Ok(cell) => Ok(Some(cell)),
        Err(other) => {
            Err(vm.type_error(format!("{name} must be a nonlocal cell, not {}", vm.repr(&other.class().into())?)))
        }
    }
}

/// Makes the methods that are static or class methods without saying so.
fn wrap_implicit_methods(vm: &Vm, dict: &Dict) -> Result<()> {
    let (static_method, class_method) = (StaticMethod::type_object(), ClassMethod::type_object());
    for (name, wrapper) in [
        (name!("__new__"), static_method),
        (name!("__init_subclass__"), class_method),
        (name!("__class_getitem__"), class_method),
    ] {
        if let Some(function) = dict.get_str(name).filter(|method| method.class().spec().name == "function") {
            dict.set_str(name, vm.call(&wrapper.into(), &[function])?);
        }
    }
    Ok(())
}

fn call_set_names(vm: &Vm, class: &Type, dict: &Dict) -> Result<()> {
    for (key, value) in dict.copy(vm).iter() {
        if let Some(Err(_)) = vm.try_type_method(&value, name!("__set_name__"), &[class.into(), key.clone()]) {
            let (kind, owner) = (value.type_name(), class.full_name());
            return Err(vm.add_note(|| {
                Ok(format!("Error calling __set_name__ on '{kind}' instance {} in '{owner}'", vm.repr(&key)?))
            }));
        }
    }
    Ok(())
}

/// The class takes `dict` for its own.
fn create(
    vm: &Vm,
    meta: &Type,
    name: &Str,
    bases: Obj<Tuple>,
    dict: Obj<Dict>,
    keywords: Args<'_>,
) -> Result<Obj<Type>> {
    let bases = if bases.is_empty() { Tuple::new(vm, [BaseObject::type_object().into()]) } else { bases };
    let base = best_base(vm, &bases)?;
    let added = plan_additions(vm, name, base, &bases, &dict)?;
    check_name(vm, name)?;
    if dict.get_str(name!("__module__")).is_none()
        && let Some(module) = vm.current_globals().and_then(|globals| globals.get_str(name!("__name__")))
    {
        dict.set_str(name!("__module__"), module);
    }
    let not_text = |other: Value| vm.type_error(format!("type __qualname__ must be a str, not {}", other.type_name()));
    let qualname = dict.remove_str(name!("__qualname__")).map(|name| name.into_obj().map_err(not_text)).transpose()?;
    if let Some(Ok(doc)) = dict.get_str(name!("__doc__")).map(Value::into_obj::<Str>) {
        doc.utf8(vm)?;
    }
    wrap_implicit_methods(vm, &dict)?;
    let class_cell = take_cell(vm, &dict, name!("__classcell__"))?;
    let dict_cell = take_cell(vm, &dict, name!("__classdictcell__"))?;

    let layout = TypeLayout { base, members: &added.members, dict: added.dict, weakrefs: added.weakrefs };
    let class = Type::new(vm, meta, name.to_obj(), bases.clone(), dict.clone(), &layout)?;
    class.heap_parts().zip(qualname).into_iter().for_each(|(parts, qualname)| parts.qualname.set(qualname));
    class_cell.inspect(|cell| cell.value.set(Some(class.to_value())));
    dict_cell.inspect(|cell| cell.value.set(Some(dict.to_value())));
    install_mro(vm, &class)?;
    // These refer to the class, so adding them earlier would leave a rejected one among its bases' subclasses.
    let add_default = |name: &Str, value: Value| {
        if dict.get_str(name).is_none() {
            dict.set_str(name, value);
        }
    };
    if added.dict {
        add_default(name!("__dict__"), GetSet::new(vm, &class, INSTANCE_DICT[0], Some(INSTANCE_DICT[1])).into());
    }
    if added.weakrefs {
        add_default(name!("__weakref__"), GetSet::new(vm, &class, INSTANCE_WEAKREF[0], None).into());
    }
    add_default(name!("__doc__"), Value::none());
    if dict.get_str(name!("__eq__")).is_some() {
        add_default(name!("__hash__"), Value::none());
    }

    if dict.iter().any(|(key, _)| key.downcast::<Str>().is_none()) {
        vm.warn(&exc::RuntimeWarning, &format!("non-string key in the __dict__ of class {name}"), 1)?;
    }
    call_set_names(vm, &class, &dict)?;
    if !class.mro().iter().any(|ancestor| ancestor.is(&class)) {
        return Err(vm.type_error(format!(
            "super(type, obj): obj (type {name}) is not an instance or subtype of type ({name})."
        )));
    }
    if let Some(hook) = class.lookup_after(vm, &class, name!("__init_subclass__")) {
        vm.call_args(&vm.bind(hook, None, &class)?, keywords)?;
    }
    Ok(class)
}

#[methods(METHODS)]
impl Type {
    #[method]
    fn __new__(meta: &Type, vm: &Vm, args: Args<'_>) -> Result<Value> {
        let [name, bases, namespace] = args.positional() else {
            return Err(vm.type_error(match args.positional().len() {
                _ if meta.is(Type::declared_type()) => "type() takes 1 or 3 arguments".into(),
                count => format!("type.__new__() takes exactly 3 arguments ({count} given)"),
            }));
        };
        let wrong = |position: u8, wanted: &str, found: &Value| {
            let found = if found.is_none() { "None".into() } else { found.type_name() };
            vm.type_error(format!("type.__new__() argument {position} must be {wanted}, not {found}"))
        };
        let name = name.downcast::<Str>().ok_or_else(|| wrong(1, "str", name))?;
        let bases = bases.downcast::<Tuple>().ok_or_else(|| wrong(2, "tuple", bases))?;
        namespace.downcast::<Dict>().ok_or_else(|| wrong(3, "dict", namespace))?;
        for base in bases.items().iter().filter(|base| base.downcast::<Type>().is_none()) {
            if vm.get_optional_attr(base, name!("__mro_entries__"))?.is_some() {
                return Err(vm.type_error("type() doesn't support MRO entry resolution; use types.new_class()"));
            }
        }
        let winner = calculate_metaclass(vm, meta, bases.items())?;
        if !winner.is(meta) && winner.slot(Special::New) != Type::declared_type().slot(Special::New) {
            let constructor = vm.get_attr(winner.as_value(), name!("__new__"))?;
            return args.with_first(winner.as_value(), |args| vm.call_args(&constructor, args));
        }
        let dict = Dict::with_capacity(vm, 4 + namespace.downcast().map_or(0, Dict::len));
        dict_merge(vm, &dict, namespace)?;
        Ok(create(vm, &winner, name, bases.to_obj(), dict, Args::new(&args.values()[3..], args.names()))?.into())
    }

    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        match args.positional().len() {
            1 if args.names().is_some() => Err(vm.type_error("type.__init__() takes no keyword arguments")),
            1 | 3 => Ok(()),
            _ => Err(vm.type_error("type.__init__() takes 1 or 3 arguments")),
        }
    }

    /// Create the namespace for the class statement.
    #[class_method(signature = "(name, bases, /, **kwds)")]
    fn __prepare__(_meta: &Type, vm: &Vm, _args: Args<'_>) -> Obj<Dict> {
        Dict::new(vm)
    }
}
