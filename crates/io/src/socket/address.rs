//! Socket addresses, and their Python, text and binary forms.

use std::ffi::{CStr, c_char, c_int, c_void};

use imugi_core::{Bytes, IntoValue, Native, Result, Str, Tuple, Value, Vm, exc, function, functions};
use imugi_scalars::{Buffer, fs_decode, fs_encode};
use libc::{AF_CAN, AF_INET, AF_INET6, AF_NETLINK, AF_PACKET, AF_UNIX, AF_VSOCK};
use system::{Wrapping, raise_code, to_int};

use super::names::{c_string, resolve};
use super::services::{interface_index, interface_name};

pub static FUNCTIONS: &[&Native] = functions![inet_pton, inet_ntop, inet_aton, inet_ntoa, htons, ntohs, htonl, ntohl];

mod c {
    use super::{c_char, c_int, c_void};

    unsafe extern "C" {
        pub fn inet_aton(text: *const c_char, packed: *mut c_void) -> c_int;
        pub fn inet_pton(family: c_int, text: *const c_char, packed: *mut c_void) -> c_int;
        pub fn inet_ntop(family: c_int, packed: *const c_void, text: *mut c_char, size: u32) -> *const c_char;
    }
}

/// A `sockaddr` of any family, in Linux's layout: the family, then the path, or the port and the host.
#[derive(Clone)]
#[repr(C, align(8))]
pub struct Address {
    bytes: [u8; size_of::<libc::sockaddr_storage>()],
    pub length: libc::socklen_t,
}

impl Address {
    /// Room for the system to write an address in.
    pub fn blank() -> Address {
        Address::of(&[&[0; size_of::<libc::sockaddr_storage>()]])
    }

    /// The parts fit in a `sockaddr_storage`.
    pub fn of(parts: &[&[u8]]) -> Address {
        let (mut length, mut bytes) = (0, [0; size_of::<libc::sockaddr_storage>()]);
        for part in parts {
            bytes[length..][..part.len()].copy_from_slice(part);
            length += part.len();
        }
        Address { bytes, length: length as _ }
    }

    pub fn as_ptr(&self) -> *const libc::sockaddr {
        self.bytes.as_ptr().cast()
    }

    pub fn as_mut_ptr(&mut self) -> *mut libc::sockaddr {
        self.bytes.as_mut_ptr().cast()
    }

    fn field<const SIZE: usize>(&self, offset: usize) -> [u8; SIZE] {
        std::array::from_fn(|index| self.bytes[offset + index])
    }

    pub fn family(&self) -> i32 {
        u16::from_ne_bytes(self.field(0)).into()
    }

    /// The packed host of an IP address.
    pub fn host(&self) -> &[u8] {
        if self.family() == AF_INET { &self.bytes[4..8] } else { &self.bytes[8..24] }
    }

    /// The address that the method `caller` of a socket of this family was given.
    pub fn parse(vm: &Vm, family: i32, value: &Value, caller: &str) -> Result<Address> {
        match family {
            AF_UNIX => Address::parse_path(vm, value),
            AF_INET | AF_INET6 => Address::parse_ip(vm, family, value, caller),
            AF_NETLINK | AF_VSOCK | AF_PACKET | AF_CAN => Address::parse_other(vm, family, value, caller),
            _ => Err(vm.error(&exc::OSError, format!("{caller}(): bad family"))),
        }
    }

