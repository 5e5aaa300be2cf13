//! What applies to any object.

use imugi_core::{BoundMethod, CellObject, ClassMethod, CompareOp, Field, StaticMethod, WeakRef, type_flags};

use super::{call_builtin, call_type, or_none, present};
use crate::prelude::*;
use crate::types::call_c;
use crate::types::slots::SlotId;
use imugi_interpreter::body::Register;
use imugi_interpreter::frame::Frame;

fn describe(vm: &Vm, object: Option<Ref>, how: fn(&Vm, &Value) -> Result<Obj<Str>>) -> Result<Obj<Str>> {
    object.map_or(Ok(name!("<NULL>").to_obj()), |object| how(vm, &object))
}

#[api]
fn PyObject_Repr(vm: &Vm, object: Option<Ref>) -> Result<Obj<Str>> {
    describe(vm, object, Vm::repr)
}

#[api]
fn PyObject_Str(vm: &Vm, object: Option<Ref>) -> Result<Obj<Str>> {
    describe(vm, object, Vm::str)
}

#[api]
fn PyObject_ASCII(vm: &Vm, object: Option<Ref>) -> Result<Obj<Str>> {
    describe(vm, object, Vm::ascii)
}

#[api]
fn PyObject_Format(vm: &Vm, object: Ref, spec: Option<Ref>) -> Result<Obj<Str>> {
    vm.format(&object.value(), spec.map_or(Ok(Str::empty()), |spec| spec.expect(vm))?)
}

#[api]
fn PyObject_Hash(vm: &Vm, object: Ref) -> Result<i64> {
    match object.class().c_slot(SlotId::Hash) {
        hash if hash != 0 && object.class().has_flag(type_flags::DEFINED_IN_C) => {
            Ok(call_c!(hash, fn(Ref) -> i64, object))
        }
        _ => vm.hash(&object.value()),
    }
}

#[api]
fn PyObject_HashNotImplemented(vm: &Vm, object: Ref) -> Result<i64> {
    Err(vm.type_error(format!("unhashable type: '{}'", object.type_name())))
}

#[api]
fn PyObject_GenericHash(object: usize) -> i64 {
    Py_HashPointer(object)
}

#[api(also = "_Py_HashPointer")]
fn Py_HashPointer(address: usize) -> i64 {
    imugi_numeric::hash::hash_address(address)
}

#[api]
fn _Py_HashDouble(object: usize, number: f64) -> i64 {
    imugi_numeric::hash::hash_f64(number, object)
}

#[api]
fn Py_HashBuffer(bytes: CArray<u8>, length: usize) -> i64 {
    Bytes::hash_slice(bytes.take(length))
}

#[api]
fn PyObject_IsTrue(vm: &Vm, object: Ref) -> Result<bool> {
    vm.is_true(&object.value())
}

#[api]
fn PyObject_Not(vm: &Vm, object: Ref) -> Result<bool> {
    PyObject_IsTrue(vm, object).map(|truth| !truth)
}

#[api]
fn PyObject_RichCompare(vm: &Vm, left: Option<Ref>, right: Option<Ref>, op: c_int) -> Result<Value> {
    vm.compare(CompareOp::ALL[op as usize % 6], &present(vm, left)?.value(), &present(vm, right)?.value())
}

#[api]
fn PyObject_RichCompareBool(vm: &Vm, left: Option<Ref>, right: Option<Ref>, op: c_int) -> Result<bool> {
    match CompareOp::ALL[op as usize % 6] {
        op @ (CompareOp::Eq | CompareOp::Ne) if left == right => Ok(op == CompareOp::Eq),
        op => vm.compare_bool(op, &present(vm, left)?.value(), &present(vm, right)?.value()),
    }
}

#[api]
fn PyObject_IsInstance(vm: &Vm, object: Ref, class: Ref) -> Result<bool> {
    vm.is_instance(&object, &class)
}

#[api]
fn PyObject_IsSubclass(vm: &Vm, derived: Ref, class: Ref) -> Result<bool> {
    vm.is_subclass(&derived, &class)
}

#[api]
fn PyObject_Type(vm: &Vm, object: Option<Ref>) -> Result<Value> {
    Ok(present(vm, object)?.class().into())
}

#[api]
fn Py_TYPE(object: Ref) -> Ref {
    Ref::to(object.class())
}

#[api]
fn Py_REFCNT(object: Ref) -> usize {
    object.head().count() as usize
}

#[api(also = "Py_XNewRef PyObject_SelfIter")]
fn Py_NewRef(object: Option<Ref>) -> Option<Value> {
    object.map(Ref::owned)
}

#[api]
fn Py_Is(left: Ref, right: Ref) -> bool {
    left.is(&right)
}

#[api]
fn Py_IsNone(object: Ref) -> bool {
    object.is_none()
}

#[api]
fn Py_IsTrue(object: Ref) -> bool {
    object.as_bool() == Some(true)
}

#[api]
fn Py_IsFalse(object: Ref) -> bool {
    object.as_bool() == Some(false)
}

/// Each is immortal.
#[api(also = "Py_GetConstantBorrowed")]
fn Py_GetConstant(vm: &Vm, which: u32) -> Result<Value> {
    Ok(match which {
        0 => Value::none(),
        1 | 2 => (which == 2).into(),
        3 => Value::ellipsis(),
        4 => Value::not_implemented(),
        5 | 6 => (which - 5).into(),
        7 => Str::empty().into(),
        8 => Bytes::new(vm, b"").into(),
        9 => Tuple::empty().into(),
        _ => return Err(vm.system_error("bad argument to internal function")),
    })
}

