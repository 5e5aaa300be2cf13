//! `str`, its formatting, and the methods that it shares with `bytes` and `bytearray`.

pub(crate) mod format;
mod keys;
mod percent;
pub(crate) mod shared;
mod string;
mod view;

pub use keys::{KeyTrail, Keys};
pub(crate) use view::View;

pub(crate) fn extend_types() {
    crate::extend::<imugi_core::Str>(&[shared::METHODS, string::METHODS, string::COMPARISONS, string::PREDICATES]);
}
