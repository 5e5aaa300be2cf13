//! `try` and `with`.

use imugi_bytecode::Opcode::*;
use imugi_bytecode::operand::{intrinsic2, special};
use imugi_syntax::ast::{Body, ExceptHandler, ExceptHandlerKind, ExprContext, Span, WithItem};

use super::expressions::Awaited;
use super::unwind::Construct;
use super::{Generator, Label};
use crate::constants::Value;
use crate::instruction::{NOWHERE, Op};
use crate::{Outcome, error};

impl<'a> Generator<'a, '_> {
    /// Starts the code at `handler`, which makes the exception the current one until `cleanup` undoes that.
    fn begin_handling(&mut self, span: Span, handler: Label, cleanup: Label) {
        self.place(handler);
        self.jump(span, Op::SetupCleanup, cleanup);
        self.emit(span, PushExcInfo);
    }

    fn end_handling(&mut self) {
        self.emit(NOWHERE, Op::PopBlock);
        self.emit(NOWHERE, PopExcept);
    }

    /// Restores the previous exception when a handler itself raises.
    fn place_cleanup(&mut self, cleanup: Label) {
        self.place(cleanup);
        self.emit_all(NOWHERE, &[(Copy, 3), (PopExcept, 0), (Reraise, 1)]);
    }

    /// Assigns before deleting, in case the handler has deleted the name itself.
    pub(super) fn unbind_exception(&mut self, span: Span, name: Option<&'a str>) {
        if let Some(name) = name {
            self.load(span, Value::None);
            self.store_variable(span, name);
            self.variable(span, name, ExprContext::Del);
        }
    }

    fn bind_exception(&mut self, span: Span, name: Option<&'a str>) {
        match name {
            Some(name) => self.store_variable(span, name),
            None => self.emit(span, PopTop),
        }
    }

    fn protected(
        &mut self,
        span: Span,
        handler: Label,
        construct: Construct<'a>,
        body: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        self.jump(span, Op::SetupFinally, handler);
        self.within(span, construct, body)?;
        self.emit(NOWHERE, Op::PopBlock);
        Ok(())
    }

    pub(super) fn try_finally(
        &mut self,
        span: Span,
        clause: Body<'a>,
        body: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        if clause.is_empty() {
            return body(self);
        }
        let [handler, cleanup, end] = self.labels();
        self.protected(span, handler, Construct::TryFinally(clause), body)?;
        self.statements(clause)?;
        self.skip_to(end);
        self.begin_handling(NOWHERE, handler, cleanup);
        let warnings = self.warnings.len();
        self.within(span, Construct::Finally, |this| this.statements(clause))?;
        self.warnings.truncate(warnings);
        self.emit_with(NOWHERE, Reraise, 0);
        self.place_cleanup(cleanup);
        self.place(end);
        Ok(())
    }

    pub(super) fn try_except(
        &mut self,
        span: Span,
        body: Body<'a>,
        handlers: &'a [ExceptHandler<'a>],
        orelse: Body<'a>,
    ) -> Outcome {
        let [dispatch, cleanup, end] = self.labels();
        self.protected(span, dispatch, Construct::Try, |this| this.statements(body))?;
        self.statements(orelse)?;
        self.skip_to(end);
        self.begin_handling(NOWHERE, dispatch, cleanup);
        self.within(span, Construct::Inert, |this| {
            handlers
                .iter()
                .enumerate()
                .try_for_each(|(index, handler)| this.handler(handler, index + 1 == handlers.len(), end))
        })?;
        self.emit_with(NOWHERE, Reraise, 0);
        self.place_cleanup(cleanup);
        self.place(end);
        Ok(())
    }

    fn handler(&mut self, handler: &'a ExceptHandler<'a>, is_last: bool, end: Label) -> Outcome {
        let (ExceptHandlerKind::ExceptHandler { r#type, name, body }, span) = (handler.kind, handler.span);
        let [unbind, no_match] = self.labels();
        if let Some(class) = r#type {
            self.expression(class)?;
            self.emit(span, CheckExcMatch);
            self.jump(span, PopJumpIfFalse, no_match);
        } else if !is_last {
            return error(span, "default 'except:' must be last");
        }
        self.bind_exception(span, name);
        if name.is_some() {
            self.jump(span, Op::SetupCleanup, unbind);
        }
        self.within(span, Construct::Handler(name), |this| this.statements(body))?;
        self.leave(Construct::Handler(name), &mut { NOWHERE }, false)?;
        self.skip_to(end);
        if name.is_some() {
            self.place(unbind);
            self.unbind_exception(NOWHERE, name);
            self.emit_with(NOWHERE, Reraise, 1);
        }
        self.place(no_match);
        Ok(())
    }

    /// While the handlers run, the stack holds the original exception, a list of those raised, and the unhandled rest.
    pub(super) fn try_except_star(
        &mut self,
        span: Span,
        body: Body<'a>,
        handlers: &'a [ExceptHandler<'a>],
        orelse: Body<'a>,
    ) -> Outcome {
        let [dispatch, combine, reraise, cleanup, no_exception, end] = self.labels();
        self.protected(span, dispatch, Construct::Try, |this| this.statements(body))?;
        self.skip_to(no_exception);
        self.begin_handling(NOWHERE, dispatch, cleanup);
        self.emit_all(handlers.first().map_or(span, |first| first.span), &[(BuildList, 0), (Copy, 2)]);
        self.within(span, Construct::GroupHandlers, |this| {
            handlers.iter().try_for_each(|handler| this.group_handler(handler))
        })?;
        self.emit_with(NOWHERE, ListAppend, 1);
        self.skip_to(combine);
        self.place(combine);
        self.emit_all(NOWHERE, &[(CallIntrinsic2, intrinsic2::PREP_RERAISE_STAR), (Copy, 1)]);
        self.jump(NOWHERE, PopJumpIfNotNone, reraise);
        self.emit(NOWHERE, PopTop);
        self.end_handling();
        self.skip_to(end);
        self.place(reraise);
        self.emit(NOWHERE, Op::PopBlock);
        self.emit_all(NOWHERE, &[(Swap, 2), (PopExcept, 0), (Reraise, 0)]);
        self.place_cleanup(cleanup);
        self.place(no_exception);
        self.statements(orelse)?;
        self.place(end);
        Ok(())
    }

    fn group_handler(&mut self, handler: &'a ExceptHandler<'a>) -> Outcome {
        let (ExceptHandlerKind::ExceptHandler { r#type, name, body }, span) = (handler.kind, handler.span);
        let [raised, handled, no_match, next] = self.labels();
        let Some(class) = r#type else { return error(span, "expected one or more exception types") };
        self.expression(class)?;
        self.emit_all(span, &[(CheckEgMatch, 0), (Copy, 1)]);
        self.jump(span, PopJumpIfNone, no_match);
        self.bind_exception(span, name);
        self.jump(span, Op::SetupCleanup, raised);
        self.within(span, Construct::Handler(name), |this| this.statements(body))?;
        self.emit(NOWHERE, Op::PopBlock);
        self.unbind_exception(NOWHERE, name);
        self.skip_to(handled);
        self.place(raised);
        self.unbind_exception(NOWHERE, name);
        self.emit_all(NOWHERE, &[(ListAppend, 3), (PopTop, 0)]);
        self.skip_to(next);
        self.place(handled);
        self.emit(NOWHERE, Nop);
        self.skip_to(next);
        self.place(no_match);
        self.emit(span, PopTop);
        self.place(next);
        Ok(())
    }

    pub(super) fn with(&mut self, items: &'a [WithItem<'a>], body: Body<'a>, is_async: bool) -> Outcome {
        let Some((item, inner_items)) = items.split_first() else { return self.statements(body) };
        let [handler, suppress, cleanup, end] = self.labels();
        let span = item.context_expr.span;
        let (enter, exit) = if is_async { (special::AENTER, special::AEXIT) } else { (special::ENTER, special::EXIT) };
        self.expression(item.context_expr)?;
        self.emit_all(span, &[(Copy, 1), (LoadSpecial, exit), (Swap, 2), (Swap, 3), (LoadSpecial, enter), (Call, 0)]);
        if is_async {
            self.await_top(span, Awaited::Enter);
        }
        self.jump(span, Op::SetupWith, handler);
        self.within(span, Construct::With { span, is_async }, |this| {
            match item.optional_vars {
                Some(target) => this.expression(target)?,
                None => this.emit(span, PopTop),
            }
            this.with(inner_items, body, is_async)
        })?;
        self.emit(if is_async { span } else { NOWHERE }, Op::PopBlock);
        self.exit_context(span, is_async);
        self.jump(span, Op::Jump, end);

        self.begin_handling(span, handler, cleanup);
        self.emit(span, WithExceptStart);
        if is_async {
            self.await_top(span, Awaited::Exit);
        }
        self.emit(NOWHERE, ToBool);
        self.jump(NOWHERE, PopJumpIfTrue, suppress);
        self.emit_with(NOWHERE, Reraise, 2);
        self.place(suppress);
        self.emit(NOWHERE, PopTop);
        self.end_handling();
        self.emit_all(NOWHERE, &[(PopTop, 0); 3]);
        self.skip_to(end);
        self.place_cleanup(cleanup);
        self.place(end);
        Ok(())
    }

    /// Calls `__exit__(None, None, None)` and drops the result.
    pub(super) fn exit_context(&mut self, span: Span, is_async: bool) {
        (0..3).for_each(|_| self.load(span, Value::None));
        self.emit_with(span, Call, 3);
        if is_async {
            self.await_top(span, Awaited::Exit);
        }
        self.emit(span, PopTop);
    }
}
