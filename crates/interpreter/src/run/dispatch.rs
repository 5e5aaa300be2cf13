//! The dispatch loop, with each instruction's fast paths. None of them runs Python or raises.

use imugi_core::ops::arithmetic::machine_ints;
use imugi_core::{
    BinaryOp, CellObject, CompareOp, Header, List, ListIterator, Object, Raised, RangeIterator, Result, Str, Tuple,
};
use imugi_core::{TupleIterator, Value, Vm, heap, resolve_index};

use super::{Step, calls, generic, unwind};
use crate::body::{Instr, Op, Operand, detail, seen};
use crate::cache::{Action, Case, Guard};
use crate::frame::{Continuation, Frame};
use crate::{GeneratorCore, GeneratorState};

/// The loop's state, which stays in machine registers.
#[derive(Clone, Copy)]
struct Machine<'a> {
    vm: &'a Vm,
    frame: &'static Frame,
    instr: &'static Instr,
    constants: *const u8,
}

/// Frees an object and runs any finaliser that this queues. The instruction has stored its result.
#[cold]
#[inline(never)]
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
        Machine { vm, frame, instr: frame.instr(), constants: frame.body().constants_end() }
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

    /// Stores the result, releases the first `SPENT` inputs if they are consumed, and goes on.
    #[inline(always)]
    fn produce<const SPENT: usize>(&mut self, result: Option<Value>) -> bool {
        let spent: [Option<Value>; SPENT] = std::array::from_fn(|index| self.spent(index));
        let old = self.frame.register(self.instr.dst).replace(result);
        spent.into_iter().for_each(|input| self.release(input));
        self.release(old);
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
        let result = match self.ints() {
            Some((left, right)) => machine_ints(op, left, right).and_then(Value::small_int).zip(Some(seen::INT)),
            None => self
                .floats()
                .and_then(|(left, right, profile)| Some((Value::small_float(on_floats(left, right)?)?, profile))),
        };
        result.is_some_and(|(result, profile)| self.produce_noting::<0>(result, profile))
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
        let class = value.class();
        let is_always_true =
            |case: &Case| case.version.get() == class.version() && matches!(case.action.get(), Action::Constant(_));
        Case::all(self.instr).any(is_always_true).then_some((true, 0))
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

    /// The cached action for the attribute that the first two inputs name.
    #[inline(always)]
    fn attribute_action(self) -> Option<Action> {
        // SAFETY: the translator made the second input a name.
        Case::find(self.instr, self.input(0), unsafe { self.input(1).cast::<Str>() })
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
        self.release(old);
        self.release(container);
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
        let outputs = self.frame.body().list(self.instr);
        self.input(0).exact::<Tuple>().filter(|tuple| tuple.len() == outputs.len())?;
        let source = self.acquire(self.instr.args[0])?;
        // SAFETY: it was just checked.
        for (&output, item) in outputs.iter().zip(unsafe { source.cast::<Tuple>() }.items()) {
            self.release(self.frame.register(output).replace(Some(item.clone())));
        }
        self.release(Some(source));
        self.instr.note(seen::TUPLE);
        Some(self.jump(1))
    }

    /// Counts a visit to an entry point. Returns whether there is nothing else to do there.
    #[inline(always)]
    fn is_routine_entry(self) -> bool {
        let countdown = &self.instr.entry_point().countdown;
        let is_routine = countdown.get() > 0 && !self.vm.is_interrupted(u32::MAX);
        if is_routine {
            countdown.set(countdown.get() - 1);
        }
        is_routine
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
        Some(true)
    }

    /// Runs the instruction and returns true, or leaves everything as it was.
    #[inline(always)]
    fn fast_path(&mut self) -> bool {
        let (instr, vm) = (self.instr, self.vm);
        match instr.op {
            Op::Enter => self.is_routine_entry() && self.frame.depth.get() <= vm.recursion_limit.get() && self.jump(1),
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
            Op::Is => self.produce::<2>(Some((self.input(0).is(self.input(1)) == instr.sense()).into())),
            Op::Truth => self
                .truth()
                .is_some_and(|(truth, profile)| self.produce_noting::<1>((truth == instr.sense()).into(), profile)),
            Op::JumpIf => self.truth().is_some_and(|(truth, profile)| {
                self.release(self.spent(0));
                self.branch(truth == instr.sense(), profile)
            }),
            Op::JumpIfNone => {
                let is_none = self.input(0).is_none();
                self.release(self.spent(0));
                self.branch(is_none == instr.sense(), 0)
            }
            Op::GetItem => self.get_item().is_some_and(|(item, profile)| self.produce_noting::<1>(item, profile)),
            Op::SetItem => {
                match self.input(0).exact::<List>().and_then(|list| Some((list, self.position(list.len())?))) {
                    Some((list, position)) => {
                        instr.note(seen::LIST);
                        self.finish_store(list.replace(position, self.acquire(instr.args[2]).unwrap_or_default()))
                    }
                    None => false,
                }
            }
            Op::GetAttr => self
                .attribute_action()
                .and_then(|action| self.read_attribute(action))
                .is_some_and(|value| self.produce::<1>(Some(value))),
            Op::GetMethod => match self.attribute_action() {
                Some(Action::Method(word)) => {
                    self.frame.register(instr.args[2]).set(self.acquire(instr.args[0]));
                    // SAFETY: the case's guards hold.
                    self.produce::<0>(Some(unsafe { Value::clone_word(word) }))
                }
                action => action.and_then(|action| self.read_attribute(action)).is_some_and(|value| {
                    let subject = self.spent(0);
                    self.frame.register(instr.args[2]).set(None);
                    self.release(subject);
                    self.produce::<0>(Some(value))
                }),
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
            Op::BuildTuple | Op::BuildList => {
                let machine = *self;
                let items = self.frame.body().list(instr).iter().map(|&item| machine.acquire(item).unwrap_or_default());
                self.produce::<0>(Some(if instr.op == Op::BuildTuple {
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
            Op::Call => {
                self.frame.pc.set(instr);
                calls::push_plain_call(vm, self.frame, instr).is_some_and(|callee| {
                    *self =
                        Machine { vm, frame: callee, instr: callee.instr(), constants: callee.body().constants_end() };
                    true
                })
            }
            Op::Return if self.frame.continuation.get() == Continuation::Value && !self.frame.object.is_set() => {
                let result = self.acquire(instr.args[0]);
                self.frame.clear(vm, self.frame.body().local_count);
                self.frame.unlink(vm);
                // SAFETY: the interpreter made the frame, with a reference to its function.
                unsafe { self.frame.free(vm) };
                *self = Machine::load(vm);
                self.frame.store(self.instr.dst, result);
                vm.run_deferred();
                self.jump(1)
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

/// Runs the innermost frame, and those below it, until one that Rust or compiled code called has stopped. That one
/// stays linked. With `raising`, it starts by unwinding.
#[inline(never)]
pub fn interpret(vm: &Vm, raising: bool) -> Result<Value> {
    let mut step = if raising { Step::Raise } else { Step::Continue };
    loop {
        step = match step {
            Step::Continue => {
                vm.run_deferred();
                let mut machine = Machine::load(vm);
                while machine.fast_path() {}
                machine.frame.pc.set(machine.instr);
                generic::slow_path(vm, machine.frame, machine.instr)
            }
            Step::Raise => unwind::unwind(vm, true),
            Step::Reraise => unwind::unwind(vm, false),
            Step::Exit(result) => return result.ok_or(Raised),
        };
    }
}
