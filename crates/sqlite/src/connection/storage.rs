//! Copies of a whole database, and blobs.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use imugi_core::*;
use imugi_scalars::Buffer;
use imugi_support::{call_named, is_callable};

use super::Connection;
use crate::Name;
use crate::blob::Blob;
use crate::engine::BlobHandle;
use crate::errors::Kind;

#[methods(METHODS)]
impl Connection {
    /// Copies the database to another connection, some pages at a time.
    #[method(signature = "(target, *, pages=-1, progress=None, name='main', sleep=0.25)")]
    fn backup(
        &self,
        vm: &Vm,
        target: &Connection,
        pages: i32,
        progress: Option<&Value>,
        name: Name,
        sleep: f64,
    ) -> Result<()> {
        let (source, target) = (self.database(vm)?, target.database(vm)?);
        if Rc::ptr_eq(&source, &target) {
            return Err(vm.value_error("target cannot be the same connection instance"));
        }
        if !progress.is_none_or(is_callable) {
            return Err(vm.type_error("progress argument must be a callable"));
        }
        let pace = (if pages == 0 { -1 } else { pages }, (sleep * 1000.0) as i32);
        source.back_up(vm, &name.0, &target, pace, |status| match progress {
            Some(progress) => vm.call(progress, &status.map(Value::from)).map(drop),
            None => vm.poll(),
        })
    }

    /// The database as the bytes of its file.
    #[method(signature = "(*, name='main')")]
    fn serialize(&self, vm: &Vm, name: Name) -> Result<Obj<Bytes>> {
        let bytes = self.database(vm)?.serialize(vm, &name.0);
        bytes.ok_or_else(|| Kind::Operational.raise(vm, format!("unable to serialize '{}'", name.0.to_string_lossy())))
    }

    /// Replaces the database with one in memory, from the bytes of a file.
    #[method(signature = "(data, /, *, name='main')")]
    fn deserialize(&self, vm: &Vm, data: Buffer, name: Name) -> Result<()> {
        self.database(vm)?.deserialize(vm, &name.0, data.as_slice())
    }

    /// An iterator over SQL statements that would rebuild the database.
    #[method(signature = "(*, filter=None)")]
    fn iterdump(&self, vm: &Vm, filter: Value) -> Result<Value> {
        self.open_database(vm)?;
        call_named(vm, &vm.import_from("sqlite3.dump", "_iterdump")?, &[self.into(), filter], &[name!("filter")])
    }

    /// Opens the BLOB in a row and column.
    #[method(signature = "(table, column, rowid, /, *, readonly=False, name='main')")]
    fn blobopen(
        &self,
        vm: &Vm,
        table: Name,
        column: Name,
        rowid: i64,
        readonly: bool,
        name: Name,
    ) -> Result<Obj<Blob>> {
        let handle = BlobHandle::open(vm, self.database(vm)?, [&name.0, &table.0, &column.0], rowid, !readonly)?;
        let (slot, mut blobs) = (Rc::new(RefCell::new(Some(Rc::new(handle)))), self.blobs.borrow_mut());
        if blobs.len() == blobs.capacity() {
            blobs.retain(|slot| slot.strong_count() > 0);
        }
        blobs.push(Rc::downgrade(&slot));
        Ok(vm.alloc(Blob { head: Header::new(), connection: self.to_obj(), slot, offset: Cell::new(0) }))
    }
}
