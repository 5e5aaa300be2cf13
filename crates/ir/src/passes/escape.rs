//! Escape analysis and scalar replacement.
//!
//! An object that is only read, written, held by states and passed along edges is never allocated. A parameter
//! whose arguments are all such objects is one itself; where another parameter gets one, it is allocated on that
//! edge. An object inside another escapes, until the outer one is gone and the pass runs again.

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::tidy;
use crate::liveness::Liveness;
use crate::rewrite::{StateCopier, Substitution};
use crate::{Block, BlockId, Cfg, Edge, Exit, Graph, IntOp, Kinds, LayoutId, Node, Op, Place, Region, Repr};
use crate::{Terminator, Width};

/// Each failed attempt rules out the objects that it could not follow.
const MAX_ATTEMPTS: usize = 10;

pub(super) fn run(graph: &mut Graph) -> bool {
    let Some(mut analysis) = Analysis::new(graph) else { return false };
    let sizes = (graph.nodes.len(), graph.states.len());
    for _ in 0..MAX_ATTEMPTS {
        analysis.spread_escapes(graph);
        if !analysis.allocations.iter().any(|&(node, _)| analysis.is_candidate(node)) {
            return false;
        }
        let mut attempt = Attempt::new(graph, &analysis);
        attempt.replace_objects();
        if attempt.failed.is_empty() {
            attempt.commit();
            return true;
        }
        attempt.failed.into_iter().for_each(|node| analysis.candidates[node.index()] = false);
        graph.nodes.truncate(sizes.0);
        graph.states.truncate(sizes.1);
    }
    false
}

struct Analysis {
    cfg: Cfg,
    liveness: Liveness,
    candidates: Vec<bool>,
    allocations: Vec<(Node, BlockId)>,
    /// The objects and offsets that are stored to.
    written: HashSet<(Node, i32)>,
}

impl Analysis {
    fn new(graph: &Graph) -> Option<Analysis> {
        let cfg = Cfg::new(graph);
        let mut candidates = vec![false; graph.nodes.len()];
        let mut allocations = Vec::new();
        let mut written = HashSet::default();
        for &block in &cfg.order {
            for &param in &graph.block(block).params {
                candidates[param.index()] =
                    graph.kinds(param).without(Kinds::COUNTED) == Kinds(0) && graph[param].repr.is_object();
            }
            for &node in &graph.block(block).body {
                let operands = &graph[node].operands[..];
                let is_field = |place: Place| !place.indexed && place.region != Region::VOLATILE;
                let escaping = match graph[node].op {
                    Op::Load(place) if is_field(place) => &[],
                    Op::Store(place) | Op::Replace(place) | Op::Take(place) if is_field(place) => {
                        written.insert((operands[0], place.offset));
                        &operands[1..]
                    }
                    Op::New(layout) => {
                        candidates[node.index()] = !graph.layout(layout).is_pinned;
                        allocations.push((node, block));
                        operands
                    }
                    _ => operands,
                };
                escaping.iter().for_each(|operand| candidates[operand.index()] = false);
            }
            if let Terminator::Return(value) = graph.terminator(block) {
                candidates[value.index()] = false;
            }
        }
        allocations.retain(|(node, _)| candidates[node.index()]);
        if allocations.is_empty() {
            return None;
        }
        let liveness = Liveness::new(graph, &cfg, |node| candidates[node.index()]);
        Some(Analysis { cfg, liveness, candidates, allocations, written })
    }

    fn is_candidate(&self, node: Node) -> bool {
        self.candidates.get(node.index()) == Some(&true)
    }

    /// Whether the object will have a second name after a jump, so that a copy would be noticed.
    fn is_shared(&self, edge: &Edge, object: Node) -> bool {
        self.liveness.is_live_in(edge.target, object)
            || edge.arguments.iter().filter(|&&other| other == object).count() > 1
    }

