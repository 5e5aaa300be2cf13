//! The socket type. A socket with a timeout does not block in the system, and waits by polling.

use std::cell::Cell;
use std::io::{Error, ErrorKind, Result as IoResult};
use std::time::{Duration, Instant};

use imugi_core::{Args, Header, IntoValue, Native, Obj, Object, Result, Type, Value, Vm, class, exc};
use imugi_core::{function, functions, methods};
use imugi_scalars::Buffer;
use libc::{POLLIN, POLLOUT, SOCK_CLOEXEC, SOCK_NONBLOCK, SOL_SOCKET};

use super::address::Address;
use crate::select;

pub static FUNCTIONS: &[&Native] = functions![socketpair, getdefaulttimeout, setdefaulttimeout, close, dup];

#[derive(Default)]
struct DefaultTimeout(Cell<Option<Duration>>);

/// One end of a connection, or an endpoint for datagrams.
#[class(name = "_socket.socket", methods = [SOCKET, super::messages::METHODS], subclassable, gc)]
pub struct Socket {
    /// -1 when it is closed.
    fd: Cell<i32>,
    /// The family, type and protocol.
    #[untraced]
    kind: Cell<[i32; 3]>,
    #[untraced]
    limit: Cell<Option<Duration>>,
}

fn parse_timeout(vm: &Vm, seconds: &Value) -> Result<Option<Duration>> {
    let parse = || system::duration(vm, seconds)?.ok_or_else(|| vm.value_error("Timeout value out of range"));
    (!seconds.is_none()).then(parse).transpose()
}

fn integer_option(fd: i32, level: i32, option: i32) -> IoResult<i32> {
    let (mut value, mut size) = (0_i32, size_of::<i32>() as libc::socklen_t);
    attempt!(getsockopt(fd, level, option, (&raw mut value).cast(), &raw mut size)).map(|_| value)
}

fn read_message<T>(fd: i32, space: &mut [T], flags: i32, sender: &mut Address) -> IoResult<isize> {
    attempt!(recvfrom(fd, space.as_mut_ptr().cast(), space.len(), flags, sender.as_mut_ptr(), &raw mut sender.length))
}

impl Socket {
    fn closed() -> Socket {
        Socket { head: Header::new(), fd: Cell::new(-1), kind: Cell::default(), limit: Cell::default() }
    }

    fn adopt(&self, vm: &Vm, fd: i32, [family, kind, protocol]: [i32; 3]) -> Result<()> {
        self.fd.set(fd);
        self.kind.set([family, kind & !(SOCK_NONBLOCK | SOCK_CLOEXEC), protocol]);
        let limit = if kind & SOCK_NONBLOCK == 0 { vm.state::<DefaultTimeout>().0.get() } else { Some(Duration::ZERO) };
        self.limit.set(None);
        limit.map_or(Ok(()), |_| self.set_limit(vm, limit))
    }

    fn set_limit(&self, vm: &Vm, limit: Option<Duration>) -> Result<()> {
        self.limit.set(limit);
        let is_nonblocking = i32::from(limit.is_some());
        system!(vm, ioctl(self.fd.get(), libc::FIONBIO, &raw const is_nonblocking)).map(drop)
    }

    pub fn descriptor(&self) -> i32 {
        self.fd.get()
    }

    pub(super) fn address_family(&self) -> i32 {
        self.family()
    }

    /// How long an operation may take.
    pub fn limit(&self) -> Option<Duration> {
        self.limit.get()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.limit.get().filter(|limit| !limit.is_zero()).map(|limit| Instant::now() + limit)
    }

    fn wait(&self, vm: &Vm, events: i16, deadline: Option<Instant>) -> Result<()> {
        let is_ready = select::wait(vm, &mut [libc::pollfd { fd: self.fd.get(), events, revents: 0 }], deadline)?;
        if is_ready { Ok(()) } else { Err(vm.error(&exc::TimeoutError, "timed out")) }
    }

