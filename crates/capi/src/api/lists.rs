//! `list`, `tuple` and `slice`. New ones hold `None` where CPython's hold null, so that they are always valid.

use imugi_core::heap::PreHeader;
use imugi_core::{Field, Slice, SliceIndices};

use super::{call_own, or_none, present, size};
use crate::prelude::*;

fn blanks(vm: &Vm, count: isize) -> Result<impl ExactSizeIterator<Item = Value>> {
    let count = size(vm, count)?;
    vm.check_memory(count, size_of::<Value>()).map(|()| (0..count).map(|_| Value::none()))
}

fn clamped(start: isize, stop: isize, length: usize) -> std::ops::Range<usize> {
    let start = start.clamp(0, length as isize);
    start as usize..stop.clamp(start, length as isize) as usize
}

#[api]
fn PyList_New(vm: &Vm, count: isize) -> Result<Obj<List>> {
    let list = List::new(vm, blanks(vm, count)?);
    list.mark_exposed();
    Ok(list)
}

#[api]
fn PyList_Size(vm: &Vm, list: Ref) -> Result<usize> {
    list.expect(vm).map(List::len)
}

#[api]
fn PyList_GetItemRef(vm: &Vm, list: Ref, index: usize) -> Result<Value> {
    list.require::<List>(vm)?.get(index).ok_or_else(|| vm.index_error("list index out of range"))
}

#[api]
fn PyList_GetItem(vm: &Vm, list: Ref, index: usize) -> Result<Option<Ref>> {
    PyList_GetItemRef(vm, list, index).map(|item| Ref::of(&item))
}

#[api]
fn PyList_SetItem(vm: &Vm, list: Ref, index: usize, item: Option<Value>) -> Result<()> {
    let old = list.expect::<List>(vm)?.replace(index, item.unwrap_or_default());
    old.map(drop).ok_or_else(|| vm.index_error("list assignment index out of range"))
}

#[api]
fn PyList_Append(vm: &Vm, list: Ref, item: Option<Ref>) -> Result<()> {
    list.expect::<List>(vm)?.push(present(vm, item)?.owned());
    Ok(())
}

#[api]
fn PyList_Insert(vm: &Vm, list: Ref, index: isize, item: Option<Ref>) -> Result<()> {
    let list = list.expect::<List>(vm)?;
    list.insert(
        if index < 0 { list.len().saturating_add_signed(index) } else { index as usize },
        present(vm, item)?.owned(),
    );
    Ok(())
}

#[api]
fn PyList_Extend(vm: &Vm, list: Ref, items: Ref) -> Result<()> {
    vm.extend_list(list.expect(vm)?, &items)
}

#[api]
fn PyList_Clear(vm: &Vm, list: Ref) -> Result<()> {
    list.expect(vm).map(List::clear)
}

#[api]
fn PyList_GetSlice(vm: &Vm, list: Ref, start: isize, stop: isize) -> Result<Obj<List>> {
    let list = list.expect::<List>(vm)?;
    Ok(List::new(vm, clamped(start, stop, list.len()).map(|index| list.get(index).unwrap_or_default())))
}

#[api]
fn PyList_SetSlice(vm: &Vm, list: Ref, start: isize, stop: isize, items: Option<Ref>) -> Result<()> {
    let (list, items) = (list.expect::<List>(vm)?, items.map(|items| vm.to_tuple(&items)).transpose()?);
    list.splice(clamped(start, stop, list.len()), items.as_deref().map_or(&[], Tuple::items));
    Ok(())
}

#[api]
fn PyList_Sort(vm: &Vm, list: Ref) -> Result<()> {
    imugi_types::sort_list(vm, list.expect(vm)?, None, false)
}

#[api]
fn PyList_Reverse(vm: &Vm, list: Ref) -> Result<()> {
    call_own::<List>(vm, name!("reverse"), &[list.owned()]).map(drop)
}

#[api]
fn PyList_AsTuple(vm: &Vm, list: Ref) -> Result<Obj<Tuple>> {
    Ok(list.expect::<List>(vm)?.to_tuple(vm))
}

fn exposed_tuple(vm: &Vm, items: impl ExactSizeIterator<Item = Value>) -> Obj<Tuple> {
    let tuple = Tuple::new(vm, items);
    tuple.head.pre_header().inspect(|marks| marks.set(PreHeader::EXPOSED, true));
    tuple
}

#[api]
fn PyTuple_New(vm: &Vm, count: isize) -> Result<Obj<Tuple>> {
    Ok(exposed_tuple(vm, blanks(vm, count)?))
}

