//! Puts the sources in the user's cache, because tools expect real files behind `os.__file__`.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::File;

/// The library's folder within a prefix.
pub const LIBRARY_FOLDER: &str = "lib/python3.14";

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("LIBRARY_FINGERPRINT"));

/// Whether only this user and the administrator can change what is in a folder. The user's own group counts as them.
fn is_private(folder: &Path, user: u32, group: u32) -> bool {
    folder.ancestors().zip(0..).all(|(folder, height)| {
        folder.metadata().is_ok_and(|status| {
            let is_shared = status.mode() & if status.gid() == group { 0o002 } else { 0o022 } != 0;
            // In a sticky folder such as /tmp, others can add entries but not replace ours.
            let is_sticky = status.mode() & 0o1000 != 0 && height > 0;
            [user, 0].contains(&status.uid()) && (!is_shared || is_sticky)
        })
    })
}

fn temporary_name(folder: &Path) -> PathBuf {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    folder.join(format!(".unpacking-{}-{time}", std::process::id()))
}

/// The prefix that holds this version's sources, which are unpacked on first use. `None` if they cannot be, or if someone
/// else could plant code there.
pub fn cached_prefix(user: u32, group: u32) -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| absolute("HOME").map(|home| home.join(".cache")))?;
    let prefix: PathBuf = cache.join("imugi").join(VERSION).components().collect();
    if is_private(&prefix, user, group) {
        return Some(prefix);
    }
    let folder = prefix.parent()?;
    // A missing home is not ours to create, nor is anything in another user's.
    cache.parent().filter(|home| !prefix.exists() && home.metadata().is_ok_and(|it| [user, 0].contains(&it.uid())))?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
    is_private(folder, user, group).then_some(())?;
    let staging = temporary_name(folder);
    let written = DirBuilder::new().mode(0o700).create(&staging);
    let written = written.and_then(|()| write_sources(&staging.join(LIBRARY_FOLDER), |path, it| fs::write(path, it)));
    // Renaming fails if another process got there first, and then its copy serves.
    if written.and_then(|()| fs::rename(&staging, &prefix)).is_err() {
        _ = fs::remove_dir_all(&staging);
    }
    is_private(&prefix, user, group).then_some(prefix)
}

fn write_sources(library: &Path, write: impl Fn(&Path, &[u8]) -> io::Result<()>) -> io::Result<()> {
    for file in File::all() {
        let path = library.join(file.path());
        fs::create_dir_all(path.parent().unwrap_or(library))?;
        write(&path, file.source().ok_or(io::ErrorKind::NotFound)?)?;
    }
    fs::create_dir_all(library.join("site-packages"))
}

impl File {
    /// Restores the unpacked library if this file is missing from it or has another length, as after a cleaner or a crash.
    pub fn keep_unpacked(self, library: &Path) {
        let is_whole = |path: &Path, source: &[u8]| path.metadata().is_ok_and(|it| it.len() == source.len() as u64);
        if self.source().is_none_or(|source| is_whole(&library.join(self.path()), source)) {
            return;
        }
        let staging = temporary_name(library);
        let replace = |path: &Path, source: &[u8]| match is_whole(path, source) {
            true => Ok(()),
            false => fs::write(&staging, source).and_then(|()| fs::rename(&staging, path)),
        };
        // A prefix that has gone is made anew by the next process, with its permissions.
        if library.ancestors().nth(2).is_some_and(Path::is_dir) && write_sources(library, replace).is_err() {
            _ = fs::remove_file(&staging);
        }
    }
}
