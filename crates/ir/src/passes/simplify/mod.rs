//! Value numbering, folding and load elimination, in one walk over the dominator tree.
//!
//! Loops come with their first iteration peeled, so this is also what moves invariant code out of them.

mod facts;
mod fold;
mod memory;
mod range;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::tidy;
use crate::rewrite::Substitution;
use crate::{BlockId, Cfg, Edge, Effects, Graph, IntOp, Kinds, Node, Op, Place, Region, Repr, Terminator, Width};
use facts::Facts;
use memory::{Address, Memory};
use range::Range;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Early,
    /// No unboxing will be removed afterwards. Only then is its result sure to have 63 bits, as the box that it
    /// would cancel may hold 64.
    Last,
}

/// Returns whether the control flow changed enough to be worth another run.
pub(super) fn run(graph: &mut Graph, stage: Stage) -> bool {
    let cfg = Cfg::new(graph);
    let mut pass = Simplifier {
        at_end: vec![None; graph.blocks.len()],
        incoming: vec![Vec::new(); graph.blocks.len()],
        graph,
        cfg: &cfg,
        stage,
        substitution: Substitution::default(),
        facts: Facts::default(),
        values: HashMap::default(),
        numbered: Vec::new(),
        memory: Memory::default(),
        body: Vec::new(),
        times: Vec::new(),
        clock: 0,
    };
    let mut scopes = Vec::new();
    for (block, depth) in cfg.dominator_preorder() {
        if let Some(&(facts, values)) = scopes.get(depth) {
            pass.facts.rewind(facts);
            pass.numbered.drain(values..).for_each(|key| _ = pass.values.remove(&key));
            scopes.truncate(depth);
        }
        scopes.push((pass.facts.mark(), pass.numbered.len()));
        if pass.enter(block) {
            pass.visit_block(block);
        }
    }
    let substitution = pass.substitution;
    tidy::run(graph, substitution)
}

type Key = (Op, Repr, SmallVec<[Node; 3]>);

/// What becomes of an instruction.
enum Outcome {
    Keep,
    Same(Node),
    Remove,
    AlwaysExits,
}

struct Simplifier<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    stage: Stage,
    substitution: Substitution,
    facts: Facts,
    values: HashMap<Key, Node>,
    /// The keys of `values`, in the order they were added.
    numbered: Vec<Key>,
    memory: Memory,
    at_end: Vec<Option<Memory>>,
    /// The ranges of each block's arguments, over the edges seen so far.
    incoming: Vec<Vec<Range>>,
    body: Vec<Node>,
    /// When each value was defined. Of two values in scope, the earlier dominates the later.
    times: Vec<u32>,
    clock: u32,
}

