//! Struct sequences.

use imugi_core::type_flags;
use imugi_types::StructSequence;

use super::lists::{PyTuple_GetItem, PyTuple_SetItem};
use crate::prelude::*;
use crate::types::Word;
use crate::types::ready::PyType_Ready;
use crate::types::slots::SlotId;

#[repr(C)]
pub struct FieldDef {
    name: Option<CText>,
    doc: Option<CText>,
}

#[repr(C)]
pub struct Description {
    name: CText,
    doc: Option<CText>,
    fields: CArray<FieldDef>,
    visible: c_int,
}

#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
static PyStructSequence_UnnamedField: &u8 = &b"unnamed field\0"[0];

impl Description {
    /// Passes on the fields' names, and how many are the tuple's items.
    fn with_fields<T>(&self, action: impl FnOnce(&[&str], usize) -> T) -> T {
        let is_named = |name: &CText| !std::ptr::eq(name.pointer().cast(), PyStructSequence_UnnamedField);
        let fields = self.fields.until(|field| field.name.is_none());
        let names: Vec<_> =
            fields.map(|field| field.name.filter(is_named).map(CText::lossy).unwrap_or_default()).collect();
        action(&Vec::from_iter(names.iter().map(AsRef::as_ref)), (self.visible as usize).min(names.len()))
    }
}

#[api]
fn PyStructSequence_NewType(vm: &Vm, description: &Description) -> Result<Obj<Type>> {
    let class = description
        .with_fields(|names, visible| StructSequence::define(vm, &description.name.lossy(), names, visible))?;
    if let Some(doc) = description.doc {
        class.dict(vm).set_str(name!("__doc__"), doc.to_str(vm)?.into());
    }
    Ok(class)
}

/// `class` is a static of zeroes.
#[api(also = "PyStructSequence_InitType")]
fn PyStructSequence_InitType2(vm: &Vm, class: &'static Type, description: &Description) -> Result<()> {
    if class.has_flag(type_flags::READY) {
        return Err(vm.system_error("bad argument to internal function"));
    }
    class.word(Word::Name).set(description.name.pointer() as usize);
    class.set_c_slot(SlotId::Doc, description.doc.map_or(0, |doc| doc.pointer() as usize));
    class.set_c_slot(SlotId::Base, Tuple::type_object().address());
    class.switch_flags(type_flags::HAVE_GC, true);
    PyType_Ready(vm, class)?;
    description.with_fields(|names, visible| StructSequence::add_fields(vm, class, names, visible));
    Ok(())
}

fn count(vm: &Vm, class: &Type, name: &Str) -> Result<usize> {
    Ok(vm.to_clamped_index(&vm.get_attr(&class.into(), name)?)? as usize)
}

#[api]
fn PyStructSequence_New(vm: &Vm, class: &Type) -> Result<Value> {
    StructSequence::instance(vm, class, vec![Value::none(); count(vm, class, name!("n_fields"))?])
}

/// The fields past the tuple's end, and the name of one of them.
fn hidden_field(vm: &Vm, object: Ref, index: usize) -> Result<Option<(Obj<Dict>, Value)>> {
    let Some(position) = index.checked_sub(object.expect::<Tuple>(vm)?.len()) else { return Ok(None) };
    let hidden = object.head().pre_header().and_then(|marks| marks.dict.get()).unwrap_or_else(|| Dict::new(vm));
    let name =
        vm.to_list(hidden.as_value())?.get(position).ok_or_else(|| vm.index_error("tuple index out of range"))?;
    Ok(Some((hidden, name)))
}

#[api]
fn PyStructSequence_GetItem(vm: &Vm, object: Ref, index: usize) -> Result<Option<Ref>> {
    match hidden_field(vm, object, index)? {
        Some((hidden, name)) => super::dicts::PyDict_GetItemWithError(vm, Ref::to(&*hidden), Lent::new(&name).get()),
        None => PyTuple_GetItem(vm, object, index),
    }
}

#[api]
fn PyStructSequence_SetItem(vm: &Vm, object: Ref, index: usize, item: Option<Value>) -> Result<()> {
    match hidden_field(vm, object, index)? {
        Some((hidden, name)) => vm.set_item(hidden.as_value(), &name, item.unwrap_or_default()),
        None => PyTuple_SetItem(vm, object, index, item),
    }
}
