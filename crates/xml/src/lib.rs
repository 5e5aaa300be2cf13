//! An XML parser with Expat's behaviour, and the modules on it: `pyexpat` and `_elementtree`.

mod etree;
mod parser;
mod pyexpat;

use imugi_core::*;
use imugi_scalars::Buffer;
use imugi_support::{Initializer, call_with};

use crate::parser::{Parser, Sink, Stop};

pub static MODULES: &[(&str, Initializer)] = &[("_elementtree", etree::initialize), ("pyexpat", pyexpat::initialize)];

/// The release of Expat whose interface and behaviour the parser has.
const EXPAT_VERSION: (i32, i32, i32) = (2, 7, 3);

/// From the parser's UTF-8, which it has checked.
#[inline]
fn string(vm: &Vm, bytes: &[u8]) -> Obj<Str> {
    Str::from_ascii(vm, bytes).unwrap_or_else(|| Str::new(vm, &String::from_utf8_lossy(bytes)))
}

/// Parses a string or a bytes-like object.
fn feed(vm: &Vm, parser: &Parser, sink: &dyn Sink, data: &Value, is_final: bool) -> Result<(), Stop> {
    let Some(text) = data.downcast::<Str>() else {
        return parser.feed(vm, sink, Buffer::get(vm, data)?.as_slice(), is_final);
    };
    parser.assume_utf8();
    parser.feed(vm, sink, text.utf8(vm)?.as_bytes(), is_final)
}

/// Raises an exception for malformed XML, after `describe` has given it the code, line and column.
fn raise_at(
    vm: &Vm,
    class: &Type,
    parser: &Parser,
    message: &str,
    describe: impl FnOnce(&Value, Value, Value) -> Result<()>,
) -> Raised {
    let (line, column) = (parser.position().line, parser.position().column);
    let error =
        call_with(vm, &class.into(), Str::new(vm, &format!("{message}: line {line}, column {column}")).as_value());
    error
        .and_then(|error| describe(&error, line.into(), column.into()).map(|()| vm.raise_value(&error)))
        .unwrap_or(Raised)
}