impl Simplifier<'_> {
    /// Returns whether the block can still be reached.
    fn enter(&mut self, block: BlockId) -> bool {
        let mut sources: SmallVec<[BlockId; 4]> = self.cfg.forward_predecessors(block).into();
        sources.retain(|from| self.at_end[from.index()].is_some() && self.graph.successors(*from).contains(&block));
        let mut memories = sources.iter().filter_map(|from| self.at_end[from.index()].as_ref());
        let Some(first) = memories.next() else { return block == BlockId::ENTRY };
        self.memory.clone_from(first);
        memories.for_each(|other| self.memory.intersect(other));
        let is_loop = self.cfg.is_loop_header(block);
        if is_loop {
            self.memory.clobber_by_loop(self.graph, &self.cfg.loop_blocks(block));
        }
        if let Terminator::Branch { condition, if_true, .. } = *self.graph.terminator(sources[0]) {
            self.facts.assume(self.graph, condition, block == if_true);
        }
        for position in 0..self.graph.block(block).params.len() {
            let param = self.graph.block(block).params[position];
            let argument = |from: BlockId| self.graph.arguments(from)[position];
            if !is_loop && sources.iter().all(|&from| argument(from) == argument(sources[0])) {
                self.substitution.insert(param, argument(sources[0]));
                continue;
            }
            self.stamp(param);
            if self.graph[param].repr == Repr::Int {
                let initial = self.incoming[block.index()][position];
                let range = if is_loop { self.induction_range(block, position, initial) } else { initial };
                self.facts.narrow(self.graph, param, range);
            }
        }
        true
    }

    /// A counter that only moves one way stays on that side of where it began.
    fn induction_range(&self, header: BlockId, position: usize, initial: Range) -> Range {
        let graph = &*self.graph;
        let param = graph.block(header).params[position];
        let mut range = initial;
        for &latch in self.cfg.latches(header) {
            let next = graph.arguments(latch)[position];
            let step = match graph[next].operands[..] {
                [counter, step] if counter == param => graph.bits(step).map(|step| step as i64),
                _ => None,
            };
            let rises = match (graph[next].op, step) {
                _ if next == param => continue,
                (Op::Checked(IntOp::Add), Some(step)) => step >= 0,
                (Op::Checked(IntOp::Sub), Some(step)) => step < 0,
                // Counting by one from here would take centuries to wrap.
                (Op::Int(IntOp::Add), Some(1)) if initial.high <= 1 << 62 => true,
                _ => return Range::FULL,
            };
            if rises { range.high = i64::MAX } else { range.low = i64::MIN }
        }
        range
    }

    fn visit_block(&mut self, block: BlockId) {
        let mut terminator = self.graph.terminator(block).clone();
        for node in std::mem::take(&mut self.graph.block_mut(block).body) {
            self.graph.origin = self.graph[node].origin;
            match self.visit(node) {
                Outcome::Same(value) => self.substitution.insert(node, value),
                Outcome::Keep | Outcome::Remove => {}
                Outcome::AlwaysExits => {
                    terminator = Terminator::Exit(self.graph[node].exit.expect("checks have exits"));
                    break;
                }
            }
        }
        terminator.operands_mut().iter_mut().for_each(|operand| *operand = self.substitution.resolve(*operand));
        if let Terminator::Branch { condition, if_true, if_false } = terminator {
            let (condition, is_same) = self.strip_negations(condition);
            let (if_true, if_false) = if is_same { (if_true, if_false) } else { (if_false, if_true) };
            terminator = match self.facts.truth(self.graph, condition) {
                Some(truth) => {
                    Terminator::Jump(Edge { target: if truth { if_true } else { if_false }, arguments: vec![] })
                }
                None => Terminator::Branch { condition, if_true, if_false },
            };
        }
        if let Terminator::Jump(edge) = &terminator {
            let ranges = edge.arguments.iter().map(|&argument| self.facts.get(self.graph, argument).range);
            match &mut self.incoming[edge.target.index()] {
                known if known.is_empty() => known.extend(ranges),
                known => known.iter_mut().zip(ranges).for_each(|(known, range)| *known = known.union(range)),
            }
        }
        self.graph.terminate(block, terminator);
        self.graph.block_mut(block).body = std::mem::take(&mut self.body);
        self.at_end[block.index()] = Some(std::mem::take(&mut self.memory));
    }

    fn visit(&mut self, node: Node) -> Outcome {
        for position in 0..self.graph[node].operands.len() {
            self.graph[node].operands[position] = self.best(self.graph[node].operands[position]);
        }
        let outcome = match self.fold(node) {
            Outcome::Keep => self.number(node),
            outcome => outcome,
        };
        match outcome {
            Outcome::Keep => {
                self.body.push(node);
                self.stamp(node);
                self.learn(node);
            }
            // A load may know more about its result than the earlier access did.
            Outcome::Same(value) => match (self.graph[node].op, self.graph[node].repr) {
                (Op::Load(_), Repr::Object(kinds)) if self.graph[value].op.boxing().is_none() => {
                    self.facts.restrict(self.graph, value, kinds);
                }
                (Op::Load(place), Repr::Int) => self.facts.narrow(self.graph, value, Range::of_width(place.width)),
                _ => {}
            },
            Outcome::Remove | Outcome::AlwaysExits => {}
        }
        outcome
    }

    /// The simplest node that has this value here.
    fn best(&mut self, node: Node) -> Node {
        let node = self.substitution.resolve(node);
        let fact = self.facts.get(self.graph, node);
        match (self.graph[node].repr, fact.range.single()) {
            (Repr::Int, Some(value)) if self.graph.bits(node).is_none() => self.int(value),
            _ => fact.constant.unwrap_or(node),
        }
    }

    fn int(&mut self, value: i64) -> Node {
        self.graph.constant(value as u64, Repr::Int)
    }

    /// Adds an instruction that cannot exit before the current one, and simplifies it in turn.
    fn emit(&mut self, op: Op, repr: Repr, operands: &[Node]) -> Node {
        let node = self.graph.add_node(op, repr, operands, None);
        match self.visit(node) {
            Outcome::Same(value) => value,
            _ => node,
        }
    }

    fn stamp(&mut self, node: Node) {
        if self.times.len() <= node.index() {
            self.times.resize(self.graph.nodes.len(), 0);
        }
        self.clock += 1;
        self.times[node.index()] = self.clock;
    }

    fn known(&self, op: Op, repr: Repr, operands: &[Node]) -> Option<Node> {
        self.values.get(&(op, repr.widened(), operands.into())).copied()
    }

    /// Finds an earlier instruction with the same result, or else remembers this one.
    fn number(&mut self, node: Node) -> Outcome {
        let instruction = &self.graph[node];
        match instruction.op {
            Op::Load(place) if place.region != Region::VOLATILE => return self.load(node, place),
            Op::Call(call) if call.effects == Effects::Pure => {}
            Op::Load(_) | Op::Take(_) | Op::Store(_) | Op::Replace(_) | Op::Lend(_) | Op::Give => return Outcome::Keep,
            Op::New(_) | Op::Call(_) | Op::Guard(_) | Op::Poll | Op::Boundary => return Outcome::Keep,
            _ => {}
        }
        let key = (instruction.op, instruction.repr.widened(), instruction.operands.clone());
        if let Some(&earlier) = self.values.get(&key) {
            return Outcome::Same(earlier);
        }
        self.values.insert(key.clone(), node);
        self.numbered.push(key);
        Outcome::Keep
    }

    /// Immutable contents are numbered like arithmetic, whatever their representation.
    fn immutable_key(address: Address) -> Key {
        (Op::Load(address.place), Repr::Void, [address.base].into_iter().chain(address.index).collect())
    }

    fn remember(&mut self, address: Address, value: Node) {
        match address.place.region {
            Region::VOLATILE => {}
            Region::IMMUTABLE => {
                self.values.insert(Self::immutable_key(address), value);
                self.numbered.push(Self::immutable_key(address));
            }
            _ => self.memory.insert(address, value),
        }
    }

    fn load(&mut self, node: Node, place: Place) -> Outcome {
        let address = Address::new(place, &self.graph[node].operands);
        let held = match place.region {
            Region::IMMUTABLE => self.values.get(&Self::immutable_key(address)).copied(),
            _ => self.memory.get(address),
        };
        if let Some(value) = held {
            let repr = self.graph[node].repr;
            let is_exact = place.width.size() == 8
                || matches!(self.graph[value].op, Op::Load(earlier) if earlier.width == place.width)
                || (place.width != Width::F32 && self.range(value).is_within(Range::of_width(place.width)));
            if is_exact && self.graph[value].repr.widened() == repr.widened() {
                return Outcome::Same(value);
            }
            if is_exact && self.graph.is_constant(value) {
                return Outcome::Same(self.graph.add_constant(self.graph[value].op, repr));
            }
        }
        self.remember(address, node);
        Outcome::Keep
    }

    fn range(&self, node: Node) -> Range {
        self.facts.get(self.graph, node).range
    }

    /// A new object is none of the values that existed before it.
    fn are_distinct(graph: &Graph, times: &[u32], left: Node, right: Node) -> bool {
        let time = |node: Node| times.get(node.index()).copied().unwrap_or(0);
        let later = if time(left) > time(right) { left } else { right };
        left != right && matches!(graph[later].op, Op::New(_))
    }

    /// Records what holds once an instruction has run.
    fn learn(&mut self, node: Node) {
        let operands = self.graph[node].operands.clone();
        let range = match self.graph[node].op {
            op @ (Op::Store(place) | Op::Replace(place) | Op::Lend(place) | Op::Take(place)) => {
                let address = Address::new(place, &operands);
                let (graph, times) = (&*self.graph, &self.times);
                self.memory.clobber(graph, address, |left, right| Self::are_distinct(graph, times, left, right));
                if matches!(op, Op::Store(_) | Op::Replace(_)) {
                    self.remember(address, operands[1 + usize::from(place.indexed)]);
                }
                return;
            }
            Op::New(layout) => {
                for (field, &value) in operands.iter().enumerate() {
                    self.remember(Address::new(self.graph.layout(layout).fields[field], &[node]), value);
                }
                return;
            }
            Op::Call(call) => return self.memory.clobber_by_call(call.effects),
            Op::Guard(truth) => return self.facts.assume(self.graph, operands[0], truth),
            Op::UnboxInt => {
                self.facts.restrict(self.graph, operands[0], Kinds::INT);
                if self.stage == Stage::Last { Range::IMMEDIATE } else { Range::FULL }
            }
            Op::UnboxFloat | Op::UnboxNumber => {
                return self.facts.restrict(self.graph, operands[0], self.graph[node].op.accepted_kinds());
            }
            Op::Load(place) if self.graph[node].repr == Repr::Int => Range::of_width(place.width),
            Op::Checked(op) => Range::apply(op, self.range(operands[0]), self.range(operands[1])).0,
            Op::Int(op) => match Range::apply(op, self.range(operands[0]), self.range(operands[1])) {
                (range, true) => range,
                _ => return,
            },
            Op::Select if self.graph[node].repr == Repr::Int => self.range(operands[1]).union(self.range(operands[2])),
            _ => return,
        };
        self.facts.narrow(self.graph, node, range);
    }
}
