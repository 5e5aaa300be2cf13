//! Decodes and compiles source text, and turns the front end's diagnostics into exceptions and warnings.

use imugi_compiler::{Compiled, ErrorKind, Options, SyntaxError};
use imugi_core::{Bytes, IntoValue, Obj, Object, Raised, Result, Special, Str, Tuple, Value, Vm, exc, name};
use imugi_interpreter::Code;

use crate::modules::warnings;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The text of a string or a buffer, or `None` for any other object.
pub fn source_text(vm: &Vm, source: &Value, filename: &Str) -> Result<Option<String>> {
    let text = match source.downcast::<Str>() {
        Some(text) => text.utf8(vm)?.to_owned(),
        None if source.class().has(Special::Buffer) => decode(vm, crate::to_bytes(vm, source)?.as_slice(), filename)?,
        None => return Ok(None),
    };
    if text.contains('\0') {
        return Err(vm.error(&exc::SyntaxError, "source code string cannot contain null bytes"));
    }
    Ok(Some(text))
}

/// Decodes source as its coding line says.
pub fn decode(vm: &Vm, bytes: &[u8], filename: &Str) -> Result<String> {
    let declared = imugi_syntax::coding_line(bytes);
    let is_utf8 = |name: &&str| format!("{}-", name.to_ascii_lowercase().replace('_', "-")).starts_with("utf-8-");
    let encoding = declared.filter(|name| !is_utf8(name));
    let fail = |message: String, lineno: usize| {
        let error = SyntaxError::without_position(ErrorKind::Syntax, message);
        raise_syntax_error(vm, &SyntaxError { lineno: lineno as i32, offset: -1, ..error }, "", filename)
    };
    let (body, mut lineno) = (bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes), 0);
    match encoding {
        Some(encoding) if body.len() < bytes.len() => {
            return Err(fail(format!("encoding problem: {encoding} with BOM"), 0));
        }
        Some(_) => {}
        None => match str::from_utf8(body) {
            Ok(text) => return Ok(text.to_owned()),
            Err(error) => lineno = 1 + body[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count(),
        },
    }
    let body = Value::from(Bytes::new(vm, body));
    match vm.call_method(&body, name!("decode"), &[Str::new(vm, encoding.unwrap_or("utf-8")).into()]) {
        Ok(text) => Ok(vm.str(&text)?.utf8(vm)?.to_owned()),
        Err(Raised) => {
            let reason = vm.str(vm.catch(&exc::Exception)?.as_value())?;
            Err(fail(format!("{}{reason}", if lineno > 0 { "(unicode error) " } else { "" }), lineno))
        }
    }
}

pub fn compile_text(vm: &Vm, text: &str, filename: &Str, options: &Options) -> Result<Obj<Code>> {
    finish_compiling(vm, imugi_compiler::compile(text, "", options), text, filename)
}

/// Issues the compiler's warnings, and makes the code object or raises the error.
pub fn finish_compiling(
    vm: &Vm,
    outcome: Result<Compiled, SyntaxError>,
    text: &str,
    filename: &Str,
) -> Result<Obj<Code>> {
    let compiled = outcome.map_err(|error| raise_syntax_error(vm, &error, text, filename))?;
    issue_warnings(vm, &compiled.warnings, text, filename)?;
    Code::from_unit_in(vm, &compiled.code, &filename.to_obj())
}

pub fn issue_warnings(vm: &Vm, issued: &[imugi_compiler::Warning], text: &str, filename: &Str) -> Result<()> {
    for warning in issued {
        let result = warnings::warn_at(vm, &exc::SyntaxWarning, &warning.message, filename, warning.lineno);
        if vm.suppress(&exc::SyntaxWarning, result)?.is_none() {
            return Err(raise_syntax_error(vm, &warning.as_error, text, filename));
        }
    }
    Ok(())
}

pub fn raise_syntax_error(vm: &Vm, error: &SyntaxError, text: &str, filename: &Str) -> Raised {
    let class = match error.kind {
        ErrorKind::Syntax => &exc::SyntaxError,
        ErrorKind::Indentation => &exc::IndentationError,
        ErrorKind::Tab => &exc::TabError,
        ErrorKind::Incomplete => &exc::_IncompleteInputError,
        ErrorKind::Memory => return vm.error(&exc::MemoryError, &error.message),
        ErrorKind::Recursion => return vm.error(&exc::RecursionError, &error.message),
    };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let line = usize::try_from(error.lineno - 1).ok().and_then(|index| text.split_terminator('\n').nth(index));
    let line = line.map(|line| format!("{line}\n")).into_result(vm).unwrap_or_default();
    let [lineno, offset, end_lineno, end_offset] =
        [error.lineno, error.offset, error.end_lineno, error.end_offset].map(Value::from);
    let details = Tuple::new(vm, [filename.to_value(), lineno, offset, line, end_lineno, end_offset]);
    let raised = vm.raise_call(class, &[Str::new(vm, &error.message).into(), details.into()]);
    // `traceback` reparses the source that it finds here, to suggest keywords for typos.
    if let Some(exception) = vm.exception.get() {
        exception.set_member("_metadata", (0, 0, text).into_result(vm).unwrap_or_default());
    }
    raised
}

/// As `decode`, with the messages that CPython gives for the main program.
pub(crate) fn decode_file(vm: &Vm, bytes: &[u8], filename: &Str) -> Result<String> {
    let fail = |position: usize, message: &dyn Fn(usize) -> String| {
        let lineno = 1 + bytes[..position].iter().filter(|&&byte| byte == b'\n').count();
        let error = SyntaxError::without_position(ErrorKind::Syntax, message(lineno));
        raise_syntax_error(
            vm,
            &SyntaxError { lineno: lineno as i32, ..error },
            &String::from_utf8_lossy(bytes),
            filename,
        )
    };
    if let Some(position) = bytes.iter().position(|&byte| byte == 0) {
        return Err(fail(position, &|_| "source code cannot contain null bytes".into()));
    }
    if let (Err(error), None) = (str::from_utf8(bytes), imugi_syntax::coding_line(bytes)) {
        let (byte, advice) = (bytes[error.valid_up_to()], "see https://peps.python.org/pep-0263/ for details");
        return Err(fail(error.valid_up_to(), &|lineno| {
            let start = format!("Non-UTF-8 code starting with '\\x{byte:02x}' in file {filename} on line {lineno}");
            format!("{start}, but no encoding declared; {advice}")
        }));
    }
    decode(vm, bytes, filename)
}
