//! The hash table of `set` and `frozenset`. It probes and grows as CPython's does, so iteration order is the same.

use std::cell::Cell;
use std::ptr::null_mut;

use imugi_core::ops::compare::equal_inertly;
use imugi_core::{Dict, Field, Result, Trace, Value, Visitor, Vm, heap};

const MIN_SLOTS: usize = 8;
/// How many neighbours are tried before jumping elsewhere.
const RUN: usize = 9;
/// The hash of a slot whose key was removed. A slot that was never used has 0.
const REMOVED: i64 = -1;

struct Slot {
    hash: Cell<i64>,
    key: Field<Option<Value>>,
}

#[repr(C)]
pub struct Table {
    /// Null, or `mask + 1` slots.
    slots: Cell<*mut Slot>,
    /// Where C looks for a set's size.
    used: Cell<usize>,
    mask: Cell<usize>,
    /// The slots in use or removed.
    filled: Cell<usize>,
    /// Where `pop` resumes.
    finger: Cell<usize>,
    /// A bit for each of the first 64 slots that holds a key, so that walking a small set mispredicts no branch.
    occupied: Cell<u64>,
    /// No slot from here on has held a key.
    extent: Cell<usize>,
}

enum Place {
    Present(usize),
    Vacant(usize),
}

impl Default for Table {
    #[inline]
    fn default() -> Table {
        let (used, filled, finger, occupied, extent) = Default::default();
        Table { slots: Cell::new(null_mut()), mask: Cell::new(MIN_SLOTS - 1), used, filled, finger, occupied, extent }
    }
}

