//! The calls that name files.

use std::os::unix::ffi::OsStrExt;

use imugi_bundle::Entry;
use imugi_core::{BinaryOp, Native, Result, Special, Tuple, Value, Vm, function, functions};
use system::{FsPath, Id, Plain, Target, base, present};

use super::records::{FILE_SYSTEM, device_number, stat_result};

pub static FUNCTIONS: &[&Native] = functions![
    stat, lstat, statvfs, access, chdir, getcwd, getcwdb, mkdir, mkfifo, rmdir, unlink, remove, rename, replace, link,
    symlink, readlink, chmod, chown, lchown, truncate, utime, umask, chroot, sync, mknod, major, minor, makedev,
];

pub fn follow_flag(follows: bool) -> i32 {
    if follows { 0 } else { libc::AT_SYMLINK_NOFOLLOW }
}

/// Refuses the options that make no sense with a descriptor.
pub fn check_options(vm: &Vm, caller: &str, path: &Target, dir_fd: Option<i32>, follows: bool) -> Result<()> {
    let problem = match path {
        Target::Descriptor(_) if dir_fd.is_some() => "can't specify both dir_fd and fd",
        Target::Descriptor(_) if !follows => "cannot use fd and follow_symlinks together",
        _ => return Ok(()),
    };
    Err(vm.value_error(format!("{caller}: {problem}")))
}

/// The status of a file.
#[function(signature = "(path, *, dir_fd=None, follow_symlinks=True)")]
pub fn stat(vm: &Vm, path: Target, dir_fd: Option<i32>, follow_symlinks: bool) -> Result<Value> {
    check_options(vm, "stat", &path, dir_fd, follow_symlinks)?;
    let (mut status, flags) = (libc::stat::zeroed(), follow_flag(follow_symlinks));
    match path {
        Target::Path(path) if let Some(status) = crate::bundled::call(vm, &path, |entry| Ok(entry.status()))? => {
            return stat_result(vm, &status);
        }
        Target::Path(path) => system!(vm, fstatat(base(dir_fd), path.as_ptr(), &raw mut status, flags), &path.object),
        Target::Descriptor(fd) => system!(vm, fstat(fd, &raw mut status), &fd.into()),
    }?;
    stat_result(vm, &status)
}

/// The status of a file, without following a symbolic link.
#[function(signature = "(path, *, dir_fd=None)")]
fn lstat(vm: &Vm, path: FsPath, dir_fd: Option<i32>) -> Result<Value> {
    stat(vm, Target::Path(path), dir_fd, false)
}

/// The status of the file system that holds a file.
#[function(signature = "(path)")]
pub fn statvfs(vm: &Vm, path: Target) -> Result<Value> {
    let mut status = libc::statvfs::zeroed();
    match path {
        Target::Path(path) => system!(vm, statvfs(path.as_ptr(), &raw mut status), &path.object),
        Target::Descriptor(fd) => system!(vm, fstatvfs(fd, &raw mut status)),
    }?;
    let blocks = [status.f_bsize, status.f_frsize, status.f_blocks, status.f_bfree, status.f_bavail];
    let rest = [status.f_files, status.f_ffree, status.f_favail, status.f_flag, status.f_namemax, status.f_fsid];
    FILE_SYSTEM.of(vm, blocks.into_iter().chain(rest))
}

/// Whether the user may access a file in the given ways.
#[function(signature = "(path, mode, *, dir_fd=None, effective_ids=False, follow_symlinks=True)")]
fn access(path: FsPath, mode: i32, dir_fd: Option<i32>, effective_ids: bool, follow_symlinks: bool) -> bool {
    if let Some(entry) = imugi_bundle::find(path.as_bytes()) {
        return entry.is_ok_and(|entry| entry.allows(mode));
    }
    let flags = follow_flag(follow_symlinks) | if effective_ids { libc::AT_EACCESS } else { 0 };
    attempt!(faccessat(base(dir_fd), path.as_ptr(), mode, flags)).is_ok()
}

/// Changes the working directory.
#[function(signature = "(path)")]
pub fn chdir(vm: &Vm, path: Target) -> Result<()> {
    audit!(vm, "os.chdir", &path)?;
    match path {
        Target::Path(path) if crate::bundled::call(vm, &path, Entry::children)?.is_some() => {
            Err(system::raise_code(vm, libc::ENOTSUP, &[&path.object]))
        }
        Target::Path(path) => system!(vm, chdir(path.as_ptr()), &path.object).map(drop),
        Target::Descriptor(fd) => system!(vm, fchdir(fd)).map(drop),
    }
}

