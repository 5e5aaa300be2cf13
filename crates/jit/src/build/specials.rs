//! Special methods and properties: calling them for an instruction, and making its result from theirs.

use imugi_core::{Bool, Native, Obj, Object, Special, Type, Value};
use imugi_interpreter::Function;
use imugi_interpreter::body::{Op as Bytecode, detail};
use imugi_interpreter::frame::Continuation;
use imugi_ir::{Condition, Effects, IntOp, Kinds, Node, Op, Repr};

use super::Builder;
use crate::exit::Reason;
use crate::helpers;

/// What an instruction can take from its callee as it is. Anything else goes through `run::evaluate_rest`.
#[derive(Clone, Default)]
pub enum Expected {
    #[default]
    Anything,
    None,
    Bool,
    Implemented,
    Length,
    Iterator,
    Instance(Obj<Type>),
}

impl Builder<'_> {
    fn expectation(&self) -> Expected {
        use Bytecode::*;
        let instr = self.instr();
        match instr.op {
            Compare if instr.detail & detail::TO_BOOL == 0 => Expected::Implemented,
            Compare | CompareJump | Truth | JumpIf | Contains => Expected::Bool,
            Add | Sub | Mul | Divide | Binary => Expected::Implemented,
            GetIter | Runtime => Expected::Iterator,
            _ => Expected::Anything,
        }
    }

    /// Whether a result is as expected, unless it is sure to be.
    fn meets(&mut self, expected: &Expected, result: Node) -> Option<Node> {
        let known = self.class_of(result);
        Some(match expected {
            Expected::Anything => return None,
            Expected::None => self.is_value(result, &Value::none()),
            Expected::Bool if known.is_some_and(|class| class.is(Bool::declared_type())) => return None,
            Expected::Bool => {
                let [is_true, is_false] = [true, false].map(|truth| self.is_value(result, &truth.into()));
                self.int_op(IntOp::Or, is_true, is_false)
            }
            Expected::Implemented => {
                let has_declined = self.is_value(result, &Value::not_implemented());
                self.not(has_declined)
            }
            Expected::Length => {
                let is_int = self.is_kind(result, Kinds::INT);
                let is_length = |this: &mut Self| {
                    let length = this.unbox_int(result);
                    let is_length = this.compare_with(Condition::GreaterEqual, length, 0);
                    this.box_bool(is_length)
                };
                let truth = self.choose(is_int, is_length, |this| this.constant(&false.into()));
                self.is_value(truth, &true.into())
            }
            Expected::Iterator if known.is_some_and(|class| !class.is_heap_type() && class.has(Special::Next)) => {
                return None;
            }
            Expected::Iterator => self.call_leaf(helpers::is_iterator as _, Effects::Writes(0), Repr::Int, &[result]),
            Expected::Instance(class) if known.is_some_and(|known| known.is(class)) => return None,
            Expected::Instance(class) => {
                let actual = self.class_node(result);
                self.is_value(actual, class.as_value())
            }
        })
    }

    /// Checks, while the callee's frame can still be rebuilt, that its caller will accept the result as it is.
    pub(super) fn check_result(&mut self, result: Node) {
        self.meets(&self.scope.expected.clone(), result).inspect(|&is_met| self.guard(is_met, Reason::Type));
    }

    fn finish_as_expected(&mut self, expected: &Expected, result: Node) {
        let truth = match (self.instr().op, expected) {
            (Bytecode::Truth | Bytecode::JumpIf, Expected::Length) => {
                let is_empty = self.is_value(result, &0.into());
                self.not(is_empty)
            }
            (Bytecode::Truth | Bytecode::Contains, _) => self.is_value(result, &true.into()),
            _ => return self.finish(result),
        };
        let truth = if self.instr().op == Bytecode::JumpIf || self.instr().sense() { truth } else { self.not(truth) };
        let result = self.box_bool(truth);
        self.finish(result);
    }

    /// Completes the instruction with whatever a special method has returned.
    pub(super) fn finish_slowly(&mut self, result: Node) {
        let mut values = [vec![result], self.inputs()].concat();
        values.retain(|&value| self.graph.bits(value) != Some(0));
        let (vm, instr, count) = (self.pure(Op::Vm, &[]), self.address(self.instr()), self.int(values.len() as i64));
        let (names, array) =
            (self.address(self.keyword_names().map_or(std::ptr::null(), std::ptr::from_ref)), self.lend(&values));
        self.finish_by_calling(helpers::evaluate_rest as _, &[vm, instr, array, count, names]);
    }

    /// Continues where the result of a call that was not inlined is as expected, and deals with the rest.
    pub(super) fn set_aside_unexpected(&mut self, expected: &Expected, result: Node) {
        if let Some(is_met) = self.meets(expected, result) {
            let unexpected = self.fork(is_met);
            let usual = std::mem::replace(&mut self.path, unexpected);
            self.graph.block_mut(self.path.block).cold = true;
            self.finish_slowly(result);
            self.path = usual;
        }
    }

    fn finish_special(&mut self, expected: &Expected, result: Node) {
        self.set_aside_unexpected(expected, result);
        self.finish_as_expected(expected, result);
    }

    /// Completes the instruction by calling a special method or a property's function.
    pub(super) fn call_special(&mut self, function: &Function, arguments: &[Node]) {
        self.call_expecting(self.expectation(), function, arguments);
    }

    pub(super) fn call_expecting(&mut self, expected: Expected, function: &Function, arguments: &[Node]) {
        let Some(callee) = self.bind_constant(function, arguments) else { return self.generic() };
        if self.should_inline(callee.body) {
            let result = self.inline(callee, Continuation::Special, expected.clone());
            result.inspect(|&result| self.finish_as_expected(&expected, result));
        } else if self.instr().op == Bytecode::ForIter || matches!(expected, Expected::Length) {
            // The one ends with an exception, and checking the other takes an exit, which cannot follow a call.
            self.generic();
        } else {
            let result = self.call_directly(&callee, Continuation::Special);
            self.finish_special(&expected, result);
        }
    }

    /// The same for a builtin, which accepts the first input.
    pub(super) fn call_native_special(&mut self, native: &'static Native, inputs: &[Node]) {
        let operands = self.native_operands(native, inputs[0], &inputs[1..], None);
        let result = self.reenter(&operands, 0, Reason::AfterSpecial, |_| ());
        self.finish_special(&self.expectation(), result);
    }
}
