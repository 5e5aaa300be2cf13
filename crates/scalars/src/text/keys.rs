//! Dict keys that were lately read from documents and templates. Sharing them saves their memory, and the time to make
//! and hash them.

use std::cell::Cell;

use imugi_core::*;
use imugi_text::{Unit, with_units};

const COUNT: usize = 1024;

#[derive(Default)]
struct Slot {
    key: Field<Option<Obj<Str>>>,
    /// The slots of the key that last came after this one, and of the first key in its value.
    next: [Cell<u16>; 2],
}

pub struct Keys(Box<[Slot; COUNT]>);

impl Default for Keys {
    fn default() -> Keys {
        Keys(Box::new(std::array::from_fn(|_| Slot::default())))
    }
}

/// A place in a sequence of keys. Documents repeat their sequences, so it predicts the next key.
#[derive(Clone, Copy, Default)]
pub struct KeyTrail {
    slot: u16,
    is_nested: bool,
}

impl KeyTrail {
    /// The place at the start of the last key's value.
    pub fn nested(self) -> KeyTrail {
        KeyTrail { is_nested: true, ..self }
    }
}

/// A collision only loses the sharing, so a long key's ends and middle are enough.
#[inline(always)]
fn digest<U: Unit>(units: &[U]) -> u64 {
    let word = |bytes: &[u8], start: usize| {
        bytes[start..].first_chunk().map_or(0, |&chunk| u64::from(u32::from_le_bytes(chunk)))
    };
    match U::text(units) {
        Text::Latin1(bytes @ [_, _, _, _, ..]) => {
            let (last, inset) = (bytes.len() - 4, bytes.len() / 8 * 4);
            let middle = word(bytes, inset.min(4)) << 32 | word(bytes, last - inset / 2);
            (word(bytes, 0) << 32 | word(bytes, last)) ^ middle.rotate_left(21) ^ bytes.len() as u64
        }
        _ => units.iter().fold(0, |digest: u64, unit| digest.rotate_left(7) ^ u64::from(unit.code())),
    }
}

impl Keys {
    #[inline(always)]
    fn share_at<U: Unit>(&self, vm: &Vm, units: &[U]) -> (Obj<Str>, u16) {
        const LONGEST: usize = 64;
        let text = U::text(units);
        if units.len() > LONGEST {
            return (Str::from_text(vm, text), 0);
        }
        let index = (digest(units).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - COUNT.ilog2())) as usize;
        let slot = &self.0[index].key;
        let key = slot.get().filter(|key| key.text() == text).unwrap_or_else(|| {
            let key = Str::from_text(vm, text);
            slot.set(Some(key.clone()));
            key
        });
        (key, index as u16)
    }

    #[inline(always)]
    pub fn share<U: Unit>(&self, vm: &Vm, units: &[U]) -> Obj<Str> {
        self.share_at(vm, units).0
    }

    #[inline(always)]
    fn link(&self, trail: KeyTrail) -> &Cell<u16> {
        &self.0[usize::from(trail.slot) % COUNT].next[usize::from(trail.is_nested)]
    }

    /// As `share`, and notes that this key came next.
    pub fn follow<U: Unit>(&self, vm: &Vm, trail: &mut KeyTrail, units: &[U]) -> Obj<Str> {
        let (key, slot) = self.share_at(vm, units);
        self.link(*trail).set(slot);
        *trail = KeyTrail { slot, is_nested: false };
        key
    }

    /// The key that came next last time, if `is_there` accepts it.
    #[inline(always)]
    pub fn predict(&self, trail: &mut KeyTrail, is_there: impl FnOnce(&Str) -> bool) -> Option<Obj<Str>> {
        let slot = self.link(*trail).get();
        let key = self.0[usize::from(slot) % COUNT].key.get().filter(|key| is_there(key))?;
        *trail = KeyTrail { slot, is_nested: false };
        Some(key)
    }

    pub fn share_text(&self, vm: &Vm, text: Text<'_>) -> Obj<Str> {
        with_units!(text, |units| self.share(vm, units))
    }
}
