//! Decides which instructions are done as part of the instructions that use them.

use imugi_ir::{BlockId, Condition, Graph, Kinds, Node, Op, Repr, Terminator, Width};

/// How to find a condition's truth.
#[derive(Clone, Copy)]
pub(super) enum Test {
    Nonzero(Node),
    Is(Kinds, Node),
    Compare(Condition, Node, Node),
}

/// A condition's test, and whether the result is to be negated.
pub(super) fn test_of(graph: &Graph, condition: Node) -> (Test, bool) {
    match (graph[condition].op, &graph[condition].operands[..]) {
        _ if is_negation(graph, condition) => {
            let (test, is_negated) = test_of(graph, graph[condition].operands[0]);
            (test, !is_negated)
        }
        (Op::Is(kinds), &[word]) => (Test::Is(kinds, word), false),
        (Op::Compare(relation), &[left, right]) => (Test::Compare(relation, left, right), false),
        _ => (Test::Nonzero(condition), false),
    }
}

fn is_negation(graph: &Graph, node: Node) -> bool {
    let operands = &graph[node].operands;
    graph[node].op == Op::Compare(Condition::Equal)
        && graph[operands[0]].repr == Repr::Int
        && graph.bits(operands[1]) == Some(0)
}

/// Whether a value is made afresh wherever it is needed, and so has no register.
pub(super) fn is_rematerialised(op: Op) -> bool {
    matches!(op, Op::Const(_) | Op::Symbol(..) | Op::Vm | Op::Frame | Op::StackPointer | Op::Scratch(_))
}

/// Whether each node has no code of its own. Every use of a comparison as a condition repeats it, and a load that
/// comes just before its only such comparison becomes a memory operand.
pub(super) fn find_fused(graph: &Graph, order: &[BlockId]) -> Vec<bool> {
    let mut uses = vec![0_u32; graph.nodes.len()];
    let mut tests = vec![0_u32; graph.nodes.len()];
    for &block in order {
        for &node in &graph.block(block).body {
            graph.visit_uses(node, &mut |used| uses[used.index()] += 1);
            if matches!(graph[node].op, Op::Guard(_) | Op::Select | Op::BoxBool) || is_negation(graph, node) {
                tests[graph[node].operands[0].index()] += 1;
            }
        }
        graph.visit_terminator_uses(block, &mut |used| uses[used.index()] += 1);
        if let Terminator::Branch { condition, .. } = graph.terminator(block) {
            tests[condition.index()] += 1;
        }
    }
    let mut is_fused = vec![false; graph.nodes.len()];
    for &block in order {
        let body = &graph.block(block).body;
        for (position, &node) in body.iter().enumerate() {
            is_fused[node.index()] = match graph[node].op {
                Op::Compare(_) | Op::Is(_) => uses[node.index()] == tests[node.index()],
                Op::Retain(kinds) | Op::Decrement(kinds) => !kinds.is_counted(),
                Op::Load(place) if uses[node.index()] == 1 && graph[node].repr != Repr::Float => {
                    body.get(position + 1).is_some_and(|&next| {
                        let is_tested_at_once = match body.get(position + 2).map(|&user| &graph[user]) {
                            Some(user) => matches!(user.op, Op::Guard(_)) && user.operands[0] == next,
                            None => matches!(graph.terminator(block), Terminator::Branch { condition, .. } if *condition == next),
                        };
                        is_tested_at_once && uses[next.index()] == 1 && can_read_memory(graph, next, node, place.width)
                    })
                }
                op => is_rematerialised(op),
            };
        }
    }
    is_fused
}

fn can_read_memory(graph: &Graph, comparison: Node, load: Node, width: Width) -> bool {
    match (graph[comparison].op, &graph[comparison].operands[..]) {
        _ if is_negation(graph, comparison) => false,
        (Op::Compare(_), operands) if width.size() == 8 => operands.contains(&load),
        (Op::Compare(Condition::Equal), &[left, right]) => {
            width.size() == 4 && left == load && graph.bits(right).is_some_and(|bits| i32::try_from(bits).is_ok())
        }
        _ => false,
    }
}
