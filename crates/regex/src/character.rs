//! What case, word characters and the other categories mean under each of `re`'s three flag modes.

use std::sync::OnceLock;

use imugi_text::unicode;

/// `_sre.ascii_iscased`.
pub fn ascii_is_cased(code: u32) -> bool {
    u8::try_from(code).is_ok_and(|byte| byte.is_ascii_alphabetic())
}

/// `_sre.ascii_tolower`.
pub fn ascii_to_lower(code: u32) -> u32 {
    if ascii_is_cased(code) { code | 0x20 } else { code }
}

/// `_sre.unicode_iscased`.
pub fn unicode_is_cased(code: u32) -> bool {
    unicode::simple_lower(code) != code || unicode::simple_upper(code) != code
}

/// `_sre.unicode_tolower`.
pub fn unicode_to_lower(code: u32) -> u32 {
    unicode::simple_lower(code)
}

/// Applies a function of `<ctype.h>`, if `code` is a byte.
fn ctype(function: unsafe extern "C" fn(libc::c_int) -> libc::c_int, code: u32) -> Option<u32> {
    // SAFETY: this module passes only `<ctype.h>` functions, which accept any `unsigned char`.
    u8::try_from(code).ok().map(|byte| unsafe { function(byte.into()) } as u32)
}

pub(crate) fn locale_to_upper(code: u32) -> u32 {
    ctype(libc::toupper, code).unwrap_or(code)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Ascii,
    /// Follows the C locale at the time of matching, so its answers are never cached.
    Locale,
    Unicode,
}

impl Mode {
    pub fn to_lower(self, code: u32) -> u32 {
        match self {
            Self::Ascii => ascii_to_lower(code),
            Self::Locale => ctype(libc::tolower, code).unwrap_or(code),
            Self::Unicode => unicode_to_lower(code),
        }
    }

    #[inline]
    pub fn is_word(self, code: u32) -> bool {
        code == u32::from('_')
            || match self {
                Self::Ascii => code < 0x80 && unicode::is_alnum(code),
                Self::Locale => ctype(libc::isalnum, code).is_some_and(|answer| answer != 0),
                Self::Unicode => unicode::is_alnum(code),
            }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Category {
    Digit(Mode),
    Space(Mode),
    Word(Mode),
    LineBreak(Mode),
}

impl Category {
    /// Decodes one of `CHCODES`, with whether it is negated.
    pub fn decode(word: u32) -> Option<(Self, bool)> {
        use {Category::*, Mode::*};
        const PAIRS: [Category; 9] = [
            Digit(Ascii),
            Space(Ascii),
            Word(Ascii),
            LineBreak(Ascii),
            Word(Locale),
            Digit(Unicode),
            Space(Unicode),
            Word(Unicode),
            LineBreak(Unicode),
        ];
        Some((*PAIRS.get(word as usize / 2)?, word % 2 == 1))
    }

    pub fn mode(self) -> Mode {
        let (Self::Digit(mode) | Self::Space(mode) | Self::Word(mode) | Self::LineBreak(mode)) = self;
        mode
    }

    /// What `contains` says of each Latin-1 character. It must not depend on the locale.
    pub fn latin1_table(self) -> &'static [bool; 256] {
        static TABLES: [[OnceLock<[bool; 256]>; 2]; 4] = [const { [const { OnceLock::new() }; 2] }; 4];
        let kind = match self {
            Self::Digit(_) => 0,
            Self::Space(_) => 1,
            Self::Word(_) => 2,
            Self::LineBreak(_) => 3,
        };
        TABLES[kind][usize::from(self.mode() == Mode::Unicode)]
            .get_or_init(|| std::array::from_fn(|code| self.contains(code as u32)))
    }

    #[inline]
    pub fn contains(self, code: u32) -> bool {
        match self {
            Self::Digit(mode) => (code < 0x80 || mode == Mode::Unicode) && unicode::is_decimal(code),
            Self::Space(Mode::Unicode) => unicode::is_space(code),
            Self::Space(_) => unicode::is_ascii_space(code),
            Self::Word(mode) => mode.is_word(code),
            Self::LineBreak(Mode::Unicode) => unicode::is_line_break(code),
            Self::LineBreak(_) => code == u32::from('\n'),
        }
    }
}
