//! The options `--explain`, `--profile` and `--report`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use imugi_system::Insight;

/// Returns whether the option is one of these.
pub fn take_option<'a>(
    insight: &mut Insight,
    option: &OsStr,
    rest: &mut impl Iterator<Item = &'a OsString>,
) -> Result<bool, String> {
    let mut parts = option.as_bytes().splitn(2, |&byte| byte == b'=');
    match (parts.next().unwrap_or_default(), parts.next().map(OsStr::from_bytes)) {
        (b"--profile", None) => insight.profile = true,
        (b"--explain", name) => insight.explain = Some(name.unwrap_or_default().to_string_lossy().into()),
        (b"--report", path) => {
            let path = path.or_else(|| rest.next().map(OsString::as_os_str));
            insight.report = Some(path.ok_or("Argument expected for the --report option")?.into());
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Refuses a report that could not be written, before a long run is spent on it.
pub fn check(insight: &mut Insight) -> Result<(), String> {
    let Some(path) = &mut insight.report else { return Ok(()) };
    if !insight.profile && insight.explain.is_none() {
        return Err("--report needs --explain or --profile".into());
    }
    if path
        .extension()
        .is_none_or(|ending| !ending.eq_ignore_ascii_case("html") && !ending.eq_ignore_ascii_case("json"))
    {
        return Err(format!("--report needs a name that ends in .html or .json, not '{}'", path.display()));
    }
    // The program may change its folder.
    *path = try_writing(path)
        .and_then(|()| std::path::absolute(&path))
        .map_err(|error| format!("can't write the report '{}': {error}", path.display()))?;
    Ok(())
}

/// Leaves the file as it was.
fn try_writing(path: &Path) -> std::io::Result<()> {
    match std::fs::File::create_new(path) {
        Ok(_) => std::fs::remove_file(path),
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
            std::fs::File::options().append(true).open(path).map(drop)
        }
        Err(error) => Err(error),
    }
}
