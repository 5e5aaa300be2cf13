//! `_warnings`: decides what becomes of a warning. Once `warnings` is imported, its settings apply.

use std::cell::Cell;

use imugi_core::{
    Dict, Field, List, Module, Obj, Object, Result, Special, Str, Tuple, Type, Value, Vm, exc, function, functions,
    name,
};
use imugi_interpreter::FrameObject;

use crate::builtins::write_to;
use crate::module_lock::ModuleLock;

struct State {
    /// The last filters that `warnings` was seen to have.
    filters: Field<Value>,
    once_registry: Obj<Dict>,
    /// Changes with the filters, which makes the modules' registries stale.
    version: Cell<i64>,
    lock: ModuleLock,
}

impl Default for State {
    fn default() -> State {
        let vm = Vm::current();
        let defaults = [
            ("default", &exc::DeprecationWarning, name!("__main__").into()),
            ("ignore", &exc::DeprecationWarning, Value::none()),
            ("ignore", &exc::PendingDeprecationWarning, Value::none()),
            ("ignore", &exc::ImportWarning, Value::none()),
            ("ignore", &exc::ResourceWarning, Value::none()),
        ];
        let filters = defaults.map(|(action, category, module)| {
            Tuple::new(vm, [Str::intern(action).into(), Value::none(), category.ready().into(), module, 0.into()])
                .into()
        });
        State {
            filters: Field::new(List::new(vm, filters).into()),
            once_registry: Dict::new(vm),
            version: 0.into(),
            lock: ModuleLock::default(),
        }
    }
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let state = vm.state::<State>();
    module.add_functions(vm, functions![warn, warn_explicit, _filters_mutated_lock_held, _acquire_lock, _release_lock]);
    vm.interpreter.threads.fork_handlers.borrow_mut().push(|vm| vm.state::<State>().lock.take_from_lost_owner(vm));
    module.add_functions(vm, functions![lazy_attribute]);
    module.add(vm, "filters", state.filters.get())?;
    module.add(vm, "_onceregistry", state.once_registry.clone())?;
    module.add(vm, "_defaultaction", "default")
}

/// Makes the context variable on demand, so that start-up does not import `_contextvars`.
#[function(name = "__getattr__")]
fn lazy_attribute(vm: &Vm, name: &Str) -> Result<Value> {
    if !name.is("_warnings_context") {
        return Err(vm.attribute_error(format!("module '_warnings' has no attribute '{name}'")));
    }
    let variable = vm.call(&vm.import_from("_contextvars", "ContextVar")?, &[name.into()])?;
    vm.set_attr(&vm.import("_warnings")?, name, variable.clone())?;
    Ok(variable)
}

#[function]
fn _filters_mutated_lock_held(vm: &Vm) {
    vm.state::<State>().version.update(|version| version + 1);
}

#[function]
fn _acquire_lock(vm: &Vm) -> Result<()> {
    vm.state::<State>().lock.acquire(vm)
}

#[function]
fn _release_lock(vm: &Vm) -> Result<()> {
    vm.state::<State>()
        .lock
        .release(vm)
        .then_some(())
        .ok_or_else(|| vm.runtime_error("cannot release un-acquired lock"))
}

/// An attribute of `warnings`, if that has been imported.
fn setting(vm: &Vm, name: &Str) -> Result<Option<Value>> {
    vm.modules().get_str(name!("warnings")).map_or(Ok(None), |module| vm.get_optional_attr(&module, name))
}

/// Where a warning is said to come from.
struct Origin {
    filename: Value,
    lineno: i32,
    module: Value,
    registry: Option<Obj<Dict>>,
    /// The text of the line, if the module's loader gave it.
    line: Option<Value>,
}

fn matches(vm: &Vm, pattern: &Value, text: &Value) -> Result<bool> {
    match pattern.exact::<Str>() {
        _ if pattern.is_none() => Ok(true),
        Some(_) => vm.equal(pattern, text),
        None => vm.is_true(&vm.call_method(pattern, name!("match"), std::slice::from_ref(text))?),
    }
}

