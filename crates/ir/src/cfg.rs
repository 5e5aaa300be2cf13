//! The order, dominators and loops of the reachable blocks.

use foldhash::HashSet;
use smallvec::SmallVec;

use crate::{BlockId, Graph};

const UNREACHABLE: u32 = u32::MAX;

pub struct Cfg {
    /// Reverse postorder: each block comes after all its predecessors but those on back edges.
    pub order: Vec<BlockId>,
    rank: Vec<u32>,
    predecessors: Vec<SmallVec<[BlockId; 2]>>,
    dominator: Vec<BlockId>,
}

impl Cfg {
    pub fn new(graph: &Graph) -> Cfg {
        Cfg::ordered_by(graph, |_| 0)
    }

    /// As `new`, but a loop's body comes before what follows the loop.
    pub fn with_contiguous_loops(graph: &Graph) -> Cfg {
        let cfg = Cfg::new(graph);
        let mut depth = vec![0; graph.blocks.len()];
        for &header in cfg.order.iter().filter(|&&block| cfg.is_loop_header(block)) {
            cfg.loop_blocks(header).iter().for_each(|block| depth[block.index()] += 1);
        }
        Cfg::ordered_by(graph, |block| depth[block.index()])
    }

    /// Of a branch's targets, the one with the greater priority comes first.
    fn ordered_by(graph: &Graph, priority: impl Fn(BlockId) -> u32) -> Cfg {
        let count = graph.blocks.len();
        let successors = |block| {
            let mut successors = graph.successors(block);
            if let [first, second] = successors[..]
                && priority(first) < priority(second)
            {
                successors.swap(0, 1);
            }
            successors
        };
        let mut order = Vec::with_capacity(count);
        let mut seen = vec![false; count];
        seen[0] = true;
        let mut stack = vec![(BlockId::ENTRY, successors(BlockId::ENTRY))];
        while let Some((block, pending)) = stack.last_mut() {
            if let Some(next) = pending.pop() {
                if !std::mem::replace(&mut seen[next.index()], true) {
                    stack.push((next, successors(next)));
                }
            } else {
                order.push(*block);
                stack.pop();
            }
        }
        order.reverse();

        let mut rank = vec![UNREACHABLE; count];
        let mut predecessors = vec![SmallVec::<[BlockId; 2]>::new(); count];
        for (position, &block) in order.iter().enumerate() {
            rank[block.index()] = position as u32;
            graph.successors(block).iter().for_each(|successor| predecessors[successor.index()].push(block));
        }
        // In a reducible graph back edges do not affect dominance, so one sweep is enough.
        let mut dominator = vec![BlockId::ENTRY; count];
        for &block in &order[1..] {
            let forward = predecessors[block.index()].iter().filter(|from| rank[from.index()] < rank[block.index()]);
            let common = forward.copied().reduce(|mut left, mut right| {
                while left != right {
                    let later = if rank[left.index()] > rank[right.index()] { &mut left } else { &mut right };
                    *later = dominator[later.index()];
                }
                left
            });
            dominator[block.index()] = common.expect("the search reached this block from an earlier one");
        }
        Cfg { order, rank, predecessors, dominator }
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.rank[block.index()] != UNREACHABLE
    }

    /// In the order of `order`, so back edges come last.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    pub fn forward_predecessors(&self, block: BlockId) -> &[BlockId] {
        let all = self.predecessors(block);
        &all[..all.partition_point(|&from| !self.is_back_edge(from, block))]
    }

    /// The sources of the back edges to a block.
    pub fn latches(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors(block)[self.forward_predecessors(block).len()..]
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.rank[from.index()] >= self.rank[to.index()]
    }

    pub fn is_loop_header(&self, block: BlockId) -> bool {
        self.predecessors(block).last().is_some_and(|&from| self.is_back_edge(from, block))
    }

    pub fn dominates(&self, upper: BlockId, mut lower: BlockId) -> bool {
        while self.rank[lower.index()] > self.rank[upper.index()] {
            lower = self.dominator[lower.index()];
        }
        lower == upper
    }

    /// The dominator tree in preorder, with depths. Blocks still come after their forward predecessors.
    pub fn dominator_preorder(&self) -> Vec<(BlockId, usize)> {
        let mut children = vec![SmallVec::<[BlockId; 2]>::new(); self.rank.len()];
        self.order[1..].iter().for_each(|&block| children[self.dominator[block.index()].index()].push(block));
        let mut preorder = Vec::with_capacity(self.order.len());
        let mut stack = vec![(BlockId::ENTRY, 0)];
        while let Some((block, depth)) = stack.pop() {
            preorder.push((block, depth));
            stack.extend(children[block.index()].iter().rev().map(|&child| (child, depth + 1)));
        }
        preorder
    }

    /// The blocks of a loop, its header and inner loops included.
    pub fn loop_blocks(&self, header: BlockId) -> Vec<BlockId> {
        let mut seen = HashSet::from_iter([header]);
        let mut blocks = vec![header];
        let mut pending = self.latches(header).to_vec();
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                blocks.push(block);
                pending.extend(self.predecessors(block));
            }
        }
        blocks
    }
}
