//! `_SSLContext`: the settings that connections are made with.

use std::cell::{Cell, RefCell};
use std::ptr::null_mut;

use imugi_core::{Dict, Field, Header, Obj, Result, Str, Type, Value, Vm, class, exc, methods};
use imugi_platform::{FsPath, c_string};

use super::ciphers;
use super::errors::{Code, ERROR, check};
use crate::ffi::{self, Owned};

const PROTOCOL_TLS: i32 = 2;
pub const PROTOCOL_TLS_CLIENT: i32 = 16;
pub const PROTOCOL_TLS_SERVER: i32 = 17;

const CERT_NONE: i32 = 0;
const CERT_REQUIRED: i32 = 2;
/// OpenSSL's modes for `CERT_NONE`, `CERT_OPTIONAL` and `CERT_REQUIRED`.
const VERIFY_MODES: [i32; 3] = [0, ffi::SSL_VERIFY_PEER, ffi::SSL_VERIFY_PEER | ffi::SSL_VERIFY_FAIL_IF_NO_PEER_CERT];

/// `OP_ALL`, `OP_NO_SSLv3`, `OP_NO_COMPRESSION` and `OP_CIPHER_SERVER_PREFERENCE`.
const DEFAULT_OPTIONS: u64 = 0x8000_0050 | 0x200_0000 | 0x2_0000 | 0x40_0000;
/// The `OP_NO_SSL*` and `OP_NO_TLS*` options.
const VERSION_OPTIONS: u64 = 0x3e00_0000;

#[class(
    name = "_ssl._SSLContext",
    methods = [CONTEXT, super::credentials::METHODS, super::callbacks::METHODS, super::connection::WRAPPERS],
    subclassable,
    gc
)]
pub struct Context {
    raw: Owned<ffi::SSL_CTX>,
    pub protocol: i32,
    pub checks_hostname: Cell<bool>,
    pub host_flags: Cell<u32>,
    pub authenticates_later: Cell<bool>,
    /// In ALPN's wire format.
    pub protocols: RefCell<Vec<u8>>,
    pub name_callback: Field<Option<Value>>,
    pub message_callback: Field<Option<Value>>,
    pub psk_client_callback: Field<Option<Value>>,
    pub psk_server_callback: Field<Option<Value>>,
    pub key_log_name: Field<Option<Value>>,
    #[untraced]
    pub key_log: RefCell<Option<std::fs::File>>,
}

/// A setter's value, which is missing when the attribute is being deleted.
pub fn assigned<T>(vm: &Vm, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| vm.attribute_error("attribute cannot be deleted"))
}

impl Context {
    pub fn raw(&self) -> *mut ffi::SSL_CTX {
        self.raw.get()
    }

    fn control(&self, command: i32, argument: i64) -> i64 {
        openssl!(SSL_CTX_ctrl(self.raw(), command, argument, null_mut()))
    }

    fn parameters(&self) -> *mut ffi::X509_VERIFY_PARAM {
        openssl!(SSL_CTX_get0_param(self.raw()))
    }

    fn limit_version(&self, vm: &Vm, command: i32, version: Option<i32>) -> Result<()> {
        let version = assigned(vm, version)?;
        if ![PROTOCOL_TLS, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER].contains(&self.protocol) {
            return Err(
                vm.value_error("The context's protocol doesn't support modification of highest and lowest version.")
            );
        }
        let version = match (version, command == ffi::SSL_CTRL_SET_MIN_PROTO_VERSION) {
            (-2, true) | (-1, false) => 0,
            (-2, false) => ffi::TLS1_VERSION,
            (-1, true) => ffi::TLS1_3_VERSION,
            (0x300..=0x302, _) => {
                let name = ["SSLv3", "TLSv1", "TLSv1_1"][version as usize - 0x300];
                vm.warn(&exc::DeprecationWarning, &format!("ssl.TLSVersion.{name} is deprecated"), 2)?;
                // The oldest that this OpenSSL has.
                version.max(ffi::TLS1_VERSION)
            }
            (0x303 | 0x304, _) => version,
            _ => return Err(vm.value_error(format!("Unsupported TLS/SSL version {version:#x}"))),
        };
        self.control(command, version.into());
        Ok(())
    }
}

