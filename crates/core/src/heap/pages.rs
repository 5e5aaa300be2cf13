//! Size-class pages. Compiled code pops their free lists inline, so `Heap` and `Page` begin as it expects.

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr::null_mut;

use super::chunks::{self, CHUNK, is_cell, out_of_memory};
use super::meter::Meter;
use super::shortage;
use crate::{Interrupt, Vm};

pub const LARGEST_CELL: usize = 512;
const GRAIN: usize = 16;
pub(super) const SIZES: usize = LARGEST_CELL / GRAIN;
const PAGE_SIZE: usize = 16 << 10;
const PAGE_HEADER: usize = 64;
/// Without huge pages, memory is asked for this much at a time, which is cheaper than a fault for each system page.
const BATCH: usize = 128 << 10;
/// Empty pages beyond this many go back to the system.
const SPARE_PAGES: usize = 4096;
/// Added to the count of the page being allocated from, so that it never reaches zero.
const CURRENT: i32 = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Current,
    Full,
    Partial,
    Empty,
}

#[repr(C)]
pub(super) struct Page {
    pub(super) free: Cell<*mut u8>,
    /// `free` calls `advance` when this reaches zero. With `held_back`, it is the number of cells in use.
    pub(super) countdown: Cell<i32>,
    held_back: Cell<i32>,
    heap: *const Heap,
    pub(super) class: usize,
    /// The position in the heap's list of partial pages of this class.
    position: Cell<usize>,
    stage: Cell<Stage>,
    pub(super) young: Cell<bool>,
}

impl Page {
    pub(super) fn cell_size(&self) -> usize {
        (self.class % SIZES + 1) * GRAIN
    }

    fn capacity(&self) -> usize {
        (PAGE_SIZE - PAGE_HEADER) / self.cell_size()
    }

    pub(super) fn is_traced(&self) -> bool {
        self.class >= SIZES && self.stage.get() != Stage::Empty
    }

    pub(super) fn cells(&self) -> impl DoubleEndedIterator<Item = *mut u8> + use<> {
        let (first, size) = (std::ptr::from_ref(self) as usize + PAGE_HEADER, self.cell_size());
        (0..self.capacity()).map(move |index| (first + index * size) as *mut u8)
    }

    /// A full page has become worth allocating from, or a partial one is empty.
    #[cold]
    fn advance(&'static self) {
        // SAFETY: a heap outlives its pages.
        let heap = unsafe { &*self.heap };
        let mut partial = heap.partial[self.class].borrow_mut();
        if self.stage.get() == Stage::Full {
            self.stage.set(Stage::Partial);
            self.countdown.set(self.held_back.replace(0));
            self.position.set(partial.len());
            return partial.push(self);
        }
        partial.swap_remove(self.position.get());
        if let Some(moved) = partial.get(self.position.get()) {
            moved.position.set(self.position.get());
        }
        if self.is_traced() {
            heap.traced_bytes.set(heap.traced_bytes.get() - PAGE_SIZE);
            heap.young_bytes.set(heap.young_bytes.get().saturating_sub(PAGE_SIZE));
        }
        self.stage.set(Stage::Empty);
        let mut empty = heap.empty.borrow_mut();
        if empty.len() >= SPARE_PAGES {
            let body = std::ptr::from_ref(self) as usize + 4096;
            // SAFETY: the page has no cell in use; the system page with its header is kept.
            unsafe { libc::madvise(body as *mut libc::c_void, PAGE_SIZE - 4096, libc::MADV_DONTNEED) };
            self.free.set(null_mut());
        }
        empty.push(self);
    }
}