    /// Makes a call, waiting for `events` until the deadline whenever it would block.
    pub(super) fn perform<T>(
        &self,
        vm: &Vm,
        events: i16,
        deadline: Option<Instant>,
        mut call: impl FnMut(i32) -> IoResult<T>,
    ) -> Result<T> {
        loop {
            let fd = self.fd.get();
            match system::retry(vm, || call(fd))? {
                Err(error) if error.kind() == ErrorKind::WouldBlock && deadline.is_some() => {
                    self.wait(vm, events, deadline)?
                }
                result => return result.map_err(|error| vm.os_error(&error, &[])),
            }
        }
    }

    /// The error number of an attempt to connect, or zero.
    fn try_connecting(&self, vm: &Vm, address: &Value, caller: &str) -> Result<i32> {
        let (peer, deadline) = (Address::parse(vm, self.family(), address, caller)?, self.deadline());
        audit!(vm, "socket.connect", self, address)?;
        let fd = self.fd.get();
        let code = |error: Error| error.raw_os_error().unwrap_or(libc::EIO);
        match vm.unlocked(|| attempt!(connect(fd, peer.as_ptr(), peer.length))).unwrap_or_else(code) {
            // The attempt goes on after a signal.
            libc::EINTR if self.getblocking() => vm.poll()?,
            libc::EINPROGRESS if deadline.is_some() => {}
            code => return Ok(code),
        }
        self.wait(vm, POLLOUT, deadline)?;
        Ok(integer_option(self.fd.get(), SOL_SOCKET, libc::SO_ERROR).unwrap_or_else(code))
    }

    fn receive(&self, vm: &Vm, mut read: impl FnMut(i32, &mut Address) -> IoResult<isize>) -> Result<(usize, Address)> {
        let mut sender = Address::blank();
        let count = self.perform(vm, POLLIN, self.deadline(), |fd| read(fd, &mut sender));
        Ok((count?.cast_unsigned(), sender))
    }

    fn receive_bytes(&self, vm: &Vm, size: isize, flags: Option<i32>, caller: &str) -> Result<(Vec<u8>, Address)> {
        let size = usize::try_from(size).map_err(|_| vm.value_error(format!("negative buffersize in {caller}")))?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).map_err(|_| vm.raise_class(&exc::MemoryError))?;
        let space = &mut bytes.spare_capacity_mut()[..size];
        let (count, sender) = self.receive(vm, |fd, sender| read_message(fd, space, flags.unwrap_or(0), sender))?;
        // SAFETY: the system initialised this many bytes. With `MSG_TRUNC` it counts those that did not fit too.
        unsafe { bytes.set_len(count.min(size)) };
        Ok((bytes, sender))
    }

    fn send_part(&self, vm: &Vm, bytes: &[u8], flags: i32, deadline: Option<Instant>) -> Result<usize> {
        let send = |fd| attempt!(send(fd, bytes.as_ptr().cast(), bytes.len(), flags));
        self.perform(vm, POLLOUT, deadline, send).map(isize::cast_unsigned)
    }
}

#[methods(SOCKET)]
impl Socket {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Socket>> {
        vm.alloc_as(class, Socket::closed())
    }

    #[method(signature = "(family=-1, type=-1, proto=-1, fileno=None)")]
    fn __init__(&self, vm: &Vm, family: i32, kind: i32, proto: i32, fileno: Option<i32>) -> Result<()> {
        audit!(vm, "socket.__new__", self, family, kind, proto)?;
        let mut given = [family, kind, proto];
        let defaults = [libc::AF_INET, libc::SOCK_STREAM, 0];
        let options = [libc::SO_DOMAIN, libc::SO_TYPE, libc::SO_PROTOCOL];
        for (index, part) in given.iter_mut().enumerate() {
            let actual = match fileno {
                Some(..0) => return Err(vm.value_error("negative file descriptor")),
                Some(fd) => integer_option(fd, SOL_SOCKET, options[index]).map_err(|error| vm.os_error(&error, &[]))?,
                None => defaults[index],
            };
            *part = if *part == -1 { actual } else { *part };
        }
        let fd = fileno.map_or_else(|| system!(vm, socket(given[0], given[1] | SOCK_CLOEXEC, given[2])), Ok)?;
        self.adopt(vm, fd, given)
    }

