//! Moves each box to the instructions that use it, making one copy for each Python instruction.

use crate::{Cfg, Condition, Graph, Node, Op, Repr};

pub(super) fn run(graph: &mut Graph) {
    for block in Cfg::new(graph).order {
        let mut sinker = Sinker { body: Vec::new(), copies: Vec::new() };
        for node in std::mem::take(&mut graph.block_mut(block).body) {
            sinker.visit(graph, node);
        }
        let mut terminator = graph.terminator(block).clone();
        terminator.operands_mut().iter_mut().for_each(|operand| *operand = sinker.materialise(graph, *operand));
        graph.terminate(block, terminator);
        graph.block_mut(block).body = sinker.body;
    }
}

struct Sinker {
    body: Vec<Node>,
    copies: Vec<(Node, Node)>,
}

impl Sinker {
    fn visit(&mut self, graph: &mut Graph, node: Node) {
        match graph[node].op {
            Op::Boundary => self.copies.clear(),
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
                    self.visit(graph, held);
                    graph[node].operands[address + 1] = held;
                }
            }
            op if op.boxing().is_some() => return self.reject_nan(graph, node),
            _ => {}
        }
        for position in 0..graph[node].operands.len() {
            graph[node].operands[position] = self.materialise(graph, graph[node].operands[position]);
        }
        self.body.push(node);
    }

    /// Copies of a NaN would differ in identity, so the interpreter makes the only one.
    fn reject_nan(&mut self, graph: &mut Graph, boxed: Node) {
        let value = graph[boxed].operands[0];
        let is_number =
            graph[value].op == Op::IntToFloat || graph.bits(value).is_some_and(|bits| !f64::from_bits(bits).is_nan());
        if graph[boxed].exit.is_some() && !is_number {
            let is_ordered = graph.add_node(Op::Compare(Condition::Equal), Repr::Int, &[value, value], None);
            let guard = graph.add_node(Op::Guard(true), Repr::Void, &[is_ordered], graph[boxed].exit);
            self.body.extend([is_ordered, guard]);
        }
    }

    fn materialise(&mut self, graph: &mut Graph, node: Node) -> Node {
        if graph[node].op.boxing().is_none() {
            return node;
        }
        if let Some(&(_, copy)) = self.copies.iter().find(|(original, _)| *original == node) {
            return copy;
        }
        let copy = graph.add_node(graph[node].op, graph[node].repr, &[graph[node].operands[0]], None);
        self.body.push(copy);
        self.copies.push((node, copy));
        copy
    }
}
