//! The operations of the data model, as methods of `Vm`. Each takes shortcuts for the common builtin types, and
//! otherwise goes through the type's slots.

pub mod arithmetic;
pub(crate) mod attribute;
pub mod audit;
pub(crate) mod call;
pub mod compare;
mod convert;
mod format;
mod instance;
mod item;
pub mod long_ints;
mod module;
mod operator;

pub use attribute::AttributeProtocol;
pub use compare::CompareOp;
pub use item::{Iter, SequenceIterator};
pub use module::{ModuleDiagnosis, ProgramFolder};
pub use operator::BinaryOp;
