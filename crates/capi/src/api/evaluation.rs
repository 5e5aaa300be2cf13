//! Compiling and running code.

use imugi_bytecode::flags;
use imugi_interpreter::Function;

use super::{call_builtin, call_type, or_none, quietly};
use crate::prelude::*;
use crate::types::Word;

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

#[api]
fn PyEval_EvalCodeEx(
    vm: &Vm,
    code: Ref,
    globals: Ref,
    locals: Option<Ref>,
    positional: CArray<Ref>,
    positional_count: u32,
    keywords: CArray<[Ref; 2]>,
    keyword_count: u32,
    defaults: CArray<Ref>,
    default_count: u32,
    keyword_defaults: Option<Ref>,
    closure: Option<Ref>,
) -> Result<Value> {
    let values = |array: CArray<Ref>, count: u32| array.take(count as usize).iter().map(|value| value.value());
    let defaults = Tuple::new(vm, values(defaults, default_count)).into();
    let parts = [code.owned(), globals.owned(), Value::none(), defaults, or_none(closure), or_none(keyword_defaults)];
    let function = call_type::<Function>(vm, &parts)?;
    if let Some(body) = function.downcast::<Function>().filter(|body| !body.code().has_flag(flags::OPTIMIZED)) {
        return imugi_interpreter::call_with_namespace(vm, body, &locals.unwrap_or(globals));
    }
    let named = Dict::new(vm);
    keywords.take(keyword_count as usize).iter().try_for_each(|[name, value]| named.set(vm, name, value.value()))?;
    vm.call_with_dict(&function, &Vec::from_iter(values(positional, positional_count)), Some(&named))
}

/// Whether it is a function or a method, in Python or not.
fn is_routine(callable: Ref) -> bool {
    matches!(callable.class().spec().name, "function" | "method" | "builtin_function_or_method")
}

#[api]
fn PyEval_GetFuncName(vm: &Vm, callable: Ref) -> *const c_char {
    let name = quietly(vm, || vm.get_attr(&callable, name!("__name__"))).filter(|_| is_routine(callable));
    let name = name.as_ref().and_then(Value::downcast::<Str>).map(Str::to_name);
    let text = name.and_then(|name| quietly(vm, || super::strings::PyUnicode_AsUTF8(vm, Ref::to(name))));
    text.map_or(callable.class().word(Word::Name).get() as *const c_char, |text| text.cast())
}

#[api]
fn PyEval_GetFuncDesc(callable: Ref) -> *const c_char {
    if is_routine(callable) { c"()" } else { c" object" }.as_ptr()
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
