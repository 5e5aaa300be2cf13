//! Thread-local storage for C.

use crate::prelude::*;

/// `Py_tss_t`.
#[derive(Default)]
#[repr(C)]
pub struct ThreadKey {
    is_created: c_int,
    key: libc::pthread_key_t,
}

#[api]
fn PyThread_tss_alloc() -> *mut ThreadKey {
    Box::into_raw(Box::default())
}

#[api]
fn PyThread_tss_free(key: Option<Box<ThreadKey>>) {
    key.into_iter().for_each(|mut key| PyThread_tss_delete(&mut key));
}

#[api]
fn PyThread_tss_is_created(key: &ThreadKey) -> c_int {
    key.is_created
}

#[api]
fn PyThread_tss_create(key: &mut ThreadKey) -> c_int {
    // SAFETY: the call only writes the key.
    key.is_created = c_int::from(key.is_created != 0 || unsafe { libc::pthread_key_create(&mut key.key, None) } == 0);
    key.is_created - 1
}

#[api]
fn PyThread_tss_delete(key: &mut ThreadKey) {
    if std::mem::take(&mut key.is_created) != 0 {
        // SAFETY: the key was created.
        unsafe { libc::pthread_key_delete(key.key) };
    }
}

#[api]
fn PyThread_tss_get(key: &ThreadKey) -> *mut c_void {
    // SAFETY: C has created the key.
    unsafe { libc::pthread_getspecific(key.key) }
}

#[api]
fn PyThread_tss_set(key: &ThreadKey, value: *const c_void) -> c_int {
    // SAFETY: C has created the key.
    -c_int::from(unsafe { libc::pthread_setspecific(key.key, value) } != 0)
}

/// The older interface names a key by its number.
fn numbered(key: libc::pthread_key_t) -> ThreadKey {
    ThreadKey { is_created: 1, key }
}

#[api]
fn PyThread_create_key() -> c_int {
    let mut key = ThreadKey::default();
    if PyThread_tss_create(&mut key) == 0 { key.key as c_int } else { -1 }
}

#[api]
fn PyThread_delete_key(key: u32) {
    PyThread_tss_delete(&mut numbered(key));
}

#[api]
fn PyThread_get_key_value(key: u32) -> *mut c_void {
    PyThread_tss_get(&numbered(key))
}

#[api]
fn PyThread_set_key_value(key: u32, value: *const c_void) -> c_int {
    PyThread_tss_set(&numbered(key), value)
}

#[api]
fn PyThread_delete_key_value(key: u32) {
    PyThread_set_key_value(key, std::ptr::null());
}

/// The system's keys survive a fork as they are.
#[api]
fn PyThread_ReInitTLS() {}
