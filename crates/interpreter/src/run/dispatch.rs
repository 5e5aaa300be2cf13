//! The dispatch loop, with each instruction's fast paths. None of them runs Python or raises.

use imugi_core::ops::arithmetic::machine_ints;
use imugi_core::{
    BinaryOp, CellObject, CompareOp, Header, List, ListIterator, Object, Raised, RangeIterator, Result, Tuple,
};
use imugi_core::{TupleIterator, Value, Vm, heap, resolve_index};

use super::{Step, calls, generic, unwind};
use crate::body::{Instr, Op, Operand, detail, for_each_op, seen};
use crate::cache::{Action, Case, Guard};
use crate::frame::{Continuation, Frame};
use crate::runtime::collections;
use crate::{Function, GeneratorCore, GeneratorState};

/// The loop's state, which stays in machine registers.
#[derive(Clone, Copy)]
struct Machine<'a> {
    vm: &'a Vm,
    frame: &'static Frame,
    instr: &'static Instr,
    constants: *const u8,
    /// Objects whose counts the instruction has brought to zero, or 0.
    dead: [u64; 2],
}

/// Whether the thread has been interrupted, or its stack is low.
#[inline(always)]
fn needs_attention(vm: &Vm) -> bool {
    let limit = vm.stack_limit.load(std::sync::atomic::Ordering::Relaxed);
    #[cfg(target_arch = "x86_64")]
    {
        let position: usize;
        // SAFETY: it only reads a register. Taking a local's address instead would prevent the tail calls.
        unsafe { std::arch::asm!("mov {}, rsp", out(reg) position, options(nomem, nostack, preserves_flags)) };
        position < limit
    }
    #[cfg(not(target_arch = "x86_64"))]
    (limit == usize::MAX || vm.is_stack_low(0))
}

/// Frees an object and runs any finaliser that this queues. The instruction has stored its result.
#[inline]
fn destroy(vm: &Vm, instr: &Instr, object: u64) {
    // SAFETY: the count has just reached zero.
    unsafe { heap::destroy(object as *mut Header) };
    if vm.is_interrupted(imugi_core::Interrupt::DEFERRED) {
        Frame::top(vm).inspect(|frame| frame.pc.set(instr));
        vm.run_deferred();
    }
}

impl<'a> Machine<'a> {
    #[inline(always)]
    fn load(vm: &'a Vm) -> Machine<'a> {
        // SAFETY: the interpreter only runs while there is a frame.
        let frame = unsafe { Frame::top(vm).unwrap_unchecked() };
        Machine { vm, frame, instr: frame.instr(), constants: frame.body().constants_end(), dead: [0; 2] }
    }

    #[inline(always)]
    fn optional(self, operand: Operand) -> &'static Option<Value> {
        let base = std::hint::select_unpredictable(
            operand.offset() < 0,
            self.constants as usize,
            std::ptr::from_ref(self.frame) as usize,
        );
        // SAFETY: as for `Frame::optional`.
        unsafe { &*(base.wrapping_add_signed(operand.offset()) as *const Option<Value>) }
    }

