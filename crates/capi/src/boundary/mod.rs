//! The types by which values cross between C and Rust. Only C makes the pointers, and it answers for them.

mod exposure;
mod outcome;
mod pointers;
mod variadic;

pub use exposure::{Lent, VISIBLE, box_int, expose, lend_all, link_small_ints, short_int, unboxed};
pub use outcome::{Outcome, Returned, check_status};
pub use pointers::{CArray, CText, Out, Ref};
pub use variadic::VaList;
pub(crate) use variadic::variadic;
