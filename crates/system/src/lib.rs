//! Start-up, shutdown, importing, and the modules that belong to the interpreter itself.

mod builtins;
mod config;
mod import;
mod introspection;
mod lifecycle;
pub mod marshal;
mod module_lock;
mod modules;
mod records;
pub mod report;
pub mod source;
mod support;
mod sys;

pub use config::{Config, ExtensionLoader, Insight, ModuleInitializer, Program, Stress};
pub use import::library::release_bytecode;
pub use imugi_interpreter::tier::JitMode;
pub use imugi_stdlib::LIBRARY_FOLDER;
pub use lifecycle::{
    Exit, compile_program, create_vm, finish, invoked_path, library_folder, main_globals, run, start_subinterpreter,
};
pub use modules::signal::{die_of_interrupt, take_interrupt};
pub use support::{namespace, os_text};
pub use sys::{VERSION, long_version};

use support::*;

static MODULES: &[(&str, ModuleInitializer)] = &[
    ("_imugi_bundle", import::bundle::initialize),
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
