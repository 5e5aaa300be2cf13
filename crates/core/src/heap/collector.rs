//! The cycle collector: generational trial deletion over the pages of traced objects.
//!
//! An object whose count exceeds the references to it from other candidates is a root. So the collector needs to
//! know nothing of the Rust stack or of compiled code's registers.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::destroy::{needs_finalizer, queue_finalizer};
use super::trace::clear_object;
use super::{Deferred, PRE_HEADER, PreHeader, trace_object};
use crate::objects::weakref;
use crate::{Field, Header, List, Obj, Object, Tuple, Value, Vm};

/// The net growth that starts a young collection for each unit of `threshold`: about 1 MB by default.
const BYTES_PER_UNIT: usize = 512;
/// No full collection starts by itself in a smaller heap.
const SMALL_HEAP: usize = 3 << 20;

pub struct Collector {
    pub enabled: Cell<bool>,
    /// `gc.get_threshold()[0]`.
    pub threshold: Cell<usize>,
    /// Young and full collections so far.
    pub collections: [Cell<usize>; 2],
    /// Objects found to be garbage so far.
    pub collected: Cell<usize>,
    /// Called with the generation in place of each automatic collection, if there are `callbacks` or `debug` flags.
    pub delegate: Field<Option<Value>>,
    pub callbacks: Field<Option<Obj<List>>>,
    pub debug: Cell<i32>,
    /// If set, garbage goes here and is not freed.
    pub saved_garbage: Field<Option<Obj<List>>>,
    /// Whether a collection that runs Python is under way, or has been asked of the delegate.
    pub is_busy: Cell<bool>,
    /// Whether the thread with the lock is in `collect`. A profiler's signal handler reads it.
    pub is_collecting: AtomicBool,
    /// The size of the heap at which a full collection is due.
    full_at: Cell<usize>,
}

impl Collector {
    pub(crate) fn new() -> Collector {
        Collector {
            enabled: Cell::new(true),
            threshold: Cell::new(2000),
            collections: Default::default(),
            collected: Cell::new(0),
            delegate: Field::empty(),
            callbacks: Field::empty(),
            debug: Cell::new(0),
            saved_garbage: Field::empty(),
            is_busy: Cell::new(false),
            is_collecting: AtomicBool::new(false),
            full_at: Cell::new(SMALL_HEAP),
        }
    }

    pub(super) fn is_due(&self, young_bytes: usize) -> bool {
        let threshold = self.threshold.get();
        self.enabled.get() && threshold != 0 && young_bytes > threshold.saturating_mul(BYTES_PER_UNIT)
    }
}

fn live_object(cell: *mut u8) -> Option<&'static Header> {
    // SAFETY: every traced cell has a count after its pre-header, which is zero while it is free.
    let object = unsafe { &*cell.add(PRE_HEADER).cast::<Header>() };
    (object.count() != 0 && !object.is_immortal()).then_some(object)
}

fn bits(object: &Header) -> &PreHeader {
    // SAFETY: only called on candidates, which are traced and mortal.
    unsafe { object.known_pre_header() }
}

