//! `dict`: entries in insertion order, after a sparse table of their positions.

use std::cell::Cell;
use std::ptr::null_mut;

use crate::types::AttributeCell;
use crate::watch::Fact;
use crate::{Field, Header, Obj, Object, Result, Str, Trace, Type, Value, Visitor, Vm, class, heap};

const FREE: u32 = u32::MAX;
const DELETED: u32 = u32::MAX - 1;
const MIN_SLOTS: usize = 8;
/// Up to this length, a dict grows with no check that there is memory.
const MODEST_LENGTH: usize = heap::shortage::MODEST_BYTES / (3 * size_of::<Entry>());

#[repr(C)]
struct Entry {
    /// Once the first entry is deleted, its hash is a position that no live entry comes before.
    hash: Cell<i64>,
    /// `None` once the entry is deleted.
    key: Field<Option<Value>>,
    value: Field<Option<Value>>,
}

/// A mapping that remembers the order of insertion.
#[class(name = "dict", export = "PyDict_Type", flag = DICT, subclassable, mapping, match_self, own_trace)]
pub struct Dict {
    used: Cell<usize>,
    /// Null, or the entries, which are preceded by `1 << log_slots` positions.
    entries: Cell<*mut Entry>,
    /// The entries in use, deleted ones included.
    filled: Cell<u32>,
    /// How many more keys may be added before the table is rebuilt.
    room: Cell<u32>,
    /// Names the present set of keys and their places, or is 0 until a cache asks for it.
    version: Cell<u32>,
    log_slots: Cell<u8>,
    /// Whether this is a type's dict or has watchpoints.
    observed: Cell<bool>,
}

const _: () = assert!(size_of::<Dict>() == 48);

impl Default for Dict {
    #[inline(always)]
    fn default() -> Dict {
        let (used, filled, room, version, log_slots, observed) = Default::default();
        Dict { head: Header::new(), used, entries: Cell::new(null_mut()), filled, room, version, log_slots, observed }
    }
}

/// CPython's probe sequence, which lets every bit of the hash count in the end.
#[inline(always)]
fn probes(hash: i64, mask: usize) -> impl Iterator<Item = usize> {
    let (mut slot, mut rest) = (hash as usize, hash as usize);
    std::iter::repeat_with(move || {
        let current = slot & mask;
        rest >>= 5;
        slot = current.wrapping_mul(5).wrapping_add(rest).wrapping_add(1);
        current
    })
}

impl Dict {
    /// For compiled code: where the pointer to the entries is, and the 32 bits of `end`.
    pub const ENTRIES_OFFSET: usize = std::mem::offset_of!(Dict, entries);
    pub const END_OFFSET: usize = std::mem::offset_of!(Dict, filled);
    /// An entry is a hash, a key and a value.
    pub const ENTRY_WORDS: usize = size_of::<Entry>() / size_of::<Value>();

    #[inline]
    pub fn new(vm: &Vm) -> Obj<Dict> {
        vm.alloc(Dict::default())
    }

