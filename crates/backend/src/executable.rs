//! Machine code in memory.

use std::io;

use dynasmrt::mmap::{ExecutableBuffer, MutableBuffer};

/// A private mapping that is never writable and executable at once, and is unmapped on drop.
pub struct Executable(ExecutableBuffer);

impl Executable {
    pub(crate) fn new(code: &[u8]) -> io::Result<Executable> {
        let mut buffer = MutableBuffer::new(code.len())?;
        buffer.set_len(code.len());
        buffer.copy_from_slice(code);
        buffer.make_exec().map(Executable)
    }

    pub fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
