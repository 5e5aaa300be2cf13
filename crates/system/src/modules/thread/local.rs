//! `_thread._local`. With one thread, it is an object with a dict.

use imugi_core::{Args, BaseObject, Dict, Header, Obj, Object, Result, Special, Type, Vm, class, methods};

/// Attributes that each thread has its own copy of.
#[class(name = "_thread._local", methods = [LOCAL], subclassable, dict, weakrefs)]
pub struct Local {}

#[methods(LOCAL)]
impl Local {
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Local>> {
        if !args.values().is_empty() && class.slot(Special::Init) == BaseObject::type_object().slot(Special::Init) {
            return Err(vm.type_error("Initialization arguments are not supported"));
        }
        vm.alloc_as(class, Local { head: Header::new() })
    }

    #[getter]
    fn __dict__(&self, vm: &Vm) -> Option<Obj<Dict>> {
        self.head.instance_dict(vm)
    }
}
