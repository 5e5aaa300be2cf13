//! A context's own certificate and key, and the authorities that it trusts.

use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::ptr::{null, null_mut};

use imugi_bundle::DiskPath;
use imugi_core::{
    Bytes, Dict, IntoValue, Obj, Raised, Result, Special, Str, Tuple, Value, Vm, exc, function, methods, name,
};
use imugi_platform::FsPath;
use imugi_scalars::{Buffer, ByteArray, fs_decode};

use super::certificate;
use super::context::Context;
use super::errors::{Code, check};
use crate::ffi::{self, Owned};

const FILE_VARIABLE: &str = "SSL_CERT_FILE";
const FOLDER_VARIABLE: &str = "SSL_CERT_DIR";

/// The system's bundle and folder of authorities. The built-in OpenSSL's own defaults are not this machine's.
fn system_store() -> [OsString; 2] {
    let file = openssl_probe::probe().cert_file.unwrap_or("/etc/ssl/cert.pem".into());
    [file.into(), openssl_probe::candidate_cert_dirs().next().unwrap_or("/etc/ssl/certs".as_ref()).into()]
}

/// Returns the variable that overrides the default file of authorities, that file, and the same for the folder.
#[function]
pub fn get_default_verify_paths(vm: &Vm) -> Obj<Tuple> {
    let [file, folder] = system_store();
    let parts = [FILE_VARIABLE.as_bytes(), file.as_bytes(), FOLDER_VARIABLE.as_bytes(), folder.as_bytes()];
    Tuple::new(vm, parts.map(|part| fs_decode(vm, part).into()))
}

fn path(vm: &Vm, value: &Value, name: &str) -> Result<DiskPath> {
    let path = vm.suppress(&exc::TypeError, FsPath::new(vm, value))?;
    let path = path.ok_or_else(|| vm.type_error(format!("{name} should be a valid filesystem path")))?;
    DiskPath::new(path.as_bytes()).map_err(|error| vm.os_error(&error, &[&path.object]))
}

fn password_bytes(vm: &Vm, password: &Value, complaint: &str) -> Result<Vec<u8>> {
    match password.downcast::<Str>() {
        Some(text) => Ok(text.utf8(vm)?.into()),
        None if password.downcast::<Bytes>().is_some() || password.downcast::<ByteArray>().is_some() => {
            Ok(Buffer::get(vm, password)?.to_vec())
        }
        None => Err(vm.type_error(complaint)),
    }
}

/// A password, or the function that gives it.
struct Password<'a> {
    source: &'a Value,
    has_failed: bool,
}

impl Password<'_> {
    fn get(&self, vm: &Vm, room: usize) -> Result<Vec<u8>> {
        let password = match self.source.class().has(Special::Call) {
            true => password_bytes(vm, &vm.call(self.source, &[])?, "password callback must return a string")?,
            false => password_bytes(vm, self.source, "password should be a string or callable")?,
        };
        if password.len() > room {
            Err(vm.value_error(format!("password cannot be longer than {room} bytes")))
        } else {
            Ok(password)
        }
    }
}

