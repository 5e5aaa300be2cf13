//! Calling OpenSSL: what `openssl-sys` lacks, and ownership of its objects.

#![allow(non_camel_case_types)]

use std::ffi::{CStr, c_char, c_int, c_long, c_uint, c_void};

pub use openssl_sys::*;

/// Calls an OpenSSL function. Each pointer among the arguments is to an OpenSSL object that the caller keeps alive, or
/// comes straight from a live C string, local or slice of the size that the function expects.
macro_rules! openssl {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: the arguments are plain numbers, or pointers as described above.
        unsafe { $crate::ffi::$function($($argument),*) }
    };
}

#[repr(C)]
pub struct ACCESS_DESCRIPTION {
    pub method: *const ASN1_OBJECT,
    pub location: *const GENERAL_NAME,
}

#[repr(C)]
pub struct GENERAL_NAME {
    pub kind: c_int,
    pub value: *mut c_void,
}

#[repr(C)]
pub struct DIST_POINT_NAME {
    /// 0 for a stack of `GENERAL_NAME`s.
    pub kind: c_int,
    pub value: *mut c_void,
}

#[repr(C)]
pub struct DIST_POINT {
    pub name: *const DIST_POINT_NAME,
}

pub type MessageCallback = extern "C" fn(c_int, c_int, c_int, *const u8, usize, *mut SSL, *mut c_void);
pub type NameCallback = extern "C" fn(*mut SSL, *mut c_int, *mut c_void) -> c_int;
pub type Init = unsafe extern "C" fn(*mut c_void) -> c_int;
pub type Update = unsafe extern "C" fn(*mut c_void, *const u8, usize) -> c_int;
pub type Final = unsafe extern "C" fn(*mut u8, *mut c_void) -> c_int;

macro_rules! digests {
    ($($init:ident $update:ident $final:ident)*) => {
        unsafe extern "C" {$(
            pub fn $init(state: *mut c_void) -> c_int;
            pub fn $update(state: *mut c_void, data: *const u8, length: usize) -> c_int;
            pub fn $final(digest: *mut u8, state: *mut c_void) -> c_int;
        )*}
    };
}
digests! {
    MD5_Init MD5_Update MD5_Final SHA1_Init SHA1_Update SHA1_Final SHA224_Init SHA224_Update SHA224_Final
    SHA256_Init SHA256_Update SHA256_Final SHA384_Init SHA384_Update SHA384_Final SHA512_Init SHA512_Update SHA512_Final
}

