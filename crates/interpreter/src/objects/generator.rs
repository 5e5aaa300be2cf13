//! Generators, coroutines and asynchronous generators: a frame on the heap, and the ways to resume it.

use std::cell::Cell;

use imugi_bytecode::flags;
use imugi_core::{
    Exception, Field, HandledException, Header, List, Obj, Object, Raised, Result, Special, Str, Trace, Value, Visitor,
    Vm, class, exc, name,
};

use super::generator_methods::{ASYNC_GENERATOR, COROUTINE, GENERATOR};
use crate::Function;
use crate::body::{Body, Op, Operand};
use crate::frame::{Continuation, Frame};
use crate::monitor::{self, Event, Monitoring};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum GeneratorState {
    Created,
    Suspended,
    Running,
    Finished,
}

/// What the three types share. The frame follows it.
#[repr(C)]
pub struct GeneratorCore {
    /// These two are unset while they are the code's.
    pub name: Field<Option<Obj<Str>>>,
    pub qualname: Field<Option<Obj<Str>>>,
    handled: HandledException,
    /// What it returned, while that waits for the generator that delegates to it. Nothing delegates to an
    /// asynchronous generator, which keeps its finalizer hook here.
    pub(super) result: Field<Option<Value>>,
    /// While it is suspended on another generator that has been reached through it: that one, which a register holds.
    inner: Cell<*const GeneratorCore>,
    /// While `pour` runs it: the list that it may yield into without stopping.
    pub sink: Cell<*const List>,
    pub state: Cell<GeneratorState>,
    pub sink_takes_objects: Cell<bool>,
    /// For asynchronous generators: whether an `asend` is under way, `aclose` was called, and the hooks have run.
    pub async_flags: [Cell<bool>; 3],
}

#[class(name = "generator", export = "PyGen_Type", methods = [GENERATOR], own_trace, weakrefs)]
pub struct Generator {
    pub core: GeneratorCore,
}

#[class(name = "coroutine", export = "PyCoro_Type", methods = [COROUTINE], own_trace, weakrefs)]
pub struct Coroutine {
    pub core: GeneratorCore,
}

#[class(name = "async_generator", export = "PyAsyncGen_Type", methods = [ASYNC_GENERATOR,
        super::async_generator::PROTOCOL], own_trace, weakrefs)]
pub struct AsyncGenerator {
    pub core: GeneratorCore,
}

/// Tells an asynchronous generator's own yields from those of what it awaits.
#[class(name = "async_generator_wrapped_value", gc)]
pub struct YieldedValue {
    pub value: Value,
}

pub enum Resumed {
    Yielded(Value),
    Returned(Value),
}

macro_rules! traced_by_core {
    ($($class:ty: $finalizes_unstarted:literal $has_hook:literal),*) => {$(
        impl Trace for $class {
            fn trace(&self, visitor: &mut Visitor<'_>) {
                self.core.trace(visitor);
            }

            fn clear_references(&self) {
                self.core.finish(Vm::current());
                self.core.result.set(None);
            }

            fn needs_finalizer(&self) -> bool {
                $finalizes_unstarted && self.core.state.get() == GeneratorState::Created || self.core.can_catch()
                    || $has_hook && self.core.result.is_set() && self.core.state.get() != GeneratorState::Finished
            }
        }
    )*};
}
traced_by_core!(Generator: false false, Coroutine: true false, AsyncGenerator: false true);

impl Generator {
    /// See `Hooks::pour`.
    pub fn pour(vm: &Vm, generator: &Value, list: &List, takes_objects: bool) -> Result<bool> {
        let Some(core) = GeneratorCore::of(generator) else { return Ok(false) };
        let outer = (core.sink.replace(list), core.sink_takes_objects.replace(takes_objects));
        let outcome = core.send(vm, &Value::none());
        core.sink.set(outer.0);
        core.sink_takes_objects.set(outer.1);
        let Resumed::Yielded(item) = outcome? else { return Ok(false) };
        list.push(item);
        vm.poll().map(|()| true)
    }
}

impl GeneratorCore {
    /// The list that takes this item at once, if there is one.
    #[inline(always)]
    pub(crate) fn sink_for(&self, item: &Value) -> Option<&List> {
        // SAFETY: `pour` borrows the list for as long as it is set here.
        let list = unsafe { self.sink.get().as_ref() }?;
        (list.len() < list.capacity() && (self.sink_takes_objects.get() || item.header().is_none())).then_some(list)
    }