extern "C" fn supply_password(space: *mut c_char, room: c_int, _is_writing: c_int, data: *mut c_void) -> c_int {
    // SAFETY: `load_cert_chain` passes its local, and is still running.
    let password = unsafe { &mut *data.cast::<Password<'_>>() };
    let bytes = if password.has_failed { Err(Raised) } else { password.get(Vm::current(), room as usize) };
    password.has_failed = bytes.is_err();
    bytes.map_or(-1, |bytes| {
        // SAFETY: there is room for this many.
        unsafe { space.copy_from(bytes.as_ptr().cast(), bytes.len()) };
        bytes.len() as c_int
    })
}

impl Context {
    fn store(&self) -> *mut ffi::X509_STORE {
        openssl!(SSL_CTX_get_cert_store(self.raw()))
    }

    /// Trusts the certificates in PEM text or DER bytes.
    fn load_data(&self, vm: &Vm, data: &Value) -> Result<()> {
        let (text, misuse) =
            (data.downcast::<Str>(), || vm.type_error("cadata should be an ASCII string or a bytes-like object"));
        let bytes = match text {
            Some(text) => text.as_ascii().ok_or_else(misuse)?.into(),
            None if Buffer::is_supported(data) => Buffer::get(vm, data)?.to_vec(),
            None => return Err(misuse()),
        };
        let length = Some(bytes.len() as c_int).filter(|&length| length > 0);
        let length = length.ok_or_else(|| vm.value_error("Empty certificate data"))?;
        let bio = Owned::new(openssl!(BIO_new_mem_buf(bytes.as_ptr().cast(), length)), ffi::BIO_free_all);
        let (bio, mut count) = (bio.ok_or_else(|| Code::take().raise(vm, None))?, 0);
        while openssl!(BIO_ctrl(bio.get(), ffi::BIO_CTRL_EOF, 0, null_mut())) == 0 {
            let x509 = match text {
                Some(_) => openssl!(PEM_read_bio_X509_AUX(bio.get(), null_mut(), None, null_mut())),
                None => openssl!(d2i_X509_bio(bio.get(), null_mut())),
            };
            let Some(x509) = Owned::new(x509, ffi::X509_free) else { break };
            check(vm, openssl!(X509_STORE_add_cert(self.store(), x509.get())))?;
            count += 1;
        }
        match Code::take() {
            code if count == 0 => {
                let cause = if text.is_some() { "no start line" } else { "not enough data" };
                Err(code.raise(vm, Some(&format!("{cause}: cadata does not contain a certificate"))))
            }
            code if code.is_none() || code.is(ffi::ERR_LIB_PEM, ffi::PEM_R_NO_START_LINE) => Ok(()),
            code => Err(code.raise(vm, None)),
        }
    }

    /// The store's certificates, and how many revocation lists it has.
    fn stored(&self) -> (Vec<*mut ffi::X509>, usize) {
        let objects = ffi::items::<ffi::X509_OBJECT>(openssl!(X509_STORE_get0_objects(self.store())));
        let (certificates, lists): (Vec<_>, Vec<_>) =
            objects.partition(|&object| openssl!(X509_OBJECT_get_type(object)) == 1);
        (certificates.into_iter().map(|object| openssl!(X509_OBJECT_get0_X509(object))).collect(), lists.len())
    }

    fn authorities(&self) -> impl Iterator<Item = *mut ffi::X509> {
        self.stored().0.into_iter().filter(|&x509| openssl!(X509_check_ca(x509)) != 0)
    }
}

#[methods(METHODS)]
impl Context {
    /// Loads the certificates to present, and their private key, which is in the same file by default.
    #[method(signature = "(certfile, keyfile=None, password=None)")]
    fn load_cert_chain(
        &self,
        vm: &Vm,
        certfile: &Value,
        keyfile: Option<&Value>,
        password: Option<&Value>,
    ) -> Result<()> {
        let (chain, key) = (path(vm, certfile, "certfile")?, path(vm, keyfile.unwrap_or(certfile), "keyfile")?);
        let mut password = password.map(|source| Password { source, has_failed: false });
        if let Some(password) = &mut password {
            (!password.source.class().has(Special::Call)).then(|| password.get(vm, usize::MAX)).transpose()?;
            openssl!(SSL_CTX_set_default_passwd_cb(self.raw(), Some(supply_password)));
            openssl!(SSL_CTX_set_default_passwd_cb_userdata(self.raw(), std::ptr::from_mut(password).cast()));
        }
        let is_loaded = openssl!(SSL_CTX_use_certificate_chain_file(self.raw(), chain.as_ptr())) == 1
            && openssl!(SSL_CTX_use_PrivateKey_file(self.raw(), key.as_ptr(), ffi::SSL_FILETYPE_PEM)) == 1
            && openssl!(SSL_CTX_check_private_key(self.raw())) == 1;
        openssl!(SSL_CTX_set_default_passwd_cb(self.raw(), None));
        openssl!(SSL_CTX_set_default_passwd_cb_userdata(self.raw(), null_mut()));
        if password.is_some_and(|password| password.has_failed) {
            Code::take();
            return Err(Raised);
        }
        check(vm, is_loaded.into())
    }

    /// Trusts the authorities in a file, a folder, or text or bytes.
    #[method(signature = "(cafile=None, capath=None, cadata=None)")]
    fn load_verify_locations(
        &self,
        vm: &Vm,
        cafile: Option<&Value>,
        capath: Option<&Value>,
        cadata: Option<&Value>,
    ) -> Result<()> {
        if cafile.or(capath).or(cadata).is_none() {
            return Err(vm.type_error("cafile, capath and cadata cannot be all omitted"));
        }
        let file = cafile.map(|file| path(vm, file, "cafile")).transpose()?;
        let folder = capath.map(|folder| path(vm, folder, "capath")).transpose()?;
        cadata.map(|data| self.load_data(vm, data)).transpose()?;
        match [&file, &folder].map(|path| path.as_ref().map_or(null(), DiskPath::as_ptr)) {
            [file, folder] if file.is_null() && folder.is_null() => Ok(()),
            [file, folder] => check(vm, openssl!(SSL_CTX_load_verify_locations(self.raw(), file, folder))),
        }
    }

    /// Trusts the system's authorities, or those that SSL_CERT_FILE and SSL_CERT_DIR name.
    #[method]
    fn set_default_verify_paths(&self) {
        let [file, folder] = system_store();
        let [file, folder] = [(FILE_VARIABLE, file), (FOLDER_VARIABLE, folder)].map(|(variable, default)| {
            CString::new(std::env::var_os(variable).unwrap_or(default).into_vec()).unwrap_or_default()
        });
        // Either may be missing.
        openssl!(SSL_CTX_load_verify_locations(self.raw(), file.as_ptr(), null()));
        openssl!(SSL_CTX_load_verify_locations(self.raw(), null(), folder.as_ptr()));
        Code::take();
    }

    /// Loads the parameters for Diffie-Hellman exchanges from a PEM file.
    #[method]
    fn load_dh_params(&self, vm: &Vm, path: &Value) -> Result<()> {
        let path = FsPath::new(vm, path)?;
        imugi_platform::audit!(vm, "open", &path.object, "rb", 0)?;
        let text = std::fs::read(std::ffi::OsStr::from_bytes(path.as_bytes()))
            .map_err(|error| vm.os_error(&error, &[&path.object]))?;
        let bio = ffi::memory_bio();
        openssl!(BIO_write(bio.get(), text.as_ptr().cast(), text.len() as c_int));
        let parameters =
            Owned::new(openssl!(PEM_read_bio_DHparams(bio.get(), null_mut(), None, null_mut())), ffi::DH_free);
        let parameters = parameters.ok_or_else(|| Code::take().raise(vm, None))?;
        check(vm, openssl!(SSL_CTX_set_tmp_dh(self.raw(), parameters.get())) as i32)
    }

    /// Counts the certificates, authorities and revocation lists that are loaded.
    #[method]
    fn cert_store_stats(&self, vm: &Vm) -> Obj<Dict> {
        let ((certificates, lists), statistics) = (self.stored(), Dict::new(vm));
        statistics.set_str(name!("x509"), certificates.len().into());
        statistics.set_str(name!("crl"), lists.into());
        statistics.set_str(name!("x509_ca"), self.authorities().count().into());
        statistics
    }

    /// The authorities that are loaded, as dicts or as DER bytes.
    #[method(signature = "(binary_form=False)")]
    fn get_ca_certs(&self, vm: &Vm, binary_form: bool) -> Result<Vec<Value>> {
        let present = |x509| match binary_form {
            true => certificate::to_der(x509).into_result(vm),
            false => certificate::describe(vm, x509).into_result(vm),
        };
        self.authorities().map(present).collect()
    }
}
