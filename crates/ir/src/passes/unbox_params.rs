//! Passes numbers and truth values between blocks unboxed, when every argument of a parameter is of one sort.

use foldhash::HashMap;

use super::tidy;
use crate::rewrite::{Substitution, first_boundary};
use crate::{BlockId, Boxing, Cfg, Graph, Node, Op, word_to_float, word_to_int};

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Undecided,
    Boxed(Boxing),
    Mixed,
}

struct Analysis {
    cfg: Cfg,
    /// Of each parameter; other nodes are `Mixed`.
    sorts: Vec<Sort>,
    /// Where each word is unboxed as an int.
    unboxings: HashMap<Node, Vec<(BlockId, Node)>>,
}

pub(super) fn run(graph: &mut Graph) -> bool {
    let analysis = Analysis::new(graph);
    let mut substitution = Substitution::default();
    let mut unboxed = HashMap::default();
    let mut changes = Vec::new();
    for &block in &analysis.cfg.order {
        let boundary = first_boundary(graph, block);
        for position in 0..graph.block(block).params.len() {
            let param = graph.block(block).params[position];
            let Sort::Boxed(boxing) = analysis.sorts[param.index()] else { continue };
            let value = graph.add_node(Op::Param, boxing.unboxed(), &[], None);
            let exit = boundary.filter(|_| boxing == Boxing::Float);
            let boxed = graph.add_node(boxing.op(), boxing.boxed(), &[value], exit);
            graph.block_mut(block).params[position] = value;
            graph.block_mut(block).body.insert(0, boxed);
            substitution.insert(param, boxed);
            unboxed.insert(param, value);
            changes.push((block, position, boxing));
        }
    }
    for &(block, position, boxing) in &changes {
        for &from in analysis.cfg.predecessors(block) {
            let argument = graph.arguments(from)[position];
            let value = if let Some(&value) = unboxed.get(&argument) {
                value
            } else if let Some((_, bits)) = unbox_constant(graph, argument) {
                graph.constant(bits, boxing.unboxed())
            } else if graph[argument].op.boxing().is_some() {
                graph[argument].operands[0]
            } else {
                analysis.unboxing(argument, from).expect("the argument was found to be an int")
            };
            graph.arguments_mut(from)[position] = value;
        }
    }
    if changes.is_empty() {
        return false;
    }
    tidy::run(graph, substitution);
    true
}

fn unbox_constant(graph: &Graph, node: Node) -> Option<(Boxing, u64)> {
    let word = graph.bits(node)?;
    let truth = [graph.singletons.false_word, graph.singletons.true_word].iter().position(|&known| known == word);
    (word_to_int(word).map(|int| (Boxing::Int, int as u64)))
        .or(word_to_float(word).map(|float| (Boxing::Float, float.to_bits())))
        .or(truth.map(|truth| (Boxing::Bool, truth as u64)))
}

impl Analysis {
    fn new(graph: &Graph) -> Analysis {
        let sorts = vec![Sort::Mixed; graph.nodes.len()];
        let mut this = Analysis { cfg: Cfg::new(graph), sorts, unboxings: HashMap::default() };
        let mut params = Vec::new();
        for &block in &this.cfg.order {
            for (position, &param) in graph.block(block).params.iter().enumerate() {
                if graph[param].repr.is_object() {
                    this.sorts[param.index()] = Sort::Undecided;
                    params.push((block, position, param));
                }
            }
            for &node in graph.block(block).body.iter().filter(|&&node| graph[node].op == Op::UnboxInt) {
                this.unboxings.entry(graph[node].operands[0]).or_default().push((block, node));
            }
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &(block, position, param) in &params {
                let mut sort = this.sorts[param.index()];
                for &from in this.cfg.predecessors(block) {
                    if sort == Sort::Mixed {
                        break;
                    }
                    sort = match (sort, this.sort_of(graph, graph.arguments(from)[position], from)) {
                        (Sort::Undecided, other) | (other, Sort::Undecided) => other,
                        (left, right) if left == right => left,
                        _ => Sort::Mixed,
                    };
                }
                // Boxing the float again needs an exit, for a NaN.
                if sort == Sort::Boxed(Boxing::Float) && first_boundary(graph, block).is_none() {
                    sort = Sort::Mixed;
                }
                changed |= std::mem::replace(&mut this.sorts[param.index()], sort) != sort;
            }
        }
        this
    }

    fn sort_of(&self, graph: &Graph, argument: Node, from: BlockId) -> Sort {
        if self.sorts[argument.index()] != Sort::Mixed {
            return self.sorts[argument.index()];
        }
        let boxing = graph[argument].op.boxing().or(unbox_constant(graph, argument).map(|(boxing, _)| boxing));
        boxing.or_else(|| self.unboxing(argument, from).map(|_| Boxing::Int)).map_or(Sort::Mixed, Sort::Boxed)
    }

    fn unboxing(&self, word: Node, from: BlockId) -> Option<Node> {
        self.unboxings.get(&word)?.iter().find(|(block, _)| self.cfg.dominates(*block, from)).map(|&(_, node)| node)
    }
}
