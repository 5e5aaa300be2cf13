//! Targets are parsed as expressions, and then checked and given their context here.

use super::{Parse, Parser};
use crate::ast::{ExprContext, ExprKind, ExprRef, Exprs};
use crate::token::TokenKind as T;

impl<'a> Parser<'a> {
    /// An expression that stops short of `in`.
    pub(super) fn target_candidate(&mut self) -> Parse<ExprRef<'a>> {
        if self.at(T::Star) { self.starred(Self::bitwise_or) } else { self.bitwise_or() }
    }

    pub(super) fn store_target(&mut self, expression: ExprRef<'a>) -> Parse<ExprRef<'a>> {
        self.target(expression, ExprContext::Store)
    }

    pub(super) fn target(&mut self, expression: ExprRef<'a>, context: ExprContext) -> Parse<ExprRef<'a>> {
        self.with_context(expression, context).or_else(|invalid| {
            let verb = if context == ExprContext::Del { "delete" } else { "assign to" };
            self.hint(invalid.span, format!("cannot {verb} {}", invalid.description()))
        })
    }

    /// A copy of `expression` in another context, or else its first part that cannot be a target.
    pub(super) fn with_context(&self, expression: ExprRef<'a>, ctx: ExprContext) -> Result<ExprRef<'a>, ExprRef<'a>> {
        let each = |items: Exprs<'a>| -> Result<Exprs<'a>, ExprRef<'a>> {
            let mut targets = self.list();
            for item in items {
                targets.push(self.with_context(item, ctx)?);
            }
            Ok(targets.into_bump_slice())
        };
        let kind = match expression.kind {
            ExprKind::Name { id, .. } => ExprKind::Name { id, ctx },
            ExprKind::Attribute { value, attr, .. } => ExprKind::Attribute { value, attr, ctx },
            ExprKind::Subscript { value, slice, .. } => ExprKind::Subscript { value, slice, ctx },
            ExprKind::List { elts, .. } => ExprKind::List { elts: each(elts)?, ctx },
            ExprKind::Tuple { elts, .. } => ExprKind::Tuple { elts: each(elts)?, ctx },
            ExprKind::Starred { value, .. } if ctx == ExprContext::Store => {
                ExprKind::Starred { value: self.with_context(value, ctx)?, ctx }
            }
            _ => return Err(expression),
        };
        Ok(self.node(expression.span, kind))
    }
}
