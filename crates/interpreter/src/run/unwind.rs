//! Carries an exception to its handler.

use imugi_core::{Value, Vm, exc};

use super::generic::{exhausted, finish};
use super::{Step, calls};
use crate::Traceback;
use crate::body::{Op, seen};
use crate::frame::{Continuation, Frame};
use crate::monitor::{Event, exception_event};

/// Where the exception that the frame is raising again was first raised. A finished frame reports that line (PEP 626).
fn first_position(frame: &Frame) -> Option<u32> {
    let instr = Some(frame.instr()).filter(|instr| instr.op == Op::Reraise)?;
    frame.optional(instr.args[1]).as_ref()?.as_small_int()?.try_into().ok()
}

#[inline(never)]
pub(super) fn unwind(vm: &Vm, mut adds_entry: bool) -> Step {
    if !vm.exception.is_set() {
        vm.system_error("error return without exception set");
    }
    while let Some(frame) = Frame::top(vm) {
        let first_position = if adds_entry { None } else { first_position(frame) };
        let (body, is_new) = (frame.body(), std::mem::replace(&mut adds_entry, true));
        if is_new && !vm.is_short_of_memory() {
            Traceback::record(vm, frame, frame.bytecode_index());
        }
        // Tools have not been told of a frame that fails on entry. A tool's own exception replaces the raised one.
        let report = |event| {
            let is_watched = body.is_watched() && frame.instr().op != Op::Enter;
            if is_watched { exception_event(vm, frame, event) } else { Ok(()) }
        };
        if is_new || frame.instr().op == Op::Reraise {
            _ = report(if is_new { Event::Raise } else { Event::Reraise });
        }
        let origin = body.origins[body.index_of(frame.pc.get())];
        frame.instr().note(seen::RAISED);
        if let Some(handler) = origin.handler {
            let spare = &frame.registers()[body.local_count + handler.depth as usize..];
            spare.iter().rev().for_each(|register| register.set(None));
            if handler.wants_offset {
                spare[0].set(Some(first_position.unwrap_or(origin.bytecode_index).into()));
            }
            frame.pc.set(&raw const body.instrs[handler.target as usize]);
            if report(Event::Handled).is_err() {
                return Step::Reraise;
            }
            spare[usize::from(handler.wants_offset)].set(vm.take_exception().map(Value::from));
            return Step::Continue;
        }
        if let Some(position) = first_position {
            // The first instruction is `Enter`, which is out of order.
            let index = body.origins.iter().skip(1).position(|origin| origin.bytecode_index >= position);
            index.inspect(|index| frame.pc.set(&raw const body.instrs[1 + index]));
        }
        _ = report(Event::Unwind);
        frame.clear(vm, body.register_count);
        if let Some(step) = leave(vm, frame) {
            return step;
        }
    }
    Step::Fail
}

/// Takes a cleared frame that has raised off the stack. Says what to do next, unless its caller is to be unwound.
#[inline]
pub(super) fn leave(vm: &Vm, frame: &Frame) -> Option<Step> {
    let is_special = frame.continuation.get() == Continuation::Special;
    let Some(caller) = calls::retire(vm, frame) else { return Some(Step::Fail) };
    (is_special && caller.instr().op == Op::ForIter && vm.catch(&exc::StopIteration).is_ok()).then(|| {
        finish(vm, Op::ForIter, caller, exhausted());
        Step::Continue
    })
}
