//! Edits that several passes make: replacing values, copying states and dropping parameters.

use foldhash::HashMap;

use crate::{BlockId, Cfg, Edge, Exit, Graph, Node, Op, State, StateId, Terminator};

/// Values to be replaced throughout a graph.
#[derive(Default)]
pub(crate) struct Substitution(Vec<Option<Node>>);

impl Substitution {
    pub fn insert(&mut self, old: Node, new: Node) {
        if self.0.len() <= old.index() {
            self.0.resize(old.index() + 1, None);
        }
        self.0[old.index()] = Some(new);
    }

    pub fn resolve(&self, mut node: Node) -> Node {
        while let Some(&Some(next)) = self.0.get(node.index()) {
            node = next;
        }
        node
    }

    /// Rewrites every use. States never keep a box alive: they get a recipe for it.
    pub fn apply(&self, graph: &mut Graph) {
        let mut states = Vec::new();
        for block in &mut graph.blocks {
            for node in &block.body {
                let instruction = &mut graph.nodes[node.index()];
                instruction.operands.iter_mut().for_each(|operand| *operand = self.resolve(*operand));
                states.extend(instruction.exit.map(|exit| exit.state));
            }
            if let Some(terminator) = &mut block.terminator {
                terminator.operands_mut().iter_mut().for_each(|operand| *operand = self.resolve(*operand));
                if let Terminator::Exit(exit) = terminator {
                    states.push(exit.state);
                }
            }
        }
        let mut seen = vec![false; graph.states.len()];
        let mut known = vec![None; graph.nodes.len()];
        while let Some(state) = states.pop() {
            let index = state.0 as usize;
            if !std::mem::replace(&mut seen[index], true) {
                let mut slots = std::mem::take(&mut graph.states[index].slots);
                for slot in &mut slots {
                    *slot = known[slot.index()].unwrap_or_else(|| self.slot(graph, *slot, &mut known));
                }
                graph.states[index].slots = slots;
                states.extend(graph.states[index].caller);
            }
        }
    }

    fn slot(&self, graph: &mut Graph, slot: Node, known: &mut [Option<Node>]) -> Node {
        let node = self.resolve(slot);
        let result = known[node.index()].unwrap_or_else(|| {
            if let Some(boxing) = graph[node].op.boxing() {
                let value = self.resolve(graph[node].operands[0]);
                return graph.add_node(Op::Deferred(boxing), boxing.boxed(), &[value], None);
            }
            if graph[node].op.is_recipe() {
                for position in 0..graph[node].operands.len() {
                    graph[node].operands[position] = self.slot(graph, graph[node].operands[position], known);
                }
            }
            node
        });
        known[node.index()] = Some(result);
        known[slot.index()] = Some(result);
        result
    }
}

/// Copies states with some values replaced, sharing what does not change. Each recipe is copied once, because a
/// virtual object's node is its identity.
#[derive(Default)]
pub(crate) struct StateCopier {
    states: HashMap<StateId, StateId>,
    recipes: HashMap<Node, Node>,
}

impl StateCopier {
    /// Must be called when the replacements change.
    pub fn forget(&mut self) {
        self.states.clear();
        self.recipes.clear();
    }

    pub fn copy(
        &mut self,
        graph: &mut Graph,
        state: StateId,
        replace: &mut impl FnMut(&mut Graph, Node) -> Node,
    ) -> StateId {
        if let Some(&copy) = self.states.get(&state) {
            return copy;
        }
        let State { caller, tag, mut slots } = graph.state(state).clone();
        let caller = caller.map(|caller| self.copy(graph, caller, replace));
        slots.iter_mut().for_each(|slot| *slot = self.slot(graph, *slot, replace));
        let is_same = caller == graph.state(state).caller && slots == graph.state(state).slots;
        let copy = if is_same { state } else { graph.add_state(State { caller, tag, slots }) };
        self.states.insert(state, copy);
        copy
    }

    fn slot(&mut self, graph: &mut Graph, slot: Node, replace: &mut impl FnMut(&mut Graph, Node) -> Node) -> Node {
        if !graph[slot].op.is_recipe() {
            return replace(graph, slot);
        }
        if let Some(&copy) = self.recipes.get(&slot) {
            return copy;
        }
        let mut operands = graph[slot].operands.clone();
        operands.iter_mut().for_each(|operand| *operand = self.slot(graph, *operand, replace));
        let is_same = operands == graph[slot].operands;
        let copy = if is_same { slot } else { graph.add_node(graph[slot].op, graph[slot].repr, &operands, None) };
        self.recipes.insert(slot, copy);
        copy
    }
}

/// The exit that describes the start of a block. Only boxes of its parameters, which no state refers to, and their
/// checks for NaN may come before that boundary.
pub(crate) fn first_boundary(graph: &Graph, block: BlockId) -> Option<Exit> {
    let body = &graph.block(block).body;
    let is_nan_check = |node: Node| match (graph[node].op, &graph[node].operands[..]) {
        (Op::Compare(_), [left, right]) => left == right,
        _ => false,
    };
    let length = body.iter().position(|&node| match graph[node].op {
        Op::Guard(_) => !is_nan_check(graph[node].operands[0]),
        op => op.boxing().is_none() && !is_nan_check(node),
    })?;
    let exit = graph[body[length]].exit.filter(|_| graph[body[length]].op == Op::Boundary)?;
    let mut is_independent = true;
    if length != 0 {
        graph.visit_state(exit.state, &mut |slot| is_independent &= !body[..length].contains(&slot));
    }
    is_independent.then_some(exit)
}

/// The exit that describes the start of a jump's target, in terms of the jump's arguments.
pub(crate) fn exit_on(graph: &mut Graph, edge: &Edge) -> Option<Exit> {
    let exit = first_boundary(graph, edge.target)?;
    let params = graph.block(edge.target).params.iter().copied();
    let arguments: HashMap<Node, Node> = params.zip(edge.arguments.iter().copied()).collect();
    let state = StateCopier::default().copy(graph, exit.state, &mut |graph, slot| {
        let Some(&argument) = arguments.get(&slot) else { return slot };
        let Some(boxing) = graph[argument].op.boxing() else { return argument };
        graph.add_node(Op::Deferred(boxing), boxing.boxed(), &[graph[argument].operands[0]], None)
    });
    Some(Exit { state, ..exit })
}

/// Drops a block's other parameters, and their arguments.
pub(crate) fn retain_params(graph: &mut Graph, cfg: &Cfg, block: BlockId, keep: impl Fn(Node) -> bool) {
    if graph.block(block).params.iter().all(|&param| keep(param)) {
        return;
    }
    let params = std::mem::take(&mut graph.block_mut(block).params);
    for &from in cfg.predecessors(block) {
        let mut params = params.iter();
        graph.arguments_mut(from).retain(|_| params.next().is_some_and(|&param| keep(param)));
    }
    graph.block_mut(block).params = params.into_iter().filter(|&param| keep(param)).collect();
}
