//! Compiles the library and packs its paths, sources and bytecode into three blobs and an index.

mod restore;

use std::collections::BTreeMap;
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
    ("python/bundle_importer.py", "_bundle_importer.py"),
    ("python/bundle_resources.py", "_bundle_resources.py"),
    ("python/cprofile.py", "cProfile.py"),
    ("python/library_importer.py", "_library_importer.py"),
    ("python/sysconfigdata.py", "_sysconfigdata__linux_x86_64-linux-gnu.py"),
];

/// The modules that most programs import, in the order of how many do. Their bytecode lies together, because the kernel
/// maps a file's pages in large groups.
const COMMON: &str = "
    importlib/_bootstrap importlib/_bootstrap_external _library_importer _bundle_importer abc stat _collections_abc
    genericpath posixpath os _sitebuiltins site linecache codecs io encodings/__init__ encodings/aliases encodings/utf_8
    encodings/utf_8_sig
    __future__ types enum re/ keyword operator reprlib collections/ functools copyreg _weakrefset weakref copy contextlib
    _py_warnings warnings gettext locale argparse json/ bisect heapq random datetime struct numbers decimal string/ typing
    fnmatch compression/ bz2 lzma shutil ast annotationlib _opcode_metadata opcode dis importlib/__init__
    importlib/machinery importlib/util importlib/_abc token tokenize inspect dataclasses _colorize ntpath glob pathlib/
    textwrap codeop traceback threading logging/__init__ fractions tempfile _compat_pickle pickle pprint hashlib base64
    urllib/__init__ urllib/parse ipaddress signal selectors socket subprocess contextvars concurrent/__init__
    concurrent/futures/ ssl asyncio/";

fn commonness(path: &str) -> usize {
    let names = |name: &str| path.strip_prefix(name).is_some_and(|rest| rest == ".py" || name.ends_with('/'));
    COMMON.split_whitespace().position(names).unwrap_or(usize::MAX)
}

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
    for package in ["_imugi_builder", "_imugi_insight", "imugi"] {
        collect(&Path::new("python").join(package), &format!("{package}/"), &mut files);
    }
    files.extend(ADDED.iter().map(|(file, path)| (path.to_string(), fs::read(file).unwrap())));

    let (mut blobs, mut spans) = ([const { Vec::<u8>::new() }; 3], BTreeMap::new());
    let mut ordered = Vec::from_iter(&files);
    ordered.sort_by_cached_key(|(path, _)| commonness(path));
    for (path, source) in ordered {
        let code = if path.ends_with(".py") { compile(path, source) } else { Vec::new() };
        let parts = [path.as_bytes(), source, &code];
        let places: [_; 3] = std::array::from_fn(|blob| [blobs[blob].len(), parts[blob].len()]);
        blobs.iter_mut().zip(parts).for_each(|(blob, part)| blob.extend_from_slice(part));
        spans.insert(path, places);
    }
    let output = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::write(output.join("index.rs"), format!("{:?}", Vec::from_iter(spans.values()))).unwrap();
    for (name, blob) in ["paths", "sources", "bytecode"].into_iter().zip(blobs) {
        fs::write(output.join(name), blob).unwrap();
    }
    let mut hasher = DefaultHasher::new();
    files.hash(&mut hasher);
    println!("cargo::rustc-env=LIBRARY_FINGERPRINT={:016x}", hasher.finish());
}
