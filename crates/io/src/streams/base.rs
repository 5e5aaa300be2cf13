//! The abstract base classes, whose methods are defined by calling one another.

use imugi_core::{Args, Bytes, Header, Obj, Raised, Result, Str, Type, Value, Vm, class, exc, methods, name};
use imugi_scalars::{Buffer, ByteArray};
use imugi_types::INSTANCE_DICT;

use super::{DEFAULT_BUFFER_SIZE, is_closed, size_limit, uninterrupted, unsupported};

/// The base of all streams.
#[class(name = "_io._IOBase", methods = [BASE, INSTANCE_DICT], subclassable, dict, weakrefs)]
pub struct IoBase {}

/// The base of unbuffered binary streams.
#[class(name = "_io._RawIOBase", base = IoBase, methods = [RAW], subclassable, dict, weakrefs)]
pub struct RawBase {}

/// The base of buffered binary streams.
#[class(name = "_io._BufferedIOBase", base = IoBase, methods = [BUFFERED], subclassable, dict, weakrefs)]
pub struct BufferedBase {}

/// The base of text streams.
#[class(name = "_io._TextIOBase", base = IoBase, methods = [TEXT], subclassable, dict, weakrefs)]
pub struct TextBase {}

#[cold]
pub fn closed_error(vm: &Vm) -> Raised {
    vm.value_error("I/O operation on closed file.")
}

fn check_open(vm: &Vm, stream: &Value) -> Result<()> {
    match vm.get_optional_attr(stream, name!("closed"))? {
        Some(closed) if vm.is_true(&closed)? => Err(closed_error(vm)),
        _ => Ok(()),
    }
}

fn is_marked_closed(vm: &Vm, stream: &Value) -> Result<bool> {
    Ok(vm.get_optional_attr(stream, name!("__IOBase_closed"))?.is_some())
}

/// Flushes a stream and marks it as closed.
pub fn flush_and_mark_closed(vm: &Vm, stream: &Value) -> Result<()> {
    if is_marked_closed(vm, stream)? {
        return Ok(());
    }
    let flushed = call!(vm, stream.flush()).map(drop);
    super::finally(vm, flushed, || vm.set_attr(stream, name!("__IOBase_closed"), true.into()))
}

/// Raises unless the method called `ability` says yes.
pub fn require(vm: &Vm, stream: &Value, ability: &Str) -> Result<bool> {
    match vm.call_method(stream, ability, &[])?.as_bool() {
        Some(true) => Ok(true),
        _ => Err(unsupported(vm, &format!("File or stream is not {ability}."))),
    }
}

fn expect_bytes(vm: &Vm, method: &str, result: Value) -> Result<Obj<Bytes>> {
    let misuse = |other: Value| format!("{method}() should have returned a bytes object, not '{}'", other.type_name());
    result.into_obj().map_err(|other| vm.error(&exc::OSError, misuse(other)))
}

/// Copies `bytes` to the start of a buffer that has room for them.
pub fn fill(buffer: &Buffer, bytes: &[u8]) -> usize {
    buffer.with_mut(|target| target[..bytes.len()].copy_from_slice(bytes));
    bytes.len()
}

pub fn refuse_pickling(vm: &Vm, stream: &Value) -> Result<()> {
    Err(vm.type_error(format!("cannot pickle '{}' instances", stream.class().short_name())))
}

#[methods(BASE)]
impl IoBase {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<IoBase>> {
        vm.alloc_as(class, IoBase { head: Header::new() })
    }

    #[method]
    fn __del__(this: &Value, vm: &Vm) -> Result<()> {
        if vm.suppress(&exc::Exception, is_closed(vm, this))? != Some(false) {
            return Ok(());
        }
        if let Some(warn) = vm.get_optional_attr(this, name!("_dealloc_warn"))? {
            vm.suppress(&exc::Exception, vm.call(&warn, std::slice::from_ref(this)))?;
        }
        if call!(vm, this.close()).is_err() {
            vm.report_unraisable_in("Exception ignored while finalizing file", this);
        }
        Ok(())
    }

    #[method]
    #[method(name = "__iter__")]
    fn __enter__(this: &Value, vm: &Vm) -> Result<Value> {
        check_open(vm, this).map(|()| this.clone())
    }

    #[method]
    fn __exit__(this: &Value, vm: &Vm, _args: &[Value]) -> Result<Value> {
        call!(vm, this.close())
    }

    #[method]
    fn __next__(this: &Value, vm: &Vm) -> Result<Option<Value>> {
        let line = call!(vm, this.readline())?;
        Ok((vm.len(&line)? > 0).then_some(line))
    }

    /// Moves to an offset from the start, the current position or the end, and returns the new position.
    #[method(signature = "(offset, whence=0, /)")]
    fn seek(_this: &Value, vm: &Vm, _offset: &Value, _whence: i32) -> Result<()> {
        Err(unsupported(vm, "seek"))
    }

