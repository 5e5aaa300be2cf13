//! Hashes, message authentication, key derivation and TLS, on OpenSSL.

#[macro_use]
mod ffi;

mod hashes;
mod tls;

pub static MODULES: &[(&str, imugi_scalars::ModuleInitializer)] = &[
    ("_blake2", hashes::blake2::initialize),
    ("_hashlib", hashes::initialize),
    ("_hmac", hashes::hmac::initialize),
    ("_md5", hashes::initialize_md5),
    ("_sha1", hashes::initialize_sha1),
    ("_sha2", hashes::initialize_sha2),
    ("_sha3", hashes::initialize_sha3),
    ("_ssl", tls::initialize),
];
