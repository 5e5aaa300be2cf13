//! What OpenSSL asks a context during a connection: protocols, names, shared keys and logs.

use std::ffi::{OsStr, c_char, c_int, c_uint, c_void};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};

use imugi_core::{Bytes, IntoValue, Obj, Result, Special, Str, Tuple, Value, Vm, methods, name};
use imugi_platform::{FsPath, c_string, to_int};
use imugi_scalars::Buffer;

use super::connection::Connection;
use super::context::{Context, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER, assigned};
use super::errors::{Code, check};
use crate::ffi;

const ALERT_HANDSHAKE_FAILURE: c_int = 40;
const ALERT_INTERNAL_ERROR: c_int = 80;

/// The names in a list in ALPN's format, where each follows its length.
fn protocol_names(mut list: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = *list.split_off_first()?;
        list.split_off(..usize::from(length))
    })
}

extern "C" fn choose_protocol(
    ssl: *mut ffi::SSL,
    chosen: *mut *const u8,
    length: *mut u8,
    offered: *const u8,
    size: c_uint,
    _: *mut c_void,
) -> c_int {
    let context = Connection::of(ssl).context.get();
    // SAFETY: OpenSSL passes the client's list with its size, and places for a part of it and that part's length.
    unsafe {
        let (offered, own) = (std::slice::from_raw_parts(offered, size as usize), context.protocols.borrow());
        let common = protocol_names(&own).find_map(|wanted| protocol_names(offered).find(|&name| name == wanted));
        let Some(name) = common else { return ffi::SSL_TLSEXT_ERR_NOACK };
        (*chosen, *length) = (name.as_ptr(), name.len() as u8);
    }
    ffi::SSL_TLSEXT_ERR_OK
}

/// The alert that ends the handshake, if there is one.
fn consider_name(vm: &Vm, connection: &Connection, context: Obj<Context>, callback: &Value) -> Option<c_int> {
    let name = ffi::string(openssl!(SSL_get_servername(connection.raw(), ffi::TLSEXT_NAMETYPE_host_name)));
    let Some(owner) = connection.owner_or_self().filter(|_| name.as_deref().is_none_or(str::is_ascii)) else {
        return Some(ALERT_INTERNAL_ERROR);
    };
    let verdict = vm.call(callback, &[owner, name.into_result(vm).unwrap_or_default(), context.into()]);
    let alert = match verdict {
        Ok(verdict) if verdict.is_none() => return None,
        Ok(verdict) => to_int(vm, &verdict).map_err(|_| ALERT_INTERNAL_ERROR),
        Err(_) => Err(ALERT_HANDSHAKE_FAILURE),
    };
    Some(alert.unwrap_or_else(|alert| {
        vm.report_unraisable_in("Exception ignored in ssl servername callback while calling", callback);
        alert
    }))
}

extern "C" fn receive_name(ssl: *mut ffi::SSL, alert: *mut c_int, _: *mut c_void) -> c_int {
    let connection = Connection::of(ssl);
    let context = connection.context.get();
    let refusal =
        context.name_callback.get().and_then(|callback| consider_name(Vm::current(), connection, context, &callback));
    refusal.map_or(ffi::SSL_TLSEXT_ERR_OK, |refusal| {
        // SAFETY: OpenSSL passes a place for the alert.
        unsafe { *alert = refusal };
        ffi::SSL_TLSEXT_ERR_ALERT_FATAL
    })
}

