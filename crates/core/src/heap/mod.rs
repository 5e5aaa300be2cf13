//! Memory: pages of cells, allocation, destruction and the cycle collector.

mod allocate;
mod chunks;
pub mod collector;
mod destroy;
mod meter;
mod pages;
pub mod shortage;
mod trace;

pub use allocate::{PRE_HEADER, PreHeader, free_traced, observed_block};
pub use destroy::{Deferred, destroy, destroy_inline};
pub(crate) use destroy::{destroy_builtin, destroy_extended};
pub use pages::{Heap, LARGEST_CELL, Observer, block_size, free};
pub use trace::{Trace, Visitor, trace_object};
