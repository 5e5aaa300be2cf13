//! SQLite's C interface, behind safe types.
//!
//! Statements and blobs share ownership of their `Database`, so its handle outlives theirs. A connection that only
//! one thread may use has no mutex; other threads can then only interrupt it or drop its statements, which waits
//! until it is idle.

mod blob;
mod database;
mod functions;
mod statement;

use std::ffi::{CStr, c_char};

pub use blob::BlobHandle;
pub use database::{Database, Hook};
pub use functions::{Call, Routine};
use libsqlite3_sys as ffi;
pub use statement::Statement;

/// A value as SQLite has it.
#[derive(Clone, Copy)]
pub enum Datum<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

impl Datum<'_> {
    /// # Safety
    /// The value is valid, and is neither changed nor freed while the result is in use.
    #[inline]
    unsafe fn of<'a>(value: *mut ffi::sqlite3_value) -> Datum<'a> {
        // SAFETY: the caller's promise. The length is asked for after the data, as SQLite requires.
        unsafe {
            match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => Datum::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => Datum::Real(ffi::sqlite3_value_double(value)),
                ffi::SQLITE_TEXT => Datum::Text(bytes(ffi::sqlite3_value_text(value), ffi::sqlite3_value_bytes(value))),
                ffi::SQLITE_BLOB => Datum::Blob(bytes(ffi::sqlite3_value_blob(value), ffi::sqlite3_value_bytes(value))),
                _ => Datum::Null,
            }
        }
    }
}

/// # Safety
/// `data` is null, or points to `length` bytes that last for `'a`.
unsafe fn bytes<'a, T>(data: *const T, length: i32) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if data.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(data.cast(), length as usize) } }
}

/// # Safety
/// `text` is null, or a C string that lasts for `'a`.
unsafe fn c_text<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// Turns off the accounting of memory, which takes a lock for each allocation.
pub fn configure() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: this precedes every other use of the library, and the option takes one int.
    ONCE.call_once(|| _ = unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) });
}

pub fn version() -> String {
    ffi::SQLITE_VERSION.to_string_lossy().into_owned()
}

pub fn is_complete(sql: &CStr) -> bool {
    // SAFETY: the string is valid.
    unsafe { ffi::sqlite3_complete(sql.as_ptr()) != 0 }
}
