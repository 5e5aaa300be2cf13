//! Finding and translating line endings.

use std::cell::Cell;

use imugi_core::{
    Args, Bytes, Field, Header, Obj, Object, Result, Str, Text, TextBuilder, Trace, Tuple, Type, Value, Vm, class, exc,
    methods,
};
use imugi_text::search::{find, find_char, replace};

const LF: u32 = 0x0a;
const CR: u32 = 0x0d;

/// A text stream's `newline` argument.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Newline {
    /// `None`: any ending is read as a line feed.
    #[default]
    Translated,
    /// `""`: any ending ends a line, and is kept.
    Any,
    Only(&'static str),
}

impl Newline {
    pub fn parse(newline: Option<&str>) -> Option<Newline> {
        match newline {
            None => Some(Newline::Translated),
            Some("") => Some(Newline::Any),
            Some(given) => ["\n", "\r", "\r\n"].into_iter().find(|ending| *ending == given).map(Newline::Only),
        }
    }

    pub fn argument(self) -> Option<&'static str> {
        match self {
            Newline::Translated => None,
            Newline::Any => Some(""),
            Newline::Only(ending) => Some(ending),
        }
    }

    pub fn is_universal(self) -> bool {
        !matches!(self, Newline::Only(_))
    }

    /// The index just past the first line ending.
    #[inline(always)]
    pub fn line_end(self, text: Text<'_>) -> Option<usize> {
        match self {
            Newline::Translated | Newline::Only("\n") => find_char(text, LF).map(|index| index + 1),
            Newline::Only(ending) => find(text, Text::ascii(ending)).map(|index| index + ending.len()),
            Newline::Any => {
                let index = match text {
                    Text::Latin1(bytes) => memchr::memchr2(b'\n', b'\r', bytes)?,
                    _ => text.chars().position(|code| code == LF || code == CR)?,
                };
                Some(index + 1 + usize::from(text.at(index) == CR && text.get(index + 1) == Some(LF)))
            }
        }
    }

    /// The text with its line feeds replaced for writing, unless it stays as it is.
    #[inline(always)]
    pub fn for_writing(self, vm: &Vm, text: &Str) -> Result<Option<Obj<Str>>> {
        let Newline::Only(ending @ ("\r" | "\r\n")) = self else { return Ok(None) };
        let Some(first) = find_char(text.text(), LF) else { return Ok(None) };
        let replaced = replace(text.text(), (Text::ascii("\n"), first), Text::ascii(ending), usize::MAX);
        Ok(Some(Str::from_text(vm, replaced.map_err(|_| vm.raise_class(&exc::MemoryError))?.as_text())))
    }
}

/// Follows the line endings of text that arrives in pieces.
#[derive(Default)]
pub struct Endings {
    /// Whether a final carriage return was held back, in case a line feed follows.
    pub is_holding_return: Cell<bool>,
    /// A bit for each of `KINDS`.
    seen: Cell<u8>,
}

impl Trace for Endings {}

impl Endings {
    const KINDS: [&str; 3] = ["\r", "\n", "\r\n"];

    pub fn reset(&self) {
        self.is_holding_return.set(false);
        self.seen.set(0);
    }

    pub fn feed(&self, vm: &Vm, piece: Obj<Str>, translates: bool, is_final: bool) -> Obj<Str> {
        let (text, mut seen) = (piece.text(), self.seen.get());
        if !self.is_holding_return.get() && find_char(text, CR).is_none() {
            self.seen.set(seen | u8::from(seen & 2 == 0 && find_char(text, LF).is_some()) << 1);
            return piece;
        }
        let mut out = TextBuilder::with_capacity(text.len() + 1);
        let (mut rest, mut follows_return) = (text, self.is_holding_return.take());
        loop {
            if follows_return && rest.is_empty() && !is_final {
                self.is_holding_return.set(true);
            } else if follows_return {
                let kind = if rest.get(0) == Some(LF) { 2 } else { 0 };
                (rest, seen) = (rest.slice(kind / 2..), seen | 1 << kind);
                out.push_str(if translates { "\n" } else { Endings::KINDS[kind] });
            }
            let end = find_char(rest, CR);
            let run = rest.slice(..end.unwrap_or(rest.len()));
            seen |= u8::from(find_char(run, LF).is_some()) << 1;
            out.push_text(run);
            let Some(end) = end else { break };
            (rest, follows_return) = (rest.slice(end + 1..), true);
        }
        self.seen.set(seen);
        Str::from_text(vm, out.as_text())
    }