    /// The current position.
    #[method]
    fn tell(this: &Value, vm: &Vm) -> Result<Value> {
        call!(vm, this.seek(0, 1))
    }

    /// Changes the size, by default to the current position.
    #[method(signature = "(size=None, /)")]
    fn truncate(_this: &Value, vm: &Vm, _size: &Value) -> Result<()> {
        Err(unsupported(vm, "truncate"))
    }

    /// The file descriptor, if there is one.
    #[method]
    fn fileno(_this: &Value, vm: &Vm) -> Result<()> {
        Err(unsupported(vm, "fileno"))
    }

    /// Writes out anything that is buffered.
    #[method]
    fn flush(this: &Value, vm: &Vm) -> Result<()> {
        if is_marked_closed(vm, this)? { Err(closed_error(vm)) } else { Ok(()) }
    }

    /// Flushes and closes the stream, unless it is closed already.
    #[method]
    fn close(this: &Value, vm: &Vm) -> Result<()> {
        flush_and_mark_closed(vm, this)
    }

    #[getter]
    fn closed(this: &Value, vm: &Vm) -> Result<bool> {
        is_marked_closed(vm, this)
    }

    /// Whether the stream supports this kind of operation.
    #[method]
    #[method(name = "writable")]
    #[method(name = "seekable")]
    fn readable(_this: &Value) -> bool {
        false
    }

    /// Whether the stream is a terminal.
    #[method]
    fn isatty(this: &Value, vm: &Vm) -> Result<bool> {
        check_open(vm, this).map(|()| false)
    }

    #[method(name = "_checkClosed")]
    fn check_closed(this: &Value, vm: &Vm, _args: &[Value]) -> Result<()> {
        check_open(vm, this)
    }

    #[method(name = "_checkReadable")]
    fn check_readable(this: &Value, vm: &Vm, _args: &[Value]) -> Result<bool> {
        require(vm, this, name!("readable"))
    }

    #[method(name = "_checkWritable")]
    fn check_writable(this: &Value, vm: &Vm, _args: &[Value]) -> Result<bool> {
        require(vm, this, name!("writable"))
    }

    #[method(name = "_checkSeekable")]
    fn check_seekable(this: &Value, vm: &Vm, _args: &[Value]) -> Result<bool> {
        require(vm, this, name!("seekable"))
    }

    /// Reads one line, of at most size bytes.
    #[method(signature = "(size=-1, /)")]
    fn readline(this: &Value, vm: &Vm, size: Option<&Value>) -> Result<Vec<u8>> {
        let (limit, peek, mut line) = (size_limit(vm, size)?, vm.get_optional_attr(this, name!("peek"))?, Vec::new());
        while line.len() < limit && line.last() != Some(&b'\n') {
            let mut count = 1;
            if let Some(peek) = &peek {
                let ahead = expect_bytes(vm, "peek", uninterrupted(vm, || vm.call(peek, &[1.into()]))?)?;
                let end = memchr::memchr(b'\n', ahead.as_slice()).map_or(ahead.as_slice().len(), |index| index + 1);
                count = end.clamp(1, limit - line.len());
            }
            match expect_bytes(vm, "read", uninterrupted(vm, || call!(vm, this.read(count)))?)?.as_slice() {
                [] => break,
                more => line.extend_from_slice(more),
            }
        }
        Ok(line)
    }

    /// Reads lines until their total size passes the hint.
    #[method(signature = "(hint=-1, /)")]
    fn readlines(this: &Value, vm: &Vm, hint: Option<&Value>) -> Result<Vec<Value>> {
        let (hint, mut lines, mut total) = (size_limit(vm, hint)?, Vec::new(), 0_usize);
        for line in vm.iterate(this)? {
            let line = line?;
            if hint != 0 && hint != usize::MAX {
                total = total.saturating_add(vm.len(&line)?);
            }
            lines.push(line);
            if total > hint {
                break;
            }
        }
        Ok(lines)
    }

    /// Writes each item, adding no line endings.
    #[method]
    fn writelines(this: &Value, vm: &Vm, lines: &Value) -> Result<()> {
        check_open(vm, this)?;
        vm.iterate(lines)?.try_for_each(|line| {
            let line = line?;
            uninterrupted(vm, || call!(vm, this.write(line.clone()))).map(drop)
        })
    }
}

#[methods(RAW)]
impl RawBase {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<RawBase>> {
        vm.alloc_as(class, RawBase { head: Header::new() })
    }

    /// Reads at most size bytes, with one call to readinto.
    #[method(signature = "(size=-1, /)")]
    fn read(this: &Value, vm: &Vm, size: isize) -> Result<Value> {
        let Ok(size) = usize::try_from(size) else { return call!(vm, this.readall()) };
        vm.check_memory(size, 1)?;
        let space = ByteArray::new(vm, vec![0; size]);
        let count = call!(vm, this.readinto(space.clone()))?;
        if count.is_none() {
            return Ok(count);
        }
        let (count, space) = (vm.to_index(&count, &exc::ValueError)?, space.hold());
        let outside = || vm.value_error(format!("readinto returned {count} outside buffer size {}", space.len()));
        Ok(Bytes::new(vm, space.as_slice().get(..count as usize).ok_or_else(outside)?).into())
    }

