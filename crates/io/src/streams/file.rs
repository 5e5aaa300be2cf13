//! `FileIO`: a stream over a file descriptor.

use std::cell::Cell;

use imugi_core::{
    Args, Bytes, Header, IntoValue, Obj, Object, Result, Special, Type, Value, Vm, class, exc, methods, name,
};
use imugi_scalars::Buffer;

use super::base::{RawBase, flush_and_mark_closed, refuse_pickling};
use super::{DEFAULT_BUFFER_SIZE, describe_attribute, finally, size_limit, unsupported};
use crate::FsPath;
use crate::system::{self, retry, unless_blocked};

/// Opens a file, by its path or its descriptor, for unbuffered binary access.
#[class(name = "_io.FileIO", base = RawBase, methods = [METHODS], subclassable, dict, weakrefs)]
pub struct FileIo {
    /// Negative when the file is closed.
    fd: Cell<i32>,
    /// The flags that the mode stands for.
    flags: Cell<i32>,
    owns_fd: Cell<bool>,
    is_seekable: Cell<Option<bool>>,
    block_size: Cell<usize>,
    may_be_terminal: Cell<bool>,
    /// Zero unless it is a regular file.
    initial_size: Cell<usize>,
}

/// What `read_large` gave, if anything, and then what ordinary reading did.
pub fn joined(vm: &Vm, start: Option<Obj<Bytes>>, rest: Option<Vec<u8>>) -> Result<Value> {
    match (start, rest) {
        (Some(start), Some(rest)) if !rest.is_empty() => [start.as_slice(), &rest].concat().into_result(vm),
        (Some(start), _) => Ok(start.into()),
        (None, rest) => rest.into_result(vm),
    }
}

fn parse_mode(vm: &Vm, mode: &str) -> Result<i32> {
    let misuse = || vm.value_error("Must have exactly one of create/read/write/append mode and at most one plus");
    let (mut flags, mut is_updating) = (None, false);
    for letter in mode.chars() {
        let is_repeated = match letter {
            'r' => flags.replace(libc::O_RDONLY).is_some(),
            'w' => flags.replace(libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC).is_some(),
            'x' => flags.replace(libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL).is_some(),
            'a' => flags.replace(libc::O_WRONLY | libc::O_CREAT | libc::O_APPEND).is_some(),
            '+' => std::mem::replace(&mut is_updating, true),
            'b' => false,
            _ => return Err(vm.value_error(format!("invalid mode: {mode}"))),
        };
        if is_repeated {
            return Err(misuse());
        }
    }
    let flags = flags.ok_or_else(misuse)? | libc::O_CLOEXEC;
    Ok(if is_updating { flags & !libc::O_ACCMODE | libc::O_RDWR } else { flags })
}

fn open_path(vm: &Vm, file: &Value, flags: i32, opener: Option<&Value>) -> Result<i32> {
    let path = FsPath::new(vm, file)?;
    let Some(opener) = opener else {
        return crate::bundled::open(vm, &path, flags)?
            .map_or_else(|| system!(vm, open(path.as_ptr(), flags, 0o666), file), Ok);
    };
    let fd = vm.call(opener, &[file.clone(), flags.into()])?;
    if !fd.is_int() {
        return Err(vm.type_error("expected integer from opener"));
    }
    match vm.to_bounded(&fd, i32::MIN.into(), i32::MAX.into(), "int")? as i32 {
        fd @ ..0 => Err(vm.value_error(format!("opener returned {fd}"))),
        fd => system!(vm, fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC)).map(|_| fd),
    }
}

impl FileIo {
    pub fn create(vm: &Vm, class: &Type) -> Result<Obj<FileIo>> {
        let (flags, is_seekable, block_size, may_be_terminal, initial_size) = Default::default();
        let (head, fd, owns_fd) = (Header::new(), Cell::new(-1), Cell::new(true));
        vm.alloc_as(class, FileIo { head, fd, flags, owns_fd, is_seekable, block_size, may_be_terminal, initial_size })
    }