    fn parse_other(vm: &Vm, family: i32, value: &Value, caller: &str) -> Result<Address> {
        let not_tuple = || vm.type_error(format!("{caller}(): address must be tuple, not {}", value.type_name()));
        let (items, tag) = (value.downcast::<Tuple>().ok_or_else(not_tuple)?.items(), (family as u16).to_ne_bytes());
        let word = |value| Wrapping::new(vm, value).map(|number| (number.0 as u32).to_ne_bytes());
        Ok(match (family, items) {
            (AF_NETLINK, [process, groups]) => Address::of(&[&tag, &[0; 2], &word(process)?, &word(groups)?]),
            (AF_VSOCK, [machine, port]) => Address::of(&[&tag, &[0; 2], &word(port)?, &word(machine)?, &[0; 4]]),
            (AF_CAN, [interface, ids @ ..]) if matches!(ids.len(), 0 | 2) => {
                let is_any = interface.downcast::<Str>().is_some_and(Str::is_empty);
                let index = if is_any { 0 } else { interface_index(vm, interface)? };
                let [receiving, sending] = [0, 1].map(|index| ids.get(index).map_or(Ok([0; 4]), word));
                Address::of(&[&tag, &[0; 2], &index.to_ne_bytes(), &receiving?, &sending?, &[0; 8]])
            }
            (AF_PACKET, [interface, protocol, rest @ ..]) if rest.len() <= 3 => {
                let protocol = u16::try_from(to_int(vm, protocol)?);
                let protocol =
                    protocol.map_err(|_| vm.overflow_error(format!("{caller}(): proto must be 0-65535.")))?;
                let [kind, hardware] = [0, 1].map(|index| rest.get(index).map_or(Ok(0), |value| to_int(vm, value)));
                let mut host = rest.get(2).map_or(Ok(Vec::new()), |host| Ok(Buffer::get(vm, host)?.to_vec()))?;
                if host.len() > 8 {
                    return Err(vm.value_error("Hardware address must be 8 bytes or less"));
                }
                let (index, sizes) = (interface_index(vm, interface)?.to_ne_bytes(), [kind? as u8, host.len() as u8]);
                host.resize(8, 0);
                Address::of(&[&tag, &protocol.to_be_bytes(), &index, &(hardware? as u16).to_ne_bytes(), &sizes, &host])
            }
            _ => return Err(vm.type_error(format!("{caller}(): the address has the wrong number of parts"))),
        })
    }

    fn word(&self, offset: usize) -> u32 {
        u32::from_ne_bytes(self.field(offset))
    }

    fn parse_path(vm: &Vm, value: &Value) -> Result<Address> {
        let path = match value.downcast::<Str>() {
            Some(path) => fs_encode(vm, path)?,
            None => Buffer::get(vm, value)?.to_vec(),
        };
        // A name in the abstract namespace starts with a null, and has none at its end.
        let terminator: &[u8] = if path.first().is_some_and(|&first| first != 0) { &[0] } else { &[] };
        if 2 + path.len() + terminator.len() > size_of::<libc::sockaddr_un>() {
            return Err(vm.error(&exc::OSError, "AF_UNIX path too long"));
        }
        Ok(Address::of(&[&(AF_UNIX as u16).to_ne_bytes(), &path, terminator]))
    }

    fn parse_ip(vm: &Vm, family: i32, value: &Value, caller: &str) -> Result<Address> {
        let (name, shape, extras) = match family {
            AF_INET => ("AF_INET", "pair (host, port)", 0),
            _ => ("AF_INET6", "tuple (host, port[, flowinfo[, scopeid]])", 2),
        };
        let (host, port, rest) = match value.downcast::<Tuple>().map(Tuple::items) {
            Some([host, port, rest @ ..]) if rest.len() <= extras => (c_string(vm, host)?, port, rest),
            Some(_) => return Err(vm.type_error(format!("{name} address must be a {shape}"))),
            None => {
                return Err(
                    vm.type_error(format!("{caller}(): {name} address must be tuple, not {}", value.type_name()))
                );
            }
        };
        let number = |value: Option<&Value>, name, limit: u32| {
            let number = u32::try_from(value.map_or(Ok(0), |value| vm.to_clamped_index(value))?).ok();
            number
                .filter(|&number| number <= limit)
                .ok_or_else(|| vm.overflow_error(format!("{caller}(): {name} must be 0-{limit}.")))
        };
        let port = number(Some(port), "port", 0xffff)? as u16;
        let (flow, scope) = (number(rest.first(), "flowinfo", 0xf_ffff)?, number(rest.get(1), "scope_id", u32::MAX)?);
        let mut address = resolve(vm, &host, family)?;
        address.bytes[2..4].copy_from_slice(&port.to_be_bytes());
        if family == AF_INET6 {
            address.bytes[4..8].copy_from_slice(&flow.to_be_bytes());
            address.bytes[24..28].copy_from_slice(&scope.to_ne_bytes());
        }
        Ok(address)
    }
}

