//! Boxes the immediate numbers that C could reach, and unboxes what comes back.

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;

use imugi_core::heap::PreHeader;
use imugi_core::{BoundMethod, Exception, Field, Float, Int, Slice};
use imugi_scalars::MemoryView;
use smallvec::SmallVec;

use crate::prelude::*;

/// The type flag of objects whose fields C reads by itself.
pub const VISIBLE: u64 = 1 << 36;

/// CPython's layout of an int below 2**90.
#[repr(C)]
struct BoxedInt {
    count: u64,
    class: *const Type,
    tag: usize,
    digits: [u32; 3],
}

const SMALL_INTS: std::ops::RangeInclusive<i64> = -5..=256;

struct SmallInts(UnsafeCell<[BoxedInt; 262]>);

// SAFETY: it is written once, before any extension runs.
unsafe impl Sync for SmallInts {}

// SAFETY: zeroes are valid for each field.
static SMALL: SmallInts = SmallInts(unsafe { std::mem::zeroed() });

#[inline(always)]
fn layout_of(number: i64, count: u64) -> BoxedInt {
    let magnitude = number.unsigned_abs();
    let length = (u64::BITS - magnitude.leading_zeros()).div_ceil(30) as usize;
    let digits = [0, 30, 60].map(|shift| (magnitude >> shift) as u32 & ((1 << 30) - 1));
    BoxedInt { count, class: Int::declared_type(), tag: length << 3 | (1 - number.signum()) as usize, digits }
}

pub fn link_small_ints() {
    // SAFETY: nothing refers to them yet.
    let table = unsafe { &mut *SMALL.0.get() };
    table.iter_mut().zip(SMALL_INTS).for_each(|(boxed, number)| *boxed = layout_of(number, 3 << 30));
}

#[inline]
pub fn box_int(vm: &Vm, number: i64) -> Value {
    // SAFETY: the table's ints are immortal, and the other memory becomes an int with one reference.
    unsafe {
        if SMALL_INTS.contains(&number) {
            return Value::from_word(
                SMALL.0.get().cast::<BoxedInt>().add((number - SMALL_INTS.start()) as usize) as u64
            );
        }
        let layout = layout_of(number, 1);
        let size = if layout.digits[2] == 0 { 32 } else { size_of::<BoxedInt>() };
        let memory = vm.heap().allocate(size);
        memory.copy_from_nonoverlapping((&raw const layout).cast(), 32);
        if size > 32 {
            memory.cast::<BoxedInt>().write(layout);
        }
        Value::from_word(memory as u64)
    }
}

/// Whether it is an int in our own layout for large ones. C reads digits, so it gets a copy.
#[inline(always)]
pub fn has_limbs(object: &Header) -> bool {
    // SAFETY: the class says what the object is.
    object.class().is(Int::declared_type())
        && unsafe { (*std::ptr::from_ref(object).cast::<BoxedInt>()).tag } >= 1 << 48
}

#[inline]
fn boxed(number: &Value) -> Value {
    #[cold]
    fn with_digits(vm: &Vm, number: &Value) -> Value {
        number.as_int().and_then(|large| Int::with_digits(vm, Int::declared_type(), large).ok()).unwrap_or_default()
    }
    let vm = Vm::current();
    if let Some(small) = number.as_small_int() {
        box_int(vm, small)
    } else if let Some(value) = number.as_small_float() {
        vm.alloc(Float { head: Header::new(), value }).into()
    } else {
        with_digits(vm, number)
    }
}

/// The value of an exact int of at most two digits.
#[inline(always)]
pub fn short_int(object: &Header) -> Option<i64> {
    let number = std::ptr::from_ref(object).cast::<BoxedInt>();
    // SAFETY: the class says what the object is, and the tag counts its digits.
    unsafe {
        let tag = object.class().is(Int::declared_type()).then(|| (*number).tag)?;
        let digit = |index| i64::from((&raw const (*number).digits).cast::<u32>().add(index).read());
        let magnitude = match tag >> 3 {
            0 => 0,
            1 => digit(0),
            2 => digit(1) << 30 | digit(0),
            _ => return None,
        };
        Some(magnitude * (1 - (tag & 3) as i64))
    }
}

/// The immediate form of an exact int or float, if it has one.
#[inline(always)]
pub fn unboxed(object: &Header) -> Option<Value> {
    let (class, address) = (object.class(), std::ptr::from_ref(object));
    // SAFETY: the class says what the object is.
    unsafe {
        if class.is(Int::declared_type()) {
            Value::small_int(short_int(object).or_else(|| (*address.cast::<Int>()).value().to_i64())?)
        } else {
            class.is(Float::declared_type()).then(|| Value::small_float((*address.cast::<Float>()).value))?
        }
    }
}

