//! Looking up the names of hosts and services.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use imugi_core::{
    Bytes, IntoValue, Native, Obj, Raised, Result, Str, Tuple, Value, Vm, exc, function, functions, name,
};
use imugi_scalars::{ByteArray, fs_decode};

use super::LookupError;
use super::address::{Address, unpack_host};
use crate::system::Plain;

pub static FUNCTIONS: &[&Native] = functions![getaddrinfo, getnameinfo, gethostname, gethostbyname, gethostbyaddr];

mod c {
    use super::{c_char, c_int, c_void};

    unsafe extern "C" {
        pub fn gethostbyaddr(packed: *const c_void, size: libc::socklen_t, family: c_int) -> *const libc::hostent;
        pub fn __h_errno_location() -> *const c_int;
        pub fn hstrerror(code: c_int) -> *const c_char;
    }
}

/// # Safety
/// The pointer is null or a C string.
unsafe fn text_at(vm: &Vm, text: *const c_char) -> Value {
    // SAFETY: the caller's promise.
    fs_decode(vm, if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }).into()
}

fn raise(vm: &Vm, error: LookupError, code: i32) -> Raised {
    // SAFETY: both functions take any number, and return a C string.
    let message = unsafe {
        text_at(vm, if matches!(error, LookupError::Host) { c::hstrerror(code) } else { libc::gai_strerror(code) })
    };
    let exception = error.class(vm).and_then(|class| vm.call(&class, &[code.into(), message]));
    exception.map_or(Raised, |exception| vm.raise_value(&exception))
}

fn check(vm: &Vm, status: i32) -> Result<()> {
    match status {
        0 => Ok(()),
        libc::EAI_SYSTEM => Err(vm.os_error(&std::io::Error::last_os_error(), &[])),
        _ => Err(raise(vm, LookupError::AddressInfo, status)),
    }
}

/// The name of a host or service, as the system wants it.
pub fn c_string(vm: &Vm, name: &Value) -> Result<CString> {
    let bytes = match name.downcast::<Str>().map(Str::as_ascii) {
        Some(Some(ascii)) => ascii.into(),
        Some(None) => return c_string(vm, &vm.call_method(name, name!("encode"), &[name!("idna").into()])?),
        None if name.downcast::<Bytes>().is_some() || name.downcast::<ByteArray>().is_some() => {
            imugi_scalars::Buffer::get(vm, name)?.to_vec()
        }
        None => return Err(vm.type_error(format!("str, bytes or bytearray expected, not {}", name.type_name()))),
    };
    CString::new(bytes).map_err(|_| vm.type_error("host name must not contain null character"))
}

/// Calls `convert` with each match for the family, type, protocol and flags in `hints`.
fn look_up<T>(
    vm: &Vm,
    [host, service]: [Option<&CStr>; 2],
    hints: [i32; 4],
    convert: impl Fn(&libc::addrinfo, Address) -> T,
) -> Result<Vec<T>> {
    let [ai_family, ai_socktype, ai_protocol, ai_flags] = hints;
    let hints = libc::addrinfo { ai_family, ai_socktype, ai_protocol, ai_flags, ..Plain::zeroed() };
    let ([host, service], mut first) = ([host, service].map(|name| name.map_or(null(), CStr::as_ptr)), null_mut());
    // SAFETY: the names are null or C strings. On success the list is valid until it is freed, after its last use.
    unsafe {
        check(vm, libc::getaddrinfo(host, service, &raw const hints, &raw mut first))?;
        let entries = std::iter::successors(first.as_ref(), |entry| entry.ai_next.as_ref());
        let found = entries.map(|entry| {
            convert(entry, Address::of(&[std::slice::from_raw_parts(entry.ai_addr.cast(), entry.ai_addrlen as usize)]))
        });
        let found = found.collect();
        libc::freeaddrinfo(first);
        Ok(found)
    }
}

fn first_address(vm: &Vm, names: [Option<&CStr>; 2], family: i32, flags: i32) -> Result<Address> {
    let found = look_up(vm, names, [family, libc::SOCK_DGRAM, 0, flags], |_, address| address)?;
    found.into_iter().next().ok_or_else(|| raise(vm, LookupError::AddressInfo, libc::EAI_NONAME))
}

/// A host's first address. The empty name stands for every interface.
pub fn resolve(vm: &Vm, host: &CStr, family: i32) -> Result<Address> {
    let host = if host == c"<broadcast>" { c"255.255.255.255" } else { host };
    first_address(vm, [Some(host).filter(|host| !host.is_empty()), Some(c"0")], family, libc::AI_PASSIVE)
}

