//! Types on both sides. Ours get C slots that are thunks, and C's get special methods that call their slots.

pub mod invoke;
pub mod lifetime;
pub mod mirror;
pub mod ready;
pub mod slots;
mod spec;
mod thunks;

use std::cell::Cell;

use slots::SlotId;
pub use spec::NumberedSlot;

use crate::prelude::*;

/// The words of `PyTypeObject` and `PyHeapTypeObject` that are not slots.
#[derive(Clone, Copy)]
pub enum Word {
    Count = 0,
    Class = 8,
    Name = 24,
    BasicSize = 32,
    ItemSize = 40,
    VectorcallOffset = 56,
    Flags = 168,
    WeakListOffset = 208,
    Dict = 264,
    DictOffset = 288,
    Mro = 344,
    /// How often instances have been freed without running Python. CPython keeps private counts here.
    QuietDeaths = 408,
    HeapName = 856,
    HeapQualname = 872,
    HeapModule = 888,
    HeapToken = 904,
}

/// The bits of `tp_flags` that the core has no use for.
pub mod flags {
    pub const DISALLOW_INSTANTIATION: u64 = 1 << 7;
    pub const HAVE_VECTORCALL: u64 = 1 << 11;
    pub const READYING: u64 = 1 << 13;
    /// Ours: the type is a whole `PyHeapTypeObject`. Cython sets the public flag on static types for a while.
    pub const HAS_HEAP_WORDS: u64 = 1 << 37;
}

/// A type as C sees it. None of this needs it to be ready.
pub trait CType {
    fn word(&self, word: Word) -> &Cell<usize>;
    /// The object that a word points to.
    fn object_in(&self, word: Word) -> Option<Ref>;
    /// `None` if the type lacks the slot's table.
    fn slot_place(&self, slot: SlotId) -> Option<&Cell<usize>>;
    /// The address in a slot, or 0.
    fn c_slot(&self, slot: SlotId) -> usize;
    fn set_c_slot(&self, slot: SlotId, address: usize);
    fn switch_flags(&self, flags: u64, on: bool);
    fn c_base(&self) -> Option<&'static Type>;
}

impl CType for Type {
    #[inline(always)]
    fn word(&self, word: Word) -> &Cell<usize> {
        assert!((word as usize) < size_of::<Type>() || self.has_flag(flags::HAS_HEAP_WORDS));
        // SAFETY: the type has the word.
        unsafe { self.c_word(word as usize) }
    }

    fn object_in(&self, word: Word) -> Option<Ref> {
        // SAFETY: callers name words that hold an object or null.
        unsafe { (self.word(word).get() as *const Header).as_ref() }.map(Ref::of_header)
    }

    #[inline(always)]
    fn slot_place(&self, slot: SlotId) -> Option<&Cell<usize>> {
        let (table, offset) = slot.place();
        // SAFETY: the places are those of CPython's headers.
        unsafe {
            let start = if table == 0 { self.address() } else { self.c_word(table).get() };
            (start != 0).then(|| &*((start + offset) as *const Cell<usize>))
        }
    }

    #[inline(always)]
    fn c_slot(&self, slot: SlotId) -> usize {
        self.slot_place(slot).map_or(0, Cell::get)
    }

    fn set_c_slot(&self, slot: SlotId, address: usize) {
        self.slot_place(slot).filter(|place| place.get() != address).inspect(|place| place.set(address));
    }

    fn switch_flags(&self, flags: u64, on: bool) {
        self.word(Word::Flags).update(|old| if on { old | flags as usize } else { old & !flags as usize });
    }

    fn c_base(&self) -> Option<&'static Type> {
        // SAFETY: the slot holds a type or null.
        unsafe { (self.c_slot(SlotId::Base) as *const Type).as_ref() }
    }
}

/// Calls the C function at an address: `call_c!(address, fn(A, B) -> R, a, b)`.
macro_rules! call_c {
    ($address:expr, fn($($parameter:ty),*) $(-> $result:ty)? $(, $argument:expr)*) => {{
        // SAFETY: C gave the address as that of a function of this kind, and the arguments are as it expects.
        let function = unsafe { std::mem::transmute::<usize, extern "C" fn($($parameter),*) $(-> $result)?>($address) };
        function($($argument),*)
    }};
}
pub(crate) use call_c;

/// The address of a function.
macro_rules! address {
    ($function:expr) => {
        $function as *const () as usize
    };
}
pub(crate) use address;