    pub fn with_capacity(vm: &Vm, capacity: usize) -> Obj<Dict> {
        let dict = Dict::new(vm);
        dict.reserve(capacity);
        dict
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.used.get()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes that the table takes.
    pub fn table_size(&self) -> usize {
        let slots = if self.entries.get().is_null() { 0 } else { self.mask() + 1 };
        slots * size_of::<u32>() + slots * 2 / 3 * size_of::<Entry>()
    }

    #[inline(always)]
    fn mask(&self) -> usize {
        (1 << self.log_slots.get()) - 1
    }

    /// The table exists, and `slot` is within the mask.
    #[inline(always)]
    fn slot(&self, slot: usize) -> &Cell<u32> {
        // SAFETY: the positions lie just below the entries.
        unsafe { &*self.entries.get().cast::<Cell<u32>>().sub(slot + 1) }
    }

    /// The result is not held across anything that may change the dict.
    #[inline(always)]
    fn entry(&self, position: usize) -> &Entry {
        // SAFETY: positions come from the table or are checked against `filled`.
        unsafe { &*self.entries.get().add(position) }
    }

    fn live_entries(&self) -> impl Iterator<Item = &Entry> {
        (0..self.end()).map(|position| self.entry(position)).filter(|entry| entry.key.is_set())
    }

    /// The position of the entry for which `matches` gives true. It gives `None` to stop the search.
    #[inline(always)]
    fn probe(&self, hash: i64, word: u64, mut matches: impl FnMut(&Value) -> Option<bool>) -> Option<Option<usize>> {
        if self.is_empty() {
            return Some(None);
        }
        for slot in probes(hash, self.mask()) {
            match self.slot(slot).get() {
                FREE => break,
                DELETED => {}
                position => {
                    let entry = self.entry(position as usize);
                    // SAFETY: the table only leads to live entries, and `matches` clones the key before running Python.
                    let key = unsafe { entry.key.peek().as_ref().unwrap_unchecked() };
                    if key.word() == word || entry.hash.get() == hash && matches(key)? {
                        return Some(Some(position as usize));
                    }
                }
            }
        }
        Some(None)
    }

    /// A name's position. Only keys that are strings can match.
    #[inline(always)]
    pub fn find_str(&self, key: &Str) -> Option<usize> {
        let matches = |other: &Value| Some(other.downcast::<Str>().is_some_and(|other| other.equals(key)));
        self.probe(key.hash(), key.address() as u64, matches).flatten()
    }

    #[inline(always)]
    fn find(&self, vm: &Vm, key: &Value, hash: i64) -> Result<Option<usize>> {
        let found = self.probe(hash, key.word(), |other| crate::ops::compare::equal_inertly(other, key));
        found.map_or_else(|| self.find_by_comparing(vm, key, hash), Ok)
    }

    /// `__eq__` may change the dict, and then the search starts again.
    #[inline(never)]
    fn find_by_comparing(&self, vm: &Vm, key: &Value, hash: i64) -> Result<Option<usize>> {
        loop {
            let table = || (self.entries.get(), self.log_slots.get());
            let (before, mut outcome, mut compared) = (table(), Ok(false), Value::none());
            let matches = |other: &Value| {
                compared = other.clone();
                outcome = vm.equal(&compared, key);
                outcome.as_ref().ok().copied().filter(|_| table() == before)
            };
            if let Some(found) = self.probe(hash, key.word(), matches) {
                let is_there = |position| self.key_at(position).is_some_and(|now| now.is(&compared) || now.is(key));
                if found.is_none_or(is_there) {
                    return Ok(found);
                }
            }
            outcome?;
        }
    }

    /// The hash of a key, with the error that CPython gives for an unhashable one.
    #[inline(always)]
    pub fn hash_key(vm: &Vm, key: &Value) -> Result<i64> {
        vm.hash(key).map_err(|_| vm.unhashable_error(key, "dict key"))
    }

    #[inline]
    pub fn get(&self, vm: &Vm, key: &Value) -> Result<Option<Value>> {
        self.get_hashed(vm, key, Dict::hash_key(vm, key)?)
    }

    #[inline]
    pub fn get_hashed(&self, vm: &Vm, key: &Value, hash: i64) -> Result<Option<Value>> {
        Ok(self.find(vm, key, hash)?.and_then(|position| self.entry(position).value.get()))
    }

    #[inline]
    pub fn contains(&self, vm: &Vm, key: &Value) -> Result<bool> {
        Ok(self.find(vm, key, Dict::hash_key(vm, key)?)?.is_some())
    }

    /// A key's hash and its position if it has one, if those can be told without running Python.
    #[inline(always)]
    pub fn find_inertly(&self, key: &Value) -> Option<(i64, Option<usize>)> {
        let hash = crate::ops::compare::hash_inertly(key)?;
        Some((hash, self.probe(hash, key.word(), |other| crate::ops::compare::equal_inertly(other, key))?))
    }

    /// The position of a small int or a hashed string if it has one, when the first place to look settles that.
    #[inline(always)]
    pub fn find_at_once(&self, key: &Value) -> Option<Option<usize>> {
        let own_hash = key.as_small_int().filter(|number| (0..1 << 60).contains(number));
        let hash = own_hash.or_else(|| key.exact::<Str>()?.known_hash())?;
        if self.is_empty() {
            return Some(None);
        }
        match self.slot(hash as usize & self.mask()).get() {
            FREE => Some(None),
            DELETED => None,
            // SAFETY: the borrow ends here.
            position => (unsafe { self.entry(position as usize).key.peek() }.as_ref()?.word() == key.word())
                .then_some(Some(position as usize)),
        }
    }

    /// Replaces the value at a position that is in use, unless compiled code may be watching.
    #[inline(always)]
    pub fn replace_at(&self, position: usize, value: &Value) -> Option<Value> {
        (position < self.end() && !self.observed.get())
            .then(|| self.entry(position).value.replace(Some(value.clone())))?
    }

    /// The word of a key's value, or 0, if that can be told without running Python.
    #[inline(always)]
    pub fn peek(&self, key: &Value) -> Option<u64> {
        Some(self.find_inertly(key)?.1.map_or(0, |position| self.word_at(position)))
    }

    /// The word of the value at a position, or 0.
    #[inline(always)]
    pub fn word_at(&self, position: usize) -> u64 {
        // SAFETY: the borrow ends here.
        let value = (position < self.end()).then(|| unsafe { self.entry(position).value.peek() }.as_ref());
        value.flatten().map_or(0, Value::word)
    }

    /// Sets a key's value and gives the old one, unless that would run Python or withdraw compiled code.
    #[inline(always)]
    pub fn replace_inertly(&self, key: &Value, value: &Value) -> Option<Option<Value>> {
        Some(match self.find_inertly(key).filter(|_| !self.observed.get())? {
            (_, Some(position)) => self.entry(position).value.replace(Some(value.clone())),
            (_, None) if self.room.get() == 0 && self.len() > MODEST_LENGTH => return None,
            (hash, None) => {
                self.reserve(1);
                self.append(hash, key.clone(), value.clone());
                None
            }
        })
    }

    pub fn position(&self, vm: &Vm, key: &Value) -> Result<Option<usize>> {
        self.find(vm, key, Dict::hash_key(vm, key)?)
    }

    /// The key and the value at a position that is in use.
    ///
    /// # Safety
    /// They are only replaced by identical objects, and not used once the dict has changed.
    pub unsafe fn fields_at(&self, position: usize) -> [&Field<Option<Value>>; 2] {
        [&self.entry(position).key, &self.entry(position).value]
    }

    /// For names: only keys that are strings can match, and no Python runs.
    #[inline]
    pub fn get_str(&self, key: &Str) -> Option<Value> {
        self.entry(self.find_str(key)?).value.get()
    }

    /// Where a name's value is. The place is valid until `version` changes.
    #[inline]
    pub fn value_cell(&self, key: &Str) -> Option<AttributeCell> {
        Some(&raw const self.entry(self.find_str(key)?).value)
    }

    /// A number that no other dict has, and that changes when a key is added or removed.
    pub fn version(&self, vm: &Vm) -> u32 {
        if self.version.get() == 0 {
            let last = &vm.interpreter.last_dict_version;
            last.set(last.get().wrapping_add(1).max(1));
            self.version.set(last.get());
        }
        self.version.get()
    }

    /// Whether the dict still has a version that `version` gave.
    #[inline(always)]
    pub fn has_version(&self, version: u32) -> bool {
        self.version.get() == version
    }

    /// Makes writes fire watchpoints. Caches that write through cells have to ask again.
    pub fn observe(&self) {
        self.observed.set(true);
        self.version.set(0);
    }

    #[cold]
    fn notify(&self, key: Option<&Value>, overwritten: Option<[&Value; 2]>) {
        let vm = Vm::current();
        let (name, watchpoints) = (key.and_then(Value::downcast::<Str>), &vm.interpreter.watchpoints);
        if key.is_none() {
            watchpoints.fire_all(vm, self.address(), |_| true);
        } else if let Some(name) = name.and_then(Str::interned) {
            if overwritten.is_none_or(|[old, new]| old.word() != new.word()) {
                watchpoints.fire(vm, self.address(), Fact::Binding(name.address()));
            }
            if overwritten.is_none() {
                watchpoints.fire(vm, self.address(), Fact::Place(name.address()));
            }
        }
        Type::dict_changed(vm, self, name, overwritten);
    }

    #[inline]
    pub fn set(&self, vm: &Vm, key: &Value, value: Value) -> Result<()> {
        self.set_hashed(vm, key, Dict::hash_key(vm, key)?, value)
    }

    #[inline]
    pub fn set_hashed(&self, vm: &Vm, key: &Value, hash: i64, value: Value) -> Result<()> {
        let position = self.find(vm, key, hash)?;
        if position.is_none() {
            self.check_room(vm)?;
        }
        self.store(position, key, hash, value);
        Ok(())
    }

    /// Raises `MemoryError` if one more key needs a table that cannot be had.
    #[inline(always)]
    fn check_room(&self, vm: &Vm) -> Result<()> {
        if self.room.get() == 0 { vm.check_memory(self.len(), 3 * size_of::<Entry>()) } else { Ok(()) }
    }

    pub fn set_str(&self, key: &Str, value: Value) {
        // SAFETY: the caller's reference outlives the alias.
        let alias = std::mem::ManuallyDrop::new(unsafe { Value::from_word(key.address() as u64) });
        self.store(self.find_str(key), &alias, key.hash(), value);
    }

    /// The key's value, after adding `default` if it had none.
    pub fn set_default(&self, vm: &Vm, key: &Value, default: &Value) -> Result<Value> {
        let hash = Dict::hash_key(vm, key)?;
        if let Some(value) = self.get_hashed(vm, key, hash)? {
            return Ok(value);
        }
        self.check_room(vm)?;
        self.store(None, key, hash, default.clone());
        Ok(default.clone())
    }

    #[inline(always)]
    fn store(&self, position: Option<usize>, key: &Value, hash: i64, value: Value) {
        let Some(position) = position else {
            self.reserve(1);
            self.append(hash, key.clone(), value);
            return if self.observed.get() {
                self.notify(Some(key), None)
            };
        };
        let field = &self.entry(position).value;
        let old = field.replace(Some(value));
        if self.observed.get() {
            self.notify(Some(key), Some([&old.unwrap_or_default(), &field.get().unwrap_or_default()]));
        }
    }

    /// There is room, and the key is absent.
    #[inline(always)]
    fn append(&self, hash: i64, key: Value, value: Value) {
        self.place(self.filled.replace(self.filled.get() + 1), hash, key, value);
    }

    /// There is room, the key is absent, and the entry at `position` is unused.
    #[inline(always)]
    fn place(&self, position: u32, hash: i64, key: Value, value: Value) {
        let entry = Entry { hash: Cell::new(hash), key: Field::new(Some(key)), value: Field::new(Some(value)) };
        // SAFETY: `room` counts unused entries.
        unsafe { self.entries.get().add(position as usize).write(entry) };
        self.index(hash, position);
        self.room.set(self.room.get() - 1);
        self.used.set(self.len() + 1);
        self.version.set(0);
    }

    /// Lists an entry in the table of positions.
    #[inline(always)]
    fn index(&self, hash: i64, position: u32) {
        if let Some(slot) = probes(hash, self.mask()).find(|&slot| self.slot(slot).get() >= DELETED) {
            self.slot(slot).set(position);
        }
    }

    /// Makes room for `extra` more keys.
    #[inline(always)]
    pub fn reserve(&self, extra: usize) {
        if extra > self.room.get() as usize {
            self.grow(extra);
        }
    }

    /// Gives the dict an uninitialised table, and forgets the one it had.
    #[inline(always)]
    fn allocate_table(&self, slots: usize) -> *mut u8 {
        let (table_bytes, room) = (slots * size_of::<u32>(), slots * 2 / 3);
        let block = Vm::current().heap().allocate(table_bytes + room * size_of::<Entry>());
        self.entries.set(block.wrapping_add(table_bytes).cast());
        self.log_slots.set(slots.trailing_zeros() as u8);
        self.room.set(room as u32);
        block
    }

    /// Where the table's memory begins. There is one.
    #[inline(always)]
    fn block(&self) -> *mut u8 {
        self.entries.get().cast::<u32>().wrapping_sub(self.mask() + 1).cast()
    }

    #[inline(never)]
    fn grow(&self, extra: usize) {
        if !self.entries.get().is_null() || extra > MIN_SLOTS * 2 / 3 {
            return self.rebuild((self.len() + extra).max(self.len() * 2), 0);
        }
        // SAFETY: the block begins with the positions.
        unsafe { self.allocate_table(MIN_SLOTS).cast::<[u32; MIN_SLOTS]>().write([FREE; MIN_SLOTS]) };
    }

    /// The capacity includes a `gap` of unused entries at the front.
    #[inline(never)]
    fn rebuild(&self, capacity: usize, gap: usize) {
        let slots = (capacity * 3).div_ceil(2).next_power_of_two().max(MIN_SLOTS);
        let (old, old_end) = (self.entries.get(), self.end());
        let old_block = if old.is_null() { null_mut() } else { self.block() };
        // SAFETY: the new table has room for the gap and the live entries, which move to it. The old one is then unused.
        unsafe {
            self.allocate_table(slots).write_bytes(0xff, slots * size_of::<u32>());
            let (entries, mut end) = (self.entries.get(), gap);
            for position in 0..gap {
                entries.add(position).write(Entry {
                    hash: Cell::new(gap as i64),
                    key: Field::empty(),
                    value: Field::empty(),
                });
            }
            for entry in (0..old_end).map(|position| old.add(position)).filter(|&entry| (*entry).key.is_set()) {
                entries.add(end).copy_from_nonoverlapping(entry, 1);
                self.index((*entry).hash.get(), end as u32);
                end += 1;
            }
            self.filled.set(end as u32);
            heap::free(old_block);
        }
        self.room.set(self.room.get() - self.filled.get());
        self.version.set(0);
        if self.observed.get() {
            let vm = Vm::current();
            vm.interpreter.watchpoints.fire_all(vm, self.address(), |fact| matches!(fact, Fact::Place(_)));
            Type::dict_changed(vm, self, Some(Str::empty()), None);
        }
    }

    #[inline]
    fn take(&self) -> Dict {
        let taken = Dict::default();
        self.used.swap(&taken.used);
        self.entries.swap(&taken.entries);
        self.filled.swap(&taken.filled);
        self.room.swap(&taken.room);
        self.log_slots.swap(&taken.log_slots);
        self.version.set(0);
        taken
    }

    pub fn remove(&self, vm: &Vm, key: &Value) -> Result<Option<Value>> {
        self.remove_hashed(vm, key, Dict::hash_key(vm, key)?)
    }

    pub fn remove_hashed(&self, vm: &Vm, key: &Value, hash: i64) -> Result<Option<Value>> {
        let position = self.find(vm, key, hash)?;
        Ok(position.and_then(|position| self.vacate(position)).map(|(_, value)| value))
    }

    pub fn remove_str(&self, key: &Str) -> Option<Value> {
        Some(self.vacate(self.find_str(key)?)?.1)
    }

    /// Removes the entry at a position that `next_position` or `previous_position` gave.
    pub fn remove_at(&self, position: usize) -> Option<(Value, Value)> {
        let item = self.vacate(position);
        while self.end() > 0 && !self.entry(self.end() - 1).key.is_set() {
            self.filled.set(self.filled.get() - 1);
        }
        item
    }

    /// Leaves the position unused, so that iterators notice a key that replaces another.
    fn vacate(&self, position: usize) -> Option<(Value, Value)> {
        let entry = (position < self.end()).then(|| self.entry(position))?;
        let (key, value) = (entry.key.take()?, entry.value.take()?);
        self.slot(probes(entry.hash.replace(0), self.mask()).find(|&slot| self.slot(slot).get() == position as u32)?)
            .set(DELETED);
        self.used.set(self.len() - 1);
        self.version.set(0);
        if self.observed.get() {
            self.notify(Some(&key), None);
        }
        Some((key, value))
    }

    /// Makes a key the last or the first, in amortised constant time. Returns false if it is missing.
    pub fn move_key(&self, vm: &Vm, key: &Value, to_end: bool) -> Result<bool> {
        let hash = Dict::hash_key(vm, key)?;
        let Some(position) = self.find(vm, key, hash)? else { return Ok(false) };
        let is_there =
            if to_end { self.next_position(position + 1).is_none() } else { self.first_position() == Some(position) };
        let Some((key, value)) = (!is_there).then(|| self.vacate(position)).flatten() else { return Ok(true) };
        if to_end {
            self.store(None, &key, hash, value);
            return Ok(true);
        }
        if self.room.get() == 0 || self.first_position() == Some(0) {
            self.rebuild(2 * self.len() + 2, self.len() / 2 + 1);
        }
        let first = self.first_position().unwrap_or(self.end()) - 1;
        self.entry(0).hash.set(first as i64);
        self.place(first as u32, hash, key.clone(), value);
        if self.observed.get() {
            self.notify(Some(&key), None);
        }
        Ok(true)
    }

    /// As `next_position(0)`, but a dict that is used as a queue does not pass its deleted entries again and again.
    #[inline]
    pub fn first_position(&self) -> Option<usize> {
        let head = (!self.is_empty()).then(|| self.entry(0))?;
        if head.key.is_set() {
            return Some(0);
        }
        self.next_position(head.hash.get() as usize).inspect(|&first| head.hash.set(first as i64))
    }

    pub fn clear(&self) {
        let _old = self.take();
        if self.observed.get() {
            self.notify(None, None);
        }
    }

    /// One more than the last entry's position.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.filled.get() as usize
    }

