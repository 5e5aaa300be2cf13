//! `gc`: control of the cycle collector.

use std::cell::{Cell, OnceCell};

use imugi_core::heap::{collector, trace_object};
use imugi_core::{Dict, Header, List, Module, Obj, Result, Value, Visitor, Vm, function, functions, name};

struct Settings {
    /// The collector has two generations and uses only the first threshold. These are kept for `get_threshold`.
    later_thresholds: Cell<[i64; 2]>,
    debug: Cell<i32>,
    is_collecting: Cell<bool>,
    callbacks: OnceCell<Obj<List>>,
}

impl Default for Settings {
    fn default() -> Settings {
        let (debug, is_collecting, callbacks) = Default::default();
        Settings { later_thresholds: Cell::new([10, 10]), debug, is_collecting, callbacks }
    }
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![collect, disable, enable, isenabled, get_count, get_stats, is_tracked]);
    module.add_functions(vm, functions![get_threshold, set_threshold, get_debug, set_debug, is_finalized]);
    module.add_functions(vm, functions![get_objects, get_referents, get_referrers]);
    for (name, bits) in [("STATS", 1), ("COLLECTABLE", 2), ("UNCOLLECTABLE", 4), ("SAVEALL", 32), ("LEAK", 38)] {
        module.add(vm, &format!("DEBUG_{name}"), bits)?;
    }
    module.add(vm, "callbacks", vm.state::<Settings>().callbacks.get_or_init(|| List::empty(vm)).clone())?;
    module.add(vm, "garbage", List::empty(vm))
}

fn record(vm: &Vm, fields: [(&str, usize); 3]) -> Value {
    let dict = Dict::new(vm);
    fields.into_iter().for_each(|(key, count)| dict.set_str(imugi_core::Str::intern(key), count.into()));
    dict.into()
}

fn notify(vm: &Vm, phase: Value, generation: usize, collected: usize) {
    for callback in vm.state::<Settings>().callbacks.get().map(|list| list.to_vec()).unwrap_or_default() {
        let info = record(vm, [("generation", generation), ("collected", collected), ("uncollectable", 0)]);
        if vm.call(&callback, &[phase.clone(), info]).is_err() {
            vm.report_unraisable_in("Exception ignored while calling GC callback", &callback);
        }
    }
}

/// Collects garbage, and returns the number of unreachable objects.
#[function(signature = "(generation=2)")]
pub fn collect(vm: &Vm, generation: i32) -> Result<usize> {
    let generation @ 0..=2 = generation as usize else { return Err(vm.value_error("invalid generation")) };
    let (is_collecting, total) = (&vm.state::<Settings>().is_collecting, &vm.interpreter.collector.collected);
    if is_collecting.replace(true) {
        return Ok(0);
    }
    notify(vm, name!("start").into(), generation, 0);
    let before = total.get();
    collector::collect(vm, generation > 0);
    vm.run_deferred();
    let collected = total.get() - before;
    notify(vm, name!("stop").into(), generation, collected);
    is_collecting.set(false);
    Ok(collected)
}

/// Turns automatic collection on.
#[function]
fn enable(vm: &Vm) {
    vm.interpreter.collector.enabled.set(true);
}

/// Turns automatic collection off.
#[function]
fn disable(vm: &Vm) {
    vm.interpreter.collector.enabled.set(false);
}

/// Returns whether automatic collection is on.
#[function]
fn isenabled(vm: &Vm) -> bool {
    vm.interpreter.collector.enabled.get()
}

/// Returns the growth since the last collection, in the threshold's units, for each generation.
#[function]
fn get_count(vm: &Vm) -> (usize, usize, usize) {
    (collector::growth(vm), 0, 0)
}

/// Returns a dict of statistics for each generation.
#[function]
fn get_stats(vm: &Vm) -> Vec<Value> {
    let collector = &vm.interpreter.collector;
    let [young, full] = collector.collections.each_ref().map(Cell::get);
    let generations = [(young, 0), (0, 0), (full, collector.collected.get())];
    generations
        .map(|(runs, found)| record(vm, [("collections", runs), ("collected", found), ("uncollectable", 0)]))
        .into()
}

/// Returns the collection thresholds.
#[function]
fn get_threshold(vm: &Vm) -> (usize, i64, i64) {
    let [second, third] = vm.state::<Settings>().later_thresholds.get();
    (vm.interpreter.collector.threshold.get(), second, third)
}

/// Sets the collection thresholds. A first threshold of zero stops automatic collection.
#[function]
fn set_threshold(vm: &Vm, threshold0: i32, threshold1: Option<i64>, threshold2: Option<i64>) {
    vm.interpreter.collector.threshold.set(threshold0.max(0) as usize);
    let later = &vm.state::<Settings>().later_thresholds;
    later.update(|[second, third]| [threshold1.unwrap_or(second), threshold2.unwrap_or(third)]);
}

/// Returns the debugging flags.
#[function]
fn get_debug(vm: &Vm) -> i32 {
    vm.state::<Settings>().debug.get()
}

/// Sets the debugging flags. Only DEBUG_UNCOLLECTABLE is supported, and nothing is uncollectable.
#[function]
fn set_debug(vm: &Vm, flags: i32) -> Result<()> {
    if flags & !4 != 0 {
        return Err(vm.not_implemented_error("the collector has no debugging output"));
    }
    vm.state::<Settings>().debug.set(flags);
    Ok(())
}

/// Returns whether the collector examines an object.
#[function]
fn is_tracked(obj: &Value) -> bool {
    obj.header().and_then(Header::pre_header).is_some()
}

/// Returns whether an object's finaliser has run.
#[function]
fn is_finalized(obj: &Value) -> bool {
    collector::is_finalized(obj)
}

/// Returns the objects that the collector examines.
#[function(signature = "(generation=None)")]
fn get_objects(vm: &Vm, generation: Option<isize>) -> Result<Vec<Value>> {
    match generation {
        None | Some(-1) => Ok(collector::all_objects(vm)),
        Some(0..=2) => Err(vm.not_implemented_error("objects cannot be listed by generation")),
        Some(3..) => {
            Err(vm.value_error("generation parameter must be less than the number of available generations (3)"))
        }
        Some(_) => Err(vm.value_error("generation parameter cannot be negative")),
    }
}

fn each_referent(object: &Value, mut action: impl FnMut(&Value)) {
    if let Some(header) = object.header() {
        trace_object(header, &mut Visitor { visit: &mut action, immediates: true });
    }
}

/// Returns the objects that these refer to.
#[function]
fn get_referents(objs: &[Value]) -> Vec<Value> {
    let mut referents = Vec::new();
    objs.iter().for_each(|object| each_referent(object, |referent| referents.push(referent.clone())));
    referents
}

/// Returns the objects that refer to any of these.
#[function]
fn get_referrers(vm: &Vm, objs: &[Value]) -> Vec<Value> {
    let mut referrers = collector::all_objects(vm);
    referrers.retain(|candidate| {
        let mut refers = false;
        each_referent(candidate, |referent| refers |= objs.iter().any(|target| target.is(referent)));
        refers
    });
    referrers
}
