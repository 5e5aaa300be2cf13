//! Calls from C. Those of other C functions go straight through, with nothing unboxed.

use imugi_core::type_flags;
use smallvec::SmallVec;

use super::building::Py_VaBuildValue;
use super::present;
use crate::objects::MethodDescriptor;
use crate::prelude::*;
use crate::types::call_c;
use crate::types::invoke::vectorcall_of;
use crate::types::lifetime::note_call;
use crate::types::slots::SlotId;

/// Leaves out `PY_VECTORCALL_ARGUMENTS_OFFSET`.
pub const POSITIONAL_MASK: usize = usize::MAX >> 1;

type Values = SmallVec<[Value; 8]>;

/// Arguments as `tp_call` takes them, exposed.
pub fn tuple_and_keywords(vm: &Vm, args: Args<'_>) -> (Obj<Tuple>, Option<Obj<Dict>>) {
    let tuple = Tuple::new(vm, args.positional().iter().cloned().map(expose));
    tuple.head.pre_header().inspect(|marks| marks.set(imugi_core::heap::PreHeader::EXPOSED, true));
    (tuple, args.names().map(|_| args.keywords().to_dict(vm)))
}

/// The reverse of `tuple_and_keywords`.
pub fn with_arguments(
    vm: &Vm,
    args: Ref,
    keywords: Option<Ref>,
    action: &dyn Fn(Args<'_>) -> Result<Value>,
) -> Result<Value> {
    let mut values: Values = args.expect::<Tuple>(vm)?.items().iter().filter_map(Ref::of).map(Ref::value).collect();
    let mut names = Values::new();
    for (name, value) in
        keywords.map(|keywords| keywords.expect::<Dict>(vm)).transpose()?.into_iter().flat_map(Dict::iter)
    {
        name.downcast::<Str>().ok_or_else(|| vm.type_error("keywords must be strings"))?;
        names.push(name);
        values.push(value);
    }
    action(Args::new(&values, Some(&Tuple::new(vm, names))))
}

fn call_objects(vm: &Vm, callable: &Value, args: &[Ref], names: Option<&Tuple>) -> Result<Value> {
    let is_in_c = callable.class().has_flag(type_flags::FOREIGN) || callable.is_exactly::<MethodDescriptor>();
    let values: Values = args.iter().map(|&each| if is_in_c { each.owned() } else { each.value() }).collect();
    vm.call_args(callable, Args::new(&values, names))
}

#[api(also = "_PyObject_Vectorcall")]
fn PyObject_Vectorcall(
    vm: &Vm,
    callable: Ref,
    args: CArray<Ref>,
    flagged: usize,
    names: Option<&Tuple>,
) -> Result<Returned> {
    note_call();
    if let Some(function) = vectorcall_of(callable) {
        vm.check_stack(" while calling a Python object")?;
        return Ok(call_c!(
            function,
            fn(Ref, CArray<Ref>, usize, Option<&Tuple>) -> Returned,
            callable,
            args,
            flagged,
            names
        ));
    }
    let args = args.take((flagged & POSITIONAL_MASK) + names.map_or(0, Tuple::len));
    Ok(Returned::of(call_objects(vm, &callable, args, names)))
}

fn call(vm: &Vm, callable: Option<Ref>, args: &[Ref]) -> Result<Returned> {
    // SAFETY: the count goes with it.
    PyObject_Vectorcall(vm, present(vm, callable)?, unsafe { CArray::new(args.as_ptr()) }, args.len(), None)
}

#[api]
fn PyObject_VectorcallDict(
    vm: &Vm,
    callable: Ref,
    args: CArray<Ref>,
    flagged: usize,
    keywords: Option<&Dict>,
) -> Result<Returned> {
    let Some(keywords) = keywords.filter(|keywords| !keywords.is_empty()) else {
        return PyObject_Vectorcall(vm, callable, args, flagged, None);
    };
    note_call();
    let values: Values = args.take(flagged & POSITIONAL_MASK).iter().copied().map(Ref::value).collect();
    Ok(Returned::of(vm.call_with_dict(&callable, &values, Some(keywords))))
}

/// The first argument is the receiver.
fn call_method(vm: &Vm, name: &Str, args: &[Ref], names: Option<&Tuple>) -> Result<Value> {
    note_call();
    let (receiver, name) = (present(vm, args.first().copied())?, name.interned().unwrap_or(name));
    match vm.find_plain_method(&receiver, name) {
        Some(method) => call_objects(vm, &method, args, names),
        None => call_objects(vm, &vm.get_attr(&receiver, name)?, &args[1..], names),
    }
}

#[api]
fn PyObject_VectorcallMethod(
    vm: &Vm,
    name: Ref,
    args: CArray<Ref>,
    flagged: usize,
    names: Option<&Tuple>,
) -> Result<Value> {
    call_method(
        vm,
        vm.attribute_name(&name)?,
        args.take((flagged & POSITIONAL_MASK) + names.map_or(0, Tuple::len)),
        names,
    )
}

#[api(also = "PyCFunction_Call")]
fn PyObject_Call(vm: &Vm, callable: Ref, args: Ref, keywords: Option<Ref>) -> Result<Returned> {
    note_call();
    let function = callable.class().c_slot(SlotId::Call);
    if function != 0 && callable.class().has_flag(type_flags::FOREIGN) {
        vm.check_stack(" while calling a Python object")?;
        return Ok(call_c!(function, fn(Ref, Ref, Option<Ref>) -> Returned, callable, args, keywords));
    }
    Ok(Returned::of(with_arguments(vm, args, keywords, &|args| vm.call_args(&callable, args))))
}

/// The `tp_call` of a type that has a vectorcall.
#[api]
fn PyVectorcall_Call(vm: &Vm, callable: Ref, args: Ref, keywords: Option<Ref>) -> Result<Value> {
    let offset = callable.class().word(crate::types::Word::VectorcallOffset).get();
    // SAFETY: instances have a function or null at a non-zero offset.
    let function = (offset != 0)
        .then(|| unsafe { *callable.pointer().byte_add(offset).cast::<usize>() })
        .filter(|&function| function != 0);
    let function = function
        .ok_or_else(|| vm.type_error(format!("'{}' object does not support vectorcall", callable.type_name())))?;
    with_arguments(vm, args, keywords, &|args| {
        let (count, names) = (args.positional().len(), args.names());
        let call = |values| {
            call_c!(function, fn(Ref, CArray<Ref>, usize, Option<&Tuple>) -> Returned, callable, values, count, names)
        };
        crate::boundary::lend_all(args.values(), call).check(vm)
    })
}

#[api]
fn PyVectorcall_Function(callable: Ref) -> *const c_void {
    vectorcall_of(callable).unwrap_or(0) as *const c_void
}

#[api]
fn PyVectorcall_NARGS(flagged: usize) -> usize {
    flagged & POSITIONAL_MASK
}

#[api]
fn PyObject_CallObject(vm: &Vm, callable: Ref, args: Option<Ref>) -> Result<Returned> {
    let args = args.unwrap_or(Ref::to(Tuple::empty()));
    args.get::<Tuple>().ok_or_else(|| vm.type_error("argument list must be a tuple"))?;
    PyObject_Call(vm, callable, args, None)
}

#[api]
fn PyObject_CallNoArgs(vm: &Vm, callable: Option<Ref>) -> Result<Returned> {
    call(vm, callable, &[])
}

#[api]
fn PyObject_CallOneArg(vm: &Vm, callable: Option<Ref>, argument: Ref) -> Result<Returned> {
    call(vm, callable, &[argument])
}

#[api(variadic = "PyObject_CallFunctionObjArgs")]
fn PyObject_CallFunctionObjArgs(vm: &Vm, callable: Option<Ref>, list: &mut VaList) -> Result<Returned> {
    call(vm, callable, &list.objects().collect::<SmallVec<[Ref; 8]>>())
}

#[api(variadic = "PyObject_CallMethodObjArgs")]
fn PyObject_CallMethodObjArgs(vm: &Vm, object: Option<Ref>, name: Option<Ref>, list: &mut VaList) -> Result<Value> {
    let args: SmallVec<[Ref; 8]> = [present(vm, object)?].into_iter().chain(list.objects()).collect();
    call_method(vm, vm.attribute_name(&*present(vm, name)?)?, &args, None)
}

/// A format that makes one tuple stands for its items.
fn call_formatted(
    vm: &Vm,
    callable: impl FnOnce() -> Result<Value>,
    format: Option<CText>,
    list: &mut VaList,
) -> Result<Value> {
    note_call();
    let built = format
        .filter(|format| !format.bytes().is_empty())
        .map(|format| Py_VaBuildValue(vm, format, list))
        .transpose()?;
    let args = built.as_ref().and_then(Value::downcast).map_or(built.as_slice(), Tuple::items);
    vm.call(&callable()?, args)
}

#[api(variadic = "PyObject_CallFunction PyEval_CallFunction _PyObject_CallFunction_SizeT")]
fn PyObject_CallFunction(vm: &Vm, callable: Option<Ref>, format: Option<CText>, list: &mut VaList) -> Result<Value> {
    call_formatted(vm, || present(vm, callable).map(Ref::owned), format, list)
}

#[api(variadic = "PyObject_CallMethod PyEval_CallMethod _PyObject_CallMethod_SizeT")]
fn PyObject_CallMethod(
    vm: &Vm,
    object: Option<Ref>,
    name: CText,
    format: Option<CText>,
    list: &mut VaList,
) -> Result<Value> {
    call_formatted(vm, || vm.get_attr(&*present(vm, object)?, name.to_name()), format, list)
}

#[api]
fn PyCallable_Check(object: Option<Ref>) -> bool {
    object.is_some_and(|object| object.class().has(Special::Call))
}

thread_local!(static DEPTH: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });

