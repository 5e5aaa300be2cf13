//! Dict keys that were read lately. Sharing them saves their memory, and the time to make and hash them.

use std::cell::Cell;

use imugi_core::*;
use imugi_text::Unit;

const COUNT: usize = 1024;
pub const MAX_KEY: usize = 64;

pub struct Keys(Box<[Cell<Option<Obj<Str>>>; COUNT]>);

impl Default for Keys {
    fn default() -> Keys {
        Keys(Box::new([const { Cell::new(None) }; COUNT]))
    }
}

/// A collision only loses the sharing, so a long key's ends and middle are enough.
#[inline(always)]
fn digest<U: Unit>(units: &[U]) -> u64 {
    let Text::Latin1(bytes @ [_, _, _, _, _, _, _, _, ..]) = U::text(units) else {
        return units.iter().fold(0, |digest: u64, unit| digest.rotate_left(7) ^ u64::from(unit.code()));
    };
    let word = |start: usize| bytes[start..].first_chunk().map_or(0, |&chunk| u64::from_le_bytes(chunk));
    word(0) ^ word(bytes.len() / 2 - 4).rotate_left(21) ^ word(bytes.len() - 8).rotate_left(43)
}

impl Keys {
    #[inline]
    pub fn share<U: Unit>(&self, vm: &Vm, units: &[U]) -> Obj<Str> {
        let index = digest(units).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - COUNT.ilog2());
        let (slot, text) = (&self.0[index as usize], U::text(units));
        let key = slot.take().filter(|key| key.text() == text).unwrap_or_else(|| Str::from_text(vm, text));
        slot.set(Some(key.clone()));
        key
    }
}
