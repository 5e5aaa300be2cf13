//! An open blob.

use std::ffi::CStr;
use std::rc::Rc;

use imugi_core::{Result, Vm};
use libsqlite3_sys as ffi;

use super::Database;

pub struct BlobHandle {
    handle: *mut ffi::sqlite3_blob,
    database: Rc<Database>,
}

impl BlobHandle {
    pub fn open(vm: &Vm, database: Rc<Database>, names: [&CStr; 3], row: i64, is_writable: bool) -> Result<BlobHandle> {
        let ([schema, table, column], mut handle) = (names.map(CStr::as_ptr), std::ptr::null_mut());
        // SAFETY: the pointers are valid.
        let open = || unsafe {
            ffi::sqlite3_blob_open(database.handle, schema, table, column, row, is_writable.into(), &mut handle)
        };
        database.run(vm, open)?;
        Ok(BlobHandle { handle, database })
    }

    pub fn size(&self) -> usize {
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_blob_bytes(self.handle) as usize }
    }

    /// The range lies within the blob's size, which is an int.
    pub fn read(&self, vm: &Vm, range: std::ops::Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; range.len()];
        // SAFETY: the handle is open, and the vector has room.
        let read = || unsafe {
            ffi::sqlite3_blob_read(self.handle, bytes.as_mut_ptr().cast(), range.len() as i32, range.start as i32)
        };
        self.database.run(vm, read)?;
        Ok(bytes)
    }

    pub fn write(&self, vm: &Vm, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.len() > self.size().saturating_sub(offset) {
            return Err(vm.value_error("data longer than blob length"));
        }
        // SAFETY: the handle is open, and the length is the slice's.
        let write = || unsafe {
            ffi::sqlite3_blob_write(self.handle, bytes.as_ptr().cast(), bytes.len() as i32, offset as i32)
        };
        self.database.run(vm, write).map(drop)
    }
}

impl Drop for BlobHandle {
    fn drop(&mut self) {
        let handle = self.handle;
        // SAFETY: nothing uses the handle again, and the database runs this before it closes.
        self.database.when_idle(move || _ = unsafe { ffi::sqlite3_blob_close(handle) });
    }
}
