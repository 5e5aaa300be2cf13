//! What each bytecode instruction becomes.

use imugi_bytecode::operand::{binary, compare, intrinsic1};
use imugi_bytecode::{Instruction, Opcode};
use imugi_core::{BinaryOp, Object, Special, Value, exc};

use super::{Outcome, Translator};
use crate::body::{Op, Operand, detail};
use crate::runtime::{Routine, names};

const OUT_OF_RANGE: &str = "an argument is out of range";

fn sense(truth: bool) -> u8 {
    if truth { detail::SENSE } else { 0 }
}

impl Translator<'_> {
    #[inline(always)]
    fn name(&mut self, index: u32) -> Outcome<Operand> {
        Ok(self.constant(self.code.names().items().get(index as usize).ok_or(OUT_OF_RANGE)?.clone()))
    }

    fn number(&mut self, number: u32) -> Operand {
        self.constant(number.into())
    }

    fn local(&self, index: u32) -> Outcome<Operand> {
        ((index as usize) < self.variable_count).then(|| Operand::register(index as usize)).ok_or(OUT_OF_RANGE)
    }

    /// A free variable's index in the closure.
    fn free_index(&self, index: u32) -> Outcome<i32> {
        let (count, free) = (self.code.variable_count(), self.code.free_count());
        (index as usize + free)
            .checked_sub(count)
            .filter(|&index| index < free)
            .map(|index| index as i32)
            .ok_or(OUT_OF_RANGE)
    }

    /// Pushes a variable's register, which for a free variable means its cell.
    fn load_variable(&mut self, index: u32) -> Outcome {
        if let Ok(local) = self.local(index) {
            self.stack.push(local);
        } else {
            self.emit(Op::LoadFreeCell, 0, &[]).x = self.free_index(index)?;
            self.push_result();
        }
        Ok(())
    }

    fn load_cell_content(&mut self, index: u32) -> Outcome {
        self.pop::<0>()?;
        match self.local(index) {
            Ok(cell) => self.emit(Op::LoadCell, 0, &[cell]).x = index as i32,
            Err(_) => self.emit(Op::LoadFree, 0, &[]).x = self.free_index(index)?,
        }
        self.push_result();
        Ok(())
    }

    fn store_cell_content(&mut self, index: u32) -> Outcome {
        self.load_variable(index)?;
        let [value, cell] = self.pop()?;
        self.emit(Op::StoreCell, 0, &[cell, value]);
        Ok(())
    }

    fn check_bound(&mut self, index: u32) -> Outcome<Operand> {
        let local = self.local(index)?;
        self.pop::<0>()?;
        self.emit(Op::CheckBound, 0, &[local]).x = index as i32;
        Ok(local)
    }

    fn push_function(&mut self) {
        self.emit(Op::LoadFunction, 0, &[]);
        self.push_result();
    }

    fn push_namespace(&mut self) -> Outcome {
        if self.has_namespace {
            self.stack.push(Operand::register(self.variable_count));
            return Ok(());
        }
        self.push_function();
        self.compute(Routine::GlobalsOf, 1, &[])
    }

    fn load_global(&mut self, index: u32) -> Outcome {
        let ([], name) = (self.pop()?, self.name(index)?);
        self.emit(Op::LoadGlobal, 0, &[name]);
        self.push_result();
        Ok(())
    }

    /// Pops `COUNT` entries as an instruction's inputs, and pushes its result.
    fn simple<const COUNT: usize>(&mut self, op: Op, detail: u8) -> Outcome {
        let inputs = self.pop::<COUNT>()?;
        self.emit(op, detail, &inputs);
        self.push_result();
        Ok(())
    }

    /// Adds `count` entries to the container that is `depth` below them.
    fn add_to(&mut self, routine: Routine, count: usize, depth: u32) -> Outcome {
        self.pop::<0>()?;
        self.runtime(routine, &[self.peek(count + depth as usize)?], count, &[])
    }

    /// Pushes copies of the entries at these depths, to be a runtime call's inputs.
    fn copy(&mut self, depths: &[usize]) -> Outcome {
        for (pushed, &depth) in depths.iter().enumerate() {
            self.stack.push(self.peek(depth + pushed)?);
        }
        Ok(())
    }

    fn swap(&mut self, depth: usize) -> Outcome {
        self.peek(depth)?;
        let length = self.stack.len();
        self.stack.swap(length - depth, length - 1);
        Ok(())
    }

    /// Takes back the test that has just made the top entry, so that a branch can do it itself.
    fn retract_test(&mut self, wanted: impl Fn(Op, u8) -> bool) -> Option<u8> {
        let top = *self.stack.last().filter(|top| !self.stack[..self.stack.len() - 1].contains(top))?;
        let test = self.producer(top.consumed()).filter(|test| wanted(test.op, test.detail))?;
        let (inputs, count, detail) = (test.args, if test.op == Op::Compare { 2 } else { 1 }, test.detail);
        self.instrs.pop();
        self.note_retraction();
        self.origin = self.origins.pop()?;
        self.stack.pop();
        self.stack.extend(inputs[..count].iter().map(|input| Operand(input.offset() as i32)));
        Some(detail)
    }

    fn branch_on_truth(&mut self, mut when: bool, target: i32) -> Outcome {
        if let Some(test) = self.retract_test(|op, _| op == Op::Truth) {
            when = when == (test & detail::SENSE != 0);
        }
        match self.retract_test(|op, _| op == Op::Compare) {
            Some(test) => {
                let inputs = self.pop_for_branch::<2>()?;
                let op = imugi_core::CompareOp::ALL[usize::from(test & detail::OPERATOR)];
                let jumps_on = |ordering: i32| i32::from(op.holds(Some(ordering.cmp(&1))) == when) << ordering;
                let outcomes = Operand((0..3).map(jumps_on).sum());
                self.emit(Op::CompareJump, test | detail::TO_BOOL | sense(when), &[inputs[0], inputs[1], outcomes]).x =
                    target;
            }
            None => {
                let inputs = self.pop_for_branch::<1>()?;
                self.emit(Op::JumpIf, sense(when), &inputs).x = target;
            }
        }
        Ok(())
    }

    fn binary(&mut self, arg: u32) -> Outcome {
        if arg >= binary::SUBSCRIPT {
            return if arg == binary::SUBSCRIPT { self.simple::<2>(Op::GetItem, 0) } else { Err(OUT_OF_RANGE) };
        }
        let operator = BinaryOp::ALL[(arg % binary::INPLACE) as usize];
        let op = match operator {
            BinaryOp::Add => Op::Add,
            BinaryOp::Sub => Op::Sub,
            BinaryOp::Mul => Op::Mul,
            BinaryOp::TrueDiv => Op::Divide,
            _ => Op::Binary,
        };
        self.simple::<2>(op, operator as u8 | if arg >= binary::INPLACE { detail::IN_PLACE } else { 0 })
    }

    /// Pushes both results of the method look-up just emitted.
    fn push_method(&mut self) {
        self.push_result();
        self.last().args[2] = self.push_temporary();
    }

    fn call(&mut self, count: usize, names: Operand) -> Outcome {
        self.emit_popping(Op::Call, &[], count + 2, &[])?.args[1] = names;
        self.push_result();
        Ok(())
    }

    fn suspend(&mut self, op: Op, is_delegating: bool, inputs: &[Operand]) -> Outcome {
        // The outermost handler only turns `StopIteration` into an error, so closing need not run it.
        let is_generator_wrapper =
            |handler: crate::body::Handler| handler.depth == 0 && handler.wants_offset && !self.is_in_try();
        let can_catch = self.origin.handler.is_some_and(|handler| !is_generator_wrapper(handler));
        if is_delegating && self.events.is_empty() && self.last().op != Op::Send {
            return Err("a delegating yield does not follow its SEND");
        }
        let delegate = self.peek(1).unwrap_or(Operand::NULL);
        let instr = self.emit(op, u8::from(is_delegating), inputs);
        (instr.args[1], instr.x) = (delegate, i32::from(can_catch));
        self.push_result();
        Ok(())
    }

    /// Whether the `RESUME` after the current yield says that it is inside a handler of the program's own.
    fn is_in_try(&self) -> bool {
        let next = self.code.bytecode().as_slice().get((self.origin.bytecode_index as usize + 1) * 2..);
        !matches!(next, Some(&[opcode, arg, ..]) if opcode == Opcode::Resume as u8 && u32::from(arg) & imugi_bytecode::operand::resume::DEPTH_ONE != 0)
    }

    /// `target` is the position of the instruction that this one may jump to.
    pub(super) fn instruction(&mut self, instruction: &Instruction, target: Option<usize>) -> Outcome {
        use Opcode::*;
        let (arg, count, target) = (instruction.arg, instruction.arg as usize, target.unwrap_or(0) as i32);
        match instruction.opcode {
            Nop | NotTaken | Resume | ExtendedArg => {}
            PopTop | PopIter | EndFor => self.drop_top()?,
            PushNull => self.stack.push(Operand::NULL),
            Copy => self.copy(&[count])?,
            Swap => self.swap(count)?,
            EndSend => self.swap(2).and_then(|()| self.drop_top())?,
            LoadConst | LoadSmallInt | LoadCommonConstant => {
                let value = match (instruction.opcode, arg) {
                    (LoadConst, _) => self.code.consts().items().get(count).ok_or(OUT_OF_RANGE)?.clone(),
                    (LoadSmallInt, _) => arg.into(),
                    (_, 0) => exc::AssertionError.ready().into(),
                    (_, 1) => exc::NotImplementedError.ready().into(),
                    (_, 2) => imugi_core::Tuple::type_object().into(),
                    _ => names::original_builtin(if arg == 3 { "all" } else { "any" }),
                };
                let constant = self.constant(value);
                self.stack.push(constant);
            }

            LoadFast | LoadFastBorrow => self.load_variable(arg)?,
            LoadFastLoadFast | LoadFastBorrowLoadFastBorrow => {
                self.load_variable(arg >> 4).and_then(|()| self.load_variable(arg & 15))?
            }
            LoadFastCheck => self.check_bound(arg).map(|local| self.stack.push(local))?,
            LoadFastAndClear | MakeCell => {
                let local = self.local(arg)?;
                self.release_local(local);
                let is_move = instruction.opcode == LoadFastAndClear;
                self.emit(if is_move { Op::Move } else { Op::MakeCell }, 0, &[local.consumed()]).dst = local;
                if is_move {
                    self.push_result();
                }
            }
            StoreFast => self.store_local(self.local(arg)?)?,
            StoreFastLoadFast => self.store_local(self.local(arg >> 4)?).and_then(|()| self.load_variable(arg & 15))?,
            StoreFastStoreFast => {
                self.store_local(self.local(arg >> 4)?).and_then(|()| self.store_local(self.local(arg & 15)?))?
            }
            DeleteFast => {
                let local = self.check_bound(arg)?;
                self.release_local(local);
                self.emit_move(local, Operand::NULL);
            }
            CopyFreeVars => {
                for index in
                    (self.code.variable_count() - self.code.free_count()..self.variable_count).map(|index| index as u32)
                {
                    self.emit(Op::LoadFreeCell, 0, &[]).x = self.free_index(index)?;
                    self.last().dst = self.local(index)?;
                }
            }
            LoadDeref => self.load_cell_content(arg)?,
            StoreDeref => self.store_cell_content(arg)?,
            DeleteDeref => {
                self.load_cell_content(arg).and_then(|()| self.drop_top())?;
                self.stack.push(Operand::NULL);
                self.store_cell_content(arg)?;
            }
            LoadFromDictOrDeref => {
                self.load_variable(arg)?;
                let name = self.constant(self.code.variable_name(count).into());
                self.compute(Routine::LoadFromDictOrCell, 2, &[name])?;
            }

            LoadGlobal => {
                self.load_global(arg >> 1)?;
                self.stack.extend((arg & 1 == 1).then_some(Operand::NULL));
            }
            LoadName if !self.has_namespace => self.load_global(arg)?,
            LoadName | LoadFromDictOrGlobals => {
                if instruction.opcode == LoadName {
                    self.push_namespace()?;
                }
                self.push_function();
                let name = self.name(arg)?;
                self.compute(Routine::LoadName, 2, &[name])?;
            }
            StoreName if self.has_namespace => {
                let name = self.name(arg)?;
                self.runtime(Routine::SetItem, &[Operand::register(self.variable_count), name], 1, &[])?;
            }
            StoreName | StoreGlobal => {
                let ([value], name) = (self.pop()?, self.name(arg)?);
                self.emit(Op::StoreGlobal, 0, &[name, value]);
            }
            DeleteName | DeleteGlobal => {
                if instruction.opcode == DeleteName {
                    self.push_namespace()?;
                } else {
                    self.push_function();
                    self.compute(Routine::GlobalsOf, 1, &[])?;
                }
                let name = self.name(arg)?;
                self.runtime(Routine::DeleteName, &[], 1, &[name])?;
            }
            LoadLocals => self.push_namespace()?,
            SetupAnnotations => {
                self.push_namespace().and_then(|()| self.runtime(Routine::SetupAnnotations, &[], 1, &[]))?
            }
            LoadBuildClass => {
                self.push_function();
                self.compute(Routine::LoadBuildClass, 1, &[])?;
            }
            ImportName => {
                self.push_function();
                let name = self.name(arg)?;
                let namespace = if self.has_namespace {
                    Operand::register(self.variable_count)
                } else {
                    self.constant(Value::none())
                };
                self.compute(Routine::ImportName, 3, &[name, namespace])?;
            }
            ImportFrom => {
                let name = self.name(arg)?;
                self.copy(&[1]).and_then(|()| self.compute(Routine::ImportFrom, 1, &[name]))?;
            }

            BinaryOp => self.binary(arg)?,
            UnaryNegative => self.simple::<1>(Op::Unary, Special::Neg as u8)?,
            UnaryInvert => self.simple::<1>(Op::Unary, Special::Invert as u8)?,
            ToBool => self.simple::<1>(Op::Truth, detail::SENSE)?,
            UnaryNot => {
                let inner = self.retract_test(|op, _| op == Op::Truth).unwrap_or(detail::SENSE);
                self.simple::<1>(Op::Truth, inner ^ detail::SENSE)?;
            }
            CompareOp if arg >> compare::SHIFT <= compare::GE => {
                self.simple::<2>(
                    Op::Compare,
                    (arg >> compare::SHIFT) as u8 | if arg & compare::TO_BOOL != 0 { detail::TO_BOOL } else { 0 },
                )?;
            }
            IsOp => self.simple::<2>(Op::Is, sense(arg == 0))?,
            ContainsOp => self.swap(2).and_then(|()| self.simple::<2>(Op::Contains, sense(arg == 0)))?,

            JumpForward | JumpBackward | JumpBackwardNoInterrupt => {
                self.settle(self.stack.len());
                self.emit(if instruction.opcode == JumpBackward { Op::Loop } else { Op::Jump }, 0, &[]).x = target;
            }
            PopJumpIfTrue | PopJumpIfFalse => self.branch_on_truth(instruction.opcode == PopJumpIfTrue, target)?,
            PopJumpIfNone | PopJumpIfNotNone => {
                let inputs = self.pop_for_branch::<1>()?;
                self.emit(Op::JumpIfNone, sense(instruction.opcode == PopJumpIfNone), &inputs).x = target;
            }
            GetIter => self.simple::<1>(Op::GetIter, 0)?,
            ForIter => {
                self.settle(self.stack.len());
                let iterator = self.peek(1)?;
                self.emit(Op::ForIter, 0, &[iterator]).x = target;
                self.push_result();
            }
            Send => {
                let ([value], receiver) = (self.pop_for_branch()?, self.peek(1)?);
                self.emit(Op::Send, 0, &[receiver, value]).x = target;
                self.push_result();
            }
            YieldValue => {
                let inputs = self.pop_for_branch::<1>()?;
                self.suspend(Op::Yield, arg != 0, &inputs)?;
            }
            ReturnGenerator if self.stack.is_empty() => self.suspend(Op::ReturnGenerator, false, &[])?,
            ReturnValue => {
                while self.stack.len() > 1 {
                    self.swap(2).and_then(|()| self.drop_top())?;
                }
                let inputs = self.pop::<1>()?;
                self.emit(Op::Return, 0, &inputs);
            }
            GetYieldFromIter => {
                let in_coroutine =
                    self.code.has_flag(imugi_bytecode::flags::COROUTINE | imugi_bytecode::flags::ITERABLE_COROUTINE);
                let in_coroutine = self.constant(in_coroutine.into());
                self.compute(Routine::YieldFromIterator, 1, &[in_coroutine])?;
            }
            GetAwaitable => {
                let place = self.number(arg);
                self.compute(Routine::Awaitable, 1, &[place])?;
            }
            GetAiter => self.compute(Routine::AsyncIterator, 1, &[])?,
            GetAnext => self.copy(&[1]).and_then(|()| self.compute(Routine::AsyncNext, 1, &[]))?,

            LoadAttr => {
                let ([object], name) = (self.pop()?, self.name(arg >> 1)?);
                self.emit(if arg & 1 == 1 { Op::GetMethod } else { Op::GetAttr }, 0, &[object, name]);
                if arg & 1 == 1 { self.push_method() } else { self.push_result() }
            }
            LoadSuperAttr => {
                let name = self.name(arg >> 2)?;
                self.emit_popping(Op::GetSuperMethod, &[], 3, &[name])?.detail = (arg & 3) as u8;
                if arg & 1 == 1 { self.push_method() } else { self.push_result() }
            }
            StoreAttr => {
                let ([value, object], name) = (self.pop()?, self.name(arg)?);
                self.emit(Op::SetAttr, 0, &[object, name, value]);
            }
            DeleteAttr => self.name(arg).and_then(|name| self.runtime(Routine::DeleteAttribute, &[], 1, &[name]))?,
            LoadSpecial => {
                let which = self.number(arg);
                self.compute(Routine::ContextMethod, 1, &[which])?;
                self.stack.push(Operand::NULL);
            }
            StoreSubscr => {
                let [value, container, key] = self.pop()?;
                self.emit(Op::SetItem, 0, &[container, key, value]);
            }
            DeleteSubscr => self.runtime(Routine::DeleteItem, &[], 2, &[])?,
            BinarySlice => self.compute(Routine::GetSlice, 3, &[])?,
            StoreSlice => self.runtime(Routine::SetSlice, &[], 4, &[])?,

            BuildTuple | BuildList => {
                let op = if instruction.opcode == BuildTuple { Op::BuildTuple } else { Op::BuildList };
                self.emit_popping(op, &[], count, &[])?;
                self.push_result();
            }
            BuildSet => self.compute(Routine::BuildSet, count, &[])?,
            BuildMap => self.compute(Routine::BuildDict, count * 2, &[])?,
            BuildSlice if count >= 2 => self.compute(Routine::BuildSlice, count, &[])?,
            BuildString => self.compute(Routine::BuildString, count, &[])?,
            BuildTemplate => self.compute(Routine::BuildTemplate, 2, &[])?,
            BuildInterpolation => {
                let spec = self.constant(imugi_core::Str::empty().into());
                self.stack.extend((arg & 1 == 0).then_some(spec));
                let conversion = self.number(arg >> 2);
                self.stack.push(conversion);
                self.swap(2).and_then(|()| self.compute(Routine::BuildInterpolation, 4, &[]))?;
            }
            ListAppend => {
                let ([item], list) = (self.pop()?, self.peek(count)?);
                self.emit(Op::ListAppend, 0, &[list, item]);
            }
            ListExtend => self.add_to(Routine::ExtendList, 1, arg)?,
            SetAdd => self.add_to(Routine::AddToSet, 1, arg)?,
            SetUpdate => self.add_to(Routine::UpdateSet, 1, arg)?,
            MapAdd => self.add_to(Routine::SetItem, 2, arg)?,
            DictUpdate => self.add_to(Routine::UpdateDict, 1, arg)?,
            DictMerge => self.copy(&[count + 4]).and_then(|()| self.add_to(Routine::MergeKeywords, 2, arg))?,
            UnpackSequence => self.unpack(count)?,
            UnpackEx => {
                let counts = [self.number(arg & 0xff), self.number(arg >> 8)];
                self.compute(Routine::UnpackStarred, 1, &counts)?;
                self.unpack((count & 0xff) + 1 + (count >> 8))?;
            }
            FormatSimple => self.compute(Routine::Format, 1, &[])?,
            FormatWithSpec => self.compute(Routine::Format, 2, &[])?,
            ConvertValue => {
                let conversion = self.number(arg);
                self.compute(Routine::Convert, 1, &[conversion])?;
            }

            Call => self.call(count, Operand::NULL)?,
            CallKw => {
                let names = self
                    .stack
                    .pop()
                    .filter(|names| names.as_register().is_none())
                    .ok_or("keyword names are not constant")?;
                let tuple = self.constants[(-names.offset() / 8 - 1) as usize]
                    .as_ref()
                    .and_then(Value::exact::<imugi_core::Tuple>);
                let is_valid = |names: &&imugi_core::Tuple| {
                    (1..=count).contains(&names.len())
                        && names.items().iter().all(|name| name.exact::<imugi_core::Str>().is_some())
                };
                let interned = tuple.filter(is_valid).ok_or("keyword names are invalid")?.items().iter();
                // Interning a constant for good keeps its address, so that binding can compare addresses first.
                interned.filter_map(Value::exact::<imugi_core::Str>).for_each(|name| _ = name.to_name());
                self.call(count, names)?;
            }
            CallFunctionEx => {
                let has_keywords = self.peek(1)? != Operand::NULL;
                self.copy(&[4, 2, 1][..2 + usize::from(has_keywords)])?;
                self.compute(Routine::CallUnpacked, 2 + usize::from(has_keywords), &[])?;
                (0..4).try_for_each(|_| self.swap(2).and_then(|()| self.drop_top()))?;
            }
            MakeFunction => {
                self.push_function();
                self.compute(Routine::MakeFunction, 2, &[])?;
            }
            SetFunctionAttribute => {
                let which = self.number(arg);
                self.compute(Routine::SetFunctionAttribute, 2, &[which])?;
            }
            CallIntrinsic1 if arg == intrinsic1::UNARY_POSITIVE => self.simple::<1>(Op::Unary, Special::Pos as u8)?,
            CallIntrinsic1 if arg == intrinsic1::IMPORT_STAR => {
                self.push_namespace().and_then(|()| self.compute(Routine::ImportStar, 2, &[]))?
            }
            CallIntrinsic1 if arg == intrinsic1::STOPITERATION_ERROR => {
                let flags = self.number(self.code.fields.flags);
                self.compute(Routine::EscapedStop, 1, &[flags])?;
            }
            CallIntrinsic1 => self.compute(Routine::unary_intrinsic(arg).ok_or(OUT_OF_RANGE)?, 1, &[])?,
            CallIntrinsic2 => self.compute(Routine::binary_intrinsic(arg).ok_or(OUT_OF_RANGE)?, 2, &[])?,

            RaiseVarargs if count == 0 => {
                self.compute(Routine::ActiveException, 0, &[]).and_then(|()| self.reraise(0))?
            }
            RaiseVarargs if count <= 2 => self.runtime(Routine::Raise, &[], count, &[])?,
            Reraise => self.reraise(count)?,
            PushExcInfo => self
                .copy(&[1])
                .and_then(|()| self.compute(Routine::BeginHandling, 1, &[]))
                .and_then(|()| self.swap(2))?,
            PopExcept => self.runtime(Routine::EndHandling, &[], 1, &[])?,
            CheckExcMatch => self.copy(&[2]).and_then(|()| self.compute(Routine::Matches, 2, &[]))?,
            CheckEgMatch => self.compute(Routine::MatchGroup, 2, &[]).and_then(|()| self.spread(2))?,
            WithExceptStart => self.copy(&[5, 1]).and_then(|()| self.compute(Routine::ExitWithException, 2, &[]))?,
            CleanupThrow | EndAsyncFor => {
                let is_throw = instruction.opcode == CleanupThrow;
                let class = self
                    .constant(if is_throw { &exc::StopIteration } else { &exc::StopAsyncIteration }.ready().to_value());
                self.reraise_unless(class)?;
                self.compute(Routine::StopValue, 1, &[])?;
                if is_throw {
                    self.swap(2).and_then(|()| self.drop_top())?;
                } else {
                    self.drop_top().and_then(|()| self.drop_top())?;
                }
            }

            GetLen => self.copy(&[1]).and_then(|()| self.compute(Routine::Length, 1, &[]))?,
            MatchMapping => self.copy(&[1]).and_then(|()| self.compute(Routine::IsMapping, 1, &[]))?,
            MatchSequence => self.copy(&[1]).and_then(|()| self.compute(Routine::IsSequence, 1, &[]))?,
            MatchKeys => self.copy(&[2, 1]).and_then(|()| self.compute(Routine::MatchKeys, 2, &[]))?,
            MatchClass => {
                let positional = self.number(arg);
                self.compute(Routine::MatchClass, 3, &[positional])?;
            }
            _ => return Err("an instruction is not valid here"),
        }
        Ok(())
    }

    /// If `depth` is not zero, the entry that far below the exception says where it was first raised.
    fn reraise(&mut self, depth: usize) -> Outcome {
        let [exception] = self.pop()?;
        let position = if depth == 0 { self.constant(Value::none()) } else { self.peek(depth)? };
        self.emit(Op::Reraise, 0, &[exception, position]);
        Ok(())
    }

    /// Raises the exception on top of the stack again, unless it is an instance of the constant `class`.
    fn reraise_unless(&mut self, class: Operand) -> Outcome {
        let ([], exception) = (self.pop()?, self.peek(1)?);
        self.emit(Op::Reraise, detail::SENSE, &[exception, class]);
        Ok(())
    }
}
