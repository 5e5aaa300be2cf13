//! `_ctypes`: C's data types, and calls to and from C.
//!
//! A program that passes `ctypes` a bad address or a wrong prototype crashes, as it does in CPython. Nothing else here
//! may. Such addresses are read and written only through `Address`.

mod address;
mod argument;
mod call;
mod classes;
mod data;
mod library;
mod scalar;
mod transfer;
mod utilities;

use imugi_core::{Module, Result, Vm, exc};
use imugi_platform::{Base, Constants, ErrorClass, add_constants, constants};

pub static MODULES: &[(&str, imugi_support::Initializer)] = &[("_ctypes", initialize)];

static ARGUMENT_ERROR: ErrorClass =
    ErrorClass { name: "ctypes.ArgumentError", bases: &[Base::Builtin(&exc::Exception)] };

const CONSTANTS: Constants = constants!(
    FUNCFLAG_CDECL = 1 FUNCFLAG_PYTHONAPI = 4 FUNCFLAG_USE_ERRNO = 8 FUNCFLAG_USE_LASTERROR = 16 RTLD_LOCAL RTLD_GLOBAL
    CTYPES_MAX_ARGCOUNT = 1024 SIZEOF_TIME_T = 8
);

fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    for natives in [library::FUNCTIONS, utilities::FUNCTIONS, call::FUNCTIONS] {
        module.add_functions(vm, natives);
    }
    utilities::add_addresses(vm, module)?;
    classes::add_classes(vm, module)?;
    module.add(vm, "__version__", "1.1.0")?;
    ARGUMENT_ERROR.add_to(vm, module)?;
    add_constants(vm, module, CONSTANTS)
}
