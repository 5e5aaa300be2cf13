//! A prepared statement.

use std::ptr::{null, null_mut};
use std::rc::Rc;

use imugi_core::{Result, Vm};
use libsqlite3_sys as ffi;

use super::functions::discarding;
use super::{Database, Datum, bytes, c_text};

/// Whatever its methods lend is to be copied at once: any later call on the statement may free it.
pub struct Statement {
    /// Null for SQL that is only comments, which every function accepts.
    handle: *mut ffi::sqlite3_stmt,
    pub database: Rc<Database>,
}

impl Statement {
    /// Compiles the first statement of `sql`, and returns the rest.
    pub fn prepare<'a>(vm: &Vm, database: &Rc<Database>, sql: &'a [u8]) -> Result<(Statement, &'a [u8])> {
        let (mut handle, mut tail, length) = (null_mut(), null(), sql.len().try_into().unwrap_or(i32::MAX));
        let start = sql.as_ptr().cast();
        // SAFETY: the pointers are valid, and SQLite reads no more than `length` bytes.
        let prepare = || unsafe { ffi::sqlite3_prepare_v2(database.handle, start, length, &mut handle, &mut tail) };
        database.run(vm, prepare)?;
        let rest = sql.get(tail.addr().wrapping_sub(start.addr())..).unwrap_or_default();
        Ok((Statement { handle, database: database.clone() }, rest))
    }

    /// Returns whether there is a row.
    #[inline]
    pub fn step(&self, vm: &Vm) -> Result<bool> {
        if self.handle.is_null() {
            return Ok(false);
        }
        // SAFETY: the handle is valid.
        Ok(self.database.run(vm, || unsafe { ffi::sqlite3_step(self.handle) })? == ffi::SQLITE_ROW)
    }

    #[inline]
    pub fn reset(&self) {
        // SAFETY: the handle is valid or null.
        unsafe { ffi::sqlite3_reset(self.handle) };
    }

    /// Resets a statement that is being let go of, which any thread may do.
    #[inline]
    pub fn abandon(&self) {
        let handle = self.handle;
        // SAFETY: finalising is postponed in the same way, so it comes later.
        self.database.when_idle(move || discarding(|| _ = unsafe { ffi::sqlite3_reset(handle) }));
    }

    pub fn is_read_only(&self) -> bool {
        // SAFETY: the handle is valid or null.
        unsafe { ffi::sqlite3_stmt_readonly(self.handle) != 0 }
    }

    /// A number that changes when the statement is compiled again, and so may have other columns.
    pub fn generation(&self) -> i32 {
        if self.handle.is_null() {
            return 0;
        }
        // SAFETY: the handle is valid.
        unsafe { ffi::sqlite3_stmt_status(self.handle, ffi::SQLITE_STMTSTATUS_REPREPARE, 0) }
    }

    pub fn parameter_count(&self) -> i32 {
        // SAFETY: the handle is valid or null.
        unsafe { ffi::sqlite3_bind_parameter_count(self.handle) }
    }

    /// Parameters count from 1.
    pub fn parameter_name(&self, index: i32) -> Option<&[u8]> {
        // SAFETY: the handle is valid or null, and SQLite checks the index.
        unsafe { c_text(ffi::sqlite3_bind_parameter_name(self.handle, index)) }
    }

    #[inline]
    pub fn bind(&self, vm: &Vm, index: i32, datum: Datum<'_>) -> Result<()> {
        let (handle, copy) = (self.handle, ffi::SQLITE_TRANSIENT());
        // SAFETY: SQLite checks the handle and the index, and copies the data.
        let code = unsafe {
            match datum {
                Datum::Null => ffi::sqlite3_bind_null(handle, index),
                Datum::Integer(number) => ffi::sqlite3_bind_int64(handle, index, number),
                Datum::Real(number) => ffi::sqlite3_bind_double(handle, index, number),
                Datum::Text(text) => ffi::sqlite3_bind_text64(
                    handle,
                    index,
                    text.as_ptr().cast(),
                    text.len() as u64,
                    copy,
                    ffi::SQLITE_UTF8 as u8,
                ),
                Datum::Blob(data) => {
                    ffi::sqlite3_bind_blob64(handle, index, data.as_ptr().cast(), data.len() as u64, copy)
                }
            }
        };
        self.database.check(vm, code).map(drop)
    }

    #[inline]
    pub fn column_count(&self) -> i32 {
        // SAFETY: the handle is valid or null.
        unsafe { ffi::sqlite3_column_count(self.handle) }
    }

    pub fn column_name(&self, index: i32) -> &[u8] {
        // SAFETY: SQLite checks the handle and the index.
        unsafe { c_text(ffi::sqlite3_column_name(self.handle, index)) }.unwrap_or_default()
    }

    pub fn declared_type(&self, index: i32) -> Option<&[u8]> {
        // SAFETY: SQLite checks the handle and the index.
        unsafe { c_text(ffi::sqlite3_column_decltype(self.handle, index)) }
    }

    #[inline]
    pub fn column(&self, index: i32) -> Datum<'_> {
        // SAFETY: SQLite checks the handle and the index. The value is this statement's, which one cursor uses. Text and
        // blobs may need memory of the connection's, so they are read by the functions that take its mutex.
        unsafe {
            let value = ffi::sqlite3_column_value(self.handle, index);
            match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_TEXT => {
                    Datum::Text(bytes(ffi::sqlite3_column_text(self.handle, index), ffi::sqlite3_value_bytes(value)))
                }
                ffi::SQLITE_BLOB => Datum::Blob(self.column_bytes(index).unwrap_or_default()),
                _ => Datum::of(value),
            }
        }
    }

    /// A column as bytes, whatever its type, unless it is null or empty.
    pub fn column_bytes(&self, index: i32) -> Option<&[u8]> {
        // SAFETY: SQLite checks the handle and the index, and gives that many bytes.
        unsafe {
            let data = ffi::sqlite3_column_blob(self.handle, index);
            (!data.is_null()).then(|| bytes(data, ffi::sqlite3_column_bytes(self.handle, index)))
        }
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        let handle = self.handle;
        // SAFETY: nothing uses the handle again, and the database runs this before it closes.
        self.database.when_idle(move || discarding(|| _ = unsafe { ffi::sqlite3_finalize(handle) }));
    }
}
