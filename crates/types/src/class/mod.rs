//! `object`, `type`, `super`, and the descriptors.

mod bases;
mod instance;
mod superclass;

pub use bases::calculate_metaclass;
pub use instance::INSTANCE_DICT;
pub use superclass::Super;
