//! Where the executable, the library and any virtual environment are.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Config;

pub struct Layout {
    /// As it was invoked: a virtual environment's is a link to the base one.
    pub executable: PathBuf,
    pub base_executable: PathBuf,
    pub prefix: PathBuf,
    pub base_prefix: PathBuf,
    pub library: PathBuf,
}

/// The executable as it was invoked, with no link followed.
pub fn invoked_path(config: &Config) -> Option<PathBuf> {
    let name = Path::new(config.orig_argv.first()?);
    let found = if name.components().count() > 1 {
        name.to_owned()
    } else {
        std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())?
    };
    let absolute = std::path::absolute(found).ok()?;
    Some(OsStr::from_bytes(&imugi_platform::normalize_path(absolute.as_os_str().as_bytes())).into())
}

pub fn library_folder(config: &Config) -> PathBuf {
    Layout::find(config).library
}

/// The executable that a virtual environment was made from. `real` is that, unless the environment has a copy.
fn original(environment: &Path, real: PathBuf) -> PathBuf {
    let recorded = || {
        real.starts_with(environment.canonicalize().ok()?).then_some(())?;
        let settings = std::fs::read(environment.join("pyvenv.cfg")).ok()?;
        let path = settings.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"executable = "))?;
        Some(PathBuf::from(OsStr::from_bytes(path)))
    };
    recorded().unwrap_or(real)
}

impl Layout {
    pub fn find(config: &Config) -> Layout {
        let real = std::env::current_exe().unwrap_or_default();
        let executable = invoked_path(config).unwrap_or(real.clone());
        let bundle = imugi_bundle::Bundle::current().map(|_| PathBuf::from(imugi_bundle::ROOT));
        let mut folders = executable.ancestors().skip(1).take(if bundle.is_some() { 0 } else { 2 });
        let environment = folders.find(|folder| folder.join("pyvenv.cfg").is_file());
        // Without a cache, the library appears to lie inside the executable, where nobody can plant files.
        // SAFETY: the calls have no preconditions.
        let cache = || unsafe { imugi_stdlib::cached_prefix(libc::geteuid(), libc::getegid()) };
        let base_prefix = bundle.or(config.home.clone()).or_else(cache).unwrap_or(real.clone());
        Layout {
            library: base_prefix.join(imugi_stdlib::LIBRARY_FOLDER),
            prefix: environment.map_or(base_prefix.clone(), Path::to_owned),
            base_executable: environment.map_or(executable.clone(), |folder| original(folder, real)),
            executable,
            base_prefix,
        }
    }
}
