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

    pub fn split(code: u32) -> Option<[u32; 3]> {
        let index = SYLLABLES.contains(&code).then(|| code - SYLLABLES.start)?;
        Some([index / (VOWELS * FINALS), index / FINALS % VOWELS, index % FINALS])
    }
}
