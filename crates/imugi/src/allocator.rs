//! Rust's allocator: `malloc`, behind lists of the small blocks that the main thread has freed.
//!
//! The compilers and many builtins make short-lived vectors by the dozen, and glibc keeps only seven of a size at hand.
//! A second allocator would be as quick, but could not share free memory with C's and with the heap's large blocks.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::ptr::null_mut;

use imugi_core::heap::shortage::persist;

/// glibc's blocks have room for a multiple of this and one more word.
const GRAIN: usize = 16;
const WORD: usize = size_of::<usize>();
const CLASSES: usize = 64;
const BYTES_PER_CLASS: usize = 8 << 10;

struct FreeList {
    /// Each block starts with the address of the next.
    first: Cell<*mut u8>,
    room: Cell<usize>,
}

thread_local! {
    static LISTS: [FreeList; CLASSES] =
        const { [const { FreeList { first: Cell::new(null_mut()), room: Cell::new(0) } }; CLASSES] };
}

/// Prepares the main thread's allocation. No other keeps blocks, since they are never given back.
pub fn prepare(keeps_code: bool) {
    use_huge_pages(if keeps_code { 4 } else { 2 });
    LISTS.with(|lists| {
        lists.iter().zip(0..).for_each(|(list, class)| list.room.set(BYTES_PER_CLASS / size_of_class(class)))
    });
}

/// Makes `malloc` start in huge pages. Otherwise a fifth of the time that imports take goes to page faults. Few programs
/// need less than two; a further one would be half empty, unless a profiler keeps the code that imports have run.
fn use_huge_pages(count: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    const SIZE: usize = 6 * HUGE_PAGE;
    // SAFETY: the advice changes no bytes and is for part of a block of our own, which is never used.
    unsafe {
        // Once a mapped block has been freed, glibc takes blocks of that size from its heap, and keeps twice as much
        // spare there. Setting those thresholds instead would stop them from adapting.
        libc::free(black_box(libc::malloc(SIZE + HUGE_PAGE)));
        let block = black_box(libc::malloc(SIZE));
        if !block.is_null() {
            let skipped = block.align_offset(HUGE_PAGE);
            libc::madvise(block.byte_add(skipped), count * HUGE_PAGE, libc::MADV_HUGEPAGE);
            black_box(libc::realloc(block, skipped.max(1)));
        }
    }
}

#[inline(always)]
fn class_of(size: usize, align: usize) -> Option<usize> {
    Some((size + WORD - 1) / GRAIN).filter(|&class| class < CLASSES && align <= GRAIN)
}

#[inline(always)]
fn size_of_class(class: usize) -> usize {
    class * GRAIN + WORD
}

pub struct Allocator;

// SAFETY: a block with a class comes from `malloc`, which aligns to `GRAIN`, and has that class's size. It is in at
// most one list, and only while it is free. All other blocks are the system allocator's.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = class_of(layout.size(), layout.align()) else {
            // SAFETY: the caller's promise.
            return persist(layout.size(), || unsafe { System.alloc(layout) });
        };
        LISTS.with(|lists| {
            let (list, block) = (&lists[class], lists[class].first.get());
            // SAFETY: a listed block holds the address of the next.
            unsafe {
                if block.is_null() {
                    return persist(0, || libc::malloc(size_of_class(class))).cast();
                }
                list.first.set(block.cast::<*mut u8>().read());
            }
            list.room.set(list.room.get() + 1);
            block
        })
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some(class) = class_of(layout.size(), layout.align()) else {
            // SAFETY: the caller's promise.
            return unsafe { System.dealloc(block, layout) };
        };
        LISTS.with(|lists| match lists[class].room.get().checked_sub(1) {
            // SAFETY: the block came from `malloc`.
            None => unsafe { libc::free(block.cast()) },
            Some(room) => {
                lists[class].room.set(room);
                // SAFETY: the block is free, and has room for a word.
                unsafe { block.cast::<*mut u8>().write(lists[class].first.replace(block)) };
            }
        });
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise; a new block has the layout's size.
        unsafe {
            if class_of(layout.size(), layout.align()).is_none() {
                return persist(layout.size(), || System.alloc_zeroed(layout));
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise; both blocks have room for what is copied.
        unsafe {
            match (class_of(layout.size(), layout.align()), class_of(size, layout.align())) {
                (None, None) => persist(size, || System.realloc(block, layout, size)),
                (old, new) if old == new => block,
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}