    #[method]
    fn __del__(&self, vm: &Vm) -> Result<()> {
        if self.fd.get() < 0 {
            return Ok(());
        }
        let warned = system::warn_of_leak(vm, "", &self.into());
        _ = attempt!(close(self.detach()));
        warned
    }

    #[method]
    fn __repr__(&self) -> String {
        let [family, kind, protocol] = self.kind.get();
        format!("<socket object, fd={}, family={family}, type={kind}, proto={protocol}>", self.fd.get())
    }

    #[getter]
    fn family(&self) -> i32 {
        self.kind.get()[0]
    }

    #[getter(name = "type")]
    fn socket_type(&self) -> i32 {
        self.kind.get()[1]
    }

    #[getter]
    fn proto(&self) -> i32 {
        self.kind.get()[2]
    }

    /// The descriptor, or -1 if the socket is closed.
    #[method]
    fn fileno(&self) -> i32 {
        self.fd.get()
    }

    /// Gives up the descriptor without closing it.
    #[method]
    fn detach(&self) -> i32 {
        self.fd.replace(-1)
    }

    /// Closes the socket.
    #[method]
    fn close(&self, vm: &Vm) -> Result<()> {
        if self.fd.get() < 0 { Ok(()) } else { close(vm, self.detach()) }
    }

    /// The seconds that an operation may take, or None.
    #[method]
    #[getter(name = "timeout")]
    fn gettimeout(&self) -> Option<f64> {
        self.limit.get().map(|limit| limit.as_secs_f64())
    }

    /// Sets the seconds that an operation may take. None means no limit.
    #[method]
    fn settimeout(&self, vm: &Vm, timeout: &Value) -> Result<()> {
        self.set_limit(vm, parse_timeout(vm, timeout)?)
    }

    /// Whether operations wait.
    #[method]
    fn getblocking(&self) -> bool {
        self.limit.get() != Some(Duration::ZERO)
    }

    /// Makes operations wait without limit, or not at all.
    #[method]
    fn setblocking(&self, vm: &Vm, flag: bool) -> Result<()> {
        self.set_limit(vm, (!flag).then_some(Duration::ZERO))
    }

    /// An option's value: an integer, or bytes if a length is given.
    #[method]
    fn getsockopt(&self, vm: &Vm, level: i32, option: i32, buflen: Option<i32>) -> Result<Value> {
        let mut size = match buflen.unwrap_or(0) {
            0 => {
                return integer_option(self.fd.get(), level, option)
                    .map(Value::from)
                    .map_err(|error| vm.os_error(&error, &[]));
            }
            size @ 1..=1024 => size.cast_unsigned(),
            _ => return Err(vm.error(&exc::OSError, "getsockopt buflen out of range")),
        };
        let mut bytes = vec![0_u8; size as usize];
        system!(vm, getsockopt(self.fd.get(), level, option, bytes.as_mut_ptr().cast(), &raw mut size))?;
        bytes.truncate(size as usize);
        bytes.into_result(vm)
    }

    /// Sets an option to an integer or to bytes.
    #[method]
    fn setsockopt(&self, vm: &Vm, level: i32, option: i32, value: &Value, size: Option<u32>) -> Result<()> {
        match size {
            Some(size) if value.is_none() => {
                return system!(vm, setsockopt(self.fd.get(), level, option, std::ptr::null(), size)).map(drop);
            }
            Some(_) => return Err(vm.type_error("setsockopt() only takes 4 arguments when the third is None")),
            None => {}
        }
        let bytes = match value.class().has(imugi_core::Special::Index) {
            true => (vm.to_bounded(value, i32::MIN.into(), i32::MAX.into(), "int")? as i32).to_ne_bytes().into(),
            false => Buffer::get(vm, value)?.to_vec(),
        };
        system!(vm, setsockopt(self.fd.get(), level, option, bytes.as_ptr().cast(), bytes.len() as _)).map(drop)
    }

