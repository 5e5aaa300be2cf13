//! The methods of `object`.

use imugi_core::*;

use super::bases::check_same_layout;
use crate::support::{address, hash_identity};
use crate::{dict_merge, sort_list};

/// Adds the names in a class's `__dict__` and in those of its bases.
pub fn collect_class_names(vm: &Vm, names: &Dict, class: &Value) -> Result<()> {
    vm.check_stack("")?;
    if let Some(dict) = vm.get_optional_attr(class, name!("__dict__"))? {
        dict_merge(vm, names, &dict)?;
    }
    let Some(bases) = vm.get_optional_attr(class, name!("__bases__"))? else { return Ok(()) };
    vm.iterate(&bases)?.try_for_each(|base| collect_class_names(vm, names, &base?))
}

fn overrides(class: &Type, special: Special) -> bool {
    class.slot(special) != BaseObject::declared_type().slot(special)
}

#[cold]
fn abstract_error(vm: &Vm, class: &Type) -> Result<Value> {
    let names = vm.to_list(&vm.get_attr(&class.into(), name!("__abstractmethods__"))?)?;
    sort_list(vm, &names, None, false)?;
    let joined = vm.str(&vm.call_method(&name!("', '").into(), name!("join"), &[names.to_value()])?)?;
    let (class, plural) = (class.full_name(), if names.len() > 1 { "s" } else { "" });
    Err(vm.type_error(format!(
        "Can't instantiate abstract class {class} without an implementation for abstract method{plural} '{joined}'"
    )))
}

#[methods(METHODS)]
impl BaseObject {
    /// Create and return a new object.
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Value> {
        if !args.values().is_empty() {
            if overrides(class, Special::New) {
                return Err(vm.type_error("object.__new__() takes exactly one argument (the type to instantiate)"));
            } else if !overrides(class, Special::Init) {
                return Err(vm.type_error(format!("{}() takes no arguments", class.full_name())));
            }
        }
        if class.has_flag(type_flags::ABSTRACT) { abstract_error(vm, class) } else { Ok(vm.new_instance(class)) }
    }

    /// Initialize self.
    #[method]
    fn __init__(this: &Value, vm: &Vm, args: Args<'_>) -> Result<()> {
        let class = this.class();
        if args.values().is_empty() || overrides(class, Special::New) && !overrides(class, Special::Init) {
            return Ok(());
        }
        let name = if overrides(class, Special::Init) { "object".into() } else { class.full_name() };
        Err(vm.type_error(format!("{name}.__init__() takes exactly one argument (the instance to initialize)")))
    }

    #[method]
    fn __repr__(this: &Value, vm: &Vm) -> String {
        format!("<{} object at {}>", super::attributes::display_name(vm, this.class()), address(this))
    }

    #[method]
    fn __str__(this: &Value, vm: &Vm) -> Result<Value> {
        vm.try_special(this, Special::Repr, &[]).unwrap_or(Ok(Value::none()))
    }

    #[method]
    fn __hash__(this: &Value) -> i64 {
        hash_identity(this)
    }

    #[method]
    fn __eq__(this: &Value, value: &Value) -> Value {
        if this.is(value) { true.into() } else { Value::not_implemented() }
    }

    #[method]
    fn __ne__(this: &Value, vm: &Vm, value: &Value) -> Result<Value> {
        match vm.try_special(this, Special::Eq, std::slice::from_ref(value)).transpose()? {
            Some(equal) if !equal.is_not_implemented() => Ok((!vm.is_true(&equal)?).into()),
            _ => Ok(Value::not_implemented()),
        }
    }

    #[method]
    #[method(name = "__le__")]
    #[method(name = "__gt__")]
    #[method(name = "__ge__")]
    fn __lt__(_this: &Value, _value: &Value) -> Value {
        Value::not_implemented()
    }

    #[method]
    fn __format__(this: &Value, vm: &Vm, format_spec: &Str) -> Result<Obj<Str>> {
        if !format_spec.is_empty() {
            return Err(vm.type_error(format!("unsupported format string passed to {}.__format__", this.type_name())));
        }
        vm.str(this)
    }

    #[method]
    fn __sizeof__(this: &Value) -> usize {
        let class = this.class();
        class.basic_size() + this.downcast::<Tuple>().map_or(0, Tuple::len) * class.item_size()
    }

    #[method]
    fn __dir__(this: &Value, vm: &Vm) -> Result<Vec<Value>> {
        let own = vm.get_optional_attr(this, name!("__dict__"))?;
        let names = own.as_ref().and_then(Value::downcast::<Dict>).map_or_else(|| Dict::new(vm), |own| own.copy(vm));
        if let Some(class) = vm.get_optional_attr(this, name!("__class__"))? {
            collect_class_names(vm, &names, &class)?;
        }
        Ok(names.keys())
    }

    /// Called when the class is subclassed. This one does nothing.
    #[class_method(signature = "()")]
    fn __init_subclass__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<()> {
        let problem = match args.values().len() {
            0 => return Ok(()),
            _ if args.names().is_some() => "takes no keyword arguments".into(),
            count => format!("takes no arguments ({count} given)"),
        };
        Err(vm.type_error(format!("{}.__init_subclass__() {problem}", class.qualified_name())))
    }

    /// Lets an abstract class customise issubclass().
    #[class_method]
    fn __subclasshook__(_class: &Type, _object: &Value) -> Value {
        Value::not_implemented()
    }

    /// object class
    #[getter]
    fn __class__(this: &Value) -> Value {
        this.class().into()
    }

    #[setter(name = "__class__")]
    fn set_class(this: &Value, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let value = value.ok_or_else(|| vm.type_error("can't delete __class__ attribute"))?;
        let Some(new) = value.downcast::<Type>() else {
            return Err(vm.type_error(format!("__class__ must be set to a class, not '{}' object", value.type_name())));
        };
        vm.audit("object.__setattr__", || [this.clone(), name!("__class__").into(), value.clone()])?;
        let old = this.class().to_obj();
        let are_modules = old.has_layout::<Module>() && new.has_layout::<Module>();
        if !are_modules && (old.flags() | new.flags()) & type_flags::IMMUTABLE != 0 {
            return Err(vm.type_error("__class__ assignment only supported for mutable types or ModuleType subclasses"));
        }
        check_same_layout(vm, &old, new, "__class__")?;
        this.header().inspect(|header| _ = header.change_class(vm, new));
        Ok(())
    }
}
