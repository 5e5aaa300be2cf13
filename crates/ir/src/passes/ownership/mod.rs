//! Derives reference counting from liveness, and deletes the boundaries.
//!
//! A borrowed value is kept alive by memory or by another reference of this activation. Nothing is freed except by a
//! release or a call that re-enters, so only before those do borrowed values have to become owned.

mod holdings;

use foldhash::HashSet;
use smallvec::SmallVec;

use crate::liveness::Liveness;
use crate::rewrite::exit_on;
use crate::{BlockId, Cfg, Condition, Edge, Exit, Graph, Kinds, Node, Op, Ownership, Region, Repr, Terminator};
use holdings::{Holding, Holdings};

/// After this many attempts, loops own everything.
const OPTIMISTIC_ATTEMPTS: usize = 6;
/// The most borrowed values that a leaf's release compares itself with, instead of retaining them.
const MAX_WATCHED: usize = 12;

pub(super) fn run(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let is_tracked = find_tracked(graph, &cfg);
    let liveness = Liveness::new(graph, &cfg, |node| is_tracked[node.index()]);
    let sizes = (graph.nodes.len(), graph.states.len());
    // Loops are assumed to leave borrowed values borrowed, until a back edge shows otherwise.
    let mut owned_in_loop = HashSet::default();
    for attempt in 0.. {
        let mut pass = Pass {
            bodies: vec![Vec::new(); graph.blocks.len()],
            on_entry: vec![Holdings::default(); graph.blocks.len()],
            at_end: vec![Holdings::default(); graph.blocks.len()],
            last_use: vec![0; sizes.0],
            graph,
            cfg: &cfg,
            liveness: &liveness,
            is_tracked: &is_tracked,
            owned_in_loop: &mut owned_in_loop,
            loops_own_all: attempt >= OPTIMISTIC_ATTEMPTS,
            must_retry: false,
            ownership: Ownership::default(),
            held: Holdings::default(),
            block: BlockId::ENTRY,
            now: 0,
        };
        cfg.order.iter().for_each(|&block| pass.visit_block(block));
        cfg.order.iter().for_each(|&block| pass.conform(block));
        let Pass { bodies, ownership, must_retry, .. } = pass;
        if !must_retry {
            graph.blocks.iter_mut().zip(bodies).for_each(|(block, body)| block.body = body);
            graph.ownership = Some(ownership);
            return;
        }
        graph.nodes.truncate(sizes.0);
        graph.states.truncate(sizes.1);
    }
}

/// The values that may be counted, except for loaded words whose objects need not outlive the load.
fn find_tracked(graph: &Graph, cfg: &Cfg) -> Vec<bool> {
    let mut is_used = vec![false; graph.nodes.len()];
    let is_immutable = |node: Node| matches!(graph[node].op, Op::Load(place) if place.region == Region::IMMUTABLE);
    for &block in &cfg.order {
        for &node in &graph.block(block).body {
            // A freed object's address may be reused, but not by a constant, nor in the type word of a live object.
            let is_inspection = match (graph[node].op, &graph[node].operands[..]) {
                (Op::Is(_), _) => true,
                (Op::Compare(_), &[left, right]) => {
                    let is_type =
                        |node| is_immutable(node) && matches!(graph[node].op, Op::Load(place) if place.offset == 8);
                    graph.is_constant(right) || (is_type(left) && is_type(right))
                }
                _ => false,
            };
            if !is_inspection {
                graph.visit_uses(node, &mut |used| is_used[used.index()] = true);
            }
        }
        graph.visit_terminator_uses(block, &mut |used| is_used[used.index()] = true);
    }
    let is_tracked = |node: Node| match graph[node].op {
        Op::Const(_) | Op::Symbol(..) => false,
        Op::Load(_) if !is_used[node.index()] => false,
        _ => graph.kinds(node).is_counted(),
    };
    (0..graph.nodes.len() as u32).map(Node).map(is_tracked).collect()
}

struct Pass<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    liveness: &'a Liveness,
    is_tracked: &'a [bool],
    owned_in_loop: &'a mut HashSet<(BlockId, Node)>,
    loops_own_all: bool,
    must_retry: bool,
    ownership: Ownership,
    bodies: Vec<Vec<Node>>,
    on_entry: Vec<Holdings>,
    at_end: Vec<Holdings>,
    held: Holdings,
    block: BlockId,
    /// Counts instructions and terminators as they are visited.
    now: u32,
    /// When each value is last needed in the current block; in the past if it is not.
    last_use: Vec<u32>,
}

