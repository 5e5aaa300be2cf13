//! Code objects, functions, frames and tracebacks.

use imugi_bytecode::{Location, LocationWriter, Opcode};
use imugi_core::{Field, class, methods};
use imugi_interpreter::{Code, FrameObject, Function, Generator, Traceback, monitor};

use super::{call_type, or_none};
use crate::boundary::check_status;
use crate::prelude::*;
use crate::types::call_c;

#[api(also = "PyCode_NewWithPosOnlyArgs")]
fn PyUnstable_Code_NewWithPosOnlyArgs(
    vm: &Vm,
    argcount: c_int,
    posonlyargcount: c_int,
    kwonlyargcount: c_int,
    nlocals: c_int,
    stacksize: c_int,
    flags: c_int,
    code: Ref,
    consts: Ref,
    names: Ref,
    varnames: Ref,
    freevars: Ref,
    cellvars: Ref,
    filename: Ref,
    name: Ref,
    qualname: Ref,
    firstlineno: c_int,
    linetable: Ref,
    exceptiontable: Ref,
) -> Result<Value> {
    let numbers = [argcount, posonlyargcount, kwonlyargcount, nlocals, stacksize, flags].map(Value::from);
    let objects = [code, consts, names, varnames, filename, name, qualname].map(Ref::owned);
    let last = [linetable, exceptiontable, freevars, cellvars].map(Ref::owned);
    call_type::<Code>(vm, &[&numbers[..], &objects, &[firstlineno.into()], &last].concat())
}

/// Code that raises `AssertionError`, which exists to be named in tracebacks.
#[api]
fn PyCode_NewEmpty(vm: &Vm, filename: CText, name: CText, line: c_int) -> Result<Value> {
    let bytecode = [Opcode::Resume as u8, 0, Opcode::LoadCommonConstant as u8, 0, Opcode::RaiseVarargs as u8, 1];
    let mut locations = LocationWriter::new(line.max(0) as u32);
    locations.push(Location { line, end_line: line, column: -1, end_column: -1 }, 3);
    let [bytecode, locations, handlers] =
        [&bytecode[..], &locations.finish(), &[]].map(|bytes| Value::from(Bytes::new(vm, bytes)));
    let (numbers, nothing) = ([0, 0, 0, 0, 1, 0].map(Value::from), [(); 3].map(|()| Tuple::empty().into()));
    let (filename, name) = (imugi_scalars::fs_decode(vm, filename.bytes()).into(), Value::from(name.to_str(vm)?));
    call_type::<Code>(
        vm,
        &[
            &numbers[..],
            &[bytecode],
            &nothing,
            &[filename, name.clone(), name, line.max(0).into(), locations, handlers],
        ]
        .concat(),
    )
}

#[api]
fn PyCode_Addr2Line(code: &Code, offset: c_int) -> c_int {
    let line = u32::try_from(offset).map_or(Some(code.fields.firstlineno), |offset| code.line_at(offset / 2));
    line.map_or(-1, |line| line as c_int)
}

macro_rules! attributes {
    ($($function:ident $name:literal)*) => {$(
        #[api]
        fn $function(vm: &Vm, object: Ref) -> Result<Value> {
            vm.get_attr(&object, name!($name))
        }
    )*};
}

attributes! {
    PyCode_GetCode "co_code"
    PyCode_GetVarnames "co_varnames"
    PyCode_GetCellvars "co_cellvars"
    PyCode_GetFreevars "co_freevars"
    PyFrame_GetBuiltins "f_builtins"
    PyFrame_GetGlobals "f_globals"
    PyFrame_GetLocals "f_locals"
}

#[api]
fn PyFunction_New(vm: &Vm, code: Ref, globals: Ref) -> Result<Value> {
    call_type::<Function>(vm, &[code.owned(), globals.owned()])
}

#[api]
fn PyFunction_GetCode(vm: &Vm, function: Ref) -> Result<Ref> {
    Ok(Ref::to(&*function.expect::<Function>(vm)?.code()))
}

#[api]
fn PyFunction_GetGlobals(vm: &Vm, function: Ref) -> Result<Ref> {
    Ok(Ref::to(&*function.expect::<Function>(vm)?.globals))
}

