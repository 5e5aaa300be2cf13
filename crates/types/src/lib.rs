//! The Python-facing methods of the builtin types that are not scalars.

#[macro_use]
mod support;

mod class;
mod dict;
mod iterators;
mod namespace;
mod sequence;
mod set;
mod typing;

pub use class::{INSTANCE_DICT, Super, calculate_metaclass};
pub use dict::{dict_merge, dict_update};
pub use iterators::callable_iterator;
pub use namespace::SimpleNamespace;
pub use sequence::{StructSequence, sort_list};
pub use set::{FrozenSet, Set};
pub use typing::{GenericAlias, generic_alias};

use imugi_core::{Module, Result, Vm};

pub static MODULES: &[(&str, fn(&Vm, &Module) -> Result<()>)] = &[];

pub fn extend_types() {}

pub fn add_builtins(_vm: &Vm, _module: &Module) -> Result<()> {
    Ok(())
}
