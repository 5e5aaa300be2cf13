//! The standard error handlers, and the table that programs add theirs to.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use imugi_core::{
    BuiltinFunction, Bytes, Exception, IntoValue, Native, Obj, Raised, Result, Special, Str, Text, TextBuilder, Value,
    Vm, exc, function, name,
};
use imugi_text::quote::push_hex_escape;

use super::unicode::{Wide, is_surrogate};

static STANDARD: [(&str, &Native); 8] = [
    ("strict", strict_errors::NATIVE),
    ("ignore", ignore_errors::NATIVE),
    ("replace", replace_errors::NATIVE),
    ("xmlcharrefreplace", xmlcharrefreplace_errors::NATIVE),
    ("backslashreplace", backslashreplace_errors::NATIVE),
    ("namereplace", namereplace_errors::NATIVE),
    ("surrogatepass", surrogatepass::NATIVE),
    ("surrogateescape", surrogateescape::NATIVE),
];

#[derive(Default)]
struct Handlers(RefCell<HashMap<String, Value>>);

/// Finds the error handler that has this name.
#[function]
pub fn lookup_error(vm: &Vm, name: &str) -> Result<Value> {
    if let Some(handler) = vm.state::<Handlers>().0.borrow().get(name) {
        return Ok(handler.clone());
    }
    let Some((_, native)) = STANDARD.iter().find(|(standard, _)| *standard == name) else {
        return Err(vm.error(&exc::LookupError, format!("unknown error handler name '{name}'")));
    };
    let handler = Value::from(BuiltinFunction::unbound(vm, native));
    register_error(vm, name, handler.clone())?;
    Ok(handler)
}

/// Names a function that takes a Unicode error and returns a replacement and the position to go on from.
#[function]
pub(super) fn register_error(vm: &Vm, errors: &str, handler: Value) -> Result<()> {
    if !handler.class().has(Special::Call) {
        return Err(vm.type_error("handler must be callable"));
    }
    vm.state::<Handlers>().0.borrow_mut().insert(errors.into(), handler);
    Ok(())
}

#[function]
pub(super) fn _unregister_error(vm: &Vm, errors: &str) -> Result<bool> {
    if STANDARD.iter().any(|(standard, _)| *standard == errors) {
        return Err(vm.value_error(format!("cannot un-register built-in error handler '{errors}'")));
    }
    Ok(vm.state::<Handlers>().0.borrow_mut().remove(errors).is_some())
}

#[derive(PartialEq)]
enum Kind {
    Encode,
    Decode,
    Translate,
}

/// What a Unicode error says.
struct Failure {
    kind: Kind,
    object: Value,
    range: Range<usize>,
}

fn wrong_exception(vm: &Vm, error: &Value) -> Raised {
    vm.type_error(format!("don't know how to handle {} in error callback", error.type_name()))
}

impl Failure {
    fn of(vm: &Vm, error: &Value, accepted: &[Kind]) -> Result<Failure> {
        let kinds = [
            (&exc::UnicodeEncodeError, Kind::Encode),
            (&exc::UnicodeDecodeError, Kind::Decode),
            (&exc::UnicodeTranslateError, Kind::Translate),
        ];
        let kind = kinds.into_iter().find(|(class, kind)| error.class().is_subtype(class) && accepted.contains(kind));
        let ((_, kind), exception) =
            kind.zip(error.downcast::<Exception>()).ok_or_else(|| wrong_exception(vm, error))?;
        let object = exception.get_member("object");
        let (length, expected) = match kind {
            Kind::Decode => (object.downcast::<Bytes>().map(|bytes| bytes.as_slice().len()), "bytes"),
            _ => (object.downcast::<Str>().map(Str::len), "string"),
        };
        let misuse = || vm.type_error(format!("UnicodeError 'object' attribute must be a {expected}"));
        let length = length.ok_or_else(misuse)?;
        let bound = |name| vm.to_clamped_index(&exception.get_member(name)).map(|index| index.max(0) as usize);
        let range = bound("start")?.min(length.saturating_sub(1))..bound("end")?.max(1).min(length);
        Ok(Failure { kind, object, range })
    }

    /// The whole input, with bytes as Latin-1.
    fn input(&self) -> Text<'_> {
        let bytes = || Text::Latin1(self.object.downcast::<Bytes>().map_or(&[], Bytes::as_slice));
        self.object.downcast::<Str>().map_or_else(bytes, Str::text)
    }

    fn codes(&self) -> impl Iterator<Item = u32> {
        self.range.clone().map(|index| self.input().at(index))
    }

    fn replace_each(&self, mut replace: impl FnMut(&mut TextBuilder, u32)) -> (TextBuilder, usize) {
        let mut out = TextBuilder::new();
        self.codes().for_each(|code| replace(&mut out, code));
        (out, self.range.end)
    }
}

const ANY: &[Kind] = &[Kind::Encode, Kind::Decode, Kind::Translate];

