//! `SSLError` and its subclasses, made from OpenSSL's queue of errors.

use imugi_core::{
    Exception, IntoValue, MethodDescriptor, Module, Obj, Raised, Result, Str, Value, Vm, exc, methods, name,
};
use imugi_platform::{Base, ErrorClass, raise_code};

use crate::ffi;

pub static ERROR: ErrorClass = ErrorClass { name: "ssl.SSLError", bases: &[Base::Builtin(&exc::OSError)] };
const BASES: &[Base] = &[Base::Declared(&ERROR)];
static ZERO_RETURN: ErrorClass = ErrorClass { name: "ssl.SSLZeroReturnError", bases: BASES };
static WANT_READ: ErrorClass = ErrorClass { name: "ssl.SSLWantReadError", bases: BASES };
static WANT_WRITE: ErrorClass = ErrorClass { name: "ssl.SSLWantWriteError", bases: BASES };
static SYSCALL: ErrorClass = ErrorClass { name: "ssl.SSLSyscallError", bases: BASES };
static END_OF_FILE: ErrorClass = ErrorClass { name: "ssl.SSLEOFError", bases: BASES };
static VERIFICATION: ErrorClass = ErrorClass {
    name: "ssl.SSLCertVerificationError",
    bases: &[Base::Declared(&ERROR), Base::Builtin(&exc::ValueError)],
};

/// Python's addition to the results of `SSL_get_error`.
pub const SSL_ERROR_EOF: i32 = 8;

const CERTIFICATE_VERIFY_FAILED: i32 = 134;
const UNEXPECTED_EOF_WHILE_READING: i32 = 294;
const LIBRARY_SSL: i32 = 20;

const LIBRARIES: &[(i32, &str)] = &[
    (3, "BN"),
    (4, "RSA"),
    (5, "DH"),
    (6, "EVP"),
    (8, "OBJ"),
    (9, "PEM"),
    (10, "DSA"),
    (11, "X509"),
    (13, "ASN1"),
    (14, "CONF"),
    (15, "CRYPTO"),
    (16, "EC"),
    (LIBRARY_SSL, "SSL"),
    (32, "BIO"),
    (33, "PKCS7"),
    (34, "X509V3"),
    (35, "PKCS12"),
    (36, "RAND"),
    (57, "PROV"),
    (60, "OSSL_DECODER"),
];

#[methods(DESCRIPTION)]
impl Exception {
    #[method]
    fn __str__(&self, vm: &Vm) -> Result<Obj<Str>> {
        self.get_member("strerror").into_obj().or_else(|_| vm.str(self.args.get().as_value()))
    }
}

pub fn add_classes(vm: &Vm, module: &Module) -> Result<()> {
    let describe = MethodDescriptor::new(vm, exc::OSError.ready(), DESCRIPTION[0]);
    if !ERROR.class(vm)?.has_flag(imugi_core::type_flags::IMMUTABLE) {
        vm.set_attr(ERROR.class(vm)?.as_value(), name!("__str__"), describe.into())?;
    }
    ERROR.class(vm)?.set_flag(vm, imugi_core::type_flags::IMMUTABLE, true);
    let classes = [&ERROR, &ZERO_RETURN, &WANT_READ, &WANT_WRITE, &SYSCALL, &END_OF_FILE, &VERIFICATION];
    classes.into_iter().try_for_each(|class| class.add_to(vm, module))
}

/// One of OpenSSL's packed errors, or zero.
#[derive(Clone, Copy)]
pub struct Code(u64);

impl Code {
    /// The newest, after which the queue is empty.
    pub fn take() -> Code {
        let code = openssl!(ERR_peek_last_error());
        openssl!(ERR_clear_error());
        Code(code)
    }

    pub fn is(self, library: i32, reason: i32) -> bool {
        (ffi::ERR_GET_LIB(self.0), ffi::ERR_GET_REASON(self.0)) == (library, reason)
    }

    pub fn is_unexpected_end(self) -> bool {
        self.is(LIBRARY_SSL, UNEXPECTED_EOF_WHILE_READING)
    }

    fn text(self) -> Option<String> {
        ffi::string(openssl!(ERR_reason_error_string(self.0))).filter(|_| self.0 != 0)
    }