impl Table {
    /// The table of a set or frozenset.
    #[inline]
    pub fn of(value: &Value) -> Option<&Table> {
        let set = value.downcast::<super::Set>().map(|set| &set.table);
        set.or_else(|| value.downcast::<super::FrozenSet>().map(|set| &set.table))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.used.get()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn end(&self) -> usize {
        if self.slots.get().is_null() { 0 } else { self.mask.get() + 1 }
    }

    pub fn size_in_bytes(&self) -> usize {
        self.end() * size_of::<Slot>()
    }

    /// The result is not held across anything that may change the table.
    #[inline(always)]
    fn slot(&self, index: usize) -> &Slot {
        // SAFETY: callers pass indices below `end`.
        unsafe { &*self.slots.get().add(index) }
    }

    #[inline(always)]
    pub fn hash_key(vm: &Vm, key: &Value) -> Result<i64> {
        vm.hash(key).map_err(|_| vm.unhashable_error(key, "set element"))
    }

    /// Visits slots in probing order until `visit` gives an answer.
    #[inline(always)]
    fn probe<T>(&self, hash: i64, mut visit: impl FnMut(usize) -> Option<T>) -> T {
        let (mask, mut rest) = (self.mask.get(), hash as usize);
        let mut start = rest & mask;
        loop {
            for index in start..start + 1 + if start + RUN <= mask { RUN } else { 0 } {
                if let Some(answer) = visit(index) {
                    return answer;
                }
            }
            rest >>= 5;
            start = start.wrapping_mul(5).wrapping_add(rest).wrapping_add(1) & mask;
        }
    }

    /// `__eq__` may change the table, and then the search starts again.
    #[inline(always)]
    fn find(&self, vm: &Vm, key: &Value, hash: i64) -> Result<Place> {
        loop {
            if self.slots.get().is_null() {
                self.resize(0);
            }
            let mut reusable = None;
            let found = self.probe(hash, |index| {
                let slot = self.slot(index);
                // SAFETY: the key is cloned before any Python runs.
                match unsafe { slot.key.peek() } {
                    None if slot.hash.get() == REMOVED => reusable = Some(index),
                    None => {
                        let index = reusable.filter(|&index| !self.slot(index).key.is_set()).unwrap_or(index);
                        return Some(Ok(Some(Place::Vacant(index))));
                    }
                    Some(other) if slot.hash.get() == hash => {
                        let outcome = equal_inertly(other, key)
                            .map_or_else(|| self.compare_at(vm, index, other.clone(), key), |equal| Ok(Some(equal)));
                        if !matches!(outcome, Ok(Some(false))) {
                            return Some(outcome.map(|equal| equal.map(|_| Place::Present(index))));
                        }
                    }
                    Some(_) => {}
                }
                None
            });
            if let Some(place) = found? {
                return Ok(place);
            }
        }
    }

    /// `None` if the comparison disturbed the slot.
    #[inline(never)]
    fn compare_at(&self, vm: &Vm, index: usize, stored: Value, key: &Value) -> Result<Option<bool>> {
        let before = (self.slots.get(), self.mask.get());
        let is_equal = vm.equal(&stored, key)?;
        let is_intact = before == (self.slots.get(), self.mask.get())
            && self.slot(index).key.get().is_some_and(|now| now.word() == stored.word());
        Ok(is_intact.then_some(is_equal))
    }

    #[inline]
    pub fn contains(&self, vm: &Vm, key: &Value) -> Result<bool> {
        self.contains_hashed(vm, key, Table::hash_key(vm, key)?)
    }

    #[inline(always)]
    pub fn contains_hashed(&self, vm: &Vm, key: &Value, hash: i64) -> Result<bool> {
        if self.is_empty() {
            return Ok(false);
        }
        // The first slot usually settles it.
        let slot = self.slot(hash as usize & self.mask.get());
        // SAFETY: the borrow ends at once.
        let word = unsafe { slot.key.peek() }.as_ref().map_or(0, Value::word);
        let (is_present, is_unused) = (word == key.word(), (word == 0) & (slot.hash.get() != REMOVED));
        if is_present | is_unused { Ok(is_present) } else { self.search(vm, key, hash) }
    }

    fn search(&self, vm: &Vm, key: &Value, hash: i64) -> Result<bool> {
        Ok(matches!(self.find(vm, key, hash)?, Place::Present(_)))
    }

    #[inline]
    pub fn add(&self, vm: &Vm, key: &Value) -> Result<()> {
        self.add_hashed(vm, key, Table::hash_key(vm, key)?)
    }

    pub fn add_hashed(&self, vm: &Vm, key: &Value, hash: i64) -> Result<()> {
        let Place::Vacant(index) = self.find(vm, key, hash)? else { return Ok(()) };
        let is_fresh = self.slot(index).hash.get() != REMOVED;
        self.occupy(index, key.clone(), hash);
        if is_fresh && self.filled.get() * 5 >= self.mask.get() * 3 {
            self.resize(self.roomy_size());
        }
        Ok(())
    }

    fn roomy_size(&self) -> usize {
        self.len() * if self.len() > 50_000 { 2 } else { 4 }
    }

    #[inline(always)]
    fn occupy(&self, index: usize, key: Value, hash: i64) {
        let slot = self.slot(index);
        self.filled.set(self.filled.get() + usize::from(slot.hash.replace(hash) != REMOVED));
        slot.key.set(Some(key));
        self.occupied.set(self.occupied.get() | 1_u64.unbounded_shl(index.min(64) as u32));
        self.extent.set(self.extent.get().max(index + 1));
        self.used.set(self.len() + 1);
    }

    /// The key is absent, there is room, and no slot is marked as removed.
    #[inline(always)]
    fn insert_distinct(&self, key: Value, hash: i64) {
        self.occupy(self.probe(hash, |index| (!self.slot(index).key.is_set()).then_some(index)), key, hash);
    }

    /// Moves to the smallest table with more than `least` slots.
    #[inline(never)]
    fn resize(&self, least: usize) {
        let (old, count) = (Table::default(), (least + 1).next_power_of_two().max(MIN_SLOTS));
        let slots = Vm::current().heap().allocate(count * size_of::<Slot>()).cast::<Slot>();
        // SAFETY: the block has room for the slots, and zeroes are an unused slot.
        unsafe { slots.write_bytes(0, count) };
        self.swap(&old);
        self.slots.set(slots);
        self.mask.set(count - 1);
        for slot in old.live_slots() {
            if let Some(key) = slot.key.take() {
                self.insert_distinct(key, slot.hash.get());
            }
        }
    }

    fn expect(&self, extra: usize) {
        if (self.filled.get() + extra) * 5 >= self.mask.get() * 3 || self.slots.get().is_null() {
            let is_small = (self.filled.get() + extra) * 5 < self.mask.get() * 3;
            self.resize(if is_small { 0 } else { (self.len() + extra) * 2 });
        }
    }

    /// Rebuilds the table if many keys were removed.
    pub fn compact(&self) {
        if self.filled.get() - self.len() > self.mask.get() / 4 {
            self.resize(self.roomy_size());
        }
    }

    pub fn swap(&self, other: &Table) {
        self.slots.swap(&other.slots);
        self.mask.swap(&other.mask);
        self.used.swap(&other.used);
        self.filled.swap(&other.filled);
        self.occupied.swap(&other.occupied);
        self.extent.swap(&other.extent);
    }

    pub fn clear(&self) {
        self.swap(&Table::default());
    }

    fn vacate(&self, index: usize) {
        self.slot(index).hash.set(REMOVED);
        self.occupied.set(self.occupied.get() & !1_u64.unbounded_shl(index.min(64) as u32));
        self.used.set(self.len() - 1);
        self.slot(index).key.set(None);
    }

    /// Returns whether the key was there.
    pub fn discard_hashed(&self, vm: &Vm, key: &Value, hash: i64) -> Result<bool> {
        let Place::Present(index) = self.find(vm, key, hash)? else { return Ok(false) };
        self.vacate(index);
        Ok(true)
    }

    pub fn pop(&self) -> Option<Value> {
        let start = (!self.is_empty()).then(|| self.finger.get() & self.mask.get())?;
        let (index, key, _) = self.entry_from(start).or_else(|| self.entry_from(0))?;
        self.vacate(index);
        self.finger.set(index + 1);
        Some(key)
    }

    /// The index, key and hash of the first entry at or after `start`.
    #[inline]
    pub fn entry_from(&self, start: usize) -> Option<(usize, Value, i64)> {
        let index = self.position_from(start)?;
        Some((index, self.slot(index).key.get()?, self.slot(index).hash.get()))
    }

    #[inline(always)]
    fn position_from(&self, start: usize) -> Option<usize> {
        match self.occupied.get().unbounded_shr(start.min(64) as u32) {
            0 => (start.max(64)..self.extent.get()).find(|&index| self.slot(index).key.is_set()),
            later => Some(start + later.trailing_zeros() as usize),
        }
    }

    /// The slots that hold keys.
    #[inline(always)]
    fn live_slots(&self) -> impl Iterator<Item = &Slot> {
        std::iter::successors(self.position_from(0), |index| self.position_from(index + 1))
            .map(|index| self.slot(index))
    }

    /// The keys and their hashes, by position: the table may change meanwhile.
    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = (Value, i64)> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let (index, key, hash) = self.entry_from(next)?;
            next = index + 1;
            Some((key, hash))
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = Value> {
        self.entries().map(|(key, _)| key)
    }

    pub fn copy(&self) -> Table {
        let copy = Table::default();
        copy.fill_from(self);
        copy
    }

    /// This table has never held anything.
    fn fill_from(&self, other: &Table) {
        if other.is_empty() {
            return;
        }
        self.expect(other.len());
        if self.mask == other.mask && other.filled == other.used {
            for (index, slot) in (0..other.end()).map(|index| (index, other.slot(index))) {
                slot.key.get().into_iter().for_each(|key| self.occupy(index, key, slot.hash.get()));
            }
        } else {
            other.entries().for_each(|(key, hash)| self.insert_distinct(key, hash));
        }
    }

    pub fn merge(&self, vm: &Vm, other: &Table) -> Result<()> {
        if self.filled.get() == 0 {
            self.fill_from(other);
        } else if !other.is_empty() && !std::ptr::eq(self, other) {
            self.expect(other.len());
            other.entries().try_for_each(|(key, hash)| self.add_hashed(vm, &key, hash))?;
        }
        Ok(())
    }

    pub fn update(&self, vm: &Vm, iterable: &Value) -> Result<()> {
        if let Some(other) = Table::of(iterable) {
            return self.merge(vm, other);
        }
        if let Some(dict) = iterable.exact::<Dict>() {
            self.expect(dict.len());
            return crate::dict::hashed_keys(dict).try_for_each(|(key, hash)| self.add_hashed(vm, &key, hash));
        }
        vm.iterate(iterable)?.try_for_each(|key| self.add(vm, &key?))
    }

    pub fn from_iterable(vm: &Vm, iterable: &Value) -> Result<Table> {
        let table = Table::default();
        table.update(vm, iterable).map(|()| table)
    }
}

impl Trace for Table {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        (0..self.end()).for_each(|index| self.slot(index).key.trace(visitor));
    }

    fn clear_references(&self) {
        self.clear();
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        self.live_slots().for_each(|slot| slot.key.set(None));
        // SAFETY: the block is null or came from the heap.
        unsafe { heap::free(self.slots.get().cast()) };
    }
}
