//! Moves each box to the instructions that use it, making one copy for each Python instruction.
//!
//! Copies of a NaN would differ in identity, so a float is checked first and the interpreter makes the only one. The
//! check goes to the boundary nearest the use, or else stays where the box was.

use foldhash::HashSet;

use crate::rewrite::exit_on;
use crate::{BlockId, Cfg, Condition, Exit, Graph, Node, Op, Repr, Terminator};

pub(super) fn run(graph: &mut Graph) {
    let order = Cfg::new(graph).order;
    let mut sinker =
        Sinker { graph, body: Vec::new(), copies: Vec::new(), boundary: None, checked_in_place: HashSet::default() };
    let bodies: Vec<Vec<Node>> = order.iter().map(|&block| sinker.visit_block(block)).collect();
    let checked_in_place = sinker.checked_in_place;
    for (block, nodes) in order.into_iter().zip(bodies) {
        let mut body = Vec::with_capacity(nodes.len());
        for node in nodes {
            // Only the originals of floats are left, and only they have exits.
            match graph[node].exit.filter(|_| graph[node].op == Op::BoxFloat) {
                Some(exit) if checked_in_place.contains(&node) => body.extend(reject_nan(graph, node, exit)),
                Some(_) => {}
                None => body.push(node),
            }
        }
        graph.block_mut(block).body = body;
    }
}

fn may_be_nan(graph: &Graph, node: Node) -> bool {
    if graph[node].op != Op::BoxFloat || graph[node].exit.is_none() {
        return false;
    }
    let value = graph[node].operands[0];
    graph[value].op != Op::IntToFloat && graph.bits(value).is_none_or(|bits| f64::from_bits(bits).is_nan())
}

/// A check that leaves to the state of `exit`, for the box's own reason.
fn reject_nan(graph: &mut Graph, boxed: Node, exit: Exit) -> [Node; 2] {
    let value = graph[boxed].operands[0];
    let exit = graph[boxed].exit.map(|original| Exit { state: exit.state, ..original });
    let is_ordered = graph.add_node(Op::Compare(Condition::Equal), Repr::Int, &[value, value], None);
    [is_ordered, graph.add_node(Op::Guard(true), Repr::Void, &[is_ordered], exit)]
}

struct Sinker<'a> {
    graph: &'a mut Graph,
    body: Vec<Node>,
    /// The boxes copied since the last boundary.
    copies: Vec<(Node, Node)>,
    /// The last boundary in `body`: the position after it, and its exit.
    boundary: Option<(usize, Exit)>,
    checked_in_place: HashSet<Node>,
}

impl Sinker<'_> {
    fn visit_block(&mut self, block: BlockId) -> Vec<Node> {
        self.copies.clear();
        self.boundary = None;
        for position in 0..self.graph.block(block).body.len() {
            self.visit(self.graph.block(block).body[position]);
        }
        let mut terminator = self.graph.terminator(block).clone();
        if let Terminator::Jump(edge) = &terminator
            && self.boundary.is_none()
            && edge.arguments.iter().any(|&argument| may_be_nan(self.graph, argument))
        {
            self.boundary = exit_on(self.graph, edge).map(|exit| (self.body.len(), exit));
        }
        terminator.operands_mut().iter_mut().for_each(|operand| *operand = self.materialise(*operand));
        self.graph.terminate(block, terminator);
        std::mem::take(&mut self.body)
    }

    fn visit(&mut self, node: Node) {
        let graph = &mut *self.graph;
        match graph[node].op {
            Op::Boundary => {
                self.copies.clear();
                self.boundary = graph[node].exit.map(|exit| (self.body.len() + 1, exit));
            }
            Op::Replace(place) => {
                let address = 1 + usize::from(place.indexed);
                let old = graph[node].operands[address + 1];
                if !graph.kinds(old).is_counted() {
                    graph[node].op = Op::Store(place);
                    graph[node].operands.pop();
                } else if graph[old].op.boxing().is_some() {
                    // A copy would not be the object that memory holds.
                    let operands = graph[node].operands.clone();
                    let held = graph.add_node(Op::Load(place), graph[old].repr, &operands[..address], None);
                    graph[node].operands[address + 1] = held;
                    self.visit(held);
                }
            }
            op if op.boxing().is_some() && !may_be_nan(graph, node) => return,
            _ => {}
        }
        for position in 0..self.graph[node].operands.len() {
            self.graph[node].operands[position] = self.materialise(self.graph[node].operands[position]);
        }
        self.body.push(node);
    }

    fn materialise(&mut self, node: Node) -> Node {
        let graph = &mut *self.graph;
        if graph[node].op.boxing().is_none() {
            return node;
        }
        if let Some(&(_, copy)) = self.copies.iter().find(|(original, _)| *original == node) {
            return copy;
        }
        if may_be_nan(graph, node) {
            match self.boundary {
                Some((position, exit)) if !self.body[position..].contains(&node) => {
                    self.body.splice(position..position, reject_nan(graph, node, exit));
                }
                _ => _ = self.checked_in_place.insert(node),
            }
        }
        let copy = graph.add_node(graph[node].op, graph[node].repr, &[graph[node].operands[0]], None);
        graph[copy].origin = graph[node].origin;
        self.body.push(copy);
        self.copies.push((node, copy));
        copy
    }
}
