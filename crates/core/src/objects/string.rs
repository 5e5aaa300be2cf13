//! `str`, in PEP 393's layout.

use std::cell::Cell;
use std::hash::Hasher;
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use imugi_text::{Text, TextBuilder, Unit, with_units};

use super::singletons::Static;
use crate::{Header, Obj, Object, Result, Type, Value, Vm, class, exc, heap, name};

// The bits of `state`. The width in bytes is in bits 2 to 4.
pub(super) const INTERNED: u32 = 3;
const COMPACT: u32 = 1 << 5;
const ASCII: u32 = 1 << 6;

/// str(object='') -> str
/// str(bytes_or_buffer[, encoding[, errors]]) -> str
#[class(name = "str", export = "PyUnicode_Type", flag = STR, subclassable, match_self, size = 64)]
pub struct Str {
    length: Cell<usize>,
    pub(super) hash: Cell<i64>,
    pub(super) state: Cell<u32>,
}

/// What follows the header unless the string is compact and ASCII. Only subclasses' instances have `data`.
#[repr(C)]
struct Tail {
    utf8_length: usize,
    utf8: *mut u8,
    data: *mut u8,
}

const COMPACT_TAIL: usize = std::mem::offset_of!(Tail, data);
const _: () = assert!(size_of::<Str>() == 40 && size_of::<Tail>() == 24);

// SAFETY: only immortal strings are shared, and threads that race to fill in a hash write the same one.
unsafe impl Sync for Str {}

/// A string of at most one Latin-1 character, with room for either layout.
#[repr(C)]
struct Short(Str, Cell<[u8; 24]>);

/// The Latin-1 characters, then the empty string.
static SHORT: Static<[Short; 257]> = Static({
    let mut table =
        [const { Short(Str::header(Header::immortal(null()), 0, Str::state_for(0) | 2), Cell::new([0; 24])) }; 257];
    let mut code = 0;
    while code < 256 {
        let mut data = [0; 24];
        data[if code < 128 { 0 } else { COMPACT_TAIL }] = code as u8;
        let header = Str::header(Header::immortal(null()), 1, Str::state_for(code as u32) | 2);
        std::mem::forget(std::mem::replace(&mut table[code], Short(header, Cell::new(data))));
        code += 1;
    }
    table
});

static HASH_KEY: OnceLock<[u64; 2]> = OnceLock::new();

/// Sets the key of `str` and `bytes` hashes. It has no effect once one has been computed.
pub fn set_hash_key(key: [u64; 2]) {
    HASH_KEY.get_or_init(|| key);
}

pub(super) fn hash_bytes(bytes: &[u8]) -> i64 {
    if bytes.is_empty() {
        return 0;
    }
    let [first, second] = *HASH_KEY.get_or_init(|| [0, 0]);
    let mut hasher = siphasher::sip::SipHasher13::new_with_keys(first, second);
    hasher.write(bytes);
    match hasher.finish() as i64 {
        -1 => -2,
        hash => hash,
    }
}

/// `==`, without a call for short slices.
#[inline]
pub(crate) fn are_same_bytes(left: &[u8], right: &[u8]) -> bool {
    #[inline(always)]
    fn have_same_ends<const COUNT: usize>(left: &[u8], right: &[u8]) -> bool {
        (left.first_chunk::<COUNT>() == right.first_chunk()) & (left.last_chunk::<COUNT>() == right.last_chunk())
    }
    match left.len() {
        length if length != right.len() => false,
        0..2 => left.first() == right.first(),
        2..4 => have_same_ends::<2>(left, right),
        4..8 => have_same_ends::<4>(left, right),
        8..=16 => have_same_ends::<8>(left, right),
        _ => left == right,
    }
}

/// Most strings are short, and two overlapping moves copy those in less time than a call takes.
///
/// # Safety
/// `target` has room for the bytes, and does not overlap them.
#[inline(always)]
unsafe fn copy_bytes(bytes: &[u8], target: *mut u8) {
    let (source, length) = (bytes.as_ptr(), bytes.len());
    // SAFETY: each move is within the length.
    let copy = |start: usize, count| unsafe { target.add(start).copy_from_nonoverlapping(source.add(start), count) };
    match length {
        1..4 => [0, length / 2, length - 1].into_iter().for_each(|start| copy(start, 1)),
        4..8 => [0, length - 4].into_iter().for_each(|start| copy(start, 4)),
        8..=16 => [0, length - 8].into_iter().for_each(|start| copy(start, 8)),
        _ => copy(0, length),
    }
}

impl Str {
    pub const LENGTH_OFFSET: usize = std::mem::offset_of!(Str, length);
    pub const STATE_OFFSET: usize = std::mem::offset_of!(Str, state);
    /// With these bits of the state set, the characters are ASCII and follow the struct.
    pub const COMPACT_ASCII: u32 = COMPACT | ASCII;

