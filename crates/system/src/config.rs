//! What the command line and the environment decide.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::PathBuf;

use imugi_core::{Module, Permissions, Result, Value, Vm};
use imugi_interpreter::tier::JitMode;

pub type ModuleInitializer = fn(&Vm, &Module) -> Result<()>;

#[derive(Clone, Default, PartialEq)]
pub enum Program {
    #[default]
    StandardInput,
    Command(OsString),
    Module(OsString),
    File(PathBuf),
}

/// `fn(vm, descriptor, encoding, errors, unbuffered)`.
type StreamOpener = fn(&Vm, i32, &str, &str, bool) -> Result<Value>;

/// Makes the module of a C extension from its spec, and runs its initialisation.
#[derive(Clone, Copy)]
pub struct ExtensionLoader {
    /// Makes the C API usable.
    pub prepare: fn(&Vm) -> Result<()>,
    pub create: fn(&Vm, &Value) -> Result<Value>,
    pub execute: fn(&Vm, &Value) -> Result<()>,
}

/// What the user wants to learn about the run.
#[derive(Clone, Default)]
pub struct Insight {
    /// The function to explain. An empty name asks for the hottest few.
    pub explain: Option<String>,
    pub profile: bool,
    pub report: Option<PathBuf>,
    /// Whether to name compiled code for Linux's `perf`.
    pub perf: bool,
}

/// Fields that `sys.flags` shows have its names.
#[derive(Clone, Default)]
pub struct Config {
    /// 0 for the main interpreter.
    pub interpreter_id: u64,
    pub permissions: Permissions,
    pub program: Program,
    pub argv: Vec<OsString>,
    pub orig_argv: Vec<OsString>,
    pub bytes_warning: u8,
    pub context_aware_warnings: bool,
    pub thread_inherit_context: bool,
    pub debug: u8,
    pub dev_mode: bool,
    pub dont_write_bytecode: bool,
    pub ignore_environment: bool,
    pub inspect: bool,
    pub int_max_str_digits: Option<usize>,
    pub interactive: bool,
    pub isolated: bool,
    pub no_site: bool,
    pub no_user_site: bool,
    pub optimize: u8,
    pub quiet: bool,
    pub safe_path: bool,
    pub utf8_mode: bool,
    pub verbose: u8,
    pub warn_default_encoding: bool,
    pub hash_seed: Option<u32>,
    pub home: Option<PathBuf>,
    pub python_path: Vec<PathBuf>,
    /// The whole of `sys.path`, if a `._pth` file gives it.
    pub fixed_path: Option<Vec<PathBuf>>,
    pub platlibdir: Option<OsString>,
    /// Whether the modules that start-up needs come before `sys.path`, if the user has said.
    pub frozen_modules: Option<bool>,
    /// `always` or `never`, in place of the default.
    pub check_hash_based_pycs: Option<String>,
    pub cpu_count: Option<i32>,
    /// 1 to report the time that each import takes, and 2 to list those of loaded modules too.
    pub import_time: u8,
    pub no_debug_ranges: bool,
    /// Whether `-R` overrides `PYTHONHASHSEED`.
    pub random_hashes: bool,
    pub pycache_prefix: Option<OsString>,
    /// `encoding:errors`, either of which may be empty.
    pub io_encoding: String,
    pub skip_first_line: bool,
    pub unbuffered: bool,
    pub warn_options: Vec<String>,
    pub x_options: Vec<String>,
    pub jit: JitMode,
    pub jit_stats: bool,
    pub stress: Option<Stress>,
    /// The object file to compile hot code into at exit, and one to take machine code from.
    pub aot_record: Option<PathBuf>,
    pub aot_load: Option<PathBuf>,
    pub insight: Insight,
    /// How many frames `tracemalloc` keeps from the start, or 0.
    pub tracemalloc: u16,
    /// The native modules of the crates that this one does not know, and what they add to `builtins`.
    pub modules: Vec<(&'static str, ModuleInitializer)>,
    pub builtins: Vec<ModuleInitializer>,
    /// Runs once the interpreter has started.
    pub before_program: Option<fn(&Vm)>,
    pub open_stream: Option<StreamOpener>,
    pub extension_loader: Option<ExtensionLoader>,
}

impl Config {
    pub fn of(vm: &Vm) -> &'static Config {
        vm.state::<OnceCell<Config>>().get_or_init(Config::default)
    }

    /// One of the `PYTHON*` variables, unless it is empty or they are ignored.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        std::env::var_os(name).filter(|value| !self.ignore_environment && !value.is_empty())
    }

    pub(crate) fn install(self, vm: &Vm) {
        vm.state::<OnceCell<Config>>().get_or_init(|| self);
    }

    pub(crate) fn find_module(&self, name: &str) -> Option<ModuleInitializer> {
        self.modules.iter().find(|module| module.0 == name).map(|module| module.1)
    }
}

/// Something rare that `-X stress` makes common, to test the runtime.
#[derive(Clone, Copy, PartialEq)]
pub enum Stress {
    Deoptimize,
    Collect,
    Expose,
}
