//! Certificates, and the dicts that describe them.

use std::ffi::c_void;
use std::net::Ipv4Addr;
use std::ptr::null_mut;

use imugi_core::{Dict, Header, IntoValue, Obj, Result, Str, Tuple, Value, Vm, class, function, methods, name};
use imugi_platform::FsPath;

use super::errors::{Code, ERROR};
use super::object_text;
use crate::ffi::{self, Owned};

const XN_FLAG_RFC2253: u64 = 0x111_0317;

#[class(name = "_ssl.Certificate", methods = [CERTIFICATE])]
pub struct Certificate {
    x509: Owned<ffi::X509>,
}

fn text(vm: &Vm, bytes: &[u8]) -> Value {
    Str::new(vm, &String::from_utf8_lossy(bytes)).into()
}

fn string_bytes(string: *const c_void) -> Vec<u8> {
    ffi::bytes(openssl!(ASN1_STRING_get0_data(string.cast())), openssl!(ASN1_STRING_length(string.cast())))
}

/// A tuple of the name's parts, each a tuple of (attribute, value).
fn distinguished_name(vm: &Vm, name: *const ffi::X509_NAME) -> Result<Value> {
    let mut attributes = Vec::new();
    for index in 0..openssl!(X509_NAME_entry_count(name)) {
        let (entry, mut utf8) = (openssl!(X509_NAME_get_entry(name, index)), null_mut());
        let length = openssl!(ASN1_STRING_to_UTF8(&raw mut utf8, ffi::X509_NAME_ENTRY_get_data(entry)));
        if length < 0 {
            return Err(Code::take().raise(vm, None));
        }
        let (key, value) = (object_text(openssl!(X509_NAME_ENTRY_get_object(entry)), false), ffi::bytes(utf8, length));
        openssl!(OPENSSL_free(utf8.cast()));
        attributes.push((openssl!(X509_NAME_ENTRY_set(entry)), (key, text(vm, &value)).into_result(vm)?));
    }
    let parts = attributes.chunk_by(|left, right| left.0 == right.0);
    let parts = parts.map(|part| Tuple::new(vm, part.iter().map(|attribute| attribute.1.clone())).into());
    Ok(Tuple::new(vm, parts.collect::<Vec<Value>>()).into())
}

fn address_text(address: &[u8]) -> String {
    let groups = address.as_chunks().0.iter().map(|&group| format!("{:X}", u16::from_be_bytes(group)));
    match <[u8; 4]>::try_from(address) {
        Ok(octets) => Ipv4Addr::from(octets).to_string(),
        _ if address.len() == 16 => groups.collect::<Vec<_>>().join(":"),
        _ => "<invalid>".into(),
    }
}

fn general_name(vm: &Vm, name: &ffi::GENERAL_NAME) -> Result<Value> {
    let kinds =
        ["othername", "email", "DNS", "X400Name", "DirName", "EdiPartyName", "URI", "IP Address", "Registered ID"];
    let value = match name.kind {
        // The whole string counts, so that a null inside it cannot hide the rest.
        ffi::GEN_EMAIL | ffi::GEN_DNS | ffi::GEN_URI => text(vm, &string_bytes(name.value)),
        ffi::GEN_DIRNAME => distinguished_name(vm, name.value.cast())?,
        ffi::GEN_IPADD => address_text(&string_bytes(name.value)).into_result(vm)?,
        ffi::GEN_RID => object_text(name.value.cast(), false).into_result(vm)?,
        _ => name!("<unsupported>").into(),
    };
    (*kinds.get(name.kind as usize).unwrap_or(&"unknown"), value).into_result(vm)
}

/// Calls `visit` with each item of an extension that is a stack of `T`, and which `free` frees.
fn each_in_extension<T>(
    x509: *const ffi::X509,
    nid: i32,
    free: unsafe extern "C" fn(*mut c_void),
    visit: impl FnMut(&T),
) {
    if let Some(stack) = Owned::new(openssl!(X509_get_ext_d2i(x509, nid, null_mut(), null_mut())), free) {
        // SAFETY: the stack owns its items.
        ffi::items::<T>(stack.get()).filter_map(|item| unsafe { item.as_ref() }).for_each(visit);
    }
}

fn uri(vm: &Vm, name: *const ffi::GENERAL_NAME) -> Option<Value> {
    // SAFETY: callers pass names that a live extension owns.
    unsafe { name.as_ref() }.filter(|name| name.kind == ffi::GEN_URI).map(|name| text(vm, &string_bytes(name.value)))
}

