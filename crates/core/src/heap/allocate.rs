//! Making objects, and the pre-header that traced objects have.

use std::cell::Cell;

use super::chunks::is_cell;
use super::pages::free_cell;
use super::{Heap, LARGEST_CELL};
use crate::shape::Shape;
use crate::{Dict, Field, Header, Obj, Object, Result, Type, Value, Vm, type_flags};

pub const PRE_HEADER: usize = size_of::<PreHeader>();
/// A large traced cell is preceded by its position in the heap's list, and its size.
const LARGE_PREFIX: usize = 16;

/// What lies before the header of an instance of a traced type.
#[repr(C)]
pub struct PreHeader {
    /// The instance's attributes, when its shape is `Shape::DICT`.
    pub dict: Field<Option<Obj<Dict>>>,
    pub shape: Cell<Shape>,
    /// Flags in the low bits. The collector counts references above them.
    pub(crate) bits: Cell<u32>,
}

impl PreHeader {
    pub(crate) const OLD: u32 = 1;
    pub(crate) const CANDIDATE: u32 = 2;
    pub const FINALIZED: u32 = 4;
    pub const WEAKLY_REFERENCED: u32 = 8;
    /// Old, but not yet examined by a full collection.
    pub(crate) const MIDDLE_AGED: u32 = 16;
    pub(crate) const FROZEN: u32 = 32;
    /// C can read the object's fields, which hold no immediate number.
    pub const EXPOSED: u32 = 64;
    /// C has said that its part of the object must not be traversed.
    pub const UNTRACKED: u32 = 128;
    /// A tuple that leads to no object that could lead back, so no collection examines it.
    pub(crate) const ACYCLIC: u32 = 256;
    /// In the present collection, it refers to no candidate.
    pub(crate) const CHILDLESS: u32 = 512;
    pub(crate) const ONE_REFERENCE: u32 = 1024;

    #[inline(always)]
    pub fn has(&self, flag: u32) -> bool {
        self.bits.get() & flag != 0
    }

    #[inline(always)]
    pub fn set(&self, flag: u32, on: bool) {
        self.bits.set(if on { self.bits.get() | flag } else { self.bits.get() & !flag });
    }
}

impl Header {
    #[inline(always)]
    pub fn pre_header(&self) -> Option<&PreHeader> {
        // SAFETY: mortal instances of traced types are allocated with one. Static ones have none.
        (self.class().has_flag(type_flags::HAVE_GC) && !self.is_immortal()).then(|| unsafe { self.known_pre_header() })
    }

    /// # Safety
    /// The object is traced and not static.
    #[inline(always)]
    pub unsafe fn known_pre_header(&self) -> &PreHeader {
        // SAFETY: the caller's promise.
        unsafe { &*((std::ptr::from_ref(self) as usize - PRE_HEADER) as *const PreHeader) }
    }
}

impl Heap {
    #[cold]
    pub(super) fn allocate_large(&self, size: usize) -> *mut u8 {
        let block = self.allocate(LARGE_PREFIX + size);
        let mut young = self.large[0].borrow_mut();
        // SAFETY: the block has room for the prefix.
        let cell = unsafe {
            block.cast::<[usize; 2]>().write([young.len(), size]);
            block.add(LARGE_PREFIX)
        };
        young.push(cell);
        self.traced_bytes.set(self.traced_bytes.get() + size);
        self.note_growth(size);
        cell
    }

    fn large_prefix(cell: *mut u8) -> *mut [usize; 2] {
        cell.wrapping_sub(LARGE_PREFIX).cast()
    }

    /// Moves the young large cells to the old list, and returns where they begin in it.
    pub(super) fn age_large_cells(&self) -> usize {
        let mut old = self.large[1].borrow_mut();
        let start = old.len();
        for cell in self.large[0].take() {
            // SAFETY: a listed cell has a prefix.
            unsafe { (*Heap::large_prefix(cell))[0] = old.len() };
            old.push(cell);
        }
        start
    }

    #[cold]
    unsafe fn free_large(&self, cell: *mut u8) {
        // SAFETY: `cell` is listed, and every listed cell has a prefix.
        unsafe {
            let [position, size] = *Heap::large_prefix(cell);
            let is_young = self.large[0].borrow().get(position) == Some(&cell);
            let mut list = self.large[usize::from(!is_young)].borrow_mut();
            list.swap_remove(position);
            if let Some(&moved) = list.get(position) {
                (*Heap::large_prefix(moved))[0] = position;
            }
            self.traced_bytes.set(self.traced_bytes.get() - size);
            if is_young {
                self.young_bytes.set(self.young_bytes.get().saturating_sub(size));
            }
            super::free(Heap::large_prefix(cell).cast());
        }
    }
}

/// The block that an observer was told of, if it saw this object being made.
pub fn observed_block(object: &Header) -> usize {
    std::ptr::from_ref(object) as usize - object.pre_header().map_or(0, |_| PRE_HEADER + LARGE_PREFIX)
}