    pub fn open(&self, vm: &Vm, file: &Value, mode: &str, closefd: bool, opener: Option<&Value>) -> Result<()> {
        self.release(vm)?;
        system::warn_of_bool(vm, file)?;
        let flags = parse_mode(vm, mode)?;
        let given = file.class().has(Special::Index).then(|| vm.to_clamped_index(file)).transpose()?;
        audit!(vm, "open", file, mode, flags)?;
        let fd = match given.and_then(|fd| i32::try_from(fd).ok()) {
            Some(..0) => return Err(vm.value_error("negative file descriptor")),
            Some(fd) => fd,
            None if closefd => open_path(vm, file, flags, opener)?,
            None => return Err(vm.value_error("Cannot use closefd=False with file name")),
        };
        self.fd.set(fd);
        self.flags.set(flags);
        self.owns_fd.set(given.is_none());
        self.is_seekable.set(None);
        if let Err(raised) = self.inspect(vm, file) {
            return finally(vm, Err(raised), || self.release(vm));
        }
        self.owns_fd.set(closefd);
        Ok(())
    }

    fn inspect(&self, vm: &Vm, file: &Value) -> Result<()> {
        let status = system::status(self.fd.get()).map_err(|error| vm.os_error(&error, &[]))?;
        if status.st_mode & libc::S_IFMT == libc::S_IFDIR {
            return Err(system::raise_code(vm, libc::EISDIR, &[file]));
        }
        self.block_size.set(status.st_blksize as usize);
        self.may_be_terminal.set(status.st_mode & libc::S_IFMT == libc::S_IFCHR);
        let is_regular = status.st_mode & libc::S_IFMT == libc::S_IFREG;
        self.initial_size.set(if is_regular { status.st_size as usize } else { 0 });
        if self.flags.get() & libc::O_APPEND != 0 {
            self.is_seekable.set(Some(attempt!(lseek(self.fd.get(), 0, libc::SEEK_END)).is_ok()));
        }
        vm.set_attr(&self.into(), name!("name"), file.clone())
    }

