//! Which values are still needed on entry to each block. States count as uses.

use fixedbitset::FixedBitSet;

use crate::{BlockId, Cfg, Graph, Node};

const UNTRACKED: u32 = u32::MAX;

pub(crate) struct Liveness {
    number: Vec<u32>,
    live_in: Vec<FixedBitSet>,
}

impl Liveness {
    pub fn new(graph: &Graph, cfg: &Cfg, is_tracked: impl Fn(Node) -> bool) -> Liveness {
        let mut number = vec![UNTRACKED; graph.nodes.len()];
        // Numbered block by block, so that a block's definitions are one run of bits.
        let mut defined = vec![0..0; graph.blocks.len()];
        let mut count = 0;
        for &block in &cfg.order {
            let first = count;
            for &node in graph.block(block).params.iter().chain(&graph.block(block).body) {
                if is_tracked(node) {
                    number[node.index()] = count as u32;
                    count += 1;
                }
            }
            defined[block.index()] = first..count;
        }
        let mut live_in = vec![FixedBitSet::new(); graph.blocks.len()];
        if count == 0 {
            return Liveness { number, live_in };
        }
        for &block in &cfg.order {
            // Whatever is live here was defined in an earlier block, and so has a lower number.
            let limit = defined[block.index()].start;
            let mut used = FixedBitSet::with_capacity(limit);
            let mut note = |node: Node| {
                let bit = number[node.index()] as usize;
                if bit < limit {
                    used.insert(bit);
                }
            };
            graph.block(block).body.iter().for_each(|&node| graph.visit_uses(node, &mut note));
            graph.visit_terminator_uses(block, &mut note);
            live_in[block.index()] = used;
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in cfg.order.iter().rev() {
                let mut live = std::mem::take(&mut live_in[block.index()]);
                let before = live.count_ones(..);
                graph.successors(block).iter().for_each(|successor| live.union_with(&live_in[successor.index()]));
                live.remove_range(defined[block.index()].start..live.len());
                changed |= live.count_ones(..) != before;
                live_in[block.index()] = live;
            }
        }
        Liveness { number, live_in }
    }

    /// A block's own parameters are not live into it.
    pub fn is_live_in(&self, block: BlockId, node: Node) -> bool {
        self.number.get(node.index()).is_some_and(|&bit| self.live_in[block.index()].contains(bit as usize))
    }
}
