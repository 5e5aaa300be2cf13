//! Carries an exception to its handler.

use imugi_core::{Value, Vm, exc};

use super::generic::{exhausted, finish};
use super::{Step, calls};
use crate::Traceback;
use crate::body::{Op, seen};
use crate::frame::{Continuation, Frame};

#[inline(never)]
pub(super) fn unwind(vm: &Vm, mut adds_entry: bool) -> Step {
    if !vm.exception.is_set() {
        vm.system_error("error return without exception set");
    }
    while let Some(frame) = Frame::top(vm) {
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
                spare[0].set(Some(origin.bytecode_index.into()));
            }
            spare[usize::from(handler.wants_offset)].set(vm.take_exception().map(Value::from));
            frame.pc.set(&raw const body.instrs[handler.target as usize]);
            return Step::Continue;
        }
        frame.clear(vm, body.register_count);
        let is_special = frame.continuation.get() == Continuation::Special;
        let Some(caller) = calls::retire(vm, frame) else { break };
        if is_special && caller.instr().op == Op::ForIter && vm.catch(&exc::StopIteration).is_ok() {
            finish(vm, caller, exhausted());
            return Step::Continue;
        }
    }
    Step::Exit(None)
}
