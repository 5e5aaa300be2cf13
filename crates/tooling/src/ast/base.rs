//! `ast.AST`, the base of the node classes.

use imugi_core::*;
use imugi_types::{GenericAlias, INSTANCE_DICT};

use super::classes::Classes;

#[class(name = "ast.AST", methods = [NODE, INSTANCE_DICT], subclassable, dict)]
pub struct Node {}

fn names(vm: &Vm, class: &Type, attribute: &Str) -> Result<Obj<Tuple>> {
    vm.to_tuple(&vm.get_attr(&class.into(), attribute)?)
}

fn deprecate(vm: &Vm, message: String) -> Result<()> {
    vm.warn(&exc::DeprecationWarning, &format!("{message} in Python 3.15."), 1)
}

/// Shows nodes down to a depth, and only the ends of lists.
fn describe(vm: &Vm, value: &Value, depth: usize) -> Result<String> {
    let Some(node) = value.downcast::<Node>() else { return Ok(vm.repr(value)?.to_string()) };
    let describe_field = |name: &Value| {
        let name = vm.attribute_name(name)?;
        let field = vm.get_attr(value, name)?;
        let is_list = field.downcast::<List>().is_some();
        if !is_list && field.downcast::<Tuple>().is_none() {
            return Ok(format!("{name}={}", describe(vm, &field, depth - 1)?));
        }
        let show = |item| describe(vm, item, depth - 1);
        let items = vm.to_tuple(&field)?;
        let shown = match items.items() {
            [] => String::new(),
            [only] => show(only)?,
            [first, between @ .., last] => {
                format!("{}, {}{}", show(first)?, if between.is_empty() { "" } else { "..., " }, show(last)?)
            }
        };
        Ok(if is_list { format!("{name}=[{shown}]") } else { format!("{name}=({shown})") })
    };
    let fields =
        || names(vm, node.class(), name!("_fields"))?.items().iter().map(describe_field).collect::<Result<Vec<_>>>();
    let fields = if depth == 0 { None } else { vm.guard_repr(node, fields)? };
    Ok(format!("{}({})", value.type_name(), fields.map_or("...".into(), |fields| fields.join(", "))))
}

#[methods(NODE)]
impl Node {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Node>> {
        vm.alloc_as(class, Node { head: Header::new() })
    }

    #[method]
    fn __init__(this: &Value, vm: &Vm, args: &[Value], kwargs: Keywords<'_>) -> Result<()> {
        let fields = names(vm, this.class(), name!("_fields"))?;
        let fields = fields.items().iter().map(|name| vm.attribute_name(name)).collect::<Result<Vec<_>>>()?;
        if args.len() > fields.len() {
            let (count, name) = (fields.len(), this.class().short_name());
            let (bound, s) = (if count == 0 { "" } else { "at most " }, if count == 1 { "" } else { "s" });
            return Err(vm.type_error(format!("{name} constructor takes {bound}{count} positional argument{s}")));
        }
        fields.iter().zip(args).try_for_each(|(name, value)| vm.set_attr(this, name, value.clone()))?;
        for (name, value) in kwargs {
            match fields.iter().position(|field| field.equals(name)) {
                Some(index) if index < args.len() => {
                    return Err(
                        vm.type_error(format!("{} got multiple values for argument '{name}'", this.type_name()))
                    );
                }
                None if !vm.contains(names(vm, this.class(), name!("_attributes"))?.as_value(), &name.into())? => {
                    let problem = format!("{}.__init__ got an unexpected keyword argument '{name}'.", this.type_name());
                    deprecate(
                        vm,
                        format!("{problem} Support for arbitrary keyword arguments is deprecated and will be removed"),
                    )?;
                }
                _ => {}
            }
            vm.set_attr(this, name, value.clone())?;
        }
        let Some(types) = this.class().lookup(vm, name!("_field_types")) else { return Ok(()) };
        let classes = Classes::get(vm)?;
        for &name in fields[args.len()..].iter().filter(|field| !{ kwargs }.any(|(name, _)| name.equals(field))) {
            let Some(kind) = vm.suppress(&exc::KeyError, vm.get_item(&types, &name.into()))? else {
                deprecate(
                    vm,
                    format!(
                        "Field '{name}' is missing from {}._field_types. This will become an error",
                        this.type_name()
                    ),
                )?;
                continue;
            };
            if kind.downcast::<GenericAlias>().is_some() {
                vm.set_attr(this, name, List::empty(vm).into())?;
            } else if kind.is(classes.named("expr_context").class.as_value()) {
                vm.set_attr(this, name, super::convert::Writer { vm, classes, simplification: None }.shared("Load")?)?;
            } else if kind.downcast::<imugi_types::Union>().is_none() {
                let problem =
                    format!("{}.__init__ missing 1 required positional argument: '{name}'.", this.type_name());
                deprecate(vm, format!("{problem} This will become an error"))?;
            }
        }
        Ok(())
    }

    #[method]
    fn __repr__(this: &Value, vm: &Vm) -> Result<String> {
        describe(vm, this, 3)
    }

    /// Placeholders stand for the fields, so that unpickling does not warn that they are missing.
    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<(Value, Obj<Tuple>, Obj<Dict>)> {
        let (dict, fields) =
            (self.head.instance_dict(vm).unwrap_or_else(|| Dict::new(vm)), names(vm, self.class(), name!("_fields"))?);
        let present = fields.items().iter().map_while(|name| dict.get_str(name.downcast()?)).count();
        Ok((self.class().into(), Tuple::new(vm, vec![Value::none(); present]), dict))
    }

    /// A copy with some fields or attributes changed.
    #[method]
    fn __replace__(&self, vm: &Vm, changes: Keywords<'_>) -> Result<Value> {
        let (class, payload, mut missing) = (self.class(), Dict::new(vm), Vec::new());
        let (fields, attributes) = (names(vm, class, name!("_fields"))?, names(vm, class, name!("_attributes"))?);
        let known = fields
            .items()
            .iter()
            .chain(attributes.items())
            .map(|name| vm.attribute_name(name))
            .collect::<Result<Vec<_>>>()?;
        if let Some((name, _)) = { changes }.find(|(name, _)| !known.iter().any(|known| known.equals(name))) {
            return Err(vm.type_error(format!(
                "{}.__replace__ got an unexpected keyword argument '{name}'.",
                class.full_name()
            )));
        }
        for (index, &name) in known.iter().enumerate() {
            let changed = { changes }.find(|(changed, _)| changed.equals(name)).map(|(_, value)| value.clone());
            match changed.or_else(|| self.head.instance_dict(vm)?.get_str(name)) {
                Some(value) => payload.set_str(name, value),
                None if index < fields.len() && class.lookup(vm, name).is_none() => missing.push(format!("'{name}'")),
                None => {}
            }
        }
        if !missing.is_empty() {
            missing.sort();
            let (count, s, list) = (missing.len(), if missing.len() == 1 { "" } else { "s" }, missing.join(", "));
            return Err(vm.type_error(format!(
                "{}.__replace__ missing {count} keyword argument{s}: {list}.",
                class.full_name()
            )));
        }
        vm.call_with_dict(&class.into(), &[], Some(&payload))
    }
}