fn working_directory(vm: &Vm, as_bytes: bool) -> Result<Value> {
    let path = std::env::current_dir().map_err(|error| vm.os_error(&error, &[]))?;
    Ok(present(vm, path.as_os_str().as_bytes(), as_bytes))
}

/// The working directory.
#[function]
fn getcwd(vm: &Vm) -> Result<Value> {
    working_directory(vm, false)
}

/// The working directory, as bytes.
#[function]
fn getcwdb(vm: &Vm) -> Result<Value> {
    working_directory(vm, true)
}

/// Makes a directory.
#[function(signature = "(path, mode=0o777, *, dir_fd=None)")]
fn mkdir(vm: &Vm, path: FsPath, mode: i32, dir_fd: Option<i32>) -> Result<()> {
    audit!(vm, "os.mkdir", &path, mode, dir_fd.unwrap_or(-1))?;
    crate::bundled::refuse_creation(vm, &path, libc::EEXIST)?;
    system!(vm, mkdirat(base(dir_fd), path.as_ptr(), mode as u32), &path.object).map(drop)
}

/// Makes a named pipe.
#[function(signature = "(path, mode=0o666, *, dir_fd=None)")]
fn mkfifo(vm: &Vm, path: FsPath, mode: i32, dir_fd: Option<i32>) -> Result<()> {
    system!(vm, mkfifoat(base(dir_fd), path.as_ptr(), mode as u32)).map(drop)
}

/// Removes an empty directory.
#[function(signature = "(path, *, dir_fd=None)")]
fn rmdir(vm: &Vm, path: FsPath, dir_fd: Option<i32>) -> Result<()> {
    audit!(vm, "os.rmdir", &path, dir_fd.unwrap_or(-1))?;
    system!(vm, unlinkat(base(dir_fd), path.as_ptr(), libc::AT_REMOVEDIR), &path.object).map(drop)
}

/// Removes a file.
#[function(signature = "(path, *, dir_fd=None)")]
fn unlink(vm: &Vm, path: FsPath, dir_fd: Option<i32>) -> Result<()> {
    audit!(vm, "os.remove", &path, dir_fd.unwrap_or(-1))?;
    system!(vm, unlinkat(base(dir_fd), path.as_ptr(), 0), &path.object).map(drop)
}

/// Removes a file.
#[function(signature = "(path, *, dir_fd=None)")]
fn remove(vm: &Vm, path: FsPath, dir_fd: Option<i32>) -> Result<()> {
    unlink(vm, path, dir_fd)
}

/// Renames a file or a directory.
#[function(signature = "(src, dst, *, src_dir_fd=None, dst_dir_fd=None)")]
fn rename(vm: &Vm, src: FsPath, dst: FsPath, src_dir_fd: Option<i32>, dst_dir_fd: Option<i32>) -> Result<()> {
    audit!(vm, "os.rename", &src, &dst, src_dir_fd.unwrap_or(-1), dst_dir_fd.unwrap_or(-1))?;
    system!(vm, renameat(base(src_dir_fd), src.as_ptr(), base(dst_dir_fd), dst.as_ptr()), &src.object, &dst.object)
        .map(drop)
}

/// Renames a file or a directory, overwriting the destination.
#[function(signature = "(src, dst, *, src_dir_fd=None, dst_dir_fd=None)")]
fn replace(vm: &Vm, src: FsPath, dst: FsPath, src_dir_fd: Option<i32>, dst_dir_fd: Option<i32>) -> Result<()> {
    rename(vm, src, dst, src_dir_fd, dst_dir_fd)
}

/// Makes a hard link.
#[function(signature = "(src, dst, *, src_dir_fd=None, dst_dir_fd=None, follow_symlinks=True)")]
fn link(
    vm: &Vm,
    src: FsPath,
    dst: FsPath,
    src_dir_fd: Option<i32>,
    dst_dir_fd: Option<i32>,
    follow_symlinks: bool,
) -> Result<()> {
    audit!(vm, "os.link", &src, &dst, src_dir_fd.unwrap_or(-1), dst_dir_fd.unwrap_or(-1))?;
    let (from, to, flags) =
        (base(src_dir_fd), base(dst_dir_fd), if follow_symlinks { libc::AT_SYMLINK_FOLLOW } else { 0 });
    system!(vm, linkat(from, src.as_ptr(), to, dst.as_ptr(), flags), &src.object, &dst.object).map(drop)
}

