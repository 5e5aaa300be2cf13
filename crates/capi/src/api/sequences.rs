//! The protocols of sequences, mappings and iterators.

use imugi_core::ops::SequenceIterator;
use imugi_core::{BinaryOp, Field, Slice, type_flags};
use imugi_interpreter::Resumed;

use super::{call_builtin, present, quietly};
use crate::boundary::check_status;
use crate::prelude::*;
use crate::types::call_c;
use crate::types::invoke::from_start;
use crate::types::slots::SlotId;

/// A slot of a type that C lays out, which may differ from the special method of the same name.
#[inline(always)]
fn foreign_slot(object: Ref, slot: SlotId) -> Option<usize> {
    object.class().has_flag(type_flags::FOREIGN).then(|| object.class().c_slot(slot)).filter(|&function| function != 0)
}

fn lacks(vm: &Vm, object: Ref, ability: &str) -> Raised {
    vm.type_error(format!("'{}' object {ability}", object.type_name()))
}

#[api(also = "PyObject_Length PyMapping_Size PyMapping_Length")]
fn PyObject_Size(vm: &Vm, object: Option<Ref>) -> Result<usize> {
    vm.len(&*present(vm, object)?)
}

#[api(also = "PySequence_Length")]
fn PySequence_Size(vm: &Vm, object: Option<Ref>) -> Result<usize> {
    let object = present(vm, object)?;
    match object.class().c_slot(SlotId::Length) {
        0 if object.class().has(Special::Len) => {
            Err(vm.type_error(format!("{} is not a sequence", object.type_name())))
        }
        _ => vm.len(&object),
    }
}

#[api]
fn PyObject_LengthHint(vm: &Vm, object: Ref, default: isize) -> Result<isize> {
    vm.to_index(
        &super::call_module(vm, "_operator", "length_hint", &[object.value(), default.into()])?,
        &exc::OverflowError,
    )
}

#[api]
fn PyObject_GetItem(vm: &Vm, container: Option<Ref>, key: Option<Ref>) -> Result<Returned> {
    let (container, key) = (present(vm, container)?, present(vm, key)?);
    Ok(match foreign_slot(container, SlotId::Subscript) {
        Some(function) => call_c!(function, fn(Ref, Ref) -> Returned, container, key),
        None => Returned::of(vm.get_item(&container, &key.value())),
    })
}

#[api]
fn PyObject_SetItem(vm: &Vm, container: Ref, key: Ref, value: Option<Ref>) -> Result<()> {
    vm.set_item(&container, &key.value(), present(vm, value)?.owned())
}

#[api]
fn PyObject_DelItem(vm: &Vm, container: Ref, key: Ref) -> Result<()> {
    vm.del_item(&container, &key.value())
}

#[api]
fn PyObject_DelItemString(vm: &Vm, container: Ref, key: CText) -> Result<()> {
    vm.del_item(&container, key.to_str(vm)?.as_value())
}

#[api]
fn PySequence_Check(object: Ref) -> bool {
    !object.class().has_flag(type_flags::DICT) && object.class().c_slot(SlotId::Item) != 0
}

#[api]
fn PySequence_GetItem(vm: &Vm, sequence: Option<Ref>, index: isize) -> Result<Returned> {
    let sequence = present(vm, sequence)?;
    match sequence.class().c_slot(SlotId::Item) {
        0 if sequence.class().has(Special::GetItem) => {
            Err(vm.type_error(format!("{} is not a sequence", sequence.type_name())))
        }
        0 => Err(lacks(vm, sequence, "does not support indexing")),
        function => Ok(call_c!(function, fn(Ref, isize) -> Returned, sequence, from_start(vm, sequence, index)?)),
    }
}

#[api]
fn PySequence_SetItem(vm: &Vm, sequence: Ref, index: isize, item: Option<Ref>) -> Result<()> {
    let function = Some(sequence.class().c_slot(SlotId::SetItem)).filter(|&function| function != 0);
    let function = function.ok_or_else(|| lacks(vm, sequence, "does not support item assignment"))?;
    let status =
        call_c!(function, fn(Ref, isize, Option<Ref>) -> c_int, sequence, from_start(vm, sequence, index)?, item);
    check_status(vm, status as isize).map(drop)
}

#[api]
fn PySequence_DelItem(vm: &Vm, sequence: Ref, index: isize) -> Result<()> {
    PySequence_SetItem(vm, sequence, index, None)
}

