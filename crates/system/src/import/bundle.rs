//! `_imugi_bundle`: the native half of what makes built programs, `_imugi_builder`, and of their `_bundle_importer`.

use imugi_bundle::{Bundle, ROOT, SEGMENT_TYPE};
use imugi_compiler::Options;
use imugi_core::{IntoValue, Module, Obj, Result, Str, Value, Vm, function, functions};
use imugi_interpreter::Code;
use imugi_stdlib::{File, LIBRARY_FOLDER};

use crate::{Config, source};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![find_code, compile, library_files, library_extent]);
    module.add(vm, "ROOT", ROOT)?;
    module.add(vm, "LIBRARY_FOLDER", LIBRARY_FOLDER)?;
    module.add(vm, "SEGMENT_TYPE", SEGMENT_TYPE)?;
    module.add(vm, "IS_BUILT", Bundle::current().is_some())
}

/// Returns the code of the bundled module at a path, or None.
#[function]
pub fn find_code(vm: &Vm, path: &Str) -> Result<Option<Obj<Code>>> {
    let Some(Ok(entry)) = imugi_bundle::find(&imugi_scalars::fs_encode(vm, path)?) else { return Ok(None) };
    let in_library = || {
        let path = str::from_utf8(entry.path()).ok()?.strip_prefix(LIBRARY_FOLDER)?.strip_prefix('/')?;
        Some(File::find(path)?.bytecode()).filter(|bytecode| !bytecode.is_empty())
    };
    entry.bytecode().or_else(in_library).map(|bytecode| crate::marshal::load_code(vm, bytecode, path)).transpose()
}

/// Returns a module's bytecode, in the form that find_code() reads.
#[function]
fn compile(vm: &Vm, content: &Value, filename: &Str) -> Result<Vec<u8>> {
    let text = source::source_text(vm, content, filename)?.ok_or_else(|| vm.type_error("expected source code"))?;
    let options = Options { optimize: Config::of(vm).optimize, ..Options::default() };
    let compiled = imugi_compiler::compile(&text, "", &options);
    let compiled = compiled.map_err(|error| source::raise_syntax_error(vm, &error, &text, filename))?;
    source::issue_warnings(vm, &compiled.warnings, &text, filename)?;
    Ok(imugi_bytecode::marshal::write_code(&compiled.code))
}

/// Returns the path and content of each file of the standard library.
#[function]
fn library_files(vm: &Vm) -> Result<Vec<Value>> {
    File::all().map(|file| (file.path(), file.source().map(<[u8]>::to_vec)).into_result(vm)).collect()
}

/// Returns the address and size of those contents, which a built program does without.
#[function]
fn library_extent() -> Option<(usize, usize)> {
    imugi_stdlib::sources().map(|sources| (sources.as_ptr().addr(), sources.len()))
}
