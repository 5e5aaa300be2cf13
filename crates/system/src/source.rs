//! Decodes and compiles source text, and turns the front end's diagnostics into exceptions and warnings.

use imugi_compiler::{Compiled, ErrorKind, Options, SyntaxError};
use imugi_core::{IntoValue, Obj, Object, Raised, Result, Special, Str, Tuple, Value, Vm, exc};
use imugi_interpreter::Code;
use imugi_syntax::{Arena, ParseOptions, ast};

use crate::modules::warnings;

/// The least that compiling takes, as a multiple of the source.
const COMPILING_COPIES: usize = 6;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The text of a string or a buffer, or `None` for any other object.
pub fn source_text(vm: &Vm, source: &Value, filename: &Str) -> Result<Option<String>> {
    let text = match source.downcast::<Str>() {
        Some(text) => vm.check_memory(text.text().size(), COMPILING_COPIES).and_then(|()| text.utf8(vm))?.to_owned(),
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
    vm.check_memory(bytes.len(), COMPILING_COPIES)?;
    decode_from(vm, bytes, filename, "")
}

/// As `decode`, with the messages that CPython gives for the main program.
pub(crate) fn decode_file(vm: &Vm, bytes: &[u8], filename: &Str) -> Result<String> {
    match bytes.iter().position(|&byte| byte == 0) {
        Some(end) => {
            let error = SyntaxError::without_position(ErrorKind::Syntax, "source code cannot contain null bytes");
            let (lineno, read) = (last_line_number(&bytes[..end]), String::from_utf8_lossy(&bytes[..end]));
            Err(raise_syntax_error(vm, &SyntaxError { lineno, ..error }, &format!("{read}\n"), filename))
        }
        None => decode_from(vm, bytes, filename, &format!(" in file {filename}")),
    }
}

fn last_line_number(bytes: &[u8]) -> i32 {
    1 + bytes.iter().filter(|&&byte| byte == b'\n').count() as i32
}

/// Raises an error about a byte of the source, or about all of it.
fn fail_at(vm: &Vm, source: &[u8], position: Option<usize>, filename: &Str, message: String) -> Raised {
    let mut error = SyntaxError::without_position(ErrorKind::Syntax, message);
    let mut source = source;
    if let Some((before, after)) = position.map(|position| source.split_at(position)) {
        source = &source[..before.len() + after.iter().take_while(|byte| !b"\r\n".contains(byte)).count()];
        let line = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        error.lineno = last_line_number(before);
        error.offset = String::from_utf8_lossy(line).chars().count() as i32 + 1;
        (error.end_lineno, error.end_offset) = (error.lineno, error.offset);
    }
    raise_syntax_error(vm, &error, &String::from_utf8_lossy(source), filename)
}

fn decode_from(vm: &Vm, bytes: &[u8], filename: &Str, place: &str) -> Result<String> {
    let body = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let Some(encoding) = imugi_syntax::coding_line(bytes) else {
        return str::from_utf8(body).map(String::from).map_err(|error| {
            let (read, byte) = (&body[..=error.valid_up_to()], body[error.valid_up_to()]);
            let problem =
                format!("Non-UTF-8 code starting with '\\x{byte:02x}'{place} on line {}", last_line_number(read));
            let advice = "see https://peps.python.org/pep-0263/ for details";
            fail_at(
                vm,
                body,
                Some(error.valid_up_to()),
                filename,
                format!("{problem}, but no encoding declared; {advice}"),
            )
        });
    };
    // Editors add suffixes to these names, as in `latin-1-unix`.
    let normal = format!("{}-", encoding.to_ascii_lowercase().replace('_', "-"));
    let is_utf8 = normal.starts_with("utf-8-");
    let is_latin1 = ["latin-1-", "iso-8859-1-", "iso-latin-1-"].iter().any(|name| normal.starts_with(name));
    let position = encoding.as_ptr().addr() - body.as_ptr().addr();
    let encoding = if is_latin1 { "iso-8859-1" } else { encoding };
    if !is_utf8 && body.len() < bytes.len() {
        let error = SyntaxError::without_position(ErrorKind::Syntax, format!("encoding problem: {encoding} with BOM"));
        let (lineno, source) = (last_line_number(&body[..position]), String::from_utf8_lossy(body));
        let lines = source.lines().take(lineno as usize).collect::<Vec<_>>();
        let end_offset = lines.last().map_or(0, |line| line.len() as i32);
        let error = SyntaxError { lineno, end_lineno: lineno, end_offset, ..error };
        return Err(raise_syntax_error(vm, &error, &lines.join("\n"), filename));
    }
    match imugi_scalars::codecs::decode(vm, body, if is_utf8 { "utf-8" } else { encoding }, "strict") {
        Ok(text) => Ok(text.utf8(vm)?.to_owned()),
        Err(Raised) => {
            let position = str::from_utf8(body).err().filter(|_| is_utf8).map(|error| error.valid_up_to());
            Err(fail_at(vm, body, position, filename, vm.str(vm.catch(&exc::Exception)?.as_value())?.to_string()))
        }
    }
}

pub fn parse_options(vm: &Vm, options: &Options) -> ParseOptions {
    let int_max_str_digits = vm.state::<imugi_scalars::DigitLimit>().get();
    ParseOptions { int_max_str_digits, ..options.parse_options() }
}

pub fn parse<'a>(
    vm: &Vm,
    text: &'a str,
    filename: &Str,
    options: &ParseOptions,
    arena: &'a Arena,
) -> Result<ast::Module<'a>> {
    let mut warnings = Vec::new();
    let tree = imugi_syntax::parse(text, options, arena, &mut warnings);
    issue_warnings(vm, &warnings, text, filename)?;
    tree.map_err(|error| {
        let ending = if options.mode == imugi_compiler::Mode::Exec && !text.ends_with('\n') { "\n" } else { "" };
        raise_syntax_error(vm, &error, &format!("{text}{ending}"), filename)
    })
}

pub fn compile_text(vm: &Vm, text: &str, filename: &Str, options: &Options) -> Result<Obj<Code>> {
    let arena = Arena::new();
    let tree = parse(vm, text, filename, &parse_options(vm, options), &arena)?;
    // Past the parser, CPython quotes a line only if it can read it from the file.
    let outcome = imugi_compiler::compile_ast(&tree, "", options);
    let is_readable = |name: String| name.starts_with("<stdin-") || std::path::Path::new(&name).is_file();
    let is_quoted = outcome.is_ok() || is_readable(filename.to_string());
    finish_compiling(vm, outcome, if is_quoted { text } else { "" }, filename)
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
        ErrorKind::Value => return vm.value_error(&error.message),
        ErrorKind::Recursion => return vm.error(&exc::RecursionError, &error.message),
    };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let line = usize::try_from(error.lineno - 1).ok().and_then(|index| text.split_inclusive('\n').nth(index));
    // CPython's tokenizer quotes the line without its end.
    let is_open_string = error.message.starts_with("unterminated ");
    let line = line.map(|line| if is_open_string { line.trim_end_matches('\n') } else { line });
    let line = line.into_result(vm).unwrap_or_default();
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
