//! Case mappings of code points and of whole strings.

use super::{LOWER, TITLE, UPPER, has_any, is_case_ignorable, is_cased, is_lower, is_upper, lookup, tables};
use crate::{Text, TextBuilder};

/// Indexes a record's mappings.
#[derive(Clone, Copy)]
enum Form {
    Lower,
    Upper,
    Title,
    Folded,
}

/// The one to three code points that a character maps to.
pub type CaseMapping = std::iter::Take<std::array::IntoIter<u32, 3>>;

#[inline]
fn map(code: u32, form: Form) -> CaseMapping {
    let record = lookup(code);
    let first = code.wrapping_add_signed(record.deltas[form as usize]);
    let mut tail = [0; 2];
    if record.expands
        && let Ok(index) = tables::EXPANSIONS.binary_search_by_key(&code, |entry| entry.0.into())
    {
        tail = tables::EXPANSIONS[index].1[form as usize].map(u32::from);
    }
    [first, tail[0], tail[1]].into_iter().take(1 + usize::from(tail[0] != 0) + usize::from(tail[1] != 0))
}

/// The first code point of the lowercase form, which is what `re` compares.
#[inline]
pub fn simple_lower(code: u32) -> u32 {
    match code {
        ..0x80 => (code as u8).to_ascii_lowercase().into(),
        _ => code.wrapping_add_signed(lookup(code).deltas[Form::Lower as usize]),
    }
}

/// The first code point of the uppercase form, so `ß` gives `S`, as in CPython.
#[inline]
pub fn simple_upper(code: u32) -> u32 {
    match code {
        ..0x80 => (code as u8).to_ascii_uppercase().into(),
        _ => code.wrapping_add_signed(lookup(code).deltas[Form::Upper as usize]),
    }
}

/// The lowercase form, without regard to context.
pub fn full_lower(code: u32) -> CaseMapping {
    map(code, Form::Lower)
}

pub fn full_upper(code: u32) -> CaseMapping {
    map(code, Form::Upper)
}

pub fn full_title(code: u32) -> CaseMapping {
    map(code, Form::Title)
}

pub fn full_casefold(code: u32) -> CaseMapping {
    map(code, Form::Folded)
}

/// Whether the character at `index` ends a word, in the sense of Unicode's Final_Sigma condition.
fn ends_word(text: Text<'_>, index: usize) -> bool {
    let counts = |code: &u32| !is_case_ignorable(*code);
    text.slice(..index).chars().rfind(counts).is_some_and(is_cased)
        && !text.slice(index + 1..).chars().find(counts).is_some_and(is_cased)
}

/// Maps each character to the form that `choose` picks for it.
#[inline]
fn convert(text: Text<'_>, mut choose: impl FnMut(u32) -> Option<Form>) -> TextBuilder {
    if let Text::Latin1(bytes) = text
        && bytes.is_ascii()
    {
        let converted = bytes.iter().map(|&byte| match choose(byte.into()) {
            Some(Form::Lower | Form::Folded) => byte.to_ascii_lowercase(),
            Some(Form::Upper | Form::Title) => byte.to_ascii_uppercase(),
            None => byte,
        });
        return TextBuilder::from_latin1(converted.collect());
    }
    let mut out = TextBuilder::with_capacity(text.len());
    for (index, code) in text.chars().enumerate() {
        match choose(code) {
            Some(Form::Lower) if code == 'Σ' as u32 && ends_word(text, index) => out.push_char('ς'),
            Some(Form::Lower | Form::Folded) if code < 0x80 => out.push((code as u8).to_ascii_lowercase().into()),
            Some(_) if code < 0x80 => out.push((code as u8).to_ascii_uppercase().into()),
            Some(form) => match lookup(code) {
                record if record.expands => out.extend(map(code, form)),
                record => out.push(code.wrapping_add_signed(record.deltas[form as usize])),
            },
            None => out.push(code),
        }
    }
    out
}

/// `str.lower`.
pub fn lower(text: Text<'_>) -> TextBuilder {
    convert(text, |_| Some(Form::Lower))
}

/// `str.upper`.
pub fn upper(text: Text<'_>) -> TextBuilder {
    convert(text, |_| Some(Form::Upper))
}

/// `str.casefold`.
pub fn casefold(text: Text<'_>) -> TextBuilder {
    convert(text, |_| Some(Form::Folded))
}

/// `str.title`.
pub fn title(text: Text<'_>) -> TextBuilder {
    let mut in_word = false;
    convert(text, |code| Some(if std::mem::replace(&mut in_word, is_cased(code)) { Form::Lower } else { Form::Title }))
}

/// `str.capitalize`.
pub fn capitalize(text: Text<'_>) -> TextBuilder {
    let mut form = Form::Title;
    convert(text, |_| Some(std::mem::replace(&mut form, Form::Lower)))
}

/// `str.swapcase`.
pub fn swapcase(text: Text<'_>) -> TextBuilder {
    convert(text, |code| if is_upper(code) { Some(Form::Lower) } else { is_lower(code).then_some(Form::Upper) })
}

/// `str.islower`.
pub fn is_lower_text(text: Text<'_>) -> bool {
    text.chars().any(is_lower) && !text.chars().any(|code| has_any(code, UPPER | TITLE))
}

/// `str.isupper`.
pub fn is_upper_text(text: Text<'_>) -> bool {
    text.chars().any(is_upper) && !text.chars().any(|code| has_any(code, LOWER | TITLE))
}

/// `str.istitle`.
pub fn is_title_text(text: Text<'_>) -> bool {
    let mut in_word = false;
    let fits = |code| {
        let was_in_word = std::mem::replace(&mut in_word, is_cased(code));
        !in_word || is_lower(code) == was_in_word
    };
    text.chars().all(fits) && text.chars().any(is_cased)
}
