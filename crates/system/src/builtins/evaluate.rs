//! `compile`, `eval` and `exec`.

use imugi_bytecode::flags;
use imugi_compiler::{Mode, Options};
use imugi_core::{CellObject, Dict, Native, Obj, Object, Result, Special, Tuple, Value, Vm, function, functions, name};
use imugi_interpreter::{Code, FrameObject, eval_code};
use imugi_syntax::{Arena, ParseOptions};
use imugi_tooling::ast;

use crate::Config;
use crate::introspection::{scope_globals, scope_locals};
use crate::source::{compile_text, finish_compiling, parse, parse_options, source_text};

pub static ALL: &[&Native] = functions![compile, eval, exec];

const COMPILER_FLAGS: u32 = flags::DONT_IMPLY_DEDENT
    | flags::OPTIMIZED_AST
    | flags::TYPE_COMMENTS
    | flags::ALLOW_TOP_LEVEL_AWAIT
    | flags::ALLOW_INCOMPLETE_INPUT;

/// The `from __future__` imports in force in the calling code.
fn inherited_flags(vm: &Vm) -> u32 {
    FrameObject::current(vm).map_or(0, |frame| frame.code().fields.flags & flags::FUTURE_MASK)
}

/// Compiles source to a code object. The mode is 'exec', 'eval' or 'single'.
#[function(signature = "(source, filename, mode, flags=0, dont_inherit=False, optimize=-1, *, _feature_version=-1)")]
fn compile(
    vm: &Vm,
    source: &Value,
    filename: &Value,
    mode: &str,
    requested: i32,
    dont_inherit: bool,
    optimize: i32,
    feature_version: i32,
) -> Result<Value> {
    let filename = crate::decode_path(vm, filename)?;
    let requested = requested as u32;
    if requested & !(COMPILER_FLAGS | flags::FUTURE_MASK | flags::NESTED) != 0 {
        return Err(vm.value_error("compile(): unrecognised flags"));
    }
    let optimize = match optimize {
        -1 => Config::of(vm).optimize,
        0..=2 => optimize as u8,
        _ => return Err(vm.value_error("compile(): invalid optimize value")),
    };
    let wants_tree = requested & flags::ONLY_AST != 0;
    let mode = match mode {
        "exec" => Mode::Exec,
        "eval" => Mode::Eval,
        "single" => Mode::Single,
        "func_type" if wants_tree => Mode::FuncType,
        "func_type" => return Err(vm.value_error("compile() mode 'func_type' requires flag PyCF_ONLY_AST")),
        _ if wants_tree => return Err(vm.value_error("compile() mode must be 'exec', 'eval', 'single' or 'func_type'")),
        _ => return Err(vm.value_error("compile() mode must be 'exec', 'eval' or 'single'")),
    };
    let options = Options { mode, optimize, flags: requested | if dont_inherit { 0 } else { inherited_flags(vm) } };
    vm.audit("compile", || [source.clone(), filename.clone().into()])?;
    let level = (requested & flags::OPTIMIZED_AST == flags::OPTIMIZED_AST).then_some(optimize);
    let arena = Arena::new();
    if ast::is_node(source) {
        let tree = ast::from_python(vm, source, mode, &arena)?;
        if wants_tree {
            return if level.is_some() { ast::to_python(vm, &tree, level) } else { Ok(source.clone()) };
        }
        return Ok(finish_compiling(vm, imugi_compiler::compile_ast(&tree, "", &options), "", &filename)?.into());
    }
    let Some(text) = source_text(vm, source, &filename)? else {
        return Err(vm.type_error("compile() arg 1 must be a string, bytes or AST object"));
    };
    if wants_tree {
        let feature_version = if feature_version < 0 { i32::MAX } else { feature_version };
        let options = ParseOptions { feature_version, ..parse_options(vm, &options) };
        return ast::to_python(vm, &parse(vm, &text, &filename, &options, &arena)?, level);
    }
    Ok(compile_text(vm, &text, &filename, &options)?.into())
}

