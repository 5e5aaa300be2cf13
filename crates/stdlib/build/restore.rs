//! Undoes the changes that RustPython marks in its copy of CPython's library.

use std::collections::BTreeMap;

/// A file, the start of a change, the text that follows it (or nothing, for the file's end), and its replacement.
const CHANGES: &[(&str, &str, &str, &str)] = &[
    ("_compat_pickle.py", "# NOTE: RUSTPYTHON", "for excname in PYTHON2_EXCEPTIONS", ""),
    ("io.py", "BytesIO, StringIO", "BytesIO, StringIO", "FileIO, "),
    ("io.py", "# XXX: RUSTPYTHON; FileIO", "\n# for seek()", ""),
    ("io.py", "if FileIO is not None", "RawIOBase.register(FileIO)", ""),
    ("json/decoder.py", "# RUSTPYTHON SPECIFIC", "# Note that this exception", ""),
    ("platform.py", "\n        # XXX: RUSTPYTHON", "name = 'CPython'", "        "),
    ("site.py", "'RustPython'", "\n", "'Python'"),
    ("site.py", "# XXX: RUSTPYTHON\n", "return", ""),
    ("site.py", "rustpython{", "python{", ""),
    ("sysconfig/__init__.py", "'RustPython'", "\n", "'Python'"),
    ("unittest/__init__.py", "\n\n\n# XXX: RUSTPYTHON", "", ""),
];

/// Says why a standard module that Imugi lacks cannot be imported. It adds no line, so tracebacks still match CPython's.
const MISSING_MODULES: (&str, &str, &str, &str) = (
    "importlib/_bootstrap.py",
    ", name=name)\n    else:\n        if parent_spec:",
    ", name=name)",
    " + ('; it is not available in Imugi' if name in {'_curses', '_curses_panel', '_dbm', '_gdbm', '_tkinter', 'curses', \
     'idlelib', 'tkinter', 'turtle', 'turtledemo'} else '')",
);

pub fn undo_changes(files: &mut BTreeMap<String, Vec<u8>>) {
    for &(path, first, following, replacement) in CHANGES.iter().chain([&MISSING_MODULES]) {
        let source = files.get_mut(path).unwrap();
        let text = str::from_utf8(source).unwrap();
        let find = |from: usize, part| from + text[from..].find(part).unwrap_or_else(|| panic!("{path}: no {part:?}"));
        let start = find(0, first);
        let end = if following.is_empty() { text.len() } else { find(start, following) };
        source.splice(start..end, replacement.bytes());
    }
    for (path, source) in files {
        assert!(!source.windows(10).any(|window| window == b"RUSTPYTHON"), "{path} still has a marked change");
    }
}
