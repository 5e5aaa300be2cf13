//! The compressor and the decompressor.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use imugi_core::{Header, Obj, Result, Type, Value, Vm, class, exc, methods};
use imugi_platform::Exclusive;
use imugi_scalars::Buffer;
use zstd_sys::ZSTD_EndDirective::{ZSTD_e_continue, ZSTD_e_end, ZSTD_e_flush};
use zstd_sys::ZSTD_ResetDirective::ZSTD_reset_session_only;
use zstd_sys::{self as z, ZSTD_cParameter::ZSTD_c_compressionLevel};

use super::check;
use super::dictionary::{Dictionary, Use};
use super::parameters::{self, Parameter};
use crate::stream::{self, Decompression, Engine, Fault, State, Step};

const FLUSH_FRAME: i32 = 2;
const LEVEL: Parameter = Parameter::Compression(ZSTD_c_compressionLevel);

/// Passes buffers to `call`, whose result is zero once a frame or a flush is complete.
fn transfer(
    (input, output): (&[u8], &mut [MaybeUninit<u8>]),
    call: impl FnOnce(&mut z::ZSTD_outBuffer, &mut z::ZSTD_inBuffer) -> Result<State, Fault>,
) -> Result<Step, Fault> {
    let mut input = z::ZSTD_inBuffer { src: input.as_ptr().cast(), size: input.len(), pos: 0 };
    let mut output = z::ZSTD_outBuffer { dst: output.as_mut_ptr().cast(), size: output.len(), pos: 0 };
    let state = call(&mut output, &mut input)?;
    Ok(Step { unread: input.size - input.pos, unwritten: output.size - output.pos, state })
}

struct Encoder {
    context: NonNull<z::ZSTD_CCtx>,
    /// What the context may point into.
    dictionary: Option<Obj<Dictionary>>,
}

impl Drop for Encoder {
    fn drop(&mut self) {
        // SAFETY: the context is not used again.
        unsafe { z::ZSTD_freeCCtx(self.context.as_ptr()) };
    }
}

// SAFETY: the library advances `pos` over what it writes.
unsafe impl Engine for Encoder {
    fn step(&mut self, input: &[u8], output: &mut [MaybeUninit<u8>], action: i32) -> Result<Step, Fault> {
        let (context, directive) =
            (self.context.as_ptr(), [ZSTD_e_continue, ZSTD_e_flush, ZSTD_e_end][action as usize]);
        // SAFETY: the context is alive, and the buffers are passed with their sizes.
        transfer((input, output), |output, input| unsafe {
            let pending =
                check(z::ZSTD_compressStream2(context, output, input, directive), "Unable to compress Zstandard data");
            Ok(match pending.inspect_err(|_| _ = z::ZSTD_CCtx_reset(context, ZSTD_reset_session_only))? {
                _ if action == 0 => State::Running,
                0 => State::Ended,
                _ => State::Flushing,
            })
        })
    }
}

impl Encoder {
    fn set(&self, vm: &Vm, parameter: Parameter, value: i32, level: &mut i32) -> Result<usize> {
        let Parameter::Compression(parameter) = parameter else { return Ok(0) };
        // The library would bring the level into range in silence.
        if parameter == ZSTD_c_compressionLevel && !LEVEL.bounds().contains(&value) {
            return Err(vm.value_error(format!("illegal compression level {value}; {}", LEVEL.describe_range())));
        } else if parameter == ZSTD_c_compressionLevel {
            *level = value;
        }
        // SAFETY: the context is alive.
        Ok(unsafe { z::ZSTD_CCtx_setParameter(self.context.as_ptr(), parameter, value) })
    }

    fn load(&mut self, vm: &Vm, argument: &Value, level: i32) -> Result<()> {
        let (dictionary, manner) = Dictionary::parse(vm, argument, Use::Undigested)?;
        let (context, dictionary) = (self.context.as_ptr(), self.dictionary.insert(dictionary));
        // SAFETY: the dictionary outlives the context.
        let result = unsafe {
            match (manner, dictionary.raw()) {
                (Use::Digested, _) => z::ZSTD_CCtx_refCDict(context, dictionary.digest_for_compression(vm, level)?),
                (Use::Undigested, (bytes, length)) => z::ZSTD_CCtx_loadDictionary(context, bytes, length),
                (Use::Prefix, (bytes, length)) => z::ZSTD_CCtx_refPrefix(context, bytes, length),
            }
        };
        check(result, "Unable to load the Zstandard dictionary").map(drop).map_err(|fault| fault.raise(vm))
    }
}