    /// Makes the exception that it is handling the thread's.
    #[inline(always)]
    pub fn link_handled(&self, vm: &Vm) {
        self.handled.previous.set(vm.handled.replace(&raw const self.handled));
    }

    /// From the object to its frame.
    pub const FRAME_OFFSET: usize = size_of::<Generator>();

    /// A generator that is about to run the instruction after `body.instrs[index]`, with null registers.
    pub extern "C" fn create(vm: &Vm, function: &Function, body: &Body, index: usize) -> Value {
        let head = Header::new();
        match body.code().fields.flags {
            kind if kind & flags::COROUTINE != 0 => {
                GeneratorCore::create_as(vm, function, body, index, |core| Coroutine { head, core })
            }
            kind if kind & flags::ASYNC_GENERATOR != 0 => {
                GeneratorCore::create_as(vm, function, body, index, |core| AsyncGenerator { head, core })
            }
            _ => GeneratorCore::create_as(vm, function, body, index, |core| Generator { head, core }),
        }
    }

    #[inline(always)]
    fn create_as<T: Object>(
        vm: &Vm,
        function: &Function,
        body: &Body,
        index: usize,
        wrap: impl FnOnce(GeneratorCore) -> T,
    ) -> Value {
        let make = || {
            let (handled, result, inner, sink, sink_takes_objects, async_flags) = Default::default();
            let (name, qualname, state) = (
                Field::new(function.name.get()),
                Field::new(function.qualname.get()),
                Cell::new(GeneratorState::Created),
            );
            wrap(GeneratorCore { name, qualname, handled, result, inner, sink, state, sink_takes_objects, async_flags })
        };
        // SAFETY: the frame is written before the object can be traced or dropped, and takes a reference.
        unsafe {
            let object: Value = vm.alloc_with(body.frame_words() * size_of::<u64>(), make).into();
            let memory = (object.word() as usize + GeneratorCore::FRAME_OFFSET) as *mut u64;
            let frame =
                Frame::write(memory, function.to_value().into_word() as *const Function, body, Continuation::Host);
            frame.is_generator.set(true);
            frame.advance(index as i32);
            frame.initialize_registers(0);
            object
        }
    }

    /// The core of a generator or coroutine.
    #[inline(always)]
    pub fn of(value: &Value) -> Option<&GeneratorCore> {
        value
            .exact::<Generator>()
            .map(|object| &object.core)
            .or_else(|| value.exact::<Coroutine>().map(|object| &object.core))
    }

    #[inline(always)]
    pub fn owning(frame: &Frame) -> Option<&GeneratorCore> {
        // SAFETY: a generator's frame follows its core.
        frame.is_generator.get().then(|| unsafe {
            &*((std::ptr::from_ref(frame) as usize - size_of::<GeneratorCore>()) as *const GeneratorCore)
        })
    }

    pub(crate) fn header(&self) -> &Header {
        // SAFETY: the core follows its object's header.
        unsafe { &*((std::ptr::from_ref(self) as usize - size_of::<Header>()) as *const Header) }
    }

    pub fn to_value(&self) -> Value {
        self.header().to_value()
    }

