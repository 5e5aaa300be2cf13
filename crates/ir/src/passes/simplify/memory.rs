//! What mutable memory is known to hold.

use foldhash::HashSet;

use crate::{BlockId, Effects, Graph, Node, Op, Place, Region};

/// The oldest entries are forgotten beyond this, which bounds the work for each access.
const CAPACITY: usize = 96;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Address {
    pub place: Place,
    pub base: Node,
    pub index: Option<Node>,
}

impl Address {
    pub fn new(place: Place, operands: &[Node]) -> Address {
        Address { place, base: operands[0], index: place.indexed.then(|| operands[1]) }
    }
}

#[derive(Clone, Default)]
pub(super) struct Memory(Vec<(Address, Node)>);

fn may_overlap(left: Place, right: Place) -> bool {
    left.region == right.region && (left.indexed || right.indexed || left.offset == right.offset)
}

impl Memory {
    pub fn get(&self, address: Address) -> Option<Node> {
        self.0.iter().rev().find(|(known, _)| *known == address).map(|&(_, value)| value)
    }

    pub fn insert(&mut self, address: Address, value: Node) {
        if self.0.len() == CAPACITY {
            self.0.remove(0);
        }
        self.0.push((address, value));
    }

    /// Forgets whatever a write to this address may change.
    pub fn clobber(&mut self, graph: &Graph, written: Address, are_distinct: impl Fn(Node, Node) -> bool) {
        let position = |address: Address| graph.bits(address.index?);
        self.0.retain(|&(known, _)| {
            let is_other_item = (known.base, known.place) == (written.base, written.place)
                && position(known).zip(position(written)).is_some_and(|(left, right)| left != right);
            !may_overlap(known.place, written.place) || is_other_item || are_distinct(known.base, written.base)
        });
    }

    pub fn clobber_by_call(&mut self, effects: Effects) {
        let regions = regions_written(effects);
        self.0.retain(|(known, _)| !contains(regions, known.place.region));
    }

    /// Forgets whatever a loop may change.
    pub fn clobber_by_loop(&mut self, graph: &Graph, blocks: &[BlockId]) {
        let mut fresh = HashSet::default();
        let mut stores = HashSet::default();
        let mut regions = 0;
        for &node in blocks.iter().flat_map(|&block| &graph.block(block).body) {
            match graph[node].op {
                Op::New(_) => _ = fresh.insert(node),
                Op::Store(place) | Op::Replace(place) | Op::Lend(place) | Op::Take(place) => {
                    stores.insert((graph[node].operands[0], place));
                }
                Op::Call(call) => regions |= regions_written(call.effects),
                _ => {}
            }
        }
        let places: HashSet<Place> =
            stores.into_iter().filter(|(base, _)| !fresh.contains(base)).map(|(_, place)| place).collect();
        self.0.retain(|(known, _)| {
            !contains(regions, known.place.region) && !places.iter().any(|&place| may_overlap(known.place, place))
        });
    }

    pub fn intersect(&mut self, other: &Memory) {
        // Entries keep their order on every path, so the next match is usually the next entry.
        let mut start = 0;
        self.0.retain(|entry| {
            other.0[start..].iter().position(|known| known == entry).map(|at| start += at + 1).is_some()
        });
    }
}

fn regions_written(effects: Effects) -> u64 {
    match effects {
        Effects::Pure => 0,
        Effects::Writes(regions) => regions,
        Effects::Reenters { .. } => u64::MAX,
    }
}

fn contains(regions: u64, region: Region) -> bool {
    regions >> region.0.min(63) & 1 == 1
}
