//! `mmap`: files and anonymous memory, mapped into the process.

use std::cell::Cell;
use std::io::Error;
use std::ops::Range;
use std::ptr::null_mut;

use imugi_core::{Bytes, Header, Module, Obj, Object, Result, Slice, Special, Type, Value, Vm};
use imugi_core::{class, exc, methods, resolve_index};
use imugi_scalars::{Buffer, MemoryView};
use system::{Constants, add_constants};

const CONSTANTS: Constants = constants!(
    ACCESS_COPY = 3 ACCESS_DEFAULT = 0 ACCESS_READ = 1 ACCESS_WRITE = 2 ALLOCATIONGRANULARITY = 0x1000 MADV_DODUMP
    MADV_DOFORK MADV_DONTDUMP MADV_DONTFORK MADV_DONTNEED MADV_HUGEPAGE MADV_HWPOISON MADV_MERGEABLE MADV_NOHUGEPAGE
    MADV_NORMAL MADV_RANDOM MADV_REMOVE MADV_SEQUENTIAL MADV_UNMERGEABLE MADV_WILLNEED MAP_32BIT MAP_ANON MAP_ANONYMOUS
    MAP_DENYWRITE MAP_EXECUTABLE MAP_NORESERVE MAP_POPULATE MAP_PRIVATE MAP_SHARED MAP_STACK PAGESIZE = 0x1000 PROT_EXEC
    PROT_READ PROT_WRITE MADV_FREE
);

#[derive(Clone, Copy, PartialEq, Debug)]
enum Access {
    Default,
    Read,
    Write,
    Copy,
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_type(vm, Mapping::type_object());
    module.add(vm, "error", exc::OSError.ready())?;
    add_constants(vm, module, CONSTANTS)
}

/// Memory that acts both as a bytearray and as a file. A fileno of -1 maps anonymous memory.
#[class(name = "mmap.mmap", methods = [MAPPING], subclassable, weakrefs)]
pub struct Mapping {
    /// Null once it is closed.
    data: Cell<*mut u8>,
    length: Cell<usize>,
    position: Cell<usize>,
    exports: Cell<usize>,
    /// A copy of the file's descriptor, or -1.
    fd: Cell<i32>,
    offset: i64,
    flags: i32,
    tracks_fd: bool,
    #[untraced]
    access: Access,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.unmap();
    }
}

/// The access, flags and protection that the arguments stand for.
fn parse_access(vm: &Vm, access: i32, flags: i32, protection: i32) -> Result<(Access, i32, i32)> {
    const BOTH: i32 = libc::PROT_READ | libc::PROT_WRITE;
    Ok(match access {
        1.. if (flags, protection) != (libc::MAP_SHARED, BOTH) => {
            return Err(vm.value_error("mmap can't specify both access and flags, prot."));
        }
        0 if protection & BOTH == BOTH => (Access::Default, flags, protection),
        0 if protection & libc::PROT_WRITE != 0 => (Access::Write, flags, protection),
        0 => (Access::Read, flags, protection),
        1 => (Access::Read, flags, libc::PROT_READ),
        2 => (Access::Write, flags, BOTH),
        3 => (Access::Copy, libc::MAP_PRIVATE, BOTH),
        _ => return Err(vm.value_error("mmap invalid access parameter.")),
    })
}

/// How much of a file to map. Touching a page past its end would kill the process.
fn fit_to_file(vm: &Vm, fd: i32, length: i64, offset: i64) -> Result<i64> {
    let file = system::status(fd).ok().filter(|status| status.st_mode & libc::S_IFMT == libc::S_IFREG);
    match (file.map(|status| status.st_size), length) {
        (None, _) => Ok(length),
        (Some(0), 0) => Err(vm.value_error("cannot mmap an empty file")),
        (Some(size), 0) if offset >= size => Err(vm.value_error("mmap offset is greater than file size")),
        (Some(size), 0) => Ok(size - offset),
        (Some(size), _) if size - offset < length => Err(vm.value_error("mmap length is greater than file size")),
        (Some(_), _) => Ok(length),
    }
}

