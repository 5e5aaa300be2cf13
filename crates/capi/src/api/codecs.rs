//! Encoding and decoding.

use std::borrow::Cow;

use imugi_scalars::{Buffer, codecs, fs_decode, fs_encode};

use super::{call_module, or_none, size};
use crate::prelude::*;

/// What a converter returns to be called again, with null, if parsing fails later.
const CLEANUP_SUPPORTED: c_int = 0x20000;

#[inline]
pub fn from_utf8(vm: &Vm, bytes: &[u8], errors: &str) -> Result<Obj<Str>> {
    str::from_utf8(bytes).map_or_else(|_| codecs::decode(vm, bytes, "utf-8", errors), |text| Ok(Str::new(vm, text)))
}

pub fn handler(errors: Option<CText>) -> Cow<'static, str> {
    errors.map_or("strict".into(), CText::lossy)
}

pub fn codec(encoding: Option<CText>) -> Cow<'static, str> {
    encoding.map_or("utf-8".into(), CText::lossy)
}

#[api]
fn PyUnicode_Decode(
    vm: &Vm,
    bytes: CArray<u8>,
    length: isize,
    encoding: Option<CText>,
    errors: Option<CText>,
) -> Result<Obj<Str>> {
    codecs::decode(vm, bytes.take(size(vm, length)?), &codec(encoding), &handler(errors))
}

#[api]
fn PyUnicode_FromEncodedObject(
    vm: &Vm,
    object: Ref,
    encoding: Option<CText>,
    errors: Option<CText>,
) -> Result<Obj<Str>> {
    if object.get::<Str>().is_some() {
        return Err(vm.type_error("decoding str is not supported"));
    }
    codecs::decode(vm, &Buffer::get(vm, &object)?.to_vec(), &codec(encoding), &handler(errors))
}

#[api]
fn PyUnicode_AsEncodedString(vm: &Vm, text: Ref, encoding: Option<CText>, errors: Option<CText>) -> Result<Obj<Bytes>> {
    codecs::encode(vm, text.require(vm)?, &codec(encoding), &handler(errors))
}

#[api]
fn PyUnicode_DecodeUTF8(vm: &Vm, bytes: CArray<u8>, length: isize, errors: Option<CText>) -> Result<Obj<Str>> {
    from_utf8(vm, bytes.take(size(vm, length)?), &handler(errors))
}

macro_rules! codecs {
    ($($encoding:literal $encode:ident $($decode:ident)?;)*) => {$(
        #[api]
        fn $encode(vm: &Vm, text: Ref) -> Result<Obj<Bytes>> {
            PyUnicode_AsEncodedString(vm, text, Some(CText::literal($encoding)), None)
        }

        $(#[api]
        fn $decode(vm: &Vm, bytes: CArray<u8>, length: isize, errors: Option<CText>) -> Result<Obj<Str>> {
            PyUnicode_Decode(vm, bytes, length, Some(CText::literal($encoding)), errors)
        })?
    )*};
}

codecs! {
    c"utf-8" PyUnicode_AsUTF8String;
    c"utf-16" PyUnicode_AsUTF16String;
    c"utf-32" PyUnicode_AsUTF32String;
    c"ascii" PyUnicode_AsASCIIString PyUnicode_DecodeASCII;
    c"latin-1" PyUnicode_AsLatin1String PyUnicode_DecodeLatin1;
    c"unicode-escape" PyUnicode_AsUnicodeEscapeString PyUnicode_DecodeUnicodeEscape;
    c"raw-unicode-escape" PyUnicode_AsRawUnicodeEscapeString PyUnicode_DecodeRawUnicodeEscape;
}

/// `order` is negative for little-endian, positive for big-endian, and zero to go by a mark, which then sets it.
fn decode_wide(
    vm: &Vm,
    function: &str,
    bytes: &[u8],
    errors: Option<CText>,
    order: Option<&mut c_int>,
    consumed: Out<isize>,
) -> Result<Value> {
    let args = [
        Bytes::new(vm, bytes).into(),
        Str::new(vm, &handler(errors)).into(),
        order.as_deref().map_or(0, |order| *order).into(),
        (!consumed.is_wanted()).into(),
    ];
    let result = call_module(vm, "_codecs", function, &args)?;
    if let Some(order) = order {
        *order = vm.to_clamped_index(&vm.get_item(&result, &2.into())?)? as c_int;
    }
    decoded_part(vm, &result, consumed)
}