impl IntoValue for Address {
    fn into_result(self, vm: &Vm) -> Result<Value> {
        let (family, port) = (self.family(), u32::from(u16::from_be_bytes(self.field(2))));
        let body = self.bytes.get(2..self.length as usize).unwrap_or_default();
        match family {
            _ if self.length == 0 => Ok(Value::none()),
            AF_INET => (unpack_host(vm, family, self.host())?, port).into_result(vm),
            AF_INET6 => {
                let host = unpack_host(vm, family, self.host()).into_result(vm)?;
                let (flow, scope) = (u32::from_be_bytes(self.field(4)), u32::from_ne_bytes(self.field(24)));
                Ok(Tuple::new(vm, [host, port.into(), flow.into(), scope.into()]).into())
            }
            AF_UNIX if body.first() == Some(&0) => Ok(Bytes::new(vm, body).into()),
            AF_UNIX => Ok(fs_decode(vm, body.split(|&byte| byte == 0).next().unwrap_or_default()).into()),
            AF_NETLINK => (self.word(4), self.word(8)).into_result(vm),
            AF_VSOCK => (self.word(8), self.word(4)).into_result(vm),
            AF_CAN => (interface_name(vm, self.word(4)).unwrap_or_else(|_| Str::empty().into()),).into_result(vm),
            AF_PACKET => {
                let name = interface_name(vm, self.word(4)).unwrap_or_else(|_| Str::empty().into());
                let (kind, hardware) = (self.bytes[10], u32::from(u16::from_ne_bytes(self.field(8))));
                let host = Bytes::new(vm, &self.bytes[12..][..usize::from(self.bytes[11]).min(100)]);
                Ok(Tuple::new(vm, [name, port.into(), kind.into(), hardware.into(), host.into()]).into())
            }
            _ => (family, Bytes::new(vm, &self.bytes[2..16])).into_result(vm),
        }
    }
}

fn host_size(family: i32) -> Option<usize> {
    [(AF_INET, 4), (AF_INET6, 16)].into_iter().find(|&(known, _)| known == family).map(|(_, size)| size)
}

pub fn unpack_host(vm: &Vm, family: i32, packed: &[u8]) -> Result<String> {
    if packed.len() != host_size(family).ok_or_else(|| vm.value_error(format!("unknown address family {family}")))? {
        return Err(vm.value_error("invalid length of packed IP address string"));
    }
    if let Ok(octets) = <[u8; 4]>::try_from(packed) {
        return Ok(std::net::Ipv4Addr::from(octets).to_string());
    }
    let mut text = [0_u8; 64];
    // SAFETY: the input has the family's size, and the output's size is passed.
    unsafe { c::inet_ntop(family, packed.as_ptr().cast(), text.as_mut_ptr().cast(), text.len() as u32) };
    Ok(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into())
}

/// Packs an IP address.
#[function]
fn inet_pton(vm: &Vm, af: i32, ip: &str) -> Result<Vec<u8>> {
    let mut packed = vec![0; host_size(af).ok_or_else(|| raise_code(vm, libc::EAFNOSUPPORT, &[]))?];
    // SAFETY: the input is a C string, and the output has the family's size.
    let is_valid = unsafe { c::inet_pton(af, system::c_string(vm, ip)?.as_ptr(), packed.as_mut_ptr().cast()) } == 1;
    is_valid.then_some(packed).ok_or_else(|| vm.error(&exc::OSError, "illegal IP address string passed to inet_pton"))
}

/// The text of a packed IP address.
#[function]
fn inet_ntop(vm: &Vm, af: i32, packed_ip: Buffer) -> Result<String> {
    unpack_host(vm, af, packed_ip.as_slice())
}

/// Packs an IPv4 address, which may have fewer than four parts.
#[function]
fn inet_aton(vm: &Vm, ip_addr: &str) -> Result<Vec<u8>> {
    let mut packed = vec![0; 4];
    // SAFETY: the input is a C string, and the output has an IPv4 address's size.
    let is_valid = unsafe { c::inet_aton(system::c_string(vm, ip_addr)?.as_ptr(), packed.as_mut_ptr().cast()) } != 0;
    is_valid.then_some(packed).ok_or_else(|| vm.error(&exc::OSError, "illegal IP address string passed to inet_aton"))
}

/// The text of a packed IPv4 address.
#[function]
fn inet_ntoa(vm: &Vm, packed_ip: Buffer) -> Result<String> {
    if packed_ip.len() != 4 {
        return Err(vm.error(&exc::OSError, "packed IP wrong length"));
    }
    unpack_host(vm, AF_INET, packed_ip.as_slice())
}

macro_rules! byte_orders {
    ($($name:ident: $width:ident),*) => {$(
        /// Converts between the host's byte order and the network's.
        #[function]
        fn $name(vm: &Vm, integer: &Value) -> Result<u32> {
            match vm.to_clamped_index(integer)? {
                ..0 => Err(vm.value_error("Cannot convert negative int")),
                number => $width::try_from(number).map(|number| number.to_be() as u32).map_err(|_| {
                    vm.overflow_error(format!("Python int too large for C uint{}_t", $width::BITS))
                }),
            }
        }
    )*};
}
byte_orders!(htons: u16, ntohs: u16, htonl: u32, ntohl: u32);
