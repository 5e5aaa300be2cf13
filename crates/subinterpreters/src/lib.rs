//! Several interpreters in one process: the native half of `concurrent.interpreters`.
//!
//! Each has its own heap, lock and JIT, and a thread that runs what others ask of it. No object passes between two of
//! them; a `Shared` describes one, for the receiver to make again.

mod failure;
mod loans;
mod module;
mod queues;
mod registry;
mod scripts;
mod settings;
mod shared;

use imugi_core::exc;
use imugi_platform::{Base, ErrorClass};
use imugi_system::ModuleInitializer;
pub use registry::close_all;

pub static MODULES: &[(&str, ModuleInitializer)] =
    &[("_interpqueues", queues::initialize), ("_interpreters", module::initialize)];

static ERROR: ErrorClass =
    ErrorClass { name: "concurrent.interpreters.InterpreterError", bases: &[Base::Builtin(&exc::Exception)] };
static NOT_FOUND: ErrorClass =
    ErrorClass { name: "concurrent.interpreters.InterpreterNotFoundError", bases: &[Base::Declared(&ERROR)] };
static NOT_SHAREABLE: ErrorClass =
    ErrorClass { name: "concurrent.interpreters.NotShareableError", bases: &[Base::Builtin(&exc::TypeError)] };
