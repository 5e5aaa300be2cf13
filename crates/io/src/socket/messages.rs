//! Messages in several parts, with ancillary data.

use imugi_core::{Bytes, IntoValue, Native, Result, Tuple, Value, Vm, exc, function, functions, methods};
use imugi_scalars::{Buffer, ByteArray};
use system::{Plain, to_int};

use super::Socket;
use super::address::Address;
use crate::posix::transfers::Vectors;

pub static FUNCTIONS: &[&Native] = functions![CMSG_LEN, CMSG_SPACE];

/// An item of ancillary data is its length as a word, its level, its type, and its bytes padded to a word.
const HEADER: usize = size_of::<libc::cmsghdr>();
const WORD: usize = size_of::<usize>();
const LONGEST: usize = i32::MAX as usize;

fn item_size(vm: &Vm, length: isize, alignment: usize, caller: &str) -> Result<usize> {
    let size = usize::try_from(length).ok().map(|length| HEADER + length.next_multiple_of(alignment));
    size.filter(|&size| size <= LONGEST).ok_or_else(|| vm.overflow_error(format!("{caller}() argument out of range")))
}

/// The size of an item of ancillary data, without its padding.
#[function]
#[allow(non_snake_case)]
fn CMSG_LEN(vm: &Vm, length: isize) -> Result<usize> {
    item_size(vm, length, 1, "CMSG_LEN")
}

/// The size of an item of ancillary data, with its padding.
#[function]
#[allow(non_snake_case)]
fn CMSG_SPACE(vm: &Vm, length: isize) -> Result<usize> {
    // There must be room for another item to follow.
    item_size(vm, length.saturating_add(WORD as isize), 1, "CMSG_SPACE")?;
    item_size(vm, length, WORD, "CMSG_SPACE")
}

fn pack_items(vm: &Vm, items: &Value) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    for item in vm.to_tuple(items)?.items() {
        let parts = vm.is_sequence(item).then(|| vm.to_tuple(item)).transpose()?;
        let Some([level, kind, data]) = parts.as_deref().map(Tuple::items) else {
            return Err(vm.type_error("ancillary data items must be sequences of length 3"));
        };
        let (level, kind, data) = (to_int(vm, level)?, to_int(vm, kind)?, Buffer::get(vm, data)?);
        if packed.len() + HEADER + data.len() > LONGEST {
            return Err(vm.error(&exc::OSError, "too much ancillary data"));
        }
        packed.extend((HEADER + data.len()).to_ne_bytes());
        packed.extend([level, kind].map(i32::to_ne_bytes).as_flattened());
        packed.extend(data.as_slice());
        packed.resize(packed.len().next_multiple_of(WORD), 0);
    }
    Ok(packed)
}

fn unpack_items(vm: &Vm, mut packed: &[u8]) -> Result<Vec<Value>> {
    let mut items = Vec::new();
    while let Some((length, rest)) = packed.split_first_chunk()
        && let Some((level, rest)) = rest.split_first_chunk()
        && let Some((kind, rest)) = rest.split_first_chunk()
        && let Some(length) = usize::from_ne_bytes(*length).checked_sub(HEADER)
    {
        let data = Bytes::new(vm, &rest[..length.min(rest.len())]);
        items.push((i32::from_ne_bytes(*level), i32::from_ne_bytes(*kind), data).into_result(vm)?);
        packed = rest.get(length.next_multiple_of(WORD)..).unwrap_or_default();
    }
    Ok(items)
}

fn describe(vectors: &mut Vectors, control: &mut [u8], address: Option<&mut Address>) -> libc::msghdr {
    let mut message = libc::msghdr::zeroed();
    (message.msg_iov, message.msg_iovlen) = (vectors.entries.as_mut_ptr(), vectors.entries.len());
    if !control.is_empty() {
        (message.msg_control, message.msg_controllen) = (control.as_mut_ptr().cast(), control.len());
    }
    if let Some(address) = address {
        (message.msg_name, message.msg_namelen) = (address.as_mut_ptr().cast(), address.length);
    }
    message
}

impl Socket {
    /// Returns the count, the ancillary data, the flags and the sender.
    fn receive_message(&self, vm: &Vm, buffers: &Value, room: isize, flags: i32) -> Result<[Value; 4]> {
        let mut vectors = Vectors::new(vm, buffers, true)?;
        if !(0..=LONGEST as isize).contains(&room) {
            return Err(vm.value_error("invalid ancillary data buffer length"));
        }
        let (mut control, mut sender) = (vec![0; room as usize], Address::blank());
        let mut message = describe(&mut vectors, &mut control, Some(&mut sender));
        let count =
            self.perform(vm, libc::POLLIN, self.deadline(), |fd| attempt!(recvmsg(fd, &raw mut message, flags)))?;
        sender.length = message.msg_namelen;
        let items = unpack_items(vm, &control[..message.msg_controllen.min(control.len())])?;
        Ok([count.into(), items.into_result(vm)?, message.msg_flags.into(), sender.into_result(vm)?])
    }
}

#[methods(METHODS)]
impl Socket {
    /// Sends the bytes of several buffers, with items of ancillary data, and returns how many were sent.
    #[method(signature = "(buffers, ancdata=(), flags=0, address=None, /)")]
    fn sendmsg(&self, vm: &Vm, buffers: &Value, ancdata: &Value, flags: i32, address: Option<&Value>) -> Result<isize> {
        let mut to =
            address.map(|address| Address::parse(vm, self.address_family(), address, "sendmsg")).transpose()?;
        audit!(vm, "socket.sendmsg", self, address)?;
        let (mut vectors, mut control) = (Vectors::new(vm, buffers, false)?, pack_items(vm, ancdata)?);
        let message = describe(&mut vectors, &mut control, to.as_mut());
        self.perform(vm, libc::POLLOUT, self.deadline(), |fd| attempt!(sendmsg(fd, &raw const message, flags)))
    }

    /// Receives a message, and returns (data, ancdata, msg_flags, address).
    #[method(signature = "(bufsize, ancbufsize=0, flags=0, /)")]
    fn recvmsg(&self, vm: &Vm, bufsize: isize, ancbufsize: isize, flags: i32) -> Result<Value> {
        let size = usize::try_from(bufsize).map_err(|_| vm.value_error("negative buffer size in recvmsg()"))?;
        vm.check_memory(size, 2)?;
        let space = ByteArray::new(vm, vec![0; size]);
        let mut parts =
            self.receive_message(vm, Tuple::new(vm, [space.clone().into()]).as_value(), ancbufsize, flags)?;
        let count = size.min(vm.to_clamped_index(&parts[0])? as usize);
        parts[0] = Bytes::new(vm, &space.hold().as_slice()[..count]).into();
        Ok(Tuple::new(vm, parts).into())
    }

    /// Receives a message into several buffers, and returns (nbytes, ancdata, msg_flags, address).
    #[method(signature = "(buffers, ancbufsize=0, flags=0, /)")]
    fn recvmsg_into(&self, vm: &Vm, buffers: &Value, ancbufsize: isize, flags: i32) -> Result<Value> {
        Ok(Tuple::new(vm, self.receive_message(vm, buffers, ancbufsize, flags)?).into())
    }
}