/// Compresses data that arrives in pieces, into any number of frames.
#[class(name = "compression.zstd.ZstdCompressor", methods = [COMPRESSOR])]
pub struct Compressor {
    encoder: Exclusive<Encoder>,
    last_mode: Cell<i32>,
}

impl Compressor {
    fn run(&self, vm: &Vm, data: &[u8], mode: i32) -> Result<Vec<u8>> {
        let output = stream::compress(vm, &mut *self.encoder.lock(vm)?, data, mode);
        self.last_mode.set(if output.is_ok() { mode } else { FLUSH_FRAME });
        output
    }
}

#[methods(COMPRESSOR)]
impl Compressor {
    #[method(signature = "(level=None, options=None, zstd_dict=None)")]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        level: Option<&Value>,
        options: Option<&Value>,
        zstd_dict: Option<&Value>,
    ) -> Result<Obj<Compressor>> {
        // SAFETY: the call takes nothing.
        let context = NonNull::new(unsafe { z::ZSTD_createCCtx() }).ok_or_else(|| vm.raise_class(&exc::MemoryError))?;
        let (mut encoder, mut chosen) = (Encoder { context, dictionary: None }, z::ZSTD_CLEVEL_DEFAULT as i32);
        match (level, options) {
            (Some(_), Some(_)) => return Err(vm.type_error("Only one of level or options should be used.")),
            (Some(level), None) => {
                let illegal = |_| vm.value_error(format!("illegal compression level; {}", LEVEL.describe_range()));
                encoder.set(vm, LEVEL, vm.to_clamped_index(level)?.try_into().map_err(illegal)?, &mut chosen)?;
            }
            (None, Some(options)) => {
                parameters::apply(vm, options, true, |key, value| encoder.set(vm, key, value, &mut chosen))?
            }
            (None, None) => {}
        }
        zstd_dict.map(|dictionary| encoder.load(vm, dictionary, chosen)).transpose()?;
        Ok(vm.alloc(Compressor {
            head: Header::new(),
            encoder: Exclusive::new(encoder),
            last_mode: FLUSH_FRAME.into(),
        }))
    }

    /// Takes more data, and returns whatever output is ready. The mode may end the block or the frame.
    #[method(signature = "(data, mode=0)")]
    fn compress(&self, vm: &Vm, data: Buffer, mode: i32) -> Result<Vec<u8>> {
        if !(0..=FLUSH_FRAME).contains(&mode) {
            return Err(vm.value_error("mode must be ZstdCompressor.CONTINUE, .FLUSH_BLOCK or .FLUSH_FRAME"));
        }
        self.run(vm, data.as_slice(), mode)
    }

    /// Ends the frame or the block, and returns the output that was pending.
    #[method(signature = "(mode=2)")]
    fn flush(&self, vm: &Vm, mode: i32) -> Result<Vec<u8>> {
        if !(1..=FLUSH_FRAME).contains(&mode) {
            return Err(vm.value_error("mode must be ZstdCompressor.FLUSH_FRAME or ZstdCompressor.FLUSH_BLOCK"));
        }
        self.run(vm, &[], mode)
    }

    /// Promises the size of the next frame's data, so that its header can record it.
    #[method]
    fn set_pledged_input_size(&self, vm: &Vm, size: &Value) -> Result<()> {
        const LIMIT: u64 = z::ZSTD_CONTENTSIZE_ERROR as u64;
        let parse = || vm.suppress(&exc::OverflowError, vm.to_bounded(size, 0, i128::from(LIMIT) - 1, "size"));
        let size = if size.is_none() { Some(z::ZSTD_CONTENTSIZE_UNKNOWN.into()) } else { parse()? };
        let size =
            size.ok_or_else(|| vm.value_error(format!("size argument should be a positive int less than {LIMIT}")))?;
        let encoder = self.encoder.lock(vm)?;
        if self.last_mode.get() != FLUSH_FRAME {
            return Err(vm.value_error("set_pledged_input_size() method must be called when last_mode == FLUSH_FRAME"));
        }
        // SAFETY: the context is alive.
        let result = unsafe { z::ZSTD_CCtx_setPledgedSrcSize(encoder.context.as_ptr(), size as u64) };
        check(result, "Unable to set the pledged size").map(drop).map_err(|fault| fault.raise(vm))
    }

    /// The mode of the last call.
    #[getter]
    fn last_mode(&self) -> i32 {
        self.last_mode.get()
    }
}