impl Pass<'_> {
    fn visit_block(&mut self, block: BlockId) {
        self.block = block;
        self.enter();
        self.find_last_uses();
        let mut lent = Vec::new();
        for position in 0..self.graph.block(block).body.len() {
            self.now += 1;
            self.visit(self.graph.block(block).body[position], &mut lent);
        }
        self.now += 1;
        match self.graph.terminator(block).clone() {
            Terminator::Branch { .. } => {}
            Terminator::Exit(_) => _ = self.ownership.at_end.insert(block, self.held.owned()),
            Terminator::Jump(edge) => {
                let has_dead = self.held.0.iter().any(|holding| holding.is_owned && !self.is_live(holding.value));
                let exit = if has_dead { exit_on(self.graph, &edge) } else { None };
                self.release_dead(exit);
            }
            Terminator::Return(value) => {
                self.give(value, true);
                self.now += 1;
                self.release_dead(None);
            }
        }
        self.at_end[block.index()] = std::mem::take(&mut self.held);
    }

    fn find_last_uses(&mut self) {
        let (graph, block) = (&*self.graph, self.graph.block(self.block));
        let mut time = self.now;
        let mut lent = Vec::new();
        for &node in &block.body {
            time += 1;
            graph.visit_uses(node, &mut |used| self.last_use[used.index()] = time);
            match graph[node].op {
                Op::Lend(_) => lent.extend(graph[node].operands.last()),
                Op::Call(_) => lent.drain(..).for_each(|used: Node| self.last_use[used.index()] = time),
                _ => {}
            }
        }
        graph.visit_terminator_uses(self.block, &mut |used| self.last_use[used.index()] = time + 1);
        let successors = graph.successors(self.block);
        for value in self.held.0.iter().map(|holding| holding.value).chain(block.body.iter().copied()) {
            if successors.iter().any(|&successor| self.liveness.is_live_in(successor, value)) {
                self.last_use[value.index()] = time + 1;
            }
        }
    }

    /// Whether the current instruction or a later one needs the value.
    fn is_live(&self, value: Node) -> bool {
        self.last_use[value.index()] >= self.now
    }

    fn enter(&mut self) {
        let block = self.block;
        let sources = self.cfg.forward_predecessors(block);
        let Some(&first) = sources.first() else { return };
        if let Terminator::Branch { condition, if_true, .. } = *self.graph.terminator(first) {
            self.held = self.at_end[first.index()].clone();
            return self.assume(condition, block == if_true);
        }
        let is_loop = self.cfg.is_loop_header(block);
        let must_own = |value| is_loop && (self.loops_own_all || self.owned_in_loop.contains(&(block, value)));
        let mut held = Holdings::default();
        for holding in sources.iter().flat_map(|from| &self.at_end[from.index()].0) {
            if self.liveness.is_live_in(block, holding.value) {
                let known = held.get(holding.value).unwrap_or(*holding);
                let is_owned = known.is_owned || holding.is_owned || must_own(holding.value);
                held.insert(Holding { kinds: known.kinds.with(holding.kinds), is_owned, ..known });
            }
        }
        // A value that needs no counting on some edge may be anything uncounted.
        for holding in &mut held.0 {
            if sources.iter().any(|from| self.at_end[from.index()].get(holding.value).is_none()) {
                holding.kinds = holding.kinds.with(self.graph.kinds(holding.value).without(Kinds::COUNTED));
            }
        }
        for (position, &param) in self.graph.block(block).params.iter().enumerate() {
            let hands_over = |&from: &BlockId| {
                let argument = self.graph.arguments(from)[position];
                self.at_end[from.index()].is_owned(argument) && !self.liveness.is_live_in(block, argument)
            };
            if self.is_tracked[param.index()] {
                let is_owned = must_own(param) || sources.iter().any(hands_over);
                held.insert(Holding { value: param, kinds: self.graph.kinds(param), is_owned });
                if is_owned {
                    self.ownership.params.insert(param);
                }
            }
        }
        self.on_entry[block.index()] = held.clone();
        self.held = held;
    }

    /// Adds the references that a jump's target expects.
    fn conform(&mut self, block: BlockId) {
        let Terminator::Jump(Edge { target, arguments }) = self.graph.terminator(block).clone() else { return };
        self.block = block;
        self.held = std::mem::take(&mut self.at_end[block.index()]);
        let params = self.graph.block(target).params.clone();
        let mut spare = self.held.owned();
        for name in self.on_entry[target.index()].owned() {
            let value = params.iter().position(|&param| param == name).map_or(name, |position| arguments[position]);
            match spare.binary_search(&value) {
                Ok(position) => _ = spare.remove(position),
                Err(_) => self.retain(value),
            }
        }
        for value in spare {
            let position = arguments.iter().position(|&argument| argument == value);
            let name = match position {
                Some(position) if !self.liveness.is_live_in(target, value) => params[position],
                _ => value,
            };
            assert!(self.owned_in_loop.insert((target, name)) || self.must_retry, "a reference has no taker");
            self.must_retry = true;
        }
    }

    fn visit(&mut self, node: Node, lent: &mut Vec<Node>) {
        let instruction = self.graph[node].clone();
        let operands = &instruction.operands;
        let consumed = (0..operands.len()).filter(|&position| instruction.consumes(position)).map(|at| operands[at]);
        match instruction.op {
            Op::Boundary => return self.release_dead(instruction.exit),
            Op::Lend(_) => lent.extend(operands.last()),
            Op::Call(_) => {
                // What must stay valid during the call.
                let mut kept = std::mem::take(lent);
                kept.extend(
                    (0..operands.len()).filter(|&position| !instruction.consumes(position)).map(|at| operands[at]),
                );
                instruction.exit.inspect(|exit| self.graph.visit_state(exit.state, &mut |slot| kept.push(slot)));
                for value in consumed {
                    let is_last = self.last_use[value.index()] == self.now && !kept.contains(&value);
                    self.give(value, is_last);
                }
                if instruction.op.reenters() {
                    kept.sort_unstable();
                    let is_needed = |this: &Self, value: Node| {
                        this.last_use[value.index()] > this.now || kept.binary_search(&value).is_ok()
                    };
                    self.held.0 =
                        self.held.0.iter().copied().filter(|at| at.is_owned || is_needed(self, at.value)).collect();
                    self.own_borrowed(Kinds::COUNTED, |_, _| true);
                }
            }
            // Memory keeps the object alive from now on, so it can be borrowed back.
            _ => consumed.for_each(|value| self.give(value, true)),
        }
        self.push(node);
        if self.is_tracked[node.index()] {
            self.held.insert(Holding {
                value: node,
                kinds: self.graph.kinds(node),
                is_owned: instruction.makes_reference(),
            });
        }
        match instruction.op {
            Op::Replace(_) => self.acquire(operands[operands.len() - 1]),
            Op::Guard(truth) => self.assume(operands[0], truth),
            Op::UnboxInt | Op::UnboxFloat | Op::UnboxNumber => {
                self.restrict(operands[0], instruction.op.accepted_kinds())
            }
            Op::Load(_) => self.restrict(operands[0], Kinds::POINTER),
            _ => {}
        }
    }

    fn push(&mut self, node: Node) {
        if self.graph[node].exit.is_some() {
            self.ownership.at_node.insert(node, self.held.owned());
        }
        self.bodies[self.block.index()].push(node);
    }

    fn emit(&mut self, op: Op, operands: &[Node], exit: Option<Exit>) {
        let node = self.graph.add_node(op, Repr::Void, operands, exit);
        self.push(node);
    }

    fn kinds(&self, value: Node) -> Kinds {
        match self.held.get(value) {
            Some(holding) => holding.kinds,
            None if self.graph.is_constant(value) => self.graph.kinds(value),
            None => self.graph.kinds(value).without(Kinds::COUNTED),
        }
    }

    fn retain(&mut self, value: Node) {
        if self.graph.kinds(value).is_counted() {
            self.emit(Op::Retain(self.kinds(value)), &[value], None);
        }
    }

    /// Provides a reference for the next instruction to consume.
    fn give(&mut self, value: Node, may_move: bool) {
        match self.held.get(value) {
            Some(holding) if holding.is_owned && may_move => self.held.insert(Holding { is_owned: false, ..holding }),
            _ => self.retain(value),
        }
    }

    /// Takes over the reference that memory held.
    fn acquire(&mut self, value: Node) {
        match self.held.get(value) {
            Some(holding) if !holding.is_owned => self.held.insert(Holding { is_owned: true, ..holding }),
            _ if self.graph.kinds(value).is_counted() => self.emit(Op::Decrement(self.kinds(value)), &[value], None),
            _ => {}
        }
    }

    fn assume(&mut self, condition: Node, truth: bool) {
        match (self.graph[condition].op, &self.graph[condition].operands[..]) {
            (Op::Is(kinds), &[word]) => self.restrict(word, if truth { kinds } else { Kinds::ANY.without(kinds) }),
            (Op::Compare(Condition::Equal), &[word, other])
                if truth && self.graph.is_constant(other) && self.graph[other].repr.is_object() =>
            {
                let kinds = self.graph.kinds(other);
                self.restrict(word, if kinds.is_counted() { Kinds::POINTER } else { kinds });
            }
            _ => {}
        }
    }

    fn restrict(&mut self, value: Node, kinds: Kinds) {
        let Some(holding) = self.held.get(value) else { return };
        let kinds = holding.kinds.within(kinds);
        if kinds.is_counted() {
            return self.held.insert(Holding { kinds, ..holding });
        }
        self.held.remove(value);
        if holding.is_owned {
            self.emit(Op::Decrement(kinds), &[value], None);
        }
    }

    /// Whether a value is an immutable part of a constant, or of an object that stays owned.
    fn is_anchored(&self, mut value: Node, stays: &impl Fn(&Self, Node) -> bool) -> bool {
        while matches!(self.graph[value].op, Op::Load(place) if place.region == Region::IMMUTABLE) {
            value = self.graph[value].operands[0];
            let is_constant = self.graph.is_constant(value) && self.graph[value].repr.is_object();
            if is_constant || (self.held.is_owned(value) && stays(self, value)) {
                return true;
            }
        }
        false
    }

    /// Retains the borrowed values of these kinds. Containers have lower numbers than their parts, so they come first.
    fn own_borrowed(&mut self, kinds: Kinds, stays: impl Fn(&Self, Node) -> bool) {
        for position in 0..self.held.0.len() {
            let holding = self.held.0[position];
            if !holding.is_owned && holding.kinds.intersects(kinds) && !self.is_anchored(holding.value, &stays) {
                self.retain(holding.value);
                self.held.0[position].is_owned = true;
            }
        }
    }

    fn release_dead(&mut self, exit: Option<Exit>) {
        let (last_use, now) = (&self.last_use, self.now);
        let mut dead: SmallVec<[Holding; 4]> = SmallVec::new();
        self.held.0.retain(|holding| {
            let is_live = last_use[holding.value.index()] >= now;
            if holding.is_owned && !is_live {
                dead.push(*holding);
            }
            holding.is_owned || is_live
        });
        if dead.is_empty() {
            return;
        }
        let mut operands = vec![dead[0].value];
        if dead.iter().any(|holding| holding.kinds.intersects(Kinds::MORTAL)) {
            self.own_borrowed(Kinds::COUNTED, Self::is_live);
        } else {
            // A leaf frees only itself, and a borrowed value is hardly ever that very object.
            let at_risk = self.held.0.iter().filter(|holding| {
                !holding.is_owned
                    && holding.kinds.intersects(Kinds::LEAF)
                    && !self.is_anchored(holding.value, &Self::is_live)
            });
            operands.extend(at_risk.map(|holding| holding.value));
            if exit.is_none() || operands.len() > 1 + MAX_WATCHED {
                self.own_borrowed(Kinds::LEAF, Self::is_live);
                operands.truncate(1);
            }
        }
        for holding in dead {
            self.held.remove(holding.value);
            operands[0] = holding.value;
            let may_exit = holding.kinds.intersects(Kinds::MORTAL) || operands.len() > 1;
            self.emit(Op::Release(holding.kinds), &operands, exit.filter(|_| may_exit));
        }
    }
}