/// Raises the error.
#[function]
fn strict_errors(vm: &Vm, error: Value) -> Result<()> {
    let exception: Result<Obj<Exception>, _> = error.into_obj();
    Err(exception.map_or_else(|_| vm.type_error("codec must pass exception instance"), |error| vm.raise(error)))
}

/// Skips the bad input.
#[function]
fn ignore_errors(vm: &Vm, error: &Value) -> Result<(&'static str, usize)> {
    Ok(("", Failure::of(vm, error, ANY)?.range.end))
}

/// Substitutes a replacement character.
#[function]
fn replace_errors(vm: &Vm, error: &Value) -> Result<(TextBuilder, usize)> {
    let failure = Failure::of(vm, error, ANY)?;
    Ok(match failure.kind {
        Kind::Encode => failure.replace_each(|out, _| out.push_char('?')),
        Kind::Decode => ("\u{fffd}".into(), failure.range.end),
        Kind::Translate => failure.replace_each(|out, _| out.push(0xfffd)),
    })
}

/// Substitutes XML character references.
#[function]
fn xmlcharrefreplace_errors(vm: &Vm, error: &Value) -> Result<(TextBuilder, usize)> {
    Ok(Failure::of(vm, error, &[Kind::Encode])?.replace_each(|out, code| out.push_str(&format!("&#{code};"))))
}

/// Substitutes backslash escapes.
#[function]
fn backslashreplace_errors(vm: &Vm, error: &Value) -> Result<(TextBuilder, usize)> {
    Ok(Failure::of(vm, error, ANY)?.replace_each(push_hex_escape))
}

/// Substitutes escapes that name the characters.
#[function]
fn namereplace_errors(vm: &Vm, error: &Value) -> Result<(TextBuilder, usize)> {
    let (failure, mut out) = (Failure::of(vm, error, &[Kind::Encode])?, TextBuilder::new());
    let name_of = vm.import_from("unicodedata", "name")?;
    for code in failure.codes() {
        match vm.call(&name_of, &[Str::from_char(vm, code).into(), Value::none()])?.downcast::<Str>() {
            Some(name) => out.push_str(&format!("\\N{{{name}}}")),
            None => push_hex_escape(&mut out, code),
        }
    }
    Ok((out, failure.range.end))
}

#[function]
fn surrogatepass(vm: &Vm, error: &Value) -> Result<Value> {
    let failure = Failure::of(vm, error, &[Kind::Encode, Kind::Decode])?;
    let encoding = vm.str(&vm.get_attr(error, name!("encoding"))?)?.to_string().to_ascii_lowercase();
    let wide = match encoding.replace(['-', '_'], "").as_str() {
        "utf8" | "cp65001" => None,
        "utf16" | "utf16le" => Some(Wide { unit: 2, order: -1 }),
        "utf16be" => Some(Wide { unit: 2, order: 1 }),
        "utf32" | "utf32le" => Some(Wide { unit: 4, order: -1 }),
        "utf32be" => Some(Wide { unit: 4, order: 1 }),
        _ => return Err(vm.raise_value(error)),
    };
    if let Some(bytes) = failure.object.downcast::<Bytes>() {
        let code = match (wide, &bytes.as_slice()[failure.range.start..]) {
            (Some(wide), rest) => wide.read(rest),
            (None, &[0xed, high @ 0x80..0xc0, low @ 0x80..0xc0, ..]) => {
                Some(0xd000 | u32::from(high & 0x3f) << 6 | u32::from(low & 0x3f))
            }
            _ => None,
        };
        let code = code.filter(|&code| is_surrogate(code)).ok_or_else(|| vm.raise_value(error))?;
        return (Str::from_char(vm, code), failure.range.start + wide.map_or(3, |wide| wide.unit)).into_result(vm);
    }
    let mut out = Vec::new();
    for code in failure.codes() {
        match wide {
            _ if !is_surrogate(code) => return Err(vm.raise_value(error)),
            Some(wide) => wide.write(&mut out, code),
            None => imugi_text::push_utf8(&mut out, code),
        }
    }
    (out, failure.range.end).into_result(vm)
}

#[function]
fn surrogateescape(vm: &Vm, error: &Value) -> Result<Value> {
    let failure = Failure::of(vm, error, &[Kind::Encode, Kind::Decode])?;
    if failure.kind == Kind::Encode {
        let bytes = failure.codes().map(|code| (0xdc80..=0xdcff).contains(&code).then_some(code as u8));
        let bytes = bytes.collect::<Option<Vec<u8>>>().ok_or_else(|| vm.raise_value(error))?;
        return (bytes, failure.range.end).into_result(vm);
    }
    let text: TextBuilder =
        failure.codes().take(4).take_while(|&byte| byte >= 0x80).map(|byte| 0xdc00 + byte).collect();
    let end = failure.range.start + text.len();
    if text.is_empty() { Err(vm.raise_value(error)) } else { (text, end).into_result(vm) }
}
