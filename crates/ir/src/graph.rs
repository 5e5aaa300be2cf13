//! Blocks, instructions and the interpreter states that exits rebuild.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use siphasher::sip128::{Hasher128, SipHasher13};
use smallvec::SmallVec;

use crate::{Kinds, Layout, LayoutId, Op, Repr, SymbolId, Width};

/// An instruction, and the value that it defines.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct Node(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct BlockId(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct StateId(pub u32);

impl StateId {
    /// The origin of what passes add on their own account.
    pub const NONE: StateId = StateId(u32::MAX);
}

/// One interpreter frame. Many instructions, and the states of inlined callees, may share it.
#[derive(Clone, Hash, Debug)]
pub struct State {
    pub caller: Option<StateId>,
    /// Says which code and instruction this is. Passes carry it along unread.
    pub tag: u32,
    pub slots: Vec<Node>,
}

/// A way back to the interpreter.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Exit {
    pub state: StateId,
    /// Says why. Passes carry it along unread.
    pub reason: u32,
}

#[derive(Clone, Hash, Debug)]
pub struct Instruction {
    pub op: Op,
    pub repr: Repr,
    pub operands: SmallVec<[Node; 3]>,
    pub exit: Option<Exit>,
    /// A state at the source instruction that this was made for. Only listings read it, and never its slots.
    pub origin: StateId,
}

#[derive(Clone, Hash, Debug)]
pub struct Edge {
    pub target: BlockId,
    pub arguments: Vec<Node>,
}

#[derive(Clone, Hash, Debug)]
pub enum Terminator {
    Jump(Edge),
    /// Goes to `if_true` unless the integer is zero. As built, each target has no other predecessor.
    Branch {
        condition: Node,
        if_true: BlockId,
        if_false: BlockId,
    },
    /// Returns a word, with a reference if it is an object.
    Return(Node),
    Exit(Exit),
}

#[derive(Clone, Default, Hash, Debug)]
pub struct Block {
    pub params: Vec<Node>,
    pub body: Vec<Node>,
    /// `None` only while the block is being built.
    pub terminator: Option<Terminator>,
    pub cold: bool,
}

/// The objects that passes must recognise.
#[derive(Clone, Copy, Hash, Debug)]
pub struct Singletons {
    pub true_word: u64,
    pub false_word: u64,
    pub float_type: u64,
}

/// The references that the activation holds, as the ownership pass found them.
#[derive(Clone, Default, Debug)]
pub struct Ownership {
    /// At each instruction's exit.
    pub at_node: HashMap<Node, Vec<Node>>,
    /// At each `Exit` terminator.
    pub at_end: HashMap<BlockId, Vec<Node>>,
    /// The parameters that take over a reference to their arguments.
    pub params: HashSet<Node>,
}

/// A function with a reducible control-flow graph. Block 0 is the entry, and has no predecessor.
#[derive(Clone, Debug)]
pub struct Graph {
    pub blocks: Vec<Block>,
    pub nodes: Vec<Instruction>,
    pub states: Vec<State>,
    pub layouts: Vec<Layout>,
    pub scratch_size: u32,
    pub singletons: Singletons,
    /// `None` until the graph is optimised.
    pub ownership: Option<Ownership>,
    /// The origin of the instructions that are added next.
    pub origin: StateId,
    /// Whether the back end is to say what each part of the code is for.
    pub is_listed: bool,
    /// The symbols' values in this run. No pass reads them.
    pub symbols: Vec<u64>,
    symbol_ids: HashMap<u64, SymbolId>,
    constants: HashMap<(Op, Repr), Node>,
}

impl Graph {
    pub fn new(singletons: Singletons) -> Graph {
        Graph {
            blocks: vec![Block::default()],
            nodes: Vec::new(),
            states: Vec::new(),
            layouts: Vec::new(),
            scratch_size: 0,
            singletons,
            ownership: None,
            origin: StateId::NONE,
            is_listed: false,
            symbols: Vec::new(),
            symbol_ids: HashMap::default(),
            constants: HashMap::default(),
        }
    }

    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn add_state(&mut self, state: State) -> StateId {
        self.states.push(state);
        StateId(self.states.len() as u32 - 1)
    }

