//! The methods of numbers, strings and bytes, the buffer protocol, and codecs.

mod binary;
pub mod codecs;
mod numbers;

pub use binary::{Buffer, ByteArray, MemoryView};
pub use codecs::{fs_decode, fs_encode};
use imugi_core::{Module, Object, Result, Vm};
pub use numbers::DigitLimit;

pub type ModuleInitializer = fn(&Vm, &Module) -> Result<()>;

pub static MODULES: &[(&str, ModuleInitializer)] = &[];

/// Gives the core's types their methods.
pub fn extend_types() {}

pub fn add_builtins(vm: &Vm, module: &Module) -> Result<()> {
    module.add_type(vm, ByteArray::type_object());
    Ok(())
}
