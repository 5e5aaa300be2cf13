//! Object headers, typed references and mutable fields.

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::ops::Deref;

use crate::{Trace, Type, Value};

/// The count of an object that is never freed. Any count that is negative in its low 32 bits means this.
const IMMORTAL: u32 = 3 << 30;

/// CPython's `PyObject`.
#[repr(C)]
pub struct Header {
    count: Cell<u32>,
    /// Stays zero: some extensions test all 64 bits of the count.
    count_high: u32,
    class: Cell<*const Type>,
}

impl Header {
    /// The header of a struct that is about to be passed to `Vm::alloc`, and is not an object until then.
    #[inline(always)]
    pub const fn new() -> Header {
        Header::with(1, std::ptr::null())
    }

    #[inline(always)]
    pub(crate) const fn with(count: u32, class: *const Type) -> Header {
        Header { count: Cell::new(count), count_high: 0, class: Cell::new(class) }
    }

    pub(crate) const fn immortal(class: *const Type) -> Header {
        Header::with(IMMORTAL, class)
    }

    #[inline(always)]
    pub fn class(&self) -> &Type {
        // SAFETY: an object holds a reference to its type.
        unsafe { &*self.class.get() }
    }

    pub(crate) fn set_class(&self, class: *const Type) {
        self.class.set(class);
    }

    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.count.get()
    }

    #[inline(always)]
    pub fn is_immortal(&self) -> bool {
        (self.count.get() as i32) < 0
    }

    pub(crate) fn make_immortal(&self) {
        self.count.set(IMMORTAL);
    }

    #[inline(always)]
    pub(crate) fn retain(&self) {
        if !self.is_immortal() {
            self.count.set(self.count.get() + 1);
        }
    }

    /// Returns whether the count reached zero.
    #[inline(always)]
    pub(crate) fn release(&self) -> bool {
        let count = (self.count.get() as i32).wrapping_sub(1);
        if count >= 0 {
            self.count.set(count as u32);
        }
        count == 0
    }

    /// A new reference to the object.
    #[inline(always)]
    pub fn to_value(&self) -> Value {
        self.retain();
        // SAFETY: the reference was just added.
        unsafe { Value::from_word(std::ptr::from_ref(self) as u64) }
    }
}

impl Default for Header {
    fn default() -> Header {
        Header::new()
    }
}

/// The layout of a builtin type. `#[class]` implements it.
///
/// # Safety
/// The struct is `repr(C)`, begins with a `Header`, and is the layout of `declared_type`'s instances.
pub unsafe trait Object: Trace + Sized + 'static {
    /// Whether instances have a pre-header and are seen by the cycle collector.
    const TRACED: bool;
    /// The type flag that marks this layout, or 0.
    const SUBCLASS_FLAG: u64;

    /// The type, for comparing addresses. It may not be ready yet.
    fn declared_type() -> &'static Type;

    /// The type.
    #[inline(always)]
    fn type_object() -> &'static Type {
        Self::declared_type().ready()
    }

    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: the struct begins with its header.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    /// This object's own type, which may be a subclass.
    #[inline(always)]
    fn class(&self) -> &Type {
        self.header().class()
    }

    #[inline(always)]
    fn to_value(&self) -> Value {
        self.header().to_value()
    }

    #[inline(always)]
    fn to_obj(&self) -> Obj<Self> {
        Obj(self.to_value(), PhantomData)
    }

    #[inline(always)]
    fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }
}

/// An owned reference to an object with layout `T`.
#[repr(transparent)]
pub struct Obj<T>(Value, PhantomData<T>);

impl<T> Obj<T> {
    /// # Safety
    /// `value` points to an object with `T`'s layout.
    #[inline(always)]
    pub unsafe fn from_value(value: Value) -> Obj<T> {
        Obj(value, PhantomData)
    }

    #[inline(always)]
    pub fn as_value(&self) -> &Value {
        &self.0
    }
}

impl<T> Deref for Obj<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the type's invariant.
        unsafe { self.0.cast() }
    }
}

impl<T> Clone for Obj<T> {
    #[inline(always)]
    fn clone(&self) -> Obj<T> {
        Obj(self.0.clone(), PhantomData)
    }
}

impl<T> From<Obj<T>> for Value {
    #[inline(always)]
    fn from(object: Obj<T>) -> Value {
        object.0
    }
}

impl<T: Object> From<&T> for Value {
    #[inline(always)]
    fn from(object: &T) -> Value {
        object.to_value()
    }
}

/// What a `Field` may hold: cloning it cannot reach the field.
pub trait Reference: Clone {}
impl Reference for Value {}
impl<T> Reference for Obj<T> {}
impl<T: Reference> Reference for Option<T> {}

/// A mutable reference inside an object. Reading clones it, so nothing borrowed outlives a write.
#[repr(transparent)]
#[derive(Default)]
pub struct Field<T>(UnsafeCell<T>);

impl<T: Reference> Field<T> {
    #[inline(always)]
    pub const fn new(value: T) -> Field<T> {
        Field(UnsafeCell::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> T {
        // SAFETY: cloning a reference writes no field.
        unsafe { self.peek() }.clone()
    }

    #[inline(always)]
    pub fn replace(&self, value: T) -> T {
        // SAFETY: no borrow of the content is held across a write.
        unsafe { self.0.get().replace(value) }
    }

    #[inline(always)]
    pub fn set(&self, value: T) {
        drop(self.replace(value));
    }

    /// # Safety
    /// The field is not written while the result is in use.
    #[inline(always)]
    pub unsafe fn peek(&self) -> &T {
        // SAFETY: the caller's promise.
        unsafe { &*self.0.get() }
    }
}

impl<T: Reference> Field<Option<T>> {
    pub const fn empty() -> Self {
        Field::new(None)
    }

    #[inline(always)]
    pub fn take(&self) -> Option<T> {
        self.replace(None)
    }

    #[inline(always)]
    pub fn is_set(&self) -> bool {
        // SAFETY: the borrow ends at once.
        unsafe { self.peek() }.is_some()
    }
}
