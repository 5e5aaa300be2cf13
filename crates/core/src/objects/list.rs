//! `list`. Its storage is private to this file, which is where other kinds of storage would go.

use std::cell::Cell;
use std::ops::Range;
use std::ptr::null_mut;

use crate::heap::PreHeader;
use crate::heap::shortage::{self, MODEST_BYTES};
use crate::{Field, Header, Obj, SliceIndices, Trace, Tuple, Value, Visitor, Vm, class, heap};

/// A mutable sequence.
#[class(name = "list", export = "PyList_Type", flag = LIST, subclassable, sequence, match_self, own_trace)]
pub struct List {
    length: Cell<usize>,
    items: Cell<*mut Value>,
    capacity: Cell<usize>,
}

/// C reads the items directly, so each has to be given the form that it expects.
#[cold]
fn exposed(item: Value) -> Value {
    match crate::foreign::bridge() {
        Some(bridge) => (bridge.expose)(item),
        None => item,
    }
}

/// A hint that memory will soon be read. The address need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    }
}

const _: () = assert!(size_of::<List>() == 40);

/// The length from which vector instructions pay.
const BULK: usize = 16;

/// Whether the items can be copied and dropped as plain words, and are enough to make that worthwhile.
#[inline(always)]
fn are_many_immediates(items: &[Value]) -> bool {
    items.len() >= BULK && items[0].header().is_none() && are_like_immediates(items)
}

/// Whether all are immediate ints, or all immediate floats.
#[inline(never)]
fn are_like_immediates(items: &[Value]) -> bool {
    items.chunks(256).all(|chunk| chunk.iter().fold(3, |tag, item| tag & item.word()) != 0)
}

/// # Safety
/// `target` has room for the items, and does not overlap them.
#[inline(always)]
unsafe fn clone_into(items: &[Value], target: *mut Value) {
    // SAFETY: the caller's promise.
    unsafe {
        if are_many_immediates(items) {
            target.copy_from_nonoverlapping(items.as_ptr(), items.len());
        } else {
            items.iter().enumerate().for_each(|(index, item)| target.add(index).write(item.clone()));
        }
    }
}

/// # Safety
/// The items are owned, and are not used again.
#[inline(always)]
unsafe fn drop_items(items: &[Value]) {
    if !are_many_immediates(items) {
        // SAFETY: the caller's promise.
        items.iter().for_each(|item| drop(unsafe { std::ptr::read(item) }));
    }
}

impl Default for List {
    #[inline(always)]
    fn default() -> List {
        List { head: Header::new(), length: Cell::new(0), items: Cell::new(null_mut()), capacity: Cell::new(0) }
    }
}

impl List {
    pub const ITEMS_OFFSET: usize = std::mem::offset_of!(List, items);
    pub const CAPACITY_OFFSET: usize = std::mem::offset_of!(List, capacity);

    /// The iterator must run no Python.
    #[inline(always)]
    pub fn new(vm: &Vm, items: impl IntoIterator<Item = Value, IntoIter: ExactSizeIterator>) -> Obj<List> {
        let mut items = items.into_iter();
        // SAFETY: each item is written.
        unsafe {
            List::build(vm, items.len(), |storage, length| {
                (0..length).for_each(|index| storage.add(index).write(items.next().unwrap_or_default()))
            })
        }
    }

    /// # Safety
    /// `fill` runs no Python, and initialises as many items as it is told.
    #[inline(always)]
    unsafe fn build(vm: &Vm, length: usize, fill: impl FnOnce(*mut Value, usize)) -> Obj<List> {
        let (capacity, mut storage) = (length.next_multiple_of(2), null_mut());
        if length > 0 {
            storage = vm.heap().allocate(capacity * size_of::<Value>()).cast::<Value>();
            fill(storage, length);
        }
        vm.alloc(List { head: Header::new(), length: length.into(), items: storage.into(), capacity: capacity.into() })
    }

