//! The native modules that belong with the type system.

pub mod abc;
mod proxy;
pub mod weakref;

pub fn extend_types() {
    extend!(imugi_core::WeakRef: weakref::METHODS, weakref::EQUALITY, crate::CLASS_GETITEM);
}
