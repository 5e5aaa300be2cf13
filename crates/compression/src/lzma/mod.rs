//! `_lzma`.

mod filters;

use std::mem::MaybeUninit;

use filters::{_decode_filter_properties, _encode_filter_properties, Filter};
use imugi_core::{Header, Module, Obj, Object, Result, Type, Value, Vm, class, exc, function, functions, methods};
use imugi_platform::{Base, Constants, ErrorClass, Exclusive, add_constants, constants};
use imugi_scalars::Buffer;
use liblzma_sys as xz;

use crate::stream::{self, Decompression, Engine, Fault, State, Step};

static ERROR: ErrorClass = ErrorClass { name: "_lzma.LZMAError", bases: &[Base::Builtin(&exc::Exception)] };

const CONSTANTS: Constants = constants!(
    FORMAT_AUTO = 0 FORMAT_XZ = 1 FORMAT_ALONE = 2 FORMAT_RAW = 3 CHECK_NONE = 0 CHECK_CRC32 = 1 CHECK_CRC64 = 4
    CHECK_SHA256 = 10 CHECK_ID_MAX = 15 CHECK_UNKNOWN = 16 FILTER_LZMA1 = 0x4000_0000_0000_0001 FILTER_LZMA2 = 0x21
    FILTER_DELTA = 3 FILTER_X86 = 4 FILTER_POWERPC = 5 FILTER_IA64 = 6 FILTER_ARM = 7 FILTER_ARMTHUMB = 8
    FILTER_SPARC = 9 MF_HC3 = 3 MF_HC4 = 4 MF_BT2 = 0x12 MF_BT3 = 0x13 MF_BT4 = 0x14 MODE_FAST = 1 MODE_NORMAL = 2
    PRESET_DEFAULT = 6 PRESET_EXTREME = 0x8000_0000
);
const AUTO: i32 = 0;
const XZ: i32 = 1;
const ALONE: i32 = 2;
const RAW: i32 = 3;
const CHECK_UNKNOWN: u32 = 16;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![is_check_supported, _encode_filter_properties, _decode_filter_properties]);
    module.add_type(vm, Compressor::type_object());
    module.add_type(vm, Decompressor::type_object());
    ERROR.add_to(vm, module)?;
    add_constants(vm, module, CONSTANTS)
}

/// Whether a kind of integrity check can be used.
#[function]
fn is_check_supported(check_id: i32) -> bool {
    // SAFETY: the call takes any number.
    unsafe { xz::lzma_check_is_supported(check_id as _) != 0 }
}

fn check(code: xz::lzma_ret) -> Result<State, Fault> {
    let message = match code {
        xz::LZMA_OK | xz::LZMA_GET_CHECK | xz::LZMA_NO_CHECK | xz::LZMA_BUF_ERROR => return Ok(State::Running),
        xz::LZMA_STREAM_END => return Ok(State::Ended),
        xz::LZMA_MEM_ERROR => return Err(Fault::out_of_memory()),
        xz::LZMA_UNSUPPORTED_CHECK => "Unsupported integrity check",
        xz::LZMA_MEMLIMIT_ERROR => "Memory usage limit exceeded",
        xz::LZMA_FORMAT_ERROR => "Input format not supported by decoder",
        xz::LZMA_OPTIONS_ERROR => "Invalid or unsupported options",
        xz::LZMA_DATA_ERROR => "Corrupt input data",
        _ => "Internal error",
    };
    Err(Fault(Base::Declared(&ERROR), message.into()))
}

struct Stream {
    raw: xz::lzma_stream,
    integrity_check: u32,
}

impl Stream {
    fn new(vm: &Vm, integrity_check: u32, start: impl FnOnce(&mut xz::lzma_stream) -> xz::lzma_ret) -> Result<Stream> {
        // SAFETY: zeros are a stream that has not been started.
        let mut stream = Stream { raw: unsafe { std::mem::zeroed() }, integrity_check };
        check(start(&mut stream.raw)).map(|_| stream).map_err(|fault| fault.raise(vm))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is zeros, or has been started.
        unsafe { xz::lzma_end(&mut self.raw) };
    }
}

// SAFETY: the library lowers `avail_out` by what it writes.
unsafe impl Engine for Stream {
    fn step(&mut self, input: &[u8], output: &mut [MaybeUninit<u8>], action: i32) -> Result<Step, Fault> {
        let raw = &mut self.raw;
        (raw.next_in, raw.avail_in) = (input.as_ptr(), input.len());
        (raw.next_out, raw.avail_out) = (output.as_mut_ptr().cast(), output.len());
        // SAFETY: the stream has been started, and its buffers were just set.
        let code = unsafe { xz::lzma_code(raw, action as _) };
        if matches!(code, xz::LZMA_GET_CHECK | xz::LZMA_NO_CHECK) {
            // SAFETY: the header has been read.
            self.integrity_check = unsafe { xz::lzma_get_check(raw) } as u32;
        }
        let state = match check(code)? {
            State::Running if action != 0 => State::Flushing,
            state => state,
        };
        Ok(Step { unread: raw.avail_in, unwritten: raw.avail_out, state })
    }
}

/// Compresses data that arrives in pieces, by a preset or a chain of filters.
#[class(name = "_lzma.LZMACompressor", methods = [COMPRESSOR])]
pub struct Compressor {
    stream: Exclusive<Option<Stream>>,
}