    /// Gives the socket a local address.
    #[method]
    fn bind(&self, vm: &Vm, address: &Value) -> Result<()> {
        let own = Address::parse(vm, self.family(), address, "bind")?;
        audit!(vm, "socket.bind", self, address)?;
        system!(vm, bind(self.fd.get(), own.as_ptr(), own.length)).map(drop)
    }

    /// Starts to queue incoming connections.
    #[method]
    fn listen(&self, vm: &Vm, backlog: Option<i32>) -> Result<()> {
        system!(vm, listen(self.fd.get(), backlog.unwrap_or(128).max(0))).map(drop)
    }

    /// Waits for a connection, and returns its descriptor and the peer's address.
    #[method]
    fn _accept(&self, vm: &Vm) -> Result<(i32, Address)> {
        let mut peer = Address::blank();
        let accept = |fd| attempt!(accept4(fd, peer.as_mut_ptr(), &raw mut peer.length, SOCK_CLOEXEC));
        Ok((self.perform(vm, POLLIN, self.deadline(), accept)?, peer))
    }

    /// Connects to an address.
    #[method]
    fn connect(&self, vm: &Vm, address: &Value) -> Result<()> {
        match self.try_connecting(vm, address, "connect")? {
            0 => Ok(()),
            code => Err(system::raise_code(vm, code, &[])),
        }
    }

    /// Like connect, but returns an error number, or zero.
    #[method]
    fn connect_ex(&self, vm: &Vm, address: &Value) -> Result<i32> {
        Ok(vm
            .suppress(&exc::TimeoutError, self.try_connecting(vm, address, "connect_ex"))?
            .unwrap_or(libc::EWOULDBLOCK))
    }

    /// Ends reading, writing or both.
    #[method]
    fn shutdown(&self, vm: &Vm, how: i32) -> Result<()> {
        system!(vm, shutdown(self.fd.get(), how)).map(drop)
    }

    /// The local address.
    #[method]
    fn getsockname(&self, vm: &Vm) -> Result<Address> {
        let mut address = Address::blank();
        system!(vm, getsockname(self.fd.get(), address.as_mut_ptr(), &raw mut address.length)).map(|_| address)
    }

    /// The address of the other end.
    #[method]
    fn getpeername(&self, vm: &Vm) -> Result<Address> {
        let mut address = Address::blank();
        system!(vm, getpeername(self.fd.get(), address.as_mut_ptr(), &raw mut address.length)).map(|_| address)
    }

    /// Receives at most a number of bytes.
    #[method]
    fn recv(&self, vm: &Vm, size: isize, flags: Option<i32>) -> Result<Vec<u8>> {
        if size == 0 { Ok(Vec::new()) } else { Ok(self.receive_bytes(vm, size, flags, "recv")?.0) }
    }

    /// Like recv, but also returns the sender's address.
    #[method]
    fn recvfrom(&self, vm: &Vm, size: isize, flags: Option<i32>) -> Result<(Vec<u8>, Address)> {
        self.receive_bytes(vm, size, flags, "recvfrom")
    }

    /// Receives into a buffer, and returns the number of bytes.
    #[method(signature = "(buffer, nbytes=0, flags=0)")]
    fn recv_into(&self, vm: &Vm, buffer: &Value, nbytes: isize, flags: i32) -> Result<usize> {
        if nbytes == 0 && Buffer::get_writable(vm, buffer)?.is_empty() {
            return Ok(0);
        }
        Ok(self.recvfrom_into(vm, buffer, nbytes, flags)?.0)
    }

