//! Presents a graph to the register allocator: one step for each instruction, with its demands on registers.

use std::ops::Range;

use imugi_ir::{BlockId, Cfg, Exit, Graph, IntOp, Node, Op, Ownership, Repr, Terminator};
use regalloc2::{Block, Function, Inst, InstRange, MachineEnv, Operand, PReg, PRegSet, RegClass, VReg};
use regalloc2::{OperandConstraint as Constraint, OperandKind, OperandPos};

use super::assembler::{CALLEE_SAVED, CALLER_SAVED, R11, RAX, RCX, RDX, Reg, XMM15};
use super::fusion::{Test, find_fused, is_rematerialised, test_of};

fn general(register: Reg) -> PReg {
    PReg::new(register.0.into(), RegClass::Int)
}

fn generals(registers: &[Reg]) -> PRegSet {
    registers.iter().copied().map(general).collect()
}

fn floats(numbers: Range<usize>) -> PRegSet {
    numbers.map(|number| PReg::new(number, RegClass::Float)).collect()
}

pub(crate) fn registers() -> MachineEnv {
    MachineEnv {
        preferred_regs_by_class: [generals(&CALLER_SAVED), floats(0..8), PRegSet::empty()],
        non_preferred_regs_by_class: [generals(&CALLEE_SAVED), floats(8..15), PRegSet::empty()],
        scratch_by_class: [Some(general(R11)), Some(PReg::new(XMM15.0.into(), RegClass::Float)), None],
        fixed_stack_slots: Vec::new(),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Instruction(Node),
    /// Puts a rematerialised value in a register, to be a block's argument.
    Materialise(Node),
    Terminator,
}

pub(super) struct Step {
    pub action: Action,
    /// Inputs, then the values that only the exit needs from `held` on, then the result.
    operands: Range<usize>,
    pub held: usize,
    clobbers: PRegSet,
    block: u32,
}

pub(super) struct LoweredBlock {
    pub id: BlockId,
    pub is_cold: bool,
    pub is_loop_header: bool,
    steps: InstRange,
    pub successors: Vec<Block>,
    predecessors: Vec<Block>,
    params: Vec<VReg>,
    arguments: Vec<VReg>,
}

pub(crate) struct Lowered<'a> {
    pub(super) graph: &'a Graph,
    pub(super) ownership: &'a Ownership,
    pub(super) is_fused: Vec<bool>,
    pub(super) blocks: Vec<LoweredBlock>,
    pub(super) steps: Vec<Step>,
    operands: Vec<Operand>,
    /// The node of each virtual register.
    pub(super) nodes: Vec<Node>,
    vregs: Vec<Option<VReg>>,
    /// Where each node was last added to `operands`, plus one.
    last_added: Vec<usize>,
    /// Where the operands that later ones may share begin.
    shared_from: usize,
    has_native_address_in_state: bool,
}

