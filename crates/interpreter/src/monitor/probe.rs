//! Raises events: those of `Probe` instructions, and those of exceptions.

use imugi_core::{BoundMethod, Exception, Object, Raised, Result, Special, Tuple, Value, Vm, exc};

use super::{Event, Monitoring, is_muted};
use crate::body::{Instr, Op};
use crate::frame::Frame;
use crate::run::{self, Step};
use crate::{Function, GeneratorCore, Resumed};

fn offset(index: u32) -> Value {
    (index * 2).into()
}

/// Tells tools of the raised exception, at the frame's instruction. If one fails, its own is raised.
#[cold]
pub(crate) fn exception_event(vm: &Vm, frame: &Frame, event: Event) -> Result<()> {
    let (monitoring, index) = (Monitoring::of(vm), frame.bytecode_index());
    let tools = monitoring.listeners(frame.body().code(), event, index);
    let Some(exception) = (tools != 0 && !is_muted(vm)).then(|| vm.take_exception()).flatten() else { return Ok(()) };
    monitoring.notify(vm, frame, event, tools, &[offset(index), exception.to_value()])?;
    vm.restore(exception);
    Ok(())
}

/// The frame is at the probe. One that nobody listens to marks itself, and its handler then skips it.
pub(crate) fn run_probe(vm: &Vm, frame: &Frame, probe: &Instr) -> Step {
    let (monitoring, event, index) = (Monitoring::of(vm), probe.event(), frame.bytecode_index());
    let tools = monitoring.listeners(frame.body().code(), event, index);
    if tools == 0 || is_muted(vm) {
        probe.cache.set(usize::from(tools == 0 && !frame.body().is_diverted.get()));
        frame.advance(1);
        return Step::Continue;
    }
    let (stack, detail) = (frame.body().list(probe), probe.args[1].0 as u32);
    let entry = |depth: usize| stack.iter().rev().nth(depth).and_then(|&entry| frame.optional(entry).clone());
    let notify = |arguments: &[Value]| monitoring.notify(vm, frame, event, tools, arguments);
    let outcome = match event {
        Event::Call => return watch_call(vm, frame, tools),
        Event::Raise => return watch_iteration(vm, frame),
        Event::Line => notify(&[detail.into()]),
        Event::Jump | Event::BranchLeft | Event::BranchRight => notify(&[offset(index), offset(detail)]),
        Event::Return | Event::Yield => notify(&[offset(index), entry(0).unwrap_or_default()]),
        Event::StopIteration if entry(1).as_ref().and_then(GeneratorCore::of).is_none() => Ok(()),
        Event::StopIteration => {
            vm.stop_iteration(entry(0).unwrap_or_default());
            notify(&[offset(index), vm.take_exception().map_or_else(Value::none, Value::from)])
        }
        _ => notify(&[offset(index)]),
    };
    // A callback that sets `f_lineno` has moved the frame already.
    if outcome.is_ok() && std::ptr::eq(frame.pc.get(), probe) {
        frame.advance(1);
    }
    outcome.into()
}

/// Goes on to the instruction that a probe stands before, and gives its inputs.
fn watched_inputs(frame: &Frame) -> (&'static Instr, Vec<Value>) {
    frame.advance(1);
    (frame.instr(), frame.read_stack(frame.body().inputs(frame.instr())).into_iter().flatten().collect())
}

/// Reports a call. One of a builtin is also made here, so that its end can be reported.
fn watch_call(vm: &Vm, frame: &Frame, tools: u8) -> Step {
    let (monitoring, index, (instr, inputs)) = (Monitoring::of(vm), frame.bytecode_index(), watched_inputs(frame));
    let first = match instr.op {
        Op::Runtime => inputs.get(1).and_then(Value::exact::<Tuple>).and_then(|all| all.items().first()),
        Op::GetSuperMethod if instr.detail & 2 == 0 => None,
        _ => inputs.get(1),
    };
    let Some(callable) = inputs.first() else { return Step::Continue };
    let (callable, first) = match callable.exact::<BoundMethod>() {
        Some(method) if instr.op == Op::Call => (&method.function, Some(&method.receiver)),
        _ => (callable, first),
    };
    let arguments = [offset(index), callable.clone(), first.unwrap_or(&monitoring.sentinels(vm)[1]).clone()];
    let outcome = monitoring.notify(vm, frame, Event::Call, tools, &arguments);
    if outcome.is_err() || callable.is_exactly::<Function>() || callable.is_exactly::<BoundMethod>() {
        return outcome.into();
    }
    let result = if instr.op == Op::Call {
        let names = frame.optional(instr.args[1]).as_ref().and_then(Value::exact::<Tuple>);
        vm.call_args(&inputs[0], imugi_core::Args::new(&inputs[1..], names))
    } else {
        run::evaluate(vm, instr.op, instr, &inputs)
    };
    let (raised, tools) = (vm.take_exception(), monitoring.listeners(frame.body().code(), Event::Call, index));
    let event = if result.is_ok() { Event::BuiltinReturn } else { Event::BuiltinRaise };
    let outcome = monitoring.notify(vm, frame, event, tools, &arguments).inspect(|()| vm.exception.set(raised));
    run::conclude(vm, instr.op, frame, outcome.and(result))
}

/// Runs a `ForIter` or a `Send`, to report the `StopIteration` that it would swallow.
fn watch_iteration(vm: &Vm, frame: &Frame) -> Step {
    let (instr, inputs) = watched_inputs(frame);
    let step = match &inputs[..] {
        [iterator] => vm.try_special(iterator, Special::Next, &[]),
        [receiver, sent] if GeneratorCore::of(receiver).is_none() => {
            Some(Resumed::send_by_protocol(vm, receiver, sent))
        }
        _ => None,
    };
    let Some(step) = step else { return Step::Continue };
    let is_finished = step.is_err();
    let result = step.or_else(|Raised| {
        if vm.exception_matches(&exc::StopIteration) {
            exception_event(vm, frame, Event::Raise)?;
        }
        let stop = vm.exception.is_set().then(|| vm.catch(&exc::StopIteration)).transpose()?;
        let value = stop.as_deref().map(|stop: &Exception| stop.get_member("value"));
        Ok(if instr.op == Op::ForIter { run::exhausted() } else { value.unwrap_or_default() })
    });
    vm.delegate_finished.set(is_finished);
    run::conclude(vm, instr.op, frame, result)
}
