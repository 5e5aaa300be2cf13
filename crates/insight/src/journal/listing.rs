//! A compilation's IR, machine code and decisions, each tied to the frames that it is for.

use hashbrown::{HashMap, HashSet};
use imugi_backend::{ExitKind, Part, disassemble};
use imugi_core::{IntoValue, Result, Value, Vm};
use imugi_interpreter::run::exhausted;
use imugi_ir::{Cfg, Exit, Graph, Kinds, Node, Op, Repr, StateId, Terminator};
use imugi_jit::observer::{Decision, Listing, Reason};

use super::Compilation;
use super::origins::Origins;
use crate::bodies::Bodies;
use crate::symbols::Symbols;
use crate::{list, sites};

const COUNTER: &str = "<visit counter>";

pub struct Stages {
    graph: Graph,
    origins: Origins,
    code: Vec<u8>,
    /// Why each exit is taken.
    exits: Vec<&'static str>,
    decisions: Vec<(StateId, Decision)>,
    /// What the addresses in the code stand for.
    names: HashMap<u64, String>,
}

fn frames(vm: &Vm, compilation: &Compilation, state: StateId) -> Result<Vec<Value>> {
    list(compilation.sites(vm, state).into_iter().map(|site| site.into_result(vm)))
}

/// What an exit guards against.
fn danger(reason: Reason) -> &'static str {
    match reason {
        Reason::Type => "another type",
        Reason::Arithmetic => "overflow or a bad operand",
        Reason::Bounds => "an index out of range",
        Reason::Callee => "another callee",
        Reason::Unprofiled => "a path that has not run",
        Reason::NotANumber => "NaN",
        Reason::Interrupt => "a finaliser or a signal",
        Reason::Depth => "the recursion limit",
        Reason::Observed => "a frame object",
        Reason::Raised | Reason::Unwinding => "an exception",
        Reason::AfterCall | Reason::AfterSpecial | Reason::AfterInit => "an exception, or a change during the call",
    }
}

fn slow_work(op: Op) -> &'static str {
    match op {
        Op::Poll => "see to signals, threads and the collector",
        Op::New(_) => "get a new page to allocate from",
        Op::Release(_) => "free an object",
        Op::BoxInt | Op::BoxFloat => "allocate a number",
        Op::UnboxFloat | Op::UnboxNumber => "read a number in another form",
        Op::Checked(_) => "undo an overflow",
        _ => "unusual operands",
    }
}

impl Stages {
    pub fn new(vm: &Vm, compilation: &Compilation, listing: Listing, origins: Origins) -> Stages {
        let Listing { graph, code, decisions } = listing;
        let mut names = HashMap::new();
        for node in &graph.nodes {
            if let (Op::Const(word @ 1..), Repr::Object(Kinds::IMMORTAL | Kinds::LEAF | Kinds::MORTAL)) =
                (node.op, node.repr)
            {
                // SAFETY: the objects that a graph names are alive while it is being installed.
                let value = unsafe { Value::clone_word(word) };
                // The marker is a type that may not be ready yet.
                let name = if word == exhausted().word() { "<exhausted>".into() } else { sites::describe(vm, &value) };
                names.insert(word, name);
            }
        }
        let called = decisions.iter().filter_map(|(_, decision)| match *decision {
            Decision::Inlined(body) | Decision::Direct(body) => Some(body),
            _ => None,
        });
        for body in called.chain([compilation.entry.0]).filter_map(|body| Bodies::of(vm).at(body)) {
            names.extend(body.entry_points.iter().map(|entry| (entry.visit_base.as_ptr() as u64, COUNTER.into())));
            let target = body.entry_points[0].call_target.as_ptr() as u64;
            names.insert(target, format!("<entry of {}>", body.code().fields.qualname));
        }
        let reason = |map: &imugi_backend::ExitMap| match map.kind {
            ExitKind::Interrupt => Reason::Interrupt,
            _ => Reason::ALL[map.reason as usize],
        };
        let exits = code.exits.iter().map(|map| danger(reason(map))).collect();
        Stages { graph, origins, code: code.bytes, exits, decisions, names }
    }

    pub fn name(&self, address: u64) -> Option<&str> {
        self.names.get(&address).map(String::as_str)
    }

    fn name_or_symbol(&self, symbols: &Symbols, address: u64) -> Option<String> {
        self.name(address).map(String::from).or_else(|| symbols.function_name(address as usize))
    }

    pub fn decisions(&self, vm: &Vm, compilation: &Compilation) -> Result<Vec<Value>> {
        let name = |body| Bodies::of(vm).at(body).map(|body| body.code().fields.qualname.to_string());
        let noted = self.decisions.iter().map(|&(state, decision)| match decision {
            Decision::Specialised => (state, "specialised", None),
            Decision::Inlined(body) => (state, "inlined", name(body)),
            Decision::Direct(body) => (state, "direct", name(body)),
            Decision::Builtin(name) => (state, "builtin", Some(name.into())),
            Decision::Dynamic => (state, "dynamic", None),
            Decision::Left => (state, "left", None),
        });
        // Each instruction that was built has a state. With no other decision, it is done in line.
        let built = (0..compilation.states.len()).map(|state| (StateId(state as u32), "built", None));
        let mut listed = HashSet::new();
        list(noted.chain(built).filter_map(|(state, kind, target)| {
            let site = compilation.frames(state).next().filter(|&site| listed.insert((site, kind, target.clone())))?;
            let site = Bodies::of(vm).site(site)?;
            let operation = sites::operation(&site.body.instrs[site.index]);
            Some(record!(vm, { site: site, operation: operation, kind: kind, target: target }))
        }))
    }

