//! The names of services, protocols and network interfaces.

use std::ffi::CString;
use std::io::Error;
use std::ptr::null;

use imugi_core::{IntoValue, Native, Result, Value, Vm, exc, function, functions};
use system::{FsPath, c_string, from_c_string};

pub static FUNCTIONS: &[&Native] =
    functions![getservbyname, getservbyport, getprotobyname, if_nameindex, if_nametoindex, if_indextoname];

/// The C library keeps the results of these look-ups in static memory.
static LOOKING_UP: std::sync::Mutex<()> = std::sync::Mutex::new(());

fn optional(vm: &Vm, name: Option<&str>) -> Result<Option<CString>> {
    name.map(|name| c_string(vm, name)).transpose()
}

/// The port of a service, for 'tcp', 'udp' or either.
#[function]
fn getservbyname(vm: &Vm, servicename: &str, protocolname: Option<&str>) -> Result<u32> {
    audit!(vm, "socket.getservbyname", servicename, protocolname)?;
    let (name, protocol, _turn) = (c_string(vm, servicename)?, optional(vm, protocolname)?, LOOKING_UP.lock());
    // SAFETY: the names are null or C strings, and the entry lasts until the next look-up.
    let entry =
        unsafe { libc::getservbyname(name.as_ptr(), protocol.as_ref().map_or(null(), |name| name.as_ptr())).as_ref() };
    let entry = entry.ok_or_else(|| vm.error(&exc::OSError, "service/proto not found"))?;
    Ok(u16::from_be(entry.s_port as u16).into())
}

/// The service of a port, for 'tcp', 'udp' or either.
#[function]
fn getservbyport(vm: &Vm, port: i32, protocolname: Option<&str>) -> Result<Value> {
    let number = u16::try_from(port).map_err(|_| vm.overflow_error("getservbyport: port must be 0-65535."))?;
    audit!(vm, "socket.getservbyport", port, protocolname)?;
    let (protocol, _turn) = (optional(vm, protocolname)?, LOOKING_UP.lock());
    // SAFETY: the names are null or C strings, and the entry lasts until the next look-up.
    let name = unsafe {
        let entry = libc::getservbyport(number.to_be().into(), protocol.as_ref().map_or(null(), |name| name.as_ptr()));
        entry.as_ref().map(|entry| from_c_string(vm, entry.s_name))
    };
    name.ok_or_else(|| vm.error(&exc::OSError, "port/proto not found"))
}

/// The number of a protocol.
#[function]
fn getprotobyname(vm: &Vm, name: &str) -> Result<i32> {
    let (name, _turn) = (c_string(vm, name)?, LOOKING_UP.lock());
    // SAFETY: the name is a C string, and the entry lasts until the next look-up.
    let entry = unsafe { libc::getprotobyname(name.as_ptr()).as_ref() };
    entry.map(|entry| entry.p_proto).ok_or_else(|| vm.error(&exc::OSError, "protocol not found"))
}

pub fn interface_index(vm: &Vm, name: &Value) -> Result<u32> {
    let name = FsPath::new(vm, name)?;
    // SAFETY: the name is a C string.
    match unsafe { libc::if_nametoindex(name.as_ptr()) } {
        0 => Err(vm.os_error(&Error::last_os_error(), &[])),
        index => Ok(index),
    }
}

pub fn interface_name(vm: &Vm, index: u32) -> std::io::Result<Value> {
    let mut space = [0; libc::IF_NAMESIZE + 1];
    // SAFETY: the buffer has the size that the call expects, and the result is null or a C string in it.
    let name = unsafe { from_c_string(vm, libc::if_indextoname(index, space.as_mut_ptr())) };
    if name.is_none() { Err(Error::last_os_error()) } else { Ok(name) }
}

/// The index of a network interface.
#[function]
fn if_nametoindex(vm: &Vm, oname: &Value) -> Result<u32> {
    interface_index(vm, oname)
}

/// The name of a network interface.
#[function]
fn if_indextoname(vm: &Vm, if_index: &Value) -> Result<Value> {
    match vm.to_clamped_index(if_index)? {
        ..0 => Err(vm.value_error("Cannot convert negative int")),
        0x1_0000_0000.. => Err(vm.overflow_error("index is too large")),
        index => interface_name(vm, index as u32).map_err(|error| vm.os_error(&error, &[])),
    }
}

/// Returns (index, name) for each network interface.
#[function]
fn if_nameindex(vm: &Vm) -> Result<Vec<Value>> {
    // SAFETY: the array ends in an entry with index zero, and is freed after its last use.
    unsafe {
        let first = libc::if_nameindex();
        if first.is_null() {
            return Err(vm.os_error(&Error::last_os_error(), &[]));
        }
        let entries = (0..).map(|index| &*first.add(index)).take_while(|entry| entry.if_index != 0);
        let pairs = entries.map(|entry| (entry.if_index, from_c_string(vm, entry.if_name)).into_result(vm)).collect();
        libc::if_freenameindex(first);
        pairs
    }
}