impl Mapping {
    fn unmap(&self) {
        if !self.data.get().is_null() {
            _ = attempt!(munmap(self.data.take().cast(), self.length.get()));
        }
        if self.fd.get() >= 0 {
            _ = attempt!(close(self.fd.replace(-1)));
        }
    }

    /// The memory, which Python code can unmap, so none may run while this is in use.
    fn bytes(&self, vm: &Vm) -> Result<&[u8]> {
        if self.data.get().is_null() {
            return Err(vm.value_error("mmap closed or invalid"));
        }
        // SAFETY: this much is mapped.
        Ok(unsafe { std::slice::from_raw_parts(self.data.get(), self.length.get()) })
    }

    fn check_writable(&self, vm: &Vm) -> Result<()> {
        self.bytes(vm)?;
        if self.access == Access::Read {
            Err(vm.type_error("mmap can't modify a readonly memory map."))
        } else {
            Ok(())
        }
    }

    /// `source` may be a view of this very mapping.
    fn store(&self, vm: &Vm, start: usize, source: &[u8], complaint: &str) -> Result<()> {
        self.check_writable(vm)?;
        self.range(vm, start as isize, source.len() as isize, complaint)?;
        // SAFETY: the range is mapped and writable.
        unsafe { self.data.get().add(start).copy_from(source.as_ptr(), source.len()) };
        Ok(())
    }

    fn range(&self, vm: &Vm, start: isize, count: isize, complaint: &str) -> Result<Range<usize>> {
        let length = self.bytes(vm)?.len();
        let is_inside = start >= 0 && count >= 0 && start as usize + count as usize <= length;
        if is_inside { Ok(start as usize..(start + count) as usize) } else { Err(vm.value_error(complaint)) }
    }

    fn rest(&self, vm: &Vm) -> Result<&[u8]> {
        Ok(self.bytes(vm)?.get(self.position.get()..).unwrap_or_default())
    }

    fn consume(&self, vm: &Vm, bytes: &[u8]) -> Obj<Bytes> {
        self.position.update(|position| position + bytes.len());
        Bytes::new(vm, bytes)
    }

    fn search(&self, vm: &Vm, bounds: [Option<isize>; 2], find: impl FnOnce(&[u8]) -> Option<usize>) -> Result<isize> {
        let bytes = self.bytes(vm)?;
        let length = bytes.len() as isize;
        let fit = |bound: isize| (if bound < 0 { bound + length } else { bound }).clamp(0, length) as usize;
        let (start, end) = (fit(bounds[0].unwrap_or(self.position.get() as isize)), fit(bounds[1].unwrap_or(length)));
        Ok(bytes.get(start..end).and_then(find).map_or(-1, |index| (start + index) as isize))
    }

    fn locate(&self, vm: &Vm, index: isize) -> Result<usize> {
        resolve_index(index, self.bytes(vm)?.len()).ok_or_else(|| vm.index_error("mmap index out of range"))
    }
}

#[methods(MAPPING)]
impl Mapping {
    #[method(signature = "(fileno, length, flags=1, prot=3, access=0, offset=0, *, trackfd=True)")]
    fn __new__(
        class: &Type,
        vm: &Vm,
        fileno: i32,
        length: i64,
        flags: i32,
        prot: i32,
        access: i32,
        offset: i64,
        trackfd: bool,
    ) -> Result<Obj<Mapping>> {
        if let Some((_, name)) = [(length, "length"), (offset, "offset")].into_iter().find(|part| part.0 < 0) {
            return Err(vm.overflow_error(format!("memory mapped {name} must be positive")));
        }
        let (access, flags, prot) = parse_access(vm, access, flags, prot)?;
        audit!(vm, "mmap.__new__", fileno, length, access as i32, offset)?;
        let size = fit_to_file(vm, fileno, length, offset)? as usize;
        let flags = if fileno == -1 { flags | libc::MAP_ANONYMOUS } else { flags };
        let fd = if fileno != -1 && trackfd { system!(vm, fcntl(fileno, libc::F_DUPFD_CLOEXEC, 0))? } else { -1 };
        let ((data, position, exports), length, fd) = (Default::default(), Cell::new(size), Cell::new(fd));
        let mapping = Mapping {
            head: Header::new(),
            data,
            length,
            position,
            exports,
            fd,
            offset,
            flags,
            tracks_fd: trackfd,
            access,
        };
        // SAFETY: a new mapping at an address of the kernel's choice.
        match vm.unlocked(|| unsafe { libc::mmap(null_mut(), size, prot, flags & !libc::MAP_FIXED, fileno, offset) }) {
            libc::MAP_FAILED => return Err(vm.os_error(&Error::last_os_error(), &[])),
            data => mapping.data.set(data.cast()),
        }
        vm.alloc_as(class, mapping)
    }

