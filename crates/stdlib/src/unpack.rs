//! Puts the sources in the user's cache, because tools expect real files behind `os.__file__`.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::File;

/// The library's folder within a prefix.
pub const LIBRARY_FOLDER: &str = "lib/python3.14";

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("LIBRARY_FINGERPRINT"));

/// The prefix that holds this version's sources, which are unpacked on first use. `None` if they cannot be.
pub fn cached_prefix() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| absolute("HOME").map(|home| home.join(".cache")))?;
    let prefix: PathBuf = cache.join("imugi").join(VERSION).components().collect();
    if prefix.is_dir() {
        return Some(prefix);
    }
    let folder = prefix.parent()?;
    // A missing home is not ours to create.
    cache.parent().filter(|home| home.is_dir())?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let staging = folder.join(format!(".unpacking-{}-{time}", std::process::id()));
    // Renaming fails if another process got there first, and then its copy serves.
    if write_sources(&staging).and_then(|()| fs::rename(&staging, &prefix)).is_err() {
        _ = fs::remove_dir_all(&staging);
    }
    prefix.is_dir().then_some(prefix)
}

fn write_sources(prefix: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(prefix)?;
    let library = prefix.join(LIBRARY_FOLDER);
    for file in File::all() {
        let path = library.join(file.path());
        fs::create_dir_all(path.parent().unwrap_or(&library))?;
        fs::write(path, file.source().ok_or(io::ErrorKind::NotFound)?)?;
    }
    fs::create_dir(library.join("site-packages"))
}
