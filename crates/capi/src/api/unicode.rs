//! The properties of characters. C asks for them without the lock.

use imugi_text::unicode;

use crate::prelude::*;

macro_rules! properties {
    ($($name:ident $function:ident -> $ty:ty;)*) => {$(
        #[api]
        fn $name(code: u32) -> $ty {
            if code > 0x10_ffff { Default::default() } else { unicode::$function(code) }
        }
    )*};
}

properties! {
    _PyUnicode_IsAlpha is_alpha -> bool;
    _PyUnicode_IsDecimalDigit is_decimal -> bool;
    _PyUnicode_IsDigit is_digit -> bool;
    _PyUnicode_IsLinebreak is_line_break -> bool;
    _PyUnicode_IsLowercase is_lower -> bool;
    _PyUnicode_IsNumeric is_numeric -> bool;
    _PyUnicode_IsPrintable is_printable -> bool;
    _PyUnicode_IsTitlecase is_title -> bool;
    _PyUnicode_IsUppercase is_upper -> bool;
    _PyUnicode_IsWhitespace is_space -> bool;
    _PyUnicode_ToLowercase simple_lower -> u32;
    _PyUnicode_ToUppercase simple_upper -> u32;
}

#[api]
fn _PyUnicode_ToDecimalDigit(code: u32) -> c_int {
    unicode::decimal_value(code.min(0x10_ffff)).map_or(-1, c_int::from)
}

#[api]
fn _PyUnicode_ToDigit(code: u32) -> c_int {
    unicode::digit_value(code.min(0x10_ffff)).map_or(-1, c_int::from)
}
