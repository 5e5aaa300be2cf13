//! Namespaces: modules and closure cells.

use crate::{
    BuiltinFunction, Dict, Field, Header, IntoValue, Native, Obj, Object, Result, Str, Type, Value, Vm, class, name,
};

/// Makes a module with a name and an optional docstring.
#[class(name = "module", export = "PyModule_Type", methods = [crate::ops::attribute::MODULE_ATTRIBUTES],
        subclassable, dict, weakrefs)]
pub struct Module {}

/// A variable that nested functions share.
#[class(name = "cell", export = "PyCell_Type", gc)]
pub struct CellObject {
    pub value: Field<Option<Value>>,
}

impl CellObject {
    #[inline]
    pub fn new(vm: &Vm, value: Option<Value>) -> Obj<CellObject> {
        vm.alloc(CellObject { head: Header::new(), value: Field::new(value) })
    }
}

impl Module {
    pub fn new(vm: &Vm, name: &Str) -> Obj<Module> {
        Module::with_dict(vm, name, Dict::new(vm))
    }

    pub fn with_dict(vm: &Vm, name: &Str, dict: Obj<Dict>) -> Obj<Module> {
        let module = vm.alloc(Module { head: Header::new() });
        module.head.set_instance_dict(Some(dict));
        module.initialize(vm, name, Value::none());
        module
    }

    /// `module.__init__`.
    pub fn initialize(&self, vm: &Vm, name: &Str, doc: Value) {
        let dict = self.dict(vm);
        dict.set_str(name!("__name__"), name.into());
        dict.set_str(name!("__doc__"), doc);
        for unset in [name!("__package__"), name!("__loader__"), name!("__spec__")] {
            dict.set_str(unset, Value::none());
        }
    }

    pub fn dict(&self, vm: &Vm) -> Obj<Dict> {
        self.head.instance_dict(vm).expect("modules have a dict")
    }

    pub fn add(&self, vm: &Vm, name: &str, value: impl IntoValue) -> Result<()> {
        self.dict(vm).set_str(Str::intern(name), value.into_result(vm)?);
        Ok(())
    }

    /// Adds a type under its own name.
    pub fn add_type(&self, vm: &Vm, class: &Type) {
        self.dict(vm).set_str(Str::intern(&class.short_name()), class.into());
    }

    pub fn add_functions(&self, vm: &Vm, natives: &[&'static Native]) {
        let dict = self.dict(vm);
        dict.reserve(natives.len());
        for native in natives {
            dict.set_str(Str::intern(native.name()), BuiltinFunction::new(vm, native, self.to_value()).into());
        }
    }
}
