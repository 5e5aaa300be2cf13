//! `gc`: control of the cycle collector.

use std::cell::Cell;
use std::time::Instant;

use imugi_core::heap::{collector, trace_object};
use imugi_core::{BuiltinFunction, Dict, List, Module, Obj, Object, Result, Value, Vm, function, functions, name};

use imugi_interpreter::frame::Frame;

use crate::report::write_error;

struct Settings {
    /// The collector has two generations and uses only the first threshold. These are kept for `get_threshold`.
    later_thresholds: Cell<[i64; 2]>,
    garbage: Obj<List>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { later_thresholds: Cell::new([10, 10]), garbage: List::empty(Vm::current()) }
    }
}

const DEBUG_STATS: i32 = 1;
const DEBUG_COLLECTABLE: i32 = 2;
const DEBUG_SAVEALL: i32 = 32;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![collect, disable, enable, isenabled, get_count, get_stats, is_tracked]);
    module.add_functions(vm, functions![get_threshold, set_threshold, get_debug, set_debug, is_finalized]);
    module.add_functions(vm, functions![get_objects, get_referents, get_referrers, freeze, unfreeze, get_freeze_count]);
    for (name, bits) in [("STATS", 1), ("COLLECTABLE", 2), ("UNCOLLECTABLE", 4), ("SAVEALL", 32), ("LEAK", 38)] {
        module.add(vm, &format!("DEBUG_{name}"), bits)?;
    }
    let collector = &vm.interpreter.collector;
    let callbacks = collector.callbacks.get().unwrap_or_else(|| List::empty(vm));
    collector.callbacks.set(Some(callbacks.clone()));
    collector.delegate.set(Some(BuiltinFunction::unbound(vm, collect_visibly::NATIVE).into()));
    module.add(vm, "callbacks", callbacks)?;
    module.add(vm, "garbage", vm.state::<Settings>().garbage.clone())
}

fn record(vm: &Vm, fields: [(&str, usize); 3]) -> Value {
    let dict = Dict::new(vm);
    fields.into_iter().for_each(|(key, count)| dict.set_str(imugi_core::Str::intern(key), count.into()));
    dict.into()
}

