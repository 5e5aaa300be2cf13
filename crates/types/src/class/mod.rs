//! `object`, `type`, `super`, modules, and the descriptors.

mod attributes;
mod bases;
mod callables;
mod creation;
mod decorators;
mod descriptors;
mod instance;
mod module;
mod object;
mod pickling;
mod superclass;

pub use attributes::split_docstring;
pub use bases::{best_base, calculate_metaclass, install_mro};
pub use creation::new_class;
use imugi_core::*;
pub use instance::INSTANCE_DICT;
pub use pickling::object_state;
pub use superclass::Super;

use crate::typing::{CLASS_GETITEM, UNION_OPERATORS};

pub fn extend_types() {
    extend!(BaseObject: object::METHODS, pickling::METHODS);
    extend!(Type: creation::METHODS, attributes::METHODS, bases::METHODS, UNION_OPERATORS);
    extend!(Module: module::MODULE);
    extend!(CellObject: module::CELL, module::CELL_COMPARISONS);
    extend!(Property: decorators::PROPERTY);
    extend!(ClassMethod: decorators::CLASS_METHOD, decorators::WRAPPER, INSTANCE_DICT, CLASS_GETITEM);
    extend!(StaticMethod: decorators::STATIC_METHOD, decorators::WRAPPER, INSTANCE_DICT, CLASS_GETITEM);
    extend!(BoundMethod: callables::BOUND_METHOD, callables::BOUND_METHOD_EQUALITY);
    extend!(BuiltinFunction: callables::BUILTIN, callables::BUILTIN_EQUALITY);
    extend!(MethodWrapper: callables::WRAPPER, callables::WRAPPER_EQUALITY);
    extend!(MethodDescriptor: descriptors::METHOD, descriptors::METHOD_SIGNATURE);
    extend!(SlotWrapper: descriptors::SLOT, descriptors::SLOT_SIGNATURE);
    extend!(ClassMethodDescriptor: descriptors::CLASS_METHOD, descriptors::CLASS_METHOD_SIGNATURE);
    extend!(GetSet: descriptors::GET_SET);
    extend!(Member: descriptors::MEMBER);
}
