//! Works out which source instruction each node and each stretch of machine code is for.

use hashbrown::HashMap;
use imugi_backend::Part;
use imugi_ir::{BlockId, Cfg, Graph, Node, StateId, Terminator};

use super::Span;

/// What passes have added takes the origin of its neighbours.
pub struct Origins {
    nodes: Vec<StateId>,
    /// Each block's start and end.
    blocks: Vec<[StateId; 2]>,
}

impl Origins {
    pub fn of(graph: &Graph) -> Origins {
        let mut nodes: Vec<StateId> = graph.nodes.iter().map(|node| node.origin).collect();
        let (mut blocks, cfg) = (vec![[StateId::NONE; 2]; graph.blocks.len()], Cfg::new(graph));
        let known = |origin: StateId| Some(origin).filter(|&origin| origin != StateId::NONE);
        for &id in &cfg.order {
            let body = &graph.block(id).body;
            let inherited = || cfg.predecessors(id).iter().find_map(|from| known(blocks[from.index()][1]));
            let first =
                body.iter().find_map(|node| known(nodes[node.index()])).or_else(inherited).unwrap_or(StateId::NONE);
            let mut last = first;
            for node in body {
                last = known(nodes[node.index()]).unwrap_or(last);
                nodes[node.index()] = last;
            }
            let end = match graph.terminator(id) {
                Terminator::Exit(exit) => exit.state,
                _ => last,
            };
            blocks[id.index()] = [first, end];
        }
        Origins { nodes, blocks }
    }

    pub fn node(&self, node: Node) -> StateId {
        self.nodes[node.index()]
    }

    pub fn start(&self, block: BlockId) -> StateId {
        self.blocks[block.index()][0]
    }

    pub fn end(&self, block: BlockId) -> StateId {
        self.blocks[block.index()][1]
    }

    pub fn spans(&self, parts: &[(u32, Part)]) -> Vec<Span> {
        let (mut exits, mut origin, mut spans) = (HashMap::new(), StateId::NONE, Vec::new());
        for &(offset, part) in parts {
            origin = match part {
                Part::Prologue | Part::Leave | Part::Constants => StateId::NONE,
                Part::Block(block) => self.start(block),
                Part::Terminator(block) => self.end(block),
                Part::Instruction(node) | Part::SlowPath(node) => self.node(node),
                Part::Exit(exit) => exits.get(&exit).copied().unwrap_or(StateId::NONE),
                Part::Check(exit) => {
                    exits.insert(exit, origin);
                    continue;
                }
            };
            spans.push(Span { offset, part, origin });
        }
        spans
    }
}