unsafe extern "C" {
    pub fn X509_VERIFY_PARAM_set1_host_input_validation(
        parameters: *mut X509_VERIFY_PARAM,
        validate: extern "C" fn(*const c_char, usize) -> c_int,
    );
    pub fn AUTHORITY_INFO_ACCESS_free(stack: *mut c_void);
    pub fn CRL_DIST_POINTS_free(stack: *mut c_void);
    pub fn ERR_peek_last_error() -> std::ffi::c_ulong;
    pub fn GENERAL_NAMES_free(stack: *mut c_void);
    pub fn OBJ_nid2obj(nid: c_int) -> *mut ASN1_OBJECT;
    pub fn OBJ_sn2nid(name: *const c_char) -> c_int;
    pub fn PEM_read_bio_X509_AUX(bio: *mut BIO, x: *mut *mut X509, cb: pem_password_cb, u: *mut c_void) -> *mut X509;
    pub fn PEM_write_bio_X509_AUX(bio: *mut BIO, certificate: *const X509) -> c_int;
    pub fn BIO_new_file(path: *const c_char, mode: *const c_char) -> *mut BIO;
    pub fn BIO_up_ref(bio: *mut BIO) -> c_int;
    pub fn SSL_CIPHER_get_auth_nid(cipher: *const SSL_CIPHER) -> c_int;
    pub fn SSL_CIPHER_get_digest_nid(cipher: *const SSL_CIPHER) -> c_int;
    pub fn SSL_CIPHER_get_id(cipher: *const SSL_CIPHER) -> u32;
    pub fn SSL_CIPHER_get_kx_nid(cipher: *const SSL_CIPHER) -> c_int;
    pub fn SSL_CIPHER_is_aead(cipher: *const SSL_CIPHER) -> c_int;
    pub fn SSL_CTX_callback_ctrl(context: *mut SSL_CTX, command: c_int, callback: Option<NameCallback>) -> c_long;
    pub fn SSL_CTX_get_ciphers(context: *const SSL_CTX) -> *mut c_void;
    pub fn SSL_CTX_set_default_passwd_cb(context: *mut SSL_CTX, callback: pem_password_cb);
    pub fn SSL_CTX_set_default_passwd_cb_userdata(context: *mut SSL_CTX, data: *mut c_void);
    pub fn SSL_CTX_use_psk_identity_hint(context: *mut SSL_CTX, hint: *const c_char) -> c_int;
    pub fn SSL_SESSION_get_ticket_lifetime_hint(session: *const SSL_SESSION) -> std::ffi::c_ulong;
    pub fn SSL_SESSION_has_ticket(session: *const SSL_SESSION) -> c_int;
    pub fn SSL_get1_session(ssl: *mut SSL) -> *mut SSL_SESSION;
    pub fn SSL_get_ciphers(ssl: *const SSL) -> *mut c_void;
    pub fn SSL_get_client_ciphers(ssl: *const SSL) -> *mut c_void;
    pub fn SSL_set_msg_callback(ssl: *mut SSL, callback: Option<MessageCallback>);
    pub fn SSL_set_post_handshake_auth(ssl: *mut SSL, is_on: c_int);
    pub fn SSL_set0_rbio(ssl: *mut SSL, bio: *mut BIO);
    pub fn SSL_set0_wbio(ssl: *mut SSL, bio: *mut BIO);
    pub fn SSL_set_session_id_context(ssl: *mut SSL, id: *const u8, length: c_uint) -> c_int;
    pub fn SSL_verify_client_post_handshake(ssl: *mut SSL) -> c_int;
    pub fn X509_NAME_ENTRY_set(entry: *const X509_NAME_ENTRY) -> c_int;
    pub fn X509_NAME_print_ex(bio: *mut BIO, name: *const X509_NAME, indent: c_int, flags: std::ffi::c_ulong) -> c_int;
    pub fn X509_OBJECT_get_type(object: *const X509_OBJECT) -> c_int;
    pub fn X509_VERIFY_PARAM_set1_ip_asc(parameters: *mut X509_VERIFY_PARAM, address: *const c_char) -> c_int;
    pub fn X509_check_ca(certificate: *mut X509) -> c_int;
    pub fn X509_subject_name_hash(certificate: *mut X509) -> std::ffi::c_ulong;
    pub fn d2i_X509_bio(bio: *mut BIO, certificate: *mut *mut X509) -> *mut X509;
    pub fn i2a_ASN1_INTEGER(bio: *mut BIO, number: *const ASN1_INTEGER) -> c_int;
    pub fn SSL_CTX_set_alpn_protos(context: *mut SSL_CTX, protocols: *const u8, length: c_uint) -> c_int;
}

/// A counted or sole reference to one of OpenSSL's objects.
pub struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Owned<T> {
    /// `free` releases what `pointer` refers to, unless that is null.
    pub fn new(pointer: *mut T, free: unsafe extern "C" fn(*mut T)) -> Option<Owned<T>> {
        (!pointer.is_null()).then(|| Owned(pointer, free))
    }

    pub fn get(&self) -> *mut T {
        self.0
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the function is the one that frees this object, which is not used again.
        unsafe { self.1(self.0) }
    }
}

impl<T> imugi_core::Trace for Owned<T> {}

/// The items of one of OpenSSL's stacks, which may be null.
pub fn items<T>(stack: *const impl Sized) -> impl Iterator<Item = *mut T> {
    (0..openssl!(OPENSSL_sk_num(stack.cast()))).map(move |index| openssl!(OPENSSL_sk_value(stack.cast(), index)).cast())
}

/// A copy of a C string that OpenSSL returned, unless it is null.
pub fn string(text: *const c_char) -> Option<String> {
    // SAFETY: callers pass only null or what OpenSSL documents as a C string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into())
}

/// A copy of bytes that OpenSSL returned with their length.
pub fn bytes(start: *const u8, length: impl TryInto<usize>) -> Vec<u8> {
    let Some(length) = length.try_into().ok().filter(|_| !start.is_null()) else { return Vec::new() };
    // SAFETY: callers pass only what OpenSSL documents as this many bytes.
    unsafe { std::slice::from_raw_parts(start, length) }.to_vec()
}

pub fn memory_bio() -> Owned<BIO> {
    Owned::new(openssl!(BIO_new(BIO_s_mem())), BIO_free_all).expect("out of memory")
}

/// What `print` writes to a BIO.
pub fn printed(print: impl FnOnce(*mut BIO) -> c_int) -> Vec<u8> {
    let (bio, mut start) = (memory_bio(), std::ptr::null_mut());
    print(bio.get());
    let length = openssl!(BIO_get_mem_data(bio.get(), &raw mut start));
    bytes(start.cast(), length)
}
