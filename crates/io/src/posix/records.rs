//! The named tuples that system calls return.

use std::cell::OnceCell;

use imugi_core::{Obj, Result, Type, Value, Vm};
use imugi_types::StructSequence;

#[derive(Clone, Copy)]
pub enum Record {
    Status,
    FileSystem,
    TerminalSize,
    Uname,
    Times,
}

pub const ALL: [Record; 5] = [Record::Status, Record::FileSystem, Record::TerminalSize, Record::Uname, Record::Times];

#[derive(Default)]
struct Classes([OnceCell<Obj<Type>>; ALL.len()]);

impl Record {
    pub fn class(self, vm: &Vm) -> Result<Obj<Type>> {
        let cell = &vm.state::<Classes>().0[self as usize];
        if let Some(class) = cell.get() {
            return Ok(class.clone());
        }
        let (name, visible, fields) = match self {
            Record::Status => (
                "os.stat_result",
                10,
                "st_mode,st_ino,st_dev,st_nlink,st_uid,st_gid,st_size,,,,st_atime,st_mtime,st_ctime,st_atime_ns,\
                 st_mtime_ns,st_ctime_ns,st_blksize,st_blocks,st_rdev",
            ),
            Record::FileSystem => (
                "os.statvfs_result",
                10,
                "f_bsize,f_frsize,f_blocks,f_bfree,f_bavail,f_files,f_ffree,f_favail,f_flag,f_namemax,f_fsid",
            ),
            Record::TerminalSize => ("os.terminal_size", 2, "columns,lines"),
            Record::Uname => ("posix.uname_result", 5, "sysname,nodename,release,version,machine"),
            Record::Times => ("posix.times_result", 5, "user,system,children_user,children_system,elapsed"),
        };
        let class = StructSequence::define(vm, name, &fields.split(',').collect::<Vec<_>>(), visible)?;
        Ok(cell.get_or_init(|| class).clone())
    }

    pub fn of(self, vm: &Vm, values: impl IntoIterator<Item = impl Into<Value>>) -> Result<Value> {
        StructSequence::instance(vm, &*self.class(vm)?, values.into_iter().map(Into::into).collect())
    }
}

pub fn stat_result(vm: &Vm, status: &libc::stat) -> Result<Value> {
    let times = [
        (status.st_atime, status.st_atime_nsec),
        (status.st_mtime, status.st_mtime_nsec),
        (status.st_ctime, status.st_ctime_nsec),
    ];
    let mut values = Vec::<Value>::with_capacity(19);
    values.extend([status.st_mode.into(), status.st_ino.into(), status.st_dev.into(), status.st_nlink.into()]);
    values.extend([status.st_uid.into(), status.st_gid.into(), status.st_size.into()]);
    values.extend(times.map(|(seconds, _)| seconds.into()));
    values.extend(times.map(|(seconds, nanoseconds)| (seconds as f64 + nanoseconds as f64 * 1e-9).into()));
    values.extend(
        times.map(|(seconds, nanoseconds)| (i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds)).into()),
    );
    values.extend([status.st_blksize.into(), status.st_blocks.into(), status.st_rdev.into()]);
    Record::Status.of(vm, values)
}
