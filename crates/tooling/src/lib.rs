//! The modules that show the front end to Python: `_ast` and `_tokenize`.

pub mod ast;
mod tokenize;

use imugi_core::{Module, Result, Vm};

/// Fills in a module.
pub type Initializer = fn(&Vm, &Module) -> Result<()>;

pub static MODULES: &[(&str, Initializer)] = &[("_ast", ast::initialize), ("_tokenize", tokenize::initialize)];
