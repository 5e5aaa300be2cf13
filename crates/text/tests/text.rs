//! The string algorithms against naive definitions and known Python results.

use std::ops::Range;

use imugi_text::split::{self, Dialect, Ends};
use imugi_text::{Text, TextBuilder, from_utf8_surrogatepass, quote, search, unicode};

fn apply(function: impl Fn(Text<'_>) -> TextBuilder, input: &str) -> String {
    function(TextBuilder::from(input).as_text()).to_string()
}

fn pieces(source: &str, ranges: impl Iterator<Item = Range<usize>>) -> Vec<&str> {
    ranges.map(|range| &source[range]).collect()
}

#[test]
fn search_agrees_with_a_naive_scan_at_every_width() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut word = |most| -> Vec<u8> { (0..random.usize(..most)).map(|_| u8::from(random.u8(..6) == 0)).collect() };
        let (text, needle) = (word(400), word(14));
        let places: Vec<_> = (0..=text.len()).filter(|&start| text[start..].starts_with(&needle)).collect();
        let wide_text: Vec<u16> = text.iter().map(|&byte| byte.into()).collect();
        let wide_needle: Vec<u32> = needle.iter().map(|&byte| byte.into()).collect();
        let count = search::count(Text::Latin1(&text), Text::Latin1(&needle));
        for text in [Text::Latin1(&text), Text::Ucs2(&wide_text)] {
            for needle in [Text::Latin1(&needle), Text::Ucs4(&wide_needle)] {
                assert_eq!(search::find(text, needle), places.first().copied());
                assert_eq!(search::rfind(text, needle), places.last().copied());
                assert_eq!(search::count(text, needle), count);
            }
        }
    }
}

#[test]
fn builder_stays_narrow_and_surrogates_survive_utf8() {
    assert!(matches!(TextBuilder::from(Text::Ucs4(&[0xe9])).as_text(), Text::Latin1([0xe9])));
    let text = Text::Ucs4(&[0x41, 0xe9, 0xd800, 0xdc00, 0x20ac, 0x1f600]);
    assert_eq!(from_utf8_surrogatepass(&text.to_utf8_surrogatepass()).unwrap().as_text(), text);
    assert_eq!(text.to_utf8(), Err(2));
    assert_eq!(from_utf8_surrogatepass(b"a\xed\xa0").unwrap_err().valid_up_to, 1);
}

#[test]
fn splitting() {
    let source = " a b\x1cc \r\n";
    let (text, space) = (Text::ascii(source), Text::ascii(" "));
    assert_eq!(pieces(source, split::split(text, space, 2)), ["", "a", "b\x1cc \r\n"]);
    assert_eq!(pieces(source, split::rsplit(text, space, 1)), ["\r\n", " a b\x1cc"]);
    assert_eq!(pieces(source, split::split_whitespace(text, Dialect::Bytes, usize::MAX)), ["a", "b\x1cc"]);
    assert_eq!(pieces(source, split::rsplit_whitespace(text, Dialect::Str, 1)), ["c", " a b"]);
    assert_eq!(pieces(source, split::splitlines(text, Dialect::Str, false)), [" a b", "c "]);
    assert_eq!(split::strip(text, None, Dialect::Str, Ends::Both), 1..6);
    assert_eq!(apply(|text| split::expandtabs(text, 4).unwrap(), "a\tb\n\tc"), "a   b\n    c");
    assert_eq!(apply(|text| split::expandtabs(text, 0).unwrap(), "a\tb"), "ab");
    assert_eq!(apply(|text| search::replace(text, (Text::EMPTY, 0), space, 9).unwrap(), "a€"), " a € ");
}

#[test]
fn case_mappings_expand_and_know_final_sigma() {
    assert_eq!(apply(unicode::lower, "ΟΔΟΣ Σ İ"), "οδος σ i\u{307}");
    assert_eq!(apply(unicode::upper, "straße ΐ"), "STRASSE Ι\u{308}\u{301}");
    assert_eq!(apply(unicode::title, "ǆa they're ﬁne"), "ǅa They'Re Fine");
    assert_eq!(apply(unicode::swapcase, "aB1"), "Ab1");
    assert!(unicode::is_title_text(Text::ascii("Ab C1")) && !unicode::is_title_text(Text::ascii("AB")));
    assert_eq!(unicode::decimal_value(0x0667), Some(7));
}

#[test]
fn quoting() {
    let mut out = TextBuilder::new();
    quote::repr_str(&mut out, Text::Ucs2(&[0x27, 0x0a, 0xe9, 0xad, 0xd800]));
    quote::repr_bytes(&mut out, b"'\"\xe9");
    assert_eq!(out.to_string(), r#""'\né\xad\ud800"b'\'"\xe9'"#);
}
