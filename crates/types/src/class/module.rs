//! The methods of modules and cells.

use imugi_core::*;

use super::attributes::{check_annotate, evaluate_annotations};
use crate::support::address;

/// Sets or deletes a name in a namespace.
pub fn assign(vm: &Vm, dict: &Dict, name: &Str, value: Option<Value>) -> Result<()> {
    match value {
        Some(value) => dict.set_str(name, value),
        None => _ = dict.remove_str(name).ok_or_else(|| vm.attribute_error(name.to_string()))?,
    }
    Ok(())
}

/// A subclass may override `__dict__`.
fn namespace(vm: &Vm, module: &Module) -> Result<Obj<Dict>> {
    let dict = vm.get_attr(&module.into(), name!("__dict__"))?;
    dict.into_obj().map_err(|_| vm.type_error("<module>.__dict__ is not a dictionary"))
}

#[methods(MODULE)]
impl Module {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Module>> {
        vm.alloc_as(class, Module { head: Header::new() })
    }

    #[method(signature = "(name, doc=None)")]
    fn __init__(&self, vm: &Vm, name: &Str, doc: Value) {
        self.initialize(vm, name, doc);
    }

    #[method]
    fn __repr__(&self, vm: &Vm) -> Result<Value> {
        vm.call(&vm.import_from("_frozen_importlib", "_module_repr")?, &[self.into()])
    }

    #[method]
    fn __dir__(&self, vm: &Vm) -> Result<Value> {
        let dict = namespace(vm, self)?;
        dict.get_str(name!("__dir__")).map_or_else(|| Ok(List::new(vm, dict.keys()).into()), |dir| vm.call(&dir, &[]))
    }

    #[getter]
    fn __dict__(&self, vm: &Vm) -> Obj<Dict> {
        self.dict(vm)
    }

    #[getter]
    fn __annotate__(&self, vm: &Vm) -> Result<Value> {
        namespace(vm, self)?.set_default(vm, &name!("__annotate__").into(), &Value::none())
    }

    #[setter(name = "__annotate__")]
    fn set_annotate(&self, vm: &Vm, value: Option<Value>) -> Result<()> {
        let (value, dict) = (check_annotate(vm, value)?, namespace(vm, self)?);
        if !value.is_none() {
            dict.remove_str(name!("__annotations__"));
        }
        dict.set_str(name!("__annotate__"), value);
        Ok(())
    }

    #[getter]
    fn __annotations__(&self, vm: &Vm) -> Result<Value> {
        let dict = namespace(vm, self)?;
        if let Some(known) = dict.get_str(name!("__annotations__")) {
            return Ok(known);
        }
        let spec = dict.get_str(name!("__spec__")).unwrap_or_default();
        let is_loading = vm.is_true(&vm.get_optional_attr(&spec, name!("_initializing"))?.unwrap_or_default())?;
        let annotations = evaluate_annotations(vm, &dict.get_str(name!("__annotate__")).unwrap_or_default())?;
        // A module that is still running may gain more.
        if !is_loading {
            dict.set_str(name!("__annotations__"), annotations.clone());
        }
        Ok(annotations)
    }

    #[setter(name = "__annotations__")]
    fn set_annotations(&self, vm: &Vm, value: Option<Value>) -> Result<()> {
        let dict = namespace(vm, self)?;
        assign(vm, &dict, name!("__annotations__"), value)?;
        dict.remove_str(name!("__annotate__"));
        Ok(())
    }
}

fn compare_cells(cell: &CellObject, vm: &Vm, op: CompareOp, other: &Value) -> Result<Value> {
    let Some(other) = other.downcast::<CellObject>() else { return Ok(Value::not_implemented()) };
    match (cell.value.get(), other.value.get()) {
        (Some(left), Some(right)) => vm.compare(op, &left, &right),
        (left, right) => Ok(op.holds(Some(left.is_some().cmp(&right.is_some()))).into()),
    }
}

comparisons!(CELL_COMPARISONS, CellObject, compare_cells);

#[methods(CELL)]
impl CellObject {
    #[method]
    fn __new__(_class: &Type, vm: &Vm, contents: Option<Value>) -> Obj<CellObject> {
        CellObject::new(vm, contents)
    }

    #[method]
    fn __repr__(&self) -> String {
        let content = self.value.get().map(|value| format!("{} object at {}", value.type_name(), address(&value)));
        format!("<cell at {:#x}: {}>", self.address(), content.as_deref().unwrap_or("empty"))
    }

    #[getter]
    fn cell_contents(&self, vm: &Vm) -> Result<Value> {
        self.value.get().ok_or_else(|| vm.value_error("Cell is empty"))
    }

    #[setter]
    fn set_cell_contents(&self, value: Option<Value>) {
        self.value.set(value);
    }
}
