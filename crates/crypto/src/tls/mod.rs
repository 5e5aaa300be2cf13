//! `_ssl`.
//!
//! OpenSSL never blocks and never runs without the interpreter's lock: a connection tries, and waits for its socket
//! itself. So callbacks can run Python directly, and threads can share a connection.

mod callbacks;
mod certificate;
mod ciphers;
mod connection;
mod context;
mod credentials;
mod details;
mod errors;
mod memory;
mod session;
mod transport;

use imugi_core::{Module, Object, Result, Str, Tuple, Value, Vm, function, functions};
use imugi_platform::{Constants, add_constants, c_string, constants};
use imugi_scalars::Buffer;

use crate::ffi::{self, Owned};

const CONSTANTS: Constants = constants!(
    SSL_ERROR_SSL = 1 SSL_ERROR_WANT_READ = 2 SSL_ERROR_WANT_WRITE = 3 SSL_ERROR_WANT_X509_LOOKUP = 4
    SSL_ERROR_SYSCALL = 5 SSL_ERROR_ZERO_RETURN = 6 SSL_ERROR_WANT_CONNECT = 7 SSL_ERROR_EOF = 8
    SSL_ERROR_INVALID_ERROR_CODE = 10 CERT_NONE = 0 CERT_OPTIONAL = 1 CERT_REQUIRED = 2 VERIFY_DEFAULT = 0
    VERIFY_CRL_CHECK_LEAF = 4 VERIFY_CRL_CHECK_CHAIN = 12 VERIFY_X509_STRICT = 32 VERIFY_ALLOW_PROXY_CERTS = 64
    VERIFY_X509_TRUSTED_FIRST = 0x8000 VERIFY_X509_PARTIAL_CHAIN = 0x8_0000 PROTOCOL_SSLv23 = 2 PROTOCOL_TLS = 2
    PROTOCOL_TLS_CLIENT = 16 PROTOCOL_TLS_SERVER = 17 PROTOCOL_TLSv1 = 3 PROTOCOL_TLSv1_1 = 4 PROTOCOL_TLSv1_2 = 5
    OP_ALL = 0x8000_0050 OP_NO_SSLv2 = 0 OP_NO_SSLv3 = 0x200_0000 OP_NO_TLSv1 = 0x400_0000 OP_NO_TLSv1_1 = 0x1000_0000
    OP_NO_TLSv1_2 = 0x800_0000 OP_NO_TLSv1_3 = 0x2000_0000 OP_CIPHER_SERVER_PREFERENCE = 0x40_0000 OP_SINGLE_DH_USE = 0
    OP_NO_TICKET = 0x4000 OP_LEGACY_SERVER_CONNECT = 4 OP_SINGLE_ECDH_USE = 0 OP_NO_COMPRESSION = 0x2_0000
    OP_ENABLE_MIDDLEBOX_COMPAT = 0x10_0000 OP_NO_RENEGOTIATION = 0x4000_0000 OP_IGNORE_UNEXPECTED_EOF = 128
    OP_ENABLE_KTLS = 8 HOSTFLAG_ALWAYS_CHECK_SUBJECT = 1 HOSTFLAG_NO_WILDCARDS = 2 HOSTFLAG_NO_PARTIAL_WILDCARDS = 4
    HOSTFLAG_MULTI_LABEL_WILDCARDS = 8 HOSTFLAG_SINGLE_LABEL_SUBDOMAINS = 16 HOSTFLAG_NEVER_CHECK_SUBJECT = 32
    ENCODING_PEM = 1 ENCODING_DER = 2 PROTO_MINIMUM_SUPPORTED = -2 PROTO_MAXIMUM_SUPPORTED = -1 PROTO_SSLv3 = 0x300
    PROTO_TLSv1 = 0x301 PROTO_TLSv1_1 = 0x302 PROTO_TLSv1_2 = 0x303 PROTO_TLSv1_3 = 0x304
);

