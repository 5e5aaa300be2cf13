//! `Blob`.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use imugi_core::*;
use imugi_scalars::Buffer;

use crate::connection::Connection;
use crate::engine::BlobHandle;
use crate::errors::Kind;

/// Empty once the blob or its connection is closed.
pub type BlobSlot = RefCell<Option<Rc<BlobHandle>>>;

/// A stored BLOB, to read and write like a file of a fixed size.
#[class(name = "sqlite3.Blob", methods = [BLOB], weakrefs, keyed)]
pub struct Blob {
    pub connection: Obj<Connection>,
    #[untraced]
    pub slot: Rc<BlobSlot>,
    pub offset: Cell<usize>,
}

enum Selection {
    Byte(usize),
    Slice(SliceIndices),
}

/// The bytes from the lowest position of a slice to its highest.
fn span(indices: SliceIndices) -> std::ops::Range<usize> {
    let ends = indices.positions().next().zip(indices.positions().next_back());
    ends.map_or(0..0, |(first, last)| first.min(last)..first.max(last) + 1)
}

impl Blob {
    fn handle(&self, vm: &Vm) -> Result<Rc<BlobHandle>> {
        self.connection.database(vm)?;
        let handle = self.slot.borrow().clone();
        handle.ok_or_else(|| Kind::Programming.raise(vm, "Cannot operate on a closed blob."))
    }

    fn select(&self, vm: &Vm, key: &Value) -> Result<Selection> {
        let size = self.handle(vm)?.size();
        if let Some(slice) = key.downcast::<Slice>() {
            return Ok(Selection::Slice(slice.unpack(vm)?.fit(size)));
        }
        if !key.class().has(Special::Index) {
            return Err(vm.type_error("Blob indices must be integers"));
        }
        let index = resolve_index(vm.to_index(key, &exc::IndexError)?, size);
        index.map(Selection::Byte).ok_or_else(|| vm.index_error("Blob index out of range"))
    }
}

#[methods(BLOB)]
impl Blob {
    /// Makes the blob unusable.
    #[method]
    fn close(&self, vm: &Vm) -> Result<()> {
        self.connection.database(vm).map(|_| drop(self.slot.take()))
    }

    /// Reads up to length bytes from the current position, or all that remain.
    #[method(signature = "(length=-1, /)")]
    fn read(&self, vm: &Vm, length: i32) -> Result<Vec<u8>> {
        let (handle, start) = (self.handle(vm)?, self.offset.get());
        let end = usize::try_from(length).map_or(handle.size(), |length| handle.size().min(start + length));
        handle.read(vm, start..end).inspect(|bytes| self.offset.set(start + bytes.len()))
    }

    /// Writes at the current position. A blob cannot grow.
    #[method]
    fn write(&self, vm: &Vm, data: Buffer) -> Result<()> {
        self.handle(vm)?.write(vm, self.offset.get(), data.as_slice())?;
        self.offset.set(self.offset.get() + data.len());
        Ok(())
    }

    /// Moves to an offset from the start, the current position or the end.
    #[method(signature = "(offset, origin=0, /)")]
    fn seek(&self, vm: &Vm, offset: i32, origin: i32) -> Result<()> {
        let size = self.handle(vm)?.size();
        let Some(&base) = [0, self.offset.get(), size].get(origin as usize) else {
            return Err(vm.value_error("'origin' should be os.SEEK_SET, os.SEEK_CUR, or os.SEEK_END"));
        };
        let offset =
            offset.checked_add(base as i32).ok_or_else(|| vm.overflow_error("seek offset results in overflow"))?;
        let offset = usize::try_from(offset).ok().filter(|&offset| offset <= size);
        offset.map(|offset| self.offset.set(offset)).ok_or_else(|| vm.value_error("offset out of blob range"))
    }

    /// The current position.
    #[method]
    fn tell(&self, vm: &Vm) -> Result<usize> {
        self.handle(vm).map(|_| self.offset.get())
    }

    #[method]
    fn __enter__(&self, vm: &Vm) -> Result<&Blob> {
        self.handle(vm).map(|_| self)
    }

    #[method]
    fn __exit__(&self, vm: &Vm, _class: &Value, _value: &Value, _traceback: &Value) -> Result<bool> {
        self.handle(vm)?;
        self.close(vm).map(|()| false)
    }

    #[method]
    fn __len__(&self, vm: &Vm) -> Result<usize> {
        Ok(self.handle(vm)?.size())
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        match self.select(vm, key)? {
            Selection::Byte(index) => Ok(self.handle(vm)?.read(vm, index..index + 1)?[0].into()),
            Selection::Slice(indices) => {
                let (start, bytes) = (span(indices).start, self.handle(vm)?.read(vm, span(indices))?);
                indices.positions().map(|position| bytes[position - start]).collect::<Vec<_>>().into_result(vm)
            }
        }
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: &Value) -> Result<()> {
        let indices = match self.select(vm, key)? {
            Selection::Slice(indices) => indices,
            Selection::Byte(index) => {
                let byte = u8::try_from(vm.to_clamped_index(value)?)
                    .map_err(|_| vm.value_error("byte must be in range(0, 256)"))?;
                return self.handle(vm)?.write(vm, index, &[byte]);
            }
        };
        let (data, handle, start) = (Buffer::get(vm, value)?, self.handle(vm)?, span(indices).start);
        if data.len() != indices.count {
            return Err(vm.index_error("Blob slice assignment is wrong size"));
        }
        if indices.step == 1 {
            return handle.write(vm, start, data.as_slice());
        }
        let mut bytes = handle.read(vm, span(indices))?;
        indices.positions().zip(data.as_slice()).for_each(|(position, &byte)| bytes[position - start] = byte);
        handle.write(vm, start, &bytes)
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, key: &Value) -> Result<()> {
        let kind = if let Selection::Byte(_) = self.select(vm, key)? { "item" } else { "slice" };
        Err(vm.type_error(format!("Blob doesn't support {kind} deletion")))
    }
}
