//! The normal forms.

use imugi_core::*;
use unicode_normalization::{
    IsNormalized, UnicodeNormalization, is_nfc_quick, is_nfd_quick, is_nfkc_quick, is_nfkd_quick,
};

use super::properties::{Version, in_table};
use super::tables::OLD_DECOMPOSITIONS;

#[derive(Clone, Copy)]
pub struct Form {
    composes: bool,
    is_compatible: bool,
}

impl Form {
    pub fn named(vm: &Vm, name: &Str) -> Result<Form> {
        match name.as_ascii() {
            Some(name @ ("NFC" | "NFD" | "NFKC" | "NFKD")) => {
                Ok(Form { composes: name.ends_with('C'), is_compatible: name.len() == 4 })
            }
            _ => Err(vm.value_error("invalid normalization form")),
        }
    }

    /// Whether text is in this form, if that can be told from each character alone.
    pub fn check(self, version: Version, text: &Str) -> Option<bool> {
        if text.is_ascii() || self.composes && !self.is_compatible && text.width() == 1 {
            return Some(true);
        } else if version == Version::Old {
            return None;
        }
        // Whatever is not assigned is as inert as a space.
        let characters =
            text.text().chars().map(|code| if code < 0x80 { ' ' } else { version.assigned(code).unwrap_or(' ') });
        let answer = match (self.composes, self.is_compatible) {
            (true, false) => is_nfc_quick(characters),
            (true, true) => is_nfkc_quick(characters),
            (false, false) => is_nfd_quick(characters),
            (false, true) => is_nfkd_quick(characters),
        };
        (answer != IsNormalized::Maybe).then_some(answer == IsNormalized::Yes)
    }

    fn convert(self, run: &mut Vec<char>, out: &mut TextBuilder) {
        match (self.composes, self.is_compatible, run.drain(..)) {
            (true, false, run) => out.extend(run.nfc().map(u32::from)),
            (true, true, run) => out.extend(run.nfkc().map(u32::from)),
            (false, false, run) => out.extend(run.nfd().map(u32::from)),
            (false, true, run) => out.extend(run.nfkd().map(u32::from)),
        }
    }

    pub fn apply(self, version: Version, text: Text<'_>) -> TextBuilder {
        let (mut out, mut run) = (TextBuilder::with_capacity(text.len()), Vec::new());
        for (index, code) in text.chars().enumerate() {
            let code = if version == Version::Old { in_table(&OLD_DECOMPOSITIONS, code).unwrap_or(code) } else { code };
            // ASCII only changes if a mark follows it.
            let is_settled = code < 0x80 && text.get(index + 1).is_none_or(|next| next < 0x300);
            match if is_settled { None } else { version.normalizable(code) } {
                Some(character) => run.push(character),
                None if run.is_empty() => out.push(code),
                None => {
                    self.convert(&mut run, &mut out);
                    out.push(code);
                }
            }
        }
        self.convert(&mut run, &mut out);
        out
    }
}