    pub fn add_layout(&mut self, layout: Layout) -> LayoutId {
        let index = self.layouts.iter().position(|known| *known == layout).unwrap_or_else(|| {
            self.layouts.push(layout);
            self.layouts.len() - 1
        });
        LayoutId(index as u32)
    }

    /// Makes an instruction that is in no block yet.
    pub fn add_node(&mut self, op: Op, repr: Repr, operands: &[Node], exit: Option<Exit>) -> Node {
        self.nodes.push(Instruction { op, repr, operands: operands.into(), exit, origin: self.origin });
        Node(self.nodes.len() as u32 - 1)
    }

    pub fn constant(&mut self, bits: u64, repr: Repr) -> Node {
        self.add_constant(Op::Const(bits), repr)
    }

    pub fn symbol(&mut self, value: u64, width: Width, repr: Repr) -> Node {
        let id = *self.symbol_ids.entry(value).or_insert(SymbolId(self.symbols.len() as u32));
        self.symbols.extend((id.0 as usize == self.symbols.len()).then_some(value));
        self.add_constant(Op::Symbol(id, width), repr)
    }

    pub(crate) fn add_constant(&mut self, op: Op, repr: Repr) -> Node {
        if let Some(&node) = self.constants.get(&(op, repr)) {
            return node;
        }
        let node = self.add_node(op, repr, &[], None);
        self.constants.insert((op, repr), node);
        node
    }

    /// Turns symbols into constants, which encode more compactly. The graph then suits this run alone.
    pub fn fix_symbols(&mut self) {
        for instruction in &mut self.nodes {
            if let Op::Symbol(id, _) = instruction.op {
                instruction.op = Op::Const(self.symbols[id.0 as usize]);
            }
        }
    }

    /// A digest of all that the passes read. Graphs that agree in it compile to the same code, but for its symbols.
    pub fn fingerprint(&self) -> u128 {
        let mut hasher = SipHasher13::new();
        (&self.blocks, &self.nodes, &self.states, &self.layouts, self.scratch_size, self.singletons).hash(&mut hasher);
        hasher.finish128().as_u128()
    }

    pub fn add_param(&mut self, block: BlockId, repr: Repr) -> Node {
        let node = self.add_node(Op::Param, repr, &[], None);
        self.blocks[block.0 as usize].params.push(node);
        node
    }

    pub fn append(&mut self, block: BlockId, op: Op, repr: Repr, operands: &[Node], exit: Option<Exit>) -> Node {
        let node = self.add_node(op, repr, operands, exit);
        self.blocks[block.0 as usize].body.push(node);
        node
    }

    pub fn terminate(&mut self, block: BlockId, terminator: Terminator) {
        self.blocks[block.0 as usize].terminator = Some(terminator);
    }

    pub fn block(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }

