//! Looking up the names of hosts and services.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::net::IpAddr;
use std::ptr::{null, null_mut};

use imugi_core::{
    Bytes, IntoValue, Native, Obj, Raised, Result, Str, Tuple, Value, Vm, exc, function, functions, name,
};
use imugi_scalars::{ByteArray, fs_decode};
use system::{FsPath, Plain};

use super::address::{Address, unpack_host};
use super::{ADDRESS_ERROR, HOST_ERROR};

pub static FUNCTIONS: &[&Native] =
    functions![getaddrinfo, getnameinfo, gethostname, sethostname, gethostbyname, gethostbyname_ex, gethostbyaddr];

mod c {
    use super::{c_char, c_int, c_void};

    unsafe extern "C" {
        pub fn gethostbyaddr_r(
            packed: *const c_void,
            size: libc::socklen_t,
            family: c_int,
            entry: *mut libc::hostent,
            space: *mut c_char,
            room: usize,
            found: *mut *mut libc::hostent,
            error: *mut c_int,
        ) -> c_int;
        pub fn gethostbyname_r(
            name: *const c_char,
            entry: *mut libc::hostent,
            space: *mut c_char,
            room: usize,
            found: *mut *mut libc::hostent,
            error: *mut c_int,
        ) -> c_int;
        pub fn hstrerror(code: c_int) -> *const c_char;
    }
}

/// # Safety
/// The pointer is null or a C string.
unsafe fn text_at(vm: &Vm, text: *const c_char) -> Value {
    // SAFETY: the caller's promise.
    fs_decode(vm, if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }).into()
}

fn address_error(vm: &Vm, code: i32) -> Raised {
    // SAFETY: the function takes any number, and returns a C string.
    ADDRESS_ERROR.raise_with(vm, &[code.into(), unsafe { text_at(vm, libc::gai_strerror(code)) }])
}