/// Returns (family, type, proto, canonname, sockaddr) for each way to reach a host's port.
#[function(signature = "(host, port, family=0, type=0, proto=0, flags=0)")]
fn getaddrinfo(
    vm: &Vm,
    host: &Value,
    port: &Value,
    family: i32,
    kind: i32,
    proto: i32,
    flags: i32,
) -> Result<Vec<Value>> {
    let host = (!host.is_none()).then(|| c_string(vm, host)).transpose()?;
    let port = match port {
        _ if port.is_none() => None,
        _ if port.downcast::<Str>().is_some() || port.downcast::<Bytes>().is_some() => Some(c_string(vm, port)?),
        _ if port.class().has(imugi_core::Special::Index) => {
            Some(c_string(vm, vm.format(&vm.index(port)?, name!("d"))?.as_value())?)
        }
        _ => return Err(vm.error(&exc::OSError, "Int or String expected")),
    };
    let found = look_up(vm, [host.as_deref(), port.as_deref()], [family, kind, proto, flags], |entry, address| {
        let [family, kind, protocol] = [entry.ai_family, entry.ai_socktype, entry.ai_protocol].map(Value::from);
        // SAFETY: the field is null or a C string.
        let name = unsafe { text_at(vm, entry.ai_canonname) };
        Ok(Tuple::new(vm, [family, kind, protocol, name, address.into_result(vm)?]).into())
    });
    found?.into_iter().collect()
}

/// Returns the names of an address's host and port.
#[function]
fn getnameinfo(vm: &Vm, sockaddr: &Tuple, flags: i32) -> Result<(Obj<Str>, Obj<Str>)> {
    let host = sockaddr.items().first().ok_or_else(|| vm.type_error("getnameinfo(): illegal sockaddr argument"))?;
    let family = first_address(vm, [Some(&c_string(vm, host)?), None], libc::AF_UNSPEC, libc::AI_NUMERICHOST)?.family();
    let address = Address::parse(vm, family, &sockaddr.into(), "getnameinfo")?;
    let (mut names, size) = ([[0_u8; libc::NI_MAXHOST as usize]; 2], libc::NI_MAXHOST);
    let [host, service] = names.each_mut().map(|name| name.as_mut_ptr().cast());
    // SAFETY: each buffer is passed with its size.
    check(vm, unsafe { libc::getnameinfo(address.as_ptr(), address.length, host, size, service, size, flags) })?;
    Ok(names.map(|name| decode(vm, &name)).into())
}

fn decode(vm: &Vm, buffer: &[u8]) -> Obj<Str> {
    fs_decode(vm, CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_bytes())
}

/// The name of this machine.
#[function]
fn gethostname(vm: &Vm) -> Result<Obj<Str>> {
    let mut name = [0_u8; 256];
    system!(vm, gethostname(name.as_mut_ptr().cast(), name.len() - 1)).map(|_| decode(vm, &name))
}

/// A host's IPv4 address.
#[function]
fn gethostbyname(vm: &Vm, host: &Value) -> Result<String> {
    unpack_host(vm, libc::AF_INET, resolve(vm, &c_string(vm, host)?, libc::AF_INET)?.host())
}

/// Returns a host's name, its aliases and its addresses.
#[function]
fn gethostbyaddr(vm: &Vm, host: &Value) -> Result<(Value, Vec<Value>, Vec<Value>)> {
    let address = resolve(vm, &c_string(vm, host)?, libc::AF_UNSPEC)?;
    let (family, packed) = (address.family(), address.host());
    // SAFETY: the entry is valid until the next call, and its lists end in null. Its addresses have the given size.
    unsafe {
        let entry = c::gethostbyaddr(packed.as_ptr().cast(), packed.len() as _, family).as_ref();
        let entry = entry.ok_or_else(|| raise(vm, LookupError::Host, *c::__h_errno_location()))?;
        let items =
            |list: *mut *mut c_char| (0..).map(move |index| *list.add(index)).take_while(|item| !item.is_null());
        let addresses = items(entry.h_addr_list).map(|item| {
            let packed = std::slice::from_raw_parts(item.cast(), entry.h_length as usize);
            unpack_host(vm, entry.h_addrtype, packed).into_result(vm)
        });
        let aliases = items(entry.h_aliases).map(|alias| text_at(vm, alias)).collect();
        Ok((text_at(vm, entry.h_name), aliases, addresses.collect::<Result<_>>()?))
    }
}
