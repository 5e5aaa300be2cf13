//! Encoding and decoding. The commonest codecs are called directly, without importing `encodings`.

mod charmap;
mod escapes;
mod handlers;
mod module;
mod recovery;
mod registry;
mod unicode;
mod utf7;

pub use handlers::lookup_error;
use imugi_core::{Bytes, Obj, Result, Str, Text, TextBuilder, Value, Vm};
pub(crate) use module::initialize;
pub use registry::{lookup, lookup_text_encoding};

/// A codec that needs no registry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    Utf8,
    Ascii,
    Latin1,
}

impl Builtin {
    #[inline]
    pub fn find(encoding: &str) -> Option<Builtin> {
        if encoding == "utf-8" {
            return Some(Builtin::Utf8);
        }
        let mut space = [0; 16];
        let name = space.get_mut(..encoding.len())?;
        for (letter, given) in name.iter_mut().zip(encoding.bytes()) {
            *letter = if matches!(given, b'-' | b' ') { b'_' } else { given.to_ascii_lowercase() };
        }
        match &*name {
            b"utf_8" | b"utf8" => Some(Builtin::Utf8),
            b"ascii" | b"us_ascii" | b"ansi_x3.4_1968" => Some(Builtin::Ascii),
            b"latin_1" | b"latin1" | b"iso_8859_1" | b"iso8859_1" => Some(Builtin::Latin1),
            _ => None,
        }
    }

    /// Appends the encoded text to `out`.
    #[inline]
    pub fn encode(self, vm: &Vm, text: &Str, errors: &str, out: &mut Vec<u8>) -> Result<()> {
        vm.check_memory(text.len(), if text.is_ascii() { 1 } else { 2 + text.width() })?;
        match (text.as_ascii(), self) {
            (Some(ascii), _) => {
                imugi_text::bytes::extend(out, ascii.as_bytes());
                Ok(())
            }
            (None, Builtin::Utf8) => unicode::encode_utf8(vm, text, errors, out),
            (None, Builtin::Ascii) => unicode::encode_below(vm, text, errors, 128, out),
            (None, Builtin::Latin1) => unicode::encode_below(vm, text, errors, 256, out),
        }
    }

    /// The text and how many bytes it took, which is all of them if `is_final`.
    pub fn decode(self, vm: &Vm, bytes: &[u8], errors: &str, is_final: bool) -> Result<(Obj<Str>, usize)> {
        vm.check_memory(bytes.len(), 1)?;
        if let Some(text) = Str::from_ascii(vm, bytes) {
            return Ok((text, bytes.len()));
        }
        vm.check_memory(bytes.len(), if self == Builtin::Latin1 { 1 } else { 4 })?;
        match self {
            Builtin::Latin1 => Ok((Str::from_text(vm, Text::Latin1(bytes)), bytes.len())),
            Builtin::Utf8 => unicode::decode_utf8(vm, bytes, errors, is_final),
            Builtin::Ascii => unicode::decode_ascii(vm, bytes, errors),
        }
    }
}

/// `text.encode(encoding, errors)`.
pub fn encode(vm: &Vm, text: &Str, encoding: &str, errors: &str) -> Result<Obj<Bytes>> {
    crate::checks::check_codec_names(vm, encoding, errors)?;
    if let Some(codec) = Builtin::find(encoding) {
        if let Some(ascii) = text.as_ascii() {
            return Bytes::try_new(vm, ascii.as_bytes());
        }
        vm.check_memory(text.len(), 2)?;
        let mut out = Vec::with_capacity(text.len() + text.len() / 4 + 16);
        codec.encode(vm, text, errors, &mut out)?;
        return Bytes::try_new(vm, &out);
    }
    vm.check_memory(text.len(), 4)?;
    let codec = lookup_text_encoding(vm, encoding, Some("codecs.encode()"))?;
    registry::apply(vm, &codec, registry::Direction::Encode, &text.into(), encoding, errors)?.into_obj().map_err(
        |other| {
            let advice = "use codecs.encode() to encode to arbitrary types";
            vm.type_error(format!("'{encoding}' encoder returned '{}' instead of 'bytes'; {advice}", other.type_name()))
        },
    )
}

/// `bytes.decode(encoding, errors)`.
pub fn decode(vm: &Vm, bytes: &[u8], encoding: &str, errors: &str) -> Result<Obj<Str>> {
    crate::checks::check_codec_names(vm, encoding, errors)?;
    if let Some(codec) =
        Builtin::find(encoding).or_else(|| (bytes.is_empty() && !encoding.contains('\0')).then_some(Builtin::Ascii))
    {
        return Ok(codec.decode(vm, bytes, errors, true)?.0);
    }
    vm.check_memory(bytes.len(), 4)?;
    let input = Value::from(crate::MemoryView::new(vm, Bytes::new(vm, bytes).as_value())?);
    let codec = lookup_text_encoding(vm, encoding, Some("codecs.decode()"))?;
    registry::apply(vm, &codec, registry::Direction::Decode, &input, encoding, errors)?.into_obj().map_err(|other| {
        let advice = "use codecs.decode() to decode to arbitrary types";
        vm.type_error(format!("'{encoding}' decoder returned '{}' instead of 'str'; {advice}", other.type_name()))
    })
}

/// `os.fsencode`.
pub fn fs_encode(vm: &Vm, text: &Str) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len() + 1);
    Builtin::Utf8.encode(vm, text, "surrogateescape", &mut out)?;
    Ok(out)
}

/// `os.fsdecode`.
pub fn fs_decode(vm: &Vm, bytes: &[u8]) -> Obj<Str> {
    Str::from_ascii(vm, bytes).unwrap_or_else(|| {
        let mut out = TextBuilder::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            out.push_str(chunk.valid());
            out.extend(chunk.invalid().iter().map(|&byte| 0xdc00 + u32::from(byte)));
        }
        Str::from_text(vm, out.as_text())
    })
}