/// The fields that C can read of an object that it has not seen before, which is marked as seen.
fn unseen_fields(object: &Header) -> &[Field<Value>] {
    let (this, start) = (Ref::of_header(object), std::ptr::from_ref(object));
    let (first, count) = if let Some(list) = this.get::<List>() {
        let count = if list.is_exposed() { 0 } else { list.len() };
        list.mark_exposed();
        // SAFETY: exposing changes no list's length.
        (unsafe { list.items() }.as_ptr(), count)
    } else if let Some(exception) = this.get::<Exception>() {
        return exception_fields(exception);
    } else if let Some(view) = this.get::<MemoryView>() {
        crate::api::buffers::describe_view(view);
        return &[];
    } else if let Some(code) = this.get::<imugi_interpreter::Code>() {
        // Its contents may be deferred.
        code.consts();
        return &[];
    } else {
        let Some(marks) = object.pre_header().filter(|marks| !marks.has(PreHeader::EXPOSED)) else { return &[] };
        marks.set(PreHeader::EXPOSED, true);
        match this.get::<Tuple>() {
            Some(tuple) => (tuple.items().as_ptr(), tuple.len()),
            None if this.is_exactly::<Slice>() => (start.wrapping_add(1).cast(), 3),
            None => (start.wrapping_add(1).cast(), if this.is_exactly::<BoundMethod>() { 2 } else { 0 }),
        }
    };
    // SAFETY: these are the object's fields. Only immediates are replaced, by equal boxes, so a reader misses nothing.
    unsafe { std::slice::from_raw_parts(first.cast(), count) }
}

/// These can change, so they are looked at each time. C expects a `StopIteration` to have a value.
fn exception_fields(exception: &Exception) -> &[Field<Value>] {
    let value = exception.class().is_subtype(&exc::StopIteration).then(|| exception.member("value")).flatten();
    let field = value.inspect(|value| value.set(Some(value.get().unwrap_or_default())));
    let field = field.map_or((&raw const exception.args).cast(), |value| std::ptr::from_ref(value).cast());
    // SAFETY: either holds a value, and stays a valid one of its own kind.
    std::slice::from_ref(unsafe { &*field })
}

#[inline(never)]
fn reveal(object: &Header) {
    let mut pending = SmallVec::<[Ref; 8]>::new();
    let mut next = Some(Ref::of_header(object));
    while let Some(object) = next {
        for field in unseen_fields(object.head()) {
            // SAFETY: the borrow ends before the field is written.
            let value = unsafe { field.peek() };
            match Ref::of(value) {
                None => field.set(boxed(value)),
                // An exception is never marked, and may be its own value.
                Some(inner) if inner.get::<Exception>().is_some() && object.get::<Exception>().is_some() => {}
                Some(inner) if inner.class().has_flag(VISIBLE) => pending.push(inner),
                Some(_) => {}
            }
        }
        next = pending.pop();
    }
}

#[inline(always)]
fn prepare(object: Ref) {
    if object.class().has_flag(VISIBLE) {
        reveal(object.head());
    }
}

/// The value in the form that C may hold.
#[inline(always)]
pub fn expose(value: Value) -> Value {
    if Ref::of(&value).map(prepare).is_some() { value } else { boxed(&value) }
}

/// An exposed value for the length of a call. It adds no reference, since C draws conclusions from counts.
pub struct Lent {
    value: ManuallyDrop<Value>,
    is_box: bool,
}

impl Lent {
    /// The result is dropped before `value` is.
    #[inline(always)]
    pub fn new(value: &Value) -> Lent {
        match Ref::of(value).map(prepare) {
            // SAFETY: the original outlives it.
            Some(()) => Lent { value: unsafe { value.alias() }, is_box: false },
            None => Lent { value: ManuallyDrop::new(boxed(value)), is_box: true },
        }
    }

    #[inline(always)]
    pub fn get(&self) -> Ref {
        // SAFETY: an exposed value is on the heap.
        Ref::of_header(unsafe { self.value.cast() })
    }
}

impl Drop for Lent {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_box {
            // SAFETY: a box is its own.
            unsafe { ManuallyDrop::drop(&mut self.value) }
        }
    }
}

/// As `Lent`, for an array.
#[inline(always)]
pub fn lend_all<T>(values: &[Value], action: impl FnOnce(CArray<Ref>) -> T) -> T {
    let (mut boxes, mut copies) = (SmallVec::<[Value; 4]>::new(), SmallVec::<[u64; 8]>::new());
    for value in values {
        let word = Ref::of(value).map(prepare).map(|()| value.word());
        copies.push(word.unwrap_or_else(|| {
            boxes.push(boxed(value));
            boxes[boxes.len() - 1].word()
        }));
    }
    // SAFETY: there is a pointer for each value, and the boxes outlive the action.
    action(unsafe { CArray::new(copies.as_ptr().cast()) })
}
