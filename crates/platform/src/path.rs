//! Paths as arguments and results.

use std::ffi::{CString, c_char};

use imugi_core::native::Parameter;
use imugi_core::{Bytes, FromArgument, IntoValue, Result, Special, Str, Value, Vm, function, name};
use imugi_scalars::{fs_decode, fs_encode};

fn is_string(value: &Value) -> bool {
    value.downcast::<Str>().is_some() || value.downcast::<Bytes>().is_some()
}

fn is_path(vm: &Vm, value: &Value) -> bool {
    is_string(value) || value.class().lookup(vm, name!("__fspath__")).is_some_and(|method| !method.is_none())
}

/// The str or bytes that a path-like object stands for.
#[function(signature = "(path)")]
pub fn fspath(vm: &Vm, path: &Value) -> Result<Value> {
    if is_string(path) {
        return Ok(path.clone());
    }
    let class = || path.class().short_name();
    if !is_path(vm, path) {
        return Err(vm.type_error(format!("expected str, bytes or os.PathLike object, not {}", class())));
    }
    match vm.try_type_method(path, name!("__fspath__"), &[]).transpose()?.unwrap_or_default() {
        result if is_string(&result) => Ok(result),
        other => {
            let found = other.class().short_name();
            Err(vm.type_error(format!("expected {}.__fspath__() to return str or bytes, not {found}", class())))
        }
    }
}

/// A path, encoded for the system.
pub struct FsPath {
    /// The str or bytes, for error messages.
    pub object: Value,
    encoded: CString,
}

impl FsPath {
    pub fn new(vm: &Vm, path: &Value) -> Result<FsPath> {
        FsPath::encode(vm, path, || "embedded null byte".into())
    }

    fn encode(vm: &Vm, path: &Value, complaint: impl FnOnce() -> String) -> Result<FsPath> {
        let object = fspath(vm, path)?;
        let bytes = match object.downcast::<Str>() {
            Some(text) => fs_encode(vm, text)?,
            None => object.downcast::<Bytes>().map_or(&[][..], Bytes::as_slice).to_vec(),
        };
        Ok(FsPath { object, encoded: CString::new(bytes).map_err(|_| vm.value_error(complaint()))? })
    }

    fn of_argument(vm: &Vm, value: &Value, parameter: Parameter, expected: &str) -> Result<FsPath> {
        let (function, name) = parameter.names();
        if !is_path(vm, value) {
            return Err(
                vm.type_error(format!("{function}: {name} should be {expected}, not {}", value.class().short_name()))
            );
        }
        FsPath::encode(vm, value, || format!("{function}: embedded null character in {name}"))
    }

    pub fn as_ptr(&self) -> *const c_char {
        self.encoded.as_ptr()
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.encoded.as_bytes()
    }

    pub fn is_bytes(&self) -> bool {
        self.object.downcast::<Bytes>().is_some()
    }
}

impl FromArgument<'_> for FsPath {
    fn from_argument(vm: &Vm, value: &Value, parameter: Parameter) -> Result<FsPath> {
        FsPath::of_argument(vm, value, parameter, "string, bytes or os.PathLike")
    }
}

/// A file, given by its path or its descriptor.
pub enum Target {
    Path(FsPath),
    Descriptor(i32),
}

impl FromArgument<'_> for Target {
    fn from_argument(vm: &Vm, value: &Value, parameter: Parameter) -> Result<Target> {
        if value.class().has(Special::Index) {
            crate::warn_of_bool(vm, value)?;
            return i32::from_argument(vm, value, parameter).map(Target::Descriptor);
        }
        FsPath::of_argument(vm, value, parameter, "string, bytes, os.PathLike or integer").map(Target::Path)
    }
}

impl IntoValue for &FsPath {
    fn into_result(self, _: &Vm) -> Result<Value> {
        Ok(self.object.clone())
    }
}

impl IntoValue for &Target {
    fn into_result(self, vm: &Vm) -> Result<Value> {
        match self {
            Target::Path(path) => path.into_result(vm),
            Target::Descriptor(fd) => fd.into_result(vm),
        }
    }
}

/// The null-terminated array that `execve` takes.
pub fn pointers(strings: &[FsPath]) -> Vec<*const c_char> {
    strings.iter().map(FsPath::as_ptr).chain([std::ptr::null()]).collect()
}

/// A name from the system, as bytes or as text.
pub fn present(vm: &Vm, name: &[u8], as_bytes: bool) -> Value {
    if as_bytes { Bytes::new(vm, name).into() } else { fs_decode(vm, name).into() }
}

/// The descriptor that relative paths start from.
pub fn base(dir_fd: Option<i32>) -> i32 {
    dir_fd.unwrap_or(libc::AT_FDCWD)
}
