//! Turns optimised IR into machine code.

mod interface;

pub use interface::*;