pub extern "C" fn trace_message(
    is_sent: c_int,
    version: c_int,
    content: c_int,
    data: *const u8,
    size: usize,
    ssl: *mut ffi::SSL,
    _: *mut c_void,
) {
    let (vm, connection, data) = (Vm::current(), Connection::of(ssl), ffi::bytes(data, size));
    let Some(callback) = connection.context.get().message_callback.get() else { return };
    let byte = |index: usize| data.get(index).map_or(-1, |&byte| i32::from(byte));
    let (version, kind) = match content {
        // A change of cipher, an alert, a handshake message, a record's header, and a record's inner type.
        20 => (version, 0x101),
        21 => (version, byte(1)),
        22 | 0x101 => (version, byte(0)),
        0x100 => (byte(1) << 8 | byte(2), byte(0)),
        _ => (version, -1),
    };
    let (owner, direction) =
        (connection.owner_or_self().unwrap_or_default(), if is_sent == 0 { name!("read") } else { name!("write") });
    let arguments =
        [owner, direction.into(), version.into(), content.into(), kind.into(), Bytes::new(vm, &data).into()];
    if vm.call(&callback, &arguments).is_err() {
        connection.failure.set(vm.take_exception());
    }
}

extern "C" fn log_key(ssl: *const ffi::SSL, line: *const c_char) {
    if let Some(file) = &mut *Connection::of(ssl).context.get().key_log.borrow_mut() {
        _ = file.write_all((ffi::string(line).unwrap_or_default() + "\n").as_bytes());
    }
}

/// Calls a PSK callback with a hint or an identity. Zero tells OpenSSL that there is no key.
fn ask_for_key(
    callback: Option<Value>,
    name: *const c_char,
    deliver: impl FnOnce(&Vm, Value) -> Result<usize>,
) -> c_uint {
    let (vm, Some(callback)) = (Vm::current(), callback) else { return 0 };
    let name = ffi::string(name).filter(|name| !name.is_empty()).into_result(vm).unwrap_or_default();
    let length = vm.call(&callback, &[name]).and_then(|answer| deliver(vm, answer));
    length.inspect_err(|_| vm.report_unraisable_in("Exception ignored in ssl PSK callback", &callback)).unwrap_or(0)
        as c_uint
}

/// Copies bytes to the room that OpenSSL passed a callback, and returns how many.
fn deliver(vm: &Vm, bytes: &[u8], space: *mut u8, room: c_uint) -> Result<usize> {
    if bytes.len() > room as usize {
        return Err(vm.value_error(format!("a PSK or its identity cannot be longer than {room} bytes")));
    }
    // SAFETY: there is room for this many.
    unsafe { space.copy_from(bytes.as_ptr(), bytes.len()) };
    Ok(bytes.len())
}

extern "C" fn client_key(
    ssl: *mut ffi::SSL,
    hint: *const c_char,
    identity: *mut c_char,
    identity_room: c_uint,
    key: *mut u8,
    key_room: c_uint,
) -> c_uint {
    ask_for_key(Connection::of(ssl).context.get().psk_client_callback.get(), hint, |vm, answer| {
        let Some([name, secret]) = answer.downcast::<Tuple>().map(Tuple::items) else {
            return Err(vm.type_error("the callback must return (identity, key)"));
        };
        let name = if name.is_none() { Default::default() } else { c_string(vm, vm.str(name)?.utf8(vm)?)? };
        deliver(vm, name.as_bytes_with_nul(), identity.cast(), identity_room)?;
        deliver(vm, Buffer::get(vm, secret)?.as_slice(), key, key_room)
    })
}

extern "C" fn server_key(ssl: *mut ffi::SSL, identity: *const c_char, key: *mut u8, room: c_uint) -> c_uint {
    let callback = Connection::of(ssl).context.get().psk_server_callback.get();
    ask_for_key(callback, identity, |vm, secret| deliver(vm, Buffer::get(vm, &secret)?.as_slice(), key, room))
}

fn callable_or_none(vm: &Vm, callback: &Value) -> Result<Option<Value>> {
    match callback {
        _ if callback.is_none() => Ok(None),
        _ if callback.class().has(Special::Call) => Ok(Some(callback.clone())),
        _ => Err(vm.type_error("callback must be callable")),
    }
}

#[methods(METHODS)]
impl Context {
    #[method]
    fn _set_alpn_protocols(&self, vm: &Vm, protos: Buffer) -> Result<()> {
        let list = protos.to_vec();
        check(vm, 1 - openssl!(SSL_CTX_set_alpn_protos(self.raw(), list.as_ptr(), list.len() as c_uint)))?;
        self.protocols.replace(list);
        openssl!(SSL_CTX_set_alpn_select_cb__fixed_rust(self.raw(), Some(choose_protocol), null_mut()));
        Ok(())
    }