    /// Reads until the end.
    #[method]
    fn readall(this: &Value, vm: &Vm) -> Result<Option<Vec<u8>>> {
        let mut out = Vec::new();
        loop {
            let chunk = uninterrupted(vm, || call!(vm, this.read(DEFAULT_BUFFER_SIZE)))?;
            match chunk.downcast::<Bytes>().map(Bytes::as_slice) {
                Some([]) => return Ok(Some(out)),
                Some(more) => out.extend_from_slice(more),
                None if chunk.is_none() => return Ok((!out.is_empty()).then_some(out)),
                None => return Err(vm.type_error("read() should return bytes")),
            }
        }
    }

    #[method]
    #[method(name = "write")]
    fn readinto(_this: &Value, vm: &Vm, _args: &[Value]) -> Result<()> {
        Err(vm.raise_class(&exc::NotImplementedError))
    }
}

fn read_into(vm: &Vm, stream: &Value, method: &Str, buffer: &Value) -> Result<usize> {
    let buffer = Buffer::get_writable(vm, buffer)?;
    let data = vm.call_method(stream, method, &[buffer.len().into()])?;
    let data = data.downcast::<Bytes>().ok_or_else(|| vm.type_error("read() should return bytes"))?.as_slice();
    if data.len() > buffer.len() {
        let (requested, returned) = (buffer.len(), data.len());
        return Err(
            vm.value_error(format!("read() returned too much data: {requested} bytes requested, {returned} returned"))
        );
    }
    Ok(fill(&buffer, data))
}

#[methods(BUFFERED)]
impl BufferedBase {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<BufferedBase>> {
        vm.alloc_as(class, BufferedBase { head: Header::new() })
    }

    /// Separates the raw stream from this one, and returns it.
    #[method]
    fn detach(_this: &Value, vm: &Vm) -> Result<()> {
        Err(unsupported(vm, "detach"))
    }

    /// Reads size bytes, or fewer at the end.
    #[method(signature = "(size=-1, /)")]
    fn read(_this: &Value, vm: &Vm, _size: &Value) -> Result<()> {
        Err(unsupported(vm, "read"))
    }

    /// Reads at most size bytes, with at most one read of the raw stream.
    #[method(signature = "(size=-1, /)")]
    fn read1(_this: &Value, vm: &Vm, _size: &Value) -> Result<()> {
        Err(unsupported(vm, "read1"))
    }

    /// Writes all of the bytes.
    #[method]
    fn write(_this: &Value, vm: &Vm, _b: Buffer) -> Result<()> {
        Err(unsupported(vm, "write"))
    }

    /// Like read, into a buffer.
    #[method]
    fn readinto(this: &Value, vm: &Vm, buffer: &Value) -> Result<usize> {
        read_into(vm, this, name!("read"), buffer)
    }

    /// Like read1, into a buffer.
    #[method]
    fn readinto1(this: &Value, vm: &Vm, buffer: &Value) -> Result<usize> {
        read_into(vm, this, name!("read1"), buffer)
    }
}

#[methods(TEXT)]
impl TextBase {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<TextBase>> {
        vm.alloc_as(class, TextBase { head: Header::new() })
    }

    /// Separates the binary stream from this one, and returns it.
    #[method]
    fn detach(_this: &Value, vm: &Vm) -> Result<()> {
        Err(unsupported(vm, "detach"))
    }

    /// Reads size characters, or fewer at the end.
    #[method(signature = "(size=-1, /)")]
    fn read(_this: &Value, vm: &Vm, _size: i32) -> Result<()> {
        Err(unsupported(vm, "read"))
    }

    /// Reads one line, of at most size characters.
    #[method(signature = "(size=-1, /)")]
    fn readline(_this: &Value, vm: &Vm, _size: i32) -> Result<()> {
        Err(unsupported(vm, "readline"))
    }

    /// Writes a string, and returns its length.
    #[method]
    fn write(_this: &Value, vm: &Vm, _s: &Str) -> Result<()> {
        Err(unsupported(vm, "write"))
    }

    #[getter]
    #[getter(name = "errors")]
    #[getter(name = "newlines")]
    fn encoding(_this: &Value) {}
}

/// The first two pickle protocols would wrap a subclass's instance in a temporary stream, whose end would close it.
pub fn reduce_without_copy(vm: &Vm, stream: &Value, protocol: i64) -> Result<Value> {
    let object = <imugi_core::BaseObject as imugi_core::Object>::type_object().into();
    vm.call_method(&object, name!("__reduce_ex__"), &[stream.clone(), protocol.max(2).into()])
}
