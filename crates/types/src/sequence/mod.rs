//! Lists, tuples, ranges and slices.

mod common;
mod list;
mod range;
mod slice;
mod sort;
mod structure;
mod tuple;

use imugi_core::{List, Range, RangeIterator, Slice, Tuple};
pub use list::ReverseIterator as ReverseListIterator;
pub use range::new_range;
pub use sort::{is_less, sort_list};
pub use structure::StructSequence;

use crate::CLASS_GETITEM;

pub fn extend_types() {
    extend!(List: list::METHODS, list::COMPARISONS, CLASS_GETITEM);
    extend!(Tuple: tuple::METHODS, tuple::COMPARISONS, CLASS_GETITEM);
    extend!(Range: range::METHODS, range::EQUALITY);
    extend!(RangeIterator: range::ITERATOR);
    extend!(Slice: slice::METHODS, slice::COMPARISONS);
}