    fn release(&self, vm: &Vm) -> Result<()> {
        match self.fd.replace(-1) {
            fd @ 0.. if self.owns_fd.get() => system::close(vm, fd),
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.fd.get() < 0
    }

    pub fn is_terminal(&self) -> bool {
        self.may_be_terminal.get() && system::is_terminal(self.fd.get())
    }

    pub fn buffer_size(&self) -> usize {
        self.block_size.get().clamp(DEFAULT_BUFFER_SIZE, 8 << 20)
    }

    fn descriptor(&self, vm: &Vm) -> Result<i32> {
        if self.is_closed() { Err(vm.value_error("I/O operation on closed file")) } else { Ok(self.fd.get()) }
    }

    fn is_only(&self, access: i32) -> bool {
        self.flags.get() & libc::O_ACCMODE == access
    }

    fn source(&self, vm: &Vm) -> Result<i32> {
        let fd = self.descriptor(vm)?;
        if self.is_only(libc::O_WRONLY) { Err(unsupported(vm, "File not open for reading")) } else { Ok(fd) }
    }

    fn sink(&self, vm: &Vm) -> Result<i32> {
        let fd = self.descriptor(vm)?;
        if self.is_only(libc::O_RDONLY) { Err(unsupported(vm, "File not open for writing")) } else { Ok(fd) }
    }

    /// Appends at most `size` bytes to `out`. Gives their number, or `None` if reading would block.
    pub fn read_some(&self, vm: &Vm, out: &mut Vec<u8>, size: usize) -> Result<Option<usize>> {
        unless_blocked(vm, system::read(vm, self.source(vm)?, out, size)?)
    }

    /// `start`, and then what is left of a large regular file, up to `limit` bytes in all, with no copy in between.
    /// `None` if the file is not like that. The file may have grown meanwhile.
    pub fn read_large(&self, vm: &Vm, start: &[u8], limit: usize) -> Result<Option<Obj<Bytes>>> {
        const LARGE: usize = 256 << 10;
        if limit.min(self.initial_size.get()) < LARGE + start.len() {
            return Ok(None);
        }
        let (fd, position) = (self.source(vm)?, self.move_to(vm, 0, libc::SEEK_CUR)?);
        let left = system::status(fd).map_or(0, |status| status.st_size - position).max(0) as usize;
        let fill = |space: &mut [std::mem::MaybeUninit<u8>]| {
            let mut length = space[..start.len()].write_copy_of_slice(start).len();
            while let rest @ [_, ..] = &mut space[length..] {
                match system!(vm, read(fd, rest.as_mut_ptr().cast(), rest.len()))? {
                    0 => break,
                    count => length += count as usize,
                }
            }
            Ok(length)
        };
        // SAFETY: the copy and the system initialise what is counted.
        unsafe { Bytes::build(vm, limit.min(start.len() + left), fill) }.map(Some)
    }

    /// Appends the rest of the file to `out`. Returns false if reading would block.
    pub fn read_rest(&self, vm: &Vm, out: &mut Vec<u8>) -> Result<bool> {
        let fd = self.source(vm)?;
        let size = self.initial_size.get() as i64;
        let position = if size > 1 << 16 { attempt!(lseek(fd, 0, libc::SEEK_CUR)).unwrap_or(0) } else { 0 };
        // One byte more than is expected, so that finding the end needs no larger allocation.
        let mut room = (size - position).max(0) as usize + 1;
        loop {
            match self.read_some(vm, out, room)? {
                None => return Ok(false),
                Some(0) => return Ok(true),
                Some(count) if count < room => room -= count,
                Some(_) => room = out.len().max(1 << 13),
            }
        }
    }

    pub fn write_some(&self, vm: &Vm, bytes: &[u8]) -> Result<Option<usize>> {
        unless_blocked(vm, system::write(vm, self.sink(vm)?, bytes)?)
    }

    pub fn move_to(&self, vm: &Vm, offset: i64, whence: i32) -> Result<i64> {
        let fd = self.descriptor(vm)?;
        // It never blocks, and buffers rely on no other thread running meanwhile.
        attempt!(lseek(fd, offset, whence)).map_err(|error| vm.os_error(&error, &[]))
    }

    fn mode_name(&self) -> &'static str {
        let flags = self.flags.get();
        let names = match flags {
            _ if flags & libc::O_EXCL != 0 => ["xb", "xb+"],
            _ if flags & libc::O_APPEND != 0 => ["ab", "ab+"],
            _ if flags & libc::O_TRUNC != 0 => ["wb", "rb+"],
            _ => ["rb", "rb+"],
        };
        names[usize::from(self.is_only(libc::O_RDWR))]
    }
}

#[methods(METHODS)]
impl FileIo {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<FileIo>> {
        FileIo::create(vm, class)
    }

