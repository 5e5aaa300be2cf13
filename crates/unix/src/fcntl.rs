//! `fcntl`: controlling and locking open files.

use imugi_core::{IntoValue, Module, Result, Special, Str, Value, Vm, function, functions};
use imugi_scalars::Buffer;
use system::{Constants, Descriptor, Plain, Wrapping, add_constants};

const CONSTANTS: Constants = constants!(
    DN_ACCESS = 1 DN_ATTRIB = 32 DN_CREATE = 4 DN_DELETE = 8 DN_MODIFY = 2 DN_MULTISHOT = 0x80000000 DN_RENAME = 16
    FASYNC = 0x2000 FD_CLOEXEC = 1 FICLONE = 0x40049409 FICLONERANGE = 0x4020940d F_DUPFD F_DUPFD_CLOEXEC F_EXLCK = 4
    F_GETFD F_GETFL F_GETLEASE F_GETLK F_GETLK64 = 5 F_GETOWN F_GETOWN_EX = 16 F_GETPIPE_SZ F_GETSIG = 11 F_NOTIFY
    F_OFD_GETLK F_OFD_SETLK F_OFD_SETLKW F_OWNER_PGRP = 2 F_OWNER_PID = 1 F_OWNER_TID = 0 F_RDLCK F_SETFD F_SETFL
    F_SETLEASE F_SETLK F_SETLK64 = 6 F_SETLKW F_SETLKW64 = 7 F_SETOWN F_SETOWN_EX = 15 F_SETPIPE_SZ F_SETSIG = 10
    F_SHLCK = 8 F_UNLCK F_WRLCK LOCK_EX LOCK_MAND = 32 LOCK_NB LOCK_READ = 64 LOCK_RW = 192 LOCK_SH LOCK_UN
    LOCK_WRITE = 128 F_ADD_SEALS F_GET_SEALS F_SEAL_SEAL F_SEAL_SHRINK F_SEAL_GROW F_SEAL_WRITE F_SEAL_FUTURE_WRITE
);

/// The most bytes that an immutable argument may have.
const ROOM: usize = 1024;
/// Follows an argument's copy, to show whether the system wrote past its end.
const GUARD: [u8; 8] = *b"\x00\xd3\x91\x6e\xa7\x1c\x58\xf4";

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![fcntl, ioctl, flock, lockf]);
    add_constants(vm, module, CONSTANTS)
}

/// Passes a number, or the address of a copy of some bytes. Returns the result, or what became of the copy.
fn control(
    vm: &Vm,
    caller: &str,
    argument: &Value,
    call: impl Fn(usize) -> Result<i32>,
) -> Result<(i32, Option<Vec<u8>>)> {
    let mut bytes = match argument.downcast::<Str>() {
        _ if argument.class().has(Special::Index) => {
            return Ok((call(Wrapping::new(vm, argument)?.0 as i32 as usize)?, None));
        }
        Some(text) => text.utf8(vm)?.into(),
        None if Buffer::is_supported(argument) => Buffer::get(vm, argument)?.to_vec(),
        None => {
            let (wanted, found) = ("an integer, a bytes-like object, or a string", argument.type_name());
            return Err(vm.type_error(format!("{caller}() argument 3 must be {wanted}, not {found}")));
        }
    };
    let length = bytes.len();
    if length > ROOM {
        return Err(vm.value_error(format!("{caller} argument 3 is too long")));
    }
    bytes.extend(GUARD);
    bytes.resize(ROOM + GUARD.len(), 0);
    let result = call(bytes.as_mut_ptr() as usize)?;
    if !bytes[length..].starts_with(&GUARD) {
        return Err(vm.system_error("buffer overflow"));
    }
    bytes.truncate(length);
    Ok((result, Some(bytes)))
}

fn present(vm: &Vm, (result, bytes): (i32, Option<Vec<u8>>)) -> Result<Value> {
    bytes.map_or(Ok(result.into()), |bytes| bytes.into_result(vm))
}

/// Performs an operation on a descriptor. If the argument is bytes, the result is what the system left in them.
#[function(signature = "(fd, cmd, arg=0, /)")]
fn fcntl(vm: &Vm, fd: Descriptor, cmd: i32, arg: &Value) -> Result<Value> {
    audit!(vm, "fcntl.fcntl", fd.0, cmd, arg)?;
    present(vm, control(vm, "fcntl", arg, |argument| system!(vm, fcntl(fd.0, cmd, argument)))?)
}

/// Like fcntl, for a device. A mutable buffer is changed in place, unless mutate_flag is false.
#[function(signature = "(fd, request, arg=0, mutate_flag=True, /)")]
fn ioctl(vm: &Vm, fd: Descriptor, request: Wrapping, arg: &Value, mutate_flag: bool) -> Result<Value> {
    audit!(vm, "fcntl.ioctl", fd.0, request.0, arg)?;
    let call = |argument: usize| system!(vm, ioctl(fd.0, request.0, argument));
    let buffer = (mutate_flag && Buffer::is_supported(arg)).then(|| Buffer::get(vm, arg)).transpose()?;
    match buffer.filter(|buffer| !buffer.is_read_only()) {
        Some(buffer) if buffer.len() > ROOM => call(buffer.with_mut(<[u8]>::as_mut_ptr) as usize).map(Value::from),
        Some(buffer) => {
            let (result, bytes) = control(vm, "ioctl", arg, call)?;
            buffer.with_mut(|space| space.iter_mut().zip(bytes.unwrap_or_default()).for_each(|(old, new)| *old = new));
            Ok(result.into())
        }
        None => present(vm, control(vm, "ioctl", arg, call)?),
    }
}

/// Locks or unlocks a whole file.
#[function]
fn flock(vm: &Vm, fd: Descriptor, operation: i32) -> Result<()> {
    audit!(vm, "fcntl.flock", fd.0, operation)?;
    system!(vm, flock(fd.0, operation)).map(drop)
}

/// Locks or unlocks a part of a file. A length of zero reaches to its end.
#[function(signature = "(fd, cmd, len=0, start=0, whence=0, /)")]
fn lockf(vm: &Vm, fd: Descriptor, cmd: i32, len: i64, start: i64, whence: i32) -> Result<()> {
    audit!(vm, "fcntl.lockf", fd.0, cmd, len, start, whence)?;
    let kind = match cmd {
        libc::LOCK_UN => libc::F_UNLCK,
        _ if cmd & libc::LOCK_SH != 0 => libc::F_RDLCK,
        _ if cmd & libc::LOCK_EX != 0 => libc::F_WRLCK,
        _ => return Err(vm.value_error("unrecognized lockf argument")),
    };
    let lock = libc::flock { l_type: kind as _, l_whence: whence as _, l_start: start, l_len: len, ..Plain::zeroed() };
    let operation = if cmd & libc::LOCK_NB == 0 { libc::F_SETLKW } else { libc::F_SETLK };
    system!(vm, fcntl(fd.0, operation, &raw const lock)).map(drop)
}
