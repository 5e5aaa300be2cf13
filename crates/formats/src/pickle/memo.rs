//! The objects that a pickler has written, by address.

use imugi_core::*;

struct Entry {
    /// Holding it keeps its address from being reused.
    object: Value,
    index: u32,
    slot: u32,
}

#[derive(Default)]
pub struct Memo {
    entries: Vec<Entry>,
    /// Positions in `entries`, from 1, found by linear probing. At most a quarter are in use.
    slots: Vec<u32>,
}

impl Trace for Memo {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.entries.iter().for_each(|entry| entry.object.trace(visitor));
    }
}

impl Memo {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The slot that has the object, or else the empty one that would.
    #[inline(always)]
    fn probe(&self, word: u64) -> (usize, Option<&Entry>) {
        let mut slot = (word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        loop {
            slot &= self.slots.len().wrapping_sub(1);
            match self.slots.get(slot).and_then(|&position| self.entries.get((position as usize).wrapping_sub(1))) {
                Some(entry) if entry.object.word() != word => slot += 1,
                entry => return (slot, entry),
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, object: &Value) -> Option<u32> {
        self.probe(object.word()).1.map(|entry| entry.index)
    }

    #[inline(always)]
    pub fn insert(&mut self, object: &Value, index: u32) {
        self.add_at(self.probe(object.word()).0, object, index);
    }

    /// The object's index if it has one. Otherwise it is given the next.
    #[inline(always)]
    pub fn get_or_add(&mut self, object: &Value) -> Option<u32> {
        let (slot, known) = self.probe(object.word());
        let index = known.map(|entry| entry.index);
        if index.is_none() {
            self.add_at(slot, object, self.len() as u32);
        }
        index
    }

    #[inline(always)]
    fn add_at(&mut self, slot: usize, object: &Value, index: u32) {
        self.entries.push(Entry { object: object.clone(), index, slot: slot as u32 });
        if self.entries.len() * 4 > self.slots.len() {
            self.grow();
        } else {
            self.slots[slot] = self.entries.len() as u32;
        }
    }

    #[cold]
    fn grow(&mut self) {
        self.slots = vec![0; (self.slots.len() * if self.len() < 1 << 16 { 4 } else { 2 }).max(256)];
        for position in 0..self.entries.len() {
            let slot = self.probe(self.entries[position].object.word()).0;
            (self.entries[position].slot, self.slots[slot]) = (slot as u32, position as u32 + 1);
        }
    }

    /// Keeps the memory.
    pub fn clear(&mut self) {
        self.entries.drain(..).for_each(|entry| self.slots[entry.slot as usize] = 0);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Value, u32)> {
        self.entries.iter().map(|entry| (&entry.object, entry.index))
    }
}