/// One interpreter's memory.
#[repr(C)]
pub struct Heap {
    /// By class: untraced sizes, then traced ones.
    current: [Cell<*const Page>; 2 * SIZES],
    partial: [RefCell<Vec<&'static Page>>; 2 * SIZES],
    empty: RefCell<Vec<&'static Page>>,
    unused: Cell<(usize, usize)>,
    pub(super) pages: RefCell<Vec<&'static Page>>,
    /// The pages allocated from since the last collection.
    pub(super) young_pages: RefCell<Vec<&'static Page>>,
    /// Traced cells too big for a page: the young ones, then the old.
    pub(super) large: [RefCell<Vec<*mut u8>>; 2],
    pub(super) traced_bytes: Cell<usize>,
    pub(super) young_bytes: Cell<usize>,
    observer: Cell<Option<&'static dyn Observer>>,
    /// Trades places with `current` while there is an observer, so that every allocation takes the slow path.
    parked: [Cell<*const Page>; 2 * SIZES],
    meter: OnceCell<Box<Meter>>,
}

/// Hears of each block that is allocated while it observes, and of their freeing. It may hear of others' freeing.
pub trait Observer {
    fn allocated(&self, block: usize, size: usize);
    fn freed(&self, block: usize);
}

/// Stands in as the current page of a class that has none: it has no free cell.
static NO_PAGE: [usize; 8] = [0; 8];

impl Heap {
    pub(crate) fn new() -> Heap {
        Heap {
            current: std::array::from_fn(|_| Cell::new((&raw const NO_PAGE).cast())),
            partial: std::array::from_fn(|_| RefCell::default()),
            empty: RefCell::default(),
            unused: Cell::new((0, 0)),
            pages: RefCell::default(),
            young_pages: RefCell::default(),
            large: Default::default(),
            traced_bytes: Cell::new(0),
            young_bytes: Cell::new(0),
            observer: Cell::new(None),
            parked: std::array::from_fn(|_| Cell::new((&raw const NO_PAGE).cast())),
            meter: OnceCell::new(),
        }
    }

    /// An observed heap takes every block from `malloc`, so that freeing a cell needs no test.
    pub fn observe(&self, observer: Option<&'static dyn Observer>) {
        if self.observer.replace(observer).is_some() != observer.is_some() {
            self.current.iter().zip(&self.parked).for_each(|(current, parked)| current.swap(parked));
            self.mark_current_pages();
        }
    }

    #[inline(always)]
    pub fn observer(&self) -> Option<&'static dyn Observer> {
        self.observer.get()
    }

    /// From now on, `report` hears of the bytes that are allocated, up to a page at a time. It must not use the heap.
    pub fn start_meter(&self, report: fn(usize)) {
        if self.meter.set(Box::new(Meter::new(report))).is_ok() {
            for (class, current) in self.current.iter().enumerate() {
                self.current_page(class).inspect(|page| current.set(self.offer(page)));
            }
        }
    }

    /// What to allocate from, for a page that has become current.
    fn offer(&self, page: &'static Page) -> *const Page {
        self.meter.get().map_or(page, |meter| meter.lend(page))
    }

    /// Tells the meter of a block.
    #[inline(always)]
    pub fn note_allocation(&self, bytes: usize) {
        self.meter.get().inspect(|meter| (meter.report)(bytes));
    }

    /// Where in the heap the current page for cells of `size` bytes (1 to `LARGEST_CELL`) is found.
    #[inline(always)]
    pub const fn page_offset(size: usize, traced: bool) -> usize {
        ((size - 1) / GRAIN + traced as usize * SIZES) * size_of::<usize>()
    }

    /// An uninitialised cell from the page at `page_offset`.
    #[inline(always)]
    pub fn allocate_cell(&self, page_offset: usize) -> *mut u8 {
        self.allocate_sized(page_offset, (page_offset / size_of::<usize>() % SIZES + 1) * GRAIN)
    }

    #[inline(always)]
    fn allocate_sized(&self, page_offset: usize, size: usize) -> *mut u8 {
        let class = page_offset / size_of::<usize>() % (2 * SIZES);
        let page = self.current[class].get();
        // SAFETY: `NO_PAGE` too has a first word, and a free cell holds the address of the next.
        unsafe {
            let cell = *page.cast::<*mut u8>();
            if cell.is_null() {
                return self.allocate_from_next_page(class, size);
            }
            (*page).free.set(*cell.cast());
            (*page).countdown.set((*page).countdown.get() + 1);
            cell
        }
    }

    /// Uninitialised memory that the collector does not see. `free` releases it.
    #[inline(always)]
    pub fn allocate(&self, size: usize) -> *mut u8 {
        if size.wrapping_sub(1) < LARGEST_CELL {
            self.allocate_sized(Heap::page_offset(size, false), size)
        } else {
            // SAFETY: a null block asks for a new one.
            unsafe { self.reallocate(null_mut(), 0, size.max(LARGEST_CELL + 1)) }
        }
    }

