//! Describing cipher suites.

use std::ffi::CStr;

use imugi_core::{Dict, IntoValue, Result, Str, Value, Vm};

use crate::ffi::{self, SSL_CIPHER};

/// Forward secrecy and strong keys, with no anonymous suites, DSA, SHA-1 or CCM.
pub const DEFAULT: &CStr = c"@SECLEVEL=2:ECDH+AESGCM:ECDH+CHACHA20:ECDH+AES:DHE+AES:!aNULL:!eNULL:!aDSS:!SHA1:!AESCCM";

/// The name, the protocol and the number of secret bits.
pub fn summary(cipher: *const SSL_CIPHER) -> (Option<String>, Option<String>, i32) {
    let (name, protocol) = (openssl!(SSL_CIPHER_get_name(cipher)), openssl!(SSL_CIPHER_get_version(cipher)));
    (ffi::string(name), ffi::string(protocol), openssl!(SSL_CIPHER_get_bits(cipher, std::ptr::null_mut())))
}

pub fn describe(vm: &Vm, cipher: *const SSL_CIPHER) -> Result<Value> {
    let ((name, protocol, strength), mut bits, mut text) = (summary(cipher), 0, [0; 512]);
    openssl!(SSL_CIPHER_get_bits(cipher, &raw mut bits));
    openssl!(SSL_CIPHER_description(cipher, text.as_mut_ptr(), text.len() as i32));
    let algorithm = |nid| ffi::string(openssl!(OBJ_nid2ln(nid))).filter(|_| nid != 0).into_result(vm);
    let entries = [
        ("id", openssl!(SSL_CIPHER_get_id(cipher)).into()),
        ("name", name.into_result(vm)?),
        ("protocol", protocol.into_result(vm)?),
        ("description", ffi::string(text.as_ptr()).unwrap_or_default().trim_end().into_result(vm)?),
        ("strength_bits", strength.into()),
        ("alg_bits", bits.into()),
        ("aead", (openssl!(SSL_CIPHER_is_aead(cipher)) != 0).into()),
        ("symmetric", algorithm(openssl!(SSL_CIPHER_get_cipher_nid(cipher)))?),
        ("digest", algorithm(openssl!(SSL_CIPHER_get_digest_nid(cipher)))?),
        ("kea", algorithm(openssl!(SSL_CIPHER_get_kx_nid(cipher)))?),
        ("auth", algorithm(openssl!(SSL_CIPHER_get_auth_nid(cipher)))?),
    ];
    let description = Dict::new(vm);
    entries.into_iter().for_each(|(key, value)| description.set_str(Str::intern(key), value));
    Ok(description.into())
}
