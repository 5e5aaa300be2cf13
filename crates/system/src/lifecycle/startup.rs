//! Builds the first modules and sets up importing.

use std::hash::{BuildHasher, RandomState};

use imugi_core::{Dict, Hooks, Module, Obj, Object, Result, Str, Value, Vm, name};

use super::Layout;
use crate::import::{Importlib, frozen, imp, library};
use crate::modules::signal;
use crate::{Config, builtins, introspection, report, sys};

/// CPython's key for a seed, so that `PYTHONHASHSEED` gives the same hashes.
fn hash_key(seed: Option<u32>) -> [u64; 2] {
    let Some(mut state) = seed else { return [0, 1].map(|half| RandomState::new().hash_one(half)) };
    if state == 0 {
        return [0, 0];
    }
    let mut next_byte = |_| {
        state = state.wrapping_mul(214_013).wrapping_add(2_531_011);
        (state >> 16) as u8
    };
    [(); 2].map(|()| u64::from_le_bytes(std::array::from_fn(&mut next_byte)))
}

/// Makes an interpreter, which may use `stack_size` more bytes of this thread's stack.
/// The crates that this one does not know must have extended the core's types.
pub fn create_vm(mut config: Config, stack_size: usize) -> &'static Vm {
    if config.interpreter_id == 0 {
        imugi_core::set_hash_key(hash_key(config.hash_seed));
        imugi_types::extend_types();
        imugi_scalars::extend_types();
        imugi_scalars::enable_checks(config.bytes_warning > 0, config.dev_mode);
        introspection::extend_types();
        config
            .modules
            .extend([crate::MODULES, imugi_types::MODULES, imugi_scalars::MODULES, imugi_tooling::MODULES].concat());
    }
    let hooks = Hooks {
        current_globals: imugi_interpreter::current_globals,
        implicit_super: imugi_interpreter::implicit_super,
        report_unraisable: report::unraisable,
        handle_signals: signal::run_handlers,
        generator_type: <imugi_interpreter::Generator as imugi_core::Object>::declared_type(),
        pour: imugi_interpreter::Generator::pour,
    };
    let vm = Vm::new(hooks, stack_size);
    vm.interpreter.id.set(config.interpreter_id);
    vm.interpreter.permissions.set(config.permissions);
    imugi_interpreter::prepare_thread(vm);
    config.install(vm);
    vm
}

/// A module around the dict of `sys` or `builtins`.
pub fn core_module(vm: &Vm, name: &Str, dict: &Obj<Dict>) -> Obj<Module> {
    Module::with_dict(vm, name, dict.clone())
}

fn register(vm: &Vm, name: &Str, module: Obj<Module>) -> Obj<Module> {
    vm.modules().set_str(name, module.clone().into());
    module
}

fn start_importlib(vm: &Vm, sys: Obj<Module>) -> Result<Value> {
    let name = name!("_frozen_importlib");
    let importlib = register(vm, name, Module::new(vm, name));
    importlib.add(vm, "__origname__", frozen::source_name(vm, name))?;
    importlib.add(vm, "__builtins__", vm.builtins().clone())?;
    let globals = importlib.dict(vm);
    imugi_interpreter::eval_code(vm, &*frozen::code(vm, name)?, &globals, globals.as_value(), None)?;
    let importlib = vm.state::<Importlib>().0.get_or_init(|| importlib.into());
    let imp = register(vm, name!("_imp"), Module::new(vm, name!("_imp")));
    imp::initialize(vm, &imp)?;
    vm.call_method(importlib, name!("_install"), &[sys.into(), imp.into()])?;
    vm.call_method(importlib, name!("_install_external_importers"), &[])?;
    vm.import("_library_importer")?;
    if imugi_bundle::Bundle::current().is_some() {
        vm.import("_bundle_importer")?;
    }
    Ok(importlib.clone())
}

fn open_streams(vm: &Vm, config: &Config) -> Result<()> {
    let Some(open) = config.open_stream else { return Ok(()) };
    let (encoding, errors) = config.io_encoding.split_once(':').unwrap_or((&config.io_encoding, ""));
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    let is_lenient =
        config.utf8_mode || locale.is_none_or(|name| name == "POSIX" || name == "C" || name.starts_with("C."));
    let errors = match errors {
        "" if is_lenient && encoding.is_empty() => "surrogateescape",
        "" => "strict",
        errors => errors,
    };
    let encoding = match encoding {
        "" => "utf-8".into(),
        name => vm.str(&vm.get_attr(imugi_scalars::codecs::lookup(vm, name)?.as_value(), name!("name"))?)?.to_string(),
    };
    for (descriptor, name) in (0..).zip(["stdin", "stdout", "stderr"]) {
        let errors = if name == "stderr" { "backslashreplace" } else { errors };
        let stream = open(vm, descriptor, &encoding, errors, config.unbuffered)?;
        vm.sys().set_str(Str::intern(&format!("__{name}__")), stream.clone());
        vm.sys().set_str(Str::intern(name), stream);
    }
    Ok(())
}

/// Says where the library was looked for, when it was not found.
fn describe_paths(vm: &Vm, config: &Config) {
    let exception = vm.take_exception();
    if exception.as_ref().is_some_and(|error| error.class().is_subtype(&imugi_core::exc::ImportError)) {
        let home = config.home.as_ref().map_or("(not set)".into(), |home| format!("'{}'", home.display()));
        let path = vm.repr(&vm.sys().get_str(name!("path")).unwrap_or_default()).map(|path| path.to_string());
        report::write_error(
            vm,
            &format!("Python path configuration:\n  PYTHONHOME = {home}\n  sys.path = {}\n", path.unwrap_or_default()),
        );
    }
    vm.exception.set(exception);
}

pub fn start(vm: &'static Vm) -> Result<()> {
    let (config, layout) = (Config::of(vm), Layout::find(Config::of(vm)));
    let sys = register(vm, name!("sys"), core_module(vm, name!("sys"), vm.sys()));
    let builtins = register(vm, name!("builtins"), core_module(vm, name!("builtins"), vm.builtins()));
    for add in
        [builtins::initialize, imugi_types::add_builtins, imugi_scalars::add_builtins].iter().chain(&config.builtins)
    {
        add(vm, &builtins)?;
    }
    sys::initialize(vm, &sys, &layout)?;
    if config.home.is_none() {
        vm.state::<library::Root>().0.get_or_init(|| crate::os_text(vm, &layout.library));
    }
    if let Some(open) = config.open_stream.filter(|_| config.verbose > 0) {
        // Importing reports its progress, before the codecs that the real streams may need can be found.
        vm.sys().set_str(name!("stderr"), open(vm, 2, "utf-8", "backslashreplace", true)?);
    }
    let importlib = start_importlib(vm, sys)?;
    let is_main = config.interpreter_id == 0;
    if is_main {
        signal::install_defaults(vm)?;
    }
    if config.tracemalloc > 0 {
        vm.call(&vm.import_from("_tracemalloc", "start")?, &[u32::from(config.tracemalloc).into()])?;
    }
    open_streams(vm, config)?;

    let main = register(vm, name!("__main__"), Module::new(vm, name!("__main__")));
    main.add(vm, "__loader__", vm.get_attr(&importlib, name!("BuiltinImporter")))?;
    main.add(vm, "__builtins__", builtins)?;
    if is_main {
        crate::modules::faulthandler::enable_if_asked(vm)?;
    }
    if !config.warn_options.is_empty() {
        vm.import("warnings")?;
    }
    if !config.no_site {
        vm.import("site").inspect_err(|_| describe_paths(vm, config))?;
    }
    Ok(())
}
