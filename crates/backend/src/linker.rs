//! Fills in machine code's references, and maps it.

use std::io;

use crate::x64::SharedCode;
use crate::{Executable, Reference, Relocation, Target};

/// Code that it links calls its stubs, so it must outlive every activation.
pub struct Linker(SharedCode);

impl Linker {
    pub fn new(target: &Target) -> io::Result<Linker> {
        SharedCode::new(target).map(Linker)
    }

    /// The address of `extern "C" fn(vm, frame, code_address) -> word`, through which Rust calls compiled code.
    pub fn enter(&self) -> usize {
        self.0.enter()
    }

    /// `symbols` are their values, and exits will pass `context` to `Target::exit`.
    pub fn link(
        &self,
        code: &mut [u8],
        relocations: &[Relocation],
        symbols: &[u64],
        context: u64,
    ) -> io::Result<Executable> {
        for &Relocation { offset, reference } in relocations {
            let word = match reference {
                Reference::Symbol(id) => symbols[id.0 as usize],
                Reference::Stub(stub) => self.0.stub(stub) as u64,
                Reference::Context => context,
            };
            code[offset as usize..][..size_of::<u64>()].copy_from_slice(&word.to_le_bytes());
        }
        Executable::new(code)
    }
}
