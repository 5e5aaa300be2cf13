//! `BufferedReader`, `BufferedWriter` and `BufferedRandom`.

use imugi_core::{Args, Bytes, Header, Obj, Result, Str, Type, Value, Vm, class, exc, methods, name};
use imugi_scalars::Buffer;

use super::base::{BufferedBase, fill, refuse_pickling, require};
use super::buffering::Buffering;
use super::{describe_attribute, finally, size_limit, unsupported};

macro_rules! buffered_classes {
    ($($(#[$doc:meta])* $class:ident $name:literal $own:ident [$($table:ident)*] [$($ability:literal)*])*) => {$(
        $(#[$doc])*
        #[class(name = $name, base = BufferedBase, methods = [$own, COMMON, $($table),*], subclassable, dict, weakrefs)]
        pub struct $class {
            buffering: Buffering,
        }

        impl $class {
            pub fn over(vm: &Vm, raw: &Value, size: isize) -> Result<Value> {
                let stream = vm.alloc($class { head: Header::new(), buffering: Buffering::default() });
                stream.__init__(vm, raw, size).map(|()| stream.into())
            }
        }

        #[methods($own)]
        impl $class {
            #[method]
            fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<$class>> {
                vm.alloc_as(class, $class { head: Header::new(), buffering: Buffering::default() })
            }

            #[method(signature = "(raw, buffer_size=131072)")]
            fn __init__(&self, vm: &Vm, raw: &Value, buffer_size: isize) -> Result<()> {
                self.buffering.attach(vm, raw, buffer_size, &[$(name!($ability)),*])
            }
        }
    )*};
}

buffered_classes! {
    /// Buffers the reading of a raw stream.
    BufferedReader "_io.BufferedReader" READER [READING READ_ONLY] ["readable"]
    /// Buffers the writing of a raw stream.
    BufferedWriter "_io.BufferedWriter" WRITER [WRITING] ["writable"]
    /// Buffers the reading and writing of a raw stream that can seek.
    BufferedRandom "_io.BufferedRandom" RANDOM [READING WRITING] ["seekable" "readable" "writable"]
}

/// The buffers of a stream whose methods are not overridden.
#[inline]
pub fn exact_buffering(stream: &Value) -> Option<&Buffering> {
    (stream.exact::<BufferedWriter>().map(|stream| &stream.buffering))
        .or_else(|| stream.exact::<BufferedReader>().map(|stream| &stream.buffering))
        .or_else(|| stream.exact::<BufferedRandom>().map(|stream| &stream.buffering))
}

#[inline]
fn buffering(this: &Value) -> &Buffering {
    exact_buffering(this)
        .or_else(|| this.downcast::<BufferedWriter>().map(|stream| &stream.buffering))
        .or_else(|| this.downcast::<BufferedReader>().map(|stream| &stream.buffering))
        .or_else(|| this.downcast::<BufferedRandom>().map(|stream| &stream.buffering))
        .expect("only three classes have these methods")
}

#[inline]
fn open<'a>(vm: &Vm, this: &'a Value, action: &str) -> Result<&'a Buffering> {
    let stream = buffering(this);
    stream.check_open(vm, action).map(|()| stream)
}

fn ask_raw(vm: &Vm, this: &Value, method: &Str) -> Result<Value> {
    vm.call_method(&buffering(this).raw(vm)?, method, &[])
}

#[methods(COMMON)]
impl BufferedBase {
    #[method]
    fn __repr__(this: &Value, vm: &Vm) -> Result<String> {
        Ok(format!("<{}{}>", this.type_name(), describe_attribute(vm, this, name!("name"))?))
    }

    #[method]
    fn __reduce_ex__(this: &Value, vm: &Vm, protocol: i64) -> Result<Value> {
        crate::streams::base::reduce_without_copy(vm, this, protocol)
    }

    #[method]
    fn __getstate__(this: &Value, vm: &Vm) -> Result<()> {
        refuse_pickling(vm, this)
    }

    #[method]
    fn _dealloc_warn(this: &Value, vm: &Vm, source: Value) -> Result<()> {
        let raw = buffering(this).raw(vm)?;
        vm.suppress(&exc::AttributeError, call!(vm, raw._dealloc_warn(source))).map(drop)
    }

    #[method]
    fn close(this: &Value, vm: &Vm) -> Result<Value> {
        if buffering(this).is_closed(vm)? {
            return Ok(Value::none());
        }
        let close_raw = || buffering(this).with_raw(vm, |_| ask_raw(vm, this, name!("close")));
        let result = finally(vm, call!(vm, this.flush()).map(drop), close_raw);
        buffering(this).discard();
        result
    }

    #[method]
    fn detach(this: &Value, vm: &Vm) -> Result<Option<Value>> {
        buffering(this).raw(vm)?;
        call!(vm, this.flush()).map(|_| buffering(this).detach())
    }

    #[method(signature = "(target, whence=0, /)")]
    fn seek(this: &Value, vm: &Vm, target: &Value, whence: i32) -> Result<i64> {
        if !(0..=libc::SEEK_HOLE).contains(&whence) {
            return Err(vm.value_error(format!("whence value {whence} unsupported")));
        }
        require(vm, &open(vm, this, "seek of")?.raw(vm)?, name!("seekable"))?;
        buffering(this).seek(vm, vm.to_index(target, &exc::ValueError)? as i64, whence)
    }

    #[method]
    fn tell(this: &Value, vm: &Vm) -> Result<i64> {
        buffering(this).tell(vm)
    }

    #[method]
    fn seekable(this: &Value, vm: &Vm) -> Result<Value> {
        ask_raw(vm, this, name!("seekable"))
    }

