//! Exceptions that have been raised here before are edges in the graph. The interpreter carries any other.

use std::mem::offset_of;

use imugi_bytecode::flags;
use imugi_core::{Exception, HandledException, Object, Type, Vm, exc};
use imugi_interpreter::body::seen;
use imugi_ir::{Condition, Effects, Exit, IntOp, Node, Op, Repr, Terminator, Width};

use super::emit::{NULLABLE, POINTER, place};
use super::{Builder, Path, Scope, flow, region};
use crate::exit::Reason;
use crate::helpers;

impl Builder<'_> {
    /// Whether compiled code takes an exception from the current instruction to its handler, or out of the function.
    pub(super) fn can_unwind(&self) -> bool {
        let Scope { body, index, .. } = self.scope;
        let is_caught_here = body.origins[index].handler.is_some();
        self.instr().saw(seen::RAISED)
            && if is_caught_here {
                self.scope.caller.is_none()
            } else {
                !self.scope.ends_loop
                    && !body.code().has_flag(flags::GENERATOR | flags::COROUTINE | flags::ASYNC_GENERATOR)
            }
    }

    fn leave_raising(&mut self) {
        let exit = Exit { state: self.snapshot(), reason: Reason::Unwinding as u32 };
        self.graph.terminate(self.path.block, Terminator::Exit(exit));
    }

    /// Ends a path on which the current instruction has raised.
    pub(super) fn unwind(&mut self) {
        let (body, index, vm) = (self.scope.body, self.scope.index, self.pure(Op::Vm, &[]));
        let effects = Effects::Writes(1 << region::RUNTIME.0);
        if !self.can_unwind() {
            return self.leave_raising();
        } else if let Some(handler) = flow::hot_handler(body, index) {
            let (frame, offset) = (self.pure(Op::Frame, &[]), body.origins[index].bytecode_index);
            let position = self.int(offset.into());
            let exception = self.call_leaf(helpers::catch as _, effects, POINTER, &[vm, frame, position]);
            let (first, null, offset) =
                (body.local_count + handler.depth as usize, self.null(), self.constant(&offset.into()));
            self.path.registers[first..].fill(null);
            self.path.registers[first] = offset;
            self.path.registers[first + usize::from(handler.wants_offset)] = exception;
            return self.jump(handler.target as usize);
        } else if let Some(has_object) = self.has_frame_object() {
            let unobserved = self.fork(has_object);
            self.leave_raising();
            self.path = unobserved;
        }
        let variables = self.path.registers[..body.local_count].to_vec();
        let arguments = [vm, self.scope.function, self.address(body), self.int(index as i64), self.lend(&variables)];
        self.call_leaf(helpers::record_frame as _, effects, Repr::Void, &arguments);
        let nothing = self.null();
        match self.scope.caller {
            Some(_) => self.scope.raises.push(Path { registers: vec![nothing], ..self.path.clone() }),
            None => self.graph.terminate(self.path.block, Terminator::Return(nothing)),
        }
    }

    /// Builds `raise StopIteration` as a jump, if that only ends the caller's loop.
    pub(super) fn stops_loop(&mut self, raised: Node) -> bool {
        let is_stop = self.value_of(raised).is_some_and(|class| class.word() == exc::StopIteration.address() as u64);
        let stops = is_stop && self.scope.ends_loop && self.scope.body.origins[self.scope.index].handler.is_none();
        if stops {
            self.release_variables(self.scope.body.list(self.instr())[0], raised);
            let nothing = self.null();
            self.scope.yields.push(Path { registers: vec![nothing], ..self.path.clone() });
        }
        stops
    }

    /// Puts a value in the thread's record of the exception being handled, and gives what was there.
    pub(super) fn exchange_handled(&mut self, value: Node) -> Node {
        let vm = self.pure(Op::Vm, &[]);
        let record = self.load_word(vm, offset_of!(Vm, handled), region::VOLATILE, Repr::Int);
        let field = place(offset_of!(HandledException, value), Width::Word, region::VOLATILE);
        let old = self.append(Op::Take(field), NULLABLE, &[record], None);
        self.append(Op::Store(field), Repr::Void, &[record, value], None);
        old
    }

    /// Whether an exception matches a clause that names constant classes.
    pub(super) fn matches_clause(&mut self, clause: Node, exception: Node) -> Option<Node> {
        let classes = self.known_items(clause).unwrap_or_else(|| vec![clause]);
        let is_valid = |class: &Node| {
            self.value_of(*class).is_some_and(|class| class.downcast().is_some_and(Type::has_layout::<Exception>))
        };
        classes.iter().all(is_valid).then_some(())?;
        let (actual, never) = (self.class_node(exception), self.int(0));
        Some(classes.into_iter().fold(never, |truth, class| {
            let is_match = self.call_leaf(helpers::is_subtype as _, Effects::Writes(0), Repr::Int, &[actual, class]);
            let is_match = self.compare_with(Condition::NotEqual, is_match, 0);
            self.int_op(IntOp::Or, truth, is_match)
        }))
    }
}