struct Decoder {
    context: NonNull<z::ZSTD_DCtx>,
    /// What the context may point into.
    dictionary: Option<Obj<Dictionary>>,
}

impl Drop for Decoder {
    fn drop(&mut self) {
        // SAFETY: the context is not used again.
        unsafe { z::ZSTD_freeDCtx(self.context.as_ptr()) };
    }
}

// SAFETY: the library advances `pos` over what it writes.
unsafe impl Engine for Decoder {
    fn step(&mut self, input: &[u8], output: &mut [MaybeUninit<u8>], _action: i32) -> Result<Step, Fault> {
        let context = self.context.as_ptr();
        // SAFETY: the context is alive, and the buffers are passed with their sizes.
        transfer((input, output), |output, input| unsafe {
            let wanted = check(z::ZSTD_decompressStream(context, output, input), "Unable to decompress Zstandard data");
            let wanted = wanted.inspect_err(|_| _ = z::ZSTD_DCtx_reset(context, ZSTD_reset_session_only))?;
            Ok(if wanted == 0 { State::Ended } else { State::Running })
        })
    }
}

impl Decoder {
    fn load(&mut self, vm: &Vm, argument: &Value) -> Result<()> {
        let (dictionary, manner) = Dictionary::parse(vm, argument, Use::Digested)?;
        let (context, dictionary) = (self.context.as_ptr(), self.dictionary.insert(dictionary));
        // SAFETY: the dictionary outlives the context.
        let result = unsafe {
            match (manner, dictionary.raw()) {
                (Use::Digested, _) => z::ZSTD_DCtx_refDDict(context, dictionary.digest_for_decompression(vm)?),
                (Use::Undigested, (bytes, length)) => z::ZSTD_DCtx_loadDictionary(context, bytes, length),
                (Use::Prefix, (bytes, length)) => z::ZSTD_DCtx_refPrefix(context, bytes, length),
            }
        };
        check(result, "Unable to load the Zstandard dictionary").map(drop).map_err(|fault| fault.raise(vm))
    }
}

/// Decompresses one frame that arrives in pieces.
#[class(name = "compression.zstd.ZstdDecompressor", methods = [DECOMPRESSOR, DECOMPRESSION])]
pub struct Decompressor {
    stream: Exclusive<Decompression<Decoder>>,
}

decompressor_methods!(DECOMPRESSION, Decompressor);

#[methods(DECOMPRESSOR)]
impl Decompressor {
    #[method(signature = "(zstd_dict=None, options=None)")]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        zstd_dict: Option<&Value>,
        options: Option<&Value>,
    ) -> Result<Obj<Decompressor>> {
        // SAFETY: the call takes nothing.
        let context = NonNull::new(unsafe { z::ZSTD_createDCtx() }).ok_or_else(|| vm.raise_class(&exc::MemoryError))?;
        let mut decoder = Decoder { context, dictionary: None };
        zstd_dict.map(|dictionary| decoder.load(vm, dictionary)).transpose()?;
        let set = |parameter, value| match parameter {
            // SAFETY: the context is alive.
            Parameter::Decompression(key) => Ok(unsafe { z::ZSTD_DCtx_setParameter(context.as_ptr(), key, value) }),
            Parameter::Compression(_) => Ok(0),
        };
        options.map(|options| parameters::apply(vm, options, false, set)).transpose()?;
        Ok(vm.alloc(Decompressor { head: Header::new(), stream: Exclusive::new(Decompression::new(decoder)) }))
    }
}