#[inline(always)]
fn each_candidate_child(object: &Header, mut action: impl FnMut(&'static Header, &PreHeader)) {
    let visit = |child: &Value| {
        if let Some(pre_header) = child.header().and_then(Header::pre_header)
            && pre_header.has(PreHeader::CANDIDATE)
        {
            // SAFETY: nothing is freed while candidates are examined.
            action(unsafe { &*(child.word() as *const Header) }, pre_header);
        }
    };
    trace_object(object, visit, false);
}

/// Ends an object's candidacy, and gives it these flags of age.
fn promote(pre_header: &PreHeader, age: u32) {
    let kept = (pre_header.bits.get() % PreHeader::ONE_REFERENCE) & !(PreHeader::CANDIDATE | PreHeader::MIDDLE_AGED);
    pre_header.bits.set(kept | age);
}

/// Whether an object needs examining. If so, it is marked as a candidate.
#[inline]
fn nominate(object: &Header, exempt: u32) -> bool {
    let pre_header = bits(object);
    if pre_header.has(exempt | PreHeader::ACYCLIC) {
        return false;
    }
    let is_acyclic =
        |item: &Value| item.header().and_then(Header::pre_header).is_none_or(|item| item.has(PreHeader::ACYCLIC));
    // C may still be filling in a tuple that it can see.
    let is_acyclic = object.class().is(Tuple::declared_type()) && !pre_header.has(PreHeader::EXPOSED)
// SAFETY: the class was just checked.
&& unsafe { &*std::ptr::from_ref(object).cast::<Tuple>() }.items().iter().all(is_acyclic);
    pre_header.set(if is_acyclic { PreHeader::ACYCLIC | PreHeader::OLD } else { PreHeader::CANDIDATE }, true);
    !is_acyclic
}

/// Keeps the marked candidates that nothing else reaches, apart from `held` references each. They stay marked, and the
/// others are promoted to `age`.
fn keep_unreachable(candidates: &mut Vec<&'static Header>, held: u32, age: u32) {
    for object in candidates.iter() {
        let mut is_childless = true;
        each_candidate_child(object, |_, child| {
            is_childless = false;
            // A sum that would overflow stays short of the count, which makes the object a root.
            child.bits.set(child.bits.get().checked_add(PreHeader::ONE_REFERENCE).unwrap_or(child.bits.get()));
        });
        bits(object).set(PreHeader::CHILDLESS, is_childless);
    }
    let reach = |reached: &mut Vec<_>, object: &'static Header, pre_header: &PreHeader| {
        promote(pre_header, age);
        if !pre_header.has(PreHeader::CHILDLESS) {
            reached.push(object);
        }
    };
    let mut reached = Vec::new();
    for &object in candidates.iter() {
        let pre_header = bits(object);
        if pre_header.has(PreHeader::CANDIDATE)
            && object.count() > pre_header.bits.get() / PreHeader::ONE_REFERENCE + held
        {
            reach(&mut reached, object, pre_header);
            while let Some(object) = reached.pop() {
                each_candidate_child(object, |child, pre_header| reach(&mut reached, child, pre_header));
            }
        }
    }
    candidates.retain(|object| bits(object).has(PreHeader::CANDIDATE));
}

/// Frees marked garbage, or queues its finalisers first.
fn dispose(vm: &Vm, garbage: &[&Header]) {
    let held: Vec<Value> = garbage.iter().map(|object| object.to_value()).collect();
    for object in garbage.iter().filter(|object| bits(object).has(PreHeader::WEAKLY_REFERENCED)) {
        weakref::clear_references(object, |reference| !bits(reference.header()).has(PreHeader::CANDIDATE));
    }
    let mut finalizing = false;
    for object in garbage {
        let pre_header = bits(object);
        promote(pre_header, PreHeader::OLD);
        if needs_finalizer(object, pre_header) {
            queue_finalizer(object, pre_header);
            finalizing = true;
        }
    }
    if finalizing {
        return vm.defer(Deferred::Recollect(held));
    }
    let collector = &vm.interpreter.collector;
    collector.collected.set(collector.collected.get() + garbage.len());
    match collector.saved_garbage.get() {
        Some(list) => list.extend_from_slice(&held),
        None => garbage.iter().for_each(|object| clear_object(object)),
    }
}

pub(super) fn recollect(vm: &Vm, held: Vec<Value>) {
    let objects = held.iter().filter_map(|object| live_object((object.word() as usize - PRE_HEADER) as _));
    let mut candidates = objects.filter(|object| nominate(object, 0)).collect();
    keep_unreachable(&mut candidates, 1, PreHeader::OLD);
    dispose(vm, &candidates);
}

/// Every traced object.
pub fn all_objects(vm: &Vm) -> Vec<Value> {
    objects_where(vm, |_| true)
}

/// The generation of the objects that `freeze` has set aside.
pub const PERMANENT: usize = 3;

/// The objects whose generation is wanted: 0 if never examined, 1 if only by a young collection, 2, or `PERMANENT`.
pub fn objects_by_generation(vm: &Vm, is_wanted: impl Fn(usize) -> bool) -> Vec<Value> {
    objects_where(vm, |object| {
        let ages = [(PreHeader::FROZEN, PERMANENT), (PreHeader::MIDDLE_AGED, 1), (PreHeader::OLD, 2)];
        is_wanted(ages.into_iter().find(|&(flag, _)| bits(object).has(flag)).map_or(0, |(_, generation)| generation))
    })
}

/// The large objects that no collection has examined. In an observed heap, all objects count as large.
pub fn young_objects(vm: &Vm) -> Vec<Value> {
    vm.heap().large[0].borrow().iter().copied().filter_map(live_object).map(Header::to_value).collect()
}

/// Hides every present object from later collections, or returns them all to the oldest generation.
pub fn freeze(vm: &Vm, is_frozen: bool) {
    for object in objects_by_generation(vm, |generation| is_frozen || generation == PERMANENT) {
        if let Some(pre_header) = object.header().and_then(Header::pre_header) {
            promote(pre_header, PreHeader::OLD);
            pre_header.set(PreHeader::FROZEN, is_frozen);
        }
    }
}

