//! What a class's bases determine: its metaclass, its layout and its method resolution order.

use imugi_core::*;

/// The most derived of `meta` and the bases' metaclasses.
pub fn calculate_metaclass(vm: &Vm, meta: &Type, bases: &[Value]) -> Result<Obj<Type>> {
    let mut winner = meta;
    for candidate in bases.iter().map(Value::class) {
        if candidate.is_subtype(winner) {
            winner = candidate;
        } else if !winner.is_subtype(candidate) {
            return Err(vm.type_error(
                "metaclass conflict: the metaclass of a derived class must be a (non-strict) subclass of the \
                 metaclasses of all its bases",
            ));
        }
    }
    Ok(winner.to_obj())
}
