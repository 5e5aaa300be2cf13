//! Completing instructions, branching, raising, returning and yielding.

use std::mem::offset_of;

use imugi_core::{Value, Vm};
use imugi_interpreter::GeneratorCore;
use imugi_interpreter::body::{Instr, Op as Bytecode, Operand, seen};
use imugi_interpreter::frame::{Continuation, Frame};
use imugi_interpreter::{GeneratorState, run};
use imugi_ir::{Call, Effects, Exit, Kinds, Node, Op, Repr, Terminator, Width};

use super::emit::{NULLABLE, OBJECT, POINTER, region, register_place};
use super::{Builder, Path, flow};
use crate::exit::Reason;
use crate::helpers;

impl Builder<'_> {
    pub(super) fn jump(&mut self, target: usize) {
        self.scope.arrivals.entry(target).or_default().push(self.path.clone());
    }

    pub(super) fn clear(&mut self, operand: Operand) {
        let null = self.null();
        self.assign(operand, null);
    }

    pub(super) fn assign(&mut self, dst: Operand, value: Node) {
        if let Some(register) = dst.as_register() {
            self.path.registers[register] = value;
        }
    }

    pub(super) fn release_inputs(&mut self) {
        let body = self.scope.body;
        body.inputs(self.instr()).iter().filter(|input| input.is_consumed()).for_each(|&input| self.clear(input));
    }

    /// Goes on to the next instruction.
    pub(super) fn proceed(&mut self) {
        self.scope.finished.push(self.path.clone());
    }

    /// Completes an instruction that has no result.
    pub(super) fn done(&mut self) {
        self.release_inputs();
        self.proceed();
    }

    /// Completes the instruction with what `run::evaluate` would give.
    pub(super) fn finish(&mut self, result: Node) {
        let instr = self.instr();
        match instr.op {
            Bytecode::CompareJump | Bytecode::JumpIf => {
                let truth = self.is_value(result, &true.into());
                return self.split(truth, instr.sense());
            }
            Bytecode::ForIter => {
                let is_exhausted = self.is_value(result, &run::exhausted());
                let otherwise = self.fork(is_exhausted);
                self.jump(flow::jump_target(self.scope.body, self.scope.index));
                self.path = otherwise;
            }
            Bytecode::Unpack => return self.spread_tuple(result),
            _ => {}
        }
        self.release_inputs();
        if matches!(instr.op, Bytecode::GetMethod | Bytecode::GetSuperMethod) {
            self.clear(instr.args[2]);
        }
        self.assign(instr.dst, result);
        if instr.op == Bytecode::Send {
            let vm = self.pure(Op::Vm, &[]);
            let is_finished = self.load(vm, offset_of!(Vm, delegate_finished), Width::U8, region::VOLATILE, Repr::Int);
            let otherwise = self.fork(is_finished);
            self.jump(flow::jump_target(self.scope.body, self.scope.index));
            self.path = otherwise;
        }
        self.proceed();
    }

    /// Whether the instruction's profile lets a way out of it be left to the interpreter.
    pub(super) fn is_cold(&self, way: u16) -> bool {
        self.prunes && !self.instr().saw(way | seen::FAILED_AGAIN)
    }

    /// Completes a test or a branch with its condition. The instruction has had no effect so far.
    pub(super) fn decide(&mut self, truth: Node) {
        let instr = self.instr();
        if !instr.is_branch() {
            let truth = if instr.op == Bytecode::Compare || instr.sense() { truth } else { self.not(truth) };
            let result = self.box_bool(truth);
            return self.finish(result);
        }
        let (never_taken, never_fell) = (self.is_cold(seen::TAKEN), self.is_cold(seen::FALLEN));
        if never_taken == never_fell {
            return self.split(truth, instr.sense());
        }
        self.append(Op::Guard(instr.sense() == never_fell), Repr::Void, &[truth], Some(Reason::Unprofiled));
        self.release_inputs();
        if never_taken { self.proceed() } else { self.jump(flow::jump_target(self.scope.body, self.scope.index)) }
    }

    fn split(&mut self, truth: Node, jumps_if: bool) {
        self.release_inputs();
        let mut other = self.fork(truth);
        if !jumps_if {
            std::mem::swap(&mut self.path, &mut other);
        }
        self.jump(flow::jump_target(self.scope.body, self.scope.index));
        self.path = other;
        self.proceed();
    }

    /// Makes a call that may run any code, with the registers as they are now. If it raises, control goes to a hot
    /// handler, and otherwise to the interpreter. `after_call` runs before anything else, on both paths.
    pub(super) fn reenter(
        &mut self,
        operands: &[Node],
        consumes: u8,
        reason: Reason,
        after_call: fn(&mut Self),
    ) -> Node {
        let (body, index) = (self.scope.body, self.scope.index);
        let handler = flow::hot_handler(body, index).filter(|_| self.scope.caller.is_none());
        let call = Call { effects: Effects::Reenters { checked: handler.is_none() }, consumes, borrowed_result: false };
        let exit = Exit { state: self.snapshot(), reason: reason as u32 };
        let result = self.graph.append(
            self.path.block,
            Op::Call(call),
            if handler.is_none() { OBJECT } else { NULLABLE },
            operands,
            Some(exit),
        );
        after_call(self);
        self.needs_poll = true;
        if let Some(handler) = handler {
            let has_raised = self.is_kind(result, Kinds::NULL);
            let otherwise = self.fork(has_raised);
            let (vm, frame, offset) =
                (self.pure(Op::Vm, &[]), self.pure(Op::Frame, &[]), body.origins[index].bytecode_index);
            let position = self.int(offset.into());
            let exception = self.call_leaf(
                helpers::catch as _,
                Effects::Writes(1 << region::RUNTIME.0),
                POINTER,
                &[vm, frame, position],
            );
            let (first, null, offset) =
                (body.local_count + handler.depth as usize, self.null(), self.constant(&offset.into()));
            self.path.registers[first..].fill(null);
            self.path.registers[first] = offset;
            self.path.registers[first + usize::from(handler.wants_offset)] = exception;
            self.jump(handler.target as usize);
            self.path = otherwise;
        }
        result
    }

    /// Completes the instruction by calling a function that gives its result.
    pub(super) fn finish_by_calling(&mut self, function: *const (), arguments: &[Node]) {
        let operands = [&[self.address(function)], arguments].concat();
        let result = self.reenter(&operands, 0, Reason::AfterCall, |_| ());
        if self.instr().falls_through() { self.finish(result) } else { self.leave(Reason::Raised) }
    }

    /// Runs the instruction as the interpreter's slow path would.
    pub(super) fn generic(&mut self) {
        let instr = self.instr();
        let inputs: Vec<Node> = self.scope.body.inputs(instr).iter().map(|&operand| self.operand(operand)).collect();
        let (vm, address, count) = (self.pure(Op::Vm, &[]), self.address(instr), self.int(inputs.len() as i64));
        match instr.op {
            Bytecode::Call => {
                let (names, array) = (self.operand(instr.args[1]), self.lend(&inputs));
                return self.finish_by_calling(helpers::call as _, &[vm, array, count, names]);
            }
            Bytecode::GetAttr => {
                return self.finish_by_calling(helpers::get_attribute as _, &[vm, address, inputs[0], inputs[1]]);
            }
            Bytecode::GetMethod => {
                let method = self.call_leaf(
                    helpers::find_method as _,
                    Effects::Writes(0),
                    NULLABLE,
                    &[vm, inputs[0], inputs[1]],
                );
                let is_missing = self.is_kind(method, Kinds::NULL);
                let otherwise = self.fork(is_missing);
                self.finish_by_calling(helpers::get_attribute as _, &[vm, address, inputs[0], inputs[1]]);
                self.path = otherwise;
                return self.finish_method(method, inputs[0]);
            }
            _ => {}
        }
        let array = self.lend(&inputs);
        self.finish_by_calling(helpers::evaluator(instr.op), &[vm, address, array, count]);
    }

    pub(super) fn control(&mut self, instr: &Instr, inputs: &[Node]) {
        let polls = instr.op == Bytecode::Loop || instr.op == Bytecode::Enter && self.scope.caller.is_none();
        if polls {
            self.append(Op::Poll, Repr::Void, &[], Some(Reason::Interrupt));
        }
        match instr.op {
            Bytecode::Loop | Bytecode::Jump => self.jump(flow::jump_target(self.scope.body, self.scope.index)),
            Bytecode::JumpIfNone => {
                let is_none = self.is_value(inputs[0], &Value::none());
                self.decide(is_none);
            }
            Bytecode::Move => self.finish(inputs[0]),
            Bytecode::CheckBound => {
                self.guard_bound(inputs[0]);
                self.proceed();
            }
            Bytecode::Reraise => self.leave(Reason::Raised),
            _ => self.proceed(),
        }
    }

    /// Checks, while the callee's frame can still be rebuilt, that its caller will accept the result as it is.
    fn check_result(&mut self, result: Node) {
        match (self.scope.continuation, self.scope.called_by.map(|instr| instr.op)) {
            (Continuation::Construct, _) => {
                let is_none = self.is_value(result, &Value::none());
                self.guard(is_none, Reason::Type);
            }
            (
                _,
                Some(
                    Bytecode::Compare | Bytecode::CompareJump | Bytecode::Truth | Bytecode::JumpIf | Bytecode::Contains,
                ),
            ) => self.require_type::<imugi_core::Bool>(result),
            (_, Some(Bytecode::Add | Bytecode::Sub | Bytecode::Mul | Bytecode::Divide | Bytecode::Binary)) => {
                let has_declined = self.is_value(result, &Value::not_implemented());
                self.guard_not(has_declined, Reason::Type);
            }
            _ => {}
        }
    }

    fn check_unobserved(&mut self) {
        if self.scope.caller.is_some() || !self.assumptions.checks_frame_object {
            return;
        }
        let frame = self.pure(Op::Frame, &[]);
        let object = self.load_word(frame, offset_of!(Frame, object), region::VOLATILE, Repr::Int);
        let has_object = self.compare_with(imugi_ir::Condition::NotEqual, object, 0);
        let unobserved = self.fork(has_object);
        let is_shed = self.call_leaf(helpers::shed_frame_object as _, Effects::Writes(0), Repr::Int, &[frame]);
        self.guard(is_shed, Reason::Observed);
        self.merge(vec![self.path.clone(), unobserved]);
    }

    pub(super) fn return_value(&mut self, result: Node) {
        self.check_result(result);
        self.check_unobserved();
        // The variables die here, while there is still a state in which to run their finalisers.
        let null = self.null();
        self.path.registers.fill(null);
        self.assign(self.instr().args[0], result);
        (self.scope.state, self.needs_poll) = (None, false);
        self.boundary();
        self.hand_back(result);
    }

    fn hand_back(&mut self, result: Node) {
        match self.scope.caller {
            Some(_) => self.scope.returns.push(Path { registers: vec![result], ..self.path.clone() }),
            None => self.graph.terminate(self.path.block, Terminator::Return(result)),
        }
    }

    pub(super) fn return_generator(&mut self) {
        if imugi_interpreter::OriginDepth::was_ever_tracked()
            && self.scope.body.code().has_flag(imugi_bytecode::flags::COROUTINE)
        {
            return self.leave(Reason::Observed);
        }
        self.check_unobserved();
        let (vm, body, index) =
            (self.pure(Op::Vm, &[]), self.address(self.scope.body), self.int(self.scope.index as i64));
        let generator = self.call_leaf(
            GeneratorCore::create as _,
            Effects::Writes(0),
            Repr::Object(Kinds::MORTAL),
            &[vm, self.scope.function, body, index],
        );
        if self.scope.body.code().has_flag(imugi_bytecode::flags::COROUTINE) {
            self.allocated.insert(generator, <imugi_interpreter::Coroutine as imugi_core::Object>::type_object());
        }
        for (register, value) in self
            .path
            .registers
            .clone()
            .into_iter()
            .enumerate()
            .filter(|(_, value)| self.graph.bits(*value) != Some(0))
            .collect::<Vec<_>>()
        {
            self.append(
                Op::Store(register_place(GeneratorCore::FRAME_OFFSET, register)),
                Repr::Void,
                &[generator, value],
                None,
            );
        }
        self.hand_back(generator);
    }

    /// Puts the registers back in the generator's frame.
    pub(super) fn yield_value(&mut self, item: Node) {
        if self.scope.caller.is_some() || self.taken.is_empty() {
            return self.leave(Reason::Unprofiled);
        }
        self.release_inputs();
        let frame = self.pure(Op::Frame, &[]);
        for (register, value) in self.path.registers.clone().into_iter().enumerate() {
            if value != self.taken[register] {
                self.append(Op::Store(register_place(0, register)), Repr::Void, &[frame, value], None);
            } else if self.graph.bits(value).is_none() {
                self.append(Op::Give, Repr::Void, &[value], None);
            }
        }
        let (pc, suspended) = (self.address(self.instr()), self.int(GeneratorState::Suspended as i64));
        self.store(frame, offset_of!(Frame, pc), Width::Word, region::VOLATILE, pc);
        self.store(frame, GeneratorCore::STATE_FROM_FRAME as usize, Width::U8, region::VOLATILE, suspended);
        self.hand_back(item);
    }
}
