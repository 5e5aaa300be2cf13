//! Runs a graph as built, counting no references, and collects the endings that compiled code may have.

use std::collections::HashSet;

use imugi_ir::*;

use crate::runtime::{self, Ending, Runtime, read, write};

#[derive(Default)]
pub struct Expectation {
    /// `None` if the run came to something that the IR leaves open.
    pub ending: Option<Ending>,
    /// Where compiled code may leave although nothing is wrong.
    pub optional: HashSet<Ending>,
    /// Where it may leave for an interrupt or a NaN.
    pub boundaries: HashSet<String>,
    pub has_nan: bool,
}

struct Evaluator<'a> {
    graph: &'a Graph,
    runtime: &'a mut Runtime,
    values: Vec<u64>,
    scratch: Vec<u64>,
    expectation: Expectation,
}

enum Stop {
    Exit,
    Unspecified,
}

pub fn evaluate(graph: &Graph, runtime: &mut Runtime) -> Expectation {
    let values = (0..graph.nodes.len()).map(|node| graph.bits_in_this_run(Node(node as u32)).unwrap_or(0)).collect();
    let scratch = vec![0; graph.scratch_size as usize / 8];
    let mut evaluator = Evaluator { graph, runtime, values, scratch, expectation: Expectation::default() };
    evaluator.expectation.ending = evaluator.run();
    evaluator.expectation
}

