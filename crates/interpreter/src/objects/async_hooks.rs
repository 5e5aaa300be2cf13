//! The hooks by which an event loop keeps track of asynchronous generators.

use imugi_core::{Field, Value};

/// What `sys.set_asyncgen_hooks` has set. It is kept in `Vm::state`.
#[derive(Default)]
pub struct AsyncGeneratorHooks {
    pub first_iteration: Field<Option<Value>>,
    pub finalizer: Field<Option<Value>>,
}
