//! The facts about a deoptimisation: which value broke which expectation, and after how long.

use std::time::Duration;

use hashbrown::HashMap;
use imugi_backend::Part;
use imugi_core::watch::{Fact, Watchpoints};
use imugi_core::{Float, Int, Object, Result, Str, Value, Vm};
use imugi_interpreter::frame::Frame;
use imugi_ir::{Graph, Kinds, Node, Op};
use imugi_jit::observer::{Listing, Reason};

use super::Journal;
use super::listing::Stages;
use crate::bodies::{Bodies, Site};
use crate::{list, sites};

/// Where an object keeps its class.
const CLASS_OFFSET: i32 = 8;

#[derive(Clone, Copy)]
enum Expected {
    SmallInt,
    Float,
    Number,
    /// The class at this address.
    Class(u64),
}

/// A register's content at an exit.
struct Operand {
    register: usize,
    class: String,
    text: String,
    /// The class that it should have had, or used to have.
    expected: Option<String>,
}

struct Taken {
    count: u64,
    at: Duration,
    reason: Reason,
    site: Site,
    calls: i64,
    iterations: Option<i64>,
    /// What the profile held before the interpreter ran the instruction.
    types: Vec<String>,
    exception: Option<String>,
    inputs: Vec<Operand>,
    /// What failed its check.
    culprit: Option<Operand>,
    /// The variables on the line that no longer have the class that they had when the code was installed.
    changed: Vec<Operand>,
}

pub struct Exits {
    /// By exit: the registers that its guards check.
    suspects: HashMap<u32, Vec<(usize, Expected)>>,
    /// The frame's body, and its variables' classes, when the code was installed.
    first_classes: (usize, Vec<Option<String>>),
    taken: HashMap<u32, Taken>,
}

/// The value whose type a node checks.
fn expectation(graph: &Graph, node: Node) -> Option<(Node, Expected)> {
    let subject = *graph[node].operands.first()?;
    Some(match (graph[node].op, graph[subject].op, &graph[subject].operands[..]) {
        (Op::UnboxInt, ..) => (subject, Expected::SmallInt),
        (Op::UnboxFloat, ..) => (subject, Expected::Float),
        (Op::UnboxNumber, ..) => (subject, Expected::Number),
        (Op::Guard(true), Op::Is(Kinds::INT), &[value]) => (value, Expected::SmallInt),
        (Op::Guard(true), Op::Is(Kinds::FLOAT), &[value]) => (value, Expected::Float),
        (Op::Guard(true), Op::Compare(_), &[class, constant]) => match graph[class].op {
            Op::Load(place) if place.offset == CLASS_OFFSET && !place.indexed && graph[constant].repr.is_object() => {
                (graph[class].operands[0], Expected::Class(graph.bits(constant)?))
            }
            _ => return None,
        },
        _ => return None,
    })
}

impl Expected {
    fn is_met_by(self, value: &Value) -> bool {
        match self {
            Expected::SmallInt => value.as_small_int().is_some(),
            Expected::Float => value.is_exactly::<Float>(),
            Expected::Number => Expected::SmallInt.is_met_by(value) || Expected::Float.is_met_by(value),
            Expected::Class(class) => value.class().address() as u64 == class,
        }
    }

    fn name(self, stages: &Stages) -> Option<String> {
        Some(match self {
            Expected::SmallInt => Int::declared_type().short_name(),
            Expected::Float => Float::declared_type().short_name(),
            Expected::Number => "number".into(),
            Expected::Class(class) => stages.name(class)?.strip_prefix("<class ")?.strip_suffix('>')?.into(),
        })
    }
}

fn operand(vm: &Vm, frame: &Frame, register: usize, expected: Option<String>) -> Option<Operand> {
    let value = frame.registers().get(register)?.get()?;
    Some(Operand { register, class: value.class().short_name(), text: sites::describe(vm, &value), expected })
}

impl Exits {
    pub fn new(Listing { graph, code, .. }: &Listing, frame: Option<&Frame>) -> Exits {
        let mut suspects: HashMap<u32, Vec<_>> = HashMap::new();
        for pair in code.parts.windows(2) {
            if let [(_, Part::Instruction(node)), (_, Part::Check(index))] = *pair
                && let Some(((value, expected), exit)) = expectation(graph, node).zip(graph[node].exit)
                // A state's first slot is its function.
                && let Some(register) = graph.state(exit.state).slots[1..].iter().position(|&slot| slot == value)
            {
                suspects.entry(index).or_default().push((register, expected));
            }
        }
        let first_classes = frame.map(|frame| {
            let variables = &frame.registers()[..frame.body().variable_count];
            (frame.body.get() as usize, variables.iter().map(|it| Some(it.get()?.class().short_name())).collect())
        });
        Exits { suspects, first_classes: first_classes.unwrap_or_default(), taken: HashMap::new() }
    }