/// With `-X context_aware_warnings`, `catch_warnings` keeps its filters in a context variable.
fn current_filters(vm: &Vm) -> Result<Value> {
    if crate::Config::of(vm).context_aware_warnings {
        let context =
            vm.call_method(&vm.import_from("_warnings", "_warnings_context")?, name!("get"), &[Value::none()])?;
        if !context.is_none() {
            return vm.get_attr(&context, name!("_filters"));
        }
    }
    let known = &vm.state::<State>().filters;
    setting(vm, name!("filters"))?.into_iter().for_each(|filters| known.set(filters));
    Ok(known.get())
}

/// The action for a warning, and the filter that chose it.
fn choose_action(vm: &Vm, category: &Value, text: &Value, origin: &Origin) -> Result<(Obj<Str>, Value)> {
    let filters = current_filters(vm)?;
    let filters = filters.downcast::<List>().ok_or_else(|| vm.value_error("_warnings.filters must be a list"))?;
    for (index, filter) in filters.iter().enumerate() {
        let Some([action, message, class, module, lineno]) = filter.downcast::<Tuple>().map(Tuple::items) else {
            return Err(vm.value_error(format!("_warnings.filters item {index} isn't a 5-tuple")));
        };
        let Some(action) = action.downcast::<Str>() else {
            return Err(vm.type_error(format!("action must be a string, not '{}'", action.type_name())));
        };
        if matches(vm, message, text)?
            && matches(vm, module, &origin.module)?
            && vm.is_subclass(category, class)?
            && [0, origin.lineno as isize].contains(&vm.to_clamped_index(lineno)?)
        {
            return Ok((action.to_obj(), filter.clone()));
        }
    }
    let action = setting(vm, name!("defaultaction"))?.unwrap_or_else(|| name!("default").into());
    let action = action.into_obj().map_err(|other| {
        vm.type_error(format!("_warnings.defaultaction must be a string, not '{}'", other.type_name()))
    })?;
    Ok((action, Value::none()))
}

fn was_seen(vm: &Vm, registry: &Dict, key: &Value, remember: bool) -> Result<bool> {
    let version = vm.state::<State>().version.get();
    if registry.get_str(name!("version")).and_then(|known| known.as_i64()) != Some(version) {
        registry.clear();
        registry.set_str(name!("version"), version.into());
    }
    if registry.get(vm, key)?.map_or(Ok(false), |seen| vm.is_true(&seen))? {
        return Ok(true);
    }
    if remember {
        registry.set(vm, key, true.into())?;
    }
    Ok(false)
}

fn is_warning(message: &Value) -> bool {
    message.class().is_subtype(&exc::Warning)
}

fn issue(vm: &Vm, message: &Value, category: &Value, origin: &Origin, source: &Value) -> Result<()> {
    let (text, warning) = match is_warning(message) {
        true => (vm.str(message)?.into(), message.clone()),
        false => (message.clone(), vm.call(category, std::slice::from_ref(message))?),
    };
    let category = if is_warning(message) { message.class().into() } else { category.clone() };
    let key = |lineno: Option<i32>| {
        let parts: Vec<_> = [text.clone(), category.clone()].into_iter().chain(lineno.map(Value::from)).collect();
        Value::from(Tuple::new(vm, parts))
    };
    let registry = origin.registry.as_deref();
    if registry.map_or(Ok(false), |registry| was_seen(vm, registry, &key(Some(origin.lineno)), false))? {
        return Ok(());
    }
    let (action, filter) = choose_action(vm, &category, &text, origin)?;
    let is_repeat = match action.as_ascii().unwrap_or_default() {
        "error" => return Err(vm.raise_value(&warning)),
        "ignore" => true,
        "always" | "all" => false,
        kind @ ("default" | "module" | "once") => {
            registry.map(|registry| registry.set(vm, &key(Some(origin.lineno)), true.into())).transpose()?;
            match (kind, registry) {
                ("once", None) => {
                    let own = setting(vm, name!("onceregistry"))?.and_then(|registry| registry.into_obj().ok());
                    was_seen(vm, own.as_ref().unwrap_or(&vm.state::<State>().once_registry), &key(None), true)?
                }
                ("once", Some(registry)) => was_seen(vm, registry, &key(None), true)?,
                ("module", Some(registry)) => was_seen(vm, registry, &key(Some(0)), true)?,
                _ => false,
            }
        }
        _ => {
            let (action, filter) = (vm.repr(action.as_value())?, vm.repr(&filter)?);
            return Err(vm.runtime_error(format!("Unrecognized action ({action}) in warnings.filters:\n {filter}")));
        }
    };
    if is_repeat { Ok(()) } else { show(vm, warning, category, origin, source) }
}

