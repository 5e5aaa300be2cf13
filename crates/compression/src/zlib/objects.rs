//! The objects that compress and decompress data in pieces.

use imugi_core::{Bytes, Header, Obj, Result, Type, Value, Vm, class, function, methods};
use imugi_platform::Exclusive;
use imugi_scalars::Buffer;
use libz_rs_sys as z;

use super::{ERROR, Stream};
use crate::stream::{self, Decompression};

fn live<'a>(vm: &Vm, stream: &'a mut Option<Stream>, activity: &str) -> Result<&'a mut Stream> {
    stream.as_mut().ok_or_else(|| ERROR.raise(vm, format!("Error -2 while {activity}: inconsistent stream state")))
}

fn copy_of(vm: &Vm, stream: &mut Option<Stream>) -> Result<Option<Stream>> {
    stream.as_mut().ok_or_else(|| vm.value_error("Inconsistent stream state"))?.copy(vm).map(Some)
}

#[class(name = "zlib.Compress", methods = [COMPRESS])]
pub struct Compress {
    stream: Exclusive<Option<Stream>>,
}

/// Returns an object that compresses data in pieces.
#[function(signature = "(level=-1, method=8, wbits=15, memLevel=8, strategy=0, zdict=<unrepresentable>)")]
pub fn compressobj(
    vm: &Vm,
    level: i32,
    method: i32,
    wbits: i32,
    memory: i32,
    strategy: i32,
    zdict: Option<Buffer>,
) -> Result<Obj<Compress>> {
    let stream = Stream::compressor([level, method, wbits, memory, strategy], zdict.as_ref().map(Buffer::as_slice));
    let stream = Exclusive::new(Some(stream.map_err(|fault| fault.raise(vm))?));
    Ok(vm.alloc(Compress { head: Header::new(), stream }))
}

#[methods(COMPRESS)]
impl Compress {
    /// Takes more data, and returns whatever output is ready.
    #[method]
    fn compress(&self, vm: &Vm, data: Buffer) -> Result<Vec<u8>> {
        stream::compress(vm, live(vm, &mut *self.stream.lock(vm)?, "compressing data")?, data.as_slice(), 0)
    }

    /// Returns the output that is pending. The default mode, Z_FINISH, also ends the stream.
    #[method(signature = "(mode=4, /)")]
    fn flush(&self, vm: &Vm, mode: i32) -> Result<Vec<u8>> {
        if mode == z::Z_NO_FLUSH {
            return Ok(Vec::new());
        }
        let mut stream = self.stream.lock(vm)?;
        let output = stream::compress(vm, live(vm, &mut stream, "flushing")?, &[], mode)?;
        stream.take_if(|_| mode == z::Z_FINISH);
        Ok(output)
    }

    /// A compressor in the same state.
    #[method]
    #[method(name = "__copy__")]
    fn copy(&self, vm: &Vm) -> Result<Obj<Compress>> {
        let stream = Exclusive::new(copy_of(vm, &mut *self.stream.lock(vm)?)?);
        Ok(vm.alloc(Compress { head: Header::new(), stream }))
    }

    #[method]
    fn __deepcopy__(&self, vm: &Vm, _memo: &Value) -> Result<Obj<Compress>> {
        self.copy(vm)
    }

    #[method(name = "__reduce__")]
    fn refuse_pickling(&self, vm: &Vm) -> Result<()> {
        stream::refuse_pickling(vm, &self.into())
    }
}

/// Unlike a `Decompression`, this hands the input that it has not reached back to the program.
struct Inflation {
    stream: Option<Stream>,
    tail: Obj<Bytes>,
    unused: Vec<u8>,
    has_ended: bool,
}

impl Inflation {
    fn feed(&mut self, vm: &Vm, mut data: &[u8], limit: usize) -> Result<Vec<u8>> {
        let stream = live(vm, &mut self.stream, "decompressing data")?;
        let (output, has_ended) = if self.has_ended {
            (Vec::new(), true)
        } else {
            stream::pump(vm, stream, &mut data, limit, z::Z_SYNC_FLUSH)?
        };
        if has_ended {
            self.unused.extend_from_slice(std::mem::take(&mut data));
        }
        (self.tail, self.has_ended) = (Bytes::new(vm, data), has_ended);
        Ok(output)
    }
}

#[class(name = "zlib.Decompress", methods = [DECOMPRESS])]
pub struct Decompress {
    state: Exclusive<Inflation>,
}