    fn spread_escapes(&mut self, graph: &Graph) {
        let homes: HashMap<Node, BlockId> = self.allocations.iter().copied().collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.cfg.order {
                let Terminator::Jump(edge) = graph.terminator(block) else { continue };
                for (&param, &argument) in graph.block(edge.target).params.iter().zip(&edge.arguments) {
                    let escaping = match (self.is_candidate(param), self.is_candidate(argument)) {
                        (true, false) => param,
                        // Moving an allocation to the end of its own block gains nothing.
                        (false, true) if homes.get(&argument) == Some(&block) || self.is_shared(edge, argument) => {
                            argument
                        }
                        _ => continue,
                    };
                    self.candidates[escaping.index()] = false;
                    changed = true;
                }
            }
        }
    }
}

/// An unallocated object at some point. Its layout grows as it gains fields.
#[derive(Clone)]
struct Object {
    layout: LayoutId,
    repr: Repr,
    fields: SmallVec<[Node; 6]>,
}

type Objects = HashMap<Node, Object>;

/// An object that lives across the edges into a block.
struct Merged {
    name: Node,
    /// Which argument it is, if it is a parameter.
    position: Option<usize>,
    object: Object,
    /// The fields that have become parameters.
    varying: Vec<usize>,
}

/// One try at rewriting the graph. It only adds nodes and states until it is committed.
struct Attempt<'a> {
    graph: &'a mut Graph,
    analysis: &'a Analysis,
    blocks: Vec<Block>,
    at_end: Vec<Objects>,
    merged: Vec<Vec<Merged>>,
    substitution: Substitution,
    exits: Vec<(Node, Exit)>,
    /// Loads of narrow fields, and constants read as another representation, which are made on committing.
    conversions: Vec<(Node, Node)>,
    failed: Vec<Node>,
    copier: StateCopier,
    recipes: HashMap<Node, Node>,
}