fn check(vm: &Vm, status: i32) -> Result<()> {
    match status {
        0 => Ok(()),
        libc::EAI_SYSTEM => Err(vm.os_error(&std::io::Error::last_os_error(), &[])),
        _ => Err(address_error(vm, status)),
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
        check(vm, vm.unlocked(|| libc::getaddrinfo(host, service, &raw const hints, &raw mut first)))?;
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
    found.into_iter().next().ok_or_else(|| address_error(vm, libc::EAI_NONAME))
}

/// A host's first address. The empty name stands for every interface.
pub fn resolve(vm: &Vm, host: &CStr, family: i32) -> Result<Address> {
    let host = if host == c"<broadcast>" { c"255.255.255.255" } else { host };
    match host.to_str().map(str::parse) {
        Ok(Ok(IpAddr::V4(host))) if family != libc::AF_INET6 => {
            return Ok(Address::of(&[&(libc::AF_INET as u16).to_ne_bytes(), &[0; 2], &host.octets(), &[0; 8]]));
        }
        Ok(Ok(IpAddr::V6(host))) if family != libc::AF_INET => {
            return Ok(Address::of(&[&(libc::AF_INET6 as u16).to_ne_bytes(), &[0; 6], &host.octets(), &[0; 4]]));
        }
        _ => {}
    }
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
    audit!(vm, "socket.getaddrinfo", host, port, family, kind, proto)?;
    let host = (!host.is_none()).then(|| c_string(vm, host)).transpose()?;
    let port = match port {
        _ if port.is_none() => None,
        _ if let Some(name) = port.downcast::<Str>() => Some(system::c_string(vm, name.utf8(vm)?)?),
        _ if port.downcast::<Bytes>().is_some() => Some(c_string(vm, port)?),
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
    audit!(vm, "socket.getnameinfo", sockaddr)?;
    let family = first_address(vm, [Some(&c_string(vm, host)?), None], libc::AF_UNSPEC, libc::AI_NUMERICHOST)?.family();
    if family == libc::AF_INET && sockaddr.len() > 2 {
        return Err(vm.error(&exc::OSError, "IPv4 sockaddr must be 2 tuple"));
    }
    let address = Address::parse(vm, family, &sockaddr.into(), "getnameinfo")?;
    let (mut names, size) = ([[0_u8; libc::NI_MAXHOST as usize]; 2], libc::NI_MAXHOST);
    let [host, service] = names.each_mut().map(|name| name.as_mut_ptr().cast());
    // SAFETY: each buffer is passed with its size.
    let look_up = || unsafe { libc::getnameinfo(address.as_ptr(), address.length, host, size, service, size, flags) };
    check(vm, vm.unlocked(look_up))?;
    Ok(names.map(|name| decode(vm, &name)).into())
}

fn decode(vm: &Vm, buffer: &[u8]) -> Obj<Str> {
    fs_decode(vm, CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_bytes())
}

/// The name of this machine.
#[function]
fn gethostname(vm: &Vm) -> Result<Obj<Str>> {
    audit!(vm, "socket.gethostname")?;
    let mut name = [0_u8; 256];
    system!(vm, gethostname(name.as_mut_ptr().cast(), name.len() - 1)).map(|_| decode(vm, &name))
}

/// A host's IPv4 address.
#[function]
fn gethostbyname(vm: &Vm, host: &Value) -> Result<String> {
    audit!(vm, "socket.gethostbyname", host)?;
    unpack_host(vm, libc::AF_INET, resolve(vm, &c_string(vm, host)?, libc::AF_INET)?.host())
}

/// Sets the name of this machine.
#[function]
fn sethostname(vm: &Vm, name: &Value) -> Result<()> {
    let encoded = FsPath::new(vm, name)?;
    audit!(vm, "socket.sethostname", name)?;
    system!(vm, sethostname(encoded.as_ptr(), encoded.as_bytes().len())).map(drop)
}

/// A host's name, its aliases and its addresses.
type Host = (Value, Vec<Value>, Vec<Value>);

/// Returns the name, aliases and IPv4 addresses of the host with a name.
#[function]
fn gethostbyname_ex(vm: &Vm, host: &Value) -> Result<Host> {
    audit!(vm, "socket.gethostbyname", host)?;
    let name = c_string(vm, host)?;
    resolve(vm, &name, libc::AF_INET)?;
    // SAFETY: the name is a C string, and the buffer is passed with its size.
    find_host(vm, |entry, space, found, error| unsafe {
        c::gethostbyname_r(name.as_ptr(), entry, space.as_mut_ptr(), space.len(), found, error)
    })
}

/// Returns the name, aliases and addresses of the host with an address.
#[function]
fn gethostbyaddr(vm: &Vm, host: &Value) -> Result<Host> {
    audit!(vm, "socket.gethostbyaddr", host)?;
    let address = resolve(vm, &c_string(vm, host)?, libc::AF_UNSPEC)?;
    let (family, packed, size) = (address.family(), address.host().as_ptr().cast(), address.host().len() as _);
    // SAFETY: the address and the buffer are passed with their sizes.
    find_host(vm, |entry, space, found, error| unsafe {
        c::gethostbyaddr_r(packed, size, family, entry, space.as_mut_ptr(), space.len(), found, error)
    })
}

fn find_host(
    vm: &Vm,
    call: impl FnOnce(&mut libc::hostent, &mut [c_char], &mut *mut libc::hostent, &mut c_int) -> c_int,
) -> Result<Host> {
    let (mut entry, mut space, mut found, mut error) = (Plain::zeroed(), vec![0; 1 << 16], null_mut(), 0);
    vm.unlocked(|| call(&mut entry, &mut space, &mut found, &mut error));
    // SAFETY: the entry points into `space`, and its lists end in null. Its addresses have the given size.
    unsafe {
        if found.is_null() {
            return Err(HOST_ERROR.raise_with(vm, &[error.into(), text_at(vm, c::hstrerror(error))]));
        }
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
