//! Extended attributes.

use imugi_core::{Native, Result, Value, Vm, function, functions, name};
use imugi_scalars::{Buffer, fs_decode};
use system::{FsPath, Target};

use super::files::check_options;

pub static FUNCTIONS: &[&Native] = functions![getxattr, setxattr, removexattr, listxattr];

/// The most that a value or a list of names can take.
const LARGEST: usize = 65536;

/// Makes whichever of the three forms of a call suits the target.
macro_rules! on_target {
    ($vm:expr, $target:expr, $follows:expr, [$plain:ident $link:ident $open:ident]($($argument:expr),*)) => {{
        check_options($vm, stringify!($plain), &$target, None, $follows)?;
        match &$target {
            Target::Descriptor(fd) => system!($vm, $open(*fd, $($argument),*), &(*fd).into()),
            Target::Path(path) if $follows => system!($vm, $plain(path.as_ptr(), $($argument),*), &path.object),
            Target::Path(path) => system!($vm, $link(path.as_ptr(), $($argument),*), &path.object),
        }
    }};
}

/// The value of one of a file's extended attributes.
#[function(signature = "(path, attribute, *, follow_symlinks=True)")]
fn getxattr(vm: &Vm, path: Target, attribute: FsPath, follow_symlinks: bool) -> Result<Vec<u8>> {
    audit!(vm, "os.getxattr", &path, &attribute)?;
    let mut value = vec![0_u8; LARGEST];
    let (name, space) = (attribute.as_ptr(), value.as_mut_ptr().cast());
    let length = on_target!(vm, path, follow_symlinks, [getxattr lgetxattr fgetxattr](name, space, LARGEST))?;
    value.truncate(length as usize);
    Ok(value)
}

/// Sets one of a file's extended attributes.
#[function(signature = "(path, attribute, value, flags=0, *, follow_symlinks=True)")]
fn setxattr(vm: &Vm, path: Target, attribute: FsPath, value: Buffer, flags: i32, follow_symlinks: bool) -> Result<()> {
    audit!(vm, "os.setxattr", &path, &attribute, value.to_vec(), flags)?;
    let (name, bytes, length) = (attribute.as_ptr(), value.as_slice().as_ptr().cast(), value.len());
    on_target!(vm, path, follow_symlinks, [setxattr lsetxattr fsetxattr](name, bytes, length, flags)).map(drop)
}

/// Removes one of a file's extended attributes.
#[function(signature = "(path, attribute, *, follow_symlinks=True)")]
fn removexattr(vm: &Vm, path: Target, attribute: FsPath, follow_symlinks: bool) -> Result<()> {
    audit!(vm, "os.removexattr", &path, &attribute)?;
    on_target!(vm, path, follow_symlinks, [removexattr lremovexattr fremovexattr](attribute.as_ptr())).map(drop)
}

/// The names of a file's extended attributes.
#[function(signature = "(path=None, *, follow_symlinks=True)")]
fn listxattr(vm: &Vm, path: Option<Target>, follow_symlinks: bool) -> Result<Vec<Value>> {
    audit!(vm, "os.listxattr", path.as_ref())?;
    let path = path.map_or_else(|| FsPath::new(vm, &name!(".").into()).map(Target::Path), Ok)?;
    if let Target::Path(path) = &path
        && crate::bundled::call(vm, path, Ok)?.is_some()
    {
        return Ok(Vec::new());
    }
    let mut names = vec![0_u8; LARGEST];
    let space = names.as_mut_ptr().cast();
    let length = on_target!(vm, path, follow_symlinks, [listxattr llistxattr flistxattr](space, LARGEST))?;
    let names = names[..length as usize].split(|&byte| byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| fs_decode(vm, name).into()).collect())
}
