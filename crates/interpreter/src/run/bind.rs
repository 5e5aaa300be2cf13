//! Matches a call's arguments to a Python function's parameters.

use imugi_bytecode::flags;
use imugi_core::{Args, Dict, Object, Raised, Result, Str, Tuple, Vm};

use crate::body::Register;
use crate::frame::Frame;
use crate::{Code, Function};

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// Fills the parameters of a frame whose registers are null.
#[inline(never)]
pub(super) fn bind(vm: &Vm, function: &Function, frame: &Frame, args: Args<'_>) -> Result<()> {
    let (code, registers, given) = (frame.body().code(), frame.registers(), args.positional());
    let fields = &code.fields;
    let (positional, named) = (fields.argcount as usize, (fields.argcount + fields.kwonlyargcount) as usize);
    registers[..positional].iter().zip(given).for_each(|(register, value)| register.set(Some(value.clone())));
    let has_rest = code.has_flag(flags::VARARGS);
    if has_rest {
        registers[named].set(Some(Tuple::from_slice(vm, given.get(positional..).unwrap_or_default()).into()));
    }
    let extra = code.has_flag(flags::VARKEYWORDS).then(|| Dict::new(vm));
    let (parameters, first_named) = (code.variable_names().items(), fields.posonlyargcount as usize);
    let fail = |problem: String| Err(vm.type_error(format!("{}() {problem}", function.qualname())));

    for (name, value) in args.keywords() {
        let by_address = parameters[first_named..named].iter().position(|known| known.word() == name.address() as u64);
        // Parameters' names are interned, so no other interned string equals one.
        let by_text = || (first_named..named).find(|&index| code.variable_name(index).equals(name));
        let is_name = name.is_interned() && name.head.is_immortal();
        match (by_address.map(|index| first_named + index).or_else(|| (!is_name).then(by_text)?), &extra) {
            (Some(index), _) if registers[index].is_set() => {
                return fail(format!("got multiple values for argument '{name}'"));
            }
            (Some(index), _) => registers[index].set(Some(value.clone())),
            (None, Some(extra)) => extra.set_str(name, value.clone()),
            (None, None) => return fail(unexpected_keyword(code, name, args)),
        }
    }
    if let Some(extra) = extra {
        registers[named + usize::from(has_rest)].set(Some(extra.into()));
    }

    let defaults = function.defaults.get();
    let defaults = defaults.as_deref().map_or(&[][..], Tuple::items);
    if given.len() > positional && !has_rest {
        let keyword_only = registers[positional..named].iter().filter(|register| register.is_set()).count();
        return fail(too_many(positional, defaults.len(), given.len(), keyword_only));
    }
    for (register, default) in
        registers[..positional].iter().rev().zip(defaults.iter().rev()).filter(|(register, _)| !register.is_set())
    {
        register.set(Some(default.clone()));
    }
    if let Some(kwdefaults) = (named > positional).then(|| function.kwdefaults.get()).flatten() {
        for index in (positional..named).filter(|&index| !registers[index].is_set()) {
            registers[index].set(kwdefaults.get_str(code.variable_name(index)));
        }
    }
    if registers[..named].iter().all(Register::is_set) {
        Ok(())
    } else {
        Err(missing(vm, function, frame, positional, named))
    }
}

#[cold]
fn unexpected_keyword(code: &Code, name: &Str, args: Args<'_>) -> String {
    let positional_only = (0..code.fields.posonlyargcount as usize).map(|index| code.variable_name(index));
    let misused: Vec<_> = positional_only
        .filter(|parameter| args.keywords().any(|(name, _)| name.equals(parameter)))
        .map(Str::to_string)
        .collect();
    if misused.is_empty() {
        let keywords = code.fields.posonlyargcount..code.fields.argcount + code.fields.kwonlyargcount;
        let keywords: Vec<_> = keywords.map(|index| code.variable_name(index as usize).to_string()).collect();
        return imugi_core::suggest::unexpected_keyword(&name.to_string(), &keywords);
    }
    format!("got some positional-only arguments passed as keyword arguments: '{}'", misused.join(", "))
}

#[cold]
fn too_many(positional: usize, defaults: usize, given: usize, keyword_only: usize) -> String {
    let accepted = match defaults {
        0 => format!("{positional} positional argument{}", plural(positional)),
        _ => format!("from {} to {positional} positional arguments", positional.saturating_sub(defaults)),
    };
    let keywords = match keyword_only {
        0 => String::new(),
        _ => format!(
            " positional argument{} (and {keyword_only} keyword-only argument{})",
            plural(given),
            plural(keyword_only)
        ),
    };
    format!(
        "takes {accepted} but {given}{keywords} {} given",
        if given == 1 && keyword_only == 0 { "was" } else { "were" }
    )
}

#[cold]
fn missing(vm: &Vm, function: &Function, frame: &Frame, positional: usize, named: usize) -> Raised {
    let registers = frame.registers();
    let (kind, range) = if registers[..positional].iter().all(Register::is_set) {
        ("keyword-only", positional..named)
    } else {
        ("positional", 0..positional)
    };
    let names: Vec<_> = range
        .filter(|&index| !registers[index].is_set())
        .map(|index| format!("'{}'", frame.body().code().variable_name(index)))
        .collect();
    let list = match &names[..] {
        [first, second] => format!("{first} and {second}"),
        [others @ .., last] if !others.is_empty() => format!("{}, and {last}", others.join(", ")),
        _ => names.concat(),
    };
    vm.type_error(format!(
        "{}() missing {} required {kind} argument{}: {list}",
        function.qualname(),
        names.len(),
        plural(names.len())
    ))
}
