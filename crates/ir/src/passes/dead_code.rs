//! Removes instructions and parameters that nothing needs.

use crate::rewrite::retain_params;
use crate::{BlockId, Cfg, Effects, Graph, Node, Op};

pub(super) fn run(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let mut home: Vec<Option<(BlockId, usize)>> = vec![None; graph.nodes.len()];
    let mut marks = Marks { is_needed: vec![false; graph.nodes.len()], pending: Vec::new() };
    for &block in &cfg.order {
        for (position, param) in graph.block(block).params.iter().enumerate() {
            home[param.index()] = Some((block, position));
        }
        graph.block(block).body.iter().filter(|&&node| must_run(graph, node)).for_each(|&node| marks.need(node));
        if graph.arguments(block).is_empty() {
            graph.visit_terminator_uses(block, &mut |used| marks.need(used));
        }
    }
    while let Some(node) = marks.pending.pop() {
        graph.visit_uses(node, &mut |used| marks.need(used));
        if let Some((block, position)) = home[node.index()] {
            cfg.predecessors(block).iter().for_each(|&from| marks.need(graph.arguments(from)[position]));
        }
    }
    for &block in &cfg.order {
        graph.block_mut(block).body.retain(|node| marks.is_needed[node.index()]);
        retain_params(graph, &cfg, block, |param| marks.is_needed[param.index()]);
    }
}

struct Marks {
    is_needed: Vec<bool>,
    pending: Vec<Node>,
}

impl Marks {
    fn need(&mut self, node: Node) {
        if !std::mem::replace(&mut self.is_needed[node.index()], true) {
            self.pending.push(node);
        }
    }
}

fn must_run(graph: &Graph, node: Node) -> bool {
    match graph[node].op {
        Op::Store(_) | Op::Replace(_) | Op::Lend(_) | Op::Give => true,
        Op::New(layout) => graph.layout(layout).is_pinned,
        Op::Take(_) => graph.kinds(node).is_counted(),
        Op::Call(call) => call.effects != Effects::Pure,
        op => op.needs_exit(),
    }
}
