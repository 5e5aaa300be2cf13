//! `_imugi`. `_imugi.pyi` gives the shapes of what it returns.

use imugi_core::{Bytes, Module, Result, Str, Value, Vm, function, functions};
use imugi_interpreter::Code;
use imugi_interpreter::body::Body;

use crate::bodies::{self, Bodies};
use crate::journal::Journal;
use crate::perf_map::{self, PerfMap};
use crate::{sampler, sites};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![keep_history, codes, entry_points, instructions, compilations, refusals]);
    module.add_functions(vm, functions![listing, decode_source, samples, set_perf_map, has_perf_map]);
    Ok(())
}

/// Those that a tracer has had made come last.
fn bodies_of(vm: &Vm, code: &Code) -> Vec<&'static Body> {
    code.all_bodies().into_iter().filter_map(|body| Bodies::of(vm).at(bodies::address(body))).collect()
}

fn addresses(vm: &Vm, code: &Code) -> Vec<usize> {
    bodies_of(vm, code).into_iter().map(bodies::address).collect()
}

/// Starts to record what the JIT does, unless it is being recorded.
#[function]
fn keep_history(vm: &Vm) {
    Journal::of(vm).keep_history(vm);
}

/// Returns the code objects that have run.
#[function]
fn codes(vm: &Vm) -> Vec<Value> {
    Bodies::of(vm).codes()
}

/// Returns the places at which compiled code can take over, with their visits.
#[function]
fn entry_points(vm: &Vm, code: &Code) -> Result<Vec<Value>> {
    Ok(bodies_of(vm, code).into_iter().map(|body| sites::entry_points(vm, body)).collect::<Result<Vec<_>>>()?.concat())
}

/// Returns the register code, with the types that it has met.
#[function]
fn instructions(vm: &Vm, code: &Code) -> Result<Vec<Value>> {
    bodies_of(vm, code).first().map_or(Ok(Vec::new()), |body| sites::instructions(vm, body))
}

/// Returns the compilations of the code, and those that it was inlined in.
#[function]
fn compilations(vm: &Vm, code: &Code) -> Result<Vec<Value>> {
    Journal::of(vm).compilations(vm, &addresses(vm, code))
}

/// Returns the times that the JIT would not compile the code.
#[function]
fn refusals(vm: &Vm, code: &Code) -> Result<Vec<Value>> {
    Journal::of(vm).refusals(vm, &addresses(vm, code))
}

/// Returns the IR and the machine code of the compilation at an address.
#[function]
fn listing(vm: &Vm, address: usize) -> Result<(Vec<Value>, Vec<Value>)> {
    Journal::of(vm).listing(vm, address)
}

/// Returns a source file's text, as the compiler would read it.
#[function]
fn decode_source(vm: &Vm, data: &Bytes, filename: &Str) -> Result<String> {
    imugi_system::source::decode(vm, data.as_slice(), filename)
}

/// Returns what the sampler has found.
#[function]
fn samples(vm: &Vm) -> Result<Value> {
    sampler::results(vm)
}

/// Starts or stops naming compiled code for perf.
#[function]
fn set_perf_map(vm: &Vm, is_active: bool) {
    if is_active { perf_map::start(vm) } else { vm.state::<PerfMap>().is_active.set(false) }
}

/// Returns whether compiled code is being named for perf.
#[function]
fn has_perf_map(vm: &Vm) -> bool {
    vm.state::<PerfMap>().is_active.get()
}
