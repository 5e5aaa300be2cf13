//! `_SSLSocket`: one connection, over a socket or a pair of memory buffers.

use std::cell::Cell;
use std::ffi::c_int;
use std::net::IpAddr;

use imugi_core::{Bytes, Exception, Field, Header, Obj, Object, Result, Str, Value, Vm, WeakRef, class, exc, methods};
use imugi_io::socket::Socket;
use imugi_platform::{Exclusive, c_string, raise_code};
use imugi_scalars::Buffer;

use super::callbacks::trace_message;
use super::context::{Context, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER};
use super::errors::{Code, ERROR, SSL_ERROR_EOF, check};
use super::memory::MemoryBio;
use super::transport::Transport;
use crate::ffi::{self, Owned};

/// The most that a record holds, and so that one read gives.
const RECORD_SIZE: usize = 16 << 10;
const SSL_VERIFY_POST_HANDSHAKE: c_int = 8;

#[class(name = "_ssl._SSLSocket", methods = [CONNECTION, super::details::METHODS], gc)]
pub struct Connection {
    ssl: Owned<ffi::SSL>,
    #[untraced]
    transport: Transport,
    /// Held while OpenSSL works, since a callback can let another thread run.
    turn: Exclusive<()>,
    socket: Option<Obj<WeakRef>>,
    pub owner: Field<Option<Obj<WeakRef>>>,
    pub context: Field<Obj<Context>>,
    pub hostname: Option<Obj<Str>>,
    pub is_server: bool,
    /// Whether the peer left without closing properly.
    was_cut_off: Cell<bool>,
    /// What a callback raised, until OpenSSL returns.
    pub failure: Field<Option<Obj<Exception>>>,
}

pub fn weakly(vm: &Vm, object: &Value) -> Result<Obj<WeakRef>> {
    WeakRef::new(vm, WeakRef::type_object(), object, None)
}

/// OpenSSL refuses to resume the session of a connection that was freed without a goodbye, which few programs send.
unsafe extern "C" fn free_keeping_session(ssl: *mut ffi::SSL) {
    openssl!(SSL_set_shutdown(ssl, ffi::SSL_SENT_SHUTDOWN | ffi::SSL_get_shutdown(ssl)));
    openssl!(SSL_free(ssl));
}

/// OpenSSL 4 refuses names that real hosts have, such as `a-.example`, before it compares them with a certificate.
extern "C" fn allow_any_spelling(_name: *const std::ffi::c_char, _length: usize) -> c_int {
    1
}

impl Connection {
    pub fn raw(&self) -> *mut ffi::SSL {
        self.ssl.get()
    }

    /// For a callback.
    pub fn of<'a>(ssl: *const ffi::SSL) -> &'a Connection {
        // SAFETY: `new` sets this, and callbacks run only inside the connection's own methods.
        unsafe { &*ffi::SSL_get_ex_data(ssl, 0).cast() }
    }

    /// What callbacks are given. `None` if it is gone.
    pub fn owner_or_self(&self) -> Option<Value> {
        self.owner.get().or(self.socket.clone()).map_or(Some(self.into()), |reference| reference.get())
    }

    pub fn watch_messages(&self) {
        let callback = self.context.get().message_callback.is_set().then_some(trace_message as ffi::MessageCallback);
        openssl!(SSL_set_msg_callback(self.raw(), callback));
    }

    fn new(
        vm: &Vm,
        context: &Context,
        socket: Option<&Value>,
        is_server: bool,
        hostname: Option<&Str>,
    ) -> Result<Obj<Connection>> {
        if context.protocol == if is_server { PROTOCOL_TLS_CLIENT } else { PROTOCOL_TLS_SERVER } {
            let (side, protocol) = if is_server { ("server", "CLIENT") } else { ("client", "SERVER") };
            return Err(Code::take()
                .raise(vm, Some(&format!("Cannot create a {side} socket with a PROTOCOL_TLS_{protocol} context"))));
        }
        let ssl = Owned::new(openssl!(SSL_new(context.raw())), free_keeping_session)
            .ok_or_else(|| Code::take().raise(vm, None))?;
        let connection = vm.alloc(Connection {
            head: Header::new(),
            ssl,
            transport: Transport::default(),
            turn: Exclusive::new(()),
            socket: socket.map(|socket| weakly(vm, socket)).transpose()?,
            owner: Field::empty(),
            context: Field::new(context.to_obj()),
            hostname: hostname.map(Object::to_obj),
            is_server,
            was_cut_off: Cell::new(false),
            failure: Field::empty(),
        });
        let ssl = connection.raw();
        openssl!(SSL_set_ex_data(ssl, 0, connection.address() as _));
        openssl!(SSL_ctrl(ssl, ffi::SSL_CTRL_MODE, ffi::SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER, std::ptr::null_mut()));
        openssl!(X509_VERIFY_PARAM_set_hostflags(ffi::SSL_get0_param(ssl), context.host_flags.get()));
        let mode = openssl!(SSL_get_verify_mode(ssl));
        if is_server {
            openssl!(SSL_set_session_id_context(ssl, c"Python".as_ptr().cast(), 7));
            if context.authenticates_later.get() && mode != ffi::SSL_VERIFY_NONE {
                openssl!(SSL_set_verify(ssl, mode | SSL_VERIFY_POST_HANDSHAKE, None));
            }
            openssl!(SSL_set_accept_state(ssl));
        } else {
            openssl!(SSL_set_post_handshake_auth(ssl, context.authenticates_later.get().into()));
            openssl!(SSL_set_connect_state(ssl));
        }
        connection.watch_messages();
        hostname.map_or(Ok(()), |name| connection.expect_host(vm, name.utf8(vm)?)).map(|()| connection)
    }

