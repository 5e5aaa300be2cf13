//! The calls on file descriptors. New descriptors are not inherited by other programs (PEP 446).

use imugi_core::{Native, Result, Value, Vm, function, functions};
use imugi_scalars::Buffer;
use system::{Descriptor, FsPath, Id, Plain, Target, base, check_code};

use super::files;
use super::records::{TERMINAL_SIZE, stat_result};

pub static FUNCTIONS: &[&Native] = functions![
    open,
    close,
    closerange,
    dup,
    dup2,
    pipe,
    pipe2,
    read,
    readinto,
    write,
    pread,
    pwrite,
    lseek,
    fstat,
    fstatvfs,
    fsync,
    fdatasync,
    ftruncate,
    fchdir,
    fchmod,
    fchown,
    isatty,
    device_encoding,
    get_terminal_size,
    get_inheritable,
    set_inheritable,
    get_blocking,
    set_blocking,
    lockf,
    posix_fallocate,
    posix_fadvise,
    memfd_create,
];

/// Opens a file, and returns its descriptor.
#[function(signature = "(path, flags, mode=0o777, *, dir_fd=None)")]
fn open(vm: &Vm, path: FsPath, flags: i32, mode: i32, dir_fd: Option<i32>) -> Result<i32> {
    audit!(vm, "open", &path, (), flags | libc::O_CLOEXEC)?;
    if let Some(fd) = crate::bundled::open(vm, &path, flags)? {
        return Ok(fd);
    }
    system!(vm, openat(base(dir_fd), path.as_ptr(), flags | libc::O_CLOEXEC, mode), &path.object)
}

/// Closes a descriptor.
#[function(signature = "(fd)")]
fn close(vm: &Vm, fd: i32) -> Result<()> {
    system::close(vm, fd)
}

/// Closes the descriptors in a range, ignoring errors.
#[function]
fn closerange(fd_low: i32, fd_high: i32) {
    system::close_range(fd_low.max(0), fd_high.saturating_sub(1));
}

/// A second descriptor for the same file.
#[function]
fn dup(vm: &Vm, fd: i32) -> Result<i32> {
    system!(vm, fcntl(fd, libc::F_DUPFD_CLOEXEC, 0))
}

/// Makes fd2 a second descriptor for the file of fd.
#[function(signature = "(fd, fd2, inheritable=True)")]
fn dup2(vm: &Vm, fd: i32, fd2: i32, inheritable: bool) -> Result<i32> {
    if inheritable { system!(vm, dup2(fd, fd2)) } else { system!(vm, dup3(fd, fd2, libc::O_CLOEXEC)) }
}

/// Makes a pipe, and returns its reading and writing ends.
#[function]
fn pipe(vm: &Vm) -> Result<(i32, i32)> {
    pipe2(vm, libc::O_CLOEXEC)
}

/// Like pipe, with the given flags.
#[function]
fn pipe2(vm: &Vm, flags: i32) -> Result<(i32, i32)> {
    let mut ends = [0; 2];
    system!(vm, pipe2(ends.as_mut_ptr(), flags))?;
    Ok(ends.into())
}

fn read_size(vm: &Vm, length: isize) -> Result<usize> {
    let length = usize::try_from(length).map_err(|_| system::raise_code(vm, libc::EINVAL, &[]))?;
    vm.check_memory(length, 1).map(|()| length)
}

/// Reads at most length bytes.
#[function]
fn read(vm: &Vm, fd: i32, length: isize) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    system::read(vm, fd, &mut out, read_size(vm, length)?)?.map_err(|error| vm.os_error(&error, &[]))?;
    Ok(out)
}

/// Reads into a buffer, and returns the number of bytes.
#[function]
fn readinto(vm: &Vm, fd: i32, buffer: &Value) -> Result<isize> {
    let buffer = Buffer::get_writable(vm, buffer)?;
    let read = || buffer.with_mut(|space| attempt!(read(fd, space.as_mut_ptr().cast(), space.len())));
    system::retry(vm, read)?.map_err(|error| vm.os_error(&error, &[]))
}

/// Writes some of the bytes, and returns how many.
#[function]
fn write(vm: &Vm, fd: i32, data: Buffer) -> Result<usize> {
    let count = system::write(vm, fd, data.as_slice())?.map_err(|error| vm.os_error(&error, &[]))?;
    // A signal may be what cut the write short.
    if count < data.len() { vm.poll().map(|()| count) } else { Ok(count) }
}

/// Like read, at an offset and without moving.
#[function]
fn pread(vm: &Vm, fd: i32, length: isize, offset: i64) -> Result<Vec<u8>> {
    let mut out = vec![0_u8; read_size(vm, length)?];
    let count = system!(vm, pread(fd, out.as_mut_ptr().cast(), out.len(), offset))?;
    out.truncate(count as usize);
    Ok(out)
}

/// Like write, at an offset and without moving.
#[function]
fn pwrite(vm: &Vm, fd: i32, data: Buffer, offset: i64) -> Result<isize> {
    system!(vm, pwrite(fd, data.as_slice().as_ptr().cast(), data.len(), offset))
}

/// Moves within a file, and returns the new position.
#[function]
fn lseek(vm: &Vm, fd: i32, position: i64, whence: i32) -> Result<i64> {
    system!(vm, lseek(fd, position, whence))
}

