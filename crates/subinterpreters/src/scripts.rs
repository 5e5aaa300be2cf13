//! Which code can run in another interpreter, where its globals and closure are not.

use imugi_bytecode::{Instruction, Opcode, flags, instructions};
use imugi_core::{Dict, Obj, Object, Result, Str, Value, Vm, name};
use imugi_interpreter::{Code, Function};

fn bytecode(code: &Code) -> Vec<Instruction> {
    instructions(code.bytecode().as_slice()).flatten().collect()
}

/// Whether a function needs nothing but its code and the builtins.
pub fn is_stateless(function: &Function) -> bool {
    let (code, builtins) = (function.code(), function.builtins.downcast::<Dict>());
    let is_builtin = |name: &Str| {
        function.globals.get_str(name).is_none() && builtins.is_some_and(|builtins| builtins.get_str(name).is_some())
    };
    let loads_builtins_only = || {
        let mut loads = bytecode(&code).into_iter().filter(|each| each.opcode == Opcode::LoadGlobal);
        loads.all(|load| {
            code.names().items().get(load.arg as usize >> 1).and_then(Value::downcast).is_some_and(is_builtin)
        })
    };
    function.defaults.get().is_none_or(|defaults| defaults.is_empty())
        && function.kwdefaults.get().is_none_or(|defaults| defaults.is_empty())
        && code.free_count() == 0
        && loads_builtins_only()
}

fn returns_only_none(code: &Code) -> bool {
    let loads_none = |load: &Instruction| {
        load.opcode == Opcode::LoadConst && code.consts().items().get(load.arg as usize).is_some_and(Value::is_none)
    };
    !code.has_flag(flags::GENERATOR | flags::COROUTINE | flags::ASYNC_GENERATOR)
        && bytecode(code).windows(2).all(|pair| pair[1].opcode != Opcode::ReturnValue || loads_none(&pair[0]))
}

/// The code of source text, a function or a code object, if it can run as a module's would.
pub fn script(vm: &Vm, script: &Value) -> Result<Obj<Code>> {
    let code = script.downcast::<Function>().map(Function::code).or_else(|| script.downcast().map(Code::to_obj));
    let Some(code) = code else {
        if script.downcast::<Str>().is_none() && !imugi_scalars::Buffer::is_supported(script) {
            return Err(vm.type_error(format!("unsupported script {}", vm.repr(script)?)));
        }
        let filename = name!("<script>");
        let text = imugi_system::source::source_text(vm, script, filename)?.unwrap_or_default();
        return imugi_system::compile_program(vm, &text, filename);
    };
    Err(vm.value_error(match () {
        () if code.free_count() > 0 => "closures not supported",
        () if code.parameter_count() > 0 => "code with args not supported",
        () if !returns_only_none(&code) => "code that returns a value is not a script",
        () => return Ok(code),
    }))
}
