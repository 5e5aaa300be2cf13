//! Lists, tuples, ranges and slices.

mod sort;
mod structure;

pub use sort::sort_list;
pub use structure::StructSequence;
