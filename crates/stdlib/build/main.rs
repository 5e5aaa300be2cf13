//! Compiles the library and packs its paths, sources and bytecode into three blobs and an index.

mod restore;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// What belongs to RustPython alone, or needs Tk.
const LEFT_OUT: &[&str] = &[
    "README.md",
    "_dummy_os.py",
    "_dummy_thread.py",
    "_pycodecs.py",
    "dummy_threading.py",
    "idlelib",
    "tkinter",
    "turtle.py",
    "turtledemo",
];

/// Our own files, and their paths in the library.
const ADDED: &[(&str, &str)] = &[
    ("files/EXTERNALLY-MANAGED", "EXTERNALLY-MANAGED"),
    ("files/Python.h", "config/Python.h"),
    ("python/cprofile.py", "cProfile.py"),
    ("python/library_importer.py", "_library_importer.py"),
    ("python/sysconfigdata.py", "_sysconfigdata__linux_x86_64-linux-gnu.py"),
];

fn collect(folder: &Path, prefix: &str, files: &mut BTreeMap<String, Vec<u8>>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = format!("{prefix}{}", entry.file_name().display());
        if LEFT_OUT.contains(&path.as_str()) || path.ends_with("__pycache__") {
            continue;
        }
        if entry.path().is_dir() {
            collect(&entry.path(), &format!("{path}/"), files);
        } else {
            files.insert(path.replace("PSF-LICENSE", "LICENSE.txt"), fs::read(entry.path()).unwrap());
        }
    }
}

/// The file name is left empty: the loader supplies the one that applies at run time.
fn compile(path: &str, source: &[u8]) -> Vec<u8> {
    let compiled = imugi_compiler::compile(str::from_utf8(source).unwrap(), "", &Default::default());
    imugi_bytecode::marshal::write_code(&compiled.unwrap_or_else(|error| panic!("{path}: {error}")).code)
}

fn main() {
    println!("cargo::rerun-if-changed=python\ncargo::rerun-if-changed=files");
    let mut files = BTreeMap::new();
    collect(Path::new(rustpython_pylib::LIB_PATH), "", &mut files);
    restore::undo_changes(&mut files);
    files.extend(ADDED.iter().map(|(file, path)| (path.to_string(), fs::read(file).unwrap())));

    let (mut blobs, mut index) = ([const { Vec::<u8>::new() }; 3], String::from("[[0, 0, 0],"));
    for (path, source) in &files {
        let code = if path.ends_with(".py") { compile(path, source) } else { Vec::new() };
        for (blob, part) in blobs.iter_mut().zip([path.as_bytes(), source, &code]) {
            blob.extend_from_slice(part);
        }
        writeln!(index, "{:?},", blobs.each_ref().map(Vec::len)).unwrap();
    }
    let output = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::write(output.join("index.rs"), index + "]").unwrap();
    for (name, blob) in ["paths", "sources", "bytecode"].into_iter().zip(blobs) {
        fs::write(output.join(name), blob).unwrap();
    }
    let mut hasher = DefaultHasher::new();
    files.hash(&mut hasher);
    println!("cargo::rustc-env=LIBRARY_FINGERPRINT={:016x}", hasher.finish());
}