    /// The position of the first entry at or after `from`.
    #[inline(always)]
    pub fn next_position(&self, from: usize) -> Option<usize> {
        (from..self.end()).find(|&position| self.entry(position).key.is_set())
    }

    /// The position of the last entry before `before`.
    pub fn previous_position(&self, before: usize) -> Option<usize> {
        (0..before.min(self.end())).rfind(|&position| self.entry(position).key.is_set())
    }

    #[inline(always)]
    pub fn key_at(&self, position: usize) -> Option<Value> {
        (position < self.end()).then(|| self.entry(position).key.get())?
    }

    #[inline(always)]
    pub fn value_at(&self, position: usize) -> Option<Value> {
        (position < self.end()).then(|| self.entry(position).value.get())?
    }

    pub fn hash_at(&self, position: usize) -> Option<i64> {
        (position < self.end()).then(|| self.entry(position).hash.get())
    }

    /// The items, by position: the dict may change meanwhile.
    pub fn iter(&self) -> impl Iterator<Item = (Value, Value)> {
        let positions = (0..).take_while(|&position| position < self.end());
        positions.filter_map(|position| Some((self.key_at(position)?, self.value_at(position)?)))
    }

    /// The keys and the values.
    ///
    /// # Safety
    /// The dict does not change while they are in use.
    #[inline(always)]
    pub(crate) unsafe fn references(&self) -> impl Iterator<Item = &Value> {
        let fields = (0..self.end()).flat_map(|position| [&self.entry(position).key, &self.entry(position).value]);
        // SAFETY: as the caller promises.
        fields.filter_map(|field| unsafe { field.peek() }.as_ref())
    }

