//! `_sysconfig`: the build's settings that no data file records.

use imugi_core::{Dict, Module, Obj, Result, Vm, function, functions, name};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![config_vars]);
    Ok(())
}

/// Returns a dict of build settings.
#[function]
fn config_vars(vm: &Vm) -> Obj<Dict> {
    let settings = Dict::new(vm);
    settings.set_str(name!("Py_GIL_DISABLED"), 0.into());
    settings.set_str(name!("Py_DEBUG"), 0.into());
    settings
}
