//! The Unicode database and the CJK codecs: `unicodedata`, `_multibytecodec` and the `_codecs_*` modules.

mod cjk;
mod database;

use imugi_support::Initializer;

pub static MODULES: &[(&str, Initializer)] = &[
    ("_codecs_cn", cjk::initialize_codecs),
    ("_codecs_hk", cjk::initialize_codecs),
    ("_codecs_iso2022", cjk::initialize_codecs),
    ("_codecs_jp", cjk::initialize_codecs),
    ("_codecs_kr", cjk::initialize_codecs),
    ("_codecs_tw", cjk::initialize_codecs),
    ("_multibytecodec", cjk::initialize),
    ("unicodedata", database::initialize),
];

/// Hangul syllables are numbered by their initial, their vowel, and their final if they have one.
mod hangul {
    pub const SYLLABLES: std::ops::Range<u32> = 0xac00..0xd7a4;
    pub const VOWELS: u32 = 21;
    pub const FINALS: u32 = 28;

    /// The conjoining letters that a syllable decomposes to.
    pub fn jamo([initial, vowel, last]: [u32; 3]) -> impl Iterator<Item = u32> {
        [0x1100 + initial, 0x1161 + vowel, 0x11a7 + last].into_iter().take(if last == 0 { 2 } else { 3 })
    }

    pub fn split(code: u32) -> Option<[u32; 3]> {
        let index = SYLLABLES.contains(&code).then(|| code - SYLLABLES.start)?;
        Some([index / (VOWELS * FINALS), index / FINALS % VOWELS, index % FINALS])
    }
}
