//! Ends a pass: drops unreachable blocks and redundant parameters, joins straight lines and replaces values.

use foldhash::HashMap;

use crate::rewrite::{Substitution, retain_params};
use crate::{Block, BlockId, Cfg, Graph, Kinds, Node, Repr, Terminator};

/// Returns whether it found redundant parameters.
pub(super) fn run(graph: &mut Graph, mut substitution: Substitution) -> bool {
    let cfg = Cfg::new(graph);
    for (index, block) in graph.blocks.iter_mut().enumerate() {
        if !cfg.is_reachable(BlockId(index as u32)) {
            *block = Block::default();
        }
    }
    let mut changed = false;
    while remove_redundant_params(graph, &cfg, &mut substitution) {
        changed = true;
    }
    substitution.apply(graph);
    infer_param_kinds(graph, &cfg);
    join_blocks(graph, &cfg);
    changed
}

/// A parameter is redundant if it only ever gets one value, or the same values as an earlier parameter.
fn remove_redundant_params(graph: &mut Graph, cfg: &Cfg, substitution: &mut Substitution) -> bool {
    let mut changed = false;
    let mut earlier: HashMap<Vec<Option<Node>>, Node> = HashMap::default();
    let mut arguments = Vec::new();
    for &block in &cfg.order {
        earlier.clear();
        for (position, &param) in graph.block(block).params.iter().enumerate() {
            if substitution.resolve(param) != param {
                continue;
            }
            arguments.clear();
            arguments.extend(cfg.predecessors(block).iter().map(|&from| {
                Some(substitution.resolve(graph.arguments(from)[position])).filter(|&argument| argument != param)
            }));
            let only = arguments[0].filter(|first| arguments.iter().flatten().all(|argument| argument == first));
            let same = only.unwrap_or_else(|| *earlier.entry(arguments.clone()).or_insert(param));
            if same != param {
                substitution.insert(param, same);
                changed = true;
            }
        }
        retain_params(graph, cfg, block, |param| substitution.resolve(param) == param);
    }
    changed
}

fn infer_param_kinds(graph: &mut Graph, cfg: &Cfg) {
    let mut flows = Vec::new();
    for &block in &cfg.order {
        for (position, &param) in graph.block(block).params.iter().enumerate() {
            if graph[param].repr.is_object() {
                flows.extend(cfg.predecessors(block).iter().map(|&from| (param, graph.arguments(from)[position])));
            }
        }
    }
    flows.iter().for_each(|&(param, _)| graph[param].repr = Repr::Object(Kinds(0)));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &(param, argument) in &flows {
            let repr = Repr::Object(graph.kinds(param).with(graph.kinds(argument)));
            changed |= std::mem::replace(&mut graph[param].repr, repr) != repr;
        }
    }
}

fn join_blocks(graph: &mut Graph, cfg: &Cfg) {
    for &block in &cfg.order {
        while let Some(Terminator::Jump(edge)) = &graph.block(block).terminator
            && cfg.predecessors(edge.target).len() == 1
        {
            let target = edge.target;
            let next = std::mem::take(graph.block_mut(target));
            graph.block_mut(block).body.extend(next.body);
            graph.block_mut(block).terminator = next.terminator;
        }
    }
}