fn decompressor(vm: &Vm, wbits: i32, zdict: Option<&Value>) -> Result<Stream> {
    if zdict.is_some_and(|zdict| !Buffer::is_supported(zdict)) {
        return Err(vm.type_error("zdict argument must support the buffer protocol"));
    }
    let dictionary = zdict.map(|zdict| Buffer::get(vm, zdict)).transpose()?;
    Stream::decompressor(wbits, dictionary.as_ref().map(Buffer::to_vec)).map_err(|fault| fault.raise(vm))
}

/// Returns an object that decompresses data in pieces.
#[function(signature = "(wbits=15, zdict=<unrepresentable>)")]
pub fn decompressobj(vm: &Vm, wbits: i32, zdict: Option<&Value>) -> Result<Obj<Decompress>> {
    let (stream, tail) = (Some(decompressor(vm, wbits, zdict)?), Bytes::new(vm, b""));
    let state = Exclusive::new(Inflation { stream, tail, unused: Vec::new(), has_ended: false });
    Ok(vm.alloc(Decompress { head: Header::new(), state }))
}

#[methods(DECOMPRESS)]
impl Decompress {
    /// Returns at most max_length bytes, if that is not zero. Input that is left over is in unconsumed_tail.
    #[method(signature = "(data, /, max_length=0)")]
    fn decompress(&self, vm: &Vm, data: Buffer, max_length: isize) -> Result<Vec<u8>> {
        match max_length {
            ..0 => Err(vm.value_error("max_length must be non-negative")),
            0 => self.state.lock(vm)?.feed(vm, data.as_slice(), usize::MAX),
            limit => self.state.lock(vm)?.feed(vm, data.as_slice(), limit as usize),
        }
    }

    /// Returns the rest of the output.
    #[method(signature = "(length=16384, /)")]
    fn flush(&self, vm: &Vm, length: isize) -> Result<Vec<u8>> {
        if length <= 0 {
            return Err(vm.value_error("length must be greater than zero"));
        }
        let mut state = self.state.lock(vm)?;
        let tail = state.tail.clone();
        let output = if state.stream.is_some() { state.feed(vm, tail.as_slice(), usize::MAX)? } else { Vec::new() };
        if state.has_ended {
            state.stream = None;
        }
        Ok(output)
    }

    /// A decompressor in the same state.
    #[method]
    #[method(name = "__copy__")]
    fn copy(&self, vm: &Vm) -> Result<Obj<Decompress>> {
        let mut own = self.state.lock(vm)?;
        let stream = copy_of(vm, &mut own.stream)?;
        let state = Inflation { stream, tail: own.tail.clone(), unused: own.unused.clone(), has_ended: own.has_ended };
        Ok(vm.alloc(Decompress { head: Header::new(), state: Exclusive::new(state) }))
    }

    #[method]
    fn __deepcopy__(&self, vm: &Vm, _memo: &Value) -> Result<Obj<Decompress>> {
        self.copy(vm)
    }

    #[method(name = "__reduce__")]
    fn refuse_pickling(&self, vm: &Vm) -> Result<()> {
        stream::refuse_pickling(vm, &self.into())
    }

    #[getter]
    fn eof(&self, vm: &Vm) -> Result<bool> {
        Ok(self.state.lock(vm)?.has_ended)
    }

    #[getter]
    fn unconsumed_tail(&self, vm: &Vm) -> Result<Obj<Bytes>> {
        Ok(self.state.lock(vm)?.tail.clone())
    }

    #[getter]
    fn unused_data(&self, vm: &Vm) -> Result<Obj<Bytes>> {
        Ok(Bytes::new(vm, &self.state.lock(vm)?.unused))
    }
}

/// Decompresses one stream that arrives in pieces.
#[class(name = "zlib._ZlibDecompressor", methods = [DECOMPRESSOR, DECOMPRESSION])]
pub struct Decompressor {
    stream: Exclusive<Decompression<Stream>>,
}

decompressor_methods!(DECOMPRESSION, Decompressor);

#[methods(DECOMPRESSOR)]
impl Decompressor {
    #[method(signature = "(wbits=15, zdict=<unrepresentable>)")]
    fn __new__(_class: &Type, vm: &Vm, wbits: i32, zdict: Option<&Value>) -> Result<Obj<Decompressor>> {
        let stream = Exclusive::new(Decompression::new(decompressor(vm, wbits, zdict)?));
        Ok(vm.alloc(Decompressor { head: Header::new(), stream }))
    }
}
