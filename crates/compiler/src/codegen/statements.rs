//! Simple statements, conditionals and loops.

use imugi_bytecode::Opcode::*;
use imugi_bytecode::operand::{binary, common_constant, intrinsic1};
use imugi_syntax::ast::{Alias, Body, ExprKind, ExprRef, Operator, Span, Stmt, StmtKind};

use super::Generator;
use super::expressions::binary_operand;
use super::names::at_attribute;
use super::unwind::Construct;
use crate::constants::Value;
use crate::instruction::{NOWHERE, Op};
use crate::{Outcome, error};

impl<'a> Generator<'a, '_> {
    pub(super) fn statements(&mut self, body: Body<'a>) -> Outcome {
        body.iter().try_for_each(|statement| self.nested(|this| this.statement(statement)))
    }

    fn statement(&mut self, statement: &'a Stmt<'a>) -> Outcome {
        let span = statement.span;
        match statement.kind {
            StmtKind::Expr { value } if self.is_interactive && self.outer_units.is_empty() => {
                self.expression(value)?;
                self.emit_with(span, CallIntrinsic1, intrinsic1::PRINT);
                self.emit(NOWHERE, PopTop);
            }
            StmtKind::Expr { value } if self.literal_of(value).is_some() => self.emit(span, Nop),
            StmtKind::Expr { value } => {
                self.expression(value)?;
                self.emit(NOWHERE, PopTop);
            }
            StmtKind::Assign { targets, value, .. } => {
                self.expression(value)?;
                for (index, target) in targets.iter().enumerate() {
                    if index + 1 < targets.len() {
                        self.emit_with(span, Copy, 1);
                    }
                    self.expression(target)?;
                }
            }
            StmtKind::AugAssign { target, op, value } => self.augmented_assignment(span, target, op, value)?,
            StmtKind::AnnAssign { target, annotation, value, simple } => {
                self.annotated_assignment(span, target, annotation, value, simple != 0)?;
            }
            StmtKind::Delete { targets } => self.expressions(targets)?,
            StmtKind::Return { value } => self.return_statement(span, value)?,
            StmtKind::Raise { exc, cause } => {
                [exc, cause].iter().flatten().try_for_each(|part| self.expression(part))?;
                self.emit_counted(span, RaiseVarargs, [exc, cause].iter().flatten().count());
            }
            StmtKind::Assert { test, msg } => self.assertion(span, test, msg)?,
            StmtKind::Import { names } => names.iter().for_each(|alias| self.import(span, alias)),
            StmtKind::ImportFrom { module, names, level } => {
                self.import_from(span, module.unwrap_or_default(), names, level.unwrap_or(0));
            }
            StmtKind::Global { .. } | StmtKind::Nonlocal { .. } => {}
            StmtKind::Pass => self.emit(span, Nop),
            StmtKind::Break => self.leave_iteration(span, true)?,
            StmtKind::Continue => self.leave_iteration(span, false)?,
            StmtKind::FunctionDef { name, args, body, decorator_list, returns, type_params, .. }
            | StmtKind::AsyncFunctionDef { name, args, body, decorator_list, returns, type_params, .. } => {
                self.decorated(statement, name, decorator_list, type_params, |this, definition| {
                    this.function(definition, args, returns, body)
                })?;
            }
            StmtKind::ClassDef { name, bases, keywords, body, decorator_list, type_params } => {
                self.decorated(statement, name, decorator_list, type_params, |this, definition| {
                    this.class(definition, bases, keywords, body)
                })?;
            }
            StmtKind::TypeAlias { name, type_params, value } => {
                if let ExprKind::Name { id, .. } = name.kind {
                    self.decorated(statement, id, &[], type_params, |this, definition| {
                        this.type_alias(definition, value)
                    })?;
                }
            }
            _ => {
                let was_conditional = std::mem::replace(&mut self.unit.in_conditional, true);
                self.control_flow(statement)?;
                self.unit.in_conditional = was_conditional;
            }
        }
        Ok(())
    }

    fn control_flow(&mut self, statement: &'a Stmt<'a>) -> Outcome {
        let span = statement.span;
        match statement.kind {
            StmtKind::If { test, body, orelse } => {
                let [otherwise, end] = self.labels();
                self.jump_if(test, false, otherwise)?;
                self.statements(body)?;
                if !orelse.is_empty() {
                    self.skip_to(end);
                }
                self.place(otherwise);
                self.statements(orelse)?;
                self.place(end);
                Ok(())
            }
            StmtKind::While { test, body, orelse } => {
                let [start, otherwise, end] = self.labels();
                self.place(start);
                self.within(span, Construct::Loop { start, end, holds_iterator: false }, |this| {
                    this.jump_if(test, false, otherwise)?;
                    this.statements(body)
                })?;
                self.jump(NOWHERE, Op::Jump, start);
                self.place(otherwise);
                self.statements(orelse)?;
                self.place(end);
                Ok(())
            }
            StmtKind::For { target, iter, body, orelse, .. } => self.for_loop(span, target, iter, body, orelse, false),
            StmtKind::AsyncFor { target, iter, body, orelse, .. } => {
                self.for_loop(span, target, iter, body, orelse, true)
            }
            StmtKind::With { items, body, .. } => self.with(items, body, false),
            StmtKind::AsyncWith { items, body, .. } => self.with(items, body, true),
            StmtKind::Match { subject, cases } => self.match_statement(subject, cases),
            StmtKind::Try { body, handlers, orelse, finalbody } => {
                self.try_finally(span, finalbody, |this| match handlers {
                    [] => this.statements(body),
                    _ => this.try_except(span, body, handlers, orelse),
                })
            }
            StmtKind::TryStar { body, handlers, orelse, finalbody } => {
                self.try_finally(span, finalbody, |this| match handlers {
                    [] => this.statements(body),
                    _ => this.try_except_star(span, body, handlers, orelse),
                })
            }
            _ => Ok(()),
        }
    }

    fn for_loop(
        &mut self,
        span: Span,
        target: ExprRef<'a>,
        iter: ExprRef<'a>,
        body: Body<'a>,
        orelse: Body<'a>,
        is_async: bool,
    ) -> Outcome {
        let [start, send, exhausted, end] = self.labels();
        self.within(span, Construct::Loop { start, end, holds_iterator: true }, |this| {
            this.iterator(iter, is_async)?;
            this.place(start);
            if is_async {
                this.await_next(span, send, exhausted);
                this.emit(span, NotTaken);
            } else {
                this.jump(iter.span, ForIter, exhausted);
                this.emit(target.span, Nop);
            }
            this.expression(target)?;
            this.statements(body)
        })?;
        self.jump(NOWHERE, Op::Jump, start);
        self.place(exhausted);
        match is_async {
            true => self.jump(iter.span, EndAsyncFor, send),
            false => self.emit_all(NOWHERE, &[(EndFor, 0), (PopIter, 0)]),
        }
        self.statements(orelse)?;
        self.place(end);
        Ok(())
    }

    fn leave_iteration(&mut self, origin: Span, is_break: bool) -> Outcome {
        let mut span = origin;
        self.emit(span, Nop);
        let Some(innermost @ Construct::Loop { start, end, .. }) = self.unwind(&mut span, false, true)? else {
            return error(origin, if is_break { "'break' outside loop" } else { "'continue' not properly in loop" });
        };
        if is_break {
            self.leave(innermost, &mut span, false)?;
        }
        self.jump(span, Op::Jump, if is_break { end } else { start });
        Ok(())
    }

    fn return_statement(&mut self, statement: Span, value: Option<ExprRef<'a>>) -> Outcome {
        let block = self.block();
        if !block.is_function_like() {
            return error(statement, "'return' outside function");
        }
        if value.is_some() && block.is_coroutine && block.is_generator {
            return error(statement, "'return' with value in async generator");
        }
        // A constant is loaded after the cleanup, so that it need not be kept on the stack.
        let literal = value.and_then(|value| self.literal_of(value));
        let computed = value.filter(|_| literal.is_none());
        computed.iter().try_for_each(|value| self.expression(value))?;
        let mut span = statement;
        if let Some(value) = value.filter(|_| literal.is_some()) {
            span = value.span;
            self.emit(span, Nop);
        }
        if value.is_none_or(|value| value.span.lineno != statement.lineno) {
            span = statement;
            self.emit(span, Nop);
        }
        self.unwind(&mut span, computed.is_some(), false)?;
        if computed.is_none() {
            self.load_literal(span, literal.unwrap_or(imugi_syntax::ast::Literal::None));
        }
        self.emit(span, ReturnValue);
        Ok(())
    }

    fn augmented_assignment(
        &mut self,
        span: Span,
        target: ExprRef<'a>,
        operator: Operator,
        operand: ExprRef<'a>,
    ) -> Outcome {
        let at = target.span;
        let update = |this: &mut Self| {
            this.expression(operand)
                .map(|()| this.emit_with(span, BinaryOp, binary_operand(operator) + binary::INPLACE))
        };
        match target.kind {
            ExprKind::Name { id, .. } => {
                self.load_variable(at, id);
                update(self)?;
                self.store_variable(at, id);
            }
            ExprKind::Attribute { value, attr, .. } => {
                self.expression(value)?;
                self.emit_with(at, Copy, 1);
                let at = at_attribute(at, at, attr);
                self.emit_name(at, LoadAttr, attr);
                update(self)?;
                self.emit_with(at, Swap, 2);
                self.emit_name(at, StoreAttr, attr);
            }
            ExprKind::Subscript { value, slice, .. } => {
                self.expression(value)?;
                if self.subscript_key(slice)? {
                    self.emit_all(at, &[(Copy, 3), (Copy, 3), (Copy, 3), (BinarySlice, 0)]);
                    update(self)?;
                    self.emit_all(at, &[(Swap, 4), (Swap, 3), (Swap, 2), (StoreSlice, 0)]);
                } else {
                    self.emit_all(at, &[(Copy, 2), (Copy, 2), (BinaryOp, binary::SUBSCRIPT)]);
                    update(self)?;
                    self.emit_all(at, &[(Swap, 3), (Swap, 2), (StoreSubscr, 0)]);
                }
            }
            _ => return error(at, "invalid target for augmented assignment"),
        }
        Ok(())
    }

    fn assertion(&mut self, span: Span, test: ExprRef<'a>, message: Option<ExprRef<'a>>) -> Outcome {
        self.lint_assertion(span, test);
        if self.optimize > 0 {
            return Ok(());
        }
        let [end] = self.labels();
        self.jump_if(test, true, end)?;
        self.emit_with(span, LoadCommonConstant, common_constant::ASSERTION_ERROR);
        if let Some(message) = message {
            self.expression(message)?;
            self.emit_with(span, Call, 0);
        }
        self.emit_with(test.span, RaiseVarargs, 1);
        self.place(end);
        Ok(())
    }

    fn import(&mut self, span: Span, alias: &Alias<'a>) {
        self.load(span, Value::Int(0));
        self.load(span, Value::None);
        self.emit_name(span, ImportName, alias.name);
        match (alias.asname, alias.name.split_once('.')) {
            (Some(name), Some((_, path))) => {
                for (index, part) in path.split('.').enumerate() {
                    if index > 0 {
                        self.emit_all(span, &[(Swap, 2), (PopTop, 0)]);
                    }
                    self.emit_name(span, ImportFrom, part);
                }
                self.store_variable(span, name);
                self.emit(span, PopTop);
            }
            (None, Some((package, _))) => self.store_variable(span, package),
            (name, None) => self.store_variable(span, name.unwrap_or(alias.name)),
        }
    }

    fn import_from(&mut self, span: Span, module: &'a str, aliases: &[Alias<'a>], level: i32) {
        self.load(span, Value::Int(level.into()));
        self.load_texts(span, aliases.iter().map(|alias| alias.name));
        self.emit_name(span, ImportName, module);
        if let [Alias { name: "*", .. }, ..] = aliases {
            self.emit_with(span, CallIntrinsic1, intrinsic1::IMPORT_STAR);
            return self.emit(NOWHERE, PopTop);
        }
        for alias in aliases {
            self.emit_name(span, ImportFrom, alias.name);
            self.store_variable(span, alias.asname.unwrap_or(alias.name));
        }
        self.emit(span, PopTop);
    }
}