    pub fn block_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block.index()]
    }

    pub fn state(&self, state: StateId) -> &State {
        &self.states[state.0 as usize]
    }

    pub fn layout(&self, layout: LayoutId) -> &Layout {
        &self.layouts[layout.0 as usize]
    }

    pub fn terminator(&self, block: BlockId) -> &Terminator {
        self.block(block).terminator.as_ref().expect("reachable blocks are terminated")
    }

    #[inline]
    pub fn successors(&self, block: BlockId) -> SmallVec<[BlockId; 2]> {
        match self.block(block).terminator {
            Some(Terminator::Jump(ref edge)) => SmallVec::from_buf_and_len([edge.target; 2], 1),
            Some(Terminator::Branch { if_true, if_false, .. }) => [if_true, if_false].into(),
            _ => SmallVec::new(),
        }
    }

    /// What a block passes to its successor's parameters.
    pub fn arguments(&self, block: BlockId) -> &[Node] {
        match self.terminator(block) {
            Terminator::Jump(edge) => &edge.arguments,
            _ => &[],
        }
    }

    pub(crate) fn arguments_mut(&mut self, block: BlockId) -> &mut Vec<Node> {
        match &mut self.block_mut(block).terminator {
            Some(Terminator::Jump(edge)) => &mut edge.arguments,
            _ => unreachable!("only jumps lead to parameters and merges"),
        }
    }

    /// A constant's bits.
    pub fn bits(&self, node: Node) -> Option<u64> {
        match self[node].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The same, or else a symbol's value. It is not for passes.
    pub fn bits_in_this_run(&self, node: Node) -> Option<u64> {
        match self[node].op {
            Op::Symbol(id, _) => Some(self.symbols[id.0 as usize]),
            _ => self.bits(node),
        }
    }

    pub fn is_constant(&self, node: Node) -> bool {
        self[node].op.is_constant()
    }

    /// The forms that a node may take anywhere; none unless it is an object.
    pub fn kinds(&self, node: Node) -> Kinds {
        let Repr::Object(declared) = self[node].repr else { return Kinds(0) };
        match self.bits(node) {
            None => declared,
            Some(0) => Kinds::NULL,
            Some(word) if word & 1 == 1 => Kinds::INT,
            Some(word) if word & 3 == 2 => Kinds::FLOAT,
            Some(word) if word == self.singletons.true_word || word == self.singletons.false_word => Kinds::IMMORTAL,
            Some(_) if declared.intersects(Kinds::POINTER) => declared.within(Kinds::POINTER),
            Some(_) => Kinds::POINTER,
        }
    }

    /// Visits the values that a state and its callers need, looking through recipes.
    pub fn visit_state(&self, state: StateId, visit: &mut impl FnMut(Node)) {
        let mut next = Some(state);
        while let Some(state) = next {
            self.visit_slots(&self.state(state).slots, visit);
            next = self.state(state).caller;
        }
    }

    fn visit_slots(&self, slots: &[Node], visit: &mut impl FnMut(Node)) {
        for &slot in slots {
            if self[slot].op.is_recipe() { self.visit_slots(&self[slot].operands, visit) } else { visit(slot) }
        }
    }

    /// Visits an instruction's operands and what its exit needs.
    pub fn visit_uses(&self, node: Node, visit: &mut impl FnMut(Node)) {
        self[node].operands.iter().for_each(|&operand| visit(operand));
        if let Some(exit) = self[node].exit {
            self.visit_state(exit.state, visit);
        }
    }

    pub fn visit_terminator_uses(&self, block: BlockId, visit: &mut impl FnMut(Node)) {
        let terminator = self.terminator(block);
        terminator.operands().iter().for_each(|&operand| visit(operand));
        if let Terminator::Exit(exit) = terminator {
            self.visit_state(exit.state, visit);
        }
    }
}

impl Node {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl BlockId {
    pub const ENTRY: BlockId = BlockId(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Instruction {
    /// Whether a reference to the operand at this position is given away, if it is an object.
    pub fn consumes(&self, position: usize) -> bool {
        match self.op {
            Op::Store(place) | Op::Replace(place) => position == 1 + usize::from(place.indexed),
            Op::Give | Op::New(_) => true,
            Op::Call(call) => u32::from(call.consumes) >> position & 1 == 1,
            _ => false,
        }
    }

    /// Whether an object result comes with a reference.
    pub fn makes_reference(&self) -> bool {
        match self.op {
            Op::Take(_) | Op::New(_) | Op::BoxInt | Op::BoxFloat => true,
            Op::Call(call) => !call.borrowed_result,
            _ => false,
        }
    }
}

impl Terminator {
    pub fn operands(&self) -> &[Node] {
        match self {
            Terminator::Jump(edge) => &edge.arguments,
            Terminator::Branch { condition: node, .. } | Terminator::Return(node) => std::slice::from_ref(node),
            Terminator::Exit(_) => &[],
        }
    }

    pub fn operands_mut(&mut self) -> &mut [Node] {
        match self {
            Terminator::Jump(edge) => &mut edge.arguments,
            Terminator::Branch { condition: node, .. } | Terminator::Return(node) => std::slice::from_mut(node),
            Terminator::Exit(_) => &mut [],
        }
    }
}

impl std::ops::IndexMut<Node> for Graph {
    fn index_mut(&mut self, node: Node) -> &mut Instruction {
        &mut self.nodes[node.index()]
    }
}

impl std::ops::Index<Node> for Graph {
    type Output = Instruction;

    fn index(&self, node: Node) -> &Instruction {
        &self.nodes[node.0 as usize]
    }
}
