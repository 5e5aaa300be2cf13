//! The native modules of the standard library that need nothing from the interpreter or the operating system.

mod collections;
mod functools;
mod itertools;
mod math;
mod opcode;
mod operator;
mod sre;
mod support;

use imugi_core::{Module, Result, Vm};

/// Fills in a module.
pub type Initializer = fn(&Vm, &Module) -> Result<()>;

pub static MODULES: &[(&str, Initializer)] = &[
    ("_collections", collections::initialize),
    ("_functools", functools::initialize),
    ("_opcode", opcode::initialize),
    ("_operator", operator::initialize),
    ("_sre", sre::initialize),
    ("itertools", itertools::initialize),
    ("math", math::initialize),
];

/// Gives methods to the core's types. Call it before any interpreter exists.
pub fn extend_types() {}
