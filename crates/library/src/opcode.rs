//! `_opcode`: facts about the instruction set, for `dis`.

use imugi_bytecode::{Opcode, PseudoOpcode};
use imugi_core::*;

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, PREDICATES);
    module.add_functions(vm, functions![stack_effect, is_valid, get_nb_ops, get_special_method_names]);
    module.add_functions(vm, functions![get_intrinsic1_descs, get_intrinsic2_descs]);
    module.add_functions(vm, functions![get_specialization_stats, get_executor]);
    // Programs never see specialised instructions.
    module.add(vm, "ENABLE_SPECIALIZATION", 0)?;
    module.add(vm, "ENABLE_SPECIALIZATION_FT", 0)
}

/// Calls a method of the real or pseudo opcode with this number, if there is one.
macro_rules! ask {
    ($number:expr, $method:ident($($argument:expr),*)) => {
        Opcode::from_number($number as u32)
            .map(|opcode| opcode.$method($($argument),*))
            .or(PseudoOpcode::from_number($number as u32).map(|opcode| opcode.$method($($argument),*)))
    };
}

macro_rules! predicates {
    ($($name:ident)*) => {
        $(
            #[function(signature = "(opcode)")]
            fn $name(opcode: i32) -> bool {
                ask!(opcode, $name()).unwrap_or(false)
            }
        )*
        static PREDICATES: &[&Native] = functions![$($name),*];
    };
}
predicates!(has_arg has_const has_name has_jump has_free has_local has_exc);

#[function(signature = "(opcode)")]
fn is_valid(opcode: i32) -> bool {
    ask!(opcode, name()).is_some()
}

/// How an instruction changes the depth of the stack.
#[function(signature = "(opcode, oparg=None, /, *, jump=None)")]
fn stack_effect(vm: &Vm, opcode: i32, argument: Option<i32>, jump: Option<&Value>) -> Result<i32> {
    let jump = jump.map_or(Some(true), Value::as_bool);
    let jump = jump.ok_or_else(|| vm.value_error("stack_effect: jump must be False, True or None"))?;
    let effect = ask!(opcode, stack_effect(argument.unwrap_or(0) as u32, jump));
    effect.ok_or_else(|| vm.value_error("invalid opcode or oparg"))
}

fn names(vm: &Vm, prefix: &str, words: &str) -> Vec<Value> {
    words.split(' ').map(|word| Str::new(vm, &format!("{prefix}{word}")).into()).collect()
}

#[function]
fn get_nb_ops(vm: &Vm) -> Result<Vec<Value>> {
    let words =
        "ADD AND FLOOR_DIVIDE LSHIFT MATRIX_MULTIPLY MULTIPLY REMAINDER OR POWER RSHIFT SUBTRACT TRUE_DIVIDE XOR";
    let group = |prefix, suffix| {
        let pairs = names(vm, prefix, words).into_iter().zip("+ & // << @ * % | ** >> - / ^".split(' '));
        pairs.map(move |(name, symbol)| (name, format!("{symbol}{suffix}")).into_result(vm))
    };
    group("NB_", "").chain(group("NB_INPLACE_", "=")).chain([("NB_SUBSCR", "[]").into_result(vm)]).collect()
}

#[function]
fn get_intrinsic1_descs(vm: &Vm) -> Vec<Value> {
    let words = "1_INVALID PRINT IMPORT_STAR STOPITERATION_ERROR ASYNC_GEN_WRAP UNARY_POSITIVE LIST_TO_TUPLE TYPEVAR \
                 PARAMSPEC TYPEVARTUPLE SUBSCRIPT_GENERIC TYPEALIAS";
    names(vm, "INTRINSIC_", words)
}

#[function]
fn get_intrinsic2_descs(vm: &Vm) -> Vec<Value> {
    let words = "2_INVALID PREP_RERAISE_STAR TYPEVAR_WITH_BOUND TYPEVAR_WITH_CONSTRAINTS SET_FUNCTION_TYPE_PARAMS \
                 SET_TYPEPARAM_DEFAULT";
    names(vm, "INTRINSIC_", words)
}

#[function]
fn get_special_method_names(vm: &Vm) -> Vec<Value> {
    names(vm, "", "__enter__ __exit__ __aenter__ __aexit__")
}

/// None, as in any build that gathers no statistics.
#[function]
fn get_specialization_stats() {}

#[function(signature = "(code, offset)")]
fn get_executor(vm: &Vm, _code: &Value, _offset: i32) -> Result<()> {
    Err(vm.runtime_error("Executors not available in this build"))
}
