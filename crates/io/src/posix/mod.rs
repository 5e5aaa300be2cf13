//! `posix`, which `os` is built on.

mod descriptors;
mod directory;
mod files;
mod path;
mod process;
mod records;

pub use descriptors::descriptor_of;
use imugi_core::{Module, Object, Result, Str, Value, Vm, exc};
pub use path::{FsPath, fspath};

static CONSTANTS: &[(&str, i64)] = &constants!(
    F_OK R_OK W_OK X_OK O_RDONLY O_WRONLY O_RDWR O_ACCMODE O_APPEND O_CREAT O_EXCL O_TRUNC O_NONBLOCK O_NDELAY O_SYNC
    O_DSYNC O_RSYNC O_NOCTTY O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NOATIME O_PATH O_TMPFILE O_DIRECT O_ASYNC O_LARGEFILE
    SEEK_DATA SEEK_HOLE WNOHANG WUNTRACED WCONTINUED RTLD_LAZY RTLD_NOW RTLD_GLOBAL RTLD_LOCAL RTLD_NODELETE
    RTLD_NOLOAD RTLD_DEEPBIND ST_RDONLY ST_NOSUID
);

/// The statuses of `sysexits.h`, which count up from 64.
const EXIT_STATUSES: [&str; 15] = [
    "EX_USAGE",
    "EX_DATAERR",
    "EX_NOINPUT",
    "EX_NOUSER",
    "EX_NOHOST",
    "EX_UNAVAILABLE",
    "EX_SOFTWARE",
    "EX_OSERR",
    "EX_OSFILE",
    "EX_CANTCREAT",
    "EX_IOERR",
    "EX_TEMPFAIL",
    "EX_PROTOCOL",
    "EX_NOPERM",
    "EX_CONFIG",
];

/// How `os` learns which functions take descriptors, `dir_fd` and `follow_symlinks`.
const FEATURES: [&str; 21] = [
    "HAVE_FACCESSAT",
    "HAVE_FCHDIR",
    "HAVE_FCHMOD",
    "HAVE_FCHMODAT",
    "HAVE_FCHOWN",
    "HAVE_FCHOWNAT",
    "HAVE_FDOPENDIR",
    "HAVE_FSTATAT",
    "HAVE_FSTATVFS",
    "HAVE_FTRUNCATE",
    "HAVE_FUTIMENS",
    "HAVE_LINKAT",
    "HAVE_LCHOWN",
    "HAVE_LSTAT",
    "HAVE_MKDIRAT",
    "HAVE_MKFIFOAT",
    "HAVE_OPENAT",
    "HAVE_READLINKAT",
    "HAVE_RENAMEAT",
    "HAVE_SYMLINKAT",
    "HAVE_UNLINKAT",
];

pub(crate) fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    for natives in [files::FUNCTIONS, descriptors::FUNCTIONS, directory::FUNCTIONS, process::FUNCTIONS] {
        module.add_functions(vm, natives);
    }
    module.add_functions(vm, imugi_core::functions![fspath]);
    let statuses = EXIT_STATUSES.into_iter().zip(64..).chain([("EX_OK", 0)]);
    CONSTANTS.iter().copied().chain(statuses).try_for_each(|(name, value)| module.add(vm, name, value))?;
    for record in records::ALL {
        module.add_type(vm, &*record.class(vm)?);
    }
    module.add_type(vm, directory::DirEntry::type_object());
    let features = FEATURES.into_iter().chain(["HAVE_UTIMENSAT"]);
    module.add(vm, "_have_functions", features.map(|name| Str::new(vm, name).into()).collect::<Vec<Value>>())?;
    module.add(vm, "error", exc::OSError.ready())?;
    module.add(vm, "environ", process::_create_environ(vm)?)
}
