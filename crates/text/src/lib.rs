//! Python's string algorithms and Unicode properties, with no knowledge of the runtime.
//!
//! A `str` is borrowed as a [`Text`] and built in a [`TextBuilder`]. `bytes` shares the algorithms by
//! passing [`Text::Latin1`]. [`with_units!`] reaches the slice inside a `Text`.

mod builder;
pub mod bytes;
pub mod quote;
pub mod search;
pub mod split;
pub mod suggest;
mod text;
pub mod unicode;
mod unit;
mod utf8;

pub use builder::TextBuilder;
pub use text::{Chars, Text};
pub use unit::Unit;
pub use utf8::{InvalidUtf8, from_utf8_surrogatepass, push_utf8};