    /// Unmaps the memory.
    #[method]
    fn close(&self, vm: &Vm) -> Result<()> {
        if self.exports.get() > 0 {
            return Err(vm.error(&exc::BufferError, "cannot close exported pointers exist"));
        }
        self.unmap();
        Ok(())
    }

    #[getter]
    fn closed(&self) -> bool {
        self.data.get().is_null()
    }

    #[method]
    fn __enter__(&self, vm: &Vm) -> Result<Value> {
        self.bytes(vm).map(|_| self.into())
    }

    #[method]
    fn __exit__(&self, vm: &Vm, _args: &[Value]) -> Result<()> {
        self.close(vm)
    }

    #[method]
    fn __repr__(&self) -> String {
        let (class, access) = (self.class().full_name(), format!("{:?}", self.access).to_uppercase());
        if self.closed() {
            return format!("<{class} closed=True>");
        }
        let (length, position, offset) = (self.length.get(), self.position.get(), self.offset);
        format!("<{class} closed=False, access=ACCESS_{access}, length={length}, pos={position}, offset={offset}>")
    }

    #[method]
    fn __buffer__(&self, vm: &Vm, _flags: i32) -> Result<Obj<MemoryView>> {
        let length = self.bytes(vm)?.len();
        // SAFETY: the count is this object's, which is neither closed nor resized while it is above zero.
        Ok(unsafe {
            MemoryView::of_memory(vm, &self.into(), self.data.get(), length, self.access == Access::Read, &self.exports)
        })
    }

    #[method]
    fn __len__(&self, vm: &Vm) -> Result<usize> {
        Ok(self.bytes(vm)?.len())
    }

    #[method]
    fn __iter__(&self, vm: &Vm) -> Result<Value> {
        let view = vm.call_method(
            self.__buffer__(vm, 0)?.as_value(),
            imugi_core::name!("cast"),
            &[imugi_core::name!("c").into()],
        )?;
        vm.get_iter(&view)
    }

    #[method]
    fn __getitem__(&self, vm: &Vm, key: &Value) -> Result<Value> {
        if key.class().has(Special::Index) {
            let index = self.locate(vm, vm.to_index(key, &exc::IndexError)?)?;
            return Ok(self.bytes(vm)?[index].into());
        }
        let slice =
            key.downcast::<Slice>().ok_or_else(|| vm.type_error("mmap indices must be integers"))?.unpack(vm)?;
        let bytes = self.bytes(vm)?;
        Ok(match slice.fit(bytes.len()) {
            slice if slice.step == 1 => Bytes::new(vm, &bytes[slice.range()]).into(),
            slice => Bytes::new(vm, &slice.positions().map(|index| bytes[index]).collect::<Vec<_>>()).into(),
        })
    }

