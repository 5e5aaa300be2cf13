//! `bytes`.

use std::cell::Cell;

use super::singletons::Static;
use crate::{Header, Obj, Object, Result, Type, Vm, class};

/// bytes([source[, encoding[, errors]]]) -> an immutable sequence of bytes
#[class(name = "bytes", export = "PyBytes_Type", flag = BYTES, subclassable, match_self, item_size = 1)]
pub struct Bytes {
    length: usize,
    hash: Cell<i64>,
}

/// `b""`, with its terminator.
#[repr(C)]
pub(crate) struct Empty(pub Bytes, u8);

pub(crate) static EMPTY: Static<Empty> =
    Static(Empty(Bytes { head: Header::immortal(std::ptr::null()), length: 0, hash: Cell::new(0) }, 0));

impl Bytes {
    pub fn new(vm: &Vm, bytes: &[u8]) -> Obj<Bytes> {
        Bytes::new_as(vm, Bytes::declared_type(), bytes).expect("bytes has its own layout")
    }

    /// An instance of `bytes` or a subclass.
    #[inline]
    pub fn new_as(vm: &Vm, class: &Type, bytes: &[u8]) -> Result<Obj<Bytes>> {
        if bytes.is_empty() && class.is(Bytes::declared_type()) {
            return Ok(EMPTY.0.0.to_obj());
        }
        // SAFETY: the object has room for the bytes and a terminator, which are written here.
        unsafe {
            let object = vm.alloc_trailing_as(
                class,
                Bytes { head: Header::new(), length: bytes.len(), hash: Cell::new(-1) },
                bytes.len() + 1,
            )?;
            object.data().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            object.data().add(bytes.len()).write(0);
            Ok(object)
        }
    }

    /// Bytes that `fill` writes in place, which saves copying large results. It returns how many there are.
    ///
    /// # Safety
    /// `fill` initialises that many.
    pub unsafe fn build(
        vm: &Vm,
        capacity: usize,
        fill: impl FnOnce(&mut [std::mem::MaybeUninit<u8>]) -> Result<usize>,
    ) -> Result<Obj<Bytes>> {
        vm.check_memory(capacity, 1)?;
        // SAFETY: the object has room for the bytes and a terminator, and is not shared until they are written.
        unsafe {
            let object = Bytes { head: Header::new(), length: capacity, hash: Cell::new(-1) };
            let object = vm.alloc_trailing_as(Bytes::declared_type(), object, capacity + 1)?;
            object.data().add(capacity).write(0);
            match fill(std::slice::from_raw_parts_mut(object.data().cast(), capacity))? {
                length if length == capacity && length > 0 => Ok(object),
                length => Ok(Bytes::new(vm, std::slice::from_raw_parts(object.data(), length))),
            }
        }
    }

    #[inline(always)]
    fn data(&self) -> *mut u8 {
        (self.address() + size_of::<Bytes>()) as *mut u8
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[u8] {
        // SAFETY: the bytes follow the struct and never change.
        unsafe { std::slice::from_raw_parts(self.data(), self.length) }
    }

    #[inline]
    pub fn equals(&self, other: &Bytes) -> bool {
        super::string::are_same_bytes(self.as_slice(), other.as_slice())
    }

    #[inline]
    pub fn hash(&self) -> i64 {
        if self.hash.get() == -1 {
            self.hash.set(Bytes::hash_slice(self.as_slice()));
        }
        self.hash.get()
    }

    pub fn hash_slice(bytes: &[u8]) -> i64 {
        super::string::hash_bytes(bytes)
    }
}
