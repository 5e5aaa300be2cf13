//! Hash objects. All of their types share one layout and one set of methods.

use imugi_core::{Bytes, Header, Obj, Object, Result, Str, Type, TypeSpec, Value, Vm, class, methods};
use imugi_platform::Exclusive;
use imugi_scalars::Buffer;

use super::algorithms::{Algorithm, State};

/// From this many bytes on, other threads run meanwhile.
pub const RELEASE_THRESHOLD: usize = 2048;

/// The state of a hash function.
#[class(name = "_hashlib.HASH", methods = [HASH], subclassable)]
pub struct Hash {
    pub algorithm: Algorithm,
    state: Exclusive<Box<dyn State>>,
}

pub static EXTENDABLE: Type = Type::builtin(&TypeSpec {
    name: "_hashlib.HASHXOF",
    doc: "The state of a hash function whose digests have any length.",
    ..TypeSpec::derived::<Hash>()
});

pub fn message(vm: &Vm, data: &Value) -> Result<Buffer> {
    if data.downcast::<Str>().is_some() {
        return Err(vm.type_error("Strings must be encoded before hashing"));
    } else if !Buffer::is_supported(data) {
        return Err(vm.type_error("object supporting the buffer API required"));
    }
    Buffer::get(vm, data)
}

pub fn absorb(vm: &Vm, state: &mut dyn State, data: &[u8]) {
    if data.len() < RELEASE_THRESHOLD { state.absorb(data) } else { vm.unlocked(|| state.absorb(data)) }
}

impl Hash {
    /// `string` is an older name for `data`.
    pub fn start(
        vm: &Vm,
        class: &Type,
        algorithm: Algorithm,
        mut state: Box<dyn State>,
        [data, string]: [Option<&Value>; 2],
    ) -> Result<Obj<Hash>> {
        if data.and(string).is_some() {
            return Err(vm.type_error(
                "'data' and 'string' are mutually exclusive and support for 'string' keyword parameter is slated for \
                 removal in a future version.",
            ));
        } else if let Some(data) = data.or(string) {
            absorb(vm, &mut *state, message(vm, data)?.as_slice());
        }
        vm.alloc_as(class, Hash { head: Header::new(), algorithm, state: Exclusive::new(state) })
    }

    pub fn of(vm: &Vm, algorithm: &Algorithm, data: [Option<&Value>; 2]) -> Result<Obj<Hash>> {
        let class = if algorithm.digest_size == 0 { EXTENDABLE.ready() } else { Hash::type_object() };
        Hash::start(vm, class, *algorithm, (algorithm.start)(), data)
    }

    fn with_digest<T>(&self, vm: &Vm, length: Option<isize>, present: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let (mut short, mut long);
        let digest = match (self.algorithm.digest_size, length) {
            (0, None) => return Err(vm.type_error("digest() missing required argument 'length' (pos 1)")),
            (0, Some(..0)) => return Err(vm.value_error("negative digest length")),
            (0, Some(0x2000_0000..)) => return Err(vm.value_error("length is too large")),
            (0, Some(length)) => {
                long = vec![0; length as usize];
                &mut long[..]
            }
            (size, None) => {
                short = [0; 64];
                &mut short[..size]
            }
            _ => return Err(vm.type_error("digest() takes no arguments (1 given)")),
        };
        self.state.lock(vm)?.squeeze(digest);
        Ok(present(digest))
    }
}

#[methods(HASH)]
impl Hash {
    /// Hashes more bytes.
    #[method]
    fn update(&self, vm: &Vm, data: &Value) -> Result<()> {
        let data = message(vm, data)?;
        self.state.lock(vm).map(|mut state| absorb(vm, &mut **state, data.as_slice()))
    }

    /// The digest of the bytes so far. Only the SHAKE functions take a length.
    #[method(signature = "(length=<unrepresentable>)")]
    fn digest(&self, vm: &Vm, length: Option<isize>) -> Result<Obj<Bytes>> {
        self.with_digest(vm, length, |digest| Bytes::new(vm, digest))
    }

    /// The digest, in hexadecimal.
    #[method(signature = "(length=<unrepresentable>)")]
    fn hexdigest(&self, vm: &Vm, length: Option<isize>) -> Result<String> {
        self.with_digest(vm, length, |digest| {
            let digit = |index: usize| b"0123456789abcdef"[usize::from(digest[index / 2] >> (4 - index % 2 * 4) & 15)];
            String::from_utf8((0..2 * digest.len()).map(digit).collect()).unwrap_or_default()
        })
    }

    /// An independent copy.
    #[method]
    fn copy(&self, vm: &Vm) -> Result<Obj<Hash>> {
        let state = self.state.lock(vm)?.duplicate();
        Hash::start(vm, self.class(), self.algorithm, state, [None; 2])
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
