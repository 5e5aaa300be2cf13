//! Lays out a function: its frame, its blocks, and after them its slow paths and exits.

use imugi_ir::{Exit, Graph, Node, Op, Terminator, Width};
use regalloc2::{Allocation, Block, Edit, Function, Inst, InstOrEdit, OperandKind, Output, RegClass};

use super::assembler::*;
use super::lower::{Action, Lowered};
use super::stubs::{EXIT, SlowPaths};
use crate::{ExitKind, ExitMap, Location, MachineCode, Part, Reference, Target, exit_map};

const PAGE_SIZE: i32 = 4096;

type SlowCode = Box<dyn FnOnce(&mut Assembler)>;

pub(super) struct Emitter<'a> {
    pub asm: Assembler,
    pub graph: &'a Graph,
    pub lowered: &'a Lowered<'a>,
    pub target: &'a Target,
    pub slow_paths: SlowPaths,
    allocation: &'a Output,
    scratch_offset: i32,
    frame_size: i32,
    saves_rbp: bool,
    /// Where the current step finds its inputs, where its exit finds them, and where its result goes.
    inputs: Vec<Allocation>,
    held: Vec<Allocation>,
    result: Allocation,
    slow_code: Vec<(Label, Node, SlowCode)>,
    exits: Vec<ExitMap>,
    exit_labels: Vec<Label>,
    /// The instruction being emitted.
    node: Node,
    parts: Vec<(u32, Part)>,
}

pub(crate) fn emit(lowered: &Lowered, allocation: &Output, target: &Target) -> Result<MachineCode, String> {
    let moved = allocation.edits.iter().map(|(_, Edit::Move { to, .. })| to);
    let (mut floats, mut saves_rbp) = (0, false);
    for register in allocation.allocs.iter().chain(moved).filter_map(|used| used.as_reg()) {
        match (register.class(), register.hw_enc() as u8) {
            (RegClass::Int, number) => saves_rbp |= number == RBP.0,
            (_, number) if number != XMM15.0 => floats = floats.max(number + 1),
            _ => {}
        }
    }
    let graph = lowered.graph;
    let scratch_offset = (8 + 8 * allocation.num_spillslots).next_multiple_of(16);
    let size = scratch_offset + (graph.scratch_size as usize).next_multiple_of(16) + if saves_rbp { 0 } else { 8 };
    let mut emitter = Emitter {
        asm: Assembler::new(),
        graph,
        lowered,
        target,
        slow_paths: SlowPaths::saving(floats),
        allocation,
        scratch_offset: scratch_offset as i32,
        frame_size: i32::try_from(size).map_err(|_| "the frame is too large")?,
        saves_rbp,
        inputs: vec![Allocation::none(); graph.nodes.len()],
        held: vec![Allocation::none(); graph.nodes.len()],
        result: Allocation::none(),
        slow_code: Vec::new(),
        exits: Vec::new(),
        exit_labels: Vec::new(),
        node: Node(0),
        parts: Vec::new(),
    };
    emitter.prologue();
    emitter.blocks();
    emitter.out_of_line();
    emitter.begin(Part::Constants);
    let (bytes, relocations) = emitter.asm.finish()?;
    Ok(MachineCode { bytes, relocations, exits: emitter.exits, parts: emitter.parts })
}

fn value_in(allocation: Allocation) -> Value {
    match allocation.as_reg() {
        Some(register) if register.class() == RegClass::Int => Reg(register.hw_enc() as u8).into(),
        Some(register) => Xmm(register.hw_enc() as u8).into(),
        None => RSP.at(8 + 8 * allocation.as_stack().expect("the step has this operand").index() as i32).into(),
    }
}

