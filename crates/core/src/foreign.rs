//! What the core needs of the C API, once an extension module has been loaded.

use std::sync::OnceLock;

use crate::watch::{Fact, Watchpoints};
use crate::{Special, Type, Value, Vm};

pub struct Bridge {
    /// Gives a value the form that C expects, as it must have in a list that C can see.
    pub expose: fn(Value) -> Value,
    /// Fills in a builtin type's C slots.
    pub builtin_ready: fn(&Type),
    /// Brings a class's C slots up to date with these special methods.
    pub type_changed: fn(&Vm, &Type, &[Special]),
}

static BRIDGE: OnceLock<Bridge> = OnceLock::new();

#[inline]
pub fn bridge() -> Option<&'static Bridge> {
    BRIDGE.get()
}

impl Bridge {
    pub fn install(self, vm: &Vm) {
        BRIDGE.get_or_init(|| self);
        // Compiled code stores in lists without looking whether C can see them.
        vm.interpreter.watchpoints.fire(vm, Watchpoints::INTERPRETER, Fact::Other);
    }
}
