//! The counted values that an activation holds at some point.

use crate::{Kinds, Node};

#[derive(Clone, Copy)]
pub(super) struct Holding {
    pub value: Node,
    /// Narrowed by the checks that have run. Some of them are counted.
    pub kinds: Kinds,
    /// Owned values have exactly one reference; the others are kept alive by something else.
    pub is_owned: bool,
}

/// Sorted by value. A live value that is absent needs no counting here.
#[derive(Clone, Default)]
pub(super) struct Holdings(pub Vec<Holding>);

impl Holdings {
    fn search(&self, value: Node) -> Result<usize, usize> {
        self.0.binary_search_by_key(&value, |holding| holding.value)
    }

    pub fn get(&self, value: Node) -> Option<Holding> {
        self.search(value).ok().map(|position| self.0[position])
    }

    pub fn is_owned(&self, value: Node) -> bool {
        self.get(value).is_some_and(|holding| holding.is_owned)
    }

    pub fn insert(&mut self, holding: Holding) {
        match self.search(holding.value) {
            Ok(position) => self.0[position] = holding,
            Err(position) => self.0.insert(position, holding),
        }
    }

    pub fn remove(&mut self, value: Node) {
        if let Ok(position) = self.search(value) {
            self.0.remove(position);
        }
    }

    pub fn owned(&self) -> Vec<Node> {
        self.0.iter().filter(|holding| holding.is_owned).map(|holding| holding.value).collect()
    }
}
