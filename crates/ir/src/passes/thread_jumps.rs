//! Moves a branch on a block parameter into the predecessors, where the condition is a constant or a comparison.

use super::tidy;
use crate::liveness::Liveness;
use crate::rewrite::Substitution;
use crate::{BlockId, Cfg, Edge, Graph, Op, Terminator};

pub(super) fn run(graph: &mut Graph) -> bool {
    let cfg = Cfg::new(graph);
    let mut is_param = vec![false; graph.nodes.len()];
    let mut candidates = Vec::new();
    for &id in &cfg.order {
        let block = graph.block(id);
        if let Terminator::Branch { condition, if_true, if_false } = *graph.terminator(id)
            && let Some(position) = block.params.iter().position(|&param| param == condition)
            && block.body.iter().all(|&node| graph[node].op == Op::Boundary)
            && !cfg.is_loop_header(id)
        {
            block.params.iter().for_each(|param| is_param[param.index()] = true);
            candidates.push((id, position, [if_true, if_false]));
        }
    }
    if candidates.is_empty() {
        return false;
    }
    let liveness = Liveness::new(graph, &cfg, |node| is_param[node.index()]);
    let mut changed = false;
    for (block, position, targets) in candidates {
        let params = &graph.block(block).params;
        if params.iter().any(|&param| targets.iter().any(|&target| liveness.is_live_in(target, param))) {
            continue;
        }
        for &from in cfg.predecessors(block) {
            let condition = graph.arguments(from)[position];
            let terminator = match graph.bits(condition) {
                Some(truth) => jump(targets[usize::from(truth == 0)]),
                None => {
                    let [if_true, if_false] = targets.map(|target| {
                        let landing = graph.add_block();
                        graph.terminate(landing, jump(target));
                        landing
                    });
                    Terminator::Branch { condition, if_true, if_false }
                }
            };
            graph.terminate(from, terminator);
        }
        changed = true;
    }
    if changed {
        tidy::run(graph, Substitution::default());
    }
    changed
}

fn jump(target: BlockId) -> Terminator {
    Terminator::Jump(Edge { target, arguments: Vec::new() })
}