/// Makes a symbolic link called dst that points to src.
#[function(signature = "(src, dst, target_is_directory=False, *, dir_fd=None)")]
fn symlink(vm: &Vm, src: FsPath, dst: FsPath, _target_is_directory: bool, dir_fd: Option<i32>) -> Result<()> {
    audit!(vm, "os.symlink", &src, &dst, dir_fd.unwrap_or(-1))?;
    system!(vm, symlinkat(src.as_ptr(), base(dir_fd), dst.as_ptr()), &src.object, &dst.object).map(drop)
}

/// Where a symbolic link points.
#[function(signature = "(path, *, dir_fd=None)")]
fn readlink(vm: &Vm, path: FsPath, dir_fd: Option<i32>) -> Result<Value> {
    let mut target = [0_u8; libc::PATH_MAX as usize];
    let length =
        system!(vm, readlinkat(base(dir_fd), path.as_ptr(), target.as_mut_ptr().cast(), target.len()), &path.object)?;
    Ok(present(vm, &target[..length as usize], path.is_bytes()))
}

/// Changes a file's permissions.
#[function(signature = "(path, mode, *, dir_fd=None, follow_symlinks=True)")]
pub fn chmod(vm: &Vm, path: Target, mode: i32, dir_fd: Option<i32>, follow_symlinks: bool) -> Result<()> {
    audit!(vm, "os.chmod", &path, mode, dir_fd.unwrap_or(-1))?;
    let path = match path {
        Target::Descriptor(fd) => return system!(vm, fchmod(fd, mode as u32)).map(drop),
        Target::Path(path) => path,
    };
    attempt!(fchmodat(base(dir_fd), path.as_ptr(), mode as u32, follow_flag(follow_symlinks))).map(drop).map_err(
        |error| match error.raw_os_error() {
            Some(libc::ENOTSUP) if !follow_symlinks => {
                vm.not_implemented_error("chmod: follow_symlinks unavailable on this platform")
            }
            _ => vm.os_error(&error, &[&path.object]),
        },
    )
}

/// Changes a file's owner and group. An id of -1 is left as it is.
#[function(signature = "(path, uid, gid, *, dir_fd=None, follow_symlinks=True)")]
pub fn chown(vm: &Vm, path: Target, uid: Id, gid: Id, dir_fd: Option<i32>, follow_symlinks: bool) -> Result<()> {
    check_options(vm, "chown", &path, dir_fd, follow_symlinks)?;
    audit!(vm, "os.chown", &path, Value::from(uid), Value::from(gid), dir_fd.unwrap_or(-1))?;
    let (Id(uid), Id(gid), flags) = (uid, gid, follow_flag(follow_symlinks));
    match path {
        Target::Path(path) => {
            system!(vm, fchownat(base(dir_fd), path.as_ptr(), uid, gid, flags), &path.object).map(drop)
        }
        Target::Descriptor(fd) => system!(vm, fchown(fd, uid, gid)).map(drop),
    }
}

/// Like chown, without following a symbolic link.
#[function(signature = "(path, uid, gid)")]
fn lchown(vm: &Vm, path: FsPath, uid: Id, gid: Id) -> Result<()> {
    chown(vm, Target::Path(path), uid, gid, None, false)
}

/// Changes a file's size.
#[function(signature = "(path, length)")]
pub fn truncate(vm: &Vm, path: Target, length: i64) -> Result<()> {
    audit!(vm, "os.truncate", &path, length)?;
    match path {
        Target::Path(path) => system!(vm, truncate(path.as_ptr(), length), &path.object).map(drop),
        Target::Descriptor(fd) => system!(vm, ftruncate(fd, length)).map(drop),
    }
}

/// A time in units of which a second has `rate`.
fn timespec(vm: &Vm, time: &Value, rate: i128) -> Result<libc::timespec> {
    const BILLION: i128 = 1_000_000_000;
    let nanoseconds = match time.as_float().filter(|_| rate == 1) {
        Some(seconds) if seconds.is_nan() => return Err(vm.value_error("Invalid value NaN (not a number)")),
        Some(seconds) => {
            (seconds as i128).saturating_mul(BILLION).saturating_add((seconds.fract() * 1e9).floor() as i128)
        }
        None if rate > 1 && !time.class().has(Special::Index) => {
            let parts = vm.binary(BinaryOp::DivMod, time, &(BILLION as i64).into())?;
            let Some([seconds, rest]) = parts.downcast::<Tuple>().map(Tuple::items) else {
                let (class, found) = (time.type_name(), parts.type_name());
                return Err(vm.type_error(format!("{class}.__divmod__() must return a 2-tuple, not {found}")));
            };
            let part = |part| vm.to_bounded(part, i64::MIN.into(), i64::MAX.into(), "time_t");
            part(seconds)? * BILLION + part(rest)?
        }
        None => vm.to_bounded(time, i128::MIN, i128::MAX, "time_t")?.saturating_mul(BILLION / rate),
    };
    let seconds = nanoseconds.div_euclid(BILLION).try_into();
    let tv_sec = seconds.map_err(|_| vm.overflow_error("timestamp out of range for platform time_t"))?;
    Ok(libc::timespec { tv_sec, tv_nsec: nanoseconds.rem_euclid(BILLION) as i64 })
}