    pub fn record(&mut self, vm: &Vm, stages: &Stages, exit: u32, reason: Reason, frame: &Frame) {
        if let Some(taken) = self.taken.get_mut(&exit) {
            taken.count += 1;
            // The interpreter has run the new path once, which shows what it does to the line's variables.
            if taken.count == 2 && reason == Reason::Unprofiled {
                taken.changed = changed(vm, &self.first_classes, taken.site, frame);
            }
            return;
        }
        let Some(site) = Bodies::of(vm).site_of_counter(frame.body.get() as usize, frame.pc.get() as usize) else {
            return;
        };
        let is_broken = |(register, expected): &&(usize, Expected)| {
            frame.registers()[*register].get().is_some_and(|value| !expected.is_met_by(&value))
        };
        let culprit = self.suspects.get(&exit).and_then(|suspects| suspects.iter().find(is_broken));
        let inputs = site.body.inputs(frame.instr()).iter().filter_map(|input| input.as_register());
        let taken = Taken {
            count: 1,
            at: Journal::of(vm).elapsed(),
            reason,
            site,
            calls: site.body.entry_points[0].visits(),
            iterations: site.iterations(),
            types: sites::types_seen(vm, frame.instr()),
            exception: vm.exception.get().map(|exception| exception.class().short_name()),
            inputs: inputs.filter_map(|register| operand(vm, frame, register, None)).collect(),
            culprit: culprit.and_then(|&(register, expected)| operand(vm, frame, register, expected.name(stages))),
            changed: Vec::new(),
        };
        self.taken.insert(exit, taken);
    }

    pub fn to_values(&self, vm: &Vm) -> Result<Vec<Value>> {
        list(self.taken.values().map(|taken| {
            let operands = |operands: &[Operand]| list(operands.iter().map(|each| each.to_value(vm, taken.site)));
            record!(vm, {
                count: taken.count,
                at: taken.at.as_secs_f64(),
                reason: format!("{:?}", taken.reason),
                description: taken.reason.describe(),
                site: taken.site,
                operation: sites::operation(&taken.site.body.instrs[taken.site.index]),
                calls: taken.calls,
                iterations: taken.iterations,
                types: taken.types.iter().map(|name| Str::new(vm, name).to_value()).collect::<Vec<_>>(),
                exception: taken.exception.as_deref(),
                inputs: operands(&taken.inputs),
                culprit: taken.culprit.as_ref().map(|culprit| culprit.to_value(vm, taken.site)),
                changed: operands(&taken.changed),
            })
        }))
    }
}

fn changed(vm: &Vm, (body, classes): &(usize, Vec<Option<String>>), site: Site, frame: &Frame) -> Vec<Operand> {
    let on_line = (0..site.body.instrs.len()).filter(|&index| Site { index, ..site }.line(vm) == site.line(vm));
    let written: Vec<usize> = on_line.flat_map(|index| site.body.outputs(&site.body.instrs[index])).collect();
    let variables = classes.iter().enumerate().filter(|(register, _)| written.contains(register));
    let now = variables.filter_map(|(register, class)| operand(vm, frame, register, Some(class.clone()?)));
    now.filter(|now| *body == frame.body.get() as usize && now.expected.as_ref() != Some(&now.class)).collect()
}

impl Operand {
    /// A temporary is known by the instruction that made it.
    fn to_value(&self, vm: &Vm, Site { body, index }: Site) -> Result<Value> {
        let maker = (0..index).rfind(|&index| body.outputs(&body.instrs[index]).any(|output| output == self.register));
        record!(vm, {
            variable: sites::variable_name(body, self.register),
            maker: maker.map(|index| Site { body, index }),
            type: self.class.as_str(),
            value: self.text.as_str(),
            expected: self.expected.as_deref(),
        })
    }
}

pub struct Discard {
    at: Duration,
    /// What was running.
    site: Option<Site>,
    cause: &'static str,
    subject: Option<String>,
}

impl Discard {
    pub fn new(vm: &Vm, stages: &Stages, site: Option<Site>) -> Discard {
        let (cause, subject) = match vm.interpreter.watchpoints.firing.get() {
            None => ("exits", None),
            Some((_, Fact::Binding(name) | Fact::Place(name))) => {
                // SAFETY: whoever fires the fact holds the name.
                ("name", Some(unsafe { &*(name as *const Str) }.to_string()))
            }
            Some((owner, Fact::Subclasses)) => ("subclass", stages.name(owner as u64).map(String::from)),
            Some((Watchpoints::INTERPRETER, _)) => ("interpreter", None),
            Some((owner, _)) => ("object", stages.name(owner as u64).map(String::from)),
        };
        Discard { at: Journal::of(vm).elapsed(), site, cause, subject }
    }

    pub fn to_value(&self, vm: &Vm) -> Result<Value> {
        record!(vm, { at: self.at.as_secs_f64(), site: self.site, cause: self.cause, subject: self.subject.as_deref() })
    }
}
