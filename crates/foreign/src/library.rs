//! Loading shared libraries, and finding their symbols.

use std::ffi::{CStr, c_int, c_void};

use imugi_core::{Native, Raised, Result, Str, Type, Value, Vm, exc, function, functions, name};
use imugi_platform::{FsPath, audit, from_c_string};

use crate::address::Address;

pub static FUNCTIONS: &[&Native] = functions![dlopen, dlclose, dlsym, dllist];

fn raise_last_error(vm: &Vm, class: &Type, otherwise: &str) -> Raised {
    // SAFETY: the result is null or a C string.
    let message = unsafe { from_c_string(vm, libc::dlerror()) };
    vm.raise_call(class, &[if message.is_none() { Str::new(vm, otherwise).into() } else { message }])
}

/// Raises `class` if there is no such symbol. `kind` says what it should be.
fn find(vm: &Vm, handle: Address, symbol: &CStr, class: &Type, kind: &str) -> Result<Address> {
    // SAFETY: the name is a C string, and the program vouches for the handle.
    let found = unsafe {
        libc::dlerror();
        Address::of(libc::dlsym(handle.0 as _, symbol.as_ptr()))
    };
    let missing = || raise_last_error(vm, class, &format!("{kind} '{}' not found", symbol.to_string_lossy()));
    if found.is_null() { Err(missing()) } else { Ok(found) }
}

/// A symbol of a `CDLL`.
pub fn find_in(vm: &Vm, library: &Value, symbol: &Value, class: &Type, kind: &str) -> Result<Address> {
    let (name, handle) = (FsPath::new(vm, symbol)?, vm.get_attr(library, name!("_handle"))?);
    audit!(vm, "ctypes.dlsym", library, symbol)?;
    if !handle.is_int() {
        return Err(vm.type_error("the _handle attribute of the DLL object must be an integer"));
    }
    let name = std::ffi::CString::new(name.as_bytes()).unwrap_or_default();
    find(vm, Address(imugi_platform::Wrapping::new(vm, &handle)?.0 as usize), &name, class, kind)
}

/// Loads a shared library, or the program itself for None, and returns its handle.
#[function(signature = "(name, flag=0, /)")]
fn dlopen(vm: &Vm, name: &Value, flag: i32) -> Result<usize> {
    let path = (!name.is_none()).then(|| FsPath::new(vm, name)).transpose()?;
    audit!(vm, "ctypes.dlopen", name)?;
    // SAFETY: the program vouches for the library.
    let bundled =
        path.as_ref().and_then(|path| unsafe { imugi_bundle::load_library(path.as_bytes(), flag | libc::RTLD_NOW) });
    if let Some(result) = bundled {
        return result.map(|handle| handle as usize).map_err(|problem| vm.error(&exc::OSError, problem));
    }
    // SAFETY: the name is null or a C string, and the program vouches for the library.
    let handle = unsafe { libc::dlopen(path.as_ref().map_or(std::ptr::null(), FsPath::as_ptr), flag | libc::RTLD_NOW) };
    if handle.is_null() { Err(raise_last_error(vm, &exc::OSError, "dlopen() error")) } else { Ok(handle as usize) }
}

/// Unloads a shared library.
#[function]
fn dlclose(vm: &Vm, handle: Address) -> Result<()> {
    // SAFETY: the program vouches for the handle.
    if unsafe { libc::dlclose(handle.0 as _) } == 0 {
        Ok(())
    } else {
        Err(raise_last_error(vm, &exc::OSError, "dlclose() error"))
    }
}

/// The address of a symbol.
#[function]
fn dlsym(vm: &Vm, handle: Address, name: &str) -> Result<usize> {
    audit!(vm, "ctypes.dlsym/handle", handle.0, name)?;
    find(vm, handle, &imugi_platform::c_string(vm, name)?, &exc::OSError, "symbol").map(|address| address.0)
}

/// The paths of the shared libraries that are loaded.
#[function]
fn dllist() -> Vec<Value> {
    unsafe extern "C" fn collect(library: *mut libc::dl_phdr_info, _size: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the C library passes a library's description, and what `dllist` gave it.
        unsafe { (*paths.cast::<Vec<Value>>()).push(from_c_string(Vm::current(), (*library).dlpi_name)) };
        0
    }
    let mut paths = Vec::new();
    // SAFETY: the callback expects this vector.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut paths).cast()) };
    paths
}
