//! `marshal`: CPython's format for code objects and plain data.

mod read;
mod write;

use imugi_core::{Module, Obj, Result, Str, Value, Vm, function, functions, name};
use imugi_interpreter::Code;
use read::Reader;

pub const VERSION: i32 = 5;
/// Set on a type byte when later references may name the object.
const FLAG_REF: u8 = 0x80;
const MAX_DEPTH: usize = 2000;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![dump, dumps, load, loads]);
    module.add(vm, "version", VERSION)
}

/// Reads the code of a module of the embedded library, giving every code object in it this file name.
pub fn load_code(vm: &Vm, data: &'static [u8], filename: &Str) -> Result<Obj<Code>> {
    Reader::new(vm, read::Library { data, filename }, true)
        .value()?
        .into_obj()
        .map_err(|_| vm.runtime_error("Bad code object in .pyc file"))
}

/// Returns the bytes that represent a value.
#[function(signature = "(value, version=5, /, *, allow_code=True)")]
pub fn dumps(vm: &Vm, value: &Value, version: i32, allow_code: bool) -> Result<Vec<u8>> {
    vm.audit("marshal.dumps", || [value.clone(), version.into()])?;
    write::to_bytes(vm, value, version, allow_code)
}

/// Writes a value to a binary file.
#[function(signature = "(value, file, version=5, /, *, allow_code=True)")]
fn dump(vm: &Vm, value: &Value, file: &Value, version: i32, allow_code: bool) -> Result<Value> {
    let bytes = imugi_core::Bytes::new(vm, &dumps(vm, value, version, allow_code)?);
    vm.call_method(file, name!("write"), &[bytes.into()])
}

/// Returns the first value that the bytes represent.
#[function(signature = "(bytes, /, *, allow_code=True)")]
pub fn loads(vm: &Vm, bytes: &Value, allow_code: bool) -> Result<Value> {
    vm.audit("marshal.loads", || [bytes.clone()])?;
    Reader::new(vm, crate::to_bytes(vm, bytes)?.as_slice(), allow_code).value()
}

/// Reads one value from a binary file.
#[function(signature = "(file, /, *, allow_code=True)")]
fn load(vm: &Vm, file: &Value, allow_code: bool) -> Result<Value> {
    vm.audit("marshal.load", || [])?;
    Reader::new(vm, read::File { file, last: None }, allow_code).value()
}