    #[method(signature = "(file, mode='r', closefd=True, opener=None)")]
    fn __init__(&self, vm: &Vm, file: &Value, mode: &str, closefd: bool, opener: Option<&Value>) -> Result<()> {
        self.open(vm, file, mode, closefd, opener)
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<String> {
        let class = self.class().full_name();
        if self.is_closed() {
            return Ok(format!("<{class} [closed]>"));
        }
        let name = describe_attribute(vm, &self.into(), name!("name"))?;
        let name = if name.is_empty() { format!(" fd={}", self.fd.get()) } else { name };
        let closefd = if self.owns_fd.get() { "True" } else { "False" };
        Ok(format!("<{class}{name} mode='{}' closefd={closefd}>", self.mode_name()))
    }

    #[method]
    fn __getstate__(this: &Value, vm: &Vm) -> Result<()> {
        refuse_pickling(vm, this)
    }

    #[method]
    fn _dealloc_warn(&self, vm: &Vm, source: &Value) -> Result<()> {
        if !self.is_closed() && self.owns_fd.get() {
            let message = format!("unclosed file {}", vm.repr(source)?);
            if vm.warn_of_resource(&message, source).is_err() && vm.exception_matches(&exc::Warning) {
                vm.report_unraisable_in("Exception ignored while finalizing file", &self.into());
            }
            vm.take_exception();
        }
        Ok(())
    }

    /// Reads at most size bytes with one system call. Returns None if that would block.
    #[method(signature = "(size=-1, /)")]
    fn read(&self, vm: &Vm, size: Option<&Value>) -> Result<Value> {
        let mut out = Vec::new();
        match size_limit(vm, size)? {
            usize::MAX => self.readall(vm),
            size => self.read_some(vm, &mut out, size)?.map(|_| out).into_result(vm),
        }
    }

    /// Reads until the end.
    #[method]
    fn readall(&self, vm: &Vm) -> Result<Value> {
        let (start, mut out) = (self.read_large(vm, &[], usize::MAX)?, Vec::new());
        let rest = (self.read_rest(vm, &mut out)? || !out.is_empty()).then_some(out);
        joined(vm, start, rest)
    }

    /// Like read, into a buffer.
    #[method]
    fn readinto(&self, vm: &Vm, buffer: &Value) -> Result<Option<isize>> {
        let (buffer, fd) = (Buffer::get_writable(vm, buffer)?, self.source(vm)?);
        let read = || buffer.with_mut(|space| attempt!(read(fd, space.as_mut_ptr().cast(), space.len())));
        unless_blocked(vm, retry(vm, read)?)
    }

    /// Writes with one system call, and returns how many bytes that took.
    #[method]
    fn write(&self, vm: &Vm, b: Buffer) -> Result<Option<usize>> {
        let count = self.write_some(vm, b.as_slice())?;
        // A signal may be what cut the write short.
        if count != Some(b.len()) { vm.poll().map(|()| count) } else { Ok(count) }
    }

    #[method(signature = "(pos, whence=0, /)")]
    fn seek(&self, vm: &Vm, pos: i64, whence: i32) -> Result<i64> {
        self.move_to(vm, pos, whence)
    }

    #[method]
    fn tell(&self, vm: &Vm) -> Result<i64> {
        self.move_to(vm, 0, libc::SEEK_CUR)
    }

    #[method(signature = "(size=None, /)")]
    fn truncate(&self, vm: &Vm, size: Option<i64>) -> Result<i64> {
        let (fd, size) = (self.sink(vm)?, size.map_or_else(|| self.tell(vm), Ok)?);
        system!(vm, ftruncate(fd, size)).map(|_| size)
    }

    #[method]
    fn close(&self, vm: &Vm) -> Result<()> {
        finally(vm, flush_and_mark_closed(vm, &self.into()), || self.release(vm))
    }

    #[method]
    fn fileno(&self, vm: &Vm) -> Result<i32> {
        self.descriptor(vm)
    }

    #[method]
    #[method(name = "_isatty_open_only")]
    fn isatty(&self, vm: &Vm) -> Result<bool> {
        self.descriptor(vm).map(system::is_terminal)
    }

    #[method]
    fn readable(&self, vm: &Vm) -> Result<bool> {
        self.descriptor(vm).map(|_| !self.is_only(libc::O_WRONLY))
    }

    #[method]
    fn writable(&self, vm: &Vm) -> Result<bool> {
        self.descriptor(vm).map(|_| !self.is_only(libc::O_RDONLY))
    }

    #[method]
    fn seekable(&self, vm: &Vm) -> Result<bool> {
        let fd = self.descriptor(vm)?;
        let is_seekable = self.is_seekable.get().unwrap_or_else(|| attempt!(lseek(fd, 0, libc::SEEK_CUR)).is_ok());
        self.is_seekable.set(Some(is_seekable));
        Ok(is_seekable)
    }

    #[getter]
    fn closed(&self) -> bool {
        self.is_closed()
    }

    #[getter]
    fn closefd(&self) -> bool {
        self.owns_fd.get()
    }

    #[getter]
    fn mode(&self) -> &'static str {
        self.mode_name()
    }

    #[getter]
    fn _blksize(&self) -> usize {
        if self.block_size.get() > 1 { self.block_size.get() } else { DEFAULT_BUFFER_SIZE }
    }
}
