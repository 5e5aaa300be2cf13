//! The functions of `sys` that install hooks, and the default hooks.

use imugi_core::{Args, Exception, Native, Result, Special, Value, Vm, exc, function, functions, name};
use imugi_interpreter::{AsyncGeneratorHooks, OriginDepth};

use imugi_scalars::codecs;

use super::required;
use crate::builtins::write_to;
use crate::records::Record;
use crate::{Config, report};

pub static ALL: &[&Native] = functions![
    addaudithook,
    audit,
    breakpointhook,
    displayhook,
    excepthook,
    unraisablehook,
    get_asyncgen_hooks,
    set_asyncgen_hooks,
    get_coroutine_origin_tracking_depth,
    set_coroutine_origin_tracking_depth
];

static ASYNC_GENERATOR_HOOKS: Record =
    Record { name: "asyncgen_hooks", fields: &["firstiter", "finalizer"], visible: 2 };

/// Adds a function that receives every auditing event.
#[function(signature = "(hook)")]
fn addaudithook(vm: &Vm, hook: Value) -> Result<()> {
    if vm.suppress(&exc::Exception, vm.audit("sys.addaudithook", || []))?.is_some() {
        vm.add_audit_hook(hook);
    }
    Ok(())
}

/// Passes an event to the auditing hooks.
#[function]
fn audit(vm: &Vm, event: &str, args: &[Value]) -> Result<()> {
    vm.audit(event, || args.to_vec())
}

/// Calls the function that PYTHONBREAKPOINT names, by default pdb.set_trace.
#[function]
fn breakpointhook(vm: &Vm, args: Args<'_>) -> Result<Value> {
    let setting =
        std::env::var("PYTHONBREAKPOINT").ok().filter(|name| !name.is_empty() && !Config::of(vm).ignore_environment);
    let target = setting.as_deref().unwrap_or("pdb.set_trace");
    if target == "0" {
        return Ok(Value::none());
    }
    let (module, function) = target.rsplit_once('.').unwrap_or(("builtins", target));
    match vm.suppress(&exc::Exception, vm.import_from(module, function))? {
        Some(hook) => vm.call_args(&hook, args),
        None => {
            let message = format!("Ignoring unimportable $PYTHONBREAKPOINT: \"{target}\"");
            vm.warn(&exc::RuntimeWarning, &message, 0).map(|()| Value::none())
        }
    }
}

/// Prints a value that is not None, and saves it as builtins._.
#[function]
fn displayhook(vm: &Vm, object: &Value) -> Result<()> {
    if object.is_none() {
        return Ok(());
    }
    vm.builtins().set_str(name!("_"), Value::none());
    let stdout = required(vm, name!("stdout"))?;
    if vm.suppress(&exc::UnicodeEncodeError, write_to(vm, &stdout, vm.repr(object)?.as_value()))?.is_none() {
        let (encoding, text) = (vm.str(&vm.get_attr(&stdout, name!("encoding"))?)?.to_string(), vm.repr(object)?);
        let escaped = codecs::encode(vm, &text, &encoding, "backslashreplace")?;
        write_to(vm, &stdout, codecs::decode(vm, escaped.as_slice(), &encoding, "strict")?.as_value())?;
    }
    write_to(vm, &stdout, &name!("\n").into())?;
    vm.builtins().set_str(name!("_"), object.clone());
    Ok(())
}

/// Prints an exception and its traceback to sys.stderr.
#[function]
fn excepthook(vm: &Vm, _exctype: &Value, value: &Value, traceback: Value) {
    if let Some(exception) = value.downcast::<Exception>().filter(|exception| !exception.traceback.is_set()) {
        exception.traceback.set(Some(traceback).filter(Value::is_exactly::<imugi_interpreter::Traceback>));
    }
    report::display(vm, value);
}

/// Prints an exception that could not be raised.
#[function]
fn unraisablehook(vm: &Vm, unraisable: &Value) -> Result<()> {
    report::write_unraisable(vm, unraisable)
}

/// Returns the functions that are told of asynchronous generators' first use and abandonment.
#[function]
fn get_asyncgen_hooks(vm: &Vm) -> Result<Value> {
    let hooks = vm.state::<AsyncGeneratorHooks>();
    ASYNC_GENERATOR_HOOKS
        .instance(vm, [&hooks.first_iteration, &hooks.finalizer].map(|hook| hook.get().unwrap_or_default()).into())
}

/// Sets the functions that are told of asynchronous generators' first use and abandonment.
#[function(signature = "(firstiter=<unrepresentable>, finalizer=<unrepresentable>)")]
fn set_asyncgen_hooks(vm: &Vm, firstiter: Option<Value>, finalizer: Option<Value>) -> Result<()> {
    let hooks = vm.state::<AsyncGeneratorHooks>();
    let changes = [("finalizer", &hooks.finalizer, finalizer), ("firstiter", &hooks.first_iteration, firstiter)];
    for (name, _, hook) in &changes {
        if let Some(hook) = hook.as_ref().filter(|hook| !hook.is_none() && !hook.class().has(Special::Call)) {
            return Err(vm.type_error(format!("callable {name} expected, got {}", hook.type_name())));
        }
    }
    for (name, field, hook) in changes {
        if let Some(hook) = hook {
            vm.audit(&format!("sys.set_asyncgen_hooks_{name}"), || [])?;
            field.set(Some(hook).filter(|hook| !hook.is_none()));
        }
    }
    Ok(())
}

/// Returns how many frames this thread's new coroutines record as their origin.
#[function]
fn get_coroutine_origin_tracking_depth(vm: &Vm) -> usize {
    vm.thread_state::<OriginDepth>().0.get()
}

/// Sets how many frames this thread's new coroutines record as their origin.
#[function(signature = "(depth)")]
fn set_coroutine_origin_tracking_depth(vm: &Vm, depth: i32) -> Result<()> {
    OriginDepth::set(vm, usize::try_from(depth).map_err(|_| vm.value_error("depth must be >= 0"))?);
    Ok(())
}
