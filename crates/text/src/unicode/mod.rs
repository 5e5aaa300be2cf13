//! Unicode 16.0 character properties, as `str`'s methods and `re` define them.
//!
//! Functions take any `u32`; values past U+10FFFF behave like unassigned code points.

mod case;
#[rustfmt::skip]
mod tables;

pub use case::{
    CaseMapping, capitalize, casefold, full_casefold, full_lower, full_title, full_upper, is_lower_text, is_title_text,
    is_upper_text, lower, simple_lower, simple_upper, swapcase, title, upper,
};

use crate::Text;

pub const VERSION: &str = "16.0.0";

macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident: $($variant:ident)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl $name {
            /// The abbreviation that `unicodedata` returns.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($variant)),* }
            }
        }
    };
}

named_enum! {
    /// A general category.
    Category: Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Cs Co Cn
}

named_enum! {
    /// An East Asian width class.
    EastAsianWidth: F H W Na A N
}

const ALPHA: u16 = 1 << 0;
const DECIMAL: u16 = 1 << 1;
const DIGIT: u16 = 1 << 2;
const NUMERIC: u16 = 1 << 3;
const SPACE: u16 = 1 << 4;
const PRINTABLE: u16 = 1 << 5;
const IDENTIFIER_START: u16 = 1 << 6;
const IDENTIFIER_CONTINUE: u16 = 1 << 7;
const LOWER: u16 = 1 << 8;
const UPPER: u16 = 1 << 9;
const TITLE: u16 = 1 << 10;
const CASE_IGNORABLE: u16 = 1 << 11;

struct Record {
    flags: u16,
    category: Category,
    width: EastAsianWidth,
    digit: u8,
    /// Whether some case mapping has further code points, in `EXPANSIONS`.
    expands: bool,
    /// The distance to the first code point of the lower, upper, title and folded forms.
    deltas: [i32; 4],
}

const fn record(
    flags: u16,
    category: Category,
    width: EastAsianWidth,
    digit: u8,
    expands: bool,
    deltas: [i32; 4],
) -> Record {
    Record { flags, category, width, digit, expands, deltas }
}

#[inline]
const fn lookup(code: u32) -> &'static Record {
    let code = if code > 0x10ffff { 0x10ffff } else { code as usize };
    let block = tables::BLOCK_NUMBERS[code >> tables::BLOCK_SHIFT] as usize;
    let offset = code & ((1 << tables::BLOCK_SHIFT) - 1);
    &tables::RECORDS[tables::BLOCKS[block << tables::BLOCK_SHIFT | offset] as usize]
}

static LATIN1_FLAGS: [u16; 256] = {
    let mut flags = [0; 256];
    let mut code = 0;
    while code < flags.len() {
        flags[code] = lookup(code as u32).flags;
        code += 1;
    }
    flags
};

#[inline]
fn has_any(code: u32, mask: u16) -> bool {
    LATIN1_FLAGS.get(code as usize).map_or_else(|| lookup(code).flags, |&flags| flags) & mask != 0
}

macro_rules! predicates {
    ($($(#[$doc:meta])* $name:ident = $mask:expr;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(code: u32) -> bool {
            has_any(code, $mask)
        }
    )*};
}

predicates! {
    is_alpha = ALPHA;
    is_alnum = ALPHA | NUMERIC;
    is_decimal = DECIMAL;
    is_digit = DIGIT;
    is_numeric = NUMERIC;
    is_space = SPACE;
    is_printable = PRINTABLE;
    /// XID_Start, or the underscore.
    is_identifier_start = IDENTIFIER_START;
    /// XID_Continue.
    is_identifier_continue = IDENTIFIER_CONTINUE;
    is_lower = LOWER;
    is_upper = UPPER;
    /// A titlecase letter such as `ǅ`; uppercase letters do not count.
    is_title = TITLE;
    is_cased = LOWER | UPPER | TITLE;
    is_case_ignorable = CASE_IGNORABLE;
}

/// Whether `str.splitlines` breaks here.
#[inline]
pub fn is_line_break(code: u32) -> bool {
    matches!(code, 0x0a..=0x0d | 0x1c..=0x1e | 0x85 | 0x2028 | 0x2029)
}

/// Whitespace as `bytes` defines it. Unlike Rust's, it includes the vertical tab.
#[inline]
pub fn is_ascii_space(code: u32) -> bool {
    matches!(code, 0x09..=0x0d | 0x20)
}

#[inline]
pub fn decimal_value(code: u32) -> Option<u8> {
    is_decimal(code).then(|| lookup(code).digit)
}

pub fn digit_value(code: u32) -> Option<u8> {
    is_digit(code).then(|| lookup(code).digit)
}

pub fn category(code: u32) -> Category {
    lookup(code).category
}

pub fn east_asian_width(code: u32) -> EastAsianWidth {
    lookup(code).width
}

/// `str.isidentifier`.
pub fn is_identifier(text: Text<'_>) -> bool {
    let mut codes = text.chars();
    codes.next().is_some_and(is_identifier_start) && codes.all(is_identifier_continue)
}