    /// The name of the reason's constant, as programs written for OpenSSL 3 expect it.
    fn reason(self) -> Option<String> {
        let text = self.text().filter(|text| !text.ends_with(" lib"))?.replace("ssl/tls alert", "tls alert");
        let text = text.strip_prefix("tls alert").map_or(text.clone(), |rest| format!("sslv3 alert{rest}"));
        Some(text.to_uppercase().replace([' ', '-'], "_"))
    }

    fn instance(self, vm: &Vm, class: &'static ErrorClass, number: i32, text: Option<&str>) -> Result<Value> {
        let library = LIBRARIES.iter().find(|known| known.0 == ffi::ERR_GET_LIB(self.0)).map(|known| known.1);
        let (reason, text) = (self.reason(), text.map(String::from).or(self.text()).unwrap_or("unknown error".into()));
        let message = match (library, &reason) {
            (Some(library), Some(reason)) => format!("[{library}: {reason}] {text}"),
            (Some(library), None) => format!("[{library}] {text}"),
            (None, _) => text,
        };
        let error = vm.call(class.class(vm)?.as_value(), &[number.into(), Str::new(vm, &message).into()])?;
        vm.set_attr(&error, name!("reason"), reason.into_result(vm)?)?;
        vm.set_attr(&error, name!("library"), library.into_result(vm)?).map(|()| error)
    }

    /// Raises this as an `SSLError`, or raises one with a text of our own.
    pub fn raise(self, vm: &Vm, text: Option<&str>) -> Raised {
        let code = if text.is_some() { Code(0) } else { self };
        let error = code.instance(vm, &ERROR, ffi::ERR_GET_REASON(code.0), text);
        error.map_or(Raised, |error| vm.raise_value(&error))
    }

    fn verification_error(self, vm: &Vm, ssl: *const ffi::SSL, host: &str) -> Result<Value> {
        let result = openssl!(SSL_get_verify_result(ssl));
        let message = match result as i32 {
            ffi::X509_V_ERR_HOSTNAME_MISMATCH => format!("Hostname mismatch, certificate is not valid for '{host}'."),
            ffi::X509_V_ERR_IP_ADDRESS_MISMATCH => {
                format!("IP address mismatch, certificate is not valid for '{host}'.")
            }
            _ => ffi::string(openssl!(X509_verify_cert_error_string(result))).unwrap_or_default(),
        };
        let text = format!("certificate verify failed: {message}");
        let error = self.instance(vm, &VERIFICATION, ffi::SSL_ERROR_SSL, Some(&text))?;
        vm.set_attr(&error, name!("verify_message"), message.into_result(vm)?)?;
        vm.set_attr(&error, name!("verify_code"), result.into()).map(|()| error)
    }

    /// Raises the failure of an operation on a connection. `kind` is from `SSL_get_error`.
    pub fn raise_for(self, vm: &Vm, kind: i32, ssl: *const ffi::SSL, host: &str) -> Raised {
        let (class, text) = match kind {
            ffi::SSL_ERROR_ZERO_RETURN => (&ZERO_RETURN, Some("TLS/SSL connection has been closed (EOF)")),
            ffi::SSL_ERROR_WANT_READ => (&WANT_READ, Some("The operation did not complete (read)")),
            ffi::SSL_ERROR_WANT_WRITE => (&WANT_WRITE, Some("The operation did not complete (write)")),
            SSL_ERROR_EOF => (&END_OF_FILE, Some("EOF occurred in violation of protocol")),
            _ if self.is(LIBRARY_SSL, CERTIFICATE_VERIFY_FAILED) => {
                return self.verification_error(vm, ssl, host).map_or(Raised, |error| vm.raise_value(&error));
            }
            ffi::SSL_ERROR_SYSCALL => (&SYSCALL, None),
            _ => (&ERROR, None),
        };
        self.instance(vm, class, kind, text).map_or(Raised, |error| vm.raise_value(&error))
    }

    pub fn is_none(self) -> bool {
        self.0 == 0
    }
}

/// For the functions that return 1 on success. A failed system call among the causes gives an `OSError`.
pub fn check(vm: &Vm, status: i32) -> Result<()> {
    if status == 1 {
        return Ok(());
    }
    let (newest, queue) = (openssl!(ERR_peek_last_error()), std::iter::repeat_with(|| openssl!(ERR_get_error())));
    let system = queue.take_while(|&code| code != 0).filter(|&code| ffi::ERR_GET_LIB(code) == ffi::ERR_LIB_SYS).last();
    Err(system.map_or_else(|| Code(newest).raise(vm, None), |code| raise_code(vm, ffi::ERR_GET_REASON(code), &[])))
}
