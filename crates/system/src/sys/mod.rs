//! The `sys` module.

mod facts;
mod hooks;
mod jit;
mod monitoring;
mod runtime;
mod tracing;

use std::cell::Cell;

pub use facts::{VERSION, long_version};
use imugi_core::{Dict, List, Module, Result, Str, Value, Vm};

use crate::lifecycle::Layout;
use crate::records::singleton;
use crate::{Config, os_text, text};

#[derive(Default)]
pub struct State {
    pub is_finalizing: Cell<bool>,

    dlopen_flags: Cell<Option<i32>>,
}

/// An attribute of `sys` that is there and is not `None`.
pub fn optional(vm: &Vm, name: &Str) -> Option<Value> {
    vm.sys().get_str(name).filter(|value| !value.is_none())
}

pub fn required(vm: &Vm, name: &Str) -> Result<Value> {
    vm.sys().get_str(name).ok_or_else(|| vm.runtime_error(format!("lost sys.{name}")))
}

pub fn initialize(vm: &Vm, module: &Module, layout: &Layout) -> Result<()> {
    module.add(vm, "__doc__", "The interpreter's settings and state.")?;
    module.add_functions(vm, runtime::ALL);
    module.add_functions(vm, hooks::ALL);
    module.add_functions(vm, tracing::ALL);
    module.add_functions(vm, imugi_core::functions![crate::lifecycle::basic_prompt]);
    for hook in ["breakpointhook", "displayhook", "excepthook", "unraisablehook"] {
        module.add(vm, &format!("__{hook}__"), vm.sys().get_str(Str::intern(hook)))?;
    }
    module.add(vm, "modules", vm.modules().clone())?;
    module.add(vm, "meta_path", List::empty(vm))?;
    module.add(vm, "path_hooks", List::empty(vm))?;
    module.add(vm, "path_importer_cache", Dict::new(vm))?;
    module.add(vm, "monitoring", monitoring::create(vm))?;
    module.add(vm, "_jit", jit::create(vm))?;
    facts::add(vm, module)?;
    add_paths(vm, module, layout)?;
    add_settings(vm, module, Config::of(vm))
}

fn add_paths(vm: &Vm, module: &Module, layout: &Layout) -> Result<()> {
    for (name, path) in [
        ("executable", &layout.executable),
        ("_base_executable", &layout.base_executable),
        ("prefix", &layout.prefix),
        ("exec_prefix", &layout.prefix),
        ("base_prefix", &layout.base_prefix),
        ("base_exec_prefix", &layout.base_prefix),
        ("_stdlib_dir", &layout.library),
    ] {
        module.add(vm, name, os_text(vm, path))?;
    }
    module.add(vm, "platlibdir", os_text(vm, Config::of(vm).platlibdir.as_deref().unwrap_or("lib".as_ref())))?;
    let usual = || Config::of(vm).python_path.iter().chain([&layout.library]).cloned().collect();
    let entries = Config::of(vm).fixed_path.clone().unwrap_or_else(usual).into_iter();
    module.add(vm, "path", entries.map(|entry| os_text(vm, entry).into()).collect::<Vec<Value>>())
}

fn add_settings(vm: &Vm, module: &Module, config: &Config) -> Result<()> {
    for (name, arguments) in [("argv", &config.argv), ("orig_argv", &config.orig_argv)] {
        module.add(vm, name, List::new(vm, arguments.iter().map(|argument| os_text(vm, argument).into())))?;
    }
    module.add(vm, "warnoptions", List::new(vm, config.warn_options.iter().map(|option| text(vm, option))))?;
    let options = Dict::new(vm);
    for option in &config.x_options {
        let (name, value) =
            option.split_once('=').map_or((&**option, true.into()), |(name, value)| (name, text(vm, value)));
        options.set_str(&Str::new(vm, name), value);
    }
    module.add(vm, "_xoptions", options)?;
    module.add(vm, "dont_write_bytecode", config.dont_write_bytecode)?;
    module.add(vm, "pycache_prefix", config.pycache_prefix.as_ref().map(|prefix| os_text(vm, prefix)))?;

    let digit_limit = vm.state::<imugi_scalars::DigitLimit>();
    config.int_max_str_digits.inspect(|&limit| digit_limit.set(limit));
    let number = |flag: bool| Value::from(u8::from(flag));
    let flags = [
        ("debug", number(config.debug > 0)),
        ("inspect", number(config.inspect)),
        ("interactive", number(config.interactive)),
        ("optimize", config.optimize.into()),
        ("dont_write_bytecode", number(config.dont_write_bytecode)),
        ("no_user_site", number(config.no_user_site)),
        ("no_site", number(config.no_site)),
        ("ignore_environment", number(config.ignore_environment)),
        ("verbose", config.verbose.into()),
        ("bytes_warning", config.bytes_warning.into()),
        ("quiet", number(config.quiet)),
        ("hash_randomization", number(config.hash_seed != Some(0))),
        ("isolated", number(config.isolated)),
        ("dev_mode", config.dev_mode.into()),
        ("utf8_mode", number(config.utf8_mode)),
        ("warn_default_encoding", number(config.warn_default_encoding)),
        ("safe_path", config.safe_path.into()),
        ("int_max_str_digits", digit_limit.get().into()),
        ("gil", 1.into()),
        ("thread_inherit_context", number(config.thread_inherit_context)),
        ("context_aware_warnings", number(config.context_aware_warnings)),
    ];
    module.add(
        vm,
        "flags",
        singleton(vm, "sys.flags", 3, &flags).inspect(|flags| imugi_types::StructSequence::seal(vm, flags.class())),
    )
}
