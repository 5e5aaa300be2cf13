//! Forking, and the functions that run around it.

use std::cell::RefCell;
use std::ptr::{null, null_mut};

use imugi_core::{Native, Result, Special, Value, Vm, exc, function, functions};

pub static FUNCTIONS: &[&Native] = functions![fork, forkpty, register_at_fork];

#[derive(Default)]
struct Hooks {
    before: RefCell<Vec<Value>>,
    in_parent: RefCell<Vec<Value>>,
    in_child: RefCell<Vec<Value>>,
}

fn run_hooks(vm: &Vm, hooks: impl IntoIterator<Item = Value>) {
    for hook in hooks {
        if vm.call(&hook, &[]).is_err() {
            vm.report_unraisable("Exception ignored in atfork callback", Some(&hook));
        }
    }
}

pub fn before_fork(vm: &Vm) -> Result<()> {
    let hooks = vm.state::<Hooks>().before.borrow().clone();
    run_hooks(vm, hooks.into_iter().rev());
    // A thread that vanished in the middle of an import would hold this lock for ever.
    vm.call(&vm.import_from("_imp", "acquire_lock")?, &[]).map(drop)
}

pub fn after_fork(vm: &Vm, is_child: bool) -> Result<()> {
    vm.call(&vm.import_from("_imp", "release_lock")?, &[])?;
    let hooks = vm.state::<Hooks>();
    let after = if is_child { &hooks.in_child } else { &hooks.in_parent }.borrow().clone();
    run_hooks(vm, after);
    Ok(())
}

/// Forks by means of `call`, and leaves both processes fit to run Python.
pub fn with_hooks(vm: &Vm, call: impl FnOnce() -> std::io::Result<i32>) -> Result<i32> {
    before_fork(vm)?;
    let process = vm.interpreter.threads.fork(vm, call);
    after_fork(vm, matches!(process, Ok(0)))?;
    process.map_err(|error| vm.os_error(&error, &[]))
}

fn checked_fork(vm: &Vm, caller: &str, call: impl FnOnce() -> std::io::Result<i32>) -> Result<i32> {
    if !vm.interpreter.permissions.get().fork {
        return Err(vm.runtime_error("fork not supported for isolated subinterpreters"));
    } else if vm.interpreter.threads.is_closed() {
        return Err(vm.error(&exc::PythonFinalizationError, "can't fork at interpreter shutdown"));
    }
    audit!(vm, &format!("os.{caller}"))?;
    let process = with_hooks(vm, call)?;
    if process != 0 && vm.interpreter.threads.all().len() > 1 {
        let message = format!(
            "This process (pid={}) is multi-threaded, use of {caller}() may lead to deadlocks in the child.",
            std::process::id()
        );
        // The caller needs the child's id, even if warnings are errors.
        vm.suppress(&exc::Exception, vm.warn(&exc::DeprecationWarning, &message, 1))?;
    }
    Ok(process)
}

/// Copies the process. Returns 0 in the child, and the child's id in the parent.
#[function]
fn fork(vm: &Vm) -> Result<i32> {
    checked_fork(vm, "fork", || attempt!(fork()))
}

/// Like fork, but gives the child a new pseudo-terminal, and returns its master end too.
#[function]
fn forkpty(vm: &Vm) -> Result<(i32, i32)> {
    let mut master = -1;
    let process = checked_fork(vm, "forkpty", || attempt!(forkpty(&raw mut master, null_mut(), null(), null())))?;
    _ = attempt!(fcntl(master, libc::F_SETFD, libc::FD_CLOEXEC));
    Ok((process, master))
}

/// Registers functions to call around a fork. Those for before it are called in reverse order.
#[function(
    signature = "(*, before=<unrepresentable>, after_in_child=<unrepresentable>, after_in_parent=<unrepresentable>)"
)]
fn register_at_fork(vm: &Vm, before: Option<Value>, in_child: Option<Value>, in_parent: Option<Value>) -> Result<()> {
    let hooks = vm.state::<Hooks>();
    let given = [
        ("before", before, &hooks.before),
        ("after_in_child", in_child, &hooks.in_child),
        ("after_in_parent", in_parent, &hooks.in_parent),
    ];
    if given.iter().all(|(_, hook, _)| hook.is_none()) {
        return Err(vm.type_error("At least one argument is required."));
    }
    for (name, hook, _) in &given {
        if let Some(hook) = hook.as_ref().filter(|hook| !hook.class().has(Special::Call)) {
            return Err(vm.type_error(format!("'{name}' must be callable, not {}", hook.class().short_name())));
        }
    }
    given.into_iter().for_each(|(_, hook, list)| list.borrow_mut().extend(hook));
    Ok(())
}
