//! Moves frames to the translation that has the probes that tools now want.
//!
//! When that may have changed, every instruction of a body gets one handler, which asks `redirect` what to do.

use imugi_core::watch::{Fact, Watchpoints};
use imugi_core::{Result, Value, Vm};

use super::{Events, Monitoring};
use crate::body::{Body, Op, Operand};
use crate::frame::Frame;
use crate::{run, tier, translate};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// Control is falling into the bytecode instruction, or an exception is reaching it.
    Arriving,
    /// Any event for its line has been raised.
    Arrived,
}

/// A point between two bytecode instructions that is also between two of a body's. They are in the order of both.
pub(crate) struct Boundary {
    pub instr: u32,
    /// The bytecode's index in code units.
    pub place: (u32, Stage),
    /// Where the operand stack's entries are.
    pub stack: Vec<Operand>,
    /// False if the body does some of what follows ahead of this point.
    pub is_enterable: bool,
}

pub(super) fn divert_all(vm: &Vm) {
    divert(vm, tier::live_bodies(vm));
}

pub(super) fn divert(vm: &Vm, bodies: Vec<&Body>) {
    let mut may_be_compiled = false;
    for body in bodies.into_iter().filter(|body| !body.is_diverted.get()) {
        body.divert();
        may_be_compiled |= body.events.is_empty();
    }
    if may_be_compiled {
        vm.interpreter.watchpoints.fire(vm, Watchpoints::INTERPRETER, Fact::Other);
    }
}

impl Body {
    pub(crate) fn divert(&self) {
        self.is_diverted.set(true);
        // Code that is discarded for a tool's sake has not failed.
        self.entry_points.iter().for_each(|entry| entry.compilations.set(0));
        for instr in &self.instrs {
            instr.handler.set(run::handle_diverted);
            if instr.op == Op::Probe {
                instr.cache.set(0);
            }
        }
    }

    fn is_local(&self, entry: Operand) -> bool {
        entry.as_register().is_some_and(|register| register < self.local_count)
    }

    /// Whether a running frame has yet to leave it because of `divert_if_pending`.
    fn is_being_left(&self, vm: &Vm) -> bool {
        let frames = |thread| std::iter::successors(Frame::top(thread), |frame| frame.below());
        let mut all = vm.interpreter.threads.all().into_iter().flat_map(frames);
        all.any(|frame| !frame.is_compiled() && std::ptr::eq(frame.body(), self) && frame.has_displaced())
    }

    fn boundaries(&self) -> &[Boundary] {
        self.boundaries.get_or_init(|| translate::boundaries(self))
    }

    pub(super) fn entrance(&self, place: (u32, Stage)) -> Option<&Boundary> {
        let all = self.boundaries();
        Some(&all[all.binary_search_by_key(&place, |each| each.place).ok()?]).filter(|found| found.is_enterable)
    }

    /// The translation of the same code that raises `events`, or more.
    pub(super) fn raising(&self, vm: &Vm, events: Events) -> Result<&Body> {
        let code = self.code();
        let plain = code.body(vm, self.has_namespace)?;
        if events.is_empty() {
            return Ok(plain);
        }
        let bodies = &Monitoring::of(vm).local(code).bodies;
        let is_wanted = |body: &Body| body.events == events && body.has_namespace == self.has_namespace;
        let known = bodies.borrow().iter().find(|body| is_wanted(body)).map(|body| &raw const **body);
        let address = match known {
            Some(address) => address,
            None => {
                let body = translate::with_probes(vm, plain, events)?;
                tier::remember_body(vm, &body);
                &raw const **bodies.borrow_mut().push_mut(body)
            }
        };
        // SAFETY: the code keeps the boxed body for as long as it keeps `self`.
        Ok(unsafe { &*address })
    }
}

