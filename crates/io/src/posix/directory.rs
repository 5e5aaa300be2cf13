//! Listing directories.

use std::cell::RefCell;
use std::ffi::CStr;
use std::io::Error;
use std::ptr::NonNull;

use imugi_bundle::Entry;
use imugi_core::{
    Field, Header, Native, Obj, Object, Result, Type, Value, Vm, class, exc, function, functions, methods, name,
};
use system::{FsPath, Target, present};

use super::files;

pub static FUNCTIONS: &[&Native] = functions![listdir, scandir];

enum Stream {
    System(NonNull<libc::DIR>),
    Bundled(std::vec::IntoIter<Entry>),
}

/// An open directory stream.
struct Directory {
    stream: Stream,
    target: Target,
}

impl Directory {
    fn open(vm: &Vm, event: &str, target: Option<Target>) -> Result<Directory> {
        audit!(vm, event, target.as_ref())?;
        let target = target.map_or_else(|| FsPath::new(vm, &name!(".").into()).map(Target::Path), Ok)?;
        let fd = match &target {
            Target::Path(path) if let Some(entries) = crate::bundled::call(vm, path, Entry::children)? => {
                return Ok(Directory { stream: Stream::Bundled(entries.into_iter()), target });
            }
            Target::Path(path) => system!(vm, open(path.as_ptr(), libc::O_DIRECTORY | libc::O_CLOEXEC), &path.object)?,
            Target::Descriptor(fd) => system!(vm, fcntl(*fd, libc::F_DUPFD_CLOEXEC, 0))?,
        };
        // SAFETY: the descriptor is new, so the stream may own it.
        let Some(stream) = NonNull::new(unsafe { libc::fdopendir(fd) }) else {
            let error = Error::last_os_error();
            drop(attempt!(close(fd)));
            return Err(vm.os_error(&error, &[]));
        };
        Ok(Directory { stream: Stream::System(stream), target })
    }

    /// The next name other than `.` and `..`, with its file type and inode.
    fn next(&mut self) -> std::io::Result<Option<(Vec<u8>, u8, u64)>> {
        let stream = match &mut self.stream {
            Stream::System(stream) => stream,
            Stream::Bundled(entries) => {
                let kind = |entry: Entry| if entry.is_folder() { libc::DT_DIR } else { libc::DT_REG };
                return Ok(entries.next().map(|entry| (entry.name().to_vec(), kind(entry), entry.inode())));
            }
        };
        loop {
            // SAFETY: the stream is open. An entry may be shorter than its struct, so only its fields are read.
            let entry = unsafe {
                *libc::__errno_location() = 0;
                let entry = libc::readdir(stream.as_ptr());
                if entry.is_null() {
                    return if *libc::__errno_location() == 0 { Ok(None) } else { Err(Error::last_os_error()) };
                }
                (
                    CStr::from_ptr((&raw const (*entry).d_name).cast()).to_bytes().to_vec(),
                    (*entry).d_type,
                    (*entry).d_ino,
                )
            };
            if entry.0 != b"." && entry.0 != b".." {
                return Ok(Some(entry));
            }
        }
    }

    fn is_bytes(&self) -> bool {
        matches!(&self.target, Target::Path(path) if path.is_bytes())
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        let Stream::System(stream) = self.stream else { return };
        // SAFETY: the stream is open, and is not used again. The caller's descriptor shares its position.
        unsafe {
            if let Target::Descriptor(_) = self.target {
                libc::rewinddir(stream.as_ptr());
            }
            libc::closedir(stream.as_ptr());
        }
    }
}

/// The names in a directory, in no particular order.
#[function(signature = "(path=None)")]
fn listdir(vm: &Vm, path: Option<Target>) -> Result<Vec<Value>> {
    let (mut directory, mut names) = (Directory::open(vm, "os.listdir", path)?, Vec::new());
    while let Some((name, ..)) = directory.next().map_err(|error| vm.os_error(&error, &[]))? {
        names.push(present(vm, &name, directory.is_bytes()));
    }
    Ok(names)
}

/// Iterates over the entries of a directory.
#[function(signature = "(path=None)")]
fn scandir(vm: &Vm, path: Option<Target>) -> Result<Obj<Scanner>> {
    Ok(vm.alloc(Scanner {
        head: Header::new(),
        directory: RefCell::new(Some(Directory::open(vm, "os.scandir", path)?)),
    }))
}

