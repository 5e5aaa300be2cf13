//! The native half of `_library_importer`: finds the embedded library's files by their paths on disk.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use imugi_core::{Native, Obj, Result, Str, Value, Vm, exc, function, functions, name};
use imugi_interpreter::Code;
use imugi_stdlib::File;

pub static FUNCTIONS: &[&Native] = functions![find_in_library, is_library_folder, library_code, library_data];

/// The folder that the embedded library stands for.
#[derive(Default)]
pub struct Root(pub OnceCell<Obj<Str>>);

/// The rest of a path that is within the library, without a leading slash.
fn relative(vm: &Vm, path: &Str) -> Option<String> {
    let root = vm.state::<Root>().0.get().filter(|root| path.text().starts_with(root.text()))?;
    let rest = path.text().slice(root.len()..).to_string();
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/').map(String::from) }
}

#[function]
fn is_library_folder(vm: &Vm, path: &Str) -> bool {
    relative(vm, path).is_some_and(|folder| folder.is_empty() || File::find(&(folder + "/__init__.py")).is_some())
}

/// A module's source path, its cache path, and the folders of its submodules.
type Location = (Value, Option<Value>, Option<Vec<Value>>);

/// Returns where a module is, or None.
#[function]
fn find_in_library(vm: &Vm, folder: &Str, fullname: &Str) -> Result<Option<Location>> {
    let (Some(inner), fullname) = (relative(vm, folder), fullname.to_string()) else { return Ok(None) };
    let name = fullname.rsplit('.').next().unwrap_or_default();
    let exists = |suffix: &str| File::find(format!("{inner}/{name}{suffix}").trim_start_matches('/')).is_some();
    let join = |rest: String| Str::concat(vm, [folder, &Str::new(vm, &rest)].into_iter()).map(Value::from);
    let (parent, stem, locations) = if exists("/__init__.py") {
        (format!("/{name}"), "__init__", Some(vec![join(format!("/{name}"))?]))
    } else if exists(".py") {
        (String::new(), name, None)
    } else {
        return Ok(None);
    };
    // With unusual settings, importlib works the cache path out itself.
    let has_prefix = vm.sys().get_str(name!("pycache_prefix")).is_some_and(|prefix| !prefix.is_none());
    let is_usual = crate::Config::of(vm).optimize == 0 && !has_prefix;
    let cached = is_usual.then(|| join(format!("{parent}/__pycache__/{stem}.cpython-314.pyc"))).transpose()?;
    Ok(Some((join(format!("{parent}/{stem}.py"))?, cached, locations)))
}

#[function]
fn library_code(vm: &Vm, path: &Str) -> Result<Obj<Code>> {
    let file = relative(vm, path).and_then(|path| File::find(&path));
    let file = file.ok_or_else(|| vm.error(&exc::ImportError, format!("{path} is not in the standard library")))?;
    if let Some(root) = vm.state::<Root>().0.get() {
        file.keep_unpacked(OsStr::from_bytes(&imugi_scalars::fs_encode(vm, root)?).as_ref());
    }
    crate::marshal::load_code(vm, file.bytecode(), path)
}

#[function]
fn library_data(vm: &Vm, path: &Str) -> Option<Vec<u8>> {
    Some(File::find(&relative(vm, path)?)?.source()?.to_vec())
}

/// Unmaps the embedded bytecode that imports have read, as a `.pyc` file's would be freed. What is needed again is read
/// back from the executable.
pub fn release_bytecode() {
    const PAGE: usize = 64 << 10;
    let range = imugi_stdlib::all_bytecode().as_ptr_range();
    let (start, end) = (range.start.addr().next_multiple_of(PAGE), range.end.addr() / PAGE * PAGE);
    // SAFETY: these pages are a read-only mapping of a file, so their contents stay the same.
    unsafe { libc::madvise(start as _, end - start, libc::MADV_DONTNEED) };
}
