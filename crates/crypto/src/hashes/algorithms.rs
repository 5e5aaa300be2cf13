//! The hash functions, by name.

use std::ffi::CStr;
use std::sync::OnceLock;

use crate::ffi::{self, Owned};

/// A computation in progress.
pub trait State {
    fn absorb(&mut self, data: &[u8]);
    /// `output` has the digest's size, if that is fixed.
    fn squeeze(&self, output: &mut [u8]);
    fn duplicate(&self) -> Box<dyn State>;
}

/// One of the functions that OpenSSL also offers directly, which needs neither its providers nor the heap.
#[derive(Clone)]
struct Direct {
    /// Room for the largest state, `SHA512_CTX`. None holds a pointer.
    state: [u64; 27],
    update: ffi::Update,
    finish: ffi::Final,
}

impl Direct {
    fn start(initialize: ffi::Init, update: ffi::Update, finish: ffi::Final) -> Box<dyn State> {
        let mut direct = Box::new(Direct { state: [0; _], update, finish });
        // SAFETY: the state is large enough.
        unsafe { initialize(direct.state.as_mut_ptr().cast()) };
        direct
    }
}

impl State for Direct {
    fn absorb(&mut self, data: &[u8]) {
        // SAFETY: the state was initialised for this function, and the data is passed with its length.
        unsafe { (self.update)(self.state.as_mut_ptr().cast(), data.as_ptr(), data.len()) };
    }

    fn squeeze(&self, output: &mut [u8]) {
        let (mut state, mut digest) = (self.state, [0; 64]);
        // SAFETY: the state was initialised for this function, and no digest is longer than this.
        unsafe { (self.finish)(digest.as_mut_ptr(), state.as_mut_ptr().cast()) };
        output.copy_from_slice(&digest[..output.len()]);
    }

    fn duplicate(&self) -> Box<dyn State> {
        Box::new(self.clone())
    }
}

/// A function from one of OpenSSL's providers.
struct Provider {
    name: &'static CStr,
    is_extendable: bool,
    method: OnceLock<usize>,
}

/// Loading the providers takes a millisecond, and `hashlib` starts every function when it is imported, so there is no
/// context until it is needed.
struct Provided(&'static Provider, Option<Owned<ffi::EVP_MD_CTX>>);

impl Provided {
    fn copy_context(&self) -> Owned<ffi::EVP_MD_CTX> {
        let fetch = || openssl!(EVP_MD_fetch(std::ptr::null_mut(), self.0.name.as_ptr(), std::ptr::null())) as usize;
        let copy = Owned::new(openssl!(EVP_MD_CTX_new()), ffi::EVP_MD_CTX_free).expect("out of memory");
        let status = match &self.1 {
            Some(context) => openssl!(EVP_MD_CTX_copy_ex(copy.get(), context.get())),
            None => {
                openssl!(EVP_DigestInit_ex(copy.get(), *self.0.method.get_or_init(fetch) as _, std::ptr::null_mut()))
            }
        };
        assert!(status == 1, "OpenSSL's configuration leaves out {:?}", self.0.name);
        copy
    }
}

impl State for Provided {
    fn absorb(&mut self, data: &[u8]) {
        let context = self.1.take().unwrap_or_else(|| self.copy_context());
        openssl!(EVP_DigestUpdate(self.1.insert(context).get(), data.as_ptr().cast(), data.len()));
    }

    fn squeeze(&self, output: &mut [u8]) {
        let (context, mut digest) = (self.copy_context(), [0; ffi::EVP_MAX_MD_SIZE as usize]);
        if self.0.is_extendable {
            openssl!(EVP_DigestFinalXOF(context.get(), output.as_mut_ptr(), output.len()));
        } else {
            openssl!(EVP_DigestFinal_ex(context.get(), digest.as_mut_ptr(), std::ptr::null_mut()));
            output.copy_from_slice(&digest[..output.len()]);
        }
    }

    fn duplicate(&self) -> Box<dyn State> {
        Box::new(Provided(self.0, self.1.as_ref().map(|_| self.copy_context())))
    }
}

#[derive(Clone, Copy)]
pub struct Algorithm {
    pub name: &'static str,
    /// Zero if the caller chooses.
    pub digest_size: usize,
    pub block_size: usize,
    pub start: fn() -> Box<dyn State>,
}

macro_rules! algorithms {
    (@start $size:literal $name:literal) => {|| {
        static PROVIDER: Provider = Provider { name: $name, is_extendable: $size == 0, method: OnceLock::new() };
        Box::new(Provided(&PROVIDER, None))
    }};
    (@start $size:literal [$($function:ident)*]) => { || Direct::start($(ffi::$function),*) };
    (@start $size:literal $library:ident) => { || Box::new($library::State::new()) };
    ($($name:literal $size:literal $block:literal $source:tt)*) => {
        [$(Algorithm { name: $name, digest_size: $size, block_size: $block, start: algorithms!(@start $size $source) }),*]
    };
}

pub static ALGORITHMS: &[Algorithm] = &algorithms! {
    "sha256" 32 64 [SHA256_Init SHA256_Update SHA256_Final]
    "sha1" 20 64 [SHA1_Init SHA1_Update SHA1_Final]
    "md5" 16 64 [MD5_Init MD5_Update MD5_Final]
    "sha512" 64 128 [SHA512_Init SHA512_Update SHA512_Final]
    "sha384" 48 128 [SHA384_Init SHA384_Update SHA384_Final]
    "sha224" 28 64 [SHA224_Init SHA224_Update SHA224_Final]
    "sha3_224" 28 144 c"SHA3-224"
    "sha3_256" 32 136 c"SHA3-256"
    "sha3_384" 48 104 c"SHA3-384"
    "sha3_512" 64 72 c"SHA3-512"
    "shake_128" 0 168 c"SHAKE-128"
    "shake_256" 0 136 c"SHAKE-256"
    "blake2b" 64 128 blake2b_simd
    "blake2s" 32 64 blake2s_simd
    "sha512_224" 28 128 c"SHA512-224"
    "sha512_256" 32 128 c"SHA512-256"
    "md5-sha1" 36 64 c"MD5-SHA1"
    "ripemd160" 20 64 c"RIPEMD160"
    "sm3" 32 64 c"SM3"
};

impl Algorithm {
    /// By Python's name or one of OpenSSL's, which differ in case and punctuation.
    pub fn find(name: &str) -> Option<&'static Algorithm> {
        ALGORITHMS.iter().find(|known| known.name == name).or_else(|| {
            let squash = |name: &str| name.replace(['-', '_', '/'], "");
            let name = squash(&name.to_ascii_lowercase().replace("sha2-", "sha"));
            let name = name.replace("blake2b512", "blake2b").replace("blake2s256", "blake2s");
            ALGORITHMS.iter().find(|known| squash(known.name) == name)
        })
    }

    /// `name` is in the table.
    pub fn named(name: &str) -> &'static Algorithm {
        Algorithm::find(name).expect("a known algorithm")
    }
}
