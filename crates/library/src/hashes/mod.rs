//! The hash modules that `hashlib` falls back on. Their types share one layout and one set of methods.

pub mod blake2;

use std::cell::RefCell;

use imugi_core::*;
use imugi_scalars::Buffer;
use sha2::digest::{Digest, ExtendableOutput, Update};

/// A computation in progress.
trait State {
    fn absorb(&mut self, data: &[u8]);
    fn squeeze(&self, output: &mut [u8]);
    fn duplicate(&self) -> Box<dyn State>;
}

#[derive(Clone, Default)]
struct Fixed<T>(T);

impl<T: Digest + Clone + 'static> State for Fixed<T> {
    fn absorb(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn squeeze(&self, output: &mut [u8]) {
        output.copy_from_slice(&self.0.clone().finalize());
    }

    fn duplicate(&self) -> Box<dyn State> {
        Box::new(self.clone())
    }
}

#[derive(Clone, Default)]
struct Extendable<T>(T);

impl<T: Update + ExtendableOutput + Clone + 'static> State for Extendable<T> {
    fn absorb(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn squeeze(&self, output: &mut [u8]) {
        self.0.clone().finalize_xof_into(output);
    }

    fn duplicate(&self) -> Box<dyn State> {
        Box::new(self.clone())
    }
}

#[derive(Clone, Copy)]
struct Algorithm {
    name: &'static str,
    /// Zero if the caller chooses.
    digest_size: usize,
    block_size: usize,
}

/// The state of a hash function.
#[class(name = "_hashlib.HASH", methods = [HASH], subclassable)]
struct Hash {
    algorithm: Algorithm,
    state: RefCell<Box<dyn State>>,
}

impl Hash {
    /// `string` is an older name for `data`.
    fn start(
        vm: &Vm,
        class: &Type,
        algorithm: Algorithm,
        state: Box<dyn State>,
        [data, string]: [Option<&Value>; 2],
    ) -> Result<Obj<Hash>> {
        if data.and(string).is_some() {
            return Err(vm.type_error(
                "'data' and 'string' are mutually exclusive and support for 'string' keyword parameter is slated for \
                 removal in a future version.",
            ));
        }
        let hash = vm.alloc_as(class, Hash { head: Header::new(), algorithm, state: state.into() })?;
        data.or(string).map_or(Ok(()), |data| hash.update(vm, data)).map(|()| hash)
    }
}

#[methods(HASH)]
impl Hash {
    /// Hashes more bytes.
    #[method]
    fn update(&self, vm: &Vm, data: &Value) -> Result<()> {
        if data.downcast::<Str>().is_some() {
            return Err(vm.type_error("Strings must be encoded before hashing"));
        } else if !Buffer::is_supported(data) {
            return Err(vm.type_error("object supporting the buffer API required"));
        }
        Buffer::get(vm, data).map(|data| self.state.borrow_mut().absorb(data.as_slice()))
    }

    /// The digest of the bytes so far. Only the SHAKE functions take a length.
    #[method(signature = "(length=<unrepresentable>)")]
    fn digest(&self, vm: &Vm, length: Option<isize>) -> Result<Vec<u8>> {
        let length = match (self.algorithm.digest_size, length) {
            (0, None) => return Err(vm.type_error("digest() missing required argument 'length' (pos 1)")),
            (0, Some(..0)) => return Err(vm.value_error("negative digest length")),
            (0, Some(0x2000_0000..)) => return Err(vm.value_error("length is too large")),
            (0, Some(length)) => length as usize,
            (size, None) => size,
            _ => return Err(vm.type_error("digest() takes no arguments (1 given)")),
        };
        let mut digest = vec![0; length];
        self.state.borrow().squeeze(&mut digest);
        Ok(digest)
    }

    /// The digest, in hexadecimal.
    #[method(signature = "(length=<unrepresentable>)")]
    fn hexdigest(&self, vm: &Vm, length: Option<isize>) -> Result<String> {
        Ok(self.digest(vm, length)?.into_iter().flat_map(crate::binascii::hex_digits).map(char::from).collect())
    }

    /// An independent copy.
    #[method]
    fn copy(&self, vm: &Vm) -> Result<Obj<Hash>> {
        let state = self.state.borrow().duplicate().into();
        vm.alloc_as(self.class(), Hash { head: Header::new(), algorithm: self.algorithm, state })
    }

    #[method]
    fn __repr__(&self) -> String {
        format!("<{} {} object @ {:#x}>", self.algorithm.name, self.class().full_name(), self.address())
    }

    #[getter]
    fn name(&self) -> &'static str {
        self.algorithm.name
    }

    #[getter]
    fn digest_size(&self) -> usize {
        self.algorithm.digest_size
    }

    #[getter]
    fn block_size(&self) -> usize {
        self.algorithm.block_size
    }
}

macro_rules! constructors {
    ($($initialize:ident: $($name:ident $state:ty, $digest_size:literal $block_size:literal),*;)*) => {$(
        $(
            /// Starts a hash, optionally with some data.
            #[function(signature = "(data=b'', *, usedforsecurity=True, string=<unrepresentable>)")]
            fn $name(vm: &Vm, data: Option<&Value>, _secure: bool, string: Option<&Value>) -> Result<Obj<Hash>> {
                let algorithm = Algorithm { name: stringify!($name), digest_size: $digest_size, block_size: $block_size };
                Hash::start(vm, Hash::type_object(), algorithm, Box::<$state>::default(), [data, string])
            }
        )*

        pub fn $initialize(vm: &Vm, module: &Module) -> Result<()> {
            module.add_functions(vm, functions![$($name),*]);
            Ok(())
        }
    )*};
}

constructors! {
    initialize_md5: md5 Fixed<::md5::Md5>, 16 64;
    initialize_sha1: sha1 Fixed<::sha1::Sha1>, 20 64;
    initialize_sha2:
        sha224 Fixed<sha2::Sha224>, 28 64,
        sha256 Fixed<sha2::Sha256>, 32 64,
        sha384 Fixed<sha2::Sha384>, 48 128,
        sha512 Fixed<sha2::Sha512>, 64 128;
    initialize_sha3:
        sha3_224 Fixed<sha3::Sha3_224>, 28 144,
        sha3_256 Fixed<sha3::Sha3_256>, 32 136,
        sha3_384 Fixed<sha3::Sha3_384>, 48 104,
        sha3_512 Fixed<sha3::Sha3_512>, 64 72,
        shake_128 Extendable<sha3::Shake128>, 0 168,
        shake_256 Extendable<sha3::Shake256>, 0 136;
}
