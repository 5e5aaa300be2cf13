//! Turns a failed allocation into `MemoryError`.
//!
//! Few allocations can report failure, so the process keeps some untouched memory in reserve. One that fails gives the
//! reserve up and tries again, and the error is raised at the next poll. An allocation that may be larger than the
//! reserve asks `Vm::check_memory` first.

use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Interrupt, Result, Text, TextBuilder, Vm, exc};

/// The least that a whole reserve has. Under a limit on memory, it has a sixteenth of that.
const RESERVE_BYTES: usize = 32 << 20;
/// The reserve covers a few requests of this size.
pub(crate) const MODEST_BYTES: usize = 4 << 20;

/// Its address and size.
static RESERVE: Mutex<(usize, usize)> = Mutex::new((0, 0));
/// Whether some of the reserve is missing.
static IS_SHORT: AtomicBool = AtomicBool::new(false);

/// The lower of the limits on the process's address space and on its data.
pub fn memory_limit() -> usize {
    let limits = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the result has room.
        unsafe { libc::getrlimit(resource, &raw mut limit) };
        limit.rlim_cur as usize
    });
    limits[0].min(limits[1])
}

/// The most that a stack may take of a limit on memory: a thirty-second, in whole megabytes.
pub fn stack_share(limit: usize) -> usize {
    (limit >> 25).max(8) << 20
}

fn map(size: usize, flags: i32) -> Option<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | flags;
    // SAFETY: a new mapping at an address of the kernel's choice.
    let start = unsafe { libc::mmap(null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    (start != libc::MAP_FAILED).then_some(start as usize)
}

/// Zeroed memory that costs nothing until it is touched.
pub fn map_lazily(size: usize) -> Option<usize> {
    map(size, libc::MAP_NORESERVE | libc::MAP_STACK)
}

/// Whether this much could be allocated, with the reserve left alone.
pub(crate) fn is_available(bytes: usize) -> bool {
    // SAFETY: the mapping is new.
    map(bytes, 0).is_some_and(|start| unsafe { libc::munmap(start as _, bytes) } == 0)
}

/// Returns whether there was one before.
fn replace_reserve(start: usize, size: usize) -> bool {
    let (start, size) = std::mem::replace(&mut *RESERVE.lock().unwrap(), (start, size));
    // SAFETY: nothing else knows of the mapping.
    size != 0 && unsafe { libc::munmap(start as _, size) } == 0
}

/// Makes the reserve whole if there is room, and returns whether there was.
pub(crate) fn fill_reserve() -> bool {
    let whole = Some(memory_limit()).filter(|&limit| limit < 1 << 40).map_or(0, |limit| limit / 16).max(RESERVE_BYTES);
    let new = map_lazily(whole).inspect(|&start| _ = replace_reserve(start, whole));
    IS_SHORT.store(new.is_none(), Relaxed);
    new.is_some()
}

#[cold]
fn spend_reserve() -> bool {
    IS_SHORT.store(true, Relaxed);
    Vm::try_current().inspect(|vm| vm.interrupt(Interrupt::SHORTAGE));
    replace_reserve(0, 0)
}

/// Makes an allocation of this size, out of the reserve if it must. The result is null on failure.
#[inline(always)]
pub fn persist<T>(bytes: usize, mut allocate: impl FnMut() -> *mut T) -> *mut T {
    if bytes >= 1 << 20 && IS_SHORT.load(Relaxed) {
        fill_reserve();
    }
    let block = allocate();
    if block.is_null() && spend_reserve() { allocate() } else { block }
}

impl Vm {
    /// Raises `MemoryError` unless `count` items of `size` bytes can be had. Call it when a program chooses the count.
    #[inline]
    pub fn check_memory(&self, count: usize, size: usize) -> Result<()> {
        let bytes = count.saturating_mul(size);
        if bytes < MODEST_BYTES { Ok(()) } else { self.check_much_memory(bytes) }
    }

    #[cold]
    fn check_much_memory(&self, bytes: usize) -> Result<()> {
        let is_found = is_available(bytes) || {
            self.release_free_memory();
            is_available(bytes)
        };
        if is_found { Ok(()) } else { Err(self.raise_class(&exc::MemoryError)) }
    }

    /// Raises `MemoryError` unless the builder can take this many more characters, and a little besides.
    #[inline(always)]
    pub fn make_room(&self, out: &mut TextBuilder, count: usize) -> Result<()> {
        if out.len() + count < MODEST_BYTES / 4 { Ok(()) } else { self.make_much_room(out, count, 0) }
    }

    /// Appends text that may be too large.
    #[inline(always)]
    pub fn push_text(&self, out: &mut TextBuilder, text: Text<'_>) -> Result<()> {
        if out.len() + text.len() >= MODEST_BYTES / 4 {
            self.make_much_room(out, text.len(), text.max_char_bound())?;
        }
        out.push_text(text);
        Ok(())
    }

    #[inline(never)]
    fn make_much_room(&self, out: &mut TextBuilder, count: usize, max_char: u32) -> Result<()> {
        if out.widens_for(max_char) {
            self.check_memory(out.len(), 2 * size_of::<u32>())?;
        }
        out.try_reserve(count + (4 << 10), max_char).map_err(|_| self.raise_class(&exc::MemoryError))
    }

    fn release_free_memory(&self) {
        self.heap().release_empty_chunks();
        // SAFETY: the call has no preconditions.
        unsafe { libc::malloc_trim(0) };
    }

    /// Whether the reserve is being spent, so that what is optional should not be allocated.
    #[inline]
    pub fn is_short_of_memory(&self) -> bool {
        self.is_interrupted(Interrupt::SHORTAGE) && !fill_reserve()
    }

    /// For a loop that allocates without polling.
    #[inline(always)]
    pub fn check_shortage(&self) -> Result<()> {
        if self.is_short_of_memory() { Err(self.raise_class(&exc::MemoryError)) } else { Ok(()) }
    }

    pub(crate) fn handle_shortage(&self) -> Result<()> {
        self.release_free_memory();
        replace_reserve(0, 0);
        if fill_reserve() {
            return Ok(());
        }
        // As much again is left for handling the error.
        let part = (1..6).map(|halvings| RESERVE_BYTES >> halvings).find(|&size| is_available(2 * size));
        part.and_then(|size| Some(replace_reserve(map_lazily(size)?, size)));
        Err(self.raise_class(&exc::MemoryError))
    }
}
