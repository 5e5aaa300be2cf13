//! The named tuples that system calls return.

use imugi_core::{Result, Value, Vm};
use system::{Id, Record};

pub static STATUS: Record = Record {
    name: "os.stat_result",
    fields: "st_mode,st_ino,st_dev,st_nlink,st_uid,st_gid,st_size,,,,st_atime,st_mtime,st_ctime,st_atime_ns,\
             st_mtime_ns,st_ctime_ns,st_blksize,st_blocks,st_rdev",
    hidden: 9,
};
pub static FILE_SYSTEM: Record = Record {
    name: "os.statvfs_result",
    fields: "f_bsize,f_frsize,f_blocks,f_bfree,f_bavail,f_files,f_ffree,f_favail,f_flag,f_namemax,f_fsid",
    hidden: 1,
};
pub static TERMINAL_SIZE: Record = Record::new("os.terminal_size", "columns,lines");
pub static UNAME: Record = Record::new("posix.uname_result", "sysname,nodename,release,version,machine");
pub static TIMES: Record = Record::new("posix.times_result", "user,system,children_user,children_system,elapsed");
pub static WAITID: Record = Record::new("posix.waitid_result", "si_pid,si_uid,si_signo,si_status,si_code");

pub static ALL: [&Record; 6] = [&STATUS, &FILE_SYSTEM, &TERMINAL_SIZE, &UNAME, &TIMES, &WAITID];

/// All ones mean no device.
pub fn device_number(device: u64) -> Value {
    if device == u64::MAX { (-1).into() } else { device.into() }
}

pub fn stat_result(vm: &Vm, status: &libc::stat) -> Result<Value> {
    let times = [
        (status.st_atime, status.st_atime_nsec),
        (status.st_mtime, status.st_mtime_nsec),
        (status.st_ctime, status.st_ctime_nsec),
    ];
    let mut values = Vec::<Value>::with_capacity(19);
    values.extend([status.st_mode.into(), status.st_ino.into(), status.st_dev.into(), status.st_nlink.into()]);
    values.extend([Id(status.st_uid).into(), Id(status.st_gid).into(), status.st_size.into()]);
    values.extend(times.map(|(seconds, _)| seconds.into()));
    values.extend(times.map(|(seconds, nanoseconds)| (seconds as f64 + nanoseconds as f64 * 1e-9).into()));
    values.extend(
        times.map(|(seconds, nanoseconds)| (i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds)).into()),
    );
    values.extend([status.st_blksize.into(), status.st_blocks.into(), status.st_rdev.into()]);
    STATUS.of(vm, values)
}