    #[inline(always)]
    fn input(self, index: usize) -> &'static Value {
        // SAFETY: as for `Frame::input`.
        unsafe { self.optional(self.instr.args[index]).as_ref().unwrap_unchecked() }
    }

    #[inline(always)]
    fn acquire(self, operand: Operand) -> Option<Value> {
        if operand.is_consumed() { self.frame.register(operand).take() } else { self.optional(operand).clone() }
    }

    /// The input, if the instruction consumes it.
    #[inline(always)]
    fn spent(self, index: usize) -> Option<Value> {
        let operand = self.instr.args[index];
        if operand.is_consumed() { self.frame.register(operand).take() } else { None }
    }

    #[inline(always)]
    fn release_later<const SLOT: usize>(&mut self, value: Option<Value>) {
        if let Some(object) = value.and_then(Value::into_dead_object) {
            self.dead[SLOT] = object;
        }
    }

    #[inline(always)]
    fn release(self, value: Option<Value>) {
        if let Some(object) = value.and_then(Value::into_dead_object) {
            destroy(self.vm, self.instr, object);
        }
    }

    #[inline(always)]
    fn jump(&mut self, distance: i32) -> bool {
        // SAFETY: jumps stay within the body, and its last instruction does not fall through.
        self.instr = unsafe { &*std::ptr::from_ref(self.instr).offset(distance as isize) };
        true
    }

    #[inline(always)]
    fn branch(&mut self, is_taken: bool, profile: u16) -> bool {
        if is_taken {
            self.instr.note(profile | seen::TAKEN);
            self.jump(self.instr.x)
        } else {
            self.instr.note(profile | seen::FALLEN);
            self.jump(1)
        }
    }

    /// Stores the result and goes on. If `SPENT` is 1, it releases the first input if that is consumed.
    #[inline(always)]
    fn produce<const SPENT: usize>(&mut self, result: Option<Value>) -> bool {
        let spent = if SPENT == 1 { self.spent(0) } else { None };
        let old = self.frame.register(self.instr.dst).replace(result);
        self.release_later::<0>(spent);
        self.release_later::<1>(old);
        self.jump(1)
    }

    #[inline(always)]
    fn produce_noting<const SPENT: usize>(&mut self, result: Value, profile: u16) -> bool {
        self.instr.note(profile);
        self.produce::<SPENT>(Some(result))
    }

    /// Both inputs as floats, if they are immediate numbers and not both ints.
    #[inline(always)]
    fn floats(self) -> Option<(f64, f64, u16)> {
        let (left, right) = (self.input(0), self.input(1));
        match (left.as_small_float(), right.as_small_float()) {
            (Some(left), Some(right)) => Some((left, right, seen::FLOAT)),
            (Some(left), None) => Some((left, right.as_small_int()? as f64, seen::MIXED)),
            (None, Some(right)) => Some((left.as_small_int()? as f64, right, seen::MIXED)),
            (None, None) => None,
        }
    }

    #[inline(always)]
    fn ints(self) -> Option<(i64, i64)> {
        let (left, right) = (self.input(0).word() as i64, self.input(1).word() as i64);
        (left & right & 1 == 1).then_some((left >> 1, right >> 1))
    }

    #[inline(always)]
    fn arithmetic(&mut self, op: BinaryOp, on_floats: impl Fn(f64, f64) -> Option<f64>) -> bool {
        let (left, right) = (self.input(0).word() as i64, self.input(1).word() as i64);
        if left & right & 1 == 1 {
            let result = match op {
                BinaryOp::TrueDiv if (left >> 1).abs().max((right >> 1).abs()) < 1 << 53 => {
                    on_floats((left >> 1) as f64, (right >> 1) as f64).and_then(Value::small_float)
                }
                BinaryOp::Pow => None,
                _ => machine_ints(op, left >> 1, right >> 1).and_then(Value::small_int),
            };
            let Some(result) = result else { return false };
            return self.produce_noting::<0>(result, seen::INT);
        }
        if let (Some(left), Some(right)) = (self.input(0).as_small_float(), self.input(1).as_small_float()) {
            let Some(result) = on_floats(left, right).and_then(Value::small_float) else { return false };
            return self.produce_noting::<0>(result, seen::FLOAT);
        }
        let Some((left, right, profile)) = self.floats() else { return false };
        let Some(result) = on_floats(left, right).and_then(Value::small_float) else { return false };
        self.produce_noting::<0>(result, profile)
    }

    #[inline(always)]
    fn compare(self) -> Option<(bool, u16)> {
        // SAFETY: the translator stored an operator.
        let op = unsafe { *CompareOp::ALL.get_unchecked(usize::from(self.instr.detail & detail::OPERATOR)) };
        if let Some((left, right)) = self.ints() {
            return Some((op.holds(Some(left.cmp(&right))), seen::INT));
        }
        let (left, right, profile) = self.floats()?;
        // A large int may not survive conversion.
        (profile == seen::FLOAT || left != right || left.abs() < 9e15)
            .then(|| (op.holds(left.partial_cmp(&right)), profile))
    }

    #[inline(always)]
    fn truth(self) -> Option<(bool, u16)> {
        let value = self.input(0);
        if let Some(truth) = value.as_bool() {
            return Some((truth, seen::BOOL));
        }
        if let Some(number) = value.as_small_int() {
            return Some((number != 0, seen::INT));
        }
        if value.is_none() {
            return Some((false, seen::NONE));
        }
        if let Some(list) = value.exact::<List>() {
            return Some((!list.is_empty(), seen::LIST));
        }
        let case = Case::matching(self.instr, value.class().version(), |_| true)?;
        matches!(case.action.get(), Action::Constant(_)).then_some((true, 0))
    }

    /// The position that the int in the second input means.
    #[inline(always)]
    fn position(self, length: usize) -> Option<usize> {
        let index = self.input(1).as_small_int()?;
        if index < 0 {
            self.instr.note(seen::NEGATIVE);
        }
        resolve_index(index as isize, length)
    }

    #[inline(always)]
    fn get_item(self) -> Option<(Value, u16)> {
        if let Some(list) = self.input(0).exact::<List>() {
            return Some((list.get(self.position(list.len())?)?, seen::LIST));
        }
        let items = self.input(0).exact::<Tuple>()?.items();
        Some((items.get(self.position(items.len())?)?.clone(), seen::TUPLE))
    }

    /// Whether there is no JIT, for which the slow path would record the operands' types.
    #[inline(always)]
    fn needs_no_profile(self) -> bool {
        crate::tier::Tier::of(self.vm).is_none()
    }

    /// The cached action for the attribute that the first two inputs name.
    #[inline(always)]
    fn attribute_action(self) -> Option<Action> {
        Case::find_quickly(self.instr, self.input(0)).map(|case| case.action.get())
    }

    #[inline(always)]
    fn read_attribute(self, action: Action) -> Option<Value> {
        // SAFETY: the case's guards hold, so its offset, cell or word is valid for the subject.
        unsafe {
            match action {
                Action::Field(offset) => self.input(0).cast::<Header>().field_at(offset as usize).get(),
                Action::Cell(cell) => (*cell).get(),
                Action::Constant(word) => Some(Value::clone_word(word)),
                _ => None,
            }
        }
    }

    #[inline(always)]
    fn set_attribute(&mut self) -> Option<bool> {
        // SAFETY: the case's guards hold, so the subject has the word, which for a new attribute holds nothing.
        let old = unsafe {
            let (action, subject) = (self.attribute_action()?, &*(self.input(0).word() as *const Header));
            match action {
                Action::Field(offset) => subject.field_at(offset as usize).replace(self.acquire(self.instr.args[2])),
                Action::AddField(offset, shape) => {
                    std::mem::forget(subject.field_at(offset as usize).replace(self.acquire(self.instr.args[2])));
                    subject.known_pre_header().shape.set(shape);
                    None
                }
                _ => return None,
            }
        };
        Some(self.finish_store(old))
    }

    #[inline(always)]
    fn finish_store(&mut self, old: Option<Value>) -> bool {
        let container = self.spent(0);
        self.release_later::<0>(old);
        self.release_later::<1>(container);
        self.jump(1)
    }

    #[inline(always)]
    fn global_cell(self) -> Option<&'static crate::body::Register> {
        let (case, function) = (Case::first(self.instr)?, self.frame.function());
        let builtins_hold = || match case.guard.get() {
            Guard::ModuleVersion(version) => {
                function.builtins.exact::<imugi_core::Dict>().is_some_and(|builtins| builtins.has_version(version))
            }
            _ => true,
        };
        match case.action.get() {
            // SAFETY: the cell is valid while the dicts keep their versions.
            Action::Cell(cell) if function.globals.has_version(case.version.get()) && builtins_hold() => {
        // SAFETY: the cell is valid while the dicts keep their versions.
                Some(unsafe { &*cell })
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn next_item(self) -> Option<(Option<Value>, u16)> {
        let iterator = self.input(0);
        // An iterator that runs out drops its sequence, which may queue finalisers: the slow path does that.
        if let Some(range) = iterator.exact::<RangeIterator>() {
            Some((range.advance().and_then(Value::small_int), seen::RANGE))
        } else if let Some(list) = iterator.exact::<ListIterator>() {
            Some((list.advance(), seen::LIST))
        } else {
            Some((iterator.exact::<TupleIterator>()?.advance(), seen::TUPLE))
        }
    }

    #[inline(always)]
    fn unpack(&mut self) -> Option<bool> {
        let outputs = self.frame.body().list_of(Op::Unpack, self.instr);
        let is_tuple = self.input(0).exact::<Tuple>().is_some();
        let length =
            self.input(0).exact::<Tuple>().map(Tuple::len).or_else(|| self.input(0).exact::<List>().map(List::len))?;
        let source = (length == outputs.len()).then(|| self.acquire(self.instr.args[0]))??;
        // SAFETY: the type was just checked, and dropping the old values runs no Python.
        let items = unsafe { if is_tuple { source.cast::<Tuple>().items() } else { source.cast::<List>().items() } };
        for (&output, item) in outputs.iter().zip(items) {
            self.frame.register(output).set(Some(item.clone()));
        }
        drop(source);
        self.instr.note(if is_tuple { seen::TUPLE } else { seen::LIST });
        self.frame.pc.set(self.instr);
        self.vm.run_deferred();

        Some(self.jump(1))
    }

    /// Counts a visit to an entry point. Returns whether there is nothing else to do there.
    #[inline(always)]
    fn is_routine_entry(self) -> bool {
        let countdown = &self.instr.entry_point().countdown;
        let is_routine = countdown.get() > 0 && !needs_attention(self.vm);
        if is_routine {
            countdown.set(countdown.get() - 1);
        }
        is_routine
    }

    #[inline(always)]
    fn enter(&mut self) -> bool {
        self.frame.depth.get() <= self.vm.recursion_limit.get() && self.is_routine_entry() && self.jump(1)
    }

    /// Switches to a generator's frame, if nothing is unusual.
    #[inline(always)]
    fn resume(&mut self, is_send: bool) -> Option<bool> {
        let none = Value::none();
        let core =
            if is_send { GeneratorCore::of(self.input(0))? } else { &self.input(0).exact::<crate::Generator>()?.core };
        core.is_plainly_resumable(if is_send { self.input(1) } else { &none }).then_some(())?;
        self.instr.note(seen::MANY);
        self.frame.pc.set(self.instr);
        core.enter(self.vm, if is_send { self.acquire(self.instr.args[1])? } else { none }, Continuation::Resume);
        *self = Machine::load(self.vm);
        self.enter();
        Some(true)
    }

    /// Calls a Python function whose parameters match the arguments one for one, moving them into its frame.
    #[inline(always)]
    fn call(&mut self) -> Option<bool> {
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
        let (memory, registers) = (vm.frame_top.get(), body.register_count);
        let top = memory.wrapping_add(body.frame_words());
        if body.plain_count != arguments.len() || instr.args[1] != Operand::NULL || top > vm.frame_limit.get() {
            return None;
        }
        caller.pc.set(instr);
        calls::profile(instr, std::ptr::from_ref(body) as usize, seen::FUNCTION);
        vm.frame_top.set(top);
        // SAFETY: there is room, the frame takes a reference to the function, and every register is written.
        let callee = unsafe {
            std::mem::forget(self.acquire(*operands.get_unchecked(0)));
            let callee = Frame::write(memory, function, body, Continuation::Value);
            callee.previous.set(caller);
            callee.depth.set(caller.depth.get() + 1);
            let first = callee.first_register();
            (arguments.len()..registers).for_each(|index| first.add(index).write_volatile(0));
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
        };
        self.enter();
        Some(true)
    }

    /// The commonest case of the instructions that have several, in code that is small enough to save no register.
    /// `Some(false)` skips `fast_path`.
    #[inline(always)]
    fn common_path(&mut self, op: Op) -> Option<bool> {
        let instr = self.instr;
        match op {
            Op::GetAttr | Op::GetMethod | Op::SetAttr => {
                let subject = self.input(0).header()?;
                let word = Case::find_plain(instr, subject)?;
                // SAFETY: the case's guards hold, so the word is a field's offset or a live method.
                unsafe {
                    if op == Op::GetMethod {
                        // Free temporaries hold no references.
                        std::mem::forget(self.frame.register(instr.args[2]).replace(self.acquire(instr.args[0])));
                        std::mem::forget(self.frame.register(instr.dst).replace(Some(Value::clone_word(word))));
                        return Some(self.jump(1));
                    }
                    let field = subject.field_at(word as usize);
                    Some(if op == Op::GetAttr {
                        self.produce::<1>(Some(field.get()?))
                    } else {
                        self.finish_store(field.replace(self.acquire(instr.args[2])))
                    })
                }
            }
            Op::CompareJump => {
                let (left, right) = (self.input(0).word() as i64, self.input(1).word() as i64);
                // The translator left a bit for each of less, equal and greater that makes it jump.
                let outcome = u8::from(left >= right) + u8::from(left > right);
                (left & right & 1 == 1).then(|| self.branch(instr.args[2].0 >> outcome & 1 == 1, seen::INT))
            }
            Op::Call => {
                // SAFETY: a call has at least two operands.
                let callable = self.optional(*unsafe { self.frame.body().list_of(op, instr).get_unchecked(0) });
                callable.as_ref().and_then(Value::exact::<Function>).is_none().then_some(false)
            }
            Op::GetItem => self.get_item().map(|(item, profile)| self.produce_noting::<1>(item, profile)),
            Op::ForIter => {
                let iterator = self.input(0);
                let (item, profile) = match iterator.exact::<RangeIterator>() {
                    Some(range) => (Value::small_int(range.advance()?)?, seen::RANGE),
                    None => {
                        let iterator = iterator.exact::<ListIterator>()?;
                        // SAFETY: the borrow ends at once.
                        let item = unsafe { iterator.list.peek() }.as_ref()?.get(iterator.index.get())?;
                        iterator.index.set(iterator.index.get() + 1);
                        (item, seen::LIST)
                    }
                };
                Some(self.produce_noting::<0>(item, profile | seen::FALLEN))
            }
            Op::Return => self.return_plainly(),
            _ => None,
        }
    }

    /// Returns from an ordinary call, if that frees nothing.
    #[inline(always)]
    fn return_plainly(&mut self) -> Option<bool> {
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
        };
        if self.instr.dst == Operand::NOWHERE {
            self.release_later::<0>(result);
            return Some(self.jump(1));
        }
        Some(self.produce::<0>(result))
    }

    /// Whether the caller only has to store what the frame returns. Such a caller has at most three inputs.
    #[inline(always)]
    fn result_is_plain(self) -> bool {
        let is_access =
            |caller: &Frame| matches!(caller.instr().op, Op::GetItem | Op::SetItem | Op::GetAttr | Op::SetAttr);
        let continuation = self.frame.continuation.get();
        continuation == Continuation::Value
            || continuation == Continuation::Construct && self.input(0).is_none()
            || continuation == Continuation::Special && self.frame.below().is_some_and(is_access)
    }

    /// Runs the instruction and returns true, or leaves everything as it was.
    #[inline(always)]
    fn fast_path(&mut self, op: Op) -> bool {
        let (instr, vm) = (self.instr, self.vm);
        match op {
            Op::Enter => self.enter(),
            Op::Loop => self.is_routine_entry() && self.jump(instr.x),
            Op::Jump => self.jump(instr.x),
            Op::Move => self.produce::<0>(self.acquire(instr.args[0])),
            Op::CheckBound => self.optional(instr.args[0]).is_some() && self.jump(1),
            Op::LoadFunction => self.produce::<0>(Some(self.frame.function().to_value())),
            Op::LoadFreeCell => self.produce::<0>(Some(self.frame.function().cell(instr.x as usize).to_value())),
            Op::LoadFree => self
                .frame
                .function()
                .cell(instr.x as usize)
                .value
                .get()
                .is_some_and(|value| self.produce::<0>(Some(value))),
            Op::MakeCell => self.produce::<0>(Some(CellObject::new(vm, self.acquire(instr.args[0])).into())),
            Op::LoadCell => {
                let cell = self.optional(instr.args[0]).as_ref().and_then(Value::exact::<CellObject>);
                cell.and_then(|cell| cell.value.get()).is_some_and(|value| self.produce::<0>(Some(value)))
            }
            Op::StoreCell => {
                let cell = self.optional(instr.args[0]).as_ref().and_then(Value::exact::<CellObject>);
                cell.is_some_and(|cell| self.finish_store(cell.value.replace(self.acquire(instr.args[1]))))
            }
            Op::LoadGlobal => self.global_cell().is_some_and(|cell| self.produce::<0>(cell.get())),
            Op::StoreGlobal => {
                self.global_cell().is_some_and(|cell| self.finish_store(cell.replace(self.acquire(instr.args[1]))))
            }
            Op::Add => self.arithmetic(BinaryOp::Add, |left, right| Some(left + right)),
            Op::Sub => self.arithmetic(BinaryOp::Sub, |left, right| Some(left - right)),
            Op::Mul => self.arithmetic(BinaryOp::Mul, |left, right| Some(left * right)),
            Op::Divide => self.arithmetic(BinaryOp::TrueDiv, |left, right| (right != 0.0).then(|| left / right)),
            Op::Binary => {
                self.arithmetic(BinaryOp::ALL[usize::from(instr.detail & detail::OPERATOR).min(13)], |_, _| None)
            }
            Op::Compare => {
                self.compare().is_some_and(|(truth, profile)| self.produce_noting::<0>(truth.into(), profile))
            }
            Op::CompareJump => {
                self.compare().is_some_and(|(truth, profile)| self.branch(truth == instr.sense(), profile))
            }
            Op::Is => {
                let is_same = self.input(0).is(self.input(1));
                self.release(self.spent(1));
                self.produce::<1>(Some((is_same == instr.sense()).into()))
            }
            Op::Truth => self
                .truth()
                .is_some_and(|(truth, profile)| self.produce_noting::<1>((truth == instr.sense()).into(), profile)),
            Op::JumpIf => self.truth().is_some_and(|(truth, profile)| {
                self.release_later::<0>(self.spent(0));
                self.branch(truth == instr.sense(), profile)
            }),
            Op::JumpIfNone => {
                let is_none = self.input(0).is_none();
                self.release_later::<0>(self.spent(0));
                self.branch(is_none == instr.sense(), 0)
            }
            Op::GetItem
                if self.needs_no_profile()
                    && let Some(item) = collections::plain_item(self.input(0), self.input(1)) =>
            {
                self.release(self.spent(1));
                self.produce::<1>(Some(item))
            }
            Op::SetItem => {
                match self.input(0).exact::<List>().and_then(|list| Some((list, self.position(list.len())?))) {
                    Some((list, position)) => {
                        instr.note(seen::LIST);
                        self.finish_store(list.replace(position, self.acquire(instr.args[2]).unwrap_or_default()))
                    }
                    None => {
                        self.needs_no_profile()
                            && collections::store_double(self.input(0), self.input(1), self.input(2))
                            && self.finish_store(None)
                    }
                }
            }
            Op::GetAttr => self
                .attribute_action()
                .and_then(|action| self.read_attribute(action))
                .is_some_and(|value| self.produce::<1>(Some(value))),
            Op::GetMethod => match self.attribute_action() {
                Some(Action::Method(word)) => {
                    // A free temporary holds no reference.
                    std::mem::forget(self.frame.register(instr.args[2]).replace(self.acquire(instr.args[0])));
                    // SAFETY: the case's guards hold.
                    self.produce::<0>(Some(unsafe { Value::clone_word(word) }))
                }
                Some(action) if let Some(value) = self.read_attribute(action) => {
                    let subject = self.spent(0);
                    std::mem::forget(self.frame.register(instr.args[2]).take());
                    self.release_later::<0>(subject);
                    std::mem::forget(self.frame.register(instr.dst).replace(Some(value)));
                    self.jump(1)
                }
                _ => false,
            },
            Op::SetAttr => self.set_attribute().is_some(),
            Op::GetIter => {
                let iterable = self.input(0);
                if let Some(list) = iterable.exact() {
                    self.produce_noting::<1>(ListIterator::new(vm, list).into(), seen::LIST)
                } else if let Some(tuple) = iterable.exact() {
                    self.produce_noting::<1>(TupleIterator::new(vm, tuple).into(), seen::TUPLE)
                } else {
                    let iterator = iterable.exact().and_then(|range| RangeIterator::new(vm, range));
                    iterator.is_some_and(|iterator| self.produce_noting::<1>(iterator.into(), seen::RANGE))
                }
            }
            Op::ForIter => match self.next_item() {
                Some((Some(item), profile)) => self.produce_noting::<0>(item, profile | seen::FALLEN),
                Some((None, profile)) => {
                    // An iterator that runs out drops its sequence.
                    self.frame.pc.set(instr);
                    vm.run_deferred();
                    self.branch(true, profile)
                }
                None => self.resume(false).is_some(),
            },
            Op::Send => self.resume(true).is_some(),
            Op::Runtime if instr.detail == detail::AWAITABLE => {
                let operand = self.frame.body().list_of(op, instr)[0];
                let coroutine = self.optional(operand).as_ref().and_then(Value::exact::<crate::Coroutine>);
                coroutine.is_some_and(|coroutine| coroutine.core.state.get() == GeneratorState::Created)
                    && self.produce::<0>(self.acquire(operand))
            }
            Op::BuildTuple | Op::BuildList => {
                let machine = *self;
                let items =
                    self.frame.body().list_of(op, instr).iter().map(|&item| machine.acquire(item).unwrap_or_default());
                self.produce::<0>(Some(if op == Op::BuildTuple {
                    Tuple::new(vm, items).into()
                } else {
                    List::new(vm, items).into()
                }))
            }
            Op::ListAppend => self.input(0).exact::<List>().is_some_and(|list| {
                list.push(self.acquire(instr.args[1]).unwrap_or_default());
                self.jump(1)
            }),
            Op::Unpack => self.unpack().is_some(),
            Op::Call => self.call().is_some(),
            Op::Return if !self.frame.object.is_set() && self.result_is_plain() => {
                let (mut result, continuation) = (self.acquire(instr.args[0]), self.frame.continuation.get());
                self.frame.clear(vm, self.frame.body().local_count);
                self.frame.unlink(vm);
                // SAFETY: the interpreter made the frame, with a reference to its function.
                unsafe { self.frame.free(vm) };
                *self = Machine::load(vm);
                if continuation == Continuation::Construct {
                    result = self.frame.register(self.frame.body().pending_instance()).take();
                } else if continuation == Continuation::Special {
                    self.frame.release_inputs(Op::SetItem, self.instr);
                }
                self.frame.store(self.instr.dst, result);
                vm.run_deferred();
                self.jump(1)
            }
            Op::Return
                if self.frame.continuation.get() == Continuation::Resume
                    && self.frame.below().is_some_and(|caller| caller.instr().op == Op::Send) =>
            {
                let result = self.acquire(instr.args[0]);
                self.frame.pc.set(instr);
                self.frame.clear(vm, self.frame.body().local_count);
                // SAFETY: only a generator's frame is resumed.
                unsafe { GeneratorCore::owning(self.frame).unwrap_unchecked() }.leave(vm);
                *self = Machine::load(vm);
                self.frame.store(self.instr.dst, result);
                vm.run_deferred();
                self.branch(true, 0)
            }
            Op::Yield if self.frame.continuation.get() == Continuation::Resume => {
                let item = self.acquire(instr.args[0]);
                self.frame.pc.set(instr);
                // SAFETY: only a generator's frame is resumed.
                let core = unsafe { GeneratorCore::owning(self.frame).unwrap_unchecked() };
                core.state.set(GeneratorState::Suspended);
                core.leave(vm);
                *self = Machine::load(vm);
                self.instr.note(seen::FALLEN);
                self.produce::<0>(item)
            }
            _ => false,
        }
    }
}

