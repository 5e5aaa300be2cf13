//! Code objects, functions, frames and generators, and the interpreter that runs them.
//!
//! CPython's bytecode is what programs see. On its first call, a code object is translated to a private register
//! form, a `Body`, whose instructions carry the inline caches and profiles that the JIT reads.

pub mod attributes;
pub mod body;
pub mod cache;
pub mod frame;
pub mod globals;
pub mod monitor;
pub mod objects;
pub mod profile;
pub mod run;
pub mod runtime;
pub mod tier;
mod translate;

pub use frame::{finish_thread, fit_stack, prepare_thread};
pub use objects::*;
pub use run::{call_with_namespace, eval_code};
