//! Builds IR by abstract interpretation of register code, guided by its profiles.
//!
//! Every register holds an object node, and nothing here counts references: the passes unbox, remove allocations and
//! derive ownership. Each way through an instruction ends by calling `finish` or `decide`, or by leaving.

mod arithmetic;
mod attributes;
mod calls;
mod control;
mod dicts;
mod emit;
mod exceptions;
mod flow;
mod generators;
mod instances;
mod intrinsics;
mod items;
mod iteration;
mod objects;
mod routines;
mod specials;
mod texts;
mod truth;
mod wrapping;

use std::mem::offset_of;

use hashbrown::HashMap;
use imugi_core::shape::Shape;
use imugi_core::types::AttributeCell;
use imugi_core::watch::{Fact, Watchpoints};
use imugi_core::{Dict, Float, Obj, Object, Tuple, Type, Value, Vm};
use imugi_interpreter::Function;
use imugi_interpreter::body::{Body, Instr, Op as Bytecode, seen};
use imugi_interpreter::frame::{Continuation, Frame};
use imugi_interpreter::runtime::Routine;
use imugi_interpreter::tier::EntryPoint;
use imugi_ir::{BlockId, Condition, Edge, Graph, IntOp, Kinds, Node, Op, Repr, Singletons, StateId, Terminator, Width};

use self::emit::{OBJECT, region};
use self::flow::{Element, Flow};
use self::specials::Expected;
use crate::Jit;
use crate::compiled::Assumptions;
use crate::exit::Reason;
use crate::observer::{Decision, Observer};

const MAX_INLINE_DEPTH: usize = 5;
/// The most instructions that are inlined in one unit.
const INLINE_BUDGET: usize = 400;
/// The longest loop whose first iteration is peeled.
const MAX_PEELED: usize = 160;

/// With this many nodes, a graph takes long enough to compile that it is grown no more than it must be.
const LARGE_GRAPH: usize = 5000;

/// Whether an instruction has called code that could change anything, so that little can be hoisted past it.
fn is_opaque(instr: &Instr) -> bool {
    let is_varied = instr.saw(seen::MANY) && !(instr.op == Bytecode::Call && instr.saw(seen::FUNCTION));
    let is_text = |routine| matches!(routine, Routine::BuildString | Routine::Format | Routine::Convert);
    is_varied
        || instr.saw(seen::RAISED)
        || instr.op == Bytecode::Runtime && instr.saw(seen::FALLEN) && is_text(instr.routine())
}

/// One path through the code being built.
#[derive(Clone)]
struct Path {
    block: BlockId,
    registers: Vec<Node>,
    /// The classes that guards on this path have established.
    classes: Vec<(Node, *const Type)>,
    /// The same for the nodes that have one of several classes, as indices into `Builder::families`.
    families: Vec<(Node, usize)>,
}

/// The function being built: the unit's own, or an inlined one.
struct Scope {
    body: &'static Body,
    function: Node,
    /// What the function's globals and builtins are expected to be.
    globals: Obj<Dict>,
    builtins: Value,
    caller: Option<StateId>,
    continuation: Continuation,
    /// What the caller can take as it is.
    expected: Expected,
    /// The generator whose frame this is, if that is inlined.
    generator: Option<Node>,
    /// The bodies of this function and those that it is inlined in.
    active: Vec<*const Body>,
    index: usize,
    /// The state before the instruction, once something has needed it.
    state: Option<StateId>,
    /// The paths that have jumped to each instruction.
    arrivals: HashMap<usize, Vec<Path>>,
    /// The paths that have finished the instruction.
    finished: Vec<Path>,
    /// The paths that failed a `require`, while there is another alternative to try.
    misses: Option<Vec<Path>>,
    /// The paths that have returned, with only the result in their registers.
    returns: Vec<Path>,
    /// The same for those that have yielded, or that have ended the caller's loop.
    yields: Vec<Path>,
    raises: Vec<Path>,
    /// Whether this is `__next__`, called by a `for` loop.
    ends_loop: bool,
    /// The keywords of the current instruction, if it unpacks a dict whose keys are known.
    spread_names: Option<&'static Tuple>,
}

