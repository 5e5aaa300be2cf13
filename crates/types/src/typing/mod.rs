//! The objects that annotations are made of.

mod alias;

pub use alias::{GenericAlias, generic_alias};