/// The status of an open file.
#[function(signature = "(fd)")]
fn fstat(vm: &Vm, fd: i32) -> Result<Value> {
    stat_result(vm, &system::status(fd).map_err(|error| vm.os_error(&error, &[]))?)
}

/// The status of the file system that holds an open file.
#[function]
fn fstatvfs(vm: &Vm, fd: i32) -> Result<Value> {
    files::statvfs(vm, Target::Descriptor(fd))
}

/// Waits until a file is on the disk.
#[function(signature = "(fd)")]
fn fsync(vm: &Vm, fd: Descriptor) -> Result<()> {
    system!(vm, fsync(fd.0)).map(drop)
}

/// Waits until a file's data is on the disk.
#[function(signature = "(fd)")]
fn fdatasync(vm: &Vm, fd: Descriptor) -> Result<()> {
    system!(vm, fdatasync(fd.0)).map(drop)
}

/// Changes the size of an open file.
#[function]
fn ftruncate(vm: &Vm, fd: i32, length: i64) -> Result<()> {
    files::truncate(vm, Target::Descriptor(fd), length)
}

/// Makes an open directory the working one.
#[function(signature = "(fd)")]
fn fchdir(vm: &Vm, fd: Descriptor) -> Result<()> {
    files::chdir(vm, Target::Descriptor(fd.0))
}

/// Changes the permissions of an open file.
#[function(signature = "(fd, mode)")]
fn fchmod(vm: &Vm, fd: i32, mode: i32) -> Result<()> {
    files::chmod(vm, Target::Descriptor(fd), mode, None, true)
}

/// Changes the owner and group of an open file.
#[function(signature = "(fd, uid, gid)")]
fn fchown(vm: &Vm, fd: i32, uid: Id, gid: Id) -> Result<()> {
    files::chown(vm, Target::Descriptor(fd), uid, gid, None, true)
}

/// Whether a descriptor is a terminal's.
#[function]
fn isatty(fd: i32) -> bool {
    system::is_terminal(fd)
}

/// A terminal's encoding, or None for any other file.
#[function(signature = "(fd)")]
fn device_encoding(vm: &Vm, fd: i32) -> Result<Option<String>> {
    system::is_terminal(fd).then(|| crate::streams::default_encoding(vm)).transpose()
}

/// The columns and lines of a terminal, by default that of standard output.
#[function]
fn get_terminal_size(vm: &Vm, fd: Option<i32>) -> Result<Value> {
    let mut size = libc::winsize::zeroed();
    system!(vm, ioctl(fd.unwrap_or(1), libc::TIOCGWINSZ, &raw mut size))?;
    TERMINAL_SIZE.of(vm, [size.ws_col, size.ws_row].map(u32::from))
}

/// Whether other programs inherit a descriptor.
#[function]
fn get_inheritable(vm: &Vm, fd: i32) -> Result<bool> {
    Ok(system!(vm, fcntl(fd, libc::F_GETFD))? & libc::FD_CLOEXEC == 0)
}

/// Sets whether other programs inherit a descriptor.
#[function]
fn set_inheritable(vm: &Vm, fd: i32, inheritable: i32) -> Result<()> {
    system!(vm, fcntl(fd, libc::F_SETFD, if inheritable == 0 { libc::FD_CLOEXEC } else { 0 })).map(drop)
}

/// Whether calls on a descriptor wait.
#[function]
fn get_blocking(vm: &Vm, fd: i32) -> Result<bool> {
    Ok(system!(vm, fcntl(fd, libc::F_GETFL))? & libc::O_NONBLOCK == 0)
}

/// Sets whether calls on a descriptor wait.
#[function]
fn set_blocking(vm: &Vm, fd: i32, blocking: bool) -> Result<()> {
    let others = system!(vm, fcntl(fd, libc::F_GETFL))? & !libc::O_NONBLOCK;
    system!(vm, fcntl(fd, libc::F_SETFL, others | if blocking { 0 } else { libc::O_NONBLOCK })).map(drop)
}

/// Takes, tests or releases a lock on a part of a file.
#[function]
fn lockf(vm: &Vm, fd: i32, command: i32, length: i64) -> Result<()> {
    audit!(vm, "os.lockf", fd, command, length)?;
    system!(vm, lockf(fd, command, length)).map(drop)
}

/// Reserves space on the disk for a part of a file.
#[function]
fn posix_fallocate(vm: &Vm, fd: i32, offset: i64, length: i64) -> Result<()> {
    loop {
        match vm.unlocked(|| attempt!(posix_fallocate(fd, offset, length))).unwrap_or(libc::EIO) {
            libc::EINTR => vm.poll()?,
            code => return check_code(vm, code),
        }
    }
}

/// Says how a part of a file is going to be used.
#[function]
fn posix_fadvise(vm: &Vm, fd: i32, offset: i64, length: i64, advice: i32) -> Result<()> {
    check_code(vm, system!(vm, posix_fadvise(fd, offset, length, advice))?)
}

/// Makes a file that lives in memory.
#[function(signature = "(name, flags=1)")]
fn memfd_create(vm: &Vm, name: FsPath, flags: u32) -> Result<i32> {
    system!(vm, memfd_create(name.as_ptr(), flags))
}