impl Emitter<'_> {
    fn begin(&mut self, part: Part) {
        if self.graph.is_listed {
            self.parts.push((self.asm.offset() as u32, part));
        }
    }

    fn prologue(&mut self) {
        self.begin(Part::Prologue);
        if self.saves_rbp {
            self.asm.push(RBP);
        }
        // Touching each page in turn keeps a large frame from stepping over the stack's guard page.
        for _ in 0..self.frame_size / PAGE_SIZE {
            self.asm.alu(Alu::Sub, RSP, PAGE_SIZE);
            self.asm.store(Width::Word, RSP.at(0), RSI);
        }
        self.asm.alu(Alu::Sub, RSP, self.frame_size % PAGE_SIZE);
        self.asm.store(Width::Word, RSP.at(0), RSI);
    }

    fn epilogue(&mut self) {
        self.asm.alu(Alu::Add, RSP, self.frame_size);
        if self.saves_rbp {
            self.asm.pop(RBP);
        }
        self.asm.ret();
    }

    fn blocks(&mut self) {
        let (lowered, allocation) = (self.lowered, self.allocation);
        let count = lowered.blocks.len();
        // A block that would hold nothing but a jump is bypassed. Loop headers stay, so this cannot go in circles.
        let mut destinations: Vec<usize> = (0..count).collect();
        for (index, block) in lowered.blocks.iter().enumerate().skip(1).rev() {
            if let [next] = block.successors[..]
                && !block.is_loop_header
                && allocation.block_insts_and_edits(lowered, Block::new(index)).count() == 1
            {
                destinations[index] = destinations[next.index()];
            }
        }
        let mut order: Vec<usize> = (0..count).filter(|&index| destinations[index] == index).collect();
        order.sort_by_key(|&index| lowered.blocks[index].is_cold);
        let labels: Vec<Label> = (0..count).map(|_| self.asm.label()).collect();
        for (position, &index) in order.iter().enumerate() {
            let block = &lowered.blocks[index];
            if block.is_loop_header && !block.is_cold {
                self.asm.align();
            }
            self.asm.bind(labels[index]);
            self.begin(Part::Block(block.id));
            for item in allocation.block_insts_and_edits(lowered, Block::new(index)) {
                match item {
                    InstOrEdit::Edit(Edit::Move { from, to }) => self.copy(value_in(*to), value_in(*from)),
                    InstOrEdit::Inst(step) => match self.begin_step(step) {
                        Action::Instruction(node) => self.instruction(node),
                        Action::Materialise(node) => self.copy(value_in(self.result), self.value(node)),
                        Action::Terminator => {}
                    },
                }
            }
            self.begin(Part::Terminator(block.id));
            let next = order.get(position + 1).map(|&next| labels[next]);
            let target = |successor: usize| labels[destinations[block.successors[successor].index()]];
            let last = match *self.graph.terminator(block.id) {
                Terminator::Jump(_) => target(0),
                Terminator::Branch { condition, .. } => {
                    // The conditional jump goes backwards or out of line if it can.
                    let is_back = destinations[block.successors[0].index()] <= index;
                    let is_cold = lowered.blocks[block.successors[0].index()].is_cold;
                    let when = Some(target(0)) != next && (Some(target(1)) == next || is_back || is_cold);
                    self.jump_when(condition, when, target(usize::from(!when)));
                    target(usize::from(when))
                }
                Terminator::Return(value) => {
                    self.asm.mov(RAX, self.value(value));
                    self.epilogue();
                    continue;
                }
                Terminator::Exit(exit) => self.add_exit(ExitKind::Guard, exit, &lowered.ownership.at_end[&block.id]),
            };
            if Some(last) != next {
                self.asm.jump(last);
            }
        }
    }

    fn out_of_line(&mut self) {
        for (label, node, code) in std::mem::take(&mut self.slow_code) {
            self.begin(Part::SlowPath(node));
            self.asm.bind(label);
            code(&mut self.asm);
        }
        let common = self.asm.label();
        for (index, label) in std::mem::take(&mut self.exit_labels).into_iter().enumerate() {
            self.begin(Part::Exit(index as u32));
            self.asm.bind(label);
            if let ExitKind::Call { landing, .. } = &mut self.exits[index].kind {
                *landing = self.asm.offset() as u32;
            }
            self.asm.mov(R11, index as i32);
            self.asm.jump(common);
        }
        self.asm.bind(common);
        self.begin(Part::Leave);
        self.asm.mov(R10, Value::Linked(Reference::Context));
        self.asm.call(EXIT);
        self.epilogue();
    }

    fn begin_step(&mut self, index: Inst) -> Action {
        let step = &self.lowered.steps[index.index()];
        let operands = self.lowered.inst_operands(index).iter().zip(self.allocation.inst_allocs(index));
        for (position, (operand, &allocation)) in operands.enumerate() {
            let node = self.lowered.nodes[operand.vreg().vreg()];
            if operand.kind() == OperandKind::Def {
                self.result = allocation;
                continue;
            }
            self.held[node.index()] = allocation;
            if position < step.held {
                self.inputs[node.index()] = allocation;
            }
        }
        step.action
    }

    fn instruction(&mut self, node: Node) {
        self.node = node;
        self.begin(Part::Instruction(node));
        let instruction = &self.graph[node];
        let operands = &instruction.operands[..];
        match instruction.op {
            Op::Int(op) => self.int(op, self.value(operands[0]), self.value(operands[1])),
            Op::Checked(op) => self.checked(node, op, self.value(operands[0]), self.value(operands[1])),
            Op::Float(op) => self.float(op, self.value(operands[0]), self.value(operands[1])),
            Op::FloatUnary(op) => self.float_unary(op, self.value(operands[0])),
            Op::IntToFloat => self.asm.int_to_float(self.float_result(), self.value(operands[0])),
            Op::FloatToInt => self.float_to_int(node, self.value(operands[0])),
            Op::Compare(_) | Op::Is(_) => {
                let cc = self.flags(node);
                self.asm.set_if(cc, self.result());
            }
            Op::Select => self.select(operands[0], self.value(operands[1]), self.value(operands[2])),
            Op::BoxBool => {
                let singletons = self.graph.singletons;
                self.select(operands[0], Value::Constant(singletons.true_word), Value::Constant(singletons.false_word));
            }
            Op::Guard(expected) => {
                let exit = self.exit(node, ExitKind::Guard);
                self.jump_when(operands[0], !expected, exit);
            }
            Op::BoxInt => self.box_int(self.value(operands[0])),
            Op::TagInt => {
                let value = self.asm.in_register(self.value(operands[0]), R11);
                self.asm.lea(self.result(), value.plus(value, 0, 1));
            }
            Op::BoxFloat => self.box_float(self.value(operands[0])),
            Op::UnboxInt => self.unbox_int(node, self.value(operands[0])),
            Op::UnboxFloat | Op::UnboxNumber => self.unbox_float(node, self.value(operands[0])),
            Op::Load(place) | Op::Take(place) => self.load(place, operands),
            Op::Store(place) | Op::Replace(place) | Op::Lend(place) => {
                let address = self.address(place, operands);
                self.asm.store(place.width, address, self.value(operands[1 + usize::from(place.indexed)]));
            }
            Op::New(layout) => self.allocate(self.graph.layout(layout), operands),
            Op::Call(call) => self.call(node, call.effects),
            Op::Poll => self.poll(node),
            Op::Retain(kinds) => self.adjust_count(kinds, self.value(operands[0]), 1),
            Op::Decrement(kinds) => self.adjust_count(kinds, self.value(operands[0]), -1),
            Op::Release(kinds) => self.release(node, kinds),
            op => unreachable!("{op} has no code"),
        }
    }

    pub fn copy(&mut self, to: Value, from: Value) {
        match to {
            Value::Reg(to) => self.asm.mov(to, from),
            Value::Xmm(to) => self.asm.mov_float(to, from),
            Value::Mem(to) => self.asm.store(Width::Word, to, from),
            Value::Constant(_) | Value::Linked(_) | Value::Address(_) => {
                unreachable!("only registers and memory are written")
            }
        }
    }

    pub fn value(&self, node: Node) -> Value {
        self.value_among(node, &self.inputs)
    }

    fn value_among(&self, node: Node, allocations: &[Allocation]) -> Value {
        match self.graph[node].op {
            Op::Const(bits) => Value::Constant(bits),
            Op::Symbol(id, _) => Value::Linked(Reference::Symbol(id)),
            Op::Vm => VM.into(),
            Op::Frame => RSP.at(0).into(),
            Op::StackPointer => Value::Address(RSP.at(0)),
            Op::Scratch(offset) => Value::Address(RSP.at(self.scratch_offset + offset as i32)),
            _ => value_in(allocations[node.index()]),
        }
    }

    pub fn any_result(&self) -> Value {
        value_in(self.result)
    }

    pub fn result(&self) -> Reg {
        let Value::Reg(register) = self.any_result() else { unreachable!("the result is in a general register") };
        register
    }

    pub fn float_result(&self) -> Xmm {
        let Value::Xmm(register) = self.any_result() else { unreachable!("the result is in a float register") };
        register
    }

    /// Places code after the function's blocks, and returns its label.
    pub fn slow(&mut self, code: impl FnOnce(&mut Assembler) + 'static) -> Label {
        let label = self.asm.label();
        self.slow_code.push((label, self.node, Box::new(code)));
        label
    }

    /// The label that takes an instruction's exit.
    pub fn exit(&mut self, node: Node, kind: ExitKind) -> Label {
        let exit = self.graph[node].exit.expect("the instruction has an exit");
        self.add_exit(kind, exit, &self.lowered.ownership.at_node[&node])
    }

    pub fn add_exit(&mut self, kind: ExitKind, exit: Exit, owned: &[Node]) -> Label {
        let map = exit_map::describe(self.graph, kind, exit, owned, &|node| match self.value_among(node, &self.held) {
            Value::Constant(bits) => Location::Constant(bits),
            Value::Linked(Reference::Symbol(id)) => Location::Symbol(id),
            Value::Reg(register) => Location::General(register.0),
            Value::Xmm(register) => Location::Float(register.0),
            Value::Mem(slot) => Location::Stack(slot.offset as u32),
            Value::Address(_) | Value::Linked(_) => unreachable!("lowering rejects addresses in states"),
        });
        // The checks of one Python instruction often agree in everything.
        if self.exits.last() != Some(&map) {
            self.exits.push(map);
            self.exit_labels.push(self.asm.label());
        }
        self.begin(Part::Check(self.exits.len() as u32 - 1));
        self.exit_labels[self.exits.len() - 1]
    }
}
