//! The hash table of `set` and `frozenset`. It probes and grows as CPython's does, so iteration order is the same.

use std::cell::Cell;
use std::ptr::null_mut;

use imugi_core::ops::compare::equal_inertly;
use imugi_core::{Dict, Field, List, Result, Str, Trace, Value, Visitor, Vm, heap, prefetch};

use super::{FrozenSet, Set};

const MIN_SLOTS: usize = 8;
/// With more keys than this, adding one would mostly wait for memory.
const CACHED: usize = 1 << 14;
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
    /// A bit for each of the first 64 slots that holds a key, so that walking a small set mispredicts no branch.
    occupied: Cell<u64>,
    /// Of the other slots, none from here on has held a key.
    extent: Cell<usize>,
    /// A bit for the low six bits of each hash that has been in these slots.
    signature: Cell<u64>,
    /// Where `pop` resumes.
    finger: Cell<u32>,
    /// Whether the signature may have bits to spare.
    has_lost_keys: Cell<bool>,
    /// Whether any key has been a counted reference.
    has_objects: Cell<bool>,
    /// Whether any key has been other than an int from 0 to 63. Until then, the signature lists the keys exactly.
    is_varied: Cell<bool>,
}

enum Place {
    Present(usize),
    Vacant(usize),
}

impl Default for Table {
    #[inline]
    fn default() -> Table {
        let (used, filled, occupied, extent, signature, finger, has_lost_keys, has_objects, is_varied) =
            Default::default();
        let (slots, mask) = (Cell::new(null_mut()), Cell::new(MIN_SLOTS - 1));
        Table { slots, mask, used, filled, occupied, extent, signature, finger, has_lost_keys, has_objects, is_varied }
    }
}

impl Table {
    /// The table of a set or frozenset.
    #[inline]
    pub fn of(value: &Value) -> Option<&Table> {
        let set = value.exact::<Set>().map(|set| &set.table);
        set.or_else(|| value.exact::<FrozenSet>().map(|set| &set.table))
            .or_else(|| value.downcast::<Set>().map(|set| &set.table))
            .or_else(|| value.downcast::<FrozenSet>().map(|set| &set.table))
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
        let (mut start, mut offset) = (rest & mask, 0);
        loop {
            if let Some(answer) = visit(start + offset) {
                return answer;
            } else if offset < RUN && start + RUN <= mask {
                offset += 1;
            } else {
                rest >>= 5;
                (start, offset) = (start.wrapping_mul(5).wrapping_add(rest).wrapping_add(1) & mask, 0);
            }
        }
    }

    /// Where a key is or belongs, if that can be told without comparing objects.
    #[inline(always)]
    fn find_simply(&self, key: &Value, hash: i64) -> Option<Place> {
        let mut reusable = None;
        self.probe(hash, |index| {
            let slot = self.slot(index);
            // SAFETY: the borrow ends at once.
            match unsafe { slot.key.peek() } {
                None if slot.hash.get() == REMOVED => {
                    reusable = Some(index);
                    None
                }
                None => Some(Some(Place::Vacant(reusable.unwrap_or(index)))),
                Some(other) if other.word() == key.word() => Some(Some(Place::Present(index))),
                Some(_) => (slot.hash.get() == hash).then_some(None),
            }
        })
    }

