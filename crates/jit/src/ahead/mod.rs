//! Compiling ahead of time, with the JIT's own builder, passes and back end.
//!
//! A training run saves each hot entry point's machine code, with the profiles that it was built from and the
//! fingerprint of its graph. A later run restores the profiles and builds the graph again, from its own classes, globals
//! and functions. If the fingerprint is the same, so would the machine code be, and only its symbols need linking. So the
//! saved code is exactly what the JIT would make now, guards and watchpoints included, whatever the training was.

mod catalogue;
mod library;
mod listing;
mod object_file;
mod recorder;
mod restore;
mod save;

use std::io;
use std::path::Path;

use imugi_core::Vm;
use imugi_interpreter::tier::{JitMode, Tier};
pub(crate) use library::{Binding, Library};
pub(crate) use recorder::Recorder;

use crate::Jit;

fn executable_range() -> std::ops::Range<usize> {
    unsafe extern "C" {
        static __executable_start: u8;
        static _end: u8;
    }
    &raw const __executable_start as usize..&raw const _end as usize
}

/// Whether an address is the same in every run, since the executable's is fixed.
pub(crate) fn is_in_executable(address: usize) -> bool {
    executable_range().contains(&address)
}

fn adaptive_jit(vm: &Vm) -> Option<&'static Jit> {
    Tier::of(vm).map(|_| Jit::of(vm)).filter(|jit| jit.mode == JitMode::On)
}

/// Starts to note what is hot, for `write_object`.
pub fn record(vm: &Vm) {
    adaptive_jit(vm).map(|jit| jit.recorder.get_or_init(Recorder::default));
}

/// Compiles what has been hot into an ELF object file, with listings beside it that end in `.ir` and `.s`.
pub fn write_object(vm: &Vm, path: &Path) -> io::Result<()> {
    let recorder = adaptive_jit(vm).and_then(|jit| jit.recorder.get());
    let (catalogue, units) = recorder.ok_or_else(|| io::Error::other("recording needs -X jit=on"))?.compile(vm);
    std::fs::write(path.with_extension("ir"), units.iter().map(listing::intermediate).collect::<String>())?;
    std::fs::write(path.with_extension("s"), units.iter().map(listing::assembly).collect::<String>())?;
    std::fs::write(path, object_file::write(&catalogue, &units).map_err(io::Error::other)?)
}

/// Offers an object file's code to the code objects that are made from now on.
///
/// # Safety
/// `write_object` wrote the bytes, in this very executable or a copy of it.
pub unsafe fn load_object(vm: &Vm, bytes: &'static [u8]) -> Result<(), String> {
    let (Some(jit), Some(tier)) = (adaptive_jit(vm), Tier::of(vm)) else { return Ok(()) };
    let library = Library::new(bytes)?;
    jit.library.get_or_init(|| library);
    tier.on_new_code.set(Some(|vm, code| Jit::of(vm).library.get().map_or((), |library| library.notice(vm, code))));
    Ok(())
}