    #[inline(always)]
    pub fn frame(&self) -> &'static Frame {
        // SAFETY: the frame follows the core.
        unsafe { &*((std::ptr::from_ref(self) as usize + size_of::<GeneratorCore>()) as *const Frame) }
    }

    pub fn name(&self) -> Obj<Str> {
        self.name.get().unwrap_or_else(|| self.frame().body().code().fields.name.clone())
    }

    pub fn qualname(&self) -> Obj<Str> {
        self.qualname.get().unwrap_or_else(|| self.frame().body().code().fields.qualname.clone())
    }

    /// "generator", "coroutine" or "async generator".
    pub fn kind(&self) -> String {
        self.header().class().short_name().replace('_', " ")
    }

    /// What it is suspended on in a `yield from` or an `await`.
    #[inline(always)]
    fn delegate(&self) -> Option<&Value> {
        let frame = self.frame();
        let instr =
            (self.state.get() == GeneratorState::Suspended).then(|| frame.instr()).filter(|instr| instr.detail != 0)?;
        // SAFETY: the register is not written while the generator is suspended.
        unsafe { frame.register(instr.args[1]).peek() }.as_ref()
    }

    /// The delegate of a suspended generator, if that is a generator or coroutine.
    #[inline(always)]
    fn inner_generator(&self) -> Option<&GeneratorCore> {
        if self.inner.get().is_null() {
            self.inner.set(self.delegate().and_then(GeneratorCore::of)?);
        }
        // SAFETY: the field is cleared whenever the generator's own code is to run.
        Some(unsafe { &*self.inner.get() })
    }

    pub fn awaiting(&self) -> Option<Value> {
        self.delegate().cloned()
    }

    /// Whether throwing into it could run any of its code, or a tool's.
    fn can_catch(&self) -> bool {
        let frame = self.frame();
        let is_awaited = || Monitoring::of(Vm::current()).tools(Event::Unwind) != 0;
        self.state.get() == GeneratorState::Suspended
            && (frame.instr().detail != 0 || frame.instr().x != 0 || frame.body().is_watched() && is_awaited())
    }

    /// Whether the interpreter can run it by switching to its frame.
    #[inline(always)]
    pub(crate) fn is_plainly_resumable(&self, sent: &Value) -> bool {
        match self.state.get() {
            GeneratorState::Created => sent.is_none(),
            GeneratorState::Suspended => self.frame().instr().detail == 0,
            _ => false,
        }
    }

    #[inline(always)]
    fn link(&self, vm: &Vm, continuation: Continuation) -> &'static Frame {
        let frame = self.frame();
        self.state.set(GeneratorState::Running);
        self.inner.take();
        self.link_handled(vm);
        frame.continuation.set(continuation);
        frame.link(vm);
        frame
    }

    /// Makes its frame the innermost, with `sent` as the result of the yield.
    #[inline(always)]
    pub(crate) fn enter(&self, vm: &Vm, sent: Value, continuation: Continuation) -> &'static Frame {
        let frame = self.link(vm, continuation);
        if frame.instr().dst != Operand::NOWHERE {
            frame.register(frame.instr().dst).set(Some(sent));
        }
        frame.advance(1);
        frame
    }

    /// Undoes `enter` once the frame has stopped. Returns whether it yielded.
    #[inline(always)]
    pub(crate) fn leave(&self, vm: &Vm) -> bool {
        self.frame().unlink(vm);
        vm.handled.set(self.handled.previous.get());
        let has_yielded = self.state.get() == GeneratorState::Suspended;
        if !has_yielded {
            self.state.set(GeneratorState::Finished);
            self.handled.value.set(None);
        }
        has_yielded
    }

    #[inline(always)]
    fn outcome(&self, vm: &Vm, result: Result<Value>) -> Result<Resumed> {
        if self.leave(vm) { result.map(Resumed::Yielded) } else { result.map(Resumed::Returned) }
    }

    /// Ends a generator that is not running, without running it.
    pub fn finish(&self, vm: &Vm) {
        if matches!(self.state.get(), GeneratorState::Created | GeneratorState::Suspended) {
            self.state.set(GeneratorState::Finished);
            self.frame().clear(vm, self.frame().body().register_count);
            self.handled.value.set(None);
        }
    }

    #[inline(always)]
    pub fn send(&self, vm: &Vm, sent: &Value) -> Result<Resumed> {
        if !self.is_plainly_resumable(sent) {
            return self.send_slowly(vm, sent);
        }
        vm.check_stack("")?;
        self.outcome(vm, crate::run::run_frame(vm, self.enter(vm, sent.clone(), Continuation::Host)))
    }

    #[inline(never)]
    fn send_slowly(&self, vm: &Vm, sent: &Value) -> Result<Resumed> {
        match self.state.get() {
            GeneratorState::Suspended => self.send_to_delegate(vm, sent),
            GeneratorState::Created => {
                Err(vm.type_error(format!("can't send non-None value to a just-started {}", self.kind())))
            }
            _ => match self.result.take() {
                Some(result) => Ok(Resumed::Returned(result)),
                None => self.check_reusable(vm).map(|()| Resumed::Returned(Value::none())),
            },
        }
    }

    fn check_reusable(&self, vm: &Vm) -> Result<()> {
        match self.state.get() {
            GeneratorState::Running => Err(vm.value_error(format!("{} already executing", self.kind()))),
            GeneratorState::Finished if self.header().class().is(Coroutine::declared_type()) => {
                Err(vm.runtime_error("cannot reuse already awaited coroutine"))
            }
            _ => Ok(()),
        }
    }

    /// In a chain of `yield from`, only the innermost generator has to run. The others are linked and not entered.
    fn send_to_delegate(&self, vm: &Vm, sent: &Value) -> Result<Resumed> {
        vm.check_stack("")?;
        let (base_frame, base_handled) = (vm.frame.get(), vm.handled.get());
        let (mut inner, mut caller, mut handled) = (self, base_frame.cast_const().cast::<Frame>(), base_handled);
        let mut depth = Frame::top(vm).map_or(0, |frame| frame.depth.get());
        while let Some(next) = inner.inner_generator().filter(|next| next.state.get() == GeneratorState::Suspended)
            && !inner.frame().body().is_watched()
        {
            depth += 1;
            inner.state.set(GeneratorState::Running);
            inner.handled.previous.set(handled);
            inner.frame().previous.set(caller);
            inner.frame().depth.set(depth);
            (caller, handled, inner) = (inner.frame(), &raw const inner.handled, next);
        }
        vm.frame.set(caller as *mut u8);
        vm.handled.set(handled);
        let mut outcome =
            inner.outcome(vm, crate::run::run_frame(vm, inner.enter(vm, sent.clone(), Continuation::Host)));
        while !std::ptr::eq(inner, self) {
            // SAFETY: the frames between the two were linked above, and are generators'.
            let outer = unsafe { inner.frame().below().and_then(GeneratorCore::owning).unwrap_unchecked() };
            let frame = outer.frame();
            match outcome {
                // A tool has started meanwhile, and must see the outer generator go on from its `Send`.
                Ok(resumed) if frame.body().is_watched() => {
                    outer.inner.take();
                    frame.continuation.set(Continuation::Host);
                    frame.advance(-1);
                    vm.delegate_finished.set(matches!(resumed, Resumed::Returned(_)));
                    let (Resumed::Yielded(value) | Resumed::Returned(value)) = resumed;
                    crate::run::conclude(vm, Op::Send, frame, Ok(value));
                    outcome = outer.outcome(vm, crate::run::interpret(vm, false));
                }
                Ok(Resumed::Yielded(_)) => outer.state.set(GeneratorState::Suspended),
                Ok(Resumed::Returned(result)) => {
                    // The outer generator resumes as usual, and its `Send` finds the result waiting.
                    inner.result.set(Some(result));
                    outer.inner.take();
                    frame.continuation.set(Continuation::Host);
                    frame.register(frame.instr().dst).set(Some(Value::none()));
                    frame.advance(1);
                    outcome = outer.outcome(vm, crate::run::run_frame(vm, frame));
                }
                Err(Raised) => {
                    outer.inner.take();
                    frame.continuation.set(Continuation::Host);
                    frame.advance(-1);
                    outcome = outer.outcome(vm, crate::run::interpret(vm, true));
                }
            }
            inner = outer;
        }
        self.frame().unlink(vm);
        vm.handled.set(base_handled);
        outcome
    }

    /// Raises an exception where the generator is suspended. With `closing`, `GeneratorExit` closes a delegate.
    pub fn throw(&self, vm: &Vm, exception: Obj<Exception>, closing: bool) -> Result<Resumed> {
        vm.check_stack("")?;
        self.check_reusable(vm)?;
        if self.state.get() == GeneratorState::Finished {
            return Err(vm.restore(exception));
        }
        let delegate = self.awaiting();
        self.link(vm, Continuation::Host);
        match delegate.map(|delegate| throw_to_delegate(vm, &delegate, &exception, closing)) {
            Some(Ok(Some(item))) => {
                self.state.set(GeneratorState::Suspended);
                return self.outcome(vm, Ok(item));
            }
            Some(Err(Raised)) => {}
            _ => _ = vm.restore(exception),
        }
        if let (Some(raised), Some(Ok(handled))) = (vm.exception.get(), self.handled.value.get().map(Value::into_obj)) {
            raised.chain(handled);
        }
        if self.frame().body().is_watched() {
            _ = monitor::exception_event(vm, self.frame(), Event::Throw);
        }
        self.outcome(vm, crate::run::interpret(vm, true))
    }

    pub fn close(&self, vm: &Vm) -> Result<Value> {
        if !self.can_catch() && self.state.get() != GeneratorState::Running {
            self.finish(vm);
            return Ok(Value::none());
        }
        let exit = Exception::new(vm, &exc::GeneratorExit, imugi_core::Tuple::empty().to_obj());
        match vm.suppress(&exc::GeneratorExit, self.throw(vm, exit, true))? {
            Some(Resumed::Yielded(_)) => Err(vm.runtime_error(format!("{} ignored GeneratorExit", self.kind()))),
            Some(Resumed::Returned(result)) => Ok(result),
            None => Ok(Value::none()),
        }
    }

    fn trace(&self, visitor: &mut Visitor<'_>) {
        self.handled.value.trace(visitor);
        self.result.trace(visitor);
        self.frame().trace_function(visitor);
        if matches!(self.state.get(), GeneratorState::Created | GeneratorState::Suspended) {
            debug_assert!(matches!(self.frame().instr().op, Op::Yield | Op::ReturnGenerator));
            self.frame().trace(visitor);
        }
    }
}

