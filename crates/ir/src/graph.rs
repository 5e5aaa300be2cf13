//! Blocks, instructions and the interpreter states that exits rebuild.

use std::collections::HashMap;

use smallvec::SmallVec;

use crate::{Layout, LayoutId, Op, Repr};

/// An instruction, and the value that it defines.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct Node(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct BlockId(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct StateId(pub u32);

/// One interpreter frame. Many instructions, and the states of inlined callees, may share it.
#[derive(Clone, Debug)]
pub struct State {
    pub caller: Option<StateId>,
    /// Says which code and instruction this is. Passes carry it along unread.
    pub tag: u32,
    pub slots: Vec<Node>,
}

/// A way back to the interpreter.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Exit {
    pub state: StateId,
    /// Says why. Passes carry it along unread.
    pub reason: u32,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub repr: Repr,
    pub operands: SmallVec<[Node; 3]>,
    pub exit: Option<Exit>,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub target: BlockId,
    pub arguments: Vec<Node>,
}

#[derive(Clone, Debug)]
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

#[derive(Clone, Default, Debug)]
pub struct Block {
    pub params: Vec<Node>,
    pub body: Vec<Node>,
    /// `None` only while the block is being built.
    pub terminator: Option<Terminator>,
    pub cold: bool,
}

/// The objects that passes must recognise.
#[derive(Clone, Copy, Debug)]
pub struct Singletons {
    pub true_word: u64,
    pub false_word: u64,
    pub float_type: u64,
}

/// A function with a reducible control-flow graph. Block 0 is the entry.
#[derive(Debug)]
pub struct Graph {
    pub blocks: Vec<Block>,
    pub nodes: Vec<Instruction>,
    pub states: Vec<State>,
    pub layouts: Vec<Layout>,
    pub scratch_size: u32,
    pub singletons: Singletons,
    constants: HashMap<(u64, Repr), Node>,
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
            constants: HashMap::new(),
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
        self.nodes.push(Instruction { op, repr, operands: operands.into(), exit });
        Node(self.nodes.len() as u32 - 1)
    }

    pub fn constant(&mut self, bits: u64, repr: Repr) -> Node {
        if let Some(&node) = self.constants.get(&(bits, repr)) {
            return node;
        }
        let node = self.add_node(Op::Const(bits), repr, &[], None);
        self.constants.insert((bits, repr), node);
        node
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
}

impl std::ops::Index<Node> for Graph {
    type Output = Instruction;

    fn index(&self, node: Node) -> &Instruction {
        &self.nodes[node.0 as usize]
    }
}
