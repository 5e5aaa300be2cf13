//! The value word. Nothing outside this file and the JIT's back end knows how it is tagged.
//!
//! | Low bits | Meaning |
//! |---|---|
//! | `1` | a 63-bit integer |
//! | `10` | a float that is zero, infinite, or has a magnitude between about 1e-38 and 1e38 |
//! | `00` | a counted pointer to an object |

use std::mem::ManuallyDrop;
use std::num::NonZeroU64;

use crate::objects::singletons::{ELLIPSIS, FALSE, NONE, NOT_IMPLEMENTED, TRUE};
use crate::{Float, Header, Int, Obj, Object, Type, heap};

/// Added to a float's bits so that two bits of the common exponents become the tag (self-tagging).
pub const FLOAT_BIAS: u64 = (1 << 59) + (1 << 61);

/// An owned reference to any Python object.
#[repr(transparent)]
pub struct Value(NonZeroU64, std::marker::PhantomData<*const ()>);

impl Value {
    /// # Safety
    /// `word` is a valid value, and the caller gives up one reference to it.
    #[inline(always)]
    pub const unsafe fn from_word(word: u64) -> Value {
        // SAFETY: no valid value is zero.
        Value(unsafe { NonZeroU64::new_unchecked(word) }, std::marker::PhantomData)
    }

    #[inline(always)]
    pub const fn word(&self) -> u64 {
        self.0.get()
    }

    /// The word, with this reference.
    #[inline(always)]
    pub fn into_word(self) -> u64 {
        ManuallyDrop::new(self).word()
    }

    /// A new reference to a borrowed word.
    ///
    /// # Safety
    /// `word` is a live value.
    #[inline(always)]
    pub unsafe fn clone_word(word: u64) -> Value {
        // SAFETY: the caller's promise; the borrowed copy is not dropped.
        Value::clone(&ManuallyDrop::new(unsafe { Value::from_word(word) }))
    }

    /// Gives up this reference. If it was the last, the caller must pass the object to `heap::destroy`.
    #[inline(always)]
    pub fn into_dead_object(self) -> Option<u64> {
        let this = ManuallyDrop::new(self);
        this.header().is_some_and(Header::release).then(|| this.word())
    }

    /// A copy that holds no reference, for building argument arrays.
    ///
    /// # Safety
    /// The copy is not used after the object dies.
    #[inline(always)]
    pub unsafe fn alias(&self) -> ManuallyDrop<Value> {
        // SAFETY: the word is valid, and the copy is never dropped.
        ManuallyDrop::new(unsafe { Value::from_word(self.word()) })
    }

    #[inline(always)]
    fn immortal<T>(object: &'static T) -> Value {
        // SAFETY: only called on static objects, whose counts are ignored.
        unsafe { Value::from_word(std::ptr::from_ref(object) as u64) }
    }

    #[inline(always)]
    pub fn none() -> Value {
        Value::immortal(&NONE)
    }

    #[inline(always)]
    pub fn not_implemented() -> Value {
        Value::immortal(&NOT_IMPLEMENTED)
    }

    pub fn ellipsis() -> Value {
        Value::immortal(&ELLIPSIS)
    }

    #[inline(always)]
    pub fn is_none(&self) -> bool {
        self.word() == (&raw const NONE) as u64
    }

    #[inline(always)]
    pub fn is_not_implemented(&self) -> bool {
        self.word() == (&raw const NOT_IMPLEMENTED) as u64
    }

    /// `Some` for `True` and `False` only.
    #[inline(always)]
    pub fn as_bool(&self) -> Option<bool> {
        match self.word() {
            word if word == (&raw const TRUE) as u64 => Some(true),
            word if word == (&raw const FALSE) as u64 => Some(false),
            _ => None,
        }
    }

    /// The immediate form of an integer, if it has one.
    #[inline(always)]
    pub fn small_int(number: i64) -> Option<Value> {
        // SAFETY: an odd word is an immediate integer.
        number.checked_add(number).map(|doubled| unsafe { Value::from_word(doubled as u64 | 1) })
    }

    /// The immediate form of a float, if it has one. A NaN has none, because its identity matters.
    #[inline(always)]
    pub fn small_float(number: f64) -> Option<Value> {
        let word = number.to_bits().wrapping_add(FLOAT_BIAS).rotate_left(4);
        // SAFETY: a word with this tag is an immediate float.
        (word & 3 == 2 && !number.is_nan()).then(|| unsafe { Value::from_word(word) })
    }

