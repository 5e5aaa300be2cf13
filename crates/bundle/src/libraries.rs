//! Loads bundled shared libraries from memory, so that there is no file for anyone to replace.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::Mutex;

use crate::{DiskPath, Entry, ROOT};

/// The name by which the dynamic loader knows each entry that it has loaded. None is ever unloaded.
static NAMES: Mutex<BTreeMap<usize, CString>> = Mutex::new(BTreeMap::new());

/// As `dlopen`, with `dlerror`'s message. `None` if the path is not within a bundle.
///
/// # Safety
/// The library's constructors run, and are trusted.
pub unsafe fn load_library(path: &[u8], flags: c_int) -> Option<Result<*mut c_void, String>> {
    let missing = |error| format!("{}: cannot open shared object file: {error}", String::from_utf8_lossy(path));
    // SAFETY: the caller's promise.
    Some(crate::find(path)?.map_err(missing).and_then(|entry| unsafe { load(entry, flags, &mut Vec::new()) }))
}

/// The loader takes two equal paths for one library, and descriptors' numbers recur. So each entry has its own spelling.
fn detour(entry: Entry) -> String {
    format!("{:b}", entry.index).replace('0', "./").replace('1', ".//")
}

/// # Safety
/// As for `load_library`.
unsafe fn load(entry: Entry, flags: c_int, visited: &mut Vec<usize>) -> Result<*mut c_void, String> {
    let path = format!("{ROOT}/{}", String::from_utf8_lossy(entry.path()));
    // SAFETY: the name is a C string, and so is the message after a failure.
    let open = |name: &CStr| match unsafe { libc::dlopen(name.as_ptr(), flags | libc::RTLD_NODELETE) } {
        handle if !handle.is_null() => Ok(handle),
        // SAFETY: as above.
        _ => Err(unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy().replace(&*name.to_string_lossy(), &path)),
    };
    let known = NAMES.lock().unwrap().get(&entry.index).cloned();
    if let Some(name) = known {
        return open(&name);
    }
    visited.push(entry.index);
    // The loader cannot search the bundle, but it first looks for what a library needs among those already loaded.
    for needed in entry.links() {
        if !visited.contains(&needed.index) {
            // SAFETY: the caller's promise. Binding is lazy, since a library may call one that is loaded after it.
            unsafe { load(needed, libc::RTLD_LAZY, visited) }?;
        }
    }
    let copy = DiskPath::to_copy(entry, &detour(entry)).map_err(|error| format!("{path}: {error}"))?;
    open(copy.as_c_str()).inspect(|_| _ = NAMES.lock().unwrap().insert(entry.index, copy.as_c_str().into()))
}