fn to_code(vm: &Vm, caller: &str, source: &Value, mode: Mode) -> Result<Obj<Code>> {
    if let Some(code) = source.downcast::<Code>() {
        return Ok(code.to_obj());
    }
    let filename = name!("<string>");
    let Some(text) = source_text(vm, source, filename)? else {
        return Err(vm.type_error(format!("{caller}() arg 1 must be a string, bytes or code object")));
    };
    vm.audit("compile", || [source.clone(), filename.into()])?;
    let text = if mode == Mode::Eval { text.trim_start_matches([' ', '\t']) } else { &text };
    compile_text(vm, text, filename, &Options { mode, optimize: Config::of(vm).optimize, flags: inherited_flags(vm) })
}

/// Fills in the namespaces that were left out, and gives the globals their `__builtins__`.
fn namespaces(vm: &Vm, globals: Option<&Dict>, locals: Option<&Value>) -> Result<(Obj<Dict>, Value)> {
    let Some(own_globals) = globals.map(Object::to_obj).or_else(|| scope_globals(vm)) else {
        return Err(vm.type_error("globals and locals cannot be omitted when there is no frame"));
    };
    let locals = match (locals, globals) {
        (Some(locals), _) => locals.clone(),
        (None, Some(globals)) => globals.into(),
        (None, None) => scope_locals(vm)?,
    };
    if own_globals.get_str(name!("__builtins__")).is_none() {
        // The caller can stay compiled, because what is inlined into a function has its builtins.
        let top = imugi_interpreter::frame::Frame::top(vm);
        let builtins = top.map_or_else(|| vm.builtins().to_value(), |frame| frame.function().builtins.clone());
        own_globals.set_str(name!("__builtins__"), builtins);
    }
    Ok((own_globals, locals))
}

/// Evaluates an expression or a code object.
#[function(signature = "(source, /, globals=None, locals=None)")]
fn eval(vm: &Vm, source: &Value, globals: Option<&Value>, locals: Option<&Value>) -> Result<Value> {
    if locals.is_some_and(|locals| !locals.class().has(Special::GetItem)) {
        return Err(vm.type_error("locals must be a mapping"));
    }
    if let Some(globals) = globals.filter(|globals| globals.downcast::<Dict>().is_none()) {
        return Err(vm.type_error(match globals.class().has(Special::GetItem) {
            true => "globals must be a real dict; try eval(expr, {}, mapping)",
            false => "globals must be a dict",
        }));
    }
    let (globals, locals) = namespaces(vm, globals.and_then(Value::downcast), locals)?;
    let code = to_code(vm, "eval", source, Mode::Eval)?;
    vm.audit("exec", || [code.to_value()])?;
    if code.free_count() > 0 {
        return Err(vm.type_error("code object passed to eval() may not contain free variables"));
    }
    eval_code(vm, &code, &globals, &locals, None)
}

/// Runs statements or a code object.
#[function(signature = "(source, /, globals=None, locals=None, *, closure=None)")]
fn exec(
    vm: &Vm,
    source: &Value,
    globals: Option<&Value>,
    locals: Option<&Value>,
    closure: Option<&Value>,
) -> Result<()> {
    if let Some(globals) = globals.filter(|globals| globals.downcast::<Dict>().is_none()) {
        return Err(vm.type_error(format!("exec() globals must be a dict, not {}", globals.type_name())));
    }
    if let Some(locals) = locals.filter(|locals| !locals.class().has(Special::GetItem)) {
        return Err(vm.type_error(format!("locals must be a mapping or None, not {}", locals.type_name())));
    }
    if closure.is_some() && source.downcast::<Code>().is_none() {
        return Err(vm.type_error("closure can only be used when source is a code object"));
    }
    let (globals, locals) = namespaces(vm, globals.and_then(Value::downcast), locals)?;
    let code = to_code(vm, "exec", source, Mode::Exec)?;
    vm.audit("exec", || [code.to_value()])?;
    let needed = code.free_count();
    let cells = closure.and_then(Value::exact::<Tuple>).filter(|cells| {
        cells.len() == needed && cells.items().iter().all(|cell| cell.downcast::<CellObject>().is_some())
    });
    if needed == 0 && closure.is_some() {
        return Err(vm.type_error("cannot use a closure with this code object"));
    }
    if needed > 0 && cells.is_none() {
        return Err(vm.type_error(format!("code object requires a closure of exactly length {needed}")));
    }
    eval_code(vm, &code, &globals, &locals, cells).map(drop)
}
