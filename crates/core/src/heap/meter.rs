//! Measures allocation for a profiler, without a test in the paths that allocate or free.
//!
//! A page's free cells are lent to a stand-in, which is allocated from. Freed cells go back to the page itself, so the
//! stand-in runs out even in a loop that frees all that it makes, and the slow path hears of it.

use std::cell::Cell;
use std::ptr::{null, null_mut};

use super::pages::{Page, SIZES};

/// Begins as a page does.
#[repr(C)]
struct Loan {
    free: Cell<*mut u8>,
    taken: Cell<i32>,
    lender: Cell<*const Page>,
}

pub(super) struct Meter {
    pub report: fn(usize),
    loans: [Loan; 2 * SIZES],
    random: Cell<u32>,
}

impl Meter {
    pub fn new(report: fn(usize)) -> Meter {
        let loan = |_| Loan { free: Cell::new(null_mut()), taken: Cell::new(0), lender: Cell::new(null()) };
        Meter { report, loans: std::array::from_fn(loan), random: Cell::new(1) }
    }

    /// Returns the stand-in. A few cells stay behind, or else a loop would always run out at the same line.
    pub fn lend(&self, page: &'static Page) -> *const Page {
        self.random.update(|state| state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
        let mut link = &page.free;
        for _ in 0..self.random.get() >> 29 {
            // SAFETY: a free cell begins with the address of the next.
            match unsafe { link.get().cast::<Cell<*mut u8>>().as_ref() } {
                Some(next) if !next.get().is_null() => link = next,
                _ => break,
            }
        }
        let loan = &self.loans[page.class];
        loan.free.set(link.replace(null_mut()));
        loan.lender.set(page);
        std::ptr::from_ref(loan).cast()
    }

    /// The page behind `current`, if that is a stand-in.
    pub fn lender(&self, class: usize, current: *const Page) -> Option<*const Page> {
        std::ptr::eq(current.cast(), &self.loans[class]).then(|| self.loans[class].lender.get())
    }

    /// Accounts for the page's loan, which has run out.
    pub fn settle(&self, page: &Page) {
        let taken = self.loans[page.class].taken.take();
        page.countdown.update(|used| used + taken);
        (self.report)(taken as usize * page.cell_size());
    }
}
