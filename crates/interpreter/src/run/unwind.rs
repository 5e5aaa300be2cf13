//! Carries an exception to its handler.

use imugi_core::{Value, Vm, exc};

use super::generic::{exhausted, finish};
use super::{Step, calls};
use crate::Traceback;
use crate::body::{Op, seen};
use crate::frame::{Continuation, Frame};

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
        if std::mem::replace(&mut adds_entry, true) {
            Traceback::record(vm, frame, frame.bytecode_index());
        }
        let body = frame.body();
        let origin = body.origins[body.index_of(frame.pc.get())];
        frame.instr().note(seen::RAISED);
        if let Some(handler) = origin.handler {
            let spare = &frame.registers()[body.local_count + handler.depth as usize..];
            spare.iter().rev().for_each(|register| register.set(None));
            if handler.wants_offset {
                spare[0].set(Some(first_position.unwrap_or(origin.bytecode_index).into()));
            }
            spare[usize::from(handler.wants_offset)].set(vm.take_exception().map(Value::from));
            frame.pc.set(&raw const body.instrs[handler.target as usize]);
            return Step::Continue;
        }
        if let Some(position) = first_position {
            // The first instruction is `Enter`, which is out of order.
            let index = 1 + body.origins[1..].partition_point(|origin| origin.bytecode_index < position);
            body.instrs.get(index).inspect(|&instr| frame.pc.set(instr));
        }
        frame.clear(vm, body.register_count);
        let is_special = frame.continuation.get() == Continuation::Special;
        let Some(caller) = calls::retire(vm, frame) else { break };
        if is_special && caller.instr().op == Op::ForIter && vm.catch(&exc::StopIteration).is_ok() {
            finish(vm, Op::ForIter, caller, exhausted());
            return Step::Continue;
        }
    }
    Step::Fail
}
