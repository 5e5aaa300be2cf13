//! `sys.monitoring`.

use imugi_core::{Module, Obj, Object, Result, Str, Value, Vm, function, functions, name};
use imugi_interpreter::Code;
use imugi_interpreter::monitor::{Event, Events, Monitoring, PUBLIC_TOOLS};

pub fn create(vm: &Vm) -> Result<Obj<Module>> {
    let module = Module::new(vm, name!("sys.monitoring"));
    module.add_functions(vm, functions![use_tool_id, clear_tool_id, free_tool_id, get_tool, register_callback]);
    module.add_functions(vm, functions![get_events, set_events, get_local_events, set_local_events]);
    module.add_functions(vm, functions![restart_events, _all_events]);
    for (name, id) in [("DEBUGGER_ID", 0), ("COVERAGE_ID", 1), ("PROFILER_ID", 2), ("OPTIMIZER_ID", 5)] {
        module.add(vm, name, id)?;
    }
    for (name, sentinel) in ["DISABLE", "MISSING"].into_iter().zip(Monitoring::of(vm).sentinels(vm)) {
        module.add(vm, name, sentinel.clone())?;
    }
    let events = Event::ALL.map(|event| (event.name(), Value::from(Events::of(&[event]).0)));
    module.add(vm, "events", crate::namespace(vm, events.into_iter().chain([("NO_EVENTS", 0.into())])))?;
    Ok(module)
}

fn valid_tool(vm: &Vm, id: i32) -> Result<usize> {
    let tool = usize::try_from(id).ok().filter(|&tool| tool < PUBLIC_TOOLS);
    tool.ok_or_else(|| vm.value_error(format!("invalid tool {id} (must be between 0 and 5)")))
}

fn check_in_use(vm: &Vm, tool: usize) -> Result<()> {
    let is_in_use = Monitoring::of(vm).names[tool].is_set();
    if is_in_use { Ok(()) } else { Err(vm.value_error(format!("tool {tool} is not in use"))) }
}

fn code_object<'a>(vm: &Vm, code: &'a Value) -> Result<&'a Code> {
    code.downcast().ok_or_else(|| vm.type_error("code must be a code object"))
}

/// Replaces the events that only stand for others. The result must be within `allowed`.
fn event_set(vm: &Vm, bits: i32, allowed: Events, kind: &str) -> Result<Events> {
    const ENDS: u32 = Events::of(&[Event::BuiltinReturn, Event::BuiltinRaise]).0;
    let given = Events(bits as u32);
    if bits >= 0 && given.0 & ENDS != 0 && (given.0 & ENDS != ENDS || !given.has(Event::Call)) {
        return Err(vm.value_error("cannot set C_RETURN or C_RAISE events independently"));
    }
    let sides =
        if given.has(Event::Branch) { Events::of(&[Event::BranchLeft, Event::BranchRight]) } else { Events::NONE };
    let events = Events(given.0 & !ENDS & !Events::of(&[Event::Branch]).0) | sides;
    if events.0 & !allowed.0 == 0 { Ok(events) } else { Err(vm.value_error(format!("invalid {kind} set {bits:#x}"))) }
}

/// Claims an identifier for a tool.
#[function(signature = "(tool_id, name, /)")]
fn use_tool_id(vm: &Vm, tool_id: i32, name: &Value) -> Result<()> {
    let slot = &Monitoring::of(vm).names[valid_tool(vm, tool_id)?];
    let name = name.downcast::<Str>().ok_or_else(|| vm.value_error("tool name must be a str"))?;
    if slot.is_set() {
        return Err(vm.value_error(format!("tool {tool_id} is already in use")));
    }
    slot.set(Some(name.to_obj()));
    Ok(())
}

/// Drops a tool's events and callbacks.
#[function(signature = "(tool_id, /)")]
fn clear_tool_id(vm: &Vm, tool_id: i32) -> Result<()> {
    let (monitoring, tool) = (Monitoring::of(vm), valid_tool(vm, tool_id)?);
    if monitoring.names[tool].is_set() {
        monitoring.clear(vm, tool);
    }
    Ok(())
}

/// Clears a tool and gives up its identifier.
#[function(signature = "(tool_id, /)")]
fn free_tool_id(vm: &Vm, tool_id: i32) -> Result<()> {
    clear_tool_id(vm, tool_id).map(|()| Monitoring::of(vm).names[tool_id as usize].set(None))
}

/// Returns a tool's name, or None.
#[function(signature = "(tool_id, /)")]
fn get_tool(vm: &Vm, tool_id: i32) -> Result<Option<Obj<Str>>> {
    Ok(Monitoring::of(vm).names[valid_tool(vm, tool_id)?].get())
}

/// Sets a tool's callback for one event, and returns the previous one.
#[function(signature = "(tool_id, event, func, /)")]
fn register_callback(vm: &Vm, tool_id: i32, event: i32, func: Value) -> Result<Option<Value>> {
    let tool = valid_tool(vm, tool_id)?;
    if event.count_ones() != 1 {
        return Err(vm.value_error("The callback can only be set for one event at a time"));
    }
    let known = Event::ALL.get(event.trailing_zeros() as usize);
    let &event = known.ok_or_else(|| vm.value_error(format!("invalid event {event}")))?;
    vm.audit("sys.monitoring.register_callback", || [func.clone()])?;
    Ok(Monitoring::of(vm).register(tool, event, Some(func).filter(|func| !func.is_none())))
}

/// Returns the events that a tool gets from all code.
#[function(signature = "(tool_id, /)")]
fn get_events(vm: &Vm, tool_id: i32) -> Result<u32> {
    Ok(Monitoring::of(vm).events(valid_tool(vm, tool_id)?).0)
}

/// Sets the events that a tool gets from all code.
#[function(signature = "(tool_id, event_set, /)")]
fn set_events(vm: &Vm, tool_id: i32, bits: i32) -> Result<()> {
    let (tool, events) = (valid_tool(vm, tool_id)?, event_set(vm, bits, Events::of(&Event::ALL), "event")?);
    check_in_use(vm, tool).map(|()| Monitoring::of(vm).set_events(vm, tool, events))
}

/// Returns the further events that a tool gets from one code object.
#[function(signature = "(tool_id, code, /)")]
fn get_local_events(vm: &Vm, tool_id: i32, code: &Value) -> Result<u32> {
    Ok(Monitoring::of(vm).local_events(code_object(vm, code)?, valid_tool(vm, tool_id)?).0)
}

/// Sets the further events that a tool gets from one code object.
#[function(signature = "(tool_id, code, event_set, /)")]
fn set_local_events(vm: &Vm, tool_id: i32, code: &Value, bits: i32) -> Result<()> {
    let (code, tool) = (code_object(vm, code)?, valid_tool(vm, tool_id)?);
    let events = event_set(vm, bits, Events::LOCAL, "local event")?;
    check_in_use(vm, tool).map(|()| Monitoring::of(vm).set_local_events(vm, code, tool, events))
}

/// Raises again the events that callbacks have disabled.
#[function]
fn restart_events(vm: &Vm) {
    Monitoring::of(vm).restart(vm);
}

/// Returns a bit for each tool that gets an event, by the event's name.
#[function]
fn _all_events(vm: &Vm) -> Obj<imugi_core::Dict> {
    let all = imugi_core::Dict::new(vm);
    for (event, tools) in Event::ALL.map(|event| (event, Monitoring::of(vm).tools(event))) {
        if tools != 0 {
            all.set_str(Str::intern(event.name()), tools.into());
        }
    }
    all
}
