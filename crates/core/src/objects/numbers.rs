//! Boxed numbers. Most ints and floats are immediate, but a box is legal wherever they are.

use std::borrow::Cow;

use dashu_int::{IBig, Sign, UBig};
use smallvec::SmallVec;

use crate::{Header, Obj, Object, Result, Type, Value, Vm, class};

/// With a sign code, it says that an `IBig` follows. C is given a copy with digits.
const LIMBS: usize = 1 << 48;
/// With `LIMBS`, it says that the `IBig` owns nothing: any words that it points to follow it.
const BORROWED: usize = 1 << 49;
const DIGIT_BITS: usize = 30;

/// int([x]) -> integer
/// int(x, base=10) -> integer
///
/// Converts a number or a string to an integer. Base 0 takes the base from the string's prefix.
///
/// >>> int('0x1f', 0)
/// 31
#[class(name = "int", export = "PyLong_Type", flag = INT, subclassable, match_self, item_size = 4)]
pub struct Int {
    /// `LIMBS` or the number of 30-bit digits, above a sign code in three bits: 0 for positive, 1 for zero and 2 for
    /// negative. Subclasses always use digits.
    tag: usize,
}

/// bool(x) -> whether x is true
#[class(name = "bool", export = "PyBool_Type", base = Int)]
pub struct Bool {
    tag: usize,
    digit: u32,
}

/// Converts a string or number to a floating-point number.
#[class(name = "float", export = "PyFloat_Type", subclassable, match_self)]
pub struct Float {
    pub value: f64,
}

/// Makes a complex number from a string, or from real and imaginary parts.
#[class(name = "complex", export = "PyComplex_Type", subclassable)]
pub struct Complex {
    pub real: f64,
    pub imag: f64,
}

const _: () = assert!(size_of::<Int>() == 24 && size_of::<Float>() == 24 && size_of::<Complex>() == 32);

impl Bool {
    pub(super) const fn constant(truth: bool) -> Bool {
        Bool { head: Header::immortal(std::ptr::null()), tag: if truth { 1 << 3 } else { 1 }, digit: truth as u32 }
    }
}

/// An integer's value. It is `Small` whenever it fits.
#[derive(Clone, PartialEq)]
pub enum IntRef<'a> {
    Small(i64),
    Big(Cow<'a, IBig>),
}

impl<'a> IntRef<'a> {
    /// The bytes that its digits take outside a word.
    #[inline]
    pub fn size(&self) -> usize {
        match self {
            IntRef::Small(_) => 0,
            IntRef::Big(number) => size_of_val(number.as_sign_words().1),
        }
    }

    #[inline]
    pub fn as_big(&self) -> Cow<'_, IBig> {
        match self {
            IntRef::Small(number) => Cow::Owned(IBig::from(*number)),
            IntRef::Big(number) => Cow::Borrowed(number),
        }
    }

    pub fn to_big(self) -> IBig {
        match self {
            IntRef::Small(number) => IBig::from(number),
            IntRef::Big(number) => number.into_owned(),
        }
    }

    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        if let IntRef::Small(number) = self { Some(*number) } else { None }
    }

    pub fn is_negative(&self) -> bool {
        self.to_i64().map_or_else(|| self.as_big().sign() == Sign::Negative, i64::is_negative)
    }

    /// An exact int.
    pub fn to_value(self) -> Value {
        self.to_i64().map_or_else(|| self.to_big().into(), Value::from)
    }

    #[inline]
    pub fn of(number: Cow<'a, IBig>) -> IntRef<'a> {
        i64::try_from(&*number).map_or(IntRef::Big(number), IntRef::Small)
    }
}

impl Int {
    fn trailing<T>(&self) -> *mut T {
        (self.address() + size_of::<Int>()) as *mut T
    }

