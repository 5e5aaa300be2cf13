//! The BIO between a connection and its socket, which never blocks even if the socket would.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_long, c_void};
use std::io::ErrorKind;
use std::sync::OnceLock;

use imugi_platform::attempt;

use crate::ffi;

#[derive(Default)]
pub struct Transport {
    /// Set before each operation, since the program may have closed the socket.
    pub fd: Cell<i32>,
    /// The number of the last system error, or zero.
    pub error: Cell<i32>,
    has_ended: Cell<bool>,
}

impl Transport {
    /// The transport must outlive the result.
    pub fn new_bio(&self) -> *mut ffi::BIO {
        static METHOD: OnceLock<usize> = OnceLock::new();
        let method = *METHOD.get_or_init(|| {
            let method = openssl!(BIO_meth_new(ffi::BIO_TYPE_NONE, c"socket".as_ptr()));
            openssl!(BIO_meth_set_read__fixed_rust(method, Some(read)));
            openssl!(BIO_meth_set_write__fixed_rust(method, Some(write)));
            openssl!(BIO_meth_set_ctrl__fixed_rust(method, Some(control)));
            method as usize
        });
        let bio = openssl!(BIO_new(method as _));
        assert!(!bio.is_null(), "out of memory");
        openssl!(BIO_set_data(bio, std::ptr::from_ref(self).cast_mut().cast()));
        openssl!(BIO_set_init(bio, 1));
        bio
    }

    fn of<'a>(bio: *mut ffi::BIO) -> &'a Transport {
        // SAFETY: only BIOs from `new_bio` have these callbacks, and their transport outlives them.
        unsafe { &*ffi::BIO_get_data(bio).cast() }
    }
}

fn transfer(bio: *mut ffi::BIO, direction: c_int, call: impl FnOnce(i32) -> std::io::Result<isize>) -> c_int {
    openssl!(BIO_clear_retry_flags(bio));
    call(Transport::of(bio).fd.get()).map_or_else(
        |error| {
            match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::Interrupted => {
                    openssl!(BIO_set_flags(bio, direction | ffi::BIO_FLAGS_SHOULD_RETRY))
                }
                _ => Transport::of(bio).error.set(error.raw_os_error().unwrap_or(libc::EIO)),
            }
            -1
        },
        |count| count as c_int,
    )
}

extern "C" fn read(bio: *mut ffi::BIO, space: *mut c_char, size: c_int) -> c_int {
    let count =
        transfer(bio, ffi::BIO_FLAGS_READ, |fd| attempt!(recv(fd, space.cast(), size as usize, libc::MSG_DONTWAIT)));
    Transport::of(bio).has_ended.set(count == 0);
    count
}

extern "C" fn write(bio: *mut ffi::BIO, bytes: *const c_char, size: c_int) -> c_int {
    transfer(bio, ffi::BIO_FLAGS_WRITE, |fd| attempt!(send(fd, bytes.cast(), size as usize, libc::MSG_DONTWAIT)))
}

extern "C" fn control(bio: *mut ffi::BIO, command: c_int, _: c_long, _: *mut c_void) -> c_long {
    (command == ffi::BIO_CTRL_FLUSH || command == ffi::BIO_CTRL_EOF && Transport::of(bio).has_ended.get()).into()
}
