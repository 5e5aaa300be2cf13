//! Turns optimised IR into machine code.

mod backend;
mod disassemble;
mod executable;
mod exit_map;
mod interface;
mod x64;

pub use backend::{Backend, Stubs};
pub use disassemble::{Disassembled, disassemble};
pub use executable::Executable;
pub use interface::*;