fn show(vm: &Vm, warning: Value, category: Value, origin: &Origin, source: &Value) -> Result<()> {
    vm.suppress(&exc::ImportError, vm.import("warnings"))?;
    let (Some(show), Some(record)) = (setting(vm, name!("_showwarnmsg"))?, setting(vm, name!("WarningMessage"))?)
    else {
        let (filename, class) = (vm.str(&origin.filename)?, vm.str(&vm.get_attr(&category, name!("__name__"))?)?);
        let line = format!("{filename}:{}: {class}: {}\n", origin.lineno, vm.str(&warning)?);
        return write_to(vm, &crate::sys::required(vm, name!("stderr"))?, &crate::text(vm, &line));
    };
    if !show.class().has(Special::Call) {
        return Err(vm.type_error("warnings._showwarnmsg() must be set to a callable"));
    }
    let (filename, lineno) = (origin.filename.clone(), origin.lineno.into());
    let record = vm.call(
        &record,
        &[warning, category, filename, lineno, Value::none(), origin.line.clone().unwrap_or_default(), source.clone()],
    )?;
    vm.call(&show, &[record]).map(drop)
}

fn module_named_after(vm: &Vm, filename: &Str) -> Value {
    match filename.text().ends_with(name!(".py").text()) {
        _ if filename.is_empty() => name!("<unknown>").into(),
        true => filename.substring(vm, 0..filename.len() - 3).into(),
        false => filename.into(),
    }
}

/// Issues a warning about a line of a file.
pub fn warn_at(vm: &Vm, category: &'static Type, message: &str, filename: &Str, lineno: i32) -> Result<()> {
    let origin = Origin {
        filename: filename.into(),
        lineno,
        module: module_named_after(vm, filename),
        registry: None,
        line: None,
    };
    issue(vm, &crate::text(vm, message), &category.ready().into(), &origin, &Value::none())
}

fn caller_origin(vm: &Vm, level: isize, skipped: &[&Str]) -> Result<Origin> {
    let is_importlib = |frame: &FrameObject| {
        let filename = frame.code().filename.get().to_string();
        filename.contains("importlib") && filename.contains("_bootstrap")
    };
    let is_skipped = |frame: &FrameObject| {
        is_importlib(frame)
            || skipped.iter().any(|prefix| frame.code().filename.get().text().starts_with(prefix.text()))
    };
    let mut frames = std::iter::successors(FrameObject::current(vm), |frame| frame.back(vm)).peekable();
    let is_literal = frames.peek().is_some_and(|frame| is_importlib(frame));
    let mut counted = frames.enumerate().filter(|(depth, frame)| *depth == 0 || is_literal || !is_skipped(frame));
    let (globals, filename, lineno) = match counted.nth(level.max(1) as usize - 1) {
        Some((_, frame)) => {
            let lineno = frame.line().map_or(-1, |line| line as i32);
            (crate::introspection::globals_of(&frame), frame.code().filename.get().to_value(), lineno)
        }
        None => (vm.sys().clone(), name!("<sys>").into(), 0),
    };
    let registry = globals.set_default(vm, &name!("__warningregistry__").into(), Dict::new(vm).as_value())?;
    let module = globals.get_str(name!("__name__")).filter(|name| name.is_none() || name.downcast::<Str>().is_some());
    let module = module.unwrap_or_else(|| name!("<string>").into());
    Ok(Origin { filename, lineno, module, registry: registry.into_obj().ok(), line: None })
}

