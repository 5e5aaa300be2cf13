//! `_zstd`.

mod contexts;
mod dictionary;
mod parameters;

use std::ffi::CStr;

use dictionary::{finalize_dict, train_dict};
use imugi_core::{Module, Object, Result, Str, Vm, exc, function, functions};
use imugi_platform::{Base, Constants, ErrorClass, add_constants, constants, from_c_string};
use imugi_scalars::Buffer;
use parameters::{get_param_bounds, set_parameter_types};
use zstd_sys as z;

use crate::stream::Fault;

static ERROR: ErrorClass = ErrorClass { name: "compression.zstd.ZstdError", bases: &[Base::Builtin(&exc::Exception)] };

const CONSTANTS: Constants = constants!(
    ZSTD_CLEVEL_DEFAULT = 3 ZSTD_DStreamOutSize = 131_072 ZSTD_c_compressionLevel = 100 ZSTD_c_windowLog = 101
    ZSTD_c_hashLog = 102 ZSTD_c_chainLog = 103 ZSTD_c_searchLog = 104 ZSTD_c_minMatch = 105 ZSTD_c_targetLength = 106
    ZSTD_c_strategy = 107 ZSTD_c_enableLongDistanceMatching = 160 ZSTD_c_ldmHashLog = 161 ZSTD_c_ldmMinMatch = 162
    ZSTD_c_ldmBucketSizeLog = 163 ZSTD_c_ldmHashRateLog = 164 ZSTD_c_contentSizeFlag = 200 ZSTD_c_checksumFlag = 201
    ZSTD_c_dictIDFlag = 202 ZSTD_c_nbWorkers = 400 ZSTD_c_jobSize = 401 ZSTD_c_overlapLog = 402 ZSTD_d_windowLogMax = 100
    ZSTD_fast = 1 ZSTD_dfast = 2 ZSTD_greedy = 3 ZSTD_lazy = 4 ZSTD_lazy2 = 5 ZSTD_btlazy2 = 6 ZSTD_btopt = 7
    ZSTD_btultra = 8 ZSTD_btultra2 = 9
);

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![get_frame_size, get_frame_info, train_dict, finalize_dict]);
    module.add_functions(vm, functions![get_param_bounds, set_parameter_types]);
    let compressor = contexts::Compressor::type_object();
    for (mode, name) in (0..).zip(["CONTINUE", "FLUSH_BLOCK", "FLUSH_FRAME"]) {
        compressor.dict(vm).set_str(Str::intern(name), mode.into());
    }
    for class in [compressor, contexts::Decompressor::type_object(), dictionary::Dictionary::type_object()] {
        module.add_type(vm, class);
    }
    // SAFETY: the version is a static C string.
    module.add(vm, "zstd_version", unsafe { from_c_string(vm, z::ZSTD_versionString()) })?;
    module.add(vm, "zstd_version_number", z::ZSTD_VERSION_NUMBER)?;
    ERROR.add_to(vm, module)?;
    add_constants(vm, module, CONSTANTS)
}

/// The library returns a size or an error in one number.
fn check(result: usize, complaint: &str) -> Result<usize, Fault> {
    // SAFETY: both calls take any number, and the name is a static C string.
    let name = unsafe { (z::ZSTD_isError(result) != 0).then(|| CStr::from_ptr(z::ZSTD_getErrorName(result))) };
    name.map_or(Ok(result), |name| {
        Err(Fault(Base::Declared(&ERROR), format!("{complaint}: {}", name.to_string_lossy())))
    })
}

/// The size of the frame that some data begins with.
#[function(signature = "(frame_buffer)")]
fn get_frame_size(vm: &Vm, frame_buffer: Buffer) -> Result<usize> {
    // SAFETY: the bytes are passed with their length.
    let size = unsafe { z::ZSTD_findFrameCompressedSize(frame_buffer.as_slice().as_ptr().cast(), frame_buffer.len()) };
    let complaint = "frame_buffer must begin with a frame, and be not less than this complete frame";
    check(size, complaint).map_err(|fault| fault.raise(vm))
}

/// A frame's size when decompressed, if that is recorded, and the id of its dictionary.
#[function(signature = "(frame_buffer)")]
fn get_frame_info(vm: &Vm, frame_buffer: Buffer) -> Result<(Option<u64>, u32)> {
    let (frame, length) = (frame_buffer.as_slice().as_ptr().cast(), frame_buffer.len());
    // SAFETY: the bytes are passed with their length.
    let (size, id) =
        unsafe { (z::ZSTD_getFrameContentSize(frame, length), z::ZSTD_getDictID_fromFrame(frame, length)) };
    if size == z::ZSTD_CONTENTSIZE_ERROR as u64 {
        return Err(ERROR.raise(vm, "frame_buffer must begin with a frame, and be not less than the frame header"));
    }
    Ok(((size != z::ZSTD_CONTENTSIZE_UNKNOWN as u64).then_some(size), id))
}
