//! Reads the command line of a built program, all of which belongs to the program.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use imugi_bundle::{Bundle, ROOT};
use imugi_system::{LIBRARY_FOLDER, Program};

use crate::arguments::{self, Complaint, Request};

/// Programs expect `sys.executable` to take Python's options, as `multiprocessing` does. So it is the executable's path
/// behind this link to the root folder, and when it is run by that name it is an interpreter with the bundle's modules.
const INTERPRETER_PREFIX: &str = "/proc/self/root";

const OPTIONS_VARIABLE: &str = "IMUGI_OPTIONS";

/// The path that was executed, which is what the kernel gives a script as its name.
fn executed_path() -> PathBuf {
    // SAFETY: the kernel gives every process this C string.
    OsStr::from_bytes(unsafe { CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as _) }.to_bytes()).into()
}

pub fn parse(bundle: Bundle, given: Vec<OsString>) -> Result<Request, Complaint> {
    let executed = executed_path();
    let real = std::env::current_exe().or_else(|_| executed.canonicalize()).unwrap_or_default();
    let is_interpreter = executed.starts_with(INTERPRETER_PREFIX)
        || given.first().is_some_and(|name| Path::new(name).starts_with(INTERPRETER_PREFIX));

    let mut line = vec![OsString::from_iter([INTERPRETER_PREFIX.as_ref(), real.as_os_str()])];
    let options = std::env::var_os(OPTIONS_VARIABLE).unwrap_or_default();
    let words = options.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    line.extend(words.map(|word| OsStr::from_bytes(word).to_owned()));
    if !is_interpreter {
        line.extend(["--".into(), executed.clone().into()]);
    }
    line.extend(given.into_iter().skip(1));

    let mut request = arguments::parse(line)?;
    let Request::Run(config) = &mut request else { return Ok(request) };
    let runs_main = match &config.program {
        // This is how a program starts itself again: `sys.executable`, and then `sys.argv`.
        Program::File(path) if is_interpreter => path.canonicalize().is_ok_and(|path| path == real),
        _ if is_interpreter => false,
        Program::File(path) if *path == executed => true,
        _ => return Err(Complaint { message: format!("{OPTIONS_VARIABLE} may hold only options"), status: 2 }),
    };
    let [main, library] =
        [OsStr::from_bytes(bundle.main().path()), LIBRARY_FOLDER.as_ref()].map(|path| Path::new(ROOT).join(path));
    // What is installed on the machine has no say in what the program imports.
    let (own, installed) = (main.parent().unwrap_or(&main).to_owned(), library.join("site-packages"));
    config.fixed_path = Some(vec![own, library, installed]);
    if runs_main {
        (config.program, config.safe_path) = (Program::File(main), true);
    }
    (config.home, config.no_site, config.no_user_site) = (None, true, true);
    config.optimize = bundle.optimize();
    Ok(request)
}
