//! The normal forms (Unicode Standard Annex 15). The library has the data, which is gathered here a page at a time.

use std::iter::once;
use std::sync::OnceLock;

use imugi_core::*;
use imugi_text::{Unit, with_units};
use unicode_normalization::char::{canonical_combining_class, compose, decompose_canonical, decompose_compatible};
use unicode_normalization::{IsNormalized, is_nfc_quick, is_nfd_quick, is_nfkc_quick, is_nfkd_quick};

use super::properties::{Version, in_table};
use super::tables::OLD_DECOMPOSITIONS;
use crate::hangul;

/// Each form's bit in `Traits::changes_in`.
const NFC: u8 = 1;
const NFKC: u8 = 2;
const NFD: u8 = 4;
const NFKD: u8 = 8;
/// The character may compose with one before it.
const JOINS: u8 = 16;

#[derive(Clone, Copy, Default)]
struct Traits {
    class: u8,
    changes_in: u8,
}

impl Traits {
    #[cold]
    fn gather(code: u32) -> Traits {
        let Some(character) = Version::Current.assigned(code) else { return Traits::default() };
        let only = || once(character);
        let answers = [
            (is_nfc_quick(only()), NFC),
            (is_nfkc_quick(only()), NFKC),
            (is_nfd_quick(only()), NFD),
            (is_nfkd_quick(only()), NFKD),
        ];
        let changes_in = answers.into_iter().fold(0, |bits, (answer, form)| match answer {
            IsNormalized::Yes => bits,
            IsNormalized::No => bits | form,
            IsNormalized::Maybe => bits | JOINS,
        });
        Traits { class: canonical_combining_class(character), changes_in }
    }

    #[inline(always)]
    fn of(code: u32) -> Traits {
        /// No later character has a class or a decomposition.
        static PAGES: [OnceLock<Box<[Traits; 128]>>; 0x600] = [const { OnceLock::new() }; 0x600];
        match (code, PAGES.get(code as usize >> 7)) {
            (..0xa0 | 0x3400..0xa000, _) | (_, None) => Traits::default(),
            _ if hangul::SYLLABLES.contains(&code) => Traits { class: 0, changes_in: NFD | NFKD },
            (_, Some(page)) => page
                .get_or_init(|| Box::new(std::array::from_fn(|index| Traits::gather(code & !127 | index as u32))))
                [code as usize & 127],
        }
    }
}

#[derive(Clone, Copy)]
pub struct Form(u8);

impl Form {
    pub fn named(vm: &Vm, name: &Str) -> Result<Form> {
        let found =
            [("NFC", NFC), ("NFKC", NFKC), ("NFD", NFD), ("NFKD", NFKD)].into_iter().find(|form| name.is(form.0));
        found.map(|form| Form(form.1)).ok_or_else(|| vm.value_error("invalid normalization form"))
    }

    fn composes(self) -> bool {
        self.0 & (NFC | NFKC) != 0
    }

    /// Whether text is in this form, if that can be told from each character alone.
    pub fn check(self, version: Version, text: &Str) -> Option<bool> {
        if text.is_ascii() || self.0 == NFC && text.width() == 1 {
            return Some(true);
        } else if version == Version::Old {
            return None;
        }
        let (mut seen, mut last_class) = (0, 0);
        let is_wrong = |code: u32| {
            let Traits { class, changes_in } = Traits::of(code);
            seen |= changes_in;
            changes_in & self.0 != 0 || std::mem::replace(&mut last_class, class) > class && class != 0
        };
        let is_wrong = with_units!(text.text(), |units| units.iter().map(|unit| unit.code()).any(is_wrong));
        (is_wrong || !self.composes() || seen & JOINS == 0).then_some(!is_wrong)
    }

    #[inline(always)]
    fn decompose(self, version: Version, code: u32, out: &mut Vec<u32>) {
        let is_compatible = self.0 & (NFKC | NFKD) != 0;
        if Traits::of(code).changes_in & if is_compatible { NFKD } else { NFD } == 0 {
            return out.push(code);
        }
        let corrected = if version == Version::Old { in_table(&OLD_DECOMPOSITIONS, code) } else { None };
        match (hangul::split(code), version.assigned(code).filter(|_| corrected.is_none())) {
            // It would only be put together again.
            (Some(_), _) if self.composes() => out.push(code),
            (Some(letters), _) => out.extend(hangul::jamo(letters)),
            (_, Some(character)) if is_compatible => decompose_compatible(character, |part| out.push(part.into())),
            (_, Some(character)) => decompose_canonical(character, |part| out.push(part.into())),
            (_, None) => out.push(corrected.unwrap_or(code)),
        }
    }

    pub fn apply(self, version: Version, text: Text<'_>) -> Vec<u32> {
        let mut codes = Vec::with_capacity(text.len() * 2);
        with_units!(text, |units| units.iter().for_each(|unit| self.decompose(version, unit.code(), &mut codes)));
        let class = |code: &u32| Traits::of(*code).class;
        codes
            .split_mut(|code| class(code) == 0)
            .filter(|marks| marks.len() > 1)
            .for_each(|marks| marks.sort_by_key(class));
        if self.composes() {
            recompose(&mut codes);
        }
        codes
    }
}

/// Joins each character to the last starter, unless one between them has as high a class.
fn recompose(codes: &mut Vec<u32>) {
    let (mut length, mut starter, mut last_class) = (0, None, 0);
    for index in 0..codes.len() {
        let (code, Traits { class, changes_in }) = (codes[index], Traits::of(codes[index]));
        if let Some(starter) =
            starter.filter(|&starter| changes_in & JOINS != 0 && (starter + 1 == length || last_class < class))
            && let Some(joined) =
                char::from_u32(codes[starter]).zip(char::from_u32(code)).and_then(|pair| compose(pair.0, pair.1))
        {
            codes[starter] = joined.into();
            continue;
        }
        if class == 0 {
            starter = Some(length);
        }
        (codes[length], last_class) = (code, class);
        length += 1;
    }
    codes.truncate(length);
}
