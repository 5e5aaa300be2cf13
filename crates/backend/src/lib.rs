//! Turns optimised IR into machine code.

mod backend;
mod disassemble;
mod executable;
mod exit_map;
mod interface;
mod linker;
mod x64;

pub use backend::Backend;
pub use disassemble::{Disassembled, disassemble};
pub use executable::Executable;
pub use interface::*;
pub use linker::Linker;
pub use x64::stub_name;
