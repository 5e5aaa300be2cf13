//! Calls between Python and C, through libffi.

mod abi;
mod callback;
mod function;
mod invoke;
mod parameters;
mod prototype;

pub use function::{Function, METHODS};
pub use invoke::FUNCTIONS;
pub use prototype::{META, Prototype};