impl Evaluator<'_> {
    fn run(&mut self) -> Option<Ending> {
        let mut block = BlockId::ENTRY;
        loop {
            for &node in &self.graph.block(block).body {
                match self.step(node) {
                    Ok(value) => self.values[node.index()] = value,
                    Err(Stop::Exit) => return Some(self.ending(self.graph[node].exit.unwrap())),
                    Err(Stop::Unspecified) => return None,
                }
            }
            block = match self.graph.terminator(block) {
                Terminator::Jump(edge) => {
                    for (param, value) in self.graph.block(edge.target).params.iter().zip(self.all(&edge.arguments)) {
                        self.values[param.index()] = value;
                    }
                    edge.target
                }
                &Terminator::Branch { condition, if_true, if_false } => {
                    if self.values[condition.index()] != 0 {
                        if_true
                    } else {
                        if_false
                    }
                }
                Terminator::Return(value) => {
                    return Some(Ending { reason: None, world: self.runtime.world(&[(0, self.all(&[*value]))]) });
                }
                Terminator::Exit(exit) => return Some(self.ending(*exit)),
            };
        }
    }

    fn all(&self, nodes: &[Node]) -> Vec<u64> {
        nodes.iter().map(|node| self.values[node.index()]).collect()
    }

    fn frames(&self, state: StateId) -> Vec<(u32, Vec<u64>)> {
        let state = self.graph.state(state);
        let mut frames = state.caller.map(|caller| self.frames(caller)).unwrap_or_default();
        frames.push((state.tag, self.all(&state.slots)));
        frames
    }

    fn ending(&self, exit: Exit) -> Ending {
        Ending { reason: Some(exit.reason), world: self.runtime.world(&self.frames(exit.state)) }
    }

    fn may_exit(&mut self, node: Node) {
        let ending = self.ending(self.graph[node].exit.unwrap());
        self.expectation.optional.insert(ending);
    }

    fn is_boxed_number(&self, word: u64) -> bool {
        self.runtime.is(word, runtime::BIG_INT) || self.runtime.is(word, runtime::FLOAT)
    }

    fn unbox_int(&mut self, node: Node, word: u64) -> Option<i64> {
        if self.runtime.is(word, runtime::BIG_INT) {
            self.may_exit(node);
            return Some(runtime::field(word, 16) as i64);
        }
        word_to_int(word)
    }

    fn step(&mut self, node: Node) -> Result<u64, Stop> {
        let instruction = &self.graph[node];
        let operands = self.all(&instruction.operands);
        let int = |position: usize| operands[position] as i64;
        let float = |position: usize| f64::from_bits(operands[position]);
        let address = |place: Place| {
            let index = if place.indexed { int(1) * i64::from(place.width.size()) } else { 0 };
            (int(0) + index + i64::from(place.offset)) as u64
        };
        Ok(match instruction.op {
            Op::Vm => &raw mut *self.runtime as u64,
            Op::Frame => self.runtime.frame.as_mut_ptr() as u64,
            Op::StackPointer => 8,
            Op::Scratch(offset) => self.scratch.as_mut_ptr() as u64 + u64::from(offset),
            Op::Int(op) => op.apply(int(0), int(1)).unwrap() as u64,
            Op::Checked(op) => op.apply_checked(int(0), int(1)).ok_or(Stop::Exit)? as u64,
            Op::Float(op) => op.apply(float(0), float(1)).to_bits(),
            Op::FloatUnary(op) => op.apply(float(0)).to_bits(),
            Op::IntToFloat => (int(0) as f64).to_bits(),
            Op::FloatToInt => truncate_float(float(0)).ok_or(Stop::Exit)? as u64,
            Op::Compare(condition) => match self.graph[instruction.operands[0]].repr {
                Repr::Float => condition.holds(float(0), float(1)).into(),
                Repr::Object(_)
                    if operands.iter().all(|&word| self.is_boxed_number(word))
                        || operands.iter().all(|&word| self.runtime.is(word, runtime::TUPLE)) =>
                {
                    return Err(Stop::Unspecified);
                }
                _ => condition.holds_for_ints(int(0), int(1)).into(),
            },
            Op::Select => operands[if int(0) != 0 { 1 } else { 2 }],
            Op::Is(Kinds::NULL) => (int(0) == 0).into(),
            Op::Is(_) if self.is_boxed_number(operands[0]) => return Err(Stop::Unspecified),
            Op::Is(Kinds::INT) => operands[0] & 1,
            Op::Is(Kinds::FLOAT) => (int(0) & 3 == 2).into(),
            Op::Is(_) => (int(0) & 3 == 0).into(),
            Op::BoxInt => self.runtime.boxed_int(int(0)),
            Op::BoxFloat => {
                if float(0).is_nan() {
                    self.expectation.has_nan = true;
                    self.may_exit(node);
                }
                self.runtime.boxed_float(float(0))
            }
            Op::BoxBool => self.runtime.object([runtime::FALSE, runtime::TRUE][operands[0] as usize]),
            Op::UnboxInt => self.unbox_int(node, operands[0]).ok_or(Stop::Exit)? as u64,
            Op::UnboxFloat | Op::UnboxNumber if self.runtime.is(operands[0], runtime::FLOAT) => {
                runtime::field(operands[0], 16)
            }
            Op::UnboxFloat => word_to_float(operands[0]).ok_or(Stop::Exit)?.to_bits(),
            Op::UnboxNumber => {
                let converted = self.unbox_int(node, operands[0]).map(|int| int as f64);
                converted.or(word_to_float(operands[0])).ok_or(Stop::Exit)?.to_bits()
            }
            Op::Load(place) | Op::Take(place) => read(address(place), place.width),
            Op::Store(place) | Op::Replace(place) | Op::Lend(place) => {
                write(address(place), place.width, operands[1 + usize::from(place.indexed)]);
                0
            }
            Op::New(layout) => {
                let object = self.runtime.blank();
                for (place, &bits) in self.graph.layout(layout).fields.iter().zip(&operands) {
                    write(object + place.offset as u64, place.width, bits);
                }
                object
            }
            Op::Call(call) => match (call.effects, &operands[1..]) {
                (Effects::Pure, &[a, b, c, d, e, f, ..]) => {
                    runtime::mix(a, b, c, d, e, f, float(7), float(8)).to_bits()
                }
                (Effects::Writes(_), &[_, observed]) => runtime::swap_items(self.runtime, observed),
                (_, arguments) => {
                    self.runtime.call_state = self.frames(instruction.exit.unwrap().state);
                    let result = runtime::reenter(self.runtime, arguments[1], arguments[2], arguments[3]);
                    if result == 0 || self.runtime.wants_exit {
                        return Err(Stop::Exit);
                    }
                    result
                }
            },
            Op::Guard(truth) if truth != (int(0) != 0) => return Err(Stop::Exit),
            Op::Guard(_) | Op::Give => 0,
            Op::Poll | Op::Boundary => {
                let ending = self.ending(instruction.exit.unwrap());
                self.expectation.boundaries.insert(ending.world);
                0
            }
            op => unreachable!("{op} is never built"),
        })
    }
}
