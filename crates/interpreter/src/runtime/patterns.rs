//! The tests that `match` statements make.

use crate::attributes;
use imugi_core::{BaseObject, Object, Result, Str, Tuple, Type, Value, Vm, name, type_flags};
use imugi_types::Set;
use smallvec::SmallVec;

use super::{expect, number};

pub fn length(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    vm.len(&inputs[0]).map(Value::from)
}

pub fn is_mapping(_: &Vm, inputs: &[Value]) -> Result<Value> {
    Ok(inputs[0].class().has_flag(type_flags::MAPPING).into())
}

pub fn is_sequence(_: &Vm, inputs: &[Value]) -> Result<Value> {
    Ok(inputs[0].class().has_flag(type_flags::SEQUENCE).into())
}

/// Subject, keys. Gives the values, or `None`. It asks `get`, so that `__missing__` is not called.
pub fn match_keys(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let (seen, absent, mut values) = (Set::new(vm), vm.new_instance(BaseObject::type_object()), Vec::new());
    for key in expect::<Tuple>(vm, &inputs[1])?.items() {
        if seen.contains(vm, key)? {
            return Err(vm.value_error(format!("mapping pattern checks duplicate key ({})", vm.repr(key)?)));
        }
        seen.add(vm, key)?;
        let value = vm.call_method(&inputs[0], name!("get"), &[key.clone(), absent.clone()])?;
        if value.is(&absent) {
            return Ok(Value::none());
        }
        values.push(value);
    }
    Ok(Tuple::new(vm, values).into())
}

/// Subject, class, keyword names, number of positional patterns. Gives the attributes, or `None`.
pub fn match_class(vm: &Vm, inputs: &[Value]) -> Result<Value> {
    let (subject, keywords, count) = (&inputs[0], expect::<Tuple>(vm, &inputs[2])?.items(), number(&inputs[3]));
    let class = inputs[1].downcast::<Type>().ok_or_else(|| vm.type_error("called match pattern must be a class"))?;
    if !vm.is_instance(subject, &inputs[1])? {
        return Ok(Value::none());
    }
    let declared = if count > 0 { attributes::get_optional(vm, &inputs[1], name!("__match_args__"))? } else { None };
    let not_a_tuple = |other: &Value| {
        vm.type_error(format!("{}.__match_args__ must be a tuple (got {})", class.full_name(), other.type_name()))
    };
    let positional =
        declared.as_ref().map(|names| names.exact::<Tuple>().ok_or_else(|| not_a_tuple(names))).transpose()?;
    let matches_self = count > 0 && declared.is_none() && class.has_flag(type_flags::MATCH_SELF);
    let positional = positional.map_or(&[][..], Tuple::items);
    let allowed = positional.len() + usize::from(matches_self);
    if count > allowed {
        let plural = if allowed == 1 { "" } else { "s" };
        return Err(vm.type_error(format!(
            "{}() accepts {allowed} positional sub-pattern{plural} ({count} given)",
            class.full_name()
        )));
    }
    let mut values: SmallVec<[Value; 4]> = matches_self.then(|| subject.clone()).into_iter().collect();
    let mut names = SmallVec::<[&Str; 4]>::new();
    for name in positional.iter().take(count).chain(keywords) {
        let name = name.exact::<Str>().ok_or_else(|| {
            vm.type_error(format!("__match_args__ elements must be strings (got {})", name.type_name()))
        })?;
        if names.iter().any(|earlier| earlier.equals(name)) {
            return Err(
                vm.type_error(format!("{}() got multiple sub-patterns for attribute '{name}'", class.full_name()))
            );
        }
        names.push(name);
        let Some(value) = attributes::get_optional(vm, subject, name)? else { return Ok(Value::none()) };
        values.push(value);
    }
    Ok(Tuple::new(vm, values).into())
}
