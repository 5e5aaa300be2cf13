//! Generators and coroutines: making them, yielding, and running their frames inside the code that resumes them.

use std::mem::offset_of;

use imugi_bytecode::flags;
use imugi_core::heap::{LARGEST_CELL, PRE_HEADER};
use imugi_core::{Float, Int, List, Object, Special, Type, Value};
use imugi_interpreter::body::{Body, Instr, Op as Bytecode, seen};
use imugi_interpreter::cache::Action;
use imugi_interpreter::frame::{Continuation, Frame};
use imugi_interpreter::runtime::Routine;
use imugi_interpreter::{AsyncGenerator, Coroutine, Function, Generator, GeneratorCore, GeneratorState, tier};
use imugi_ir::{Condition, Effects, Kinds, Node, Op, Place, Repr, Width};

use super::emit::{NULLABLE, POINTER, place, register_place};
use super::flow::{self, Flow};
use super::specials::Expected;
use super::{Builder, Path, Scope, region};
use crate::exit::Reason;

/// The most instructions in an inlined generator, and the most places at which it may be suspended.
const MAX_INLINED: usize = 100;
const MAX_RESUMPTIONS: usize = 4;

const CORE: usize = offset_of!(Generator, core);
const STATE: usize = CORE + offset_of!(GeneratorCore, state);
const FRAME: usize = GeneratorCore::FRAME_OFFSET;
const PC: usize = FRAME + offset_of!(Frame, pc);

fn register(index: usize) -> Place {
    Place { region: region::GENERATOR, ..register_place(FRAME, index) }
}

/// The instructions at which a generator has been seen to stop.
fn stops(body: &Body) -> impl Iterator<Item = (usize, &Instr)> {
    let is_stop =
        |instr: &Instr| instr.op == Bytecode::ReturnGenerator || instr.op == Bytecode::Yield && instr.saw(seen::RAN);
    body.instrs.iter().enumerate().filter(move |(_, instr)| is_stop(instr))
}

/// How many registers may hold something while it is stopped there.
fn live_count(body: &Body, stop: usize) -> usize {
    body.local_count + body.instrs[stop + 1].entry_point().depth as usize
}

/// Handling an exception and delegating both need a real frame.
fn is_inlinable(body: &Body) -> bool {
    body.instrs.len() <= MAX_INLINED
        && !body.is_watched()
        && !body.has_namespace
        && stops(body).count() <= MAX_RESUMPTIONS
        && stops(body).all(|(_, instr)| instr.detail == 0)
        && !body.instrs.iter().any(|instr| instr.saw(seen::RAISED))
}

