//! Python 3.14's tokenizer and parser. The tree mirrors CPython's `ast` module and lives in an [`Arena`].

pub mod ast;
mod error;
mod escapes;
mod parser;
mod source;
pub mod token;
pub mod tokenizer;

use std::cell::Cell;
use std::ops::Range;

pub use bumpalo::Bump as Arena;
pub use error::{ErrorKind, SyntaxError, Warning};
pub use escapes::named_character;
pub use parser::{Mode, ParseOptions, parse};
pub use source::coding_line;

thread_local!(static KNOWN_STACK: Cell<(usize, usize)> = const { Cell::new((0, 0)) });

/// Says that these addresses are part of this thread's stack, with room below. Finding that out reads a file in `/proc`.
pub fn declare_stack(addresses: Range<usize>) {
    KNOWN_STACK.set((addresses.start, addresses.end));
}

/// Runs one level of a recursive walk, moving to a fresh stack segment when the current one runs low.
#[inline]
pub fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    let (start, end) = KNOWN_STACK.get();
    if (start..end).contains(&(&raw const start as usize)) {
        return level();
    }
    stacker::maybe_grow(96 << 10, 2 << 20, level)
}