    #[inline]
    pub fn value(&self) -> IntRef<'_> {
        if self.tag >= LIMBS {
            // SAFETY: the tag says what follows.
            let number = unsafe { &*self.trailing::<IBig>() };
            return i64::try_from(number).map_or(IntRef::Big(Cow::Borrowed(number)), IntRef::Small);
        }
        match self.tag >> 3 {
            0 => IntRef::Small(0),
            // SAFETY: the tag counts the digits that follow.
            1 => IntRef::Small((1 - (self.tag & 3) as i64) * i64::from(unsafe { *self.trailing::<u32>() })),
            _ => self.value_of_digits(),
        }
    }

    #[inline(never)]
    fn value_of_digits(&self) -> IntRef<'_> {
        // SAFETY: the tag counts the digits that follow.
        let digits = unsafe { std::slice::from_raw_parts(self.trailing::<u32>(), self.tag >> 3) };
        let sign = 1 - (self.tag & 3) as i64;
        if digits.len() <= 2 {
            return IntRef::Small(
                sign * digits.iter().rev().fold(0, |sum, &digit| sum << DIGIT_BITS | i64::from(digit)),
            );
        }
        let chunks: Vec<UBig> = digits.iter().map(|&digit| digit.into()).collect();
        IntRef::of(Cow::Owned(IBig::from(UBig::from_chunks(chunks.iter(), DIGIT_BITS)) * sign))
    }

    /// Whether the number is negative, and its magnitude, if it is kept as limbs.
    #[inline(always)]
    pub(crate) fn sign_and_words(&self) -> Option<(bool, &[u64])> {
        // SAFETY: the tag says what follows.
        let (sign, words) = (self.tag >= LIMBS).then(|| unsafe { &*self.trailing::<IBig>() })?.as_sign_words();
        Some((sign == Sign::Negative, words))
    }

    /// An exact int whose magnitude `fill` writes in place, so that it takes one allocation.
    #[inline(always)]
    pub(crate) fn build(vm: &Vm, is_negative: bool, count: usize, fill: impl FnOnce(&mut [u64])) -> Value {
        let header = Int { head: Header::new(), tag: LIMBS | BORROWED | if is_negative { 2 } else { 0 } };
        // SAFETY: the object has room for the `IBig` and the words. Until it is finished it is only dropped, which
        // reads neither.
        unsafe {
            let object = vm.alloc_trailing(header, size_of::<IBig>() + count * size_of::<u64>());
            let words = object.trailing::<IBig>().add(1).cast::<u64>();
            words.write_bytes(0, count);
            fill(std::slice::from_raw_parts_mut(words, count));
            Int::finish(object, is_negative, std::slice::from_raw_parts(words, count))
        }
    }

    /// # Safety
    /// The words follow the place of the `IBig` in this new object.
    unsafe fn finish(object: Obj<Int>, is_negative: bool, words: &'static [u64]) -> Value {
        let used = &words[..words.iter().rposition(|&word| word != 0).map_or(0, |top| top + 1)];
        let sign = if is_negative { Sign::Negative } else { Sign::Positive };
        match *used {
            [] => 0.into(),
            [word @ ..=0x4000_0000_0000_0000] => if is_negative { -(word as i64) } else { word as i64 }.into(),
            _ if words.len() > 2 * used.len() + 4 => IBig::from_parts(sign, UBig::from_words(used)).into(),
            // SAFETY: the `IBig` is never changed or dropped, and is only lent out while the object lives.
            _ => unsafe {
                object.trailing::<IBig>().write(IBig::from_static_words(sign, used));
                object.into()
            },
        }
    }

    /// The value, if it is kept as limbs and fits.
    #[inline(always)]
    pub fn to_double_word(&self) -> Option<i128> {
        let (is_negative, words) = self.sign_and_words()?;
        let magnitude = match *words {
            [low] => i128::from(low),
            [low, high] => i128::from(i64::try_from(high).ok()?) << 64 | i128::from(low),
            _ => return None,
        };
        Some(if is_negative { -magnitude } else { magnitude })
    }

    #[inline]
    fn boxed(number: IBig) -> Value {
        let tag = LIMBS | if number.sign() == Sign::Negative { 2 } else { 0 };
        // SAFETY: the trailing bytes are written before the object can be dropped.
        unsafe {
            let object = Vm::current().alloc_trailing(Int { head: Header::new(), tag }, size_of::<IBig>());
            object.trailing::<IBig>().write(number);
            object.into()
        }
    }

    /// An instance of `int` or a subclass.
    pub fn new_as(vm: &Vm, class: &Type, number: IntRef<'_>) -> Result<Value> {
        if class.is(Int::declared_type()) {
            return Ok(number.to_value());
        }
        Int::with_digits(vm, class, number)
    }

    /// An object in CPython's layout, whatever its size.
    pub fn with_digits(vm: &Vm, class: &Type, number: IntRef<'_>) -> Result<Value> {
        let sign = if number.is_negative() { 2 } else { usize::from(number == IntRef::Small(0)) };
        let chunks: SmallVec<[u32; 4]> = match number.to_i64().map(i64::unsigned_abs) {
            Some(word) => {
                let count = (u64::BITS - word.leading_zeros()).div_ceil(DIGIT_BITS as u32) as usize;
                (0..count).map(|index| (word >> (index * DIGIT_BITS)) as u32 & ((1 << DIGIT_BITS) - 1)).collect()
            }
            None => {
                let chunks = number.to_big().into_parts().1.to_chunks(DIGIT_BITS);
                chunks.iter().map(|chunk| u32::try_from(chunk).unwrap_or_default()).collect()
            }
        };
        let header = Int { head: Header::new(), tag: chunks.len() << 3 | sign };
        // SAFETY: dropping reads no digit, and each is written here.
        unsafe {
            let object = vm.alloc_trailing_as(class, header, chunks.len().max(1) * size_of::<u32>())?;
            for (index, chunk) in chunks.iter().enumerate() {
                object.trailing::<u32>().add(index).write(*chunk);
            }
            Ok(object.into())
        }
    }
}

