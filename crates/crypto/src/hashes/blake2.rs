//! `_blake2`, whose functions take keys, salts and tree parameters.

use imugi_core::*;
use imugi_scalars::Buffer;

use super::algorithms::{Algorithm, State};
use super::object::{Hash, RELEASE_THRESHOLD};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    for (class, size) in [(blake2b::TYPE.ready(), 64), (blake2s::TYPE.ready(), 32)] {
        module.add_type(vm, class);
        let limits =
            [("SALT_SIZE", size / 4), ("PERSON_SIZE", size / 4), ("MAX_KEY_SIZE", size), ("MAX_DIGEST_SIZE", size)];
        for (name, limit) in limits {
            class.dict(vm).set_str(Str::intern(name), limit.into());
            module.add(vm, &format!("{}_{name}", class.short_name().to_uppercase()), limit)?;
        }
    }
    module.add(vm, "_GIL_MINSIZE", RELEASE_THRESHOLD)
}

fn bounded(vm: &Vm, what: &str, value: i32, least: usize, most: usize, unit: &str) -> Result<usize> {
    let number = Some(value as usize).filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| vm.value_error(format!("{what} must be between {least} and {most}{unit}")))
}

fn limited(vm: &Vm, what: &str, bytes: Option<Buffer>, most: usize) -> Result<Vec<u8>> {
    let bytes = Some(bytes.map(|bytes| bytes.to_vec()).unwrap_or_default()).filter(|bytes| bytes.len() <= most);
    bytes.ok_or_else(|| vm.value_error(format!("maximum {what} length is {most} bytes")))
}

fn unsigned(vm: &Vm, what: &str, value: &Value, most: u64) -> Result<u64> {
    if vm.to_clamped_index(value)? < 0 {
        return Err(vm.value_error("Cannot convert negative int"));
    }
    let number = vm.to_bounded(value, 0, most.into(), what);
    number.map(|number| number as u64).map_err(|_| vm.overflow_error(format!("{what} is too large")))
}

macro_rules! variant {
    ($name:ident, $library:ident, $size:literal, $offset_limit:expr) => {
        mod $name {
            use super::*;

            impl State for $library::State {
                fn absorb(&mut self, data: &[u8]) {
                    self.update(data);
                }

                fn squeeze(&self, output: &mut [u8]) {
                    output.copy_from_slice(self.finalize().as_bytes());
                }

                fn duplicate(&self) -> Box<dyn State> {
                    Box::new(self.clone())
                }
            }

            pub static TYPE: Type = Type::builtin(&SPEC);
            static SPEC: TypeSpec = TypeSpec {
                name: concat!("_blake2.", stringify!($name)),
                doc: "Starts a BLAKE2 hash.",
                definitions: || vec![CONSTRUCTOR],
                ..TypeSpec::derived::<Hash>()
            };

            #[methods(CONSTRUCTOR)]
            impl Hash {
                #[method(signature = "(data=b'', *, digest_size=<unrepresentable>, key=b'', salt=b'', person=b'', \
                    fanout=1, depth=1, leaf_size=0, node_offset=0, node_depth=0, inner_size=0, last_node=False, \
                    usedforsecurity=True, string=<unrepresentable>)")]
                fn __new__(
                    class: &Type, vm: &Vm, data: Option<&Value>, digest_size: Option<i32>,
                    key: Option<Buffer>, salt: Option<Buffer>, person: Option<Buffer>,
                    fanout: i32, depth: i32, leaf_size: &Value, node_offset: &Value, node_depth: i32, inner_size: i32,
                    last_node: bool, _secure: bool, string: Option<&Value>,
                ) -> Result<Value> {
                    let digest_size = bounded(vm, "digest_size", digest_size.unwrap_or($size), 1, $size, " bytes")?;
                    let state = $library::Params::new()
                        .hash_length(digest_size)
                        .salt(&limited(vm, "salt", salt, $size / 4)?)
                        .personal(&limited(vm, "person", person, $size / 4)?)
                        .fanout(bounded(vm, "fanout", fanout, 0, 255, "")? as u8)
                        .max_depth(bounded(vm, "depth", depth, 1, 255, "")? as u8)
                        .max_leaf_length(unsigned(vm, "leaf_size", leaf_size, u32::MAX.into())? as u32)
                        .node_offset(unsigned(vm, "node_offset", node_offset, $offset_limit)?)
                        .node_depth(bounded(vm, "node_depth", node_depth, 0, 255, "")? as u8)
                        .inner_hash_length(bounded(vm, "inner_size", inner_size, 0, $size, "")?)
                        .key(&limited(vm, "key", key, $size)?)
                        .last_node(last_node)
                        .to_state();
                    let algorithm = Algorithm { digest_size, ..*Algorithm::named(stringify!($name)) };
                    Hash::start(vm, class, algorithm, Box::new(state), [data, string]).map(Value::from)
                }
            }
        }
    };
}

variant!(blake2b, blake2b_simd, 64, u64::MAX);
variant!(blake2s, blake2s_simd, 32, (1 << 48) - 1);
