//! What is known about values at the current point of a walk over the dominator tree.

use super::range::Range;
use crate::{Condition, Graph, IntOp, Kinds, Node, Op, Repr};

#[derive(Clone, Copy)]
pub(super) struct Fact {
    pub range: Range,
    pub is_nonzero: bool,
    /// Here a box counts as immediate, so these kinds must never decide what is counted.
    pub kinds: Kinds,
    /// The constant that an object word equals, or the symbol that an integer does.
    pub constant: Option<Node>,
}

#[derive(Default)]
pub(super) struct Facts {
    known: Vec<Option<Fact>>,
    undo: Vec<(Node, Option<Fact>)>,
}

impl Facts {
    pub fn mark(&self) -> usize {
        self.undo.len()
    }

    pub fn rewind(&mut self, mark: usize) {
        self.undo.drain(mark..).rev().for_each(|(node, fact)| self.known[node.index()] = fact);
    }

    pub fn get(&self, graph: &Graph, node: Node) -> Fact {
        self.known.get(node.index()).copied().flatten().unwrap_or_else(|| Fact {
            range: match graph[node].op {
                Op::Const(bits) => Range::new(bits as i64, bits as i64),
                Op::Symbol(_, width) => Range::of_width(width),
                Op::Compare(_) | Op::Is(_) => Range::TRUTH,
                _ => Range::FULL,
            },
            is_nonzero: false,
            kinds: match graph[node].op {
                Op::BoxInt => Kinds::INT,
                Op::BoxFloat => Kinds::FLOAT,
                _ => graph.kinds(node),
            },
            constant: None,
        })
    }

    fn update(&mut self, graph: &Graph, node: Node, change: impl FnOnce(&mut Fact)) {
        if !graph.is_constant(node) {
            let mut fact = self.get(graph, node);
            change(&mut fact);
            if self.known.len() <= node.index() {
                self.known.resize(graph.nodes.len(), None);
            }
            self.undo.push((node, self.known[node.index()].replace(fact)));
        }
    }

    pub fn narrow(&mut self, graph: &Graph, node: Node, range: Range) {
        if range != Range::FULL {
            self.update(graph, node, |fact| fact.range = fact.range.intersection(range).unwrap_or(fact.range));
        }
    }

    pub fn restrict(&mut self, graph: &Graph, node: Node, kinds: Kinds) {
        self.update(graph, node, |fact| fact.kinds = fact.kinds.within(kinds));
    }

    pub fn truth(&self, graph: &Graph, node: Node) -> Option<bool> {
        let Fact { range, is_nonzero, .. } = self.get(graph, node);
        if is_nonzero || range.low > 0 || range.high < 0 { Some(true) } else { range.single().map(|_| false) }
    }

    /// Records a condition's truth, and what follows from it.
    pub fn assume(&mut self, graph: &Graph, condition: Node, truth: bool) {
        if self.truth(graph, condition).is_some() {
            return;
        }
        if truth {
            self.update(graph, condition, |fact| fact.is_nonzero = true);
            self.exclude(graph, condition, 0);
        } else {
            self.narrow(graph, condition, Range::new(0, 0));
        }
        match (graph[condition].op, &graph[condition].operands[..]) {
            (Op::Is(kinds), &[word]) => {
                self.restrict(graph, word, if truth { kinds } else { Kinds::ANY.without(kinds) })
            }
            (Op::Int(op), &[left, right]) if op == if truth { IntOp::And } else { IntOp::Or } => {
                self.assume(graph, left, truth);
                self.assume(graph, right, truth);
            }
            (Op::Compare(relation), &[left, right]) => match (graph[left].repr, graph[right].repr) {
                (Repr::Int, Repr::Int) => self.assume_relation(graph, relation, left, right, truth),
                (Repr::Object(_), Repr::Object(_))
                    if truth && relation == Condition::Equal && graph.is_constant(right) =>
                {
                    self.update(graph, left, |fact| fact.constant = Some(right));
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn assume_relation(&mut self, graph: &Graph, relation: Condition, left: Node, right: Node, truth: bool) {
        let (first, second) = (self.get(graph, left).range, self.get(graph, right).range);
        match (relation, truth) {
            (Condition::Equal, _) if second.single() == Some(0) => self.assume(graph, left, !truth),
            (Condition::Equal, true) if matches!(graph[right].op, Op::Symbol(..)) => {
                self.update(graph, left, |fact| fact.constant = Some(right));
            }
            (Condition::Equal, true) => {
                self.narrow(graph, left, second);
                self.narrow(graph, right, first);
            }
            (Condition::Equal, false) => second.single().into_iter().for_each(|value| self.exclude(graph, left, value)),
            (Condition::Less, true) => {
                self.narrow(graph, left, Range::new(i64::MIN, second.high.saturating_sub(1)));
                self.narrow(graph, right, Range::new(first.low.saturating_add(1), i64::MAX));
            }
            (Condition::Less, false) => {
                self.narrow(graph, left, Range::new(second.low, i64::MAX));
                self.narrow(graph, right, Range::new(i64::MIN, first.high));
            }
            (Condition::Below, true) if second.low >= 0 => self.narrow(graph, left, Range::new(0, second.high - 1)),
            _ => {}
        }
    }

    fn exclude(&mut self, graph: &Graph, node: Node, value: i64) {
        let range = self.get(graph, node).range;
        if range.low == value {
            self.narrow(graph, node, Range::new(value.saturating_add(1), i64::MAX));
        } else if range.high == value {
            self.narrow(graph, node, Range::new(i64::MIN, value - 1));
        }
    }
}