fn slice(vm: &Vm, start: isize, stop: isize) -> Value {
    Slice::new(vm, start.into(), stop.into(), Value::none()).into()
}

#[api]
fn PySequence_GetSlice(vm: &Vm, sequence: Ref, start: isize, stop: isize) -> Result<Value> {
    vm.get_item(&sequence, &slice(vm, start, stop))
}

#[api]
fn PySequence_SetSlice(vm: &Vm, sequence: Ref, start: isize, stop: isize, items: Ref) -> Result<()> {
    vm.set_item(&sequence, &slice(vm, start, stop), items.owned())
}

#[api]
fn PySequence_DelSlice(vm: &Vm, sequence: Ref, start: isize, stop: isize) -> Result<()> {
    vm.del_item(&sequence, &slice(vm, start, stop))
}

/// The first of `slots` that the type has, or else the operator.
fn combine(vm: &Vm, sequence: Ref, slots: &[SlotId], operand: usize, other: Value) -> Result<Returned> {
    let (op, verb) =
        if slots.contains(&SlotId::Concat) { (BinaryOp::Add, "concatenated") } else { (BinaryOp::Mul, "repeated") };
    match slots.iter().map(|&slot| sequence.class().c_slot(slot)).find(|&function| function != 0) {
        Some(function) => Ok(call_c!(function, fn(Ref, usize) -> Returned, sequence, operand)),
        None if PySequence_Check(sequence) => Ok(Returned::of(vm.operator(op, slots.len() > 1, &sequence, &other))),
        None => Err(lacks(vm, sequence, &format!("can't be {verb}"))),
    }
}

#[api]
fn PySequence_Concat(vm: &Vm, left: Ref, right: Ref) -> Result<Returned> {
    combine(vm, left, &[SlotId::Concat], right.pointer() as usize, right.owned())
}

#[api]
fn PySequence_InPlaceConcat(vm: &Vm, left: Ref, right: Ref) -> Result<Returned> {
    combine(vm, left, &[SlotId::IConcat, SlotId::Concat], right.pointer() as usize, right.owned())
}

#[api]
fn PySequence_Repeat(vm: &Vm, sequence: Ref, count: isize) -> Result<Returned> {
    combine(vm, sequence, &[SlotId::Repeat], count as usize, count.into())
}

#[api]
fn PySequence_InPlaceRepeat(vm: &Vm, sequence: Ref, count: isize) -> Result<Returned> {
    combine(vm, sequence, &[SlotId::IRepeat, SlotId::Repeat], count as usize, count.into())
}

#[api(also = "PySequence_In")]
fn PySequence_Contains(vm: &Vm, container: Ref, item: Ref) -> Result<bool> {
    vm.contains(&container, &item.value())
}

fn search(vm: &Vm, function: &str, sequence: Ref, item: Ref) -> Result<usize> {
    vm.check_len_result(&super::call_module(vm, "_operator", function, &[sequence.value(), item.value()])?)
}

#[api]
fn PySequence_Count(vm: &Vm, sequence: Ref, item: Ref) -> Result<usize> {
    search(vm, "countOf", sequence, item)
}

#[api]
fn PySequence_Index(vm: &Vm, sequence: Ref, item: Ref) -> Result<usize> {
    search(vm, "indexOf", sequence, item)
}

#[api]
fn PySequence_List(vm: &Vm, iterable: Option<Ref>) -> Result<Obj<List>> {
    vm.to_list(&*present(vm, iterable)?)
}

#[api]
fn PySequence_Tuple(vm: &Vm, iterable: Option<Ref>) -> Result<Obj<Tuple>> {
    vm.to_tuple(&*present(vm, iterable)?)
}

#[api]
fn PySequence_Fast(vm: &Vm, iterable: Option<Ref>, complaint: CText) -> Result<Value> {
    let iterable = present(vm, iterable)?;
    if iterable.is_exactly::<List>() || iterable.is_exactly::<Tuple>() {
        return Ok(iterable.owned());
    }
    let iterator = vm.suppress(&exc::TypeError, vm.get_iter(&iterable))?;
    Ok(vm.to_list(&iterator.ok_or_else(|| vm.type_error(complaint.lossy()))?)?.into())
}

#[api]
fn PyMapping_Check(object: Option<Ref>) -> bool {
    object.is_some_and(|object| object.class().c_slot(SlotId::Subscript) != 0)
}

#[api]
fn PyMapping_GetItemString(vm: &Vm, mapping: Ref, key: CText) -> Result<Value> {
    vm.get_item(&mapping, key.to_str(vm)?.as_value())
}

