//! The exceptions that add a member or two to `BaseException`.

use imugi_core::*;

use super::base::{describe, initialize, reduce, state};

/// Stores the positional arguments, and the keywords in the members of the same names.
fn initialize_members(vm: &Vm, exception: &Exception, class: &str, args: Args<'_>, members: &[&str]) -> Result<()> {
    initialize(vm, exception, args.positional().into())?;
    if let Some((name, _)) = args.keywords().find(|(name, _)| !members.iter().any(|member| name.is(member))) {
        return Err(vm.type_error(format!("{class}() got an unexpected keyword argument '{name}'")));
    }
    for member in members {
        let given = args.keywords().find(|(name, _)| name.is(member)).map(|(_, value)| value.clone());
        exception.member(member).inspect(|field| field.set(given));
    }
    Ok(())
}

#[methods(STOP_ITERATION)]
impl Exception {
    #[method(name = "__init__")]
    fn initialize_stop(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        self.set_member("value", args.positional().first().cloned().unwrap_or_default());
        initialize(vm, self, args)
    }
}

#[methods(SYSTEM_EXIT)]
impl Exception {
    #[method(name = "__init__")]
    fn initialize_exit(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        initialize(vm, self, args)?;
        match args.positional() {
            [] => {}
            [code] => self.set_member("code", code.clone()),
            _ => self.set_member("code", self.args.get().into()),
        }
        Ok(())
    }
}

#[methods(KEY_ERROR)]
impl Exception {
    #[method]
    fn __str__(&self, vm: &Vm) -> Result<Obj<Str>> {
        if let [key] = self.args.get().items() { vm.repr(key) } else { describe(vm, self) }
    }
}

#[methods(NAME_ERROR)]
impl Exception {
    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        initialize_members(vm, self, "NameError", args, &["name"])
    }
}

#[methods(ATTRIBUTE_ERROR)]
impl Exception {
    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        initialize_members(vm, self, "AttributeError", args, &["name", "obj"])
    }

    #[method]
    fn __getstate__(&self, vm: &Vm) -> Obj<Dict> {
        // `obj` is left out because it often cannot be pickled.
        let state = state(vm, self, &["name"]);
        state.set_str(name!("args"), self.args.get().into());
        state
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        reduce(vm, self, self.args.get(), self.__getstate__(vm))
    }
}

#[methods(IMPORT_ERROR)]
impl Exception {
    #[method]
    fn __init__(&self, vm: &Vm, args: Args<'_>) -> Result<()> {
        self.set_member("msg", if let [message] = args.positional() { message.clone() } else { Value::none() });
        initialize_members(vm, self, "ImportError", args, &["name", "path", "name_from"])
    }

    #[method]
    fn __str__(&self, vm: &Vm) -> Result<Obj<Str>> {
        self.get_member("msg").exact::<Str>().map_or_else(|| describe(vm, self), |message| Ok(message.to_obj()))
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Value {
        reduce(vm, self, self.args.get(), state(vm, self, &["name", "path", "name_from"]))
    }
}