/// Breaks every reference between traced objects, for an interpreter that will run no more code.
pub(crate) fn clear_all(vm: &Vm) {
    let objects = all_objects(vm);
    for object in objects.iter().filter_map(Value::header) {
        bits(object).set(PreHeader::FINALIZED, true);
        clear_object(object);
    }
}

/// The objects whose finalisers have yet to run and have something to do.
pub fn awaiting_finalizer(vm: &Vm) -> Vec<Value> {
    objects_where(vm, |object| needs_finalizer(object, bits(object)))
}

/// Runs a living object's finaliser, unless that has run already.
pub fn finalize(vm: &Vm, object: &Value) {
    if let Some((object, pre_header)) = object.header().and_then(|object| Some((object, object.pre_header()?)))
        && needs_finalizer(object, pre_header)
    {
        queue_finalizer(object, pre_header);
        vm.run_deferred();
    }
}

/// Whether collections examine an object.
pub fn is_tracked(object: &Value) -> bool {
    object.header().and_then(Header::pre_header).is_some_and(|pre_header| !pre_header.has(PreHeader::ACYCLIC))
}

pub fn is_finalized(object: &Value) -> bool {
    object.header().and_then(Header::pre_header).is_some_and(|pre_header| pre_header.has(PreHeader::FINALIZED))
}

/// The net growth since the last collection, in the units of the threshold.
pub fn growth(vm: &Vm) -> usize {
    vm.heap().young_bytes.get() / BYTES_PER_UNIT
}

fn objects_where(vm: &Vm, is_wanted: impl Fn(&Header) -> bool) -> Vec<Value> {
    let heap = vm.heap();
    let (pages, young, old) = (heap.pages.borrow(), heap.large[0].borrow(), heap.large[1].borrow());
    let cells = pages.iter().filter(|page| page.is_traced()).flat_map(|page| page.cells());
    let objects = cells.chain(young.iter().chain(old.iter()).copied()).filter_map(live_object);
    objects.filter(|object| is_wanted(object)).map(Header::to_value).collect()
}

/// Collects the young objects, or all. It runs no Python: finalisers are left for `Vm::run_deferred`.
pub fn collect(vm: &Vm, full: bool) {
    let (heap, collector) = (vm.heap(), &vm.interpreter.collector);
    collector.is_collecting.store(true, SeqCst);
    let young_pages = heap.take_young_pages();
    let first_young = heap.age_large_cells();
    let mut candidates = Vec::new();
    {
        let (all_pages, large) = (heap.pages.borrow(), heap.large[1].borrow());
        let (pages, large) = if full { (&*all_pages, &large[..]) } else { (&young_pages, &large[first_young..]) };
        let cells = pages.iter().filter(|page| page.is_traced()).flat_map(|page| page.cells());
        cells.chain(large.iter().copied()).filter_map(live_object).for_each(|object| {
            if nominate(object, if full { PreHeader::FROZEN } else { PreHeader::FROZEN | PreHeader::OLD }) {
                candidates.push(object);
            }
        });
    }
    let examined = candidates.len();
    keep_unreachable(&mut candidates, 0, if full { PreHeader::OLD } else { PreHeader::OLD | PreHeader::MIDDLE_AGED });
    dispose(vm, &candidates);
    collector.is_collecting.store(false, SeqCst);
    let count = &collector.collections[usize::from(full)];
    count.set(count.get() + 1);
    if full {
        // Growth is in proportion to the heap, so the total cost is linear. Where old objects die in cycles, it is less.
        let size = heap.traced_bytes.get();
        let growth = if candidates.len() > examined / 8 { size / 2 } else { size };
        collector.full_at.set((size + growth).max(SMALL_HEAP));
    }
}

/// The collection that growth has made due.
pub(crate) fn collect_due(vm: &Vm) {
    let collector = &vm.interpreter.collector;
    if !collector.enabled.get() || collector.is_busy.get() {
        return;
    }
    let full = vm.heap().traced_bytes.get() > collector.full_at.get();
    let is_watched = collector.debug.get() != 0 || collector.callbacks.get().is_some_and(|list| !list.is_empty());
    match collector.delegate.get().filter(|_| is_watched) {
        Some(callback) => {
            collector.is_busy.set(true);
            vm.defer(Deferred::Callback { callback, reference: if full { 2 } else { 0 }.into() });
        }
        None => collect(vm, full),
    }
}
