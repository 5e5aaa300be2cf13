//! Small conversions that several modules need.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use imugi_core::{Bytes, Obj, Object, Result, Str, Value, Vm, name};
use imugi_scalars::{Buffer, ByteArray, fs_decode};

pub fn text(vm: &Vm, text: &str) -> Value {
    Str::new(vm, text).into()
}

/// A path or an argument, as `os.fsdecode` gives it.
pub fn os_text(vm: &Vm, text: impl AsRef<OsStr>) -> Obj<Str> {
    fs_decode(vm, text.as_ref().as_bytes())
}

/// `os.fsdecode`.
pub fn decode_path(vm: &Vm, path: &Value) -> Result<Obj<Str>> {
    let path = vm.try_type_method(path, name!("__fspath__"), &[]).unwrap_or_else(|| Ok(path.clone()))?;
    path.into_obj().or_else(|other| match other.downcast::<Bytes>() {
        Some(bytes) => Ok(fs_decode(vm, bytes.as_slice())),
        None => Err(vm.type_error(format!("expected str, bytes or os.PathLike object, not {}", other.type_name()))),
    })
}

/// The content of any buffer, which later changes to it do not reach.
pub fn to_bytes(vm: &Vm, buffer: &Value) -> Result<Obj<Bytes>> {
    match buffer.exact::<Bytes>() {
        Some(bytes) => Ok(bytes.to_obj()),
        None => Ok(Buffer::get(vm, buffer)?.with(|bytes| Bytes::new(vm, bytes))),
    }
}

pub fn bytes_or_bytearray(vm: &Vm, value: &Value) -> Result<Option<Obj<Bytes>>> {
    (value.downcast::<Bytes>().is_some() || value.downcast::<ByteArray>().is_some())
        .then(|| to_bytes(vm, value))
        .transpose()
}

/// A `types.SimpleNamespace`.
pub fn namespace<'a>(vm: &Vm, attributes: impl IntoIterator<Item = (&'a str, Value)>) -> Result<Value> {
    let namespace = imugi_types::SimpleNamespace::new(vm);
    attributes.into_iter().try_for_each(|(name, value)| vm.set_attr(&namespace, Str::intern(name), value))?;
    Ok(namespace)
}
