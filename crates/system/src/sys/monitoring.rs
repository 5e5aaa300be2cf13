//! `sys.monitoring`'s names, which `bdb` reads on import. No tool can register, because no event is raised yet.

use imugi_core::{Module, Obj, Result, Value, Vm, function, functions, name};

const EVENTS: &str = "PY_START PY_RESUME PY_RETURN PY_YIELD CALL LINE INSTRUCTION JUMP BRANCH_LEFT BRANCH_RIGHT \
    STOP_ITERATION RAISE EXCEPTION_HANDLED PY_UNWIND PY_THROW RERAISE C_RETURN C_RAISE BRANCH";

pub fn create(vm: &Vm) -> Result<Obj<Module>> {
    let module = Module::new(vm, name!("sys.monitoring"));
    module.add_functions(vm, functions![use_tool_id, get_tool]);
    for (name, id) in [("DEBUGGER_ID", 0), ("COVERAGE_ID", 1), ("PROFILER_ID", 2), ("OPTIMIZER_ID", 5)] {
        module.add(vm, name, id)?;
    }
    let events = EVENTS.split(' ').zip(0..).map(|(name, bit)| (name, Value::from(1 << bit)));
    module.add(vm, "events", crate::namespace(vm, events.chain([("NO_EVENTS", 0.into())])))?;
    Ok(module)
}

#[function]
fn use_tool_id(vm: &Vm, _tool_id: i32, _name: &Value) -> Result<()> {
    super::hooks::refuse(vm, true, "sys.monitoring")
}

/// Returns None, because no tool is registered.
#[function]
fn get_tool(_tool_id: i32) {}
