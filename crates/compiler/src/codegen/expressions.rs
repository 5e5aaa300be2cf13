//! Operators, attributes, subscripts, conditions, and the expressions that suspend a frame.

use imugi_bytecode::Opcode::*;
use imugi_bytecode::operand::{binary, compare, intrinsic1, resume};
use imugi_syntax::ast::{
    BoolOperator, CompareOperator, ExprContext, ExprKind, ExprRef, Literal, Operator, Span, UnaryOperator,
};

use super::comprehensions::Element;
use super::names::at_attribute;
use super::strings::formatting_as_f_string;
use super::unit::UnitKind;
use super::{Generator, Label};
use crate::constants::Value;
use crate::instruction::{NOWHERE, Op};
use crate::{Outcome, error};

/// The argument of `GET_AWAITABLE`, which chooses its error message.
pub(super) enum Awaited {
    Expression,
    Enter,
    Exit,
}

pub(super) fn binary_operand(operator: Operator) -> u32 {
    match operator {
        Operator::Add => binary::ADD,
        Operator::Sub => binary::SUBTRACT,
        Operator::Mult => binary::MULTIPLY,
        Operator::MatMult => binary::MATRIX_MULTIPLY,
        Operator::Div => binary::TRUE_DIVIDE,
        Operator::Mod => binary::REMAINDER,
        Operator::Pow => binary::POWER,
        Operator::LShift => binary::LSHIFT,
        Operator::RShift => binary::RSHIFT,
        Operator::BitOr => binary::OR,
        Operator::BitXor => binary::XOR,
        Operator::BitAnd => binary::AND,
        Operator::FloorDiv => binary::FLOOR_DIVIDE,
    }
}