impl<'a> Lowered<'a> {
    pub fn new(graph: &'a Graph) -> Result<Lowered<'a>, String> {
        let cfg = Cfg::with_contiguous_loops(graph);
        let mut this = Lowered {
            graph,
            ownership: graph.ownership.as_ref().ok_or("the graph is not optimised")?,
            is_fused: find_fused(graph, &cfg.order),
            blocks: Vec::new(),
            steps: Vec::new(),
            operands: Vec::new(),
            nodes: Vec::new(),
            vregs: vec![None; graph.nodes.len()],
            last_added: vec![0; graph.nodes.len()],
            shared_from: 0,
            has_native_address_in_state: false,
        };
        let mut numbers = vec![Block::invalid(); graph.blocks.len()];
        cfg.order.iter().enumerate().for_each(|(number, id)| numbers[id.index()] = Block::new(number));
        let numbered = |ids: &[BlockId]| ids.iter().map(|id| numbers[id.index()]).collect::<Vec<_>>();
        for &id in &cfg.order {
            let block = graph.block(id);
            let first = Inst::new(this.steps.len());
            let params = block.params.iter().map(|&param| this.vreg(param)).collect();
            for &node in &block.body {
                if !this.is_fused[node.index()] {
                    this.instruction(node);
                }
            }
            let arguments = graph.arguments(id).iter().map(|&argument| this.argument(argument)).collect();
            this.terminator(id);
            let is_cold = id != BlockId::ENTRY
                && (block.cold
                    || matches!(graph.terminator(id), Terminator::Exit(_)) && !cfg.is_loop_header(id)
                    || cfg
                        .forward_predecessors(id)
                        .iter()
                        .all(|from| this.blocks[numbers[from.index()].index()].is_cold));
            this.blocks.push(LoweredBlock {
                id,
                is_cold,
                is_loop_header: cfg.is_loop_header(id),
                steps: InstRange::new(first, Inst::new(this.steps.len())),
                successors: numbered(&graph.successors(id)),
                predecessors: numbered(cfg.predecessors(id)),
                params,
                arguments,
            });
        }
        if this.has_native_address_in_state {
            return Err("a state holds the address of the thread state or the native frame".into());
        }
        Ok(this)
    }

    fn fresh_vreg(&mut self, node: Node) -> VReg {
        self.nodes.push(node);
        VReg::new(
            self.nodes.len() - 1,
            if self.graph[node].repr == Repr::Float { RegClass::Float } else { RegClass::Int },
        )
    }

    fn vreg(&mut self, node: Node) -> VReg {
        let vreg = self.vregs[node.index()].unwrap_or_else(|| self.fresh_vreg(node));
        *self.vregs[node.index()].insert(vreg)
    }

    fn argument(&mut self, node: Node) -> VReg {
        if !is_rematerialised(self.graph[node].op) {
            return self.vreg(node);
        }
        let (start, vreg) = (self.operands.len(), self.fresh_vreg(node));
        self.operands.push(Operand::reg_def(vreg));
        self.finish_step(Action::Materialise(node), start, start, PRegSet::empty());
        vreg
    }

    fn finish_step(&mut self, action: Action, start: usize, held: usize, clobbers: PRegSet) {
        let block = self.blocks.len() as u32;
        self.steps.push(Step { action, operands: start..self.operands.len(), held: held - start, clobbers, block });
        self.shared_from = self.operands.len();
    }

    /// Adds a use, unless the step has one already. The emitter copes with any location, so constraints are advice.
    fn read(&mut self, node: Node, constraint: Constraint, position: OperandPos) {
        if !is_rematerialised(self.graph[node].op) && self.last_added[node.index()] <= self.shared_from {
            let vreg = self.vreg(node);
            self.operands.push(Operand::new(vreg, constraint, OperandKind::Use, position));
            self.last_added[node.index()] = self.operands.len();
        }
    }

    fn read_all(&mut self, nodes: &[Node], constraint: Constraint) {
        nodes.iter().for_each(|&node| self.read(node, constraint, OperandPos::Early));
    }

    fn read_test(&mut self, condition: Node) {
        let graph = self.graph;
        match test_of(graph, condition).0 {
            Test::Nonzero(value) | Test::Is(_, value) => self.read_all(&[value], Constraint::Reg),
            Test::Compare(_, left, right) => {
                for (value, constraint) in [(left, Constraint::Reg), (right, Constraint::Any)] {
                    match graph[value].op {
                        Op::Load(_) if self.is_fused[value.index()] => {
                            self.read_all(&graph[value].operands, Constraint::Reg)
                        }
                        _ => self.read_all(&[value], constraint),
                    }
                }
            }
        }
    }

    fn read_exit(&mut self, exit: Exit, owned: Option<&Vec<Node>>, position: OperandPos) {
        if position == OperandPos::Late {
            self.shared_from = self.operands.len();
        }
        let graph = self.graph;
        graph.visit_state(exit.state, &mut |value| match graph[value].op {
            Op::Const(_) | Op::Symbol(..) => {}
            Op::Vm | Op::StackPointer | Op::Scratch(_) => self.has_native_address_in_state = true,
            _ => self.read(value, Constraint::Any, position),
        });
        owned.into_iter().flatten().for_each(|&value| self.read(value, Constraint::Any, position));
    }

    fn instruction(&mut self, node: Node) {
        let instruction = &self.graph[node];
        let operands = &instruction.operands[..];
        let start = self.operands.len();
        let mut clobbers = PRegSet::empty();
        let mut result = (Constraint::Reg, OperandPos::Late);
        match instruction.op {
            Op::Int(IntOp::FloorDiv | IntOp::FloorMod) => {
                clobbers = generals(&[RAX, RDX]);
                self.read_all(operands, Constraint::Any);
            }
            Op::Int(IntOp::Shl | IntOp::Sar) | Op::Checked(IntOp::Shl) if self.graph.bits(operands[1]).is_none() => {
                clobbers = generals(&[RCX]);
                self.read_all(operands, Constraint::Any);
            }
            Op::Int(IntOp::Add) | Op::Checked(IntOp::Mul | IntOp::Shl) => self.read_all(operands, Constraint::Reg),
            Op::Int(_) | Op::Checked(_) | Op::Float(_) | Op::FloatUnary(_) => {
                self.read_all(&operands[..1], Constraint::Reg);
                if self.operands.len() > start {
                    result.0 = Constraint::Reuse(0);
                }
                self.read_all(operands, Constraint::Any);
            }
            Op::Compare(_) | Op::Is(_) => self.read_test(node),
            Op::Guard(_) | Op::Select | Op::BoxBool => {
                self.read_test(operands[0]);
                self.read_all(&operands[1..], Constraint::Any);
            }
            Op::Replace(_) => self.read_all(&operands[..operands.len() - 1], Constraint::Reg),
            Op::Give => return,
            Op::New(_) => {
                result.1 = OperandPos::Early;
                self.read_all(operands, Constraint::Any);
            }
            Op::Call(_) => {
                self.read_all(operands, Constraint::Any);
                clobbers = generals(&CALLER_SAVED) | floats(0..15);
                if instruction.op.reenters() {
                    clobbers.union_from(generals(&CALLEE_SAVED));
                }
                if instruction.repr != Repr::Void {
                    let register = PReg::new(0, self.vreg(node).class());
                    clobbers.remove(register);
                    result.0 = Constraint::FixedReg(register);
                }
            }
            Op::Release(_) => {
                self.read_all(&operands[..1], Constraint::Reg);
                self.read_all(operands, Constraint::Any);
            }
            _ => self.read_all(operands, Constraint::Reg),
        }
        let held = self.operands.len();
        if let Some(exit) = instruction.exit {
            // Other instructions write their result only once they cannot exit, or else undo the write.
            let position = if clobbers == PRegSet::empty() { OperandPos::Early } else { OperandPos::Late };
            self.read_exit(exit, self.ownership.at_node.get(&node), position);
        }
        if instruction.repr != Repr::Void {
            let vreg = self.vreg(node);
            self.operands.push(Operand::new(vreg, result.0, OperandKind::Def, result.1));
        }
        self.finish_step(Action::Instruction(node), start, held, clobbers);
    }

    fn terminator(&mut self, block: BlockId) {
        let start = self.operands.len();
        match *self.graph.terminator(block) {
            Terminator::Jump(_) => {}
            Terminator::Branch { condition, .. } => self.read_test(condition),
            Terminator::Return(value) => self.read_all(&[value], Constraint::FixedReg(general(RAX))),
            Terminator::Exit(exit) => self.read_exit(exit, self.ownership.at_end.get(&block), OperandPos::Early),
        }
        self.finish_step(Action::Terminator, start, self.operands.len(), PRegSet::empty());
    }

    fn ends_block(&self, step: Inst) -> Option<&LoweredBlock> {
        let step = &self.steps[step.index()];
        (step.action == Action::Terminator).then(|| &self.blocks[step.block as usize])
    }
}

impl Function for Lowered<'_> {
    fn num_insts(&self) -> usize {
        self.steps.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].steps
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, step: Inst) -> bool {
        self.ends_block(step).is_some_and(|block| block.successors.is_empty())
    }

    fn is_branch(&self, step: Inst) -> bool {
        self.ends_block(step).is_some_and(|block| !block.successors.is_empty())
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments
    }

    fn inst_operands(&self, step: Inst) -> &[Operand] {
        &self.operands[self.steps[step.index()].operands.clone()]
    }

    fn inst_clobbers(&self, step: Inst) -> PRegSet {
        self.steps[step.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.nodes.len()
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].is_cold
    }
}