    /// # Safety
    /// `block` is null or came from `allocate`, and has at least `used` bytes, which is at most `size`.
    pub unsafe fn reallocate(&self, block: *mut u8, used: usize, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise; a block outside the range came from `realloc`.
        unsafe {
            if !is_cell(block) && size > LARGEST_CELL {
                return self.resize_block(block, size);
            }
            let moved = self.allocate(size);
            if !block.is_null() {
                moved.copy_from_nonoverlapping(block, used);
                free(block);
            }
            moved
        }
    }

    /// # Safety
    /// `block` is null or came from here.
    unsafe fn resize_block(&self, block: *mut u8, size: usize) -> *mut u8 {
        if let Some(meter) = self.meter.get() {
            // SAFETY: the caller's promise.
            (meter.report)(size.saturating_sub(unsafe { libc::malloc_usable_size(block.cast()) }));
        }
        // SAFETY: the caller's promise. The size is rounded as a cell's would be, since strings grow into that room.
        let moved = shortage::persist(size, || unsafe { libc::realloc(block.cast(), size.next_multiple_of(GRAIN)) });
        if let Some(observer) = self.observer() {
            observer.freed(block as usize);
            observer.allocated(moved as usize, size);
        }
        if moved.is_null() { out_of_memory() } else { moved.cast() }
    }

    #[cold]
    fn allocate_from_next_page(&self, class: usize, size: usize) -> *mut u8 {
        if self.observer().is_some() {
            return if class >= SIZES {
                self.allocate_large(size)
            } else {
                // SAFETY: a null block asks for a new one.
                unsafe { self.resize_block(null_mut(), size) }
            };
        }
        if let Some(full) = self.current_page(class) {
            let quarter = full.capacity() as i32 / 4;
            if let Some(meter) = self.meter.get() {
                meter.settle(full);
                if full.countdown.get() - CURRENT < 3 * quarter {
                    self.current[class].set(meter.lend(full));
                    return self.allocate_cell(class * size_of::<usize>());
                }
            }
            full.held_back.set(full.countdown.replace(quarter) - CURRENT - quarter);
            full.stage.set(Stage::Full);
        }
        let partial = self.partial[class].borrow_mut().pop();
        let page = partial.unwrap_or_else(|| self.empty_page(class));
        page.stage.set(Stage::Current);
        let used = page.countdown.replace(page.countdown.get() + CURRENT);
        self.current[class].set(self.offer(page));
        if page.is_traced() {
            self.mark_young(page);
            self.note_growth(PAGE_SIZE - used as usize * page.cell_size());
        }
        self.allocate_cell(class * size_of::<usize>())
    }