    fn expect_host(&self, vm: &Vm, host: &str) -> Result<()> {
        if host.is_empty() || host.starts_with('.') {
            return Err(vm.value_error("server_hostname cannot be an empty string or start with a leading dot."));
        }
        let name =
            c_string(vm, host).map_err(|_| vm.type_error("server_hostname must not contain a null character"))?;
        let (is_address, parameters) = (host.parse::<IpAddr>().is_ok(), openssl!(SSL_get0_param(self.raw())));
        if !is_address {
            check(vm, openssl!(SSL_set_tlsext_host_name(self.raw(), name.as_ptr().cast_mut())) as i32)?;
        }
        openssl!(X509_VERIFY_PARAM_set1_host_input_validation(parameters, allow_any_spelling));
        match self.context.get().checks_hostname.get() {
            true if is_address => check(vm, openssl!(X509_VERIFY_PARAM_set1_ip_asc(parameters, name.as_ptr()))),
            true => check(vm, openssl!(X509_VERIFY_PARAM_set1_host(parameters, name.as_ptr(), host.len()))),
            false => Ok(()),
        }
    }

    fn adopt(&self, vm: &Vm, owner: Option<&Value>, session: Option<&Value>) -> Result<()> {
        self.owner.set(owner.map(|owner| weakly(vm, owner)).transpose()?);
        session.map_or(Ok(()), |session| self.resume(vm, session))
    }

    fn live_socket(&self, vm: &Vm) -> Result<Option<Obj<Socket>>> {
        let live = |reference: &Obj<WeakRef>| reference.get()?.into_obj().ok();
        let gone = || ERROR.raise_with(vm, &[9.into(), Str::new(vm, "Underlying socket connection gone").into()]);
        self.socket.as_ref().map(|reference| live(reference).ok_or_else(gone)).transpose()
    }

    /// One try: zero for success, or else the kind of failure.
    fn attempt(&self, vm: &Vm, operation: &mut dyn FnMut() -> c_int) -> Result<(c_int, Code)> {
        let _turn = self.turn.lock(vm)?;
        self.transport.error.set(0);
        openssl!(ERR_clear_error());
        let kind = match operation() {
            1.. => 0,
            status => openssl!(SSL_get_error(self.raw(), status)),
        };
        let code = Code::take();
        if let Some(exception) = self.failure.take() {
            return Err(vm.restore(exception));
        }
        Ok(match kind {
            ffi::SSL_ERROR_SYSCALL if self.transport.error.get() != 0 => {
                return Err(raise_code(vm, self.transport.error.get(), &[]));
            }
            _ if kind == ffi::SSL_ERROR_SYSCALL && code.is_none() || kind != 0 && code.is_unexpected_end() => {
                self.was_cut_off.set(true);
                (SSL_ERROR_EOF, code)
            }
            ffi::SSL_ERROR_SSL if self.was_cut_off.get() => (SSL_ERROR_EOF, code),
            _ => (kind, code),
        })
    }

    /// Repeats an operation, which is positive on success, for as long as the socket's timeout allows waiting.
    fn perform(&self, vm: &Vm, activity: &str, operation: &mut dyn FnMut() -> c_int) -> Result<()> {
        let socket = self.live_socket(vm)?;
        let deadline = socket.as_ref().and_then(|socket| socket.deadline());
        loop {
            let fd = socket.as_ref().map_or(-1, |socket| socket.descriptor());
            let may_wait = socket.as_ref().is_some_and(|socket| socket.limit().is_none_or(|limit| !limit.is_zero()));
            self.transport.fd.set(fd);
            let events = match self.attempt(vm, operation)? {
                (0, _) => return Ok(()),
                (ffi::SSL_ERROR_WANT_READ, _) if may_wait => libc::POLLIN,
                (ffi::SSL_ERROR_WANT_WRITE, _) if may_wait => libc::POLLOUT,
                (kind, code) => {
                    let host = self.hostname.as_ref().map(Obj::to_string).unwrap_or_default();
                    return Err(code.raise_for(vm, kind, self.raw(), &host));
                }
            };
            if !imugi_io::select::wait(vm, &mut [libc::pollfd { fd, events, revents: 0 }], deadline)? {
                return Err(vm.error(&exc::TimeoutError, format!("The {activity} operation timed out")));
            }
        }
    }

