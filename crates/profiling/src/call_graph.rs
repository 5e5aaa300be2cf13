//! Counts and times of calls, for each function and for each pair of a caller and a callee.

use hashbrown::HashMap;
use imugi_core::{Trace, Value, Visitor};

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub calls: u64,
    pub recursive_calls: u64,
    /// With the callees' time, and without.
    pub total_time: i64,
    pub own_time: i64,
    active: u32,
}

impl Totals {
    fn finish(&mut self, total: i64, own: i64) {
        self.active = self.active.saturating_sub(1);
        // The outermost of recursive calls covers the time of the others.
        if self.active == 0 {
            self.total_time = self.total_time.wrapping_add(total)
        } else {
            self.recursive_calls += 1
        }
        self.own_time = self.own_time.wrapping_add(own);
        self.calls += 1;
    }
}

#[derive(Clone)]
pub struct Node {
    /// A code object, or the name of a builtin.
    pub label: Value,
    pub totals: Totals,
    pub callees: HashMap<usize, Totals>,
}

struct Activation {
    node: usize,
    start: i64,
    callees_time: i64,
}

#[derive(Default)]
pub struct CallGraph {
    pub nodes: Vec<Node>,
    by_key: HashMap<usize, usize>,
    stack: Vec<Activation>,
}

impl CallGraph {
    pub fn knows(&self, key: usize) -> bool {
        self.by_key.contains_key(&key)
    }

    pub fn add(&mut self, key: usize, label: Value) {
        self.by_key.insert(key, self.nodes.len());
        self.nodes.push(Node { label, totals: Totals::default(), callees: HashMap::new() });
    }

    pub fn enter(&mut self, key: usize, start: i64, counts_pairs: bool) {
        let Some(&node) = self.by_key.get(&key) else { return };
        self.nodes[node].totals.active += 1;
        if let Some(caller) = self.stack.last().filter(|_| counts_pairs) {
            self.nodes[caller.node].callees.entry(node).or_default().active += 1;
        }
        self.stack.push(Activation { node, start, callees_time: 0 });
    }

    /// Ends the innermost call. Returns false if there is none, as for those that began before profiling did.
    pub fn leave(&mut self, end: i64) -> bool {
        let Some(Activation { node, start, callees_time }) = self.stack.pop() else { return false };
        let total = end.wrapping_sub(start);
        let own = total.wrapping_sub(callees_time);
        self.nodes[node].totals.finish(total, own);
        if let Some(caller) = self.stack.last_mut() {
            caller.callees_time = caller.callees_time.wrapping_add(total);
            if let Some(pair) = self.nodes[caller.node].callees.get_mut(&node) {
                pair.finish(total, own);
            }
        }
        true
    }

    pub fn is_idle(&self) -> bool {
        self.stack.is_empty()
    }
}

impl Trace for CallGraph {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.nodes.iter().for_each(|node| node.label.trace(visitor));
    }
}