    #[method]
    fn __setitem__(&self, vm: &Vm, key: &Value, value: &Value) -> Result<()> {
        self.check_writable(vm)?;
        if key.class().has(Special::Index) {
            let index = vm.to_index(key, &exc::IndexError)?;
            if !value.class().has(Special::Index) {
                return Err(vm.type_error("mmap item value must be an int"));
            }
            let byte = u8::try_from(vm.to_index(value, &exc::TypeError)?);
            let byte = byte.map_err(|_| vm.value_error("mmap item value must be in range(0, 256)"))?;
            return self.store(vm, self.locate(vm, index)?, &[byte], "");
        }
        let slice = key.downcast::<Slice>().ok_or_else(|| vm.type_error("mmap indices must be integer"))?.unpack(vm)?;
        let source = Buffer::get(vm, value)?;
        match slice.fit(self.bytes(vm)?.len()) {
            slice if slice.positions().len() != source.len() => {
                Err(vm.index_error("mmap slice assignment is wrong size"))
            }
            slice if slice.step == 1 => self.store(vm, slice.range().start, source.as_slice(), ""),
            slice => slice.positions().zip(source.to_vec()).try_for_each(|(at, byte)| self.store(vm, at, &[byte], "")),
        }
    }

    #[method]
    fn __delitem__(&self, vm: &Vm, _key: &Value) -> Result<()> {
        self.check_writable(vm).and_then(|()| Err(vm.type_error("mmap doesn't support item deletion")))
    }

    /// The index of the first occurrence, or -1. The search starts at the current position by default.
    #[method]
    fn find(&self, vm: &Vm, sub: Buffer, start: Option<isize>, end: Option<isize>) -> Result<isize> {
        self.search(vm, [start, end], |bytes| memchr::memmem::find(bytes, sub.as_slice()))
    }

    /// Like find, for the last occurrence.
    #[method]
    fn rfind(&self, vm: &Vm, sub: Buffer, start: Option<isize>, end: Option<isize>) -> Result<isize> {
        self.search(vm, [start, end], |bytes| memchr::memmem::rfind(bytes, sub.as_slice()))
    }

    /// Reads at most n bytes, by default all that are left.
    #[method(signature = "(n=None, /)")]
    fn read(&self, vm: &Vm, n: Option<isize>) -> Result<Obj<Bytes>> {
        let rest = self.rest(vm)?;
        Ok(self.consume(vm, &rest[..rest.len().min(n.unwrap_or(-1) as usize)]))
    }

    /// Reads one byte.
    #[method]
    fn read_byte(&self, vm: &Vm) -> Result<u8> {
        let byte = *self.rest(vm)?.first().ok_or_else(|| vm.value_error("read byte out of range"))?;
        self.position.update(|position| position + 1);
        Ok(byte)
    }

    /// Reads up to and including the next newline.
    #[method]
    fn readline(&self, vm: &Vm) -> Result<Obj<Bytes>> {
        let rest = self.rest(vm)?;
        Ok(self.consume(vm, memchr::memchr(b'\n', rest).map_or(rest, |end| &rest[..=end])))
    }

    /// Writes all of the bytes, and returns how many.
    #[method]
    fn write(&self, vm: &Vm, bytes: Buffer) -> Result<usize> {
        self.store(vm, self.position.get(), bytes.as_slice(), "data out of range")?;
        self.position.update(|position| position + bytes.len());
        Ok(bytes.len())
    }

    /// Writes one byte.
    #[method]
    fn write_byte(&self, vm: &Vm, byte: &Value) -> Result<()> {
        let byte = vm.to_bounded(byte, 0, 255, "unsigned char")? as u8;
        self.store(vm, self.position.get(), &[byte], "write byte out of range")?;
        self.position.update(|position| position + 1);
        Ok(())
    }

    /// Copies count bytes within the mapping.
    #[method(name = "move")]
    fn move_bytes(&self, vm: &Vm, dest: isize, src: isize, count: isize) -> Result<()> {
        const COMPLAINT: &str = "source, destination, or count out of range";
        self.check_writable(vm)?;
        self.store(vm, dest as usize, &self.bytes(vm)?[self.range(vm, src, count, COMPLAINT)?], COMPLAINT)
    }

