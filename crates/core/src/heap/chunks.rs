//! The address space that pages of cells come from.
//!
//! All of it lies in one range, so an address alone tells a cell from a large allocation. The range is not reserved,
//! since that would count against a limit on memory. It is far from both ends, where the kernel places mappings.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::shortage;

pub(super) const CHUNK: usize = 2 << 20;

static RANGE_START: AtomicUsize = AtomicUsize::new(0);
static RANGE_SIZE: AtomicUsize = AtomicUsize::new(0);

struct Unmapped {
    /// The offset of the first chunk that has never been used.
    next: usize,
    returned: Vec<usize>,
}

static UNMAPPED: Mutex<Unmapped> = Mutex::new(Unmapped { next: 0, returned: Vec::new() });

#[inline(always)]
pub(super) fn is_cell(block: *mut u8) -> bool {
    (block as usize).wrapping_sub(RANGE_START.load(Relaxed)) < RANGE_SIZE.load(Relaxed)
}

pub(super) fn out_of_memory() -> ! {
    eprintln!("Fatal Python error: out of memory");
    std::process::exit(1)
}

fn choose_range() {
    // SAFETY: the kernel puts sixteen random bytes on the first stack, which is at the top of the address space.
    let (top, random) = unsafe {
        let bytes = libc::getauxval(libc::AT_RANDOM) as *const usize;
        (bytes as usize, bytes.read_unaligned())
    };
    let size = top / 64;
    RANGE_START.store((top / 4 + random % size).next_multiple_of(CHUNK), Relaxed);
    RANGE_SIZE.store(size / CHUNK * CHUNK, Relaxed);
    shortage::fill_reserve();
}

/// The address of a chunk of zeroes.
pub(super) fn take() -> usize {
    let mut unmapped = UNMAPPED.lock().unwrap();
    if unmapped.next == 0 {
        choose_range();
    }
    let start = unmapped.returned.pop().unwrap_or_else(|| {
        unmapped.next += CHUNK;
        RANGE_START.load(Relaxed) + unmapped.next - CHUNK
    });
    let map = || {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        // SAFETY: with these flags, no mapping is replaced.
        let chunk = unsafe { libc::mmap(start as _, CHUNK, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if chunk as usize == start { chunk } else { std::ptr::null_mut() }
    };
    if !is_cell(start as _) || shortage::persist(CHUNK, map).is_null() {
        out_of_memory();
    }
    // Clearing a huge page takes as long as thirty faults on small ones. But many programs barely start a second.
    if start != RANGE_START.load(Relaxed) + CHUNK {
        // SAFETY: the advice changes no bytes.
        unsafe { libc::madvise(start as _, CHUNK, libc::MADV_HUGEPAGE) };
    }
    start
}

/// # Safety
/// The chunk came from `take`, and is not used again.
pub(super) unsafe fn give_back(chunk: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(chunk as _, CHUNK) };
    UNMAPPED.lock().unwrap().returned.push(chunk);
}
