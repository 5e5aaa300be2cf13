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
    /// How many bytes were removed from the front. The allocation begins this far before `data`.
    skipped: Cell<usize>,
    /// Where C looks for a bytearray's.
    data: Cell<*mut u8>,
    /// How many views hold the address. Meanwhile the length must not change.
    pub exports: Cell<usize>,
}

impl Trace for ByteStore {}

fn extent(bytes: &Vec<u8>) -> (usize, usize) {
    (bytes.as_ptr() as usize, bytes.capacity())
}

/// These blocks are not the heap's, but its observer should know of them.
#[inline(always)]
fn note_move(vm: &Vm, from: (usize, usize), to: (usize, usize)) {
    if to.1 > from.1 {
        vm.heap().note_allocation(to.1 - from.1);
    }
    if let Some(observer) = vm.heap().observer().filter(|_| from != to) {
        observer.freed(from.0);
        if to.1 != 0 {
            observer.allocated(to.0, to.1);
        }
    }
}

impl ByteStore {
    pub const LENGTH_OFFSET: usize = std::mem::offset_of!(ByteStore, length);
    pub const DATA_OFFSET: usize = std::mem::offset_of!(ByteStore, data);

    pub fn new(bytes: Vec<u8>) -> ByteStore {
        let store = ByteStore {
            length: 0.into(),
            capacity: 0.into(),
            data: NonNull::<u8>::dangling().as_ptr().into(),
            skipped: 0.into(),
            exports: 0.into(),
        };
        note_move(Vm::current(), (0, 0), extent(&bytes));
        store.replace((bytes, 0));
        store
    }

    /// Stores a vector whose first `skipped` bytes no longer count, and returns the previous pair.
    #[inline(always)]
    fn replace(&self, (bytes, skipped): (Vec<u8>, usize)) -> (Vec<u8>, usize) {
        let (mut new, previous) = (ManuallyDrop::new(bytes), self.skipped.replace(skipped));
        // SAFETY: the fields always hold a vector's parts, less the skipped bytes, which are within its length.
        let old = unsafe {
            Vec::from_raw_parts(
                self.data.replace(new.as_mut_ptr().add(skipped)).sub(previous),
                self.length.replace(new.len() - skipped) + previous,
                self.capacity.replace(new.capacity()),
            )
        };
        (old, previous)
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
        self.lend(|bytes, skipped| action(&mut bytes[*skipped..]))
    }

    /// Lends the vector to `action`, which should run no Python. Raises `BufferError` if a view holds its address.
    #[inline]
    pub fn resize<T>(&self, vm: &Vm, action: impl FnOnce(&mut Vec<u8>) -> T) -> Result<T> {
        self.check_resizable(vm)?;
        Ok(self.lend(|bytes, skipped| {
            if *skipped != 0 {
                bytes.drain(..std::mem::take(skipped));
            }
            let (before, result) = (extent(bytes), action(bytes));
            note_move(vm, before, extent(bytes));
            result
        }))
    }

    /// Removes bytes from the front without moving the rest, until they are the smaller part.
    pub fn remove_first(&self, vm: &Vm, count: usize) -> Result<()> {
        self.check_resizable(vm)?;
        self.lend(|bytes, skipped| *skipped += count.min(bytes.len() - *skipped));
        if self.skipped.get() > self.len() { self.resize(vm, |bytes| bytes.shrink_to(2 * bytes.len())) } else { Ok(()) }
    }

    #[inline(always)]
    fn check_resizable(&self, vm: &Vm) -> Result<()> {
        match self.exports.get() {
            0 => Ok(()),
            _ => Err(vm.error(&exc::BufferError, "Existing exports of data: object cannot be re-sized")),
        }
    }

    #[inline(always)]
    fn lend<T>(&self, action: impl FnOnce(&mut Vec<u8>, &mut usize) -> T) -> T {
        let (mut bytes, mut skipped) = self.replace(Default::default());
        let result = action(&mut bytes, &mut skipped);
        self.replace((bytes, skipped));
        result
    }
}

impl Drop for ByteStore {
    fn drop(&mut self) {
        note_move(Vm::current(), extent(&self.replace(Default::default()).0), (0, 0));
    }
}

/// array(typecode [, initializer]) -> a compact sequence of numbers of one machine type
#[class(name = "array.array", subclassable, sequence, weakrefs)]
pub struct Array {
    pub store: ByteStore,
    /// One of `bBuwhHiIlLqQfd`.
    pub typecode: u8,
}