#[api]
fn PyMapping_SetItemString(vm: &Vm, mapping: Ref, key: CText, value: Ref) -> Result<()> {
    vm.set_item(&mapping, key.to_str(vm)?.as_value(), value.owned())
}

fn optional_item(vm: &Vm, mapping: Ref, key: &Value) -> Result<Option<Value>> {
    mapping
        .exact::<Dict>()
        .map_or_else(|| vm.suppress(&exc::KeyError, vm.get_item(&mapping, key)), |dict| dict.get(vm, key))
}

#[api]
fn PyMapping_GetOptionalItem(vm: &Vm, mapping: Ref, key: Ref, result: Out<Option<Value>>) -> Result<bool> {
    result.give(optional_item(vm, mapping, &key.value()))
}

#[api]
fn PyMapping_GetOptionalItemString(vm: &Vm, mapping: Ref, key: CText, result: Out<Option<Value>>) -> Result<bool> {
    result.give(key.to_str(vm).and_then(|key| optional_item(vm, mapping, key.as_value())))
}

#[api]
fn PyMapping_HasKeyWithError(vm: &Vm, mapping: Ref, key: Ref) -> Result<bool> {
    Ok(optional_item(vm, mapping, &key.value())?.is_some())
}

#[api]
fn PyMapping_HasKeyStringWithError(vm: &Vm, mapping: Ref, key: CText) -> Result<bool> {
    Ok(optional_item(vm, mapping, key.to_str(vm)?.as_value())?.is_some())
}

#[api]
fn PyMapping_HasKey(vm: &Vm, mapping: Ref, key: Ref) -> bool {
    quietly(vm, || PyMapping_HasKeyWithError(vm, mapping, key)) == Some(true)
}

#[api]
fn PyMapping_HasKeyString(vm: &Vm, mapping: Ref, key: CText) -> bool {
    quietly(vm, || PyMapping_HasKeyStringWithError(vm, mapping, key)) == Some(true)
}

#[api]
fn PyMapping_Keys(vm: &Vm, mapping: Ref) -> Result<Obj<List>> {
    vm.to_list(&vm.call_method(&mapping, name!("keys"), &[])?)
}

#[api]
fn PyMapping_Values(vm: &Vm, mapping: Ref) -> Result<Obj<List>> {
    vm.to_list(&vm.call_method(&mapping, name!("values"), &[])?)
}

#[api]
fn PyMapping_Items(vm: &Vm, mapping: Ref) -> Result<Obj<List>> {
    vm.to_list(&vm.call_method(&mapping, name!("items"), &[])?)
}

#[api]
fn PyObject_GetIter(vm: &Vm, iterable: Ref) -> Result<Value> {
    vm.get_iter(&iterable)
}

#[api]
fn PyObject_GetAIter(vm: &Vm, iterable: Ref) -> Result<Value> {
    call_builtin(vm, "aiter", &[iterable.owned()])
}

#[api]
fn PyIter_Check(object: Ref) -> bool {
    object.class().has(Special::Next)
}

#[api]
fn PyAIter_Check(object: Ref) -> bool {
    object.class().has(Special::ANext)
}

#[api]
fn PyIter_Next(vm: &Vm, iterator: Ref) -> Result<Option<Value>> {
    vm.next(&iterator)
}

#[api]
fn PyIter_NextItem(vm: &Vm, iterator: Ref, item: Out<Option<Value>>) -> Result<bool> {
    item.give(vm.next(&iterator))
}

/// Returns whether the result was yielded and not returned.
#[api]
fn PyIter_Send(vm: &Vm, receiver: Ref, sent: Ref, result: Out<Option<Value>>) -> Result<bool> {
    result.set(None);
    let resumed = Resumed::by_sending(vm, &receiver, &sent.value())?;
    let has_yielded = matches!(resumed, Resumed::Yielded(_));
    let (Resumed::Yielded(value) | Resumed::Returned(value)) = resumed;
    result.give(Ok(Some(value))).map(|_| has_yielded)
}

#[api]
fn PySeqIter_New(vm: &Vm, sequence: Ref) -> Obj<SequenceIterator> {
    vm.alloc(SequenceIterator { head: Header::new(), index: 0.into(), sequence: Field::new(Some(sequence.owned())) })
}

#[api]
fn PyCallIter_New(vm: &Vm, callable: Ref, sentinel: Ref) -> Result<Value> {
    call_builtin(vm, "iter", &[callable.owned(), sentinel.value()])
}
