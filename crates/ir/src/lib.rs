//! The JIT's typed SSA form and the passes over it.
//!
//! The IR knows how a value word is tagged and that objects are counted, and nothing else about Python: types,
//! shapes and frames are plain loads, stores and guards. Graphs are built with no reference counting at all; the
//! last pass derives it from liveness.

mod graph;
mod op;

pub use graph::*;
pub use op::*;