#[class(name = "posix.ScandirIterator", methods = [SCANNER], gc)]
struct Scanner {
    #[untraced]
    directory: RefCell<Option<Directory>>,
}

#[methods(SCANNER)]
impl Scanner {
    #[method]
    #[method(name = "__enter__")]
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let Some(mut directory) = self.directory.take() else { return Ok(None) };
        let Some((name, kind, inode)) = directory.next().map_err(|error| vm.os_error(&error, &[]))? else {
            return Ok(None);
        };
        let (prefix, dir_fd) = match &directory.target {
            Target::Path(path) => (path.as_bytes(), None),
            Target::Descriptor(fd) => (&[][..], Some(*fd)),
        };
        let separator = if prefix.last().is_some_and(|&last| last != b'/') { &b"/"[..] } else { b"" };
        let path = present(vm, &[prefix, separator, &name].concat(), directory.is_bytes());
        let (name, statuses) = (present(vm, &name, directory.is_bytes()), Default::default());
        self.directory.replace(Some(directory));
        Ok(Some(vm.alloc(DirEntry { head: Header::new(), name, path, dir_fd, kind, inode, statuses }).into()))
    }

    #[method]
    fn __del__(&self, vm: &Vm) -> Result<()> {
        self.directory.take().map_or(Ok(()), |_| system::warn_of_leak(vm, "scandir iterator ", &self.into()))
    }

    #[method]
    #[method(name = "__exit__")]
    fn close(&self, _args: &[Value]) {
        self.directory.take();
    }
}

/// A file that scandir found.
#[class(name = "posix.DirEntry", methods = [ENTRY])]
pub struct DirEntry {
    name: Value,
    path: Value,
    dir_fd: Option<i32>,
    /// One of the `DT_` codes.
    kind: u8,
    inode: u64,
    /// The remembered status of the entry itself, and of what it links to.
    statuses: [Field<Option<Value>>; 2],
}

impl DirEntry {
    fn is_kind(&self, vm: &Vm, kind: u8, follows: bool) -> Result<bool> {
        if self.kind != libc::DT_UNKNOWN && (self.kind != libc::DT_LNK || !follows) {
            return Ok(self.kind == kind);
        }
        let Some(status) = vm.suppress(&exc::FileNotFoundError, self.stat(vm, follows))? else { return Ok(false) };
        // A `DT_` code is the top four bits of a mode.
        Ok(vm.get_attr(&status, name!("st_mode"))?.as_i64().is_some_and(|mode| mode >> 12 == kind.into()))
    }
}

#[methods(ENTRY)]
impl DirEntry {
    #[getter]
    fn name(&self) -> Value {
        self.name.clone()
    }

    #[getter]
    #[method(name = "__fspath__")]
    fn path(&self) -> Value {
        self.path.clone()
    }

    #[method]
    fn inode(&self) -> u64 {
        self.inode
    }

    /// The file's status, which is fetched once.
    #[method(signature = "(*, follow_symlinks=True)")]
    fn stat(&self, vm: &Vm, follow_symlinks: bool) -> Result<Value> {
        let follows = follow_symlinks && self.is_symlink(vm)?;
        let known = &self.statuses[usize::from(follows)];
        if !known.is_set() {
            known.set(Some(files::stat(vm, Target::Path(FsPath::new(vm, &self.path)?), self.dir_fd, follows)?));
        }
        Ok(known.get().unwrap_or_default())
    }

    #[method(signature = "(*, follow_symlinks=True)")]
    fn is_dir(&self, vm: &Vm, follow_symlinks: bool) -> Result<bool> {
        self.is_kind(vm, libc::DT_DIR, follow_symlinks)
    }

    #[method(signature = "(*, follow_symlinks=True)")]
    fn is_file(&self, vm: &Vm, follow_symlinks: bool) -> Result<bool> {
        self.is_kind(vm, libc::DT_REG, follow_symlinks)
    }

    #[method]
    fn is_symlink(&self, vm: &Vm) -> Result<bool> {
        self.is_kind(vm, libc::DT_LNK, false)
    }

    /// Always false, since only Windows has junctions.
    #[method]
    fn is_junction(&self) -> bool {
        false
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        Ok(format!("<{} {}>", self.class().short_name(), vm.repr(&self.name)?))
    }

    #[class_method]
    fn __class_getitem__(class: &Type, vm: &Vm, item: Value) -> Result<Value> {
        vm.call(&imugi_types::GenericAlias::type_object().into(), &[class.into(), item])
    }
}