    #[method]
    fn fileno(this: &Value, vm: &Vm) -> Result<Value> {
        ask_raw(vm, this, name!("fileno"))
    }

    #[method]
    fn isatty(this: &Value, vm: &Vm) -> Result<Value> {
        ask_raw(vm, this, name!("isatty"))
    }

    #[getter]
    fn raw(this: &Value) -> Option<Value> {
        buffering(this).raw_if_any()
    }

    #[getter]
    fn closed(this: &Value, vm: &Vm) -> Result<bool> {
        buffering(this).is_closed(vm)
    }

    #[getter]
    fn name(this: &Value, vm: &Vm) -> Result<Value> {
        vm.get_attr(&buffering(this).raw(vm)?, name!("name"))
    }

    #[getter]
    fn mode(this: &Value, vm: &Vm) -> Result<Value> {
        vm.get_attr(&buffering(this).raw(vm)?, name!("mode"))
    }
}

#[methods(READING)]
impl BufferedReader {
    #[method]
    fn readable(this: &Value, vm: &Vm) -> Result<Value> {
        ask_raw(vm, this, name!("readable"))
    }

    #[method(signature = "(size=-1, /)")]
    fn read(this: &Value, vm: &Vm, size: Option<&Value>) -> Result<Value> {
        if size.and_then(Value::as_i64).is_some_and(|size| size < -1) {
            return Err(vm.value_error("read length must be non-negative or -1"));
        }
        match (size_limit(vm, size)?, open(vm, this, "read of")?) {
            (size, stream) if size <= stream.unread() => {
                Ok(stream.consume(|ahead| (size, Bytes::new(vm, &ahead[..size]))).into())
            }
            (size, stream) => stream.read_bytes(vm, size),
        }
    }

    #[method(signature = "(size=-1, /)")]
    fn read1(this: &Value, vm: &Vm, size: isize) -> Result<Vec<u8>> {
        let stream = open(vm, this, "read of")?;
        stream.read_once(vm, usize::try_from(size).unwrap_or(stream.size.get()))
    }

    #[method]
    fn readinto(this: &Value, vm: &Vm, buffer: &Value) -> Result<Option<usize>> {
        let buffer = Buffer::get_writable(vm, buffer)?;
        Ok(open(vm, this, "readinto of")?.read(vm, buffer.len())?.map(|bytes| fill(&buffer, &bytes)))
    }

    #[method]
    fn readinto1(this: &Value, vm: &Vm, buffer: &Value) -> Result<Option<usize>> {
        let (buffer, stream) = (Buffer::get_writable(vm, buffer)?, open(vm, this, "readinto of")?);
        let mut bytes = stream.read_once(vm, buffer.len().min(stream.unread()))?;
        let wanted = buffer.len() - bytes.len();
        if wanted > stream.size.get() {
            bytes.extend(stream.read_once(vm, wanted)?);
        } else if bytes.is_empty() && wanted > 0 {
            let Some(available) = stream.fill(vm)? else { return Ok(None) };
            bytes = stream.read_once(vm, wanted.min(available))?;
        }
        Ok(Some(fill(&buffer, &bytes)))
    }

    /// Some of the bytes that would be read next.
    #[method(signature = "(size=0, /)")]
    fn peek(this: &Value, vm: &Vm, _size: isize) -> Result<Obj<Bytes>> {
        open(vm, this, "peek of")?.fill(vm)?;
        Ok(buffering(this).consume(|ahead| (0, Bytes::new(vm, ahead))))
    }

    #[method(signature = "(size=-1, /)")]
    fn readline(this: &Value, vm: &Vm, size: Option<&Value>) -> Result<Obj<Bytes>> {
        open(vm, this, "readline of")?.read_line(vm, size_limit(vm, size)?)
    }

    #[method]
    fn __next__(this: &Value, vm: &Vm) -> Result<Option<Value>> {
        if let Some(stream) = exact_buffering(this) {
            let line = stream.check_open(vm, "readline of").and_then(|()| stream.read_line(vm, usize::MAX))?;
            return Ok((!line.as_slice().is_empty()).then(|| line.into()));
        }
        let line = call!(vm, this.readline())?;
        Ok((vm.len(&line)? > 0).then_some(line))
    }
}

#[methods(READ_ONLY)]
impl BufferedReader {
    #[method]
    fn flush(this: &Value, vm: &Vm) -> Result<Value> {
        ask_raw(vm, this, name!("flush"))
    }

    #[method(signature = "(pos=None, /)")]
    fn truncate(this: &Value, vm: &Vm, _pos: &Value) -> Result<()> {
        open(vm, this, "truncate of")?;
        Err(unsupported(vm, "truncate"))
    }
}

#[methods(WRITING)]
impl BufferedWriter {
    #[method]
    fn writable(this: &Value, vm: &Vm) -> Result<Value> {
        ask_raw(vm, this, name!("writable"))
    }

    #[method]
    fn write(this: &Value, vm: &Vm, buffer: Buffer) -> Result<usize> {
        buffering(this).write(vm, buffer.as_slice()).map(|()| buffer.len())
    }

    #[method]
    fn flush(this: &Value, vm: &Vm) -> Result<()> {
        open(vm, this, "flush of")?.flush(vm)
    }

    #[method(signature = "(pos=None, /)")]
    fn truncate(this: &Value, vm: &Vm, pos: Value) -> Result<Value> {
        open(vm, this, "truncate of")?.flush(vm)?;
        let raw = buffering(this).raw(vm)?;
        call!(vm, raw.truncate(pos))
    }
}
