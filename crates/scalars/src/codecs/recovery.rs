//! The loops that every codec shares, which consult the error handler when a step fails.

use std::borrow::Cow;
use std::ops::Range;

use imugi_core::{Bytes, Exception, Obj, Raised, Result, Str, Text, TextBuilder, Tuple, Type, Value, Vm, exc};

use super::handlers::lookup_error;

/// Updates the exception of an earlier failure in the same input, so that the input is copied at most once.
fn describe(
    vm: &Vm,
    earlier: &mut Option<Obj<Exception>>,
    (class, encoding): (&Type, &str),
    input: impl FnOnce() -> Value,
    range: &Range<usize>,
    reason: &str,
) -> Obj<Exception> {
    let details: [Value; 3] = [range.start.into(), range.end.into(), Str::new(vm, reason).into()];
    let exception = earlier.get_or_insert_with(|| {
        let subject: [Value; 2] = [Str::new(vm, encoding).into(), input()];
        let exception = Exception::new(vm, class, Tuple::new(vm, [&subject[..], &details[..]].concat()));
        ["encoding", "object"].into_iter().zip(subject).for_each(|(name, value)| exception.set_member(name, value));
        exception
    });
    ["start", "end", "reason"].into_iter().zip(details).for_each(|(name, value)| exception.set_member(name, value));
    exception.clone()
}

/// Calls a handler, which gives a replacement and a position.
fn consult(vm: &Vm, errors: &str, exception: &Obj<Exception>, misuse: &str) -> Result<(Value, isize)> {
    if errors == "strict" {
        return Err(vm.raise(exception.clone()));
    }
    let result = vm.call(&lookup_error(vm, errors)?, &[exception.clone().into()])?;
    match result.downcast::<Tuple>().map(Tuple::items) {
        Some([replacement, position]) => Ok((replacement.clone(), vm.to_index(position, &exc::OverflowError)?)),
        _ => Err(vm.type_error(misuse)),
    }
}

fn resume_at(vm: &Vm, position: isize, length: usize) -> Result<usize> {
    let position = if position < 0 { position + length as isize } else { position };
    let within = usize::try_from(position).ok().filter(|&position| position <= length);
    within.ok_or_else(|| vm.index_error(format!("position {position} from error handler out of bounds")))
}

pub(super) struct Encoder<'a> {
    pub name: &'a str,
    /// Why a character is refused.
    pub reason: &'a str,
    /// The bytes in a code unit. Codecs with wider units report one character at a time.
    pub unit: usize,
}

impl Encoder<'_> {
    /// `put` appends the bytes of the characters up to the first that it refuses, and says how many those are.
    pub fn run(
        &self,
        vm: &Vm,
        source: &Str,
        errors: &str,
        out: &mut Vec<u8>,
        mut put: impl FnMut(&mut Vec<u8>, Text<'_>) -> Result<usize>,
    ) -> Result<()> {
        let (text, mut position, mut exception) = (source.text(), 0, None);
        out.reserve(text.len() * self.unit);
        loop {
            position += put(out, text.slice(position..))?;
            if position == text.len() {
                return Ok(());
            }
            let mut put_one = |out: &mut Vec<u8>, code| Ok(put(out, Text::Ucs4(&[code]))? == 1);
            position = self.recover(vm, (source, position), errors, &mut exception, out, &mut put_one)?;
        }
    }

    #[cold]
    fn recover(
        &self,
        vm: &Vm,
        (source, start): (&Str, usize),
        errors: &str,
        earlier: &mut Option<Obj<Exception>>,
        out: &mut Vec<u8>,
        put: &mut dyn FnMut(&mut Vec<u8>, u32) -> Result<bool>,
    ) -> Result<usize> {
        const MISUSE: &str = "encoding error handler must return (str/bytes, int) tuple";
        let text = source.text();
        if errors == "surrogateescape" && self.unit == 1 && (0xdc80..=0xdcff).contains(&text.at(start)) {
            out.push(text.at(start) as u8);
            return Ok(start + 1);
        } else if errors == "ignore" || errors == "replace" && put(out, '?'.into())? {
            return Ok(start + 1);
        }
        let mut end = start + 1;
        while self.unit == 1 && end < text.len() && !put(&mut Vec::new(), text.at(end))? {
            end += 1;
        }
        let kind = (&exc::UnicodeEncodeError, self.name);
        let exception = describe(vm, earlier, kind, || source.into(), &(start..end), self.reason);
        let (replacement, position) = consult(vm, errors, &exception, MISUSE)?;
        let mut is_accepted = true;
        if let Some(bytes) = replacement.downcast::<Bytes>().map(Bytes::as_slice) {
            is_accepted = bytes.len() % self.unit == 0;
            out.extend_from_slice(bytes);
        } else {
            for code in replacement.downcast::<Str>().ok_or_else(|| vm.type_error(MISUSE))?.text().chars() {
                is_accepted &= (code < 0x80 || !self.name.starts_with("utf")) && put(out, code)?;
            }
        }
        if is_accepted { resume_at(vm, position, text.len()) } else { Err(vm.raise(exception)) }
    }
}

