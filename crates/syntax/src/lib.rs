//! Python 3.14's tokenizer and parser. The tree mirrors CPython's `ast` module and lives in an [`Arena`].

pub mod ast;
mod error;
mod escapes;
mod parser;
mod source;
pub mod token;
pub mod tokenizer;

pub use bumpalo::Bump as Arena;
pub use error::{ErrorKind, SyntaxError, Warning};
pub use escapes::named_character;
pub use parser::{Mode, ParseOptions, parse};
pub use source::coding_line;

/// Runs one level of a recursive walk, moving to a fresh stack segment when the current one runs low.
#[inline]
pub fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(96 << 10, 2 << 20, level)
}
