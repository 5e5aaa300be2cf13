//! Adopts the user's locale for character types, and replaces the C locale with a UTF-8 one as PEP 538 says.

use std::ffi::CStr;

const TARGETS: [&CStr; 3] = [c"C.UTF-8", c"C.utf8", c"UTF-8"];

/// Returns whether the locale is now one other than C.
fn select(name: &CStr) -> bool {
    // SAFETY: no other thread exists yet, and the result is read at once.
    unsafe {
        let selected = libc::setlocale(libc::LC_CTYPE, name.as_ptr());
        !selected.is_null() && !matches!(CStr::from_ptr(selected).to_bytes(), b"C" | b"POSIX")
    }
}

/// Returns whether the environment asked for the C locale. `coercion` is `PYTHONCOERCECLOCALE`.
pub fn adopt(coercion: Option<&str>) -> bool {
    if select(c"") {
        return false;
    }
    let may_coerce = coercion != Some("0") && std::env::var_os("LC_ALL").is_none_or(|name| name.is_empty());
    let target = TARGETS.into_iter().find(|target| may_coerce && select(target)).map(CStr::to_string_lossy);
    if let Some(target) = &target {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("LC_CTYPE", &**target) };
    }
    match target {
        _ if coercion != Some("warn") => {}
        Some(target) => eprintln!(
            "Python detected LC_CTYPE=C: LC_CTYPE coerced to {target} (set another locale or PYTHONCOERCECLOCALE=0 to \
             disable this locale coercion behavior)."
        ),
        None => eprintln!(
            "Python runtime initialized with LC_CTYPE=C (a locale with default ASCII encoding), which may cause Unicode \
             compatibility problems. Using C.UTF-8, C.utf8, or UTF-8 (if available) as alternative Unicode-compatible \
             locales is recommended."
        ),
    }
    true
}
