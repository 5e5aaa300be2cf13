//! `zlib`.

mod engine;
mod objects;

use engine::Stream;
use imugi_core::{Module, Object, Result, Vm, exc, function, functions};
use imugi_platform::{Base, Constants, ErrorClass, Wrapping, add_constants, constants, from_c_string};
use imugi_scalars::Buffer;
use libz_rs_sys as z;
use objects::{Decompressor, compressobj, decompressobj};

use crate::stream;

static ERROR: ErrorClass = ErrorClass { name: "zlib.error", bases: &[Base::Builtin(&exc::Exception)] };

const CONSTANTS: Constants = constants!(
    MAX_WBITS = 15 DEFLATED = 8 DEF_MEM_LEVEL = 8 DEF_BUF_SIZE = 16384 Z_NO_COMPRESSION = 0 Z_BEST_SPEED = 1
    Z_BEST_COMPRESSION = 9 Z_DEFAULT_COMPRESSION = -1 Z_DEFAULT_STRATEGY = 0 Z_FILTERED = 1 Z_HUFFMAN_ONLY = 2 Z_RLE = 3
    Z_FIXED = 4 Z_NO_FLUSH = 0 Z_PARTIAL_FLUSH = 1 Z_SYNC_FLUSH = 2 Z_FULL_FLUSH = 3 Z_FINISH = 4 Z_BLOCK = 5 Z_TREES = 6
);

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![adler32, crc32, compress, decompress, compressobj, decompressobj]);
    module.add_type(vm, Decompressor::type_object());
    // SAFETY: the version is a static C string.
    let version = unsafe { from_c_string(vm, z::zlibVersion()) };
    module.add(vm, "ZLIB_VERSION", &version)?;
    module.add(vm, "ZLIB_RUNTIME_VERSION", &version)?;
    module.add(vm, "__version__", "1.0")?;
    ERROR.add_to(vm, module)?;
    add_constants(vm, module, CONSTANTS)
}

fn checksum(vm: &Vm, update: unsafe extern "C" fn(u64, *const u8, usize) -> u64, data: &[u8], start: Wrapping) -> u64 {
    // SAFETY: the bytes are passed with their length.
    let run = || unsafe { update(start.0 & 0xffff_ffff, data.as_ptr(), data.len()) };
    if data.len() > 1 << 16 { vm.unlocked(run) } else { run() }
}

/// The Adler-32 checksum of some data, continuing from a value.
#[function(signature = "(data, value=1, /)")]
fn adler32(vm: &Vm, data: Buffer, value: Wrapping) -> u64 {
    checksum(vm, z::adler32_z, data.as_slice(), value)
}

/// The CRC-32 checksum of some data, continuing from a value.
#[function(signature = "(data, value=0, /)")]
fn crc32(vm: &Vm, data: Buffer, value: Wrapping) -> u64 {
    checksum(vm, z::crc32_z, data.as_slice(), value)
}

/// Compresses data. The level is from 0 to 9, and wbits chooses the window and the container.
#[function(signature = "(data, /, level=-1, wbits=15)")]
fn compress(vm: &Vm, data: Buffer, level: i32, wbits: i32) -> Result<Vec<u8>> {
    let stream = Stream::compressor([level, z::Z_DEFLATED, wbits, 8, z::Z_DEFAULT_STRATEGY], None);
    stream::compress(
        vm,
        &mut stream.map_err(|_| ERROR.raise(vm, "Bad compression level"))?,
        data.as_slice(),
        z::Z_FINISH,
    )
}

/// Decompresses data.
#[function(signature = "(data, /, wbits=15, bufsize=16384)")]
fn decompress(vm: &Vm, data: Buffer, wbits: i32, bufsize: isize) -> Result<Vec<u8>> {
    if bufsize < 0 {
        return Err(vm.value_error("bufsize must be non-negative"));
    }
    let unprepared = |_| ERROR.raise(vm, "Error -2 while preparing to decompress data: inconsistent stream state");
    let mut stream = Stream::decompressor(wbits, None).map_err(unprepared)?;
    match stream::pump(vm, &mut stream, &mut data.as_slice(), usize::MAX, 0)? {
        (output, true) => Ok(output),
        _ => Err(stream.fault(z::Z_BUF_ERROR, "decompressing data").raise(vm)),
    }
}