struct Builder<'a> {
    vm: &'a Vm,
    graph: Graph,
    assumptions: Assumptions,
    path: Path,
    scope: Scope,
    /// Whether paths that have never run become exits.
    prunes: bool,
    inline_budget: usize,
    /// Whether the instruction made a call that could have queued finalisers.
    needs_poll: bool,
    /// Whether the code counts its visits to entry points.
    counts_visits: bool,

    /// What each register of the unit's frame held on entry.
    taken: Vec<Node>,
    /// The classes of the objects that the unit allocates or looks up in a table.
    allocated: HashMap<Node, &'static Type>,
    /// The nodes that a method look-up has left as a call's receiver, which are not null.
    receivers: hashbrown::HashSet<Node>,
    families: Vec<Vec<*const Type>>,
    /// The shapes that the unit's own instances are likely to have by now.
    shapes: HashMap<Node, Shape>,
    /// The keys of the dicts that the unit has built, as a tuple.
    keys: HashMap<Node, Obj<Tuple>>,
    /// The methods that the unit has bound, and their receivers.
    bound: HashMap<Node, (Value, Node)>,
    /// The codes of the strings that are known to be one character.
    codes: HashMap<Node, Node>,
    /// The constants that a parameter chooses between.
    choices: HashMap<Node, Vec<Node>>,
    /// A number for each place in a dict that the unit reads or writes directly.
    cells: HashMap<AttributeCell, usize>,
    earlier_hunches: &'a [bool],
}

impl Scope {
    fn new(body: &'static Body, function: Node, globals: Obj<Dict>, builtins: Value) -> Scope {
        let (caller, expected, generator, index, state, arrivals, finished, misses, returns, yields) =
            Default::default();
        let (continuation, active) = (Continuation::Host, vec![std::ptr::from_ref(body)]);
        Scope {
            body,
            function,
            globals,
            builtins,
            caller,
            continuation,
            expected,
            generator,
            yields,
            raises: Vec::new(),
            ends_loop: false,
            spread_names: None,
            active,
            index,
            state,
            arrivals,
            finished,
            misses,
            returns,
        }
    }
}

/// What to compile, and how.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub function: &'a Function,
    pub body: &'static Body,
    pub entry: &'a EntryPoint,
    /// Whether paths that have never run become exits.
    pub prunes: bool,
    pub observer: Option<&'a dyn Observer>,
    /// Those of the graph that this one should equal, if there is one.
    pub hunches: &'a [bool],
}

pub(crate) fn build(vm: &Vm, request: Request<'_>) -> (Graph, Assumptions) {
    let Request { function, body, entry, prunes, observer, hunches } = request;
    let (true_word, false_word) = (Value::from(true).word(), Value::from(false).word());
    let mut graph =
        Graph::new(Singletons { true_word, false_word, float_type: Float::declared_type().address() as u64 });
    graph.is_listed = observer.is_some();
    let null = graph.constant(0, Repr::Object(Kinds::NULL));
    let has_handlers = (0..body.instrs.len()).any(|index| flow::hot_handler(body, index).is_some());
    let mut builder = Builder {
        vm,
        graph,
        assumptions: Assumptions { checks_frame_object: entry.index != 0 || has_handlers, ..Assumptions::default() },
        path: Path {
            block: BlockId(0),
            registers: vec![null; body.register_count],
            classes: Vec::new(),
            families: Vec::new(),
        },
        scope: Scope::new(body, null, function.globals.clone(), function.builtins.clone()),
        prunes,
        inline_budget: INLINE_BUDGET,
        needs_poll: false,
        counts_visits: observer.is_some_and(Observer::wants_visits),

        taken: Vec::new(),
        allocated: HashMap::new(),
        receivers: Default::default(),
        families: Vec::new(),
        shapes: HashMap::new(),
        keys: HashMap::new(),
        bound: HashMap::new(),
        codes: HashMap::new(),
        choices: HashMap::new(),
        cells: HashMap::new(),
        earlier_hunches: hunches,
    };
    builder.prologue(entry);
    builder.function_from(entry.index as usize);
    (builder.graph, builder.assumptions)
}

