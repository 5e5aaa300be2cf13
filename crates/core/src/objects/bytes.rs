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

/// At most one byte, and a terminator.
#[repr(C)]
struct Short(Bytes, [u8; 2]);

/// Each single byte, then `b""`.
static SHORT: Static<[Short; 257]> = Static({
    const fn short(length: usize, byte: u8) -> Short {
        Short(Bytes { head: Header::immortal(std::ptr::null()), length, hash: Cell::new(-1) }, [byte, 0])
    }
    let (mut table, mut byte) = ([const { short(0, 0) }; 257], 0);
    while byte < 256 {
        table[byte] = short(1, byte as u8);
        byte += 1;
    }
    table
});

impl Bytes {
    pub(crate) fn link_static_bytes() {
        SHORT.0.iter().for_each(|short| short.0.head.set_class(Bytes::type_object()));
    }

    pub fn new(vm: &Vm, bytes: &[u8]) -> Obj<Bytes> {
        if bytes.len() < 2 {
            return SHORT.0[bytes.first().map_or(256, |&only| only.into())].0.to_obj();
        }
        // SAFETY: the object is given room for the bytes and a terminator.
        unsafe { Bytes::fill(vm.alloc_trailing(Bytes::header(bytes.len()), bytes.len() + 1), bytes) }
    }

    /// As `new`, where there may not be the memory.
    #[inline(never)]
    pub fn try_new(vm: &Vm, bytes: &[u8]) -> Result<Obj<Bytes>> {
        vm.check_memory(bytes.len(), 1).map(|()| Bytes::new(vm, bytes))
    }

    /// An instance of `bytes` or a subclass.
    #[inline]
    pub fn new_as(vm: &Vm, class: &Type, bytes: &[u8]) -> Result<Obj<Bytes>> {
        vm.check_memory(bytes.len(), 1)?;
        if class.is(Bytes::declared_type()) {
            return Ok(Bytes::new(vm, bytes));
        }
        // SAFETY: the object is given room for the bytes and a terminator.
        unsafe { Ok(Bytes::fill(vm.alloc_trailing_as(class, Bytes::header(bytes.len()), bytes.len() + 1)?, bytes)) }
    }

    pub fn concat(vm: &Vm, left: &[u8], right: &[u8]) -> Result<Obj<Bytes>> {
        if left.is_empty() || right.is_empty() {
            return Bytes::try_new(vm, if left.is_empty() { right } else { left });
        }
        // SAFETY: the two copies fill the room.
        unsafe {
            Bytes::build(vm, left.len() + right.len(), |room| {
                imugi_text::bytes::copy(left, room.as_mut_ptr().cast());
                imugi_text::bytes::copy(right, room.as_mut_ptr().add(left.len()).cast());
                Ok(room.len())
            })
        }
    }

    #[inline(always)]
    fn header(length: usize) -> Bytes {
        Bytes { head: Header::new(), length, hash: Cell::new(-1) }
    }

    #[inline(always)]
    unsafe fn fill(object: Obj<Bytes>, bytes: &[u8]) -> Obj<Bytes> {
        // SAFETY: callers pass a new object with room for the bytes and a terminator.
        unsafe {
            imugi_text::bytes::copy(bytes, object.data());
            object.data().add(bytes.len()).write(0);
        }
        object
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
            let object = vm.alloc_trailing(Bytes::header(capacity), capacity + 1);
            object.data().add(capacity).write(0);
            match fill(std::slice::from_raw_parts_mut(object.data().cast(), capacity))? {
                length if length == capacity && length > 0 => Ok(object),
                length => Bytes::try_new(vm, std::slice::from_raw_parts(object.data(), length)),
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
        imugi_text::bytes::are_equal(self.as_slice(), other.as_slice())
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
