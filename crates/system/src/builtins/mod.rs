//! The functions of the `builtins` module.

mod attributes;
mod awaitable;
mod basic;
mod classes;
mod console;
mod evaluate;
mod reduce;

use imugi_core::{Module, Result, Value, Vm};

pub(crate) use console::{read_statement_line, write_to};

pub(crate) fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let tables = [attributes::ALL, basic::ALL, classes::ALL, console::ALL, evaluate::ALL, reduce::ALL];
    tables.into_iter().for_each(|table| module.add_functions(vm, table));
    module.add_functions(vm, &[crate::import::import_function::NATIVE]);
    module.add(vm, "None", Value::none())?;
    module.add(vm, "Ellipsis", Value::ellipsis())?;
    module.add(vm, "NotImplemented", Value::not_implemented())?;
    module.add(vm, "False", false)?;
    module.add(vm, "True", true)?;
    module.add(vm, "__doc__", "Built-in functions, types, exceptions and other objects.")?;
    module.add(vm, "__debug__", crate::Config::of(vm).optimize == 0)
}
