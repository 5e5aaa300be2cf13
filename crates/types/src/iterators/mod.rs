//! The builtin iterators.

mod callable;

pub use callable::callable_iterator;
