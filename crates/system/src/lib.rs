//! Start-up, shutdown, importing, and the modules that belong to the interpreter itself.

mod builtins;
mod config;
mod import;
mod introspection;
mod lifecycle;
mod marshal;
mod module_lock;
mod modules;
mod records;
mod report;
pub mod source;
mod support;
mod sys;

pub use config::{Config, JitMode, ModuleInitializer, Program};
pub use lifecycle::{Exit, create_vm, invoked_path, run};
pub use modules::signal::die_of_interrupt;
pub use sys::{VERSION, long_version};

use support::*;

static MODULES: &[(&str, ModuleInitializer)] = &[
    ("_imp", import::imp::initialize),
    ("_remote_debugging", modules::remote_debugging::initialize),
    ("_signal", modules::signal::initialize),
    ("_suggestions", modules::suggestions::initialize),
    ("_symtable", modules::symtable::initialize),
    ("_sysconfig", modules::sysconfig::initialize),
    ("_thread", modules::thread::initialize),
    ("_types", modules::types::initialize),
    ("_warnings", modules::warnings::initialize),
    ("atexit", modules::atexit::initialize),
    ("faulthandler", modules::faulthandler::initialize),
    ("gc", modules::gc::initialize),
    ("marshal", marshal::initialize),
    ("time", modules::time::initialize),
];