    pub fn keys(&self) -> Vec<Value> {
        self.live_entries().filter_map(|entry| entry.key.get()).collect()
    }

    /// An exact dict with the same items.
    pub fn copy(&self, vm: &Vm) -> Obj<Dict> {
        let copy = Dict::new(vm);
        copy.fill_like(self, |_, value| value.get());
        copy
    }

    /// Gives a dict with no items those of another, unless it is observed. Returns whether it did.
    pub fn copy_from(&self, other: &Dict) -> bool {
        let is_blank = self.entries.get().is_null() && !self.observed.get();
        is_blank.then(|| self.fill_like(other, |_, value| value.get())).is_some()
    }

    /// An exact dict with the same keys, and a value for each.
    #[inline]
    pub fn with_values(&self, vm: &Vm, values: &[Value]) -> Obj<Dict> {
        let dict = Dict::new(vm);
        dict.fill_like(self, |index, _| Some(values[index].clone()));
        dict
    }

    /// This dict has no table. `value` is given the other's values, numbered.
    #[inline(always)]
    fn fill_like(&self, other: &Dict, value: impl Fn(usize, &Field<Option<Value>>) -> Option<Value>) {
        let slots = other.mask() + 1;
        if other.is_empty() || other.len() != other.end() || slots > other.len() * 4 + MIN_SLOTS {
            self.reserve(other.len());
            for (index, entry) in other.live_entries().enumerate() {
                let (key, value) =
                    (entry.key.get().unwrap_or_default(), value(index, &entry.value).unwrap_or_default());
                self.append(entry.hash.get(), key, value);
            }
            return;
        }
        // SAFETY: the two tables are of one size, and each entry that the positions name is written.
        unsafe {
            let (table, source) = (self.allocate_table(slots).cast::<[u32; MIN_SLOTS]>(), other.block().cast());
            match slots {
                MIN_SLOTS => table.copy_from_nonoverlapping(source, 1),
                _ => table.copy_from_nonoverlapping(source, slots / MIN_SLOTS),
            }
            for (index, entry) in (0..other.end()).map(|index| (index, other.entry(index))) {
                let (key, value) = (Field::new(entry.key.get()), Field::new(value(index, &entry.value)));
                self.entries.get().add(index).write(Entry { hash: entry.hash.clone(), key, value });
            }
        }
        self.used.set(other.len());
        self.filled.set(other.filled.get());
        self.room.set(other.room.get());
        self.version.set(0);
    }
}

impl Trace for Dict {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        // SAFETY: visiting changes no object.
        unsafe { self.references() }.for_each(|value| value.trace(visitor));
    }

    fn clear_references(&self) {
        if self.observed.get() {
            // The type is garbage too, and needs no new slots.
            Type::forget_dict(Vm::current(), self);
        }
        self.clear();
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        if self.observed.get() {
            Vm::current().interpreter.watchpoints.forget(self.address());
        }
        let entries = self.entries.get();
        if !entries.is_null() {
            // SAFETY: the dict owns its entries, and the block begins with the table.
            unsafe {
                std::ptr::slice_from_raw_parts_mut(entries, self.end()).drop_in_place();
                heap::free(self.block());
            }
        }
    }
}
