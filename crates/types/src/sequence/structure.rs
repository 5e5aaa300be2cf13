//! Struct sequences: tuples with named fields, some of which may lie beyond the tuple's length.

use imugi_core::types::TypeLayout;
use imugi_core::*;

use crate::support::text;

/// Makes classes such as `os.stat_result`, and their instances.
pub struct StructSequence;

/// Reads one field of a struct sequence.
#[class(name = "member_descriptor", methods = [FIELD], gc)]
pub struct StructField {
    owner: Obj<Type>,
    name: &'static Str,
    index: usize,
}

struct Fields {
    /// Empty for an unnamed field.
    names: Vec<&'static Str>,
    visible: usize,
    /// Keeps the class, and so its id, in use.
    class: Obj<Type>,
}

#[derive(Default)]
struct Registry(std::cell::RefCell<std::collections::BTreeMap<u32, &'static Fields>>);

impl Fields {
    fn of(vm: &Vm, class: &Type) -> Result<&'static Fields> {
        let registry = vm.state::<Registry>().0.borrow();
        let fields = class.base_chain().find_map(|class| registry.get(&class.id()).copied());
        fields.ok_or_else(|| vm.type_error(format!("'{}' is not a struct sequence", class.full_name())))
    }

    fn hidden(&self) -> &[&'static Str] {
        &self.names[self.visible..]
    }
}

/// The fields past the tuple's end. They use the place of the `__dict__` that these classes lack.
fn hidden_fields(instance: &Tuple) -> Option<Obj<Dict>> {
    instance.head.pre_header()?.dict.get()
}

impl StructSequence {
    /// The first `visible` fields are the tuple's items. An empty name is an unnamed field.
    pub fn define(vm: &Vm, name: &str, fields: &[&str], visible: usize) -> Result<Obj<Type>> {
        let (module, name) = name.rsplit_once('.').unwrap_or(("builtins", name));
        let (base, dict) = (Tuple::type_object(), Dict::new(vm));
        let layout = TypeLayout { base, members: &[], dict: false, weakrefs: false };
        let bases = Tuple::new(vm, [base.into()]);
        let class = Type::new(vm, Type::type_object(), Str::new(vm, name), bases, dict.clone(), &layout)?;
        class.set_mro(vm, Tuple::new(vm, [class.to_value(), base.into(), BaseObject::type_object().into()]));
        dict.set_str(name!("__module__"), text(vm, module));
        dict.set_str(name!("__doc__"), Value::none());
        StructSequence::add_fields(vm, &class, fields, visible);
        Ok(class)
    }

    /// Makes a struct sequence of a new subclass of `tuple`, whose instances are traced.
    pub fn add_fields(vm: &Vm, class: &Type, fields: &[&str], visible: usize) {
        let (base, dict, class) = (Tuple::type_object(), class.dict(vm), class.to_obj());
        let names: Vec<_> = fields.iter().map(|name| Str::intern(name)).collect();
        dict.set_str(name!("__new__"), BuiltinFunction::unbound(vm, construct::NATIVE).into());
        for native in METHODS {
            dict.set_str(Str::intern(native.name()), MethodDescriptor::new(vm, base, native).into());
        }
        for (index, &name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            dict.set_str(name, vm.alloc(StructField { head: Header::new(), owner: class.clone(), name, index }).into());
        }
        let positional: Vec<_> =
            names[..visible].iter().filter(|name| !name.is_empty()).map(|name| name.to_value()).collect();
        dict.set_str(name!("n_sequence_fields"), visible.into());
        dict.set_str(name!("n_fields"), names.len().into());
        dict.set_str(name!("n_unnamed_fields"), (visible - positional.len()).into());
        dict.set_str(name!("__match_args__"), Tuple::new(vm, positional).into());
        class.set_flag(vm, type_flags::SUBCLASSABLE, false);
        let fields = Box::leak(Box::new(Fields { names, visible, class: class.clone() }));
        vm.state::<Registry>().0.borrow_mut().insert(class.id(), fields);
    }

    /// Stops programs from making instances.
    pub fn seal(vm: &Vm, class: &Type) {
        class.dict(vm).set_str(name!("__new__"), BuiltinFunction::unbound(vm, refuse::NATIVE).into());
    }

    /// Hidden fields that are left out are `None`.
    pub fn instance(vm: &Vm, class: &Type, values: Vec<Value>) -> Result<Value> {
        let fields = Fields::of(vm, class)?;
        let instance = Tuple::new_as(vm, class, &values[..fields.visible.min(values.len())])?;
        if let Some(pre_header) = instance.head.pre_header().filter(|_| !fields.hidden().is_empty()) {
            let (hidden, mut rest) =
                (Dict::with_capacity(vm, fields.hidden().len()), values.into_iter().skip(fields.visible));
            fields.hidden().iter().for_each(|name| hidden.set_str(name, rest.next().unwrap_or_default()));
            pre_header.dict.set(Some(hidden));
        }
        Ok(instance.into())
    }
}

