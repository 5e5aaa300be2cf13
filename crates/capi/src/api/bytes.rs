//! `bytes` and `bytearray`.

use imugi_scalars::{Buffer, ByteArray};

use super::memory::PyObject_Realloc;
use super::{call_own, call_type, size};
use crate::prelude::*;
use crate::types::lifetime::PyType_GenericAlloc;

#[api]
fn PyBytes_FromStringAndSize(vm: &Vm, bytes: CArray<u8>, length: isize) -> Result<Returned> {
    match size(vm, length)? {
        length if length > 0 && bytes.is_null() => PyType_GenericAlloc(vm, Bytes::type_object(), length),
        length => Ok(Returned::of(Ok(Bytes::new(vm, bytes.take(length)).into()))),
    }
}

#[api]
fn PyBytes_FromString(vm: &Vm, text: CText) -> Obj<Bytes> {
    Bytes::new(vm, text.bytes())
}

#[api]
fn PyBytes_FromObject(vm: &Vm, object: Ref) -> Result<Value> {
    if !Buffer::is_supported(&object) && (object.get::<Str>().is_some() || !vm.is_iterable(&object)) {
        return Err(vm.type_error(format!("cannot convert '{}' object to bytes", object.type_name())));
    }
    // `bytes` takes an object with `__index__` for a size.
    let source = if Buffer::is_supported(&object) {
        imugi_scalars::MemoryView::new(vm, &object)?.into()
    } else {
        vm.get_iter(&object)?
    };
    call_type::<Bytes>(vm, &[source])
}

#[api]
fn PyObject_Bytes(vm: &Vm, object: Ref) -> Result<Value> {
    let has_method = object.class().lookup(vm, name!("__bytes__")).is_some();
    if has_method { call_type::<Bytes>(vm, &[object.owned()]) } else { PyBytes_FromObject(vm, object) }
}

#[api]
fn PyBytes_Size(vm: &Vm, bytes: Ref) -> Result<usize> {
    Ok(bytes.require::<Bytes>(vm)?.as_slice().len())
}

#[api]
fn PyBytes_AsString(vm: &Vm, bytes: Ref) -> Result<*const u8> {
    Ok(bytes.require::<Bytes>(vm)?.as_slice().as_ptr())
}

#[api]
fn PyBytes_AsStringAndSize(vm: &Vm, bytes: Ref, start: Out<*const u8>, length: Out<usize>) -> Result<()> {
    let bytes = bytes.require::<Bytes>(vm)?.as_slice();
    start.set(bytes.as_ptr());
    length.set(bytes.len());
    if !length.is_wanted() && bytes.contains(&0) { Err(vm.value_error("embedded null byte")) } else { Ok(()) }
}

#[api]
fn PyBytes_Concat(vm: &Vm, bytes: &mut Option<Value>, more: Option<Ref>) {
    let joined =
        bytes.take().zip(more).map(|(bytes, more)| call_own::<Bytes>(vm, name!("__add__"), &[bytes, more.owned()]));
    *bytes = joined.and_then(Result::ok);
}

#[api]
fn PyBytes_ConcatAndDel(vm: &Vm, bytes: &mut Option<Value>, more: Option<Value>) {
    PyBytes_Concat(vm, bytes, more.as_ref().and_then(Ref::of));
}

#[api(also = "_PyBytes_Join")]
fn PyBytes_Join(vm: &Vm, separator: Ref, parts: Ref) -> Result<Value> {
    call_own::<Bytes>(vm, name!("join"), &[separator.owned(), parts.owned()])
}

#[api]
fn _PyBytes_Resize(vm: &Vm, place: &mut Option<Value>, length: isize) -> Result<()> {
    let old = place
        .take()
        .filter(Value::is_exactly::<Bytes>)
        .ok_or_else(|| vm.system_error("bad argument to internal function"))?;
    let length = size(vm, length)?;
    vm.check_memory(length, 1)?;
    let own = if old.is_unique() {
        old
    } else {
        // Anything shorter would be shared.
        Bytes::new(vm, &[old.exact().map_or(&[][..], Bytes::as_slice), &[0; 2]].concat()).into()
    };
    let block = PyObject_Realloc(vm, own.into_word() as *mut u8, size_of::<Bytes>() + length + 1);
    // SAFETY: that was the only reference, so the object could move. Its length, hash and terminator are set anew.
    *place = Some(unsafe {
        block.add(size_of::<Header>()).cast::<[isize; 2]>().write([length as isize, -1]);
        block.add(size_of::<Bytes>() + length).write(0);
        Value::from_word(block as u64)
    });
    Ok(())
}

#[api]
fn PyByteArray_FromStringAndSize(vm: &Vm, bytes: CArray<u8>, length: isize) -> Result<Obj<ByteArray>> {
    let length = size(vm, length)?;
    vm.check_memory(length, 1)?;
    Ok(ByteArray::new(vm, if bytes.is_null() { vec![0; length] } else { bytes.take(length).into() }))
}

#[api]
fn PyByteArray_FromObject(vm: &Vm, object: Ref) -> Result<Value> {
    call_type::<ByteArray>(vm, &[object.value()])
}

#[api]
fn PyByteArray_Size(array: &ByteArray) -> usize {
    array.store.len()
}

/// C may take the bytes for a string, so a zero follows them if they can be moved.
#[api]
fn PyByteArray_AsString(vm: &Vm, array: &ByteArray) -> *mut u8 {
    if array.store.exports.get() == 0 {
        _ = array.store.resize(vm, |bytes| (bytes.push(0), bytes.pop()));
    }
    array.store.as_ptr()
}

#[api]
fn PyByteArray_Resize(vm: &Vm, array: &ByteArray, length: isize) -> Result<()> {
    let length = size(vm, length)?;
    vm.check_memory(length, 1).and_then(|()| array.store.resize(vm, |bytes| bytes.resize(length, 0)))
}

#[api]
fn PyByteArray_Concat(vm: &Vm, left: Ref, right: Ref) -> Result<Value> {
    let [left, right] = [left, right].map(|part| imugi_scalars::Buffer::get(vm, &part).map(|buffer| buffer.to_vec()));
    super::call_type::<ByteArray>(vm, &[Bytes::new(vm, &[left?, right?].concat()).into()])
}

/// Without `may_double_quote`, the quotes are single whatever the bytes are.
#[api]
fn PyBytes_Repr(vm: &Vm, bytes: Ref, may_double_quote: c_int) -> Result<Obj<Str>> {
    let shown = vm.repr(Bytes::new(vm, bytes.expect::<Bytes>(vm)?.as_slice()).as_value())?;
    let inner = shown.as_ascii().and_then(|shown| shown.strip_prefix("b\"")?.strip_suffix('"'));
    let requoted = inner.filter(|_| may_double_quote == 0).map(|inner| format!("b'{}'", inner.replace('\'', "\\'")));
    Ok(requoted.map_or(shown, |text| Str::new(vm, &text)))
}