impl Drop for Int {
    fn drop(&mut self) {
        if (LIMBS..BORROWED).contains(&self.tag) {
            // SAFETY: the tag says what follows, and only allocated objects have this tag.
            unsafe { self.trailing::<IBig>().drop_in_place() }
        }
    }
}

impl Float {
    #[inline(never)]
    fn boxed(value: f64) -> Value {
        Vm::current().alloc(Float { head: Header::new(), value }).into()
    }
}

impl Complex {
    #[inline]
    pub fn new(vm: &Vm, number: imugi_numeric::Complex) -> Obj<Complex> {
        vm.alloc(Complex { head: Header::new(), real: number.re, imag: number.im })
    }

    #[inline]
    pub fn value(&self) -> imugi_numeric::Complex {
        imugi_numeric::Complex { re: self.real, im: self.imag }
    }
}

impl Value {
    /// The value of an int, a bool, or an instance of a subclass of int.
    #[inline]
    pub fn as_int(&self) -> Option<IntRef<'_>> {
        self.as_small_int().map(IntRef::Small).or_else(|| self.downcast::<Int>().map(Int::value))
    }

    /// The value of any int that fits. `as_small_int` is only for fast paths, since C boxes the smallest of ints.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        self.as_int()?.to_i64()
    }

    /// The value of a float or an instance of a subclass.
    #[inline]
    pub fn as_float(&self) -> Option<f64> {
        self.as_small_float().or_else(|| self.downcast::<Float>().map(|float| float.value))
    }

    /// Whether this is an int, a bool, or an instance of a subclass of int.
    #[inline]
    pub fn is_int(&self) -> bool {
        self.as_small_int().is_some() || self.downcast::<Int>().is_some()
    }

    /// Whether the type is exactly `T`. Unlike `exact`, this accepts immediate numbers.
    #[inline]
    pub fn is_exactly<T: Object>(&self) -> bool {
        self.class().is(T::declared_type())
    }
}

impl From<i64> for Value {
    #[inline(always)]
    fn from(number: i64) -> Value {
        Value::small_int(number).unwrap_or_else(|| Int::boxed(number.into()))
    }
}

impl From<IBig> for Value {
    #[inline]
    fn from(number: IBig) -> Value {
        i64::try_from(&number).ok().and_then(Value::small_int).unwrap_or_else(|| Int::boxed(number))
    }
}

macro_rules! from_integers {
    ($($ty:ty),*) => {$(
        impl From<$ty> for Value {
            #[inline(always)]
            #[allow(clippy::unnecessary_fallible_conversions)]
            fn from(number: $ty) -> Value {
                i64::try_from(number).map_or_else(|_| Int::boxed(number.into()), Value::from)
            }
        }
    )*};
}
from_integers!(u8, i32, u32, u64, isize, usize, i128);

impl From<f64> for Value {
    #[inline(always)]
    fn from(number: f64) -> Value {
        Value::small_float(number).unwrap_or_else(|| Float::boxed(number))
    }
}
