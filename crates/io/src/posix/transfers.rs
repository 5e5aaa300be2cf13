//! Moving bytes to and from several buffers at once, or between descriptors.

use std::ptr::{from_mut, null_mut};

use imugi_core::{Native, Result, Value, Vm, function, functions};
use imugi_scalars::Buffer;

pub static FUNCTIONS: &[&Native] = functions![readv, writev, preadv, pwritev, sendfile, splice, copy_file_range];

/// Buffers that are held in place, and the array that describes them to the system.
pub struct Vectors {
    pub entries: Vec<libc::iovec>,
    _held: Vec<Buffer>,
}

impl Vectors {
    pub fn new(vm: &Vm, buffers: &Value, is_written_to: bool) -> Result<Vectors> {
        let get = if is_written_to { Buffer::get_writable } else { Buffer::get };
        let held = vm.to_tuple(buffers)?.items().iter().map(|item| get(vm, item)).collect::<Result<Vec<_>>>()?;
        let describe = |bytes: &[u8]| libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        Ok(Vectors { entries: held.iter().map(Buffer::as_slice).map(describe).collect(), _held: held })
    }

    fn of_sequence(vm: &Vm, caller: &str, buffers: &Value, is_written_to: bool) -> Result<Vectors> {
        if !vm.is_sequence(buffers) {
            return Err(vm.type_error(format!("{caller}() arg 2 must be a sequence")));
        }
        Vectors::new(vm, buffers, is_written_to)
    }

    fn parts(&self) -> (*const libc::iovec, i32) {
        (self.entries.as_ptr(), self.entries.len().try_into().unwrap_or(i32::MAX))
    }
}

/// Reads into several buffers, and returns the number of bytes.
#[function]
fn readv(vm: &Vm, fd: i32, buffers: &Value) -> Result<isize> {
    let vectors = Vectors::of_sequence(vm, "readv", buffers, true)?;
    system!(vm, readv(fd, vectors.parts().0, vectors.parts().1))
}

/// Writes from several buffers, and returns the number of bytes.
#[function]
fn writev(vm: &Vm, fd: i32, buffers: &Value) -> Result<isize> {
    let vectors = Vectors::of_sequence(vm, "writev", buffers, false)?;
    system!(vm, writev(fd, vectors.parts().0, vectors.parts().1))
}

/// Like readv, at an offset and without moving.
#[function(signature = "(fd, buffers, offset, flags=0, /)")]
fn preadv(vm: &Vm, fd: i32, buffers: &Value, offset: i64, flags: i32) -> Result<isize> {
    let vectors = Vectors::of_sequence(vm, "preadv", buffers, true)?;
    system!(vm, preadv2(fd, vectors.parts().0, vectors.parts().1, offset, flags))
}

/// Like writev, at an offset and without moving.
#[function(signature = "(fd, buffers, offset, flags=0, /)")]
fn pwritev(vm: &Vm, fd: i32, buffers: &Value, offset: i64, flags: i32) -> Result<isize> {
    let vectors = Vectors::of_sequence(vm, "pwritev", buffers, false)?;
    system!(vm, pwritev2(fd, vectors.parts().0, vectors.parts().1, offset, flags))
}

fn byte_count(vm: &Vm, count: isize) -> Result<usize> {
    count.try_into().map_err(|_| vm.value_error("negative value for 'count' parameter"))
}

/// Null stands for the descriptor's own position.
fn position(offset: &mut Option<i64>) -> *mut i64 {
    offset.as_mut().map_or(null_mut(), from_mut)
}

/// Copies at most count bytes between descriptors, and returns how many.
#[function(signature = "(out_fd, in_fd, offset, count)")]
fn sendfile(vm: &Vm, out_fd: i32, in_fd: i32, offset: &Value, count: isize) -> Result<isize> {
    let convert = || vm.to_bounded(offset, i64::MIN.into(), i64::MAX.into(), "long").map(|offset| offset as i64);
    let mut offset = (!offset.is_none()).then(convert).transpose()?;
    system!(vm, sendfile(out_fd, in_fd, position(&mut offset), count as usize))
}

/// Moves at most count bytes into or out of a pipe, and returns how many.
#[function(signature = "(src, dst, count, offset_src=None, offset_dst=None, flags=0)")]
fn splice(vm: &Vm, src: i32, dst: i32, count: isize, from: Option<i64>, to: Option<i64>, flags: u32) -> Result<isize> {
    let (count, mut from, mut to) = (byte_count(vm, count)?, from, to);
    system!(vm, splice(src, position(&mut from), dst, position(&mut to), count, flags))
}

/// Copies at most count bytes between files, and returns how many.
#[function(signature = "(src, dst, count, offset_src=None, offset_dst=None)")]
fn copy_file_range(vm: &Vm, src: i32, dst: i32, count: isize, from: Option<i64>, to: Option<i64>) -> Result<isize> {
    let (count, mut from, mut to) = (byte_count(vm, count)?, from, to);
    system!(vm, copy_file_range(src, position(&mut from), dst, position(&mut to), count, 0))
}