#[methods(COMPRESSOR)]
impl Compressor {
    #[method(signature = "(format=1, check=-1, preset=None, filters=None)")]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        format: i32,
        check: i32,
        preset: Option<&Value>,
        filters: Option<&Value>,
    ) -> Result<Obj<Compressor>> {
        if format != XZ && check > 0 {
            return Err(ERROR.raise(vm, "Integrity checks are only supported by FORMAT_XZ"));
        }
        let preset = preset.map(|preset| filters::to_word(vm, preset)).transpose()?;
        let id = if format == XZ { xz::LZMA_FILTER_LZMA2 } else { xz::LZMA_FILTER_LZMA1 };
        let filters = match (format, preset, filters) {
            (_, Some(_), Some(_)) => return Err(vm.value_error("Cannot specify both preset and filter chain")),
            (XZ | ALONE | RAW, _, Some(filters)) => Filter::parse_chain(vm, filters)?,
            (XZ | ALONE, preset, None) => vec![Filter::of_preset(vm, id, preset.unwrap_or(xz::LZMA_PRESET_DEFAULT))?],
            (RAW, ..) => return Err(vm.value_error("Must specify filters for FORMAT_RAW")),
            _ => return Err(vm.value_error(format!("Invalid container format: {format}"))),
        };
        if format == ALONE && !matches!(&filters[..], [only] if only.id == id) {
            return Err(vm.value_error("Invalid filter chain for FORMAT_ALONE - must be a single LZMA1 filter"));
        }
        let (chain, check) = (Filter::chain(&filters), if check == -1 { xz::LZMA_CHECK_CRC64 } else { check as _ });
        // SAFETY: the chain is terminated, and points to the filters' options, which the library copies.
        let stream = Stream::new(vm, 0, |raw| unsafe {
            match format {
                XZ => xz::lzma_stream_encoder(raw, chain.as_ptr(), check),
                ALONE => xz::lzma_alone_encoder(raw, chain[0].options.cast()),
                _ => xz::lzma_raw_encoder(raw, chain.as_ptr()),
            }
        });
        Ok(vm.alloc(Compressor { head: Header::new(), stream: Exclusive::new(Some(stream?)) }))
    }

    /// Takes more data, and returns whatever output is ready.
    #[method]
    fn compress(&self, vm: &Vm, data: Buffer) -> Result<Vec<u8>> {
        stream::compress_more(vm, &mut *self.stream.lock(vm)?, data.as_slice())
    }

    /// Ends the stream, and returns the rest of the output.
    #[method]
    fn flush(&self, vm: &Vm) -> Result<Vec<u8>> {
        stream::finish(vm, &mut *self.stream.lock(vm)?, xz::LZMA_FINISH as i32)
    }

    #[method]
    fn __reduce__(&self, vm: &Vm) -> Result<()> {
        stream::refuse_pickling(vm, &self.into())
    }
}

/// Decompresses one stream that arrives in pieces.
#[class(name = "_lzma.LZMADecompressor", methods = [DECOMPRESSOR, DECOMPRESSION])]
pub struct Decompressor {
    stream: Exclusive<Decompression<Stream>>,
}

decompressor_methods!(DECOMPRESSION, Decompressor);

#[methods(DECOMPRESSOR)]
impl Decompressor {
    #[method(signature = "(format=0, memlimit=None, filters=None)")]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        format: i32,
        memlimit: Option<u64>,
        filters: Option<&Value>,
    ) -> Result<Obj<Decompressor>> {
        let filters = match (format, filters) {
            (RAW, _) if memlimit.is_some() => return Err(vm.value_error("Cannot specify memory limit with FORMAT_RAW")),
            (RAW, None) => return Err(vm.value_error("Must specify filters for FORMAT_RAW")),
            (RAW, Some(filters)) => Filter::parse_chain(vm, filters)?,
            (_, Some(_)) => return Err(vm.value_error("Cannot specify filters except with FORMAT_RAW")),
            (AUTO | XZ | ALONE, None) => Vec::new(),
            _ => return Err(vm.value_error(format!("Invalid container format: {format}"))),
        };
        let (limit, flags) = (memlimit.unwrap_or(u64::MAX), xz::LZMA_TELL_ANY_CHECK | xz::LZMA_TELL_NO_CHECK);
        // SAFETY: the chain is terminated, and points to the filters' options, which the library copies.
        let stream = Stream::new(vm, if format <= XZ { CHECK_UNKNOWN } else { 0 }, |raw| unsafe {
            match format {
                AUTO => xz::lzma_auto_decoder(raw, limit, flags),
                XZ => xz::lzma_stream_decoder(raw, limit, flags),
                ALONE => xz::lzma_alone_decoder(raw, limit),
                _ => xz::lzma_raw_decoder(raw, Filter::chain(&filters).as_ptr()),
            }
        });
        Ok(vm.alloc(Decompressor { head: Header::new(), stream: Exclusive::new(Decompression::new(stream?)) }))
    }

    /// The kind of integrity check that the stream has.
    #[getter]
    fn check(&self, vm: &Vm) -> Result<u32> {
        Ok(self.stream.lock(vm)?.engine.integrity_check)
    }
}
