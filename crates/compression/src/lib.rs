//! zlib, bzip2, LZMA and Zstandard. Each library is an `Engine`; `stream` does the rest.

#[macro_use]
mod stream;

mod bzip2;
mod lzma;
mod zlib;
mod zstd;

pub static MODULES: &[(&str, imugi_scalars::ModuleInitializer)] = &[
    ("_bz2", bzip2::initialize),
    ("_lzma", lzma::initialize),
    ("_zstd", zstd::initialize),
    ("zlib", zlib::initialize),
];