    /// Returns zero once the peer has closed the connection properly.
    fn read_into<T>(&self, vm: &Vm, space: *mut T, room: usize) -> Result<usize> {
        let mut count = 0;
        self.perform(
            vm,
            "read",
            &mut || match openssl!(SSL_read_ex(self.raw(), space.cast(), room, &raw mut count)) {
                0 if openssl!(SSL_get_shutdown(self.raw())) == ffi::SSL_RECEIVED_SHUTDOWN => {
                    (openssl!(SSL_get_error(self.raw(), 0)) == ffi::SSL_ERROR_ZERO_RETURN).into()
                }
                status => status,
            },
        )?;
        Ok(count)
    }
}

#[methods(WRAPPERS)]
impl Context {
    #[method(signature = "(sock, server_side, server_hostname=None, *, owner=None, session=None)")]
    fn _wrap_socket(
        &self,
        vm: &Vm,
        sock: &Socket,
        server_side: bool,
        hostname: Option<&Str>,
        owner: Option<&Value>,
        session: Option<&Value>,
    ) -> Result<Obj<Connection>> {
        let connection = Connection::new(vm, self, Some(&sock.into()), server_side, hostname)?;
        let bio = connection.transport.new_bio();
        openssl!(SSL_set_bio(connection.raw(), bio, bio));
        connection.adopt(vm, owner, session).map(|()| connection)
    }

    #[method(signature = "(incoming, outgoing, server_side, server_hostname=None, *, owner=None, session=None)")]
    fn _wrap_bio(
        &self,
        vm: &Vm,
        incoming: &MemoryBio,
        outgoing: &MemoryBio,
        server_side: bool,
        hostname: Option<&Str>,
        owner: Option<&Value>,
        session: Option<&Value>,
    ) -> Result<Obj<Connection>> {
        let connection = Connection::new(vm, self, None, server_side, hostname)?;
        openssl!(SSL_set0_rbio(connection.raw(), incoming.share()));
        openssl!(SSL_set0_wbio(connection.raw(), outgoing.share()));
        connection.adopt(vm, owner, session).map(|()| connection)
    }
}

#[methods(CONNECTION)]
impl Connection {
    /// Agrees on keys with the peer, and checks who it is.
    #[method]
    fn do_handshake(&self, vm: &Vm) -> Result<()> {
        self.perform(vm, "handshake", &mut || openssl!(SSL_do_handshake(self.raw())))
    }

    /// Sends bytes, and returns how many.
    #[method]
    fn write(&self, vm: &Vm, b: Buffer) -> Result<usize> {
        let (start, mut count) = (b.as_slice().as_ptr().cast(), 0);
        self.perform(vm, "write", &mut || openssl!(SSL_write_ex(self.raw(), start, b.len(), &raw mut count)))?;
        Ok(count)
    }

    /// Receives at most size bytes. Given a buffer, it puts them there and returns their number.
    #[method]
    fn read(&self, vm: &Vm, size: isize, buffer: Option<&Value>) -> Result<Value> {
        if let Some(buffer) = buffer {
            let buffer = Buffer::get_writable(vm, buffer)?;
            let room = if size <= 0 { buffer.len() } else { buffer.len().min(size as usize) };
            let space = buffer.with_mut(<[u8]>::as_mut_ptr);
            return if room == 0 { Ok(0.into()) } else { self.read_into(vm, space, room).map(Value::from) };
        }
        let room = usize::try_from(size).map_err(|_| vm.value_error("size should not be negative"))?.min(RECORD_SIZE);
        let mut space = [std::mem::MaybeUninit::<u8>::uninit(); RECORD_SIZE];
        let count = if room == 0 { 0 } else { self.read_into(vm, space.as_mut_ptr(), room)? };
        // SAFETY: OpenSSL wrote this many.
        Ok(Bytes::new(vm, unsafe { space[..count].assume_init_ref() }).into())
    }

    /// How many bytes can be read without waiting.
    #[method]
    fn pending(&self) -> i32 {
        openssl!(SSL_pending(self.raw()))
    }

    /// Closes the connection in both directions, and returns the socket.
    #[method]
    fn shutdown(&self, vm: &Vm) -> Result<Option<Obj<Socket>>> {
        // Zero means that our notice has been sent. The next call awaits the peer's.
        let mut notices = 0;
        self.perform(vm, "shutdown", &mut || loop {
            match openssl!(SSL_shutdown(self.raw())) {
                0 if notices == 0 => notices += 1,
                0 => return 1,
                status => return status,
            }
        })?;
        self.live_socket(vm)
    }

    /// Asks a TLS 1.3 client for its certificate.
    #[method]
    fn verify_client_post_handshake(&self, vm: &Vm) -> Result<()> {
        let _turn = self.turn.lock(vm)?;
        check(vm, openssl!(SSL_verify_client_post_handshake(self.raw())))
    }
}
