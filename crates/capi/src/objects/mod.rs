//! The objects that only C makes.
//!
//! Its functions and descriptors have CPython's layouts, which extensions read and write, so their types are not those
//! of our own builtins. Each has its counterpart's name, and gives that as its `__class__`, which `isinstance` accepts.

pub mod capsule;
mod descriptors;
mod function;
mod instance_method;
mod members;

pub use descriptors::{ClassMethodDescriptor, GetSet, MethodDescriptor, Wrapper};
pub use function::{CFunction, MethodDef};
pub use instance_method::InstanceMethod;
pub use members::{Member, MemberDef};

use crate::prelude::*;

/// A docstring's signature, and the rest of it.
pub fn documentation(name: &[u8], doc: Option<CText>) -> (Option<String>, Option<String>) {
    doc.map(|doc| imugi_types::split_docstring(&String::from_utf8_lossy(name), &doc.lossy())).unwrap_or_default()
}