    /// `__eq__` may change the table, and then the search starts again.
    #[inline(never)]
    fn find(&self, vm: &Vm, key: &Value, hash: i64) -> Result<Place> {
        loop {
            if self.slots.get().is_null() {
                self.allocate(MIN_SLOTS);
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
        if let (Some(members), Some(number)) = (self.members(), key.as_small_int()) {
            return Ok((0..64).contains(&number) && members >> number & 1 == 1);
        } else if self.is_empty() {
            return Ok(false);
        }
        // The first slot usually settles it.
        let slot = self.slot(hash as usize & self.mask.get());
        // SAFETY: the borrow ends at once.
        let word = unsafe { slot.key.peek() }.as_ref().map_or(0, Value::word);
        let is_present = word == key.word();
        let is_absent = (word == 0) & (slot.hash.get() != REMOVED) | (self.signature.get() >> (hash & 63) & 1 == 0);
        if is_present | is_absent { Ok(is_present) } else { self.search(vm, key, hash) }
    }

    fn search(&self, vm: &Vm, key: &Value, hash: i64) -> Result<bool> {
        Ok(matches!(self.place(vm, key, hash)?, Place::Present(_)))
    }

    #[inline(always)]
    fn place(&self, vm: &Vm, key: &Value, hash: i64) -> Result<Place> {
        if self.slots.get().is_null() {
            self.allocate(MIN_SLOTS);
        }
        self.find_simply(key, hash).map_or_else(|| self.find(vm, key, hash), Ok)
    }

    /// A bit for each key, if all are ints from 0 to 63.
    #[inline(always)]
    pub(super) fn members(&self) -> Option<u64> {
        (!self.is_varied.get()).then_some(self.signature.get())
    }

    /// Whether the hashes alone show that `other` lacks one of these keys.
    #[inline(always)]
    pub(super) fn surely_exceeds(&self, other: &Table) -> bool {
        self.signature.get() & !other.signature.get() != 0 && !self.has_lost_keys.get()
    }

    /// Whether the hashes alone show that the two have no key in common.
    #[inline(always)]
    pub(super) fn surely_avoids(&self, other: &Table) -> bool {
        self.signature.get() & other.signature.get() == 0
    }

    #[inline(never)]
    pub fn add(&self, vm: &Vm, key: &Value) -> Result<()> {
        self.insert(vm, key, Table::hash_key(vm, key)?)
    }

    pub fn add_hashed(&self, vm: &Vm, key: &Value, hash: i64) -> Result<()> {
        self.insert(vm, key, hash)
    }

    #[inline(always)]
    fn insert(&self, vm: &Vm, key: &Value, hash: i64) -> Result<()> {
        if let Place::Vacant(index) = self.place(vm, key, hash)? {
            if (self.filled.get() + 1) * 5 >= self.mask.get() * 3 {
                vm.check_memory(self.roomy_size().next_power_of_two(), size_of::<Slot>())?;
            }
            self.add_at(index, key.clone(), hash);
        }
        Ok(())
    }

    /// The key is absent, and no slot is marked as removed.
    #[inline(always)]
    pub(super) fn add_distinct(&self, key: Value, hash: i64) {
        if self.slots.get().is_null() {
            self.allocate(MIN_SLOTS);
        }
        self.add_at(self.first_unused(hash), key, hash);
    }

    #[inline(always)]
    fn add_at(&self, index: usize, key: Value, hash: i64) {
        let is_fresh = self.slot(index).hash.get() != REMOVED;
        self.note_key(&key, hash);
        self.occupy(index, key, hash);
        self.used.set(self.len() + 1);
        if is_fresh {
            self.filled.set(self.filled.get() + 1);
            if self.filled.get() * 5 >= self.mask.get() * 3 {
                self.resize(self.roomy_size());
            }
        }
    }

    fn roomy_size(&self) -> usize {
        self.len() * if self.len() > 50_000 { 2 } else { 4 }
    }

    #[inline(always)]
    fn note_key(&self, key: &Value, hash: i64) {
        self.signature.set(self.signature.get() | 1 << (hash & 63));
        self.has_objects.set(self.has_objects.get() | key.header().is_some());
        self.is_varied.set(self.is_varied.get() | !matches!(key.as_small_int(), Some(0..64)));
    }

    /// The slot holds no key.
    #[inline(always)]
    fn occupy(&self, index: usize, key: Value, hash: i64) {
        let slot = self.slot(index);
        slot.hash.set(hash);
        std::mem::forget(slot.key.replace(Some(key)));
        if index < 64 {
            self.occupied.set(self.occupied.get() | 1 << index);
        } else {
            self.extent.set(self.extent.get().max(index + 1));
        }
    }

    #[inline(always)]
    fn first_unused(&self, hash: i64) -> usize {
        self.probe(hash, |index| (!self.slot(index).key.is_set()).then_some(index))
    }

    /// Takes `count` unused slots, and forgets those that it had.
    #[inline(always)]
    fn allocate(&self, count: usize) {
        let slots = Vm::current().heap().allocate(count * size_of::<Slot>()).cast::<Slot>();
        // SAFETY: the block has room for the slots, and zeroes are an unused slot.
        unsafe { slots.write_bytes(0, count) };
        self.slots.set(slots);
        self.mask.set(count - 1);
        self.occupied.set(0);
        self.extent.set(0);
    }

    /// Moves to the smallest table with more than `least` slots.
    #[inline(never)]
    fn resize(&self, least: usize) {
        let (old, indices) = (self.slots.get(), self.indices());
        self.allocate((least + 1).next_power_of_two().max(MIN_SLOTS));
        let mut signature = 0;
        // SAFETY: the indices are within the old slots, whose keys move out before they are freed.
        unsafe {
            for slot in indices.map(|index| old.add(index).read()) {
                if let (hash, Some(key)) = (slot.hash.get(), slot.key.take()) {
                    signature |= 1 << (hash & 63);
                    self.occupy(self.first_unused(hash), key, hash);
                }
            }
            heap::free(old.cast());
        }
        self.signature.set(signature);
        self.has_lost_keys.set(false);
        self.filled.set(self.len());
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
        self.signature.swap(&other.signature);
        self.has_lost_keys.swap(&other.has_lost_keys);
        self.has_objects.swap(&other.has_objects);
        self.is_varied.swap(&other.is_varied);
    }

    #[inline]
    pub fn clear(&self) {
        if !self.slots.get().is_null() {
            self.swap(&Table::default());
        }
    }

    fn vacate(&self, index: usize) {
        let hash = self.slot(index).hash.replace(REMOVED);
        if self.is_varied.get() {
            self.has_lost_keys.set(true);
        } else {
            self.signature.set(self.signature.get() & !(1 << hash));
        }
        self.occupied.set(self.occupied.get() & !1_u64.unbounded_shl(index.min(64) as u32));
        self.used.set(self.len() - 1);
        self.slot(index).key.set(None);
    }

    /// Returns whether the key was there.
    pub fn discard_hashed(&self, vm: &Vm, key: &Value, hash: i64) -> Result<bool> {
        let Place::Present(index) = self.place(vm, key, hash)? else { return Ok(false) };
        self.vacate(index);
        Ok(true)
    }

    pub fn pop(&self) -> Option<Value> {
        let start = (!self.is_empty()).then(|| self.finger.get() as usize & self.mask.get())?;
        let (index, key, _) = self.entry_from(start).or_else(|| self.entry_from(0))?;
        self.vacate(index);
        self.finger.set((index + 1) as u32);
        Some(key)
    }

    /// The index, key and hash of the first entry at or after `start`.
    #[inline(always)]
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

    /// The indices of all slots that hold keys now, and of some that do not.
    #[inline(always)]
    fn indices(&self) -> Indices {
        Indices { near: self.occupied.get(), far: 64..self.extent.get() }
    }

    /// The keys and their hashes, by position: the table may change meanwhile.
    #[inline(always)]
    pub fn entries(&self) -> Entries<'_> {
        Entries { table: self, indices: self.indices() }
    }

    pub fn iter(&self) -> impl Iterator<Item = Value> {
        self.entries().map(|(key, _)| key)
    }

    /// This table has never held anything.
    fn fill_from(&self, other: &Table) {
        if other.is_empty() {
            return;
        }
        self.expect(other.len());
        let keeps_places = self.mask == other.mask && other.filled == other.used;
        self.signature.set(other.signature.get());
        self.has_lost_keys.set(other.has_lost_keys.get());
        self.has_objects.set(other.has_objects.get());
        self.is_varied.set(other.is_varied.get());
        for index in other.indices() {
            if let (Some(key), hash) = (other.slot(index).key.get(), other.slot(index).hash.get()) {
                self.occupy(if keeps_places { index } else { self.first_unused(hash) }, key, hash);
            }
        }
        self.used.set(other.len());
        self.filled.set(other.len());
    }

    pub fn copy(&self) -> Table {
        let copy = Table::default();
        copy.fill_from(self);
        copy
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
        self.add_all(vm, iterable, false)
    }

    /// With `is_private`, the table is empty and no program can see it yet.
    pub(super) fn add_all(&self, vm: &Vm, iterable: &Value, is_private: bool) -> Result<()> {
        if let Some(other) = Table::of(iterable) {
            return self.merge(vm, other);
        }
        if let Some(dict) = iterable.exact::<Dict>() {
            self.expect(dict.len());
            return crate::dict::hashed_keys(dict).try_for_each(|(key, hash)| self.add_hashed(vm, &key, hash));
        }
        if let Some(text) = iterable.exact::<Str>() {
            return text.text().chars().try_for_each(|code| self.add(vm, Str::from_char(vm, code).as_value()));
        }
        if let Some(list) = iterable.exact::<List>().filter(|list| list.len() > CACHED) {
            return self.add_many(vm, list);
        }
        for key in if is_private { vm.iterate_eagerly(iterable) } else { vm.iterate(iterable) }? {
            self.add(vm, &key?)?;
        }
        Ok(())
    }

    /// Fetches each key, and then its slot, some way ahead of adding it.
    fn add_many(&self, vm: &Vm, list: &List) -> Result<()> {
        for (index, key) in list.iter().enumerate() {
            list.prefetch(index + 24);
            if let Some(later) =
                list.get(index + 12).filter(|later| later.header().is_none() || later.exact::<Str>().is_some())
            {
                prefetch(self.slots.get().wrapping_add(vm.hash(&later)? as usize & self.mask.get()));
            }
            self.add(vm, &key)?;
        }
        Ok(())
    }

    pub fn from_iterable(vm: &Vm, iterable: &Value) -> Result<Table> {
        let table = Table::default();
        table.add_all(vm, iterable, true).map(|()| table)
    }
}

struct Indices {
    near: u64,
    far: std::ops::Range<usize>,
}

impl Iterator for Indices {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let Some(near) = std::num::NonZero::new(self.near) else { return self.far.next() };
        self.near &= self.near - 1;
        Some(near.trailing_zeros() as usize)
    }
}

pub struct Entries<'a> {
    table: &'a Table,
    indices: Indices,
}

impl Iterator for Entries<'_> {
    type Item = (Value, i64);

    #[inline(always)]
    fn next(&mut self) -> Option<(Value, i64)> {
        loop {
            let slot = self.table.slot(self.indices.next().filter(|&index| index < self.table.end())?);
            if let Some(key) = slot.key.get() {
                return Some((key, slot.hash.get()));
            }
        }
    }
}

impl Trace for Table {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        if self.has_objects.get() {
            self.indices().for_each(|index| self.slot(index).key.trace(visitor));
        }
    }

    fn clear_references(&self) {
        self.clear();
    }
}

impl Drop for Table {
    #[inline]
    fn drop(&mut self) {
        if self.has_objects.get() {
            self.indices().for_each(|index| self.slot(index).key.set(None));
        }
        // SAFETY: the block is null or came from the heap.
        unsafe { heap::free(self.slots.get().cast()) };
    }
}
