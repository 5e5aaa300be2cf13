//! The native modules of the standard library that need nothing from the interpreter or the operating system.

mod array;
mod binascii;
mod bisect;
mod cmath;
mod collections;
mod contextvars;
mod csv;
mod functools;
mod heapq;
mod itertools;
mod locale;
mod math;
mod opcode;
mod operator;
mod queue;
mod random;
mod sre;
mod statistics;
mod structs;
mod support;

use imugi_core::{Array, Module, Object, Result, Vm};

/// Fills in a module.
pub type Initializer = fn(&Vm, &Module) -> Result<()>;

pub static MODULES: &[(&str, Initializer)] = &[
    ("_bisect", bisect::initialize),
    ("_collections", collections::initialize),
    ("_contextvars", contextvars::initialize),
    ("_csv", csv::initialize),
    ("_functools", functools::initialize),
    ("_heapq", heapq::initialize),
    ("_locale", locale::initialize),
    ("_opcode", opcode::initialize),
    ("_operator", operator::initialize),
    ("_queue", queue::initialize),
    ("_random", random::initialize),
    ("_sre", sre::initialize),
    ("_statistics", statistics::initialize),
    ("_struct", structs::initialize),
    ("array", array::initialize),
    ("binascii", binascii::initialize),
    ("cmath", cmath::initialize),
    ("itertools", itertools::initialize),
    ("math", math::initialize),
];

/// Gives methods to the core's types. Call it before any interpreter exists.
pub fn extend_types() {
    for table in [array::SEQUENCE, array::ORDER, array::CONVERSIONS, support::GENERIC] {
        Array::declared_type().extend(table);
    }
}
