//! Values, objects, the heap, and the generic operations on them.
//!
//! Invariants that the rest of the runtime relies on:
//! - Every heap object has CPython's header, never moves, and is only ever shared: mutable fields are cells.
//! - Dropping a value never runs Python. Finalisers are queued, and `Vm::run_deferred` runs them.
//! - An error is a zero-sized `Raised`; the exception itself is in the thread state.

extern crate self as imugi_core;

pub mod background;
mod error;
pub mod exc;
pub mod foreign;
pub mod heap;
pub mod native;
mod obj;
pub mod objects;
pub mod ops;
pub mod shape;
mod states;
mod threads;
pub mod types;
mod value;
mod vm;
pub mod watch;

pub use dashu_int::IBig;
pub use error::{Raised, Result};
pub use heap::{Trace, Visitor};
pub use imugi_macros::{class, function, methods};
pub use imugi_text::{Text, TextBuilder, suggest};
pub use native::{Args, FromArgument, IntoValue, Keywords, Native};
pub use obj::{Field, Header, Obj, Object};
pub use objects::*;
pub use ops::{BinaryOp, CompareOp};
pub use types::{Special, Type, TypeSpec, flags as type_flags};
pub use value::{FLOAT_BIAS, Value};
pub use vm::{HandledException, Hooks, Interpreter, Interrupt, Permissions, ThreadSeed, Vm};