/// Our stack is far larger than CPython's, so the depth has a limit too.
#[api]
fn Py_EnterRecursiveCall(vm: &Vm, place: CText) -> Result<()> {
    const MAX_DEPTH: u32 = 20_000;
    if DEPTH.get() == MAX_DEPTH || vm.is_stack_low(64 << 10) {
        return Err(vm.recursion_error(&place.lossy()));
    }
    DEPTH.set(DEPTH.get() + 1);
    Ok(())
}

#[api]
fn _Py_CheckRecursiveCall(vm: &Vm, _state: usize, place: CText) -> Result<()> {
    Py_EnterRecursiveCall(vm, place).map(|()| Py_LeaveRecursiveCall())
}

#[api]
fn PyWrapper_New(vm: &Vm, descriptor: Ref, receiver: Ref) -> Result<Value> {
    vm.call_method(&descriptor, name!("__get__"), &[receiver.value()])
}

#[api]
fn Py_LeaveRecursiveCall() {
    DEPTH.set(DEPTH.get().saturating_sub(1));
}

#[api]
fn PyEval_CallObjectWithKeywords(vm: &Vm, callable: Ref, args: Option<Ref>, keywords: Option<Ref>) -> Result<Returned> {
    PyObject_Call(vm, callable, args.unwrap_or(Ref::to(Tuple::empty())), keywords)
}
