//! `sys.settrace` and `sys.setprofile`: two tools that pass events to each thread's own function.

use imugi_core::{BuiltinFunction, Exception, MethodDescriptor, Object, Result, Special, Str, Value, Vm, name};

use super::{Event, Events, Monitoring, PUBLIC_TOOLS};
use crate::frame::Frame;
use crate::{Code, FrameObject};

const PROFILER: usize = PUBLIC_TOOLS;
const TRACER: usize = PUBLIC_TOOLS + 1;

const FRAMES: Events =
    Events::of(&[Event::Start, Event::Resume, Event::Throw, Event::Return, Event::Yield, Event::Unwind]);

/// Sets the trace function of `thread`, which belongs to the same interpreter as `vm`.
pub fn set_trace(vm: &Vm, thread: &Vm, function: Option<Value>) {
    thread.trace_function.set(function);
    let monitoring = Monitoring::of(vm);
    if vm.interpreter.threads.all().iter().any(|thread| thread.trace_function.is_set()) {
        let events = FRAMES | Events::of(&[Event::Line, Event::Jump, Event::Raise, Event::StopIteration]);
        monitoring.set_events(vm, TRACER, events);
        let frames = std::iter::successors(Frame::top(thread), |frame| frame.below());
        let objects: Vec<_> = frames.filter_map(|frame| frame.object.get()).collect();
        objects.iter().for_each(|object| trace_opcodes(vm, object));
    } else if !monitoring.events(TRACER).is_empty() {
        monitoring.clear(vm, TRACER);
    }
}

/// As `set_trace`.
pub fn set_profile(vm: &Vm, thread: &Vm, function: Option<Value>) {
    thread.profile_function.set(function);
    let is_on = vm.interpreter.threads.all().iter().any(|thread| thread.profile_function.is_set());
    Monitoring::of(vm).set_events(vm, PROFILER, if is_on { FRAMES | Events::of(&[Event::Call]) } else { Events::NONE });
}

/// Makes a frame's code raise an event for each instruction, if the frame asks for that.
pub fn trace_opcodes(vm: &Vm, frame: &FrameObject) {
    if frame.traces_opcodes.get() && !Monitoring::of(vm).events(TRACER).is_empty() {
        Monitoring::of(vm).set_local_events(vm, &frame.code(), TRACER, Events::of(&[Event::Instruction]));
    }
}

pub(super) fn notify(vm: &Vm, frame: &Frame, tool: usize, event: Event, arguments: &[Value]) -> Result<()> {
    let (name, argument) = match event {
        Event::Start | Event::Resume | Event::Throw => (name!("call"), Value::none()),
        Event::Return | Event::Yield => (name!("return"), arguments[1].clone()),
        Event::Unwind => (name!("return"), Value::none()),
        Event::Line => (name!("line"), Value::none()),
        Event::Jump if repeats_line(frame.body().code(), arguments) => (name!("line"), Value::none()),
        Event::Jump => return Monitoring::of(vm).disable(vm, frame.body().code(), tool, event, frame.bytecode_index()),
        Event::Instruction => (name!("opcode"), Value::none()),
        Event::Raise | Event::StopIteration => (name!("exception"), exception_triple(vm, &arguments[1])),
        _ => {
            let Some(builtin) = called_builtin(vm, &arguments[1], &arguments[2]) else { return Ok(()) };
            match event {
                Event::Call => (name!("c_call"), builtin),
                Event::BuiltinReturn => (name!("c_return"), builtin),
                _ => (name!("c_exception"), builtin),
            }
        }
    };
    if tool == TRACER {
        return trace(vm, frame, event, name, argument);
    }
    let Some(function) = vm.profile_function.get() else { return Ok(()) };
    let result = vm.call(&function, &[FrameObject::of(vm, frame).into(), name.into(), argument]);
    result.map(drop).inspect_err(|_| set_profile(vm, vm, None))
}

fn trace(vm: &Vm, frame: &Frame, event: Event, name: &Str, argument: Value) -> Result<()> {
    let Some(global) = vm.trace_function.get() else { return Ok(()) };
    let is_call = matches!(event, Event::Start | Event::Resume | Event::Throw);
    let Some(object) = frame.object.get().or_else(|| is_call.then(|| FrameObject::of(vm, frame))) else {
        return Ok(());
    };
    let function = match event {
        Event::Line | Event::Jump if !object.traces_lines.get() => None,
        Event::Instruction if !object.traces_opcodes.get() => None,
        _ if is_call => Some(global),
        _ => object.trace.get(),
    };
    let Some(function) = function else { return Ok(()) };
    trace_opcodes(vm, &object);
    match vm.call(&function, &[object.to_value(), name.into(), argument]) {
        Ok(next) if next.is_none() => {}
        Ok(next) => object.trace.set(Some(next)),
        Err(raised) => {
            set_trace(vm, vm, None);
            object.trace.set(None);
            return Err(raised);
        }
    }
    Ok(())
}

/// Whether a jump goes back within one line, which raises no `LINE` event and yet starts the line again.
fn repeats_line(code: &Code, offsets: &[Value]) -> bool {
    let [from, to] = [0, 1].map(|end| offsets[end].as_small_int().unwrap_or(0) as u32 / 2);
    to <= from && code.line_at(to).is_some() && code.line_at(to) == code.line_at(from)
}

fn exception_triple(vm: &Vm, exception: &Value) -> Value {
    let traceback = exception.downcast::<Exception>().and_then(|exception| exception.traceback.get());
    imugi_core::Tuple::new(vm, [exception.class().into(), exception.clone(), traceback.unwrap_or_default()]).into()
}

/// Profilers hear only of builtin functions and methods, and of the latter as bound ones.
fn called_builtin(vm: &Vm, callable: &Value, first: &Value) -> Option<Value> {
    if callable.is_exactly::<BuiltinFunction>() {
        return Some(callable.clone());
    }
    let method = callable.exact::<MethodDescriptor>()?;
    let is_bindable = first.class().is_subtype(method.owner) && !first.is(&Monitoring::of(vm).sentinels(vm)[1]);
    is_bindable.then(|| vm.try_special(callable, Special::Get, &[first.clone(), first.class().into()]))??.ok()
}