#[methods(CONTEXT)]
impl Context {
    #[method]
    fn __new__(class: &Type, vm: &Vm, protocol: i32) -> Result<Obj<Context>> {
        let (method, versions, old_name) = match protocol {
            PROTOCOL_TLS_CLIENT => (openssl!(TLS_client_method()), [ffi::TLS1_2_VERSION, 0], None),
            PROTOCOL_TLS_SERVER => (openssl!(TLS_server_method()), [ffi::TLS1_2_VERSION, 0], None),
            PROTOCOL_TLS => (openssl!(TLS_method()), [ffi::TLS1_2_VERSION, 0], Some("")),
            3..=5 => {
                (openssl!(TLS_method()), [0x2fe + protocol; 2], Some(["v1", "v1_1", "v1_2"][protocol as usize - 3]))
            }
            _ => return Err(vm.value_error(format!("invalid or unsupported protocol version {protocol}"))),
        };
        if let Some(name) = old_name {
            vm.warn(&exc::DeprecationWarning, &format!("ssl.PROTOCOL_TLS{name} is deprecated"), 2)?;
        }
        let raw =
            Owned::new(openssl!(SSL_CTX_new(method)), ffi::SSL_CTX_free).ok_or_else(|| Code::take().raise(vm, None))?;
        let context = Context {
            head: Header::new(),
            raw,
            protocol,
            checks_hostname: Cell::new(false),
            host_flags: Cell::new(0),
            authenticates_later: Cell::new(false),
            protocols: RefCell::default(),
            name_callback: Field::empty(),
            message_callback: Field::empty(),
            psk_client_callback: Field::empty(),
            psk_server_callback: Field::empty(),
            key_log_name: Field::empty(),
            key_log: RefCell::default(),
        };
        let context = vm.alloc_as(class, context)?;
        context.set_check_hostname(vm, Some(protocol == PROTOCOL_TLS_CLIENT))?;
        context.set_host_flags(vm, Some(ffi::X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS))?;
        context.control(ffi::SSL_CTRL_SET_MIN_PROTO_VERSION, versions[0].into());
        context.control(ffi::SSL_CTRL_SET_MAX_PROTO_VERSION, versions[1].into());
        context.control(ffi::SSL_CTRL_MODE, ffi::SSL_MODE_RELEASE_BUFFERS);
        openssl!(SSL_CTX_set_options(context.raw(), DEFAULT_OPTIONS));
        openssl!(X509_VERIFY_PARAM_set_flags(context.parameters(), ffi::X509_V_FLAG_TRUSTED_FIRST));
        check(vm, openssl!(SSL_CTX_set_cipher_list(context.raw(), ciphers::DEFAULT.as_ptr()))).map(|()| context)
    }

    #[getter(name = "protocol")]
    fn get_protocol(&self) -> i32 {
        self.protocol
    }

    #[getter]
    fn check_hostname(&self) -> bool {
        self.checks_hostname.get()
    }

    #[setter]
    fn set_check_hostname(&self, vm: &Vm, value: Option<bool>) -> Result<()> {
        self.checks_hostname.set(assigned(vm, value)?);
        let is_futile = self.checks_hostname.get() && self.verify_mode() == CERT_NONE;
        if is_futile { self.set_verify_mode(vm, Some(CERT_REQUIRED)) } else { Ok(()) }
    }

    #[getter]
    fn verify_mode(&self) -> i32 {
        let mode = openssl!(SSL_CTX_get_verify_mode(self.raw())) & VERIFY_MODES[2];
        mode.count_ones() as i32
    }

    #[setter]
    fn set_verify_mode(&self, vm: &Vm, value: Option<i32>) -> Result<()> {
        let mode = assigned(vm, value)?;
        if mode == CERT_NONE && self.checks_hostname.get() {
            return Err(vm.value_error("Cannot set verify_mode to CERT_NONE when check_hostname is enabled."));
        }
        let mode = *VERIFY_MODES.get(mode as usize).ok_or_else(|| vm.value_error("invalid value for verify_mode"))?;
        openssl!(SSL_CTX_set_verify(self.raw(), mode, None));
        Ok(())
    }

    #[getter]
    fn verify_flags(&self) -> u64 {
        openssl!(X509_VERIFY_PARAM_get_flags(self.parameters()))
    }

    #[setter]
    fn set_verify_flags(&self, vm: &Vm, value: Option<u64>) -> Result<()> {
        let flags = assigned(vm, value)?;
        check(vm, openssl!(X509_VERIFY_PARAM_clear_flags(self.parameters(), !flags)))?;
        check(vm, openssl!(X509_VERIFY_PARAM_set_flags(self.parameters(), flags)))
    }

    #[getter]
    fn _host_flags(&self) -> u32 {
        self.host_flags.get()
    }

    #[setter(name = "_host_flags")]
    fn set_host_flags(&self, vm: &Vm, value: Option<u32>) -> Result<()> {
        assigned(vm, value).map(|flags| self.host_flags.set(flags))
    }

    #[getter]
    fn options(&self) -> u64 {
        openssl!(SSL_CTX_get_options(self.raw()))
    }