#[api(variadic = "PyTuple_Pack")]
fn PyTuple_Pack(vm: &Vm, count: usize, list: &mut VaList) -> Obj<Tuple> {
    exposed_tuple(vm, (0..count).map(|_| list.next::<Option<Ref>>().map_or_else(Value::none, Ref::owned)))
}

#[api]
fn PyTuple_Size(vm: &Vm, tuple: Ref) -> Result<usize> {
    tuple.expect(vm).map(Tuple::len)
}

#[api]
fn PyTuple_GetItem(vm: &Vm, tuple: Ref, index: usize) -> Result<Option<Ref>> {
    tuple.expect::<Tuple>(vm)?.items().get(index).map(Ref::of).ok_or_else(|| vm.index_error("tuple index out of range"))
}

#[api]
fn PyTuple_SetItem(vm: &Vm, tuple: Ref, index: usize, item: Option<Value>) -> Result<()> {
    let old = tuple
        .expect::<Tuple>(vm)?
        .items()
        .get(index)
        .ok_or_else(|| vm.index_error("tuple assignment index out of range"))?;
    // SAFETY: C is still making the tuple, so nothing borrows its items.
    unsafe { &*std::ptr::from_ref(old).cast::<Field<Value>>() }.set(item.unwrap_or_default());
    Ok(())
}

#[api]
fn PyTuple_GetSlice(vm: &Vm, tuple: Ref, start: isize, stop: isize) -> Result<Obj<Tuple>> {
    let items = tuple.expect::<Tuple>(vm)?.items();
    Ok(exposed_tuple(vm, items[clamped(start, stop, items.len())].iter().cloned()))
}

#[api]
fn _PyTuple_Resize(vm: &Vm, tuple: &mut Option<Value>, count: isize) -> Result<()> {
    let old = tuple
        .take()
        .and_then(|old| old.into_obj::<Tuple>().ok())
        .ok_or_else(|| vm.system_error("bad argument to internal function"))?;
    let items = blanks(vm, count)?.enumerate().map(|(index, blank)| old.items().get(index).cloned().unwrap_or(blank));
    *tuple = Some(exposed_tuple(vm, items).into());
    Ok(())
}

#[api]
fn PySlice_New(vm: &Vm, start: Option<Ref>, stop: Option<Ref>, step: Option<Ref>) -> Obj<Slice> {
    Slice::new(vm, or_none(start), or_none(stop), or_none(step))
}

#[api]
fn PySlice_Unpack(vm: &Vm, slice: &Slice, start: Out<isize>, stop: Out<isize>, step: Out<isize>) -> Result<()> {
    let indices = slice.unpack(vm)?;
    [(start, indices.start), (stop, indices.stop), (step, indices.step)]
        .iter()
        .for_each(|(place, number)| place.set(*number));
    Ok(())
}

#[api]
fn PySlice_AdjustIndices(length: usize, start: &mut isize, stop: &mut isize, step: isize) -> usize {
    let fitted = SliceIndices { start: *start, stop: *stop, step, count: 0 }.fit(length);
    (*start, *stop) = (fitted.start, fitted.stop);
    fitted.count
}

#[api]
fn PySlice_GetIndicesEx(
    vm: &Vm,
    slice: &Slice,
    length: usize,
    start: Out<isize>,
    stop: Out<isize>,
    step: Out<isize>,
    count: Out<usize>,
) -> Result<()> {
    let indices = slice.unpack(vm)?.fit(length);
    [(start, indices.start), (stop, indices.stop), (step, indices.step)]
        .iter()
        .for_each(|(place, number)| place.set(*number));
    count.set(indices.count);
    Ok(())
}

/// Returns whether it succeeded.
#[api]
fn _PyEval_SliceIndex(vm: &Vm, bound: Ref, result: Out<isize>) -> bool {
    vm.slice_index(&bound).map(|index| index.map(|index| result.set(index))).is_ok()
}

/// Fails, with no exception, if an index is out of range.
#[api]
fn PySlice_GetIndices(
    vm: &Vm,
    slice: &Slice,
    length: isize,
    start: Out<isize>,
    stop: Out<isize>,
    step: Out<isize>,
) -> c_int {
    let Some(given) = super::quietly(vm, || slice.unpack(vm)) else { return -1 };
    let place = |index: isize| match index {
        isize::MIN => -1,
        isize::MAX => length,
        _ if index < 0 => index + length,
        _ => index,
    };
    let (first, end) = (if given.start == isize::MAX { length - 1 } else { place(given.start) }, place(given.stop));
    [(start, first), (stop, end), (step, given.step)].iter().for_each(|(out, index)| out.set(*index));
    -c_int::from(first >= length || end > length)
}