impl Builder<'_> {
    pub(super) fn has_state(&mut self, generator: Node, state: GeneratorState) -> Node {
        let actual = self.load(generator, STATE, Width::U8, region::GENERATOR, Repr::Int);
        self.compare_with(Condition::Equal, actual, state as i64)
    }

    pub(super) fn set_state(&mut self, generator: Node, state: GeneratorState) {
        let state = self.int(state as i64);
        self.store(generator, STATE, Width::U8, region::GENERATOR, state);
    }

    /// Whether the caller's next instruction awaits what this inlined call returns.
    fn is_awaited(&self) -> bool {
        let site = self.scope.caller.map(|state| self.assumptions.sites[self.graph.state(state).tag as usize]);
        let next = site
            .filter(|_| self.scope.continuation == Continuation::Value)
            .and_then(|site| Some((site.body, &site.body.instrs[site.index], site.body.instrs.get(site.index + 1)?)));
        next.is_some_and(|(body, call, next)| {
            next.op == Bytecode::Runtime
                && next.routine() == Routine::Awaitable
                && body.list(next)[0].as_register() == call.dst.as_register()
        })
    }

    fn new_generator(&mut self, class: &Type, size: usize) -> Node {
        let (body, function, null, zero) = (self.scope.body, self.function_object(), self.null(), self.int(0));
        let [name, qualname] = [offset_of!(Function, name), offset_of!(Function, qualname)]
            .map(|offset| self.load_word(function, offset, region::RUNTIME, NULLABLE));
        let (address, pc) = (self.address(body), self.address(self.instr()));
        let word = |offset, region, value| (place(offset, Width::Word, region), value);
        let mut fields = vec![
            word(CORE + offset_of!(GeneratorCore, name), region::RUNTIME, name),
            word(CORE + offset_of!(GeneratorCore, qualname), region::RUNTIME, qualname),
        ];
        let blank = offset_of!(GeneratorCore, qualname) + size_of::<Value>()..offset_of!(GeneratorCore, state);
        fields.extend(blank.step_by(size_of::<Value>()).map(|offset| word(CORE + offset, region::RUNTIME, zero)));
        // The state is followed by four flags, and the frame's depth by its own.
        let is_generator = self.int(1 << (8 * (offset_of!(Frame, is_generator) - offset_of!(Frame, depth))));
        fields.extend([
            (place(STATE, Width::U8, region::GENERATOR), self.int(GeneratorState::Created as i64)),
            (place(STATE + 1, Width::U32, region::RUNTIME), zero),
            word(FRAME + offset_of!(Frame, function), region::IMMUTABLE, function),
            word(FRAME + offset_of!(Frame, body), region::GENERATOR, address),
            word(FRAME + offset_of!(Frame, previous), region::RUNTIME, zero),
            word(PC, region::GENERATOR, pc),
            word(FRAME + offset_of!(Frame, object), region::GENERATOR, zero),
            word(FRAME + offset_of!(Frame, depth), region::RUNTIME, is_generator),
        ]);
        fields.extend(
            (0..body.register_count).map(|index| {
                (register(index), if index < body.local_count { self.path.registers[index] } else { null })
            }),
        );
        // A generator that dies inside a `try` is closed, and a coroutine that is never awaited warns.
        let is_finalized = stops(body).any(|(_, instr)| instr.op == Bytecode::Yield && instr.x != 0)
            || !class.is(Generator::declared_type()) && !self.is_awaited();
        self.allocate_pinned(class, size, fields, is_finalized)
    }

    pub(super) fn return_generator(&mut self) {
        let (body, code) = (self.scope.body, self.scope.body.code());
        if imugi_interpreter::OriginDepth::was_ever_tracked() && code.has_flag(flags::COROUTINE) {
            return self.leave(Reason::Observed);
        }
        self.check_unobserved();
        let class = match code.fields.flags {
            kind if kind & flags::COROUTINE != 0 => Coroutine::type_object(),
            kind if kind & flags::ASYNC_GENERATOR != 0 => AsyncGenerator::type_object(),
            _ => Generator::type_object(),
        };
        // The interpreter makes one that the caller would not accept, so that none is made twice.
        let is_accepted = match self.scope.expected {
            Expected::Anything | Expected::Implemented => true,
            Expected::Iterator => class.has(Special::Next),
            _ => false,
        };
        if !is_accepted {
            return self.leave(Reason::Type);
        }
        let size = FRAME + body.frame_words() * size_of::<u64>();
        if size + PRE_HEADER <= LARGEST_CELL {
            let generator = self.new_generator(class, size);
            return self.hand_back(generator);
        }
        let arguments =
            [self.pure(Op::Vm, &[]), self.scope.function, self.address(body), self.int(self.scope.index as i64)];
        let generator =
            self.call_leaf(GeneratorCore::create as _, Effects::Writes(0), Repr::Object(Kinds::MORTAL), &arguments);
        self.allocated.insert(generator, class);
        for (index, value) in self.path.registers.clone().into_iter().enumerate() {
            if self.graph.bits(value) != Some(0) {
                self.append(Op::Store(register(index)), Repr::Void, &[generator, value], None);
            }
        }
        self.hand_back(generator);
    }

    /// Goes on without stopping, if the generator's items are being poured into a list that takes this one.
    fn pour(&mut self, item: Node) {
        let (frame, offset) = (self.pure(Op::Frame, &[]), |offset: usize| (CORE + offset).wrapping_sub(FRAME));
        let list = self.load_word(frame, offset(offset_of!(GeneratorCore, sink)), region::IMMUTABLE, Repr::Int);
        let has_sink = self.compare_with(Condition::NotEqual, list, 0);
        let mut stopping = vec![self.fork(has_sink)];
        if !self.class_of(item).is_some_and(|class| class.is(Int::declared_type()) || class.is(Float::declared_type()))
        {
            let takes_objects = self.load(
                frame,
                offset(offset_of!(GeneratorCore, sink_takes_objects)),
                Width::U8,
                region::IMMUTABLE,
                Repr::Int,
            );
            let is_pointer = self.is_kind(item, Kinds::POINTER);
            let is_taken = self.compare(Condition::LessEqual, is_pointer, takes_objects);
            stopping.push(self.fork(is_taken));
        }
        if let Some(is_exposed) = self.is_exposed(list) {
            let is_private = self.not(is_exposed);
            stopping.push(self.fork(is_private));
        }
        let (length, capacity) = (
            self.length(list, region::LIST),
            self.load(list, List::CAPACITY_OFFSET, Width::Size, region::LIST, Repr::Int),
        );
        let has_room = self.compare(Condition::Less, length, capacity);
        stopping.push(self.fork(has_room));
        self.push_item(list, length, item);
        let none = self.constant(&Value::none());
        self.finish(none);
        self.merge(stopping);
    }

    /// Puts the registers back in the generator's frame.
    pub(super) fn yield_value(&mut self, item: Node) {
        let (instr, body) = (self.instr(), self.scope.body);
        let pc = self.address(instr);
        if let Some(generator) = self.scope.generator {
            if !instr.saw(seen::RAN) {
                return self.leave(Reason::Unprofiled);
            }
            self.release_inputs();
            for index in 0..stops(body).map(|(stop, _)| live_count(body, stop)).max().unwrap_or(0) {
                self.append(Op::Store(register(index)), Repr::Void, &[generator, self.path.registers[index]], None);
            }
            self.store(generator, PC, Width::Word, region::GENERATOR, pc);
            self.set_state(generator, GeneratorState::Suspended);
            return self.scope.yields.push(Path { registers: vec![item], ..self.path.clone() });
        } else if self.scope.caller.is_some() || self.taken.is_empty() {
            return self.leave(Reason::Unprofiled);
        } else if instr.saw(seen::TAKEN) {
            self.pour(item);
        }
        self.release_inputs();
        let frame = self.pure(Op::Frame, &[]);
        for (register, value) in self.path.registers.clone().into_iter().enumerate() {
            // A temporary that was dead on entry may hold a spent bool, where the stack now has a null.
            let is_live_null = self.graph.bits(value) == Some(0) && register < live_count(body, self.scope.index);
            if value != self.taken[register] || is_live_null {
                self.append(Op::Store(register_place(0, register)), Repr::Void, &[frame, value], None);
            } else if self.graph.bits(value).is_none() {
                self.append(Op::Give, Repr::Void, &[value], None);
            }
        }
        let suspended = self.int(GeneratorState::Suspended as i64);
        self.store(frame, offset_of!(Frame, pc), Width::Word, region::VOLATILE, pc);
        self.store(frame, STATE.wrapping_sub(FRAME), Width::U8, region::VOLATILE, suspended);
        self.hand_back(item);
    }

    /// The body of the generators that a case describes, if it is worth inlining here.
    pub(super) fn resumable_body(&self, action: Action) -> Option<&'static Body> {
        let Action::Resume(address) = action else { return None };
        let body = tier::body_at(self.vm, address).filter(|body| self.prunes && is_inlinable(body))?;
        let recursions = self.scope.active.iter().filter(|&&active| std::ptr::eq(active, body)).count();
        let is_suitable = recursions < 2
            && !self.instr().saw(seen::RAISED | seen::FAILED_AGAIN)
            && self.has_room_for(body.instrs.len());
        is_suitable.then_some(body)
    }

    /// Completes a `ForIter` or a `Send` of `None` by running the generator's frame here.
    pub(super) fn resume(&mut self, generator: Node, class: &Type, body: &'static Body) {
        self.constant(&body.code().into());
        self.inline_budget = self.inline_budget.saturating_sub(body.instrs.len());
        self.require_class(generator, class);
        let (state, object) = (
            self.load(generator, STATE, Width::U8, region::GENERATOR, Repr::Int),
            self.load_word(generator, FRAME + offset_of!(Frame, object), region::GENERATOR, Repr::Int),
        );
        let conditions = [
            self.compare_with(Condition::Below, state, GeneratorState::Running as i64),
            self.compare_with(Condition::Equal, object, 0),
        ];
        conditions.into_iter().for_each(|condition| self.require(condition));
        let function = self.load_word(generator, FRAME + offset_of!(Frame, function), region::IMMUTABLE, POINTER);
        let (pc, mut entries) = (self.load_word(generator, PC, region::GENERATOR, Repr::Int), Vec::new());
        for (position, (stop, instr)) in stops(body).enumerate() {
            let is_there = self.is_address(pc, instr);
            let elsewhere = if position + 1 < stops(body).count() {
                Some(self.fork(is_there))
            } else {
                self.require(is_there);
                None
            };
            let path = elsewhere.map_or(self.path.clone(), |elsewhere| std::mem::replace(&mut self.path, elsewhere));
            entries.push((stop, path));
        }
        self.release_inputs();
        let (null, none) = (self.null(), self.constant(&Value::none()));
        let scope = Scope { generator: Some(generator), ..self.inner_scope(body, function, Continuation::Resume) };
        let (caller, registers) = (std::mem::replace(&mut self.scope, scope), self.path.registers.clone());
        for (stop, path) in entries {
            self.path = Path { registers: vec![null; body.register_count], ..path };
            self.set_state(generator, GeneratorState::Running);
            for index in 0..live_count(body, stop) {
                self.path.registers[index] = self.append(Op::Take(register(index)), NULLABLE, &[generator], None);
            }
            self.assign(body.instrs[stop].dst, none);
            self.jump(stop + 1);
        }
        let flow = Flow::of(body);
        self.elements(&flow, &flow.order);
        let Scope { yields, returns, .. } = std::mem::replace(&mut self.scope, caller);
        if let Some(item) = self.come_back(yields, registers.clone()) {
            self.assign(self.instr().dst, item);
            self.proceed();
        }
        if let Some(result) = self.come_back(returns, registers) {
            if self.instr().op == Bytecode::Send {
                self.assign(self.instr().dst, result);
            }
            self.jump(flow::jump_target(self.scope.body, self.scope.index));
        }
    }

    pub(super) fn send(&mut self, receiver: Node, value: Node) {
        let cases = self.profiled_classes(receiver);
        let plans: Vec<_> = cases
            .iter()
            .filter_map(|(class, _, action)| Some((class.clone(), self.resumable_body(*action)?)))
            .take(2)
            .collect();
        let is_open = self.is_open() || plans.is_empty() || plans.len() < cases.len();
        self.alternatives(plans, is_open, |this, (class, body)| {
            let is_none = this.is_value(value, &Value::none());
            this.require(is_none);
            this.resume(receiver, &class, body);
        });
    }
}
