//! Dictionaries, and training them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use imugi_core::{Bytes, Header, Obj, Object, Result, Tuple, Type, Value, Vm, class, function, methods};
use imugi_platform::to_int;
use imugi_scalars::Buffer;
use zstd_sys as z;

use super::{ERROR, check};

/// Content that makes small inputs of a similar kind compress better.
#[class(name = "compression.zstd.ZstdDict", methods = [DICTIONARY])]
pub struct Dictionary {
    pub content: Obj<Bytes>,
    /// The digested forms, made on first use. Compression has one for each level.
    for_compression: RefCell<BTreeMap<i32, *mut z::ZSTD_CDict>>,
    for_decompression: Cell<*mut z::ZSTD_DDict>,
}

#[derive(Clone, Copy)]
pub enum Use {
    Digested,
    Undigested,
    Prefix,
}

impl Drop for Dictionary {
    fn drop(&mut self) {
        // SAFETY: contexts keep their dictionary alive, and null may be freed.
        unsafe {
            self.for_compression.take().into_values().for_each(|digest| _ = z::ZSTD_freeCDict(digest));
            z::ZSTD_freeDDict(self.for_decompression.get());
        }
    }
}

impl Dictionary {
    /// A dictionary, alone or paired with how to use it.
    pub fn parse(vm: &Vm, argument: &Value, default: Use) -> Result<(Obj<Dictionary>, Use)> {
        let (dictionary, manner) = match argument.exact::<Tuple>().map(Tuple::items) {
            Some([dictionary, manner]) if manner.is_int() => {
                (dictionary, [Use::Digested, Use::Undigested, Use::Prefix].get(to_int(vm, manner)? as usize).copied())
            }
            _ => (argument, Some(default)),
        };
        let parsed = dictionary.downcast::<Dictionary>().map(Object::to_obj).zip(manner);
        parsed.ok_or_else(|| vm.type_error("zstd_dict argument should be a ZstdDict object."))
    }

    pub fn raw(&self) -> (*const std::ffi::c_void, usize) {
        (self.content.as_slice().as_ptr().cast(), self.content.as_slice().len())
    }

    pub fn digest_for_compression(&self, vm: &Vm, level: i32) -> Result<*const z::ZSTD_CDict> {
        // SAFETY: the bytes are passed with their length.
        let make = || unsafe { z::ZSTD_createCDict(self.raw().0, self.raw().1, level) };
        digested(vm, *self.for_compression.borrow_mut().entry(level).or_insert_with(make), "ZSTD_CDict")
    }

    pub fn digest_for_decompression(&self, vm: &Vm) -> Result<*const z::ZSTD_DDict> {
        if self.for_decompression.get().is_null() {
            // SAFETY: the bytes are passed with their length.
            self.for_decompression.set(unsafe { z::ZSTD_createDDict(self.raw().0, self.raw().1) });
        }
        digested(vm, self.for_decompression.get(), "ZSTD_DDict")
    }
}

fn digested<T>(vm: &Vm, digest: *mut T, kind: &str) -> Result<*const T> {
    if digest.is_null() {
        Err(ERROR.raise(vm, format!("cannot make a {kind} from the dictionary's content.")))
    } else {
        Ok(digest)
    }
}

#[methods(DICTIONARY)]
impl Dictionary {
    #[method(signature = "(dict_content, /, *, is_raw=False)")]
    fn __new__(_class: &Type, vm: &Vm, dict_content: Buffer, is_raw: bool) -> Result<Obj<Dictionary>> {
        if dict_content.len() < 8 {
            return Err(vm.value_error("Zstandard dictionary content too short (must have at least eight bytes)"));
        }
        let (content, (for_compression, for_decompression)) =
            (Bytes::new(vm, dict_content.as_slice()), Default::default());
        let dictionary = vm.alloc(Dictionary { head: Header::new(), content, for_compression, for_decompression });
        if is_raw || dictionary.dict_id() != 0 {
            Ok(dictionary)
        } else {
            Err(vm.value_error("invalid Zstandard dictionary"))
        }
    }

