//! The CJK codecs. A `Scheme` converts one character at a time, and `Codec` runs it and deals with errors.

mod hz;
mod iso2022;
mod objects;
mod stateless;
mod table;

use std::ops::Range;

use imugi_core::*;
use imugi_scalars::codecs::lookup_error;
use imugi_support::{call_with, text};

use self::objects::{CodecObject, IncrementalDecoder, IncrementalEncoder, StreamReader, StreamWriter};
use self::stateless::{Extension, Stateless};
use self::table::Table;

const ILLEGAL: &str = "illegal multibyte sequence";
const INCOMPLETE: &str = "incomplete multibyte sequence";

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let encoders = [IncrementalEncoder::type_object(), StreamWriter::type_object()];
    let decoders = [IncrementalDecoder::type_object(), StreamReader::type_object()];
    encoders.into_iter().chain(decoders).for_each(|class| module.add_type(vm, class));
    Ok(())
}

pub fn initialize_codecs(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![getcodec]);
    Ok(())
}

/// The codec with a name.
#[function]
fn getcodec(vm: &Vm, name: &str) -> Result<Obj<CodecObject>> {
    let scheme = find_scheme(name).ok_or_else(|| vm.error(&exc::LookupError, "no such codec is supported."))?;
    Ok(vm.alloc(CodecObject { head: Header::new(), codec: Codec { name: name.into(), scheme } }))
}

fn find_scheme(name: &str) -> Option<Box<dyn Scheme>> {
    let extension = match name {
        "hz" => return Some(Box::new(hz::Hz(Table::named("gb2312")?))),
        _ if name.starts_with("iso2022") => return Some(Box::new(iso2022::Iso2022::named(name)?)),
        "euc_kr" => Extension::SpeltSyllables,
        "gb18030" => Extension::FourBytes,
        _ if name.starts_with("euc_j") => Extension::SecondPlane,
        _ => Extension::None,
    };
    Some(Box::new(Stateless { table: Table::named(name)?, extension }))
}

/// What a codec remembers between characters. Programs see it through `getstate`.
type State = [u8; 8];

enum Fault {
    Incomplete,
    /// This many bytes or characters are wrong.
    Illegal(usize),
}

/// How much input one step used.
type Step = Result<usize, Fault>;

trait Scheme {
    fn initial_state(&self, _is_decoding: bool) -> State {
        State::default()
    }

    /// Reads from the start of `bytes`, which is not empty.
    fn decode(&self, state: &mut State, bytes: &[u8], out: &mut Vec<u32>) -> Step;

    fn encode(&self, state: &mut State, text: Text<'_>, at: usize, is_final: bool, out: &mut Vec<u8>) -> Step;

    /// Encodes as many characters as need no more than a look-up, and returns how many those were.
    fn encode_simple(&self, _text: Text<'_>, _out: &mut Vec<u8>) -> usize {
        0
    }

    /// Returns to ASCII.
    fn finish(&self, _state: &mut State, _out: &mut Vec<u8>) {}

    fn decode_all(&self, state: &mut State, bytes: &[u8], at: &mut usize, out: &mut Vec<u32>) -> Result<(), Fault> {
        while *at < bytes.len() {
            *at += self.decode(state, &bytes[*at..], out)?;
        }
        Ok(())
    }

    fn encode_all(
        &self,
        state: &mut State,
        text: Text<'_>,
        at: &mut usize,
        is_final: bool,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        loop {
            *at += self.encode_simple(text.slice(*at..), out);
            if *at == text.len() {
                return Ok(());
            }
            *at += self.encode(state, text, *at, is_final, out)?;
        }
    }
}

struct Codec {
    name: String,
    scheme: Box<dyn Scheme>,
}

/// One conversion's failures. They share an exception, so that the input is copied into it only once.
struct Recovery<'a> {
    codec: &'a Codec,
    errors: &'a str,
    exception: Option<Obj<Exception>>,
}

