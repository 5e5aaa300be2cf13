//! Compiles random programs, and compares their results, exits and reference counts with an evaluator's.
//!
//! `IMUGI_SEEDS=start..end` chooses other programs; a single one is printed before and after optimisation.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod evaluator;
mod generator;
mod runtime;

use imugi_backend::{Backend, ExitKind, Linker};
use runtime::{Ending, Runtime};

const CONTEXT: u64 = 0x1234_5678_9abc;

/// Returns whether the run could be compared to its very end.
fn run(linker: &Linker, runtime: &mut Runtime, graph: &imugi_ir::Graph, world: u64) -> bool {
    runtime.reset(world, false);
    let expected = evaluator::evaluate(graph, runtime);
    runtime.reset(world, true);
    // SAFETY: this is the stub's documented signature.
    let enter: extern "C" fn(*mut Runtime, *mut u64, usize) -> u64 = unsafe { std::mem::transmute(linker.enter()) };
    let result = enter(runtime, runtime.frame.as_mut_ptr(), runtime.code);
    let (kind, ending) = runtime
        .ending
        .take()
        .unwrap_or_else(|| (ExitKind::Guard, Ending { reason: None, world: runtime.world(&[(0, vec![result])]) }));
    runtime.release(result);
    runtime.audit();
    let may_interrupt = kind == ExitKind::Interrupt || expected.has_nan;
    if expected.ending.as_ref() == Some(&ending) {
        return true;
    }
    if expected.optional.contains(&ending) || (may_interrupt && expected.boundaries.contains(&ending.world)) {
        return false;
    }
    assert!(expected.ending.is_none(), "expected {:?}, got {ending:?}", expected.ending);
    false
}

#[test]
fn compiled_code_agrees_with_the_evaluator() {
    let seeds = std::env::var("IMUGI_SEEDS").unwrap_or("0..600".into());
    let (start, end) = seeds.split_once("..").unwrap();
    let seeds = start.parse::<u64>().unwrap()..end.parse().unwrap();
    let mut backend = Backend::new(Runtime::target());
    backend.check_allocation();
    let linker = Linker::new(&Runtime::target()).unwrap();
    let mut runtime = Runtime::new();
    let mut completed = 0;
    for seed in seeds.clone() {
        println!("seed {seed}");
        let graph = generator::generate(seed, &runtime);
        let mut optimised = graph.clone();
        imugi_ir::optimize(&mut optimised);
        if seeds.end - seeds.start == 1 {
            println!("{graph}\n{optimised}");
        }
        if seed % 2 == 0 {
            optimised.fix_symbols();
        }
        let mut code = backend.compile(&optimised).unwrap();
        let executable = linker.link(&mut code.bytes, &code.relocations, &graph.symbols, CONTEXT).unwrap();
        runtime.symbols.clone_from(&graph.symbols);
        (runtime.code, runtime.exits) = (executable.address(), code.exits);
        completed += (0..3).filter(|world| run(&linker, &mut runtime, &graph, 3 * seed + world)).count();
    }
    println!("{completed} runs were compared in full");
    assert!(completed >= seeds.count(), "only {completed} runs could be compared in full");
}
