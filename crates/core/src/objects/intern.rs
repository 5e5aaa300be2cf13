//! The process's table of interned strings. Names are immortal, so caches and shapes identify them by address.

use std::cell::RefCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::HashTable;
use imugi_text::Text;

use super::string::{INTERNED, hash_bytes};
use crate::{Obj, Object, Str, Vm};

static TABLE: Mutex<HashTable<&'static Str>> = Mutex::new(HashTable::new());

const START_UP_NAMES: usize = 3500;

/// Whether there have been several interpreters. Counts are not atomic, so then the table holds immortal strings only.
static IS_SHARED: AtomicBool = AtomicBool::new(false);

/// Where an interpreter then keeps its other interned strings.
#[derive(Default)]
struct OwnTable(RefCell<HashTable<Obj<Str>>>);

/// Call it before making a second interpreter.
pub fn share_interned_strings() {
    if !IS_SHARED.swap(true, Relaxed) {
        TABLE.lock().unwrap().iter().for_each(|string| string.head.make_immortal());
    }
}

fn intern_privately(string: &Str) -> Obj<Str> {
    let (mut table, hash) = (Vm::current().state::<OwnTable>().0.borrow_mut(), string.hash() as u64);
    if let Some(known) =
        table.find(hash, |known| known.equals(string)).map(|known| &**known).or_else(|| string.interned())
    {
        return known.to_obj();
    }
    if table.len() == table.capacity() {
        table.retain(|known| !known.as_value().is_unique());
        let kept = table.len();
        table.reserve(kept, |known| known.hash() as u64);
    }
    table.insert_unique(hash, string.to_obj(), |known| known.hash() as u64).get().clone()
}

/// The interned, immortal string for a literal: `&'static Str`.
#[macro_export]
macro_rules! name {
    ($text:expr) => {{
        static NAME: ::std::sync::OnceLock<&'static $crate::Str> = ::std::sync::OnceLock::new();
        $crate::Str::intern_once(&NAME, $text)
    }};
}

fn short(text: Text<'_>) -> Option<&'static Str> {
    match text.len() {
        0 => Some(Str::empty()),
        1 => u8::try_from(text.at(0)).ok().map(Str::latin1_char),
        _ => None,
    }
}

fn intern_text(text: Text<'_>, hash: i64) -> &'static Str {
    short(text).unwrap_or_else(|| {
        let mut table = TABLE.lock().unwrap();
        if table.capacity() == 0 {
            *table = HashTable::with_capacity(START_UP_NAMES);
        }
        let entry = table.entry(hash as u64, |known| known.text() == text, |known| known.hash() as u64);
        let string = *entry.or_insert_with(|| Str::leak(text, hash)).get();
        string.head.make_immortal();
        string
    })
}

pub(super) fn remove(string: &Str) {
    if let Ok(entry) =
        TABLE.lock().unwrap().find_entry(string.hash() as u64, |known| known.address() == string.address())
    {
        entry.remove();
    }
}

impl Vm {
    /// How many strings are interned.
    pub fn interned_count(&self) -> usize {
        TABLE.lock().unwrap().len()
    }
}

impl Str {
    /// The interned string with this text, which is never freed.
    pub fn intern(text: &str) -> &'static Str {
        if text.is_ascii() { Str::intern_latin1(text.as_bytes()) } else { Str::new(Vm::current(), text).to_name() }
    }

    /// As `intern`, with a byte for each character.
    pub fn intern_latin1(bytes: &[u8]) -> &'static Str {
        intern_text(Text::Latin1(bytes), hash_bytes(bytes))
    }

    /// As `intern_weakly`, but it makes no string if there is one.
    pub fn intern_latin1_weakly(vm: &Vm, bytes: &[u8]) -> Obj<Str> {
        let (text, hash) = (Text::Latin1(bytes), hash_bytes(bytes));
        let known = TABLE.lock().unwrap().find(hash as u64, |known| known.text() == text).map(|known| known.to_obj());
        known.unwrap_or_else(|| {
            let string = Str::from_text(vm, text);
            string.hash.set(hash);
            string.intern_weakly()
        })
    }

    #[doc(hidden)]
    #[inline]
    pub fn intern_once(cache: &std::sync::OnceLock<&'static Str>, text: &str) -> &'static Str {
        cache.get_or_init(|| Str::intern(text))
    }

    /// The interned string that equals this one, which is never freed.
    #[inline]
    pub fn to_name(&self) -> &'static Str {
        self.as_name().unwrap_or_else(|| intern_text(self.text(), self.hash()))
    }

    #[inline(always)]
    fn as_name(&self) -> Option<&'static Str> {
        // SAFETY: an immortal object is never freed.
        (self.is_interned() && self.head.is_immortal()).then(|| unsafe { &*std::ptr::from_ref(self) })
    }

    #[inline(always)]
    pub fn is_interned(&self) -> bool {
        self.state.get() & INTERNED != 0
    }

    /// What `to_name` would return, if some code has already used this text as a name.
    #[inline]
    pub fn interned(&self) -> Option<&'static Str> {
        let find = || TABLE.lock().unwrap().find(self.hash() as u64, |known| known.equals(self))?.as_name();
        self.as_name().or_else(|| short(self.text())).or_else(find)
    }

    /// `sys.intern` of an exact `str`. The result is freed like any other string.
    pub fn intern_weakly(&self) -> Obj<Str> {
        if self.is_interned() {
            return self.to_obj();
        } else if IS_SHARED.load(Relaxed) {
            return intern_privately(self);
        }
        let mut table = TABLE.lock().unwrap();
        let entry = table.entry(self.hash() as u64, |known| known.equals(self), |known| known.hash() as u64);
        let insert = || {
            self.state.set(self.state.get() | 1);
            // SAFETY: the string leaves the table when it is dropped.
            unsafe { &*std::ptr::from_ref(self) }
        };
        entry.or_insert_with(insert).get().to_obj()
    }
}
