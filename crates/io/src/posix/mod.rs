//! `posix`, which `os` is built on.

mod attributes;
mod children;
mod configuration;
mod descriptors;
mod directory;
mod events;
mod files;
pub mod fork;
mod identity;
mod normalize;
mod process;
mod programs;
mod records;
mod scheduling;
mod terminals;
pub mod transfers;

use imugi_core::{Module, Native, Object, Result, Str, Value, Vm, exc};
use system::{Constants, add_constants, fspath};

const CONSTANTS: Constants = constants!(
    F_OK R_OK W_OK X_OK O_RDONLY O_WRONLY O_RDWR O_ACCMODE O_APPEND O_CREAT O_EXCL O_TRUNC O_NONBLOCK O_NDELAY O_SYNC
    O_DSYNC O_RSYNC O_FSYNC O_NOCTTY O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NOATIME O_PATH O_TMPFILE O_DIRECT O_ASYNC
    O_LARGEFILE SEEK_DATA SEEK_HOLE WNOHANG WUNTRACED WCONTINUED WEXITED WNOWAIT WSTOPPED P_ALL P_PID P_PGID P_PIDFD
    PIDFD_NONBLOCK CLD_CONTINUED CLD_DUMPED CLD_EXITED CLD_KILLED CLD_STOPPED CLD_TRAPPED RTLD_LAZY RTLD_NOW RTLD_GLOBAL
    RTLD_LOCAL RTLD_NODELETE RTLD_NOLOAD RTLD_DEEPBIND ST_RDONLY ST_NOSUID ST_APPEND ST_MANDLOCK ST_NOATIME ST_NODEV
    ST_NODIRATIME ST_NOEXEC ST_RELATIME ST_SYNCHRONOUS ST_WRITE CLONE_FILES CLONE_FS CLONE_NEWCGROUP CLONE_NEWIPC
    CLONE_NEWNET CLONE_NEWNS CLONE_NEWPID CLONE_NEWTIME CLONE_NEWUSER CLONE_NEWUTS CLONE_SIGHAND CLONE_SYSVSEM
    CLONE_THREAD CLONE_VM EFD_CLOEXEC EFD_NONBLOCK EFD_SEMAPHORE TFD_CLOEXEC TFD_NONBLOCK TFD_TIMER_ABSTIME
    TFD_TIMER_CANCEL_ON_SET MFD_CLOEXEC MFD_ALLOW_SEALING MFD_HUGETLB F_LOCK F_TEST F_TLOCK F_ULOCK GRND_NONBLOCK
    GRND_RANDOM POSIX_FADV_DONTNEED POSIX_FADV_NOREUSE POSIX_FADV_NORMAL POSIX_FADV_RANDOM POSIX_FADV_SEQUENTIAL
    POSIX_FADV_WILLNEED PRIO_PGRP PRIO_PROCESS PRIO_USER SCHED_BATCH SCHED_DEADLINE SCHED_FIFO SCHED_IDLE SCHED_NORMAL
    SCHED_OTHER SCHED_RESET_ON_FORK SCHED_RR SPLICE_F_MORE SPLICE_F_MOVE SPLICE_F_NONBLOCK RWF_NOWAIT RWF_HIPRI RWF_DSYNC
    RWF_SYNC RWF_APPEND XATTR_CREATE XATTR_REPLACE TMP_MAX XATTR_SIZE_MAX = 65536 NGROUPS_MAX = 65536
    POSIX_SPAWN_OPEN = 0 POSIX_SPAWN_CLOSE = 1 POSIX_SPAWN_DUP2 = 2 EX_OK = 0 EX_USAGE = 64 EX_DATAERR = 65
    EX_NOINPUT = 66 EX_NOUSER = 67 EX_NOHOST = 68 EX_UNAVAILABLE = 69 EX_SOFTWARE = 70 EX_OSERR = 71 EX_OSFILE = 72
    EX_CANTCREAT = 73 EX_IOERR = 74 EX_TEMPFAIL = 75 EX_PROTOCOL = 76 EX_NOPERM = 77 EX_CONFIG = 78
);

/// How `os` learns which functions take descriptors, `dir_fd` and `follow_symlinks`.
const FEATURES: &str = "HAVE_EVENTFD HAVE_FACCESSAT HAVE_FCHDIR HAVE_FCHMOD HAVE_FCHMODAT HAVE_FCHOWN HAVE_FCHOWNAT \
    HAVE_FDOPENDIR HAVE_FEXECVE HAVE_FPATHCONF HAVE_FSTATAT HAVE_FSTATVFS HAVE_FTRUNCATE HAVE_FUTIMENS HAVE_LCHOWN \
    HAVE_LINKAT HAVE_LSTAT HAVE_MEMFD_CREATE HAVE_MKDIRAT HAVE_MKFIFOAT HAVE_MKNODAT HAVE_OPENAT HAVE_READLINKAT \
    HAVE_RENAMEAT HAVE_SYMLINKAT HAVE_TIMERFD_CREATE HAVE_UNLINKAT HAVE_UTIMENSAT";

pub(crate) fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let functions: [&[&Native]; _] = [
        attributes::FUNCTIONS,
        children::FUNCTIONS,
        configuration::FUNCTIONS,
        descriptors::FUNCTIONS,
        directory::FUNCTIONS,
        events::FUNCTIONS,
        files::FUNCTIONS,
        fork::FUNCTIONS,
        identity::FUNCTIONS,
        normalize::FUNCTIONS,
        process::FUNCTIONS,
        programs::FUNCTIONS,
        scheduling::FUNCTIONS,
        terminals::FUNCTIONS,
        transfers::FUNCTIONS,
        imugi_core::functions![fspath],
    ];
    module.dict(vm).reserve(functions.iter().map(|natives| natives.len()).sum::<usize>() + CONSTANTS.1.len() + 16);
    functions.into_iter().for_each(|natives| module.add_functions(vm, natives));
    add_constants(vm, module, CONSTANTS)?;
    configuration::add_names(vm, module)?;
    records::ALL.iter().try_for_each(|record| record.add_to(vm, module))?;
    module.add_type(vm, directory::DirEntry::type_object());
    module.add_type(vm, scheduling::Parameters::type_object());
    let features = FEATURES.split(' ').map(|name| Str::new(vm, name).into());
    module.add(vm, "_have_functions", features.collect::<Vec<Value>>())?;
    module.add(vm, "error", exc::OSError.ready())?;
    module.add(vm, "environ", process::_create_environ(vm)?)
}