/// Sets a file's access and modification times, by default to now.
#[function(signature = "(path, times=None, *, ns=<unrepresentable>, dir_fd=None, follow_symlinks=True)")]
fn utime(
    vm: &Vm,
    path: Target,
    times: Option<&Value>,
    ns: Option<&Value>,
    dir_fd: Option<i32>,
    follow_symlinks: bool,
) -> Result<()> {
    let pair = |pair: &Value, rate, complaint| match pair.exact().map(Tuple::items) {
        Some([accessed, modified]) => Ok([timespec(vm, accessed, rate)?, timespec(vm, modified, rate)?]),
        _ => Err(vm.type_error(complaint)),
    };
    let given = match (times, ns) {
        (Some(_), Some(_)) => return Err(vm.value_error("utime: you may specify either 'times' or 'ns' but not both")),
        (Some(times), None) => pair(times, 1, "utime: 'times' must be either a tuple of two ints or None")?,
        (None, Some(ns)) => pair(ns, 1_000_000_000, "utime: 'ns' must be a tuple of two ints")?,
        (None, None) => [libc::timespec { tv_sec: 0, tv_nsec: libc::UTIME_NOW }; 2],
    };
    check_options(vm, "utime", &path, dir_fd, follow_symlinks)?;
    audit!(vm, "os.utime", &path, times, ns, dir_fd.unwrap_or(-1))?;
    let (times, flags) = (given, follow_flag(follow_symlinks));
    match path {
        Target::Path(path) => {
            system!(vm, utimensat(base(dir_fd), path.as_ptr(), times.as_ptr(), flags), &path.object).map(drop)
        }
        Target::Descriptor(fd) => system!(vm, futimens(fd, times.as_ptr())).map(drop),
    }
}

/// Sets the permissions that new files are denied, and returns the previous ones.
#[function]
fn umask(mask: i32) -> u32 {
    // SAFETY: the call takes a number and cannot fail.
    unsafe { libc::umask(mask as u32) }
}

/// Makes a directory the root.
#[function(signature = "(path)")]
fn chroot(vm: &Vm, path: FsPath) -> Result<()> {
    system!(vm, chroot(path.as_ptr()), &path.object).map(drop)
}

/// Waits until everything is on the disk.
#[function]
fn sync(vm: &Vm) {
    // SAFETY: the call takes nothing.
    vm.unlocked(|| unsafe { libc::sync() });
}

/// A number that is not negative, or -1, which stands for all ones.
fn device_part(vm: &Vm, number: &Value, most: u64) -> Result<u64> {
    vm.to_bounded(number, -1, most.into(), "dev_t").map(|number| number as u64 & most)
}

/// Makes a file, a device or a named pipe.
#[function(signature = "(path, mode=0o600, device=0, *, dir_fd=None)")]
fn mknod(vm: &Vm, path: FsPath, mode: i32, device: &Value, dir_fd: Option<i32>) -> Result<()> {
    let device = device_part(vm, device, u64::MAX)?;
    system!(vm, mknodat(base(dir_fd), path.as_ptr(), mode as u32, device)).map(drop)
}

/// A device's major number.
#[function]
fn major(vm: &Vm, device: &Value) -> Result<Value> {
    Ok(Id(libc::major(device_part(vm, device, u64::MAX)?)).into())
}

/// A device's minor number.
#[function]
fn minor(vm: &Vm, device: &Value) -> Result<Value> {
    Ok(Id(libc::minor(device_part(vm, device, u64::MAX)?)).into())
}

/// The device with a major and a minor number.
#[function]
fn makedev(vm: &Vm, major: &Value, minor: &Value) -> Result<Value> {
    let part = |number| device_part(vm, number, u32::MAX.into()).map(|number| number as u32);
    Ok(device_number(libc::makedev(part(major)?, part(minor)?)))
}
