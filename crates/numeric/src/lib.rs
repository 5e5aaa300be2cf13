//! Python's arithmetic, hashing, parsing and formatting of numbers, with no knowledge of the runtime.
//!
//! Every [`Error`] carries the exception type and message that CPython 3.14 raises.

pub mod complex;
mod error;
pub mod float;
pub mod format;
pub mod hash;
pub mod int;
mod literal;

pub use complex::Complex;
pub use dashu_int::{IBig, UBig};
pub use error::{Error, ErrorKind, Result};
pub use literal::Source;