    const fn header(head: Header, length: usize, state: u32) -> Str {
        Str { head, length: Cell::new(length), hash: Cell::new(-1), state: Cell::new(state) }
    }

    const fn state_for(max_char: u32) -> u32 {
        COMPACT
            | match max_char {
                0..0x80 => ASCII | 1 << 2,
                0x80..0x100 => 1 << 2,
                0x100..0x10000 => 2 << 2,
                _ => 4 << 2,
            }
    }

    pub(crate) fn link_static_strings() {
        SHORT.0.iter().for_each(|short| short.0.head.set_class(Str::type_object()));
    }

    pub fn empty() -> &'static Str {
        &SHORT.0[256].0
    }

    #[inline(always)]
    pub fn latin1_char(code: u8) -> &'static Str {
        &SHORT.0[usize::from(code)].0
    }

    #[inline]
    pub fn from_char(vm: &Vm, code: u32) -> Obj<Str> {
        u8::try_from(code)
            .map_or_else(|_| Str::from_text(vm, Text::Ucs4(&[code])), |code| Str::latin1_char(code).to_obj())
    }

    pub fn new(vm: &Vm, text: &str) -> Obj<Str> {
        if text.is_ascii() {
            return Str::join(vm, 0x7f, text.len(), [Text::ascii(text)]);
        }
        let mut builder = TextBuilder::new();
        builder.push_str(text);
        Str::from_text(vm, builder.as_text())
    }

    pub fn from_text(vm: &Vm, text: Text<'_>) -> Obj<Str> {
        // For short text, testing whole words is several times quicker than finding the largest byte.
        let max_char = match text {
            Text::Latin1(bytes) => {
                if bytes.is_ascii() {
                    0x7f
                } else {
                    0xff
                }
            }
            _ => text.max_char(),
        };
        Str::join(vm, max_char, text.len(), [text])
    }

    /// A part of this string, as an exact `str`.
    pub fn substring(&self, vm: &Vm, range: std::ops::Range<usize>) -> Obj<Str> {
        let text = self.text().slice(range);
        match text.len() {
            length if length == self.len() && self.state.get() & COMPACT != 0 => self.to_obj(),
            length => Str::join(vm, if self.is_ascii() { 0x7f } else { text.max_char() }, length, [text]),
        }
    }

    /// A copy of an ASCII string with each character converted to another.
    #[inline(always)]
    pub fn map_ascii(&self, vm: &Vm, convert: impl Fn(u8) -> u8) -> Option<Obj<Str>> {
        let bytes = self.as_ascii()?.as_bytes();
        if let [only] = *bytes {
            return Some(Str::latin1_char(convert(only)).to_obj());
        }
        let copy = Str::join(vm, 0x7f, bytes.len(), [Text::Latin1(bytes)]);
        // SAFETY: the copy is empty or is not yet shared, and it stays ASCII.
        let units = unsafe { std::slice::from_raw_parts_mut(copy.data(), bytes.len()) };
        units.iter_mut().zip(bytes).for_each(|(unit, &byte)| *unit = convert(byte) & 0x7f);
        Some(copy)
    }

    /// Joins strings, allocating once.
    pub fn concat<'a>(vm: &Vm, parts: impl Iterator<Item = &'a Str> + Clone) -> Result<Obj<Str>> {
        let (max_char, length) =
            parts.clone().fold((0, 0), |(max, sum), part| (part.max_char_bound().max(max), sum + part.len()));
        vm.check_memory(length, 1 + usize::from(max_char > 0xff) * 3)?;
        Ok(Str::join(vm, max_char, length, parts.map(Str::text)))
    }

    /// `max_char` selects the narrowest width that holds the parts, whose lengths add up to `length`.
    #[inline(always)]
    fn join<'a>(vm: &Vm, max_char: u32, length: usize, parts: impl IntoIterator<Item = Text<'a>>) -> Obj<Str> {
        if length <= 1 && max_char < 0x100 {
            let first = parts.into_iter().find_map(|part| part.get(0));
            return first.map_or(Str::empty(), |code| Str::latin1_char(code as u8)).to_obj();
        }
        let header = Str::header(Header::new(), length, Str::state_for(max_char));
        let extra = header.allocated_size(length) - size_of::<Str>();
        // SAFETY: the tail and every character are written here.
        unsafe {
            let string = vm.alloc_trailing(header, extra);
            if !string.is_ascii() {
                string.tail().cast::<[usize; 2]>().write([0, 0]);
            }
            let (is_ascii, mut position) = (max_char < 0x80, 0);
            parts.into_iter().for_each(|part| {
                position = match part {
                    Text::Latin1(bytes) if is_ascii && position + bytes.len() <= length => {
                        let target = string.tail().cast::<u8>().add(position);
                        copy_bytes(bytes, target);
                        target.add(bytes.len()).write(0);
                        position + bytes.len()
                    }
                    _ => string.write(position, part),
                };
            });
            assert!(position == length);
            string
        }
    }

    /// A string of NULs for C to overwrite, wide enough for `max_char`.
    pub fn blank(vm: &Vm, length: usize, max_char: u32) -> Obj<Str> {
        let header = Str::header(Header::new(), length, Str::state_for(max_char));
        let extra = header.allocated_size(length) - size_of::<Str>();
        // SAFETY: the tail and the characters are written here.
        unsafe {
            let string = vm.alloc_trailing(header, extra);
            string.tail().cast::<u8>().write_bytes(0, extra);
            string
        }
    }

    /// An instance of `str` or a subclass.
    pub fn new_as(vm: &Vm, class: &Type, text: Text<'_>) -> Result<Obj<Str>> {
        if class.is(Str::declared_type()) {
            return Ok(Str::from_text(vm, text));
        }
        // The state says "compact ASCII" until the tail exists, so that dropping never reads it.
        let string = vm.alloc_as(class, Str::header(Header::new(), text.len(), Str::COMPACT_ASCII))?;
        string.state.set(Str::state_for(text.max_char()) & !COMPACT);
        let data = vm.heap().allocate((text.len() + 1) * string.width());
        // SAFETY: a subclass's instance has the whole tail, and `data` has room for the text.
        unsafe {
            string.tail().write(Tail { utf8_length: 0, utf8: std::ptr::null_mut(), data });
            string.write(0, text);
        }
        Ok(string)
    }

    /// `left + right`, in place if nothing else refers to `left`.
    pub fn append(vm: &Vm, left: Obj<Str>, right: &Str) -> Result<Obj<Str>> {
        let is_private = left.head.count() == 1
            && left.state.get() & (INTERNED | COMPACT) == COMPACT
            && left.address() != right.address();
        if !is_private || right.max_char_bound() > left.max_char_bound() || left.cached_utf8().is_some() {
            return Str::concat(vm, [&*left, right].into_iter());
        }
        let (old_length, length) = (left.len(), left.len() + right.len());
        let (old_size, size) = (left.allocated_size(old_length), left.allocated_size(length));
        vm.check_memory(right.len(), left.width())?;
        // SAFETY: this is the only reference, so the object may move. Cells are multiples of 16 bytes.
        unsafe {
            let mut block = Value::from(left).into_word() as *mut u8;
            if size > heap::LARGEST_CELL || size > old_size.next_multiple_of(16) {
                block = vm.heap().reallocate(block, old_size, size);
            }
            let grown = Obj::<Str>::from_value(Value::from_word(block as u64));
            grown.length.set(length);
            grown.hash.set(-1);
            grown.write(old_length, right.text());
            Ok(grown)
        }
    }

    /// Copies `text` to `position`, ends it with a zero, and returns where it ends.
    #[inline]
    unsafe fn write(&self, position: usize, text: Text<'_>) -> usize {
        #[inline]
        unsafe fn copy<T: Unit>(target: *mut T, text: Text<'_>, narrow: fn(u32) -> T) {
            // SAFETY: the target has room for the text and a terminator.
            unsafe {
                with_units!(text, |units| if size_of_val(units) == units.len() * size_of::<T>() {
                    target.copy_from_nonoverlapping(units.as_ptr().cast(), units.len());
                } else {
                    units.iter().enumerate().for_each(|(index, unit)| target.add(index).write(narrow(unit.code())));
                });
                target.add(text.len()).write(narrow(0));
            }
        }
        assert!(position + text.len() <= self.len());
        // SAFETY: the range was just checked, and the caller is still making the string.
        unsafe {
            match self.width() {
                1 => copy(self.data().add(position), text, |code| code as u8),
                2 => copy(self.data().cast::<u16>().add(position), text, |code| code as u16),
                _ => copy(self.data().cast::<u32>().add(position), text, |code| code),
            }
        }
        position + text.len()
    }

    #[inline(always)]
    fn allocated_size(&self, length: usize) -> usize {
        size_of::<Str>() + if self.is_ascii() { 0 } else { COMPACT_TAIL } + (length + 1) * self.width()
    }

    #[inline(always)]
    fn tail(&self) -> *mut Tail {
        (self.address() + size_of::<Str>()) as *mut Tail
    }

    /// The characters, which a zero follows.
    #[inline(always)]
    pub fn data(&self) -> *mut u8 {
        match self.state.get() & Str::COMPACT_ASCII {
            Str::COMPACT_ASCII => self.tail().cast(),
            COMPACT => self.tail().cast::<u8>().wrapping_add(COMPACT_TAIL),
            // SAFETY: a string that is not compact has the whole tail.
            _ => unsafe { (*self.tail()).data },
        }
    }

    /// The bytes that each character takes.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.state.get() as usize >> 2 & 7
    }

    #[inline]
    pub fn max_char_bound(&self) -> u32 {
        if self.is_ascii() { 0x7f } else { u32::MAX >> (32 - 8 * self.width()) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length.get()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn is_ascii(&self) -> bool {
        self.state.get() & ASCII != 0
    }

    #[inline(always)]
    fn units<T>(&self, count: usize) -> &[T] {
        // SAFETY: callers ask for no more than the characters, which do not change while the string is shared.
        unsafe { std::slice::from_raw_parts(self.data().cast(), count) }
    }

    #[inline(always)]
    pub fn text(&self) -> Text<'_> {
        match self.width() {
            1 => Text::Latin1(self.units(self.len())),
            2 => Text::Ucs2(self.units(self.len())),
            _ => Text::Ucs4(self.units(self.len())),
        }
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        self.units(self.len() * self.width())
    }

    #[inline]
    pub fn as_ascii(&self) -> Option<&str> {
        // SAFETY: ASCII is UTF-8.
        self.is_ascii().then(|| unsafe { std::str::from_utf8_unchecked(self.units(self.len())) })
    }

    #[inline]
    fn utf8_fields(&self) -> Option<&[AtomicUsize; 2]> {
        // SAFETY: a string that is not ASCII has them. They are atomic because interpreters share immortal strings.
        (!self.is_ascii()).then(|| unsafe { &*self.tail().cast() })
    }

    fn cached_utf8(&self) -> Option<&str> {
        let [length, bytes] = self.utf8_fields()?;
        let bytes = std::ptr::NonNull::new(bytes.load(Ordering::Acquire) as *mut u8)?;
        // SAFETY: the fields describe a leaked `str`.
        Some(unsafe {
            str::from_utf8_unchecked(std::slice::from_raw_parts(bytes.as_ptr(), length.load(Ordering::Relaxed)))
        })
    }

    /// The text as UTF-8. A lone surrogate raises `UnicodeEncodeError`.
    pub fn utf8(&self, vm: &Vm) -> Result<&str> {
        if let Some(text) = self.as_ascii().or_else(|| self.cached_utf8()) {
            return Ok(text);
        }
        let text = self.text().to_utf8().map_err(|position| {
            let reason = Str::new(vm, "surrogates not allowed").into();
            vm.raise_call(
                &exc::UnicodeEncodeError,
                &[name!("utf-8").into(), self.into(), position.into(), (position + 1).into(), reason],
            )
        })?;
        // C expects a terminator.
        let length = text.len();
        let text = &mut Box::leak((text + "\0").into_boxed_str())[..length];
        if let Some([length, bytes]) = self.utf8_fields() {
            length.store(text.len(), Ordering::Relaxed);
            bytes.store(text.as_mut_ptr() as usize, Ordering::Release);
        }
        Ok(text)
    }

    /// Whether this is the given ASCII text.
    #[inline]
    pub fn is(&self, ascii: &str) -> bool {
        self.as_ascii() == Some(ascii)
    }

    #[inline]
    pub fn equals(&self, other: &Str) -> bool {
        self.address() == other.address() || self.len() == other.len() && are_same_bytes(self.bytes(), other.bytes())
    }

    #[inline(always)]
    pub fn hash(&self) -> i64 {
        if self.hash.get() == -1 {
            self.hash.set(hash_bytes(self.bytes()));
        }
        self.hash.get()
    }

    /// A copy outside every heap, for text that is interned for good.
    pub(super) fn leak(text: Text<'_>, hash: i64) -> &'static Str {
        let header =
            Str::header(Header::immortal(Str::declared_type()), text.len(), Str::state_for(text.max_char()) | 2);
        header.hash.set(hash);
        let memory = vec![0_u64; header.allocated_size(text.len()).div_ceil(8)].leak().as_mut_ptr().cast::<Str>();
        // SAFETY: the memory is zeroed and has room for the string.
        unsafe {
            memory.write(header);
            (*memory).write(0, text);
            &*memory
        }
    }
}

impl Drop for Str {
    #[inline]
    fn drop(&mut self) {
        if self.is_interned() {
            super::intern::remove(self);
        }
        // SAFETY: the string owns its UTF-8 copy and, unless it is compact, its characters.
        unsafe {
            if let Some(text) = self.cached_utf8() {
                drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(text.as_ptr().cast_mut(), text.len() + 1)));
            }
            if self.state.get() & COMPACT == 0 {
                heap::free(self.data());
            }
        }
    }
}

/// Lone surrogates are replaced.
impl std::fmt::Display for Str {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(&self.text(), formatter)
    }
}

impl<T: std::fmt::Display> std::fmt::Display for Obj<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        T::fmt(self, formatter)
    }
}
