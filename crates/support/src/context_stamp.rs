//! A number that names this thread and the present values of its context variables, so that a module can cache one.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

thread_local! {
    /// 0 until it is asked for.
    static STAMP: Cell<u64> = const { Cell::new(0) };
}

/// Never 0.
#[inline]
pub fn current() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    if STAMP.get() == 0 {
        STAMP.set(NEXT.fetch_add(1, Ordering::Relaxed));
    }
    STAMP.get()
}

/// Called whenever a variable may get another value on this thread.
#[inline]
pub fn expire() {
    STAMP.set(0);
}
