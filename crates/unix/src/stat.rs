//! `_stat`: the parts of a file's mode.

use imugi_core::{Module, Result, Value, Vm, function, functions};
use system::{Constants, add_constants};

const CONSTANTS: Constants = constants!(
    SF_APPEND = 0x40000 SF_ARCHIVED = 0x10000 SF_DATALESS = 0x40000000 SF_FIRMLINK = 0x800000 SF_IMMUTABLE = 0x20000
    SF_NOUNLINK = 0x100000 SF_SETTABLE = 0xffff0000 SF_SNAPSHOT = 0x200000 ST_ATIME = 7 ST_CTIME = 9 ST_DEV = 2
    ST_GID = 5 ST_INO = 1 ST_MODE = 0 ST_MTIME = 8 ST_NLINK = 3 ST_SIZE = 6 ST_UID = 4 S_ENFMT = 0x400 S_IEXEC S_IFBLK
    S_IFCHR S_IFDIR S_IFDOOR = 0 S_IFIFO S_IFLNK S_IFPORT = 0 S_IFREG S_IFSOCK S_IFWHT = 0 S_IREAD S_IRGRP S_IROTH
    S_IRUSR S_IRWXG S_IRWXO S_IRWXU S_ISGID S_ISUID S_ISVTX S_IWGRP S_IWOTH S_IWRITE S_IWUSR S_IXGRP S_IXOTH S_IXUSR
    UF_APPEND = 4 UF_COMPRESSED = 32 UF_DATAVAULT = 128 UF_HIDDEN = 0x8000 UF_IMMUTABLE = 2 UF_NODUMP = 1
    UF_NOUNLINK = 16 UF_OPAQUE = 8 UF_SETTABLE = 0xffff UF_TRACKED = 64
);

macro_rules! kinds {
    ($($name:ident $kind:expr, $letter:literal)*) => {
        $(
            /// Whether a mode is that of this kind of file.
            #[function]
            #[allow(non_snake_case)]
            fn $name(vm: &Vm, mode: &Value) -> Result<bool> {
                Ok(S_IFMT(vm, mode)? == $kind)
            }
        )*
        static TESTS: &[&imugi_core::Native] = functions![$($name),*];
        const LETTERS: &[(u32, char)] = &[$(($kind, $letter)),*];
    };
}

/// What no mode matches, for the kinds that Linux lacks.
const ABSENT: u32 = u32::MAX;

kinds! {
    S_ISDIR libc::S_IFDIR, 'd' S_ISCHR libc::S_IFCHR, 'c' S_ISBLK libc::S_IFBLK, 'b' S_ISREG libc::S_IFREG, '-'
    S_ISFIFO libc::S_IFIFO, 'p' S_ISLNK libc::S_IFLNK, 'l' S_ISSOCK libc::S_IFSOCK, 's' S_ISDOOR ABSENT, 'D'
    S_ISPORT ABSENT, 'P' S_ISWHT ABSENT, 'w'
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, TESTS);
    module.add_functions(vm, functions![S_IMODE, S_IFMT, filemode]);
    add_constants(vm, module, CONSTANTS)
}

fn parse(vm: &Vm, mode: &Value) -> Result<u32> {
    vm.to_clamped_index(mode)?.try_into().map_err(|_| vm.overflow_error("mode out of range"))
}

/// The permissions in a mode.
#[function]
#[allow(non_snake_case)]
fn S_IMODE(vm: &Vm, mode: &Value) -> Result<u32> {
    Ok(parse(vm, mode)? & 0o7777)
}

/// The kind of file in a mode.
#[function]
#[allow(non_snake_case)]
fn S_IFMT(vm: &Vm, mode: &Value) -> Result<u32> {
    Ok(parse(vm, mode)? & libc::S_IFMT)
}

/// Describes a mode like '-rwxr-xr-x'.
#[function]
fn filemode(vm: &Vm, mode: &Value) -> Result<String> {
    let mode = parse(vm, mode)?;
    let mut text = String::from(LETTERS.iter().find(|kind| kind.0 == mode & libc::S_IFMT).map_or('?', |kind| kind.1));
    for (shift, special, letters) in [(6, libc::S_ISUID, "Ss"), (3, libc::S_ISGID, "Ss"), (0, libc::S_ISVTX, "Tt")] {
        let bits = (mode >> shift) as usize;
        text += ["--", "-w", "r-", "rw"][bits >> 1 & 3];
        text += &(if mode & special == 0 { "-x" } else { letters })[bits & 1..][..1];
    }
    Ok(text)
}
