//! Ends a program in good order. Every finaliser runs, but nothing is freed: the process is about to end.

use std::collections::HashMap;

use imugi_core::heap::{collector, trace_object};
use imugi_core::{Module, Result, Str, Value, Vm, name};

use crate::modules::atexit;
use crate::{report, sys};

/// Finalisers may make more objects with finalisers, without end.
const ROUNDS: usize = 4;

/// Returns whether all output was written.
pub fn finish(vm: &Vm) -> bool {
    vm.run_deferred();
    if let Some(threading) = vm.modules().get_str(name!("threading"))
        && vm.call_method(&threading, name!("_shutdown"), &[]).is_err()
    {
        vm.report_unraisable("Exception ignored on threading shutdown", None);
    }
    atexit::run_callbacks(vm);
    let was_written = flush_streams(vm);
    vm.interpreter.threads.close();
    vm.state::<sys::State>().is_finalizing.set(true);
    for _ in 0..ROUNDS {
        let pending = finalization_order(vm);
        if pending.is_empty() {
            break;
        }
        pending.iter().for_each(|object| collector::finalize(vm, object));
    }
    release_main_module(vm);
    was_written && flush_streams(vm)
}

/// As in CPython, weak references among `__main__`'s variables call back if nothing else holds its namespace.
fn release_main_module(vm: &Vm) {
    let has_callback =
        |(_, value): (Value, Value)| value.downcast::<imugi_core::WeakRef>().is_some_and(|weak| weak.callback.is_set());
    let is_watched = |main: Value| main.downcast::<Module>().is_some_and(|main| main.dict(vm).iter().any(has_callback));
    if vm.modules().get_str(name!("__main__")).is_some_and(is_watched) {
        vm.modules().remove_str(name!("__main__"));
        vm.run_deferred();
    }
}

fn flush_if_open(vm: &Vm, name: &Str) -> Result<()> {
    let Some(stream) = sys::optional(vm, name) else { return Ok(()) };
    let closed = vm.get_attr(&stream, name!("closed")).and_then(|closed| vm.is_true(&closed));
    vm.take_exception();
    if closed.unwrap_or(false) { Ok(()) } else { report::flush(vm, name) }
}

fn flush_streams(vm: &Vm) -> bool {
    let stdout = flush_if_open(vm, name!("stdout"));
    if stdout.is_err() {
        vm.report_unraisable("Exception ignored while flushing sys.stdout", None);
    }
    let stderr = flush_if_open(vm, name!("stderr"));
    // A program that replaced a stream may have left output in the original.
    _ = [name!("__stdout__"), name!("__stderr__")].map(|original| flush_if_open(vm, original));
    vm.take_exception();
    stdout.is_ok() && stderr.is_ok()
}

/// The objects with finalisers still to run, apart from the standard streams.
///
/// Python's finalisers come first, led by `__main__`'s variables, since they may write to files. Each object comes
/// before those that it holds, so that a text file is flushed before its buffer is closed.
fn finalization_order(vm: &Vm) -> Vec<Value> {
    let objects = collector::awaiting_finalizer(vm);
    let indices: HashMap<u64, usize> = objects.iter().map(Value::word).zip(0..).collect();
    let held_by = |holder: &Value| {
        let mut held = Vec::new();
        let visit = &mut |referent: &Value| held.extend(indices.get(&referent.word()));
        holder.header().inspect(|header| trace_object(header, visit, false));
        held
    };
    let children: Vec<Vec<usize>> = objects.iter().map(held_by).collect();
    let mut holders = vec![0usize; objects.len()];
    children.iter().flatten().for_each(|&child| holders[child] += 1);

    let mut is_placed = vec![false; objects.len()];
    let mut place = |root: usize, order: &mut Vec<usize>| {
        let mut stack = vec![root];
        while let Some(index) = stack.pop() {
            if !std::mem::replace(&mut is_placed[index], true) {
                order.push(index);
                stack.extend(children[index].iter().rev());
            }
        }
    };
    let index_of = |value: Value| indices.get(&value.word()).copied();
    let streams = [name!("__stdin__"), name!("__stdout__"), name!("__stderr__")];
    streams
        .iter()
        .filter_map(|name| index_of(vm.sys().get_str(name)?))
        .for_each(|stream| place(stream, &mut Vec::new()));

    let main = vm.modules().get_str(name!("__main__")).and_then(|main| Some(main.downcast::<Module>()?.dict(vm)));
    let variables = main.iter().flat_map(|globals| globals.iter()).filter_map(|(_, value)| index_of(value));
    let outermost = variables.chain(0..objects.len()).filter(|&index| holders[index] == 0);
    let mut order = Vec::new();
    outermost.chain(0..objects.len()).for_each(|root| place(root, &mut order));
    order.sort_by_key(|&index| objects[index].class().builtin_base().spec().name.starts_with("_io."));
    order.into_iter().map(|index| objects[index].clone()).collect()
}