/// What `getpeercert` returns.
pub fn describe(vm: &Vm, x509: *mut ffi::X509) -> Result<Obj<Dict>> {
    let (info, time) = (Dict::new(vm), |time| text(vm, &ffi::printed(|bio| openssl!(ASN1_TIME_print(bio, time)))));
    let serial = ffi::printed(|bio| openssl!(i2a_ASN1_INTEGER(bio, ffi::X509_get_serialNumber(x509))));
    info.set_str(name!("subject"), distinguished_name(vm, openssl!(X509_get_subject_name(x509)))?);
    info.set_str(name!("issuer"), distinguished_name(vm, openssl!(X509_get_issuer_name(x509)))?);
    info.set_str(name!("version"), (openssl!(X509_get_version(x509)) + 1).into());
    info.set_str(name!("serialNumber"), text(vm, &serial));
    info.set_str(name!("notBefore"), time(openssl!(X509_getm_notBefore(x509))));
    info.set_str(name!("notAfter"), time(openssl!(X509_getm_notAfter(x509))));

    let (mut names, mut responders, mut issuers, mut lists) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    each_in_extension(x509, ffi::NID_subject_alt_name, ffi::GENERAL_NAMES_free, |name| {
        names.push(general_name(vm, name))
    });
    each_in_extension(
        x509,
        ffi::NID_info_access,
        ffi::AUTHORITY_INFO_ACCESS_free,
        |access: &ffi::ACCESS_DESCRIPTION| match openssl!(OBJ_obj2nid(access.method)) {
            ffi::NID_ad_OCSP => responders.extend(uri(vm, access.location)),
            ffi::NID_ad_ca_issuers => issuers.extend(uri(vm, access.location)),
            _ => {}
        },
    );
    each_in_extension(x509, ffi::NID_crl_distribution_points, ffi::CRL_DIST_POINTS_free, |point: &ffi::DIST_POINT| {
        // SAFETY: the name is null, or the point owns it.
        let full_name = unsafe { point.name.as_ref() }.filter(|name| name.kind == 0);
        lists.extend(full_name.into_iter().flat_map(|name| ffi::items(name.value)).filter_map(|name| uri(vm, name)));
    });
    let names = names.into_iter().collect::<Result<_>>()?;
    let extensions =
        [("subjectAltName", names), ("OCSP", responders), ("caIssuers", issuers), ("crlDistributionPoints", lists)];
    for (key, values) in extensions.into_iter().filter(|extension| !extension.1.is_empty()) {
        info.set_str(Str::intern(key), Tuple::new(vm, values).into());
    }
    Ok(info)
}

pub fn to_der(x509: *mut ffi::X509) -> Vec<u8> {
    ffi::printed(|bio| openssl!(i2d_X509_bio(bio, x509)))
}

/// Describes the certificate in a PEM file.
#[function]
pub fn _test_decode_cert(vm: &Vm, path: &Value) -> Result<Obj<Dict>> {
    let path = FsPath::new(vm, path)?;
    let file = Owned::new(openssl!(BIO_new_file(path.as_ptr(), c"rb".as_ptr())), ffi::BIO_free_all);
    let x509 = file.and_then(|file| {
        Owned::new(openssl!(PEM_read_bio_X509(file.get(), null_mut(), None, null_mut())), ffi::X509_free)
    });
    Code::take();
    describe(vm, x509.ok_or_else(|| ERROR.raise(vm, "Error decoding PEM-encoded file"))?.get())
}

impl Certificate {
    /// Takes another reference to `x509`.
    pub fn share(vm: &Vm, x509: *mut ffi::X509) -> Option<Value> {
        let x509 = Owned::new(x509, ffi::X509_free)?;
        openssl!(X509_up_ref(x509.get()));
        Some(vm.alloc(Certificate { head: Header::new(), x509 }).into())
    }
}

#[methods(CERTIFICATE)]
impl Certificate {
    /// The certificate as PEM text or DER bytes.
    #[method(signature = "(format=1)")]
    fn public_bytes(&self, vm: &Vm, format: i32) -> Result<Value> {
        match format {
            1 => Ok(text(vm, &ffi::printed(|bio| openssl!(PEM_write_bio_X509(bio, self.x509.get()))))),
            0x101 => Ok(text(vm, &ffi::printed(|bio| openssl!(PEM_write_bio_X509_AUX(bio, self.x509.get()))))),
            2 => to_der(self.x509.get()).into_result(vm),
            _ => Err(vm.value_error("Unsupported format")),
        }
    }

    /// A dict like getpeercert's.
    #[method]
    fn get_info(&self, vm: &Vm) -> Result<Obj<Dict>> {
        describe(vm, self.x509.get())
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let subject = openssl!(X509_get_subject_name(self.x509.get()));
        let subject = ffi::printed(|bio| openssl!(X509_NAME_print_ex(bio, subject, 0, XN_FLAG_RFC2253)));
        Ok(format!("<_ssl.Certificate {}>", vm.repr(&text(vm, &subject))?))
    }

    #[method]
    fn __eq__(&self, other: &Value) -> Value {
        let is_equal = |other: &Certificate| (openssl!(X509_cmp(self.x509.get(), other.x509.get())) == 0).into();
        other.downcast().map_or_else(Value::not_implemented, is_equal)
    }

    #[method]
    fn __hash__(&self) -> u64 {
        openssl!(X509_subject_name_hash(self.x509.get()))
    }
}
