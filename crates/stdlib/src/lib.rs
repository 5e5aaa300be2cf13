//! The Python half of the standard library: CPython's `Lib`, as sources and as marshalled bytecode.
//!
//! The index holds offsets and no pointers, so the dynamic loader has nothing to relocate.

mod unpack;

pub use unpack::{LIBRARY_FOLDER, cached_prefix};

static PATHS: &str = include_str!(concat!(env!("OUT_DIR"), "/paths"));
static SOURCES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/sources"));
static BYTECODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/bytecode"));
/// Each file's start and length in the three blobs, in the order of the paths.
static INDEX: &[[[u32; 2]; 3]] = &include!(concat!(env!("OUT_DIR"), "/index.rs"));

/// All the files' contents. `None` in a built program, from whose executable they have been cut.
pub fn sources() -> Option<&'static [u8]> {
    imugi_bundle::Bundle::current().is_none().then_some(SOURCES)
}

/// Every module's marshalled code.
pub fn all_bytecode() -> &'static [u8] {
    BYTECODE
}

/// A file of the library.
#[derive(Clone, Copy)]
pub struct File(usize);

impl File {
    /// Finds a file by its path within the library, such as `json/__init__.py`.
    pub fn find(path: &str) -> Option<File> {
        let (mut low, mut high) = (0, INDEX.len());
        while low < high {
            let middle = File(low.midpoint(high));
            match middle.path().cmp(path) {
                std::cmp::Ordering::Less => low = middle.0 + 1,
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Greater => high = middle.0,
            }
        }
        None
    }

    pub fn all() -> impl Iterator<Item = File> {
        (0..INDEX.len()).map(File)
    }

    fn range(self, blob: usize) -> std::ops::Range<usize> {
        let [start, length] = INDEX[self.0][blob];
        start as usize..(start + length) as usize
    }

    pub fn path(self) -> &'static str {
        &PATHS[self.range(0)]
    }

    pub fn source(self) -> Option<&'static [u8]> {
        Some(&sources()?[self.range(1)])
    }

    /// A module's marshalled code, with empty file names. A data file has none.
    pub fn bytecode(self) -> &'static [u8] {
        &BYTECODE[self.range(2)]
    }
}
