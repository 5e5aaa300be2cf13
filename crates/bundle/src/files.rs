//! Answers for bundled files what the system's calls answer for real ones.

use std::ffi::{CStr, CString, c_char};
use std::fs::File;
use std::io::{self, Error, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::LazyLock;

use crate::Entry;

/// The longest name that `memfd_create` takes.
const LONGEST_LABEL: usize = 249;

/// Bundled files have the executable's owner and times, which keeps builds reproducible.
static EXECUTABLE: LazyLock<libc::stat> = LazyLock::new(|| {
    // SAFETY: the struct holds only numbers, which stay zero if the call fails.
    unsafe {
        let mut status = std::mem::zeroed();
        libc::stat(c"/proc/self/exe".as_ptr(), &raw mut status);
        status
    }
});

impl Entry {
    /// As `stat`.
    pub fn status(self) -> libc::stat {
        let mut status = *EXECUTABLE;
        // No real file is on device zero, so none is taken for the same file.
        (status.st_dev, status.st_ino, status.st_nlink, status.st_mode) = (0, self.inode(), 1, self.mode());
        status.st_size = self.content().map_or(0, |content| content.len() as i64);
        status.st_blocks = (status.st_size + 511) / 512;
        status
    }

    /// As `access`.
    pub fn allows(self, ways: i32) -> bool {
        ways & libc::W_OK == 0 && (ways & libc::X_OK == 0 || self.mode() & libc::S_IXUSR != 0)
    }

    /// As `opendir`.
    pub fn children(self) -> io::Result<Vec<Entry>> {
        if self.is_folder() { Ok(self.links().collect()) } else { Err(Error::from_raw_os_error(libc::ENOTDIR)) }
    }

    /// As `open`. The descriptor is for a copy in memory, which has no name in any folder.
    pub fn open(self, flags: i32) -> io::Result<OwnedFd> {
        let content = match self.content() {
            _ if self.is_folder() => Err(libc::EISDIR),
            _ if flags & libc::O_DIRECTORY != 0 => Err(libc::ENOTDIR),
            _ if flags & (libc::O_ACCMODE | libc::O_TRUNC) != libc::O_RDONLY => Err(libc::EROFS),
            content => content.ok_or(libc::ENOENT),
        };
        let content = content.map_err(Error::from_raw_os_error)?;
        let label = CString::new(&self.name()[..self.name().len().min(LONGEST_LABEL)])?;
        // SAFETY: the label is a C string, and the descriptor is new.
        let mut file = match unsafe { libc::memfd_create(label.as_ptr(), libc::MFD_CLOEXEC) } {
            -1 => return Err(Error::last_os_error()),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        file.write_all(content)?;
        file.rewind()?;
        Ok(file.into())
    }
}

/// A path that a C library can read, for as long as this lives.
pub struct DiskPath {
    path: CString,
    _copy: Option<OwnedFd>,
}

impl DiskPath {
    /// The path itself, unless it names a bundled file.
    pub fn new(path: &[u8]) -> io::Result<DiskPath> {
        match crate::find(path) {
            Some(entry) => DiskPath::to_copy(entry?, ""),
            None => Ok(DiskPath { path: CString::new(path)?, _copy: None }),
        }
    }

    /// `detour` is a relative path that leads back to where it starts.
    pub(crate) fn to_copy(entry: Entry, detour: &str) -> io::Result<DiskPath> {
        let copy = entry.open(libc::O_RDONLY)?;
        Ok(DiskPath { path: CString::new(format!("/proc/self/fd/{detour}{}", copy.as_raw_fd()))?, _copy: Some(copy) })
    }

    pub(crate) fn as_c_str(&self) -> &CStr {
        &self.path
    }

    pub fn as_ptr(&self) -> *const c_char {
        self.path.as_ptr()
    }
}