fn notify(vm: &Vm, phase: Value, generation: usize, collected: usize) {
    for callback in vm.interpreter.collector.callbacks.get().map(|list| list.to_vec()).unwrap_or_default() {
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
    Ok(if vm.interpreter.collector.is_busy.replace(true) { 0 } else { collect_visibly(vm, generation) })
}

fn population(vm: &Vm, generation: usize) -> usize {
    collector::objects_by_generation(vm, |own| own == generation).len()
}

/// Collects garbage, and prints each piece of it.
fn list_garbage(vm: &Vm, is_full: bool) {
    let (found, collector) = (List::empty(vm), &vm.interpreter.collector);
    let saved = collector.saved_garbage.replace(Some(found.clone()));
    collector::collect(vm, is_full);
    vm.run_deferred();
    for object in found.iter() {
        write_error(vm, &format!("gc: collectable <{} {:#x}>\n", object.type_name(), object.word()));
    }
    collector.saved_garbage.set(saved.clone());
    if let Some(saved) = saved {
        return saved.extend_from_list(&found);
    }
    // The pieces survived being listed, and are old now.
    let total = collector.collected.get();
    drop(found);
    collector::collect(vm, true);
    collector.collected.set(total);
}

/// A collection that callbacks and debugging output report. The caller has marked the collector busy.
#[function]
fn collect_visibly(vm: &Vm, generation: usize) -> usize {
    let collector = &vm.interpreter.collector;
    notify(vm, name!("start").into(), generation, 0);
    let (debug, before, start) = (collector.debug.get(), collector.collected.get(), Instant::now());
    if debug & DEBUG_STATS != 0 {
        let [young, middle, old, frozen] = std::array::from_fn(|generation| population(vm, generation));
        write_error(vm, &format!("gc: collecting generation {generation}...\n"));
        write_error(vm, &format!("gc: objects in each generation: {young} {middle} {old}\n"));
        write_error(vm, &format!("gc: objects in permanent generation: {frozen}\n"));
    }
    if debug & DEBUG_COLLECTABLE != 0 {
        list_garbage(vm, generation > 0);
    } else {
        collector::collect(vm, generation > 0);
        vm.run_deferred();
    }
    let collected = collector.collected.get() - before;
    if debug & DEBUG_STATS != 0 {
        let seconds = start.elapsed().as_secs_f64();
        write_error(vm, &format!("gc: done, {collected} unreachable, 0 uncollectable, {seconds:.4}s elapsed\n"));
    }
    notify(vm, name!("stop").into(), generation, collected);
    collector.is_busy.set(false);
    collected
}

/// Makes later collections ignore every object that exists now.
#[function]
fn freeze(vm: &Vm) {
    collector::freeze(vm, true);
}

/// Returns the frozen objects to the oldest generation.
#[function]
fn unfreeze(vm: &Vm) {
    collector::freeze(vm, false);
}

/// Returns the number of frozen objects.
#[function]
fn get_freeze_count(vm: &Vm) -> usize {
    population(vm, collector::PERMANENT)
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
    vm.interpreter.collector.debug.get()
}

/// Sets the debugging flags, which are the DEBUG_ constants.
#[function]
fn set_debug(vm: &Vm, flags: i32) {
    let (collector, garbage) = (&vm.interpreter.collector, &vm.state::<Settings>().garbage);
    collector.debug.set(flags);
    collector.saved_garbage.set((flags & DEBUG_SAVEALL != 0).then(|| garbage.to_obj()));
}

/// Returns whether the collector examines an object.
#[function]
fn is_tracked(obj: &Value) -> bool {
    collector::is_tracked(obj)
}

/// Returns whether an object's finaliser has run.
#[function]
fn is_finalized(obj: &Value) -> bool {
    collector::is_finalized(obj)
}

/// Returns the objects that the collector examines.
#[function(signature = "(generation=None)")]
fn get_objects(vm: &Vm, generation: Option<isize>) -> Result<Vec<Value>> {
    vm.audit("gc.get_objects", || [generation.unwrap_or(-1).into()])?;
    match generation {
        None | Some(-1) => Ok(collector::objects_by_generation(vm, |own| own != collector::PERMANENT)),
        Some(wanted @ 0..=2) => Ok(collector::objects_by_generation(vm, |own| own == wanted as usize)),
        Some(3..) => {
            Err(vm.value_error("generation parameter must be less than the number of available generations (3)"))
        }
        Some(_) => Err(vm.value_error("generation parameter cannot be negative")),
    }
}

fn each_referent(object: &Value, mut action: impl FnMut(&Value)) {
    if let Some(header) = object.header() {
        trace_object(header, &mut action, true);
    }
    // The collector takes a running generator's variables for roots, and so does not trace them.
    let own = imugi_interpreter::GeneratorCore::of(object).map(|generator| std::ptr::from_ref(generator.frame()));
    let vm = own.map(|_| Vm::current());
    let mut frames = std::iter::successors(vm.and_then(Frame::current), |frame| frame.caller(vm?));
    if let Some(frame) = frames.find(|&frame| own == Some(frame)) {
        frame.registers().iter().filter_map(|register| register.get()).for_each(|value| action(&value));
    }
}

/// Returns the objects that these refer to.
#[function]
fn get_referents(vm: &Vm, objs: &[Value]) -> Result<Vec<Value>> {
    vm.audit("gc.get_referents", || [imugi_core::Tuple::from_slice(vm, objs).into()])?;
    let mut referents = Vec::new();
    objs.iter().for_each(|object| each_referent(object, |referent| referents.push(referent.clone())));
    Ok(referents)
}

/// Returns the objects that refer to any of these.
#[function]
fn get_referrers(vm: &Vm, objs: &[Value]) -> Result<Vec<Value>> {
    vm.audit("gc.get_referrers", || [imugi_core::Tuple::from_slice(vm, objs).into()])?;
    let mut referrers = collector::all_objects(vm);
    referrers.retain(|candidate| {
        let mut refers = false;
        each_referent(candidate, |referent| refers |= objs.iter().any(|target| target.is(referent)));
        refers
    });
    Ok(referrers)
}
