//! The passes, and the order in which they run.

mod dead_code;
mod escape;
mod ownership;
mod simplify;
mod sink_boxes;
#[cfg(test)]
mod tests;
mod thread_jumps;
mod tidy;
mod unbox_params;

use crate::rewrite::Substitution;
use crate::{Graph, Kinds, Op, Repr, StateId, verify};
use simplify::Stage;

/// Each round can remove one level of nested objects.
const MAX_ROUNDS: usize = 6;

/// Runs every pass. Afterwards references are explicit and the graph is ready for a back end.
pub fn optimize(graph: &mut Graph) {
    check(graph, "building");
    prepare(graph);
    for _ in 0..MAX_ROUNDS {
        let mut changed = run(graph, "simplifying", |graph| simplify::run(graph, Stage::Early));
        run(graph, "removing dead code", dead_code::run);
        changed |= run(graph, "unboxing parameters", unbox_params::run);
        changed |= run(graph, "threading jumps", thread_jumps::run);
        changed |= run(graph, "escape analysis", escape::run);
        if !changed {
            break;
        }
    }
    run(graph, "simplifying with ranges", |graph| simplify::run(graph, Stage::Last));
    run(graph, "removing dead code", dead_code::run);
    run(graph, "sinking boxes", sink_boxes::run);
    run(graph, "counting references", ownership::run);
}

fn run<T>(graph: &mut Graph, name: &str, pass: impl FnOnce(&mut Graph) -> T) -> T {
    graph.origin = StateId::NONE;
    let result = pass(graph);
    check(graph, name);
    result
}

fn check(graph: &Graph, after: &str) {
    if cfg!(debug_assertions)
        && let Err(problem) = verify(graph)
    {
        panic!("invalid graph after {after}: {problem}\n{graph}");
    }
}

/// Establishes what passes rely on: boxes and new objects have their true kinds, and only what can exit has an exit.
fn prepare(graph: &mut Graph) {
    for instruction in &mut graph.nodes {
        let op = instruction.op;
        if let Some(boxing) = op.boxing() {
            instruction.repr = boxing.boxed();
        }
        if let (Op::New(_), Repr::Object(kinds)) = (op, &mut instruction.repr) {
            *kinds = if kinds.is_counted() { kinds.within(Kinds::COUNTED) } else { Kinds::COUNTED };
        }
        if !(op.needs_exit() || op.reenters() || op == Op::BoxFloat) {
            instruction.exit = None;
        }
    }
    tidy::run(graph, Substitution::default());
}