    /// Moves the position, and returns it.
    #[method(signature = "(pos, whence=0, /)")]
    fn seek(&self, vm: &Vm, pos: isize, whence: i32) -> Result<usize> {
        let origins = [0, self.position.get(), self.bytes(vm)?.len()];
        let origin = *origins.get(whence as usize).ok_or_else(|| vm.value_error("unknown seek type"))?;
        self.position.set(self.range(vm, pos.saturating_add(origin as isize), 0, "seek out of range")?.start);
        Ok(self.position.get())
    }

    #[method]
    fn seekable(&self) -> bool {
        true
    }

    /// The position.
    #[method]
    fn tell(&self, vm: &Vm) -> Result<usize> {
        self.bytes(vm).map(|_| self.position.get())
    }

    /// The size of the file, which may be more than is mapped.
    #[method]
    fn size(&self, vm: &Vm) -> Result<i64> {
        self.bytes(vm)?;
        system::status(self.fd.get()).map(|status| status.st_size).map_err(|error| vm.os_error(&error, &[]))
    }

    /// Changes the size of the mapping and of its file.
    #[method]
    fn resize(&self, vm: &Vm, newsize: isize) -> Result<()> {
        let (length, fd) = (self.bytes(vm)?.len(), self.fd.get());
        if self.exports.get() > 0 {
            return Err(vm.error(&exc::BufferError, "mmap can't resize with extant buffers exported."));
        } else if !self.tracks_fd {
            return Err(vm.value_error("mmap can't resize with trackfd=False."));
        } else if matches!(self.access, Access::Read | Access::Copy) {
            return Err(vm.type_error("mmap can't resize a readonly or copy-on-write memory map."));
        } else if fd == -1 && self.flags & libc::MAP_PRIVATE == 0 && newsize > length as isize {
            return Err(vm.value_error("mmap: can't expand a shared anonymous mapping on Linux"));
        }
        let end = self.offset.checked_add(newsize as i64).filter(|_| newsize >= 0);
        let end = end.ok_or_else(|| vm.value_error("new size out of range"))?;
        (fd != -1).then(|| attempt!(ftruncate(fd, end))).transpose().map_err(|error| vm.os_error(&error, &[]))?;
        // SAFETY: this is the whole mapping, and nothing else has its address.
        match unsafe { libc::mremap(self.data.get().cast(), length, newsize as usize, libc::MREMAP_MAYMOVE) } {
            libc::MAP_FAILED => return Err(vm.os_error(&Error::last_os_error(), &[])),
            data => self.data.set(data.cast()),
        }
        self.length.set(newsize as usize);
        Ok(())
    }

    /// Waits until changes are in the file on the disk.
    #[method]
    fn flush(&self, vm: &Vm, offset: Option<isize>, size: Option<isize>) -> Result<()> {
        let size = size.unwrap_or(self.length.get() as isize);
        let part = &self.bytes(vm)?[self.range(vm, offset.unwrap_or(0), size, "flush values out of range")?];
        if matches!(self.access, Access::Read | Access::Copy) {
            return Ok(());
        }
        let (start, length) = (part.as_ptr().cast_mut().cast(), part.len());
        system!(vm, msync(start, length, libc::MS_SYNC)).map(drop)
    }

    /// Says how a part of the mapping is going to be used.
    #[method]
    fn madvise(&self, vm: &Vm, option: i32, start: Option<isize>, length: Option<isize>) -> Result<()> {
        let (start, length) = (start.unwrap_or(0), length.unwrap_or(self.length.get() as isize));
        let rest = self.bytes(vm)?.get(start as usize..).filter(|rest| !rest.is_empty());
        let rest = rest.ok_or_else(|| vm.value_error("madvise start out of bounds"))?;
        let length = usize::try_from(length).map_err(|_| vm.value_error("madvise length invalid"))?;
        start.checked_add_unsigned(length).ok_or_else(|| vm.overflow_error("madvise length too large"))?;
        let advice = attempt!(madvise(rest.as_ptr().cast_mut().cast(), length.min(rest.len()), option));
        advice.map(drop).map_err(|error| vm.os_error(&error, &[]))
    }
}