#[api]
fn PyObject_Dir(vm: &Vm, object: Option<Ref>) -> Result<Value> {
    call_builtin(vm, "dir", object.map(Ref::value).as_slice())
}

#[api]
fn Py_GenericAlias(vm: &Vm, origin: Ref, arguments: Ref) -> Result<Value> {
    call_type::<imugi_types::GenericAlias>(vm, &[origin.value(), arguments.value()])
}

/// A variable whose method is being called counts once, as in CPython, though the call has a reference of its own.
#[api]
fn PyUnstable_Object_IsUniquelyReferenced(vm: &Vm, object: Ref) -> bool {
    let is_receiver = |frame: &Frame| {
        let (variables, temporaries) = frame.registers().split_at(frame.body().local_count);
        // SAFETY: the borrow ends at once.
        let holds = |register: &Register| unsafe { register.peek() }.as_ref().is_some_and(|held| held.is(&object));
        variables.iter().any(holds) && temporaries.iter().any(holds)
    };
    let may_be_receiver = object.head().count() == 2 && object.class().has_flag(imugi_core::type_flags::FOREIGN);
    object.is_unique() || may_be_receiver && Frame::current(vm).is_some_and(is_receiver)
}

/// Variables are lent to calls too, so a count of one does not prove it. Callers then make a copy.
#[api]
fn PyUnstable_Object_IsUniqueReferencedTemporary(_object: Ref) -> bool {
    false
}

/// Counts are never deferred.
#[api]
fn PyUnstable_Object_EnableDeferredRefcount(_object: Ref) -> bool {
    false
}

#[api]
fn PyUnstable_IsImmortal(object: Ref) -> bool {
    object.head().is_immortal()
}

#[api]
fn PyMethod_New(vm: &Vm, function: Ref, receiver: Option<Ref>) -> Result<Obj<BoundMethod>> {
    Ok(BoundMethod::new(vm, function.owned(), present(vm, receiver)?.owned()))
}

#[api]
fn PyMethod_Function(vm: &Vm, method: Ref) -> Result<Option<Ref>> {
    Ok(Ref::of(&method.expect::<BoundMethod>(vm)?.function))
}

#[api]
fn PyMethod_Self(vm: &Vm, method: Ref) -> Result<Option<Ref>> {
    Ok(Ref::of(&method.expect::<BoundMethod>(vm)?.receiver))
}

#[api]
fn PyClassMethod_New(vm: &Vm, function: Ref) -> Obj<ClassMethod> {
    vm.alloc(ClassMethod { head: Header::new(), function: Field::new(function.owned()) })
}

#[api]
fn PyStaticMethod_New(vm: &Vm, function: Ref) -> Obj<StaticMethod> {
    vm.alloc(StaticMethod { head: Header::new(), function: Field::new(function.owned()) })
}

#[api]
fn PyCell_New(vm: &Vm, value: Option<Ref>) -> Obj<CellObject> {
    CellObject::new(vm, value.map(Ref::owned))
}

#[api]
fn PyCell_Get(vm: &Vm, cell: Ref) -> Result<Option<Value>> {
    Ok(cell.expect::<CellObject>(vm)?.value.get())
}

#[api]
fn PyCell_Set(vm: &Vm, cell: Ref, value: Option<Ref>) -> Result<()> {
    cell.expect::<CellObject>(vm).map(|cell| cell.value.set(value.map(Ref::owned)))
}

#[api]
fn PyWeakref_NewRef(vm: &Vm, object: Ref, callback: Option<Ref>) -> Result<Value> {
    call_type::<WeakRef>(vm, &[object.owned(), or_none(callback)])
}

#[api]
fn PyWeakref_NewProxy(vm: &Vm, object: Ref, callback: Option<Ref>) -> Result<Value> {
    super::call_module(vm, "_weakref", "proxy", &[object.owned(), or_none(callback)])
}

fn referent(vm: &Vm, reference: Ref) -> Result<Option<Value>> {
    let is_reference = reference.class().layout().is(WeakRef::declared_type());
    // SAFETY: it has that layout, as proxies do too.
    is_reference
        .then(|| unsafe { reference.cast::<WeakRef>() }.get())
        .ok_or_else(|| vm.type_error("expected a weakref"))
}

#[api]
fn PyWeakref_GetRef(vm: &Vm, reference: Ref, result: Out<Option<Value>>) -> Result<bool> {
    result.give(referent(vm, reference))
}

#[api]
fn PyWeakref_GetObject(vm: &Vm, reference: Ref) -> Result<Option<Ref>> {
    Ok(Ref::of(&expose(referent(vm, reference)?.unwrap_or_default())))
}

#[api]
fn PyWeakref_IsDead(vm: &Vm, reference: Ref) -> Result<bool> {
    referent(vm, reference).map(|object| object.is_none())
}

/// The containers that C is describing, each with its thread.
#[derive(Default)]
struct Describing(std::cell::RefCell<hashbrown::HashSet<(usize, usize)>>);

#[api]
fn Py_ReprEnter(vm: &Vm, container: usize) -> bool {
    !vm.state::<Describing>().0.borrow_mut().insert((std::ptr::from_ref(vm).addr(), container))
}

#[api]
fn Py_ReprLeave(vm: &Vm, container: usize) {
    vm.state::<Describing>().0.borrow_mut().remove(&(std::ptr::from_ref(vm).addr(), container));
}

#[api]
fn _Py_SetRefcnt(object: Ref, count: u64) {
    if !object.head().is_immortal() {
        crate::types::lifetime::set_count(object, count);
    }
}