    /// The value of an immediate integer. `as_int` accepts every form.
    #[inline(always)]
    pub fn as_small_int(&self) -> Option<i64> {
        (self.word() & 1 == 1).then_some(self.word() as i64 >> 1)
    }

    /// The value of an immediate float. `as_float` accepts every form.
    #[inline(always)]
    pub fn as_small_float(&self) -> Option<f64> {
        (self.word() & 3 == 2).then(|| f64::from_bits(self.word().rotate_right(4).wrapping_sub(FLOAT_BIAS)))
    }

    /// The object's header, unless it is immediate.
    #[inline(always)]
    pub fn header(&self) -> Option<&Header> {
        // SAFETY: a word with this tag points to an object, which this reference keeps alive.
        (self.word() & 3 == 0).then(|| unsafe { &*(self.word() as *const Header) })
    }

    /// The object's type. The result is not to be held across code that could assign `__class__`.
    #[inline(always)]
    pub fn class(&self) -> &Type {
        match self.header() {
            Some(header) => header.class(),
            None if self.word() & 1 == 1 => Int::declared_type(),
            None => Float::declared_type(),
        }
    }

    /// The type's name as error messages give it.
    pub fn type_name(&self) -> String {
        self.class().full_name()
    }

    /// The object, if its type is `T` or a subclass. Numbers may be immediate: use `as_int` and `as_float`.
    #[inline(always)]
    pub fn downcast<T: Object>(&self) -> Option<&T> {
        // SAFETY: the type has `T`'s layout.
        self.header()?.class().has_layout::<T>().then(|| unsafe { self.cast() })
    }

    /// The object, if its type is exactly `T`.
    #[inline(always)]
    pub fn exact<T: Object>(&self) -> Option<&T> {
        // SAFETY: the type is `T`.
        self.header()?.class().is(T::declared_type()).then(|| unsafe { self.cast() })
    }

    /// As `downcast`, keeping the reference.
    #[inline]
    pub fn into_obj<T: Object>(self) -> Result<Obj<T>, Value> {
        // SAFETY: the type has `T`'s layout.
        if self.downcast::<T>().is_some() { Ok(unsafe { Obj::from_value(self) }) } else { Err(self) }
    }

    /// # Safety
    /// The value points to an object with `T`'s layout.
    #[inline(always)]
    pub unsafe fn cast<T>(&self) -> &T {
        // SAFETY: the caller's promise.
        unsafe { &*(self.word() as *const T) }
    }

    /// Python's `is`. Exact ints and floats other than NaN are identical when equal, however they are held.
    #[inline]
    pub fn is(&self, other: &Value) -> bool {
        self.word() == other.word()
            || (self.exact::<Int>().is_some() || self.exact::<Float>().is_some()) && self.is_same_number(other)
    }

    #[cold]
    fn is_same_number(&self, other: &Value) -> bool {
        self.class().is(other.class())
            && match (self.as_float(), other.as_float()) {
                (Some(left), Some(right)) => left.to_bits() == right.to_bits() && !left.is_nan(),
                _ => self.as_int() == other.as_int(),
            }
    }

    /// Python's `id`, which agrees with `is`.
    pub fn id(&self) -> Value {
        use dashu_int::IBig;
        // Addresses end in 00 and immediates are below 2**64, so none of these ranges meet.
        if self.exact::<Int>().is_some() {
            let number = self.as_int().map(|number| number.to_big()).unwrap_or_default();
            return Value::from((number << 1) + IBig::ONE);
        }
        match self.exact::<Float>() {
            Some(float) if !float.value.is_nan() => {
                Value::from(IBig::from(float.value.to_bits()) << 64 | IBig::from(2))
            }
            _ if self.word() & 1 == 1 => Value::from(self.word() as i64),
            _ => Value::from(self.word()),
        }
    }

    /// Whether this is the only reference to a heap object.
    #[inline(always)]
    pub fn is_unique(&self) -> bool {
        self.header().is_some_and(|header| header.count() == 1)
    }
}

impl From<bool> for Value {
    #[inline(always)]
    fn from(truth: bool) -> Value {
        Value::immortal(if truth { &TRUE } else { &FALSE })
    }
}

impl Default for Value {
    fn default() -> Value {
        Value::none()
    }
}

impl Clone for Value {
    #[inline(always)]
    fn clone(&self) -> Value {
        if let Some(header) = self.header() {
            header.retain();
        }
        Value(self.0, self.1)
    }
}

impl Drop for Value {
    #[inline(always)]
    fn drop(&mut self) {
        if self.header().is_some_and(Header::release) {
            // SAFETY: that was the last reference.
            unsafe { heap::destroy(self.word() as *mut Header) }
        }
    }
}
