//! `str`, in PEP 393's layout.

use std::cell::Cell;
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use imugi_text::{Text, TextBuilder, Unit, bytes, with_units};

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
    match siphasher::sip::SipHasher13::new_with_keys(first, second).hash(bytes) as i64 {
        -1 => -2,
        hash => hash,
    }
}

/// # Safety
/// `target` has room for the units, and does not overlap them.
#[inline(always)]
unsafe fn convert<From: Unit, To: Unit>(units: &[From], target: *mut To) {
    // SAFETY: the caller's promise.
    unsafe {
        if size_of::<From>() == size_of::<To>() {
            bytes::copy(std::slice::from_raw_parts(units.as_ptr().cast(), size_of_val(units)), target.cast());
        } else {
            units.iter().enumerate().for_each(|(index, unit)| target.add(index).write(To::truncate(unit.code())));
        }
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

    #[inline]
    pub fn new(vm: &Vm, text: &str) -> Obj<Str> {
        Str::from_ascii(vm, text.as_bytes()).unwrap_or_else(|| Str::from_text(vm, TextBuilder::from(text).as_text()))
    }

    /// A number in decimal.
    pub fn from_int(vm: &Vm, number: i64) -> Obj<Str> {
        Str::copy_ascii(vm, itoa::Buffer::new().format(number).as_bytes())
    }

    /// `None` if the bytes are not ASCII.
    #[inline(never)]
    pub fn from_ascii(vm: &Vm, bytes: &[u8]) -> Option<Obj<Str>> {
        bytes::is_ascii(bytes).then(|| Str::copy_ascii(vm, bytes))
    }

    #[inline(always)]
    pub fn from_text(vm: &Vm, text: Text<'_>) -> Obj<Str> {
        let ascii = if let Text::Latin1(bytes) = text { Str::from_ascii(vm, bytes) } else { None };
        ascii.unwrap_or_else(|| Str::copy_text(vm, text))
    }

    /// As `from_text`, where there may not be the memory.
    #[inline(never)]
    pub fn try_from_text(vm: &Vm, text: Text<'_>) -> Result<Obj<Str>> {
        vm.check_memory(text.size(), 1).map(|()| Str::from_text(vm, text))
    }

    #[inline(always)]
    fn copy_ascii(vm: &Vm, bytes: &[u8]) -> Obj<Str> {
        if bytes.len() < 2 {
            return bytes.first().map_or(Str::empty(), |&only| Str::latin1_char(only)).to_obj();
        }
        // SAFETY: every character is written.
        unsafe {
            let string = Str::allocate(vm, 0x7f, bytes.len());
            bytes::copy(bytes, string.tail().cast());
            string
        }
    }

    #[inline(never)]
    fn copy_text(vm: &Vm, text: Text<'_>) -> Obj<Str> {
        if let (0..2, code @ (None | Some(..0x100))) = (text.len(), text.get(0)) {
            return code.map_or(Str::empty(), |code| Str::latin1_char(code as u8)).to_obj();
        }
        with_units!(text, |units| Str::copy_units(vm, units))
    }

    #[inline(always)]
    fn copy_units<U: Unit>(vm: &Vm, units: &[U]) -> Obj<Str> {
        let max_char = U::text(units).max_char_bound();
        // SAFETY: every character is written.
        unsafe {
            let string = Str::allocate(vm, max_char, units.len());
            match max_char {
                ..0x100 => convert::<U, u8>(units, string.data()),
                0x100..0x10000 => convert::<U, u16>(units, string.data().cast()),
                _ => convert::<U, u32>(units, string.data().cast()),
            }
            string
        }
    }

    /// A string of the narrowest width that holds `max_char`.
    ///
    /// # Safety
    /// The caller writes its characters before anything reads them.
    #[inline(always)]
    unsafe fn allocate(vm: &Vm, max_char: u32, length: usize) -> Obj<Str> {
        let header = || Str::header(Header::new(), length, Str::state_for(max_char));
        let width = Str::state_for(max_char) as usize >> 2 & 7;
        let extra = if max_char < 0x80 { 0 } else { COMPACT_TAIL } + (length + 1) * width;
        // SAFETY: the tail and the terminator are written here.
        unsafe {
            let string = vm.alloc_with(extra, header);
            if max_char >= 0x80 {
                string.tail().cast::<[usize; 2]>().write([0, 0]);
                string.tail().cast::<u8>().add(extra - 4).write_bytes(0, 4);
            }
            string.tail().cast::<u8>().add(extra - 1).write(0);
            string
        }
    }

    /// A part of this string, as an exact `str`.
    #[inline(never)]
    pub fn substring(&self, vm: &Vm, range: std::ops::Range<usize>) -> Obj<Str> {
        if range == (0..self.len()) && self.state.get() & COMPACT != 0 {
            return self.to_obj();
        }
        match self.compact_ascii() {
            Some(bytes) => Str::copy_ascii(vm, &bytes[range]),
            None => Str::copy_text(vm, self.text().slice(range)),
        }
    }

    /// As `substring`, where there may not be the memory.
    #[inline(always)]
    pub fn slice(&self, vm: &Vm, range: std::ops::Range<usize>) -> Result<Obj<Str>> {
        if range.len() >= heap::shortage::MODEST_BYTES / 4 && range.len() < self.len() {
            vm.check_memory(range.len(), self.width())?;
        }
        Ok(self.substring(vm, range))
    }

    #[inline(always)]
    fn compact_ascii(&self) -> Option<&[u8]> {
        (self.state.get() & Str::COMPACT_ASCII == Str::COMPACT_ASCII).then(|| self.units(self.len()))
    }

    /// A copy of an ASCII string with each character converted to another.
    #[inline(always)]
    pub fn map_ascii(&self, vm: &Vm, convert: impl Fn(u8) -> u8) -> Option<Obj<Str>> {
        let bytes = self.as_ascii()?.as_bytes();
        if let [only] = *bytes {
            return Some(Str::latin1_char(convert(only)).to_obj());
        }
        let copy = Str::copy_ascii(vm, bytes);
        // SAFETY: the copy is empty or is not yet shared, and it stays ASCII.
        let units = unsafe { std::slice::from_raw_parts_mut(copy.data(), bytes.len()) };
        units.iter_mut().zip(bytes).for_each(|(unit, &byte)| *unit = convert(byte) & 0x7f);
        Some(copy)
    }

    /// Joins strings, allocating once.
    #[inline]
    pub fn concat<'a>(vm: &Vm, parts: impl Iterator<Item = &'a Str> + Clone) -> Result<Obj<Str>> {
        Str::join(vm, None, parts)
    }

    /// As `concat`, with a separator between the parts.
    #[inline(always)]
    pub fn join<'a>(
        vm: &Vm,
        separator: Option<&Str>,
        parts: impl Iterator<Item = &'a Str> + Clone,
    ) -> Result<Obj<Str>> {
        let (mut length, mut count, mut common) = (0_usize, 0, Str::COMPACT_ASCII);
        for part in parts.clone() {
            (length, count, common) = (length.saturating_add(part.len()), count + 1, common & part.state.get());
        }
        let separator = separator.filter(|separator| count > 1 && !separator.is_empty());
        if let Some(separator) = separator {
            length = length.saturating_add(separator.len().saturating_mul(count - 1));
            common &= separator.state.get();
        }
        if common != Str::COMPACT_ASCII || !(2..1 << 24).contains(&length) {
            return Str::join_any(vm, separator, length, parts);
        }
        // SAFETY: each copy is checked to fit, and together they are checked to fill the string.
        unsafe {
            let (string, mut position) = (Str::allocate(vm, 0x7f, length), 0);
            let mut put = |part: &Str| {
                assert!(part.len() <= length - position);
                let source = std::slice::from_raw_parts(part.tail().cast(), part.len());
                bytes::copy(source, string.tail().cast::<u8>().add(position));
                position += part.len();
            };
            for (index, part) in parts.enumerate() {
                separator.filter(|_| index > 0).into_iter().for_each(&mut put);
                put(part);
            }
            assert!(position == length);
            Ok(string)
        }
    }

    #[inline(never)]
    fn join_any<'a>(
        vm: &Vm,
        separator: Option<&Str>,
        length: usize,
        mut parts: impl Iterator<Item = &'a Str> + Clone,
    ) -> Result<Obj<Str>> {
        if length < 2 {
            let only = separator.or_else(|| parts.find(|part| !part.is_empty())).unwrap_or(Str::empty());
            return Ok(Str::copy_text(vm, only.text()));
        }
        let max_char = parts.clone().map(Str::max_char_bound).fold(separator.map_or(0, Str::max_char_bound), u32::max);
        vm.check_memory(length, 1 + usize::from(max_char > 0xff) * 3)?;
        // SAFETY: the parts are checked to fill the string.
        unsafe {
            let (string, mut position) = (Str::allocate(vm, max_char, length), 0);
            for (index, part) in parts.enumerate() {
                if let Some(separator) = separator.filter(|_| index > 0) {
                    position = string.write(position, separator.text());
                }
                position = string.write(position, part.text());
            }
            assert!(position == length);
            Ok(string)
        }
    }

    /// A string of NULs for C to overwrite, wide enough for `max_char`.
    pub fn blank(vm: &Vm, length: usize, max_char: u32) -> Obj<Str> {
        // SAFETY: the characters are written here.
        unsafe {
            let string = Str::allocate(vm, max_char, length);
            string.data().write_bytes(0, length * string.width());
            string
        }
    }

    /// An instance of `str` or a subclass.
    pub fn new_as(vm: &Vm, class: &Type, text: Text<'_>) -> Result<Obj<Str>> {
        vm.check_memory(text.size(), 1)?;
        if class.is(Str::declared_type()) {
            return Ok(Str::from_text(vm, text));
        }
        // The state says "compact ASCII" until the tail exists, so that dropping never reads it.
        let string = vm.alloc_as(class, Str::header(Header::new(), text.len(), Str::COMPACT_ASCII))?;
        string.state.set(Str::state_for(text.max_char_bound()) & !COMPACT);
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
        let fits = || right.max_char_bound() <= left.max_char_bound() && left.cached_utf8().is_none();
        if !is_private || !(left.is_ascii() && right.is_ascii() || fits()) {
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
            if let (true, Some(more)) = (grown.is_ascii(), right.compact_ascii()) {
                bytes::copy(more, grown.tail().cast::<u8>().add(old_length));
                grown.tail().cast::<u8>().add(length).write(0);
            } else {
                grown.write(old_length, right.text());
            }
            Ok(grown)
        }
    }

    /// Copies `text` to `position`, ends it with a zero, and returns where it ends.
    unsafe fn write(&self, position: usize, text: Text<'_>) -> usize {
        #[inline(always)]
        unsafe fn copy<T: Unit>(target: *mut T, text: Text<'_>) {
            // SAFETY: the target has room for the text and a terminator.
            unsafe {
                with_units!(text, |units| convert(units, target));
                target.add(text.len()).write(T::truncate(0));
            }
        }
        assert!(position + text.len() <= self.len());
        // SAFETY: the range was just checked, and the caller is still making the string.
        unsafe {
            match self.width() {
                1 => copy(self.data().add(position), text),
                2 => copy(self.data().cast::<u16>().add(position), text),
                _ => copy(self.data().cast::<u32>().add(position), text),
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
    #[inline]
    pub fn utf8(&self, vm: &Vm) -> Result<&str> {
        self.as_ascii().or_else(|| self.cached_utf8()).map_or_else(|| self.cache_utf8(vm), Ok)
    }

    fn cache_utf8(&self, vm: &Vm) -> Result<&str> {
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
        self.as_ascii().is_some_and(|text| bytes::are_equal(text.as_bytes(), ascii.as_bytes()))
    }

    #[inline]
    pub fn equals(&self, other: &Str) -> bool {
        if self.address() == other.address() || self.len() != other.len() {
            return self.address() == other.address();
        }
        match (self.compact_ascii(), other.compact_ascii()) {
            (Some(left), Some(right)) => bytes::are_equal(left, right),
            _ => self.has_same_bytes(other),
        }
    }

    #[inline(never)]
    fn has_same_bytes(&self, other: &Str) -> bool {
        bytes::are_equal(self.bytes(), other.bytes())
    }

    #[inline(always)]
    pub(crate) fn known_hash(&self) -> Option<i64> {
        Some(self.hash.get()).filter(|&hash| hash != -1)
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
            Str::header(Header::immortal(Str::declared_type()), text.len(), Str::state_for(text.max_char_bound()) | 2);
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
    #[inline(always)]
    fn drop(&mut self) {
        if self.state.get() & (Str::COMPACT_ASCII | INTERNED) != Str::COMPACT_ASCII {
            self.release();
        }
    }
}

impl Str {
    #[inline(never)]
    fn release(&self) {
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
