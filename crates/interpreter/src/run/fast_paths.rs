//! Each instruction's fast paths. None of them raises, or runs Python other than finalisers.

use imugi_core::ops::arithmetic::machine_ints;
use imugi_core::{
    BinaryOp, CellObject, CompareOp, Header, List, ListIterator, Object, RangeIterator, Tuple, TupleIterator, Value,
    Vm, resolve_index,
};

use super::machine::Machine;
use crate::body::{Instr, Op, detail, seen};
use crate::cache::{Action, Case, Guard};
use crate::frame::{Continuation, Frame};
use crate::runtime::{Routine, collections};
use crate::{Function, GeneratorCore, GeneratorState};

// These two are apart because their iterators live on the stack, which would stop a handler from ending in a jump.

#[inline(never)]
fn build_tuple(vm: &Vm, frame: &Frame, instr: &Instr) -> Value {
    Tuple::new(
        vm,
        frame.body().list_of(Op::BuildTuple, instr).iter().map(|&item| frame.acquire(item).unwrap_or_default()),
    )
    .into()
}

#[inline(never)]
fn build_list(vm: &Vm, frame: &Frame, instr: &Instr) -> Value {
    List::new(
        vm,
        frame.body().list_of(Op::BuildList, instr).iter().map(|&item| frame.acquire(item).unwrap_or_default()),
    )
    .into()
}

#[inline(never)]
fn compare_objects(op: CompareOp, left: &Value, right: &Value) -> Option<bool> {
    // The slow path notes ints that outgrow a word.
    left.exact::<imugi_core::Int>()
        .or(right.exact())
        .is_none()
        .then(|| imugi_core::ops::compare::compare_inertly(op, left, right))?
}

#[inline(never)]
fn has_key(container: &Value, key: &Value) -> Option<bool> {
    container
        .exact::<imugi_core::Dict>()
        .map_or_else(|| collections::search_inertly(container, key), |dict| Some(dict.peek(key)? != 0))
}

impl Machine<'_> {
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
    pub(super) fn needs_no_profile(self) -> bool {
        crate::tier::Tier::of(self.vm).is_none()
    }

    /// Whether the slow path has nothing to record about the first two inputs.
    #[inline(always)]
    fn is_profiled(self) -> bool {
        let is_same = |guard| guard == Guard::Other(self.input(1).class().id());
        self.needs_no_profile()
            || self.instr.saw(seen::MANY)
            || Case::matching(self.instr, self.input(0).class().version(), is_same).is_some()
    }

    /// Completes a comparison of two objects that runs no Python.
    #[inline(always)]
    fn compare_objects(&mut self) -> Option<bool> {
        let op = CompareOp::ALL[usize::from(self.instr.detail & detail::OPERATOR).min(5)];
        let truth = self.is_profiled().then(|| compare_objects(op, self.input(0), self.input(1)))??;
        let (left, right) = (self.spent(0), self.spent(1));
        self.release_later::<0>(left);
        self.release_later::<1>(right);
        Some(self.branch(truth == self.instr.sense(), 0))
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
    fn global_cell(self) -> Option<&'static crate::body::Register> {
        crate::globals::cached_cell(self.instr, self.frame.function(), || self.input(0).word())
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

    /// The commonest case of the instructions that have several, in code that is small enough to save no register.
    /// `Some(false)` skips `fast_path`.
    #[inline(always)]
    pub(super) fn common_path(&mut self, op: Op) -> Option<bool> {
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
                crate::body::prefetch(instr.target() as *const u8);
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
            Op::JumpIf => self.input(0).as_bool().map(|truth| self.branch(truth == instr.sense(), seen::BOOL)),
            Op::Return => self.return_plainly(),
            _ => None,
        }
    }

    /// Runs the instruction and returns true, or leaves everything as it was.
    #[inline(always)]
    pub(super) fn fast_path(&mut self, op: Op) -> bool {
        let (instr, vm) = (self.instr, self.vm);
        match op {
            Op::Enter => self.enter(),
            Op::Loop => self.is_routine_entry() && self.jump(instr.x),
            Op::Jump => self.jump(instr.x),
            Op::Probe => {
                self.frame.pc.set(instr);
                (instr.cache.get() != 0 || crate::monitor::is_muted(vm)) && self.jump(1)
            }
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
            Op::CompareJump => self
                .compare()
                .map(|(truth, profile)| self.branch(truth == instr.sense(), profile))
                .or_else(|| self.compare_objects())
                .is_some(),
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
            Op::Contains
                if self.is_profiled()
                    && let Some(truth) = has_key(self.input(0), self.input(1)) =>
            {
                self.release(self.spent(1));
                self.produce::<1>(Some((truth == instr.sense()).into()))
            }
            Op::GetItem
                if (self.needs_no_profile()
                    || self.input(0).exact::<imugi_core::Dict>().is_some() && self.is_profiled())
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
            Op::Runtime if instr.detail == Routine::Awaitable as u8 => {
                let operand = self.frame.body().list_of(op, instr)[0];
                let coroutine = self.optional(operand).as_ref().and_then(Value::exact::<crate::Coroutine>);
                coroutine.is_some_and(|coroutine| coroutine.core.state.get() == GeneratorState::Created)
                    && (self.needs_no_profile() || instr.saw(seen::FALLEN))
                    && self.produce::<0>(self.acquire(operand))
            }
            Op::BuildTuple => self.produce::<0>(Some(build_tuple(vm, self.frame, instr))),
            Op::BuildList => self.produce::<0>(Some(build_list(vm, self.frame, instr))),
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
                instr.note(seen::RAN);
                self.frame.pc.set(instr);
                // SAFETY: only a generator's frame is resumed.
                let core = unsafe { GeneratorCore::owning(self.frame).unwrap_unchecked() };
                core.state.set(GeneratorState::Suspended);
                core.leave(vm);
                *self = Machine::load(vm);
                self.instr.note(seen::FALLEN);
                self.produce::<0>(item)
            }
            Op::Yield => self.pour().is_some(),
            _ => false,
        }
    }
}
