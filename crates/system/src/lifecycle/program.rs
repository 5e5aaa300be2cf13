//! Runs the program that the command line names, in `__main__`.

use std::io::{IsTerminal, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use imugi_bytecode::marshal::PYC_MAGIC;
use imugi_compiler::Options;
use imugi_core::{Dict, IntoValue, Obj, Object, Result, Str, Value, Vm, exc, name};
use imugi_interpreter::{Code, eval_code};

use super::{Exit, prompt};
use crate::{Config, Program, os_text, report, source, sys};

pub fn run(vm: &Vm) -> Result<Exit> {
    let config = Config::of(vm);
    let has_prompt = config.interactive || std::io::stdin().is_terminal();
    let reads_input = config.program == Program::StandardInput;
    if !config.quiet && (config.verbose > 0 || reads_input && has_prompt) {
        prompt::print_banner(vm);
    }
    if !config.isolated && (config.inspect || reads_input) && std::io::stdin().is_terminal() {
        vm.suppress(&exc::Exception, vm.import("readline"))?;
    }
    let exit = match &config.program {
        Program::Command(command) => run_command(vm, &os_text(vm, command)),
        Program::Module(name) => {
            add_first_path(vm, &std::env::current_dir().unwrap_or_default())?;
            run_module(vm, &os_text(vm, name), true)
        }
        Program::File(path) => run_path(vm, &std::path::absolute(path).unwrap_or(path.clone())),
        Program::StandardInput => {
            add_first_path(vm, Path::new(""))?;
            return if has_prompt { prompt::run(vm, true).map(|()| Exit::Status(0)) } else { run_standard_input(vm) };
        }
    };
    // The program itself may have asked for a prompt, through its environment.
    if !has_prompt || !config.inspect && config.variable("PYTHONINSPECT").is_none() {
        return exit;
    }
    if let Some(exception) = vm.take_exception() {
        report::uncaught(vm, &exception)?;
    }
    prompt::run(vm, false).map(|()| Exit::Status(0))
}

fn insert_path(vm: &Vm, entry: Obj<Str>) -> Result<()> {
    vm.call_method(&sys::required(vm, name!("path"))?, name!("insert"), &[0.into(), entry.into()]).map(drop)
}

pub fn add_first_path(vm: &Vm, folder: &Path) -> Result<()> {
    if Config::of(vm).safe_path {
        return Ok(());
    }
    vm.state::<imugi_core::ops::ProgramFolder>().0.get_or_init(|| folder.to_owned());
    insert_path(vm, os_text(vm, folder))
}

pub fn main_globals(vm: &Vm) -> Result<Obj<Dict>> {
    let globals = vm.get_attr(&vm.import("__main__")?, name!("__dict__"))?;
    globals.into_obj().map_err(|_| vm.type_error("__main__.__dict__ must be a dict"))
}

pub fn compile(vm: &Vm, text: &str, filename: &Str) -> Result<Obj<Code>> {
    source::compile_text(vm, text, filename, &Options { optimize: Config::of(vm).optimize, ..Options::default() })
}

/// Lets tracebacks quote source that is in no file.
pub fn register_source(vm: &Vm, code: &Code, text: &str, name: &Str) -> Result<()> {
    vm.call(&vm.import_from("linecache", "_register_code")?, &[code.into(), crate::text(vm, text), name.into()])
        .map(drop)
}

pub fn execute(vm: &Vm, code: &Code) -> Result<Exit> {
    vm.audit("exec", || [code.into()])?;
    let globals = main_globals(vm)?;
    eval_code(vm, code, &globals, globals.as_value(), None).map(|_| Exit::Status(0))
}

/// Removes the indentation that all lines share, so that a command may be indented within a shell script.
fn dedent(text: &str) -> String {
    let indentation = |line: &'_ str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let mut lines = text.lines().filter(|line| indentation(line) < line.len());
    let first = lines.next().unwrap_or_default();
    let shared = |line: &str| line.bytes().zip(first.bytes()).take_while(|(left, right)| left == right).count();
    let margin = lines.map(shared).fold(indentation(first), usize::min);
    let cut = |line: &str| {
        if margin > 0 && &line[indentation(line)..] == "\n" { indentation(line) } else { margin.min(indentation(line)) }
    };
    text.split_inclusive('\n').map(|line| &line[cut(line)..]).collect()
}

fn run_command(vm: &Vm, command: &Str) -> Result<Exit> {
    add_first_path(vm, Path::new(""))?;
    vm.audit("cpython.run_command", || [command.into()])?;
    if command.text().to_utf8().is_err() {
        report::write_error(vm, "Unable to decode the command from the command line:\n");
    }
    let (text, filename) = (dedent(command.utf8(vm)?) + "\n", name!("<string>"));
    let code = compile(vm, &text, filename)?;
    register_source(vm, &code, &text, filename)?;
    execute(vm, &code)
}

fn run_module(vm: &Vm, name: &Str, sets_argv: bool) -> Result<Exit> {
    vm.audit("cpython.run_module", || [name.into()])?;
    vm.call(&vm.import_from("runpy", "_run_module_as_main")?, &[name.into(), sets_argv.into()]).map(|_| Exit::Status(0))
}

fn run_path(vm: &Vm, path: &Path) -> Result<Exit> {
    let filename = os_text(vm, path);
    if let Some(code) = crate::import::bundle::find_code(vm, &filename)? {
        vm.audit("cpython.run_file", || [filename.clone().into()])?;
        set_main_loader(vm, "SourceFileLoader", &filename)?;
        name_main_file(vm, &filename)?;
        return execute(vm, &code);
    }
    let content = std::fs::read(path);
    // A Zip archive may follow any prefix, but ends with a record that has NULs, which source cannot.
    if content.as_ref().map_or(true, |bytes| bytes.contains(&0)) {
        let finder = vm.import_from("_frozen_importlib_external", "PathFinder")?;
        if !vm.call_method(&finder, name!("_path_importer_cache"), &[filename.clone().into()])?.is_none() {
            insert_path(vm, filename)?;
            return run_module(vm, name!("__main__"), false);
        }
    }
    vm.audit("cpython.run_file", || [filename.clone().into()])?;
    let bytes = match content {
        Ok(bytes) => bytes,
        Err(error) => {
            vm.os_error(&error, &[]);
            let reason = vm.str(vm.catch(&exc::OSError)?.as_value())?;
            let program =
                os_text(vm, Config::of(vm).orig_argv.first().map_or("imugi".as_ref(), |name| name.as_os_str()));
            report::write_error(
                vm,
                &format!("{program}: can't open file {}: {reason}\n", vm.repr(filename.as_value())?),
            );
            return Ok(Exit::Status(2));
        }
    };
    add_first_path(vm, path.canonicalize().as_deref().unwrap_or(path).parent().unwrap_or(path))?;
    let is_compiled = path.as_os_str().as_bytes().ends_with(b".pyc") || bytes.starts_with(&PYC_MAGIC);
    set_main_loader(vm, if is_compiled { "SourcelessFileLoader" } else { "SourceFileLoader" }, &filename)?;
    if !is_compiled {
        return run_source(vm, &bytes, &filename);
    }
    let body = bytes.get(16..).filter(|_| bytes.starts_with(&PYC_MAGIC));
    let body = body.ok_or_else(|| vm.runtime_error("Bad magic number in .pyc file"))?.to_vec().into_result(vm)?;
    name_main_file(vm, &filename)?;
    let code = crate::marshal::loads(vm, &body, true)?;
    execute(vm, code.downcast().ok_or_else(|| vm.runtime_error("Bad code object in .pyc file"))?)
}

fn set_main_loader(vm: &Vm, class: &str, filename: &Str) -> Result<()> {
    let class = vm.import_from("_frozen_importlib_external", class)?;
    main_globals(vm)?.set_str(name!("__loader__"), vm.call(&class, &[name!("__main__").into(), filename.into()])?);
    Ok(())
}

fn name_main_file(vm: &Vm, filename: &Str) -> Result<()> {
    let globals = main_globals(vm)?;
    globals.set_str(name!("__file__"), filename.to_value());
    globals.set_str(name!("__cached__"), Value::none());
    Ok(())
}

fn run_source(vm: &Vm, bytes: &[u8], filename: &Str) -> Result<Exit> {
    name_main_file(vm, filename)?;
    let first_line = bytes.iter().position(|&byte| byte == b'\n').unwrap_or(bytes.len());
    let text =
        source::decode_file(vm, &bytes[if Config::of(vm).skip_first_line { first_line } else { 0 }..], filename)?;
    execute(vm, &*compile(vm, &text, filename)?)
}

fn run_standard_input(vm: &Vm) -> Result<Exit> {
    vm.audit("cpython.run_stdin", || [])?;
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).map_err(|error| vm.os_error(&error, &[]))?;
    run_source(vm, &bytes, name!("<stdin>"))
}

pub fn run_startup_file(vm: &Vm, path: &Path) -> Result<Exit> {
    let filename = os_text(vm, path);
    let bytes = std::fs::read(path).map_err(|error| {
        report::write_error(vm, "Could not open PYTHONSTARTUP\n");
        vm.os_error(&error, &[filename.as_value()])
    })?;
    name_main_file(vm, &filename)?;
    let exit =
        source::decode_file(vm, &bytes, &filename).and_then(|text| execute(vm, &*compile(vm, &text, &filename)?));
    let globals = main_globals(vm)?;
    _ = [name!("__file__"), name!("__cached__")].map(|name| globals.remove_str(name));
    exit
}
