//! The JIT's typed SSA form and the passes over it.
//!
//! The IR knows how a value word is tagged and that objects are counted, and nothing else about Python: types,
//! shapes and frames are plain loads, stores and guards. Graphs are built with no reference counting at all; the
//! last pass derives it from liveness.

mod cfg;
mod display;
mod graph;
mod liveness;
mod op;
mod passes;
mod rewrite;
mod semantics;
mod verify;

pub use cfg::Cfg;
pub use graph::*;
pub use op::*;
pub use passes::optimize;
pub use semantics::*;
pub use verify::verify;