#[function]
fn refuse(vm: &Vm, class: &Type, _args: &[Value], _kwargs: Keywords<'_>) -> Result<()> {
    Err(vm.type_error(format!("cannot create '{}' instances", class.dotted_name(vm))))
}

#[function(signature = "(cls, /, sequence, dict=<unrepresentable>)")]
fn construct(vm: &Vm, class: &Type, sequence: &Value, dict: Option<&Value>) -> Result<Value> {
    let (fields, name) = (Fields::of(vm, class)?, class.dotted_name(vm));
    if !vm.is_iterable(sequence) {
        return Err(vm.type_error("constructor requires a sequence"));
    }
    let mut values = vm.to_list(sequence)?.to_vec();
    let not_dict = || vm.type_error(format!("{name}() takes a dict as second arg, if any"));
    let dict = dict.map(|dict| dict.downcast::<Dict>().ok_or_else(not_dict)).transpose()?;
    let (given, least, most) = (values.len(), fields.visible, fields.names.len());
    if !(least..=most).contains(&given) {
        let wanted = match given < least {
            _ if least == most => format!("a {least}"),
            true => format!("an at least {least}"),
            false => format!("an at most {most}"),
        };
        return Err(vm.type_error(format!("{name}() takes {wanted}-sequence ({given}-sequence given)")));
    }
    if let Some(dict) = dict {
        let named: Vec<_> = fields.names[given..].iter().map(|name| dict.get_str(name)).collect();
        if named.iter().flatten().count() < dict.len() {
            return Err(vm.type_error(format!("{name}() got duplicate or unexpected field name(s)")));
        }
        values.extend(named.into_iter().map(Option::unwrap_or_default));
    }
    StructSequence::instance(vm, class, values)
}

#[methods(METHODS)]
impl Tuple {
    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let fields = Fields::of(vm, self.class())?;
        let names = fields.names.iter().filter(|name| !name.is_empty());
        let parts = names.zip(self.items()).map(|(name, item)| Ok(format!("{name}={}", vm.repr(item)?)));
        Ok(format!("{}({})", fields.class.dotted_name(vm), parts.collect::<Result<Vec<_>>>()?.join(", ")))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        let hidden = hidden_fields(self).map_or_else(|| Dict::new(vm), |hidden| hidden.copy(vm));
        tuple!(vm, self.class(), tuple!(vm, Tuple::from_slice(vm, self.items()), hidden))
    }

    #[method]
    fn __replace__(&self, vm: &Vm, changes: Keywords<'_>) -> Result<Value> {
        let (fields, changes) = (Fields::of(vm, self.class())?, changes.to_dict(vm));
        if fields.names.iter().any(|name| name.is_empty()) {
            let name = self.class().dotted_name(vm);
            return Err(
                vm.type_error(format!("__replace__() is not supported for {name} because it has unnamed field(s)"))
            );
        }
        let old = |index: usize, name| self.items().get(index).cloned().or_else(|| hidden_fields(self)?.get_str(name));
        let pick = |(index, &name)| changes.remove_str(name).or_else(|| old(index, name)).unwrap_or_default();
        let values = fields.names.iter().enumerate().map(pick).collect();
        if !changes.is_empty() {
            let names = vm.repr(&List::new(vm, changes.keys()).into())?;
            return Err(vm.type_error(format!("got unexpected field name(s): {names}")));
        }
        StructSequence::instance(vm, self.class(), values)
    }
}

#[methods(FIELD)]
impl StructField {
    #[method(signature = "(instance, owner=None, /)")]
    fn __get__(&self, vm: &Vm, instance: &Value, _owner: &Value) -> Result<Value> {
        if instance.is_none() {
            return Ok(self.into());
        }
        let Some(tuple) = instance.downcast::<Tuple>().filter(|tuple| tuple.class().is_subtype(&self.owner)) else {
            let (name, owner, found) = (self.name, self.owner.dotted_name(vm), instance.type_name());
            return Err(
                vm.type_error(format!("descriptor '{name}' for '{owner}' objects doesn't apply to a '{found}' object"))
            );
        };
        Ok(tuple
            .items()
            .get(self.index)
            .cloned()
            .or_else(|| hidden_fields(tuple)?.get_str(self.name))
            .unwrap_or_default())
    }

    #[method]
    #[method(name = "__delete__")]
    fn __set__(&self, vm: &Vm, _args: &[Value]) -> Result<()> {
        Err(vm.attribute_error("readonly attribute"))
    }

    #[getter]
    fn __name__(&self) -> Value {
        self.name.into()
    }

    #[getter]
    fn __objclass__(&self) -> Obj<Type> {
        self.owner.clone()
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> String {
        format!("<member '{}' of '{}' objects>", self.name, self.owner.dotted_name(vm))
    }
}
