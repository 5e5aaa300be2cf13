//! `sys.monitoring`, and `sys.settrace` and `sys.setprofile` on top of it.
//!
//! Ordinary bodies know nothing of events. Code that a tool watches gets another translation, with a `Probe` wherever a
//! wanted event can happen, and its frames move there (`divert`). Watched code is never compiled.

mod divert;
mod events;
mod jump;
mod legacy;
mod probe;

use std::cell::{Cell, RefCell};

pub(crate) use divert::{Boundary, Stage, redirect};
pub use events::{Event, Events};
use hashbrown::HashMap;
use imugi_core::{BaseObject, Field, Obj, Object, Result, Str, Value, Vm};
pub use jump::jump;
pub use legacy::{set_profile, set_trace, trace_opcodes};
pub(crate) use probe::{exception_event, run_probe};

use crate::Code;
use crate::body::Body;
use crate::frame::Frame;

/// How many tools programs can register. `sys.setprofile` and `sys.settrace` are the next two.
pub const PUBLIC_TOOLS: usize = 6;
const TOOLS: usize = 8;

/// The events that each tool wants.
#[derive(Default)]
struct Subscriptions([Cell<Events>; TOOLS]);

impl Subscriptions {
    fn union(&self) -> Events {
        self.0.iter().fold(Events::NONE, |all, events| all | events.get())
    }

    /// A bit for each tool.
    fn tools(&self, event: Event) -> u8 {
        self.0.iter().zip(0..).fold(0, |tools, (events, tool)| tools | u8::from(events.get().has(event)) << tool)
    }
}

/// An interpreter's tools.
#[derive(Default)]
pub struct Monitoring {
    pub names: [Field<Option<Obj<Str>>>; PUBLIC_TOOLS],
    callbacks: [[Field<Option<Value>>; Event::ALL.len()]; PUBLIC_TOOLS],
    global: Subscriptions,
    /// Counts the times that each tool was cleared, and `restart_events`. Code objects catch up when next looked at.
    clearings: [Cell<u32>; TOOLS],
    restarts: Cell<u32>,
    /// Whether every frame must know its line at every moment, which fast paths do not otherwise see to.
    tracks_lines: Cell<bool>,
    /// `DISABLE` and `MISSING`.
    sentinels: std::cell::OnceCell<[Value; 2]>,
}

/// What a code object keeps once it has been watched.
#[derive(Default)]
pub(crate) struct CodeMonitor {
    local: Subscriptions,
    clearings: [Cell<u32>; TOOLS],
    restarts: Cell<u32>,
    /// The tools that have returned `DISABLE`, by the index of the instruction.
    disabled: RefCell<HashMap<(u32, Event), u8>>,
    /// They live as long as the code, and frames point into them.
    #[allow(clippy::vec_box)]
    pub bodies: RefCell<Vec<Box<Body>>>,
}