/// Why a decoder stopped before the end.
pub(super) enum Stop {
    /// The rest is the start of a character, and more input may follow.
    Incomplete,
    /// This many bytes are wrong, for this reason.
    Invalid(usize, &'static str),
    Raised,
}

impl From<Raised> for Stop {
    fn from(_: Raised) -> Stop {
        Stop::Raised
    }
}

/// Decodes from `position`. `step` takes bytes off the front of the rest, and on failure leaves it at the fault.
pub(super) fn decode(
    vm: &Vm,
    encoding: &str,
    (bytes, mut position): (&[u8], usize),
    errors: &str,
    mut step: impl FnMut(&mut &[u8], &mut TextBuilder) -> Result<(), Stop>,
) -> Result<(Obj<Str>, usize)> {
    const MISUSE: &str = "decoding error handler must return (str, int) tuple";
    let (mut out, mut earlier) = (TextBuilder::with_capacity(bytes.len()), None);
    let (mut input, mut known_object) = (Cow::Borrowed(bytes), Value::none());
    while position < input.len() {
        let mut rest = &input[position..];
        let outcome = step(&mut rest, &mut out);
        position = input.len() - rest.len();
        let (length, reason) = match outcome {
            Ok(()) => continue,
            Err(Stop::Incomplete) => break,
            Err(Stop::Raised) => return Err(Raised),
            Err(Stop::Invalid(length, reason)) => (length, reason),
        };
        let range = position..position + length;
        position = range.end;
        match errors {
            "ignore" => {}
            "replace" => out.push(0xfffd),
            "surrogateescape" if input[range.clone()].iter().all(|&byte| byte >= 0x80) => {
                out.extend(input[range].iter().map(|&byte| 0xdc00 + u32::from(byte)));
            }
            _ => {
                let copy = || {
                    known_object = Bytes::new(vm, &input).into();
                    known_object.clone()
                };
                let exception = describe(vm, &mut earlier, (&exc::UnicodeDecodeError, encoding), copy, &range, reason);
                let (replacement, next) = consult(vm, errors, &exception, MISUSE)?;
                out.push_text(replacement.downcast::<Str>().ok_or_else(|| vm.type_error(MISUSE))?.text());
                // A handler may replace the input.
                let object = exception.get_member("object");
                if !object.is(&known_object) {
                    let bytes = object.downcast::<Bytes>();
                    let bytes =
                        bytes.ok_or_else(|| vm.type_error("UnicodeError 'object' attribute must be a bytes"))?;
                    input = Cow::Owned(bytes.as_slice().to_vec());
                    known_object = object;
                }
                position = resume_at(vm, next, input.len())?;
            }
        }
    }
    Ok((Str::from_text(vm, out.as_text()), if position == input.len() { bytes.len() } else { position }))
}
