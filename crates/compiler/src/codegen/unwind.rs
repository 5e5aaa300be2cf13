//! The constructs that enclose a statement, and what `return`, `break` and `continue` must do to leave each.

use imugi_bytecode::Opcode::*;
use imugi_syntax::ast::{Body, Span};

use super::{Generator, Label};
use crate::instruction::{NOWHERE, Op};
use crate::{Outcome, error};

const MAX_NESTED_CONSTRUCTS: usize = 21;

#[derive(Clone, Copy)]
pub(super) enum Construct<'a> {
    /// `holds_iterator` is set for `for` loops.
    Loop {
        start: Label,
        end: Label,
        holds_iterator: bool,
    },
    /// The body of a `try` that has handlers.
    Try,
    /// The body of a `try` with this `finally` clause.
    TryFinally(Body<'a>),
    /// A `finally` clause that runs because of an exception.
    Finally,
    With {
        span: Span,
        is_async: bool,
    },
    /// The body of an `except` clause, with the name that it binds.
    Handler(Option<&'a str>),
    /// The `except*` clauses, which cannot be left.
    GroupHandlers,
    /// A `finally` clause that runs with a return value on the stack.
    PendingReturn,
    /// Needs no cleanup, but counts towards the limit.
    Inert,
}

impl<'a> Generator<'a, '_> {
    pub(super) fn within(
        &mut self,
        span: Span,
        construct: Construct<'a>,
        body: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        if self.unit.constructs.len() >= MAX_NESTED_CONSTRUCTS {
            return error(span, "too many statically nested blocks");
        }
        self.unit.constructs.push(construct);
        body(self)?;
        self.unit.constructs.pop();
        Ok(())
    }

    /// Leaves every construct, or with `stops_at_loop` those inside the innermost loop, which is returned.
    ///
    /// `span` becomes the location for the instructions that follow.
    pub(super) fn unwind(
        &mut self,
        span: &mut Span,
        keeps_top: bool,
        stops_at_loop: bool,
    ) -> Outcome<Option<Construct<'a>>> {
        let Some(construct) = self.unit.constructs.pop() else { return Ok(None) };
        let found = if stops_at_loop && matches!(construct, Construct::Loop { .. }) {
            Some(construct)
        } else {
            self.leave(construct, span, keeps_top)?;
            self.unwind(span, keeps_top, stops_at_loop)?
        };
        self.unit.constructs.push(construct);
        Ok(found)
    }

    pub(super) fn leave(&mut self, construct: Construct<'a>, span: &mut Span, keeps_top: bool) -> Outcome {
        let at = *span;
        let expose = |this: &mut Self| this.emit_all(at, if keeps_top { &[(Swap, 2)] } else { &[] });
        match construct {
            Construct::Inert | Construct::Loop { holds_iterator: false, .. } => {}
            Construct::GroupHandlers => {
                return error(at, "'break', 'continue' and 'return' cannot appear in an except* block");
            }
            Construct::Try => self.emit(at, Op::PopBlock),
            Construct::Loop { .. } | Construct::PendingReturn => {
                expose(self);
                self.emit(at, PopTop);
            }
            Construct::TryFinally(clause) => {
                self.emit(at, Op::PopBlock);
                match keeps_top {
                    true => self.within(at, Construct::PendingReturn, |this| this.statements(clause))?,
                    false => self.statements(clause)?,
                }
                *span = NOWHERE;
            }
            Construct::Finally => {
                expose(self);
                self.emit(at, PopTop);
                self.leave(Construct::Handler(None), span, keeps_top)?;
            }
            Construct::Handler(name) => {
                if name.is_some() {
                    self.emit(at, Op::PopBlock);
                }
                expose(self);
                self.emit(at, Op::PopBlock);
                self.emit(at, PopExcept);
                self.unbind_exception(at, name);
            }
            Construct::With { span: item, is_async } => {
                self.emit(item, Op::PopBlock);
                if keeps_top {
                    self.emit_all(item, &[(Swap, 3), (Swap, 2)]);
                }
                self.exit_context(item, is_async);
                *span = NOWHERE;
            }
        }
        Ok(())
    }
}
