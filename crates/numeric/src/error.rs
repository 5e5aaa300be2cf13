//! Failures, described as the Python exceptions that they become.

use std::borrow::Cow;
use std::collections::TryReserveError;
use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// The exception to raise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Value,
    Overflow,
    ZeroDivision,
    /// `MemoryError`, with no arguments.
    Memory,
    /// `OverflowError` with two arguments: `ERANGE` and the message.
    Range,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: Cow<'static, str>,
}

impl Error {
    pub(crate) const DIVISION_BY_ZERO: Self = Self::fixed(ErrorKind::ZeroDivision, "division by zero");
    pub(crate) const MEMORY: Self = Self::fixed(ErrorKind::Memory, "");

    pub(crate) const fn fixed(kind: ErrorKind, message: &'static str) -> Self {
        Self { kind, message: Cow::Borrowed(message) }
    }

    pub(crate) fn value(message: impl Into<Cow<'static, str>>) -> Self {
        Self { kind: ErrorKind::Value, message: message.into() }
    }

    pub(crate) const fn overflow(message: &'static str) -> Self {
        Self::fixed(ErrorKind::Overflow, message)
    }
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::MEMORY
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
