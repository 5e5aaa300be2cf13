//! `_bz2`.

use std::mem::MaybeUninit;

use bzip2_sys as bz;
use imugi_core::{Header, Module, Obj, Object, Result, Type, Vm, class, exc, methods};
use imugi_platform::{Base, Exclusive};
use imugi_scalars::Buffer;

use crate::stream::{self, Decompression, Engine, Fault, State, Step};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_type(vm, Compressor::type_object());
    module.add_type(vm, Decompressor::type_object());
    Ok(())
}

/// The library's state points back at the stream, so that is boxed.
struct Stream {
    raw: Box<bz::bz_stream>,
    compresses: bool,
}

fn check(code: i32) -> Result<State, Fault> {
    match code {
        bz::BZ_OK | bz::BZ_RUN_OK => Ok(State::Running),
        bz::BZ_FLUSH_OK | bz::BZ_FINISH_OK => Ok(State::Flushing),
        bz::BZ_STREAM_END => Ok(State::Ended),
        bz::BZ_MEM_ERROR => Err(Fault::out_of_memory()),
        bz::BZ_DATA_ERROR | bz::BZ_DATA_ERROR_MAGIC => {
            Err(Fault(Base::Builtin(&exc::OSError), "Invalid data stream".into()))
        }
        _ => Err(Fault(Base::Builtin(&exc::ValueError), format!("the bzip2 stream is unusable (error {code})"))),
    }
}

impl Stream {
    /// Without a level, it decompresses.
    fn new(vm: &Vm, level: Option<i32>) -> Result<Stream> {
        // SAFETY: zeros are a stream that uses the default allocator.
        let (raw, code) = unsafe {
            let mut raw: Box<bz::bz_stream> = Box::new_zeroed().assume_init();
            let code = match level {
                Some(level) => bz::BZ2_bzCompressInit(&mut *raw, level, 0, 0),
                None => bz::BZ2_bzDecompressInit(&mut *raw, 0, 0),
            };
            (raw, code)
        };
        check(code).map(|_| Stream { raw, compresses: level.is_some() }).map_err(|fault| fault.raise(vm))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream was initialised for this direction.
        unsafe {
            if self.compresses {
                bz::BZ2_bzCompressEnd(&mut *self.raw)
            } else {
                bz::BZ2_bzDecompressEnd(&mut *self.raw)
            }
        };
    }
}

// SAFETY: the library lowers `avail_out` by what it writes.
unsafe impl Engine for Stream {
    fn survives_errors(&self) -> bool {
        false
    }

    fn step(&mut self, input: &[u8], output: &mut [MaybeUninit<u8>], action: i32) -> Result<Step, Fault> {
        let raw = &mut *self.raw;
        (raw.next_in, raw.avail_in) = (input.as_ptr().cast_mut().cast(), input.len() as u32);
        (raw.next_out, raw.avail_out) = (output.as_mut_ptr().cast(), output.len() as u32);
        // SAFETY: the stream was initialised for this direction, and its buffers were just set.
        let code = unsafe { if self.compresses { bz::BZ2_bzCompress(raw, action) } else { bz::BZ2_bzDecompress(raw) } };
        // The compressor takes a call that had nothing to do for a mistake.
        let state = if code == bz::BZ_PARAM_ERROR && input.is_empty() { State::Running } else { check(code)? };
        Ok(Step { unread: raw.avail_in as usize, unwritten: raw.avail_out as usize, state })
    }
}

/// Compresses data that arrives in pieces. The level is from 1 to 9.
#[class(name = "_bz2.BZ2Compressor", methods = [COMPRESSOR])]
pub struct Compressor {
    stream: Exclusive<Option<Stream>>,
}

#[methods(COMPRESSOR)]
impl Compressor {
    #[method(signature = "(compresslevel=9, /)")]
    fn __new__(_class: &Type, vm: &Vm, compresslevel: i32) -> Result<Obj<Compressor>> {
        if !(1..=9).contains(&compresslevel) {
            return Err(vm.value_error("compresslevel must be between 1 and 9"));
        }
        let stream = Exclusive::new(Some(Stream::new(vm, Some(compresslevel))?));
        Ok(vm.alloc(Compressor { head: Header::new(), stream }))
    }

    /// Takes more data, and returns whatever output is ready.
    #[method]
    fn compress(&self, vm: &Vm, data: Buffer) -> Result<Vec<u8>> {
        stream::compress_more(vm, &mut *self.stream.lock(vm)?, data.as_slice())
    }

    /// Ends the stream, and returns the rest of the output.
    #[method]
    fn flush(&self, vm: &Vm) -> Result<Vec<u8>> {
        stream::finish(vm, &mut *self.stream.lock(vm)?, bz::BZ_FINISH)
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<()> {
        stream::refuse_pickling(vm, &self.into())
    }
}

/// Decompresses one stream that arrives in pieces.
#[class(name = "_bz2.BZ2Decompressor", methods = [DECOMPRESSOR, DECOMPRESSION])]
pub struct Decompressor {
    stream: Exclusive<Decompression<Stream>>,
}

decompressor_methods!(DECOMPRESSION, Decompressor);

#[methods(DECOMPRESSOR)]
impl Decompressor {
    #[method]
    fn __new__(_class: &Type, vm: &Vm) -> Result<Obj<Decompressor>> {
        let stream = Exclusive::new(Decompression::new(Stream::new(vm, None)?));
        Ok(vm.alloc(Decompressor { head: Header::new(), stream }))
    }
}