impl Monitoring {
    pub fn of(vm: &Vm) -> &'static Monitoring {
        vm.state()
    }

    /// `DISABLE` and `MISSING`.
    pub fn sentinels(&self, vm: &Vm) -> &[Value; 2] {
        self.sentinels.get_or_init(|| [(); 2].map(|()| vm.new_instance(BaseObject::type_object())))
    }

    /// Returns the callback that this one replaces.
    pub fn register(&self, tool: usize, event: Event, callback: Option<Value>) -> Option<Value> {
        let callbacks = &self.callbacks[tool];
        let branches = [Event::BranchLeft, Event::BranchRight].map(|side| &callbacks[side as usize]);
        match event {
            Event::Branch => branches.iter().for_each(|side| side.set(callback.clone())),
            Event::BranchLeft | Event::BranchRight => callbacks[Event::Branch as usize].set(None),
            _ => {}
        }
        callbacks[event as usize].replace(callback)
    }

    pub fn events(&self, tool: usize) -> Events {
        self.global.0[tool].get()
    }

    pub fn set_events(&self, vm: &Vm, tool: usize, events: Events) {
        if self.global.0[tool].replace(events) != events {
            divert::divert_all(vm);
        }
    }

    pub fn local_events(&self, code: &Code, tool: usize) -> Events {
        self.local(code).local.0[tool].get()
    }

    pub fn set_local_events(&self, vm: &Vm, code: &Code, tool: usize, events: Events) {
        if self.local(code).local.0[tool].replace(events) != events {
            divert::divert(vm, code.all_bodies());
        }
    }

    /// A bit for each tool that gets the event from all code.
    pub fn tools(&self, event: Event) -> u8 {
        self.global.tools(event)
    }

    pub fn track_lines(&self, vm: &Vm, is_on: bool) {
        self.tracks_lines.set(is_on);
        divert::divert_all(vm);
    }

    /// Drops a tool's events and callbacks.
    pub fn clear(&self, vm: &Vm, tool: usize) {
        self.callbacks.get(tool).into_iter().flatten().for_each(|callback| callback.set(None));
        self.global.0[tool].take();
        self.clearings[tool].update(|count| count.wrapping_add(1));
        divert::divert_all(vm);
    }

    /// Undoes every `DISABLE`.
    pub fn restart(&self, vm: &Vm) {
        self.restarts.update(|count| count.wrapping_add(1));
        divert::divert_all(vm);
    }

    fn local<'a>(&self, code: &'a Code) -> &'a CodeMonitor {
        let monitor = code.monitor.get_or_init(Box::default);
        for ((seen, latest), events) in monitor.clearings.iter().zip(&self.clearings).zip(&monitor.local.0) {
            if seen.replace(latest.get()) != latest.get() {
                events.take();
            }
        }
        if monitor.restarts.replace(self.restarts.get()) != self.restarts.get() {
            monitor.disabled.take();
        }
        monitor
    }

    /// The events that any tool wants of this code.
    pub(crate) fn wanted(&self, code: &Code) -> Events {
        let lines = if self.tracks_lines.get() { Events::of(&[Event::Line]) } else { Events::NONE };
        lines | self.global.union() | code.monitor.get().map_or(Events::NONE, |_| self.local(code).local.union())
    }

    /// A tool that stops listening for an event starts afresh when it listens again.
    fn forget_unwanted(&self, code: &Code) {
        if let Some(monitor) = code.monitor.get() {
            monitor.disabled.borrow_mut().retain(|&(_, event), tools| {
                *tools &= self.global.tools(event) | monitor.local.tools(event);
                *tools != 0
            });
        }
    }

    /// The tools that are listening at an instruction.
    fn listeners(&self, code: &Code, event: Event, index: u32) -> u8 {
        let event = if matches!(event, Event::BuiltinReturn | Event::BuiltinRaise) { Event::Call } else { event };
        let monitor = self.local(code);
        let disabled = monitor.disabled.borrow().get(&(index, event)).copied();
        (self.global.tools(event) | monitor.local.tools(event)) & !disabled.unwrap_or(0)
    }

    /// Tells `tools`, the last first. `arguments` follow the code object.
    fn notify(&self, vm: &Vm, frame: &Frame, event: Event, tools: u8, arguments: &[Value]) -> Result<()> {
        let (code, index) = (frame.body().code(), frame.bytecode_index());
        let outer = vm.callback_event.replace(event as u8 + 1);
        let outcome = (0..TOOLS).rev().filter(|tool| tools >> tool & 1 == 1).try_for_each(|tool| {
            let Some(callbacks) = self.callbacks.get(tool) else {
                return legacy::notify(vm, frame, tool, event, arguments);
            };
            let Some(callback) = callbacks[event as usize].get() else { return Ok(()) };
            let result =
                imugi_core::Args::from(arguments).with_first(&code.to_value(), |args| vm.call_args(&callback, args))?;
            if result.word() == self.sentinels(vm)[0].word() {
                self.disable(vm, code, tool, event, index)
            } else {
                Ok(())
            }
        });
        vm.callback_event.set(outer);
        outcome
    }

    fn disable(&self, vm: &Vm, code: &Code, tool: usize, event: Event, index: u32) -> Result<()> {
        if !Events::LOCAL.has(event) {
            self.register(tool, event, None);
            return Err(vm.value_error(format!("Cannot disable {} events. Callback removed.", event.name())));
        }
        let sides = [Event::BranchLeft, Event::BranchRight];
        let takes_both = sides.contains(&event) && self.callbacks[tool][Event::Branch as usize].is_set();
        for &event in if takes_both { &sides } else { std::slice::from_ref(&event) } {
            *self.local(code).disabled.borrow_mut().entry((index, event)).or_default() |= 1 << tool;
        }
        Ok(())
    }
}

/// Whether the thread is inside a tool's callback, where it raises no events.
#[inline(always)]
pub(crate) fn is_muted(vm: &Vm) -> bool {
    vm.callback_event.get() != 0
}
