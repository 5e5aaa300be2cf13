//! The methods of the builtin exceptions.

mod base;
pub mod group;
mod os;
mod simple;
mod syntax;
mod unicode;

pub use group::exception_group_type;
use imugi_core::{Exception, exc};

pub fn extend_types() {
    extend!(Exception: base::METHODS, crate::INSTANCE_DICT);
    for (class, table) in [
        (&exc::BaseExceptionGroup, group::METHODS),
        (&exc::BaseExceptionGroup, crate::CLASS_GETITEM),
        (&exc::StopIteration, simple::STOP_ITERATION),
        (&exc::SystemExit, simple::SYSTEM_EXIT),
        (&exc::KeyError, simple::KEY_ERROR),
        (&exc::NameError, simple::NAME_ERROR),
        (&exc::AttributeError, simple::ATTRIBUTE_ERROR),
        (&exc::ImportError, simple::IMPORT_ERROR),
        (&exc::OSError, os::METHODS),
        (&exc::SyntaxError, syntax::METHODS),
        (&exc::UnicodeEncodeError, unicode::ENCODE),
        (&exc::UnicodeDecodeError, unicode::DECODE),
        (&exc::UnicodeTranslateError, unicode::TRANSLATE),
    ] {
        class.extend(table);
    }
}