/// What the delegate yields, or `None` if the exception is for the delegating generator after all.
fn throw_to_delegate(vm: &Vm, delegate: &Value, exception: &Obj<Exception>, closing: bool) -> Result<Option<Value>> {
    if closing && exception.class().is_subtype(&exc::GeneratorExit) {
        let close = vm.get_optional_attr(delegate, name!("close")).unwrap_or_else(|Raised| {
            vm.report_unraisable_in("Exception ignored while closing generator", delegate);
            None
        });
        return close.map(|close| vm.call(&close, &[])).transpose().map(|_| None);
    }
    if let Some(inner) = GeneratorCore::of(delegate) {
        return inner.throw(vm, exception.clone(), closing)?.into_item(vm).map(Some);
    }
    let throw = vm.get_optional_attr(delegate, name!("throw"))?;
    throw.map(|throw| vm.call(&throw, std::slice::from_ref(exception.as_value()))).transpose()
}

impl Resumed {
    /// The item, with a return as `StopIteration`.
    pub fn into_item(self, vm: &Vm) -> Result<Value> {
        match self {
            Resumed::Yielded(item) => Ok(item),
            Resumed::Returned(result) => Err(vm.stop_iteration(result)),
        }
    }

    /// One step of `yield from receiver`.
    #[inline(always)]
    pub fn by_sending(vm: &Vm, receiver: &Value, sent: &Value) -> Result<Resumed> {
        match GeneratorCore::of(receiver) {
            Some(core) => core.send(vm, sent),
            None => Resumed::by_protocol(vm, receiver, sent),
        }
    }