/// # Safety
/// `object` is a traced object that has been destroyed.
#[inline(always)]
pub unsafe fn free_traced(object: *mut Header) {
    let cell = object.cast::<u8>().wrapping_sub(PRE_HEADER);
    // SAFETY: the caller's promise; the address tells which allocator it was.
    unsafe { if is_cell(cell) { free_cell(cell) } else { Vm::current().heap().free_large(cell) } }
}

impl Vm {
    /// Uninitialised room for an object, after a pre-header if it is `traced`.
    #[inline(always)]
    pub fn allocate_memory(&self, size: usize, traced: bool, shape: Shape) -> *mut u8 {
        if !traced {
            return self.heap().allocate(size);
        }
        let cell = match size + PRE_HEADER {
            size @ ..=LARGEST_CELL => self.heap().allocate_cell(Heap::page_offset(size, true)),
            size => self.heap().allocate_large(size),
        };
        // SAFETY: the cell begins with room for a pre-header.
        unsafe {
            cell.cast::<PreHeader>().write(PreHeader { dict: Field::empty(), shape: shape.into(), bits: Cell::new(0) });
            cell.add(PRE_HEADER)
        }
    }

    /// Moves `object` to the heap as an instance of exactly its builtin type.
    #[inline(always)]
    pub fn alloc<T: Object>(&self, object: T) -> Obj<T> {
        // SAFETY: there are no trailing bytes to initialise.
        unsafe { self.alloc_trailing(object, 0) }
    }

    /// As `alloc`, with `extra` bytes after the struct.
    ///
    /// # Safety
    /// The caller initialises whatever `T` reads of them before the object is traced or dropped.
    #[inline(always)]
    pub unsafe fn alloc_trailing<T: Object>(&self, object: T, extra: usize) -> Obj<T> {
        // SAFETY: the caller's promise.
        unsafe { self.alloc_with(extra, || object) }
    }

    /// As `alloc_trailing`, but a large struct is made in place and not copied.
    ///
    /// # Safety
    /// As for `alloc_trailing`.
    #[inline(always)]
    pub unsafe fn alloc_with<T: Object>(&self, extra: usize, make: impl FnOnce() -> T) -> Obj<T> {
        let class = T::type_object();
        let memory = self.allocate_memory(size_of::<T>() + extra, T::TRACED, Shape::DICT).cast::<T>();
        // SAFETY: the memory is big enough, and becomes an object with one reference.
        unsafe {
            memory.write(make());
            memory.cast::<Header>().write(Header::with(1, class));
            Obj::from_value(Value::from_word(memory as u64))
        }
    }

    /// Moves `object` to the heap as an instance of `class`, which must be `T` or a subclass with `T`'s layout.
    #[inline]
    pub fn alloc_as<T: Object>(&self, class: &Type, object: T) -> Result<Obj<T>> {
        // SAFETY: there are no trailing bytes to initialise.
        unsafe { self.alloc_trailing_as(class, object, 0) }
    }

    /// As `alloc_as`, with `extra` bytes after the struct.
    ///
    /// # Safety
    /// As for `alloc_trailing`. If `extra` is not zero, `T` declares an item size.
    #[inline]
    pub unsafe fn alloc_trailing_as<T: Object>(&self, class: &Type, object: T, extra: usize) -> Result<Obj<T>> {
        if class.is(T::declared_type()) {
            // SAFETY: the caller's promise.
            return Ok(unsafe { self.alloc_trailing(object, extra) });
        }
        if !class.layout().is(T::declared_type()) {
            let (owner, name) = (T::declared_type().full_name(), class.full_name());
            let layout = class.layout().full_name();
            return Err(self.type_error(format!("{owner}.__new__({name}) is not safe, use {layout}.__new__()")));
        }
        // SAFETY: the class extends `T`'s layout, and the caller initialises the trailing bytes.
        unsafe {
            let memory =
                self.allocate_extended(class, size_of::<T>().next_multiple_of(size_of::<Value>()), extra).cast::<T>();
            memory.write(object);
            memory.cast::<Header>().write(Header::with(1, class));
            Ok(Obj::from_value(Value::from_word(memory as u64)))
        }
    }

    /// Memory for an instance of a class that adds members or attributes after `size` bytes.
    #[inline(always)]
    unsafe fn allocate_extended(&self, class: &Type, size: usize, extra: usize) -> *mut u8 {
        let shape = class.initial_shape();
        let memory = self.allocate_memory(class.instance_size() + extra, class.has_flag(type_flags::HAVE_GC), shape);
        for offset in (size..class.basic_size()).step_by(size_of::<Value>()) {
            // SAFETY: the members lie between the builtin layout and the basic size.
            unsafe { memory.add(offset).cast::<u64>().write_volatile(0) };
        }
        class.header().retain();
        memory
    }

    /// An empty instance of a class whose layout is `object`'s.
    #[inline(always)]
    pub fn new_instance(&self, class: &Type) -> Value {
        assert!(class.layout().is(crate::BaseObject::declared_type()));
        // SAFETY: the layout is a header alone.
        unsafe {
            let memory = self.allocate_extended(class, size_of::<Header>(), 0).cast::<Header>();
            memory.write(Header::with(1, class));
            Value::from_word(memory as u64)
        }
    }
}