    fn current_page(&self, class: usize) -> Option<&'static Page> {
        let page = self.current[class].get();
        let page = self.meter.get().and_then(|meter| meter.lender(class, page)).unwrap_or(page);
        // SAFETY: a current page is never unmapped.
        (page != (&raw const NO_PAGE).cast()).then(|| unsafe { &*page })
    }

    pub(super) fn note_growth(&self, bytes: usize) {
        self.young_bytes.set(self.young_bytes.get() + bytes);
        let vm = Vm::current();
        if vm.interpreter.collector.is_due(self.young_bytes.get()) {
            vm.interrupt(Interrupt::COLLECT);
        }
    }

    fn mark_young(&self, page: &'static Page) {
        if !page.young.replace(true) {
            self.young_pages.borrow_mut().push(page);
        }
    }

    fn mark_current_pages(&self) {
        (SIZES..2 * SIZES).filter_map(|class| self.current_page(class)).for_each(|page| self.mark_young(page));
    }

    /// Starts a new young generation, and returns the pages of the last.
    pub(super) fn take_young_pages(&self) -> Vec<&'static Page> {
        let pages = self.young_pages.take();
        pages.iter().for_each(|page| page.young.set(false));
        self.mark_current_pages();
        self.young_bytes.set(0);
        pages
    }

    fn empty_page(&self, class: usize) -> &'static Page {
        if class >= SIZES {
            self.traced_bytes.set(self.traced_bytes.get() + PAGE_SIZE);
        }
        let reused = self.empty.borrow_mut().pop();
        let address = match reused {
            Some(page) if page.class == class && !page.free.get().is_null() => return page,
            Some(page) => std::ptr::from_ref(page) as usize,
            None => {
                let (mut next, mut end) = self.unused.get();
                if next == end {
                    next = chunks::take();
                    end = next + CHUNK;
                }
                if next.is_multiple_of(BATCH) {
                    // SAFETY: the range is within the chunk, and this changes none of its bytes.
                    unsafe { libc::madvise(next as *mut libc::c_void, BATCH, libc::MADV_POPULATE_WRITE) };
                }
                self.unused.set((next + PAGE_SIZE, end));
                next
            }
        };
        // SAFETY: the page is writable and has no cell in use.
        let page = unsafe {
            (address as *mut Page).write(Page {
                free: Cell::new(null_mut()),
                countdown: Cell::new(0),
                held_back: Cell::new(0),
                heap: self,
                class,
                position: Cell::new(0),
                stage: Cell::new(Stage::Empty),
                young: Cell::new(reused.is_some_and(|page| page.young.get())),
            });
            &*(address as *const Page)
        };
        let mut next = null_mut();
        for cell in page.cells().rev() {
            // SAFETY: the cell is inside the page; traced cells have room for a header after the pre-header.
            unsafe {
                cell.cast::<*mut u8>().write(next);
                if class >= SIZES {
                    // A count of zero tells the collector that the cell is free.
                    cell.add(super::PRE_HEADER).cast::<u64>().write(0);
                }
            }
            next = cell;
        }
        page.free.set(next);
        if reused.is_none() {
            self.pages.borrow_mut().push(page);
        }
        page
    }

    /// Unmaps the chunks that have no cell in use, so that `malloc` can have them.
    pub(super) fn release_empty_chunks(&self) {
        let chunk_of = |page: &&Page| std::ptr::from_ref(*page) as usize & !(CHUNK - 1);
        let mut empty = self.empty.borrow_mut();
        empty.sort_unstable_by_key(chunk_of);
        let groups = empty.chunk_by(|left, right| chunk_of(left) == chunk_of(right));
        let idle: Vec<_> = groups.filter(|it| it.len() == CHUNK / PAGE_SIZE).map(|it| chunk_of(&it[0])).collect();
        for pages in [&mut empty, &mut self.pages.borrow_mut(), &mut self.young_pages.borrow_mut()] {
            pages.retain(|page| idle.binary_search(&chunk_of(page)).is_err());
        }
        // SAFETY: their pages have no cells in use, and are no longer listed.
        idle.iter().for_each(|&chunk| unsafe { chunks::give_back(chunk) });
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        let pages = self.pages.get_mut().iter().map(|&page| std::ptr::from_ref(page) as usize);
        // SAFETY: the chunks were this heap's alone, and none of its objects is used again.
        pages.filter(|page| page.is_multiple_of(CHUNK)).for_each(|chunk| unsafe { chunks::give_back(chunk) });
    }
}

/// # Safety
/// `cell` came from `Heap::allocate_cell` and is not used again.
#[inline(always)]
pub(super) unsafe fn free_cell(cell: *mut u8) {
    // SAFETY: a cell lies in the aligned page that begins with its header.
    let page = unsafe { &*((cell as usize & !(PAGE_SIZE - 1)) as *const Page) };
    // SAFETY: the cell is free, so its first word is ours.
    unsafe { cell.cast::<*mut u8>().write(page.free.replace(cell)) };
    page.countdown.set(page.countdown.get() - 1);
    if page.countdown.get() == 0 {
        page.advance();
    }
}

/// # Safety
/// `block` is null or came from `Heap::allocate`, and is not used again.
#[inline(always)]
pub unsafe fn free(block: *mut u8) {
    // SAFETY: the caller's promise; the address tells which allocator it was.
    unsafe {
        if is_cell(block) {
            free_cell(block);
        } else if !block.is_null() {
            free_block(block);
        }
    }
}

/// # Safety
/// `block` is null or came from `Heap::allocate`.
pub unsafe fn block_size(block: *mut u8) -> usize {
    // SAFETY: the caller's promise; the address tells which allocator it was.
    unsafe {
        if is_cell(block) {
            (*((block as usize & !(PAGE_SIZE - 1)) as *const Page)).cell_size()
        } else {
            libc::malloc_usable_size(block.cast())
        }
    }
}

#[inline(never)]
unsafe fn free_block(block: *mut u8) {
    Vm::current().heap().observer().inspect(|observer| observer.freed(block as usize));
    // SAFETY: callers pass a block that came from `realloc`.
    unsafe { libc::free(block.cast()) };
}