impl Builder<'_> {
    /// Takes over the frame's registers.
    fn prologue(&mut self, entry: &EntryPoint) {
        self.watch(Watchpoints::INTERPRETER, Fact::Other);
        let (body, frame) = (self.scope.body, self.pure(Op::Frame, &[]));
        let (stack, one) = (self.pure(Op::StackPointer, &[]), self.int(1));
        let marker = self.int_op(IntOp::Or, stack, one);
        self.store(frame, offset_of!(Frame, pc), Width::Word, region::VOLATILE, marker);
        self.scope.function = self.load(frame, offset_of!(Frame, function), Width::Word, region::IMMUTABLE, Repr::Int);
        let (live, repr) = match entry.index {
            0 if !body.has_namespace => (body.parameter_count, OBJECT),
            _ => (body.local_count + entry.depth as usize, Repr::Object(Kinds::ANY)),
        };
        for index in 0..live {
            self.path.registers[index] = self.append(Op::Take(emit::register_place(0, index)), repr, &[frame], None);
        }
        self.taken = self.path.registers.clone();
        self.scope.index = entry.index as usize;

        let vm = self.pure(Op::Vm, &[]);
        let limit = self.load(vm, offset_of!(Vm, recursion_limit), Width::U32, region::VOLATILE, Repr::Int);
        let deepest = self.depth_after(MAX_INLINE_DEPTH);
        let has_room = self.compare(Condition::LessEqual, deepest, limit);
        self.guard(has_room, Reason::Depth);
    }

    /// The recursion depth this many calls below the unit's frame.
    fn depth_after(&mut self, calls: usize) -> Node {
        let (frame, calls) = (self.pure(Op::Frame, &[]), self.int(calls as i64));
        let depth = self.load(frame, offset_of!(Frame, depth), Width::U32, region::VOLATILE, Repr::Int);
        self.int_op(IntOp::Add, depth, calls)
    }

    fn instr(&self) -> &'static Instr {
        &self.scope.body.instrs[self.scope.index]
    }

    /// Tells an observer how the instruction is being compiled.
    fn note(&mut self, decision: Decision) {
        if self.graph.is_listed {
            self.assumptions.decisions.push((self.graph.origin, decision));
        }
    }

    fn inputs(&mut self) -> Vec<Node> {
        self.scope.body.inputs(self.instr()).iter().map(|&operand| self.operand(operand)).collect()
    }

    fn function_from(&mut self, start: usize) {
        let flow = Flow::of(self.scope.body);
        self.jump(start);
        self.elements(&flow, &flow.order);
    }

    fn elements(&mut self, flow: &Flow, elements: &[Element]) {
        for element in elements {
            match element {
                Element::Block(start) => self.block(flow, *start),
                Element::Loop(inner) => self.repeat(flow, inner),
            }
        }
    }

    fn block(&mut self, flow: &Flow, start: usize) {
        let mut paths = self.scope.arrivals.remove(&start).unwrap_or_default();
        let mut index = start;
        loop {
            if index != start && flow.is_leader[index] {
                return self.scope.arrivals.entry(index).or_default().append(&mut paths);
            }
            if !self.merge(paths) {
                return;
            }
            (self.scope.index, self.scope.state, self.scope.spread_names) = (index, None, None);
            self.boundary();
            if Jit::of(self.vm).exits_at_random.get() {
                self.exit_now_and_then();
            }
            self.instruction();
            (paths, index) = (std::mem::take(&mut self.scope.finished), self.scope.index + 1);
        }
    }

    /// Builds a loop. A first pass with no back edge serves paths that enter in the middle, and peels an inner loop so
    /// that value numbering finds what is invariant.
    fn repeat(&mut self, flow: &Flow, elements: &[Element]) {
        let (body, mut members) = (self.scope.body, Vec::new());
        flow.instructions(elements, &mut members);
        let header = members[0];
        let is_entered = |index: &usize| self.scope.arrivals.get(index).is_some_and(|paths| !paths.is_empty());
        let is_innermost = elements.iter().all(|element| matches!(element, Element::Block(_)));
        let peels = self.prunes
            && is_innermost
            && self.scope.generator.is_none()
            && members.len() <= MAX_PEELED
            && self.graph.nodes.len() < LARGE_GRAPH
            && !members.iter().any(|&index| is_opaque(&body.instrs[index]));
        if members[1..].iter().any(is_entered) || peels {
            let budget = self.inline_budget;
            self.elements(flow, elements);
            self.inline_budget = budget;
        }
        let entries = self.scope.arrivals.remove(&header).unwrap_or_default();
        if !self.merge(entries) {
            return;
        }
        let mut varies = vec![false; body.register_count];
        for instr in members.iter().map(|&index| &body.instrs[index]) {
            let consumed =
                body.inputs(instr).iter().filter(|input| input.is_consumed()).filter_map(|input| input.as_register());
            body.outputs(instr).chain(consumed).for_each(|register| varies[register] = true);
        }
        let is_live =
            |register: usize| register < body.local_count || self.graph.bits(self.path.registers[register]) != Some(0);
        let carried: Vec<usize> =
            (0..body.register_count).filter(|&register| varies[register] && is_live(register)).collect();
        let head = self.graph.add_block();
        let close = |graph: &mut Graph, path: &Path| {
            let arguments = carried.iter().map(|&register| path.registers[register]).collect();
            graph.terminate(path.block, Terminator::Jump(Edge { target: head, arguments }));
        };
        close(&mut self.graph, &self.path);
        self.path.block = head;
        carried
            .iter()
            .for_each(|&register| self.path.registers[register] = self.graph.add_param(head, Repr::Object(Kinds::ANY)));
        self.jump(header);
        self.elements(flow, elements);
        self.scope.arrivals.remove(&header).unwrap_or_default().iter().for_each(|path| close(&mut self.graph, path));
    }

    /// Continues on the union of these paths. Returns false if there is none.
    fn merge(&mut self, mut paths: Vec<Path>) -> bool {
        let Some(first) = paths.first().filter(|_| paths.len() > 1) else {
            return paths.pop().map(|path| self.path = path).is_some();
        };
        let mut merged = Path { block: self.graph.add_block(), ..first.clone() };
        merged.classes.retain(|fact| paths.iter().all(|path| path.classes.contains(fact)));
        merged.families.retain(|fact| paths.iter().all(|path| path.families.contains(fact)));
        let differs =
            |&register: &usize| paths.iter().any(|path| path.registers[register] != first.registers[register]);
        let differing: Vec<usize> = (0..first.registers.len()).filter(differs).collect();
        for &register in &differing {
            let mut inputs: Vec<Node> = paths.iter().map(|path| path.registers[register]).collect();
            let is_nullable = inputs.iter().any(|&input| self.graph.kinds(input).intersects(Kinds::NULL));
            merged.registers[register] =
                self.graph.add_param(merged.block, if is_nullable { Repr::Object(Kinds::ANY) } else { OBJECT });
            if inputs.iter().all(|&input| self.graph.bits_in_this_run(input).is_some_and(|bits| bits != 0)) {
                inputs.sort_unstable();
                inputs.dedup();
                self.choices.insert(merged.registers[register], inputs);
            }
        }
        for path in &paths {
            let arguments = differing.iter().map(|&register| path.registers[register]).collect();
            self.graph.terminate(path.block, Terminator::Jump(Edge { target: merged.block, arguments }));
        }
        self.path = merged;
        true
    }

    /// Joins another path to this one. Each brings an object, and the result is whichever applies.
    fn join(&mut self, value: Node, mut other: Path, other_value: Node) -> Node {
        self.path.registers.push(value);
        other.registers.push(other_value);
        self.merge(vec![self.path.clone(), other]);
        self.path.registers.pop().expect("the value was pushed")
    }

    /// `usual` where the condition holds, and elsewhere `rare`, which is taken to be so.
    fn choose(
        &mut self,
        condition: Node,
        usual: impl FnOnce(&mut Self) -> Node,
        rare: impl FnOnce(&mut Self) -> Node,
    ) -> Node {
        let otherwise = self.fork(condition);
        let value = usual(self);
        let path = std::mem::replace(&mut self.path, otherwise);
        self.graph.block_mut(self.path.block).cold = true;
        let rare_value = rare(self);
        let rare_path = std::mem::replace(&mut self.path, path);
        self.join(value, rare_path, rare_value)
    }

    fn instruction(&mut self) {
        use Bytecode::*;
        let instr = self.instr();
        let inputs = self.inputs();
        match instr.op {
            Enter | Loop | Jump | JumpIfNone | Move | CheckBound | Reraise => self.control(instr, &inputs),
            Return => self.return_value(inputs[0]),
            ReturnGenerator => self.return_generator(),
            Yield => self.yield_value(inputs[0]),
            LoadFunction | LoadFreeCell | LoadFree | MakeCell | LoadCell | StoreCell => {
                self.closure_access(instr, &inputs)
            }
            LoadGlobal | StoreGlobal => self.global(&inputs),
            Add | Sub | Mul | Divide | Binary => self.binary(inputs[0], inputs[1]),
            Unary => self.unary(inputs[0]),
            Compare | CompareJump => self.comparison(inputs[0], inputs[1]),
            Is => self.identity(inputs[0], inputs[1]),
            Truth | JumpIf => self.truth(inputs[0]),
            Contains | GetItem | SetItem => self.subscript(&inputs),
            GetAttr | GetMethod | SetAttr => self.attribute(&inputs),
            GetSuperMethod => self.super_method(&inputs),
            GetIter => self.get_iterator(inputs[0]),
            ForIter => self.next_item(inputs[0]),
            Unpack => self.unpack(inputs[0]),
            BuildTuple | BuildList | ListAppend => self.build_sequence(&inputs),
            Call => self.call(&inputs),
            Runtime => self.runtime(instr, &inputs),
            Send => self.send(inputs[0], inputs[1]),
            Probe => self.leave(Reason::Unprofiled),
        }
    }
}
