//! `_socket`.

mod address;
mod constants;
mod messages;
mod names;
mod object;
mod services;

use imugi_core::{Module, Object, Result, Vm, exc};
pub use object::Socket;
use system::{Base, ErrorClass, add_constants};

static ADDRESS_ERROR: ErrorClass = ErrorClass { name: "socket.gaierror", bases: &[Base::Builtin(&exc::OSError)] };
static HOST_ERROR: ErrorClass = ErrorClass { name: "socket.herror", bases: &[Base::Builtin(&exc::OSError)] };

pub(crate) fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    for natives in [object::FUNCTIONS, address::FUNCTIONS, messages::FUNCTIONS, names::FUNCTIONS, services::FUNCTIONS] {
        module.add_functions(vm, natives);
    }
    ADDRESS_ERROR.add_to(vm, module)?;
    HOST_ERROR.add_to(vm, module)?;
    module.add_type(vm, Socket::type_object());
    module.add(vm, "SocketType", Socket::type_object())?;
    module.add(vm, "error", exc::OSError.ready())?;
    module.add(vm, "timeout", exc::TimeoutError.ready())?;
    module.add(vm, "has_ipv6", true)?;
    add_constants(vm, module, constants::ALL)
}
