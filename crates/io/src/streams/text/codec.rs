//! A text stream's encoder and decoder, which are Python objects only for the less common encodings.

use std::cell::Cell;

use imugi_core::{Bytes, Header, Obj, Result, Str, Tuple, Value, Vm, class, name};
use imugi_scalars::codecs::{self, Builtin};

use super::newlines::{Endings, Newline, expect_decoded, split_state};

#[class(name = "_io._TextCodec", gc)]
pub struct Codec {
    #[untraced]
    pub encoding: String,
    #[untraced]
    pub errors: String,
    #[untraced]
    pub newline: Newline,
    #[untraced]
    pub builtin: Option<Builtin>,
    /// The start of a character that a builtin codec has not finished.
    #[untraced]
    undecoded: Cell<Vec<u8>>,
    pub endings: Endings,
    decoder: Option<Value>,
    encoder: Option<Value>,
}

/// What a stream can do.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub reads: bool,
    pub writes: bool,
    pub seeks: bool,
    pub has_read1: bool,
}

impl Codec {
    pub fn new(vm: &Vm, encoding: &str, errors: &str, newline: Newline, abilities: Abilities) -> Result<Obj<Codec>> {
        if encoding.contains('\0') || errors.contains('\0') {
            return Err(vm.value_error("embedded null character"));
        }
        let builtin = Builtin::find(encoding);
        let info = builtin.is_none().then(|| codecs::lookup_text_encoding(vm, encoding, None)).transpose()?;
        let make = |factory, is_needed| {
            let info = info.as_ref().filter(|_| is_needed);
            info.map(|info| vm.call_method(info.as_value(), factory, &[Str::new(vm, errors).into()])).transpose()
        };
        Ok(vm.alloc(Codec {
            head: Header::new(),
            encoding: encoding.into(),
            errors: errors.into(),
            newline,
            builtin,
            undecoded: Cell::default(),
            endings: Endings::default(),
            decoder: make(name!("incrementaldecoder"), abilities.reads)?,
            encoder: make(name!("incrementalencoder"), abilities.writes)?,
        }))
    }

    pub fn encode(&self, vm: &Vm, text: &Str) -> Result<Vec<u8>> {
        let Some(encoder) = &self.encoder else {
            let mut out = Vec::new();
            return self.builtin.unwrap_or(Builtin::Utf8).encode(vm, text, &self.errors, &mut out).map(|()| out);
        };
        let result = call!(vm, encoder.encode(text))?;
        let misuse = || vm.type_error(format!("encoder should return a bytes object, not '{}'", result.type_name()));
        Ok(result.downcast::<Bytes>().ok_or_else(misuse)?.as_slice().to_vec())
    }

    /// Says where the next bytes will go, since only the start of a stream takes a byte order mark.
    pub fn restart_encoder(&self, vm: &Vm, is_at_start: bool) -> Result<()> {
        match &self.encoder {
            Some(encoder) if is_at_start => call!(vm, encoder.reset()).map(drop),
            Some(encoder) => call!(vm, encoder.setstate(0)).map(drop),
            None => Ok(()),
        }
    }

    pub fn decode(&self, vm: &Vm, bytes: &[u8], is_final: bool) -> Result<Obj<Str>> {
        let text = if let Some(decoder) = &self.decoder {
            expect_decoded(vm, call!(vm, decoder.decode(Bytes::new(vm, bytes), is_final))?)?
        } else {
            let mut joined = self.undecoded.take();
            let bytes = if joined.is_empty() {
                bytes
            } else {
                joined.extend_from_slice(bytes);
                &joined
            };
            let (text, used) = self.builtin.unwrap_or(Builtin::Utf8).decode(vm, bytes, &self.errors, is_final)?;
            self.undecoded.set(bytes.get(used..).unwrap_or_default().to_vec());
            text
        };
        Ok(match self.newline {
            Newline::Only(_) => text,
            newline => self.endings.feed(vm, text, newline == Newline::Translated, is_final),
        })
    }

    /// The bytes that the decoder is holding, and the flags of its state before them.
    pub fn state(&self, vm: &Vm) -> Result<(Vec<u8>, u64)> {
        let (bytes, flags) = match &self.decoder {
            Some(decoder) => split_state(vm, &call!(vm, decoder.getstate())?)
                .map(|(bytes, flags)| (bytes.as_slice().to_vec(), flags))?,
            None => (self.undecoded.take(), 0),
        };
        self.undecoded.set(bytes.clone());
        let is_holding_return = u64::from(self.endings.is_holding_return.get());
        Ok((bytes, if self.newline.is_universal() { flags << 1 | is_holding_return } else { flags }))
    }

    pub fn set_state(&self, vm: &Vm, bytes: &[u8], mut flags: u64) -> Result<()> {
        if self.newline.is_universal() {
            self.endings.is_holding_return.set(flags & 1 == 1);
            flags >>= 1;
        }
        self.undecoded.set(bytes.to_vec());
        let Some(decoder) = &self.decoder else { return Ok(()) };
        call!(vm, decoder.setstate(Tuple::new(vm, [Bytes::new(vm, bytes).into(), flags.into()]))).map(drop)
    }

    #[inline]
    pub fn reset_decoder(&self, vm: &Vm) -> Result<()> {
        self.endings.reset();
        self.undecoded.take();
        self.decoder.as_ref().map_or(Ok(()), |decoder| call!(vm, decoder.reset()).map(drop))
    }
}