    /// Like recv_into, but also returns the sender's address.
    #[method(signature = "(buffer, nbytes=0, flags=0)")]
    fn recvfrom_into(&self, vm: &Vm, buffer: &Value, nbytes: isize, flags: i32) -> Result<(usize, Address)> {
        let buffer = Buffer::get_writable(vm, buffer)?;
        let size = match usize::try_from(nbytes) {
            Ok(0) => buffer.len(),
            Ok(size) if size <= buffer.len() => size,
            Ok(_) => return Err(vm.value_error("buffer too small for requested bytes")),
            Err(_) => return Err(vm.value_error("negative buffersize in recv_into")),
        };
        self.receive(vm, |fd, sender| buffer.with_mut(|space| read_message(fd, &mut space[..size], flags, sender)))
    }

    /// Sends some of the bytes, and returns how many.
    #[method]
    fn send(&self, vm: &Vm, data: Buffer, flags: Option<i32>) -> Result<usize> {
        self.send_part(vm, data.as_slice(), flags.unwrap_or(0), self.deadline())
    }

    /// Sends all of the bytes. The timeout is for the whole.
    #[method]
    fn sendall(&self, vm: &Vm, data: Buffer, flags: Option<i32>) -> Result<()> {
        let (mut sent, deadline) = (0, self.deadline());
        loop {
            sent += self.send_part(vm, &data.as_slice()[sent..], flags.unwrap_or(0), deadline)?;
            vm.poll()?;
            if sent >= data.len() {
                return Ok(());
            }
        }
    }

    /// Sends bytes to an address, which may follow flags.
    #[method]
    fn sendto(&self, vm: &Vm, args: &[Value]) -> Result<isize> {
        let (data, flags, address) = match args {
            [data, address] => (Buffer::get(vm, data)?, 0, address),
            [data, flags, address] => (Buffer::get(vm, data)?, system::to_int(vm, flags)?, address),
            _ => return Err(vm.type_error(format!("sendto() takes 2 or 3 arguments ({} given)", args.len()))),
        };
        let to = Address::parse(vm, self.family(), address, "sendto")?;
        audit!(vm, "socket.sendto", self, address)?;
        self.perform(vm, POLLOUT, self.deadline(), |fd| {
            attempt!(sendto(fd, data.as_slice().as_ptr().cast(), data.len(), flags, to.as_ptr(), to.length))
        })
    }
}

/// Returns two sockets that are connected to each other.
#[function(signature = "(family=1, type=1, proto=0, /)")]
fn socketpair(vm: &Vm, family: i32, kind: i32, proto: i32) -> Result<(Obj<Socket>, Obj<Socket>)> {
    let mut ends = [0; 2];
    system!(vm, socketpair(family, kind | SOCK_CLOEXEC, proto, ends.as_mut_ptr()))?;
    let wrap = |fd| {
        let socket = vm.alloc_as(Socket::type_object(), Socket::closed())?;
        socket.adopt(vm, fd, [family, kind, proto]).map(|()| socket)
    };
    let [first, second] = ends.map(wrap);
    Ok((first?, second?))
}

/// The timeout of new sockets.
#[function]
fn getdefaulttimeout(vm: &Vm) -> Option<f64> {
    vm.state::<DefaultTimeout>().0.get().map(|limit| limit.as_secs_f64())
}

/// Sets the timeout of new sockets.
#[function]
fn setdefaulttimeout(vm: &Vm, timeout: &Value) -> Result<()> {
    parse_timeout(vm, timeout).map(|limit| vm.state::<DefaultTimeout>().0.set(limit))
}

/// Closes a socket's descriptor.
#[function]
fn close(vm: &Vm, fd: i32) -> Result<()> {
    match vm.unlocked(|| attempt!(close(fd))) {
        Err(error) if error.kind() != ErrorKind::ConnectionReset => Err(vm.os_error(&error, &[])),
        _ => Ok(()),
    }
}

/// A second descriptor for a socket.
#[function]
fn dup(vm: &Vm, fd: i32) -> Result<i32> {
    system!(vm, fcntl(fd, libc::F_DUPFD_CLOEXEC, 0))
}