    /// The next item of a receiver that is not a generator. It may end without an exception.
    pub(crate) fn send_by_protocol(vm: &Vm, receiver: &Value, sent: &Value) -> Result<Value> {
        let next = sent.is_none().then(|| vm.try_special(receiver, Special::Next, &[])).flatten();
        next.unwrap_or_else(|| vm.call_method(receiver, name!("send"), std::slice::from_ref(sent)))
    }

    #[inline(never)]
    fn by_protocol(vm: &Vm, receiver: &Value, sent: &Value) -> Result<Resumed> {
        if let Some(sending) = receiver.exact::<super::async_generator::Sending>() {
            return sending.step(vm, sent);
        }
        match Resumed::send_by_protocol(vm, receiver, sent) {
            Ok(item) => Ok(Resumed::Yielded(item)),
            Err(Raised) if !vm.exception.is_set() => Ok(Resumed::Returned(Value::none())),
            Err(Raised) => Ok(Resumed::Returned(
                vm.catch(&exc::StopIteration)?.stop_value().and_then(Field::get).unwrap_or_default(),
            )),
        }
    }
}

impl Drop for GeneratorCore {
    #[inline]
    fn drop(&mut self) {
        if self.state.get() != GeneratorState::Finished {
            self.finish(Vm::current());
        }
        // SAFETY: the frame holds a reference to its function.
        drop(unsafe { Value::from_word(self.frame().function.get() as u64) });
    }
}