const ALERTS: Constants = constants!(
    CLOSE_NOTIFY = 0 UNEXPECTED_MESSAGE = 10 BAD_RECORD_MAC = 20 RECORD_OVERFLOW = 22 DECOMPRESSION_FAILURE = 30
    HANDSHAKE_FAILURE = 40 BAD_CERTIFICATE = 42 UNSUPPORTED_CERTIFICATE = 43 CERTIFICATE_REVOKED = 44
    CERTIFICATE_EXPIRED = 45 CERTIFICATE_UNKNOWN = 46 ILLEGAL_PARAMETER = 47 UNKNOWN_CA = 48 ACCESS_DENIED = 49
    DECODE_ERROR = 50 DECRYPT_ERROR = 51 PROTOCOL_VERSION = 70 INSUFFICIENT_SECURITY = 71 INTERNAL_ERROR = 80
    USER_CANCELLED = 90 NO_RENEGOTIATION = 100 UNSUPPORTED_EXTENSION = 110 CERTIFICATE_UNOBTAINABLE = 111
    UNRECOGNIZED_NAME = 112 BAD_CERTIFICATE_STATUS_RESPONSE = 113 BAD_CERTIFICATE_HASH_VALUE = 114
    UNKNOWN_PSK_IDENTITY = 115
);

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![RAND_add, RAND_bytes, RAND_status, txt2obj, nid2obj]);
    module.add_functions(vm, functions![credentials::get_default_verify_paths, certificate::_test_decode_cert]);
    for class in [
        context::Context::type_object(),
        connection::Connection::type_object(),
        memory::MemoryBio::type_object(),
        session::Session::type_object(),
        certificate::Certificate::type_object(),
    ] {
        module.add_type(vm, class);
    }
    errors::add_classes(vm, module)?;
    add_constants(vm, module, CONSTANTS)?;
    for (name, &alert) in ALERTS.0.split(' ').zip(ALERTS.1) {
        module.add(vm, &format!("ALERT_DESCRIPTION_{name}"), alert)?;
    }
    let features =
        [("SNI TLS_UNIQUE ECDH ALPN TLSv1 TLSv1_1 TLSv1_2 TLSv1_3 PSK PHA", true), ("NPN SSLv2 SSLv3", false)];
    for (names, is_present) in features {
        names.split(' ').try_for_each(|name| module.add(vm, &format!("HAS_{name}"), is_present))?;
    }
    let number = openssl!(OpenSSL_version_num());
    let parts = [number >> 28, number >> 20 & 255, number >> 12 & 255, number >> 4 & 255, number & 15];
    let parts = Tuple::new(vm, parts.map(Value::from));
    module.add(vm, "OPENSSL_VERSION_NUMBER", number)?;
    module.add(vm, "OPENSSL_VERSION_INFO", parts.clone())?;
    module.add(vm, "_OPENSSL_API_VERSION", parts)?;
    module.add(vm, "OPENSSL_VERSION", ffi::string(openssl!(OpenSSL_version(ffi::OPENSSL_VERSION))))?;
    module.add(vm, "_DEFAULT_CIPHERS", ffi::string(ciphers::DEFAULT.as_ptr()))
}

/// Mixes bytes into the random generator's state.
#[function]
#[allow(non_snake_case)]
fn RAND_add(vm: &Vm, string: &Value, entropy: f64) -> Result<()> {
    let bytes = match string.downcast::<Str>() {
        Some(text) => text.utf8(vm)?.into(),
        None => Buffer::get(vm, string)?.to_vec(),
    };
    bytes.chunks(1 << 30).for_each(|chunk| openssl!(RAND_add(chunk.as_ptr().cast(), chunk.len() as i32, entropy)));
    Ok(())
}

/// Random bytes that are fit for cryptography.
#[function]
#[allow(non_snake_case)]
fn RAND_bytes(vm: &Vm, n: i32) -> Result<Vec<u8>> {
    let mut bytes = vec![0; n.try_into().map_err(|_| vm.value_error("num must be positive"))?];
    errors::check(vm, openssl!(RAND_bytes(bytes.as_mut_ptr(), n))).map(|()| bytes)
}

/// Whether the random generator has been seeded well enough.
#[function]
#[allow(non_snake_case)]
fn RAND_status() -> bool {
    openssl!(RAND_status()) == 1
}

/// An object identifier's long name, or its numbers.
fn object_text(object: *const ffi::ASN1_OBJECT, as_numbers: bool) -> String {
    let length = openssl!(OBJ_obj2txt(std::ptr::null_mut(), 0, object, as_numbers.into())).max(0) + 1;
    let mut text = vec![0; length as usize];
    openssl!(OBJ_obj2txt(text.as_mut_ptr(), length, object, as_numbers.into()));
    ffi::string(text.as_ptr()).unwrap_or_default()
}

/// Returns (nid, short name, long name, oid) for an object identifier's numbers, or its name if that is allowed.
#[function(signature = "(txt, name=False)")]
fn txt2obj(vm: &Vm, txt: &str, name: bool) -> Result<Value> {
    let text = c_string(vm, txt)?;
    let object = Owned::new(openssl!(OBJ_txt2obj(text.as_ptr(), (!name).into())), ffi::ASN1_OBJECT_free);
    openssl!(ERR_clear_error());
    let object = object.ok_or_else(|| vm.value_error(format!("unknown object '{txt}'")))?;
    nid2obj(vm, openssl!(OBJ_obj2nid(object.get())))
}

/// Returns (nid, short name, long name, oid) for OpenSSL's number for an object identifier.
#[function]
fn nid2obj(vm: &Vm, nid: i32) -> Result<Value> {
    let object = openssl!(OBJ_nid2obj(nid));
    openssl!(ERR_clear_error());
    match nid {
        ..0 => return Err(vm.value_error("NID must be positive.")),
        0 => return Err(vm.value_error("Unknown object")),
        _ if object.is_null() => return Err(vm.value_error(format!("unknown NID {nid}"))),
        _ => {}
    }
    let names = [
        ffi::string(openssl!(OBJ_nid2sn(nid))),
        ffi::string(openssl!(OBJ_nid2ln(nid))),
        Some(object_text(object, true)),
    ];
    let [short, long, numbers] = names
        .map(|name| name.filter(|name| !name.is_empty()).map_or_else(Value::none, |name| Str::new(vm, &name).into()));
    Ok(Tuple::new(vm, [nid.into(), short, long, numbers]).into())
}