impl Recovery<'_> {
    /// Asks the error handler for a replacement, and where to go on.
    fn consult(
        &mut self,
        vm: &Vm,
        input: impl FnOnce() -> Value,
        range: Range<usize>,
        reason: &str,
    ) -> Result<(Value, usize)> {
        let exception = match self.exception.take() {
            Some(exception) => exception,
            None => self.codec.exception(vm, input(), 0..0, reason)?,
        };
        let details = [("start", range.start.into()), ("end", range.end.into()), ("reason", text(vm, reason))];
        details.into_iter().for_each(|(name, value)| exception.set_member(name, value));
        if self.errors == "strict" {
            return Err(vm.raise(exception));
        }
        let (input, exception) = (exception.get_member("object"), self.exception.insert(exception));
        let (is_decoding, length) = (input.downcast::<Str>().is_none(), vm.len(&input)?);
        let result = call_with(vm, &lookup_error(vm, self.errors)?, exception.as_value())?;
        let is_replacement =
            |value: &Value| value.downcast::<Str>().is_some() || !is_decoding && value.downcast::<Bytes>().is_some();
        match result.downcast().map(Tuple::items) {
            Some([replacement, position]) if is_replacement(replacement) && position.is_int() => {
                let position = vm.to_clamped_index(position)?;
                let resumed = if position < 0 { length.checked_add_signed(position) } else { Some(position as usize) };
                let outside = || vm.index_error(format!("position {position} from error handler out of bounds"));
                Ok((replacement.clone(), resumed.filter(|&resumed| resumed <= length).ok_or_else(outside)?))
            }
            _ => Err(vm.type_error(format!(
                "{} error handler must return (str, int) tuple",
                if is_decoding { "decoding" } else { "encoding" }
            ))),
        }
    }
}

impl Codec {
    fn exception(&self, vm: &Vm, input: Value, range: Range<usize>, reason: &str) -> Result<Obj<Exception>> {
        let class = if input.downcast::<Str>().is_some() { &exc::UnicodeEncodeError } else { &exc::UnicodeDecodeError };
        let args = [text(vm, &self.name), input, range.start.into(), range.end.into(), text(vm, reason)];
        vm.call(&class.ready().into(), &args)?
            .into_obj()
            .map_err(|_| vm.system_error("an exception class made no exception"))
    }

    /// Returns how many characters were used, which is all of them if `is_final`.
    fn encode(
        &self,
        vm: &Vm,
        state: &mut State,
        string: &Str,
        errors: &str,
        is_final: bool,
        out: &mut Vec<u8>,
    ) -> Result<usize> {
        let (mut recovery, mut at) = (Recovery { codec: self, errors, exception: None }, 0);
        out.reserve(string.len() * string.width().min(2));
        while let Err(Fault::Illegal(length)) = self.scheme.encode_all(state, string.text(), &mut at, is_final, out) {
            let replacement;
            (replacement, at) = match errors {
                "ignore" => (Str::empty().into(), at + length),
                "replace" => (name!("?").into(), at + length),
                _ => recovery.consult(vm, || string.into(), at..at + length, ILLEGAL)?,
            };
            match replacement.downcast::<Str>() {
                Some(replacement) => _ = self.encode(vm, state, replacement, "strict", true, out)?,
                None => out.extend_from_slice(replacement.downcast().map_or(&[], Bytes::as_slice)),
            }
        }
        Ok(at)
    }

    /// The text, and how many bytes it took, which is all of them if `is_final`.
    fn decode(
        &self,
        vm: &Vm,
        state: &mut State,
        bytes: &[u8],
        errors: &str,
        is_final: bool,
    ) -> Result<(Obj<Str>, usize)> {
        let (mut recovery, mut at) = (Recovery { codec: self, errors, exception: None }, 0);
        let mut out = Vec::with_capacity(bytes.len());
        while let Err(fault) = self.scheme.decode_all(state, bytes, &mut at, &mut out) {
            let (start, reason);
            (start, at, reason) = match fault {
                Fault::Illegal(length) => (at, at + length, ILLEGAL),
                Fault::Incomplete if is_final => (at, bytes.len(), INCOMPLETE),
                Fault::Incomplete => break,
            };
            match errors {
                "ignore" => {}
                "replace" => out.push(char::REPLACEMENT_CHARACTER.into()),
                _ => {
                    let replacement;
                    (replacement, at) = recovery.consult(vm, || Bytes::new(vm, bytes).into(), start..at, reason)?;
                    out.extend(replacement.downcast().map_or(Text::EMPTY, Str::text).chars());
                    at = at.min(bytes.len());
                }
            }
        }
        Ok((Str::from_text(vm, Text::Ucs4(&out)), at))
    }
}
