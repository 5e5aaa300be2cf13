//! The files that a built program carries in its executable. They appear as a read-only folder, [`ROOT`].
//!
//! `_imugi_builder/bundle.py` writes the bundle: a header, a table of entries in the order of their paths, and the
//! bytes that those name. The kernel maps it with the rest of the executable, so finding it takes no system call. It is
//! only ever read by the runtime that wrote it, so the format has no version.

mod files;
mod libraries;

use std::io;
use std::sync::LazyLock;

pub use files::DiskPath;
pub use libraries::load_library;

/// Only the superuser can make a real folder of this name, so C code that is given such a path finds nothing planted.
pub const ROOT: &str = "/imugi-bundle";

/// The type of the program header that gives the bundle's place. It is in the range that ELF leaves to systems.
pub const SEGMENT_TYPE: u32 = 0x6049_4d47;

const WORD: usize = size_of::<u64>();

/// The words of the header. A span takes two: an offset, which is zero if there is none, and a length.
mod header {
    pub const COUNT: usize = 0;
    pub const MAIN: usize = 1;
    pub const OPTIMIZE: usize = 2;
    pub const MACHINE_CODE: usize = 3;
    pub const SIZE: usize = 5;
}

/// The words of an entry.
mod entry {
    pub const MODE: usize = 0;
    pub const PATH: usize = 1;
    pub const CONTENT: usize = 3;
    pub const BYTECODE: usize = 5;
    pub const LINKS: usize = 7;
    pub const SIZE: usize = 9;
}

#[derive(Clone, Copy)]
pub struct Bundle(&'static [u8]);

fn find_segment() -> Option<Bundle> {
    // SAFETY: the kernel says where this executable's program headers are mapped, and how many there are.
    let headers = unsafe {
        let [first, count] = [libc::AT_PHDR, libc::AT_PHNUM].map(|key| libc::getauxval(key) as usize);
        std::slice::from_raw_parts(first as *const libc::Elf64_Phdr, count)
    };
    let segment = headers.iter().find(|header| header.p_type == SEGMENT_TYPE)?;
    // SAFETY: the linker gave the same range a read-only loadable segment, in an executable with a fixed address.
    Some(Bundle(unsafe { std::slice::from_raw_parts(segment.p_vaddr as *const u8, segment.p_memsz as usize) }))
}

impl Bundle {
    /// `None` unless this is a built program.
    pub fn current() -> Option<Bundle> {
        static CURRENT: LazyLock<Option<Bundle>> = LazyLock::new(find_segment);
        *CURRENT
    }

    fn word(self, index: usize) -> usize {
        usize::from_le_bytes(self.0.as_chunks().0[index])
    }

    fn span(self, index: usize) -> Option<&'static [u8]> {
        let start = self.word(index);
        (start != 0).then(|| &self.0[start..][..self.word(index + 1)])
    }

    fn entry(self, index: usize) -> Entry {
        Entry { bundle: self, index }
    }

    fn search(self, path: &[u8]) -> Option<Entry> {
        let table = &self.0[header::SIZE * WORD..].as_chunks::<{ entry::SIZE * WORD }>().0[..self.word(header::COUNT)];
        let at = |row| self.entry(table.element_offset(row).expect("the row is the table's"));
        table.binary_search_by_key(&path, |row| at(row).path()).ok().map(|index| self.entry(index))
    }

    /// The module that runs as `__main__`.
    pub fn main(self) -> Entry {
        self.entry(self.word(header::MAIN))
    }

    /// The level of `-O` that the bytecode was compiled at.
    pub fn optimize(self) -> u8 {
        self.word(header::OPTIMIZE) as u8
    }

    /// The object file from training, aligned to a word.
    pub fn machine_code(self) -> Option<&'static [u8]> {
        self.span(header::MACHINE_CODE)
    }
}

/// What a path names. `None` if the path is not within a bundle, and so is the system's to look up.
#[inline]
pub fn find(path: &[u8]) -> Option<io::Result<Entry>> {
    find_within(path.strip_prefix(ROOT.as_bytes())?)
}

#[cold]
fn find_within(path: &[u8]) -> Option<io::Result<Entry>> {
    let bundle = Bundle::current().filter(|_| matches!(path, [] | [b'/', ..]))?;
    let mut names = Vec::new();
    for name in path.split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." => _ = names.pop()?,
            name => names.push(name),
        }
    }
    Some(bundle.search(&names.join(&b'/')).ok_or(io::Error::from_raw_os_error(libc::ENOENT)))
}

/// A file or a folder of the bundle.
#[derive(Clone, Copy)]
pub struct Entry {
    bundle: Bundle,
    index: usize,
}

impl Entry {
    fn field(self, field: usize) -> usize {
        header::SIZE + self.index * entry::SIZE + field
    }

    /// Its type and permissions, as in `st_mode`.
    pub fn mode(self) -> u32 {
        self.bundle.word(self.field(entry::MODE)) as u32
    }

    pub fn is_folder(self) -> bool {
        self.mode() & libc::S_IFMT == libc::S_IFDIR
    }

    /// The path from [`ROOT`], without a leading slash.
    pub fn path(self) -> &'static [u8] {
        self.bundle.span(self.field(entry::PATH)).unwrap_or_default()
    }

    pub fn name(self) -> &'static [u8] {
        self.path().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    pub fn inode(self) -> u64 {
        self.index as u64 + 1
    }

    /// `None` for a folder, and for a module whose source was left out.
    fn content(self) -> Option<&'static [u8]> {
        self.bundle.span(self.field(entry::CONTENT))
    }

    /// A module's code, in the form of the embedded library's.
    pub fn bytecode(self) -> Option<&'static [u8]> {
        self.bundle.span(self.field(entry::BYTECODE))
    }

    /// What a folder holds, or the bundled libraries that a shared library needs.
    fn links(self) -> impl Iterator<Item = Entry> {
        let indices = self.bundle.span(self.field(entry::LINKS)).unwrap_or_default().as_chunks().0;
        indices.iter().map(move |&index| self.bundle.entry(usize::from_le_bytes(index)))
    }
}
