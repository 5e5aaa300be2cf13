//! Compiling and running code.

use super::{call_builtin, or_none};
use crate::prelude::*;

#[api(also = "Py_CompileStringExFlags")]
fn Py_CompileString(vm: &Vm, source: CText, filename: CText, start: c_int) -> Result<Value> {
    let mode = match start {
        256 => name!("single"),
        257 => name!("exec"),
        258 => name!("eval"),
        _ => return Err(vm.system_error("bad start symbol")),
    };
    let [source, filename] = [source, filename].map(|text| Bytes::new(vm, text.bytes()).into());
    call_builtin(vm, "compile", &[source, filename, mode.into(), 0.into(), true.into()])
}

#[api]
fn PyEval_EvalCode(vm: &Vm, code: Ref, globals: Ref, locals: Option<Ref>) -> Result<Value> {
    call_builtin(vm, "eval", &[code.owned(), globals.owned(), or_none(locals)])
}

#[api(also = "PyRun_StringFlags")]
fn PyRun_String(vm: &Vm, source: CText, start: c_int, globals: Ref, locals: Option<Ref>) -> Result<Value> {
    PyEval_EvalCode(
        vm,
        Lent::new(&Py_CompileString(vm, source, CText::literal(c"<string>"), start)?).get(),
        globals,
        locals,
    )
}

#[api(also = "PyRun_SimpleStringFlags")]
fn PyRun_SimpleString(vm: &Vm, source: CText) -> Result<()> {
    let outcome =
        imugi_system::main_globals(vm).and_then(|globals| PyRun_String(vm, source, 257, Ref::to(&*globals), None));
    outcome.map(drop).inspect_err(|_| super::errors::PyErr_PrintEx(vm, 1))
}

#[api]
fn PyEval_GetBuiltins(vm: &Vm) -> Option<Ref> {
    imugi_interpreter::frame::Frame::top(vm)
        .map_or(Some(Ref::to(&**vm.builtins())), |frame| Ref::of(&frame.function().builtins))
}

#[api]
fn PyEval_GetFrameBuiltins(vm: &Vm) -> Option<Value> {
    PyEval_GetBuiltins(vm).map(Ref::owned)
}

#[api]
fn PyEval_GetGlobals(vm: &Vm) -> Option<Ref> {
    vm.current_globals().map(|globals| Ref::to(&*globals))
}

#[api]
fn PyEval_GetFrameGlobals(vm: &Vm) -> Option<Value> {
    vm.current_globals().map(Value::from)
}

#[api]
fn PyEval_GetFrameLocals(vm: &Vm) -> Result<Value> {
    call_builtin(vm, "locals", &[])
}

/// The result lives until the thread's next call.
#[api]
fn PyEval_GetLocals(vm: &Vm) -> Result<Ref> {
    let locals = PyEval_GetFrameLocals(vm)?;
    let borrowed = Ref::of(&locals).ok_or(Raised);
    vm.thread_state::<LastLocals>().0.set(Some(locals));
    borrowed
}

#[derive(Default)]
struct LastLocals(imugi_core::Field<Option<Value>>);
