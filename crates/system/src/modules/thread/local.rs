//! `_thread._local`. Each access first makes the running thread's dict the object's own.

use std::cell::RefCell;

use imugi_core::{Args, BaseObject, Dict, Header, Obj, Object, Result, Special, Str, Tuple, Type, Value, Vm, WeakRef};
use imugi_core::{class, methods};

/// Attributes that each thread has its own copy of.
#[class(name = "_thread._local", methods = [LOCAL], subclassable, dict, weakrefs)]
pub struct Local {
    /// By the thread's identifier.
    dicts: RefCell<Vec<(u64, Obj<Dict>)>>,
    /// What `__init__` is called with, in each thread.
    args: Obj<Tuple>,
    keywords: Obj<Dict>,
}

/// The objects that this thread has a dict in, which it gives up when it ends.
struct Visited(RefCell<Vec<Obj<WeakRef>>>, u64);

impl Default for Visited {
    fn default() -> Visited {
        Visited(RefCell::default(), Vm::current().ident)
    }
}

impl Drop for Visited {
    fn drop(&mut self) {
        for local in self.0.take().iter().filter_map(|reference| reference.get()?.into_obj::<Local>().ok()) {
            local.forget(self.1);
        }
    }
}

impl Local {
    fn forget(&self, thread: u64) {
        self.head.set_instance_dict(None);
        self.dicts.borrow_mut().retain(|(ident, _)| *ident != thread);
    }

    fn add_dict(&self, vm: &Vm) -> Result<Obj<Dict>> {
        let (dict, visited) = (Dict::new(vm), vm.thread_state::<Visited>());
        let reference = WeakRef::new(vm, WeakRef::type_object(), &self.to_value(), None)?;
        let mut visited = visited.0.borrow_mut();
        if visited.len() == visited.capacity() {
            visited.retain(|reference| reference.get().is_some());
        }
        visited.push(reference);
        self.dicts.borrow_mut().push((vm.ident, dict.clone()));
        Ok(dict)
    }

    fn activate(&self, vm: &Vm) -> Result<Obj<Dict>> {
        let known = self.dicts.borrow().iter().find(|(ident, _)| *ident == vm.ident).map(|(_, dict)| dict.clone());
        let dict = known.map_or_else(|| self.initialize(vm), Ok)?;
        self.head.set_instance_dict(Some(dict.clone()));
        Ok(dict)
    }

    fn initialize(&self, vm: &Vm) -> Result<Obj<Dict>> {
        let dict = self.add_dict(vm)?;
        let init = vm.get_attr(&self.class().to_value(), Special::Init.name())?;
        let args = [&[self.to_value()], self.args.items()].concat();
        vm.call_with_dict(&init, &args, Some(&self.keywords)).map(|_| dict).inspect_err(|_| self.forget(vm.ident))
    }

    fn write(&self, vm: &Vm, name: &Str, value: Option<Value>) -> Result<()> {
        if name.is("__dict__") {
            return Err(
                vm.attribute_error(format!("'{}' object attribute '__dict__' is read-only", self.class().full_name()))
            );
        }
        self.activate(vm)?;
        vm.generic_set_attr(&self.to_value(), name, value)
    }
}

#[methods(LOCAL)]
impl Local {
    #[method]
    fn __new__(class: &Type, vm: &Vm, args: Args<'_>) -> Result<Obj<Local>> {
        if !args.values().is_empty() && class.slot(Special::Init) == BaseObject::type_object().slot(Special::Init) {
            return Err(vm.type_error("Initialization arguments are not supported"));
        }
        let (keywords, args) = (args.keywords().to_dict(vm), Tuple::from_slice(vm, args.positional()));
        let local = vm.alloc_as(class, Local { head: Header::new(), dicts: RefCell::default(), args, keywords })?;
        local.add_dict(vm).map(|_| local)
    }

    #[method]
    fn __getattribute__(&self, vm: &Vm, name: &Str) -> Result<Value> {
        let (dict, this) = (self.activate(vm)?, self.to_value());
        if name.is("__dict__") {
            return Ok(dict.into());
        }
        let missing =
            || vm.missing_attribute(&this, name, format!("'{}' object has no attribute '{name}'", this.type_name()));
        vm.generic_get_attr(&this, name)?.ok_or_else(missing)
    }

    #[method]
    fn __setattr__(&self, vm: &Vm, name: &Str, value: Value) -> Result<()> {
        self.write(vm, name, Some(value))
    }

    #[method]
    fn __delattr__(&self, vm: &Vm, name: &Str) -> Result<()> {
        self.write(vm, name, None)
    }
}