type Handler = fn(&Vm, &'static Frame, &'static Instr, *const u8) -> Step;

static HANDLERS: [Handler; Op::ALL.len()] = for_each_op!(handle);

impl Machine<'_> {
    /// Goes on to the instruction's handler. Each handler ends with this, as a call that the optimiser turns into a
    /// jump. Rust does not promise that, so a loop or call that finds the stack low returns to `interpret`.
    #[inline(always)]
    fn dispatch(self) -> Step {
        if cfg!(debug_assertions) {
            self.frame.pc.set(self.instr);
            return Step::Continue;
        }
        self.run_handler()
    }

    #[inline(always)]
    fn run_handler(self) -> Step {
        HANDLERS[self.instr.op as usize](self.vm, self.frame, self.instr, self.constants)
    }
}

impl Machine<'_> {
    /// Goes on after `previous` has run.
    #[inline(always)]
    fn proceed(self, previous: &Instr) -> Step {
        match self.dead {
            [0, 0] => self.dispatch(),
            [first, second] => bury(self.vm, self.frame, self.instr, previous, first, second),
        }
    }
}

fn handle<const OP: usize>(vm: &Vm, frame: &'static Frame, instr: &'static Instr, constants: *const u8) -> Step {
    let mut machine = Machine { vm, frame, instr, constants, dead: [0; 2] };
    let has_common_path = matches!(
        Op::ALL[OP],
        Op::GetAttr | Op::GetMethod | Op::SetAttr | Op::CompareJump | Op::GetItem | Op::ForIter | Op::Call | Op::Return
    );
    match if has_common_path { machine.common_path(Op::ALL[OP]) } else { Some(machine.fast_path(Op::ALL[OP])) } {
        Some(true) => machine.proceed(instr),
        Some(false) if Op::ALL[OP] == Op::Call => handle_builtin_call(vm, frame, instr, constants),
        Some(false) => handle_slowly::<OP>(vm, frame, instr),
        None => handle_less_common::<OP>(vm, frame, instr, constants),
    }
}