    /// The `newlines` attribute.
    pub fn seen(&self, vm: &Vm) -> Value {
        let kinds = (0..3).filter(|kind| self.seen.get() >> kind & 1 == 1);
        match &kinds.map(|kind| Str::new(vm, Endings::KINDS[kind]).into()).collect::<Vec<Value>>()[..] {
            [] => Value::none(),
            [only] => only.clone(),
            several => Tuple::from_slice(vm, several).into(),
        }
    }
}

pub fn expect_decoded(vm: &Vm, result: Value) -> Result<Obj<Str>> {
    result
        .into_obj()
        .map_err(|other| vm.type_error(format!("decoder should return a string result, not '{}'", other.type_name())))
}

/// The undecoded bytes and the flags in what `getstate` returns.
pub fn split_state(vm: &Vm, state: &Value) -> Result<(Obj<Bytes>, u64)> {
    match state.downcast().map(Tuple::items) {
        Some([bytes, flags]) if let Some(bytes) = bytes.downcast::<Bytes>() => {
            Ok((bytes.to_obj(), vm.to_bounded(flags, 0, u64::MAX.into(), "unsigned long")? as u64))
        }
        _ => Err(vm.type_error("illegal decoder state")),
    }
}

/// Wraps an incremental decoder, to record line endings and optionally translate them.
#[class(name = "_io.IncrementalNewlineDecoder", methods = [METHODS], subclassable, gc)]
pub struct NewlineDecoder {
    /// Python's `None` if the input is text already.
    decoder: Field<Option<Value>>,
    translates: Cell<bool>,
    endings: Endings,
}

impl NewlineDecoder {
    fn decoder(&self, vm: &Vm) -> Result<Option<Value>> {
        let decoder =
            self.decoder.get().ok_or_else(|| vm.value_error("IncrementalNewlineDecoder.__init__() not called"))?;
        Ok((!decoder.is_none()).then_some(decoder))
    }
}

#[methods(METHODS)]
impl NewlineDecoder {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<NewlineDecoder>> {
        let (decoder, translates, endings) = Default::default();
        vm.alloc_as(class, NewlineDecoder { head: Header::new(), decoder, translates, endings })
    }

    #[method(signature = "(decoder, translate, errors='strict')")]
    fn __init__(&self, decoder: Value, translate: bool, _errors: &Value) {
        self.decoder.set(Some(decoder));
        self.translates.set(translate);
        self.endings.reset();
    }

    #[method(signature = "(input, final=False)")]
    fn decode(&self, vm: &Vm, input: Value, is_final: bool) -> Result<Obj<Str>> {
        let text = match self.decoder(vm)? {
            Some(decoder) => call!(vm, decoder.decode(input, is_final))?,
            None => input,
        };
        Ok(self.endings.feed(vm, expect_decoded(vm, text)?, self.translates.get(), is_final))
    }

    #[method]
    fn getstate(&self, vm: &Vm) -> Result<(Obj<Bytes>, u64)> {
        let (bytes, flags) = match self.decoder(vm)? {
            Some(decoder) => split_state(vm, &call!(vm, decoder.getstate())?)?,
            None => (Bytes::new(vm, b""), 0),
        };
        Ok((bytes, flags << 1 | u64::from(self.endings.is_holding_return.get())))
    }

    #[method]
    fn setstate(&self, vm: &Vm, state: &Value) -> Result<()> {
        let (decoder, (bytes, flags)) = (self.decoder(vm)?, split_state(vm, state)?);
        self.endings.is_holding_return.set(flags & 1 == 1);
        decoder.map_or(Ok(()), |decoder| {
            call!(vm, decoder.setstate(Tuple::new(vm, [bytes.into(), (flags >> 1).into()]))).map(drop)
        })
    }

    #[method]
    fn reset(&self, vm: &Vm) -> Result<()> {
        self.endings.reset();
        self.decoder(vm)?.map_or(Ok(()), |decoder| call!(vm, decoder.reset()).map(drop))
    }

    #[getter]
    fn newlines(&self, vm: &Vm) -> Result<Value> {
        self.decoder(vm).map(|_| self.endings.seen(vm))
    }
}