#[api]
fn PyFunction_GetModule(vm: &Vm, function: Ref) -> Result<Option<Ref>> {
    Ok(super::dicts::borrow(&function.expect::<Function>(vm)?.module))
}

#[api]
fn PyFunction_GetDefaults(vm: &Vm, function: Ref) -> Result<Option<Ref>> {
    Ok(function.expect::<Function>(vm)?.defaults.get().and_then(|defaults| Ref::of(&expose(defaults.into()))))
}

#[api]
fn PyGen_GetCode(generator: &Generator) -> Obj<Code> {
    generator.core.frame().body().code().to_obj()
}

#[api]
fn PyFrame_New(vm: &Vm, _state: usize, code: &Code, globals: &Dict, _locals: Option<Ref>) -> Result<Obj<FrameObject>> {
    FrameObject::finished(vm, &Function::new(vm, code, globals))
}

#[api]
fn PyFrame_GetBack(vm: &Vm, frame: &FrameObject) -> Option<Value> {
    frame.back(vm).map(Value::from)
}

#[api]
fn PyFrame_GetCode(frame: &FrameObject) -> Obj<Code> {
    frame.code()
}

#[api]
fn PyFrame_GetGenerator(frame: &FrameObject) -> Option<Value> {
    frame.generator()
}

#[api]
fn PyFrame_GetLasti(frame: &FrameObject) -> c_int {
    frame.lasti() as c_int
}

#[api]
fn PyFrame_GetLineNumber(frame: &FrameObject) -> c_int {
    frame.line().map_or(-1, |line| line as c_int)
}

#[api]
fn PyThreadState_GetFrame(state: &Vm) -> Option<Value> {
    FrameObject::current(state).map(Value::from)
}

#[api]
fn PyEval_GetFrame(vm: &Vm) -> Option<Ref> {
    FrameObject::current(vm).map(|frame| Ref::to(&*frame))
}

#[api]
fn PyTraceBack_Here(vm: &Vm, frame: &FrameObject) -> Result<()> {
    let exception = vm.exception.get().ok_or(Raised)?;
    let next = Field::new(exception.traceback.take().and_then(|next| next.into_obj().ok()));
    let entry = Traceback {
        head: Header::new(),
        next,
        frame: frame.to_obj(),
        lasti: PyFrame_GetLasti(frame),
        lineno: PyFrame_GetLineNumber(frame),
    };
    exception.traceback.set(Some(vm.alloc(entry).into()));
    Ok(())
}

#[api]
fn PyTraceBack_Print(vm: &Vm, traceback: Ref, file: Ref) -> Result<()> {
    vm.call_method(&file, name!("write"), &[name!("Traceback (most recent call last):\n").into()])?;
    super::call_module(vm, "traceback", "print_tb", &[traceback.owned(), Value::none(), file.owned()]).map(drop)
}

/// A trace or profile function that is written in C.
#[class(name = "ctracer", methods = [TRACER], gc)]
pub struct Tracer {
    function: usize,
    argument: Value,
}

#[methods(TRACER)]
impl Tracer {
    #[method]
    fn __call__(&self, vm: &Vm, frame: &FrameObject, event: &Str, detail: &Value) -> Result<Value> {
        let events = ["call", "exception", "line", "return", "c_call", "c_exception", "c_return", "opcode"];
        let event =
            events.iter().position(|name| event.is(name)).ok_or_else(|| vm.value_error("unknown event"))? as c_int;
        let [argument, detail] = [&self.argument, detail].map(Lent::new);
        let status = call_c!(
            self.function,
            fn(Ref, Ref, c_int, Ref) -> c_int,
            argument.get(),
            Ref::to(frame),
            event,
            detail.get()
        );
        check_status(vm, -(status.abs() as isize)).map(|_| self.into())
    }
}

fn tracer(vm: &Vm, function: usize, argument: Option<Ref>) -> Option<Value> {
    (function != 0).then(|| vm.alloc(Tracer { head: Header::new(), function, argument: or_none(argument) }).into())
}

#[api]
fn PyEval_SetTrace(vm: &Vm, function: usize, argument: Option<Ref>) {
    monitor::set_trace(vm, vm, tracer(vm, function, argument));
}

#[api]
fn PyEval_SetProfile(vm: &Vm, function: usize, argument: Option<Ref>) {
    monitor::set_profile(vm, vm, tracer(vm, function, argument));
}
