//! `SSLSession`: what a client keeps in order to resume a connection.

use imugi_core::{Obj, Value, class, methods};

use super::context::Context;
use crate::ffi::{self, Owned};

#[class(name = "_ssl.SSLSession", methods = [SESSION], gc)]
pub struct Session {
    pub session: Owned<ffi::SSL_SESSION>,
    pub context: Obj<Context>,
}

#[methods(SESSION)]
impl Session {
    #[method]
    fn __eq__(&self, other: &Value) -> Value {
        other.downcast::<Session>().map_or_else(Value::not_implemented, |other| (self.id() == other.id()).into())
    }

    #[getter]
    fn id(&self) -> Vec<u8> {
        let mut length = 0;
        let start = openssl!(SSL_SESSION_get_id(self.session.get(), &raw mut length));
        ffi::bytes(start, length)
    }

    /// When it began, in seconds since the epoch.
    #[getter]
    fn time(&self) -> i64 {
        openssl!(SSL_SESSION_get_time(self.session.get()))
    }

    /// For how many seconds it is valid.
    #[getter]
    fn timeout(&self) -> i64 {
        openssl!(SSL_SESSION_get_timeout(self.session.get()))
    }

    #[getter]
    fn has_ticket(&self) -> bool {
        openssl!(SSL_SESSION_has_ticket(self.session.get())) != 0
    }

    #[getter]
    fn ticket_lifetime_hint(&self) -> u64 {
        openssl!(SSL_SESSION_get_ticket_lifetime_hint(self.session.get()))
    }
}
