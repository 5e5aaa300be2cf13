//! The x86-64 target.
//!
//! `r15` holds the thread state. `r10`, `r11` and `xmm15` are scratch registers, which hold nothing between
//! instructions. From the stack pointer up, a native frame holds the function's second argument, the spill slots and
//! the graph's scratch space.

mod arithmetic;
mod assembler;
mod calls;
mod conditions;
mod emitter;
mod fusion;
mod lower;
mod objects;
mod stubs;

pub(crate) use emitter::emit;
pub(crate) use lower::{Lowered, registers};
pub(crate) use stubs::SharedCode;
pub use stubs::stub_name;