    #[setter]
    fn set_options(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let value = assigned(vm, value)?;
        if vm.to_clamped_index(value)? < 0 {
            return Err(vm.value_error("Cannot convert negative int"));
        }
        let options = vm.to_bounded(value, 0, u64::MAX.into(), "uint64_t")? as u64;
        if options & !self.options() & VERSION_OPTIONS != 0 {
            vm.warn(&exc::DeprecationWarning, "ssl.OP_NO_SSL*/ssl.OP_NO_TLS* options are deprecated", 2)?;
        }
        openssl!(SSL_CTX_clear_options(self.raw(), !options));
        openssl!(SSL_CTX_set_options(self.raw(), options));
        Ok(())
    }

    #[getter]
    fn minimum_version(&self) -> i64 {
        Some(self.control(ffi::SSL_CTRL_GET_MIN_PROTO_VERSION, 0)).filter(|&version| version != 0).unwrap_or(-2)
    }

    #[setter]
    fn set_minimum_version(&self, vm: &Vm, value: Option<i32>) -> Result<()> {
        self.limit_version(vm, ffi::SSL_CTRL_SET_MIN_PROTO_VERSION, value)
    }

    #[getter]
    fn maximum_version(&self) -> i64 {
        Some(self.control(ffi::SSL_CTRL_GET_MAX_PROTO_VERSION, 0)).filter(|&version| version != 0).unwrap_or(-1)
    }

    #[setter]
    fn set_maximum_version(&self, vm: &Vm, value: Option<i32>) -> Result<()> {
        self.limit_version(vm, ffi::SSL_CTRL_SET_MAX_PROTO_VERSION, value)
    }

    /// How many session tickets a TLS 1.3 server sends.
    #[getter]
    fn num_tickets(&self) -> usize {
        openssl!(SSL_CTX_get_num_tickets(self.raw()))
    }

    #[setter]
    fn set_num_tickets(&self, vm: &Vm, value: Option<i64>) -> Result<()> {
        let count = assigned(vm, value)?.try_into().map_err(|_| vm.value_error("value must be non-negative"))?;
        if self.protocol != PROTOCOL_TLS_SERVER {
            return Err(vm.value_error("SSLContext is not a server context."));
        }
        check(vm, openssl!(SSL_CTX_set_num_tickets(self.raw(), count)))
    }

    #[getter]
    fn post_handshake_auth(&self) -> bool {
        self.authenticates_later.get()
    }

    #[setter]
    fn set_post_handshake_auth(&self, vm: &Vm, value: Option<bool>) -> Result<()> {
        assigned(vm, value).map(|is_on| self.authenticates_later.set(is_on))
    }

    #[getter]
    fn security_level(&self) -> i32 {
        openssl!(SSL_CTX_get_security_level(self.raw()))
    }

    /// Chooses the cipher suites for TLS 1.2, by a list in OpenSSL's format.
    #[method]
    fn set_ciphers(&self, vm: &Vm, cipherlist: &str) -> Result<()> {
        let list = c_string(vm, cipherlist)?;
        let status = openssl!(SSL_CTX_set_cipher_list(self.raw(), list.as_ptr()));
        Code::take();
        if status == 1 { Ok(()) } else { Err(ERROR.raise(vm, "No cipher can be selected.")) }
    }

    /// Describes the cipher suites that are enabled, the preferred ones first.
    #[method]
    fn get_ciphers(&self, vm: &Vm) -> Result<Vec<Value>> {
        ffi::items(openssl!(SSL_CTX_get_ciphers(self.raw()))).map(|cipher| ciphers::describe(vm, cipher)).collect()
    }

    /// Chooses the curve for the exchange of keys.
    #[method]
    fn set_ecdh_curve(&self, vm: &Vm, name: &Value) -> Result<()> {
        let encoded = FsPath::new(vm, name)?;
        let mut nid = openssl!(OBJ_sn2nid(encoded.as_ptr()));
        if nid == 0 {
            return Err(vm.value_error(format!("unknown elliptic curve name {}", vm.repr(name)?)));
        }
        const SSL_CTRL_SET_GROUPS: i32 = 91;
        check(vm, openssl!(SSL_CTX_ctrl(self.raw(), SSL_CTRL_SET_GROUPS, 1, (&raw mut nid).cast())) as i32)
    }

    /// Counts of the sessions that were made and reused.
    #[method]
    fn session_stats(&self, vm: &Vm) -> Obj<Dict> {
        const NAMES: &str =
            "number connect connect_good connect_renegotiate accept accept_good accept_renegotiate hits";
        let statistics = Dict::new(vm);
        // OpenSSL's commands, from `SSL_CTRL_SESS_NUMBER` on.
        for (name, command) in NAMES.split(' ').zip(20..).chain([("misses", 29), ("timeouts", 30), ("cache_full", 31)])
        {
            statistics.set_str(Str::intern(name), self.control(command, 0).into());
        }
        statistics
    }
}