impl Frame {
    /// The stack reads variables in place, so one that `f_locals` overwrites may have loads pending. Returns their
    /// positions, and has the frame move to a translation that can hold the old value.
    pub(crate) fn divert_if_pending(&self, variable: usize) -> Vec<usize> {
        let body = self.body();
        let (all, index) = (body.boundaries(), body.index_of(self.pc.get()) as u32);
        let Some(next) = all.get(all.partition_point(|each| each.instr <= index)) else { return Vec::new() };
        // The top entry is the instruction's own result, if that goes straight to a variable.
        let loaded = 0..next.stack.len().saturating_sub(usize::from(!next.is_enterable));
        let pending: Vec<_> = loaded.filter(|&position| next.stack[position].as_register() == Some(variable)).collect();
        if !pending.is_empty() {
            body.divert();
        }
        pending
    }

    fn has_displaced(&self) -> bool {
        self.object.get().is_some_and(|object| object.has_displaced())
    }

    /// Whether the variables that an entrance reads in place have the stack's values.
    fn agrees_with(&self, entrance: &Boundary, stack: &[Option<Value>]) -> bool {
        entrance.stack.iter().zip(stack).all(|(&entry, value)| {
            !self.body().is_local(entry)
                || self.optional(entry).as_ref().map(Value::word) == value.as_ref().map(Value::word)
        })
    }

    pub(super) fn read_stack(&self, stack: &[Operand]) -> Vec<Option<Value>> {
        stack.iter().map(|&entry| self.optional(entry).clone()).collect()
    }

    /// Goes on in another translation of the same code, with this operand stack.
    pub(super) fn move_to(&self, body: &Body, entrance: &Boundary, stack: Vec<Option<Value>>) {
        // The last register is not in use between instructions, and compiled code may have left anything there.
        self.registers()[body.local_count..self.body().register_count - 1].iter().for_each(|spent| spent.set(None));
        self.body.set(body);
        self.initialize_registers(body.local_count);
        for (entry, value) in entrance.stack.iter().zip(stack) {
            if let Some(register) = entry.as_register().filter(|&register| register >= body.local_count) {
                self.registers()[register].set(value);
            }
        }
        self.pc.set(&raw const body.instrs[entrance.instr as usize]);
    }
}

/// Moves a frame of a diverted body if it is at a boundary, or restores the body if that is the right one after all.
/// Returns false if the instruction has to run where it is first.
pub(crate) fn redirect(vm: &Vm, frame: &Frame) -> Result<bool> {
    let (monitoring, body) = (Monitoring::of(vm), frame.body());
    let is_displaced = frame.has_displaced();
    // With a probe before each instruction, every entry of the stack has a register of its own.
    let wanted = monitoring.wanted(body.code()) | if is_displaced { Events::LOCAL } else { Events::NONE };
    if wanted == body.events && !is_displaced {
        if body.is_being_left(vm) {
            return Ok(false);
        }
        body.is_diverted.set(false);
        body.instrs.iter().for_each(|instr| instr.handler.set(run::own_handler(instr, body.local_count)));
        if !wanted.is_empty() {
            monitoring.forget_unwanted(body.code());
        }
        return Ok(true);
    }
    let (target, all, index) = (body.raising(vm, wanted)?, body.boundaries(), body.index_of(frame.pc.get()) as u32);
    let mut here = all[all.partition_point(|each| each.instr < index)..].iter().take_while(|each| each.instr == index);
    let way = here.find_map(|exit| {
        let (entrance, mut stack) = (target.entrance(exit.place)?, frame.read_stack(&exit.stack));
        for (position, old) in frame.object.get().map(|object| object.take_displaced()).unwrap_or_default() {
            // After an exception, the entry is gone.
            if exit.stack.get(position).is_some_and(|&entry| body.is_local(entry)) {
                stack[position] = old;
            }
        }
        frame.agrees_with(entrance, &stack).then_some((entrance, stack))
    });
    if is_displaced {
        target.divert();
    }
    Ok(way.map(|(entrance, stack)| frame.move_to(target, entrance, stack)).is_some())
}
