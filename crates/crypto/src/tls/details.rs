//! What a connection knows about itself and its peer.

use imugi_core::{Dict, Header, IntoValue, Obj, Object, Result, Str, Value, Vm, methods};

use super::certificate::{self, Certificate};
use super::ciphers;
use super::connection::{Connection, weakly};
use super::context::{Context, assigned};
use super::errors::check;
use super::session::Session;
use crate::ffi::{self, Owned};

impl Connection {
    fn is_established(&self) -> bool {
        openssl!(SSL_is_init_finished(self.raw())) != 0
    }

    fn peer_certificate(&self) -> Option<Owned<ffi::X509>> {
        Owned::new(openssl!(SSL_get1_peer_certificate(self.raw())), ffi::X509_free)
    }

    pub fn resume(&self, vm: &Vm, session: &Value) -> Result<()> {
        let session = session.downcast::<Session>().ok_or_else(|| vm.type_error("Value is not a SSLSession."))?;
        let problem = if session.context.address() != self.context.get().address() {
            "Session refers to a different SSLContext."
        } else if self.is_server {
            "Cannot set session for server-side SSLSocket."
        } else if self.is_established() {
            "Cannot set session after handshake."
        } else {
            return check(vm, openssl!(SSL_set_session(self.raw(), session.session.get())));
        };
        Err(vm.value_error(problem))
    }
}

fn certificates(vm: &Vm, stack: *const impl Sized) -> Option<Vec<Value>> {
    (!stack.is_null()).then(|| ffi::items(stack).filter_map(|x509| Certificate::share(vm, x509)).collect())
}

#[methods(METHODS)]
impl Connection {
    /// The peer's certificate as DER bytes, or as a dict, which is empty if it was not verified.
    #[method(signature = "(der=False, /)")]
    fn getpeercert(&self, vm: &Vm, der: bool) -> Result<Value> {
        if !self.is_established() {
            return Err(vm.value_error("handshake not done yet"));
        }
        let is_verified = openssl!(SSL_CTX_get_verify_mode(self.context.get().raw())) & ffi::SSL_VERIFY_PEER != 0;
        match self.peer_certificate() {
            None => Ok(Value::none()),
            Some(x509) if der => certificate::to_der(x509.get()).into_result(vm),
            Some(x509) if is_verified => certificate::describe(vm, x509.get()).into_result(vm),
            Some(_) => Ok(Dict::new(vm).into()),
        }
    }

    /// The certificates that the peer sent.
    #[method]
    fn get_unverified_chain(&self, vm: &Vm) -> Option<Vec<Value>> {
        let sent = certificates(vm, openssl!(SSL_get_peer_cert_chain(self.raw())))?;
        // On a server, OpenSSL leaves out the client's own.
        let own =
            self.peer_certificate().filter(|_| self.is_server).and_then(|x509| Certificate::share(vm, x509.get()));
        Some(own.into_iter().chain(sent).collect())
    }

    /// The certificates from the peer's to the authority's.
    #[method]
    fn get_verified_chain(&self, vm: &Vm) -> Option<Vec<Value>> {
        certificates(vm, openssl!(SSL_get0_verified_chain(self.raw())))
    }

    /// The bytes that identify this connection (RFC 5929), or None before the handshake.
    #[method(signature = "(cb_type='tls-unique')")]
    fn get_channel_binding(&self, vm: &Vm, cb_type: &str) -> Result<Option<Vec<u8>>> {
        if cb_type != "tls-unique" {
            return Err(vm.value_error(format!("'{cb_type}' channel binding type not implemented")));
        }
        // It is the first Finished message, which the client sends unless the session is resumed.
        let mut message = [0_u8; 128];
        let length = match self.session_reused() == self.is_server {
            true => openssl!(SSL_get_finished(self.raw(), message.as_mut_ptr().cast(), message.len())),
            false => openssl!(SSL_get_peer_finished(self.raw(), message.as_mut_ptr().cast(), message.len())),
        };
        Ok(message.get(..length).filter(|_| length > 0).map(Vec::from))
    }

    /// The cipher suite's name, its protocol and its number of secret bits.
    #[method]
    fn cipher(&self) -> Option<(Option<String>, Option<String>, i32)> {
        Some(openssl!(SSL_get_current_cipher(self.raw()))).filter(|cipher| !cipher.is_null()).map(ciphers::summary)
    }

    /// On a server, the cipher suites that both sides have.
    #[method]
    fn shared_ciphers(&self, vm: &Vm) -> Result<Option<Vec<Value>>> {
        let offered = openssl!(SSL_get_client_ciphers(self.raw()));
        let own = ffi::items::<ffi::SSL_CIPHER>(openssl!(SSL_get_ciphers(self.raw())));
        let shared = own.filter(|&cipher| ffi::items(offered).any(|other| other == cipher));
        (!offered.is_null())
            .then(|| shared.map(|cipher| ciphers::summary(cipher).into_result(vm)).collect())
            .transpose()
    }

    /// The protocol's version, or None before the handshake.
    #[method]
    fn version(&self) -> Option<String> {
        ffi::string(openssl!(SSL_get_version(self.raw()))).filter(|_| self.is_established())
    }

    /// The application protocol that was agreed on.
    #[method]
    fn selected_alpn_protocol(&self) -> Option<String> {
        let (mut name, mut length) = (std::ptr::null(), 0);
        openssl!(SSL_get0_alpn_selected(self.raw(), &raw mut name, &raw mut length));
        (length > 0).then(|| String::from_utf8_lossy(&ffi::bytes(name, length)).into())
    }

    /// Always None, since the built-in OpenSSL cannot compress.
    #[method]
    fn compression(&self) {}

    #[getter(name = "context")]
    fn get_context(&self) -> Obj<Context> {
        self.context.get()
    }

    #[setter]
    fn set_context(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let context = assigned(vm, value)?.downcast::<Context>();
        let context = context.ok_or_else(|| vm.type_error("The value must be a SSLContext"))?;
        self.context.set(context.to_obj());
        openssl!(SSL_set_SSL_CTX(self.raw(), context.raw()));
        self.watch_messages();
        Ok(())
    }

    #[getter]
    fn server_side(&self) -> bool {
        self.is_server
    }

    #[getter]
    fn server_hostname(&self) -> Option<Obj<Str>> {
        self.hostname.clone()
    }

    /// The object that callbacks are given.
    #[getter(name = "owner")]
    fn get_owner(&self) -> Option<Value> {
        self.owner.get()?.get()
    }

    #[setter]
    fn set_owner(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        weakly(vm, assigned(vm, value)?).map(|owner| self.owner.set(Some(owner)))
    }

    #[getter]
    fn session(&self, vm: &Vm) -> Option<Obj<Session>> {
        let session = Owned::new(openssl!(SSL_get1_session(self.raw())), ffi::SSL_SESSION_free)?;
        Some(vm.alloc(Session { head: Header::new(), session, context: self.context.get() }))
    }

    #[setter]
    fn set_session(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        self.resume(vm, assigned(vm, value)?)
    }

    #[getter]
    fn session_reused(&self) -> bool {
        openssl!(SSL_session_reused(self.raw())) != 0
    }
}
