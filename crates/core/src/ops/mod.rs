//! The operations of the data model, as methods of `Vm`. Each takes shortcuts for the common builtin types, and
//! otherwise goes through the type's slots.

pub mod arithmetic;
pub(crate) mod attribute;
pub(crate) mod call;
pub mod compare;
mod convert;
mod instance;
mod item;
mod operator;

pub use attribute::AttributeProtocol;
pub use compare::CompareOp;
pub use item::{Iter, SequenceIterator};
pub use operator::BinaryOp;
