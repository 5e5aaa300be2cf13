//! Python's string algorithms and Unicode properties, with no knowledge of the runtime.
//!
//! A `str` is borrowed as a [`Text`] and built in a [`TextBuilder`]. Algorithms that `bytes` shares are generic
//! over [`Unit`]; [`with_units!`] applies them to a `Text`.

mod builder;
mod text;
mod unit;
mod utf8;

pub use builder::TextBuilder;
pub use text::{Chars, Text};
pub use unit::Unit;
pub use utf8::{InvalidUtf8, from_utf8_surrogatepass, push_utf8};
