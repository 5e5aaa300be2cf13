//! Describes register code, its profiles and its values. Nothing here runs Python.

use imugi_core::{BuiltinFunction, Float, Module, Native, Object, Result, Str, Type, Value, Vm, name};
use imugi_interpreter::body::{Body, Instr, Op, Operand, seen};
use imugi_interpreter::cache::{Case, Guard};
use imugi_interpreter::tier::{self, EntryPoint};
use imugi_interpreter::{Code, Function};

use crate::bodies::Site;
use crate::list;

/// The most characters of a string that are quoted.
const QUOTED: usize = 24;

pub fn describe(vm: &Vm, value: &Value) -> String {
    if let Some(number) = value.as_bool().is_none().then(|| value.as_small_int()).flatten() {
        number.to_string()
    } else if let Some(truth) = value.as_bool() {
        if truth { "True" } else { "False" }.into()
    } else if value.is_none() {
        "None".into()
    } else if let Some(number) = value.is_exactly::<Float>().then(|| value.as_float()).flatten() {
        format!("{number:?}")
    } else if let Some(text) = value.exact::<Str>().filter(|text| text.len() <= QUOTED) {
        format!("'{}'", text.to_string().escape_debug())
    } else if let Some(class) = value.downcast::<Type>() {
        format!("<class {}>", class.short_name())
    } else if let Some(function) = value.exact::<Function>() {
        format!("<function {}>", function.code().fields.qualname)
    } else if let Some(builtin) = value.exact::<BuiltinFunction>() {
        format!("<builtin {}>", builtin.native.name())
    } else if let Some(code) = value.exact::<Code>() {
        format!("<code {}>", code.fields.qualname)
    } else if let Some(name) = value.exact::<Module>().and_then(|module| module.dict(vm).get_str(name!("__name__"))) {
        format!("<module {}>", name.exact::<Str>().unwrap_or(Str::empty()))
    } else {
        format!("<{}>", value.class().short_name())
    }
}

pub fn variable_name(body: &Body, register: usize) -> Option<String> {
    (register < body.variable_count).then(|| body.code().variable_name(register).to_string())
}

pub fn entry_kind(body: &Body, entry: &EntryPoint) -> &'static str {
    match entry.index as usize {
        0 => "call",
        index if body.instrs[index].op == Op::Enter => "resume",
        _ => "loop",
    }
}

fn operand(vm: &Vm, body: &Body, operand: Operand) -> String {
    match operand.as_register() {
        Some(register) => {
            variable_name(body, register).unwrap_or_else(|| format!("t{}", register - body.variable_count))
        }
        None => body.constant(operand).as_ref().map_or("null".into(), |constant| describe(vm, constant)),
    }
}

pub fn operation(instr: &Instr) -> String {
    if instr.op == Op::Runtime { format!("{:?}", instr.routine()) } else { format!("{:?}", instr.op) }
}

fn text(vm: &Vm, Site { body, index }: Site) -> String {
    let instr = &body.instrs[index];
    let join = |operands: &mut dyn Iterator<Item = Operand>| {
        operands.map(|each| operand(vm, body, each)).collect::<Vec<_>>().join(", ")
    };
    let (outputs, inputs) =
        (join(&mut body.outputs(instr).map(Operand::register)), join(&mut body.inputs(instr).iter().copied()));
    let name = operation(instr);
    let assignment = if outputs.is_empty() { outputs } else { outputs + " = " };
    let jump = instr.jumps().then(|| format!(" -> {}", index.wrapping_add_signed(instr.x as isize)));
    format!("{assignment}{name} {inputs}").trim_end().to_owned() + &jump.unwrap_or_default()
}

/// What a call has called, if that was always the same.
fn callee(vm: &Vm, instr: &Instr) -> Option<String> {
    let target = Some(instr.target()).filter(|&target| target != 0 && !instr.saw(seen::MANY))?;
    let class = |id: usize| Some(Type::from_id(vm, id as u32)?.short_name());
    Some(if instr.saw(seen::FUNCTION | seen::BOUND) {
        format!("function {}", tier::body_at(vm, target)?.code().fields.qualname)
    } else if instr.saw(seen::BUILTIN) {
        // SAFETY: the profile of a call that has only met one builtin is its static declaration.
        format!("builtin {}", unsafe { &*(target as *const Native) }.name())
    } else if instr.saw(seen::CLASS) {
        format!("class {}", class(target)?)
    } else if target == 1 {
        "builtin callable".into()
    } else {
        format!("{} instance", class(target)?)
    })
}

/// The types that an instruction has met in the interpreter.
pub fn types_seen(vm: &Vm, instr: &Instr) -> Vec<String> {
    use Op::*;
    let is_operator = matches!(instr.op, Add | Sub | Mul | Divide | Binary | Compare | CompareJump);
    let bits: &[(u16, &str)] = match instr.op {
        _ if is_operator => &[
            (seen::INT, "int, int"),
            (seen::FLOAT, "float, float"),
            (seen::MIXED, "int with float"),
            (seen::BIG, "int over 64 bits"),
        ],
        Unary => &[(seen::INT, "int"), (seen::FLOAT, "float")],
        Truth | JumpIf => &[(seen::BOOL, "bool"), (seen::INT, "int"), (seen::NONE, "None"), (seen::LIST, "list")],
        GetItem | SetItem => &[(seen::LIST, "list, int"), (seen::TUPLE, "tuple, int")],
        Unpack | GetIter => &[(seen::LIST, "list"), (seen::TUPLE, "tuple"), (seen::RANGE, "range")],
        ForIter => &[(seen::LIST, "list_iterator"), (seen::TUPLE, "tuple_iterator"), (seen::RANGE, "range_iterator")],
        _ => &[],
    };
    let mut types: Vec<String> =
        bits.iter().filter(|(bit, _)| instr.saw(*bit)).map(|(_, name)| (*name).into()).collect();
    let class = |id| Some(Type::from_id(vm, id)?.short_name());
    if instr.op == Call {
        types.extend(callee(vm, instr));
    } else if instr.has_cases() && !matches!(instr.op, LoadGlobal | StoreGlobal) {
        let has_two = is_operator || matches!(instr.op, GetItem | SetItem | Contains);
        for name in Case::all(instr).filter_map(|case| match case.guard.get() {
            Guard::Other(other) if has_two => Some(format!("{}, {}", class(case.class_id)?, class(other)?)),
            Guard::ClassVersion(_, id) => Some(format!("class {}", class(id)?)),
            _ => class(case.class_id),
        }) {
            if !types.contains(&name) {
                types.push(name);
            }
        }
    }
    types.extend(instr.saw(seen::MANY).then(|| if types.is_empty() { "many" } else { "others" }.into()));
    types
}

pub fn instructions(vm: &Vm, body: &'static Body) -> Result<Vec<Value>> {
    list(body.instrs.iter().enumerate().map(|(index, instr)| {
        let site = Site { body, index };
        let types = types_seen(vm, instr).into_iter().map(|name| Str::new(vm, &name).to_value());
        record!(vm, { index: index, site: site, text: text(vm, site), types: types.collect::<Vec<Value>>() })
    }))
}

pub fn entry_points(vm: &Vm, body: &'static Body) -> Result<Vec<Value>> {
    list(body.entry_points.iter().map(|entry| {
        record!(vm, {
            kind: entry_kind(body, entry),
            site: Site { body, index: entry.index as usize },
            visits: entry.visits(),
        })
    }))
}
