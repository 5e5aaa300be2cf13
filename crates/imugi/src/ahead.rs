//! Connects a run to code that is compiled ahead of time.

use std::path::PathBuf;

use imugi_bundle::Bundle;
use imugi_core::Vm;
use imugi_system::Config;

pub struct Plan {
    record: Option<PathBuf>,
    load: Option<PathBuf>,
    /// A child of `fork` leaves the recording to its parent.
    process: u32,
}

impl Plan {
    pub fn new(config: &mut Config) -> Plan {
        // The program may change its folder.
        let record = config.aot_record.take().map(|path| std::path::absolute(&path).unwrap_or(path));
        let process = record.as_ref().map_or(0, |_| std::process::id());
        Plan { record, load: config.aot_load.take(), process }
    }

    /// Comes before any code object is made.
    pub fn start(&self, vm: &Vm) -> Result<(), String> {
        self.record.as_ref().inspect(|_| imugi_jit::ahead::record(vm));
        let failure = |problem: String| format!("cannot load machine code: {problem}");
        let read = self.load.as_ref().map(std::fs::read).transpose().map_err(|error| failure(error.to_string()))?;
        let bytes = read.map(|bytes| &*bytes.leak()).or_else(|| Bundle::current()?.machine_code());
        // SAFETY: a bundle is part of the executable. A file that the user names is trusted as a shared library is.
        bytes.map_or(Ok(()), |bytes| unsafe { imugi_jit::ahead::load_object(vm, bytes) }).map_err(failure)
    }

    pub fn finish(&self, vm: &Vm) -> Result<(), String> {
        let Some(path) = self.record.as_ref().filter(|_| std::process::id() == self.process) else { return Ok(()) };
        imugi_jit::ahead::write_object(vm, path).map_err(|error| format!("cannot write {}: {error}", path.display()))
    }
}
