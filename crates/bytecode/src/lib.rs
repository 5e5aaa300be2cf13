//! CPython 3.14's bytecode format, with no knowledge of any runtime.

mod code;
mod exceptions;
pub mod flags;
mod instruction;
pub mod local_kind;
mod locations;
pub mod marshal;
mod opcode;
pub mod operand;

pub use code::{CodeUnit, Constant};
pub use exceptions::{ExceptionEntry, encode_exception_table, exception_entries};
pub use instruction::{Instruction, Instructions, MalformedCode, instructions};
pub use locations::{
    LineRange, Location, LocationEntry, LocationWriter, line_for, lines, location_entries, location_for, positions,
};
pub use opcode::{Opcode, PseudoOpcode};
