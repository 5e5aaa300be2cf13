//! Dict keys that were lately read from documents and templates. Sharing them saves their memory, and the time to make
//! and hash them.

use std::cell::Cell;

use imugi_core::*;
use imugi_text::{Unit, with_units};

const COUNT: usize = 1024;

pub struct Keys(Box<[Cell<Option<Obj<Str>>>; COUNT]>);

impl Default for Keys {
    fn default() -> Keys {
        Keys(Box::new([const { Cell::new(None) }; COUNT]))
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
    pub fn share<U: Unit>(&self, vm: &Vm, units: &[U]) -> Obj<Str> {
        const LONGEST: usize = 64;
        let text = U::text(units);
        if units.len() > LONGEST {
            return Str::from_text(vm, text);
        }
        let slot = &self.0[(digest(units).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - COUNT.ilog2())) as usize];
        let key = slot.take().filter(|key| key.text() == text).unwrap_or_else(|| Str::from_text(vm, text));
        slot.set(Some(key.clone()));
        key
    }

    pub fn share_text(&self, vm: &Vm, text: Text<'_>) -> Obj<Str> {
        with_units!(text, |units| self.share(vm, units))
    }
}