    #[getter]
    fn dict_content(&self) -> Obj<Bytes> {
        self.content.clone()
    }

    /// Zero for raw content.
    #[getter]
    fn dict_id(&self) -> u32 {
        // SAFETY: the bytes are passed with their length.
        unsafe { z::ZSTD_getDictID_fromDict(self.raw().0, self.raw().1) }
    }

    /// For use in a form that is prepared once for each level.
    #[getter]
    fn as_digested_dict(&self) -> (Value, i32) {
        (self.into(), Use::Digested as i32)
    }

    /// For use in a form that each compressor prepares by its own parameters.
    #[getter]
    fn as_undigested_dict(&self) -> (Value, i32) {
        (self.into(), Use::Undigested as i32)
    }

    /// For use as the data that comes before the first frame.
    #[getter]
    fn as_prefix(&self) -> (Value, i32) {
        (self.into(), Use::Prefix as i32)
    }

    #[method]
    fn __len__(&self) -> usize {
        self.raw().1
    }

    #[method]
    fn __repr__(&self) -> String {
        format!("<ZstdDict dict_id={} dict_size={}>", self.dict_id(), self.raw().1)
    }
}

/// Has `train` fill a buffer, given the samples' sizes.
fn build(
    vm: &Vm,
    samples: &Bytes,
    sizes: &Tuple,
    size: isize,
    train: impl FnOnce(&mut [u8], &[usize]) -> usize,
) -> Result<Vec<u8>> {
    if size <= 0 {
        return Err(vm.value_error("dict_size argument should be positive number."));
    }
    let mismatch = || vm.value_error("The samples size tuple doesn't match the concatenation's size.");
    let parse = |size| vm.to_clamped_index(size)?.try_into().map_err(|_| mismatch());
    let sizes = sizes.items().iter().map(parse).collect::<Result<Vec<usize>>>()?;
    if sizes.iter().try_fold(0_usize, |sum, &size| sum.checked_add(size)) != Some(samples.as_slice().len()) {
        return Err(mismatch());
    }
    vm.check_memory(size as usize, 2)?;
    let mut content = vec![0; size as usize];
    let length = check(vm.unlocked(|| train(&mut content, &sizes)), "Unable to train the Zstandard dictionary");
    content.truncate(length.map_err(|fault| fault.raise(vm))?);
    Ok(content)
}

/// Makes a dictionary's content from samples, which are joined together.
#[function]
pub fn train_dict(vm: &Vm, samples_bytes: &Bytes, samples_sizes: &Tuple, dict_size: isize) -> Result<Vec<u8>> {
    let samples = samples_bytes.as_slice().as_ptr().cast();
    // SAFETY: the sizes add up to the samples' length, and the output is passed with its own.
    build(vm, samples_bytes, samples_sizes, dict_size, |out, sizes| unsafe {
        z::ZDICT_trainFromBuffer(out.as_mut_ptr().cast(), out.len(), samples, sizes.as_ptr(), sizes.len() as u32)
    })
}

/// Adds a header and statistics from samples to a dictionary's raw content.
#[function]
pub fn finalize_dict(
    vm: &Vm,
    custom_dict_bytes: &Bytes,
    samples_bytes: &Bytes,
    samples_sizes: &Tuple,
    dict_size: isize,
    compression_level: i32,
) -> Result<Vec<u8>> {
    let (basis, samples) = (custom_dict_bytes.as_slice(), samples_bytes.as_slice().as_ptr().cast());
    let settings = z::ZDICT_params_t { compressionLevel: compression_level, notificationLevel: 0, dictID: 0 };
    // SAFETY: the sizes add up to the samples' length, and the other buffers are passed with their own.
    build(vm, samples_bytes, samples_sizes, dict_size, |out, sizes| unsafe {
        let (room, count) = (out.len(), sizes.len() as u32);
        z::ZDICT_finalizeDictionary(
            out.as_mut_ptr().cast(),
            room,
            basis.as_ptr().cast(),
            basis.len(),
            samples,
            sizes.as_ptr(),
            count,
            settings,
        )
    })
}