/// Takes apart what a decoding function of `_codecs` returns.
fn decoded_part(vm: &Vm, result: &Value, consumed: Out<isize>) -> Result<Value> {
    consumed.set(vm.to_clamped_index(&vm.get_item(result, &1.into())?)?);
    vm.get_item(result, &0.into())
}

/// A caller that asks how much was consumed may end in the middle of a character.
macro_rules! wide_decoders {
    ($($function:literal $whole:ident $partial:ident;)*) => {$(
        #[api]
        fn $whole(vm: &Vm, bytes: CArray<u8>, length: usize, errors: Option<CText>, order: Option<&mut c_int>) -> Result<Value> {
            $partial(vm, bytes, length, errors, order, Out::UNWANTED)
        }

        #[api]
        fn $partial(
            vm: &Vm,
            bytes: CArray<u8>,
            length: usize,
            errors: Option<CText>,
            order: Option<&mut c_int>,
            consumed: Out<isize>,
        ) -> Result<Value> {
            decode_wide(vm, $function, bytes.take(length), errors, order, consumed)
        }
    )*};
}

wide_decoders! {
    "utf_16_ex_decode" PyUnicode_DecodeUTF16 PyUnicode_DecodeUTF16Stateful;
    "utf_32_ex_decode" PyUnicode_DecodeUTF32 PyUnicode_DecodeUTF32Stateful;
}

fn decode_narrow(vm: &Vm, function: &str, bytes: &[u8], errors: Option<CText>, consumed: Out<isize>) -> Result<Value> {
    let args = [Bytes::new(vm, bytes).into(), Str::new(vm, &handler(errors)).into(), (!consumed.is_wanted()).into()];
    decoded_part(vm, &call_module(vm, "_codecs", function, &args)?, consumed)
}

#[api]
fn PyUnicode_DecodeUTF8Stateful(
    vm: &Vm,
    bytes: CArray<u8>,
    length: usize,
    errors: Option<CText>,
    consumed: Out<isize>,
) -> Result<Value> {
    decode_narrow(vm, "utf_8_decode", bytes.take(length), errors, consumed)
}

#[api]
fn PyUnicode_DecodeUTF7Stateful(
    vm: &Vm,
    bytes: CArray<u8>,
    length: usize,
    errors: Option<CText>,
    consumed: Out<isize>,
) -> Result<Value> {
    decode_narrow(vm, "utf_7_decode", bytes.take(length), errors, consumed)
}

#[api]
fn PyUnicode_DecodeUTF7(vm: &Vm, bytes: CArray<u8>, length: usize, errors: Option<CText>) -> Result<Value> {
    PyUnicode_DecodeUTF7Stateful(vm, bytes, length, errors, Out::UNWANTED)
}

#[api]
fn PyUnicode_DecodeCharmap(
    vm: &Vm,
    bytes: CArray<u8>,
    length: usize,
    map: Option<Ref>,
    errors: Option<CText>,
) -> Result<Value> {
    let args = [Bytes::new(vm, bytes.take(length)).into(), Str::new(vm, &handler(errors)).into(), or_none(map)];
    decoded_part(vm, &call_module(vm, "_codecs", "charmap_decode", &args)?, Out::UNWANTED)
}

#[api]
fn PyUnicode_AsCharmapString(vm: &Vm, text: Ref, map: Ref) -> Result<Value> {
    vm.get_item(&call_module(vm, "_codecs", "charmap_encode", &[text.owned(), Value::none(), map.owned()])?, &0.into())
}

#[api]
fn PyUnicode_BuildEncodingMap(vm: &Vm, table: Ref) -> Result<Value> {
    call_module(vm, "_codecs", "charmap_build", &[table.owned()])
}

#[api]
fn PyBytes_DecodeEscape(vm: &Vm, bytes: CArray<u8>, length: usize, errors: Option<CText>) -> Result<Value> {
    let args = [Bytes::new(vm, bytes.take(length)).into(), Str::new(vm, &handler(errors)).into()];
    decoded_part(vm, &call_module(vm, "_codecs", "escape_decode", &args)?, Out::UNWANTED)
}

#[api]
fn PyUnicode_DecodeFSDefault(vm: &Vm, text: CText) -> Obj<Str> {
    fs_decode(vm, text.bytes())
}

#[api]
fn PyUnicode_DecodeFSDefaultAndSize(vm: &Vm, bytes: CArray<u8>, length: usize) -> Obj<Str> {
    fs_decode(vm, bytes.take(length))
}