    /// A copy of the items of each part in turn.
    #[inline(always)]
    pub fn concat<'a>(vm: &Vm, parts: impl Iterator<Item = &'a List> + Clone) -> Obj<List> {
        // SAFETY: cloning changes no list, and the parts are checked to fill the storage.
        unsafe {
            List::build(vm, parts.clone().map(List::len).sum(), |storage, length| {
                let end = parts.fold(0, |start, part| {
                    assert!(part.len() <= length - start);
                    clone_into(part.items(), storage.add(start));
                    start + part.len()
                });
                assert!(end == length);
            })
        }
    }

    /// `[item] * count`.
    pub fn filled(vm: &Vm, item: &Value, count: usize) -> Obj<List> {
        // SAFETY: each word is written, and a reference is added for each unless the item is not counted.
        unsafe {
            List::build(vm, count, |storage, count| {
                (0..count).for_each(|index| storage.cast::<u64>().add(index).write(item.word()));
                if item.header().is_some_and(|header| !header.is_immortal()) {
                    (0..count).for_each(|_| std::mem::forget(item.clone()));
                }
            })
        }
    }

    /// An empty list with room for `capacity` items.
    #[inline]
    pub fn with_capacity(vm: &Vm, capacity: usize) -> Obj<List> {
        // SAFETY: the list is emptied before anything can see it.
        let list = unsafe { List::build(vm, capacity, |_, _| ()) };
        list.length.set(0);
        list
    }

    #[inline]
    pub fn empty(vm: &Vm) -> Obj<List> {
        vm.alloc(List::default())
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length.get()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.capacity.get()
    }

    #[inline(always)]
    fn marks(&self) -> &PreHeader {
        // SAFETY: lists are traced, and none is static. The temporary ones in this file are only swapped and dropped.
        unsafe { self.head.known_pre_header() }
    }

    #[inline(always)]
    pub fn is_exposed(&self) -> bool {
        self.marks().has(PreHeader::EXPOSED)
    }

    /// From now on C can see the list. The caller exposes the items that it has.
    pub fn mark_exposed(&self) {
        self.marks().set(PreHeader::EXPOSED, true);
    }

    #[inline(always)]
    fn admit(&self, item: Value) -> Value {
        if self.is_exposed() { exposed(item) } else { item }
    }

    #[inline(always)]
    fn admit_range(&self, range: Range<usize>) {
        if self.is_exposed() {
            range.filter_map(|index| self.field(index)).for_each(|field| field.set(exposed(field.get())));
        }
    }

    /// # Safety
    /// The list is not changed, and so no Python runs, while the result is in use.
    #[inline(always)]
    pub unsafe fn items(&self) -> &[Value] {
        // SAFETY: the first `length` items are initialised, and the caller keeps them so.
        if self.is_empty() { &[] } else { unsafe { std::slice::from_raw_parts(self.items.get(), self.len()) } }
    }

    #[inline(always)]
    fn field(&self, index: usize) -> Option<&Field<Value>> {
        // SAFETY: the item is initialised, and callers use it at once.
        (index < self.len()).then(|| unsafe { &*self.items.get().add(index).cast() })
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        self.field(index).map(Field::get)
    }

    /// Starts to bring an item into the cache, if there is one.
    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        // SAFETY: the borrow ends at once.
        if let Some(header) = self.field(index).and_then(|field| unsafe { field.peek() }.header()) {
            // What decides a hash or an order is usually a little way in.
            prefetch(std::ptr::from_ref(header).wrapping_add(1));
        }
    }

    /// Returns the old item, or `None` if the index is out of range.
    #[inline(always)]
    pub fn replace(&self, index: usize, item: Value) -> Option<Value> {
        self.field(index).map(|field| field.replace(self.admit(item)))
    }

    /// Exchanges two items, if both exist.
    #[inline]
    pub fn exchange(&self, first: usize, second: usize) {
        if first.max(second) < self.len() {
            // SAFETY: both are in range.
            unsafe { self.items.get().add(first).swap(self.items.get().add(second)) }
        }
    }

    /// The items, by position: the list may change meanwhile.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        (0..).map_while(|index| self.get(index))
    }

    pub fn to_vec(&self) -> Vec<Value> {
        // SAFETY: cloning changes no list.
        unsafe { self.items() }.to_vec()
    }

    pub fn to_tuple(&self, vm: &Vm) -> Obj<Tuple> {
        // SAFETY: cloning changes no list.
        Tuple::from_slice(vm, unsafe { self.items() })
    }

    /// A copy of a slice whose indices were fitted to this length.
    #[inline(always)]
    pub fn slice(&self, vm: &Vm, indices: SliceIndices) -> crate::Result<Obj<List>> {
        vm.check_memory(indices.count, size_of::<Value>())?;
        // SAFETY: cloning changes no list. The first and last positions are checked, and the rest lie between them.
        Ok(unsafe {
            List::build(vm, indices.count, |storage, count| {
                let (items, first) = (self.items(), indices.start as usize);
                if indices.step == 1 {
                    return clone_into(&items[first..][..count], storage);
                }
                let last = indices.step.checked_mul(count as isize - 1).and_then(|span| first.checked_add_signed(span));
                assert!(last.is_some_and(|last| first.max(last) < items.len()));
                for (index, position) in indices.positions().enumerate() {
                    storage.add(index).write(items.get_unchecked(position).clone());
                }
            })
        })
    }

    /// Makes room for `extra` more items.
    #[inline(always)]
    pub fn reserve(&self, extra: usize) {
        if extra > self.capacity() - self.len() {
            self.grow(self.len() + extra);
        }
    }

    #[inline(never)]
    fn grow(&self, needed: usize) {
        // Small lists double, since they move when they grow. Large ones waste no more than a quarter.
        let mut step = if self.len() < 64 { self.len().max(4) } else { self.len() / 4 };
        // Near the end of memory, steps are small enough for the reserve to cover the one that fails.
        let bytes = step * size_of::<Value>();
        if bytes > MODEST_BYTES && !shortage::is_available(bytes) {
            step = MODEST_BYTES / size_of::<Value>();
        }
        let capacity = needed.max(self.len() + step).next_multiple_of(2);
        if capacity * size_of::<Value>() > heap::LARGEST_CELL {
            return self.set_capacity(capacity);
        }
        let storage = Vm::current().heap().allocate(capacity * size_of::<Value>());
        // SAFETY: the items move to new storage that has room for them, and the old came from the heap.
        unsafe {
            let items = self.items();
            imugi_text::bytes::copy(std::slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)), storage);
            heap::free(self.items.replace(storage.cast()).cast());
        }
        self.capacity.set(capacity);
    }

    fn set_capacity(&self, capacity: usize) {
        let word = size_of::<Value>();
        // SAFETY: the storage came from the heap, and callers leave room for the items.
        let storage =
            unsafe { Vm::current().heap().reallocate(self.items.get().cast(), self.len() * word, capacity * word) };
        self.items.set(storage.cast());
        self.capacity.set(capacity);
    }

    #[inline(always)]
    fn shrink_if_sparse(&self) {
        if self.capacity() > 64 && self.len() < self.capacity() / 4 {
            self.set_capacity((self.len() * 2).max(16));
        }
    }

    #[inline(always)]
    pub fn push(&self, mut item: Value) {
        if self.len() == self.capacity() || self.is_exposed() {
            item = self.prepare_push(item);
        }
        // SAFETY: there is room.
        unsafe { self.items.get().add(self.len()).write(item) };
        self.length.set(self.len() + 1);
    }

    #[inline(never)]
    fn prepare_push(&self, item: Value) -> Value {
        self.reserve(1);
        self.admit(item)
    }

    pub fn extend_from_slice(&self, items: &[Value]) {
        let start = self.len();
        self.reserve(items.len());
        if !items.is_empty() {
            // SAFETY: there is room.
            unsafe { clone_into(items, self.items.get().add(start)) };
            self.length.set(start + items.len());
            self.admit_range(start..self.len());
        }
    }

    /// `other` may be this list.
    pub fn extend_from_list(&self, other: &List) {
        self.reserve(other.len());
        // SAFETY: there is room already, so the items stay where they are.
        self.extend_from_slice(unsafe { other.items() });
    }

    /// An index past the end appends.
    #[inline]
    pub fn insert(&self, index: usize, item: Value) {
        self.reserve(1);
        let (index, item) = (index.min(self.len()), self.admit(item));
        // SAFETY: there is room, and the gap is filled.
        unsafe {
            let place = self.items.get().add(index);
            place.add(1).copy_from(place, self.len() - index);
            place.write(item);
        }
        self.length.set(self.len() + 1);
    }

    #[inline]
    pub fn remove(&self, index: usize) -> Option<Value> {
        let after = self.len().checked_sub(index)?.checked_sub(1)?;
        // SAFETY: the index is in range, and the gap is closed.
        let item = unsafe {
            let place = self.items.get().add(index);
            let item = place.read();
            if after > 0 {
                place.copy_from(place.add(1), after);
            }
            item
        };
        self.length.set(self.len() - 1);
        self.shrink_if_sparse();
        Some(item)
    }

    /// Replaces a range, clamped to the list, with copies of `items`.
    #[inline]
    pub fn splice(&self, range: Range<usize>, items: &[Value]) {
        let start = range.start.min(self.len());
        let removed = range.end.min(self.len()).saturating_sub(start);
        if removed != items.len() || self.is_exposed() || are_many_immediates(items) {
            return self.resize_range(start, removed, items);
        }
        for (index, item) in items.iter().enumerate() {
            // SAFETY: the range is within the list. Dropping runs no Python and cannot reach a list that is in use.
            let place = unsafe { &mut *self.items.get().add(start + index) };
            if place.header().is_none() || place.word() != item.word() {
                *place = item.clone();
            }
        }
    }

    #[inline(never)]
    fn resize_range(&self, start: usize, removed: usize, items: &[Value]) {
        let length = self.len();
        self.reserve(items.len().saturating_sub(removed));
        if removed == 0 && items.is_empty() {
            return;
        }
        // SAFETY: there is room. Dropping runs no Python and cannot reach a list that is in use.
        unsafe {
            let (place, after) = (self.items.get().add(start), length - start - removed);
            drop_items(std::slice::from_raw_parts(place, removed));
            if removed != items.len() && after > 0 {
                place.add(items.len()).copy_from(place.add(removed), after);
            }
            clone_into(items, place);
        }
        self.length.set(length - removed + items.len());
        self.admit_range(start..start + items.len());
        if removed > items.len() {
            self.shrink_if_sparse();
        }
    }

    /// As `splice`, where `other` may be this list.
    #[inline]
    pub fn splice_list(&self, range: Range<usize>, other: &List) {
        if std::ptr::eq(self, other) {
            self.splice(range, &other.to_vec())
        } else {
            // SAFETY: splicing changes only this list.
            self.splice(range, unsafe { other.items() })
        }
    }

    #[inline]
    pub fn clear(&self) {
        if self.capacity() > 0 {
            self.swap(&List::default());
        }
    }

    #[inline]
    fn swap(&self, other: &List) {
        self.length.swap(&other.length);
        self.items.swap(&other.items);
        self.capacity.swap(&other.capacity);
    }

    /// Lends the items to `action`, during which the list looks empty. Also returns whether anything was added to it
    /// meanwhile; that is discarded.
    pub fn with_items<T>(&self, action: impl FnOnce(&mut [Value]) -> T) -> (T, bool) {
        let taken = List::default();
        self.swap(&taken);
        let result = action(if taken.is_empty() {
            &mut []
        } else {
            // SAFETY: nothing else can reach the storage.
            unsafe { std::slice::from_raw_parts_mut(taken.items.get(), taken.len()) }
        });
        self.swap(&taken);
        self.admit_range(0..self.len());
        (result, taken.capacity() != 0)
    }
}

impl Trace for List {
    fn trace(&self, visitor: &mut Visitor<'_>) {
        // SAFETY: visitors change no list.
        unsafe { self.items() }.trace(visitor);
    }

    fn clear_references(&self) {
        self.clear();
    }
}

impl Drop for List {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the list owns its items and storage.
        unsafe {
            drop_items(self.items());
            heap::free(self.items.get().cast());
        }
    }
}
