//! What the front end reports about a program.

use std::fmt;

use crate::ast::Span;

/// The class of exception that CPython raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Syntax,
    Indentation,
    Tab,
    /// `_IncompleteInputError`, reported only on request.
    Incomplete,
    /// `MemoryError`: the source nests too deeply to parse. It has no position.
    Memory,
    /// `RecursionError`: the tree is too deep to compile. It has no position.
    Recursion,
    /// `ValueError`: a name normalises to a constant's. It has no position.
    Value,
}

/// Offsets count from one. As in CPython, an unknown end is zero or negative, and so is an unknown line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub kind: ErrorKind,
    pub message: String,
    pub lineno: i32,
    pub offset: i32,
    pub end_lineno: i32,
    pub end_offset: i32,
}

impl SyntaxError {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Syntax,
            message: message.into(),
            lineno: span.lineno,
            offset: span.col_offset.saturating_add(1),
            end_lineno: span.end_lineno,
            end_offset: span.end_col_offset.saturating_add(1),
        }
    }

    pub fn without_position(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), lineno: 0, offset: 0, end_lineno: 0, end_offset: 0 }
    }

    /// Converts the offsets from bytes to characters.
    pub(crate) fn in_characters(mut self, source: &str) -> Self {
        let convert = |lineno: i32, offset: i32| {
            let line = source.split_inclusive('\n').nth(usize::try_from(lineno - 1).ok()?)?;
            let offset = usize::try_from(offset).ok()?;
            let characters = line.char_indices().take_while(|&(index, _)| index < offset).count();
            Some((characters + usize::from(offset > line.len())) as i32)
        };
        self.offset = convert(self.lineno, self.offset).unwrap_or(self.offset);
        self.end_offset = convert(self.end_lineno, self.end_offset).unwrap_or(self.end_offset);
        self
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} (line {})", self.message, self.lineno)
    }
}

impl std::error::Error for SyntaxError {}

/// A `SyntaxWarning`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub message: String,
    pub lineno: i32,
    /// What to raise instead when the warning filters turn it into an error.
    pub as_error: SyntaxError,
}

impl Warning {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        let as_error = SyntaxError::new(span, message);
        Self { message: as_error.message.clone(), lineno: span.lineno, as_error }
    }
}
