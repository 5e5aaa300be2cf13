//! The layouts and data structures of the builtin types. Most of their Python methods are in later crates.

mod buffer;
mod bytes;
mod descriptors;
mod dict;
mod exception;
mod functions;
mod intern;
mod iterators;
mod list;
mod module;
mod numbers;
pub mod singletons;
mod slice;
mod string;
mod tuple;
pub mod weakref;

pub use buffer::{Array, ByteStore};
pub use bytes::Bytes;
pub use descriptors::{BoundMethod, ClassMethod, GetSet, Member, Property, StaticMethod};
pub use dict::Dict;
pub use exception::Exception;
pub use functions::{BuiltinFunction, ClassMethodDescriptor, MethodDescriptor, MethodWrapper, SlotWrapper};
pub use intern::share_interned_strings;
pub use iterators::{Enumerate, ListIterator, RangeIterator, TupleIterator};
pub use list::{List, prefetch};
pub use module::{CellObject, Module};
pub use numbers::{Bool, Complex, Float, Int, IntRef};
pub use singletons::{Ellipsis, NoneType, NotImplementedType};
pub use slice::{Range, Slice, SliceIndices, resolve_index};
pub use string::{Str, set_hash_key};
pub use tuple::Tuple;
pub use weakref::WeakRef;

pub use crate::types::BaseObject;