impl<'a> Generator<'a, '_> {
    pub(super) fn expressions(&mut self, expressions: &[ExprRef<'a>]) -> Outcome {
        expressions.iter().try_for_each(|expression| self.expression(expression))
    }

    /// Pushes the expression's value or, if it is a target, stores to it or deletes it.
    pub(super) fn expression(&mut self, expression: ExprRef<'a>) -> Outcome {
        match (self.literal_of(expression), &expression.kind) {
            (Some(literal), _) => self.load_literal(expression.span, literal),
            (_, &ExprKind::Name { id, ctx }) => self.variable(expression.span, id, ctx),
            _ => self.nested(|this| this.compound_expression(expression))?,
        }
        Ok(())
    }

    fn compound_expression(&mut self, expression: ExprRef<'a>) -> Outcome {
        let span = expression.span;
        match expression.kind {
            ExprKind::Name { .. } | ExprKind::Constant { .. } => self.expression(expression)?,
            ExprKind::Attribute { value, attr, ctx } => self.attribute(span, value, attr, ctx)?,
            ExprKind::Call { func, args, keywords } => self.call(span, func, args, keywords)?,
            ExprKind::NamedExpr { target, value } => {
                self.expression(value)?;
                self.emit_with(span, Copy, 1);
                self.expression(target)?;
            }
            ExprKind::BoolOp { op, values } => {
                let [end] = self.labels();
                for (index, value) in values.iter().enumerate() {
                    if index > 0 {
                        self.jump(span, if op == BoolOperator::And { Op::JumpIfFalse } else { Op::JumpIfTrue }, end);
                        self.emit(span, PopTop);
                    }
                    self.expression(value)?;
                }
                self.place(end);
            }
            ExprKind::BinOp { left, op, right } => {
                if op == Operator::Mod
                    && let Some(parts) = formatting_as_f_string(left, right, self.pool.arena)
                {
                    return self.f_string(span, parts);
                }
                self.expressions(&[left, right])?;
                self.emit_with(span, BinaryOp, binary_operand(op));
            }
            ExprKind::UnaryOp { op, operand } => {
                self.expression(operand)?;
                match op {
                    UnaryOperator::Not => self.emit_all(span, &[(ToBool, 0), (UnaryNot, 0)]),
                    UnaryOperator::UAdd => self.emit_with(span, CallIntrinsic1, intrinsic1::UNARY_POSITIVE),
                    UnaryOperator::USub => self.emit(span, UnaryNegative),
                    UnaryOperator::Invert => self.emit(span, UnaryInvert),
                }
            }
            ExprKind::IfExp { test, body, orelse } => self.choice(test, body, orelse, Self::expression)?,
            ExprKind::Compare { left, ops, comparators } => {
                if let Some(failed) = self.comparisons(span, left, ops, comparators, true)? {
                    let [end] = self.labels();
                    self.skip_to(end);
                    self.place(failed);
                    self.emit_all(span, &[(Swap, 2), (PopTop, 0)]);
                    self.place(end);
                }
            }
            ExprKind::Lambda { args, body } => self.lambda(expression, args, body)?,
            ExprKind::Dict { keys, values } => self.dict(span, keys, values)?,
            ExprKind::Set { elts } => self.display(span, BuildSet, 0, elts, None)?,
            ExprKind::List { elts, ctx: ExprContext::Load } => self.display(span, BuildList, 0, elts, None)?,
            ExprKind::Tuple { elts, ctx: ExprContext::Load } => self.display(span, BuildTuple, 0, elts, None)?,
            ExprKind::List { elts, ctx } | ExprKind::Tuple { elts, ctx } => {
                if ctx == ExprContext::Store {
                    self.unpack_into(span, elts)?
                } else {
                    self.expressions(elts)?
                }
            }
            ExprKind::ListComp { elt, generators } => self.comprehension(expression, generators, Element::List(elt))?,
            ExprKind::SetComp { elt, generators } => self.comprehension(expression, generators, Element::Set(elt))?,
            ExprKind::DictComp { key, value, generators } => {
                self.comprehension(expression, generators, Element::Dict(key, value))?
            }
            ExprKind::GeneratorExp { elt, generators } => {
                self.comprehension(expression, generators, Element::Yielded(elt))?
            }
            ExprKind::Await { value } => self.expression(value).map(|()| self.await_top(span, Awaited::Expression))?,
            ExprKind::Yield { .. } if !self.block().is_function_like() => {
                return error(span, "'yield' outside function");
            }
            ExprKind::Yield { value } => self.or_none(span, value).map(|()| self.yield_top(span))?,
            ExprKind::YieldFrom { .. } if !self.block().is_function_like() => {
                return error(span, "'yield from' outside function");
            }
            ExprKind::YieldFrom { .. } if self.unit.kind == UnitKind::Function && self.block().is_coroutine => {
                return error(span, "'yield from' inside async function");
            }
            ExprKind::YieldFrom { value } => {
                self.expression(value)?;
                self.emit(span, GetYieldFromIter);
                self.load(span, Value::None);
                self.delegate(span, resume::AFTER_YIELD_FROM);
            }
            ExprKind::JoinedStr { values } => self.f_string(span, values)?,
            ExprKind::TemplateStr { values } => self.t_string(span, values)?,
            ExprKind::FormattedValue { value, conversion, format_spec } => {
                self.formatted_value(span, value, conversion, format_spec)?
            }
            ExprKind::Interpolation { value, str, conversion, format_spec } => {
                self.interpolation(span, value, str, conversion, format_spec)?
            }
            ExprKind::Subscript { value, slice, ctx } => self.subscript(span, value, slice, ctx)?,
            ExprKind::Slice { lower, upper, step } => self.slice(span, [lower, upper, step])?,
            ExprKind::Starred { ctx: ExprContext::Store, .. } => {
                return error(span, "starred assignment target must be in a list or tuple");
            }
            ExprKind::Starred { .. } => return error(span, "can't use starred expression here"),
        }
        Ok(())
    }

    fn or_none(&mut self, span: Span, expression: Option<ExprRef<'a>>) -> Outcome {
        match expression {
            Some(expression) => self.expression(expression)?,
            None => self.load(span, Value::None),
        }
        Ok(())
    }

    fn attribute(&mut self, span: Span, owner: ExprRef<'a>, name: &'a str, context: ExprContext) -> Outcome {
        if context == ExprContext::Load && self.super_attribute(span, owner, name, false)? {
            return Ok(());
        }
        if context == ExprContext::Store
            && matches!(owner.kind, ExprKind::Name { id: "self", .. })
            && let Some(class) = self.outer_units.iter_mut().rfind(|unit| unit.kind == UnitKind::Class)
        {
            class.static_attributes.insert(name);
        }
        self.expression(owner)?;
        self.emit_name(at_attribute(span, span, name), [LoadAttr, StoreAttr, DeleteAttr][context as usize], name);
        Ok(())
    }

    fn subscript(&mut self, span: Span, container: ExprRef<'a>, key: ExprRef<'a>, context: ExprContext) -> Outcome {
        if context == ExprContext::Load {
            self.lint_subscript(container, key);
        }
        self.expression(container)?;
        if context == ExprContext::Del {
            return self.expression(key).map(|()| self.emit(span, DeleteSubscr));
        }
        match (self.subscript_key(key)?, context) {
            (true, ExprContext::Load) => self.emit(span, BinarySlice),
            (false, ExprContext::Load) => self.emit_with(span, BinaryOp, binary::SUBSCRIPT),
            (is_split, _) => self.emit(span, if is_split { StoreSlice } else { StoreSubscr }),
        }
        Ok(())
    }

    /// Pushes a key, or just the two bounds of a simple slice, and says whether it did the latter.
    pub(super) fn subscript_key(&mut self, key: ExprRef<'a>) -> Outcome<bool> {
        match key.kind {
            ExprKind::Slice { lower, upper, step: None } if self.slice_literals([lower, upper, None]).is_none() => {
                self.or_none(key.span, lower)?;
                self.or_none(key.span, upper).map(|()| true)
            }
            _ => self.expression(key).map(|()| false),
        }
    }

    fn slice_literals(&self, parts: [Option<ExprRef<'a>>; 3]) -> Option<[Literal<'a>; 3]> {
        let [start, stop, step] = parts.map(|part| part.map_or(Some(Literal::None), |part| self.literal_of(part)));
        Some([start?, stop?, step?])
    }

    fn slice(&mut self, span: Span, parts: [Option<ExprRef<'a>>; 3]) -> Outcome {
        if let Some(literals) = self.slice_literals(parts) {
            let parts = literals.map(|literal| self.pool.literal(literal)).map(|value| self.pool.intern(value));
            self.load(span, Value::Slice(parts));
            return Ok(());
        }
        let count = if parts[2].is_some() { 3 } else { 2 };
        parts[..count].iter().try_for_each(|&part| self.or_none(span, part))?;
        self.emit_counted(span, BuildSlice, count);
        Ok(())
    }

    pub(super) fn compare(&mut self, span: Span, operator: CompareOperator) {
        // The low bits are the outcomes that make the comparison true: unordered, less, greater and equal.
        let ordering = |comparison: u32, outcomes: u32| (CompareOp, comparison << compare::SHIFT | outcomes);
        let (opcode, arg) = match operator {
            CompareOperator::Lt => ordering(compare::LT, 0b0010),
            CompareOperator::LtE => ordering(compare::LE, 0b1010),
            CompareOperator::Eq => ordering(compare::EQ, 0b1000),
            CompareOperator::NotEq => ordering(compare::NE, 0b0111),
            CompareOperator::Gt => ordering(compare::GT, 0b0100),
            CompareOperator::GtE => ordering(compare::GE, 0b1100),
            CompareOperator::Is => (IsOp, 0),
            CompareOperator::IsNot => (IsOp, 1),
            CompareOperator::In => (ContainsOp, 0),
            CompareOperator::NotIn => (ContainsOp, 1),
        };
        self.emit_with(span, opcode, arg);
    }

    /// Pushes the last result of a chain of comparisons.
    ///
    /// An earlier failure goes to the label returned, with its operand and, if `keeps_result`, its result.
    fn comparisons(
        &mut self,
        span: Span,
        left: ExprRef<'a>,
        operators: &[CompareOperator],
        operands: &[ExprRef<'a>],
        keeps_result: bool,
    ) -> Outcome<Option<Label>> {
        self.lint_comparison(span, left, operators, operands);
        let [failed] = self.labels();
        self.expression(left)?;
        for (index, (&operator, operand)) in operators.iter().zip(operands).enumerate() {
            self.expression(operand)?;
            if index + 1 == operators.len() {
                self.compare(span, operator);
                break;
            }
            self.emit_all(span, &[(Swap, 2), (Copy, 2)]);
            self.compare(span, operator);
            if keeps_result {
                self.emit_with(span, Copy, 1);
            }
            self.branch(span, false, failed);
            if keeps_result {
                self.emit(span, PopTop);
            }
        }
        Ok((operators.len() > 1).then_some(failed))
    }

    pub(super) fn branch(&mut self, span: Span, truth: bool, target: Label) {
        self.emit(span, ToBool);
        self.jump(span, if truth { PopJumpIfTrue } else { PopJumpIfFalse }, target);
    }

    fn choice(
        &mut self,
        test: ExprRef<'a>,
        body: ExprRef<'a>,
        orelse: ExprRef<'a>,
        arm: impl Fn(&mut Self, ExprRef<'a>) -> Outcome,
    ) -> Outcome {
        let [otherwise, end] = self.labels();
        self.jump_if(test, false, otherwise)?;
        arm(self, body)?;
        self.skip_to(end);
        self.place(otherwise);
        arm(self, orelse).map(|()| self.place(end))
    }

    /// Jumps to `target` if the truth of `condition` is `truth`.
    pub(super) fn jump_if(&mut self, condition: ExprRef<'a>, truth: bool, target: Label) -> Outcome {
        let span = condition.span;
        self.nested(|this| match condition.kind {
            ExprKind::UnaryOp { op: UnaryOperator::Not, operand } => this.jump_if(operand, !truth, target),
            ExprKind::BoolOp { op, values: [earlier @ .., last] } => {
                let (decisive, [end]) = (op == BoolOperator::Or, this.labels());
                earlier.iter().try_for_each(|value| {
                    this.jump_if(value, decisive, if decisive == truth { target } else { end })
                })?;
                this.jump_if(last, truth, target).map(|()| this.place(end))
            }
            ExprKind::IfExp { test, body, orelse } => {
                this.choice(test, body, orelse, |this, arm| this.jump_if(arm, truth, target))
            }
            ExprKind::Compare { left, ops, comparators } => {
                let failed = this.comparisons(span, left, ops, comparators, false)?;
                this.branch(span, truth, target);
                if let Some(failed) = failed {
                    let [end] = this.labels();
                    this.skip_to(end);
                    this.place(failed);
                    this.emit(span, PopTop);
                    if !truth {
                        this.jump(NOWHERE, Op::Jump, target);
                    }
                    this.place(end);
                }
                Ok(())
            }
            _ => this.expression(condition).map(|()| this.branch(span, truth, target)),
        })
    }

    pub(super) fn yield_top(&mut self, span: Span) {
        if self.block().is_coroutine {
            self.emit_with(span, CallIntrinsic1, intrinsic1::ASYNC_GEN_WRAP);
        }
        self.emit_all(span, &[(YieldValue, 0), (Resume, resume::AFTER_YIELD)]);
    }

    pub(super) fn await_top(&mut self, span: Span, awaited: Awaited) {
        self.emit_with(span, GetAwaitable, awaited as u32);
        self.load(span, Value::None);
        self.delegate(span, resume::AFTER_AWAIT);
    }

    /// Awaits an asynchronous iterator's next item. `END_ASYNC_FOR`, placed at `exhausted`, must name `send`.
    pub(super) fn await_next(&mut self, span: Span, send: Label, exhausted: Label) {
        self.jump(span, Op::SetupFinally, exhausted);
        self.emit(span, GetAnext);
        self.load(span, Value::None);
        self.place(send);
        self.delegate(span, resume::AFTER_AWAIT);
        self.emit(span, Op::PopBlock);
    }

    /// Relays values to and from the iterator below the top of the stack until it finishes.
    fn delegate(&mut self, span: Span, resumption: u32) {
        let [send, thrown, finished] = self.labels();
        self.place(send);
        self.jump(span, Send, finished);
        self.jump(span, Op::SetupFinally, thrown);
        self.emit_with(span, YieldValue, 1);
        self.emit(NOWHERE, Op::PopBlock);
        self.emit_with(span, Resume, resumption);
        self.jump(span, Op::JumpNoInterrupt, send);
        self.place(thrown);
        self.emit(span, CleanupThrow);
        self.place(finished);
        self.emit(span, EndSend);
    }
}
