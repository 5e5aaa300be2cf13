//! Growable byte storage, and `array.array`'s layout, which the interpreter and compiled code index directly.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::{Result, Trace, Vm, class, exc};

/// A `Vec<u8>` with a known layout. While it is lent out it looks empty, so no borrow can be invalidated.
#[repr(C)]
pub struct ByteStore {
    length: Cell<usize>,
    capacity: Cell<usize>,
    data: Cell<*mut u8>,
    /// How many views hold the address. Meanwhile the length must not change.
    pub exports: Cell<usize>,
}

impl Trace for ByteStore {}

impl ByteStore {
    pub const LENGTH_OFFSET: usize = std::mem::offset_of!(ByteStore, length);
    pub const DATA_OFFSET: usize = std::mem::offset_of!(ByteStore, data);

    pub fn new(bytes: Vec<u8>) -> ByteStore {
        let store = ByteStore {
            length: 0.into(),
            capacity: 0.into(),
            data: NonNull::<u8>::dangling().as_ptr().into(),
            exports: 0.into(),
        };
        store.replace(bytes);
        store
    }

    #[inline(always)]
    fn replace(&self, bytes: Vec<u8>) -> Vec<u8> {
        let mut new = ManuallyDrop::new(bytes);
        // SAFETY: the fields always hold a vector's parts.
        unsafe {
            Vec::from_raw_parts(
                self.data.replace(new.as_mut_ptr()),
                self.length.replace(new.len()),
                self.capacity.replace(new.capacity()),
            )
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length.get()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *mut u8 {
        self.data.get()
    }

    /// Lends the bytes to `action`, which should run no Python.
    #[inline(always)]
    pub fn with<T>(&self, action: impl FnOnce(&mut [u8]) -> T) -> T {
        self.lend(|bytes| action(bytes))
    }

    /// Lends the vector to `action`, which should run no Python. Raises `BufferError` if a view holds its address.
    #[inline]
    pub fn resize<T>(&self, vm: &Vm, action: impl FnOnce(&mut Vec<u8>) -> T) -> Result<T> {
        if self.exports.get() != 0 {
            return Err(vm.error(&exc::BufferError, "Existing exports of data: object cannot be re-sized"));
        }
        Ok(self.lend(action))
    }

    #[inline(always)]
    fn lend<T>(&self, action: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let mut bytes = self.replace(Vec::new());
        let result = action(&mut bytes);
        self.replace(bytes);
        result
    }
}

impl Drop for ByteStore {
    fn drop(&mut self) {
        self.replace(Vec::new());
    }
}

/// array(typecode [, initializer]) -> a compact sequence of numbers of one machine type
#[class(name = "array.array", subclassable, sequence, weakrefs)]
pub struct Array {
    pub store: ByteStore,
    /// One of `bBuwhHiIlLqQfd`.
    pub typecode: u8,
}
