//! Named tuples that are declared statically and made once for each interpreter.

use imugi_core::{Dict, Obj, Result, Str, Type, Value, Vm};
use imugi_types::StructSequence;

pub struct Record {
    pub name: &'static str,
    pub fields: &'static [&'static str],
    /// How many of the fields are the tuple's items.
    pub visible: usize,
}

struct Classes(Obj<Dict>);

impl Default for Classes {
    fn default() -> Classes {
        Classes(Dict::new(Vm::current()))
    }
}

impl Record {
    pub fn class(&self, vm: &Vm) -> Result<Obj<Type>> {
        let (classes, name) = (&vm.state::<Classes>().0, Str::intern(self.name));
        if let Some(Ok(class)) = classes.get_str(name).map(Value::into_obj) {
            return Ok(class);
        }
        let class = StructSequence::define(vm, self.name, self.fields, self.visible)?;
        classes.set_str(name, class.clone().into());
        Ok(class)
    }

    pub fn instance(&self, vm: &Vm, values: Vec<Value>) -> Result<Value> {
        StructSequence::instance(vm, &*self.class(vm)?, values)
    }
}

/// The only instance of a named tuple, whose last `hidden` fields are not items.
pub fn singleton(vm: &Vm, name: &str, hidden: usize, fields: &[(&str, Value)]) -> Result<Value> {
    let (names, values): (Vec<_>, Vec<_>) = fields.iter().cloned().unzip();
    StructSequence::instance(vm, &*StructSequence::define(vm, name, &names, names.len() - hidden)?, values)
}
