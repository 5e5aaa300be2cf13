//! The native halves of `cProfile` and `tracemalloc`.

mod call_graph;
mod lsprof;
mod tracemalloc;

use imugi_core::{Module, Result, Vm};

type Initializer = fn(&Vm, &Module) -> Result<()>;

pub static MODULES: &[(&str, Initializer)] =
    &[("_lsprof", lsprof::initialize), ("_tracemalloc", tracemalloc::initialize)];
