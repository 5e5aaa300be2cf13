//! `_codecs`.

use imugi_core::{Module, Obj, Result, Str, Value, Vm, function, functions};

use super::registry::{self, Direction};
use super::unicode::Wide;
use super::{Builtin, charmap, escapes, handlers, utf7};
use crate::Buffer;

type Encoded = Result<(Vec<u8>, usize)>;
type Decoded = Result<(Obj<Str>, usize)>;

/// Encodes an object with the named codec.
#[function(signature = "(obj, encoding='utf-8', errors='strict')")]
fn encode(vm: &Vm, obj: &Value, encoding: &str, errors: &str) -> Result<Value> {
    registry::apply(vm, &*registry::lookup(vm, encoding)?, Direction::Encode, obj, encoding, errors)
}

/// Decodes an object with the named codec.
#[function(signature = "(obj, encoding='utf-8', errors='strict')")]
fn decode(vm: &Vm, obj: &Value, encoding: &str, errors: &str) -> Result<Value> {
    registry::apply(vm, &*registry::lookup(vm, encoding)?, Direction::Decode, obj, encoding, errors)
}

#[function(signature = "(data, errors=None, /)")]
fn readbuffer_encode(vm: &Vm, data: &Value, _errors: Option<&str>) -> Encoded {
    escapes::source_bytes(vm, data).map(|bytes| (bytes.len(), bytes)).map(|(length, bytes)| (bytes, length))
}

macro_rules! narrow_codecs {
    ($($codec:ident $encode:ident $decode:ident)*) => {$(
        #[function(signature = "(str, errors=None, /)")]
        fn $encode(vm: &Vm, text: &Str, errors: Option<&str>) -> Encoded {
            let mut out = Vec::new();
            Builtin::$codec.encode(vm, text, errors.unwrap_or("strict"), &mut out).map(|()| (out, text.len()))
        }

        #[function(signature = "(data, errors=None, final=False, /)")]
        fn $decode(vm: &Vm, data: Buffer, errors: Option<&str>, is_final: bool) -> Decoded {
            Builtin::$codec.decode(vm, data.as_slice(), errors.unwrap_or("strict"), is_final)
        }
    )*};
}

narrow_codecs!(Utf8 utf_8_encode utf_8_decode Ascii ascii_encode ascii_decode Latin1 latin_1_encode latin_1_decode);

macro_rules! wide_codecs {
    ($($encode:ident $decode:ident $unit:literal $order:literal;)*) => {$(
        #[function(signature = "(str, errors=None, byteorder=0, /)")]
        fn $encode(vm: &Vm, text: &Str, errors: Option<&str>, byteorder: Option<i32>) -> Encoded {
            let wide = Wide { unit: $unit, order: byteorder.unwrap_or($order) };
            Ok((wide.encode(vm, text, errors.unwrap_or("strict"))?, text.len()))
        }

        #[function(signature = "(data, errors=None, final=False, /)")]
        fn $decode(vm: &Vm, data: Buffer, errors: Option<&str>, is_final: bool) -> Decoded {
            let wide = Wide { unit: $unit, order: $order };
            wide.decode(vm, data.as_slice(), errors.unwrap_or("strict"), is_final).map(|(text, used, _)| (text, used))
        }
    )*};
}

wide_codecs! {
    utf_16_encode utf_16_decode 2 0;
    utf_16_le_encode utf_16_le_decode 2 -1;
    utf_16_be_encode utf_16_be_decode 2 1;
    utf_32_encode utf_32_decode 4 0;
    utf_32_le_encode utf_32_le_decode 4 -1;
    utf_32_be_encode utf_32_be_decode 4 1;
}

#[function(signature = "(data, errors=None, byteorder=0, final=False, /)")]
fn utf_16_ex_decode(
    vm: &Vm,
    data: Buffer,
    errors: Option<&str>,
    order: i32,
    is_final: bool,
) -> Result<(Obj<Str>, usize, i32)> {
    Wide { unit: 2, order }.decode(vm, data.as_slice(), errors.unwrap_or("strict"), is_final)
}

#[function(signature = "(data, errors=None, byteorder=0, final=False, /)")]
fn utf_32_ex_decode(
    vm: &Vm,
    data: Buffer,
    errors: Option<&str>,
    order: i32,
    is_final: bool,
) -> Result<(Obj<Str>, usize, i32)> {
    Wide { unit: 4, order }.decode(vm, data.as_slice(), errors.unwrap_or("strict"), is_final)
}

pub(crate) fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let natives = functions![
        registry::register,
        registry::unregister,
        registry::lookup,
        handlers::register_error,
        handlers::lookup_error,
        handlers::_unregister_error,
        encode,
        decode,
        readbuffer_encode,
        utf_8_encode,
        utf_8_decode,
        ascii_encode,
        ascii_decode,
        latin_1_encode,
        latin_1_decode,
        utf_16_encode,
        utf_16_decode,
        utf_16_le_encode,
        utf_16_le_decode,
        utf_16_be_encode,
        utf_16_be_decode,
        utf_16_ex_decode,
        utf_32_encode,
        utf_32_decode,
        utf_32_le_encode,
        utf_32_le_decode,
        utf_32_be_encode,
        utf_32_be_decode,
        utf_32_ex_decode,
        utf7::utf_7_encode,
        utf7::utf_7_decode,
        charmap::charmap_build,
        charmap::charmap_encode,
        charmap::charmap_decode,
        escapes::escape_encode,
        escapes::escape_decode,
        escapes::unicode_escape_encode,
        escapes::unicode_escape_decode,
        escapes::raw_unicode_escape_encode,
        escapes::raw_unicode_escape_decode,
    ];
    module.add_functions(vm, natives);
    Ok(())
}