#[api]
fn PyUnicode_EncodeFSDefault(vm: &Vm, text: Ref) -> Result<Obj<Bytes>> {
    Ok(Bytes::new(vm, &fs_encode(vm, text.require(vm)?)?))
}

fn locale_encoding(vm: &Vm) -> Result<String> {
    Ok(vm.str(&call_module(vm, "_locale", "getencoding", &[])?)?.to_string())
}

#[api]
fn PyUnicode_DecodeLocale(vm: &Vm, text: CText, errors: Option<CText>) -> Result<Obj<Str>> {
    codecs::decode(vm, text.bytes(), &locale_encoding(vm)?, &handler(errors))
}

#[api]
fn PyUnicode_DecodeLocaleAndSize(vm: &Vm, bytes: CArray<u8>, length: usize, errors: Option<CText>) -> Result<Obj<Str>> {
    codecs::decode(vm, bytes.take(length), &locale_encoding(vm)?, &handler(errors))
}

#[api]
fn PyUnicode_EncodeLocale(vm: &Vm, text: Ref, errors: Option<CText>) -> Result<Obj<Bytes>> {
    codecs::encode(vm, text.require(vm)?, &locale_encoding(vm)?, &handler(errors))
}

#[api]
fn PyUnicode_GetDefaultEncoding() -> *const c_char {
    c"utf-8".as_ptr()
}

#[api]
fn PyOS_FSPath(vm: &Vm, path: Ref) -> Result<Value> {
    call_module(vm, "posix", "fspath", &[path.value()])
}

/// A converter for `O&`, which gives the path as bytes or as text.
fn convert_path(vm: &Vm, path: Option<Ref>, place: *mut Option<Value>, wants_text: bool) -> c_int {
    let Some(path) = path else {
        // SAFETY: it is called again with the place that it filled.
        unsafe { *place = None };
        return 1;
    };
    let converted = PyOS_FSPath(vm, path).and_then(|path| match path.downcast::<Str>() {
        Some(text) => fs_encode(vm, text),
        None => Ok(path.downcast().map_or(&[][..], Bytes::as_slice).into()),
    });
    let Ok(bytes) = converted
        .and_then(|bytes| if bytes.contains(&0) { Err(vm.value_error("embedded null byte")) } else { Ok(bytes) })
    else {
        return 0;
    };
    // SAFETY: C has set the place aside.
    unsafe { place.write(Some(if wants_text { fs_decode(vm, &bytes).into() } else { Bytes::new(vm, &bytes).into() })) };
    CLEANUP_SUPPORTED
}

#[api]
fn PyUnicode_FSConverter(vm: &Vm, path: Option<Ref>, place: *mut Option<Value>) -> c_int {
    convert_path(vm, path, place, false)
}

#[api]
fn PyUnicode_FSDecoder(vm: &Vm, path: Option<Ref>, place: *mut Option<Value>) -> c_int {
    convert_path(vm, path, place, true)
}

/// Like `os.fsdecode`, but it needs no lock. The result is for `PyMem_RawFree`.
#[api]
fn Py_DecodeLocale(text: CText, length: Out<usize>) -> *mut u32 {
    let chunks = text.bytes().utf8_chunks();
    let escaped = |byte: &u8| 0xdc00 + u32::from(*byte);
    let codes: Vec<u32> = chunks
        .flat_map(|chunk| chunk.valid().chars().map(u32::from).chain(chunk.invalid().iter().map(escaped)))
        .collect();
    length.set(codes.len());
    let copy = super::memory::PyMem_RawCalloc(codes.len() + 1, size_of::<u32>()).cast::<u32>();
    if copy.is_null() {
        length.set(usize::MAX);
    } else {
        // SAFETY: the block has room for the codes, and a zero after them.
        unsafe { copy.copy_from_nonoverlapping(codes.as_ptr(), codes.len()) };
    }
    copy
}

/// Like `os.fsencode`. The result is for `PyMem_Free`.
#[api]
fn Py_EncodeLocale(vm: &Vm, text: CArray<u32>, error_position: Out<usize>) -> *mut u8 {
    let mut bytes = Vec::new();
    for (position, &code) in text.until(|&code| code == 0).enumerate() {
        match (char::from_u32(code), code) {
            (Some(letter), _) => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
            (None, 0xdc80..=0xdcff) => bytes.push(code as u8),
            (None, _) => {
                error_position.set(position);
                return std::ptr::null_mut();
            }
        }
    }
    error_position.set(usize::MAX);
    super::memory::copy_for_c(vm, &bytes)
}