impl<'a> Attempt<'a> {
    fn new(graph: &'a mut Graph, analysis: &'a Analysis) -> Attempt<'a> {
        Attempt {
            blocks: graph.blocks.clone(),
            at_end: vec![Objects::default(); graph.blocks.len()],
            merged: graph.blocks.iter().map(|_| Vec::new()).collect(),
            graph,
            analysis,
            substitution: Substitution::default(),
            exits: Vec::new(),
            conversions: Vec::new(),
            failed: Vec::new(),
            copier: StateCopier::default(),
            recipes: HashMap::default(),
        }
    }

    fn replace_objects(&mut self) {
        for &block in &self.analysis.cfg.order {
            let mut objects = self.enter(block);
            self.forget_states();
            let mut body = std::mem::take(&mut self.blocks[block.index()].body);
            body.retain(|&node| self.visit(node, &mut objects));
            self.blocks[block.index()].body = body;
            if let Terminator::Exit(exit) = *self.graph.terminator(block) {
                self.blocks[block.index()].terminator = Some(Terminator::Exit(self.describe(exit, &objects)));
            }
            self.at_end[block.index()] = objects;
        }
        self.analysis.cfg.order.iter().for_each(|&block| self.leave(block));
    }

    fn enter(&mut self, block: BlockId) -> Objects {
        let analysis = self.analysis;
        let forward = analysis.cfg.forward_predecessors(block);
        let Some(first) = forward.first() else { return Objects::default() };
        let mut names: Vec<(Node, Option<usize>)> =
            self.at_end[first.index()].keys().map(|&name| (name, None)).collect();
        names.retain(|&(name, _)| analysis.liveness.is_live_in(block, name));
        names.sort_unstable();
        let params = self.graph.block(block).params.iter().enumerate();
        names.extend(params.filter(|(_, param)| analysis.is_candidate(**param)).map(|(at, &param)| (param, Some(at))));
        self.blocks[block.index()].params.retain(|&param| !analysis.is_candidate(param));

        let mut objects = Objects::default();
        for (name, position) in names {
            let Some(mut object) = self.incoming(*first, name, position).cloned() else {
                self.failed.push(name);
                continue;
            };
            let mut varying = Vec::new();
            for field in 0..object.fields.len() {
                let value = object.fields[field];
                let offset = self.graph.layout(object.layout).fields[field].offset;
                let may_change = position.is_some() || analysis.written.contains(&(name, offset));
                let differs = |&from: &BlockId| {
                    self.incoming(from, name, position).is_some_and(|other| other.fields.get(field) != Some(&value))
                };
                if (may_change && analysis.cfg.is_loop_header(block)) || forward.iter().any(differs) {
                    object.fields[field] = self.graph.add_node(Op::Param, self.graph[value].repr.widened(), &[], None);
                    self.blocks[block.index()].params.push(object.fields[field]);
                    varying.push(field);
                }
            }
            objects.insert(name, object.clone());
            self.merged[block.index()].push(Merged { name, position, object, varying });
        }
        objects
    }

    fn incoming(&self, from: BlockId, name: Node, position: Option<usize>) -> Option<&Object> {
        self.at_end[from.index()].get(&position.map_or(name, |position| self.graph.arguments(from)[position]))
    }

    /// Rewrites a jump's arguments, and checks that the objects are as the target expects.
    fn leave(&mut self, block: BlockId) {
        let Terminator::Jump(edge) = self.graph.terminator(block).clone() else { return };
        let mut arguments = Vec::new();
        for (position, &argument) in edge.arguments.iter().enumerate() {
            if self.analysis.is_candidate(self.graph.block(edge.target).params[position]) {
                continue;
            }
            arguments.push(self.at_end[block.index()].get(&argument).map_or(argument, |object| {
                let allocated = self.graph.add_node(Op::New(object.layout), object.repr, &object.fields, None);
                self.blocks[block.index()].body.push(allocated);
                allocated
            }));
        }
        for merged in &self.merged[edge.target.index()] {
            let class = |&field: &Node| self.graph[field].repr.widened();
            let may_copy = self.graph.layout(merged.object.layout).is_value
                || merged.position.is_none_or(|position| !self.analysis.is_shared(&edge, edge.arguments[position]));
            match self.incoming(block, merged.name, merged.position) {
                Some(object)
                    if may_copy
                        && (object.layout, object.repr) == (merged.object.layout, merged.object.repr)
                        && object.fields.iter().map(class).eq(merged.object.fields.iter().map(class)) =>
                {
                    arguments.extend(merged.varying.iter().map(|&field| object.fields[field]));
                }
                _ => self.failed.push(merged.name),
            }
        }
        self.blocks[block.index()].terminator = Some(Terminator::Jump(Edge { target: edge.target, arguments }));
    }

    /// Returns whether the instruction stays.
    fn visit(&mut self, node: Node, objects: &mut Objects) -> bool {
        let instruction = &self.graph[node];
        let base = instruction.operands.first().copied().filter(|&base| self.analysis.is_candidate(base));
        match (instruction.op, base) {
            (Op::New(layout), _) if self.analysis.is_candidate(node) => {
                let fields = instruction.operands.iter().map(|&field| self.substitution.resolve(field)).collect();
                objects.insert(node, Object { layout, repr: instruction.repr, fields });
                false
            }
            (Op::Load(place), Some(base)) => {
                let value = objects.get(&base).and_then(|object| {
                    let fields = &self.graph.layout(object.layout).fields;
                    let found = fields.iter().position(|field| field.offset == place.offset)?;
                    let is_same = fields[found].width.size() == place.width.size()
                        && ![fields[found].width, place.width].contains(&Width::F32);
                    is_same.then_some(object.fields[found])
                });
                match value {
                    Some(value)
                        if self.graph[value].repr.widened() == instruction.repr.widened()
                            && place.width.size() == 8 =>
                    {
                        self.substitution.insert(node, value);
                        return false;
                    }
                    Some(value) if place.width.size() < 8 || self.graph.is_constant(value) => {
                        self.conversions.push((node, value));
                    }
                    _ => self.failed.push(base),
                }
                true
            }
            (Op::Take(place), Some(base)) => {
                let null = self.graph.constant(0, Repr::Object(Kinds::NULL));
                let taken = objects.get_mut(&base).and_then(|object| {
                    let field = self.graph.layout(object.layout).fields.iter().position(|field| *field == place)?;
                    Some(std::mem::replace(&mut object.fields[field], null))
                });
                match taken {
                    Some(value) => self.substitution.insert(node, value),
                    None => self.failed.push(base),
                }
                self.forget_states();
                false
            }
            (Op::Store(place) | Op::Replace(place), Some(base)) => {
                let value = self.substitution.resolve(instruction.operands[1]);
                if !objects.get_mut(&base).is_some_and(|object| self.store(object, place, value)) {
                    self.failed.push(base);
                }
                self.forget_states();
                false
            }
            _ => {
                if let Some(exit) = instruction.exit.filter(|_| !objects.is_empty()) {
                    let exit = self.describe(exit, objects);
                    self.exits.push((node, exit));
                }
                true
            }
        }
    }

    fn store(&mut self, object: &mut Object, place: Place, value: Node) -> bool {
        let layout = self.graph.layout(object.layout);
        if let Some(field) = layout.fields.iter().position(|field| field.offset == place.offset) {
            object.fields[field] = value;
            return !layout.is_value && layout.fields[field].width == place.width;
        }
        let mut layout = layout.clone();
        layout.fields.push(place);
        object.fields.push(value);
        let is_mutable = !layout.is_value;
        object.layout = self.graph.add_layout(layout);
        is_mutable
    }

    fn forget_states(&mut self) {
        self.copier.forget();
        self.recipes.clear();
    }

    /// The same exit, with recipes for the unallocated objects as they now are.
    fn describe(&mut self, exit: Exit, objects: &Objects) -> Exit {
        let state = self.copier.copy(self.graph, exit.state, &mut |graph, slot| {
            let Some(object) = self.analysis.is_candidate(slot).then(|| objects.get(&slot)).flatten() else {
                return slot;
            };
            let recipe = self.recipes.entry(slot);
            *recipe.or_insert_with(|| graph.add_node(Op::Virtual(object.layout), object.repr, &object.fields, None))
        });
        Exit { state, ..exit }
    }

    fn commit(mut self) {
        let graph = self.graph;
        graph.blocks = self.blocks;
        self.exits.into_iter().for_each(|(node, exit)| graph[node].exit = Some(exit));
        let conversions: HashMap<Node, Node> = self.conversions.into_iter().collect();
        for block in (0..graph.blocks.len()).filter(|_| !conversions.is_empty()) {
            for node in std::mem::take(&mut graph.blocks[block].body) {
                match conversions.get(&node) {
                    Some(&value) => self.substitution.insert(node, convert(graph, BlockId(block as u32), node, value)),
                    None => graph.blocks[block].body.push(node),
                }
            }
        }
        tidy::run(graph, self.substitution);
    }
}

/// What `load` would read from a field to which `value` was stored.
fn convert(graph: &mut Graph, block: BlockId, load: Node, value: Node) -> Node {
    let Op::Load(Place { width, .. }) = graph[load].op else { unreachable!("only loads are converted") };
    let spare_bits = 64 - 8 * width.size() as u64;
    if spare_bits == 0 && graph.is_constant(value) {
        return graph.add_constant(graph[value].op, graph[load].repr);
    }
    let mut append = |op, left, right| {
        let right = graph.constant(right, Repr::Int);
        graph.append(block, Op::Int(op), Repr::Int, &[left, right], None)
    };
    if matches!(width, Width::I8 | Width::I16 | Width::I32) {
        let raised = append(IntOp::Shl, value, spare_bits);
        append(IntOp::Sar, raised, spare_bits)
    } else {
        append(IntOp::And, value, u64::MAX >> spare_bits)
    }
}
