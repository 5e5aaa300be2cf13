//! HMAC (RFC 2104) over any hash function, for both `_hashlib` and `_hmac`.

use imugi_core::{Bytes, Module, Native, Obj, Object, Result, Str, Type, TypeSpec, Value, Vm};
use imugi_core::{exc, function, functions, methods};
use imugi_platform::{Base, ErrorClass};
use imugi_scalars::Buffer;

use super::algorithms::{Algorithm, State};
use super::object::{Hash, RELEASE_THRESHOLD, absorb, message};

static UNKNOWN: ErrorClass = ErrorClass { name: "_hmac.UnknownHashError", bases: &[Base::Builtin(&exc::ValueError)] };

const fn spec(name: &'static str) -> TypeSpec {
    TypeSpec { name, doc: "The state of an HMAC.", definitions: || vec![HMAC], ..TypeSpec::derived::<Hash>() }
}

pub static OPENSSL_CLASS: Type = Type::builtin(&spec("_hashlib.HMAC"));
static OWN_CLASS: Type = Type::builtin(&spec("_hmac.HMAC"));

pub struct Hmac {
    inner: Box<dyn State>,
    outer: Box<dyn State>,
}

impl Hmac {
    /// The algorithm's digests have a fixed size.
    pub fn new(algorithm: &Algorithm, key: &[u8]) -> Hmac {
        let mut block = vec![0; algorithm.block_size];
        if key.len() > block.len() {
            let mut state = (algorithm.start)();
            state.absorb(key);
            state.squeeze(&mut block[..algorithm.digest_size]);
        } else {
            block[..key.len()].copy_from_slice(key);
        }
        let [inner, outer] = [0x36, 0x36 ^ 0x5c].map(|pad| {
            block.iter_mut().for_each(|byte| *byte ^= pad);
            let mut state = (algorithm.start)();
            state.absorb(&block);
            state
        });
        Hmac { inner, outer }
    }

    /// Replaces a message of the digest's size with its code.
    pub fn iterate(&self, digest: &mut [u8]) {
        for half in [&self.inner, &self.outer] {
            let mut state = half.duplicate();
            state.absorb(digest);
            state.squeeze(digest);
        }
    }
}

impl State for Hmac {
    fn absorb(&mut self, data: &[u8]) {
        self.inner.absorb(data);
    }

    fn squeeze(&self, output: &mut [u8]) {
        self.inner.squeeze(output);
        let mut outer = self.outer.duplicate();
        outer.absorb(output);
        outer.squeeze(output);
    }

    fn duplicate(&self) -> Box<dyn State> {
        Box::new(Hmac { inner: self.inner.duplicate(), outer: self.outer.duplicate() })
    }
}

#[methods(HMAC)]
impl Hash {
    #[getter]
    fn name(&self) -> String {
        format!("hmac-{}", self.algorithm.name)
    }

    #[method]
    fn __repr__(&self) -> String {
        format!("<{} HMAC object @ {:#x}>", self.algorithm.name, self.address())
    }
}

/// The algorithm that `digest` stands for, if it suits HMAC.
pub fn keyable(vm: &Vm, digest: &Value) -> Result<&'static Algorithm> {
    Some(super::resolve(vm, digest)?)
        .filter(|algorithm| algorithm.digest_size > 0)
        .ok_or_else(|| vm.value_error("a hash function with digests of any length cannot be keyed"))
}

fn own_algorithm(vm: &Vm, digest: &Value) -> Result<&'static Algorithm> {
    let algorithm = digest.downcast::<Str>().and_then(Str::as_ascii).and_then(Algorithm::find);
    match algorithm.filter(|algorithm| algorithm.digest_size > 0) {
        Some(algorithm) => Ok(algorithm),
        None => Err(UNKNOWN.raise(vm, format!("unsupported hash type: {}", vm.repr(digest)?))),
    }
}

fn required<'a>(vm: &Vm, digestmod: Option<&'a Value>) -> Result<&'a Value> {
    digestmod.ok_or_else(|| vm.type_error("Missing required parameter 'digestmod'."))
}

fn start(vm: &Vm, class: &'static Type, algorithm: &Algorithm, key: &Buffer, msg: Option<&Value>) -> Result<Obj<Hash>> {
    Hash::start(vm, class.ready(), *algorithm, Box::new(Hmac::new(algorithm, key.as_slice())), [msg, None])
}

fn compute(vm: &Vm, algorithm: &Algorithm, key: &Buffer, msg: &Buffer) -> Obj<Bytes> {
    let (mut state, mut digest) = (Hmac::new(algorithm, key.as_slice()), [0; 64]);
    absorb(vm, &mut state, msg.as_slice());
    state.squeeze(&mut digest[..algorithm.digest_size]);
    Bytes::new(vm, &digest[..algorithm.digest_size])
}

/// Starts an HMAC.
#[function(signature = "(key, msg=None, digestmod=<unrepresentable>)")]
pub fn hmac_new(vm: &Vm, key: Buffer, msg: Option<&Value>, digestmod: Option<&Value>) -> Result<Obj<Hash>> {
    start(vm, &OPENSSL_CLASS, keyable(vm, required(vm, digestmod)?)?, &key, msg)
}

/// The HMAC of one message.
#[function(signature = "(key, msg, digest)")]
pub fn hmac_digest(vm: &Vm, key: Buffer, msg: Buffer, digest: &Value) -> Result<Obj<Bytes>> {
    Ok(compute(vm, keyable(vm, digest)?, &key, &msg))
}

/// Starts an HMAC.
#[function(signature = "(key, msg=None, digestmod=<unrepresentable>)")]
fn new(vm: &Vm, key: &Value, msg: Option<&Value>, digestmod: Option<&Value>) -> Result<Obj<Hash>> {
    start(vm, &OWN_CLASS, own_algorithm(vm, required(vm, digestmod)?)?, &message(vm, key)?, msg)
}

/// The HMAC of one message.
#[function(signature = "(key, msg, digest)")]
fn compute_digest(vm: &Vm, key: &Value, msg: &Value, digest: &Value) -> Result<Obj<Bytes>> {
    Ok(compute(vm, own_algorithm(vm, digest)?, &message(vm, key)?, &message(vm, msg)?))
}

macro_rules! shorthands {
    ($($function:ident $name:literal)*) => {
        $(
            /// The HMAC of one message.
            #[function]
            fn $function(vm: &Vm, key: &Value, msg: &Value) -> Result<Obj<Bytes>> {
                Ok(compute(vm, Algorithm::named($name), &message(vm, key)?, &message(vm, msg)?))
            }
        )*
        static SHORTHANDS: &[&Native] = functions![$($function),*];
    };
}

shorthands! {
    compute_md5 "md5" compute_sha1 "sha1" compute_sha224 "sha224" compute_sha256 "sha256" compute_sha384 "sha384"
    compute_sha512 "sha512" compute_sha3_224 "sha3_224" compute_sha3_256 "sha3_256" compute_sha3_384 "sha3_384"
    compute_sha3_512 "sha3_512" compute_blake2s_32 "blake2s" compute_blake2b_32 "blake2b"
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![new, compute_digest]);
    module.add_functions(vm, SHORTHANDS);
    module.add_type(vm, OWN_CLASS.ready());
    module.add(vm, "_GIL_MINSIZE", RELEASE_THRESHOLD)?;
    UNKNOWN.add_to(vm, module)
}
