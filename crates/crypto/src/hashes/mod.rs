//! `_hashlib`, and the modules of single hash functions that `hashlib` can fall back on.

mod algorithms;
pub mod blake2;
mod derivation;
pub mod hmac;
mod object;

use algorithms::{ALGORITHMS, Algorithm};
use derivation::{pbkdf2_hmac, scrypt};
use hmac::{hmac_digest, hmac_new};
use imugi_core::{BuiltinFunction, Dict, Module, Native, Obj, Object, Result, Str, Tuple, Value, Vm};
use imugi_core::{exc, function, functions, name};
use imugi_platform::{Base, ErrorClass};
use object::{Hash, RELEASE_THRESHOLD};

static UNSUPPORTED: ErrorClass =
    ErrorClass { name: "_hashlib.UnsupportedDigestmodError", bases: &[Base::Builtin(&exc::ValueError)] };

macro_rules! constructors {
    ($($initialize:ident: $($name:ident $prefixed:ident),*;)*) => {
        $(
            $(constructors!(@one $name $name); constructors!(@one $prefixed $name);)*

            pub fn $initialize(vm: &Vm, module: &Module) -> Result<()> {
                module.add_functions(vm, functions![$($name),*]);
                module.add(vm, "_GIL_MINSIZE", RELEASE_THRESHOLD)
            }
        )*
        static CONSTRUCTORS: &[&Native] = functions![$($($prefixed),*),*];
    };
    (@one $function:ident $name:ident) => {
        /// Starts a hash, optionally with some data.
        #[function(signature = "(data=b'', *, usedforsecurity=True, string=<unrepresentable>)")]
        fn $function(vm: &Vm, data: Option<&Value>, _secure: bool, string: Option<&Value>) -> Result<Obj<Hash>> {
            Hash::of(vm, Algorithm::named(stringify!($name)), [data, string])
        }
    };
}

constructors! {
    initialize_md5: md5 openssl_md5;
    initialize_sha1: sha1 openssl_sha1;
    initialize_sha2: sha224 openssl_sha224, sha256 openssl_sha256, sha384 openssl_sha384, sha512 openssl_sha512;
    initialize_sha3:
        sha3_224 openssl_sha3_224, sha3_256 openssl_sha3_256, sha3_384 openssl_sha3_384, sha3_512 openssl_sha3_512,
        shake_128 openssl_shake_128, shake_256 openssl_shake_256;
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, CONSTRUCTORS);
    module
        .add_functions(vm, functions![new, hmac_new, hmac_digest, compare_digest, pbkdf2_hmac, scrypt, get_fips_mode]);
    for class in [Hash::type_object(), object::EXTENDABLE.ready(), hmac::OPENSSL_CLASS.ready()] {
        module.add_type(vm, class);
    }
    let names_by_constructor = Dict::new(vm);
    for native in CONSTRUCTORS {
        let constructor = module.dict(vm).get_str(Str::intern(native.name())).unwrap_or_default();
        names_by_constructor.set(vm, &constructor, Str::intern(native.name().trim_start_matches("openssl_")).into())?;
    }
    module.add(vm, "_constructors", names_by_constructor)?;
    let names = Tuple::new(vm, ALGORITHMS.iter().map(|algorithm| Str::intern(algorithm.name).into()));
    let frozenset = vm.builtins().get_str(name!("frozenset")).unwrap_or_default();
    module.add(vm, "openssl_md_meth_names", vm.call(&frozenset, &[names.into()]))?;
    module.add(vm, "_GIL_MINSIZE", RELEASE_THRESHOLD)?;
    UNSUPPORTED.add_to(vm, module)
}

/// The algorithm that a name or one of this module's constructors stands for.
fn resolve(vm: &Vm, digest: &Value) -> Result<&'static Algorithm> {
    let name = match digest.downcast::<BuiltinFunction>() {
        Some(function) => function.native.name().strip_prefix("openssl_"),
        None => digest.downcast::<Str>().and_then(Str::as_ascii),
    };
    let unsupported = || {
        vm.repr(digest)
            .map_or_else(|raised| raised, |name| UNSUPPORTED.raise(vm, format!("unsupported hash type {name}")))
    };
    name.and_then(Algorithm::find).ok_or_else(unsupported)
}

/// Starts a hash by its name, optionally with some data.
#[function(signature = "(name, data=b'', *, usedforsecurity=True, string=<unrepresentable>)")]
fn new(vm: &Vm, name: &Str, data: Option<&Value>, _secure: bool, string: Option<&Value>) -> Result<Obj<Hash>> {
    Hash::of(vm, resolve(vm, &name.into())?, [data, string])
}

/// a == b, in a time that does not depend on where they differ.
#[function]
fn compare_digest(vm: &Vm, a: Value, b: Value) -> Result<Value> {
    vm.call(&vm.import_from("_operator", "_compare_digest")?, &[a, b])
}

/// Whether only algorithms with FIPS approval are offered, which is never so.
#[function]
fn get_fips_mode() -> i32 {
    0
}