/// Issues a warning, which the filters may ignore or turn into an exception.
#[function(signature = "(message, category=None, stacklevel=1, source=None, *, skip_file_prefixes=())")]
fn warn(
    vm: &Vm,
    message: &Value,
    category: Option<Value>,
    level: isize,
    source: &Value,
    skipped: &Tuple,
) -> Result<()> {
    let category = match is_warning(message) {
        true => message.class().into(),
        false => category.unwrap_or_else(|| exc::UserWarning.ready().into()),
    };
    if !category.downcast::<Type>().is_some_and(|class| class.is_subtype(&exc::Warning)) {
        return Err(vm.type_error(format!("category must be a Warning subclass, not '{}'", category.type_name())));
    }
    let prefixes = skipped.items().iter().map(|prefix| {
        let complain = || vm.type_error(format!("Found non-str '{}' in skip_file_prefixes.", prefix.type_name()));
        prefix.downcast::<Str>().ok_or_else(complain)
    });
    let level = if skipped.is_empty() { level } else { level.max(2) };
    let origin = caller_origin(vm, level, &prefixes.collect::<Result<Vec<_>>>()?)?;
    if origin.module.is_none() { Ok(()) } else { issue(vm, message, &category, &origin, source) }
}

/// A line of the source that a module's loader has.
fn source_line(vm: &Vm, globals: &Value, lineno: i32) -> Result<Option<Value>> {
    let loader =
        vm.call(&vm.import_from("_frozen_importlib_external", "_bless_my_loader")?, std::slice::from_ref(globals))?;
    let name = globals.downcast::<Dict>().and_then(|globals| globals.get_str(name!("__name__")));
    let Some((get_source, name)) = vm.get_optional_attr(&loader, name!("get_source"))?.zip(name) else {
        return Ok(None);
    };
    // The loader of `__main__` knows the module by another name.
    let source = vm.suppress(&exc::ImportError, vm.call(&get_source, &[name]))?;
    let Some(source) = source.filter(|source| !source.is_none()) else { return Ok(None) };
    let lines = vm.to_list(&vm.call_method(&Str::type_object().into(), name!("splitlines"), &[source])?)?;
    Ok(usize::try_from(i64::from(lineno) - 1).ok().and_then(|index| lines.get(index)))
}

/// Issues a warning about a given place.
#[function(
    signature = "(message, category, filename, lineno, module=<unrepresentable>, registry=None, module_globals=None, source=None)"
)]
fn warn_explicit(
    vm: &Vm,
    message: &Value,
    category: &Value,
    filename: &Str,
    lineno: i32,
    module: Option<Value>,
    registry: Option<Value>,
    module_globals: Option<&Value>,
    source: &Value,
) -> Result<()> {
    if let Some(other) = module_globals.filter(|globals| globals.downcast::<Dict>().is_none()) {
        return Err(vm.type_error(format!("module_globals must be a dict, not '{}'", other.type_name())));
    }
    let registry =
        registry.map(Value::into_obj).transpose().map_err(|_| vm.type_error("'registry' must be a dict or None"))?;
    let module = module.unwrap_or_else(|| module_named_after(vm, filename));
    if module.is_none() {
        return Ok(());
    }
    let line = module_globals.map(|globals| source_line(vm, globals, lineno)).transpose()?.flatten();
    issue(vm, message, category, &Origin { filename: filename.into(), lineno, module, registry, line }, source)
}
