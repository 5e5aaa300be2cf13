//! The Python-facing methods of the builtin types that are not scalars.

#[macro_use]
mod support;

mod class;
mod dict;
mod exceptions;
mod iterators;
mod modules;
mod namespace;
mod sequence;
mod set;
mod singletons;
mod template;
mod typing;

/// The operations behind the instructions for type parameters, `except*` and t-strings.
pub mod intrinsics {
    pub use crate::exceptions::group::{match_exception_group, prep_reraise_star};
    pub use crate::template::{build_interpolation, build_template};
    pub use crate::typing::generic::subscript_generic;
    pub use crate::typing::type_alias::type_alias;
    pub use crate::typing::variables::{
        param_spec, set_type_param_default, type_var, type_var_tuple, type_var_with_bound, type_var_with_constraints,
    };
}

pub use class::{INSTANCE_DICT, Super, best_base, calculate_metaclass, install_mro, new_class, split_docstring};
pub use dict::{
    DictItemIterator, DictItems, DictKeyIterator, DictKeys, DictValueIterator, DictValues, MappingProxy, ORDERED_DICT,
    dict_merge, dict_update, iterates_as_dict, mapping_keys,
};
pub use exceptions::exception_group_type;
use imugi_core::{Module, Result, Vm};
pub use iterators::{Filter, Map, Reversed, Zip, callable_iterator};
pub use namespace::SimpleNamespace;
pub use sequence::{ReverseListIterator, StructSequence, is_less, new_range, sort_list};
pub use set::{FrozenSet, Set, SetIterator, Table as SetTable};
pub use typing::{CLASS_GETITEM, GenericAlias, Union, generic_alias};

type Initializer = fn(&Vm, &Module) -> Result<()>;

pub static MODULES: &[(&str, Initializer)] =
    &[("_abc", modules::abc::initialize), ("_typing", typing::initialize), ("_weakref", modules::weakref::initialize)];

/// Gives the core's types their methods. It runs before any interpreter exists.
pub fn extend_types() {
    class::extend_types();
    dict::extend_types();
    exceptions::extend_types();
    iterators::extend_types();
    modules::extend_types();
    sequence::extend_types();
    singletons::extend_types();
}

/// Adds the types and the exception classes to the `builtins` module.
pub fn add_builtins(vm: &Vm, module: &Module) -> Result<()> {
    use imugi_core::*;
    macro_rules! add {
        ($($class:ty),*) => { $(module.add_type(vm, <$class>::type_object());)* };
    }
    add!(BaseObject, Type, Super, Property, ClassMethod, StaticMethod, List, Tuple, Range, Slice, Dict, Set, FrozenSet);
    add!(Enumerate, Reversed, Zip, Map, Filter, Exception);
    template::add_match_args(vm);
    exc::ALL.iter().for_each(|class| module.add_type(vm, class.ready()));
    module.add(vm, "ExceptionGroup", exception_group_type(vm)?)?;
    module.add(vm, "EnvironmentError", &exc::OSError)?;
    module.add(vm, "IOError", &exc::OSError)
}
