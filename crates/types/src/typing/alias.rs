//! `types.GenericAlias`.

use imugi_core::*;

/// A class with type arguments, such as `list[int]`.
#[class(name = "types.GenericAlias", subclassable, weakrefs)]
pub struct GenericAlias {
    origin: Value,
    args: Obj<Tuple>,
}

pub fn generic_alias(vm: &Vm, origin: &Value, args: &Value) -> Result<Value> {
    let args = args.clone().into_obj().unwrap_or_else(|single| Tuple::new(vm, [single]));
    Ok(vm.alloc(GenericAlias { head: Header::new(), origin: origin.clone(), args }).into())
}
