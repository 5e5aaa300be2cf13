//! Pointers that C passes in.

use std::ffi::CStr;
use std::ptr::NonNull;

use crate::prelude::*;

/// A borrowed `PyObject *`. A parameter that takes over a reference is a `Value`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Ref(NonNull<Header>);

impl std::ops::Deref for Ref {
    type Target = Value;

    #[inline(always)]
    fn deref(&self) -> &Value {
        // SAFETY: both are one word that points to a live object, and the borrow cannot drop it.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

impl Ref {
    /// `object` is exposed, and something keeps it alive for as long as C may use the result.
    #[inline(always)]
    pub fn to(object: &impl Object) -> Ref {
        Ref::of_header(object.header())
    }

    #[inline(always)]
    pub fn of_header(header: &Header) -> Ref {
        Ref(header.into())
    }

    /// As `to`. Gives `None` for a number that has to be boxed for C.
    #[inline(always)]
    pub fn of(value: &Value) -> Option<Ref> {
        value.header().filter(|object| !super::exposure::has_limbs(object)).map(Ref::of_header)
    }

    #[inline(always)]
    pub fn head(self) -> &'static Header {
        // SAFETY: C keeps the object alive for the call.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub fn pointer(self) -> *mut Header {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub fn class(self) -> &'static Type {
        self.head().class()
    }

    /// False for a static type that is not ready.
    pub fn has_class(self) -> bool {
        // SAFETY: it is the header's second word.
        unsafe { *self.pointer().cast::<usize>().add(1) != 0 }
    }

    /// A reference to this very object.
    #[inline(always)]
    pub fn owned(self) -> Value {
        self.head().to_value()
    }

    /// A reference in the form that Python code runs fastest with.
    #[inline(always)]
    pub fn value(self) -> Value {
        super::unboxed(self.head()).unwrap_or_else(|| self.owned())
    }

    #[inline(always)]
    pub fn get<T: Object>(self) -> Option<&'static T> {
        // SAFETY: the type has `T`'s layout.
        self.class().has_layout::<T>().then(|| unsafe { self.0.cast().as_ref() })
    }

    /// For a function that must only be given a `T`.
    #[inline(always)]
    pub fn expect<T: Object>(self, vm: &Vm) -> Result<&'static T> {
        self.get().ok_or_else(|| vm.system_error("bad argument to internal function"))
    }

    /// As `expect`, where a program may be at fault.
    #[inline(always)]
    pub fn require<T: Object>(self, vm: &Vm) -> Result<&'static T> {
        self.get().ok_or_else(|| mismatch(vm, T::type_object(), self))
    }
}

#[cold]
fn mismatch(vm: &Vm, wanted: &Type, found: Ref) -> Raised {
    vm.type_error(format!("expected {}, {} found", wanted.full_name(), found.type_name()))
}

/// A `const char *` that a NUL ends.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CText(NonNull<c_char>);

impl CText {
    /// # Safety
    /// `text` is null, or ends with a NUL and outlives the result.
    pub unsafe fn new(text: *const c_char) -> Option<CText> {
        NonNull::new(text.cast_mut()).map(CText)
    }

    pub const fn literal(text: &'static CStr) -> CText {
        // SAFETY: a reference is not null.
        CText(unsafe { NonNull::new_unchecked(text.as_ptr().cast_mut()) })
    }

    pub fn pointer(self) -> *const c_char {
        self.0.as_ptr()
    }

    #[inline]
    pub fn bytes(self) -> &'static [u8] {
        // SAFETY: the type's invariant.
        unsafe { CStr::from_ptr(self.pointer()) }.to_bytes()
    }

    /// At most `limit` bytes, which need no NUL after them.
    pub fn prefix(self, limit: usize) -> &'static [u8] {
        // SAFETY: it stops at the NUL.
        unsafe { std::slice::from_raw_parts(self.pointer().cast(), libc::strnlen(self.pointer(), limit)) }
    }

    pub fn lossy(self) -> std::borrow::Cow<'static, str> {
        String::from_utf8_lossy(self.bytes())
    }

    #[inline]
    pub fn to_str(self, vm: &Vm) -> Result<Obj<Str>> {
        crate::api::codecs::from_utf8(vm, self.bytes(), "strict")
    }

    /// The interned string, by which attributes are found fastest.
    pub fn to_name(self) -> &'static Str {
        Str::intern(&self.lossy())
    }
}

/// A pointer to items whose number comes separately. It may be null if there are none.
#[repr(transparent)]
pub struct CArray<T>(*mut T);

impl<T> Clone for CArray<T> {
    fn clone(&self) -> CArray<T> {
        *self
    }
}

impl<T> Copy for CArray<T> {}

impl<T> CArray<T> {
    /// # Safety
    /// The result is only asked for items that exist.
    #[inline(always)]
    pub const unsafe fn new(first: *const T) -> CArray<T> {
        CArray(first.cast_mut())
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn pointer(self) -> *mut T {
        self.0
    }

    #[inline(always)]
    pub fn take(self, count: usize) -> &'static [T] {
        // SAFETY: the count is the one that came with the pointer.
        if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0, count) } }
    }

    pub fn take_mut(self, count: usize) -> &'static mut [T] {
        // SAFETY: as for `take`, and C has set the items aside to be written.
        if count == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.0, count) } }
    }

    /// The items before the one that marks the end.
    pub fn until(self, is_end: impl Fn(&T) -> bool) -> impl Iterator<Item = &'static T>
    where
        T: 'static,
    {
        let first = self.0;
        (0..).map_while(move |index| {
            // SAFETY: the array goes on until its end is marked.
            (!first.is_null()).then(|| unsafe { &*first.add(index) }).filter(|item| !is_end(item))
        })
    }
}

/// Where C wants a result, or null if it does not.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub const UNWANTED: Out<T> = Out(std::ptr::null_mut());

    /// The result is used up before `place` is.
    pub fn to(place: &mut T) -> Out<T> {
        Out(place)
    }

    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn address(&self) -> usize {
        self.0 as usize
    }

    /// Whatever was there is not dropped.
    #[inline(always)]
    pub fn set(&self, value: T) {
        if self.is_wanted() {
            // SAFETY: C has set the place aside.
            unsafe { self.0.write_unaligned(value) }
        }
    }
}

impl Out<Option<Value>> {
    /// Passes on a reference, and returns whether there is one. A failure leaves null.
    #[inline]
    pub fn give(&self, found: Result<Option<Value>>) -> Result<bool> {
        self.set(None);
        Ok(found?.map(|value| self.set(Some(expose(value)))).is_some())
    }
}
