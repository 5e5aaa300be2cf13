//! The fast paths that switch frames: calls, returns and resuming generators.

use imugi_core::{Header, Object, Value};

use super::machine::{Machine, needs_attention};
use crate::body::{Op, Operand, seen};
use crate::cache::{Case, Guard};
use crate::frame::{Continuation, Frame};
use crate::{Function, GeneratorCore};

impl Machine<'_> {
    /// Counts a visit to an entry point. Returns whether there is nothing else to do there.
    #[inline(always)]
    pub(super) fn is_routine_entry(self) -> bool {
        let countdown = &self.instr.entry_point().countdown;
        let is_routine = countdown.get() & 0x3ff != 0 && !needs_attention(self.vm);
        if is_routine {
            countdown.set(countdown.get() - 1);
        }
        is_routine
    }

    #[inline(always)]
    pub(super) fn enter(&mut self) -> bool {
        self.frame.depth.get() <= self.vm.recursion_limit.get() && self.is_routine_entry() && self.jump(1)
    }

    /// Switches to a generator's frame, if nothing is unusual.
    #[inline(always)]
    pub(super) fn resume(&mut self, is_send: bool) -> Option<bool> {
        let none = Value::none();
        let core =
            if is_send { GeneratorCore::of(self.input(0))? } else { &self.input(0).exact::<crate::Generator>()?.core };
        core.is_plainly_resumable(if is_send { self.input(1) } else { &none }).then_some(())?;
        // The slow path records which generators come here.
        let (version, guard) = (core.header().class().version(), Guard::of_generator(core.frame().body.get()));
        let is_known =
            || self.instr.saw(seen::MANY) || Case::matching(self.instr, version, |known| known == guard).is_some();
        (self.needs_no_profile() || is_known()).then_some(())?;
        self.frame.pc.set(self.instr);
        core.enter(self.vm, if is_send { self.acquire(self.instr.args[1])? } else { none }, Continuation::Resume);
        *self = Machine::load(self.vm);
        self.enter();
        Some(true)
    }

    /// Yields into the list that is being filled from this generator, and goes on.
    #[inline(always)]
    pub(super) fn pour(&mut self) -> Option<bool> {
        let core =
            GeneratorCore::owning(self.frame).filter(|_| self.instr.detail == 0 && !self.frame.body().is_watched())?;
        core.sink_for(self.optional(self.instr.args[0]).as_ref()?)?.push(self.acquire(self.instr.args[0])?);
        self.instr.note(seen::TAKEN | seen::RAN);
        Some(if self.instr.dst == Operand::NOWHERE { self.jump(1) } else { self.produce::<0>(Some(Value::none())) })
    }

    /// Calls a Python function whose parameters are all positional, moving the arguments into its frame.
    #[inline(always)]
    pub(super) fn call(&mut self) -> Option<bool> {
        let (vm, instr, caller) = (self.vm, self.instr, self.frame);
        let operands = caller.body().list_of(Op::Call, instr);
        // SAFETY: `common_path` has checked that the first of at least two operands is a function.
        let (function, arguments) = unsafe {
            let has_receiver = self.optional(*operands.get_unchecked(1)).is_some();
            (
                self.optional(*operands.get_unchecked(0)).as_ref()?.cast::<Function>(),
                operands.get_unchecked(2 - usize::from(has_receiver)..),
            )
        };
        // SAFETY: the field is null or the function's body.
        let body = unsafe { function.body.get().as_ref() }?;
        body.prefetch();
        let (memory, registers) = (vm.frame_top.get(), body.register_count);
        let top = memory.wrapping_add(body.frame_words());
        // SAFETY: nothing runs while the defaults are borrowed.
        let defaults = || unsafe { function.defaults.peek() }.as_ref().map(|defaults| defaults.items());
        let defaults = match body.plain_count.checked_sub(arguments.len())? {
            0 => &[],
            missing => defaults().and_then(|defaults| defaults.get(defaults.len().checked_sub(missing)?..))?,
        };
        if instr.args[1] != Operand::NULL || top > vm.frame_limit.get() {
            return None;
        }
        caller.pc.set(instr);
        instr.note_target(std::ptr::from_ref(body) as usize, seen::FUNCTION);
        vm.frame_top.set(top);
        // SAFETY: there is room, the frame takes a reference to the function, and every register is written.
        let callee = unsafe {
            std::mem::forget(self.acquire(*operands.get_unchecked(0)));
            let callee = Frame::write(memory, function, body, Continuation::Value);
            callee.previous.set(caller);
            callee.depth.set(caller.depth.get() + 1);
            let first = callee.first_register();
            (body.plain_count..registers).for_each(|index| first.add(index).write_volatile(0));
            for (index, default) in defaults.iter().enumerate() {
                first.cast::<Value>().add(arguments.len() + index).write(default.clone());
            }
            for (index, &argument) in arguments.iter().enumerate() {
                first.cast::<Option<Value>>().add(index).write(self.acquire(argument));
            }
            callee
        };
        callee.make_top(vm);
        *self = Machine {
            vm,
            frame: callee,
            // SAFETY: a body begins with `Enter`.
            instr: unsafe { body.instrs.get_unchecked(0) },
            constants: body.constants_end(),
            dead: [0; 2],
            variant: 0,
        };
        self.enter();
        Some(true)
    }

    /// Returns from an ordinary call, if that frees nothing.
    #[inline(always)]
    pub(super) fn return_plainly(&mut self) -> Option<bool> {
        let (vm, frame) = (self.vm, self.frame);
        let is_shared = |header: &Header| header.count() > 1;
        if frame.continuation.get() != Continuation::Value
            || frame.is_boxed.get()
            || frame.object.is_set()
            || !is_shared(frame.function().header())
        {
            return None;
        }
        let source = self.instr.args[0];
        // SAFETY: these are the frame's variables, and none is borrowed meanwhile.
        for register in unsafe { frame.registers().get_unchecked(..frame.body().local_count) } {
            // SAFETY: as above.
            if let Some(header) = unsafe { register.peek() }.as_ref().and_then(Value::header)
                && !std::ptr::eq(register, frame.register(source))
            {
                // What has been released so far is null, so the other path can take over.
                is_shared(header).then_some(())?;
                register.take().and_then(Value::into_dead_object);
            }
        }
        is_shared(frame.function().header()).then_some(())?;
        // SAFETY: the frame holds a reference to its function, which is not the last.
        unsafe { Value::from_word(frame.function.get() as u64) }.into_dead_object();
        let result =
            if source.as_register().is_some() { frame.register(source).take() } else { self.optional(source).clone() };
        frame.unlink(vm);
        frame.pop(vm);
        // SAFETY: a frame with this continuation has an interpreted caller.
        let caller = unsafe { frame.below().unwrap_unchecked() };
        *self = Machine {
            vm,
            frame: caller,
            instr: caller.instr(),
            constants: caller.body().constants_end(),
            dead: [0; 2],
            variant: 0,
        };
        if self.instr.dst == Operand::NOWHERE {
            self.release_later::<0>(result);
            return Some(self.jump(1));
        }
        Some(self.produce::<0>(result))
    }

    /// Whether the caller only has to store what the frame returns. Such a caller has at most three inputs.
    #[inline(always)]
    pub(super) fn result_is_plain(self) -> bool {
        let is_access =
            |caller: &Frame| matches!(caller.instr().op, Op::GetItem | Op::SetItem | Op::GetAttr | Op::SetAttr);
        let continuation = self.frame.continuation.get();
        continuation == Continuation::Value
            || continuation == Continuation::Construct && self.input(0).is_none()
            || continuation == Continuation::Special && self.frame.below().is_some_and(is_access)
    }
}
