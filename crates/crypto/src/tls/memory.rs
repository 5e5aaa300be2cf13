//! `MemoryBIO`: a queue of bytes between a connection and its program.

use imugi_core::{Header, Obj, Result, Type, Vm, class, methods};
use imugi_scalars::Buffer;

use super::errors::{Code, ERROR};
use crate::ffi::{self, Owned};

const BIO_CTRL_PENDING: i32 = 10;
const BIO_C_SET_BUF_MEM_EOF_RETURN: i32 = 130;

/// A buffer in memory that a connection can use in place of a socket.
#[class(name = "_ssl.MemoryBIO", methods = [MEMORY])]
pub struct MemoryBio {
    bio: Owned<ffi::BIO>,
    is_closed: std::cell::Cell<bool>,
}

impl MemoryBio {
    /// A new reference, for a connection to take over.
    pub fn share(&self) -> *mut ffi::BIO {
        openssl!(BIO_up_ref(self.bio.get()));
        self.bio.get()
    }

    fn control(&self, command: i32, argument: i64) -> i64 {
        openssl!(BIO_ctrl(self.bio.get(), command, argument, std::ptr::null_mut()))
    }
}

#[methods(MEMORY)]
impl MemoryBio {
    #[method]
    fn __new__(_class: &Type, vm: &Vm) -> Obj<MemoryBio> {
        let memory = vm.alloc(MemoryBio { head: Header::new(), bio: ffi::memory_bio(), is_closed: false.into() });
        // Being empty is not the end, until `write_eof`.
        memory.control(BIO_C_SET_BUF_MEM_EOF_RETURN, -1);
        memory
    }

    /// Takes at most size bytes, by default all of them.
    #[method(signature = "(size=-1, /)")]
    fn read(&self, size: i32) -> Vec<u8> {
        let size = (size as u32).min(self.pending().min(i32::MAX.into()) as u32);
        let mut bytes = vec![0_u8; size as usize];
        openssl!(BIO_read(self.bio.get(), bytes.as_mut_ptr().cast(), size as i32));
        bytes
    }

    /// Adds bytes, and returns how many.
    #[method]
    fn write(&self, vm: &Vm, b: Buffer) -> Result<i32> {
        let size =
            b.len().try_into().map_err(|_| vm.overflow_error(format!("string longer than {} bytes", i32::MAX)))?;
        if self.is_closed.get() {
            return Err(ERROR.raise(vm, "cannot write() after write_eof()"));
        }
        let count = openssl!(BIO_write(self.bio.get(), b.as_slice().as_ptr().cast(), size));
        if count < 0 { Err(Code::take().raise(vm, None)) } else { Ok(count) }
    }

    /// Says that nothing more will be written.
    #[method]
    fn write_eof(&self) {
        self.is_closed.set(true);
        self.control(BIO_C_SET_BUF_MEM_EOF_RETURN, 0);
    }

    /// How many bytes there are.
    #[getter]
    fn pending(&self) -> i64 {
        self.control(BIO_CTRL_PENDING, 0)
    }

    /// Whether everything has been read, after write_eof.
    #[getter]
    fn eof(&self) -> bool {
        self.is_closed.get() && self.pending() == 0
    }
}
