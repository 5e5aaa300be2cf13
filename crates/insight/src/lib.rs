//! Gathers the data behind `--explain`, `--profile` and `-X perf`. The Python package `_imugi_insight` words it and draws it.

/// A dict with these names as its keys.
macro_rules! record {
    ($vm:expr, { $($key:ident: $value:expr),* $(,)? }) => {
        (|| -> imugi_core::Result<imugi_core::Value> {
            let record = imugi_core::Dict::new($vm);
            $(record.set_str(
                imugi_core::Str::intern(stringify!($key)),
                imugi_core::IntoValue::into_result($value, $vm)?,
            );)*
            Ok(record.into())
        })()
    };
}

mod bodies;
mod journal;
mod module;
mod perf_map;
mod sampler;
mod sites;
mod symbols;

use std::cell::Cell;

use imugi_core::{Result, Value, Vm};
use imugi_system::{Config, ModuleInitializer, os_text};

use crate::journal::Journal;

pub static MODULES: &[(&str, ModuleInitializer)] = &[("_imugi", module::initialize)];

/// The process that is to report. Those that it forks are not.
#[derive(Default)]
struct Reporter(Cell<u32>);

fn list(values: impl IntoIterator<Item = Result<Value>>) -> Result<Vec<Value>> {
    values.into_iter().collect()
}

/// Starts what the command line asks for.
pub fn start(vm: &Vm) {
    let insight = &Config::of(vm).insight;
    if insight.perf {
        perf_map::start(vm);
    }
    if insight.explain.is_some() {
        Journal::of(vm).keep_history(vm);
    }
    if insight.profile || insight.explain.is_some() {
        vm.state::<Reporter>().0.set(std::process::id());
        Journal::of(vm).keep_code(vm);
        sampler::start(vm, insight.profile);
    }
}

/// Reports on a program that has ended.
pub fn report(vm: &Vm) {
    let insight = &Config::of(vm).insight;
    if !insight.profile && insight.explain.is_none() || vm.state::<Reporter>().0.get() != std::process::id() {
        return;
    }
    sampler::stop(vm);
    Journal::of(vm).close(vm);
    // The program's tracer, its audit hooks, its collector and its limit on recursion are not for the report.
    imugi_interpreter::monitor::set_trace(vm, vm, None);
    imugi_interpreter::monitor::set_profile(vm, vm, None);
    imugi_core::ops::audit::HAS_HOOKS.store(false, std::sync::atomic::Ordering::Relaxed);
    vm.interpreter.collector.enabled.set(false);
    vm.recursion_limit.update(|limit| limit.max(1000));
    let outcome = (|| {
        let request = record!(vm, {
            explain: insight.explain.as_deref(),
            profile: insight.profile,
            report: insight.report.as_ref().map(|path| os_text(vm, path)),
        })?;
        let library = os_text(vm, imugi_system::library_folder(Config::of(vm)));
        vm.sys().set_str(imugi_core::name!("path"), imugi_core::List::new(vm, [library.into()]).into());
        vm.call(&vm.import_from("_imugi_insight", "main")?, &[request])
    })();
    if outcome.is_err() {
        vm.report_unraisable("Exception ignored while making the report", None);
    }
}
