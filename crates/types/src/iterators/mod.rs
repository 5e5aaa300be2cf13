//! The builtin iterators.

mod adapters;
mod callable;
mod indexed;

pub use adapters::{Filter, Map, Zip};
pub use callable::callable_iterator;
use imugi_core::ops::SequenceIterator;
use imugi_core::*;
pub use indexed::{Reversed, reduce_iterator};

pub fn extend_types() {
    extend!(ListIterator: indexed::LIST);
    extend!(TupleIterator: indexed::TUPLE);
    extend!(SequenceIterator: indexed::SEQUENCE);
    extend!(Enumerate: adapters::ENUMERATE, crate::CLASS_GETITEM);
}

#[methods(SELF_ITERATOR)]
impl BaseObject {
    #[method]
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }
}