#[inline(never)]
fn handle_less_common<const OP: usize>(
    vm: &Vm,
    frame: &'static Frame,
    instr: &'static Instr,
    constants: *const u8,
) -> Step {
    let mut machine = Machine { vm, frame, instr, constants, dead: [0; 2] };
    if machine.fast_path(Op::ALL[OP]) { machine.proceed(instr) } else { handle_slowly::<OP>(vm, frame, instr) }
}

#[inline(never)]
fn handle_builtin_call(vm: &Vm, frame: &'static Frame, instr: &'static Instr, constants: *const u8) -> Step {
    match calls::call_plain_builtin(vm, frame, instr) {
        Some(true) if !needs_attention(vm) => {
            let mut machine = Machine { vm, frame, instr, constants, dead: [0; 2] };
            machine.jump(1);
            machine.dispatch()
        }
        Some(true) => {
            frame.advance(1);
            Step::Continue
        }
        Some(false) => Step::Raise,
        None => handle_slowly::<{ Op::Call as usize }>(vm, frame, instr),
    }
}

/// Frees what `previous` released. It is apart so that the fast paths make no call, and so save no register.
#[inline(never)]
fn bury(vm: &Vm, frame: &'static Frame, instr: &'static Instr, previous: &Instr, first: u64, second: u64) -> Step {
    // After a return, the instruction that ran last in this frame is the call.
    let previous = if matches!(previous.op, Op::Return | Op::Yield) { frame.instr() } else { previous };
    if first != 0 {
        destroy(vm, previous, first);
    }
    if second != 0 {
        destroy(vm, previous, second);
    }
    Machine { vm, frame, instr, constants: frame.body().constants_end(), dead: [0; 2] }.dispatch()
}

#[inline(never)]
fn slow_path<const OP: usize>(vm: &Vm, frame: &'static Frame, instr: &'static Instr) -> Step {
    frame.pc.set(instr);
    generic::slow_path(vm, Op::ALL[OP], frame, instr)
}

#[inline(never)]
fn handle_slowly<const OP: usize>(vm: &Vm, frame: &'static Frame, instr: &'static Instr) -> Step {
    match slow_path::<OP>(vm, frame, instr) {
        Step::Continue if !needs_attention(vm) => Machine::load(vm).dispatch(),
        step => step,
    }
}

/// Runs the innermost frame, and those below it, until one that Rust or compiled code called has stopped. That one
/// stays linked. With `raising`, it starts by unwinding.
#[inline(never)]
pub fn interpret(vm: &Vm, raising: bool) -> Result<Value> {
    let mut step = if raising { Step::Raise } else { Step::Continue };
    loop {
        step = match step {
            Step::Continue => {
                vm.run_deferred();
                Machine::load(vm).run_handler()
            }
            Step::Raise => unwind::unwind(vm, true),
            Step::Reraise => unwind::unwind(vm, false),
            Step::Exit(result) => return result.ok_or(Raised),
        };
    }
}