    /// Called with a server's connection, the name that its client asked for, and this context.
    #[getter]
    fn sni_callback(&self) -> Option<Value> {
        self.name_callback.get()
    }

    #[setter]
    fn set_sni_callback(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let value = assigned(vm, value)?;
        if self.protocol == PROTOCOL_TLS_CLIENT {
            return Err(vm.value_error("sni_callback cannot be set on TLS_CLIENT context"));
        }
        self.name_callback.set(callable_or_none(vm, value)?);
        let callback = self.name_callback.is_set().then_some(receive_name as ffi::NameCallback);
        openssl!(SSL_CTX_callback_ctrl(self.raw(), ffi::SSL_CTRL_SET_TLSEXT_SERVERNAME_CB, callback));
        Ok(())
    }

    #[getter]
    fn _msg_callback(&self) -> Option<Value> {
        self.message_callback.get()
    }

    #[setter(name = "_msg_callback")]
    fn set_message_callback(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        callable_or_none(vm, assigned(vm, value)?).map(|callback| self.message_callback.set(callback))
    }

    /// The file that secrets are appended to, for debugging.
    #[getter]
    fn keylog_filename(&self) -> Option<Value> {
        self.key_log_name.get()
    }

    #[setter]
    fn set_keylog_filename(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let name = Some(assigned(vm, value)?).filter(|name| !name.is_none());
        self.key_log.take();
        self.key_log_name.set(None);
        let Some(name) = name else { return Ok(()) };
        let path = FsPath::new(vm, name)?;
        imugi_platform::audit!(vm, "open", name, "ab", 0)?;
        let open = || {
            let mut file =
                std::fs::File::options().append(true).create(true).open(OsStr::from_bytes(path.as_bytes()))?;
            if file.metadata()?.len() == 0 {
                writeln!(file, "# TLS secrets log file, generated by OpenSSL / Python")?;
            }
            Ok(file)
        };
        self.key_log.replace(Some(open().map_err(|error| vm.os_error(&error, &[name]))?));
        self.key_log_name.set(Some(name.clone()));
        openssl!(SSL_CTX_set_keylog_callback(self.raw(), Some(log_key)));
        Ok(())
    }

    /// Sets the function that takes a server's hint and returns (identity, key).
    #[method(signature = "(callback)")]
    fn set_psk_client_callback(&self, vm: &Vm, callback: &Value) -> Result<()> {
        if self.protocol == PROTOCOL_TLS_SERVER {
            return Err(Code::take().raise(vm, Some("Cannot add PSK client callback to a PROTOCOL_TLS_SERVER context")));
        }
        self.psk_client_callback.set(callable_or_none(vm, callback)?);
        openssl!(SSL_CTX_set_psk_client_callback(self.raw(), if callback.is_none() { None } else { Some(client_key) }));
        Ok(())
    }

    /// Sets the function that takes a client's identity and returns its key.
    #[method(signature = "(callback, identity_hint=None)")]
    fn set_psk_server_callback(&self, vm: &Vm, callback: &Value, identity_hint: Option<&Str>) -> Result<()> {
        if self.protocol == PROTOCOL_TLS_CLIENT {
            return Err(Code::take().raise(vm, Some("Cannot add PSK server callback to a PROTOCOL_TLS_CLIENT context")));
        }
        let hint = identity_hint.map(|hint| c_string(vm, hint.utf8(vm)?)).transpose()?;
        check(
            vm,
            openssl!(SSL_CTX_use_psk_identity_hint(self.raw(), hint.as_ref().map_or(null(), |hint| hint.as_ptr()))),
        )?;
        self.psk_server_callback.set(callable_or_none(vm, callback)?);
        openssl!(SSL_CTX_set_psk_server_callback(self.raw(), if callback.is_none() { None } else { Some(server_key) }));
        Ok(())
    }
}
