//! Completing instructions, branching, raising and returning.

use std::mem::offset_of;

use imugi_core::{Value, Vm};
use imugi_interpreter::body::{Instr, Op as Bytecode, Operand, seen};
use imugi_interpreter::frame::Frame;
use imugi_interpreter::{GeneratorState, run};
use imugi_ir::{Call, Effects, Exit, Kinds, Node, Op, Repr, Terminator, Width};

use super::emit::{NULLABLE, OBJECT, region};
use super::{Builder, Path, flow};
use crate::exit::Reason;
use crate::helpers;
use crate::observer::Decision;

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

    /// The same, with a condition that is known.
    pub(super) fn settle(&mut self, truth: bool) {
        let instr = self.instr();
        if !instr.is_branch() {
            let result = self.constant(&(truth == instr.sense()).into());
            return self.finish(result);
        }
        self.release_inputs();
        if truth == instr.sense() {
            self.jump(flow::jump_target(self.scope.body, self.scope.index))
        } else {
            self.proceed()
        }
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

    /// Makes a call that may run any code, with the registers as they are now. `after_call` runs before anything else,
    /// whether or not it raises.
    pub(super) fn reenter(
        &mut self,
        operands: &[Node],
        consumes: u8,
        reason: Reason,
        after_call: fn(&mut Self),
    ) -> Node {
        let unwinds = self.can_unwind();
        let call = Call { effects: Effects::Reenters { checked: !unwinds }, consumes, borrowed_result: false };
        let exit = Exit { state: self.snapshot(), reason: reason as u32 };
        let result = self.graph.append(
            self.path.block,
            Op::Call(call),
            if unwinds { NULLABLE } else { OBJECT },
            operands,
            Some(exit),
        );
        after_call(self);
        self.needs_poll = true;
        if unwinds {
            let has_raised = self.is_kind(result, Kinds::NULL);
            let otherwise = self.fork(has_raised);
            self.unwind();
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
        self.note(Decision::Dynamic);
        let (instr, inputs) = (self.instr(), self.inputs());
        let (vm, address, count) = (self.pure(Op::Vm, &[]), self.address(instr), self.int(inputs.len() as i64));
        match (instr.op, &inputs[..]) {
            (Bytecode::Call, _) => {
                let (names, array) = (self.operand(instr.args[1]), self.lend(&inputs));
                self.finish_by_calling(helpers::call as _, &[vm, array, count, names]);
            }
            (Bytecode::Runtime, _) => {
                let array = self.lend(&inputs);
                self.finish_by_calling(instr.routine().entry() as _, &[vm, array, count]);
            }
            (Bytecode::GetAttr, &[subject, name]) => {
                self.finish_by_calling(helpers::get_attribute as _, &[vm, subject, name])
            }
            (Bytecode::SetAttr, &[subject, name, value]) => {
                self.finish_by_calling(helpers::set_attribute as _, &[vm, subject, name, value])
            }
            (Bytecode::GetMethod, &[subject, name]) => {
                let method = self.call_reader(helpers::find_method as _, &[vm, subject, name]);
                let is_missing = self.is_kind(method, Kinds::NULL);
                let otherwise = self.fork(is_missing);
                self.finish_by_calling(helpers::get_attribute as _, &[vm, subject, name]);
                self.path = otherwise;
                self.finish_method(method, subject);
            }
            (Bytecode::ForIter, &[iterator]) => {
                self.finish_by_calling(helpers::next_item as _, &[vm, address, iterator])
            }
            (Bytecode::Send, &[receiver, value]) => {
                self.finish_by_calling(helpers::send as _, &[vm, address, receiver, value])
            }
            _ => {
                let array = self.lend(&inputs);
                self.finish_by_calling(helpers::evaluator(instr.op), &[vm, address, array, count]);
            }
        }
    }

    fn count_visit(&mut self, instr: &Instr) {
        let counter = self.address(instr.entry_point().visit_base.as_ptr());
        let count = self.load_word(counter, 0, region::VOLATILE, Repr::Int);
        let count = self.add_constant(count, 1);
        self.store(counter, 0, Width::Word, region::VOLATILE, count);
    }

    pub(super) fn control(&mut self, instr: &Instr, inputs: &[Node]) {
        let polls = instr.op == Bytecode::Loop || instr.op == Bytecode::Enter && self.scope.caller.is_none();
        if polls {
            self.append(Op::Poll, Repr::Void, &[], Some(Reason::Interrupt));
        }
        if self.counts_visits && matches!(instr.op, Bytecode::Loop | Bytecode::Enter) {
            self.count_visit(instr);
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
            Bytecode::Reraise if instr.sense() => {
                let arguments = [self.pure(Op::Vm, &[]), inputs[0], inputs[1], self.int(0)];
                let is_passed = self.ask(helpers::is_instance as _, &arguments);
                self.guard(is_passed, Reason::Raised);
                self.proceed();
            }
            Bytecode::Reraise => self.leave(Reason::Raised),
            _ => self.proceed(),
        }
    }

    /// Whether the unit's own frame has an object, if this is that frame and it might.
    pub(super) fn has_frame_object(&mut self) -> Option<Node> {
        (self.scope.caller.is_none() && self.assumptions.checks_frame_object).then_some(())?;
        let frame = self.pure(Op::Frame, &[]);
        let object = self.load_word(frame, offset_of!(Frame, object), region::VOLATILE, Repr::Int);
        Some(self.compare_with(imugi_ir::Condition::NotEqual, object, 0))
    }

    pub(super) fn check_unobserved(&mut self) {
        let Some(has_object) = self.has_frame_object() else { return };
        let (unobserved, frame) = (self.fork(has_object), self.pure(Op::Frame, &[]));
        let is_shed = self.call_leaf(helpers::shed_frame_object as _, Effects::Writes(0), Repr::Int, &[frame]);
        self.guard(is_shed, Reason::Observed);
        self.merge(vec![self.path.clone(), unobserved]);
    }

    /// The variables die before the frame's last instruction, while there is a state in which to run their finalisers.
    pub(super) fn release_variables(&mut self, operand: Operand, input: Node) {
        let null = self.null();
        self.path.registers.fill(null);
        self.assign(operand, input);
        (self.scope.state, self.needs_poll) = (None, false);
        self.boundary();
    }

    pub(super) fn return_value(&mut self, result: Node) {
        self.check_result(result);
        self.check_unobserved();
        self.release_variables(self.instr().args[0], result);
        self.scope.generator.inspect(|&generator| self.set_state(generator, GeneratorState::Finished));
        self.hand_back(result);
    }

    pub(super) fn hand_back(&mut self, result: Node) {
        match self.scope.caller {
            Some(_) => self.scope.returns.push(Path { registers: vec![result], ..self.path.clone() }),
            None => self.graph.terminate(self.path.block, Terminator::Return(result)),
        }
    }
}