    fn show(&self, symbols: &Symbols, nodes: &[Node]) -> String {
        let show = |&node: &Node| {
            let is_address = self.graph[node].repr != Repr::Float;
            let name = self.graph.bits(node).filter(|_| is_address).and_then(|bits| self.name_or_symbol(symbols, bits));
            name.unwrap_or_else(|| self.graph.show(node))
        };
        nodes.iter().map(show).collect::<Vec<_>>().join(", ")
    }

    /// The variable that first holds each node, boxed or not.
    fn variables(&self, vm: &Vm, compilation: &Compilation) -> HashMap<Node, String> {
        let mut variables = HashMap::new();
        for state in &self.graph.states {
            let Some(body) = Bodies::of(vm).at(compilation.unit.site(state.tag).0) else { continue };
            for (register, &slot) in state.slots.iter().skip(1).take(body.variable_count).enumerate() {
                let node = if let Op::Deferred(_) = self.graph[slot].op { self.graph[slot].operands[0] } else { slot };
                variables.entry(node).or_insert_with(|| body.code().variable_name(register).to_string());
            }
        }
        variables
    }

    pub fn ir(&self, vm: &Vm, symbols: &Symbols, compilation: &Compilation) -> Result<Vec<Value>> {
        let (graph, variables, mut rows) = (&self.graph, self.variables(vm, compilation), Vec::new());
        let mut add = |state, kind: &str, text: String, note: Option<String>| {
            let note = note.unwrap_or_default();
            rows.push(record!(vm, { frames: frames(vm, compilation, state), kind: kind, text: text, note: note }));
        };
        let on = |exit: Exit| format!("exits on {}", danger(Reason::ALL[exit.reason as usize]));
        for id in Cfg::new(graph).order {
            let block = graph.block(id);
            let parameters: Vec<_> = block.params.iter().map(|&it| format!("v{}: {}", it.0, graph[it].repr)).collect();
            let held: Vec<_> =
                block.params.iter().filter_map(|it| Some(format!("v{} is {}", it.0, variables.get(it)?))).collect();
            add(
                self.origins.start(id),
                "label",
                format!("b{}({}):", id.0, parameters.join(", ")),
                Some(held.join(", ")),
            );
            for &node in &block.body {
                let instruction = &graph[node];
                let operation = format!("{} {}", instruction.op, self.show(symbols, &instruction.operands));
                let text = match instruction.repr {
                    Repr::Void => operation,
                    repr => format!("v{}: {repr} = {operation}", node.0),
                };
                let exit = instruction.exit.filter(|_| !matches!(instruction.op, Op::Release(_) | Op::Poll));
                let notes: Vec<_> = variables.get(&node).cloned().into_iter().chain(exit.map(on)).collect();
                let kind = if exit.is_some() && !instruction.op.reenters() { "guard" } else { "code" };
                add(self.origins.node(node), kind, text.trim_end().into(), Some(notes.join("; ")));
            }
            let (kind, text, note) = match graph.terminator(id) {
                Terminator::Jump(edge) => {
                    ("code", format!("Jump b{}({})", edge.target.0, self.show(symbols, &edge.arguments)), None)
                }
                Terminator::Branch { condition, if_true, if_false } => (
                    "code",
                    format!("Branch {}, b{}, b{}", self.show(symbols, &[*condition]), if_true.0, if_false.0),
                    None,
                ),
                Terminator::Return(value) => ("code", format!("Return {}", self.show(symbols, &[*value])), None),
                Terminator::Exit(exit) => ("exit", "Exit".into(), Some(on(*exit))),
            };
            add(self.origins.end(id), kind, text, note);
        }
        list(rows)
    }

    pub fn machine_code(&self, vm: &Vm, symbols: &Symbols, compilation: &Compilation) -> Result<Vec<Value>> {
        let spans = &compilation.spans;
        let span_at = |offset: usize| spans[spans.partition_point(|span| span.offset as usize <= offset) - 1];
        let length = spans.last().map_or(0, |constants| constants.offset as usize);
        list(disassemble(&self.code, length).into_iter().map(|line| {
            let span = span_at(line.offset);
            let is_first = span.offset as usize == line.offset;
            let name = line.constant.and_then(|constant| self.name_or_symbol(symbols, constant));
            let is_counting = |node: Node| {
                let address = self.graph[node].operands.first().and_then(|&base| self.graph.bits(base));
                address.and_then(|address| self.name(address)) == Some(COUNTER)
            };
            let (kind, note) = match (span.part, line.target.map(|target| span_at(target).part)) {
                (Part::Exit(exit), _) => ("exit", is_first.then(|| format!("exit on {}", self.exits[exit as usize]))),
                (Part::Leave, _) => ("exit", is_first.then(|| "rebuild the frames for the interpreter".into())),
                (Part::SlowPath(node), _) => {
                    ("slow", is_first.then(|| format!("slow path: {}", slow_work(self.graph[node].op))).or(name))
                }
                (_, Some(Part::Exit(exit))) => {
                    ("guard", Some(format!("guard: exits on {}", self.exits[exit as usize])))
                }
                (_, Some(Part::SlowPath(node))) => {
                    ("branch", Some(format!("to slow path: {}", slow_work(self.graph[node].op))))
                }
                (Part::Instruction(node), _) if is_counting(node) && line.text.contains("r11") => {
                    ("counter", Some("counts visits for this report".into()))
                }
                _ => ("code", name),
            };
            record!(vm, {
                frames: frames(vm, compilation, span.origin),
                kind: kind,
                offset: line.offset,
                text: line.text,
                note: note.unwrap_or_default(),
            })
        }))
    }
}
