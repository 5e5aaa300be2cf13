//! `open`, which stacks the layers of a file, and the standard streams.

use imugi_core::{Obj, Object, Result, Special, Str, Value, Vm, exc, function, name};

use super::buffered::{BufferedRandom, BufferedReader, BufferedWriter};
use super::file::FileIo;
use super::finally;
use super::text::{Options, TextWrapper, sys_flag};

fn open_raw(vm: &Vm, file: &Value, mode: &str, closefd: bool, opener: Option<&Value>) -> Result<Obj<FileIo>> {
    let raw = FileIo::create(vm, FileIo::type_object())?;
    raw.open(vm, file, mode, closefd, opener).map(|()| raw)
}

fn check_mode(vm: &Vm, mode: &str, options: &Options<'_>) -> Result<()> {
    let is_binary = mode.contains('b');
    let problem =
        if mode.char_indices().any(|(index, letter)| !"xrwa+tb".contains(letter) || mode[..index].contains(letter)) {
            return Err(vm.value_error(format!("invalid mode: '{mode}'")));
        } else if is_binary && mode.contains('t') {
            "can't have text and binary mode at once"
        } else if mode.matches(['x', 'r', 'w', 'a']).count() > 1 {
            "must have exactly one of create/read/write/append mode"
        } else if is_binary && options.encoding.is_some() {
            "binary mode doesn't take an encoding argument"
        } else if is_binary && options.errors.is_some() {
            "binary mode doesn't take an errors argument"
        } else if is_binary && options.newline.is_some() {
            "binary mode doesn't take a newline argument"
        } else {
            return Ok(());
        };
    Err(vm.value_error(problem))
}

/// Opens a file by its path or descriptor, and returns a stream.
///
/// The mode has one of r (read), w (overwrite), x (create) and a (append), and may add + (both read and write)
/// and b (bytes instead of text).
#[function(
    signature = "(file, mode='r', buffering=-1, encoding=None, errors=None, newline=None, closefd=True, opener=None)"
)]
pub fn open(
    vm: &Vm,
    file: &Value,
    mode: &str,
    buffering: i32,
    encoding: Option<&str>,
    errors: Option<&str>,
    newline: Option<&str>,
    closefd: bool,
    opener: Option<&Value>,
) -> Result<Value> {
    let file = if file.class().has(Special::Index) { file.clone() } else { crate::fspath(vm, file)? };
    let (mut options, is_binary) = (Options { encoding, errors, newline, ..Options::default() }, mode.contains('b'));
    check_mode(vm, mode, &options)?;
    if is_binary && buffering == 1 {
        let message =
            "line buffering (buffering=1) isn't supported in binary mode, the default buffer size will be used";
        vm.warn(&exc::RuntimeWarning, message, 1)?;
    }
    let raw = open_raw(vm, &file, &mode.replace(['t', 'b'], ""), closefd, opener)?;
    options.line_buffering = buffering == 1 || buffering < 0 && raw.is_terminal();
    let size = if buffering > 1 { buffering as isize } else { raw.buffer_size() as isize };
    let mut stream = Value::from(raw);
    let mut add_layers = || {
        stream = match buffering {
            0 if is_binary => return Ok(()),
            0 => return Err(vm.value_error("can't have unbuffered text I/O")),
            _ if mode.contains('+') => BufferedRandom::over(vm, &stream, size)?,
            _ if mode.contains('r') => BufferedReader::over(vm, &stream, size)?,
            _ => BufferedWriter::over(vm, &stream, size)?,
        };
        if !is_binary {
            stream = TextWrapper::over(vm, &stream, &options)?;
            vm.set_attr(&stream, name!("mode"), Str::new(vm, mode).into())?;
        }
        Ok(())
    };
    match add_layers() {
        Ok(()) => Ok(stream),
        failure => finally(vm, failure, || call!(vm, stream.close())),
    }
}

/// Opens a file of code for reading as bytes.
#[function(signature = "(path)")]
pub fn open_code(vm: &Vm, path: &Str) -> Result<Value> {
    open(vm, &path.into(), "rb", -1, None, None, None, true, None)
}

/// The encoding, or the name of the default one if it is None.
#[function(signature = "(encoding, stacklevel=2, /)")]
pub fn text_encoding(vm: &Vm, encoding: &Value, stacklevel: i64) -> Result<Value> {
    if !encoding.is_none() {
        return Ok(encoding.clone());
    } else if sys_flag(vm, name!("warn_default_encoding"))? {
        vm.warn(&exc::EncodingWarning, "'encoding' argument not specified", stacklevel)?;
    }
    Ok(if sys_flag(vm, name!("utf8_mode"))? { name!("utf-8") } else { name!("locale") }.into())
}

/// `sys.stdin`, `sys.stdout` or `sys.stderr`, or `None` if the descriptor is not open.
pub fn standard_stream(vm: &Vm, fd: i32, encoding: &str, errors: &str, unbuffered: bool) -> Result<Value> {
    if attempt!(fcntl(fd, libc::F_GETFD)).is_err() {
        return Ok(Value::none());
    }
    let (name, mode) = [("<stdin>", "r"), ("<stdout>", "w"), ("<stderr>", "w")][fd.clamp(0, 2) as usize];
    let raw = open_raw(vm, &fd.into(), mode, false, None)?;
    vm.set_attr(raw.as_value(), name!("name"), Str::new(vm, name).into())?;
    let options = Options {
        encoding: Some(encoding),
        errors: Some(errors),
        newline: Some("\n"),
        line_buffering: !unbuffered && (fd == 2 || raw.is_terminal()),
        write_through: unbuffered,
    };
    let buffer = match fd {
        0 => BufferedReader::over(vm, raw.as_value(), raw.buffer_size() as isize)?,
        _ if unbuffered => raw.into(),
        _ => BufferedWriter::over(vm, raw.as_value(), raw.buffer_size() as isize)?,
    };
    let stream = TextWrapper::over(vm, &buffer, &options)?;
    vm.set_attr(&stream, name!("mode"), Str::new(vm, mode).into())?;
    Ok(stream)
}
